//! Commands to an open run.

use std::time::Duration;

use agentlib::vfs::Bytes;
use agentlib::{CallId, Error, Events, Message, Part, Role, ToolResult};
use serde::Deserialize;
use serde_json::{Value, json};

use super::open::{Handle, push};
use super::{Items, Reply, blocking, done};
use crate::config::Place;
use crate::fault::with_actor;
use crate::lock;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Command {
    Send(Said),
    Ask(Said),
    AskFor(Said),
    Regenerate {},
    Edit {
        index: usize,
        message: Said,
    },
    Follow {},
    Fork {
        count: usize,
    },
    SetTitle {
        title: String,
    },
    SetMetadata {
        metadata: serde_json::Map<String, Value>,
    },
    ContextUse {},
    CountTokens {
        text: String,
    },
    Reply {},
    Events {
        cursor: Option<String>,
    },
    Status {},
    Wait {},
    Questions {},
    Answer {
        call: CallId,
        approve: bool,
    },
    AnswerAlways {
        call: CallId,
    },
    AnswerForm {
        call: CallId,
        values: Value,
    },
    SupplyResult {
        call: CallId,
        output: String,
        #[serde(default)]
        is_error: bool,
    },
    Transcript {
        offset: usize,
        limit: usize,
    },
    SerializeState {},
    HandOver {},
    Snapshot {
        label: String,
    },
    Snapshots {},
    Revert {
        snapshot: u64,
    },
    ReceivePush {
        payload: String,
    },
    Suspend {
        deadline_ms: u64,
    },
    Wake {},
    Prewarm {},
    Cancel {},
    Retry {},
    MemoryPressure {},
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Said {
    text: String,
    #[serde(default)]
    images: Vec<Image>,
    audio: Option<Bytes>,
    context: Option<String>,
    place: Option<Place>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Image {
    media_type: String,
    data: Bytes,
}

pub(super) async fn run(handle: &Handle, command: Command, items: &Items<'_>) -> Reply {
    let runner = &handle.runner;
    match command {
        Command::Send(said) => forward(runner.send(said.message(handle)).await?, items).await,
        Command::Ask(said) => Ok(runner.ask(said.message(handle)).await?.into()),
        Command::AskFor(said) => Ok(runner.ask_for(said.message(handle)).await?),
        Command::Regenerate {} => forward(runner.regenerate().await?, items).await,
        Command::Edit { index, message } => forward(runner.edit(index, message.message(handle)).await?, items).await,
        Command::Follow {} => {
            let (messages, events) = runner.follow().await?;
            let loaded = json!({"type": "transcript_loaded", "messages": messages});
            items.send(json!({"event": loaded, "cursor": events.cursor().to_string()})).await;
            forward(events, items).await
        }
        Command::Fork { count } => {
            let runner = runner.clone();
            blocking(move || Ok(runner.fork(count)?.to_json().into())).await
        }
        Command::SetTitle { title } => done(runner.set_title(title).await?),
        Command::SetMetadata { metadata } => done(runner.set_metadata(metadata).await?),
        Command::ContextUse {} => Ok(json!(runner.context_use())),
        Command::CountTokens { text } => Ok(runner.count_tokens(&text).await?.into()),
        Command::Reply {} => Ok(runner.reply().await?.into()),
        Command::Events { cursor: None } => forward(runner.events().await?, items).await,
        Command::Events { cursor: Some(cursor) } => {
            forward(runner.subscribe(cursor.parse().map_err(Error::State)?).await?, items).await
        }
        Command::Status {} => Ok(json!(runner.status())),
        Command::Wait {} => Ok(json!(runner.wait().await?)),
        Command::Questions {} => Ok(json!(runner.questions())),
        Command::Answer { call, approve } => done(runner.answer(&call, approve).await?),
        Command::AnswerAlways { call } => done(runner.answer_always(&call).await?),
        Command::AnswerForm { call, values } => done(runner.answer_form(&call, values).await?),
        Command::SupplyResult { call, output, is_error } => {
            let result = if is_error { ToolResult::error(call, output) } else { ToolResult::ok(call, output) };
            done(runner.supply_result(result).await?)
        }
        Command::Transcript { offset, limit } => {
            let messages = runner.transcript(offset, limit);
            Ok(json!({"count": runner.message_count(), "messages": messages}))
        }
        Command::SerializeState {} => {
            let runner = runner.clone();
            blocking(move || Ok(runner.serialize_state()?.to_json().into())).await
        }
        Command::HandOver {} => Ok(runner.hand_over().await?.to_json().into()),
        Command::Snapshot { label } => Ok(json!(runner.snapshot(label).await?)),
        Command::Snapshots {} => Ok(json!(runner.snapshots())),
        Command::Revert { snapshot } => Ok(json!(runner.revert(snapshot).await?)),
        Command::ReceivePush { payload } => Ok(runner.receive_push(&push(payload)?).await?.into()),
        Command::Suspend { deadline_ms } => {
            let outcome = runner.suspend(Duration::from_millis(deadline_ms)).await?;
            Ok(json!({
                "committed_in_ms": outcome.committed_in.as_millis() as u64,
                "hooks_finished": outcome.hooks_finished,
                "engine_idle": outcome.engine_idle,
            }))
        }
        Command::Wake {} => done(runner.wake().await?),
        Command::Prewarm {} => done(runner.prewarm().await?),
        Command::Cancel {} => done(runner.cancel().await?),
        Command::Retry {} => done(runner.retry().await?),
        Command::MemoryPressure {} => done(runner.memory_pressure().await?),
    }
}

impl Said {
    fn message(self, handle: &Handle) -> Message {
        if let Some((known, place)) = handle.place.as_ref().zip(self.place) {
            *lock(known) = place;
        }
        let picture =
            |Image { media_type, data }| Part::image(data.clone()).unwrap_or(Part::Image { media_type, data });
        let images = self.images.into_iter().map(picture);
        let parts = images.chain(self.audio.map(Part::audio)).chain([Part::Text(self.text)]);
        Message::new(Role::User, parts.chain(self.context.map(Part::Context)))
    }
}

async fn forward(mut events: Events, items: &Items<'_>) -> Reply {
    while let Some(event) = events.next().await {
        items.send(json!({"event": with_actor(&event), "cursor": events.cursor().to_string()})).await;
    }
    Ok(Value::Null)
}
