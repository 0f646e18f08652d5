//! Whether an address or an id is the one that the user means.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::addresses::{Address, Record, Shape, digits, stands_in};
use super::doubt::{DoubtKind, Objection};
use super::exchange::{said, values_of};
use super::grounding::{Grounded, Grounder};
use super::nature::Slot;
use crate::run::{Message, Role};
use crate::spoken::{Kind, Text, fold, split};

/// A second number of a contact follows the first within so many words. Further on, it is someone's aside.
const WORDS_BETWEEN_ADDRESSES: usize = 4;
const MISSPELLED_BYTES: usize = 2;

impl<'a> Grounder<'a> {
    pub(super) fn address(&self, slot: &Slot, shape: Shape) -> Result<Grounded<'a>, Objection> {
        let (exchange, value) = (self.exchange, slot.text().trim());
        let as_it_is = Ok(Grounded { value: value.into(), record: None });
        // An id may be all digits, and as long as a phone number.
        let fits = |other: Shape| other == shape || shape == Shape::Code && other == Shape::Phone;
        let has_shape = Shape::of(value).is_some_and(fits);
        let own = Address::all(exchange.request.source());
        if own.iter().any(|it| it.is(value)) && has_shape {
            return as_it_is;
        }
        // What the user has spelled out comes before what any result says.
        let others: Vec<_> = self.slots.iter().filter(|it| it.place != slot.place).map(|it| fold(it.text())).collect();
        let used: Vec<_> = exchange.actions().flat_map(|call| values_of(&call.arguments)).collect();
        // The user's may be what a text is about, but then the recipient is not from someone's sentence.
        let is_from_prose = self.is_from_prose(value);
        let is_spare = |it: &&Address<'_>| {
            it.shape == shape
                && shape != Shape::Code
                && !used.iter().any(|used| it.is(used))
                && (is_from_prose || !others.iter().any(|other| other.contains(&fold(it.text))))
        };
        let is_near = |it: &&Address<'_>| {
            self.asker.is_none_or(|clause| {
                exchange.request.written(clause.words.clone()).contains(it.text.trim_start_matches('+'))
            })
        };
        if let Some(given) = own.iter().filter(is_spare).find(is_near) {
            let is_garbled = shape == Shape::Phone && digits(value).ends_with(&digits(given.text)[1..])
                || is_misspelled(value, given.text);
            let reason = format!("The user gave {} for `{}`.", given.text, slot.key);
            return is_garbled
                .then(|| Grounded { value: given.text.into(), record: None })
                .ok_or(Objection::new(DoubtKind::Unclear, reason));
        }
        let results =
            exchange.found.iter().map(|text| (text, true)).chain(exchange.earlier().iter().map(|text| (text, false)));
        let mut stale = None;
        for (text, is_fresh) in results.filter(|_| has_shape) {
            let Some(found) = Address::all(text.source()).into_iter().find(|it| it.is(value)) else { continue };
            match self.among_records(slot, &found, text, is_fresh) {
                Err(objection) if !is_fresh => stale = Some(objection),
                outcome => return outcome,
            }
        }
        if let Some(grounded) = self.pointed_at(slot, shape) {
            return Ok(grounded);
        }
        // A plain word can be an id where nothing looks like one, and a short number can be dialled.
        let is_plain = matches!(shape, Shape::Code | Shape::Phone)
            && !value.contains(' ')
            && Shape::of(value).is_none()
            && (value.contains(|sign: char| sign.is_ascii_digit())
                || shape == Shape::Code && !self.could_look_up(value));
        match stale.is_none() && (has_shape || is_plain) && self.stands(value) {
            true => as_it_is,
            false => Err(self.lacking(slot, Some(shape))),
        }
    }

    /// Whether a result has this address in a sentence, and not as a field.
    pub(super) fn is_from_prose(&self, address: &str) -> bool {
        let lines = self
            .exchange
            .found
            .iter()
            .flat_map(|it| it.source().lines())
            .filter(|line| stands_in(address, &fold(line)));
        lines
            .map(|line| Text::read(line, None))
            .any(|line| line.words.iter().filter(|it| it.is_grammar()).count() > WORDS_BETWEEN_ADDRESSES)
    }

    /// Whether a lookup has given, or could give, an id for something of this name.
    fn could_look_up(&self, name: &str) -> bool {
        let mut results = self.exchange.found.iter().chain(self.exchange.earlier()).flat_map(|it| it.source().lines());
        let line = results.find(|line| stands_in(name, &fold(line)));
        line.map_or(self.exchange.readers().next().is_some(), |line| {
            Address::all(line).iter().any(|it| it.shape == Shape::Code)
        })
    }

    /// `found` must be of the entry that has most of the user's words.
    fn among_records(
        &self,
        slot: &Slot,
        found: &Address<'_>,
        text: &'a Text,
        is_fresh: bool,
    ) -> Result<Grounded<'a>, Objection> {
        let records = self.ranked(Record::all(text.source(), |other| other.is_like(found)), found.text);
        let holds = |record: &Record<'_>| record.addresses.iter().position(|it| it.is(found.text));
        let Some((own, score, place)) = records.iter().find_map(|(it, score)| Some((it, *score, holds(it)?))) else {
            return Err(self.lacking(slot, None));
        };
        let rival = records.iter().find(|(other, _)| holds(other).is_none());
        let is_aside = place > 0 && {
            let between = &own.text.get(own.addresses[place - 1].bytes.end..own.addresses[place].bytes.start);
            split(between.unwrap_or_default()).len() > WORDS_BETWEEN_ADDRESSES
        };
        let goes_on = self.subject().is_empty() || self.refers_back();
        let unclear = |reason: String| Err(Objection::new(DoubtKind::Unclear, reason));
        match rival {
            _ if is_aside => {
                unclear(format!("That `{}` is only in a note. The entry's own is {}.", slot.key, own.addresses[0].text))
            }
            Some((best, more)) if *more > score => {
                unclear(format!("This fits the request better: {}", best.text.trim()))
            }
            Some((_, 0)) if score == 0 && !goes_on => {
                Err(Objection::new(DoubtKind::NotFound, "No entry of the result fits the request. Tell the user so."))
            }
            Some((_, same)) if *same == score && !self.wants_all() => {
                Err(Objection::new(DoubtKind::Missing, "Several entries fit the request. Ask the user which."))
            }
            None if score == 0 && !is_fresh && !goes_on => Err(self.lacking(slot, None)),
            _ => Ok(Grounded { value: found.text.into(), record: Some(own.text) }),
        }
    }

    /// The best first, with how many of the user's words each has. Those that other calls have served are left out.
    fn ranked(&self, mut records: Vec<Record<'a>>, kept: &str) -> Vec<(Record<'a>, usize)> {
        let exchange = self.exchange;
        let used: Vec<_> =
            exchange.actions().filter(|it| it.name == self.call.name).flat_map(|it| values_of(&it.arguments)).collect();
        records.retain(|record| {
            record.addresses.iter().any(|it| it.is(kept))
                || !record.addresses.iter().any(|it| used.iter().any(|used| it.is(used)))
        });
        let mut wanted = self
            .asker
            .map_or_else(|| exchange.stems(exchange.request.source()), |clause| exchange.stems_of_clause(clause));
        wanted
            .extend(exchange.lookup_before(self.asker).into_iter().flat_map(|clause| exchange.stems_of_clause(clause)));
        if self.subject().is_empty() || self.refers_back() {
            let last = |role| exchange.before.iter().rfind(|message| message.role() == role).map(Message::text);
            let asked =
                exchange.before.iter().rfind(|message| message.role() == Role::User).map(|message| said(message).1);
            wanted.extend([asked, last(Role::Assistant)].into_iter().flatten().flat_map(|text| exchange.stems(&text)));
        }
        let wanted = &wanted - &self.errand();
        let score = |record: &Record<'_>| exchange.stems(record.text).intersection(&wanted).count();
        let mut scored: Vec<_> =
            records.into_iter().map(|record| (score(&record), record)).map(|(score, record)| (record, score)).collect();
        scored.sort_by_key(|(_, score)| core::cmp::Reverse(*score));
        scored
    }

    /// The model has named an entry, or has garbled its address, and one entry alone fits the request.
    fn pointed_at(&self, slot: &Slot, shape: Shape) -> Option<Grounded<'a>> {
        let value = slot.text().trim();
        let records =
            self.exchange.found.iter().flat_map(|result| Record::all(result.source(), |it| it.shape == shape));
        let records = self.ranked(records.collect(), "");
        let ((best, score), next) = (records.first()?, records.get(1).map_or(0, |(_, score)| *score));
        let is_meant =
            Shape::of(value).is_some() || !self.exchange.stems(value).is_disjoint(&self.exchange.stems(best.text));
        let fitting = self.of_its_kind(slot, best);
        let [only] = fitting[..] else { return None };
        (*score > next && is_meant).then(|| Grounded { value: only.text.into(), record: Some(best.text) })
    }

    /// Of an entry's several codes, those that begin as the slot's description shows, or else that a word of that labels.
    fn of_its_kind<'r>(&self, slot: &Slot, record: &'r Record<'a>) -> Vec<&'r Address<'a>> {
        let described = slot.keyword("description").as_str().unwrap_or_default();
        let labels = self.exchange.stems(&format!("{} {}", slot.name, slot.about));
        let is_shown =
            |it: &Address<'_>| it.text.find(['@', '#', '-']).is_some_and(|at| described.contains(&it.text[..=at]));
        let is_labelled = |it: &Address<'_>| {
            split(record.text.get(..it.bytes.start).unwrap_or_default())
                .last()
                .is_some_and(|word| labels.contains(word.stem()))
        };
        let tests: [&dyn Fn(&Address<'_>) -> bool; 3] = [&is_shown, &is_labelled, &|_| true];
        let mut kinds = tests.iter().map(|fits| record.addresses.iter().filter(|it| fits(it)).collect::<Vec<_>>());
        kinds.find(|kind| !kind.is_empty()).unwrap_or_default()
    }

    fn wants_all(&self) -> bool {
        self.asker.is_some_and(|clause| self.exchange.has(clause, Kind::All))
    }
}

/// Whether the two differ only in one place, by a few bytes.
fn is_misspelled(value: &str, given: &str) -> bool {
    let same = |pair: &(u8, u8)| pair.0 == pair.1;
    let start = value.bytes().zip(given.bytes()).take_while(same).count();
    let end = value.bytes().rev().zip(given.bytes().rev()).take_while(same).count();
    start + end + MISSPELLED_BYTES >= value.len().max(given.len())
}
