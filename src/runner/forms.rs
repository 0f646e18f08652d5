//! The user's values for a form, checked before they are committed.

use agentlib_core::run::{Question, Refusal};
use serde_json::{Map, Value};

use crate::validation::Validator;

/// The `values` with the form's defaults, if they are what the `question` asks for.
pub(super) fn completed(question: &Question, values: Value) -> Result<Map<String, Value>, Refusal> {
    let invalid = Refusal::InvalidAnswer;
    let schema = question.form.as_ref().ok_or_else(|| invalid("the question takes only a yes or a no".into()))?;
    let form = schema.as_json();
    let Value::Object(mut values) = values else { return Err(invalid("it is not a JSON object".into())) };
    values.retain(|_, value| !value.is_null());
    if let Some(name) = values.keys().find(|name| form["properties"].get(name).is_none()) {
        return Err(invalid(format!("the form has no field {name:.64?}")));
    }
    for (name, field) in form["properties"].as_object().into_iter().flatten() {
        if !field["default"].is_null() {
            values.entry(name).or_insert_with(|| field["default"].clone());
        }
    }
    // A form that cannot be checked here is left to the server that sent it.
    let complaint = Validator::of_form(schema).and_then(|validator| validator.complaints(&values.clone().into()));
    complaint.map_or(Ok(values), |complaint| Err(invalid(complaint)))
}
