//! One provider's try at a turn, timed and watched.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use agentlib_core::judgement::Exchange;
use agentlib_core::provider::{ModelError, ModelEvent, ModelProvider, ModelStream};
use agentlib_core::route::{Network, Timing, Trouble};
use agentlib_core::run::{Stop, Usage};
use futures_util::{StreamExt, stream};
use tokio::time::Instant;
use tracing::Instrument;

use crate::providers::{Choice, Occasion};
use crate::runner::Shared;
use crate::runner::clock::describe_panic;
use crate::runner::trace::Chat;

pub(super) struct Attempt {
    choice: Choice,
    events: ModelStream,
    remote: bool,
    /// Only a model on the device is watched, and only if another could take over.
    trouble: Option<Trouble>,
    /// A continued turn's counts include what an earlier try produced.
    timed: bool,
    must_call: bool,
    has_called: bool,
    start: Instant,
    first: Option<Instant>,
    pub(super) usage: Usage,
    chat: Chat,
}

pub(super) enum Setback {
    Error(ModelError),
    Trouble(String),
    /// The device lost its network, so there is no use in waiting for a time-out.
    Offline,
}

impl Setback {
    /// The model has declined, so no other is asked.
    pub(super) fn is_refusal(&self) -> bool {
        matches!(self, Self::Error(ModelError::Refused(_)))
    }
}

/// What a turn is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Answer,
    Summary,
}

impl Attempt {
    pub(super) fn begin(shared: &Shared, choice: Choice, occasion: Occasion, purpose: Purpose) -> Self {
        let (Occasion { mut request, routing, .. }, is_summary) = (occasion, purpose == Purpose::Summary);
        let (provider, remote) = (choice.provider.clone(), !choice.provider.capabilities().on_device);
        request.seen_messages = routing.seen_by(provider.name(), &request.messages);
        request.has_fallback = choice.has_fallback;
        let watched = !is_summary && !remote && choice.has_fallback && !routing.escalated.contains_key(provider.name());
        let (trouble, timed) = (watched.then(|| Trouble::new(&request)), request.draft.is_none());
        let (chat, must_call) = (Chat::begin(shared, &*provider, &request, is_summary), request.must_call);
        let events = AssertUnwindSafe(stream::once(async move { provider.stream(request) }).flatten()).catch_unwind();
        let panicked = |panic| Err(ModelError::Failed(format!("the provider {}", describe_panic(panic))));
        let events = events.map(move |event| event.unwrap_or_else(panicked)).boxed();
        Self {
            choice,
            events,
            remote,
            trouble,
            timed,
            must_call,
            has_called: false,
            start: Instant::now(),
            first: None,
            usage: Usage::default(),
            chat,
        }
    }

    pub(super) fn provider(&self) -> Arc<dyn ModelProvider> {
        self.choice.provider.clone()
    }

    pub(super) async fn next(&mut self, shared: &Shared) -> Result<ModelEvent, Setback> {
        let (providers, mut device) = (&shared.config.providers, shared.device.subscribe());
        let offline = device.wait_for(|device| device.network == Some(Network::Offline));
        let event = tokio::select! {
            biased;
            event = self.events.next().instrument(self.chat.span.clone()) => event,
            _ = offline, if self.remote => {
                self.chat.fail(&ModelError::unavailable("the device is offline"));
                return Err(Setback::Offline);
            }
        };
        let event =
            event.unwrap_or_else(|| Err(ModelError::Failed("the model stopped in the middle of its turn".into())));
        let event = event.map_err(|error| {
            providers.failed(&self.choice, &error);
            self.chat.fail(&error);
            Setback::Error(error)
        })?;
        let first = *self.first.get_or_insert_with(|| {
            self.chat.first_chunk(self.start.elapsed().as_secs_f64());
            Instant::now()
        });
        self.chat.observe(shared, &event, self.usage);
        match event {
            ModelEvent::Usage(usage) => self.usage = usage,
            ModelEvent::Reset if self.remote => self.first = None,
            ModelEvent::Done(_) if self.timed => {
                providers.succeeded(
                    &self.choice,
                    Timing { first: first - self.start, rest: first.elapsed(), usage: self.usage },
                );
            }
            _ => {}
        }
        match event {
            ModelEvent::Call { .. } => self.has_called = true,
            ModelEvent::Reset => self.has_called = false,
            _ => {}
        }
        let Some(trouble) = &mut self.trouble else {
            let lacks_call = event == ModelEvent::Done(Stop::EndTurn) && self.must_call && !self.has_called;
            let failure = || ModelError::Failed("the model made no call, though the agent must call a tool".into());
            return if lacks_call { Err(Setback::Error(failure())) } else { Ok(event) };
        };
        if let Some(sign) = trouble.after(&event) {
            return Err(Setback::Trouble(sign.into()));
        }
        if event == ModelEvent::Done(Stop::EndTurn) && !self.has_called {
            let answer = shared.machine().draft().map(|draft| draft.text.clone()).unwrap_or_default();
            shared.tools.current().check_answer(&answer).map_err(Setback::Trouble)?;
            if shared.config.checks_calls_of(&*self.choice.provider) {
                let (tools, messages) =
                    (shared.tools.current().specs.clone(), shared.machine().view().messages().clone());
                let shortfall =
                    Exchange::read(&tools, "", &messages).and_then(|exchange| exchange.shortfall_of(&answer));
                shortfall
                    .filter(|_| !tools.is_empty())
                    .map_or(Ok(()), |reason| Err(Setback::Trouble(reason.into())))?;
            }
        }
        Ok(event)
    }
}
