use std::time::Duration;

use agentlib::push::{Push, PushError, PushKey, PushTrust, SignedPush};
use agentlib::store::Store;
use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use agentlib::*;

use crate::support::*;

const DEADLINE: Duration = Duration::from_secs(25);

struct Backend(PushKey);

impl Backend {
    fn new() -> Self {
        Self(PushKey::generate().unwrap())
    }

    fn trust(&self) -> PushTrust {
        PushTrust::new(self.0.public().to_string().parse().unwrap(), "ana")
    }

    fn sign(&self, push: Push) -> SignedPush {
        push.sign(&self.0.reveal().parse().unwrap(), "ana").unwrap()
    }

    /// A device whose agent defers a job, and otherwise echoes.
    fn device(&self, store: impl Store + 'static) -> RunConfig {
        let job = tool("job", "", any_arguments(), |_, context| async move {
            context.set_scratch("job", json!("started")).await?;
            Err::<(), _>(ToolError::deferred())
        });
        let model = ScriptedProvider::from_fn(|request| match request.messages.last().unwrap() {
            last if last.text() == "job" => call("job", ""),
            last => say(&format!(
                "got {}{}",
                last.text(),
                last.results().map(|result| result.output.as_str()).collect::<String>()
            )),
        });
        RunConfig::new(agent([job]), model).store(store).allow_repeats_after_kill().run_id("run").push(self.trust())
    }
}

fn payload(push: &SignedPush) -> PushPayload {
    assert!(push.to_apns().to_string().len() < 4096);
    PushPayload::try_parse(&push.to_apns()).unwrap()
}

async fn apply(push: &SignedPush, config: &RunConfig) -> Result<Option<Runner>, Error> {
    Runner::resume_from_push(&payload(push), config.clone(), DEADLINE).await
}

fn texts(store: &impl Store) -> Vec<String> {
    store.load("run").unwrap().messages().iter().map(Message::text).filter(|text| !text.is_empty()).collect()
}

#[test]
fn payloads_are_found_in_both_services_and_nowhere_else() {
    let push = Backend::new().sign(Push::message("run", "hi"));
    let fcm = push.to_fcm();
    for notification in [&fcm, &fcm["message"], &fcm["message"]["data"]] {
        assert_eq!(PushPayload::try_parse(notification), Some(payload(&push)));
    }
    for other in [
        json!({"aps": {"alert": "Sale!"}}),
        json!({"agentlib.resume": 7}),
        json!([]),
        json!(null),
        json!({"data": "x"}),
    ] {
        assert_eq!(PushPayload::try_parse(&other), None);
    }
}

#[tokio::test]
async fn a_forged_expired_or_repeated_push_changes_nothing() {
    let (backend, folder) = (Backend::new(), tempfile::tempdir().unwrap());
    let store = SqliteStore::open(folder.path()).unwrap();
    let (config, message) = (backend.device(store.clone()), || Push::message("run", "hi"));
    let cases = [
        (Backend::new().sign(message()), PushError::Forged),
        (message().sign(&backend.0, "bob").unwrap(), PushError::WrongAudience),
        (backend.sign(message().expires_in(Duration::ZERO)), PushError::Expired),
    ];
    for (push, expected) in cases {
        assert!(matches!(error_of(apply(&push, &config).await), Error::Push(error) if error == expected));
    }
    let push = backend.sign(message());
    for index in 0..push.payload.len() {
        let mut altered = push.payload.clone().into_bytes();
        altered[index] = if altered[index] == b'A' { b'B' } else { b'A' };
        for text in [String::from_utf8(altered).unwrap(), push.payload[..index].into()] {
            assert!(
                PushPayload::try_parse(&json!({"agentlib.resume": text})).unwrap().verify(&backend.trust()).is_err()
            );
        }
    }
    assert!(store.runs().unwrap().is_empty());

    let log = Log::default();
    apply(&push, &config.clone().hook(log.hook(HookKind::OnPush))).await.unwrap().unwrap().close().await.unwrap();
    assert!(matches!(error_of(apply(&push, &config).await), Error::Push(PushError::Repeated)));
    assert_eq!((texts(&store), log.all()), (vec!["hi".into(), "got hi".into()], vec!["OnPush".into()]));
    store.delete("run").unwrap();
    assert!(matches!(error_of(apply(&push, &config).await), Error::Push(PushError::Repeated)));
}

#[tokio::test]
async fn pushes_come_to_the_same_in_any_order() {
    let backend = Backend::new();
    let origin = Runner::start(backend.device(MemoryStore::default())).await.unwrap();
    origin.ask("early").await.unwrap();
    let older = backend.sign(Push::checkpoint(&origin.serialize_state().unwrap()).unwrap());
    origin.ask("job").await.unwrap_err();
    let newer = backend.sign(Push::checkpoint(&origin.hand_over().await.unwrap()).unwrap());
    assert!(newer.attachment.is_none());
    let pushes = [older, newer, backend.sign(Push::result("run", ToolResult::ok("2.0", "42")))];

    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let folder = tempfile::tempdir().unwrap();
        let store = SqliteStore::open(folder.path()).unwrap();
        for index in order {
            apply(&pushes[index], &backend.device(store.clone())).await.unwrap();
        }
        assert_eq!(texts(&store), ["early", "got early", "job", "got 42"], "{order:?}");
        assert_eq!(
            (store.load("run").unwrap().scratch("job"), store.inbox("run").unwrap()),
            (Some(json!("started")), vec![])
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_large_checkpoint_is_fetched_and_checked() {
    let (backend, store) = (Backend::new(), MemoryStore::default());
    let origin = Runner::start(backend.device(MemoryStore::default())).await.unwrap();
    let mut random = fastrand::Rng::with_seed(6);
    origin.ask((0..8000).map(|_| random.alphanumeric()).collect::<String>()).await.unwrap();
    let push = backend.sign(Push::checkpoint(&origin.hand_over().await.unwrap()).unwrap().location("blob/1"));
    let content = push.attachment.clone().unwrap().content;

    let log = Log::default();
    let fetching = |content: Vec<u8>| {
        let log = log.clone();
        backend.device(store.clone()).push(backend.trust().fetch(move |location| {
            log.push(location);
            std::future::ready(Ok(content.clone()))
        }))
    };
    assert_has(error_of(apply(&push, &backend.device(store.clone())).await), "no fetch function");
    assert_has(error_of(apply(&push, &fetching(content.clone()).local_only()).await), "local-only");
    assert_has(error_of(apply(&push, &fetching([&content[..], b" "].concat())).await), "does not match");
    let hanging = backend.device(store.clone()).push(backend.trust().fetch(|_| std::future::pending()));
    assert!(matches!(error_of(apply(&push, &hanging).await), Error::Deadline(_)));
    assert_eq!(apply(&push, &fetching(content)).await.unwrap().unwrap().transcript(0, 9), origin.transcript(0, 9));
    assert_eq!(log.all(), ["blob/1", "blob/1"]);
}

#[tokio::test(start_paused = true)]
async fn work_that_outlasts_the_deadline_is_suspended_within_it() {
    let backend = Backend::new();
    let model = ScriptedProvider::new([ScriptedTurn::text("word ".repeat(100))]).pace(SECOND);
    let config = RunConfig::new(agent([]), model).push(backend.trust());
    let start = tokio::time::Instant::now();
    let runner = apply(&backend.sign(Push::message("run", "hi")), &config).await.unwrap().unwrap();
    assert!(start.elapsed() <= DEADLINE && runner.status() == RunStatus::Working);

    let runner = Runner::reopen("run", config).await.unwrap();
    runner.wait().await.unwrap();
    assert_eq!(runner.transcript(1, 1)[0].text(), "word ".repeat(100));
}

#[tokio::test(start_paused = true)]
async fn a_live_runner_takes_a_message_only_once_its_request_has_ended() {
    let (backend, store) = (Backend::new(), MemoryStore::default());
    let config = backend.device(store.clone());
    let runner = Runner::start(config.clone()).await.unwrap();
    runner.ask("job").await.unwrap_err();

    let message = backend.sign(Push::message("run", "later"));
    assert!(apply(&message, &config).await.unwrap().is_none());
    assert!(!runner.receive_push(&payload(&message)).await.unwrap());
    let stray = backend.sign(Push::message("elsewhere", "hi"));
    assert!(matches!(runner.receive_push(&payload(&stray)).await, Err(Error::Push(PushError::OtherRun(_)))));
    assert!(
        runner.receive_push(&payload(&backend.sign(Push::result("run", ToolResult::ok("1.0", "42"))))).await.unwrap()
    );
    tokio::time::sleep(SECOND).await;
    assert_eq!(texts(&store), ["job", "got 42", "later", "got later"]);
}
