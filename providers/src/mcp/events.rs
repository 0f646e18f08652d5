//! A response's body: whole, or as server-sent events in the form that rmcp takes.

use std::num::NonZeroUsize;
use std::sync::Arc;

use agentlib_core::BoxStream;
use agentlib_core::transport::{HttpResponse, TransportError};
use futures_util::{StreamExt, stream};
use rmcp::model::RequestId;
use sse_core::{SseDecoder, SseEvent};
use sse_stream::Sse;

use super::fault::Fault;
use super::link::{Carrier, Link};
use super::message::{MAX_MESSAGE_BYTES, TOO_LARGE};

/// In HTTP+SSE, the event that names the address to post to.
pub(super) const ENDPOINT_EVENT: &str = "endpoint";
const LIMIT: NonZeroUsize = NonZeroUsize::new(MAX_MESSAGE_BYTES).unwrap();
/// The least and the most that a server can have us wait before a stream is resumed.
const RETRY_MS: (u64, u64) = (100, 30_000);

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

/// The stream of this `call`, or of none. A broken one simply ends. rmcp resumes it if it had an
/// event's id, or else fails its request.
pub(super) fn events(body: Body, link: Arc<Link>, call: Option<RequestId>) -> BoxStream<'static, Sse> {
    let body = body.take_until(link.ended.clone().cancelled_owned()).boxed();
    let reader =
        Reader { body, link, call, decoder: SseDecoder::with_limit(LIMIT), chunk: Vec::new(), read: 0, unused: 0 };
    stream::unfold(reader, |mut reader| async { Some((reader.next().await?, reader)) }).boxed()
}

struct Reader {
    body: Body,
    link: Arc<Link>,
    call: Option<RequestId>,
    decoder: SseDecoder,
    chunk: Vec<u8>,
    read: usize,
    /// Bytes since the last event, which bounds comments too.
    unused: usize,
}

impl Reader {
    async fn next(&mut self) -> Option<Sse> {
        loop {
            let (mut unread, known_id) = (&self.chunk[self.read..], self.decoder.last_event_id().cloned());
            let event = self.decoder.next(&mut unread);
            let taken = self.chunk.len() - self.read - unread.len();
            (self.read, self.unused) = (self.read + taken, self.unused + taken);
            // The event that makes a stream resumable may have nothing but an id.
            let id = self.decoder.last_event_id().filter(|id| known_id.as_ref() != Some(id)).map(|id| id.to_string());
            if let Some((call, id)) = self.call.as_ref().zip(id.as_ref()) {
                self.link.questions.note_event(call, id);
            }
            let mut sse = Sse { id, ..Sse::default() };
            match event {
                Some(Err(_)) => break,
                _ if self.unused > MAX_MESSAGE_BYTES => break,
                Some(Ok(SseEvent::Retry(ms))) => sse.retry = Some(u64::from(ms).clamp(RETRY_MS.0, RETRY_MS.1)),
                Some(Ok(SseEvent::Message(event))) if event.event == ENDPOINT_EVENT => {
                    // Some servers of the oldest transport open its stream for a post too, and never answer on it.
                    if self.link.carrier != Carrier::Sse && !self.link.has_heard() {
                        return None;
                    }
                    (sse.event, sse.data) = (Some(ENDPOINT_EVENT.into()), Some(event.data.to_string()));
                }
                Some(Ok(SseEvent::Message(event))) => {
                    self.unused = 0;
                    let message = (event.event == "message")
                        .then(|| self.link.take_in(event.data.as_bytes(), self.call.as_ref()));
                    sse.data = message.flatten().and_then(|message| serde_json::to_string(&message).ok());
                }
                None if sse.id.is_some() => {}
                None => {
                    (self.chunk, self.read) = (self.body.next().await?.ok()?, 0);
                    continue;
                }
            }
            return Some(sse);
        }
        self.link.fail(TOO_LARGE);
        None
    }
}
