//! `@csv` and its like.

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use jaq_core::ValT;
use jaq_core::native::Fun;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::strings::join;
use super::{Jq, array, simple, text, wrong};
use crate::jq::value::{Text, Value};
use crate::prelude::*;

const RESERVED_IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub(super) fn all() -> Vec<Fun<Jq>> {
    simple! {
        "@base64" => |_, input| BASE64_STANDARD.encode(text(&input.into_string())?.as_bytes()).into(),
        "@base64d" => |_, input| {
            let bytes = BASE64_STANDARD_NO_PAD.decode(text(&input)?.trim_end_matches('=')).or_else(|_| wrong(&input, "is not valid base64 data"))?;
            String::from_utf8_lossy(&bytes).into_owned().into()
        },
        "@uri" => |_, input| {
            let mut encoded = Text::from("");
            utf8_percent_encode(text(&input.into_string())?, RESERVED_IN_URI).for_each(|piece| encoded.push(piece));
            Value::Text(encoded)
        },
        "@html" => |_, input| escape(text(&input.into_string())?, "", &[('<', "&lt;"), ('>', "&gt;"), ('&', "&amp;"), ('\'', "&#39;"), ('"', "&quot;")]).into(),
        "@csv" => |_, input| array(&input).and_then(|_| join(input.clone(), ",", |cell| escape(cell, "\"", &[('"', "\"\"")])))?,
        "@tsv" => |_, input| {
            array(&input)?;
            join(input, "\t", |cell| escape(cell, "", &[('\t', r"\t"), ('\n', r"\n"), ('\r', r"\r"), ('\\', r"\\")]))?
        },
        "@sh" => |_, input| {
            let words = if let Value::Array(_) = input { input } else { Value::from_iter([input]) };
            join(words, " ", |word| escape(word, "'", &[('\'', r"'\''")]))?
        },
    }
}

fn escape(text: &str, quote: &str, escapes: &[(char, &str)]) -> String {
    let mut escaped = String::from(quote);
    for c in text.chars() {
        match escapes.iter().find(|(special, _)| *special == c) {
            Some(_) if crate::memory::fits(escaped.len()).is_err() => crate::memory::overdraw(),
            Some((_, escape)) => escaped.push_str(escape),
            None => escaped.push(c),
        }
    }
    escaped + quote
}
