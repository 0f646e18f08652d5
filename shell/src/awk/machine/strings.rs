//! The functions of texts. They count characters, and a byte that is not UTF-8 as one.

use memchr::{memchr, memmem};

use super::Machine;
use crate::awk::code::Slot;
use crate::awk::text::{Text, count_chars, span_of_chars};
use crate::awk::value::Value;
use crate::prelude::*;
use crate::text::{change_case, push_char};

impl Machine<'_, '_> {
    pub(super) fn length(&self, slot: Slot) -> usize {
        match self.slot(slot) {
            Value::Array(array) => array.borrow().len(),
            Value::Text(text) | Value::Input(text) if text.has_only_ascii() => text.len(),
            _ => count_chars(&self.text(slot)),
        }
    }

    pub(super) fn substr(&mut self, to: Slot, text: Slot, start: Slot, length: Option<Slot>) {
        let text = self.text_of(self.slot(text));
        let skipped = (self.number(start) as usize).saturating_sub(1);
        let taken = length.map_or(usize::MAX, |length| self.number(length) as usize);
        let is_ascii = text.has_only_ascii();
        let span =
            |bytes: &[u8], count: usize| if is_ascii { count.min(bytes.len()) } else { span_of_chars(bytes, count) };
        let rest = &text[span(&text, skipped)..];
        let part = &rest[..span(rest, taken)];
        self.charge(if is_ascii { part.len() } else { text.len() });
        self.slot_mut(to).set_text(part);
    }

    pub(super) fn index(&self, text: Slot, part: Slot) -> usize {
        let read = |slot| if self.settings.ignores_case { lowered(&self.text(slot)) } else { self.text(slot) };
        let text = read(text);
        let found = match &*read(part) {
            [byte] => memchr(*byte, &text),
            part => memmem::find(&text, part),
        };
        found.map_or(0, |at| 1 + count_chars(&text[..at]))
    }
}

pub(super) fn lowered(text: &[u8]) -> Text {
    let mut bytes = Vec::new();
    write_in_case(text, false, &mut bytes);
    Text::new(&bytes)
}

pub(super) fn write_in_case(text: &[u8], upper: bool, out: &mut Vec<u8>) {
    if text.is_ascii() {
        return out
            .extend(text.iter().map(|byte| if upper { byte.to_ascii_uppercase() } else { byte.to_ascii_lowercase() }));
    }
    for chunk in text.utf8_chunks() {
        chunk.valid().chars().for_each(|c| push_char(out, change_case(c, upper)));
        out.extend_from_slice(chunk.invalid());
    }
}
