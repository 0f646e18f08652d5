//! Flags, read as GNU's commands read them.

use core::str::FromStr;

use crate::memory::{Lease, Texts};
use crate::prelude::*;
use crate::run::{Halt, Result};
use crate::text::{encode, excerpt};

pub(crate) struct Args {
    /// In their order, each by the first of its names.
    pub(crate) flags: Vec<(&'static str, String)>,
    pub(crate) operands: Vec<String>,
    /// The words that the flags were in.
    pub(crate) typed: Vec<String>,
    _lease: Lease,
}

impl Args {
    /// Without a `spec`, every word is an operand. In one, blanks part the flags and `|` their names.
    /// `=` after a flag gives it a value, and `?` one that can only be attached. A leading `+` ends
    /// the flags at the first operand. `#` takes `-5` as a flag of that name, and `-#` as an operand.
    pub(super) fn parse(spec: Option<&'static str>, words: Texts) -> Result<Self, String> {
        let mut args = Self { flags: Vec::new(), operands: Vec::new(), typed: Vec::new(), _lease: words.lease };
        let Some(spec) = spec else { return Ok(Self { operands: words.value, ..args }) };
        let mut words = words.value.into_iter();
        while let Some(word) = words.next() {
            let is_number =
                word.get(1..).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit() || c == '.'));
            if word == "--" {
                break;
            } else if !word.starts_with('-') || word == "-" || (is_number && spec.contains("-#")) {
                args.operands.push(word);
                if spec.starts_with('+') {
                    break;
                }
                continue;
            }
            let (left, flags) = (words.len(), args.flags.len());
            if is_number && spec.contains('#') {
                args.flags.push(("#", word[1..].into()));
            } else if let Some(long) = word.strip_prefix("--") {
                let (name, value) = long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value)));
                let flag = lookup(spec, name).filter(|(_, kind)| name.len() > 1 && (kind.is_some() || value.is_none()));
                args.add(flag, &format!("--{long}"), value, &mut words)?;
            } else {
                for (at, letter) in word.char_indices().skip(1) {
                    let (name, rest) = word[at..].split_at(letter.len_utf8());
                    let flag = lookup(spec, name).filter(|_| letter.is_ascii_alphanumeric());
                    let takes_value = flag.is_some_and(|(_, kind)| kind.is_some());
                    args.add(
                        flag,
                        &format!("-{letter}"),
                        Some(rest).filter(|rest| takes_value && !rest.is_empty()),
                        &mut words,
                    )?;
                    if takes_value {
                        break;
                    }
                }
            }
            args.typed.push(word);
            if words.len() < left {
                args.typed.extend(args.flags[flags..].last().map(|(_, value)| value.clone()));
            }
        }
        args.operands.extend(words);
        Ok(args)
    }

    fn add(
        &mut self,
        flag: Option<(&'static str, Option<char>)>,
        typed: &str,
        attached: Option<&str>,
        words: &mut impl Iterator<Item = String>,
    ) -> Result<(), String> {
        let (name, kind) = flag.ok_or_else(|| format!("{} is not supported", excerpt(typed)))?;
        let value = match attached {
            None if kind == Some('=') => words.next().ok_or_else(|| format!("{typed} needs a value"))?,
            attached => attached.unwrap_or_default().into(),
        };
        if self.flags.len() == MAX_FLAGS {
            return Err(format!("there are more than {MAX_FLAGS} flags"));
        }
        self.flags.push((name, value));
        Ok(())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.value(name).is_some()
    }

    pub(crate) fn value(&self, name: &str) -> Option<&str> {
        self.last_of(&[name]).map(|(_, value)| value)
    }

    pub(crate) fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.flags.iter().filter(move |(flag, _)| *flag == name).map(|(_, value)| value.as_str())
    }

    /// Of flags that override each other, the one that counts and its value.
    pub(crate) fn last_of(&self, names: &[&str]) -> Option<(&'static str, &str)> {
        self.flags.iter().rfind(|(flag, _)| names.contains(flag)).map(|(flag, value)| (*flag, value.as_str()))
    }

    pub(crate) fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.value(name).map(number).transpose()
    }

    /// What ends a line: a NUL with `-z`.
    pub(crate) fn line_end(&self) -> u8 {
        if self.has("z") { 0 } else { b'\n' }
    }

    /// The operands, of which there must be one.
    pub(crate) fn required(&self) -> Result<&[String]> {
        if self.operands.is_empty() { Err(Halt::failed("missing operand")) } else { Ok(&self.operands) }
    }

    /// The operands, or else `-` for standard input.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &str> {
        self.operands.iter().map(String::as_str).chain(self.operands.is_empty().then_some("-"))
    }

    pub(crate) fn at_most(&self, count: usize) -> Result<()> {
        self.operands
            .get(count)
            .map_or(Ok(()), |extra| Err(Halt::failed(format!("extra operand {:?}", excerpt(extra)))))
    }
}

const MAX_FLAGS: usize = 1_000;

pub(crate) fn number<T: FromStr>(text: &str) -> Result<T> {
    text.trim().parse().map_err(|_| Halt::failed(format!("invalid number {:?}", excerpt(text))))
}

/// A count, perhaps with a unit: `K` and `KiB` are 1,024, and `KB` 1,000.
pub(crate) fn size(text: &str) -> Result<u64> {
    let (digits, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = "KMGTPE".find(unit.get(..1).unwrap_or("?").to_ascii_uppercase().as_str()).map(|index| index as u32 + 1);
    let factor = match (power, unit.get(1..)) {
        _ if unit.is_empty() => 1,
        _ if unit == "b" => 512,
        (Some(power), Some("" | "iB")) => 1024u64.pow(power),
        (Some(power), Some("B")) => 1000u64.pow(power),
        _ => 0,
    };
    match digits.parse::<u64>() {
        Ok(count) if factor > 0 => Ok(count.saturating_mul(factor)),
        _ if digits.contains(|c: char| c.is_ascii_digit()) && !digits.contains('.') => {
            Err(Halt::lacking(1, format!("the size {:?} is not supported; write plain digits", excerpt(text))))
        }
        _ => number(text),
    }
}

/// The value of `-t`.
pub(crate) fn separator(text: &str) -> Result<u8> {
    match *encode(text) {
        [separator] => Ok(separator),
        [b'\\', b'0'] => Ok(0),
        _ => Err(Halt::failed(r"the separator must be one ASCII character; write a tab as $'\t'")),
    }
}

/// The first name of the flag that is also called `name`, and its `=` or `?`.
fn lookup(spec: &'static str, name: &str) -> Option<(&'static str, Option<char>)> {
    spec.split_ascii_whitespace().chain(["help"]).find_map(|flag| {
        let names = flag.trim_end_matches(['=', '?']);
        let first = names.split('|').any(|known| known == name).then(|| names.split('|').next())??;
        Some((first, flag[names.len()..].chars().next()))
    })
}
