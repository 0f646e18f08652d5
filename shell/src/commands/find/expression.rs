//! From the words of `find` to its tests and actions.

use core::ops::RangeInclusive;

use super::Search;
use crate::commands::flags::number;
use crate::commands::stat::unescaped;
use crate::memory::Texts;
use crate::pattern::Pattern;
use crate::prelude::*;
use crate::regex::{Options, Regex, Syntax};
use crate::run::{Halt, Result, Shell};
use crate::text::excerpt;

pub(super) enum Test {
    Always(bool),
    Not(Box<Self>),
    /// True as soon as one is, or if `all`, false as soon as one is.
    Several {
        all: bool,
        tests: Vec<Self>,
    },
    Name {
        pattern: Pattern,
        whole_path: bool,
        any_case: bool,
    },
    /// It must match the whole path.
    Regex(Rc<Regex>),
    /// Some of `f`, `d` and `l`.
    Type(String),
    /// The file last changed within these nanoseconds since the Unix epoch.
    Changed(RangeInclusive<i128>),
    Format(String),
    Empty,
    Size {
        order: core::cmp::Ordering,
        count: u64,
        unit: u64,
    },
    Print(u8),
    Prune,
    Delete,
    Quit,
    /// With the `gathered` paths, it runs once at the end.
    Exec {
        words: Vec<String>,
        gathered: Option<Texts>,
    },
}

impl Search {
    pub(super) fn several(&mut self, words: &mut &[&str], all: bool, shell: &Shell) -> Result<Test> {
        let mut tests = Vec::new();
        loop {
            tests.push(if all { self.term(words, shell)? } else { self.several(words, true, shell)? });
            match (words.first().copied(), all) {
                (Some("-a" | "-and"), true) | (Some("-o" | "-or"), false) => *words = &words[1..],
                (None | Some(")" | "-o" | "-or"), _) => return Ok(Test::Several { all, tests }),
                _ => {}
            }
        }
    }

    fn term(&mut self, words: &mut &[&str], shell: &Shell) -> Result<Test> {
        let mut next = || words.split_off_first().copied().ok_or_else(|| Halt::failed("the expression ends too early"));
        let word = next()?;
        self.has_action |= ["-print", "-print0", "-printf", "-delete", "-exec"].contains(&word);
        self.content_first |= ["-delete", "-depth"].contains(&word);
        Ok(match word {
            "!" | "-not" => Test::Not(Box::new(self.term(words, shell)?)),
            "(" => {
                let inner = self.several(words, false, shell)?;
                words.split_off_first().map(|_| inner).ok_or_else(|| Halt::failed("a `(` has no `)`"))?
            }
            "-name" | "-iname" | "-path" | "-ipath" | "-wholename" => {
                let (any_case, pattern) = (word.starts_with("-i"), next()?);
                let pattern = Pattern::new(&if any_case { pattern.to_lowercase() } else { pattern.into() })?;
                Test::Name { pattern, whole_path: !["-name", "-iname"].contains(&word), any_case }
            }
            "-type" => match next()? {
                kinds if kinds.split(',').all(|kind| ["f", "d", "l"].contains(&kind)) => {
                    Test::Type(kinds.replace('f', "-"))
                }
                _ => return Err(Halt::lacking(1, "-type takes f, d or l")),
            },
            "-regextype" => {
                self.syntax = Some(match next()? {
                    "posix-extended" | "posix-egrep" | "egrep" | "awk" => Syntax::Extended,
                    "posix-basic" | "grep" | "sed" => Syntax::Basic,
                    _ => return Err(Halt::lacking(1, "-regextype takes posix-extended or posix-basic")),
                });
                Test::Always(true)
            }
            "-regex" | "-iregex" => {
                let pattern = if self.syntax.is_some() { next()?.into() } else { from_emacs(next()?) };
                let syntax = self.syntax.unwrap_or(Syntax::Basic);
                let options =
                    Options { syntax, ignore_case: word == "-iregex", whole_line: true, ..Options::default() };
                Test::Regex(shell.world.regex(&[&pattern], options)?)
            }
            "-mtime" | "-mmin" => {
                let now = shell.now().to_zoned_datetime(shell.zone()?);
                let end = now.end_of_day().ok().filter(|_| self.counts_whole_days);
                age_test(next()?, word == "-mtime", end.unwrap_or(now).timestamp().as_nanosecond())?
            }
            "-daystart" => {
                self.counts_whole_days = true;
                Test::Always(true)
            }
            "-newer" => Test::Changed(shell.modified(next()?)?.as_nanosecond() + 1..=i128::MAX),
            "-newermt" => {
                Test::Changed(shell.read_date(next()?, shell.zone()?)?.timestamp().as_nanosecond() + 1..=i128::MAX)
            }
            "-printf" => Test::Format(unescaped(next()?)),
            "-size" => size_test(next()?)?,
            "-mindepth" | "-maxdepth" => {
                let depth = number(next()?)?;
                if word == "-mindepth" {
                    self.min_depth = depth
                } else {
                    self.max_depth = Some(depth)
                }
                Test::Always(true)
            }
            "-true" | "-false" | "-depth" => Test::Always(word != "-false"),
            "-empty" => Test::Empty,
            "-print" => Test::Print(b'\n'),
            "-print0" => Test::Print(0),
            "-prune" => Test::Prune,
            "-delete" => Test::Delete,
            "-quit" => Test::Quit,
            "-exec" => {
                let end = (1..words.len())
                    .find(|end| words[*end] == ";" || (*end > 1 && words[end - 1..=*end] == ["{}", "+"]));
                let end = end.ok_or_else(|| Halt::failed(r"-exec needs a command that ends in \; or in {} +"))?;
                let (command, gathers) = (&words[..end], words[end] == "+");
                *words = &words[end + 1..];
                let words = command[..end - usize::from(gathers)].iter().copied().map(String::from).collect();
                Test::Exec { words, gathered: gathers.then(Texts::default) }
            }
            _ if !word.starts_with('-') && word != "," => {
                return Err(Halt::failed(format!(
                    "unexpected {:?}; put paths first, and patterns in quotes",
                    excerpt(word)
                )));
            }
            _ => {
                return Err(Halt::lacking(
                    2,
                    format!(
                        "{} is not supported. {}",
                        excerpt(word),
                        crate::commands::help("find", &[]).unwrap_or_default().trim_end()
                    ),
                ));
            }
        })
    }
}

/// Unless it is told otherwise, `find` takes a plain `+` or `?` for a repetition, and a brace as it is.
fn from_emacs(pattern: &str) -> String {
    let (mut basic, mut chars, mut set) = (String::new(), pattern.chars(), None::<usize>);
    while let Some(c) = chars.next() {
        match (c, set) {
            (']', Some(start)) if !["[", "[^"].contains(&&basic[start..]) => set = None,
            (_, Some(_)) => {}
            ('[', None) => set = Some(basic.len()),
            ('+' | '?', None) => basic.push('\\'),
            ('\\', None) => {
                let next = chars.next().unwrap_or(c);
                basic.extend((!"+?{}".contains(next)).then_some(c).into_iter().chain([next]));
                continue;
            }
            _ => {}
        }
        basic.push(c);
    }
    basic
}

/// An age in days is rounded down, and one in minutes up.
fn age_test(text: &str, in_days: bool, now: i128) -> Result<Test> {
    let unit = if in_days { 86_400e9 } else { 60e9 };
    let count = number::<f64>(text.trim_start_matches(['+', '-']))?;
    let time = |count: f64| now - i128::from((count * unit) as i64);
    let oldest = count + f64::from(u8::from(in_days));
    Ok(Test::Changed(match text.as_bytes() {
        [b'-', ..] => time(count) + 1..=i128::MAX,
        [b'+', ..] => i128::MIN..=time(oldest),
        _ => time(oldest) + 1..=time(oldest - 1.0),
    }))
}

fn size_test(text: &str) -> Result<Test> {
    let order = i8::from(text.starts_with('+')).cmp(&i8::from(text.starts_with('-')));
    let digits = text.trim_start_matches(['+', '-']);
    let units = [("c", 1), ("w", 2), ("b", 512), ("k", 1 << 10), ("M", 1 << 20), ("G", 1 << 30)];
    let (digits, unit) = units
        .into_iter()
        .find_map(|(letter, unit)| Some((digits.strip_suffix(letter)?, unit)))
        .unwrap_or((digits, 512));
    Ok(Test::Size { order, count: number(digits)?, unit })
}
