//! From the words for a quantity to the value of one slot, and from that to its JSON.

use alloc::format;
use alloc::string::ToString;
use alloc::vec::Vec;

use serde_json::Value;

use super::exchange::Exchange;
use super::nature::{Slot, has_any};
use super::quantities::{Facet, Resolver, Want};
use crate::spoken::{DAY, Date, Meaning, Mention, Text, parse_time};

impl<'a> Resolver<'a> {
    /// What the model wrote, which may be the user's own words.
    pub(super) fn read(&self, value: &Value, facet: Facet) -> Option<f64> {
        let Some(text) = value.as_str() else { return value.as_f64() };
        let exact = match facet {
            Facet::Day => text.get(..10).and_then(Date::parse).map(|date| date.0),
            _ => [text.get(11..16), text.get(..5), Some(text)]
                .into_iter()
                .flatten()
                .find_map(parse_time)
                .filter(|_| !text.ends_with(['m', 'M'])),
        };
        let spoken = || {
            let text = Text::read_in(text, self.exchange.request.language, self.exchange.now.as_ref());
            text.mentions.iter().find_map(|mention| match (facet, mention.meaning) {
                (Facet::Day, Meaning::Date { date, .. }) => Some(date.0),
                (Facet::Clock, Meaning::Time { minute, .. }) => Some(minute),
                _ => None,
            })
        };
        exact.or_else(spoken).map(f64::from)
    }

    /// What a mention of `text` would be for a slot, the likeliest first.
    pub(super) fn values(&self, text: &Text, mention: usize, wants: &[Want<'a>], at: usize) -> Vec<f64> {
        let (Want { slot, facet, .. }, Mention { meaning, words, .. }) = (&wants[at], &text.mentions[mention]);
        let is_named = |name: &str| slot.name.rsplit(' ').next() == Some(name);
        let takes_clock =
            is_named("hour") || is_named("minute") && self.slots.iter().any(|it| it.name.ends_with("hour"));
        let is_within = |wanted: fn(&Meaning) -> bool| {
            text.mentions.iter().any(|it| wanted(&it.meaning) && !it.is_weak && it.words.contains(&words.start))
        };
        let moved = |base: Option<f64>, seconds: f64| match facet {
            Facet::Clock if seconds % 86_400.0 != 0.0 => {
                base.map(|base| f64::from(((base + seconds / 60.0) as i32).rem_euclid(DAY)))
            }
            Facet::Day if seconds % 86_400.0 == 0.0 => {
                base.and_then(|base| Date(base as i32).plus((seconds / 86_400.0) as i32)).map(|date| date.0.into())
            }
            _ => None,
        };
        let all = |values: &[Option<i32>]| values.iter().flatten().map(|value| f64::from(*value)).collect();
        match (facet, *meaning) {
            (Facet::Day, Meaning::Date { date, other }) => all(&[Some(date.0), other.map(|other| other.0)]),
            (Facet::Clock, Meaning::Time { minute, other }) => all(&[Some(minute), other]),
            (Facet::Day | Facet::Clock, Meaning::Shift(seconds)) => {
                moved(self.last_said(*facet), seconds).into_iter().collect()
            }
            // The end of something that has a start and a length.
            (Facet::Day | Facet::Clock, Meaning::Duration(seconds)) => {
                let start = wants[..at].iter().rfind(|it| it.facet == *facet).and_then(|start| start.settled);
                moved(start, seconds).into_iter().collect()
            }
            (Facet::Amount, Meaning::Time { minute, other }) if is_named("hour") => {
                all(&[Some(minute / 60), other.map(|it| it / 60)])
            }
            (Facet::Amount, Meaning::Time { minute, .. }) if takes_clock => all(&[Some(minute % 60)]),
            (Facet::Amount, Meaning::Date { date, .. }) => all(&[["year", "month", "day"]
                .into_iter()
                .zip(date.parts())
                .find(|(name, _)| is_named(name))
                .map(|(_, part)| part)]),
            (Facet::Amount, Meaning::Duration(seconds)) => match slot.unit() {
                Some(unit) => [seconds / unit].into(),
                None => [60.0, 1.0, 3600.0, 86_400.0].map(|unit| seconds / unit).into(),
            },
            (Facet::Amount, Meaning::Number(_))
                if slot.unit().is_some()
                    && is_within(|it| matches!(it, Meaning::Duration(_)))
                    && !self.takes_parts() =>
            {
                Vec::new()
            }
            (Facet::Amount, Meaning::Number(_))
                if takes_clock && is_within(|it| matches!(it, Meaning::Time { .. })) =>
            {
                Vec::new()
            }
            (Facet::Amount, Meaning::Number(value)) if has_any(&slot.name, "cents") => {
                [libm::round(value * 100.0), value].into()
            }
            (Facet::Amount, Meaning::Number(value)) => {
                [value].into_iter().chain(text.gap(words.end).contains('%').then_some(value / 100.0)).collect()
            }
            (Facet::Amount, Meaning::Difference(value)) => {
                let found = self.exchange.found.iter().flat_map(|result| &result.mentions);
                let bases =
                    found.filter_map(|it| if let Meaning::Number(base) = it.meaning { Some(base) } else { None });
                [0.0].into_iter().chain(bases).flat_map(|base| [base + value, base - value]).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether the call has a length in several units, as hours and minutes.
    pub(super) fn takes_parts(&self) -> bool {
        self.slots.iter().filter_map(Slot::unit).reduce(|one, other| if one == other { one } else { 0.0 }) == Some(0.0)
    }

    /// The day or time that "after that" speaks of.
    fn last_said(&self, facet: Facet) -> Option<f64> {
        let only = |text: &Text| {
            let mut values = text.mentions.iter().filter(|it| !it.is_weak).filter_map(|it| match (facet, it.meaning) {
                (Facet::Day, Meaning::Date { date, .. }) => Some(date.0),
                (Facet::Clock, Meaning::Time { minute, .. }) => Some(minute),
                _ => None,
            });
            values.next().map(|first| values.all(|other| other == first).then_some(f64::from(first)))
        };
        let Exchange { request, found, .. } = self.exchange;
        [request].into_iter().chain(found).chain(self.exchange.earlier()).find_map(only)?
    }

    /// In the form that the schema asks for, or else in the model's.
    pub(super) fn written(&self, slot: &Slot, [day, clock, amount]: [Option<f64>; 3]) -> Value {
        if let Some(amount) = amount {
            let is_whole = amount == libm::trunc(amount) && amount.abs() < 9e15;
            return if slot.value.as_f64() == Some(amount) {
                slot.value.clone()
            } else if is_whole {
                (amount as i64).into()
            } else {
                amount.into()
            };
        }
        let (date, own) = (day.map(|day| Date(day as i32)), slot.text());
        let Some(minute) = clock.map(|minute| minute as i32) else { return date.map(|date| date.to_string()).into() };
        let Exchange { request, found, now, .. } = self.exchange;
        if date.is_some()
            && [request].into_iter().chain(found).any(|text| text.source().contains(own))
            && Date::parse(own.get(..10).unwrap_or_default()) == date
        {
            return slot.value.clone();
        }
        let own_clock = own.get(if date.is_some() { 11 } else { 0 }..).unwrap_or_default();
        let own_offset = own_clock.find(['Z', '+', '-']).map(|at| &own_clock[at..]);
        let is_formal = matches!(slot.keyword("format").as_str(), Some("time" | "date-time"));
        let local = now.as_ref().map(|now| {
            let then = now.zone.as_deref().zip(date).and_then(|(zone, date)| (self.offset_at)(zone, date, minute));
            then.unwrap_or_else(|| now.offset.clone())
        });
        let offset =
            if is_formal || own_offset.is_some() { local.as_deref().or(own_offset).unwrap_or("Z") } else { "" };
        let seconds =
            if is_formal || own_clock.trim_end_matches(own_offset.unwrap_or_default()).matches(':').count() == 2 {
                ":00"
            } else {
                ""
            };
        let date =
            date.map(|date| format!("{date}{}", if own.get(10..11) == Some(" ") && !is_formal { ' ' } else { 'T' }));
        format!("{}{:02}:{:02}{seconds}{offset}", date.unwrap_or_default(), minute / 60, minute % 60).into()
    }
}
