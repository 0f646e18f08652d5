//! Requests to an agent, each with the call that answers it rightly.

use std::path::Path;

use agentlib::BoxError;
use agentlib::eval::Suite;
use serde_json::{Map, Value};

/// The agent must call a tool, as the baseline's grammar makes it.
pub(crate) fn read(path: Option<&Path>) -> Result<Suite, BoxError> {
    let read = || -> Result<Suite, BoxError> {
        let text = path.map(std::fs::read_to_string).transpose()?;
        let text = text.as_deref().unwrap_or(include_str!("../suites/phone-tools.json"));
        let mut file: Map<String, Value> = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
        file.entry("instructions").or_insert("You are the assistant on a phone.".into());
        file.insert("always_call_a_tool".into(), true.into());
        Ok(Suite::from_json(&Value::Object(file).to_string())?)
    };
    read().map_err(|error| format!("{}: {error}", path.unwrap_or(Path::new("the cases")).display()).into())
}
