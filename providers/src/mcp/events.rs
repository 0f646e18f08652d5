//! A response's body: whole, or as server-sent events.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use agentlib_core::BoxStream;
use agentlib_core::transport::{HttpResponse, TransportError};
use futures_util::StreamExt;
use sse_core::{SseDecoder, SseEvent};

use super::fault::Fault;
use super::link::Link;
use super::message::{MAX_MESSAGE_BYTES, Message, TOO_LARGE};

const LIMIT: NonZeroUsize = NonZeroUsize::new(MAX_MESSAGE_BYTES).unwrap();
/// The least and the most that a server can have us wait before a stream is resumed.
pub(super) const RETRY: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(30));

pub(super) type Body = BoxStream<'static, Result<Vec<u8>, TransportError>>;

pub(super) fn is_event_stream(response: &HttpResponse) -> bool {
    let kind = response.header("content-type").and_then(|kind| kind.split(';').next());
    response.status == 200 && kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case("text/event-stream"))
}

pub(super) async fn whole(mut body: Body) -> Result<Vec<u8>, Fault> {
    let mut bytes = Vec::new();
    while let Some(chunk) = body.next().await {
        // Whatever a transport calls it, the request has left by now.
        bytes.extend(chunk.map_err(|error| Fault::Lost(error.to_string()))?);
        if bytes.len() > MAX_MESSAGE_BYTES {
            return Err(Fault::Lost(TOO_LARGE.into()));
        }
    }
    Ok(bytes)
}

pub(super) enum Event {
    Message(Message),
    /// In HTTP+SSE, where to post to.
    Address(String),
    /// The stream can be resumed from here. It comes before the message that it marks.
    Mark(String),
}

/// A stream that breaks simply ends.
pub(super) struct Events {
    body: Body,
    link: Arc<Link>,
    decoder: SseDecoder,
    chunk: Vec<u8>,
    read: usize,
    /// Bytes since the last event, which bounds comments too.
    unused: usize,
    after_mark: Option<Event>,
    /// The wait that the server wants before the stream is resumed.
    pub(super) retry: Option<Duration>,
}

impl Events {
    pub(super) fn new(body: Body, link: Arc<Link>) -> Self {
        let decoder = SseDecoder::with_limit(LIMIT);
        Self { body, link, decoder, chunk: Vec::new(), read: 0, unused: 0, after_mark: None, retry: None }
    }

    pub(super) async fn next(&mut self) -> Option<Event> {
        while self.after_mark.is_none() && !self.link.ended.is_cancelled() {
            let (mut unread, known_id) = (&self.chunk[self.read..], self.decoder.last_event_id().cloned());
            let event = self.decoder.next(&mut unread);
            let (taken, needs_more) = (self.chunk.len() - self.read - unread.len(), event.is_none());
            (self.read, self.unused) = (self.read + taken, self.unused + taken);
            match event {
                Some(Err(_)) => self.link.fail(TOO_LARGE),
                _ if self.unused > MAX_MESSAGE_BYTES => self.link.fail(TOO_LARGE),
                Some(Ok(SseEvent::Retry(ms))) => {
                    self.retry = Some(Duration::from_millis(ms.into()).clamp(RETRY.0, RETRY.1));
                }
                Some(Ok(SseEvent::Message(event))) if event.event == "endpoint" => {
                    self.after_mark = Some(Event::Address(event.data.to_string()));
                }
                Some(Ok(SseEvent::Message(event))) => {
                    self.unused = 0;
                    let message = (event.event == "message").then(|| self.link.take_in(event.data.as_bytes()));
                    self.after_mark = message.flatten().map(Event::Message);
                }
                None => {}
            }
            // The event that makes a stream resumable may have nothing but an id.
            if let Some(id) = self.decoder.last_event_id().filter(|id| known_id.as_ref() != Some(id)) {
                return Some(Event::Mark(id.to_string()));
            }
            if needs_more {
                (self.chunk, self.read) = (self.link.ended.run_until_cancelled(self.body.next()).await??.ok()?, 0);
            }
        }
        self.after_mark.take()
    }

    /// Reads to the end, and hands each message to whatever waits for it.
    pub(super) async fn dispatch(mut self) {
        while let Some(event) = self.next().await {
            if let Event::Message(message) = event {
                self.link.dispatch(message, None);
            }
        }
    }
}
