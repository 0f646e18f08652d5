//! Times of day.

use super::calendar::parse_time;
use super::lexicon::{Kind, Language};
use super::numbers::Found;
use super::{Meaning, Text};

const NOON: i32 = 12 * 60;
pub(crate) const DAY: i32 = 24 * 60;

/// A time as it is said, before any word about the morning or the evening.
struct Clock {
    hour: i32,
    /// May be negative, as in "ten to six".
    minutes: i32,
    /// Its form shows that it is a time.
    is_plain: bool,
    /// It is not on the clock of twelve hours.
    is_fixed: bool,
}

impl Text {
    /// A time, and whether anything shows that it is one.
    pub(super) fn time(&self, at: usize) -> Found<(Meaning, bool)> {
        let (clock, mut end) = self.minutes_first(at).or_else(|| self.hour_first(at))?;
        let meridiem = self.value(end, Kind::Meridiem);
        end += usize::from(meridiem.is_some());
        let beside = (end..end + 4).find(|at| self.words.get(*at).is_none_or(|word| !word.is_grammar()));
        let near =
            beside.filter(|at| self.is_close(end) && self.is_close(*at)).and_then(|at| self.value(at, Kind::Daypart));
        let mut dayparts = self.words.iter().filter_map(|word| word.value(Kind::Daypart));
        let anywhere = dayparts.next().filter(|first| dayparts.all(|other| other == *first));
        let half = meridiem.or(near).or(anywhere).filter(|_| !clock.is_fixed || meridiem.is_some());
        let hour = match half.filter(|_| clock.hour <= 12) {
            // "Twelve at night" is midnight, and "twelve in the afternoon" is not.
            Some(1) if clock.hour == 12 && meridiem.is_none() && clock.minutes >= 0 => None,
            Some(half) => Some(clock.hour % 12 + 12 * half),
            None => Some(clock.hour).filter(|hour| clock.is_fixed || *hour > 12),
        };
        let minute = (60 * hour.unwrap_or(clock.hour) + clock.minutes).rem_euclid(DAY);
        let other = hour.is_none().then_some((minute + NOON) % DAY);
        let is_introduced = at > 0
            && self.is(at - 1, Kind::At)
            && !self.is(at - 1, Kind::By)
            && !self.is(end, Kind::Unit)
            && !self.gap(end).contains('%');
        Some(((Meaning::Time { minute, other }, clock.is_plain || is_introduced || meridiem.or(near).is_some()), end))
    }

    /// "Quarter to six", "ten past two", "halb acht", "fünf vor halb acht".
    fn minutes_first(&self, at: usize) -> Found<Clock> {
        let is_german = self.language == Some(Language::German);
        let hour_at = |at: usize| {
            let quarters =
                self.value(at, Kind::Quarters).filter(|quarters| *quarters == 2 || is_german && *quarters < 4);
            let (clock, end) = self.hour(at + usize::from(quarters.is_some()))?;
            let minutes = quarters.map_or(0, |quarters| 15 * quarters - if is_german { 60 } else { 0 });
            let end = end + usize::from(self.is(end, Kind::Oclock));
            (!self.is(end, Kind::Unit)).then_some((Clock { minutes, is_plain: true, ..clock }, end))
        };
        let (minutes, mut end) = match self.value(at, Kind::Quarters) {
            Some(quarters) => (15 * quarters, at + 1),
            None => self.whole(at).filter(|(minutes, _)| *minutes < 30).map(|(minutes, end)| (minutes as i32, end))?,
        };
        let is_counted = self.value(end, Kind::Unit) == Some(60);
        end += usize::from(is_counted);
        // "From ten to six" is a span.
        let is_span = at > 0 && self.words[at - 1].text == "from" || self.has_digits(at) && !is_counted && !is_german;
        let sign = match self.words.get(end).map(|word| word.text.as_str()) {
            _ if is_span || minutes % 5 != 0 && !is_counted => 0,
            Some("past" | "after" | "nach") => 1,
            Some("to" | "before" | "vor") => -1,
            _ => 0,
        };
        match sign {
            0 => hour_at(at).filter(|_| self.is(at, Kind::Quarters)),
            _ => hour_at(end + 1).map(|(clock, end)| (Clock { minutes: clock.minutes + sign * minutes, ..clock }, end)),
        }
    }

    /// "6:45", "six forty-five", "20 Uhr 15", "las seis y cuarto", "cinq heures moins le quart".
    fn hour_first(&self, at: usize) -> Found<Clock> {
        let text = &self.words.get(at)?.text;
        let is_marked =
            self.is(at + 1, Kind::Oclock) || self.is(at + 1, Kind::Meridiem) || at > 0 && self.is(at - 1, Kind::At);
        if let Some(minute) = parse_time(text).or_else(|| parse_time(&text.replacen('.', ":", 1)).filter(|_| is_marked))
        {
            let clock =
                Clock { hour: minute / 60, minutes: minute % 60, is_plain: true, is_fixed: text.starts_with('0') };
            return Some((clock, at + 1 + usize::from(self.is(at + 1, Kind::Oclock))));
        }
        let (mut clock, mut end) = self.hour(at)?;
        if self.is(end, Kind::Oclock) {
            (clock.is_plain, end) = (true, end + 1);
        }
        let is_latin = matches!(self.language, Some(Language::Spanish | Language::French));
        let sign = if is_latin && self.is(end, Kind::Minus) { -1 } else { 1 };
        let mut next = end + usize::from(is_latin && (sign < 0 || self.is(end, Kind::Joiner)));
        next += usize::from(next > end && self.is(next, Kind::Article) && self.is(next + 1, Kind::Quarters));
        let has_zero = self.words.get(next).is_some_and(|word| word.text == "oh");
        let quarters = self.value(next, Kind::Quarters).filter(|_| next > end).map(|it| (15 * i64::from(it), next + 1));
        let least =
            if has_zero || next > end || clock.is_plain || self.words.get(next).is_some_and(|it| it.text.len() == 2) {
                0
            } else {
                10
            };
        let counted = self.whole(next + usize::from(has_zero)).filter(|(minutes, _)| (least..60).contains(minutes));
        if let Some((minutes, after)) = quarters.or(counted).filter(|(_, after)| {
            self.is_close(next) && !self.is(*after, Kind::Month) && (next > end || !self.is(*after, Kind::Unit))
        }) {
            clock.is_plain |= !self.is(after, Kind::Unit) && (quarters.is_some() || next == end);
            (clock.minutes, end) = (sign * minutes as i32, after);
        }
        Some((clock, end))
    }

    fn hour(&self, at: usize) -> Found<Clock> {
        if let Some(hour) = self.value(at, Kind::Hour) {
            return Some((Clock { hour, minutes: 0, is_plain: true, is_fixed: true }, at + 1));
        }
        let (hour, end) = self.whole(at).filter(|(hour, _)| *hour <= 24)?;
        let is_fixed = hour == 0 || self.words[at].text.starts_with('0');
        Some((Clock { hour: hour as i32, minutes: 0, is_plain: false, is_fixed }, end))
    }
}
