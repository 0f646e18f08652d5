//! The words and signs of a program.

use crate::awk::number;
use crate::prelude::*;
use crate::text::{awk_escape, encode, name_length};

/// Each comes before those that it starts with.
const SIGNS: &str =
    "**= ** ++ -- += -= *= /= %= ^= == != <= >= >> !~ && || + - * / % ^ = ! < > | ? : ~ $ , ; ( ) [ ] { }";
const KEYWORDS: &str = "BEGIN END BEGINFILE ENDFILE function func if else while do for in switch case default break \
    continue next nextfile exit return delete print printf getline";

#[derive(Clone, PartialEq)]
pub(super) enum Token<'a> {
    Number(f64),
    Text(Vec<u8>),
    Name(&'a str),
    /// A keyword, an operator or a newline.
    Sign(&'static str),
    End,
}

/// What comes before the next token.
pub(super) fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches([' ', '\t', '\r']);
        text = match text.strip_prefix("\\\n").or(text.strip_prefix("\\\r\n")) {
            Some(rest) => rest,
            None if text.starts_with('#') => return &text[text.find('\n').unwrap_or(text.len())..],
            None => return text,
        };
    }
}

/// The token that `text` starts with, and its length.
pub(super) fn token(text: &str) -> Result<(Token<'_>, usize), &'static str> {
    let sign = |sign: &'static str| (Token::Sign(sign), sign.len());
    Ok(match text.as_bytes() {
        [] => (Token::End, 0),
        [b'\n', ..] => sign("\n"),
        [b'"', ..] => {
            let length = quoted_length(&text[1..], false).ok_or("a string has no closing quote")?;
            (Token::Text(unescape(&text[1..=length])), length + 2)
        }
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let (value, length) = number::with_radix(text.as_bytes());
            (Token::Number(value), length)
        }
        [b'|', b'&', ..] => return Err("coprocesses are not supported; go through a file"),
        [b'@', ..] => return Err("@include, @load, @/.../ and indirect calls are not supported"),
        _ => match &text[..name_length(text)] {
            "" => SIGNS.split(' ').find(|sign| text.starts_with(sign)).map(sign).ok_or("unexpected character")?,
            name => KEYWORDS.split(' ').find(|keyword| *keyword == name).map_or((Token::Name(name), name.len()), sign),
        },
    })
}

/// The length of a string or a regular expression, up to the sign that closes it.
pub(super) fn quoted_length(text: &str, is_regex: bool) -> Option<usize> {
    let (text, mut at, mut in_set) = (text.as_bytes(), 0, false);
    loop {
        at += match text.get(at..)? {
            [] | [b'\n', ..] => return None,
            [b'\\', b'\r', b'\n', ..] => 3,
            [b'\\', ..] => 2,
            [b'"', ..] if !is_regex => return Some(at),
            [b'/', ..] if is_regex && !in_set => return Some(at),
            [b'[', b':', rest @ ..] if in_set => match rest.iter().position(|byte| !byte.is_ascii_alphabetic()) {
                Some(length) if rest[length..].starts_with(b":]") => length + 4,
                _ => 1,
            },
            [b'[', rest @ ..] if !in_set => {
                in_set = true;
                1 + [&b"^]"[..], b"]"].iter().find(|start| rest.starts_with(start)).map_or(0, |start| start.len())
            }
            [byte, ..] => {
                in_set &= *byte != b']';
                1
            }
        };
    }
}

/// An unknown escape keeps its backslash, as with mawk, so that `"\."` is a dot in a regular expression.
pub(in crate::awk) fn unescape(text: &str) -> Vec<u8> {
    let (text, mut bytes) = (encode(text), Vec::new());
    let mut rest = &text[..];
    while let Some(&byte) = rest.split_off_first() {
        let (byte, length) = match rest {
            _ if byte != b'\\' => (Some(byte), 0),
            [b'\n', ..] => (None, 1),
            [b'\r', b'\n', ..] => (None, 2),
            _ => awk_escape(rest).map_or((Some(byte), 0), |(byte, length)| (Some(byte), length)),
        };
        bytes.extend(byte);
        rest = &rest[length..];
    }
    bytes
}
