//! Numbers and lengths of time, in digits and in words.

use alloc::string::String;
use alloc::vec::Vec;

use super::Text;
use super::lexicon::{Kind, Language};

/// A longer run of digits is a code, and no amount.
const MOST_DIGITS: usize = 15;
const COMPOUND_BYTES: core::ops::RangeInclusive<usize> = 6..=64;

/// A value, and the word after it.
pub(super) type Found<T> = Option<(T, usize)>;

/// Adds up number words. It refuses one that cannot go on with those before, as in "six forty".
#[derive(Default, Clone, Copy)]
struct Sum {
    large: i64,
    small: i64,
    words: usize,
}

impl Sum {
    fn add(mut self, kind: Kind, value: i64, language: Language) -> Option<Self> {
        let rest = self.small % 100;
        match kind {
            Kind::Scale if value >= 1000 && self.large % (1000 * value) == 0 => {
                (self.large, self.small) = (self.large + self.small.max(1) * value, 0);
            }
            Kind::Scale if value < 1000 && self.small < 100 => self.small = self.small.max(1) * value,
            Kind::Number => {
                let fits = match language {
                    _ if self.words == 0 => true,
                    _ if rest == 0 => self.total() > 0 && (value < 100 || self.small == 0),
                    Language::German => rest < 10 && (20..100).contains(&value),
                    Language::French if rest == 60 || rest == 80 => value < 20,
                    _ => rest >= 20 && rest % 10 == 0 && value < 10,
                };
                self.small += Some(value).filter(|value| fits && (*value > 0 || self.words == 0))?;
            }
            _ => return None,
        }
        Some(Self { words: self.words + 1, ..self })
    }

    fn total(self) -> i64 {
        self.large + self.small
    }
}

/// A German number that is written as one word, and whether it is an ordinal.
pub(super) fn compound(word: &str) -> Option<(i64, bool)> {
    let (mut rest, mut sum) = (Some(word).filter(|word| COMPOUND_BYTES.contains(&word.len()))?, Sum::default());
    let lexicon = Language::German.lexicon();
    loop {
        let piece = |end: usize| {
            let mut terms = lexicon.get(rest.get(..end)?).iter();
            let (kind, value) = terms.find(|(kind, _)| matches!(kind, Kind::Number | Kind::Scale))?;
            Some((sum.add(*kind, (*value).into(), Language::German)?, &rest[end..]))
        };
        (sum, rest) = (3..=rest.len().min(8)).rev().find_map(piece)?;
        match rest {
            "" => return Some((sum.total(), false)),
            "te" | "ten" | "ter" | "ste" | "sten" | "ster" => return Some((sum.total(), true)),
            _ => rest = rest.strip_prefix("und").unwrap_or(rest),
        }
    }
}

impl Text {
    pub(super) fn has_digits(&self, at: usize) -> bool {
        self.words.get(at).is_some_and(|word| word.text.starts_with(|first: char| first.is_ascii_digit()))
    }

    /// A whole number, with no sign and no fraction.
    pub(super) fn whole(&self, at: usize) -> Found<i64> {
        let word = self.words.get(at)?;
        if self.has_digits(at) {
            return Some((word.text.parse().ok().filter(|_| word.text.len() <= MOST_DIGITS)?, at + 1));
        }
        let language = self.language?;
        if let Some((value, false)) = compound(&word.text).filter(|_| language == Language::German) {
            return Some((value, at + 1));
        }
        let first = at + usize::from(self.is(at, Kind::One) && self.is(at + 1, Kind::Scale));
        let (mut sum, mut end) = (Sum::default(), first);
        loop {
            // "Two hundred and five" and "treinta y cinco" are one number, and "twenty and five" is two.
            let is_joined = self.is(end, Kind::Joiner)
                && sum.words > 0
                && (sum.small % 100 == 0 || matches!(language, Language::Spanish | Language::French));
            let next = end + usize::from(is_joined);
            let term = [Kind::Number, Kind::Scale].into_iter().find_map(|kind| Some((kind, self.value(next, kind)?)));
            let goes_on = next == first || self.is_close(next) && language != Language::German;
            match term.filter(|_| goes_on).and_then(|(kind, value)| sum.add(kind, value.into(), language)) {
                Some(more) => (sum, end) = (more, next + 1),
                None => return (sum.words > 0).then(|| (sum.total(), end)),
            }
        }
    }

    /// Any number.
    pub(super) fn number(&self, at: usize) -> Found<f64> {
        if self.is(at, Kind::Minus) && !self.is(at + 1, Kind::Minus) && self.is_close(at + 1) {
            return self.number(at + 1).map(|(value, end)| (-value, end));
        }
        let (mut value, mut end) = match self.has_digits(at) {
            true => (self.digits(at)?, at + 1),
            false => self.whole(at).map(|(value, end)| (value as f64, end))?,
        };
        if let Some(scale) = self.value(end, Kind::Scale).filter(|_| self.has_digits(at) && self.is_close(end)) {
            (value, end) = (value * f64::from(scale), end + 1);
        }
        if self.is(end, Kind::Point) {
            let (mut digits, mut next) = (String::from("0."), end + 1);
            while let Some((more, after)) = self.whole(next).filter(|_| digits.len() < MOST_DIGITS) {
                (digits, next) = (alloc::format!("{digits}{more}"), after);
                end = next;
            }
            value += digits.parse::<f64>().unwrap_or(0.0);
        } else if let Some((quarters, after)) = self.and_quarters(end) {
            (value, end) = (value + quarters, after);
        } else if self.is(end, Kind::Money)
            && let next = end + 1 + usize::from(self.is(end + 1, Kind::Joiner))
            && let Some((cents @ 1..100, after)) = self.whole(next).filter(|_| self.is_close(next))
            && (self.is(after, Kind::Cents)
                || next == end + 1 && self.words.get(after).is_none_or(super::Word::is_grammar))
        {
            (value, end) = ((value * 100.0 + cents as f64) / 100.0, after);
        }
        Some((value, end))
    }

    /// "And a half".
    pub(super) fn and_quarters(&self, at: usize) -> Found<f64> {
        let next = at + 1 + usize::from(self.is(at + 1, Kind::One));
        let quarters = self.value(next, Kind::Quarters).filter(|_| self.is(at, Kind::Joiner))?;
        Some((f64::from(quarters) / 4.0, next + 1))
    }

    /// `1,200.50`, `1.200,50` and `-3`. One sign before three digits is read as the language has it.
    fn digits(&self, at: usize) -> Option<f64> {
        let text = Some(&self.words[at].text).filter(|text| text.len() <= MOST_DIGITS)?;
        let groups: Vec<_> = text.split(['.', ',']).collect();
        let grouping = if self.language.is_none_or(|language| language == Language::English) { ',' } else { '.' };
        let is_grouped = |groups: &[&str]| groups[0] != "0" && groups[1..].iter().all(|group| group.len() == 3);
        let plain = match groups.split_last()? {
            (_, []) => text.clone(),
            _ if is_grouped(&groups) && text.rfind(['.', ',']) == text.rfind(grouping) => groups.concat(),
            (fraction, whole) if whole.len() == 1 || is_grouped(whole) => {
                alloc::format!("{}.{fraction}", whole.concat())
            }
            _ => return None,
        };
        let before = self.gap(at).strip_suffix(['-', '−']);
        let is_negative = before.is_some_and(|before| at == 0 || !before.is_empty());
        let value: f64 = plain.parse().ok().filter(|_| !plain.contains(char::is_alphabetic))?;
        Some(if is_negative { -value } else { value })
    }

    /// The day of a month, such as "14", "14th" or "twenty-first", and whether it is an ordinal.
    pub(super) fn day_of_month(&self, at: usize) -> Found<(i32, bool)> {
        let compound = compound(&self.words.get(at)?.text).filter(|_| self.language == Some(Language::German));
        let (day, is_ordinal, end) = match (self.value(at, Kind::Ordinal), compound, self.whole(at)) {
            (Some(day), ..) => (day.into(), true, at + 1),
            (_, Some((day, true)), _) => (day, true, at + 1),
            (_, _, Some((day, end))) => match self.value(end, Kind::Ordinal) {
                Some(more @ ..10) if day % 10 == 0 => (day + i64::from(more), true, end + 1),
                _ if self.is(end, Kind::Nth) => (day, true, end + 1),
                _ => (day, false, end),
            },
            _ => return None,
        };
        (1..=31).contains(&day).then_some(((day as i32, is_ordinal), end))
    }

    /// Its seconds and its largest unit: "an hour and a half", "trois quarts d'heure", "1h30".
    pub(super) fn duration(&self, at: usize) -> Found<(f64, i32)> {
        let (mut seconds, unit, mut end) = self.span_of_time(at)?;
        if let Some((more, after)) = self.and_quarters(end) {
            return Some(((seconds + more * f64::from(unit), unit), after));
        }
        let mut smallest = unit;
        while let next = end + usize::from(self.is(end, Kind::Joiner))
            && let Some((more, lesser, after)) = self.span_of_time(next).filter(|(_, lesser, _)| *lesser < smallest)
        {
            (seconds, smallest, end) = (seconds + more, lesser, after);
        }
        if let Some((minutes @ 1..60, after)) = self.whole(end).filter(|_| smallest == 3600 && self.is_close(end)) {
            (seconds, end) = (seconds + 60.0 * minutes as f64, after);
        }
        Some(((seconds, unit), end))
    }

    fn span_of_time(&self, at: usize) -> Option<(f64, i32, usize)> {
        let counted = self.number(at).or_else(|| self.is(at, Kind::One).then_some((1.0, at + 1)));
        let (mut count, mut end) = counted.unwrap_or((1.0, at));
        if let Some(quarters) = self.value(end, Kind::Quarters) {
            (count, end) = (count * f64::from(quarters) / 4.0, end + 1);
            end = (end..end + 2).find(|at| !self.is(*at, Kind::Filler) && !self.is(*at, Kind::One)).unwrap_or(end + 2);
        }
        let unit = self.value(end, Kind::Unit).filter(|_| end == at || self.is_close(end))?;
        // "Hora y media" and "Viertelstunde" need no count.
        let stands_alone = self.and_quarters(end + 1).is_some() || unit % 900 == 0 && unit < 3600;
        (end > at || stands_alone).then_some((count * f64::from(unit), unit, end + 1))
    }
}
