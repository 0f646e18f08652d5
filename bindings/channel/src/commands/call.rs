//! What a host's tool or hook can reach while it runs.

use agentlib::vfs::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Reply, blocking, done};
use crate::callbacks::Scope;
use crate::fault::Kind;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Command {
    Read {
        path: String,
    },
    List {
        path: String,
    },
    Stat {
        path: String,
    },
    Write {
        path: String,
        content: Bytes,
    },
    Append {
        path: String,
        content: Bytes,
    },
    Remove {
        path: String,
    },
    CreateFolder {
        path: String,
    },
    Scratch {
        key: String,
    },
    SetScratch {
        key: String,
        #[serde(default)]
        value: Value,
    },
    Checkpoint {
        #[serde(default)]
        value: Value,
    },
    Tool {
        name: String,
        arguments: Value,
    },
    AttachPicture {
        data: Bytes,
    },
    Conditions {},
}

pub(super) async fn in_tool(scope: Option<Scope>, command: Command) -> Reply {
    let Some(Scope::Tool(context)) = scope else {
        return Err(Kind::Closed.because("the tool's call has ended; use its context only until the tool returns"));
    };
    let vfs = context.vfs();
    match command {
        Command::Read { path } => Ok(json!(vfs.read(&path).await?)),
        Command::List { path } => Ok(json!(vfs.list(&path).await?)),
        Command::Stat { path } => Ok(json!(vfs.stat(&path).await?)),
        Command::Write { path, content } => done(vfs.write(&path, content).await?),
        Command::Append { path, content } => done(vfs.append(&path, &*content).await?),
        Command::Remove { path } => done(vfs.remove(&path).await?),
        Command::CreateFolder { path } => done(vfs.create_folder(&path).await?),
        Command::Scratch { key } => Ok(context.scratch(&key).await?.unwrap_or_default()),
        Command::SetScratch { key, value } => done(context.set_scratch(&key, value).await?),
        Command::Checkpoint { value } => done(context.checkpoint(value).await?),
        Command::Tool { name, arguments } => Ok(context.call(&name, arguments).await?.into()),
        Command::AttachPicture { data } => done(context.attach_picture(data)?),
        Command::Conditions {} => Ok(json!({
            "now_ms": context.now_ms(),
            "is_local_only": context.is_local_only(),
            "is_offline": context.is_offline(),
            "is_suspended": context.is_suspended(),
        })),
    }
}

pub(super) async fn state_in_hook(scope: Option<Scope>) -> Reply {
    let Some(Scope::Hook(context)) = scope else {
        return Err(Kind::Closed.because("the hook has ended; use its context only until it returns"));
    };
    blocking(move || Ok(context.serialize_state()?.to_json().into())).await
}
