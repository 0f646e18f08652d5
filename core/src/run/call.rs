use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Inquiry, Response, RunState, Stop, ToolCall, ToolResult};
use crate::digest::digest;
use crate::tool::Schema;
use crate::vfs::{Edit, Reading};

/// A call's place in its run, as a path: `3.0` is the first call of turn 3, and `3.0/1` is the
/// second call that it made in turn. If `3.0` is a sub-agent, `3.0/2.0` is the first call of that
/// agent's turn 2. No id is used twice, even after a revert.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CallId(String);

impl CallId {
    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The call that made this one, unless the model did.
    pub fn parent(&self) -> Option<CallId> {
        self.0.rsplit_once('/').map(|(parent, _)| parent.into())
    }

    #[doc(hidden)]
    pub fn child(&self, index: u32) -> CallId {
        Self(format!("{self}/{index}"))
    }

    /// The id in the run of a call that is `inner` to the sub-agent which this call started.
    #[doc(hidden)]
    pub fn within(&self, inner: &CallId) -> CallId {
        Self(format!("{self}/{inner}"))
    }

    /// The model's call that this one is part of.
    pub(super) fn top(&self) -> CallId {
        self.0.split('/').next().unwrap_or_default().into()
    }

    /// How many calls lie between the model and this one.
    pub(super) fn depth(&self) -> usize {
        self.0.matches('/').count()
    }

    /// Whether a model made it, the run's or a sub-agent's, and not a tool.
    pub(super) fn is_by_model(&self) -> bool {
        self.0.rsplit('/').next().is_some_and(|own| own.contains('.'))
    }

    /// Whether one turn of a model made both.
    pub(super) fn is_in_turn_of(&self, other: &CallId) -> bool {
        self.0.rsplit_once('.').map(|(turn, _)| turn) == other.0.rsplit_once('.').map(|(turn, _)| turn)
    }

    /// The ids of all the calls below it. `0` is the character after `/`.
    pub(super) fn descendants(&self) -> core::ops::Range<CallId> {
        Self(format!("{self}/"))..Self(format!("{self}0"))
    }

    pub(super) fn descends_from(&self, other: &CallId) -> bool {
        self.0.strip_prefix(&other.0).is_some_and(|rest| rest.starts_with('/'))
    }
}

impl<T: Into<String>> From<T> for CallId {
    fn from(id: T) -> Self {
        Self(id.into())
    }
}

impl fmt::Display for CallId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// A call that waits for the user: for a yes or no before it runs, or for what its tool asks midway.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Question {
    /// The call, with the arguments that it would run on.
    #[serde(flatten)]
    pub call: ToolCall,
    /// What to ask.
    #[serde(rename = "question")]
    pub text: String,
    /// The call may repeat an effect, or its tool asks, so only the user can answer, and no standing yes.
    #[serde(default)]
    pub needs_user: bool,
    /// The values that the tool asks for, as a flat object. They go to `Runner::answer_form`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub form: Option<Schema>,
    /// A page that the tool asks the user to visit. Show the whole address, open it only if they
    /// agree, and answer yes once they are back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

impl Question {
    /// Whether the `call` may run.
    pub(super) fn of_consent(call: ToolCall, text: String, needs_user: bool) -> Self {
        Self { call, text, needs_user, form: None, url: None }
    }
}

/// A call whose intent is committed, as it is handed to the driver.
#[derive(Debug, Clone, PartialEq)]
pub struct Execution {
    /// The id of its run.
    pub run_id: String,
    /// The call, with the arguments that the hooks left.
    pub call: ToolCall,
    /// The same on each run of this call.
    pub idempotency_key: String,
    /// Where an earlier run of it got to.
    pub checkpoint: Option<Checkpoint>,
    /// What an earlier run of it saw.
    pub readings: Vec<Reading>,
    /// The calls that an earlier run of it made, in their order.
    pub earlier_calls: Vec<EarlierCall>,
    /// The state with which an earlier run of it asked the user, and the answer.
    pub answered: Option<Box<(Value, Response)>>,
}

/// A child call from before a restart.
#[derive(Debug, Clone, PartialEq)]
pub struct EarlierCall {
    /// The call.
    pub call: ToolCall,
    /// What became of it, in a few words for the model.
    pub fate: &'static str,
}

/// The saved progress of a long call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// What the tool saved.
    pub value: Value,
    /// Its writes up to then.
    pub edits: Vec<Edit>,
    /// How many child calls it had made.
    pub children: u32,
}

/// A call that has no result yet.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct OpenCall {
    /// As it was made, before any hook.
    pub(super) call: ToolCall,
    pub(super) stage: Stage,
    /// What was last asked about or started.
    pub(super) terms: Option<Terms>,
    /// The user agreed to `terms`.
    pub(super) approved: bool,
    /// The last question about it was for the user alone.
    #[serde(default, skip_serializing_if = "core::ops::Not::not")]
    pub(super) needs_user: bool,
    /// It is among the request's effects.
    #[serde(default, skip_serializing_if = "core::ops::Not::not")]
    pub(super) counted: bool,
    /// When it was deferred.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) deferred_ms: Option<i64>,
    pub(super) checkpoint: Option<Checkpoint>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) readings: Vec<Reading>,
    /// The last question that its tool has put.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) inquiry: Option<Box<Inquiry>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) response: Option<Box<Response>>,
    /// The conversation of the sub-agent that it has started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) subagent: Option<Box<RunState>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) ending: Option<Ending>,
}

/// How a sub-agent's conversation has ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// For this reason, with this text in its last turn.
    Finished(Stop, String),
    /// With this error.
    Failed(String),
}

impl OpenCall {
    pub(super) fn new(call: ToolCall) -> Self {
        Self {
            call,
            stage: Stage::Waiting,
            terms: None,
            approved: false,
            needs_user: false,
            counted: false,
            deferred_ms: None,
            checkpoint: None,
            readings: Vec::new(),
            inquiry: None,
            response: None,
            subagent: None,
            ending: None,
        }
    }

    /// The call with the arguments that it runs on.
    pub(super) fn effective(&self) -> ToolCall {
        let ToolCall { id, name, confidence, .. } = &self.call;
        ToolCall { id: id.clone(), name: name.clone(), arguments: self.arguments().clone(), confidence: *confidence }
    }

    pub(super) fn arguments(&self) -> &Value {
        self.terms.as_ref().map_or(&self.call.arguments, |terms| &terms.arguments)
    }

    pub(super) fn question(&self) -> Option<Question> {
        match &self.stage {
            Stage::Asking(text) => Some(Question::of_consent(self.effective(), text.clone(), self.needs_user)),
            Stage::Inquiring => Some(self.inquiry.as_ref()?.question(self.effective())),
            _ => None,
        }
    }

    pub(super) fn answered(&self) -> Option<Box<(Value, Response)>> {
        Some(Box::new((self.inquiry.as_ref()?.state.clone(), self.response.as_deref()?.clone())))
    }

    /// What an "always" to its open question would stand for, if it can have one.
    pub(super) fn grant(&self) -> Option<String> {
        let Stage::Asking(text) = &self.stage else { return None };
        self.terms.as_ref().filter(|_| !self.needs_user).map(|terms| terms.grant(text))
    }
}

/// Exactly what would run. A consent holds only as long as these do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub(super) arguments: Value,
    /// The tool's fingerprint.
    pub(super) tool: String,
}

impl Terms {
    /// Stands for this `question` about this tool, whatever the arguments.
    pub(super) fn grant(&self, question: &str) -> String {
        digest(format!("{} {question}", self.tool))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    /// Nothing has run, or nothing since its tool asked the user.
    Waiting,
    /// The user has been asked this.
    Asking(String),
    /// The intent is committed, so the effect may have happened.
    Started { idempotent: bool },
    /// Its tool waits for the answer to its inquiry.
    Inquiring,
    /// The result will come from outside.
    Deferred,
    /// It never left the device, and waits for a network.
    Parked,
    /// It was cut off for this reason, and must not run again.
    Unknown(String),
}

/// A finished call of the current turn, kept until the turn's last call finishes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct DoneCall {
    pub(super) call: ToolCall,
    pub(super) result: ToolResult,
    /// A child's writes, which go to its parent's overlay.
    pub(super) edits: Vec<Edit>,
}
