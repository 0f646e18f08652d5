use std::fmt;
use std::time::SystemTime;

use agentlib_core::spoken::Date;
use jiff::Timestamp;
use jiff::tz::Offset;

/// Longer than any zone's name or language tag.
const MAX_NAME_CHARS: usize = 64;

/// When and where the user writes, as [`RunConfig::moment`](crate::RunConfig::moment) tells the model.
///
/// ```
/// use std::time::{Duration, UNIX_EPOCH};
///
/// let time = UNIX_EPOCH + Duration::from_secs(1_800_000_000);
/// let moment = agentlib::Moment::new(time, 3600).zone("Europe/Paris").locale("fr-FR");
/// assert_eq!(moment.to_string(), "[Now: Friday 2027-01-15 09:00, UTC+01:00, Europe/Paris. Locale: fr-FR]");
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Moment {
    time: SystemTime,
    utc_offset_seconds: i32,
    zone: Option<String>,
    locale: Option<String>,
}

impl Moment {
    /// At `time`, where clocks are so far ahead of UTC.
    pub fn new(time: SystemTime, utc_offset_seconds: i32) -> Self {
        Self { time, utc_offset_seconds, zone: None, locale: None }
    }

    /// The name of the time zone, such as `Europe/Paris`.
    #[must_use]
    pub fn zone(self, name: &str) -> Self {
        Self { zone: plain(name), ..self }
    }

    /// The user's language and region, such as `fr-FR`.
    #[must_use]
    pub fn locale(self, tag: &str) -> Self {
        Self { locale: plain(tag), ..self }
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let offset = Offset::from_seconds(self.utc_offset_seconds).unwrap_or(Offset::UTC);
        let time = Timestamp::try_from(self.time).map_or("unknown".into(), |time| {
            time.to_zoned_datetime(offset.to_time_zone()).strftime("%A %Y-%m-%d %H:%M, UTC%:z").to_string()
        });
        let zone = self.zone.as_ref().map(|zone| format!(", {zone}")).unwrap_or_default();
        let locale = self.locale.as_ref().map(|locale| format!(". Locale: {locale}")).unwrap_or_default();
        write!(formatter, "[Now: {time}{zone}{locale}]")
    }
}

/// That of `zone` at a minute of a day, if the system knows the zone.
pub(crate) fn offset_at(zone: &str, date: Date, minute: i32) -> Option<String> {
    let local: jiff::ZonedDateTime = format!("{date}T{:02}:{:02}[{zone}]", minute / 60, minute % 60).parse().ok()?;
    Some(local.strftime("%:z").to_string())
}

/// A device's settings are the user's text, which must not start a line of its own.
fn plain(name: &str) -> Option<String> {
    let legal = |character: &char| character.is_alphanumeric() || "/_-+.: ".contains(*character);
    Some(name.trim().chars().take_while(legal).take(MAX_NAME_CHARS).collect::<String>()).filter(|name| !name.is_empty())
}
