//! Servers that misbehave.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use agentlib::provider::{ModelError, ModelEvent};
use agentlib::transport::{HttpRequest, HttpResponse, Transport, TransportError};
use agentlib::*;
use futures_util::{StreamExt, stream};
use tokio::time::Instant;

use super::{failure_of, turn_of};
use crate::support::cloud::{APIS, Answer, MockCloud, model_at};
use crate::support::wire::Turn;
use crate::support::*;

const BRIEF: Duration = Duration::from_millis(300);
const AT_ONCE: &str = "retry-after-ms: 1\r\n";

fn sending() -> Turn {
    Turn::text("Sending. ").and_call("send", json!({"text": "once"}))
}

/// Each fault comes before the call and again after it, and then lasts until the run has paused.
async fn survives(api: &str, fault: Answer) {
    let (cloud, log) = (MockCloud::answering([fault.clone(), Answer::Turn(sending()), fault]), Log::default());
    let model = cloud.model(api).idle_timeout(BRIEF).retries(1);
    let runner =
        Runner::start(RunConfig::new(agent([log.tool("send")]), model).allow_repeats_after_kill()).await.unwrap();
    let Err(Error::NoProvider(reasons)) = runner.ask("Send it").await else { panic!("{api} should have paused") };
    assert_eq!(
        (reasons.len(), runner.status(), cloud.received().len()),
        (1, RunStatus::Paused, 4),
        "{api}: {reasons:?}"
    );

    cloud.answer([Answer::text("Sent.")]);
    runner.retry().await.unwrap();
    assert_eq!(runner.wait().await.unwrap(), RunStatus::Idle);
    let texts: Vec<_> = runner.transcript(0, 9).iter().map(Message::text).collect();
    assert_eq!(texts, ["Send it", "Sending. ", "", "Sent."]);
    assert_eq!(log.all(), ["once"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_fault_of_a_server_hangs_a_run_or_repeats_a_tool() {
    let faults = [
        Answer::Silent,
        Answer::Stalled(sending()),
        Answer::Dropped(sending()),
        Answer::status(429, AT_ONCE),
        Answer::status(500, ""),
        Answer::status(529, AT_ONCE),
        Answer::status(200, ""),
        Answer::Whole(200, String::new(), "data: {\"half\n\n".into()),
        Answer::Endless(200, "data: ", "x".into()),
        Answer::Endless(200, "", ": still here\n\n".into()),
        Answer::Endless(503, "", "x".repeat(1 << 16)),
    ];
    // A busy machine must not make the good answers time out, so only one API's run at once.
    for api in APIS {
        futures_util::future::join_all(faults.iter().map(|fault| survives(api, fault.clone()))).await;
    }
}

#[tokio::test]
async fn a_line_without_end_is_given_up_at_its_limit() {
    for start in ["data: ", "event: ", ": ", ""] {
        let cloud = MockCloud::answering([Answer::Endless(200, start, "x".repeat(1 << 18))]);
        let error = failure_of(&cloud.model("anthropic").retries(0)).await;
        assert_has(error, "an event is over 8 MiB");
    }
    let flood = format!(
        "data: {}\n\n",
        json!({"choices": [{"delta": {"tool_calls": [{"function": {"arguments": "x".repeat(1 << 20)}}]}}]})
    );
    let cloud = MockCloud::answering([Answer::Endless(200, "", flood)]);
    assert_has(failure_of(&cloud.model("openai-chat").retries(0)).await, "over 128 MiB");
}

#[tokio::test]
async fn a_truncated_call_never_runs() {
    for (api, cut) in APIS.into_iter().flat_map(|api| [(api, true), (api, false)]) {
        let (log, turn) = (Log::default(), Turn { cut, ..sending() }.and_call("any", r#"{"text": "hal"#));
        let turn = if cut { turn.and_call("any", "") } else { turn };
        let seen = log.clone();
        let any = tool("any", "", Schema::from_json(json!({})), move |arguments, _| {
            seen.push(arguments);
            async { Ok(()) }
        });
        let cloud = MockCloud::answering([Answer::Turn(turn), Answer::text("Done.")]);
        let config = RunConfig::new(agent([log.tool("send"), any]), cloud.model(api)).allow_repeats_after_kill();
        Runner::start(config).await.unwrap().ask("Go").await.unwrap();
        assert_eq!(log.all(), ["once"], "{api}");
    }
}

#[tokio::test]
async fn a_bad_key_a_spent_quota_an_overflow_and_a_refusal_are_distinct_and_not_retried() {
    let error = |status, error: Value| Answer::Whole(status, AT_ONCE.into(), json!({"error": error}).to_string());
    let ending = |api, from, to| Answer::Whole(200, String::new(), sending().events(api).concat().replace(from, to));
    let blocked =
        Answer::Whole(200, String::new(), "data: {\"promptFeedback\": {\"blockReason\": \"SAFETY\"}}\r\n\r\n".into());
    let cases = [
        ("openai", Answer::status(401, ""), FailureKind::BadCredentials),
        ("openai", error(429, json!({"code": "insufficient_quota"})), FailureKind::QuotaSpent),
        (
            "anthropic",
            error(429, json!({"details": {"error_code": "enforced_spend_limit_reached"}})),
            FailureKind::QuotaSpent,
        ),
        (
            "gemini",
            error(429, json!({"details": [{"violations": [{"quotaId": "RequestsPerDay"}]}]})),
            FailureKind::QuotaSpent,
        ),
        ("gemini", error(400, json!({"message": "The input token count is too high."})), FailureKind::ContextOverflow),
        ("anthropic", Answer::status(413, ""), FailureKind::ContextOverflow),
        ("anthropic", ending("anthropic", "end_turn", "refusal"), FailureKind::Refused),
        ("openai-chat", ending("openai-chat", "\"stop\"", "\"content_filter\""), FailureKind::Refused),
        ("gemini", blocked, FailureKind::Refused),
        ("gemini", ending("gemini", "STOP", "MALFORMED_FUNCTION_CALL"), FailureKind::Other),
        ("anthropic", ending("anthropic", "end_turn", "schema_enforcement_failed"), FailureKind::Other),
    ];
    for (api, answer, expected) in cases {
        let (cloud, log) = (MockCloud::answering([answer]), Log::default());
        let config = RunConfig::new(agent([log.tool("send")]), cloud.model(api)).allow_repeats_after_kill();
        let error = Runner::start(config).await.unwrap().ask("Go").await.unwrap_err();
        assert!(matches!(error, Error::Failed { kind, .. } if kind == expected), "{api}: {error:?}");
        assert_eq!((cloud.received().len(), log.all().len()), (1, 0), "{error}");
    }
}

/// Always gives one response, and notes when it was asked, on tokio's paused clock.
struct Refusing(u16, Vec<(&'static str, &'static str)>, Arc<Mutex<Vec<Instant>>>);

impl Transport for Refusing {
    fn send(&self, _: HttpRequest) -> BoxFuture<'_, Result<HttpResponse, TransportError>> {
        self.2.lock().unwrap().push(Instant::now());
        let headers = self.1.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Box::pin(async { Ok(HttpResponse::new(self.0, headers, stream::empty().boxed())) })
    }
}

#[tokio::test(start_paused = true)]
async fn retries_wait_as_the_vendor_says() {
    let waits = async |api, status, headers: &[_], has_fallback| {
        let times = Arc::<Mutex<Vec<_>>>::default();
        let model = model_at("http://127.0.0.1:1", api).transport(Refusing(status, headers.into(), times.clone()));
        assert!(turn_of(&model, has_fallback).await.1.is_some());
        times.lock().unwrap().windows(2).map(|pair| (pair[1] - pair[0]).as_millis()).collect::<Vec<_>>()
    };
    assert!(matches!(waits("openai", 409, &[], false).await[..], [375..=501, 750..=1001]));
    assert_eq!(waits("openai", 429, &[("Retry-After", "7")], false).await, [7000, 7000]);
    assert_eq!(waits("openai", 429, &[("retry-after", "7"), ("retry-after-ms", "250")], false).await, [250, 250]);
    assert_eq!(waits("anthropic", 400, &[("x-should-retry", "true")], false).await.len(), 2);
    for nonsense in ["-1", "NaN", "soon", "Sun, 06 Nov 1994 08:49:37 GMT"] {
        assert_eq!(waits("anthropic", 529, &[("retry-after", nonsense)], false).await.len(), 2);
    }
    assert_eq!(waits("anthropic", 529, &[("retry-after", "Fri, 31 Dec 2100 00:00:00 GMT")], false).await, [0; 0]);
    assert_eq!(waits("anthropic", 500, &[("x-should-retry", "false")], false).await, [0; 0]);
    assert_eq!(waits("gemini", 409, &[], false).await, [0; 0]);
    assert_eq!(waits("openai", 429, &[("retry-after", "7")], true).await, [0; 0]);
}

#[tokio::test]
async fn events_of_any_shape_cause_no_panic() {
    fn mutate(value: &mut Value, random: &mut fastrand::Rng) {
        let odd =
            [json!(null), json!(u64::MAX), json!(-1.5), json!("x"), json!([[]]), json!({"text": {}}), json!(true)];
        match value {
            _ if random.u8(..12) == 0 => *value = random.choice(odd).unwrap(),
            Value::Object(fields) => fields.values_mut().for_each(|field| mutate(field, random)),
            Value::Array(items) => items.iter_mut().for_each(|item| mutate(item, random)),
            _ => {}
        }
    }
    let (mut random, cloud, mut finished) = (fastrand::Rng::with_seed(6), MockCloud::answering([]), 0);
    for api in APIS {
        let model = cloud.model(api).retries(0);
        for _ in 0..300 {
            let events = Turn { thinks: true, ..sending() }.events(api).into_iter().map(|event| {
                let Ok(mut value) = serde_json::from_str(&event["data: ".len()..]) else { return event };
                mutate(&mut value, &mut random);
                format!("data: {value}\n\n")
            });
            cloud.answer([Answer::Whole(200, String::new(), events.collect())]);
            let (events, error) = turn_of(&model, false).await;
            assert_ne!(matches!(events.last(), Some(ModelEvent::Done(_))), error.is_some());
            finished += usize::from(!matches!(error, Some(ModelError::Unavailable { .. })));
        }
    }
    assert!((300..1200).contains(&finished), "{finished}");
}

#[tokio::test]
async fn a_connection_is_reused_until_a_resume_or_a_change_of_network() {
    let cloud = MockCloud::answering([Answer::text("Hi.")]);
    let runner = Runner::start(RunConfig::new(agent([]), cloud.model("anthropic"))).await.unwrap();
    runner.ask("One").await.unwrap();
    runner.ask("Two").await.unwrap();
    runner.set_device_state(DeviceState::default().network(Network::Metered)).await;
    runner.ask("Three").await.unwrap();
    runner.suspend(SECOND).await.unwrap();
    runner.wake().await.unwrap();
    runner.ask("Four").await.unwrap();
    assert_eq!(cloud.received().iter().map(|received| received.connection).collect::<Vec<_>>(), [0, 0, 1, 2]);
}
