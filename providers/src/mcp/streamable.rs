//! Streamable HTTP: each message is a post, and a request's answer is in its body or on a stream.

use std::sync::Arc;
use std::time::Duration;

use agentlib_core::transport::{HttpRequest, HttpResponse};
use tokio::time::{sleep, timeout};

use super::events::{Event, Events, RETRY, is_event_stream, whole};
use super::fault::{Fault, speaks_of_the_session};
use super::headers::{Headers, REVISION_HEADER};
use super::link::Link;
use super::message::{Answer, Message, VISITS_REQUIRED, own_id};
use super::rpc::CALL;

pub(super) const SESSION_HEADER: &str = "mcp-session-id";
const MAX_NOTICE_BYTES: usize = 512;
const MAX_FAILED_RESUMPTIONS: u32 = 6;
/// A socket is used again only if its last body was read to the end.
const DRAIN_TIME: Duration = Duration::from_secs(1);
const LEAVE_TIME: Duration = Duration::from_secs(5);

pub(super) fn post(body: String) -> HttpRequest {
    let request = HttpRequest::post("", body.into()).header("content-type", "application/json");
    request.header("accept", "application/json, text/event-stream")
}

pub(super) fn get_events() -> HttpRequest {
    HttpRequest::get("").header("accept", "text/event-stream")
}

pub(super) async fn request(
    link: &Arc<Link>,
    id: u64,
    method: &str,
    body: String,
    headers: Headers,
) -> Result<Answer, Fault> {
    let mut request = post(body);
    request.headers.extend(headers);
    let response = accepted(link, request).await?;
    if let ("initialize", 200..300, Some(session)) = (method, response.status, response.header(SESSION_HEADER)) {
        link.note_session(session);
    }
    if !is_event_stream(&response) {
        return answer_in(link, response, Some(id)).await;
    }
    let streamed = answer_on(link, Events::new(response.body, link.clone()), id, (method == CALL).then_some(id));
    streamed.await.ok_or_else(|| link.closed())
}

/// Sends a notification or a response.
pub(super) async fn tell(link: &Arc<Link>, body: String) -> Result<(), Fault> {
    let response = accepted(link, post(body)).await?;
    if !(200..300).contains(&response.status) {
        answer_in(link, response, None).await?.ok();
    }
    Ok(())
}

/// Follows the session's news, and ends the session with the link.
pub(super) async fn keep_session(link: Arc<Link>) {
    link.ended.run_until_cancelled(listen(&link)).await;
    link.ended.cancelled().await;
    if !link.questions.any_open() {
        let mut request = HttpRequest::get("");
        request.method = "DELETE";
        timeout(LEAVE_TIME, send(&link, request)).await.ok();
    }
}

/// The stream is reopened at most once for each listing, so that an idle app falls silent. A listing makes up for
/// what was missed.
async fn listen(link: &Arc<Link>) {
    loop {
        link.may_listen.notified().await;
        let opened = open(link, get_events()).await;
        link.listening.cancel();
        match opened {
            Ok(Some(news)) => {
                tokio::select! {
                    () = news.dispatch() => {}
                    () = link.stop_listening.notified() => {}
                }
                link.mark_stale();
            }
            Ok(None) => return,
            Err(_) => {}
        }
        sleep(RETRY.0).await;
    }
}

/// Nothing, if the stream breaks and cannot be resumed. Resuming repeats no request.
async fn answer_on(link: &Arc<Link>, mut events: Events, request: u64, call: Option<u64>) -> Option<Answer> {
    let (mut mark, mut pause) = (None, RETRY.0);
    loop {
        while let Some(event) = events.next().await {
            match event {
                Event::Message(Message::Response { id, answer }) if own_id(&id) == Some(request) => {
                    tokio::spawn(timeout(DRAIN_TIME, events.dispatch()));
                    return Some(answer);
                }
                Event::Message(message) => link.dispatch(message, call),
                Event::Mark(id) => {
                    call.inspect(|call| link.questions.note_event(*call, &id));
                    mark = Some(id);
                }
                // Some servers of the oldest transport open its stream for a post too, and never answer on it.
                Event::Address(_) if !link.has_heard() => return None,
                Event::Address(_) => {}
            }
        }
        pause = events.retry.unwrap_or(pause);
        events = resume(link, mark.as_deref().filter(|mark| !mark.is_empty())?, pause).await?;
    }
}

async fn resume(link: &Arc<Link>, mark: &str, pause: Duration) -> Option<Events> {
    for failures in 0..MAX_FAILED_RESUMPTIONS {
        sleep(pause.max(RETRY.0 * (1 << failures))).await;
        if let Ok(events) = open(link, get_events().header("last-event-id", mark)).await {
            return events;
        }
    }
    None
}

/// Gives nothing if there is no such stream, and an error if there may be one later.
async fn open(link: &Arc<Link>, request: HttpRequest) -> Result<Option<Events>, Fault> {
    let response = send(link, request).await?;
    match response.status {
        _ if is_event_stream(&response) => Ok(Some(Events::new(response.body, link.clone()))),
        status @ (409 | 429 | 500..) => Err(Fault::Lost(format!("status {status}"))),
        _ => Ok(None),
    }
}

/// What a whole body and its status say of the `request`.
async fn answer_in(link: &Link, response: HttpResponse, request: Option<u64>) -> Result<Answer, Fault> {
    let (status, body) = (response.status, whole(response.body).await);
    let (id, answer) = match body.as_ref().ok().and_then(|body| link.take_in(body)) {
        Some(Message::Response { id, answer }) => (id, Some(answer)),
        _ => Default::default(),
    };
    let (is_own, is_refused) = (request.is_some() && own_id(&id) == request, (400..500).contains(&status));
    let in_session = link.has_session();
    match answer {
        Some(Ok(result)) if is_own => Ok(Ok(result)),
        Some(Err(error)) if is_own && is_refused && in_session && error.code != VISITS_REQUIRED => Err(error.into()),
        Some(Err(error)) if is_own && status <= 500 => Ok(Err(error)),
        Some(Err(error)) if in_session && status == 200 && id.is_null() && speaks_of_the_session(&error.message) => {
            Err(Fault::Expired)
        }
        // Some servers say so with a 400, before they have read the request's id.
        _ if is_refused && in_session && body.as_ref().is_ok_and(|body| is_about_the_session(body)) => {
            Err(Fault::Expired)
        }
        Some(Err(error)) if is_refused => Err(error.into()),
        _ if is_refused => Err(Fault::Refused(format!("status {status}"))),
        _ if link.ended.is_cancelled() => Err(link.closed()),
        // A gateway's 502 or 504 can follow the effect.
        _ => Err(body.err().unwrap_or(Fault::Lost(format!("status {status} came without a result")))),
    }
}

/// The response to a post, unless its status alone says that the post was turned down.
async fn accepted(link: &Link, post: HttpRequest) -> Result<HttpResponse, Fault> {
    let response = send(link, post).await?;
    match response.status {
        404 if link.has_session() => Err(Fault::Expired),
        status @ (408 | 429) => Err(Fault::Busy(format!("status {status}"))),
        _ => Ok(response),
    }
}

async fn send(link: &Link, mut request: HttpRequest) -> Result<HttpResponse, Fault> {
    let revision = link.revision.get().filter(|_| request.headers.iter().all(|(name, _)| name != REVISION_HEADER));
    request.headers.extend(revision.map(|revision| (REVISION_HEADER.into(), revision.to_string())));
    request.headers.extend(link.session().map(|session| (SESSION_HEADER.into(), session.into())));
    link.endpoint.fetch(request).await
}

/// A long page may have the word for any reason.
fn is_about_the_session(body: &[u8]) -> bool {
    body.len() <= MAX_NOTICE_BYTES && speaks_of_the_session(&String::from_utf8_lossy(body))
}
