//! The local provider, on the starter model and on tiny random ones.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use agentlib::store::Store;
use agentlib::*;
use agentlib_core::decode::{EngineError, EngineSettings, Logits};
use agentlib_models::gguf::Gguf;

use crate::support::models::{ENGINES, STARTER, TOOL_TEMPLATE, Tiny, starter};
use crate::support::*;

const STORY: &str = "Tell me a long story about a lighthouse keeper.";

fn chat(model: impl ModelProvider + 'static) -> RunConfig {
    RunConfig::new(AgentSpec::new("chat", "You are a helpful assistant."), model).max_tokens(40).run_id("run")
}

async fn finish(events: &mut Events) -> (String, Usage) {
    match until_final(events).await.pop() {
        Some(RunEvent::Finished { text, usage, .. }) => (text, usage),
        other => panic!("{other:?}"),
    }
}

async fn exchange(runner: &Runner, text: &str) -> (String, Usage) {
    finish(&mut runner.send(text).await.unwrap()).await
}

/// Reads on until the turn is well under way.
async fn some_words(events: &mut Events) {
    for _ in 0..6 {
        while !matches!(events.next().await.unwrap(), RunEvent::TextDelta { .. }) {}
    }
}

fn nested_tools() -> [FnTool; 2] {
    let short = || Schema::string().with("maxLength", 12);
    let bounded = |low: i32, high: i32| Schema::integer().with("minimum", low).with("maximum", high);
    let place = Schema::object([("city", short()), ("floor", bounded(-2, 40).optional())]);
    let book =
        Schema::object([("place", place), ("guests", Schema::array(short()).with("minItems", 1).with("maxItems", 2))]);
    let step = Schema::object([("room", Schema::choice(["hall", "study"])), ("level", bounded(0, 100))]);
    let lights = Schema::object([("steps", Schema::array(step).with("maxItems", 2)), ("fade", Schema::boolean())]);
    let book = tool("table.book", "Book a table.", book, |_, _| async { Ok(()) })
        .example(Example::new("Book for Ana in Oslo", json!({"place": {"city": "Oslo"}, "guests": ["Ana"]})));
    let lights = tool("lights.set", "Set the lights.", lights, |_, _| async { Ok(()) })
        .example(Example::new("Dim the hall", json!({"steps": [{"room": "hall", "level": 20}], "fade": true})));
    [book.idempotent(true), lights.idempotent(true)]
}

/// How many of the seeds complete a call. The Runner's own validator must accept each.
async fn valid_calls(agent: AgentSpec, model: &Arc<LocalModel>, seeds: std::ops::Range<u64>, top_k: usize) -> usize {
    // The grammar is under test, and the checks would hold back most of what a hot sample writes.
    let (config, mut completed) = (RunConfig::new(agent, model.clone()).check_calls(model.name(), false), 0);
    for seed in seeds {
        let mut sampling = Sampling::default().temperature(1.0).seed(seed);
        sampling.top_k = top_k;
        let runner = Runner::start(config.clone().sampling(sampling).max_turns(1).max_tokens(200)).await.unwrap();
        so_far(runner.ask(["Book for Leo and Mia in Rome", "Brighten the study"][seed as usize % 2]).await);
        assert!(results(&runner).iter().all(|result| !result.is_error), "seed {seed}: {:?}", runner.transcript(0, 9));
        completed += results(&runner).len();
    }
    completed
}

#[tokio::test]
async fn of_200_hot_samples_at_least_190_complete_a_call_and_all_are_valid() {
    let completed = valid_calls(agent(nested_tools()).always_call_a_tool(), &starter().into(), 0..200, 0).await;
    println!("{completed} of 200");
    assert!(completed >= 190, "{completed}");
}

#[tokio::test]
async fn a_call_that_the_model_begins_by_itself_is_constrained_too() {
    let completed = valid_calls(agent(nested_tools()), &starter().into(), 0..30, 0).await;
    println!("{completed} of 30");
    assert!(completed >= 5, "{completed}");
}

#[tokio::test]
async fn even_random_weights_make_valid_calls_in_each_dialect_and_with_top_k_1() {
    for tiny in [Tiny::new(), Tiny::with_template(TOOL_TEMPLATE)] {
        let (agent, model) = (agent(nested_tools()).always_call_a_tool(), Arc::new(tiny.model().await));
        assert_eq!(valid_calls(agent.clone(), &model, 0..20, 0).await, 20);
        assert_eq!(valid_calls(agent, &model, 0..2, 1).await, 2);
    }
}

#[tokio::test]
async fn a_structured_answer_has_its_shape_and_an_unlikely_literal() {
    let literal = "zq <tool_call>{} 語";
    let schema =
        Schema::object([("capital", Schema::string().with("maxLength", 20)), ("code", Schema::choice([literal]))]);
    let mut sampling = Sampling::default().temperature(1.0);
    (sampling.top_k, sampling.stop) = (1, vec!["capital".into()]);
    let runner =
        Runner::start(RunConfig::new(agent([]).output_schema(schema), starter()).sampling(sampling)).await.unwrap();
    let answer: Value = serde_json::from_str(&runner.ask("What is the capital of France?").await.unwrap()).unwrap();
    assert_eq!(answer, json!({"capital": "Paris", "code": literal}));
}

#[tokio::test]
async fn stop_strings_seeds_and_thinking_reach_the_model() {
    let model = Arc::new(starter());
    let answer = async |sampling| {
        let runner = Runner::start(chat(model.clone()).sampling(sampling).max_tokens(16)).await.unwrap();
        so_far(runner.ask("What is the capital of France?").await)
    };
    let mut stopping = Sampling::default();
    stopping.stop = vec!["e is P".into()];
    assert_eq!(answer(stopping).await, "The capital of Franc");
    let hot = |seed| answer(Sampling::default().temperature(2.0).seed(seed));
    assert_eq!(hot(1).await, hot(1).await);
    assert_ne!(hot(1).await, hot(2).await);

    let tiny = Tiny::with_template(TOOL_TEMPLATE);
    let thinker = Runner::start(chat(tiny.model().await.thinking(true))).await.unwrap();
    let events = until_final(&mut thinker.send("Hi").await.unwrap()).await;
    assert!(types(&events).contains("reasoning_delta") && text_of(&events).is_empty());
}

#[tokio::test]
async fn each_turn_reuses_the_cache_up_to_the_last_user_message_even_if_the_template_rewrites() {
    let tiny = Tiny::with_template(TOOL_TEMPLATE);
    // That template's empty think block is 9 tokens, and is gone from the next prompt.
    for (model, rewritten) in [(starter(), 0), (tiny.model().await, 9)] {
        let runner = Runner::start(chat(model).max_tokens(8)).await.unwrap();
        let mut previous = exchange(&runner, "Name a colour.").await.1;
        for text in ["Another one?", "And a third?"] {
            let usage = exchange(&runner, text).await.1;
            assert!(usage.cached_tokens + rewritten >= previous.input_tokens, "{previous:?} {usage:?}");
            previous = usage;
        }
    }
}

#[tokio::test]
async fn after_a_cancel_or_an_overflow_the_next_output_equals_a_cold_runs() {
    for engine in ENGINES {
        equals_a_cold_run(engine).await;
    }
}

async fn equals_a_cold_run(engine: EngineKind) {
    let starter = || starter().engine(engine);
    let cold = exchange(&Runner::start(chat(starter())).await.unwrap(), STORY).await.0;
    let model = Arc::new(starter());
    for opening in
        [format!("{STORY} {}", "The sea was calm. ".repeat(700)), STORY.replace("keeper", "cat"), "word ".repeat(5000)]
    {
        let runner = Runner::start(chat(model.clone())).await.unwrap();
        let mut events = runner.send(&opening).await.unwrap();
        if opening.starts_with("word") {
            assert_has(json!(until_final(&mut events).await.last()), "the context holds 4096");
            assert!(!so_far(runner.ask("Hello?").await).is_empty());
        } else if opening.len() > 100 {
            tokio::time::sleep(SECOND / 2).await;
            // The whole prefill would take many times as long.
            assert!(runner.suspend(SECOND * 4).await.unwrap().engine_idle);
        } else {
            some_words(&mut events).await;
        }
        runner.cancel().await.unwrap();
        assert_eq!(exchange(&Runner::start(chat(model.clone())).await.unwrap(), STORY).await.0, cold);
    }
}

#[test]
fn an_engine_stops_within_its_batch_and_its_cache_stays_sound() {
    ENGINES.into_iter().for_each(stops_within_its_batch);
}

fn stops_within_its_batch(engine: EngineKind) {
    let model = engine.load(&Arc::new(Gguf::open(&STARTER).unwrap())).unwrap();
    let mut engine = model.open(&EngineSettings::new(256, 1)).unwrap();
    let tokens: Vec<u32> = (1000..1032).collect();
    let never = || false;
    engine.feed(&tokens[..8], Logits::None, &never).unwrap();
    let all = engine.feed(&tokens[8..], Logits::All, &never).unwrap().to_vec();
    assert_eq!((all.len(), engine.rewind(8)), (24 * 49152, 8));

    let asked = Arc::new(AtomicUsize::new(0));
    let counter = asked.clone();
    let soon = move || counter.fetch_add(1, Ordering::Relaxed) >= 5;
    assert_eq!(engine.feed(&tokens[8..], Logits::Last, &soon), Err(EngineError::Interrupted));
    assert!(asked.load(Ordering::Relaxed) < 10 && engine.tokens().len() == 8);

    let (last, mut order) = (&all[23 * 49152..], (0..49152).collect::<Vec<u32>>());
    order.sort_by(|a, b| last[*b as usize].total_cmp(&last[*a as usize]));
    let likely = [order[7], order[3]];
    let chosen = engine.feed(&tokens[8..], Logits::Chosen(&likely), &never).unwrap();
    assert!(chosen.iter().zip(likely).all(|(logit, token)| (logit - last[token as usize]).abs() < 0.2));
    assert!(
        engine.feed(&[1; 250], Logits::None, &never).is_err() && engine.feed(&[60_000], Logits::Last, &never).is_err()
    );
}

#[tokio::test]
async fn a_turn_goes_on_to_the_same_text_after_a_suspension_and_after_memory_pressure() {
    for engine in ENGINES {
        goes_on_to_the_same_text(engine).await;
    }
}

async fn goes_on_to_the_same_text(engine: EngineKind) {
    let starter = || starter().engine(engine);
    let unbroken = exchange(&Runner::start(chat(starter())).await.unwrap(), STORY).await.0;
    let (folder, log) = (tempfile::tempdir().unwrap(), Log::default());
    let config =
        chat(starter()).store(SqliteStore::open(folder.path()).unwrap()).hook(log.hook(HookKind::OnMemoryPressure));
    let runner = Runner::start(config).await.unwrap();
    let mut events = runner.send(STORY).await.unwrap();
    some_words(&mut events).await;
    assert!(runner.suspend(SECOND * 30).await.unwrap().engine_idle);
    runner.wake().await.unwrap();
    some_words(&mut events).await;
    runner.memory_pressure().await.unwrap();

    let (text, usage) = finish(&mut events).await;
    assert_eq!((text, usage.cached_tokens, log.all().len()), (unbroken, usage.input_tokens, 1));
}

#[tokio::test]
async fn a_saved_cache_is_used_only_if_it_is_sound_and_of_this_model() {
    for engine in ENGINES {
        uses_only_a_sound_cache(engine).await;
    }
}

async fn uses_only_a_sound_cache(engine: EngineKind) {
    let starter = || starter().engine(engine);
    let folder = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(folder.path()).unwrap();
    let caches = || {
        fs::read_dir(store.cache_dir("run").unwrap()).unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>()
    };
    let runner = Runner::start(chat(starter()).store(store.clone())).await.unwrap();
    so_far(runner.ask("My name is Quentin.").await);
    let snapshot = runner.snapshot("").await.unwrap();
    runner.close().await.unwrap();

    // What follows the first sentence is a near tie, and llama.cpp rounds by the size of a batch.
    let follow_up = async |model: LocalModel| {
        let runner = Runner::reopen("run", chat(model).store(store.clone()).max_tokens(7)).await.unwrap();
        let (text, usage) = exchange(&runner, "What is the capital of France?").await;
        runner.revert(snapshot.id).await.unwrap();
        runner.close().await.unwrap();
        (text, usage.cached_tokens > 0)
    };
    let (answer, cached) = follow_up(starter()).await;
    assert!(cached && answer.ends_with("Paris."), "{engine}: {answer}");
    for damage in [|bytes: &mut Vec<u8>| bytes[40_000] ^= 1, |bytes: &mut Vec<u8>| bytes.truncate(40_000)] {
        let [path] = &caches()[..] else { panic!("{:?}", caches()) };
        let mut bytes = fs::read(path).unwrap();
        damage(&mut bytes);
        fs::write(path, bytes).unwrap();
        assert_eq!(follow_up(starter()).await, (answer.clone(), false), "{engine}");
    }

    // Another model ignores the starter's cache, and evicts it to stay within its limit.
    let tiny = Tiny::new();
    assert!(!follow_up(tiny.model().await.engine(engine).cache_limit(100_000)).await.1);
    assert!(matches!(&caches()[..], [path] if path.metadata().unwrap().len() <= 100_000));
}

#[tokio::test]
async fn a_models_own_limit_holds_unless_the_run_has_one() {
    for (limit, written) in [(None, 5), (Some(3), 3), (Some(8), 8)] {
        let config = RunConfig::new(agent([]), starter().max_tokens(5));
        let runner = Runner::start(limit.into_iter().fold(config, RunConfig::max_tokens)).await.unwrap();
        assert_eq!(exchange(&runner, STORY).await.1.output_tokens, written);
    }
}
