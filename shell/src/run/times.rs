//! The clock, the times of files, and the chance that stems from the clock.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use super::{Halt, Result, Shell, World};
use crate::prelude::*;
use crate::text::excerpt;

impl World {
    /// One reading of the clock, which a replay is given again.
    fn first_time_ms(&self) -> i64 {
        *self.first_time_ms.get_or_init(|| self.meter.host.now_ms())
    }

    /// The next of a series that differs from script to script, and is the same in a replay. It is SplitMix64.
    pub(crate) fn random(&self) -> u64 {
        self.draws.set(self.draws.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
        let mut bits = self.draws.get().wrapping_add_signed(self.first_time_ms());
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ (bits >> 31)
    }

    pub(super) fn note_change(&self, absolute: Rc<str>) {
        let (count, changed) = &mut *self.changed.borrow_mut();
        *count += 1;
        changed.insert(absolute, *count);
    }
}

impl Shell {
    /// The value of `$RANDOM`, `$EPOCHSECONDS` or `$$`.
    pub(super) fn changing(&self, name: &str) -> Option<i64> {
        match name {
            "RANDOM" => Some((self.world.random() >> 49) as i64),
            "EPOCHSECONDS" => Some(self.now().as_second()),
            "$" => Some(1_000 + self.world.first_time_ms().rem_euclid(4_000_000)),
            _ => None,
        }
    }

    /// The user's, or that of `TZ`.
    pub(crate) fn zone(&self) -> Result<TimeZone> {
        match self.variables.get("TZ").filter(|_| self.variables.find("TZ").is_some_and(|found| found.exported)) {
            None => Ok(self.host().time_zone()),
            Some(name) => self.named_zone(name),
        }
    }

    pub(crate) fn named_zone(&self, name: &str) -> Result<TimeZone> {
        let name = name.trim_start_matches(':');
        if ["", "UTC", "Etc/UTC"].contains(&name) {
            return Ok(TimeZone::UTC);
        }
        self.host().named_time_zone(name).or_else(|| TimeZone::posix(name).ok()).ok_or_else(|| {
            Halt::lacking(1, format!("the zone {:?} is not known; write one such as Europe/Paris", excerpt(name)))
        })
    }

    pub(crate) fn now(&self) -> Timestamp {
        Timestamp::from_millisecond(self.host().now_ms()).unwrap_or_default()
    }

    /// The time that `text` stands for, as `date -d` reads it.
    pub(crate) fn read_date(&self, text: &str, zone: TimeZone) -> Result<ZonedDateTime> {
        let own = text.trim_start().strip_prefix("TZ=\"").and_then(|rest| rest.split_once('"'));
        let (within, rest) = match own {
            Some((name, rest)) => (self.named_zone(name)?, rest),
            None => (zone.clone(), text),
        };
        match crate::dates::parse(rest, &self.now().to_zoned_datetime(within)) {
            Ok(time) => Ok(time.to_zoned_datetime(zone)),
            Err(problem) => {
                let forms = "2025-03-31, 'Mar 31 2025 9:15pm', @SECONDS, tomorrow, 'next monday' or '3 days ago'";
                let message = format!("invalid date {:?}; write {forms}", excerpt(text));
                Err(if problem == crate::dates::Problem::Invalid {
                    Halt::failed(message)
                } else {
                    Halt::lacking(1, message)
                })
            }
        }
    }

    pub(crate) fn modified(&self, path: &str) -> Result<Timestamp> {
        self.known_time(path)?.ok_or_else(|| {
            Halt::lacking(1, format!("{}: files here have no times; only those of a real folder do", excerpt(path)))
        })
    }

    /// When a file last changed. That is known in real folders, and for what this script has changed.
    pub(crate) fn known_time(&self, path: &str) -> Result<Option<Timestamp>> {
        self.existing(path)?;
        let nanoseconds = match self.attributes(path)?.modified_ns {
            Some(time) => Some(i128::from(time)),
            None => {
                let order = self.world.changed.borrow().1.get(&*self.absolute(path)?).copied();
                order.map(|order| i128::from(self.world.first_time_ms()) * 1_000_000 + i128::from(order))
            }
        };
        Ok(nanoseconds.and_then(|time| Timestamp::from_nanosecond(time).ok()))
    }
}
