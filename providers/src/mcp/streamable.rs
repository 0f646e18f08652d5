//! Streamable HTTP: the requests of rmcp's worker, sent through our transport.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use agentlib_core::BoxStream;
use agentlib_core::transport::{HttpRequest, HttpResponse};
use futures_util::{StreamExt, stream};
use http::{HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage, RequestId};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::SseRetryPolicy;
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse,
};
use sse_stream::Sse;

use super::events::{events, is_event_stream, whole};
use super::fault::{Fault, VISITS_REQUIRED, speaks_of_the_session};
use super::link::Link;

pub(super) const SESSION_HEADER: &str = "mcp-session-id";
const MAX_NOTICE_BYTES: usize = 512;
const FIRST_RESUMPTION: Duration = Duration::from_millis(100);
const MAX_RESUMPTIONS: usize = 6;

type Headers = HashMap<HeaderName, HeaderValue>;
type Outcome<T> = Result<T, StreamableHttpError<Fault>>;

pub(super) fn transport(link: Arc<Link>) -> StreamableHttpClientTransport<Streamable> {
    // rmcp is given no address, because it logs.
    let mut config = StreamableHttpClientTransportConfig::default().reinit_on_expired_session(false);
    config.retry_config = Arc::new(Resumption);
    StreamableHttpClientTransport::with_client(Streamable(link), config)
}

#[derive(Clone)]
pub(super) struct Streamable(Arc<Link>);

impl StreamableHttpClient for Streamable {
    type Error = Fault;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Outcome<StreamableHttpPostResponse> {
        if self.0.ended.is_cancelled() {
            return Err(Fault::Expired.into());
        }
        let posted = self.0.ended.run_until_cancelled(self.post(message, session, headers)).await;
        Ok(posted.ok_or(Fault::Lost("the connection closed".into()))??)
    }

    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Outcome<BoxStream<'static, Result<Sse, SseError>>> {
        let request = HttpRequest::get("").header("accept", "text/event-stream");
        let opening = async {
            match last_event {
                Some(id) => {
                    let call = self.0.questions.call_at(&id);
                    self.open(request.header("last-event-id", id), session, headers, call).await
                }
                None => self.listen(request, session, headers).await,
            }
        };
        let opened = self.0.ended.run_until_cancelled(opening).await;
        Ok(opened.ok_or(StreamableHttpError::ServerDoesNotSupportSse)??.map(Ok).boxed())
    }

    async fn delete_session(&self, _: Arc<str>, session: Arc<str>, _: Option<String>, headers: Headers) -> Outcome<()> {
        if self.0.questions.any_open() {
            return Ok(());
        }
        let mut request = HttpRequest::get("");
        request.method = "DELETE";
        self.send(request, Some(session), headers).await?;
        Ok(())
    }
}

impl Streamable {
    async fn post(
        &self,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Fault> {
        let body = serde_json::to_vec(&message).map_err(|error| Fault::Refused(error.to_string()))?;
        let request = (HttpRequest::post("", body).header("content-type", "application/json"))
            .header("accept", "application/json, text/event-stream");
        let in_session = session.is_some();
        let response = self.send(request, session, headers).await?;
        let (status, session) = (response.status, response.header(SESSION_HEADER).map(String::from));
        let request = if let JsonRpcMessage::Request(request) = &message { Some(request) } else { None };
        let id = request.map(|request| &request.id);
        match status {
            404 if in_session => return Err(Fault::Expired),
            408 | 429 => return Err(Fault::Busy(format!("status {status}"))),
            200..300 if id.is_none() => return Ok(StreamableHttpPostResponse::Accepted),
            200..300 => session.iter().for_each(|session| self.0.note_session(session)),
            _ => {}
        }
        if is_event_stream(&response) {
            let is_call = request.is_some_and(|request| matches!(request.request, ClientRequest::CallToolRequest(_)));
            let events = events(response.body, self.0.clone(), id.filter(|_| is_call).cloned());
            return Ok(StreamableHttpPostResponse::Sse(events.map(Ok).boxed(), session));
        }
        let answers = |theirs: Option<&RequestId>| id.zip(theirs).is_some_and(|(a, b)| a.to_string() == b.to_string());
        let body = whole(response.body).await;
        let is_refused_in_session = in_session && (400..500).contains(&status);
        match body.as_ref().ok().and_then(|body| self.0.take_in(body, None)) {
            Some(JsonRpcMessage::Response(answer)) if answers(Some(&answer.id)) => {
                Ok(StreamableHttpPostResponse::Json(JsonRpcMessage::Response(answer), session))
            }
            Some(JsonRpcMessage::Error(refusal))
                if is_refused_in_session && answers(refusal.id.as_ref()) && refusal.error.code != VISITS_REQUIRED =>
            {
                Err(refusal.error.into())
            }
            Some(JsonRpcMessage::Error(refusal))
                if in_session
                    && status == 200
                    && refusal.id.is_none()
                    && speaks_of_the_session(&refusal.error.message) =>
            {
                Err(Fault::Expired)
            }
            // Some servers say so with a 400, before they have read the request's id.
            message
                if is_refused_in_session
                    && !matches!(&message, Some(JsonRpcMessage::Error(refusal)) if answers(refusal.id.as_ref()))
                    && body.as_ref().is_ok_and(|body| is_about_the_session(body)) =>
            {
                Err(Fault::Expired)
            }
            Some(JsonRpcMessage::Error(refusal)) if status <= 500 && answers(refusal.id.as_ref()) => {
                Ok(StreamableHttpPostResponse::Json(JsonRpcMessage::Error(refusal), session))
            }
            Some(JsonRpcMessage::Error(refusal)) if (400..500).contains(&status) => Err(refusal.error.into()),
            _ if (400..500).contains(&status) => Err(Fault::Refused(format!("status {status}"))),
            // A gateway's 502 or 504 can follow the effect.
            _ => Err(body.err().unwrap_or(Fault::Lost(format!("status {status} came without a result")))),
        }
    }

    /// Opens the session's stream of news. It is reopened at most once for each listing, so that an idle
    /// app falls silent. A listing makes up for what was missed, so events' ids are left out.
    async fn listen(
        &self,
        request: HttpRequest,
        session: Option<Arc<str>>,
        headers: Headers,
    ) -> Outcome<BoxStream<'static, Sse>> {
        self.0.may_listen.notified().await;
        let opened = self.open(request, session, headers, None).await;
        self.0.listening.cancel();
        let (link, ended) = (self.0.clone(), self.0.clone());
        let news = opened?.map(|event| Sse { id: None, retry: None, ..event });
        let news = news.take_until(async move { link.stop_listening.notified().await });
        let end = stream::once(async move {
            ended.mark_stale();
            Sse::default()
        });
        Ok(news.chain(end).boxed())
    }

    async fn open(
        &self,
        request: HttpRequest,
        session: Option<Arc<str>>,
        headers: Headers,
        call: Option<RequestId>,
    ) -> Outcome<BoxStream<'static, Sse>> {
        let response = self.send(request, session, headers).await?;
        match response.status {
            _ if is_event_stream(&response) => Ok(events(response.body, self.0.clone(), call)),
            status @ (409 | 429 | 500..) => Err(Fault::Lost(format!("status {status}")).into()),
            // Not `SessionExpired`, for which rmcp makes up an error that looks like the server's answer.
            _ => Err(StreamableHttpError::ServerDoesNotSupportSse),
        }
    }

    async fn send(
        &self,
        mut request: HttpRequest,
        session: Option<Arc<str>>,
        headers: Headers,
    ) -> Result<HttpResponse, Fault> {
        let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into();
        request.headers.extend(headers.iter().map(|(name, value)| (name.to_string(), text(value))));
        request.headers.extend(session.map(|session| (SESSION_HEADER.into(), session.to_string())));
        self.0.endpoint.fetch(request).await
    }
}

/// When a broken stream is asked for again. That repeats no request.
#[derive(Debug)]
struct Resumption;

impl SseRetryPolicy for Resumption {
    fn retry(&self, failures: usize) -> Option<Duration> {
        (failures < MAX_RESUMPTIONS).then(|| FIRST_RESUMPTION * (1 << failures))
    }
}

/// A long page may have the word for any reason.
fn is_about_the_session(body: &[u8]) -> bool {
    body.len() <= MAX_NOTICE_BYTES && speaks_of_the_session(&String::from_utf8_lossy(body))
}
