//! What stands between a call that the hooks allow and its start: a question, or its being a repeat.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::iter::successors;

use serde_json::Map;

use super::calls::Traits;
use super::{Answer, Machine, Refusal};
use crate::run::call::{OpenCall, Stage, Terms};
use crate::run::effects::are_alike;
use crate::run::{CallId, Question, Record, Response, ToolCall, message};

const TWIN: &str = "Not run: this turn has the same call already, and it runs once.";
const REPEAT: &str = "Not run: this same call has run already in this request, and it runs once. Do not repeat it \
    unless the user wants it done twice; they will then be asked.";
const DECLINED: &str = "Not run: this same call has run already in this request, and the user has declined another.";

/// What speaks against running a call that may repeat an effect.
enum Doubt {
    Refuse(&'static str),
    /// The model is told, as a repeat of the calls with this key.
    Tell(String),
    Ask(String),
}

impl Machine {
    /// Whether the call may start on these `terms`. If not, it has been refused or waits for an answer.
    pub(super) fn clear(&mut self, open: &OpenCall, tool: &Traits, terms: &Terms, questions: Vec<String>) -> bool {
        let id = &open.call.id;
        let same_terms = open.terms.as_ref() == Some(terms);
        let asking = if let Stage::Asking(text) = &open.stage { Some(text) } else { None };
        let is_with_the_user = same_terms && open.needs_user && (open.approved || asking.is_some());
        let (text, needs_user) = match (!is_with_the_user).then(|| self.doubt(open, tool, terms)).flatten() {
            Some(Doubt::Refuse(reason)) => {
                self.refuse(id, reason.into());
                return false;
            }
            Some(Doubt::Tell(key)) => {
                self.record(Record::Repeated { id: id.clone(), key });
                self.refuse(id, REPEAT.into());
                return false;
            }
            Some(Doubt::Ask(text)) => (text, true),
            None if same_terms && asking.is_some() => return false,
            None if same_terms && open.approved => return true,
            None => {
                let wanted = questions.into_iter().find(|text| !self.state.always.contains(&terms.grant(text)));
                // A question that has been put stays open, even if the hooks would no longer ask it.
                let Some(text) = wanted.or(asking.cloned()) else { return true };
                (text, false)
            }
        };
        let call = ToolCall { arguments: terms.arguments.clone(), ..open.call.clone() };
        self.record_synced(Record::Asked {
            question: Question::of_consent(call, text, needs_user),
            tool: terms.tool.clone(),
        });
        false
    }

    fn doubt(&self, open: &OpenCall, tool: &Traits, terms: &Terms) -> Option<Doubt> {
        let (ToolCall { id, name, .. }, once) = (&open.call, tool.runs_once());
        if once && id.is_by_model() && self.has_twin(open, terms) {
            return Some(Doubt::Refuse(TWIN));
        }
        if !tool.idempotent && self.state.unsettled_calls().any(|earlier| earlier.name == *name) {
            return Some(Doubt::Ask(format!(
                "An earlier call to {name} was cut off, and may have taken effect. Run this one all the same?"
            )));
        }
        if once && self.is_part_of_a_repeat(id) {
            return Some(Doubt::Refuse(TWIN));
        }
        // One that is run again after a kill has been through this.
        let is_new = !matches!(open.stage, Stage::Started { .. }) && open.inquiry.is_none();
        let earlier = self.state.effects.earlier(&open.call, &terms.arguments);
        let (key, made) = earlier.filter(|_| is_new && id.is_by_model() && !tool.repeatable)?;
        Some(match &made.told {
            _ if made.declined => Doubt::Refuse(DECLINED),
            Some(told) if !told.is_in_turn_of(id) => {
                Doubt::Ask(format!("The same call to {name} has run already in this request. Run it again?"))
            }
            _ => Doubt::Tell(key.clone()),
        })
    }

    /// Whether the same call is under way, or waits for its answer.
    fn has_twin(&self, open: &OpenCall, terms: &Terms) -> bool {
        let is_twin = |other: &OpenCall| {
            other.call.name == open.call.name
                && other.call.id.is_by_model()
                && other.terms.as_ref().is_some_and(|own| are_alike(&own.arguments, &terms.arguments))
        };
        open.terms.is_none() && self.state.open.iter().any(is_twin)
    }

    /// Two equal scripts or tasks of one turn both start, since neither has had an effect by then.
    fn is_part_of_a_repeat(&self, id: &CallId) -> bool {
        let above = successors(id.parent(), CallId::parent).filter(CallId::is_by_model);
        above.filter_map(|owner| self.state.open_call(&owner)).any(|owner| {
            !(owner.needs_user || self.tool_of(&owner.call).is_some_and(|tool| tool.repeatable))
                && self.state.effects.earlier(&owner.call, owner.arguments()).is_some()
        })
    }

    pub(super) fn handle_answer(&mut self, id: CallId, answer: Answer) -> Result<(), Refusal> {
        if self.is_inquiring(&id) {
            let response = if answer == Answer::No { Response::Declined } else { Response::Accepted(Map::new()) };
            return self.handle_response(id, response);
        }
        let Some(open) = self.state.open_call(&id).filter(|open| matches!(open.stage, Stage::Asking(_))) else {
            return Err(Refusal::NoQuestion(id));
        };
        match (answer, open.grant()) {
            (Answer::No, _) => self.refuse(&id, message::DECLINED.into()),
            (Answer::Always, Some(grant)) => {
                let alike = self.state.open.iter().filter(|other| other.grant().as_ref() == Some(&grant));
                for id in alike.map(|other| other.call.id.clone()).collect::<Vec<_>>() {
                    self.record(Record::Approved { id });
                }
                self.record_synced(Record::Always { grant });
            }
            (Answer::Yes | Answer::Always, _) => self.record_synced(Record::Approved { id }),
        }
        Ok(())
    }
}
