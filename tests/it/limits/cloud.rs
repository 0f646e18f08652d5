//! How long a cloud is waited for, and how often it is asked.

use agentlib::provider::ModelRequest;

use super::*;

fn model(server: &Server) -> CloudModel {
    CloudModel::anthropic("model").base_url(ADDRESS).transport(server.clone())
}

/// The turn's last event, or its error.
async fn ending(model: CloudModel) -> String {
    format!("{:?}", model.stream(ModelRequest::default()).collect::<Vec<_>>().await.pop().unwrap())
}

fn stopped(reason: &str) -> Option<HttpResponse> {
    let delta = json!({"type": "message_delta", "delta": {"stop_reason": reason}});
    response(200, &[], format!("data: {delta}\n\ndata: {}\n\n", json!({"type": "message_stop"})))
}

/// Sends an event after each `pause`, for ever.
fn pinging(pause: Duration) -> Server {
    let ping = move |()| async move {
        tokio::time::sleep(pause).await;
        Ok(b"data: {\"type\": \"ping\"}\n\n".into())
    };
    Server::new(move |_, _| Some(HttpResponse::new(200, Vec::new(), stream::repeat(()).then(ping).boxed())))
}

#[tokio::test(start_paused = true)]
async fn an_event_has_a_minute_or_five_and_a_turn_fifteen() {
    for (thinking, limit) in [(false, 60), (true, 300)] {
        let model = |server| model(&server).thinking(thinking).retries(0);
        assert_has(taking(limit.into(), ending(model(Server::new(|_, _| None)))).await, "no answer in");
        assert_has(taking(limit.into(), ending(model(pinging((limit + 1) * SECOND)))).await, "sent no event for");
        assert_has(taking(15 * 60, ending(model(pinging((limit - 1) * SECOND)))).await, "over 15 minutes");
    }
}

#[tokio::test(start_paused = true)]
async fn credentials_have_15_seconds() {
    let server = Server::new(|_, _| stopped("end_turn"));
    assert_has(taking(15, ending(model(&server).credentials(std::future::pending))).await, "took too long");
    assert_eq!(server.requests(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_turn_has_7_pauses_and_3_redirects() {
    for (pauses, end) in [(7, "EndTurn"), (8, "paused its turn 8 times")] {
        let server = Server::new(move |_, earlier| stopped(if earlier < pauses { "pause_turn" } else { "end_turn" }));
        assert_has(ending(model(&server)).await, end);
    }
    for (redirects, end) in [(3, "EndTurn"), (4, "redirects the request")] {
        let server = Server::new(move |request, _| redirect(request, redirects).or_else(|| stopped("end_turn")));
        assert_has(ending(model(&server)).await, end);
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_is_sent_again_twice_and_within_a_minute() {
    for (retries, delay, requests) in [(None, "1", 3), (Some(100), "25", 3), (Some(100), "60", 1)] {
        let server = Server::new(move |_, _| response(429, &[("retry-after", delay)], ""));
        assert_has(ending(retries.into_iter().fold(model(&server), CloudModel::retries)).await, "rate limit");
        assert_eq!(server.requests(), requests);
    }
    for (delay, requests) in [("1.5", 2), ("2", 1)] {
        let (server, mut request) =
            (Server::new(move |_, _| response(429, &[("retry-after", delay)], "")), ModelRequest::default());
        request.has_fallback = true;
        assert!(model(&server).stream(request).next().await.unwrap().is_err());
        assert_eq!(server.requests(), requests);
    }
}

#[tokio::test(start_paused = true)]
async fn comments_keep_a_queued_request_alive_unless_another_provider_could_serve() {
    let queued = Server::new(|_, _| {
        let comments = stream::repeat(()).take(20).then(|()| async {
            tokio::time::sleep(30 * SECOND).await;
            Ok(b": keep-alive\n\n".into())
        });
        Some(HttpResponse::new(200, Vec::new(), comments.chain(stopped("end_turn").unwrap().body).boxed()))
    });
    assert_has(taking(600, ending(model(&queued))).await, "EndTurn");
    let mut request = ModelRequest::default();
    request.has_fallback = true;
    assert_has(taking(60, model(&queued).stream(request).next()).await.unwrap().unwrap_err(), "sent no event for");
}
