//! `test` and `[`.

use super::{Args, Context};
use crate::prelude::*;
use crate::run::{Halt, Result, Shell};
use crate::syntax::{BINARY_TESTS, is_unary_test};
use crate::text::excerpt;

const MAX_WORDS: usize = 1_000;

pub(super) async fn bracket(context: &mut Context<'_>, mut args: Args) -> Result<()> {
    args.operands.pop_if(|last| last == "]").ok_or_else(|| Halt::usage("missing `]`; it needs a space before it"))?;
    test(context, args).await
}

pub(super) async fn test(context: &mut Context<'_>, args: Args) -> Result<()> {
    if args.operands.len() > MAX_WORDS {
        return Err(Halt::lacking(2, format!("an expression has at most {MAX_WORDS} words")));
    }
    let words: Vec<_> = args.operands.iter().map(String::as_str).collect();
    context.status = u8::from(!holds(context.shell, &words)?);
    Ok(())
}

/// Up to four words are told apart by their number, so that an operand can look like an operator.
fn holds(shell: &mut Shell, mut words: &[&str]) -> Result<bool> {
    match *words {
        [] => Ok(false),
        [text] => Ok(!text.is_empty()),
        [left, operator, right] if BINARY_TESTS.contains(&operator) => {
            shell.binary_test(left, operator, right, integer)
        }
        ["-a" | "-o", _] => Err(Halt::lacking(2, "that test is not supported; use -e")),
        [left, "-a", right] => Ok(!left.is_empty() && !right.is_empty()),
        [left, "-o", right] => Ok(!left.is_empty() || !right.is_empty()),
        ["!", ref rest @ ..] if rest.len() < 4 => Ok(!holds(shell, rest)?),
        ["(", ref inner @ .., ")"] if (1..3).contains(&inner.len()) => holds(shell, inner),
        _ => {
            let holds = joined(shell, &mut words, "-o")?;
            words.first().map_or(Ok(holds), |word| Err(unexpected(word)))
        }
    }
}

fn joined(shell: &mut Shell, words: &mut &[&str], operator: &str) -> Result<bool> {
    let any = operator == "-o";
    let mut holds = !any;
    loop {
        let next = if any { joined(shell, words, "-a")? } else { term(shell, words)? };
        holds = if any { holds || next } else { holds && next };
        if words.first() != Some(&operator) {
            return Ok(holds);
        }
        *words = &words[1..];
    }
}

fn term(shell: &mut Shell, words: &mut &[&str]) -> Result<bool> {
    let (holds, rest) = match **words {
        ["!", ref rest @ ..] => {
            *words = rest;
            return Ok(!term(shell, words)?);
        }
        ["(", ref rest @ ..] => {
            *words = rest;
            let holds = joined(shell, words, "-o")?;
            (holds, words.strip_prefix(&[")"]).ok_or_else(|| Halt::usage("missing `)`"))?)
        }
        [left, operator, right, ref rest @ ..] if BINARY_TESTS.contains(&operator) => {
            (shell.binary_test(left, operator, right, integer)?, rest)
        }
        [operator, operand, ref rest @ ..] if is_unary_test(operator) => (shell.unary_test(operator, operand)?, rest),
        [text, ref rest @ ..] => (!text.is_empty(), rest),
        [] => return Err(Halt::usage("an operand is missing; put variables in double quotes")),
    };
    *words = rest;
    Ok(holds)
}

fn integer(_: &mut Shell, text: &str) -> Result<i64> {
    text.trim_matches([' ', '\t'])
        .parse()
        .map_err(|_| Halt::usage(format!("{:?} is not a whole number", excerpt(text))))
}

fn unexpected(word: &str) -> Halt {
    let advice = "put variables in double quotes, and use -e -f -d -s -n -z = != -eq -ne -lt -le -gt or -ge";
    let message = format!("unexpected {:?}; {advice}", excerpt(word));
    if word == "-ef" { Halt::lacking(2, message) } else { Halt::usage(message) }
}
