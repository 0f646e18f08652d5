//! Days, by the calendar or from today.

use alloc::vec::Vec;

use super::calendar::{Date, Now};
use super::lexicon::{Kind, Language};
use super::numbers::Found;
use super::{Meaning, Text};

const DAY_SECONDS: i32 = 86_400;
const MONTH_SECONDS: i32 = 30 * DAY_SECONDS;
const YEAR_SECONDS: i32 = 365 * DAY_SECONDS;

/// `date`, moved by a length of time whose largest unit is `unit`. Months and years go by the calendar.
fn shifted(date: Date, seconds: f64, unit: i32) -> Option<Date> {
    let months = seconds / f64::from(unit) * if unit == YEAR_SECONDS { 12.0 } else { 1.0 };
    match unit >= MONTH_SECONDS && months == libm::trunc(months) {
        true => date.plus_months(months as i32),
        false => date.plus((seconds / f64::from(DAY_SECONDS)) as i32),
    }
}

impl Text {
    /// One that cannot be worked out without the time is [`Meaning::SomeDay`].
    pub(super) fn date(&self, at: usize, now: Option<&Now>) -> Found<Meaning> {
        self.in_digits(at, now).or_else(|| self.with_month(at, now)).or_else(|| {
            let (date, end) = self.counted(at, now).or_else(|| self.named(at, now))?;
            Some((date.map_or(Meaning::SomeDay, Meaning::date), end))
        })
    }

    /// "The 14th", which is the next such day.
    pub(super) fn bare_day(&self, at: usize, now: Option<&Now>) -> Found<Meaning> {
        let ((day, is_ordinal), end) = self.day_of_month(at)?;
        let is_dotted =
            self.language == Some(Language::German) && self.has_digits(at) && self.gap(end).starts_with('.');
        let is_latin = matches!(self.language, Some(Language::Spanish | Language::French));
        let today =
            now.filter(|_| is_ordinal || is_dotted || is_latin && at > 0 && self.is(at - 1, Kind::Article))?.date;
        let date = (0..=62).filter_map(|days| today.plus(days)).find(|date| date.parts()[2] == day)?;
        Some((Meaning::date(date), end))
    }

    /// `2033-05-12`, `12.5.2033`, `12/05/33`, and in German `12.5.`.
    fn in_digits(&self, at: usize, now: Option<&Now>) -> Found<Meaning> {
        let text = &self.words.get(at)?.text;
        if let Some(date) = text.get(..10).and_then(Date::parse) {
            return Some((Meaning::date(date), at + 1));
        }
        let numbers: Vec<i32> = text.split(['.', '/']).map(|part| part.parse().ok()).collect::<Option<_>>()?;
        let is_dotted = self.language == Some(Language::German) && self.gap(at + 1).starts_with('.');
        let (first, second, year) = match numbers[..] {
            [year @ 1000..=9999, month, day] => return Some((Meaning::date(Date::new(year, month, day)?), at + 1)),
            [first, second, year] => (first, second, Some(if year < 100 { year + 2000 } else { year })),
            [first, second] if is_dotted || text.contains('/') => (first, second, None),
            _ => return None,
        };
        let [day_first, month_first] =
            [(second, first), (first, second)].map(|(month, day)| on_day(year, month, day, now));
        let is_english = self.language.is_none_or(|language| language == Language::English) && text.contains('/');
        let region = now.and_then(|now| now.locale.as_deref()?.get(3..5));
        let meaning = match (day_first, month_first.filter(|_| is_english), region) {
            (_, Some(date), Some("US")) | (None, Some(date), _) => date,
            (Some(one), Some(other), None) if one != other => Meaning::SomeDay,
            (date, ..) => date?,
        };
        Some((meaning, at + 1))
    }

    /// "14 March 2033", "the twenty-first of November", "May 3rd, 2033", "12 de mayo de 2033".
    fn with_month(&self, at: usize, now: Option<&Now>) -> Found<Meaning> {
        let past_grammar = |at: usize| at + usize::from(self.is(at, Kind::Filler) || self.is(at, Kind::Article));
        let (month, day, end) = match self.value(at, Kind::Month) {
            Some(month) => {
                let next = at + 1 + usize::from(self.is(at + 1, Kind::Article));
                let ((day, _), end) = self.day_of_month(next).filter(|_| self.language == Some(Language::English))?;
                (month, day, end)
            }
            None => {
                let ((day, _), end) = self.day_of_month(at)?;
                (self.value(past_grammar(end), Kind::Month)?, day, past_grammar(end) + 1)
            }
        };
        let year = self.whole(past_grammar(end)).filter(|(year, _)| (1900..2200).contains(year));
        Some((on_day(year.map(|(year, _)| year as i32), month, day, now)?, year.map_or(end, |(_, end)| end)))
    }

    /// "Tomorrow", "on Friday", "Friday next week".
    fn named(&self, at: usize, now: Option<&Now>) -> Found<Option<Date>> {
        let today = now.map(|now| now.date);
        if let Some(days) = self.value(at, Kind::Day) {
            return Some((today.and_then(|today| today.plus(days)), at + 1));
        }
        let weekday = self.value(at, Kind::Weekday)?;
        // "Friday, the 12th of May" is one day.
        let next = at + 1 + usize::from(self.is(at + 1, Kind::Article));
        if let Some((Meaning::Date { date, .. }, end)) =
            self.in_digits(next, now).or_else(|| self.with_month(next, now))
        {
            return Some((Some(date), end));
        }
        let is_near = |kind: Kind, reach: usize| (at.saturating_sub(reach)..=at + reach).any(|at| self.is(at, kind));
        let day = |today: Date| {
            let ahead = weekday - today.weekday();
            today.plus(match () {
                () if is_near(Kind::NextWeek, 2) => ahead + 7,
                () if is_near(Kind::Last, 1) => (ahead + 7) % 7 - 7,
                () => (ahead + 6) % 7 + 1,
            })
        };
        Some((today.and_then(day), at + 1))
    }

    /// "In two weeks", "a week from Friday", "three days ago", "il y a deux jours".
    fn counted(&self, at: usize, now: Option<&Now>) -> Found<Option<Date>> {
        let is_led = self.is(at, Kind::In) || self.is(at, Kind::AgoFirst);
        let ((seconds, unit), end) =
            self.duration(at + usize::from(is_led)).filter(|((_, unit), _)| *unit >= DAY_SECONDS)?;
        let today = now.map(|now| now.date);
        let (base, sign, end) = if self.is(at, Kind::AgoFirst) {
            (today, -1.0, end)
        } else if self.is(end, Kind::Ago) {
            (today, -1.0, end + 1)
        } else if self.is(end, Kind::After) || self.is(end, Kind::Before) && !is_led {
            let sign = if self.is(end, Kind::After) { 1.0 } else { -1.0 };
            let by_calendar = self.in_digits(end + 1, now).or_else(|| self.with_month(end + 1, now));
            match (self.named(end + 1, now), by_calendar) {
                (Some((base, end)), _) => (base, sign, end),
                (_, Some((Meaning::Date { date, .. }, end))) => (Some(date), sign, end),
                _ if is_led || self.is(end + 1, Kind::Now) => (today, sign, end),
                _ => return None,
            }
        } else {
            is_led.then_some((today, 1.0, end))?
        };
        Some((base.and_then(|base| shifted(base, sign * seconds, unit)), end))
    }
}

/// Without a year it is the next such day, or else the last.
fn on_day(year: Option<i32>, month: i32, day: i32, now: Option<&Now>) -> Option<Meaning> {
    if let Some(year) = year {
        return Date::new(year, month, day).map(Meaning::date);
    }
    let Some(today) = now.map(|now| now.date) else { return Date::new(2000, month, day).map(|_| Meaning::SomeDay) };
    let [year, ..] = today.parts();
    let date = (year..year + 9).filter_map(|year| Date::new(year, month, day)).find(|date| *date >= today)?;
    Some(Meaning::Date { date, other: Date::new(year, month, day).filter(|other| *other != date) })
}
