use core::cmp::Ordering;

use super::{Args, Context};
use crate::prelude::*;
use crate::regex::Options;
use crate::run::{Halt, Result, Shell};
use crate::text::{decode, encode, excerpt};

const MAX_WORDS: usize = 1_000;
/// From the loosest to the tightest.
const LEVELS: [&[&str]; 6] =
    [&["|"], &["&"], &["<", "<=", "=", "==", "!=", ">=", ">"], &["+", "-"], &["*", "/", "%"], &[":"]];

pub(super) async fn expr(context: &mut Context<'_>, args: Args) -> Result<()> {
    let words: Vec<_> = args.operands.iter().map(String::as_str).collect();
    if words.len() > MAX_WORDS {
        return Err(Halt::lacking(2, format!("an expression has at most {MAX_WORDS} words")));
    }
    let mut reader = Reader { words: words.strip_prefix(&["--"]).unwrap_or(&words), shell: context.shell };
    let value = reader.expression(0, true)?;
    if let Some(extra) = reader.words.first() {
        return Err(Halt::usage(format!(r"syntax error at {:?}; write * as \*", excerpt(extra))));
    }
    context.status = is_null(&value).into();
    context.print_line(&value);
    Ok(())
}

struct Reader<'a> {
    words: &'a [&'a str],
    shell: &'a Shell,
}

impl<'a> Reader<'a> {
    /// What is not `wanted` is only read, so it cannot fail.
    fn expression(&mut self, least: usize, wanted: bool) -> Result<String> {
        let mut left = self.operand(wanted)?;
        while let Some(level) =
            (least..LEVELS.len()).find(|level| self.words.first().is_some_and(|word| LEVELS[*level].contains(word)))
        {
            let operator = self.next()?;
            let is_settled = operator == if is_null(&left) { "&" } else { "|" };
            let right = self.expression(level + 1, wanted && !is_settled)?;
            self.shell.meter().work(left.len() + right.len())?;
            left = match operator {
                _ if !wanted => left,
                "|" => [left, right].into_iter().find(|value| !is_null(value)).unwrap_or("0".into()),
                "&" => {
                    if is_null(&left) || is_null(&right) {
                        "0".into()
                    } else {
                        left
                    }
                }
                ":" => self.matched(&left, &right)?,
                _ if level == 2 => u8::from(holds(&left, operator, &right)?).to_string(),
                _ => calculate(&left, operator, &right)?.to_string(),
            };
        }
        Ok(left)
    }

    fn operand(&mut self, wanted: bool) -> Result<String> {
        self.shell.meter().step()?;
        Ok(match self.next()? {
            "(" => {
                let inner = self.expression(0, wanted)?;
                self.next().ok().filter(|word| *word == ")").map(|_| inner).ok_or_else(|| Halt::usage("missing `)`"))?
            }
            ")" => return Err(Halt::usage("unexpected `)`")),
            "+" => self.next()?.into(),
            "length" => self.operand(wanted)?.chars().count().to_string(),
            "match" => {
                let (text, pattern) = (self.operand(wanted)?, self.operand(wanted)?);
                if wanted { self.matched(&text, &pattern)? } else { text }
            }
            "index" => {
                let (text, sought) = (self.operand(wanted)?, self.operand(wanted)?);
                let sought = alloc::collections::BTreeSet::from_iter(sought.chars());
                text.chars().position(|c| sought.contains(&c)).map_or(0, |at| at + 1).to_string()
            }
            "substr" => {
                let (text, start, length) = (self.operand(wanted)?, self.operand(wanted)?, self.operand(wanted)?);
                let start = start.parse::<usize>().ok().and_then(|start| start.checked_sub(1));
                text.chars().skip(start.unwrap_or(usize::MAX)).take(length.parse().unwrap_or(0)).collect()
            }
            word => word.into(),
        })
    }

    fn next(&mut self) -> Result<&'a str> {
        self.words.split_off_first().copied().ok_or_else(|| Halt::usage("syntax error: an operand is missing"))
    }

    /// The first group of a match at the start, or its length if the pattern has no group.
    fn matched(&self, text: &str, pattern: &str) -> Result<String> {
        let (regex, text) = (self.shell.world.regex(&[pattern], Options::default())?, encode(text));
        let found = regex.find(&text, 0, true, self.shell.meter())?.filter(|found| found.whole.start == 0);
        let group = |index| decode(&text[found.as_ref().and_then(|found| found.get(index)).unwrap_or(0..0)]);
        Ok(if regex.group_names().len() > 1 { group(1) } else { group(0).chars().count().to_string() })
    }
}

fn is_null(value: &str) -> bool {
    value != "-" && value.strip_prefix('-').unwrap_or(value).bytes().all(|byte| byte == b'0')
}

fn integer(text: &str) -> Result<Option<i128>> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    is_number.then(|| text.parse().map_err(|_| too_large())).transpose()
}

fn too_large() -> Halt {
    Halt::lacking(2, "a number has at most 38 digits; use bc")
}

fn holds(left: &str, operator: &str, right: &str) -> Result<bool> {
    let order = integer(left)?.zip(integer(right)?).map_or_else(|| left.cmp(right), |(left, right)| left.cmp(&right));
    Ok(match order {
        Ordering::Equal => operator.ends_with('=') && operator != "!=",
        Ordering::Less => operator.starts_with(['<', '!']),
        Ordering::Greater => operator.starts_with(['>', '!']),
    })
}

fn calculate(left: &str, operator: &str, right: &str) -> Result<i128> {
    let numbers = integer(left)?.zip(integer(right)?);
    let (left, right) = numbers.ok_or_else(|| Halt::usage("non-integer argument; use bc for fractions"))?;
    let result = match operator {
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        _ if right == 0 => return Err(Halt::usage("division by zero")),
        "/" => left.checked_div(right),
        _ => left.checked_rem(right),
    };
    result.ok_or_else(too_large)
}
