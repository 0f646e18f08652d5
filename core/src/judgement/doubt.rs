//! What speaks against a call, and what a run remembers of that.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::run::{Message, ToolCall};

/// How sure a local model was of a call. Each figure is a probability, from 0 to 1.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Confidence {
    /// That of making a call, as against answering in words.
    pub call: f64,
    /// That of this tool, as against all the others.
    pub name: f64,
    /// That of the least likely token of its arguments.
    pub argument: f64,
}

impl Confidence {
    /// Puts the figures together.
    pub fn new(call: f64, name: f64, argument: f64) -> Self {
        Self { call, name, argument }
    }
}

/// A call that a model made, and that was not run. It is not in the transcript.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Doubt {
    /// The provider that made it.
    pub provider: String,
    /// The tool's name.
    pub name: String,
    /// Its arguments.
    pub arguments: Value,
    /// What speaks against it.
    pub kind: DoubtKind,
    /// The name of the argument that is in doubt, if it is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub argument: Option<String>,
    /// The same in a sentence, as the model is told.
    pub reason: String,
    /// How sure the model was, if its provider says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confidence: Option<Confidence>,
}

/// What can speak against a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DoubtKind {
    /// The user said not to.
    Forbidden,
    /// The user asked for no action.
    NotAsked,
    /// What the user asked for is done, or only a tool's result asked for this.
    Surplus,
    /// It waits for a lookup whose result the model has not seen.
    Early,
    /// A value stands nowhere in the conversation, and a lookup may find it.
    Invented,
    /// A lookup has not found what it needs.
    NotFound,
    /// Only the user can give a value that it needs.
    Missing,
    /// The conversation has a value that fits better, or several that fit as well.
    Unclear,
    /// The model was not sure of it.
    Unsure,
    /// A hook rejected it.
    Rejected,
}

/// Why one call is doubted.
pub(super) struct Objection {
    pub(super) kind: DoubtKind,
    pub(super) argument: Option<String>,
    pub(super) reason: String,
}

impl Objection {
    pub(super) fn new(kind: DoubtKind, reason: impl Into<String>) -> Self {
        Self { kind, argument: None, reason: reason.into() }
    }

    pub(super) fn about(self, argument: &str) -> Self {
        Self { argument: Some(argument.into()), ..self }
    }

    pub(super) fn against(self, call: ToolCall, provider: &str) -> Doubt {
        let (Self { kind, argument, reason }, ToolCall { name, arguments, confidence, .. }) = (self, call);
        Doubt { provider: provider.into(), name, arguments, kind, argument, reason, confidence }
    }
}

impl Doubt {
    pub(crate) fn rejected(call: ToolCall, provider: &str, feedback: &str) -> Self {
        Objection::new(DoubtKind::Rejected, feedback).against(call, provider)
    }
}

/// The doubts of a request that still bear on its next turn. Its JSON is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Doubts {
    /// For each provider, the doubt that weighs most of its last try at the next turn, and the number of its tries.
    fresh: BTreeMap<String, (Doubt, u32)>,
    /// The tools whose calls wait for a lookup.
    owed: Vec<String>,
}

impl Doubts {
    /// Takes those of one turn. Its other calls, if any, have run.
    pub fn note(&mut self, doubts: &[Doubt], is_taken_back: bool) {
        let waits = |doubt: &&Doubt| matches!(doubt.kind, DoubtKind::Early | DoubtKind::Invented);
        for Doubt { name, .. } in doubts.iter().filter(waits) {
            if !self.owed.contains(name) {
                self.owed.push(name.clone());
            }
        }
        // One that has only been put off until a lookup has run costs no try.
        let open = doubts.iter().filter(|doubt| is_taken_back || doubt.kind != DoubtKind::Early);
        if let Some(doubt) = open.min_by_key(|doubt| doubt.kind.is_settled()) {
            let tries = self.of(&doubt.provider).map_or(0, |(_, tries)| tries);
            self.fresh.insert(doubt.provider.clone(), (doubt.clone(), tries.saturating_add(1)));
        }
    }

    pub(crate) fn after_turn(&mut self, turn: &Message) {
        self.fresh.clear();
        self.owed.retain(|name| turn.calls().all(|call| call.name != *name));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.fresh.is_empty() && self.owed.is_empty()
    }

    pub(super) fn of(&self, provider: &str) -> Option<(&Doubt, u32)> {
        self.fresh.get(provider).map(|(doubt, tries)| (doubt, *tries))
    }

    pub(super) fn owed(&self) -> &[String] {
        &self.owed
    }
}

impl DoubtKind {
    /// Whether leaving the call out is all that there is to do.
    pub(super) fn is_settled(self) -> bool {
        matches!(self, Self::Forbidden | Self::Surplus)
    }

    /// Whether the model may do better once it knows the reason.
    pub(super) fn is_mendable(self) -> bool {
        matches!(self, Self::Early | Self::Invented | Self::Unclear | Self::Rejected)
    }
}
