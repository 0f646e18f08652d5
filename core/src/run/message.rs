use alloc::string::String;
use alloc::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::CallId;
use crate::judgement::Confidence;
use crate::vfs::Bytes;

pub(crate) const RAN: &str = "The call ran, but";
pub(crate) const RAN_AND_FAILED: &str =
    "The call ran, but failed. It may have taken effect all the same, so check before you repeat it: ";
pub(super) const UNKNOWN: &str = "The outcome is unknown:";
pub(super) const DECLINED: &str = "The user declined this call.";
/// How a result begins that sends a call back to the model, for it to mend.
const SENT_BACK: [&str; 4] = ["Invalid arguments for ", "There is no tool named ", "The call was denied", NOT_RUN];
const NOT_RUN: &str = "Not run";

/// One entry of a transcript. Clones share their parts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Message {
    role: Role,
    parts: Arc<[Part]>,
}

impl Message {
    /// A message of these parts.
    pub fn new(role: Role, parts: impl IntoIterator<Item = Part>) -> Self {
        Self { role, parts: parts.into_iter().collect() }
    }

    /// A user's text.
    pub fn user(text: impl Into<String>) -> Self {
        Self::new(Role::User, [Part::Text(text.into())])
    }

    /// Who it is from.
    pub fn role(&self) -> Role {
        self.role
    }

    /// Its content.
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// Its text parts, joined.
    pub fn text(&self) -> String {
        self.parts
            .iter()
            .filter_map(|part| if let Part::Text(text) = part { Some(text.as_str()) } else { None })
            .collect()
    }

    /// Its reasoning parts, joined.
    pub fn reasoning(&self) -> String {
        self.parts
            .iter()
            .filter_map(|part| if let Part::Reasoning(text) = part { Some(text.as_str()) } else { None })
            .collect()
    }

    /// The calls that it makes.
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts.iter().filter_map(|part| if let Part::Call(call) = part { Some(call) } else { None })
    }

    /// The results that it carries.
    pub fn results(&self) -> impl Iterator<Item = &ToolResult> {
        self.parts.iter().filter_map(|part| if let Part::Result(result) = part { Some(result) } else { None })
    }

    /// The media type and the file of each picture.
    pub fn images(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.parts.iter().filter_map(|part| match part {
            Part::Image { media_type, data } => Some((media_type.as_str(), &**data)),
            _ => None,
        })
    }

    /// What the provider of this name left in it.
    pub fn opaque(&self, name: &str) -> Option<&str> {
        self.parts.iter().find_map(|part| match part {
            Part::Opaque { provider, data } if provider == name => Some(data.as_str()),
            _ => None,
        })
    }

    pub(super) fn results_mut(&mut self) -> impl Iterator<Item = &mut ToolResult> {
        let parts = Arc::make_mut(&mut self.parts).iter_mut();
        parts.filter_map(|part| if let Part::Result(result) = part { Some(result) } else { None })
    }
}

impl<T: Into<String>> From<T> for Message {
    fn from(text: T) -> Self {
        Self::user(text)
    }
}

/// The author of a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// The user.
    User,
    /// The model.
    Assistant,
    /// The tools. It holds one result for each call of the message before it, in the same order.
    Tool,
}

/// A piece of a message.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// Text.
    Text(String),
    /// When and where the user wrote. [`Message::text`] leaves it out, and a provider gets it as text.
    Moment(String),
    /// The model's thinking.
    Reasoning(String),
    /// A call that the model made.
    Call(ToolCall),
    /// The result of a call.
    Result(ToolResult),
    /// A picture.
    Image {
        /// Such as `image/png`.
        media_type: String,
        /// The encoded file.
        data: Bytes,
    },
    /// What a provider wants back with its own turn. No other may send it anywhere.
    Opaque {
        /// The provider's name.
        provider: String,
        /// In a form of its own.
        data: String,
    },
}

/// The media type of a picture, as its first bytes show it.
#[doc(hidden)]
pub fn image_type(file: &[u8]) -> Option<&'static str> {
    Some(match file {
        [0x89, b'P', b'N', b'G', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        [b'G', b'I', b'F', b'8', ..] => "image/gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
        [_, _, _, _, b'f', b't', b'y', b'p', b'h', b'e', b'i', b'c' | b'x', ..] => "image/heic",
        _ => return None,
    })
}

/// A request to run a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// Unique within the run.
    pub id: CallId,
    /// The tool's name.
    pub name: String,
    /// Its arguments.
    pub arguments: Value,
    /// How sure the model was of it, if its provider says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confidence: Option<Confidence>,
}

impl ToolCall {
    /// Puts a call together.
    pub fn new(id: impl Into<CallId>, name: impl Into<String>, arguments: Value) -> Self {
        Self { id: id.into(), name: name.into(), arguments, confidence: None }
    }
}

/// What came of a call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// The call's id.
    pub id: CallId,
    /// What the model reads.
    pub output: String,
    /// The call failed, was refused, or has an unknown outcome.
    pub is_error: bool,
}

impl ToolResult {
    /// A success.
    pub fn ok(id: impl Into<CallId>, output: impl Into<String>) -> Self {
        Self { id: id.into(), output: output.into(), is_error: false }
    }

    /// A failure.
    pub fn error(id: impl Into<CallId>, output: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::ok(id, output) }
    }

    /// What the model is told when a call ran but its writes could not be applied.
    #[doc(hidden)]
    pub fn unsaved(self, cause: &str) -> Self {
        Self::error(self.id, alloc::format!("{RAN} a file was not saved: {cause}. Its output was: {}", self.output))
    }

    /// What it is told when a hook keeps the output from it.
    #[doc(hidden)]
    pub fn withheld(&self, reason: &str) -> Self {
        let start = if self.is_error { "The call failed, and" } else { RAN };
        Self::error(self.id.clone(), alloc::format!("{start} its output was withheld: {reason}."))
    }

    /// Whether the tool has done its work, even if the model gets an error.
    pub(super) fn has_run(&self) -> bool {
        !self.is_error || self.output.starts_with(RAN)
    }

    /// Whether the call never reached its tool, so that the model may make it in another way.
    pub(crate) fn is_sent_back(&self) -> bool {
        self.is_error && SENT_BACK.iter().any(|start| self.output.starts_with(start))
    }

    pub(crate) fn is_unknown(&self) -> bool {
        self.is_error && self.output.starts_with(UNKNOWN)
    }

    pub(crate) fn is_declined(&self) -> bool {
        self.is_error && self.output == DECLINED
    }

    /// Whether what the call was for has not been done.
    pub(crate) fn is_failure(&self) -> bool {
        !self.has_run() && !self.output.starts_with(NOT_RUN) || self.is_error && self.output.starts_with(RAN_AND_FAILED)
    }

    /// The tool's own words for its failure.
    pub(crate) fn cause(&self) -> &str {
        self.output.strip_prefix(RAN_AND_FAILED).unwrap_or(&self.output)
    }
}
