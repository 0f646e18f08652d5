//! Values as Gemma and Python write them. Templates mix in JSON's spellings, so those are read too.

use alloc::string::String;
use alloc::vec::Vec;

use serde_json::Value;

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
            word => serde_json::from_str(word).ok(),
        }
    }

    /// The rest of an object, whose keys may be quoted and end with `separator`.
    pub(super) fn members(&mut self, separator: char, close: &str) -> Option<Value> {
        let members = self.list(close, |reader| {
            let key = match reader.quote() {
                Some(quote) => reader.string(quote).filter(|_| reader.until(separator) == Some(""))?,
                None => reader.until(separator)?.into(),
            };
            Some((key, reader.value()?))
        });
        Some(members?.into_iter().collect())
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
        let quotes: &[_] = if self.dialect == Dialect::Gemma { &[GEMMA_QUOTE] } else { &["'", "\""] };
        quotes.iter().copied().find(|quote| self.expect(quote).is_some())
    }

    /// The rest of a string.
    fn string(&mut self, quote: &str) -> Option<String> {
        let mut text = String::new();
        loop {
            // Some templates escape nothing, so their models write 'don't'.
            let is_apostrophe = |rest: &&str| quote == "'" && rest.starts_with(|it: char| it.is_ascii_alphabetic());
            if let Some(rest) = self.rest.strip_prefix(quote).filter(|rest| !is_apostrophe(rest)) {
                self.rest = rest;
                return Some(text);
            }
            match self.character()? {
                '\\' if quote != GEMMA_QUOTE => self.escape(&mut text)?,
                character => text.push(character),
            }
        }
    }

    fn escape(&mut self, text: &mut String) -> Option<()> {
        let character = match self.character()? {
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'b' => '\x08',
            'f' => '\x0c',
            'x' => char::from_u32(self.hex(2)?)?,
            'U' => char::from_u32(self.hex(8)?)?,
            'u' => match self.hex(4)? as u16 {
                high @ 0xd800..0xdc00 if self.take(2) == Some("\\u") => {
                    char::decode_utf16([high, self.hex(4)? as u16]).next()?.ok()?
                }
                unit => char::from_u32(unit.into())?,
            },
            itself @ ('\\' | '\'' | '"' | '/') => itself,
            other => {
                text.push('\\');
                other
            }
        };
        text.push(character);
        Some(())
    }

    fn hex(&mut self, digits: usize) -> Option<u32> {
        u32::from_str_radix(self.take(digits)?, 16).ok()
    }

    fn character(&mut self) -> Option<char> {
        self.rest.chars().next().inspect(|character| self.rest = &self.rest[character.len_utf8()..])
    }
}
