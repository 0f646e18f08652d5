//! Wildcard patterns, as in file names, `case` and `${name#pattern}`.

use crate::memory::Lease;
use crate::meter::Meter;
use crate::prelude::*;
use crate::{Stop, text};

pub(crate) struct Pattern {
    tokens: Vec<Token>,
    _lease: Lease,
}

enum Token {
    Char(char),
    Any,
    Star,
    Set { negated: bool, members: Box<[Member]> },
}

enum Member {
    Range(char, char),
    Class(fn(char) -> bool),
}

/// The shortest and the longest match, in bytes.
pub(crate) type Lengths = Option<(usize, usize)>;

impl Pattern {
    /// A backslash in `source` makes the next character stand for itself.
    pub(crate) fn new(source: &str) -> Result<Self, Stop> {
        let lease = Lease::of(source.len().saturating_mul(size_of::<Token>()))?;
        let (mut tokens, mut chars, mut unclosed) = (Vec::new(), source.chars(), false);
        while let Some(c) = chars.next() {
            tokens.push(match c {
                '*' if matches!(tokens.last(), Some(Token::Star)) => continue,
                '*' => Token::Star,
                '?' => Token::Any,
                '\\' => Token::Char(chars.next().unwrap_or(c)),
                '[' if !unclosed => {
                    let set = parse_set(chars.as_str()).map(|(set, rest)| {
                        chars = rest.chars();
                        set
                    });
                    unclosed = set.is_none();
                    set.unwrap_or(Token::Char(c))
                }
                _ => Token::Char(c),
            });
        }
        Ok(Self { tokens, _lease: lease })
    }

    /// The only text that it matches, if it has no wildcard.
    pub(crate) fn literal(&self) -> Option<String> {
        self.tokens.iter().map(|token| if let Token::Char(c) = token { Some(c) } else { None }).collect()
    }

    pub(crate) fn starts_with_dot(&self) -> bool {
        matches!(self.tokens.first(), Some(Token::Char('.')))
    }

    pub(crate) fn matches(&self, text: &str, meter: &Meter) -> Result<bool, Stop> {
        Ok(self.prefixes(text, meter)?.is_some_and(|(_, longest)| longest == text.len()))
    }

    pub(crate) fn prefixes(&self, text: &str, meter: &Meter) -> Result<Lengths, Stop> {
        self.scan(|index| self.tokens.get(index), text.chars(), meter)
    }

    pub(crate) fn suffixes(&self, text: &str, meter: &Meter) -> Result<Lengths, Stop> {
        self.scan(|index| self.tokens.iter().nth_back(index), text.chars().rev(), meter)
    }

    /// Follows every way through the pattern at once, so nothing is tried twice.
    fn scan<'a>(
        &self,
        token: impl Fn(usize) -> Option<&'a Token>,
        mut chars: impl Iterator<Item = char>,
        meter: &Meter,
    ) -> Result<Lengths, Stop> {
        let reach = |places: &mut Vec<usize>, place: usize| {
            if matches!(token(place), Some(Token::Star)) {
                // A star can do all that the places before it can.
                places.clear();
                places.extend([place, place + 1]);
            } else if places.last() != Some(&place) {
                places.push(place);
            }
        };
        let (mut places, mut next, mut length, mut found) = (Vec::new(), Vec::new(), 0, None);
        reach(&mut places, 0);
        while let Some(&furthest) = places.last() {
            if furthest == self.tokens.len() {
                found = Some((found.map_or(length, |(shortest, _)| shortest), length));
            }
            let Some(c) = chars.next() else { break };
            for place in places.drain(..) {
                meter.work(8)?;
                match token(place) {
                    Some(Token::Star) => reach(&mut next, place),
                    Some(Token::Any) => reach(&mut next, place + 1),
                    Some(Token::Char(wanted)) if *wanted == c => reach(&mut next, place + 1),
                    Some(Token::Set { negated, members }) => {
                        meter.work(members.len())?;
                        if members.iter().any(|member| member.holds(c)) != *negated {
                            reach(&mut next, place + 1);
                        }
                    }
                    _ => {}
                }
            }
            core::mem::swap(&mut places, &mut next);
            length += c.len_utf8();
        }
        Ok(found)
    }
}

impl Member {
    fn holds(&self, c: char) -> bool {
        match self {
            Self::Range(first, last) => (first..=last).contains(&&c),
            Self::Class(holds) => holds(c),
        }
    }
}

/// The set whose `[` came before `source`, and what follows it.
fn parse_set(source: &str) -> Option<(Token, &str)> {
    let negated = source.starts_with(['!', '^']);
    let (mut chars, mut members) = (source[usize::from(negated)..].chars(), Vec::new());
    loop {
        let class = chars.as_str().strip_prefix("[:").and_then(|rest| {
            let (name, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_lowercase).count());
            text::character_class(name).zip(rest.strip_prefix(":]"))
        });
        if let Some((holds, rest)) = class {
            members.push(Member::Class(holds));
            chars = rest.chars();
            continue;
        }
        let first = match chars.next()? {
            ']' if !members.is_empty() => {
                return Some((Token::Set { negated, members: members.into() }, chars.as_str()));
            }
            '\\' => chars.next()?,
            c => c,
        };
        let ranges = chars.as_str().starts_with('-') && !chars.as_str().starts_with("-]");
        let last = if ranges { chars.nth(1).filter(|c| *c != '\\').or_else(|| chars.next())? } else { first };
        members.push(Member::Range(first, last));
    }
}
