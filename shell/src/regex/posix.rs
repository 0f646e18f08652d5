//! POSIX's basic and extended syntax, with GNU's additions, as the regex crates spell it.

use core::str::Chars;

use super::source::{Mark, Problem, Source};
use super::{NO_SUCH_GROUP, Syntax};
use crate::prelude::*;
use crate::text::{awk_escape, decode, encode};

pub(super) fn translate(pattern: &str, syntax: Syntax, out: &mut Source) -> Result<(), Problem> {
    let (extended, is_awk, earlier) = (syntax != Syntax::Basic, syntax == Syntax::Awk, out.names.len() - 1);
    let mut chars = pattern.chars();
    // Where the thing that an operator would repeat starts, if there is one, and where each open group does.
    let (mut atom, mut groups): (Option<usize>, Vec<usize>) = (None, Vec::new());
    let (mut at_start, mut repeated) = (true, false);
    while let Some(c) = chars.next() {
        let escaped = c == '\\';
        let (start, was_at_start) = (out.text.len(), core::mem::take(&mut at_start));
        if escaped
            && is_awk
            && !chars.as_str().starts_with('b')
            && let Some(c) = control(&mut chars)
        {
            (atom, repeated) = (Some(start), false);
            out.literal(c);
            continue;
        }
        let c = if escaped { chars.next().ok_or("the pattern ends in a backslash")? } else { c };
        let operator = if "(){|+?".contains(c) { escaped != extended } else { !escaped };
        let count = match c {
            _ if is_awk && atom.is_none() => None,
            '*' | '+' | '?' if operator => Some(c.to_string()),
            '{' if operator => interval(&mut chars, extended)?,
            _ => None,
        };
        if let (Some(count), Some(atom)) = (&count, atom) {
            // `a+?` repeats `a+`, and is not lazy.
            if core::mem::replace(&mut repeated, true) {
                out.text.insert_str(atom, "(?:");
                out.push(")");
            }
            out.push(count);
            continue;
        }
        (atom, repeated) = (Some(start), false);
        let rest = chars.as_str();
        match c {
            '(' if extended && operator && rest.starts_with('?') => {
                return Err(Problem::Lacking("(?...) is not POSIX syntax; write (...), or use grep -P".into()));
            }
            _ if extended && count.is_some() => (atom, at_start) = (None, was_at_start),
            '(' if operator => {
                groups.push(start);
                (atom, at_start) = (None, true);
                out.open_group(None);
            }
            '|' if operator => {
                (atom, at_start) = (None, true);
                out.push("|");
            }
            ')' if operator && !(extended && groups.is_empty()) => {
                atom = Some(groups.pop().ok_or(r"unmatched \)")?);
                out.push(")");
            }
            '^' if operator && (extended || was_at_start) => {
                atom = None;
                out.push("^");
            }
            '$' if operator && (extended || rest.is_empty() || rest.starts_with(r"\)") || rest.starts_with(r"\|")) => {
                out.push("$")
            }
            '.' if operator => out.push("."),
            '[' if operator => bracket(&mut chars, is_awk, out)?,
            'y' if escaped && is_awk => out.push(r"\b"),
            'b' if escaped && is_awk => {
                return Err(Problem::Lacking(r"in awk \b is a backspace; write \y, \< or \> for a word's edge".into()));
            }
            'w' | 'W' | 's' | 'S' | 'b' | 'B' | '<' | '>' if escaped => out.text.extend(['\\', c]),
            '1'..='9' if escaped => {
                let group = earlier + (c as usize - '0' as usize);
                out.names.get(group).ok_or(NO_SUCH_GROUP)?;
                out.add(Mark::Reference(group));
            }
            // GNU would take these for letters, which is never what was meant.
            _ if escaped && c.is_ascii_alphanumeric() => {
                let advice = if is_awk { "" } else { r" and $'\t' for a tab, or use grep -P" };
                return Err(Problem::Lacking(format!(r"\{c} is not POSIX syntax; write [0-9] for a digit{advice}")));
            }
            _ => out.literal(c),
        }
    }
    Ok(())
}

/// Takes what follows a backslash, if that stands for a character in awk.
fn control(chars: &mut Chars<'_>) -> Option<char> {
    let rest = chars.as_str();
    let (byte, length) = awk_escape(rest.as_bytes())?;
    *chars = rest[length..].chars();
    decode(&[byte]).chars().next()
}

/// The count whose brace has been read. In the extended syntax, any other brace stands for itself.
fn interval(chars: &mut Chars<'_>, extended: bool) -> Result<Option<String>, Problem> {
    let rest = chars.as_str();
    let (bounds, rest) = rest.split_at(rest.bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b',').count());
    match rest.strip_prefix(if extended { "}" } else { r"\}" }).filter(|_| !bounds.is_empty()) {
        Some(rest) => {
            *chars = rest.chars();
            Ok(Some(format!("{{0{bounds}}}")))
        }
        None if extended => Ok(None),
        None => Err(r"invalid count; write \{2\} or \{2,5\}".into()),
    }
}

fn bracket(chars: &mut Chars<'_>, is_awk: bool, out: &mut Source) -> Result<(), Problem> {
    let rest = chars.as_str();
    let is_bare_class = |(name, _): (&str, &str)| name.strip_suffix(':').and_then(class).is_some();
    if rest.strip_prefix(':').and_then(|rest| rest.split_once(']')).is_some_and(is_bare_class) {
        return Err("a character class is written [[:space:]], not [:space:]".into());
    }
    out.push("[");
    if rest.starts_with('^') {
        out.text.extend(chars.next());
    }
    let start = out.text.len();
    let member = |c, chars: &mut Chars<'_>| {
        let c = if c == '\\' && is_awk { control(chars).or_else(|| chars.next()) } else { Some(c) };
        match c.ok_or("unmatched [")? {
            c if encode(c.encode_utf8(&mut [0; 4])).len() == c.len_utf8() => Ok(c),
            _ => Err(Problem::Lacking("a byte that is not UTF-8 is not supported in [...]; use tr".into())),
        }
    };
    loop {
        match chars.next().ok_or("unmatched [")? {
            ']' if out.text.len() > start => break,
            '[' if chars.as_str().starts_with(['.', '=']) && chars.as_str().contains("]]") => {
                return Err(Problem::Lacking("[.x.] and [=x=] are not supported; write the character itself".into()));
            }
            '[' if chars.as_str().starts_with(':') => {
                let (name, rest) = chars.as_str()[1..].split_once(":]").ok_or("unmatched [:")?;
                out.push(class(name).ok_or("invalid character class name")?);
                *chars = rest.chars();
            }
            first => {
                out.literal(member(first, chars)?);
                if chars.as_str().starts_with('-') && !chars.as_str().starts_with("-]") {
                    out.push("-");
                    out.literal(member(chars.nth(1).ok_or("unmatched [")?, chars)?);
                }
            }
        }
    }
    out.push("]");
    Ok(())
}

fn class(name: &str) -> Option<&'static str> {
    Some(match name {
        "alnum" => r"\p{L}0-9",
        "alpha" => r"\p{L}",
        "blank" => r" \t",
        "cntrl" => r"\p{Cc}",
        "digit" => "0-9",
        "graph" => r"[^\p{Cc}\s]",
        "lower" => r"\p{Ll}",
        "print" => r"\P{Cc}",
        "punct" => r"\p{P}\p{S}",
        "space" => r"\s",
        "upper" => r"\p{Lu}",
        "xdigit" => "0-9A-Fa-f",
        _ => return None,
    })
}
