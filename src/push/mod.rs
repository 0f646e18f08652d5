//! Signed and sealed pushes that wake a run: to supply a result, to start one, or to bring one from elsewhere.
//!
//! A backend seals a [`Push`] to a [`DevicePublicKey`] and signs it with a [`PushKey`]. The app gives a
//! [`PushTrust`] the backend's [`PublicKey`] and its own [`DeviceKey`], finds the [`PushPayload`] in what
//! APNs or FCM delivers, and passes it to [`Runner::resume_from_push`](crate::Runner::resume_from_push).
//! A push may be lost, so the app also lists the backend's [pending](PushTrust::pending) ones.

mod catch_up;
mod key;
mod make;
mod receive;
mod seal;
mod wire;

use agentlib_core::Actor;
pub use catch_up::CatchUp;
pub(crate) use catch_up::collect;
pub use key::{PublicKey, PushKey};
pub use make::{Attachment, Push, SignedPush};
pub use receive::{PushPayload, PushTrust, VerifiedPush};
pub use seal::{DeviceKey, DevicePublicKey};

/// The key under which a push carries its payload.
pub const PAYLOAD_KEY: &str = "agentlib.resume";

/// Why a push was turned down. It has changed nothing.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PushError {
    /// It is cut short or garbled.
    #[error("the push is malformed")]
    Malformed,
    /// A newer release made it.
    #[error("the push has format version {0}, which this build cannot read; update the app")]
    NewerFormat(u8),
    /// No trusted key signed these bytes.
    #[error("the push is not signed by a trusted key")]
    Forged,
    /// It was sealed to a key that this device does not have.
    #[error("the push is sealed for another device; give the backend this device's public key")]
    OtherDevice,
    /// It is sealed, and the [`PushTrust`] has no [`DeviceKey`].
    #[error("the push is sealed for a device, and no device key is set here")]
    NoDeviceKey,
    /// It was to be signed with neither [`Push::to`] nor [`Push::readable`].
    #[error("the push has no recipient; seal it with `to(device_key)`, or let anyone read it with `readable()`")]
    NoRecipient,
    /// It was made for someone else.
    #[error("the push is for another audience")]
    WrongAudience,
    /// It came too late.
    #[error("the push has expired")]
    Expired,
    /// It came before.
    #[error("the push has taken effect already")]
    Repeated,
    /// It is for a run other than the Runner's.
    #[error("the push is for the run {0:?}")]
    OtherRun(String),
    /// Its content could not be fetched, or does not match its hash. It can be tried again.
    #[error("the push's content could not be fetched: {0}")]
    Fetch(String),
    /// The app's [`pending`](PushTrust::pending) function has failed. It is asked again at the next wake.
    #[error("the pending pushes could not be listed: {0}")]
    Pending(String),
    /// The text is not a key of the kind wanted.
    #[error("this is not a {0} push key, which starts with `agentlib-{0}:`")]
    BadKey(&'static str),
    /// It is over a limit.
    #[error("the push is too large: {0}")]
    TooLarge(&'static str),
}

impl PushError {
    /// Who must act.
    pub fn actor(&self) -> Actor {
        match self {
            Self::NewerFormat(_) => Actor::User,
            Self::OtherRun(_) | Self::BadKey(_) | Self::NoDeviceKey | Self::NoRecipient => Actor::App,
            Self::Malformed
            | Self::Forged
            | Self::OtherDevice
            | Self::WrongAudience
            | Self::Expired
            | Self::Repeated
            | Self::Fetch(_)
            | Self::Pending(_)
            | Self::TooLarge(_) => Actor::Provider,
        }
    }
}
