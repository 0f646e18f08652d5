//! Keeps downloads off networks that cost the user money.

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use agentlib_core::route::Network;
use tokio::sync::watch;

use crate::job::Job;
use crate::{ModelsError, Wait};

/// A download asks after each chunk.
const READING_LASTS: Duration = Duration::from_secs(1);
/// A phone may well be on mobile data when nothing says so, and a computer seldom is.
const UNKNOWN_IS_METERED: bool = cfg!(any(target_os = "android", target_os = "ios"));

/// The device's network, as the app reports it to the downloads that must not cost the user money.
/// Clones share it. The default has had no report yet.
#[derive(Debug, Clone, Default)]
pub struct NetworkWatch(Arc<watch::Sender<Option<Network>>>);

impl NetworkWatch {
    /// Starts from the `network` that the device is on now.
    pub fn new(network: Network) -> Self {
        Self(Arc::new(watch::Sender::new(Some(network))))
    }

    /// Reports a change.
    pub fn set(&self, network: Network) {
        self.0.send_replace(Some(network));
    }

    fn reported(&self) -> Option<Network> {
        *self.0.borrow()
    }

    async fn until_unmetered(&self) {
        self.0.subscribe().wait_for(|network| *network == Some(Network::Unmetered)).await.ok();
    }
}

/// What a pull does on a metered network.
#[derive(Clone)]
pub(super) enum Metering {
    /// The system is asked until the app has reported.
    Refuse(NetworkWatch),
    Wait(NetworkWatch),
    Allow,
}

impl Metering {
    pub(super) fn is_barred(&self) -> bool {
        match self {
            Self::Refuse(watch) => {
                watch.reported().or_else(system_network).map_or(UNKNOWN_IS_METERED, |known| known == Network::Metered)
            }
            Self::Wait(watch) => watch.reported() != Some(Network::Unmetered),
            Self::Allow => false,
        }
    }

    /// Succeeds once a request for `what` may be sent.
    pub(super) fn admit(&self, what: &str, job: &Job) -> Result<(), ModelsError> {
        match self {
            _ if !self.is_barred() => Ok(()),
            Self::Wait(watch) => job.stand_still(Wait::UnmeteredNetwork, None, watch.until_unmetered()),
            _ => Err(ModelsError::Metered(what.into())),
        }
    }
}

fn system_network() -> Option<Network> {
    static LAST: Mutex<Option<(Instant, Option<Network>)>> = Mutex::new(None);
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    last.take_if(|(time, _)| time.elapsed() > READING_LASTS);
    last.get_or_insert_with(|| (Instant::now(), network_in_sysfs(Path::new("/sys")))).1
}

/// By the names of the links that are up, on Linux and Android. No link is not taken for offline,
/// because the server may be on this machine.
#[doc(hidden)]
pub fn network_in_sysfs(root: &Path) -> Option<Network> {
    let links = fs::read_dir(root.join("class/net")).ok()?.flatten();
    let up = links.filter(|link| fs::read_to_string(link.path().join("carrier")).is_ok_and(|text| text.trim() == "1"));
    let names: Vec<_> = up.filter_map(|link| link.file_name().into_string().ok()).collect();
    let any = |starts: &[&str]| names.iter().any(|name| starts.iter().any(|start| name.starts_with(start)));
    let metered = any(&["ww", "rmnet", "ccmni"]).then_some(Network::Metered);
    any(&["wl", "en", "eth"]).then_some(Network::Unmetered).or(metered)
}
