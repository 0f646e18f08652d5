mod algebra;
mod arguments;
mod keywords;
pub mod node;
mod plain;

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use spin::Once;

/// A JSON Schema.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Schema {
    json: Value,
    #[serde(skip)]
    optional: bool,
    /// Its plain form, and that of [`arguments`](Self::arguments) if it differs. Clones share the work.
    #[serde(skip)]
    forms: Arc<Once<(Value, Option<Value>)>>,
}

impl Schema {
    /// Any schema. It is checked when a Runner opens.
    pub fn from_json(json: Value) -> Self {
        Self { json, optional: false, forms: Arc::default() }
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

    /// An object with exactly these properties, each of which is required unless it is
    /// [`optional`](Self::optional). A local model writes them in this order up to the first optional one.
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
        Self { forms: Arc::default(), ..self }
    }

    /// The schema as JSON.
    pub fn as_json(&self) -> &Value {
        &self.json
    }

    /// The schema in a small part of draft 2020-12, for a provider to send or to cut down further. It
    /// may allow more than the original, against which the Runner checks each call and answer.
    ///
    /// Each schema in it is an object: a union (`anyOf`), a reference into the root's `$defs`, or
    /// conditions on one value. References are left only where they lead into themselves, or would
    /// make it large. Conditions such as `if` and `not` are moved into the description.
    pub fn plain(&self) -> &Value {
        &self.forms().0
    }

    /// Its [`plain`](Self::plain) form as the arguments of a tool. A union of objects is merged into
    /// one, and an object always lists its properties.
    pub fn arguments(&self) -> &Value {
        self.forms().1.as_ref().unwrap_or(self.plain())
    }

    fn forms(&self) -> &(Value, Option<Value>) {
        self.forms.call_once(|| {
            let plain = plain::plain(&self.json);
            let arguments = arguments::as_one_object(&plain);
            (plain, arguments)
        })
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.optional == other.optional && (Arc::ptr_eq(&self.forms, &other.forms) || self.json == other.json)
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Schema({})", self.json)
    }
}
