//! `printf` and `sprintf`.

use core::ops::Range;

use super::{Machine, failure, lacking};
use crate::awk::code::Slot;
use crate::awk::number;
use crate::awk::text::{count_chars, span_of_chars};
use crate::conversion::Conversion;
use crate::memory;
use crate::prelude::*;
use crate::run::Result;
use crate::text::take_while;

impl Machine<'_, '_> {
    /// The first of the `arguments` is the format. `converted` is told where each of the others has gone.
    pub(super) fn format(
        &self,
        arguments: &[Slot],
        out: &mut Vec<u8>,
        mut converted: impl FnMut(Range<usize>),
    ) -> Result<()> {
        let (format, mut values) = (self.text(arguments[0]), arguments[1..].iter().copied());
        let mut rest = &format[..];
        loop {
            out.extend_from_slice(take_while(&mut rest, |byte| *byte != b'%'));
            let (written, start) = (rest, out.len());
            if rest.split_off_first().is_none() {
                return Ok(());
            }
            let conversion = Conversion::parse(&mut rest, || values.next().map_or(0, |slot| self.number(slot) as i64));
            match conversion.letter {
                b'%' => out.push(b'%'),
                b'a' | b'A' | b'$' => return Err(lacking("%a and %1$s are not supported")),
                letter if matches!(letter, b's' | b'c') || number::is_conversion(letter) => {
                    let value = values.next().ok_or_else(|| failure("printf has too few values for its format"))?;
                    conversion.admit(start)?;
                    self.convert(&conversion, value, out)?;
                    memory::check_growth(out)?;
                    converted(start..out.len());
                }
                _ => out.extend_from_slice(&written[..written.len() - rest.len()]),
            }
        }
    }

    fn convert(&self, conversion: &Conversion, slot: Slot, out: &mut Vec<u8>) -> Result<()> {
        let value = self.scalar(slot)?;
        match conversion.letter {
            b'c' if value.numeric().is_some() => {
                let c = char::from_u32(self.number(slot) as u32).unwrap_or(char::REPLACEMENT_CHARACTER);
                conversion.text(c.encode_utf8(&mut [0; 4]).as_bytes(), 1, out);
            }
            letter @ (b's' | b'c') => {
                let (text, most) = (self.text(slot), if letter == b'c' { Some(1) } else { conversion.precision });
                let text = most.map_or(&text[..], |most| &text[..span_of_chars(&text, most)]);
                conversion.text(text, if conversion.width > 0 { count_chars(text) } else { 0 }, out);
            }
            _ => number::convert(self.number(slot), conversion, out),
        }
        Ok(())
    }
}
