//! Days, and the moment at which a message was written.

use alloc::string::String;
use core::fmt;

const DAYS_IN_400_YEARS: i32 = 146_097;

/// A day of the Gregorian calendar, counted from 1 January of the year 1, which was a Monday.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Date(pub(crate) i32);

impl Date {
    /// There is none for a day that the calendar lacks, or a year that has more than four digits.
    pub fn new(year: i32, month: i32, day: i32) -> Option<Self> {
        let exists =
            (1..=9999).contains(&year) && (1..=12).contains(&month) && (1..=length_of(year, month)).contains(&day);
        exists.then(|| Self(start_of(year) + (1..month).map(|month| length_of(year, month)).sum::<i32>() + day - 1))
    }

    /// From `YYYY-MM-DD`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split('-').map(|digits| digits.parse().ok());
        Self::new(numbers.next()??, numbers.next()??, numbers.next()??).filter(|_| text.len() == 10)
    }

    /// Its year, month and day.
    pub fn parts(self) -> [i32; 3] {
        let estimate = (i64::from(self.0) * 400 / i64::from(DAYS_IN_400_YEARS)) as i32;
        let year = (estimate..).find(|year| start_of(year + 1) > self.0).unwrap_or(estimate);
        let (mut month, mut day) = (1, self.0 - start_of(year) + 1);
        while day > length_of(year, month) {
            (day, month) = (day - length_of(year, month), month + 1);
        }
        [year, month, day]
    }

    /// 0 is Monday.
    pub fn weekday(self) -> i32 {
        self.0 % 7
    }

    /// So many days later.
    pub fn plus(self, days: i32) -> Option<Self> {
        self.0.checked_add(days).filter(|day| (0..start_of(10_000)).contains(day)).map(Self)
    }

    /// The same day so many months later, or the last of that month.
    pub fn plus_months(self, months: i32) -> Option<Self> {
        let [year, month, day] = self.parts();
        let months = (12 * year + month - 1).checked_add(months)?;
        Self::new(months / 12, months % 12 + 1, day.min(length_of(months / 12, months % 12 + 1)))
    }
}

impl fmt::Display for Date {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [year, month, day] = self.parts();
        write!(formatter, "{year:04}-{month:02}-{day:02}")
    }
}

fn start_of(year: i32) -> i32 {
    let years = year - 1;
    365 * years + years / 4 - years / 100 + years / 400
}

fn length_of(year: i32, month: i32) -> i32 {
    match month {
        2 => 28 + start_of(year + 1) - start_of(year) - 365,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// The minutes since midnight, from `H:MM` or `H:MM:SS`.
pub fn parse_time(text: &str) -> Option<i32> {
    let (hour, rest) = text.split_once(':')?;
    let minute = rest.split(':').next().filter(|digits| digits.len() == 2)?;
    let (hour, minute) = (hour.parse::<u8>().ok()?, minute.parse::<u8>().ok()?);
    (hour <= 24 && minute < 60).then(|| i32::from(hour % 24) * 60 + i32::from(minute))
}

/// What the line before a user's message says.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Now {
    /// The user's day.
    pub date: Date,
    /// The minutes since their midnight.
    pub minute: i32,
    /// Such as `+01:00`.
    pub offset: String,
    /// Such as `Europe/Paris`.
    pub zone: Option<String>,
    /// Such as `fr-FR`.
    pub locale: Option<String>,
}

impl Now {
    /// From `[Now: Friday 2027-01-15 09:00, UTC+01:00, Europe/Paris. Locale: fr-FR]`.
    pub fn parse(line: &str) -> Option<Self> {
        let line = line.trim_end().strip_prefix("[Now: ")?.strip_suffix(']')?;
        let (line, locale) = line.split_once(". Locale: ").map_or((line, None), |(line, tag)| (line, Some(tag.into())));
        let mut fields = line.split(", ");
        let mut time = fields.next()?.split(' ').skip(1);
        let (date, minute) = (Date::parse(time.next()?)?, parse_time(time.next()?)?);
        let offset = fields.next()?.strip_prefix("UTC")?.into();
        Some(Self { date, minute, offset, zone: fields.next().map(String::from), locale })
    }
}
