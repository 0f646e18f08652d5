//! gawk's functions of time, on the clock that a replay is given again.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use super::{Machine, lacking};
use crate::awk::code::Slot;
use crate::awk::special::ENVIRON;
use crate::awk::table::Key;
use crate::awk::value::Value;
use crate::calendar;
use crate::prelude::*;
use crate::run::Result;
use crate::text::{decode, encode};

impl Machine<'_, '_> {
    pub(super) fn systime(&self) -> f64 {
        self.context.shell.host().now_ms().div_euclid(1000) as f64
    }

    pub(super) fn strftime(&self, format: Option<Slot>, seconds: Option<Slot>, in_utc: Option<Slot>) -> Result<Value> {
        let format = format.map_or("%a %b %e %H:%M:%S %Z %Y".into(), |format| decode(&self.text(format)));
        let seconds = seconds.map_or_else(|| self.systime(), |seconds| self.number(seconds));
        let Ok(time) = Timestamp::from_second(seconds as i64) else { return Ok(Value::text("")) };
        let text = calendar::format(&format, &time.to_zoned_datetime(self.zone(in_utc)?)).map_err(lacking)?;
        self.charge(text.len());
        Ok(Value::text(encode(&text)))
    }

    /// Of `YYYY MM DD HH MM SS`, where a part beyond its range carries over.
    pub(super) fn mktime(&self, text: Slot, in_utc: Option<Slot>) -> Result<Option<f64>> {
        let (text, zone) = (decode(&self.text(text)), self.zone(in_utc)?);
        let parts = text.split_ascii_whitespace().take(6).map_while(|word| {
            let digits =
                word.char_indices().take_while(|(at, c)| c.is_ascii_digit() || (*at == 0 && "+-".contains(*c)));
            word[..digits.count()].parse::<i32>().ok().map(i64::from)
        });
        let time = || {
            let [year, month, day, hours, minutes, seconds] = parts.collect::<Vec<_>>().try_into().ok()?;
            let start = Date::new(year.try_into().ok()?, 1, 1)
                .ok()?
                .checked_add(Span::new().try_months(month - 1).ok()?)
                .ok()?;
            let rest = Span::new().try_seconds((((day - 1) * 24 + hours) * 60 + minutes) * 60 + seconds).ok()?;
            zone.to_timestamp(start.at(0, 0, 0, 0).checked_add(rest).ok()?).ok()
        };
        Ok(time().map(|time| time.as_second() as f64))
    }

    fn zone(&self, in_utc: Option<Slot>) -> Result<TimeZone> {
        self.charge(1 << 10);
        if in_utc.is_some_and(|flag| self.slot(flag).is_true()) {
            return Ok(TimeZone::UTC);
        }
        let name = self.table(ENVIRON)?.get(&Key::named("TZ")).map(|name| decode(&self.text_of(name)));
        let shell = &self.context.shell;
        name.map_or_else(|| Ok(shell.host().time_zone()), |name| shell.named_zone(&name))
    }
}
