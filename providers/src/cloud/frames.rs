//! A response's body as JSON events, within bounds of size and time.

use std::num::NonZeroUsize;
use std::time::Duration;

use agentlib_core::BoxStream;
use agentlib_core::transport::TransportError;
use futures_util::StreamExt;
use serde_json::Value;
use sse_core::{SseDecoder, SseEvent};
use tokio::time::timeout;

use super::chat::DONE;

const MAX_EVENT_BYTES: NonZeroUsize = NonZeroUsize::new(8 << 20).unwrap();
const EVENT_TOO_LONG: &str = "an event is over 8 MiB";
const MAX_BODY_BYTES: usize = 128 << 20;
const DRAIN_TIME: Duration = Duration::from_millis(20);
pub(super) const MAX_ERROR_BYTES: usize = 64 << 10;

pub(super) type Body = BoxStream<'static, Result<Vec<u8>, TransportError>>;

pub(super) struct Frames {
    /// Until it has ended.
    body: Option<Body>,
    decoder: SseDecoder,
    chunk: Vec<u8>,
    read: usize,
    /// The start of what has followed the last event. Gemini sends errors there, as bare JSON.
    stray: Vec<u8>,
    since_event: usize,
    total: usize,
    has_commented: bool,
}

impl Frames {
    pub(super) fn new(body: Body) -> Self {
        let decoder = SseDecoder::with_limit(MAX_EVENT_BYTES);
        Self {
            body: Some(body),
            decoder,
            chunk: Vec::new(),
            read: 0,
            stray: Vec::new(),
            since_event: 0,
            total: 0,
            has_commented: false,
        }
    }

    /// The next event, or what went wrong. Bytes that make no event do not stop the clock, except for
    /// comments if the server `may_queue` the request.
    pub(super) async fn next(&mut self, limit: Duration, may_queue: bool) -> Result<Option<Value>, String> {
        loop {
            self.has_commented = false;
            match timeout(limit, self.read_event()).await {
                Err(_) if may_queue && self.has_commented => {}
                outcome => return outcome.unwrap_or_else(|_| Err(format!("the server sent no event for {limit:?}"))),
            }
        }
    }

    /// Waits a moment for the end of the body, without which HTTP/1 cannot reuse the connection.
    pub(super) async fn drain(mut self) {
        timeout(DRAIN_TIME, self.read_event()).await.ok();
    }

    async fn read_event(&mut self) -> Result<Option<Value>, String> {
        loop {
            let mut unread = &self.chunk[self.read..];
            let event = self.decoder.next(&mut unread);
            let taken = &self.chunk[self.read..self.chunk.len() - unread.len()];
            self.stray.extend(taken.iter().take(MAX_ERROR_BYTES - self.stray.len()));
            (self.read, self.since_event) = (self.read + taken.len(), self.since_event + taken.len());
            self.total += taken.len();
            match event {
                _ if self.since_event > MAX_EVENT_BYTES.get() => return Err(EVENT_TOO_LONG.into()),
                _ if self.total > MAX_BODY_BYTES => return Err("the answer is over 128 MiB".into()),
                Some(Ok(SseEvent::Message(message))) if !message.data.trim().is_empty() => {
                    self.stray.clear();
                    self.since_event = 0;
                    return match message.data.trim() {
                        DONE => Ok(Some(DONE.into())),
                        json => serde_json::from_str(json).map(Some).map_err(|_| "an event is not JSON".into()),
                    };
                }
                Some(event) => drop(event.map_err(|_| EVENT_TOO_LONG)?),
                None => {
                    let Some(body) = &mut self.body else {
                        return Ok(serde_json::from_slice(&std::mem::take(&mut self.stray)).ok());
                    };
                    let chunk = body.next().await.transpose().map_err(|error| error.to_string())?;
                    self.body.take_if(|_| chunk.is_none());
                    // The last event may lack its blank line.
                    (self.chunk, self.read) = (chunk.unwrap_or(b"\n\n".into()), 0);
                    self.has_commented |= self.chunk.trim_ascii_start().starts_with(b":");
                }
            }
        }
    }
}
