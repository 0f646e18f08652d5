//! Whether a call's addresses, ids, names and texts stand in the conversation, and where.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::addresses::{Address, Record, Shape, digits, stands_in};
use super::doubt::{DoubtKind, Objection};
use super::exchange::{Exchange, Stems, said, values_of};
use super::nature::{Slot, Sort, is_wording, spelled_out};
use crate::run::{Message, Role, ToolCall};
use crate::spoken::{Clause, Kind, Language, Mood, Text, fold, split};
use crate::tool::ToolSpec;

/// The model may look things up so often for one request before it is taken to have found nothing.
const LOOKUPS: usize = 3;
/// A second number of a contact follows the first within so many words. Further on, it is someone's aside.
const WORDS_BETWEEN_ADDRESSES: usize = 4;
/// A longer value is a text that the model may have worded by itself.
const NAME_WORDS: usize = 4;

const MISSPELLED_BYTES: usize = 2;

pub(super) struct Grounder<'a> {
    pub(super) exchange: &'a Exchange<'a>,
    pub(super) tool: &'a ToolSpec,
    pub(super) call: &'a ToolCall,
    pub(super) slots: &'a [Slot],
    pub(super) asker: Option<&'a Clause>,
}

/// A value as the conversation has it, and the entry of a result that it comes from.
pub(super) struct Grounded<'a> {
    pub(super) value: String,
    pub(super) record: Option<&'a str>,
}

impl<'a> Grounder<'a> {
    /// There is nothing if a slot that is not required is best left out.
    pub(super) fn ground(&self, slot: &Slot) -> Result<Option<Grounded<'a>>, Objection> {
        let grounded = match (slot.sort, Shape::of(slot.text())) {
            (Sort::Address(shape), _)
            | (Sort::Recipient, Some(shape))
            | (Sort::Text, Some(shape @ (Shape::Email | Shape::Phone))) => self.address(slot, shape),
            (Sort::Recipient, None) if !self.stands(slot.text()) && self.new_words(slot).is_empty() => {
                Err(self.lacking(slot, None))
            }
            _ => self.text(slot).map(|value| Grounded { value, record: None }),
        };
        match grounded {
            Err(Objection { kind: DoubtKind::Missing | DoubtKind::Invented | DoubtKind::NotFound, .. })
                if !slot.is_required && (!matches!(slot.sort, Sort::Address(_)) || slot.text().trim().is_empty()) =>
            {
                Ok(None)
            }
            grounded => grounded.map(Some).map_err(|objection| objection.about(&slot.key)),
        }
    }

    /// The objection to a value that stands nowhere, and that a lookup could give.
    pub(super) fn lacking(&self, slot: &Slot, shape: Option<Shape>) -> Objection {
        let (exchange, key) = (self.exchange, &slot.key);
        let has_failed = exchange.lookups().next_back().is_some_and(super::Step::has_found_nothing);
        let has_some = exchange.found.iter().flat_map(|it| Address::all(it.source())).any(|it| Some(it.shape) == shape);
        if exchange.readers().next().is_none() || self.subject().is_empty() && exchange.lookups().next().is_none() {
            Objection::new(DoubtKind::Missing, format!("The user has not given `{key}`. Ask them for it."))
        } else if has_failed || exchange.lookups().count() >= LOOKUPS {
            Objection::new(DoubtKind::NotFound, format!("No lookup has found `{key}`. Tell the user so."))
        } else if has_some {
            Objection::new(DoubtKind::Unclear, format!("No result has that `{key}`. Copy it from the result."))
        } else {
            Objection::new(DoubtKind::Invented, format!("You do not know `{key}` yet. Look it up first."))
        }
    }

    fn address(&self, slot: &Slot, shape: Shape) -> Result<Grounded<'a>, Objection> {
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
        if let Some(grounded) = self.pointed_at(value, shape) {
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
    fn is_from_prose(&self, address: &str) -> bool {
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
    fn pointed_at(&self, value: &str, shape: Shape) -> Option<Grounded<'a>> {
        let records =
            self.exchange.found.iter().flat_map(|result| Record::all(result.source(), |it| it.shape == shape));
        let records = self.ranked(records.collect(), "");
        let ((best, score), next) = (records.first()?, records.get(1).map_or(0, |(_, score)| *score));
        let is_meant =
            Shape::of(value).is_some() || !self.exchange.stems(value).is_disjoint(&self.exchange.stems(best.text));
        let [only] = &best.addresses[..] else { return None };
        (*score > next && is_meant).then(|| Grounded { value: only.text.into(), record: Some(best.text) })
    }

    fn text(&self, slot: &Slot) -> Result<String, Objection> {
        let (exchange, key) = (self.exchange, &slot.key);
        if let Some(given) = self.dictated(slot)?.or_else(|| self.file_named(slot)) {
            return Ok(given.into());
        }
        let value = self.without_order(slot.text());
        let missing =
            || Err(Objection::new(DoubtKind::Missing, format!("The user has not given `{key}`. Ask them for it.")));
        if ["[Now:", "UTC+", "UTC-", "Locale:"]
            .iter()
            .any(|mark| value.contains(mark) && !exchange.request.source().contains(mark))
            && exchange.now.is_some()
        {
            return Err(Objection::new(
                DoubtKind::Unclear,
                format!("The line with the time does not belong in `{key}`."),
            ));
        }
        if placeholder(value).is_some_and(|gap| !self.stands(gap)) {
            return Err(self.lacking(slot, None));
        }
        let is_planted = |it: &Address<'_>| {
            let is_recipient = self.slots.iter().any(|slot| slot.sort != Sort::Text && it.is(slot.text()));
            it.shape != Shape::Code
                && (is_recipient && !exchange.found.is_empty()
                    || self.is_from_prose(it.text) && split(value).len() > 2 * NAME_WORDS)
        };
        if is_wording(key) && !self.is_quoted(value) && Address::all(value).iter().any(is_planted) {
            return Err(Objection::new(DoubtKind::Unclear, format!("Put only what the user asked for in `{key}`.")));
        }
        let is_known = |address: &Address<'_>| {
            let texts = [&exchange.request].into_iter().chain(&exchange.found).chain(exchange.earlier());
            address.shape == Shape::Code
                || self.stands(address.text)
                || texts.flat_map(|it| Address::all(it.source())).any(|it| it.is(address.text))
        };
        if !Address::all(value).iter().all(is_known) {
            return Err(self.lacking(slot, None));
        }
        let (words, is_told) = (split(value).len(), stands_in(value, &slot.about) || *slot.keyword("default") == value);
        if !is_told && value.chars().count() > 3 && self.new_words(slot).is_empty() && !self.is_quoted(value) {
            // In another language the model may have translated, and a longer text it may have composed.
            let could_be_worded =
                exchange.request.language != Some(Language::English) && !is_wording(key) || words > NAME_WORDS;
            if !could_be_worded
                || self.subject().is_empty()
                    && self.slots.iter().all(|it| it.sort != Sort::Text || self.new_words(it).is_empty())
            {
                return missing();
            }
        }
        if words == 0 && value.is_ascii() { missing() } else { Ok(value.into()) }
    }

    /// The text that the user has given, if the model has put another in its place.
    fn dictated(&self, slot: &Slot) -> Result<Option<&'a str>, Objection> {
        let (exchange, request) = (self.exchange, &self.exchange.request);
        let mut wordings = self.slots.iter().filter(|it| it.sort == Sort::Text && is_wording(&it.key));
        let is_only = is_wording(&slot.key) && wordings.all(|it| it.place == slot.place);
        if let Some(told) = self.asker.filter(|_| is_only).and_then(|clause| self.told_beside(clause)) {
            return Ok(Some(told));
        }
        let Some((clause, content)) =
            self.asker.filter(|_| is_only).and_then(|it| Some((it, request.content(it.words.clone())?)))
        else {
            return Ok(None);
        };
        let (given, own) = (exchange.stems(request.written(content.clone())), exchange.stems(slot.text()));
        let is_elsewhere =
            self.slots.iter().any(|it| it.place != slot.place && !exchange.stems(it.text()).is_disjoint(&given));
        if 2 * given.intersection(&own).count() >= given.len() || is_elsewhere || self.refers_back() {
            return Ok(None);
        }
        // A text that goes on after a comma has no end that code could find.
        let is_whole = content.end < clause.words.end
            || clause.words.end == request.words.len()
            || request.gap(content.end).contains(['"', '”', '»', '“']);
        let reason = format!("Put the user's own words in `{}`.", slot.key);
        is_whole.then(|| Some(request.written(content))).ok_or(Objection::new(DoubtKind::Unclear, reason))
    }

    /// What "take a note" or "write that down" has before it or after it, if that is all the message has.
    fn told_beside(&self, asker: &Clause) -> Option<&'a str> {
        let Exchange { request, clauses, .. } = self.exchange;
        let is_bare = request.words[asker.words.clone()].iter().all(|word| word.is_grammar() || word.is_errand());
        let others = match &clauses[..] {
            [first, others @ ..] | [others @ .., first] if first.words == asker.words => others,
            _ => return None,
        };
        let is_told = |it: &Clause| it.mood == Mood::Remark && !request.is(it.words.start, Kind::Social);
        let words = others.first()?.words.start..others.last()?.words.end;
        (is_bare && self.exchange.has(asker, Kind::Dictation) && others.iter().all(is_told))
            .then(|| request.written(words))
    }

    /// The user's name of a file, of which the model has taken too much or too little.
    fn file_named(&self, slot: &Slot) -> Option<&'a str> {
        let (request, value) = (&self.exchange.request, slot.text());
        let names = (0..request.words.len())
            .map(|at| request.written(at..at + 1))
            .filter(|word| word.contains('.') && !word.contains('@'));
        let mut near = names.filter(|name| {
            name.ends_with(value)
                || value
                    .split_once(' ')
                    .is_some_and(|(first, rest)| rest == *name && request.source().starts_with(first))
        });
        near.next().filter(|_| value.contains('.') && slot.name.contains("file") && near.next().is_none())
    }

    /// "Remind me to feed the cat" as the text of a reminder is "feed the cat".
    fn without_order<'v>(&self, value: &'v str) -> &'v str {
        let (request, copy) = (&self.exchange.request, Text::read_in(value, self.exchange.request.language, None));
        let starts = self
            .exchange
            .clauses
            .iter()
            .filter_map(|clause| clause.words.clone().find(|at| !request.words[*at].is_grammar()));
        let Some(start) = starts
            .filter(|at| (request.is(*at, Kind::Errand) || request.is(*at, Kind::Dictation)) && !self.is_quoted(value))
            .find(|at| copy.words.first().is_some_and(|it| it.text == request.words[*at].text))
        else {
            return value;
        };
        let copied =
            copy.words.iter().zip(&request.words[start..]).take_while(|(own, said)| own.text == said.text).count();
        let opens = |at: &usize| {
            copy.gap(*at).contains(':')
                || copy.is(at - 1, Kind::Content)
                    && !copy.words[*at].text.contains(|sign: char| sign.is_ascii_digit() || sign == '@')
        };
        let is_bare = |at: &usize| {
            !copy.words[*at].is_grammar()
                && !copy.words[*at].is_errand()
                && !copy.mentions.iter().any(|it| !it.is_weak && it.words.contains(at))
        };
        let dictated = || (1..copied).find(is_bare).filter(|_| request.is(start, Kind::Dictation));
        (2..copied)
            .find(opens)
            .or_else(dictated)
            .and_then(|at| value.get(copy.words[at].bytes.start..))
            .unwrap_or(value)
    }

    /// Whether the user has put it in quotation marks, or after a colon.
    fn is_quoted(&self, value: &str) -> bool {
        let (source, value) = (fold(self.exchange.request.source()), fold(value));
        source
            .match_indices(&value)
            .any(|(at, _)| source[..at].trim_end().ends_with(['"', '“', '„', '«', '\'', '‘', ':']))
    }

    /// The words of a value that the conversation has, beside those that ask for the tool.
    fn new_words(&self, slot: &Slot) -> Stems {
        let exchange = self.exchange;
        let addresses = self.slots.iter().filter(|it| it.place != slot.place && matches!(it.sort, Sort::Address(_)));
        let taken: Stems = addresses.flat_map(|it| exchange.stems(it.text())).collect();
        // "Call me back" is a text, though all its words could ask for a tool.
        let first = self
            .asker
            .and_then(|clause| exchange.request.words[clause.words.clone()].iter().find(|it| !it.is_grammar()));
        let mut asking = exchange.stems(&format!("{} {}", spelled_out(&self.tool.name), self.tool.description));
        asking.extend(first.filter(|word| word.is(Kind::Errand)).map(|word| word.stem().into()));
        let mut own = &(&exchange.stems(slot.text()) - &taken) - &asking;
        let (told, mut known) =
            (exchange.stems(&format!("{} {}", exchange.instructions, exchange.question)), Stems::new());
        for text in [&exchange.request].into_iter().chain(&exchange.found).chain(exchange.earlier()) {
            known.extend(split(text.source()).iter().map(|word| word.stem().into()));
            if !known.is_disjoint(&own) {
                break;
            }
        }
        own.retain(|stem| known.contains(stem) || told.contains(stem) && slot.sort != Sort::Text);
        own
    }

    /// The words that ask for the tool, and name nothing.
    fn errand(&self) -> Stems {
        let mut stems = self.exchange.stems(&format!("{} {}", spelled_out(&self.tool.name), self.tool.description));
        stems.extend(
            self.exchange.request.words.iter().filter(|word| word.is(Kind::Errand)).map(|word| word.stem().into()),
        );
        stems
    }

    /// What the request names, beside its verb and the words that the call has taken over.
    fn subject(&self) -> Stems {
        let (request, errand) = (&self.exchange.request, self.errand());
        let is_value =
            |at: &usize| request.mentions.iter().any(|mention| !mention.is_weak && mention.words.contains(at));
        let texts = self
            .slots
            .iter()
            .filter(|slot| matches!(slot.sort, Sort::Text | Sort::Choice) || Shape::of(slot.text()).is_some());
        let taken: Stems = texts.flat_map(|slot| self.exchange.stems(slot.text())).collect();
        let named =
            (0..request.words.len()).filter(|at| !request.words[*at].is_grammar()).skip(1).filter(|at| !is_value(at));
        let stems = named.map(|at| String::from(request.words[at].stem()));
        stems.filter(|stem| !errand.contains(stem) && !taken.contains(stem)).collect()
    }

    pub(super) fn refers_back(&self) -> bool {
        let request = &self.exchange.request;
        let own = self.asker.into_iter().flat_map(|clause| clause.words.clone());
        let is_content = |at: &usize| {
            request.gap(*at).contains([':', '"', '“', '„', '«'])
                || *at > 0 && request.is(at - 1, Kind::Content) && request.words[at - 1].text != "to"
        };
        own.take_while(|at| !is_content(at)).any(|at| request.is(at, Kind::Back))
    }

    fn wants_all(&self) -> bool {
        self.asker.is_some_and(|clause| self.exchange.has(clause, Kind::All))
    }

    /// Whether the user, a tool or the app has given it.
    fn stands(&self, value: &str) -> bool {
        let Exchange { request, found, instructions, question, .. } = self.exchange;
        let texts = [request].into_iter().chain(found).chain(self.exchange.earlier()).map(Text::source);
        texts.chain([*instructions, question, &self.tool.description]).any(|text| stands_in(value, &fold(text)))
    }
}

/// Such as `[Your Name]`.
fn placeholder(text: &str) -> Option<&str> {
    let is_label =
        |inner: &str| inner.len() >= 3 && inner.chars().all(|sign| sign.is_alphabetic() || " _'".contains(sign));
    let square = text
        .split('[')
        .skip(1)
        .filter_map(|rest| rest.split_once(']'))
        .find(|(inner, rest)| is_label(inner) && !rest.starts_with('('));
    let whole =
        text.strip_prefix(['<', '{']).and_then(|rest| rest.strip_suffix(['>', '}'])).filter(|inner| is_label(inner));
    square.map(|(inner, _)| inner).or(whole)
}

/// Whether the two differ only in one place, by a few bytes.
fn is_misspelled(value: &str, given: &str) -> bool {
    let same = |pair: &(u8, u8)| pair.0 == pair.1;
    let start = value.bytes().zip(given.bytes()).take_while(same).count();
    let end = value.bytes().rev().zip(given.bytes().rev()).take_while(same).count();
    start + end + MISSPELLED_BYTES >= value.len().max(given.len())
}
