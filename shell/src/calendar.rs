//! Dates as text, for `date` and `jq`.

use jiff::civil::{DateTime, Time, Weekday};
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};

use crate::prelude::*;

const MAX_FORMAT_BYTES: usize = 4 << 10;

pub(crate) fn format(format: &str, time: &ZonedDateTime) -> Result<String, String> {
    if format.len() > MAX_FORMAT_BYTES {
        return Err("a format is at most 4 KiB long".into());
    }
    let text = BrokenDownTime::from(time).to_string_with_config(&Config::new().custom(PosixCustom::new()), format);
    text.map_err(|error| format!("invalid format: {error}"))
}

/// `@SECONDS`, or an ISO 8601 date or time followed by words such as `tomorrow` and `3 days ago`.
pub(crate) fn parse(text: &str, now: &ZonedDateTime) -> Option<ZonedDateTime> {
    let zone = now.time_zone();
    if let Some(seconds) = text.trim().strip_prefix('@') {
        return Some(Timestamp::from_second(seconds.parse().ok()?).ok()?.to_zoned_datetime(zone.clone()));
    }
    let words: Vec<_> = text.split_ascii_whitespace().take(65).collect();
    let absolute =
        (1..=words.len().min(3)).rev().find_map(|count| Some((absolute(&words[..count].join(" "), now)?, count)));
    let (mut time, taken) = absolute.clone().unwrap_or((now.clone(), 0));
    let words: Vec<_> = words[taken..].iter().map(|word| word.to_ascii_lowercase()).collect();
    let mut words = words.iter().map(String::as_str).peekable();
    while let Some(word) = words.next().filter(|_| words.len() < 60) {
        let (count, unit) = match word {
            "now" | "today" => continue,
            "tomorrow" => (1, "day"),
            "yesterday" => (-1, "day"),
            "next" => (1, words.next()?),
            "last" => (-1, words.next()?),
            _ => match word.split_at(word.find(char::is_alphabetic).unwrap_or(word.len())) {
                ("", unit) => (i64::from(weekday(unit).is_none()), unit),
                (count, "") => (count.parse().ok()?, words.next()?),
                (count, unit) => (count.parse().ok()?, unit),
            },
        };
        let count = if words.next_if_eq(&"ago").is_some() { count.checked_neg()? } else { count };
        time = match weekday(unit) {
            Some(day) => {
                let start = if absolute.is_some() { time } else { time.start_of_day().ok()? };
                let today = count == 0 && start.weekday() == day;
                if today {
                    start
                } else {
                    start.nth_weekday(if count == 0 { 1 } else { count.try_into().ok()? }, day).ok()?
                }
            }
            None => shift(&time, count, unit.trim_end_matches('s'))?,
        };
    }
    Some(time).filter(|_| words.len() == 0)
}

fn absolute(text: &str, now: &ZonedDateTime) -> Option<ZonedDateTime> {
    let zone = now.time_zone().clone();
    if let Ok(instant) = text.replace(" UTC", "Z").replace(" +", "+").replace(" -", "-").parse::<Timestamp>() {
        return Some(instant.to_zoned_datetime(zone));
    }
    match text.strip_suffix(" UTC") {
        Some(text) => Some(absolute(text, &now.with_time_zone(TimeZone::UTC))?.with_time_zone(zone)),
        None => {
            let today = || Some(now.date().to_datetime(text.parse::<Time>().ok().filter(|_| text.contains(':'))?));
            text.parse::<DateTime>().ok().or_else(today)?.to_zoned_datetime(zone).ok()
        }
    }
}

fn shift(time: &ZonedDateTime, count: i64, unit: &str) -> Option<ZonedDateTime> {
    let span = match unit {
        "second" | "sec" => Span::new().try_seconds(count),
        "minute" | "min" => Span::new().try_minutes(count),
        "hour" => Span::new().try_hours(count),
        "day" => Span::new().try_days(count),
        "week" => Span::new().try_weeks(count),
        "month" => Span::new().try_months(count),
        "year" => Span::new().try_years(count),
        _ => return None,
    };
    let shifted = time.checked_add(span.ok()?).ok()?;
    // As with GNU's, a month after January 31 is in March.
    let lost_days = if ["month", "year"].contains(&unit) { time.day() - shifted.day() } else { 0 };
    shifted.checked_add(Span::new().try_days(lost_days).ok()?).ok()
}

fn weekday(word: &str) -> Option<Weekday> {
    let names = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
    let index = names.iter().position(|name| word.len() >= 3 && name.starts_with(word))?;
    Weekday::from_monday_zero_offset(index as i8).ok()
}
