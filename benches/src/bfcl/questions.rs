//! The questions of the Berkeley Function Calling Leaderboard, and which calls it accepts.

use std::fs;
use std::path::Path;

use agentlib::{BoxError, Schema, ToolSpec};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub(super) struct Question {
    pub(super) prompt: String,
    pub(super) tools: Vec<ToolSpec>,
    /// The tool's name, with the accepted values of each argument. None if no call is right.
    pub(super) answer: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
struct Asked {
    id: String,
    question: Vec<Vec<Said>>,
    function: Vec<Function>,
}

#[derive(Deserialize)]
struct Said {
    content: String,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    description: String,
    parameters: Value,
}

#[derive(Deserialize)]
struct Answered {
    id: String,
    ground_truth: Vec<Map<String, Value>>,
}

pub(super) fn read(data: &Path, category: &str, has_answers: bool) -> Result<Vec<Question>, BoxError> {
    let file = format!("BFCL_v4_{category}.json");
    let answers: Vec<Answered> =
        if has_answers { lines(&data.join("possible_answer").join(&file))? } else { Vec::new() };
    let question = |Asked { id, question, function }: Asked| {
        let answer = answers.iter().find(|answer| answer.id == id).and_then(|answer| answer.ground_truth.first());
        if has_answers && answer.is_none() {
            return Err(format!("{id} has no answer").into());
        }
        let tool = |Function { name, description, mut parameters }| {
            translate_types(&mut parameters);
            ToolSpec::new(name, description, Schema::from_json(parameters))
        };
        let prompt = question.into_iter().flatten().map(|said| said.content).collect::<Vec<_>>().join("\n");
        Ok(Question { prompt, tools: function.into_iter().map(tool).collect(), answer: answer.cloned() })
    };
    lines(&data.join(file))?.into_iter().map(question).collect()
}

fn lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>, BoxError> {
    let text = fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?;
    Ok(serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>()?)
}

/// From Python's names to those of JSON Schema.
fn translate_types(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    for (keyword, value) in keywords {
        match (keyword.as_str(), value.as_str()) {
            ("type", Some("dict")) => *value = "object".into(),
            ("type", Some("float")) => *value = "number".into(),
            ("type", Some("tuple")) => *value = "array".into(),
            ("type", Some("any")) => *value = "string".into(),
            _ => translate_types(value),
        }
    }
}

impl Question {
    pub(super) fn accepts(&self, call: Option<&(String, Value)>) -> bool {
        let Some((answer, (name, arguments))) = self.answer.as_ref().zip(call) else {
            return self.answer.is_none() && call.is_none();
        };
        answer.get(name).is_some_and(|accepted| is_same(accepted, arguments))
    }
}

/// An object lists the accepted values of each field, with an empty string if it may be left out.
fn is_same(accepted: &Value, found: &Value) -> bool {
    let bare =
        |text: &str| text.replace([' ', ',', '.', '/', '-', '_', '*', '^'], "").replace('\'', "\"").to_lowercase();
    match (accepted, found) {
        (Value::Object(accepted), Value::Object(found)) => {
            let is_met = |(name, values): (&String, &Value)| {
                let mut values = values.as_array().into_iter().flatten();
                values.any(|value| found.get(name).map_or(value == "", |found| is_same(value, found)))
            };
            found.keys().all(|name| accepted.contains_key(name)) && accepted.iter().all(is_met)
        }
        (Value::Array(accepted), Value::Array(found)) => {
            accepted.len() == found.len() && accepted.iter().zip(found).all(|(one, other)| is_same(one, other))
        }
        (Value::String(accepted), Value::String(found)) => bare(accepted) == bare(found),
        (Value::Number(accepted), Value::Number(found)) => accepted.as_f64() == found.as_f64(),
        _ => accepted == found,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_call_has_each_needed_argument_with_an_accepted_value_and_no_other() {
        let answer = json!({"f": {"city": ["New York, NY", "NYC"], "days": [3.0], "unit": ["km", ""]}});
        let question = Question { prompt: String::new(), tools: Vec::new(), answer: answer.as_object().cloned() };
        let accepts = |name: &str, arguments| question.accepts(Some(&(name.into(), arguments)));
        assert!(accepts("f", json!({"city": "new york NY", "days": 3})));
        assert!(accepts("f", json!({"city": "NYC", "days": 3, "unit": "km"})));
        assert!(!accepts("g", json!({"city": "NYC", "days": 3})));
        assert!(!accepts("f", json!({"city": "NYC"})));
        assert!(!accepts("f", json!({"city": "NYC", "days": "3"})));
        assert!(!accepts("f", json!({"city": "NYC", "days": 3, "unit": "mi"})));
        assert!(!accepts("f", json!({"city": "NYC", "days": 3, "more": 1})));
        assert!(!question.accepts(None));
    }
}
