//! POSIX's basic and extended syntax, with GNU's additions, as the regex crates spell it.

use core::str::Chars;

use crate::prelude::*;
use crate::text;

pub(super) fn translate(pattern: &str, extended: bool) -> Result<String, String> {
    let (mut out, mut chars) = (String::new(), pattern.chars());
    // Where the thing that an operator would repeat starts, if there is one, and where each open group does.
    let (mut atom, mut groups): (Option<usize>, Vec<usize>) = (None, Vec::new());
    let (mut at_start, mut repeated) = (true, false);
    while let Some(c) = chars.next() {
        let escaped = c == '\\';
        let c = if escaped { chars.next().ok_or("the pattern ends in a backslash")? } else { c };
        let operator = if "(){|+?".contains(c) { escaped != extended } else { !escaped };
        let (start, was_at_start) = (out.len(), core::mem::take(&mut at_start));
        let count = match c {
            '*' | '+' | '?' if operator => Some(c.to_string()),
            '{' if operator => interval(&mut chars, extended)?,
            _ => None,
        };
        if let (Some(count), Some(atom)) = (&count, atom) {
            // `a+?` repeats `a+`, and is not lazy.
            if core::mem::replace(&mut repeated, true) {
                out.insert_str(atom, "(?:");
                out.push(')');
            }
            out.push_str(count);
            continue;
        }
        (atom, repeated) = (Some(start), false);
        let rest = chars.as_str();
        match c {
            '?' if extended && operator && out.ends_with('(') => {
                return Err("(?...) is not POSIX syntax; write (...)".into());
            }
            _ if extended && count.is_some() => (atom, at_start) = (None, was_at_start),
            '(' | '|' if operator => {
                groups.extend((c == '(').then_some(start));
                (atom, at_start) = (None, true);
                out.push(c);
            }
            ')' if operator && !(extended && groups.is_empty()) => {
                atom = Some(groups.pop().ok_or(r"unmatched \)")?);
                out.push(c);
            }
            '^' if operator && (extended || was_at_start) => {
                atom = None;
                out.push(c);
            }
            '$' if operator && (extended || rest.is_empty() || rest.starts_with(r"\)") || rest.starts_with(r"\|")) => {
                out.push(c)
            }
            '.' if operator => out.push(c),
            '[' if operator => bracket(&mut chars, &mut out)?,
            'w' | 'W' | 's' | 'S' | 'b' | 'B' | '<' | '>' if escaped => out.extend(['\\', c]),
            '1'..='9' if escaped => {
                return Err("back-references in a pattern are not supported; repeat the text".into());
            }
            // GNU would take these for letters, which is never what was meant.
            _ if escaped && c.is_ascii_alphanumeric() => {
                return Err(format!(
                    r"\{c} is not POSIX syntax; write [0-9] for a digit and $'\t' for a tab, or use grep -P"
                ));
            }
            _ => out.push_str(&literal(c)),
        }
    }
    Ok(out)
}

pub(super) fn literal(c: char) -> String {
    match *text::encode(c.encode_utf8(&mut [0; 4])) {
        [byte] if !byte.is_ascii() => format!(r"(?-u:\x{byte:x})"),
        _ if regex_syntax::is_meta_character(c) => format!(r"\{c}"),
        _ => c.into(),
    }
}

/// The count whose brace has been read. In the extended syntax, any other brace stands for itself.
fn interval(chars: &mut Chars<'_>, extended: bool) -> Result<Option<String>, String> {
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

fn bracket(chars: &mut Chars<'_>, out: &mut String) -> Result<(), String> {
    let rest = chars.as_str();
    if rest.strip_prefix(':').and_then(|rest| rest.split_once(']')).is_some_and(|(inner, _)| inner.ends_with(':')) {
        return Err("a character class is written [[:space:]], not [:space:]".into());
    }
    out.push('[');
    if rest.starts_with('^') {
        out.extend(chars.next());
    }
    let start = out.len();
    loop {
        match chars.next().ok_or("unmatched [")? {
            ']' if out.len() > start => break,
            '[' if chars.as_str().starts_with(['.', '=']) && chars.as_str().contains("]]") => {
                return Err("[.x.] and [=x=] are not supported; write the character itself".into());
            }
            '[' if chars.as_str().starts_with(':') => {
                let (name, rest) = chars.as_str()[1..].split_once(":]").ok_or("unmatched [:")?;
                out.push_str(class(name).ok_or("invalid character class name")?);
                *chars = rest.chars();
            }
            first => {
                out.push_str(&literal(first));
                if chars.as_str().starts_with('-') && !chars.as_str().starts_with("-]") {
                    out.push('-');
                    out.extend(chars.nth(1).map(literal));
                }
            }
        }
    }
    out.push(']');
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
