//! What every API needs of a request: legal names and ids, and each turn in a form that it accepts.

use std::collections::HashMap;

use agentlib_core::digest::digest;
use agentlib_core::provider::{ModelError, ModelRequest};
use agentlib_core::run::{Message, ToolCall, ToolResult};
use agentlib_core::tool::ToolSpec;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::CloudModel;

const MAX_NAME_BYTES: usize = 64;

pub(super) struct Prompt<'a> {
    pub(super) model: &'a str,
    pub(super) thinking: bool,
    pub(super) request: &'a ModelRequest,
    names: &'a Names,
    /// The provider whose stored turns are sent as it made them, if any.
    echoes: Option<&'a str>,
    images: bool,
}

impl<'a> Prompt<'a> {
    pub(super) fn new(model: &'a CloudModel, request: &'a ModelRequest, names: &'a Names, echoes: bool) -> Self {
        let (echoes, images) = (echoes.then_some(&*model.name), model.capabilities.images);
        Self { model: &model.model, thinking: model.thinking, request, names, echoes, images }
    }

    /// A turn as this very provider made it.
    pub(super) fn native(&self, message: &Message) -> Option<Value> {
        serde_json::from_str(message.opaque(self.echoes?)?).ok()
    }

    pub(super) fn instructions(&self) -> Option<&str> {
        Some(&*self.request.instructions).filter(|text| !text.trim().is_empty())
    }

    pub(super) fn name(&self, tool: &str) -> String {
        self.names.0.get(tool).cloned().unwrap_or_else(|| portable(tool))
    }

    /// Each tool with its name and its schema.
    pub(super) fn tools(&self) -> Result<Vec<(&ToolSpec, String, Value)>, ModelError> {
        let entry = |tool: &'a ToolSpec| {
            let mut keywords = tool.schema.as_json().as_object().cloned().unwrap_or_default();
            if *keywords.entry("type").or_insert("object".into()) != "object" {
                return Err(ModelError::Unsupported(format!("the arguments of {} must be an object", tool.name)));
            }
            keywords.entry("properties").or_insert(json!({}));
            Ok((tool, self.name(&tool.name), keywords.into()))
        };
        self.request.tools.iter().map(entry).collect()
    }

    /// The media type and the Base64 of each picture.
    pub(super) fn images<'m>(&self, message: &'m Message) -> impl Iterator<Item = (&'m str, String)> + use<'m> {
        let takes = self.images;
        message.images().filter(move |_| takes).map(|(media_type, data)| (media_type, BASE64_STANDARD.encode(data)))
    }

    /// The text, unless it is blank. A picture that cannot be sent leaves a mark.
    pub(super) fn text(&self, message: &Message) -> Option<String> {
        let unsent = (!self.images && message.images().next().is_some()).then(|| "[an image]".into());
        Some(message.text()).filter(|text| !text.trim().is_empty()).or(unsent)
    }

    /// The default of 0 is left to the vendor, whose reasoning models refuse it or do worse at it.
    pub(super) fn temperature(&self) -> Value {
        json!(Some(self.request.sampling.temperature).filter(|temperature| *temperature > 0.0).map(decimal))
    }

    pub(super) fn top_p(&self) -> Value {
        json!(Some(self.request.sampling.top_p).filter(|top_p| *top_p < 1.0).map(decimal))
    }
}

/// The legal name of each tool.
pub(super) struct Names(HashMap<String, String>);

impl Names {
    /// A name depends on the other tools only where two would be the same.
    pub(super) fn of(tools: &[ToolSpec]) -> Self {
        let mut uses = HashMap::<_, usize>::new();
        tools.iter().for_each(|tool| *uses.entry(portable(&tool.name)).or_default() += 1);
        let legal = |name: &str| match portable(name) {
            plain if plain == name || uses[&plain] == 1 => plain,
            plain => format!("{plain:.55}_{:.8}", digest(name)),
        };
        Self(tools.iter().map(|tool| (tool.name.clone(), legal(&tool.name))).collect())
    }

    /// A name that was never offered is kept, and the model is told that there is no such tool.
    pub(super) fn tool(&self, legal: String) -> String {
        self.0.iter().find(|(_, name)| **name == legal).map_or(legal, |(tool, _)| tool.clone())
    }
}

fn portable(name: &str) -> String {
    let lead = (!name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')).then_some('_');
    let legal = name.chars().map(|each| if each.is_ascii_alphanumeric() || each == '-' { each } else { '_' });
    lead.into_iter().chain(legal).take(MAX_NAME_BYTES).collect()
}

/// The same in each request, so that the vendor's cache holds.
pub(super) fn call_id(call: &ToolCall) -> String {
    format!("call_{:.24}", digest(call.id.as_str()))
}

/// A model may have written arguments that are no object, which no API takes back.
pub(super) fn arguments(call: &ToolCall) -> Value {
    if call.arguments.is_object() { call.arguments.clone() } else { json!({"invalid_arguments": call.arguments}) }
}

/// Never blank.
pub(super) fn output(result: &ToolResult) -> &str {
    if result.output.trim().is_empty() { "(no output)" } else { &result.output }
}

/// For an API that has no flag for errors.
pub(super) fn marked_output(result: &ToolResult) -> String {
    format!("{}{}", if result.is_error { "Error: " } else { "" }, output(result))
}

/// Without the fields that are null or an empty list.
pub(super) fn pruned(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && !value.as_array().is_some_and(Vec::is_empty));
    }
    object
}

/// 0.7 and not 0.699999988.
pub(super) fn decimal(number: f32) -> f64 {
    (f64::from(number) * 1e6).round() / 1e6
}
