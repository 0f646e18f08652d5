//! The formats of strings.

use std::net::{Ipv4Addr, Ipv6Addr};

use fluent_uri::{Iri, IriRef, Uri, UriRef};

use super::pattern::Pattern;
use super::resources::Draft;

const POINTER: &str = "(/([^~/]|~[01])*)*";
const VARIABLE: &str = r"([A-Za-z0-9_]|%[0-9A-Fa-f]{2})(\.?([A-Za-z0-9_]|%[0-9A-Fa-f]{2}))*(:[1-9][0-9]{0,3}|\*)?";
const MINUTES_A_DAY: i32 = 24 * 60;

pub(super) enum Format {
    Test(fn(&str) -> bool),
    Pattern(Pattern),
}

impl Format {
    /// Unless it `is_exact`, a time may be as loose as those of libraries such as pydantic.
    pub(super) fn named(name: &str, draft: Draft, is_exact: bool) -> Option<Self> {
        let whole = |pattern: &str| Pattern::new(&format!("^(?:{pattern})$")).map(Self::Pattern);
        Some(Self::Test(match name {
            "date" => is_date,
            "time" if is_exact => |text| utc_minute(text).is_some(),
            "time" => is_loose_time,
            "date-time" if is_exact => |text| after_date(text).and_then(utc_minute).is_some(),
            "date-time" => |text| after_date(text).is_some_and(is_loose_time),
            "duration" if draft >= Draft::Of2019 => is_duration,
            "email" => is_email,
            "hostname" => is_hostname,
            "ipv4" => |text| text.parse::<Ipv4Addr>().is_ok(),
            "ipv6" => |text| text.parse::<Ipv6Addr>().is_ok(),
            "uri" => |text| Uri::parse(text).is_ok(),
            "uri-reference" if draft >= Draft::Six => |text| UriRef::parse(text).is_ok(),
            "iri" if draft >= Draft::Seven => |text| Iri::parse(text).is_ok(),
            "iri-reference" if draft >= Draft::Seven => |text| IriRef::parse(text).is_ok(),
            "regex" => |text| jsonschema_regex::is_valid_ecma_regex(text),
            "uuid" if draft >= Draft::Of2019 => |text| has_shape(text, "########-####-####-####-############", 16),
            "json-pointer" if draft >= Draft::Six => return whole(POINTER),
            "relative-json-pointer" if draft >= Draft::Seven => return whole(&format!("(0|[1-9][0-9]*)(#|{POINTER})")),
            "uri-template" if draft >= Draft::Six => {
                let expression = format!(r"\{{[+#./;?&=,!@|]?{VARIABLE}(,{VARIABLE})*\}}");
                return whole(&format!(r#"([^\x00-\x20\x7f"%<>\\^`{{|}}]|%[0-9A-Fa-f]{{2}}|{expression})*"#));
            }
            _ => return None,
        }))
    }

    pub(super) fn fits(&self, text: &str) -> bool {
        match self {
            Self::Test(test) => test(text),
            Self::Pattern(pattern) => pattern.matches(text),
        }
    }
}

/// A `#` in the shape stands for a digit.
fn has_shape(text: &str, shape: &str, radix: u32) -> bool {
    let fits = |(found, wanted): (char, char)| if wanted == '#' { found.is_digit(radix) } else { found == wanted };
    text.len() == shape.len() && text.chars().zip(shape.chars()).all(fits)
}

fn is_date(text: &str) -> bool {
    has_shape(text, "####-##-##", 10) && text.parse::<jiff::civil::Date>().is_ok()
}

fn after_date(text: &str) -> Option<&str> {
    text.split_once(['T', 't']).filter(|(date, _)| is_date(date)).map(|(_, time)| time)
}

/// Of the day, if this is a time as RFC 3339 has it.
fn utc_minute(text: &str) -> Option<i32> {
    let (clock, zone) = text.split_at(text.find(['Z', 'z', '+', '-'])?);
    let offset = match zone.split_at(1) {
        ("Z" | "z", "") => 0,
        ("+", offset) => minute_of(offset)?,
        ("-", offset) => -minute_of(offset)?,
        _ => return None,
    };
    let (clock, fraction) = clock.split_once('.').unwrap_or((clock, "0"));
    let (clock, second) = clock.rsplit_once(':')?;
    let minute = (minute_of(clock)? - offset).rem_euclid(MINUTES_A_DAY);
    let is_second = has_shape(second, "##", 10) && (second < "60" || second == "60" && minute == MINUTES_A_DAY - 1);
    (is_second && !fraction.is_empty() && fraction.bytes().all(|byte| byte.is_ascii_digit())).then_some(minute)
}

fn minute_of(clock: &str) -> Option<i32> {
    let (hour, minute) = clock.split_once(':').filter(|_| has_shape(clock, "##:##", 10))?;
    let (hour, minute): (i32, i32) = (hour.parse().ok()?, minute.parse().ok()?);
    (hour < 24 && minute < 60).then_some(hour * 60 + minute)
}

/// The offset may be left out, and then the seconds too.
fn is_loose_time(text: &str) -> bool {
    ["", "Z", ":00Z"].iter().any(|rest| utc_minute(&format!("{text}{rest}")).is_some())
}

fn is_duration(text: &str) -> bool {
    text.trim_start_matches('-').starts_with('P') && text.parse::<jiff::Span>().is_ok()
}

fn is_hostname(text: &str) -> bool {
    let is_label = |label: &str| {
        (1..64).contains(&label.len())
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    text.len() <= 253 && text.split('.').all(is_label)
}

fn is_email(text: &str) -> bool {
    let Some((person, host)) = text.rsplit_once('@') else { return false };
    let is_word =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_graphic() && !r#"()<>[]:;@\,""#.contains(c));
    let is_person = match person.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(quoted) => {
            let bare = quoted.replace(r"\\", "").replace(r#"\""#, "");
            !bare.ends_with('\\') && bare.chars().all(|c| c == ' ' || c.is_ascii_graphic() && c != '"')
        }
        None => person.split('.').all(is_word),
    };
    let is_host = match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => match address.strip_prefix("IPv6:") {
            Some(address) => address.parse::<Ipv6Addr>().is_ok(),
            None => address.parse::<Ipv4Addr>().is_ok(),
        },
        None => is_hostname(host),
    };
    person.len() <= 64 && is_person && is_host
}
