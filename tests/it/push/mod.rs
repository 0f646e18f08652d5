mod lost;
mod services;

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use agentlib::push::{DeviceKey, DevicePublicKey, Push, PushError, PushKey, PushTrust, SignedPush};
use agentlib::store::Store;
use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use agentlib::*;
use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::{Signer, SigningKey};
use sha2::{Digest, Sha256};

use crate::support::program::{Outcome, Program};
use crate::support::*;

const DEADLINE: Duration = Duration::from_secs(25);

/// With the key of the one device that it serves.
struct Backend(PushKey, DeviceKey);

impl Backend {
    fn new() -> Self {
        Self(PushKey::generate().unwrap(), DeviceKey::generate().unwrap())
    }

    fn trust(&self) -> PushTrust {
        PushTrust::new(self.0.public().to_string().parse().unwrap(), "ana").device_key(self.1.reveal().parse().unwrap())
    }

    fn sign(&self, push: Push) -> SignedPush {
        push.to(self.1.public().to_string().parse().unwrap()).sign(&self.0.reveal().parse().unwrap(), "ana").unwrap()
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
        (message().to(backend.1.public()).sign(&backend.0, "bob").unwrap(), PushError::WrongAudience),
        (message().readable().sign(&backend.0, "bob").unwrap(), PushError::WrongAudience),
        (message().to(Backend::new().1.public()).sign(&backend.0, "ana").unwrap(), PushError::OtherDevice),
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
    origin.ask(long_text()).await.unwrap();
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

/// Too much for a payload, even when deflated.
fn long_text() -> String {
    let mut random = fastrand::Rng::with_seed(6);
    (0..8000).map(|_| random.alphanumeric()).collect()
}

/// The bytes, and whatever inflates from any place in them.
fn readings(bytes: &[u8]) -> String {
    let inflated = (0..bytes.len()).map(|start| {
        miniz_oxide::inflate::decompress_to_vec_with_limit(&bytes[start..], 1 << 16).unwrap_or_else(|cut| cut.output)
    });
    inflated.chain([bytes.to_vec()]).map(|reading| String::from_utf8_lossy(&reading).into_owned()).collect()
}

#[tokio::test]
async fn only_a_readable_push_shows_anything_to_the_push_service_or_the_attachments_host() {
    let backend = Backend::new();
    for text in ["the short secret".into(), long_text()] {
        let plain_hash = hex::encode(Sha256::digest(json!({"start": text}).to_string()));
        let shown = |push: &SignedPush| {
            let mut seen = readings(&BASE64_STANDARD.decode(&push.payload).unwrap());
            if let Some(attachment) = &push.attachment {
                seen += &(readings(&attachment.content) + &attachment.location);
            }
            [&*text, "holiday-run", r#""ana""#, &plain_hash].map(|secret| seen.contains(secret))
        };
        let push = Push::message("holiday-run", &text);
        let (sealed, readable) = (backend.sign(push.clone()), push.clone().readable().sign(&backend.0, "ana").unwrap());
        assert_eq!((shown(&sealed), shown(&readable)), ([false; 4], [true, true, true, text.len() > 3800]));
        if let Some((first, second)) = sealed.attachment.clone().zip(backend.sign(push).attachment) {
            assert!(first.location != second.location && first.content != second.content);
        }

        for push in [sealed, readable] {
            let content = push.attachment.clone().map(|attachment| attachment.content).unwrap_or_default();
            let trust = backend.trust().fetch(move |_| std::future::ready(Ok(content.clone())));
            let runner = apply(&push, &backend.device(MemoryStore::default()).push(trust)).await.unwrap().unwrap();
            assert_eq!(runner.transcript(0, 1)[0].text(), text);
        }
    }
}

#[test]
fn short_answers_are_sealed_to_one_length() {
    let backend = Backend::new();
    let lengths = ["no", "yes", "approved"].map(|text| backend.sign(Push::message("run", text)).payload.len());
    assert_eq!(lengths, [lengths[0]; 3]);
}

#[test]
fn a_push_needs_a_recipient_with_a_sound_key() {
    let (backend, message) = (Backend::new(), || Push::message("run", "hi"));
    assert!(matches!(error_of(message().sign(&backend.0, "ana")), Error::Push(PushError::NoRecipient)));
    let low_order = format!("agentlib-device-public:{}", BASE64_STANDARD.encode([0; 32])).parse().unwrap();
    assert!(matches!(error_of(message().to(low_order).sign(&backend.0, "ana")), Error::Push(PushError::BadKey(_))));
    for other in [backend.1.reveal(), backend.0.public().to_string(), "agentlib-device-public:AAAA".into()] {
        assert_has(other.parse::<DevicePublicKey>().unwrap_err(), "agentlib-device-public:");
    }
    assert!(backend.1.public().to_string().parse::<DeviceKey>().is_err());
}

#[test]
fn a_sealed_push_opens_with_any_of_the_devices_keys_and_from_its_signer_alone() {
    let (backend, other) = (Backend::new(), Backend::new());
    let push = backend.sign(Push::message("run", "hi"));
    let keyless = PushTrust::new(backend.0.public(), "ana");
    assert_eq!(payload(&push).verify(&keyless), Err(PushError::NoDeviceKey));
    let both = keyless.also(other.0.public()).device_key(other.1).device_key(backend.1);
    assert_eq!(payload(&push).verify(&both).unwrap().run, "run");

    let secret = BASE64_STANDARD.decode(other.0.reveal().split_once(':').unwrap().1).unwrap();
    let signer = SigningKey::from_bytes(&secret.try_into().unwrap());
    let header = [&[2], &signer.verifying_key().as_bytes()[..4]].concat();
    let body = &BASE64_STANDARD.decode(&push.payload).unwrap()[69..];
    let signature = signer.sign(&[b"agentlib.push", &header[..], body].concat()).to_bytes();
    let signed_again = json!({"agentlib.resume": BASE64_STANDARD.encode([&header, &signature[..], body].concat())});
    assert_eq!(PushPayload::try_parse(&signed_again).unwrap().verify(&both), Err(PushError::OtherDevice));
}

/// Never regenerate a released fixture.
#[tokio::test]
async fn version_2_opens_with_its_attachment() {
    let fixture: Value = serde_json::from_str(include_str!("../../fixtures/v2/push.json")).unwrap();
    let text = |field: &str| fixture[field].as_str().unwrap();
    let attachment = BASE64_STANDARD.decode(text("attachment")).unwrap();
    let trust = PushTrust::new(text("public_key").parse().unwrap(), "fixture")
        .device_key(text("device_secret").parse().unwrap())
        .fetch(move |_| std::future::ready(Ok(attachment.clone())));
    let store = MemoryStore::default();
    let config = Backend::new().device(store.clone()).push(trust);
    for field in ["notification", "pointer"] {
        let payload = PushPayload::try_parse(&fixture[field]).unwrap();
        Runner::resume_from_push(&payload, config.clone(), DEADLINE).await.unwrap().unwrap().close().await.unwrap();
    }
    let texts = texts(&store);
    assert_eq!((&*texts[0], &texts[2][..9], texts[2].len()), ("Sealed é", "Attached ", 4009));
}

#[test]
fn the_program_keeps_one_private_device_key_and_opens_only_what_is_sealed_to_it() {
    let (backend, phone, tablet) = (Program::new(), Program::new(), Program::new());
    let open = format!("push open push.json --check --json --key {}", backend.succeed("push keygen", "").stdout.trim());
    let first_uses = [(); 4].map(|()| phone.command("push device-key", "").spawn().unwrap());
    let printed = first_uses.map(|child| String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap());
    let device = phone.succeed("push device-key", "").stdout;
    assert!(device.starts_with("agentlib-device-public:") && printed.iter().all(|key| *key == device));
    let mode = |name| phone.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("data"), mode("data/device.key")), (0o700, 0o600));

    let make = "push make --key agentlib-push.key --run-id r --message secret";
    assert_eq!(backend.run(&format!("{make} --readable --to"), device.trim()).status, 2);
    let sealed = backend.succeed(&format!("{make} --to"), device.trim()).stdout;
    phone.write("push.json", &sealed);
    assert_eq!(phone.succeed(&open, "").last_event()["run"], "r");

    tablet.write("push.json", &sealed);
    let apply = open.replace(" --check", "");
    tablet.run(&apply, "").assert_refused(1, "sealed for another device");
    assert!(!tablet.path("data").exists());
    tablet.succeed("push device-key", "");
    tablet.run(&apply, "").assert_refused(1, "sealed for another device");
    assert!(!tablet.path("data/journal.db").exists());

    phone.write("data/device.key", "damaged");
    phone.run("push device-key", "").assert_refused(2, "device.key: ");
    assert_eq!(phone.read("data/device.key"), "damaged");
}

#[test]
fn a_run_that_a_push_started_keeps_its_flags_through_a_kill() {
    let (program, cloud) = (Program::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let key = program.succeed("push keygen k", "").stdout;
    program.write("push.json", program.succeed("push make --key k --readable --run-id r --message Hi", "").stdout);
    std::fs::create_dir(program.path("notes")).unwrap();
    let at_cloud = |words: &str, last: &str| {
        let mut command = program.command(words, last);
        command.env("OPENAI_BASE_URL", format!("http://{}", cloud.local_addr().unwrap())).env("OPENAI_API_KEY", "key");
        command
    };
    let open = "push open push.json --model openai-chat:m --workspace notes --key";
    let mut child = at_cloud(open, key.trim()).spawn().unwrap();
    let _request = cloud.accept().unwrap();
    child.kill().unwrap();
    child.wait().unwrap();

    std::fs::remove_dir_all(program.path("notes")).unwrap();
    Outcome::of(&mut at_cloud("resume r", ""), "").assert_refused(2, "notes, which the run last used, is gone");
}
