//! The fields of a form, as prompts on a terminal.

use agentlib::{Schema, Value};

pub(super) struct Field<'a> {
    pub(super) name: &'a str,
    schema: &'a Value,
    is_required: bool,
}

pub(super) fn fields(form: &Schema) -> Vec<Field<'_>> {
    let form = form.as_json();
    let is_required =
        |name: &str| form["required"].as_array().is_some_and(|names| names.iter().any(|each| each == name));
    let fields = form["properties"].as_object().into_iter().flatten();
    fields.map(|(name, schema)| Field { name, schema, is_required: is_required(name) }).collect()
}

impl Field<'_> {
    pub(super) fn prompt(&self) -> String {
        let Self { name, schema, .. } = self;
        let mut hints = Vec::from_iter(schema["description"].as_str().map(String::from));
        let choices: Vec<_> = self.choices().into_iter().map(|(_, title)| title).collect();
        match schema["type"].as_str() {
            Some("array") => hints.push(format!("any of {}, with commas", choices.join(", "))),
            _ if !choices.is_empty() => hints.push(format!("one of {}", choices.join(", "))),
            Some("boolean") => hints.push("y or n".into()),
            Some(kind @ ("number" | "integer")) => hints.push(kind.into()),
            _ => hints.extend(schema["format"].as_str().map(String::from)),
        }
        match &schema["default"] {
            Value::Null if self.is_required => {}
            Value::Null => hints.push("optional".into()),
            default => hints.push(format!("default {default}")),
        }
        let hints = if hints.is_empty() { String::new() } else { format!(" ({})", hints.join("; ")) };
        format!("{}{hints}: ", schema["title"].as_str().unwrap_or(name))
    }

    /// What the user means by `typed`. Whatever fits no better stays text, for the form's check to name.
    pub(super) fn value(&self, typed: &str) -> Value {
        match self.schema["type"].as_str() {
            _ if typed.is_empty() => self.schema["default"].clone(),
            Some("array") => {
                typed.split(',').map(str::trim).filter(|word| !word.is_empty()).map(|word| self.choice(word)).collect()
            }
            Some("boolean") if ["y", "yes", "true"].contains(&&*typed.to_lowercase()) => true.into(),
            Some("boolean") if ["n", "no", "false"].contains(&&*typed.to_lowercase()) => false.into(),
            Some("number" | "integer") => serde_json::from_str(typed).unwrap_or_else(|_| typed.into()),
            _ => self.choice(typed),
        }
    }

    fn choice(&self, typed: &str) -> Value {
        let choices = self.choices();
        let exact = choices.iter().find(|(value, title)| title == typed || *value == typed);
        let found = exact.or_else(|| choices.iter().find(|(_, title)| title.to_lowercase() == typed.to_lowercase()));
        found.map_or_else(|| typed.into(), |(value, _)| (*value).clone())
    }

    /// Each value, with its title.
    fn choices(&self) -> Vec<(&Value, String)> {
        let schema = self.schema.get("items").unwrap_or(self.schema);
        let each = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
        let plain = each("enum").enumerate().map(|(index, value)| (value, &schema["enumNames"][index]));
        let titled =
            each("oneOf").chain(each("anyOf")).filter_map(|choice| Some((choice.get("const")?, &choice["title"])));
        let title = |value: &Value, title: &Value| {
            title.as_str().or(value.as_str()).map_or_else(|| value.to_string(), String::from)
        };
        plain.chain(titled).map(|(value, own)| (value, title(value, own))).collect()
    }
}
