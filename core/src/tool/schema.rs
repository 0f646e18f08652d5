use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// A JSON Schema.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Schema {
    json: Value,
    #[serde(skip)]
    optional: bool,
}

impl Schema {
    /// Any schema. It is checked when a Runner opens.
    pub fn from_json(json: Value) -> Self {
        Self { json, optional: false }
    }

    /// The schema of a type that derives `schemars::JsonSchema`.
    #[cfg(feature = "schemars")]
    pub fn of<T: schemars::JsonSchema>() -> Self {
        let settings = schemars::generate::SchemaSettings::draft2020_12().with(|settings| {
            // All of a schema is read by the model, so it is kept short and direct.
            settings.meta_schema = None;
            settings.inline_subschemas = true;
        });
        let mut schema = settings.into_generator().into_root_schema_for::<T>();
        if let Some(keywords) = schema.as_object_mut() {
            keywords.shift_remove("title");
        }
        Self::from_json(schema.to_value())
    }

    /// An object with exactly these properties, which a local model writes in this order. Each is
    /// required unless it is [`optional`](Self::optional).
    pub fn object<'a>(properties: impl IntoIterator<Item = (&'a str, Schema)>) -> Self {
        let mut required = Vec::new();
        let mut schemas = Map::new();
        for (name, schema) in properties {
            if !schema.optional {
                required.push(name);
            }
            schemas.insert(name.into(), schema.json);
        }
        Self::from_json(
            json!({"type": "object", "properties": schemas, "required": required, "additionalProperties": false}),
        )
    }

    /// A string.
    pub fn string() -> Self {
        Self::from_json(json!({"type": "string"}))
    }

    /// A whole number.
    pub fn integer() -> Self {
        Self::from_json(json!({"type": "integer"}))
    }

    /// Any number.
    pub fn number() -> Self {
        Self::from_json(json!({"type": "number"}))
    }

    /// `true` or `false`.
    pub fn boolean() -> Self {
        Self::from_json(json!({"type": "boolean"}))
    }

    /// A list of `items`.
    pub fn array(items: Schema) -> Self {
        Self::from_json(json!({"type": "array", "items": items.json}))
    }

    /// One of these strings.
    pub fn choice<'a>(choices: impl IntoIterator<Item = &'a str>) -> Self {
        Self::from_json(json!({"type": "string", "enum": choices.into_iter().collect::<Vec<_>>()}))
    }

    /// Lets an object leave this property out.
    #[must_use]
    pub fn optional(mut self) -> Self {
        self.optional = true;
        self
    }

    /// Tells the model what the value means.
    #[must_use]
    pub fn describe(self, description: impl Into<String>) -> Self {
        self.with("description", description.into())
    }

    /// Sets any other keyword, such as `maxLength`, `minimum` or `pattern`.
    #[must_use]
    pub fn with(mut self, keyword: &str, value: impl Into<Value>) -> Self {
        if let Some(keywords) = self.json.as_object_mut() {
            keywords.insert(keyword.into(), value.into());
        }
        self
    }

    /// The schema as JSON.
    pub fn as_json(&self) -> &Value {
        &self.json
    }
}
