//! JSON as real servers write it, which a strict parser would refuse as a whole for one odd value.

/// Below the parser's own limit, and far above any sound message.
const MAX_DEPTH: usize = 100;
const LARGEST: &str = "1.7976931348623157e308";

/// Mends bad UTF-8, a byte-order mark, half of a surrogate pair as JavaScript's `slice` leaves it, and
/// the infinities and `NaN` of Python. Whatever is nested too deeply becomes `{}`.
pub(super) fn repaired(json: &[u8]) -> String {
    let text = String::from_utf8_lossy(json);
    let (mut rest, mut mended, mut depth) = (text.trim_start_matches('\u{feff}'), String::new(), 0_usize);
    while let Some(first) = rest.chars().next() {
        let is_word = |letter: char| letter.is_ascii_alphanumeric() || "+-.".contains(letter);
        let length = match first {
            '"' => string_length(rest),
            _ if is_word(first) => rest.find(|letter| !is_word(letter)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let token;
        (token, rest) = rest.split_at(length);
        depth += usize::from("[{".contains(first));
        match first {
            '[' | '{' if depth == MAX_DEPTH + 1 => mended.push_str("{}"),
            _ if depth > MAX_DEPTH => {}
            '"' => push_string(&mut mended, token),
            _ => match token.parse::<f64>() {
                Ok(number) if number.is_nan() => mended.push_str("null"),
                Ok(number) if number.is_infinite() => mended.extend([if number < 0.0 { "-" } else { "" }, LARGEST]),
                _ => mended.push_str(token),
            },
        }
        depth = depth.saturating_sub(usize::from("]}".contains(first)));
    }
    mended
}

/// Of the string that `json` starts with, with its quotes.
fn string_length(json: &str) -> usize {
    let mut escaped = false;
    let end = json.bytes().skip(1).position(|byte| {
        let ends = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        ends
    });
    end.map_or(json.len(), |end| end + 2)
}

fn push_string(mended: &mut String, mut string: &str) {
    let unit = |text: &str, at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    while let Some(first) = string.chars().next() {
        let (length, is_sound) = match (unit(string, 0), unit(string, 6)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (12, true),
            (Some(0xd800..0xe000), _) => (6, false),
            _ if string.starts_with("\\\\") => (2, true),
            _ => (first.len_utf8(), true),
        };
        mended.push_str(if is_sound { &string[..length] } else { "\u{fffd}" });
        string = &string[length..];
    }
}
