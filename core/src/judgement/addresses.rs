//! Addresses, phone numbers and ids in a text, and the records that they belong to.

use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use crate::spoken::{Date, fold, split};

const PHONE_DIGITS: core::ops::RangeInclusive<usize> = 7..=15;

/// The form of a value that no one can guess.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Email,
    Phone,
    Link,
    /// Such as `CW-40917`, `#4821` or `@ann`.
    Code,
}

impl Shape {
    pub(super) fn of(value: &str) -> Option<Self> {
        let value = value.trim();
        let is_dialled = value.chars().all(|sign| sign.is_ascii_digit() || "+-() ".contains(sign));
        Some(match value.split_once('@') {
            _ if is_dialled && PHONE_DIGITS.contains(&digits(value).len()) && Date::parse(value).is_none() => {
                Self::Phone
            }
            _ if value.contains(char::is_whitespace) => return None,
            Some((name, host)) if !name.is_empty() && host.contains('.') => Self::Email,
            _ if value.contains("://") || value.starts_with("www.") => Self::Link,
            _ if value.starts_with(['@', '#']) || value.contains('_') => Self::Code,
            _ if value.contains(|sign: char| sign.is_ascii_digit()) && value.contains(char::is_alphabetic) => {
                Self::Code
            }
            _ if value.len() >= 4 && value.bytes().all(|byte| byte.is_ascii_digit()) => Self::Code,
            _ => return None,
        })
    }
}

pub(super) fn digits(text: &str) -> String {
    text.chars().filter(char::is_ascii_digit).collect()
}

/// One in a text.
#[derive(Debug, Clone)]
pub(super) struct Address<'a> {
    pub(super) shape: Shape,
    pub(super) text: &'a str,
    pub(super) bytes: Range<usize>,
}

impl<'a> Address<'a> {
    pub(super) fn all(text: &'a str) -> Vec<Self> {
        let (words, mut found, mut at) = (split(text), Vec::new(), 0);
        let is_dialled = |at: usize| {
            words[at].text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
                && Date::parse(&words[at].text).is_none()
        };
        while at < words.len() {
            let Range { mut start, mut end } = words[at].bytes;
            let goes_on = |next: &usize| {
                is_dialled(*next)
                    && matches!(&text[words[next - 1].bytes.end..words[*next].bytes.start], " " | ") " | " (")
            };
            let last = (at + 1..words.len().min(at + 8)).take_while(goes_on).last().filter(|_| is_dialled(at));
            if let Some(last) = last.filter(|last| {
                digits(&words[at].text).len() < 9 && Shape::of(&text[start..words[*last].bytes.end]).is_some()
            }) {
                (end, at) = (words[last].bytes.end, last);
            } else if text[end..].starts_with("://") {
                let link = text[start..].split(|sign: char| sign.is_whitespace() || "\"<>".contains(sign)).next();
                end = start + link.unwrap_or_default().trim_end_matches(['.', ',', ')']).len();
                at += words[at + 1..].iter().take_while(|word| word.bytes.start < end).count();
            }
            while text[..start].ends_with(['@', '#'])
                && let Some(next) = words.get(at + 1).filter(|next| text.get(end..next.bytes.start) == Some("-"))
            {
                (end, at) = (next.bytes.end, at + 1);
            }
            start -= usize::from(text[..start].ends_with(['+', '@', '#']));
            // The keys of JSON are no values.
            let shape = Shape::of(&text[start..end]).filter(|_| !text[end..].starts_with("\":"));
            found.extend(shape.map(|shape| Self { shape, text: &text[start..end], bytes: start..end }));
            at += 1;
        }
        found
    }

    /// Whether `value` is this one, however its digits are grouped.
    pub(super) fn is(&self, value: &str) -> bool {
        match self.shape {
            Shape::Phone => Shape::of(value) == Some(Shape::Phone) && digits(value) == digits(self.text),
            _ => fold(self.text.trim_start_matches(['@', '#'])) == fold(value.trim().trim_start_matches(['@', '#'])),
        }
    }

    /// Whether the two are of one kind, as `P-301` and `P-77` are.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let form = |text: &str| {
            let class = |sign: char| {
                if sign.is_alphabetic() {
                    'a'
                } else if sign.is_numeric() {
                    '0'
                } else {
                    sign
                }
            };
            let mut form: Vec<_> = text.chars().map(class).collect();
            form.dedup();
            form
        };
        let signed = |text: &str| text.chars().next().filter(|first| "@#".contains(*first));
        self.shape == other.shape
            && (self.shape != Shape::Code
                || form(self.text) == form(other.text)
                || signed(self.text).is_some() && signed(self.text) == signed(other.text))
    }
}

/// Whether `value` stands in the `folded` text, and is no mere part of a word or an address there.
pub(super) fn stands_in(value: &str, folded: &str) -> bool {
    let value = fold(value.trim());
    let runs_on = |rest: &mut dyn Iterator<Item = char>| match (rest.next(), rest.next()) {
        (Some(next), _) if next.is_ascii_alphanumeric() => true,
        (Some('.' | '-' | '_' | '@'), Some(after)) => after.is_alphanumeric(),
        _ => false,
    };
    let is_whole = |(at, _): (usize, &str)| {
        !runs_on(&mut folded[..at].chars().rev()) && !runs_on(&mut folded[at + value.len()..].chars())
    };
    !value.is_empty() && folded.match_indices(&value).any(is_whole)
}

/// An entry of a result: an object of JSON, or a line with those before it that have no such address.
pub(super) struct Record<'a> {
    pub(super) text: &'a str,
    /// Those that were asked for, of which there is at least one.
    pub(super) addresses: Vec<Address<'a>>,
}

impl<'a> Record<'a> {
    pub(super) fn all(result: &'a str, is_wanted: impl Fn(&Address<'_>) -> bool) -> Vec<Self> {
        let is_json = result.trim_start().starts_with(['{', '[']);
        let (mut records, mut start, mut end) = (Vec::new(), 0, 0);
        for piece in result.split_inclusive(if is_json { '}' } else { '\n' }) {
            end += piece.len();
            if Address::all(piece).iter().any(&is_wanted) {
                let text = &result[start..end];
                records.push(Self { text, addresses: Address::all(text).into_iter().filter(&is_wanted).collect() });
                start = end;
            }
        }
        // What follows the only one is about that.
        if let [only] = &mut records[..] {
            only.text = result;
        }
        records
    }
}
