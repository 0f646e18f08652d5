//! Works out a call's dates, times and numbers from the words that they stand for.
//!
//! The model only has to point: a value of its own stands if some words mean it, and gives way if just one
//! phrase is left that it could have meant.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use serde_json::Value;

use super::OffsetAt;
use super::exchange::Exchange;
use super::nature::{Slot, Sort};
use crate::run::ToolCall;
use crate::spoken::{Clause, DAY, Kind, Meaning, Mention, Text, fold};

/// What has become of a slot.
pub(super) enum Finding {
    Is(Value),
    /// These words could each be meant.
    Unclear(String),
    Nowhere,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Facet {
    Day,
    Clock,
    Amount,
}

/// A day by its number, a time by its minute, or a number.
pub(super) struct Want<'a> {
    pub(super) slot: &'a Slot,
    pub(super) facet: Facet,
    written: Option<f64>,
    pub(super) settled: Option<f64>,
    /// The mention of the request that it has taken.
    taken: Option<usize>,
    rivals: String,
}

pub(super) struct Resolver<'a> {
    pub(super) exchange: &'a Exchange<'a>,
    pub(super) call: &'a ToolCall,
    pub(super) slots: &'a [Slot],
    pub(super) asker: Option<&'a Clause>,
    /// The entry of a result that the call's address comes from. Its amounts must too.
    pub(super) record: Option<Text>,
    pub(super) offset_at: OffsetAt,
}

impl<'a> Resolver<'a> {
    pub(super) fn resolve(&self) -> Vec<(&'a Slot, Finding)> {
        let mut wants: Vec<_> = self.slots.iter().flat_map(|slot| self.wants_of(slot)).collect();
        // "At 7" is a time before it is a number, and "for 7" is a number first.
        let is_timed = self.mentions().iter().any(|it| !it.is_weak && matches!(it.meaning, Meaning::Time { .. }));
        wants.sort_by_key(|want| (want.facet == Facet::Amount) == is_timed);
        for step in [Self::confirm, Self::mend] {
            for at in 0..wants.len() {
                if wants[at].settled.is_none() {
                    step(self, &mut wants, at);
                }
            }
        }
        let finding = |slot: &'a Slot| {
            let own: Vec<_> = wants.iter().filter(|want| want.slot.place == slot.place).collect();
            let part = |facet| own.iter().find(|want| want.facet == facet).and_then(|want| want.settled);
            let finding = match own.iter().find(|want| want.settled.is_none()) {
                Some(open) if open.rivals.is_empty() => Finding::Nowhere,
                Some(open) => Finding::Unclear(open.rivals.clone()),
                None => Finding::Is(self.written(slot, [Facet::Day, Facet::Clock, Facet::Amount].map(part))),
            };
            (!own.is_empty()).then_some((slot, finding))
        };
        self.slots.iter().filter_map(finding).collect()
    }

    fn mentions(&self) -> &'a [Mention] {
        &self.exchange.request.mentions
    }

    fn wants_of(&self, slot: &'a Slot) -> Vec<Want<'a>> {
        let facets: &[Facet] = match slot.sort {
            Sort::Date => &[Facet::Day],
            Sort::Time => &[Facet::Clock],
            Sort::DateTime => &[Facet::Day, Facet::Clock],
            Sort::Number => &[Facet::Amount],
            _ => &[],
        };
        let want = |&facet: &Facet| Want {
            slot,
            facet,
            written: self.read(&slot.value, facet),
            settled: None,
            taken: None,
            rivals: String::new(),
        };
        facets.iter().map(want).collect()
    }

    /// Keeps what the model wrote, if words of the request mean that.
    fn confirm(&self, wants: &mut [Want<'a>], at: usize) {
        let Some(written) = wants[at].written else { return };
        let (free, own) = (self.free(wants, at), self.own(wants, at));
        let scope = if own.is_empty() || wants[at].facet == Facet::Amount { &free } else { &own };
        let means = |mention: &&usize| {
            self.values(&self.exchange.request, **mention, wants, at).iter().any(|it| is_near(*it, written))
        };
        if let Some(mention) = scope.iter().find(means).copied() {
            (wants[at].settled, wants[at].taken) = (Some(written), Some(mention));
        }
    }

    fn mend(&self, wants: &mut [Want<'a>], at: usize) {
        let (request, own, want) = (&self.exchange.request, self.own(wants, at), &wants[at]);
        let mut pool = if own.is_empty() { self.free(wants, at) } else { own.clone() };
        pool.retain(|mention| self.can_replace(*mention, want));
        // A date in the text of a reminder is not that of the reminder.
        let texts: Vec<_> =
            self.slots.iter().filter(|slot| slot.sort == Sort::Text).map(|slot| fold(slot.text())).collect();
        let is_quoted = |it: &usize| {
            texts.iter().any(|text| text.contains(&fold(request.written(self.mentions()[*it].words.clone()))))
        };
        if want.facet == Facet::Amount || !pool.iter().all(is_quoted) {
            pool.retain(|mention| !is_quoted(mention));
        }
        pool.dedup_by_key(|mention| self.values(request, *mention, wants, at));

        let stands_in = |text: &Text| {
            let mut values = (0..text.mentions.len()).flat_map(|mention| self.values(text, mention, wants, at));
            want.written.is_some_and(|written| values.any(|value| is_near(value, written)))
        };
        let is_found = match &self.record {
            Some(record) if want.facet == Facet::Amount => stands_in(record),
            _ => self.exchange.found.iter().any(stands_in),
        };
        let open = wants[at..].iter().filter(|other| other.facet == want.facet && other.settled.is_none()).count();
        let is_vague = want.facet == Facet::Day && self.mentions().iter().any(|it| it.meaning == Meaning::SomeDay);
        let is_context = || {
            let told = [self.exchange.instructions, &self.exchange.question].map(|text| Text::read(text, None));
            self.record.is_none() && !is_vague && self.exchange.earlier().iter().chain(&told).any(stands_in)
        };
        let (settled, taken) = if is_found && (own.is_empty() || pool.is_empty()) {
            (want.written, None)
        } else if let Some(first) = pool.first().filter(|_| pool.len() == 1 || pool.len() == open) {
            let values = self.values(request, *first, wants, at);
            // The model says which half of the day is meant.
            let noon = if want.facet == Facet::Clock { f64::from(DAY / 2) } else { 12.0 };
            let is_same_half =
                |it: &&f64| want.facet != Facet::Day && want.written.is_some_and(|own| (own >= noon) == (**it >= noon));
            (values.iter().find(is_same_half).or(values.first()).copied(), Some(*first))
        } else if pool.is_empty() {
            (self.goes_without_saying(wants, at).or_else(|| want.written.filter(|_| is_context())), None)
        } else {
            let rival = |it: &usize| {
                let value = self.written(
                    want.slot,
                    [Facet::Day, Facet::Clock, Facet::Amount].map(|facet| {
                        self.values(request, *it, wants, at).first().copied().filter(|_| facet == want.facet)
                    }),
                );
                format!("\"{}\" is {value}", request.written(self.mentions()[*it].words.clone()))
            };
            wants[at].rivals = pool.iter().take(8).map(rival).collect::<Vec<_>>().join(", and ");
            return;
        };
        (wants[at].settled, wants[at].taken) = (settled, taken);
    }

    /// The request's mentions that could give the value, and that no other slot has taken.
    fn free(&self, wants: &[Want<'a>], at: usize) -> Vec<usize> {
        let (want, mentions) = (&wants[at], self.mentions());
        let is_taken = |mention: usize| {
            let blocks = |other: &Want<'_>, taken: usize| {
                let (own, theirs) = (&mentions[mention].words, &mentions[taken].words);
                let is_part = other.facet == Facet::Amount
                    && !matches!(mentions[taken].meaning, Meaning::Number(_) | Meaning::Duration(_));
                let shares =
                    is_part || want.facet != other.facet && ![want.facet, other.facet].contains(&Facet::Amount);
                own.start < theirs.end && theirs.start < own.end && !shares
            };
            wants.iter().any(|other| other.taken.is_some_and(|taken| blocks(other, taken)))
        };
        let fits = |mention: &usize| !self.values(&self.exchange.request, *mention, wants, at).is_empty();
        (0..mentions.len()).filter(fits).filter(|mention| !is_taken(*mention)).collect()
    }

    /// Those of them that plainly belong to this call: in its clause, and not served by the same tool before.
    fn own(&self, wants: &[Want<'a>], at: usize) -> Vec<usize> {
        let (want, mut free) = (&wants[at], self.free(wants, at));
        free.retain(|mention| !self.mentions()[*mention].is_weak);
        let earlier = self.exchange.actions().filter(|earlier| earlier.name == self.call.name);
        let used: Vec<_> =
            earlier.filter_map(|it| self.read(it.arguments.pointer(&want.slot.place)?, want.facet)).collect();
        let is_unused =
            |it: &usize| !self.values(&self.exchange.request, *it, wants, at).iter().any(|it| used.contains(it));
        let is_near =
            |it: &usize| self.asker.is_some_and(|clause| clause.words.contains(&self.mentions()[*it].words.start));
        let near: Vec<_> = free.iter().copied().filter(is_near).collect();
        if near.iter().any(is_unused) { near.into_iter().filter(is_unused).collect() } else { near }
    }

    /// The model can copy digits, so it meant other ones if it has not.
    fn can_replace(&self, mention: usize, want: &Want<'_>) -> bool {
        let Mention { words, meaning, is_weak } = &self.mentions()[mention];
        let is_spelled =
            !self.exchange.request.words[words.start].text.starts_with(|first: char| first.is_ascii_digit());
        match meaning {
            Meaning::Number(_) => !is_weak && is_spelled && !want.slot.is_id(),
            Meaning::Duration(_) => want.facet != Facet::Amount || want.slot.unit().is_some(),
            Meaning::Difference(_) => false,
            Meaning::Time { .. } => !is_weak || words.len() > 1,
            _ => !is_weak || !is_spelled && !self.exchange.request.is(words.start, Kind::Now),
        }
    }

    /// The value that a slot has although no words give it.
    fn goes_without_saying(&self, wants: &[Want<'a>], at: usize) -> Option<f64> {
        let (Want { slot, facet, written, .. }, request) = (&wants[at], &self.exchange.request);
        let says = |kind: Kind| (0..request.words.len()).any(|at| request.is(at, kind));
        match facet {
            Facet::Amount => {
                let bound = |kind, keyword, usual: f64| says(kind).then(|| slot.keyword(keyword).as_f64().unwrap_or(usual));
                let usual = [slot.keyword("default").as_f64(), slot.is_count().then_some(1.0), self.takes_parts().then_some(0.0)];
                let mut allowed = usual.into_iter().chain([bound(Kind::Most, "maximum", 100.0), bound(Kind::Least, "minimum", 0.0)]);
                written.filter(|written| allowed.any(|value| value == Some(*written)))
            }
            Facet::Clock => None,
            // An end is on the day of its start, and a time that is still to come is today's.
            Facet::Day => wants[..at].iter().rfind(|it| it.facet == Facet::Day && slot.sort == Sort::DateTime).and_then(|start| start.settled).or_else(|| {
                let now = self.exchange.now.as_ref().filter(|_| request.language.is_some() && self.exchange.found.is_empty())?;
                let is_ahead = |it: &Mention| matches!(it.meaning, Meaning::Time { minute, other } if !it.is_weak && minute.min(other.unwrap_or(DAY)) > now.minute);
                let names_day = |it: &Mention| matches!(it.meaning, Meaning::SomeDay | Meaning::Date { .. });
                let is_today = request.mentions.iter().any(is_ahead) && !request.mentions.iter().any(names_day);
                is_today.then_some(now.date.0.into())
            }),
        }
    }
}

fn is_near(one: f64, other: f64) -> bool {
    (one - other).abs() <= 1e-12 * one.abs()
}
