//! Values to and from JSON text.

use core::fmt::{self, Write};

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::value::{Array, Object, Value};
use crate::memory;
use crate::prelude::*;
use crate::text::excerpt;

#[derive(Clone, Default)]
pub(super) struct Style {
    /// One level of indentation. Without it, all is on one line.
    pub(super) indent: Option<String>,
    pub(super) sorted: bool,
    pub(super) ascii: bool,
}

impl Value {
    /// An error means that the text would not fit in the script's memory.
    pub(super) fn write(&self, out: &mut String, style: &Style, level: usize) -> fmt::Result {
        let new_line = |out: &mut String, level| {
            style
                .indent
                .iter()
                .for_each(|indent| out.extend(["\n"].into_iter().chain(core::iter::repeat_n(&**indent, level))));
            memory::fits(out.len()).map_err(|_| fmt::Error)
        };
        let (brackets, entries): (_, Box<dyn Iterator<Item = _>>) = match self {
            Self::Null => return out.write_str("null"),
            Self::Bool(value) => return write!(out, "{value}"),
            Self::Int(number) => return write!(out, "{number}"),
            Self::Float(number) => return write_float(*number, out),
            Self::Text(text) => return write_text(text, style.ascii, out),
            Self::Array(items) => (['[', ']'], Box::new(items.iter().map(|item| (None, item)))),
            Self::Object(object) if style.sorted => {
                (['{', '}'], Box::new(object.sorted().into_iter().map(|(key, value)| (Some(key), value))))
            }
            Self::Object(object) => (['{', '}'], Box::new(object.iter().map(|(key, value)| (Some(key), value)))),
        };
        out.push(brackets[0]);
        let mut any = false;
        for (key, value) in entries {
            out.extend(core::mem::replace(&mut any, true).then_some(','));
            new_line(out, level + 1)?;
            if let Some(key) = key {
                write_text(key, style.ascii, out)?;
                out.push_str(if style.indent.is_some() { ": " } else { ":" });
            }
            value.write(out, style, level + 1)?;
        }
        if any {
            new_line(out, level)?;
        }
        out.write_char(brackets[1])
    }

    pub(super) fn to_json(&self) -> String {
        let mut json = String::new();
        self.write(&mut json, &Style::default(), 0).unwrap_or_else(|_| memory::overdraw());
        json
    }

    /// Its kind and its start, for a message.
    pub(super) fn described(&self) -> String {
        format!("{} ({})", self.kind(), excerpt(&self.to_json()))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&excerpt(&self.to_json()))
    }
}

/// The shortest digits that read back the same, with an exponent where jq has one.
fn write_float(number: f64, out: &mut String) -> fmt::Result {
    let number = number.clamp(f64::MIN, f64::MAX);
    let scientific = format!("{number:e}");
    let Some((digits, Ok(exponent))) =
        scientific.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>()))
    else {
        return out.write_str("null");
    };
    match (-4..15 + digits.bytes().filter(u8::is_ascii_digit).count() as i32).contains(&exponent) {
        true => write!(out, "{number}"),
        false => write!(out, "{digits}e{exponent:+03}"),
    }
}

fn write_text(mut text: &str, ascii: bool, out: &mut String) -> fmt::Result {
    out.push('"');
    while let Some(at) =
        text.bytes().position(|byte| byte.is_ascii_control() || b"\"\\".contains(&byte) || (ascii && !byte.is_ascii()))
    {
        let mut rest = text[at..].chars();
        out.push_str(&text[..at]);
        let c = rest.next().unwrap_or_default();
        match "\"\\\x08\x0c\n\r\t".find(c) {
            Some(index) => out.extend(["\\", &r#""\bfnrt"#[index..=index]]),
            None => c.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(out, "\\u{unit:04x}"))?,
        }
        memory::fits(out.len()).map_err(|_| fmt::Error)?;
        text = rest.as_str();
    }
    out.extend([text, "\""]);
    Ok(())
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match memory::is_overdrawn() {
            true => Err(D::Error::custom("it is too large")),
            false => deserializer.deserialize_any(AnyValue),
        }
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Int(number))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.try_into().map_or(Value::Float(number as f64), Value::Int))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut array = Array::default();
        while let Some(item) = items.next_element()? {
            array.push(item);
        }
        Ok(Value::Array(Rc::new(array)))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut object = Object::default();
        while let Some((key, value)) = entries.next_entry::<String, _>()? {
            object.insert(key.into(), value);
        }
        Ok(Value::Object(Rc::new(object)))
    }
}
