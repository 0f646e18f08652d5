//! HTTP+SSE, the transport of revision 2024-11-05: all that the server says comes on one stream,
//! whose first event names the address to post to.

use std::sync::Arc;
use std::time::Duration;

use agentlib_core::transport::HttpRequest;
use tokio::time::timeout;
use url::Url;

use super::events::{Event, Events, is_event_stream, whole};
use super::fault::Fault;
use super::link::{Carrier, Link};
use super::streamable::get_events;

/// A server of another transport may open a stream too, and say nothing on it.
const NAMING_TIME: Duration = Duration::from_secs(5);

pub(super) async fn open(link: &Arc<Link>) -> Result<Carrier, Fault> {
    let response = link.endpoint.fetch(get_events()).await?;
    if !is_event_stream(&response) {
        return Err(Fault::Refused(format!("status {}", response.status)));
    }
    let mut events = Events::new(response.body, link.clone());
    let naming = async {
        loop {
            if let Event::Address(named) = events.next().await? {
                return Some(named);
            }
        }
    };
    let named = timeout(NAMING_TIME, naming).await.ok().flatten();
    let named = named.ok_or(Fault::Lost("its stream named no address".into()))?;
    link.note_heard();
    // Neither the token nor the arguments go anywhere else.
    let own = &link.endpoint.settings.url;
    let address = own.join(named.trim()).ok().filter(|address| address.origin() == own.origin());
    let address = address.ok_or(Fault::Refused("its stream names an address on another origin".into()))?;
    let reader = link.clone();
    link.keep(Box::pin(async move {
        events.dispatch().await;
        if !reader.ended.is_cancelled() {
            reader.mark_stale();
        }
    }));
    Ok(Carrier::Sse(address))
}

pub(super) async fn post(link: &Arc<Link>, address: &Url, body: String) -> Result<(), Fault> {
    let request = HttpRequest::post(address.as_str(), body.into()).header("content-type", "application/json");
    let response = link.endpoint.fetch(request).await?;
    match response.status {
        // Some servers answer in the body of the post.
        200 => {
            if let Some(message) = whole(response.body).await.ok().and_then(|body| link.take_in(&body)) {
                link.dispatch(message, None);
            }
            Ok(())
        }
        201..300 => Ok(()),
        // The message was not taken, and the usual cause is that the stream's session is gone.
        400 | 404 | 410 => Err(Fault::Expired),
        status @ 400..500 => Err(Fault::Refused(format!("status {status}"))),
        status => Err(Fault::Lost(format!("status {status} came without a result"))),
    }
}
