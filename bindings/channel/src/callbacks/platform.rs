//! A model that the host runs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use agentlib::platform::{PlatformEvent, PlatformModel, PlatformProvider, PlatformRequest, Profile};
use agentlib::provider::ModelError;
use agentlib::{BoxFuture, BoxStream, ToolSpec};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{Answer, Callback, Host, Scope};
use crate::lock;

type Turns = Arc<tokio::sync::Mutex<()>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Platform {
    name: String,
    context_tokens: u32,
    availability: u64,
    generate: u64,
    #[serde(default)]
    background: bool,
    #[serde(default)]
    images: bool,
    #[serde(default)]
    tools: bool,
    #[serde(default)]
    structured_output: bool,
}

/// What a bridge's platform models share between runs.
#[derive(Default)]
pub(crate) struct Platforms {
    pub(crate) changes: watch::Sender<()>,
    /// A model takes one request at a time, whichever run it is from.
    turns: Mutex<HashMap<String, Turns>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Item {
    Delta(String),
    Snapshot(String),
    Call { name: String, arguments: Value },
    Truncated,
}

struct Bridged {
    name: String,
    profile: Profile,
    availability: Callback,
    generate: Callback,
    changes: watch::Sender<()>,
    turns: Turns,
}

impl Platform {
    pub(crate) fn build(self, host: &Arc<Host>, shared: &Platforms) -> PlatformProvider {
        let mut profile = Profile::new(self.context_tokens);
        (profile.background, profile.images) = (self.background, self.images);
        (profile.tools, profile.structured_output) = (self.tools, self.structured_output);
        let turns = lock(&shared.turns).entry(self.name.clone()).or_default().clone();
        let (availability, generate) = (host.callback(self.availability), host.callback(self.generate));
        PlatformProvider::new(Bridged {
            name: self.name,
            profile,
            availability,
            generate,
            changes: shared.changes.clone(),
            turns,
        })
    }
}

impl PlatformModel for Bridged {
    fn name(&self) -> &str {
        &self.name
    }

    fn profile(&self) -> Profile {
        self.profile
    }

    fn availability(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async {
            let obstacle: Option<String> =
                self.availability.call(Value::Null).await.map_err(|error| error.to_string())?;
            obstacle.map_or(Ok(()), Err)
        })
    }

    fn generate(&self, request: PlatformRequest) -> BoxStream<'static, Result<PlatformEvent, ModelError>> {
        let (generate, turns) = (self.generate.clone(), self.turns.clone());
        let start = async move {
            let turn = turns.lock_owned().await;
            // In this order the request is cancelled before the next one is made.
            stream::try_unfold((generate.ask(Scope::Nothing, input(&request)), turn), |mut asked| async {
                match asked.0.next().await {
                    Answer::Item(item) => Ok(Some((event(item)?, asked))),
                    Answer::End(outcome) => outcome.map(|_| None).map_err(|fault| fault.of_model()),
                }
            })
        };
        stream::once(start).flatten().boxed()
    }

    fn changes(&self) -> BoxStream<'static, ()> {
        let next = |mut changes: watch::Receiver<()>| async { changes.changed().await.ok().map(|()| ((), changes)) };
        stream::unfold(self.changes.subscribe(), next).boxed()
    }
}

fn input(request: &PlatformRequest) -> Value {
    let tool = |tool: &ToolSpec| json!({"name": tool.name, "description": tool.description, "schema": tool.schema.arguments()});
    json!({
        "instructions": request.instructions,
        "messages": request.messages,
        "tools": request.tools.iter().map(tool).collect::<Value>(),
        "output_schema": request.output_schema.as_ref().map(|schema| schema.plain()),
        "temperature": request.temperature,
        "max_tokens": request.max_tokens,
        "in_background": request.in_background,
        "prompt": request.prompt(),
    })
}

fn event(item: Value) -> Result<PlatformEvent, ModelError> {
    let unreadable = |error| ModelError::Failed(format!("its shim sent what cannot be read: {error}"));
    Ok(match serde_json::from_value(item).map_err(unreadable)? {
        Item::Delta(text) => PlatformEvent::Delta(text),
        Item::Snapshot(text) => PlatformEvent::Snapshot(text),
        Item::Call { name, arguments } => PlatformEvent::Call { name, arguments },
        Item::Truncated => PlatformEvent::Truncated,
    })
}
