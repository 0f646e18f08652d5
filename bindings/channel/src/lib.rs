//! What the native library does with a host's messages. `docs/bridge.md` has the protocol.
//!
//! ```text
//! host -> send -> dispatch -> commands -> Runner -> callbacks -> outbox -> pull -> host
//! ```

mod callbacks;
mod channel;
mod commands;
mod config;
mod dispatch;
mod fault;
mod outbox;
#[cfg(feature = "local")]
mod shared;

pub use channel::Channel;
pub use outbox::Wake;

/// Locks a mutex whose data stays sound even if a holder panicked.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Applies a setting if the host has given it.
trait Maybe: Sized {
    fn maybe<T>(self, setting: Option<T>, set: impl FnOnce(Self, T) -> Self) -> Self {
        match setting {
            Some(value) => set(self, value),
            None => self,
        }
    }

    fn when(self, is_on: bool, set: impl FnOnce(Self) -> Self) -> Self {
        if is_on { set(self) } else { self }
    }
}

impl<T> Maybe for T {}
