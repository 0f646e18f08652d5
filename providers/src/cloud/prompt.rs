//! What every API needs of a request: legal names and ids, and each turn in a form that it accepts.

use agentlib_core::digest::digest;
use agentlib_core::provider::{ModelError, ModelRequest};
use agentlib_core::run::{Message, ToolCall, ToolResult};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::concession::{Concession, Concessions};
use super::offer::Offer;
use super::{CloudModel, history, schema};

/// Some servers ignore `tool_choice`, and some models refuse it. The second follows a turn without a call.
pub(super) const URGES: [&str; 2] = [
    "(Reply with a call of a tool.)",
    "(A reply in words cannot be taken here. You must call one of your tools now, the one that fits best.)",
];

pub(super) struct Prompt<'a> {
    pub(super) model: &'a CloudModel,
    pub(super) request: &'a ModelRequest,
    concessions: &'a Concessions,
    pub(super) offer: Offer,
    /// With the `urge` at their end.
    pub(super) messages: Vec<Message>,
    pub(super) urge: Option<&'static str>,
    /// As the API takes it. If the request has one and this is `None`, the instructions describe it.
    pub(super) answer_schema: Option<Value>,
}

impl<'a> Prompt<'a> {
    pub(super) fn new(
        model: &'a CloudModel,
        request: &'a ModelRequest,
        concessions: &'a Concessions,
        urge: Option<&'static str>,
    ) -> Result<Self, ModelError> {
        let mut messages = history::sendable(model, &request.messages, concessions)?;
        messages.extend(urge.map(Message::user));
        let enforced = request.output_schema.as_ref().filter(|_| !concessions.contains(&Concession::DescribedAnswer));
        let answer_schema = enforced.and_then(|schema| schema::of_answer(schema.plain(), model.api));
        let offer = Offer::new(request, model.api, concessions);
        Ok(Self { model, request, concessions, offer, messages, urge, answer_schema })
    }

    pub(super) fn concedes(&self, concession: Concession) -> bool {
        self.concessions.contains(&concession)
    }

    /// A turn as this very provider made it.
    pub(super) fn native(&self, message: &Message) -> Option<Value> {
        let stored = message.opaque(&self.model.name).filter(|_| !self.concedes(Concession::WithoutEchoes));
        serde_json::from_str(stored?).ok()
    }

    pub(super) fn describes_answer(&self) -> bool {
        self.request.output_schema.is_some() && self.answer_schema.is_none()
    }

    pub(super) fn instructions(&self) -> Option<String> {
        let mut text = self.request.instructions.clone();
        if let Some(schema) = self.request.output_schema.as_ref().filter(|_| self.describes_answer()) {
            text += &format!("\n\nYour answer is only JSON, with no code fence, of this schema: {}", schema.plain());
        }
        for tool in self.request.tools.iter().filter(|tool| self.concedes(Concession::WithoutTool(tool.name.clone()))) {
            text += &format!("\n\nThe tool {} cannot be used, since this service refuses its definition.", tool.name);
        }
        Some(text).filter(|text| !text.trim().is_empty())
    }

    /// The default of 0 is left to the vendor, whose reasoning models refuse it or do worse at it.
    pub(super) fn temperature(&self) -> Value {
        json!(Some(self.request.sampling.temperature).filter(|temperature| *temperature > 0.0).map(decimal))
    }

    pub(super) fn top_p(&self) -> Value {
        json!(Some(self.request.sampling.top_p).filter(|top_p| *top_p < 1.0).map(decimal))
    }
}

/// The media type and the Base64 of each picture.
pub(super) fn images(message: &Message) -> impl Iterator<Item = (&str, String)> {
    message.images().map(|(media_type, data)| (media_type, BASE64_STANDARD.encode(data)))
}

/// The text, unless it is blank.
pub(super) fn text(message: &Message) -> Option<String> {
    Some(message.text()).filter(|text| !text.trim().is_empty())
}

/// The same in each request, so that the vendor's cache holds.
pub(super) fn call_id(call: &ToolCall) -> String {
    format!("call_{:.24}", digest(call.id.as_str()))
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
