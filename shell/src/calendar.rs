//! Dates as text, for `date` and `jq`.

use jiff::ZonedDateTime;
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};

use crate::prelude::*;

const MAX_FORMAT_BYTES: usize = 4 << 10;

pub(crate) fn format(format: &str, time: &ZonedDateTime) -> Result<String, String> {
    if format.len() > MAX_FORMAT_BYTES {
        return Err("a format is at most 4 KiB long".into());
    }
    let text = BrokenDownTime::from(time).to_string_with_config(&Config::new().custom(PosixCustom::new()), format);
    text.map_err(|error| format!("invalid format: {error}"))
}
