use std::sync::Arc;

use agentlib_core::route::Network;
use tokio::sync::watch;

/// The device's network, as the app reports it to the downloads that must not cost the user money.
/// Clones share it.
#[derive(Debug, Clone)]
pub struct NetworkWatch(Arc<watch::Sender<Network>>);

impl NetworkWatch {
    /// Starts from the `network` that the device is on now.
    pub fn new(network: Network) -> Self {
        Self(Arc::new(watch::Sender::new(network)))
    }

    /// Reports a change.
    pub fn set(&self, network: Network) {
        self.0.send_replace(network);
    }

    pub(super) fn is_unmetered(&self) -> bool {
        *self.0.borrow() == Network::Unmetered
    }

    pub(super) async fn until_unmetered(&self) {
        self.0.subscribe().wait_for(|network| *network == Network::Unmetered).await.ok();
    }
}
