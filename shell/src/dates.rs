//! The dates that `date -d` reads: a day, a time, a zone, a weekday and shifts, in any order.

use jiff::civil::{Date, Time};
use jiff::tz::{Offset, TimeZone};
use jiff::{Span, Timestamp, ZonedDateTime};

use crate::prelude::*;
use crate::text::take_while;

const MAX_BYTES: usize = 1 << 10;
const MONTHS: &str = "january february march april may june july august september october november december";
const WEEKDAYS: &str = "sunday monday tuesday wednesday thursday friday saturday";
/// Counted from -1. `second` is a unit.
const ORDINALS: &str = "last this next - third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth";
/// With the minutes that each is east of Greenwich.
const ZONES: [(&str, i64); 23] = [
    ("utc ut gmt z wet", 0),
    ("bst cet met mez wat west", 60),
    ("cest mest mesz eet cat sast", 120),
    ("eest msk eat", 180),
    ("msd", 240),
    ("ist", 330),
    ("sgt", 480),
    ("jst kst", 540),
    ("gst", 600),
    ("nzst", 720),
    ("nzdt", 780),
    ("brst", -120),
    ("ndt", -150),
    ("art brt adt clst", -180),
    ("nst", -210),
    ("ast edt clt", -240),
    ("est cdt", -300),
    ("cst mdt", -360),
    ("mst pdt", -420),
    ("pst akdt", -480),
    ("akst hadt", -540),
    ("hst hast", -600),
    ("sst", -720),
];

#[derive(PartialEq, Eq)]
pub(crate) enum Problem {
    Invalid,
    /// It may be of a form that GNU's `date` reads.
    Unknown,
}

#[derive(Clone, Copy, PartialEq)]
enum Token {
    /// With the number of its digits.
    Number(i64, usize),
    Signed(i64, usize),
    /// In nanoseconds.
    Fraction(i32),
    Mark(u8),
    Month(i64),
    Weekday(i64),
    Ordinal(i64),
    /// So many months, days or seconds, which are the items of [`Parts::shift`].
    Unit(usize, i64),
    /// `tomorrow` and its like.
    Days(i64),
    /// `ago` is -1, and `hence` 1.
    Direction(i64),
    Afternoon(bool),
    Zone(i64),
}
use Token::*;

#[derive(Default)]
struct Parts {
    year: Option<i64>,
    month_and_day: Option<(i64, i64)>,
    time: Option<Time>,
    zone_minutes: Option<i64>,
    /// Which, and how many weeks on.
    weekday: Option<(i64, i64)>,
    shift: Option<[i64; 3]>,
}

pub(crate) fn parse(text: &str, now: &ZonedDateTime) -> Result<Timestamp, Problem> {
    if text.len() > MAX_BYTES || text.contains('(') {
        return Err(Problem::Unknown);
    }
    let (tokens, mut parts) = (tokens(text.to_ascii_lowercase().as_bytes())?, Parts::default());
    let mut rest = &tokens[..];
    let time = match *rest {
        [Mark(b'@'), Number(seconds, _) | Signed(seconds, _)] => Timestamp::from_second(seconds).ok(),
        [Mark(b'@'), Number(seconds, _), Fraction(fraction)] => Timestamp::new(seconds, fraction).ok(),
        _ => {
            while !rest.is_empty() {
                // Outside an ISO date, `T` is a military zone.
                rest =
                    parts.take(rest).ok_or(if rest[0] == Mark(b't') { Problem::Unknown } else { Problem::Invalid })?;
            }
            parts.resolve(now)
        }
    };
    time.ok_or(Problem::Invalid)
}

fn tokens(mut text: &[u8]) -> Result<Vec<Token>, Problem> {
    let mut tokens = Vec::new();
    let digits = |text: &mut &[u8]| String::from_utf8_lossy(take_while(text, u8::is_ascii_digit)).into_owned();
    while let [first, ref rest @ ..] = *text.trim_ascii_start() {
        text = if first.is_ascii_alphanumeric() { text.trim_ascii_start() } else { rest };
        tokens.push(match first {
            b'a'..=b'z' => {
                let letters = take_while(&mut text, |byte| byte.is_ascii_alphabetic() || *byte == b'.');
                word(&String::from_utf8_lossy(letters).replace('.', ""))?
            }
            b'0'..=b'9' | b'+' | b'-' => {
                text = text.trim_ascii_start();
                let digits = digits(&mut text);
                match (first, digits.parse::<i64>()) {
                    _ if digits.is_empty() => continue,
                    (_, Ok(1_000_000_000_000..) | Err(_)) => return Err(Problem::Unknown),
                    (b'+', Ok(value)) => Signed(value, digits.len()),
                    (b'-', Ok(value)) => Signed(-value, digits.len()),
                    (_, Ok(value)) => Number(value, digits.len()),
                }
            }
            b'.' if text.first().is_some_and(u8::is_ascii_digit) => {
                Fraction(format!("{:0<9.9}", digits(&mut text)).parse().unwrap_or(0))
            }
            _ => Mark(first),
        });
    }
    Ok(tokens)
}

fn word(word: &str) -> Result<Token, Problem> {
    let short = word.len() == 3 || ["sept", "tues", "wednes", "thur", "thurs"].contains(&word);
    let named = |names: &str| names.split(' ').position(|name| name == word || (short && name.starts_with(word)));
    let zone = ZONES.iter().find(|(names, _)| names.split(' ').any(|name| name == word));
    Ok(match (word, word.strip_suffix('s').unwrap_or(word)) {
        ("am" | "pm", _) => Afternoon(word == "pm"),
        ("t", _) => Mark(b't'),
        ("ago", _) => Direction(-1),
        ("hence", _) => Direction(1),
        ("yesterday", _) => Days(-1),
        ("now" | "today", _) => Days(0),
        ("tomorrow", _) => Days(1),
        ("first", _) => Ordinal(1),
        (_, "year") => Unit(0, 12),
        (_, "month") => Unit(0, 1),
        (_, "fortnight") => Unit(1, 14),
        (_, "week") => Unit(1, 7),
        (_, "day") => Unit(1, 1),
        (_, "hour") => Unit(2, 3600),
        (_, "minute" | "min") => Unit(2, 60),
        (_, "second" | "sec") => Unit(2, 1),
        _ => (named(MONTHS).map(|index| Month(index as i64 + 1)))
            .or(named(WEEKDAYS).map(|index| Weekday(index as i64)))
            .or(ORDINALS.split(' ').position(|name| name == word).map(|index| Ordinal(index as i64 - 1)))
            .or(zone.map(|(_, minutes)| Zone(*minutes)))
            // The other military zones.
            .ok_or(if word.len() == 1 || word == "dst" { Problem::Unknown } else { Problem::Invalid })?,
    })
}

/// Each part can be given once.
fn once<T>(part: &mut Option<T>, value: T) -> Option<()> {
    part.replace(value).is_none().then_some(())
}

impl Parts {
    /// Takes the item at the start of `tokens`, and gives the rest.
    fn take<'a>(&mut self, tokens: &'a [Token]) -> Option<&'a [Token]> {
        let (year, month, day, rest) = match *tokens {
            [Number(count, _) | Signed(count, _) | Ordinal(count), Unit(unit, size), ref rest @ ..] => {
                return self.add(unit, count * size, rest);
            }
            [Unit(unit, size), ref rest @ ..] => return self.add(unit, size, rest),
            [Days(count), ref rest @ ..] => return self.add(1, count, rest),
            [Number(count, _) | Ordinal(count), Weekday(day), ref rest @ ..] => {
                return once(&mut self.weekday, (day, count)).map(|()| rest);
            }
            [Weekday(day), Mark(b','), ref rest @ ..] | [Weekday(day), ref rest @ ..] => {
                return once(&mut self.weekday, (day, 0)).map(|()| rest);
            }
            [Zone(minutes), ref rest @ ..] => {
                let (more, rest) = offset(rest).unwrap_or((0, rest));
                return once(&mut self.zone_minutes, minutes + more).map(|()| rest);
            }
            [Number(hour, _), Mark(b':') | Afternoon(_), ..] => return self.clock(hour, &tokens[1..]),
            [Number(year, digits @ 3..), Mark(b'/'), Number(month, _), Mark(b'/'), Number(day, _), ref rest @ ..]
            | [Number(month, _), Mark(b'/'), Number(day, _), Mark(b'/'), Number(year, digits), ref rest @ ..]
            | [Month(month), Number(day, _), Mark(b','), Number(year, digits), ref rest @ ..] => {
                (Some((year, digits)), month, day, rest)
            }
            [Number(year, digits), Signed(month, _), Signed(day, _), ref rest @ ..] => {
                (Some((year, digits)), -month, -day, rest.strip_prefix(&[Mark(b't')]).unwrap_or(rest))
            }
            [Number(day, _), Month(month), Signed(year @ ..0, digits), ref rest @ ..] => {
                (Some((-year, digits)), month, day, rest)
            }
            [Month(month), Signed(day, _), Signed(year, digits), ref rest @ ..] => {
                (Some((-year, digits)), month, -day, rest)
            }
            [Number(day, _), Month(month), Number(year, digits), ref rest @ ..]
                if !matches!(rest, [Mark(b':') | Afternoon(_) | Unit(..), ..]) =>
            {
                (Some((year, digits)), month, day, rest)
            }
            [Number(month, _), Mark(b'/'), Number(day, _), ref rest @ ..]
            | [Month(month), Number(day, _), ref rest @ ..]
            | [Number(day, _), Month(month), ref rest @ ..] => (None, month, day, rest),
            [Number(year, digits), ref rest @ ..]
                if self.month_and_day.is_some() && self.year.is_none() && (self.time.is_some() || digits > 2) =>
            {
                return self.set_year(year, digits).map(|()| rest);
            }
            [Number(all, digits @ 5..), ref rest @ ..] => {
                (Some((all / 10_000, digits - 4)), all / 100 % 100, all % 100, rest)
            }
            [Number(all, digits), ref rest @ ..] => {
                let (hour, minute) = if digits > 2 { (all / 100, all % 100) } else { (all, 0) };
                return once(&mut self.time, Time::new(hour as i8, minute as i8, 0, 0).ok()?).map(|()| rest);
            }
            _ => return None,
        };
        year.map_or(Some(()), |(year, digits)| self.set_year(year, digits))?;
        once(&mut self.month_and_day, (month, day)).map(|()| rest)
    }

    fn set_year(&mut self, year: i64, digits: usize) -> Option<()> {
        let century = if year < 69 { 2000 } else { 1900 };
        once(&mut self.year, year + if digits == 2 { century } else { 0 })
    }

    fn add<'a>(&mut self, unit: usize, amount: i64, rest: &'a [Token]) -> Option<&'a [Token]> {
        let (sign, rest) = if let [Direction(sign), rest @ ..] = rest { (*sign, rest) } else { (1, rest) };
        let shift = &mut self.shift.get_or_insert_default()[unit];
        *shift = shift.checked_add(sign * amount)?;
        Some(rest)
    }

    /// A time of day, of which the `hour` has been taken.
    fn clock<'a>(&mut self, mut hour: i64, mut rest: &'a [Token]) -> Option<&'a [Token]> {
        let mut next = || {
            let [Mark(b':'), Number(value, _), after @ ..] = rest else { return Some(0) };
            rest = after;
            i8::try_from(*value).ok()
        };
        let (minute, second, mut fraction) = (next()?, next()?, 0);
        if let [Fraction(nanoseconds), after @ ..] = rest {
            (fraction, rest) = (*nanoseconds, after);
        }
        if let [Afternoon(afternoon), after @ ..] = rest {
            (hour, rest) = ((1..=12).contains(&hour).then_some(hour % 12 + 12 * i64::from(*afternoon))?, after);
        } else if let Some((minutes, after)) = offset(rest) {
            rest = once(&mut self.zone_minutes, minutes).map(|()| after)?;
        }
        once(&mut self.time, Time::new(hour.try_into().ok()?, minute, second, fraction).ok()?).map(|()| rest)
    }

    fn resolve(&self, now: &ZonedDateTime) -> Option<Timestamp> {
        let (month, day) = self.month_and_day.unwrap_or((now.month().into(), now.day().into()));
        let year = self.year.map_or(Some(now.year()), |year| year.try_into().ok())?;
        let mut date = Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()?;
        if let Some((wanted, weeks)) = self.weekday.filter(|_| self.month_and_day.is_none()) {
            let ahead = (wanted - i64::from(date.weekday().to_sunday_zero_offset())).rem_euclid(7);
            let days = ahead + 7 * (weeks - i64::from(weeks > 0 && ahead > 0));
            date = date.checked_add(Span::new().try_days(days).ok()?).ok()?;
        }
        // A month after January 31 is in March.
        let [months, days, seconds] = self.shift.unwrap_or_default();
        let first = date.first_of_month().checked_add(Span::new().try_months(months).ok()?).ok()?;
        let date = first.checked_add(Span::new().try_days(days.checked_add(i64::from(date.day()) - 1)?).ok()?).ok()?;
        let only_shifts = self.shift.is_some() && self.month_and_day.is_none() && self.weekday.is_none();
        let time = date.to_datetime(self.time.unwrap_or(if only_shifts { now.time() } else { Time::midnight() }));
        let start = match self.zone_minutes {
            Some(minutes) => {
                TimeZone::fixed(Offset::from_seconds(minutes as i32 * 60).ok()?).to_timestamp(time).ok()?
            }
            // The hour that comes twice in autumn must stay the one that it is.
            None if time == now.datetime() => now.timestamp(),
            None => now.time_zone().to_timestamp(time).ok()?,
        };
        start.checked_add(Span::new().try_seconds(seconds).ok()?).ok()
    }
}

/// `+2`, `-0530` or `+05:30` in minutes. GNU's `date` takes the `+2` of `9:00 +2 hours` for one too,
/// which no one means.
fn offset(tokens: &[Token]) -> Option<(i64, &[Token])> {
    let (minutes, rest) = match *tokens {
        [Signed(..), Unit(..), ..] => return None,
        [Signed(hours, _), Mark(b':'), Number(minutes, _), ref rest @ ..] => {
            (hours * 60 + if hours < 0 { -minutes } else { minutes }, rest)
        }
        [Signed(hours, ..=2), ref rest @ ..] => (hours * 60, rest),
        [Signed(all, _), ref rest @ ..] => (all / 100 * 60 + all % 100, rest),
        _ => return None,
    };
    (minutes.abs() <= 24 * 60).then_some((minutes, rest))
}
