//! The backend's side.

use std::time::Duration;

use agentlib_core::run::{Refusal, RunState, ToolResult};
use serde_json::{Value, json};

use super::wire::{self, ATTACHMENT_CONTEXT, Content, Envelope, MAX_PAYLOAD_BYTES};
use super::{DevicePublicKey, PAYLOAD_KEY, PushError, PushKey};
use crate::runner::Action;
use crate::{Error, now_ms, random_bytes};

const DEFAULT_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
/// FCM refuses to keep a message for longer, and APNs keeps one for little more.
const LONGEST_STORAGE_SECONDS: i64 = 28 * 24 * 60 * 60;
pub(super) const MAX_CONTENT_BYTES: usize = 256 << 20;

/// A push to be signed, after either [`to`](Self::to) or [`readable`](Self::readable).
#[derive(Debug, Clone)]
pub struct Push {
    run: String,
    action: Action,
    lifetime: Duration,
    location: Option<String>,
    reader: Option<Reader>,
    is_urgent: bool,
}

#[derive(Debug, Clone)]
enum Reader {
    Device(DevicePublicKey),
    Anyone,
}

impl Push {
    /// Supplies the result of a deferred call of `run`.
    pub fn result(run: impl Into<String>, result: ToolResult) -> Self {
        Self::new(run.into(), Action::Result(result))
    }

    /// Sends `text` to `run` as a user's message, and starts the run if the device has none of that id.
    pub fn message(run: impl Into<String>, text: impl Into<String>) -> Self {
        Self::new(run.into(), Action::Start(text.into()))
    }

    /// Brings a run to a device. It is refused for a local-only run.
    pub fn checkpoint(state: &RunState) -> Result<Self, Error> {
        if state.is_local_only() {
            return Err(Refusal::LocalOnly.into());
        }
        Ok(Self::new(state.id().into(), Action::Checkpoint(state.to_json())))
    }

    /// Seals it and its attachment, so that only the device with this key can read them.
    #[must_use]
    pub fn to(self, device_key: DevicePublicKey) -> Self {
        Self { reader: Some(Reader::Device(device_key)), ..self }
    }

    /// Leaves it unsealed. The push service and the attachment's host can then read all of it.
    #[must_use]
    pub fn readable(self) -> Self {
        Self { reader: Some(Reader::Anyone), ..self }
    }

    /// How long it is good for. The default is a day.
    #[must_use]
    pub fn expires_in(self, lifetime: Duration) -> Self {
        Self { lifetime, ..self }
    }

    /// Has FCM deliver it at once to an Android phone that dozes. Use it only if the app then shows the user a
    /// notification, or Android will demote the app's messages. Apple has no urgent background push.
    #[must_use]
    pub fn urgent(self) -> Self {
        Self { is_urgent: true, ..self }
    }

    /// What the app's fetch function is given if the content does not fit in the push, such as an
    /// address. The default is the attachment's SHA-256.
    #[must_use]
    pub fn location(self, location: impl Into<String>) -> Self {
        Self { location: Some(location.into()), ..self }
    }

    /// Signs it for the apps whose [`PushTrust`](super::PushTrust) has this `audience`. Name the
    /// user or the device there, so that one's push is worthless to another.
    pub fn sign(self, key: &PushKey, audience: &str) -> Result<SignedPush, Error> {
        let device = match self.reader.as_ref().ok_or(PushError::NoRecipient)? {
            Reader::Device(device) => Some(device),
            Reader::Anyone => None,
        };
        let mut content = wire::to_json(&self.action);
        if matches!(&self.action, Action::Start(text) if text.trim().is_empty()) {
            return Err(Refusal::EmptyMessage.into());
        }
        if content.len() > MAX_CONTENT_BYTES {
            return Err(PushError::TooLarge("its content is at most 256 MiB").into());
        }
        let mut envelope = Envelope {
            id: hex::encode(random_bytes::<12>()?),
            audience: audience.into(),
            run: self.run,
            expires_ms: now_ms().saturating_add(self.lifetime.as_millis().try_into().unwrap_or(i64::MAX)),
            content: Content::Inline(self.action),
        };
        let (expires_ms, is_urgent) = (envelope.expires_ms, self.is_urgent);
        let fitting = |envelope: &Envelope| {
            wire::write(envelope, key, device).map(|payload| (payload.len() <= MAX_PAYLOAD_BYTES).then_some(payload))
        };
        if let Some(payload) = fitting(&envelope)? {
            return Ok(SignedPush { payload, attachment: None, expires_ms, is_urgent });
        }
        if let Some(device) = device {
            content = device.seal(ATTACHMENT_CONTEXT, &content)?;
        }
        let sha256 = wire::sha256(&content);
        let location = self.location.unwrap_or_else(|| sha256.clone());
        envelope.content = Content::Pointer { location: location.clone(), sha256 };
        let payload = fitting(&envelope)?
            .ok_or(PushError::TooLarge("its run id, audience and location must fit in 3,800 bytes"))?;
        Ok(SignedPush { payload, attachment: Some(Attachment { location, content }), expires_ms, is_urgent })
    }

    fn new(run: String, action: Action) -> Self {
        Self { run, action, lifetime: DEFAULT_LIFETIME, location: None, reader: None, is_urgent: false }
    }
}

/// A push, ready to send.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SignedPush {
    /// The value for [`PAYLOAD_KEY`]. Keep it until it expires, for the app to [catch up](super::PushTrust::pending).
    pub payload: String,
    /// What did not fit. Publish it before sending the push.
    pub attachment: Option<Attachment>,
    /// When it expires, in milliseconds since the Unix epoch.
    pub expires_ms: i64,
    is_urgent: bool,
}

/// Content that the app fetches.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Attachment {
    /// What the app's fetch function will be given.
    pub location: String,
    /// What it must return, which is sealed if the push is.
    pub content: Vec<u8>,
}

impl SignedPush {
    /// The body of a background notification for APNs, to be sent with [`apns_headers`](Self::apns_headers).
    pub fn to_apns(&self) -> Value {
        json!({"aps": {"content-available": 1}, PAYLOAD_KEY: self.payload})
    }

    /// The headers of that notification, to which the backend adds `apns-topic` and its credentials.
    pub fn apns_headers(&self) -> Vec<(&'static str, String)> {
        let expiration = (self.expires_ms / 1000).min(now_ms() / 1000 + LONGEST_STORAGE_SECONDS);
        vec![
            ("apns-push-type", "background".into()),
            ("apns-priority", "5".into()),
            ("apns-expiration", expiration.to_string()),
        ]
    }

    /// A request for FCM's `messages:send` that wakes an app on Android or iOS. The backend adds the
    /// device's `token` to its `message`.
    pub fn to_fcm(&self) -> Value {
        let ttl = (self.expires_ms / 1000 - now_ms() / 1000).clamp(0, LONGEST_STORAGE_SECONDS);
        json!({"message": {
            "data": {PAYLOAD_KEY: self.payload},
            "android": {"priority": if self.is_urgent { "high" } else { "normal" }, "ttl": format!("{ttl}s")},
            // FCM itself puts the data beside `aps`.
            "apns": {"headers": Value::from_iter(self.apns_headers()), "payload": {"aps": {"content-available": 1}}},
        }})
    }
}
