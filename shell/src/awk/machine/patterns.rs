//! Regular expressions, and the functions that take them.

use core::ops::{Range, RangeInclusive};

use super::{Machine, Named};
use crate::awk::INVALID;
use crate::awk::code::{Builtin, Program, Slot};
use crate::awk::special::{FPAT, FS, RLENGTH, RSTART, SUBSEP};
use crate::awk::splitter::{Splitter, take_field};
use crate::awk::table::Key;
use crate::awk::text::{Text, count_chars};
use crate::awk::value::Value;
use crate::memory;
use crate::prelude::*;
use crate::regex::{Groups, Options, Regex, Syntax};
use crate::run::{Halt, Result, World};
use crate::text::decode;

/// The regular expressions that are made from texts are kept until they take this part of the memory.
const KEPT_SHARE: usize = 4;

/// Each is there with its case heeded, and perhaps with it ignored.
pub(super) struct Patterns {
    written: Vec<[Option<Rc<Regex>>; 2]>,
    made: [Named<Rc<Regex>>; 2],
    made_bytes: usize,
}

impl Patterns {
    pub(super) fn new(program: &Program, world: &World) -> Result<Self> {
        let compile = |source: &String| match compile(source, false, world) {
            Err(Halt::Failed(status, message)) => Err(Halt::lacking(status, message)),
            regex => Ok([Some(regex?), None]),
        };
        Ok(Self {
            written: program.patterns.iter().map(compile).collect::<Result<_>>()?,
            made: Default::default(),
            made_bytes: 0,
        })
    }
}

fn compile(source: &str, ignore_case: bool, world: &World) -> Result<Rc<Regex>> {
    let options = Options { syntax: Syntax::Awk, ignore_case, ..Options::default() };
    world.regexes.get(&[source], options, &world.meter)?.map_err(|problem| Halt::of_pattern(INVALID, problem))
}

impl Machine<'_, '_> {
    pub(super) fn regex(&mut self, slot: Slot) -> Result<Rc<Regex>> {
        let (ignores_case, world) = (self.settings.ignores_case, self.context.world());
        if let Value::Pattern(index) = *self.slot(slot) {
            return Ok(match &mut self.patterns.written[index][usize::from(ignores_case)] {
                Some(regex) => regex.clone(),
                missing => missing.insert(compile(&self.program.patterns[index], ignores_case, world)?).clone(),
            });
        }
        let (source, patterns) = (self.text(slot), &mut self.patterns);
        if let Some(regex) = patterns.made[usize::from(ignores_case)].get(&source) {
            return Ok(regex.clone());
        }
        if patterns.made_bytes > memory::limit() / KEPT_SHARE {
            (patterns.made, patterns.made_bytes) = Default::default();
        }
        let regex = compile(&decode(&source), ignores_case, world)?;
        patterns.made_bytes += regex.size() + source.len();
        patterns.made[usize::from(ignores_case)].insert(source, regex.clone());
        Ok(regex)
    }

    /// Without a `text`, the record is searched.
    #[inline(never)]
    pub(super) fn matches(&mut self, text: Option<Slot>, pattern: Slot) -> Result<bool> {
        let regex = self.regex(pattern)?;
        Ok(match text {
            Some(text) => regex.is_match(&self.text(text), self.meter)?,
            None => regex.is_match(self.record.whole()?, self.meter)?,
        })
    }

    /// `match`.
    pub(super) fn find(&mut self, text: Slot, pattern: Slot, groups: Option<Slot>) -> Result<f64> {
        let (text, regex) = (self.text(text), self.regex(pattern)?);
        let found = regex.find(&text, 0, groups.is_some(), self.meter)?;
        let measure = |range: Range<usize>| [1 + count_chars(&text[..range.start]), count_chars(&text[range])];
        if let Some(groups) = groups {
            let (mut table, joint) = (self.table(groups)?, self.text(SUBSEP));
            table.clear();
            for (index, range) in
                (0..regex.group_names().len()).filter_map(|index| Some((index, found.as_ref()?.get(index)?)))
            {
                self.meter.work(text.len() + joint.len())?;
                let key = Key::Integer(index as i64);
                for (name, count) in [&b"start"[..], b"length"].into_iter().zip(measure(range.clone())) {
                    *table.element(Key::of(Text::new(&[&key.text(), &*joint, name].concat())))? = Value::count(count);
                }
                *table.element(key)? = Value::input(&text[range]);
            }
        }
        let [start, length] = found.map_or([0.0, -1.0], |found| measure(found.whole).map(|count| count as f64));
        self.set_number(RSTART, start);
        self.set_number(RLENGTH, length);
        Ok(start)
    }

    /// `sub` and `gsub`. The slot for the `changed` text is set only if there was a match.
    pub(super) fn substitute(&mut self, all: bool, [pattern, with, text, changed]: [Slot; 4]) -> Result<f64> {
        let (regex, with, text) = (self.regex(pattern)?, self.text(with), self.text(text));
        let chosen = 1..=if all { usize::MAX } else { 1 };
        self.with_scratch(
            |machine, out| {
                machine.replace(&regex, &text, chosen, false, out, |found, out| {
                    expand(&with, &text[found.whole.clone()], out)
                })
            },
            |machine, text, count| {
                if count > 0 {
                    machine.slot_mut(changed).set_text(text);
                }
                Ok(count as f64)
            },
        )
    }

    pub(super) fn gensub(&mut self, to: Slot, [pattern, with, how, text]: [Slot; 4]) -> Result<()> {
        let (regex, with, text) = (self.regex(pattern)?, self.text(with), self.text(text));
        let only = (self.number(how) as usize).max(1);
        let chosen = if matches!(self.slot(how).bytes(), [b'g' | b'G', ..]) { 1..=usize::MAX } else { only..=only };
        let expand = |found: &Groups, out: &mut Vec<u8>| {
            let mut rest = &with[..];
            while let Some(&byte) = rest.split_off_first() {
                let escaped = if byte == b'\\' { rest.split_off_first().copied() } else { None };
                match escaped.unwrap_or(byte) {
                    b'&' if escaped.is_none() => out.extend_from_slice(&text[found.whole.clone()]),
                    digit @ b'0'..=b'9' if escaped.is_some() => {
                        out.extend_from_slice(&text[found.get((digit - b'0').into()).unwrap_or(0..0)])
                    }
                    byte => out.push(byte),
                }
                memory::check_growth(out)?;
            }
            Ok(with.len())
        };
        self.set_built(to, |machine, out| {
            let count = machine.replace(&regex, &text, chosen, with.contains(&b'\\'), out, expand)?;
            out.extend_from_slice(if count == 0 { &text } else { b"" });
            Ok(())
        })
    }

    /// Writes `text` with the `chosen` matches replaced, unless there are none, and counts them. `expand` gives its work.
    fn replace(
        &self,
        regex: &Regex,
        text: &[u8],
        chosen: RangeInclusive<usize>,
        needs_groups: bool,
        out: &mut Vec<u8>,
        expand: impl Fn(&Groups, &mut Vec<u8>) -> Result<usize>,
    ) -> Result<usize> {
        let (mut copied, mut replaced) = (0, 0);
        for (number, found) in (1..=*chosen.end()).zip(regex.matches(text, needs_groups, self.meter)) {
            let found = found?;
            if number >= *chosen.start() {
                out.extend_from_slice(&text[copied..found.whole.start]);
                self.meter.work(expand(&found, out)?)?;
                (copied, replaced) = (found.whole.end, replaced + 1);
            }
        }
        out.extend_from_slice(if replaced > 0 { &text[copied..] } else { b"" });
        Ok(replaced)
    }

    /// `split` and `patsplit`.
    pub(super) fn split(&mut self, builtin: Builtin, text: Slot, array: Slot, more: &[Slot]) -> Result<f64> {
        let splitter = match (builtin, more.first().copied()) {
            (Builtin::PatSplit, pattern) => Splitter::Matches(self.regex(pattern.unwrap_or(FPAT))?),
            (_, None) if self.options.is_csv => Splitter::Csv,
            (_, pattern) => self.splitter(pattern.unwrap_or(FS))?,
        };
        let text = self.text(text);
        self.spans.restart();
        splitter.split(&text, usize::MAX, &mut self.spans, self.meter)?;
        let spans = &self.spans.list;
        self.charge(size_of_val(&spans[..]));
        for (span, value) in spans.iter().zip(self.table(array)?.make_list(spans.len())?) {
            take_field(&text[span.clone()], matches!(splitter, Splitter::Csv), value);
        }
        if let Some(gaps) = more.get(1) {
            let mut table = self.table(*gaps)?;
            table.clear();
            let starts = [0].into_iter().chain(spans.iter().map(|span| span.end));
            for (index, (start, end)) in starts.zip(spans.iter().map(|span| span.start).chain([text.len()])).enumerate()
            {
                if start < end || (1..spans.len()).contains(&index) || builtin == Builtin::PatSplit {
                    *table.element(Key::Integer(index as i64))? = Value::input(&text[start..end]);
                }
            }
        }
        Ok(spans.len() as f64)
    }
}

/// Writes the replacement of `sub`, by gawk's rules for backslashes.
fn expand(with: &[u8], found: &[u8], out: &mut Vec<u8>) -> Result<usize> {
    let mut rest = with;
    loop {
        let (piece, length): (&[u8], _) = match rest {
            [] => return Ok(with.len()),
            [b'\\', b'\\', b'\\', b'&' | b'\\', ..] => (&rest[2..4], 4),
            [b'\\', b'\\', b'&', ..] | [b'\\', b'&', ..] => (&rest[1..2], 2),
            [b'&', ..] => (found, 1),
            _ => (&rest[..1], 1),
        };
        out.extend_from_slice(piece);
        memory::check_growth(out)?;
        rest = &rest[length..];
    }
}
