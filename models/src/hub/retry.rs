//! When a request that has failed is sent again.

use std::time::{Duration, SystemTime};

use agentlib_core::transport::HttpResponse;

use crate::job::Job;
use crate::{ModelsError, Wait};

/// A pull gives up after this many tries in a row that get no further.
const FRUITLESS_TRIES: u32 = 3;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
/// How often and how long in all it waits out a rate limit while it gets no further. The hub's windows last five minutes.
const MOST_WAITS: u32 = 10;
const MOST_WAITING: Duration = Duration::from_secs(15 * 60);
const SECOND: Duration = Duration::from_secs(1);

/// Why a try has failed.
pub(super) enum Fault {
    /// The hub wants fewer requests for what is named, and may have said for how long.
    Limited(String, Option<Duration>),
    /// Of these, only [`ModelsError::Network`] may pass.
    Failed(ModelsError),
}

impl From<ModelsError> for Fault {
    fn from(error: ModelsError) -> Self {
        Self::Failed(error)
    }
}

/// The failures since the last progress.
#[derive(Default)]
pub(super) struct Retries {
    fruitless: u32,
    waits: u32,
    waited: Duration,
}

impl Retries {
    /// Waits until the next try is due, or fails if there is to be none.
    pub(super) fn after(&mut self, fault: Fault, job: &Job) -> Result<(), ModelsError> {
        match fault {
            Fault::Limited(what, asked) => {
                let time = asked.unwrap_or(SECOND * (1 << self.waits.min(3))).max(SECOND);
                (self.waits, self.waited) = (self.waits + 1, self.waited.saturating_add(time));
                if self.waits > MOST_WAITS || self.waited > MOST_WAITING {
                    let when = asked.map_or("later".into(), |_| format!("in {} min", time.as_secs().div_ceil(60)));
                    return Err(ModelsError::Network(format!(
                        "the hub's rate limit holds up {what}; try again {when}, or set HF_TOKEN for a higher limit"
                    )));
                }
                job.pause(Wait::RateLimit, time)
            }
            Fault::Failed(ModelsError::Network(_)) if self.fruitless + 1 < FRUITLESS_TRIES => {
                self.fruitless += 1;
                job.pause(Wait::Retry, FIRST_BACKOFF * self.fruitless * self.fruitless)
            }
            Fault::Failed(error) => Err(error),
        }
    }
}

/// The longest of the waits that a response asks for.
pub(super) fn wait_asked(response: &HttpResponse) -> Option<Duration> {
    let date = |text: &str| httpdate::parse_http_date(text.trim()).ok();
    // A phone's clock may be wrong.
    let now = response.header("date").and_then(date).unwrap_or_else(SystemTime::now);
    let asked = |(name, value): &(String, String)| match name.to_ascii_lowercase().as_str() {
        "retry-after" => seconds(value).or_else(|| Some(date(value)?.duration_since(now).unwrap_or_default())),
        "ratelimit" => value.split(',').filter_map(until_reset).max(),
        "ratelimit-reset" => seconds(value),
        _ => None,
    };
    response.headers.iter().filter_map(asked).max()
}

/// For one quota, as in `"api";r=0;t=55`, if nothing remains of it. The first drafts of the header had `reset=55`.
fn until_reset(quota: &str) -> Option<Duration> {
    let parameter = |name: &str| {
        let mut pairs = quota.split(';').filter_map(|pair| pair.split_once('='));
        pairs.find(|(key, _)| key.trim() == name).and_then(|(_, value)| seconds(value))
    };
    parameter("t").filter(|_| parameter("r") == Some(Duration::ZERO)).or_else(|| parameter("reset"))
}

fn seconds(number: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(number.trim().parse().ok()?).ok()
}
