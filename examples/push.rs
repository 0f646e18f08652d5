//! The three uses of a push, and one that is lost, with a scripted model in place of a real one and a
//! function call in place of APNs or FCM.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use agentlib::push::{DeviceKey, DevicePublicKey, Push, PushKey, PushTrust};
use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use agentlib::{
    AgentSpec, BoxError, Error, PushPayload, Role, RunConfig, RunStatus, Runner, Schema, SqliteStore, ToolError,
    ToolResult, json, tool,
};
use tokio::sync::Mutex;

const USER: &str = "user-17";
/// iOS gives a background push about 30 seconds.
const DEADLINE: Duration = Duration::from_secs(25);

/// An installed app, and the key that it has given its backend.
struct Device {
    config: RunConfig,
    public_key: DevicePublicKey,
    /// The payloads that the backend keeps for it until they expire.
    outbox: Arc<Mutex<Vec<String>>>,
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let (key, folder) = (PushKey::generate()?, tempfile::tempdir()?);
    let (phone, tablet) = (app(&folder.path().join("phone"), &key)?, app(&folder.path().join("tablet"), &key)?);

    // A server job finishes, and supplies a deferred tool's result after the app has been closed.
    let runner = Runner::start(phone.config.clone().run_id("holiday")).await?;
    assert!(matches!(runner.ask("Render the holiday film").await, Err(Error::Paused)));
    let call = runner.serialize_state()?.inflight_calls().remove(0);
    runner.close().await?;
    let woken = deliver(Push::result("holiday", ToolResult::ok(call.id, "film.mp4")), &key, &phone).await?;
    assert_eq!(last_words(&woken), "Done: film.mp4");

    // A scheduled refresh starts a run.
    let woken = deliver(Push::message("briefing-monday", "Brief me"), &key, &phone).await?;
    assert_eq!(last_words(&woken), "Nothing is urgent.");

    // The push service drops the next one, and the app finds it at its next launch.
    let lost = Push::message("briefing-tuesday", "Brief me").to(phone.public_key).sign(&key, USER)?;
    phone.outbox.lock().await.push(lost.payload);
    assert_eq!(Runner::catch_up(phone.config.clone(), DEADLINE).await?.runs, ["briefing-tuesday"]);

    // A conversation moves to a second device, with a call still waiting for consent.
    let first = Runner::start(phone.config.clone()).await?;
    assert!(matches!(first.ask("Book the table").await, Err(Error::Paused)));
    let question = first.questions().remove(0);
    let second = deliver(Push::checkpoint(&first.hand_over().await?)?, &key, &tablet).await?;
    assert!(first.answer(&question.call.id, true).await.is_err(), "the first device has given the run up");
    second.wake().await?;
    second.answer(&question.call.id, true).await?;
    assert_eq!(second.wait().await?, RunStatus::Idle);
    assert_eq!(last_words(&second), "Done: a table at eight");
    Ok(())
}

/// The backend seals and signs, and the app's notification handler does the rest.
async fn deliver(push: Push, key: &PushKey, device: &Device) -> Result<Runner, BoxError> {
    let signed = push.to(device.public_key).sign(key, USER)?;
    device.outbox.lock().await.push(signed.payload.clone());
    let payload = PushPayload::try_parse(&signed.to_apns()).ok_or("some other push")?;
    Ok(Runner::resume_from_push(&payload, device.config.clone(), DEADLINE).await?.ok_or("stored for later")?)
}

fn app(folder: &Path, key: &PushKey) -> Result<Device, BoxError> {
    let render = tool("film.render", "Render a film on the server.", Schema::object([]), |_, context| async move {
        println!("(the server is told of call {} of run {})", context.call_id(), context.run_id());
        Err::<(), _>(ToolError::deferred())
    });
    let book = tool("table.book", "Book a table.", Schema::object([]), |_, _| async { Ok("a table at eight") });
    let model = ScriptedProvider::from_fn(|request| match request.messages.last() {
        Some(last) if last.role() == Role::Tool => {
            ScriptedTurn::text(last.results().map(|result| format!("Done: {}", result.output)).collect::<String>())
        }
        Some(last) if last.text().starts_with("Render") => ScriptedTurn::call("film.render", json!({})),
        Some(last) if last.text().starts_with("Book") => ScriptedTurn::call("table.book", json!({})),
        _ => ScriptedTurn::text("Nothing is urgent."),
    });
    let config = RunConfig::new(AgentSpec::new("helper", "").tool(render).tool(book.high_impact(true)), model);
    // A real app makes this once, and keeps what `reveal` gives in the system's key store.
    let device_key = DeviceKey::generate()?;
    let outbox = Arc::<Mutex<Vec<String>>>::default();
    let backend = outbox.clone();
    let trust = PushTrust::new(key.public(), USER).device_key(device_key.clone()).pending(move || {
        let backend = backend.clone();
        async move { Ok(backend.lock().await.clone()) }
    });
    let config = config.store(SqliteStore::open(folder)?).push(trust);
    Ok(Device { config, public_key: device_key.public(), outbox })
}

fn last_words(runner: &Runner) -> String {
    let words = runner.transcript(runner.message_count() - 1, 1).remove(0).text();
    println!("{}: {words}", runner.id());
    words
}

#[test]
fn every_pattern_works() {
    main().unwrap();
}
