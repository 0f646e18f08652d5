//! The app's side.

use std::sync::Arc;
use std::time::Duration;

use agentlib_core::BoxFuture;
use agentlib_core::run::{Refusal, RunState};
use serde::Serialize;
use serde_json::Value;
use tokio::time::{Instant, timeout, timeout_at};

use super::make::MAX_CONTENT_BYTES;
use super::seal::OVERHEAD_BYTES;
use super::wire::{self, ATTACHMENT_CONTEXT, Content, Envelope};
use super::{DeviceKey, PAYLOAD_KEY, PublicKey, PushError, collect};
use crate::runner::{Action, Opening};
use crate::store::{Mail, Store, StoreError};
use crate::{BoxError, Error, RunConfig, Runner, now_ms};

/// The end of a deadline that is kept for suspending, or a quarter if that is less.
const SUSPEND_TIME: Duration = Duration::from_secs(2);

type Fetch = dyn Fn(String) -> BoxFuture<'static, Result<Vec<u8>, BoxError>> + Send + Sync;
type Pending = dyn Fn() -> BoxFuture<'static, Result<Vec<String>, BoxError>> + Send + Sync;

/// Whose pushes an app accepts, and the keys that open them.
#[derive(Clone)]
pub struct PushTrust {
    audience: String,
    keys: Vec<PublicKey>,
    devices: Vec<DeviceKey>,
    fetch: Option<Arc<Fetch>>,
    pub(crate) pending: Option<Arc<Pending>>,
}

impl PushTrust {
    /// Accepts what `key` has signed for `audience`.
    pub fn new(key: PublicKey, audience: impl Into<String>) -> Self {
        Self { audience: audience.into(), keys: vec![key], devices: Vec::new(), fetch: None, pending: None }
    }

    /// Accepts another key too, as while one replaces the other.
    #[must_use]
    pub fn also(mut self, key: PublicKey) -> Self {
        self.keys.push(key);
        self
    }

    /// Opens the pushes that are sealed to this key. Give both while one replaces another.
    #[must_use]
    pub fn device_key(mut self, key: DeviceKey) -> Self {
        self.devices.push(key);
        self
    }

    /// Gets the content that did not fit in a push, from its location. What it returns is checked
    /// against the signed hash.
    #[must_use]
    pub fn fetch<Fut>(self, fetch: impl Fn(String) -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = Result<Vec<u8>, BoxError>> + Send + 'static,
    {
        Self { fetch: Some(Arc::new(move |location| Box::pin(fetch(location)))), ..self }
    }

    /// Gets the pushes that the backend has made for this device and that have not expired, oldest first:
    /// each a [payload](super::SignedPush::payload), or the JSON of a notification. Those that have come
    /// already are passed over, so the backend need not know which they are.
    ///
    /// It is asked whenever a push comes or a run is opened or woken, and now and then while a call is deferred.
    #[must_use]
    pub fn pending<Fut>(self, pending: impl Fn() -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = Result<Vec<String>, BoxError>> + Send + 'static,
    {
        Self { pending: Some(Arc::new(move || Box::pin(pending()))), ..self }
    }

    async fn fetch_action(
        &self,
        location: String,
        sha256: &str,
        device: Option<&DeviceKey>,
    ) -> Result<Action, PushError> {
        let fetch =
            self.fetch.as_ref().ok_or_else(|| PushError::Fetch("the app has given no fetch function".into()))?;
        let mut content = fetch(location).await.map_err(|error| PushError::Fetch(error.to_string()))?;
        if content.len() > MAX_CONTENT_BYTES + OVERHEAD_BYTES || wire::sha256(&content) != sha256 {
            return Err(PushError::Fetch("it does not match the push's hash".into()));
        }
        if let Some(device) = device {
            content = device.unseal(ATTACHMENT_CONTEXT, &content).ok_or(PushError::Malformed)?;
        }
        serde_json::from_slice(&content).map_err(|_| PushError::Malformed)
    }
}

/// What a notification holds for agentlib. It has not been checked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PushPayload(pub(super) String);

impl PushPayload {
    /// Finds the payload in an APNs `userInfo`, in an FCM message or in its data. Any other push
    /// gives `None`.
    pub fn try_parse(notification: &Value) -> Option<Self> {
        let places = [notification, &notification["data"], &notification["message"]["data"]];
        places.into_iter().find_map(|place| place[PAYLOAD_KEY].as_str()).map(|payload| Self(payload.into()))
    }

    /// Checks its signature, seal, audience and expiry, and describes it. That does not use it up.
    pub fn verify(&self, trust: &PushTrust) -> Result<VerifiedPush, PushError> {
        let (Envelope { id, run, expires_ms, content, .. }, _) = self.open(trust)?;
        let kind = match content {
            Content::Inline(Action::Result(_)) => "result",
            Content::Inline(Action::Start(_)) => "message",
            Content::Inline(Action::Checkpoint(_)) => "checkpoint",
            Content::Pointer { .. } => "pointer",
        };
        Ok(VerifiedPush { id, run, expires_ms, kind })
    }

    fn open<'a>(&self, trust: &'a PushTrust) -> Result<(Envelope, Option<&'a DeviceKey>), PushError> {
        match wire::read(&self.0, &trust.keys, &trust.devices)? {
            (envelope, _) if envelope.audience != trust.audience => Err(PushError::WrongAudience),
            (envelope, _) if envelope.expires_ms <= now_ms() => Err(PushError::Expired),
            opened => Ok(opened),
        }
    }

    /// Checks it, fetches its content if need be and by the `end`, and gives its run's id with the mail for that.
    pub(super) async fn to_mail(&self, config: &RunConfig, end: Option<Instant>) -> Result<(String, Mail), Error> {
        let trust = trust_of(config)?;
        let (Envelope { id, run, expires_ms, content, .. }, device) = self.open(trust)?;
        let action = match content {
            Content::Inline(action) => action,
            Content::Pointer { location, sha256 } => {
                let (own_run, own_id) = (run.clone(), id.clone());
                let known = in_store(config, move |store| {
                    let waiting = || Ok(store.inbox(&own_run)?.into_iter().find(|mail| mail.id == own_id));
                    store.knows_push(&own_id)?.then(waiting).transpose()
                });
                if let Some(waiting) = known.await? {
                    return Ok((run, waiting.ok_or(PushError::Repeated)?));
                }
                let run = run.clone();
                let labelled =
                    in_store(config, move |store| Ok(store.load(&run).is_ok_and(|state| state.is_local_only())));
                if config.local_only || labelled.await? {
                    return Err(Refusal::LocalOnly.into());
                }
                let fetching = trust.fetch_action(location, &sha256, device);
                match end {
                    Some(end) => {
                        timeout_at(end, fetching).await.map_err(|_| PushError::Fetch("it took too long".into()))??
                    }
                    None => fetching.await?,
                }
            }
        };
        if let Action::Checkpoint(json) = &action
            && RunState::from_json(json)?.id() != run
        {
            return Err(PushError::Malformed.into());
        }
        Ok((run, Mail { id, expires_ms, body: String::from_utf8_lossy(&wire::to_json(&action)).into() }))
    }
}

/// What a sound push is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct VerifiedPush {
    /// Its own id.
    pub id: String,
    /// The run that it is for.
    pub run: String,
    /// When it expires, in milliseconds since the Unix epoch.
    pub expires_ms: i64,
    /// `result`, `message` or `checkpoint`, or `pointer` for content that must be fetched.
    pub kind: &'static str,
}

impl Runner {
    /// Applies a push, with no UI: opens its run and works on it until it rests, or until it must
    /// be suspended to meet `deadline`. In both cases the Runner is returned suspended.
    ///
    /// `None` means that the push is stored and takes effect later: its run has not reached this
    /// device yet, or a live Runner owns it. Give a live Runner its pushes through
    /// [`receive_push`](Self::receive_push).
    pub async fn resume_from_push(
        payload: &PushPayload,
        config: RunConfig,
        deadline: Duration,
    ) -> Result<Option<Self>, Error> {
        let (start, working_time) = (Instant::now(), working_time(deadline));
        let opened = timeout(working_time, async {
            payload.verify(trust_of(&config)?)?;
            // Those that were lost came before this one.
            collect(&config, Some(working_time / 4)).await;
            let (run, mail) = payload.to_mail(&config, None).await?;
            let opening = Opening::Push { run: run.clone(), id: mail.id.clone() };
            if !in_store(&config, move |store| store.deliver(&run, mail)).await? {
                return Err(PushError::Repeated.into());
            }
            Self::open_as(opening, config).await
        });
        let runner = match opened.await.map_err(|_| Error::Deadline("the push's run was open"))? {
            Err(Error::Store(StoreError::NoSuchRun(_) | StoreError::Owned(_))) => return Ok(None),
            opened => opened?,
        };
        timeout(working_time.saturating_sub(start.elapsed()), runner.wait()).await.ok().transpose()?;
        runner.suspend(deadline.saturating_sub(start.elapsed())).await?;
        Ok(Some(runner))
    }

    /// Applies a push for this Runner's run, and says whether it took effect at once. Otherwise it
    /// is stored: a message waits for the request to end, and a checkpoint for the run to be reopened.
    pub async fn receive_push(&self, payload: &PushPayload) -> Result<bool, Error> {
        match payload.to_mail(&self.shared().config, None).await? {
            (run, mail) if run == self.id() => self.take_mail(mail).await,
            (run, _) => Err(PushError::OtherRun(run).into()),
        }
    }
}

/// What is left of a `deadline` beside the time for suspending.
pub(super) fn working_time(deadline: Duration) -> Duration {
    deadline - SUSPEND_TIME.min(deadline / 4)
}

fn trust_of(config: &RunConfig) -> Result<&PushTrust, Error> {
    config.push.as_ref().ok_or_else(|| Error::Config("the configuration trusts no push key".into()))
}

pub(super) async fn in_store<T: Send + 'static>(
    config: &RunConfig,
    work: impl FnOnce(&dyn Store) -> Result<T, StoreError> + Send + 'static,
) -> Result<T, Error> {
    let store = config.store.clone();
    if !store.blocks() {
        return Ok(work(&*store)?);
    }
    Ok(tokio::task::spawn_blocking(move || work(&*store))
        .await
        .map_err(|error| StoreError::Io(error.to_string()))??)
}
