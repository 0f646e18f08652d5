//! The object that a host holds.

use std::time::Duration;

use agentlib_channel::{Channel, Wake};

/// A run's whole state fits, with its files.
pub(crate) const MAX_MESSAGE_BYTES: usize = 512 << 20;

/// Takes a host's commands and answers, and gives it replies, events and requests.
#[cfg_attr(feature = "uniffi", derive(uniffi::Object))]
pub struct Bridge {
    pub(crate) channel: Channel,
}

/// Why a message was not taken. What goes wrong with a command comes as its reply.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "uniffi", derive(uniffi::Error), uniffi(flat_error))]
#[non_exhaustive]
pub enum BridgeError {
    /// Open another.
    #[error("the bridge is closed; open another")]
    Closed,
    /// Send less.
    #[error("a message may have 512 MiB at most; send less")]
    TooLarge,
    /// The operating system refused its threads.
    #[error("the bridge cannot start: {0}")]
    System(String),
}

#[cfg_attr(feature = "uniffi", uniffi::export)]
impl Bridge {
    /// Opens a bridge.
    #[cfg_attr(feature = "uniffi", uniffi::constructor)]
    pub fn new() -> Result<Self, BridgeError> {
        Self::waking(None)
    }

    /// Queues one message.
    pub fn send(&self, message: String) -> Result<(), BridgeError> {
        self.send_bytes(message.into())
    }

    /// Waits for messages, and takes all of them as a JSON array. There are none once it is closed.
    pub async fn pull(&self) -> Option<String> {
        self.channel.pull().await
    }

    /// Ends its commands and closes its runs, without waiting for either.
    pub fn shutdown(&self) {
        self.channel.close();
    }
}

impl Bridge {
    pub(crate) fn waking(wake: Option<Wake>) -> Result<Self, BridgeError> {
        Ok(Self { channel: Channel::open(wake).map_err(|error| BridgeError::System(error.to_string()))? })
    }

    pub(crate) fn send_bytes(&self, message: Vec<u8>) -> Result<(), BridgeError> {
        if message.len() > MAX_MESSAGE_BYTES {
            return Err(BridgeError::TooLarge);
        }
        self.channel.send(message).then_some(()).ok_or(BridgeError::Closed)
    }

    /// As [`pull`](Self::pull), but it blocks, and gives an empty array after `wait`.
    #[doc(hidden)]
    pub fn pull_within(&self, wait: Duration) -> Option<String> {
        self.channel.pull_within(wait)
    }
}
