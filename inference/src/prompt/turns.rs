use serde_json::{Value, json};

/// Messages in transformers' form. Neighbours of one role are joined, as many templates demand.
#[derive(Default)]
pub(super) struct Turns(pub(super) Vec<Value>);

impl Turns {
    pub(super) fn push(&mut self, role: &str, content: String) {
        if !content.is_empty() {
            self.push_entry(turn(role, &content));
        }
    }

    pub(super) fn push_entry(&mut self, entry: Value) {
        let joins = |last: &&mut Value| last["role"] == entry["role"] && entry["role"] == "user";
        match self.0.last_mut().filter(joins).map(|last| &mut last["content"]) {
            Some(Value::String(content)) => {
                *content += &format!("\n\n{}", entry["content"].as_str().unwrap_or_default())
            }
            _ => self.0.push(entry),
        }
    }
}

pub(super) fn turn(role: &str, content: &str) -> Value {
    json!({"role": role, "content": content})
}
