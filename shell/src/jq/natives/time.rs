//! Times, as seconds since the Unix epoch or broken down into an array.

use jaq_core::Error;
use jaq_core::native::Fun;
use jiff::civil::DateTime;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use super::{Jq, number, simple, text, wrong};
use crate::calendar;
use crate::jq::operators::Outcome;
use crate::jq::value::Value;
use crate::prelude::*;

pub(super) fn all() -> Vec<Fun<Jq>> {
    simple! {
        "now" => |state, _| (state.meter.host.now_ms() as f64 / 1000.0).into(),
        "mktime" => |_, input| Value::Int(time(&input, TimeZone::UTC)?.timestamp().as_second()),
        "gmtime" => |_, input| broken_down(time(&input, TimeZone::UTC)?.datetime()),
        "localtime" => |state, input| broken_down(time(&input, state.meter.host.time_zone())?.datetime()),
        "strftime" => |_, input, format| calendar::format(text(&format)?, &time(&input, TimeZone::UTC)?).map_err(Error::str)?.into(),
        "strflocaltime" => |state, input, format| {
            calendar::format(text(&format)?, &time(&input, state.meter.host.time_zone())?).map_err(Error::str)?.into()
        },
        "strptime" => |_, input, format| {
            let parsed = strtime::parse(&**text(&format)?, &**text(&input)?).and_then(|parsed| parsed.to_datetime());
            broken_down(parsed.or_else(|_| wrong(&input, &format!("does not match the format {format}")))?)
        },
    }
}

fn time(value: &Value, zone: TimeZone) -> Outcome<ZonedDateTime> {
    let Value::Array(parts) = value else {
        return Ok(Timestamp::from_second(libm::floor(number(value)?) as i64)
            .map_err(Error::str)?
            .to_zoned_datetime(zone));
    };
    let part = |index: usize| parts.get(index).map_or_else(|| wrong(value, "is not a broken-down time"), number);
    let time = DateTime::new(
        part(0)? as i16,
        (part(1)? + 1.0) as i8,
        part(2)? as i8,
        part(3)? as i8,
        part(4)? as i8,
        part(5)? as i8,
        0,
    );
    time.and_then(|time| time.to_zoned_datetime(zone)).map_err(Error::str)
}

fn broken_down(time: DateTime) -> Value {
    let small = [
        time.month() - 1,
        time.day(),
        time.hour(),
        time.minute(),
        time.second(),
        time.weekday().to_sunday_zero_offset(),
    ];
    let parts = [time.year()].into_iter().chain(small.map(i16::from)).chain([time.day_of_year() - 1]);
    parts.map(|part| Value::Int(part.into())).collect()
}
