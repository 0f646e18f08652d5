//! Whether a text or a name is the user's own.

use alloc::format;
use alloc::string::String;

use super::addresses::{Address, Shape, stands_in};
use super::doubt::{DoubtKind, Objection};
use super::exchange::Exchange;
use super::grounding::Grounder;
use super::nature::{Slot, Sort, is_wording};
use crate::spoken::{Clause, Kind, Language, Mood, Text, fold, split};

/// A longer value is a text that the model may have worded by itself.
const NAME_WORDS: usize = 4;

impl<'a> Grounder<'a> {
    pub(super) fn text(&self, slot: &Slot) -> Result<String, Objection> {
        let (exchange, key) = (self.exchange, &slot.key);
        if let Some(given) = self.dictated(slot)?.or_else(|| self.file_named(slot)) {
            return Ok(given.into());
        }
        let value = self.as_typed(self.without_verb(slot).unwrap_or_else(|| self.without_order(slot.text())));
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
        if is_wording(key) {
            self.check_facts_in(slot, value)?;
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
        let mut others =
            self.slots.iter().filter(|it| it.place != slot.place && self.addressee_in_place_of(it).is_none());
        let is_elsewhere = others.any(|it| !exchange.stems(it.text()).is_disjoint(&given));
        // As "my sister that the code works" has, which is copied from too early on.
        let has_head = content.start > 0
            && slot.text().ends_with(request.written(content.start - 1..content.end))
            && request.source().contains(slot.text())
            && self.slots.iter().any(|it| it.sort == Sort::Recipient && slot.text().contains(it.text()));
        if 2 * given.intersection(&own).count() >= given.len() && !has_head || is_elsewhere || self.refers_back() {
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

    /// A name that begins with the request's verb, as in "Ruf Ann an", is what follows that.
    fn without_verb<'v>(&self, slot: &'v Slot) -> Option<&'v str> {
        let (request, own) = (&self.exchange.request, split(slot.text()));
        let is_copied = own.len() > 1 && own.iter().zip(&request.words).all(|(own, said)| own.text == said.text);
        let shown = || {
            self.tool.examples.iter().filter_map(|it| Some((&it.prompt, it.arguments.pointer(&slot.place)?.as_str()?)))
        };
        let shows_names = shown().next().is_some()
            && shown().all(|(prompt, value)| {
                value.starts_with(char::is_uppercase) && prompt.contains(value) && !prompt.starts_with(value)
            });
        let is_name =
            slot.sort == Sort::Recipient || (!is_wording(&slot.key) || shows_names) && !self.is_quoted(slot.text());
        let is_small = |at: &usize| {
            request.words[*at].is_grammar() && !request.written(*at..at + 1).starts_with(char::is_uppercase)
        };
        let start = (1..own.len().min(request.words.len())).find(|at| !is_small(at))?;
        (is_name && is_copied && request.is(0, Kind::Errand)).then(|| &slot.text()[own[start].bytes.start..])
    }

    /// The user's own letters, if the model has lost or changed an accent of theirs.
    fn as_typed<'v>(&'v self, value: &'v str) -> &'v str {
        let (request, count, folded) = (&self.exchange.request, split(value).len(), fold(value));
        if !(1..=NAME_WORDS).contains(&count) {
            return value;
        }
        let mut spans = (count..=request.words.len()).map(|end| request.written(end - count..end));
        let is_known = || {
            [request]
                .into_iter()
                .chain(&self.exchange.found)
                .any(|text| text.source().to_lowercase().contains(&value.to_lowercase()))
        };
        spans.find(|typed| !typed.is_ascii() && fold(typed) == folded).filter(|_| !is_known()).unwrap_or(value)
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
