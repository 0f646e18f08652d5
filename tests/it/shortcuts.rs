//! Forced tokens, speculation and the warm start: each saves passes, and changes no token.

use std::fs;
use std::sync::Arc;

use agentlib::store::Store;
use agentlib::*;
use agentlib_inference::{Shortcuts, Tally};

use crate::support::models::{ENGINES, starter};
use crate::support::*;

const NONE: Shortcuts = Shortcuts { forced: false, chosen: false, speculation: false };
const COPY: &str = "Repeat this sentence: The ferry to the island leaves at nine on weekdays and at ten on Sundays.";

fn messenger(instructions: &str) -> AgentSpec {
    let urgency = Schema::choice(["whenever", "at once"]);
    let schema = Schema::object([("to", Schema::string()), ("text", Schema::string()), ("urgency", urgency)]);
    let example = |prompt, to, text| Example::new(prompt, json!({"to": to, "text": text, "urgency": "whenever"}));
    let send = tool("message.send", "Send a text message.", schema, |_, _| async { Ok(()) })
        .example(example("Tell Mia the door is open", "Mia", "the door is open"))
        .example(example("Tell Bob dinner is ready", "Bob", "dinner is ready"));
    AgentSpec::new("messenger", instructions).tool(send.idempotent(true))
}

async fn first_turn(model: &Arc<LocalModel>, agent: &AgentSpec, sampling: &Sampling, prompt: &str) -> (Message, Tally) {
    let config = RunConfig::new(agent.clone(), model.clone()).sampling(sampling.clone()).max_turns(1).max_tokens(60);
    let runner = Runner::start(config).await.unwrap();
    so_far(runner.ask(prompt).await);
    // A probability can differ in its last digit, since llama.cpp's logits depend on the batch.
    let turn = runner.transcript(1, 1).remove(0);
    let calls = turn.calls().map(|call| Part::Call(ToolCall::new(call.id.clone(), &call.name, call.arguments.clone())));
    (Message::new(turn.role(), calls.chain([Part::Text(turn.text())])), model.take_tally())
}

async fn usage_of(runner: &Runner, text: &str) -> Usage {
    match until_final(&mut runner.send(text).await.unwrap()).await.pop() {
        Some(RunEvent::Finished { usage, .. }) => usage,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn no_shortcut_changes_a_token_at_any_temperature() {
    let [plain, quick] =
        [NONE, Shortcuts::default()].map(|each| Arc::new(starter().engine(EngineKind::Candle).shortcuts(each)));
    let request = "Tell Ana the keys are under the blue flower pot";
    let agents = [(messenger("Help.").always_call_a_tool(), request), (messenger("Help."), request), (agent([]), COPY)];
    let mut accepted = 0;
    for (agent, prompt) in agents {
        for seed in 0..4 {
            let mut sampling = Sampling::default().temperature(seed as f32 * 0.3).seed(seed);
            (sampling.top_k, sampling.repetition_penalty) = (20, 1.0 + (seed % 2) as f32 * 0.1);
            let (expected, slow) = first_turn(&plain, &agent, &sampling, prompt).await;
            let (found, fast) = first_turn(&quick, &agent, &sampling, prompt).await;
            assert_eq!(found, expected);
            assert!(fast.passes <= slow.passes && slow.forced + slow.drafted == 0, "{slow:?} {fast:?}");
            accepted += fast.accepted;
        }
    }
    assert!(accepted > 30, "{accepted}");
}

#[tokio::test]
async fn on_each_engine_a_call_takes_a_third_of_the_passes_and_a_copy_fewer() {
    for engine in ENGINES {
        let [plain, quick] =
            [NONE, Shortcuts::default()].map(|each| Arc::new(starter().engine(engine).shortcuts(each)));
        let call = (messenger("Help.").always_call_a_tool(), "Tell Ana the meeting moved", 3.0);
        for (agent, prompt, gain) in [call, (agent([]), COPY, 1.3)] {
            let (expected, slow) = first_turn(&plain, &agent, &Sampling::default(), prompt).await;
            let (found, fast) = first_turn(&quick, &agent, &Sampling::default(), prompt).await;
            assert!(
                found == expected && slow.passes as f32 >= gain * fast.passes as f32,
                "{engine} {found:?} {slow:?} {fast:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_draft_never_goes_past_the_token_limit_or_the_context() {
    let model = Arc::new(starter().context(64));
    let mut sampling = Sampling::default();
    sampling.min_tokens = 100;
    for most in [5, 6, 7, 100] {
        let config = RunConfig::new(agent([]), model.clone()).sampling(sampling.clone()).max_tokens(most);
        let usage = usage_of(&Runner::start(config).await.unwrap(), COPY).await;
        assert_eq!(usage.output_tokens, u64::from(most).min(64 - usage.input_tokens));
    }
}

#[tokio::test]
async fn an_agents_start_is_computed_once_for_all_its_runs_and_holds_no_message() {
    for engine in ENGINES {
        let folder = tempfile::tempdir().unwrap();
        let store = SqliteStore::open(folder.path()).unwrap();
        let shared = || {
            let files = fs::read_dir(store.shared_cache_dir().unwrap()).unwrap();
            files.map(|file| file.unwrap().path()).collect::<Vec<_>>()
        };
        // Each time with a newly loaded model, as in a new process.
        let uncached = async |instructions: &str, text: &str| {
            let config = RunConfig::new(messenger(instructions), starter().engine(engine)).store(store.clone());
            let runner = Runner::start(config.max_tokens(2)).await.unwrap();
            let (usage, id) = (usage_of(&runner, text).await, runner.id().to_owned());
            runner.close().await.unwrap();
            store.delete(&id).unwrap();
            usage.input_tokens - usage.cached_tokens
        };
        assert!(uncached("Help.", "Hello there").await > 200);
        let (path, mut bytes) = (shared().remove(0), fs::read(shared().remove(0)).unwrap());
        // The same words again are not in it: two tokens, and six of the template's.
        assert_eq!(uncached("Help.", "Hello there").await, 8);
        assert!(fs::read(&path).unwrap() == bytes);

        bytes[5000] ^= 1;
        fs::write(&path, bytes).unwrap();
        assert!(uncached("Help.", "Good day").await > 200);
        assert_eq!(uncached("Help.", "Good night").await, 8);
        assert!(uncached("Help me.", "Good day").await > 200 && shared().len() == 2);
    }
}

#[tokio::test]
async fn prewarm_leaves_only_the_message_to_compute_and_yields_to_a_suspension() {
    let runner = Runner::start(RunConfig::new(messenger("Help."), starter()).max_tokens(4)).await.unwrap();
    for _ in 0..2 {
        runner.prewarm().await.unwrap();
        let usage = usage_of(&runner, "Hello there").await;
        assert_eq!(usage.input_tokens - usage.cached_tokens, 8);
    }

    let long = AgentSpec::new("long", "The sea was calm. ".repeat(700));
    let runner = Runner::start(RunConfig::new(long, starter()).max_tokens(1)).await.unwrap();
    let (warmed, suspension) = tokio::join!(biased; runner.prewarm(), runner.suspend(SECOND * 30));
    assert!(warmed.is_ok() && suspension.unwrap().engine_idle);
    runner.prewarm().await.unwrap();
    runner.wake().await.unwrap();
    let usage = usage_of(&runner, "Hello").await;
    assert!(usage.cached_tokens < usage.input_tokens / 2, "{usage:?}");
}
