//! Regular expressions.

use core::ops::Range;

use jaq_core::Error;
use jaq_core::native::Fun;

use super::{Jq, State, Thrown, simple, text, wrong};
use crate::Stop;
use crate::jq::INVALID_FILTER;
use crate::jq::value::{Array, Text, Value};
use crate::prelude::*;
use crate::regex::{self, Options, Problem, Regex, Syntax};

pub(super) fn all() -> Vec<Fun<Jq>> {
    simple! {
        "test" => |state, input, pattern, flags| {
            let (regex, _) = compile(&pattern, &flags, state)?;
            state.unless_stopped(regex.is_match(text(&input)?.as_bytes(), state.meter))?.into()
        },
        "_split" => |state, input, pattern, flags| split(text(&input)?, &pattern, &flags, state)?,
    }
}

/// The gaps around the matches, and the matches.
fn split<'a>(text: &str, pattern: &Value, flags: &Value, state: &State<'_>) -> Thrown<'a> {
    let (regex, flags) = compile(pattern, flags, state)?;
    let (names, mut gaps, mut matches) = (regex.group_names(), Array::default(), Array::default());
    // Offsets count characters.
    let (mut at, mut passed, mut passed_chars) = (0, 0, 0);
    let part = |range: Range<usize>| text.get(range).ok_or_else(|| Error::str("a match splits a character"));
    while (flags.contains('g') || matches.is_empty())
        && let Some(found) = state.unless_stopped(regex.find(text.as_bytes(), at, names.len() > 1, state.meter))?
    {
        state.tick()?;
        at = regex::after(text.as_bytes(), &found.whole);
        if flags.contains('n') && found.whole.is_empty() {
            continue;
        }
        let describe = |index: usize, last: (&str, Value)| {
            let (offset, string) = match found.get(index) {
                Some(range) => ((passed_chars + part(passed..range.start)?.chars().count()).into(), Some(part(range)?)),
                None => (Value::Int(-1), None),
            };
            let length = string.map_or(0, |string| string.chars().count()).into();
            Ok(Value::object([
                ("offset", offset),
                ("length", length),
                ("string", string.map(Value::from).unwrap_or_default()),
                last,
            ]))
        };
        let groups = names
            .iter()
            .enumerate()
            .skip(1)
            .map(|(index, name)| describe(index, ("name", name.map(Value::from).unwrap_or_default())));
        matches.push(describe(0, ("captures", groups.collect::<Result<_, Error<Value>>>()?))?);
        gaps.push(part(passed..found.whole.start)?.into());
        (passed, passed_chars) = (found.whole.end, passed_chars + part(passed..found.whole.end)?.chars().count());
    }
    gaps.push(part(passed..text.len())?.into());
    Ok([gaps, matches].into_iter().map(|items| Value::Array(Rc::new(items))).collect())
}

fn compile<'a>(pattern: &Value, flags: &Value, state: &State<'_>) -> Thrown<'a, (Rc<Regex>, Text)> {
    let (pattern, letters) = (text(pattern)?, if *flags == Value::Null { "".into() } else { text(flags)?.clone() });
    if !letters.chars().all(|flag| "gixnsp".contains(flag)) {
        wrong(flags, "are not flags; use g, i, x, n, s or p")?;
    }
    let options = Options { syntax: Syntax::Perl, ignore_case: letters.contains('i'), ..Options::default() };
    let inline = [('x', "(?x)"), ('p', "(?s)")].into_iter().filter(|(flag, _)| letters.contains(*flag));
    let source: String = inline.map(|(_, inline)| inline).chain([&**pattern]).collect();
    let regex = match state.unless_stopped(state.regexes.get(&[&source], options, state.meter))? {
        Ok(regex) => regex,
        Err(Problem::Invalid(message)) => Err(Error::str(message))?,
        Err(Problem::Lacking(message)) => state.unless_stopped(Err(Stop::Lacking(INVALID_FILTER, message)))?,
    };
    Ok((regex, letters))
}
