//! An answer as it arrives, in the same form for every API.

use agentlib_core::provider::{ModelError, ModelEvent};
use agentlib_core::run::{Stop, Usage};
use serde_json::{Value, json};

use super::offer::Offer;

/// Reads one API's events.
pub(super) trait Decoder: Send {
    /// Takes an event that is no error.
    fn take(&mut self, event: &Value, reply: &mut Reply);

    /// Takes the end of the stream, and fills in the calls. Without its marker there is no ending.
    fn finish(&mut self, reply: &mut Reply) -> Option<Ending>;

    /// Changes `body` to ask for the rest of an answer that was [`Ending::Paused`].
    fn go_on(&mut self, _body: &mut Value) {}
}

pub(super) enum Ending {
    Complete,
    /// The token limit or the end of the context cut it short.
    Cut,
    Paused,
    Failed(ModelError),
}

#[derive(Default)]
pub(super) struct Reply {
    /// What has yet to be passed on.
    pub(super) events: Vec<ModelEvent>,
    /// The stream's last event has come.
    pub(super) over: bool,
    /// Each call's legal name, and the JSON of its arguments.
    pub(super) calls: Vec<(String, String)>,
    /// The turn as it must be sent back, if that is more than its text and calls.
    pub(super) native: Option<Value>,
    /// So it can go back even if a call's arguments were broken.
    pub(super) native_has_no_arguments: bool,
    /// The text, if it is given only at the end.
    held: Option<String>,
    /// Of the requests before a pause, and of the current one.
    usage: [Usage; 2],
}

impl Reply {
    /// JSON that was only asked for in words `may_be_fenced`.
    pub(super) fn new(may_be_fenced: bool) -> Self {
        Self { held: may_be_fenced.then(String::new), ..Self::default() }
    }

    pub(super) fn text(&mut self, text: &Value) {
        match &mut self.held {
            Some(held) => *held += string(text),
            None => self.events.extend(solid(text).map(|text| ModelEvent::Text(text.into()))),
        }
    }

    pub(super) fn reasoning(&mut self, text: &Value) {
        self.events.extend(solid(text).map(|text| ModelEvent::Reasoning(text.into())));
    }

    pub(super) fn usage(&mut self, input: u64, cached: u64, output: u64) {
        self.usage[1] = Usage::new(input, cached, output);
        self.events.push(ModelEvent::Usage(self.total()));
    }

    /// Takes back the text so far, but not its cost.
    pub(super) fn take_back(&mut self) {
        self.held.iter_mut().for_each(String::clear);
        self.events.extend([ModelEvent::Usage(Usage::default()), ModelEvent::Reset, ModelEvent::Usage(self.total())]);
    }

    pub(super) fn go_on(&mut self) {
        *self = Self { usage: [self.total(), Usage::default()], held: self.held.take(), ..Self::default() };
    }

    pub(super) fn total(&self) -> Usage {
        let [mut total, current] = self.usage;
        total += current;
        total
    }

    /// The turn's last events. If it was `cut` short, only the calls that are whole are among them.
    pub(super) fn conclude(self, cut: bool, offer: &Offer) -> Vec<ModelEvent> {
        let (mut events, mut intact) = (self.events, !cut);
        events.extend(self.held.filter(|text| !text.is_empty()).map(|text| ModelEvent::Text(unfenced(&text).into())));
        for (name, json) in self.calls {
            let arguments = match sole_object(&json) {
                Some(arguments) => arguments,
                None if cut => continue,
                None if ["", "null"].contains(&json.trim()) => json!({}),
                // A string fails validation, so the model is told.
                None => {
                    intact &= self.native_has_no_arguments;
                    json.into()
                }
            };
            let (name, arguments) = offer.incoming(name, arguments);
            events.push(ModelEvent::Call { name, arguments });
        }
        events.extend(self.native.filter(|_| intact).map(|native| ModelEvent::Opaque(native.to_string())));
        events.push(ModelEvent::Done(if cut { Stop::MaxTokens } else { Stop::EndTurn }));
        events
    }
}

fn unfenced(text: &str) -> &str {
    let inner = text.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    inner.map_or(text, |inner| inner.trim_start_matches("json").trim())
}

/// The object in `text`, which may be repeated, follow an empty one, or be quoted once more.
pub(super) fn sole_object(text: &str) -> Option<Value> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter().collect::<Result<Vec<Value>, _>>().ok()?;
    values.dedup();
    match &values[..] {
        [Value::String(quoted)] => serde_json::from_str(quoted).ok().filter(Value::is_object),
        [Value::Object(placeholder), Value::Object(_)] if placeholder.is_empty() => values.pop(),
        [Value::Object(_)] => values.pop(),
        _ => None,
    }
}

/// Arguments as JSON, whether they came as that text or as a value.
pub(super) fn json_text(arguments: &Value) -> String {
    match arguments {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        value => value.to_string(),
    }
}

pub(super) fn refusal(explanation: &str) -> Ending {
    Ending::Failed(ModelError::Refused(format!("the model refused: {explanation}")))
}

/// A string that is not empty.
pub(super) fn solid(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
