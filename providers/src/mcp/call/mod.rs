//! A call from its first request to its result, through the server's questions and the user's sign-in.
//!
//! A request is sent again only if it is known not to have run, or if the tool is idempotent.

mod exchange;
mod form;
mod held;
mod questioning;
mod round;

use std::sync::Arc;
use std::time::Duration;

use agentlib_core::tool::{ToolContext, ToolError, ToolSpec};
use exchange::{Reply, shows_a_lost_session};
use questioning::Place;
use round::Round;
use serde_json::Value;
use tokio::time::sleep;

use super::client::Client;
use super::fault::Fault;
use super::oauth::Challenge;

const MAX_CONTINUATIONS: u32 = 8;
const CONTINUATION_PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Call {
    client: Arc<Client>,
    spec: Arc<ToolSpec>,
    context: ToolContext,
    /// The parameters of `tools/call`.
    request: Value,
    progress: Progress,
    questions: u32,
    /// Whether the user has been asked to sign in, and to grant more.
    signed_in: [bool; 2],
    /// A question of a call that the server has lost, and its answer, which the new call gets unasked.
    known_answer: Option<(Value, Value)>,
}

/// How far a call has got, and so what a failure means.
#[derive(Clone, Copy, PartialEq)]
enum Progress {
    /// Nothing has run.
    Fresh,
    /// A part may have run, and the journal has all that it takes to go on from there.
    Saved,
    /// A part has run that the journal knows nothing of.
    Unsaved,
}

enum Stop {
    Fault(Fault),
    Error(ToolError),
}

impl Call {
    pub(super) fn new(client: Arc<Client>, spec: Arc<ToolSpec>, context: ToolContext, request: Value) -> Self {
        Self {
            client,
            spec,
            context,
            request,
            progress: Progress::Fresh,
            questions: 0,
            signed_in: [false; 2],
            known_answer: None,
        }
    }

    pub(super) async fn run(mut self) -> Result<Value, ToolError> {
        self.rounds().await.map_err(|stop| match stop {
            Stop::Fault(fault) => self.error(&fault),
            Stop::Error(error) => error,
        })
    }

    /// For a tool that has answered that it failed.
    pub(super) fn failure(spec: &ToolSpec, message: String) -> ToolError {
        if spec.idempotent { ToolError::new(message) } else { ToolError::after_running(&message) }
    }

    async fn rounds(&mut self) -> Result<Value, Stop> {
        let (mut round, mut reply, mut continuations) = (Round::default(), None, 0);
        match self.answered()? {
            Some((Place::Round(saved), response)) => {
                round = saved;
                self.take_answer(&mut round, response)?;
            }
            Some((Place::Held(held), response)) => reply = self.rejoin(held, response).await?,
            None => {}
        }
        loop {
            self.ask_all(&mut round).await?;
            let reply = match reply.take() {
                Some(reply) => reply,
                None => self.send(round.request(self.request.clone())).await?,
            };
            round = match reply {
                Reply::Complete(result) => return Ok(result),
                Reply::Visits(pages) if self.progress != Progress::Unsaved => round.after_visits(pages),
                Reply::Visits(_) => {
                    return Err(Fault::Failed("it wants a page visited, and the call made again".into()).into());
                }
                Reply::Input { state: None, requests } if requests.is_empty() => break,
                Reply::Input { state, requests } => {
                    self.progress = Progress::Unsaved;
                    let unknown = || Fault::Failed("the tool asks for input which this client cannot give".into());
                    Round::of_input(state, requests).ok_or_else(unknown)?
                }
            };
            if round.question().is_none() {
                if continuations == MAX_CONTINUATIONS {
                    break;
                }
                sleep(CONTINUATION_PAUSE * continuations).await;
                continuations += 1;
            }
        }
        Err(Fault::Lost("it did not finish the call".into()).into())
    }

    async fn send(&mut self, request: Value) -> Result<Reply, Stop> {
        let mut may_retry = true;
        loop {
            let fault = match self.attempt(request.clone()).await {
                Ok(Some(reply)) => return Ok(reply),
                Ok(None) => continue,
                Err(Stop::Fault(fault)) => fault,
                Err(stop) => return Err(stop),
            };
            let may_resend = self.spec.idempotent || self.progress != Progress::Unsaved;
            match fault {
                Fault::SignIn(challenge) if self.progress != Progress::Unsaved => self.sign_in(challenge).await?,
                Fault::Expired if may_resend && std::mem::take(&mut may_retry) => {}
                Fault::Lost(_) if self.spec.idempotent && std::mem::take(&mut may_retry) => {}
                fault => return Err(fault.into()),
            }
        }
    }

    /// Nothing, if the server has lost an idempotent call while the user was asked.
    async fn attempt(&mut self, request: Value) -> Result<Option<Reply>, Stop> {
        self.check_network()?;
        let connection = tokio::select! {
            biased;
            () = self.context.cancelled() => return Err(self.unsent("it was cancelled before it was sent")),
            connection = self.client.connection() => connection?,
        };
        // The run may have become local-only during the handshake.
        self.check_network()?;
        let questions = self.questions;
        match self.exchange(&connection, request).await {
            Err(Stop::Fault(fault)) => {
                let is_gone = self.questions == questions && shows_a_lost_session(&connection, &fault).await;
                let fault = if is_gone { Fault::Expired } else { fault };
                self.client.after(&fault, &connection);
                Err(fault.into())
            }
            outcome => outcome,
        }
    }

    async fn sign_in(&mut self, challenge: Challenge) -> Result<(), Stop> {
        if std::mem::replace(&mut self.signed_in[usize::from(challenge.wants_more())], true) {
            return Err(Fault::Denied("it turns down the token that it has just given".into()).into());
        }
        self.check_network()?;
        let endpoint = &self.client.endpoint;
        let (signing_in, mut outcome) = (endpoint.sign_in(challenge), Ok(()));
        let reason = format!("the user is signing in to the MCP server {}", endpoint.settings.name);
        self.context.idle(reason, Box::pin(async { outcome = signing_in.await })).await.map_err(Stop::Error)?;
        Ok(outcome?)
    }

    fn check_network(&self) -> Result<(), Stop> {
        if self.context.is_local_only() {
            return Err(self.unsent("the run is local-only, so nothing is sent to an MCP server"));
        }
        if self.context.is_offline() { Err(Fault::Unreachable("the device is offline".into()).into()) } else { Ok(()) }
    }

    /// For a request that has not left.
    fn unsent(&self, message: &str) -> Stop {
        Stop::Error(match self.progress {
            Progress::Fresh => ToolError::new(message),
            _ => Self::failure(&self.spec, message.into()),
        })
    }

    fn error(&self, fault: &Fault) -> ToolError {
        let endpoint = &self.client.endpoint;
        match (fault, self.progress) {
            (Fault::Lost(_), _) => ToolError::unknown_outcome(endpoint.describe(fault)),
            (Fault::Unreachable(_), Progress::Fresh) if endpoint.settings.wait_for_network => {
                ToolError::not_sent(endpoint.describe(fault))
            }
            // The user's answer is kept until it can be sent.
            (Fault::Unreachable(_), Progress::Saved) => ToolError::not_sent(endpoint.describe(fault)),
            (Fault::Unreachable(_) | Fault::Expired | Fault::SignIn(_), Progress::Unsaved) => {
                ToolError::unknown_outcome(endpoint.describe(&Fault::Lost(format!("it broke off midway, and {fault}"))))
            }
            (Fault::Failed(_), _) | (_, Progress::Saved | Progress::Unsaved) => {
                Self::failure(&self.spec, endpoint.describe(fault))
            }
            _ => ToolError::new(endpoint.describe(fault)),
        }
    }
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}
