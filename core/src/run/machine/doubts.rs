//! What keeps a finished turn's calls from running: the checks, a hook's rejection, and the turn's rules.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::turn::Turn;
use super::{Machine, Rules};
use crate::judgement::Doubt;
use crate::run::{HookEvent, Message, Record, Usage};

impl Turn {
    /// Leaves the calls that pass, with their values worked out.
    pub(super) fn check_calls(&mut self, messages: &[Message]) {
        let Some(judge) = self.rules.judge.as_ref().filter(|_| !self.calls.is_empty()) else { return };
        let (mut passed, doubts) = judge.review(&self.provider, messages, &self.calls);
        passed.iter_mut().zip(&self.calls).for_each(|(call, made)| call.id = made.id.clone());
        if passed != self.calls {
            // The provider's own form of the turn has the calls as they were.
            self.opaque = None;
        }
        (self.calls, self.doubts) = (passed, doubts);
    }
}

impl Machine {
    pub(super) fn reject_turn(&mut self, feedback: &str) {
        match &mut self.turn {
            Some(turn) if !turn.calls.is_empty() => {
                let rejected = turn.calls.drain(..).map(|call| Doubt::rejected(call, &turn.provider, feedback));
                turn.doubts.splice(..0, rejected);
                self.take_back_doubted();
            }
            _ => self.accept_turn(),
        }
    }

    /// Nothing of the turn stays but its doubts, which shape the next.
    pub(super) fn take_back_doubted(&mut self) {
        let Some(turn) = self.stop_model() else { return };
        if self.draft().is_some() {
            self.record(Record::TurnReset);
        }
        let usage = turn.cost();
        self.record_doubts(turn.doubts, Some(usage));
    }

    pub(super) fn record_doubts(&mut self, doubts: Vec<Doubt>, usage: Option<Usage>) {
        if !doubts.is_empty() {
            doubts.iter().for_each(|doubt| self.notify(HookEvent::OnDoubt { doubt: doubt.clone() }));
            self.record(Record::Doubted { doubts, usage });
        }
    }

    /// Refuses the open calls that break the rules. A provider is told of them, and may not heed them.
    pub(super) fn keep_to(&mut self, rules: &Rules) {
        for (place, id) in self.state.open.ids().into_iter().enumerate() {
            let Some(name) = self.state.open_call(&id).map(|open| open.call.name.clone()) else { continue };
            if rules.only.as_ref().is_some_and(|only| !only.contains(&name)) {
                self.refuse(&id, format!("Not run: {name} cannot be used in this turn."));
            } else if rules.one_call && place > 0 {
                self.refuse(
                    &id,
                    String::from("Not run: only one call runs in a turn. Make it again if it is still needed."),
                );
            }
        }
    }
}
