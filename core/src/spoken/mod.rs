//! Reads what people write, in English, German, Spanish and French: its numbers, dates and times, and its clauses.

mod calendar;
mod clauses;
mod content;
mod dates;
mod lexicon;
mod numbers;
mod times;
mod words;

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

pub use calendar::{Date, Now, parse_time};
pub use clauses::{Clause, Mood};
pub(crate) use lexicon::Kind;
pub use lexicon::Language;
pub(crate) use times::DAY;
pub use words::{Word, fold, split};

/// Of a longer text, half as much is read at each end, where people put what they want done.
pub const READ_BYTES: usize = 16 << 10;

/// A text that has been read.
#[derive(Debug, Clone)]
pub struct Text {
    source: String,
    /// There is none if no lexicon has any of its words.
    pub language: Option<Language>,
    /// In order.
    pub words: Vec<Word>,
    /// In order. Words that can be read in several ways have several.
    pub mentions: Vec<Mention>,
}

/// Words that stand for a value.
#[derive(Debug, Clone, PartialEq)]
pub struct Mention {
    /// By number.
    pub words: Range<usize>,
    /// The value.
    pub meaning: Meaning,
    /// The words may well mean something else, as "for 7" or the article "un" may.
    pub is_weak: bool,
}

/// What words stand for.
#[derive(Debug, Clone, Copy, PartialEq)]
#[expect(missing_docs, reason = "each variant describes its fields")]
pub enum Meaning {
    /// A number.
    Number(f64),
    /// So much more or less than something.
    Difference(f64),
    /// So many seconds.
    Duration(f64),
    /// So many seconds after something else.
    Shift(f64),
    /// A `date`, or perhaps the `other`.
    Date { date: Date, other: Option<Date> },
    /// A day that cannot be worked out.
    SomeDay,
    /// The `minute` of a day, or perhaps the `other`.
    Time { minute: i32, other: Option<i32> },
}

impl Meaning {
    fn date(date: Date) -> Self {
        Self::Date { date, other: None }
    }
}

impl Text {
    /// Reads `text`, which was written `now`.
    pub fn read(text: &str, now: Option<&Now>) -> Self {
        Self::read_in(text, None, now)
    }

    /// Likewise, in this `language` if one is given.
    pub fn read_in(text: &str, language: Option<Language>, now: Option<&Now>) -> Self {
        let source = match text.len().checked_sub(READ_BYTES / 2).filter(|_| text.len() > READ_BYTES) {
            Some(tail) => {
                format!(
                    "{}\n{}",
                    &text[..text.floor_char_boundary(READ_BYTES / 2)],
                    &text[text.ceil_char_boundary(tail)..]
                )
            }
            None => text.into(),
        };
        let words = split(&source);
        let language = language.or_else(|| words::language_of(&source, &words));
        let words = language.map_or_else(|| words.clone(), |language| words::in_language(&source, &words, language));
        let mut text = Self { source, language, words, mentions: Vec::new() };
        let mut at = 0;
        while at < text.words.len() {
            let found = text.mentions_at(at, now);
            at = found.iter().filter(|it| !it.is_weak).map(|it| it.words.end).max().unwrap_or(at + 1);
            text.mentions.extend(found);
        }
        text
    }

    /// What was read.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// These words as they were written.
    pub fn written(&self, words: Range<usize>) -> &str {
        let words = &self.words[words];
        words.first().zip(words.last()).map_or("", |(first, last)| &self.source[first.bytes.start..last.bytes.end])
    }

    /// What stands between word `at` and the one before it.
    pub fn gap(&self, at: usize) -> &str {
        let Some(start) = at.checked_sub(1).map_or(Some(0), |before| Some(self.words.get(before)?.bytes.end)) else {
            return "";
        };
        &self.source[start..self.words.get(at).map_or(self.source.len(), |word| word.bytes.start)]
    }

    fn mentions_at(&self, at: usize, now: Option<&Now>) -> Vec<Mention> {
        let mut found = Vec::new();
        let mut add = |meaning, end, is_weak| found.push(Mention { words: at..end, meaning, is_weak });
        if let Some((date, end)) = self.date(at, now) {
            add(date, end, false);
            // A timestamp is one word.
            let clock = self.words[at].text.get(11..16).and_then(parse_time);
            clock.into_iter().for_each(|minute| add(Meaning::Time { minute, other: None }, end, false));
            // "Snooze it, in two days" may want the length, and "the 3rd of May" the day.
            let inner = (at..end).find_map(|at| self.duration(at));
            inner.into_iter().for_each(|((seconds, _), _)| add(Meaning::Duration(seconds), end, false));
            (at..end).filter_map(|at| self.number(at)).for_each(|(value, _)| add(Meaning::Number(value), end, true));
            return found;
        }
        let (time, duration) = (self.time(at), self.duration(at));
        let is_timed = time.is_some_and(|((_, is_sure), _)| is_sure);
        let is_delayed = at > 0 && self.is(at - 1, Kind::In);
        if let Some(((seconds, _), end)) =
            duration.filter(|(_, end)| time.is_none_or(|(_, after)| !is_timed || after <= *end))
        {
            add(Meaning::Duration(seconds), end, false);
            let is_from_now = is_delayed || self.is(end, Kind::After) && self.is(end + 1, Kind::Now);
            if let Some(now) = now.filter(|_| is_from_now && seconds < 1e9) {
                let minute = now.minute + (seconds / 60.0) as i32;
                add(Meaning::Time { minute: minute.rem_euclid(DAY), other: None }, end, false);
                now.date.plus(minute.div_euclid(DAY)).into_iter().for_each(|date| add(Meaning::date(date), end, false));
            } else if self.is(end, Kind::After) || self.is(end, Kind::Before) && self.words[end].text != "to" {
                add(Meaning::Shift(if self.is(end, Kind::After) { seconds } else { -seconds }), end + 1, false);
            }
        }
        if let Some(((time, is_sure), end)) = time.filter(|_| !(is_delayed && duration.is_some())) {
            add(time, end, !is_sure);
        }
        if let Some((date, end)) = self.bare_day(at, now) {
            add(date, end, true);
        }
        if let Some((value, end)) = self.number(at) {
            let is_difference = at > 0 && self.is(at - 1, Kind::By) && !is_timed
                || (end..end + 2).any(|at| self.is(at, Kind::More) && self.is_close(at)) && !is_timed;
            let is_article = end == at + 1 && value == 1.0 && !self.has_digits(at);
            let is_part = duration.is_some() || time.is_some_and(|(_, after)| is_timed && after > end);
            add(
                if is_difference { Meaning::Difference(value) } else { Meaning::Number(value) },
                end,
                is_article || is_part,
            );
        } else if let Some(((day, true), end)) = self.day_of_month(at) {
            add(Meaning::Number(day.into()), end, true);
        } else if self.value(at, Kind::Quarters) == Some(2) && duration.is_none() && time.is_none() {
            add(Meaning::Number(50.0), at + 1, true);
        } else if self.is(at, Kind::Vague) {
            add(Meaning::SomeDay, at + 1, true);
        } else if let Some(now) = now.filter(|_| self.is(at, Kind::Now)) {
            add(Meaning::Time { minute: now.minute, other: None }, at + 1, true);
            add(Meaning::date(now.date), at + 1, true);
        }
        found
    }

    fn value(&self, at: usize, kind: Kind) -> Option<i32> {
        self.words.get(at)?.value(kind)
    }

    pub(crate) fn is(&self, at: usize, kind: Kind) -> bool {
        self.value(at, kind).is_some()
    }

    /// Whether nothing but a space or a hyphen parts word `at` from the one before it.
    fn is_close(&self, at: usize) -> bool {
        self.gap(at).chars().all(|sign| sign != '\n' && sign.is_whitespace() || "-‑'’".contains(sign))
    }
}

#[cfg(test)]
mod tests;
