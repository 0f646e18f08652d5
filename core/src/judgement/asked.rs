//! Whether the user asked for an action, and for it now.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::addresses::{Address, Shape};
use super::doubt::{DoubtKind, Objection};
use super::exchange::{Exchange, Stems, values_of};
use super::nature::{Nature, Slot, Sort, spelled_out};
use crate::run::ToolCall;
use crate::spoken::{Clause, Date, Kind, Mood, Text, fold};
use crate::tool::ToolSpec;

/// Whether a clause of this mood can ask for `tool`. Its examples may show that a remark does.
pub fn can_ask_for(tool: &ToolSpec, mood: Mood) -> bool {
    let is_shown = || {
        tool.examples.iter().any(|example| {
            let clauses = Text::read(&example.prompt, None).clauses();
            clauses.iter().any(|it| it.mood == mood) && clauses.iter().all(|it| it.mood != Mood::Request)
        })
    };
    match mood {
        Mood::Request | Mood::Lookup => true,
        Mood::Question => Nature::of(tool) != Nature::Acts || is_shown(),
        Mood::Musing | Mood::Remark | Mood::Prohibition => is_shown(),
    }
}

impl Exchange<'_> {
    /// The clause that asks for `call`. An agent that `only_takes_commands` is asked by all but a prohibition.
    pub(super) fn asker(
        &self,
        tool: &ToolSpec,
        call: &ToolCall,
        only_takes_commands: bool,
    ) -> Result<Option<&Clause>, Objection> {
        let (overlaps, open) = (self.overlaps(call), self.open_clauses());
        let acts = Nature::of(tool) == Nature::Acts;
        let asks = |clause: &Clause| match clause.mood {
            // What was only to be found has been found.
            Mood::Lookup if acts => {
                self.lookups().next().is_none() && self.clauses.iter().all(|it| it.mood != Mood::Request)
            }
            Mood::Prohibition => can_ask_for(tool, clause.mood),
            Mood::Musing if !acts => true,
            mood => only_takes_commands && self.steps.is_empty() || can_ask_for(tool, mood),
        };
        let scored = || self.clauses.iter().zip(overlaps.iter().copied());
        let is_open = |clause: &Clause| open.iter().any(|other| other.words == clause.words);
        let asker = scored().filter(|(clause, _)| asks(clause)).rev().max_by_key(|(it, score)| (*score, is_open(it)));
        // A prohibition inside the text of a message is for its reader.
        let values = fold(&values_of(&call.arguments).join("\n"));
        let is_quoted = |clause: &Clause| values.contains(&fold(self.request.written(clause.words.clone())));
        let forbidding =
            scored().filter(|(it, _)| it.mood == Mood::Prohibition && !asks(it) && !(asker.is_some() && is_quoted(it)));
        let forbidden = forbidding.map(|(_, score)| score).max();
        match asker {
            _ if self.clauses.is_empty() && self.steps.is_empty() && self.was_offered() => Ok(None),
            Some((clause, score)) if forbidden.is_none_or(|forbidden| score > 0 && score >= forbidden) => {
                Ok(Some(clause))
            }
            // What is asked for may need a lookup that the prohibition has no word of.
            Some((clause, _))
                if forbidden == Some(0) && Nature::of(tool) == Nature::Reads && clause.mood == Mood::Request =>
            {
                Ok(Some(clause))
            }
            _ if forbidden.is_some() => Err(Objection::new(DoubtKind::Forbidden, "The user said not to do this.")),
            _ if self.steps.is_empty() => {
                Err(Objection::new(DoubtKind::NotAsked, "The user has not asked for an action."))
            }
            _ => Err(Objection::new(DoubtKind::Surplus, "The user has not asked for this. Answer their message.")),
        }
    }

    /// Why an `answer` in words does not finish the request, if that shows.
    pub fn shortfall_of(&self, answer: &str) -> Option<&'static str> {
        let has_failed = self.steps.last().is_some_and(super::Step::has_found_nothing);
        if !has_failed && self.open_clauses().iter().any(|clause| self.has_unused_value(clause)) {
            return Some("it left a part of the request undone");
        }
        let found: Stems = self.found.iter().flat_map(|result| self.stems(result.source())).collect();
        let new = &found - &self.stems(self.request.source());
        let tells = |stem: &String| !stem.contains(':') && Date::parse(stem).is_none();
        let is_told = self.stems(answer).intersection(&new).any(tells) || !new.iter().any(tells);
        (self.steps.iter().all(|step| step.reads) && !has_failed && !is_told)
            .then_some("its answer has nothing of what was found")
    }

    /// Whether the model's last words were a question, to which a bare "yes" agrees.
    fn was_offered(&self) -> bool {
        self.before.last().is_some_and(|last| last.text().contains('?'))
    }

    /// The clause before `asker` that asks for a lookup, if there is one.
    pub(super) fn lookup_before(&self, asker: Option<&Clause>) -> Option<&Clause> {
        let asker = asker?;
        let looks = |it: &&Clause| it.mood == Mood::Lookup || it.mood == Mood::Question && self.has(asker, Kind::Back);
        self.clauses.iter().filter(looks).find(|clause| clause.words.start < asker.words.start)
    }

    /// `turn` has all the calls that the model made with this one.
    pub(super) fn check_order(&self, asker: Option<&Clause>, turn: &[ToolCall]) -> Result<(), Objection> {
        let is_new_lookup = |call: &ToolCall| {
            self.tool(&call.name).is_some_and(|tool| Nature::of(tool) == Nature::Reads)
                && !self.lookups().any(|step| is_same(&step.call, call))
        };
        let is_due =
            self.lookup_before(asker).is_some() && self.lookups().next().is_none() && self.readers().next().is_some();
        match is_due || turn.iter().any(is_new_lookup) {
            true => Err(Objection::new(DoubtKind::Early, "Look up what this needs first, and wait for the result.")),
            false => Ok(()),
        }
    }

    /// A clause that says where something is to go does not ask for a call that sends nothing anywhere.
    pub(super) fn check_addressee(
        &self,
        asker: Option<&Clause>,
        call: &ToolCall,
        slots: &[Slot],
    ) -> Result<(), Objection> {
        let is_sent = |slot: &Slot| matches!(slot.sort, Sort::Address(_) | Sort::Recipient);
        let Some(clause) =
            asker.filter(|it| self.request.content(it.words.clone()).is_some() && !slots.iter().any(is_sent))
        else {
            return Ok(());
        };
        let calls = self.steps.iter().map(|step| &step.call).chain([call]);
        let values = fold(&calls.flat_map(|it| values_of(&it.arguments)).collect::<Vec<_>>().join("\n"));
        let content = self.request.content(clause.words.clone()).unwrap_or_default();
        let outside = [clause.words.start..content.start, content.end..clause.words.end];
        let is_left = |it: &Address<'_>| {
            (it.shape != Shape::Code || it.text.starts_with(['@', '#'])) && !values.contains(&fold(&it.text[1..]))
        };
        let source = self.request.source();
        let is_outside = |it: &Address<'_>| {
            outside.iter().cloned().flatten().any(|at| it.bytes.contains(&self.request.words[at].bytes.start))
        };
        match Address::all(source).into_iter().filter(is_outside).find(is_left) {
            Some(left) if self.tools.iter().flat_map(Slot::required_by).any(|slot| is_sent(&slot)) => Err(
                Objection::new(DoubtKind::Unclear, format!("This is for {}. Use a tool that takes that.", left.text)),
            ),
            _ => Ok(()),
        }
    }

    /// Each action needs words of the user's that no other has served. `call` has its final values.
    pub(super) fn check_surplus(&self, tool: &ToolSpec, call: &ToolCall) -> Result<(), Objection> {
        let done: Vec<_> = self.actions().collect();
        if done.is_empty() || tool.repeatable {
            return Ok(());
        }
        let refusal = |reason: &str| Err(Objection::new(DoubtKind::Surplus, reason));
        if done.iter().any(|earlier| is_same(earlier, call)) {
            return refusal("This same call has been made. Tell the user what came of it.");
        }
        let checked = call.arguments.as_object().into_iter().flatten().filter(|(key, _)| !tool.unchecked.contains(key));
        let values: Vec<_> = checked.flat_map(|(_, value)| values_of(value)).collect();
        if values.is_empty() && !tool.unchecked.is_empty()
            || !self.open_clauses().is_empty()
            || self.clauses.iter().any(|it| self.has(it, Kind::All))
        {
            return Ok(());
        }
        let said = self.stems(self.request.source());
        let mut used: Stems = done.iter().flat_map(|it| self.stems_of_call(it)).collect();
        used.extend(done.iter().filter(|it| it.name != call.name).flat_map(|it| self.stems(&spelled_out(&it.name))));
        let is_new = |value: &String| {
            let stems = self.stems_of_call(&ToolCall::new("", "", value.as_str().into()));
            let own: Stems = stems.intersection(&said).cloned().collect();
            !own.is_empty() && own.is_disjoint(&used)
        };
        let is_named =
            done.iter().all(|it| it.name != call.name) && !self.stems(&spelled_out(&call.name)).is_disjoint(&said);
        match values.iter().any(is_new) || is_named {
            true => Ok(()),
            false => refusal("What the user asked for is done. Tell them so."),
        }
    }
}

pub(super) fn is_same(one: &ToolCall, other: &ToolCall) -> bool {
    one.name == other.name && one.arguments == other.arguments
}
