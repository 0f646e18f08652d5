//! One turn with a server: its requests, their retries, and what is conceded to get it taken.

use std::sync::PoisonError;
use std::time::Duration;

use agentlib_core::provider::{ModelError, ModelEvent, ModelRequest};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};
use url::Url;

use super::concession::{self, Complaint, Concession, Concessions};
use super::connection::Connection;
use super::fault::{Fault, Remedy};
use super::frames::Frames;
use super::offer::Offer;
use super::prompt::{Prompt, URGES};
use super::reply::{Decoder, Ending, Reply};
use super::{CloudModel, ollama};
use crate::credential::Credentials;
use crate::outlet::Outlet;

const TURN_TIME_LIMIT: Duration = Duration::from_secs(15 * 60);
/// No retry starts later than this into a turn, without and with another provider at hand.
const PATIENCE: [Duration; 2] = [Duration::from_secs(60), Duration::from_secs(2)];
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
const MAX_PAUSES: usize = 8;
/// The other forms of its request that one turn may try.
const MAX_REMEDIES: usize = 12;
/// Most name a tool or a message, of which a long-lived app meets ever more.
const MAX_KEPT_CONCESSIONS: usize = 4096;

pub(super) async fn run(model: CloudModel, request: ModelRequest, outlet: Outlet) -> Result<(), ModelError> {
    let mut exchange = Exchange {
        concessions: model.concessions.lock().unwrap_or_else(PoisonError::into_inner).clone(),
        connection: Connection::new(&model),
        urge: request.must_call.then_some(URGES[0]),
        model: &model,
        request,
        outlet,
        tried: Vec::new(),
        shown: false,
    };
    let outcome = timeout(TURN_TIME_LIMIT, exchange.with_retries()).await;
    let outcome = outcome.unwrap_or_else(|_| Err(ModelError::unavailable("the turn took over 15 minutes")));
    outcome.map_err(|error| exchange.connection.redacted(error))
}

struct Exchange<'a> {
    model: &'a CloudModel,
    request: ModelRequest,
    outlet: Outlet,
    connection: Connection<'a>,
    concessions: Concessions,
    /// What this turn has conceded, and to which complaint.
    tried: Vec<(Complaint, Vec<Concession>)>,
    urge: Option<&'static str>,
    /// Events have gone out, which a retry must take back.
    shown: bool,
}

/// A request as it is sent, and what reads the answer to it.
struct Encoded {
    url: Url,
    body: Value,
    decoder: Box<dyn Decoder>,
    offer: Offer,
    reply: Reply,
}

impl Exchange<'_> {
    async fn with_retries(&mut self) -> Result<(), ModelError> {
        let (start, patience) = (Instant::now(), PATIENCE[usize::from(self.request.has_fallback)]);
        let (mut retries, mut may_refresh) = (0, matches!(self.model.credentials, Credentials::Fetched(_)));
        loop {
            let Fault { error, remedy } = match self.attempt().await {
                Ok(events) if self.lacks_call(&events) => {
                    self.urge = Some(URGES[1]);
                    self.take_back().await;
                    continue;
                }
                Ok(events) => {
                    self.keep_concessions();
                    self.outlet.send(events).await;
                    return Ok(());
                }
                Err(fault) => fault,
            };
            let again = match remedy {
                Remedy::None => false,
                Remedy::FreshCredentials => std::mem::take(&mut may_refresh),
                Remedy::Concede(complaint) => self.concede(complaint)?,
                Remedy::Retry(asked) => {
                    let backoff = (FIRST_BACKOFF * (1 << retries.min(8))).min(LONGEST_BACKOFF);
                    let delay = asked.unwrap_or_else(|| backoff.mul_f32(1.0 - fastrand::f32() / 4.0));
                    let again = retries < self.model.retries && start.elapsed() + delay < patience;
                    if again {
                        sleep(delay).await;
                    }
                    retries += 1;
                    again
                }
            };
            if !again {
                return Err(error);
            }
            self.take_back().await;
        }
    }

    /// The model is asked only once more. After that the Runner fails the turn.
    fn lacks_call(&self, events: &[ModelEvent]) -> bool {
        self.urge == Some(URGES[0]) && !events.iter().any(|event| matches!(event, ModelEvent::Call { .. }))
    }

    async fn take_back(&mut self) {
        if std::mem::take(&mut self.shown) {
            self.outlet.send([ModelEvent::Reset]).await;
        }
    }

    /// Makes the next concession that changes the request, if there is one.
    fn concede(&mut self, complaint: Complaint) -> Result<bool, ModelError> {
        if let Some((_, useless)) = self.tried.last().filter(|(last, _)| *last == complaint) {
            self.concessions.retain(|made| !useless.contains(made));
        }
        let refused = self.encode()?;
        for mut remedy in complaint.remedies(self.model.api, &self.request, &refused.offer) {
            remedy.retain(|concession| !self.concessions.contains(concession));
            if remedy.is_empty()
                || self.tried.len() == MAX_REMEDIES
                || self.tried.iter().any(|(_, tried)| *tried == remedy)
            {
                continue;
            }
            self.concessions.extend(remedy.iter().cloned());
            let changed = self.encode()?;
            if changed.url != refused.url || changed.body != refused.body {
                self.tried.push((complaint, remedy));
                return Ok(true);
            }
            self.concessions.retain(|made| !remedy.contains(made));
        }
        Ok(false)
    }

    /// Later requests start from them. Reasoning is tried again, as the server may have refused only a stale part.
    fn keep_concessions(&mut self) {
        let mut kept = self.model.concessions.lock().unwrap_or_else(PoisonError::into_inner);
        if !self.tried.is_empty() && kept.len() < MAX_KEPT_CONCESSIONS {
            self.concessions.remove(&Concession::WithoutEchoes);
            kept.append(&mut self.concessions);
        }
    }

    /// Streams the turn, but for its last events.
    async fn attempt(&mut self) -> Result<Vec<ModelEvent>, Fault> {
        let Encoded { url, mut body, mut decoder, offer, mut reply } = self.encode()?;
        for _ in 0..MAX_PAUSES {
            let mut frames = Frames::new(self.connection.send(url.clone(), Some(&body)).await?.body);
            let is_ollama = self.read(&mut frames, &mut *decoder, &mut reply).await?;
            let cut = match decoder.finish(&mut reply) {
                None => return Err(Fault::broken("the answer broke off".into())),
                Some(Ending::Failed(error)) => return Err(error.into()),
                Some(Ending::Paused) => {
                    decoder.go_on(&mut body);
                    reply.go_on();
                    continue;
                }
                Some(ending) => matches!(ending, Ending::Cut),
            };
            frames.drain().await;
            if is_ollama && let Some(context) = self.context_of_ollama(&url).await {
                ollama::check_whole(&self.request, reply.total().input_tokens, context)?;
            }
            return Ok(reply.conclude(cut, &offer));
        }
        Err(ModelError::Failed(format!("the model paused its turn {MAX_PAUSES} times")).into())
    }

    fn encode(&self) -> Result<Encoded, ModelError> {
        let (model, prompt) = (self.model, Prompt::new(self.model, &self.request, &self.concessions, self.urge)?);
        let url = model.api.url(model.base_url.as_deref(), &model.model, prompt.concedes(Concession::VersionInPath))?;
        let (mut body, decoder) = model.api.encode(&prompt);
        concession::apply(&self.concessions, &mut body);
        model.extra.iter().for_each(|(name, value)| merge(&mut body[name], value));
        Ok(Encoded { url, body, decoder, reply: Reply::new(prompt.describes_answer()), offer: prompt.offer })
    }

    /// Says whether the server is Ollama.
    async fn read(&mut self, frames: &mut Frames, decoder: &mut dyn Decoder, reply: &mut Reply) -> Result<bool, Fault> {
        let (may_queue, mut is_ollama) = (!self.request.has_fallback && self.model.idle_timeout.is_none(), false);
        while !reply.over {
            let event = frames.next(self.connection.idle_timeout(), may_queue).await;
            let Some(event) = event.map_err(|cause| Fault::broken(format!("the answer broke off: {cause}")))? else {
                break;
            };
            Fault::of_event(&event).map_or(Ok(()), Err)?;
            is_ollama |= ollama::has_sent(&event);
            if !std::mem::replace(&mut self.shown, true) {
                // Tells the route when the answer began, although calls come only at its end.
                reply.events.push(ModelEvent::Usage(reply.total()));
            }
            decoder.take(&event, reply);
            self.outlet.send(reply.events.drain(..)).await;
        }
        Ok(is_ollama)
    }

    /// It is known only once the model is loaded. Until the server has told it, each turn asks again.
    async fn context_of_ollama(&mut self, url: &Url) -> Option<u32> {
        if let Some(known) = self.model.reported_context.get() {
            return Some(*known);
        }
        let loaded = self.connection.get(url.join(ollama::LOADED_MODELS).ok()?).await?;
        let context = ollama::context_in(&loaded, &self.model.model)?;
        Some(*self.model.reported_context.get_or_init(|| context))
    }
}

fn merge(ours: &mut Value, theirs: &Value) {
    match theirs.as_object().filter(|_| ours.is_object()) {
        Some(fields) => fields.iter().for_each(|(name, value)| merge(&mut ours[name], value)),
        None => *ours = theirs.clone(),
    }
}
