//! A model that goes round in circles is told so, and then stopped.

use alloc::string::String;
use alloc::vec::Vec;

use super::Machine;
use crate::run::{CallId, Message, Role, Stop, ToolCall};

const NOTICE: &str = "Not run: you have made this same call before, and its result did not change. Use that result \
    to answer, or do something else.";
/// A circle of more turns than this is left to the limit on turns.
const LONGEST_CIRCLE: usize = 16;

impl Machine {
    /// Refuses the calls of the turn that has just ended, if they would be one repeat too many.
    pub(super) fn stop_repeats(&mut self) {
        let Some((turn, before)) = self.state.messages.split_last() else { return };
        // The request's earlier turns, the latest first.
        let rounds = || before.rchunks_exact(2).take_while(|round| round[1].role() == Role::Tool);
        let earlier = |skipped: usize| rounds().skip(skipped).take(LONGEST_CIRCLE).flat_map(outcomes);
        if !turn.calls().all(|call| earlier(0).any(|(known, _)| same(known, call))) {
            return;
        }
        let brought_nothing = |(age, round): &(usize, &[Message])| {
            outcomes(round)
                .all(|(call, output)| earlier(age + 1).any(|(known, before)| same(known, call) && before == output))
        };
        let allowed = self.limits.max_repeats as usize;
        let told = rounds().next().is_some_and(|round| outcomes(round).all(|(_, output)| output == NOTICE));
        if !told && rounds().enumerate().take(allowed).take_while(brought_nothing).count() < allowed {
            return;
        }
        let ids: Vec<CallId> = turn.calls().map(|call| call.id.clone()).collect();
        ids.iter().for_each(|id| self.refuse(id, NOTICE.into()));
        if told {
            self.finish(Stop::RepeatedCalls, String::new());
        }
    }
}

/// Each call of a turn, with its output from the message that follows.
fn outcomes(round: &[Message]) -> impl Iterator<Item = (&ToolCall, &str)> {
    round[0].calls().zip(round[1].results().map(|result| result.output.as_str()))
}

fn same(one: &ToolCall, other: &ToolCall) -> bool {
    one.name == other.name && one.arguments == other.arguments
}
