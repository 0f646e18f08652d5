//! The text that a request hands over, apart from the words that say what to do with it.

use alloc::string::String;
use core::ops::Range;

use super::Text;
use super::clauses::QUOTES;
use super::lexicon::{Kind, Language};

impl Text {
    /// Those of these words that are a text to hand over: in quotation marks, after a colon, after "that", or
    /// a statement after "tell Ann".
    pub fn content(&self, words: Range<usize>) -> Option<Range<usize>> {
        let quoted = words.clone().find(|at| self.is_quoting(*at));
        let is_told = |at: &usize| {
            let is_led = *at > words.start + 1
                && self.is(at - 1, Kind::Content)
                && self.words[at - 1].text != "to"
                && at + 1 < words.end;
            is_led || self.gap(*at).contains(':') && !(words.start..*at).any(|at| self.is(at, Kind::Lookup))
        };
        let told = (words.start + 1..words.end).find(is_told);
        let unmarked = words.start..quoted.into_iter().chain(told).min().unwrap_or(words.end);
        let stated = self.address(unmarked.clone()).map(|it| it.end).filter(|at| self.is_statement(*at..unmarked.end));
        match (quoted, stated.or(told)) {
            (Some(start), told) if told.is_none_or(|told| told >= start) => {
                Some(start..(start + 1..words.end).find(|at| self.gap(*at).contains(QUOTES)).unwrap_or(words.end))
            }
            (_, told) => told.map(|start| start..words.end),
        }
    }

    /// These words without their [`content`](Self::content) and addresses, which say nothing of what is to be done.
    pub fn without_content(&self, words: Range<usize>) -> String {
        let (content, mut kept) = (self.content(words.clone()).unwrap_or_default(), String::new());
        for at in words.clone().filter(|at| !content.contains(at) && !self.words[*at].is_address()) {
            let is_plain = !kept.is_empty() && !self.gap(at).contains(QUOTES);
            kept.extend([if is_plain { self.gap(at) } else { " " }, self.written(at..at + 1)]);
        }
        if kept.is_empty() { self.written(words).into() } else { kept.trim_start().into() }
    }

    /// What these words send to someone, if they pass a text on: an "email", or for "Let Ann know I am late" a "message".
    pub fn missive(&self, words: Range<usize>) -> Option<&str> {
        let verb = &self.words[self.content(words.clone()).and(self.address(words))?.start];
        Some(if verb.is(Kind::Channel) { &verb.text } else { "message" })
    }

    /// The words that say who gets a text, from the verb on: "tell Ann", "email my boss" or "let Mary Jo know".
    fn address(&self, words: Range<usize>) -> Option<Range<usize>> {
        let is_capital = |at: usize| self.written(at..at + 1).starts_with(char::is_uppercase);
        let mut named = words.clone().filter(|at| !self.words[*at].is_grammar());
        let (verb, first) = (named.next()?, named.next()?);
        // As in "dile a Ana". What "tell a story" has there is no one.
        let is_someone = first == verb + 1
            || first <= verb + 3 && self.is(first - 1, Kind::Owner)
            || first == verb + 2 && is_capital(first) && self.language != Some(Language::English);
        let after = (first + 1..words.end).find(|at| self.words[*at].is_grammar() || !is_capital(*at))?;
        let is_aware = self.is(verb, Kind::Errand) && self.is(after, Kind::Aware);
        (is_someone && (is_aware || self.is(verb, Kind::Relay) || self.is(verb, Kind::Channel)))
            .then_some(verb..after + usize::from(is_aware))
    }

    /// Whether these words begin as "I am late" or "the car is here" do, where "my locker code" only names a thing.
    fn is_statement(&self, words: Range<usize>) -> bool {
        let noun = words.start + usize::from(self.is(words.start, Kind::Article) || self.is(words.start, Kind::Owner));
        // "We need" and "you can" are read as one word.
        let is_wish = self.is(words.start, Kind::Wish) && self.words[words.start].text.contains('_');
        let has_subject = is_wish || self.is(words.start, Kind::Subject) || self.is(words.start, Kind::You);
        has_subject && words.len() > 1
            || noun + 2 < words.end && !self.words[noun].is_grammar() && self.is(noun + 1, Kind::Copula)
    }
}
