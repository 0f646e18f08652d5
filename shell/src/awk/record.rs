//! `$0` and its fields. It is split only as far as is asked for, and joined again only when it is needed whole.

use super::number;
use super::splitter::{Spans, Splitter, take_field, unquote};
use super::text::Text;
use super::value::Value;
use crate::Stop;
use crate::conversion::Conversion;
use crate::memory::{self, Tally};
use crate::meter::Meter;
use crate::prelude::*;

/// A record is copied faster than it is allocated, so it is shared only after so many copies.
const MOST_COPIES: usize = 3;

pub(super) struct Record<'a> {
    meter: &'a Meter,
    text: Vec<u8>,
    /// `text` as a value, so that a loop over its characters does not copy it at each turn.
    shared: Option<Text>,
    copies: usize,
    spans: Spans,
    /// The spans are those of a CSV.
    has_quotes: bool,
    /// The fields that have been assigned. The others are unset here.
    assigned: Vec<Value>,
    /// `text` lacks those assignments.
    is_stale: bool,
    splitter: Splitter,
    /// A change of `FS` applies from the next record on.
    pub(super) next_splitter: Option<Splitter>,
    /// `OFS` and `CONVFMT`.
    pub(super) separator: Text,
    pub(super) fraction: Conversion,
    spare: Vec<u8>,
    tally: Tally,
}

impl<'a> Record<'a> {
    pub(super) fn new(meter: &'a Meter) -> Self {
        Self {
            meter,
            text: Vec::new(),
            shared: None,
            copies: 0,
            spans: Spans::default(),
            has_quotes: false,
            assigned: Vec::new(),
            is_stale: false,
            splitter: Splitter::Blanks,
            next_splitter: None,
            separator: Text::new(b" "),
            fraction: number::usual_fraction(),
            spare: Vec::new(),
            tally: Tally::default(),
        }
    }

    #[inline]
    pub(super) fn set(&mut self, text: &[u8]) -> Result<(), Stop> {
        self.tally.cover(text.len())?;
        self.text.clear();
        self.text.extend_from_slice(text);
        (self.shared, self.copies) = (None, 0);
        self.spans.restart();
        self.assigned.clear();
        if self.next_splitter.is_some() {
            self.splitter = self.next_splitter.take().unwrap_or(Splitter::Blanks);
        }
        (self.is_stale, self.has_quotes) = (false, matches!(self.splitter, Splitter::Csv));
        self.meter.work(text.len())
    }

    #[inline]
    pub(super) fn whole(&mut self) -> Result<&[u8], Stop> {
        if self.is_stale {
            self.join()?;
        }
        Ok(&self.text)
    }

    pub(super) fn count(&mut self) -> Result<usize, Stop> {
        self.split(usize::MAX).map(|()| self.spans.list.len())
    }

    /// Sets `value` to a field, or to the record for 0.
    #[inline]
    pub(super) fn get(&mut self, number: usize, value: &mut Value) -> Result<(), Stop> {
        let Some(index) = number.checked_sub(1) else { return self.get_whole(value) };
        if number > self.spans.list.len() {
            self.split(number)?;
        }
        match (self.assigned.get(index), self.spans.list.get(index)) {
            (None | Some(Value::Unset), Some(span)) => take_field(&self.text[span.clone()], self.has_quotes, value),
            (Some(assigned), _) => *value = assigned.clone(),
            (None, None) => value.set_input(b""),
        }
        Ok(())
    }

    fn get_whole(&mut self, value: &mut Value) -> Result<(), Stop> {
        self.whole()?;
        if self.copies < MOST_COPIES {
            self.copies += 1;
            value.set_input(&self.text);
        } else {
            *value = Value::Input(self.shared.get_or_insert_with(|| Text::new(&self.text)).clone());
        }
        Ok(())
    }

    /// Fields count from 1.
    pub(super) fn assign(&mut self, number: usize, value: Value) -> Result<(), Stop> {
        let count = self.count()?;
        self.resize(count.max(number))?;
        self.assigned[number - 1] = if let Value::Unset = value { Value::text("") } else { value };
        Ok(())
    }

    pub(super) fn resize(&mut self, count: usize) -> Result<(), Stop> {
        let old_count = self.count()?;
        self.tally.cover(count.saturating_mul(size_of::<Value>()).saturating_add(self.text.len()))?;
        self.meter.work(count.saturating_sub(self.assigned.len()) << 4)?;
        (old_count..count).try_for_each(|_| self.spans.push(0..0))?;
        self.spans.list.truncate(count);
        self.spans.finish();
        self.assigned.resize(count, Value::Unset);
        (self.is_stale, self.shared) = (true, None);
        Ok(())
    }

    fn split(&mut self, wanted: usize) -> Result<(), Stop> {
        self.splitter.split(&self.text, wanted, &mut self.spans, self.meter)
    }

    fn join(&mut self) -> Result<(), Stop> {
        let joined = &mut self.spare;
        joined.clear();
        for (index, (span, assigned)) in self.spans.list.iter_mut().zip(&self.assigned).enumerate() {
            joined.extend_from_slice(if index > 0 { &self.separator } else { b"" });
            let start = joined.len();
            match assigned {
                Value::Unset if self.has_quotes => unquote(&self.text[span.clone()], joined),
                Value::Unset => joined.extend_from_slice(&self.text[span.clone()]),
                Value::Number(value) => number::write(*value, &self.fraction, joined),
                _ => joined.extend_from_slice(assigned.bytes()),
            }
            *span = start..joined.len();
            memory::check_growth(joined)?;
        }
        core::mem::swap(&mut self.text, joined);
        (self.is_stale, self.has_quotes) = (false, false);
        self.tally.cover(self.text.len())?;
        self.meter.work(self.text.len() + size_of_val(&self.assigned[..]))
    }
}
