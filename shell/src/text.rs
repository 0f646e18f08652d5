//! Bytes as words, and backslash escapes.

use alloc::borrow::Cow;

use crate::prelude::*;

/// In a word, a byte that is not UTF-8 stands as this plus its value, so that none is lost.
const RAW_BYTE: u32 = 0x10_ff00;
/// Every such character starts with this byte.
const RAW_LEAD: u8 = 0xf4;

pub(crate) fn decode(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    let raw = |byte: &u8| char::from_u32(RAW_BYTE + u32::from(*byte));
    for chunk in bytes.utf8_chunks() {
        if chunk.valid().as_bytes().contains(&RAW_LEAD) {
            for c in chunk.valid().chars() {
                match raw_byte(c) {
                    Some(_) => text.extend(c.encode_utf8(&mut [0; 4]).as_bytes().iter().filter_map(raw)),
                    None => text.push(c),
                }
            }
        } else {
            text.push_str(chunk.valid());
        }
        text.extend(chunk.invalid().iter().filter_map(raw));
    }
    text
}

pub(crate) fn encode(text: &str) -> Cow<'_, [u8]> {
    if !text.as_bytes().contains(&RAW_LEAD) {
        return text.as_bytes().into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for c in text.chars() {
        match raw_byte(c) {
            Some(byte) => bytes.push(byte),
            None => push_char(&mut bytes, c),
        }
    }
    bytes.into()
}

fn raw_byte(c: char) -> Option<u8> {
    u8::try_from(u32::from(c).checked_sub(RAW_BYTE)?).ok().filter(|byte| !byte.is_ascii())
}

pub(crate) fn push_char(bytes: &mut Vec<u8>, c: char) {
    bytes.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
}

/// The character that `bytes` start with, if it is valid.
pub(crate) fn first_char(bytes: &[u8]) -> Option<char> {
    bytes[..bytes.len().min(4)].utf8_chunks().next()?.valid().chars().next()
}

/// The length of the first character. A byte that is not UTF-8 counts as one.
#[inline]
pub(crate) fn char_length(bytes: &[u8]) -> usize {
    if bytes.first().is_none_or(u8::is_ascii) { 1 } else { first_char(bytes).map_or(1, char::len_utf8) }
}

/// The start of `text`, to quote in a message.
pub(crate) fn excerpt(text: &str) -> String {
    const LENGTH: usize = 80;
    if text.len() <= LENGTH { text.into() } else { format!("{}...", &text[..text.floor_char_boundary(LENGTH)]) }
}

pub(crate) fn is_name(text: &str) -> bool {
    !text.is_empty() && name_length(text) == text.len()
}

/// The length of the variable's name that `text` starts with.
pub(crate) fn name_length(text: &str) -> usize {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return 0;
    }
    text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count()
}

/// Where backslash escapes are read. They differ in octal numbers, quotes and `\c`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Escapes {
    Echo,
    /// An argument of `printf %b`.
    Argument,
    /// The format of `printf`, and `$'…'`.
    Format,
}

/// Appends `text` with its escapes replaced, and says whether `\c` ended it.
pub(crate) fn unescape(mut text: &[u8], style: Escapes, out: &mut Vec<u8>) -> bool {
    while let Some(&byte) = text.split_off_first() {
        match byte {
            b'\\' if style != Escapes::Format && text.starts_with(b"c") => return true,
            b'\\' => unescape_one(&mut text, style, out),
            _ => out.push(byte),
        }
    }
    false
}

/// Takes the escape that follows a backslash. One that is unknown keeps its backslash.
pub(crate) fn unescape_one(text: &mut &[u8], style: Escapes, out: &mut Vec<u8>) {
    let (&[letter, ref rest @ ..], format) = (*text, style == Escapes::Format) else { return out.push(b'\\') };
    let hexadecimal = rest.first().is_some_and(u8::is_ascii_hexdigit);
    let (rest, radix, most) = match letter {
        b'0' if !format => (rest, 8, 3),
        b'0'..=b'7' if style != Escapes::Echo => (*text, 8, 3),
        b'x' if hexadecimal => (rest, 16, 2),
        b'u' if hexadecimal => (rest, 16, 4),
        b'U' if hexadecimal => (rest, 16, 8),
        _ => {
            let quote = (format && b"'\"?".contains(&letter)).then_some(letter);
            let known = control_character(letter).or(b"eE".contains(&letter).then_some(0x1b)).or(quote);
            known.inspect(|_| *text = rest);
            return out.push(known.unwrap_or(b'\\'));
        }
    };
    let digits = rest.iter().take(most).map_while(|digit| char::from(*digit).to_digit(radix));
    let (length, value) = digits.fold((0, 0), |(length, value), digit| (length + 1, value * radix + digit));
    *text = &rest[length..];
    match letter {
        b'u' | b'U' => push_char(out, char::from_u32(value).unwrap_or(char::REPLACEMENT_CHARACTER)),
        _ => out.push(value as u8),
    }
}

/// What `\n` and its like stand for.
pub(crate) fn control_character(letter: u8) -> Option<u8> {
    b"abfnrtv\\".iter().position(|known| *known == letter).map(|index| b"\x07\x08\x0c\n\r\t\x0b\\"[index])
}

/// The byte that awk reads for what follows a backslash, and the length of that.
pub(crate) fn awk_escape(text: &[u8]) -> Option<(u8, usize)> {
    let (skipped, radix, most) = match *text.first()? {
        b'0'..=b'7' => (0, 8, 3),
        b'x' => (1, 16, 2),
        letter => {
            return control_character(letter).or(b"\"/".contains(&letter).then_some(letter)).map(|byte| (byte, 1));
        }
    };
    let digits = text[skipped..].iter().take(most).map_while(|digit| char::from(*digit).to_digit(radix));
    let (length, value) = digits.fold((0, 0), |(length, value), digit| (length + 1, value * radix + digit));
    (length > 0).then_some((value as u8, skipped + length))
}

/// The test of a class such as `[:alpha:]`.
pub(crate) fn character_class(name: &str) -> Option<fn(char) -> bool> {
    Some(match name {
        "alnum" => char::is_alphanumeric,
        "alpha" => char::is_alphabetic,
        "blank" => |c| c == ' ' || c == '\t',
        "cntrl" => char::is_control,
        "digit" => |c| c.is_ascii_digit(),
        "graph" => |c| !c.is_control() && !c.is_whitespace(),
        "lower" => char::is_lowercase,
        "print" => |c| !c.is_control(),
        "punct" => |c| !c.is_control() && !c.is_whitespace() && !c.is_alphanumeric(),
        "space" => char::is_whitespace,
        "upper" => char::is_uppercase,
        "xdigit" => |c| c.is_ascii_hexdigit(),
        _ => return None,
    })
}

/// Takes the bytes at the start of `bytes` that are `wanted`.
pub(crate) fn take_while<'a>(bytes: &mut &'a [u8], wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
    bytes.split_off(..bytes.iter().take_while(|byte| wanted(byte)).count()).unwrap_or_default()
}

/// A letter whose other case is several letters stays as it is.
pub(crate) fn change_case(c: char, upper: bool) -> char {
    let (mut raised, mut lowered) = (c.to_uppercase(), c.to_lowercase());
    let changed: &mut dyn ExactSizeIterator<Item = char> = if upper { &mut raised } else { &mut lowered };
    changed.next().filter(|_| changed.len() == 0).unwrap_or(c)
}
