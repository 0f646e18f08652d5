//! Whether a model's calls may run, and where a doubt leads.
//!
//! All of it is a function of the conversation, so a run decides the same after a kill.

mod addressee;
mod addresses;
mod asked;
mod conversion;
mod doubt;
mod exchange;
mod exits;
mod grounding;
mod nature;
mod phrases;
mod quantities;
mod recalled;
mod recipients;
mod wording;

use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

pub use asked::can_ask_for;
use doubt::Objection;
pub use doubt::{Confidence, Doubt, DoubtKind, Doubts};
pub use exchange::{Exchange, Step, last_request, said};
use grounding::Grounder;
pub use nature::{Nature, spelled_out};
use nature::{Slot, Sort};
use quantities::{Finding, Resolver};
use serde_json::Value;

use crate::run::{Message, ToolCall};
use crate::spoken::{Clause, Date, Text};
use crate::tool::ToolSpec;

/// Below this, the other choices together were twice as likely as the model's own.
const LEAST_CONFIDENCE: f64 = 1.0 / 3.0;
/// The most values in a call that is checked.
const MAX_VALUES: usize = 256;

/// A zone's offset from UTC, such as `+01:00`, at a minute of a day.
pub type OffsetAt = fn(&str, Date, i32) -> Option<String>;

/// What the checks need beside the conversation.
#[derive(Debug, Clone)]
pub struct Judge {
    /// Those that the model may call.
    pub tools: Arc<[ToolSpec]>,
    /// The agent's.
    pub instructions: String,
    /// What the model has been reminded of for this request.
    pub facts: Vec<String>,
    /// The agent always calls a tool, so each message is a request.
    pub only_takes_commands: bool,
    /// For a time on a day when the clocks have changed.
    pub offset_at: OffsetAt,
}

impl Judge {
    /// Of the calls that `provider` has made after `messages`, those that may run, with their values worked out,
    /// and the doubts about the others.
    pub fn review(&self, provider: &str, messages: &[Message], turn: &[ToolCall]) -> (Vec<ToolCall>, Vec<Doubt>) {
        let Some(mut exchange) = Exchange::read(&self.tools, &self.instructions, messages) else {
            return (turn.into(), Vec::new());
        };
        let (mut passed, mut doubts) = (Vec::new(), Vec::new());
        for call in turn {
            // What is no valid call at all goes back to the model with an error.
            let Some(tool) = exchange.tool(&call.name).filter(|_| call.arguments.is_object()) else {
                passed.push(call.clone());
                continue;
            };
            let reads = Nature::of(tool) == Nature::Reads;
            match if reads { self.lookup(&exchange, tool, call) } else { self.action(&exchange, tool, call, turn) } {
                Ok(call) => {
                    exchange.steps.push(Step { call: call.clone(), result: None, reads });
                    passed.push(call);
                }
                Err(objection) => doubts.push(objection.against(call.clone(), provider)),
            }
        }
        (passed, doubts)
    }

    /// Reading is free, so it only gets its values worked out, unless it is forbidden or is the last call over again.
    fn lookup(&self, exchange: &Exchange<'_>, tool: &ToolSpec, call: &ToolCall) -> Result<ToolCall, Objection> {
        if let Err(objection @ Objection { kind: DoubtKind::Forbidden, .. }) =
            exchange.asker(tool, call, self.only_takes_commands)
        {
            return Err(objection);
        }
        let (mut slots, mut mended) = (Slot::all(tool, &call.arguments), call.clone());
        slots.truncate(MAX_VALUES);
        let resolver = Resolver { exchange, call, slots: &slots, asker: None, record: None, offset_at: self.offset_at };
        for (slot, finding) in resolver.resolve() {
            if let Finding::Is(value) = finding {
                put(&mut mended.arguments, slot, Some(value));
            }
        }
        match exchange.steps.last().filter(|last| !tool.repeatable && asked::is_same(&last.call, &mended)) {
            Some(_) => Err(Objection::new(DoubtKind::Surplus, "This same call has been made. Use its result.")),
            None => Ok(mended),
        }
    }

    fn action(
        &self,
        exchange: &Exchange<'_>,
        tool: &ToolSpec,
        call: &ToolCall,
        turn: &[ToolCall],
    ) -> Result<ToolCall, Objection> {
        let asker = exchange.asker(tool, call, self.only_takes_commands)?;
        exchange.check_order(asker, turn)?;
        let slots = Slot::all(tool, &call.arguments);
        if slots.len() > MAX_VALUES {
            return Err(Objection::new(DoubtKind::Unclear, format!("A call may have {MAX_VALUES} values at most.")));
        }
        let grounder =
            Grounder { exchange, tool, call, slots: &slots, asker, facts: &self.facts, asked_for: <_>::default() };
        let mended = self.with_grounded_values(&grounder);
        // What no one asked for is not worth a question.
        exchange.check_surplus(tool, mended.as_ref().unwrap_or(call))?;
        let mended = mended?;
        exchange.check_addressee(asker, &mended, &slots)?;
        let is_closed = !slots.is_empty() && slots.iter().all(|slot| slot.sort == Sort::Choice);
        match call.confidence {
            Some(sure) if sure.name < LEAST_CONFIDENCE => {
                Err(Objection::new(DoubtKind::Unsure, "The model is not sure which tool is meant."))
            }
            Some(sure) if is_closed && sure.argument < LEAST_CONFIDENCE => {
                Err(Objection::new(DoubtKind::Unsure, "The model is not sure of its choice of arguments."))
            }
            _ => Ok(mended),
        }
    }

    fn with_grounded_values(&self, grounder: &Grounder<'_>) -> Result<ToolCall, Objection> {
        let &Grounder { exchange, call, slots, asker, .. } = grounder;
        let (mut mended, mut record) = (call.clone(), None);
        let mut texts: Vec<_> =
            slots.iter().filter(|it| matches!(it.sort, Sort::Address(_) | Sort::Recipient | Sort::Text)).collect();
        texts.sort_by_key(|slot| slot.sort == Sort::Text);
        for slot in texts {
            let grounded = grounder.ground(slot)?;
            record = record.or(grounded.as_ref().and_then(|grounded| grounded.record));
            put(&mut mended.arguments, slot, grounded.map(|grounded| grounded.value.into()));
        }
        let record = record.map(|record| Text::read(record, exchange.now.as_ref()));
        for (slot, finding) in (Resolver { exchange, call, slots, asker, record, offset_at: self.offset_at }).resolve()
        {
            let key = &slot.key;
            let objection = match finding {
                Finding::Is(value) => {
                    put(&mut mended.arguments, slot, Some(value));
                    continue;
                }
                Finding::Nowhere if !slot.is_required => {
                    put(&mut mended.arguments, slot, None);
                    continue;
                }
                Finding::Unclear(rivals) => Objection::new(DoubtKind::Unclear, format!("For `{key}`: {rivals}.")),
                Finding::Nowhere if slot.is_id() || exchange.lookup_before(asker).is_some() => {
                    grounder.lacking(slot, None)
                }
                Finding::Nowhere => {
                    Objection::new(DoubtKind::Missing, format!("The user has not given `{key}`. Ask them for it."))
                }
            };
            return Err(objection.about(key));
        }
        self.check_use_of_lookup(grounder, asker, &mended).map(|()| mended)
    }

    /// "Find the code and send it" must send something that was found.
    fn check_use_of_lookup(
        &self,
        grounder: &Grounder<'_>,
        asker: Option<&Clause>,
        call: &ToolCall,
    ) -> Result<(), Objection> {
        let exchange = grounder.exchange;
        let Some(text) = grounder.slots.iter().rfind(|slot| slot.sort == Sort::Text) else { return Ok(()) };
        if exchange.lookup_before(asker).is_none() || !grounder.refers_back() || exchange.lookups().next().is_none() {
            return Ok(());
        }
        let new = &exchange.stems(&exchange::values_of(&call.arguments).join("\n"))
            - &exchange.stems(exchange.request.source());
        let reason = format!("Put what the lookup has found in `{}`.", text.key);
        match exchange.found.first() {
            _ if exchange.found.iter().any(|result| !exchange.stems(result.source()).is_disjoint(&new)) => Ok(()),
            Some(_) => Err(Objection::new(DoubtKind::Unclear, reason).about(&text.key)),
            None => Err(grounder.lacking(text, None).about(&text.key)),
        }
    }
}

/// Gives a slot this value, or leaves it out.
fn put(arguments: &mut Value, slot: &Slot, value: Option<Value>) {
    let (parent, _) = slot.place.rsplit_once('/').unwrap_or_default();
    match (value, arguments.pointer_mut(parent)) {
        (Some(value), _) => arguments.pointer_mut(&slot.place).into_iter().for_each(|place| *place = value.clone()),
        (None, Some(Value::Object(members))) => drop(members.shift_remove(&slot.key)),
        (None, _) => {}
    }
}

#[cfg(test)]
mod tests;
