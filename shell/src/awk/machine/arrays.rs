//! The order of an array's elements.

use core::cmp::Ordering;

use super::strings::lowered;
use super::{Machine, lacking};
use crate::awk::code::Slot;
use crate::awk::special::PROCINFO;
use crate::awk::table::{Key, Table};
use crate::awk::text::Text;
use crate::awk::value::Value;
use crate::memory::{Held, Lease};
use crate::prelude::*;
use crate::run::Result;

/// One of gawk's, such as `@val_num_desc`.
struct Order {
    by_key: bool,
    kind: Kind,
    descends: bool,
}

enum Kind {
    Number,
    Text,
    /// Numbers, and then texts.
    Type,
}

/// What an element is sorted by, in the order in which that counts.
#[derive(Clone)]
struct Ranked<'a> {
    class: u8,
    number: f64,
    text: Text,
    name: Text,
    key: Key,
    value: &'a Value,
}

impl Order {
    /// There is none for `@unsorted`.
    fn named(name: &[u8]) -> Result<Option<Self>> {
        let words: Vec<_> = name.splitn(4, |byte| *byte == b'_').collect();
        let unknown = || lacking("an order is one such as @val_num_desc or @ind_str_asc; a function is not supported");
        let (by_key, kind, descends) = match words[..] {
            [b"" | b"@unsorted"] => return Ok(None),
            [by @ (b"@ind" | b"@val"), kind, way @ (b"asc" | b"desc")] => (by == b"@ind", kind, way == b"desc"),
            _ => return Err(unknown()),
        };
        let kind = match kind {
            b"num" => Kind::Number,
            b"str" => Kind::Text,
            b"type" if !by_key => Kind::Type,
            _ => return Err(unknown()),
        };
        Ok(Some(Self { by_key, kind, descends }))
    }
}

impl Machine<'_, '_> {
    /// The keys for a loop, from its last to its first.
    pub(super) fn keys(&self, array: Slot) -> Result<Held<Vec<Key>>> {
        let order = self.table(PROCINFO)?.get(&Key::named("sorted_in")).map(|name| self.text_of(name));
        let (order, table) = (Order::named(&order.unwrap_or(Text::EMPTY))?, self.table(array)?);
        let lease = Lease::of((table.len() + 4) * size_of::<Key>())?;
        self.charge(table.len() * size_of::<Key>());
        let mut keys: Vec<_> = match &order {
            Some(order) => self.ranked(&table, order)?.value.into_iter().map(|ranked| ranked.key).collect(),
            None => table.entries().map(|(key, _)| key).collect(),
        };
        // Programs count on this, as gawk does it for small numbers.
        let integer = |key: &Key| if let Key::Integer(integer) = key { Some(*integer) } else { None };
        if order.is_none() && keys.iter().all(|key| integer(key).is_some()) && !keys.is_sorted_by_key(integer) {
            self.meter.sort(&mut keys, |_| 4, |left, right| integer(left).cmp(&integer(right)))?;
        }
        keys.reverse();
        Ok(Held { value: keys, lease })
    }

    /// `asort`, and `asorti` if it takes the `keys`.
    pub(super) fn sort(&self, keys: bool, source: Slot, target: Option<Slot>, order: Option<Slot>) -> Result<f64> {
        let usual = Order { by_key: keys, kind: if keys { Kind::Text } else { Kind::Type }, descends: false };
        let order = order.map_or(Ok(None), |order| Order::named(&self.text(order)))?.unwrap_or(usual);
        let table = self.table(source)?;
        let take = |ranked: &Ranked<'_>| match ranked.value {
            _ if keys => Ok(Value::Text(ranked.name.clone())),
            Value::Array(_) => Err(lacking("asort of an array of arrays is not supported; use asorti")),
            value => Ok(value.clone()),
        };
        let values = self.ranked(&table, &order)?.iter().map(take).collect::<Result<Vec<_>>>()?;
        drop(table);
        self.table(target.unwrap_or(source))?.make_list(values.len())?.clone_from_slice(&values);
        Ok(values.len() as f64)
    }

    fn ranked<'t>(&self, table: &'t Table, order: &Order) -> Result<Held<Vec<Ranked<'t>>>> {
        let (lease, mut all) = (Lease::of(table.len() * size_of::<Ranked<'_>>())?, Vec::with_capacity(table.len()));
        for (key, value) in table.entries() {
            let name = key.text();
            let subject = if order.by_key { &Value::Text(name.clone()) } else { value };
            self.meter.work(64 + subject.bytes().len())?;
            let (class, number) = match (&order.kind, subject) {
                (_, Value::Array(_)) => (2, None),
                (Kind::Number, _) => (0, Some(subject.number())),
                (Kind::Text, _) => (0, None),
                (Kind::Type, _) => subject.numeric().map_or((1, None), |number| (0, Some(number))),
            };
            let text = match subject {
                Value::Number(_) if number.is_some() => Text::EMPTY,
                _ if self.settings.ignores_case => lowered(&self.text_of(subject)),
                _ => self.text_of(subject),
            };
            all.push(Ranked { class, number: number.unwrap_or(0.0), text, name, key, value });
        }
        let compare = |left: &Ranked<'_>, right: &Ranked<'_>| {
            let by_number = left.number.partial_cmp(&right.number).unwrap_or(Ordering::Equal);
            let by_texts = || left.text.cmp(&right.text).then_with(|| left.name.cmp(&right.name));
            let ascending = left.class.cmp(&right.class).then(by_number).then_with(by_texts);
            if order.descends { ascending.reverse() } else { ascending }
        };
        self.meter.sort(&mut all, |ranked| 16 + ranked.text.len() + ranked.name.len(), compare)?;
        Ok(Held { value: all, lease })
    }
}
