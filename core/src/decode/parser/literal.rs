//! Values as Gemma and Python write them. Templates mix in JSON's spellings, so those are read too,
//! and so is the JSON of a call that is not quite well formed.

use alloc::string::String;
use alloc::vec::Vec;

use serde_json::{Number, Value};

use crate::decode::{Dialect, GEMMA_QUOTE};

/// The same as serde_json's.
const MAX_DEPTH: usize = 128;

pub(super) struct Reader<'a> {
    rest: &'a str,
    dialect: Dialect,
    depth: usize,
}

impl<'a> Reader<'a> {
    /// What `read` makes of `text`, if it takes all of it.
    pub(super) fn whole<T>(text: &'a str, dialect: Dialect, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut reader = Self { rest: text, dialect, depth: 0 };
        read(&mut reader).filter(|_| reader.rest.is_empty())
    }

    pub(super) fn value(&mut self) -> Option<Value> {
        if self.expect("[").is_some() {
            return self.list("]", Self::value).map(Value::Array);
        } else if self.expect("{").is_some() {
            return self.members(':', "}");
        } else if let Some(quote) = self.quote() {
            return self.string(quote).map(Value::String);
        }
        let length = self.rest.find(|it: char| !it.is_ascii_alphanumeric() && !"+-.".contains(it));
        match self.take(length.unwrap_or(self.rest.len()))? {
            "True" => Some(true.into()),
            "False" => Some(false.into()),
            "None" => Some(Value::Null),
            word => serde_json::from_str(word).ok().or_else(|| number(word)),
        }
    }

    /// The rest of an object, whose keys may be quoted and end with `separator`.
    pub(super) fn members(&mut self, separator: char, close: &str) -> Option<Value> {
        let members = self.list(close, |reader| {
            let key = match reader.quote() {
                Some(quote) => reader.string(quote).filter(|_| reader.until(separator) == Some(""))?,
                None if reader.is_json() => return None,
                None => reader.until(separator)?.into(),
            };
            Some((key, reader.grouped().map(Value::from).or_else(|| reader.value())?))
        });
        Some(members?.into_iter().collect())
    }

    /// A number with commas in it. It stays text, since 1,500 is a thousand times more in some lands than in others.
    fn grouped(&mut self) -> Option<&'a str> {
        self.rest = self.rest.trim_start();
        let length = self.rest.find(|it: char| !it.is_ascii_digit() && !"+-.,eE".contains(it))?;
        let word = self.rest[..length].trim_end_matches(',');
        let is_grouped =
            self.dialect != Dialect::Gemma && word.contains(',') && word.split(',').all(|it| number(it).is_some());
        is_grouped.then(|| self.take(word.len()))?
    }

    fn is_json(&self) -> bool {
        self.dialect == Dialect::ToolCallJson
    }

    /// Items with commas between them, up to `close`.
    pub(super) fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        self.depth = Some(self.depth + 1).filter(|depth| *depth <= MAX_DEPTH)?;
        let mut items = Vec::new();
        while self.expect(close).is_none() {
            items.push(item(self)?);
            if self.expect(",").is_none() {
                self.expect(close)?;
                break;
            }
        }
        self.depth -= 1;
        Some(items)
    }

    /// Passes over white space, and then over `word` if that is next.
    pub(super) fn expect(&mut self, word: &str) -> Option<()> {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(word).map(|rest| self.rest = rest)
    }

    /// The word before `end`, which is passed over too.
    pub(super) fn until(&mut self, end: char) -> Option<&'a str> {
        let word;
        (word, self.rest) = self.rest.split_once(end)?;
        Some(word.trim())
    }

    fn take(&mut self, length: usize) -> Option<&'a str> {
        let taken;
        (taken, self.rest) = self.rest.split_at_checked(length)?;
        Some(taken)
    }

    fn quote(&mut self) -> Option<&'static str> {
        let quotes: &[_] = match self.dialect {
            Dialect::Gemma => &[GEMMA_QUOTE],
            Dialect::ToolCallJson => &["\""],
            _ => &["'", "\""],
        };
        quotes.iter().copied().find(|quote| self.expect(quote).is_some())
    }

    /// The rest of a string.
    fn string(&mut self, quote: &str) -> Option<String> {
        let (mut text, start, mut has_stray) = (String::new(), self.rest, false);
        loop {
            // Some templates escape nothing, so their models write 'don't'.
            let is_apostrophe = |rest: &&str| {
                quote == "'" && rest.strip_prefix(' ').unwrap_or(rest).bytes().next().is_some_and(is_in_word)
            };
            if let Some(rest) = self.rest.strip_prefix(quote).filter(|rest| !is_apostrophe(rest)) {
                let written = &start[..start.len() - self.rest.len()];
                self.rest = rest;
                return Some(if has_stray && self.dialect != Dialect::Python {
                    with_bare_backslashes(written)
                } else {
                    text
                });
            }
            match self.character()? {
                '\\' if quote != GEMMA_QUOTE => {
                    let after = self.rest;
                    let escaped = self.escape();
                    if escaped.is_none() {
                        (self.rest, has_stray) = (after, true);
                    }
                    text.push(escaped.unwrap_or('\\'));
                }
                character => text.push(character),
            }
        }
    }

    fn escape(&mut self) -> Option<char> {
        Some(match self.character()? {
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'b' => '\x08',
            'f' => '\x0c',
            'x' if !self.is_json() => char::from_u32(self.hex(2)?)?,
            'U' if !self.is_json() => char::from_u32(self.hex(8)?)?,
            'u' => match self.hex(4)? as u16 {
                high @ 0xd800..0xdc00 if self.take(2) == Some("\\u") => {
                    char::decode_utf16([high, self.hex(4)? as u16]).next()?.ok()?
                }
                unit => char::from_u32(unit.into())?,
            },
            itself @ ('\\' | '\'' | '"' | '/') => itself,
            _ => return None,
        })
    }

    fn hex(&mut self, digits: usize) -> Option<u32> {
        u32::from_str_radix(self.take(digits)?, 16).ok()
    }

    fn character(&mut self) -> Option<char> {
        self.rest.chars().next().inspect(|character| self.rest = &self.rest[character.len_utf8()..])
    }
}

/// A number as people write it, such as `007` or `.5`.
pub(super) fn number(word: &str) -> Option<Value> {
    word.parse::<i64>().map(Value::from).ok().or_else(|| Number::from_f64(word.parse().ok()?).map(Value::from))
}

/// After a `'`, such a byte makes it an apostrophe.
pub(super) fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii()
}

/// A model that writes `C:\Users\new` does not escape its backslashes, and so means no line break either.
fn with_bare_backslashes(written: &str) -> String {
    written.split(r"\\").map(|part| part.replace("\\\"", "\"")).collect::<Vec<_>>().join("\\")
}
