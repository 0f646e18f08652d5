//! Transcribing a recording, or a microphone's samples.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

use agentlib::provider::ModelError;
use agentlib::vfs::Bytes;
use agentlib::{Microphone, Transcriber, Transcription};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Items, Reply, blocking, done};
use crate::fault::{Fault, Kind};
use crate::{Maybe, lock};

/// By the host's numbers. Each has its transcription until that is followed.
pub(super) type Microphones = Mutex<HashMap<u64, (Option<Microphone>, Option<Transcription>)>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settings {
    path: PathBuf,
    language: Option<String>,
    threads: Option<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Command {
    Transcribe {
        transcriber: Settings,
        data: Bytes,
    },
    Listen {
        microphone: u64,
        transcriber: Settings,
        rate: u32,
    },
    Follow {
        microphone: u64,
    },
    /// Signed samples of 16 bits, with the low byte first.
    Push {
        microphone: u64,
        data: Bytes,
    },
    End {
        microphone: u64,
    },
}

impl Settings {
    pub(crate) fn open(self) -> Result<Transcriber, Fault> {
        Ok(Transcriber::open(self.path)?
            .maybe(self.language.as_deref(), Transcriber::language)
            .maybe(self.threads, Transcriber::threads))
    }
}

pub(super) async fn run(microphones: &Microphones, command: Command, items: &Items<'_>) -> Reply {
    let closed = || Kind::Closed.because("the microphone is not open");
    match command {
        Command::Transcribe { transcriber, data } => {
            follow(blocking(|| transcriber.open()).await?.start(data), items).await
        }
        Command::Listen { microphone, transcriber, rate } => {
            let (open, transcription) = blocking(|| transcriber.open()).await?.listen(rate);
            lock(microphones).insert(microphone, (Some(open), Some(transcription)));
            Ok(Value::Null)
        }
        Command::Follow { microphone } => {
            let transcription =
                lock(microphones).get_mut(&microphone).and_then(|(_, transcription)| transcription.take());
            follow(transcription.ok_or_else(closed)?, items).await
        }
        Command::Push { microphone, data } => {
            let (pairs, []) = data.as_chunks() else { return Err(Kind::Invalid.because("a sample has two bytes")) };
            let samples: Vec<_> = pairs.iter().map(|pair| f32::from(i16::from_le_bytes(*pair)) / 32768.0).collect();
            let open = lock(microphones);
            done(
                open.get(&microphone)
                    .and_then(|(open, _)| open.as_ref())
                    .ok_or_else(closed)?
                    .push(&samples)
                    .map_err(fault)?,
            )
        }
        Command::End { microphone } => {
            let mut open = lock(microphones);
            open.entry(microphone).and_modify(|(open, _)| *open = None);
            open.retain(|_, (open, transcription)| open.is_some() || transcription.is_some());
            Ok(Value::Null)
        }
    }
}

async fn follow(mut transcription: Transcription, items: &Items<'_>) -> Reply {
    while let Some(so_far) = transcription.next().await {
        items.send(json!(so_far)).await;
    }
    Ok(json!(transcription.finish().await.map_err(fault)?))
}

fn fault(error: ModelError) -> Fault {
    if let ModelError::Unsupported(_) = error { Kind::Refused } else { Kind::Model }.because(error)
}
