//! Puts a server's questions to the user, with all that it takes to go on from each after a kill.

use std::sync::Arc;

use agentlib_core::digest::digest;
use agentlib_core::run::{Inquiry, Response};
use agentlib_core::tool::ToolError;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::exchange::{Exchange, Reply};
use super::held::{Held, Sequel};
use super::round::Round;
use super::{Call, Progress, Stop, form};
use crate::mcp::connection::Connection;
use crate::mcp::fault::Fault;
use crate::mcp::message::{INVALID_PARAMS, RpcError};

const MAX_QUESTIONS: u32 = 32;

/// The state of an inquiry. Its JSON is a stored format.
#[derive(Serialize, Deserialize)]
struct Saved {
    /// A hash of the origin that has asked, since an app update may give the server's name to another.
    server: String,
    #[serde(flatten)]
    place: Place,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Place {
    Round(Round),
    Held(Held),
}

impl Call {
    /// Where an earlier run of this call has asked the user, and what they have said.
    pub(super) fn answered(&mut self) -> Result<Option<(Place, Response)>, Stop> {
        let Some((state, response)) = self.context.answered() else { return Ok(None) };
        self.progress = Progress::Saved;
        match Saved::deserialize(state) {
            Ok(saved) if saved.server == self.server() => Ok(Some((saved.place, response.clone()))),
            _ => Err(self.unsent("the server that asked the user has been replaced, so the answer was not sent")),
        }
    }

    pub(super) async fn ask_all(&mut self, round: &mut Round) -> Result<(), Stop> {
        while let Some(asked) = round.question() {
            let inquiry = self.inquiry(asked, Place::Round(round.clone()));
            let inquiry = inquiry.map_err(|wanted| Fault::Failed(format!("the tool asks for {wanted}")))?;
            let response = self.context.ask(inquiry).await.map_err(|error| self.unsent(&error.to_string()))?;
            self.take_answer(round, response)?;
        }
        Ok(())
    }

    pub(super) fn take_answer(&mut self, round: &mut Round, response: Response) -> Result<(), Stop> {
        self.progress = Progress::Saved;
        if round.answer(response) {
            return Ok(());
        }
        self.progress = if round.is_first() { Progress::Fresh } else { Progress::Saved };
        Err(self.unsent("The user declined to visit the page that the server needs for this call."))
    }

    /// Sends the request, and sees to the questions that come while the server holds it open.
    pub(super) async fn exchange(
        &mut self,
        connection: &Arc<Connection>,
        request: Value,
    ) -> Result<Option<Reply>, Stop> {
        let (context, questions) = (self.context.clone(), &connection.link.questions);
        let mut exchange = Exchange::begin(connection, request, self.spec.schema.as_json());
        let (id, mut last_answered) = (exchange.id, None);
        loop {
            let question = tokio::select! {
                biased;
                reply = exchange.reply() => return match (reply, last_answered) {
                    // A stream that died while the user thought may show that only now. A server takes
                    // an answer once, so it can be sent again.
                    (Err(Fault::Lost(_)), Some((held, response))) => self.rejoin(held, response).await,
                    (reply, _) => Ok(Some(reply?)),
                },
                () = context.cancelled() => return Err(cancelled()),
                question = questions.claim(id) => question,
            };
            (self.progress, last_answered) = (Progress::Unsaved, None);
            let held = Held::new(connection, id, &question);
            if let Some((_, result)) = self.known_answer.take_if(|(asked, _)| is_alike(asked, &held.asked)) {
                question.answer(Ok(result));
                continue;
            }
            let mut asking = match self.inquiry(&held.asked, Place::Held(held.clone())) {
                Ok(inquiry) => context.ask(inquiry),
                Err(wanted) => {
                    question.answer(Err(RpcError::new(INVALID_PARAMS, format!("the client refuses {wanted}"))));
                    continue;
                }
            };
            exchange.set_asking(true);
            tokio::select! {
                biased;
                response = &mut asking => match response {
                    Ok(response) => {
                        question.answer(Ok(form::result(&held.asked, response.clone())));
                        last_answered = held.can_be_resumed().then_some((held, response));
                    }
                    Err(_) => question.dismiss(),
                },
                reply = exchange.reply() => {
                    if let Err(fault @ Fault::Lost(_)) = &reply && (held.can_be_answered() || self.spec.idempotent) {
                        drop(exchange);
                        self.client.after(fault, connection);
                        return self.rejoin(held, asking.await.map_err(|_| cancelled())?).await;
                    }
                    exchange.set_asking(false);
                    // It may have been another call's.
                    if question.call.is_none() { questions.offer(question) } else { question.dismiss() }
                    return Ok(Some(reply?));
                }
                () = question.withdrawn.cancelled() => {}
            }
            exchange.set_asking(false);
        }
    }

    /// Answers a call that is held open, over a new connection. Gives nothing if the call is to be
    /// made anew, which only an idempotent one is.
    pub(super) async fn rejoin(&mut self, mut held: Held, mut response: Response) -> Result<Option<Reply>, Stop> {
        let (context, endpoint) = (self.context.clone(), self.client.endpoint.clone());
        loop {
            self.progress = Progress::Saved;
            let result = form::result(&held.asked, response);
            let is_useful = held.can_be_resumed() || (held.can_be_answered() && !self.spec.idempotent);
            if !(is_useful && self.deliver(&held, &result).await?) {
                if !self.spec.idempotent {
                    return Err(Fault::Lost("it has lost the call that waited for the user's answer".into()).into());
                }
                self.known_answer = Some((held.asked, result));
                return Ok(None);
            }
            self.progress = Progress::Unsaved;
            let sequel = tokio::select! {
                biased;
                sequel = held.sequel(&endpoint) => sequel?,
                () = context.cancelled() => return Err(cancelled()),
            };
            held = match sequel {
                Sequel::Reply(reply) => return Ok(Some(reply)),
                Sequel::Question(next) => next,
            };
            let inquiry = self.inquiry(&held.asked, Place::Held(held.clone()));
            let inquiry = inquiry.map_err(|wanted| Fault::Lost(format!("it asks for {wanted}")))?;
            response = context.ask(inquiry).await.map_err(|_| cancelled())?;
        }
    }

    /// Says whether the server still had the session.
    async fn deliver(&mut self, held: &Held, result: &Value) -> Result<bool, Stop> {
        loop {
            self.check_network()?;
            match held.answer(&self.client.endpoint, result).await {
                Ok(()) => return Ok(true),
                Err(Fault::Expired) => return Ok(false),
                Err(Fault::SignIn(challenge)) => self.sign_in(challenge).await?,
                Err(fault) => return Err(fault.into()),
            }
        }
    }

    fn inquiry(&mut self, asked: &Value, place: Place) -> Result<Inquiry, &'static str> {
        self.questions += 1;
        if self.questions > MAX_QUESTIONS {
            return Err("over 32 answers");
        }
        form::inquiry(&self.client.endpoint, asked, json!(Saved { server: self.server(), place }))
    }

    fn server(&self) -> String {
        digest(self.client.endpoint.settings.url.origin().ascii_serialization())
    }
}

fn is_alike(one: &Value, other: &Value) -> bool {
    ["message", "requestedSchema", "url"].iter().all(|field| one[field] == other[field])
}

fn cancelled() -> Stop {
    Stop::Error(ToolError::unknown_outcome("it was cancelled on its way"))
}
