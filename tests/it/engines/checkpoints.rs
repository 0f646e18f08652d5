//! Hybrid and sliding-window models on the llama engine, against the logits of a cold run.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use agentlib_core::decode::{CacheFiles, Occasion};

use super::*;
use crate::support::{assert_has, error_of};

/// For the root mean square of the difference in a row, as a share of that of its logits.
const TOLERANCE: f32 = 0.005;
const MARKS: [usize; 3] = [100, 300, 650];
/// More than llama.cpp keeps of a sliding window.
const LENGTH: usize = 700;

fn each_model(check: impl Fn(&Synthetic, &dyn Model)) {
    for shape in limited_rewinders() {
        println!("{} with a window of {}", shape.architecture, shape.window);
        check(&shape, &*load(EngineKind::Llama, &written(&shape, FLOATS)).unwrap());
    }
}

fn recurs(shape: &Synthetic) -> bool {
    !shape.architecture.starts_with("gemma")
}

/// The worst of the rows after four more tokens. A convolution forgets a wrong state soon after.
fn distance_from_cold(model: &dyn Model, engine: &mut dyn Engine, supposed: &[Token]) -> f32 {
    let (mut cold, next) = (open(model, 1), random_tokens(99, 4));
    feed(&mut *cold, supposed);
    let expected = cold.feed(&next, Logits::All, &|| false).unwrap();
    let found = engine.feed(&next, Logits::All, &|| false).unwrap();
    let size = model.vocabulary().size();
    let rows = found.chunks(size).zip(expected.chunks(size));
    rows.map(|(found, expected)| distance(found, expected)).max_by(f32::total_cmp).unwrap()
}

#[track_caller]
fn assert_holds(model: &dyn Model, engine: &mut dyn Engine, tokens: &[Token]) {
    assert_eq!(engine.tokens().len(), tokens.len());
    assert!(engine.tokens() == tokens);
    let distance = distance_from_cold(model, engine, tokens);
    println!("distance {distance:.5}");
    assert!(distance < TOLERANCE, "{distance} after {} tokens", tokens.len());
}

fn filled<'a>(model: &'a dyn Model, files: &CacheFiles) -> Box<dyn Engine + 'a> {
    let mut engine = open(model, 1);
    engine.checkpoint_at(&MARKS);
    engine.restore(files, &[]);
    feed(&mut *engine, &random_tokens(1, LENGTH));
    engine
}

fn files_in(folder: &Path) -> CacheFiles {
    CacheFiles { own: Some(folder.join("run.kv").to_str().unwrap().into()), shared: None, limit: u64::MAX }
}

/// Random weights that ignored their past would hide a wrong state.
#[test]
fn one_wrong_token_in_the_state_or_the_window_is_far_beyond_the_tolerance() {
    each_model(|shape, model| {
        let (mut engine, mut tokens) = (open(model, 1), random_tokens(1, LENGTH));
        feed(&mut *engine, &tokens);
        tokens[LENGTH - if shape.architecture == "lfm2" { 3 } else { 30 }] += 1;
        let distance = distance_from_cold(model, &mut *engine, &tokens);
        assert!(distance > 10.0 * TOLERANCE, "{distance}");
    });
}

#[test]
fn a_rewind_reaches_the_last_checkpoint_and_gives_the_logits_of_a_cold_run() {
    each_model(|shape, model| {
        let (mut engine, tokens) = (filled(model, &CacheFiles::default()), random_tokens(1, LENGTH));
        let near = if recurs(shape) { 650 } else { 660 };
        for (position, reached) in [(660, near), (650, 650), (110, 100), (100, 100)] {
            assert_eq!(engine.rewind(position), reached);
            assert_holds(model, &mut *engine, &tokens[..reached]);
        }
        // Later checkpoints went with their tokens.
        let other = [engine.tokens(), &random_tokens(2, 496)].concat();
        engine.checkpoint_at(&[]);
        feed(&mut *engine, &other[104..]);
        for position in [560, 310] {
            let reached = engine.rewind(position);
            assert!(reached >= 100);
            assert_holds(model, &mut *engine, &other[..reached]);
        }
        assert_eq!(engine.rewind(50), 0);
    });
}

#[test]
fn a_new_process_restores_a_cache_and_rewinds_it_to_each_checkpoint() {
    const FOLDER: &str = "AGENTLIB_TEST_SAVED_CACHE";
    let load_from = |folder: &Path| load(EngineKind::Llama, &folder.join("model.gguf")).unwrap();
    if let Some(folder) = std::env::var_os(FOLDER) {
        let (model, files, tokens) = (load_from(folder.as_ref()), files_in(folder.as_ref()), random_tokens(1, LENGTH));
        for (shared, reused) in [(LENGTH, LENGTH), (690, 650), (649, 300), (300, 300), (150, 100), (99, 0)] {
            let mut engine = open(&*model, 1);
            engine.restore(&files, &[&tokens[..shared], &[490; 9]].concat());
            assert_holds(&*model, &mut *engine, &tokens[..reused]);
        }
        // A file has a window's tokens, which is one more than the next token needs.
        for position in [LENGTH - 1, LENGTH - 2] {
            let mut engine = open(&*model, 1);
            engine.restore(&files, &tokens);
            let reached = engine.rewind(position);
            assert_holds(&*model, &mut *engine, &tokens[..reached.max(650)]);
        }
        let mut engine = open(&*model, 1);
        engine.restore(&files, &tokens);
        for position in MARKS.into_iter().rev() {
            assert_eq!(engine.rewind(position + 20), position);
            assert_holds(&*model, &mut *engine, &tokens[..position]);
        }
        return;
    }
    for shape in limited_rewinders() {
        let folder = tempfile::tempdir().unwrap();
        shape.write(FLOATS, &folder.path().join("model.gguf")).unwrap();
        filled(&*load_from(folder.path()), &files_in(folder.path())).save(Occasion::TurnEnded);
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]).env(FOLDER, folder.path());
        let output = child.output().unwrap();
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        println!("{}: {said}", shape.architecture);
        assert_has(said, "ok. 1 passed");
    }
}

#[test]
fn any_part_of_a_draft_can_be_taken_back_but_no_stale_state_is_used() {
    each_model(|_, model| {
        let (mut engine, mut tokens) = (filled(model, &CacheFiles::default()), random_tokens(1, LENGTH));
        assert!(engine.max_draft() >= 7);
        for accepted in [0, 3, 6] {
            let batch = random_tokens(accepted as u64, 8);
            engine.feed(&batch, Logits::All, &|| false).unwrap();
            tokens.extend(&batch[..=accepted]);
            assert_eq!(engine.rewind(tokens.len()), tokens.len());
            assert_holds(model, &mut *engine, &tokens);
            tokens = engine.tokens().into();
        }
        // llama.cpp would go back beyond the last batch too, to a state of an earlier one.
        feed(&mut *engine, &[1, 2]);
        let reached = engine.rewind(tokens.len() - 1);
        assert!(reached >= 650);
        assert_holds(model, &mut *engine, &tokens[..reached]);
    });
}

#[test]
fn an_interruption_costs_its_batch_and_at_most_32_tokens() {
    each_model(|_, model| {
        let (mut engine, tokens) = (open(model, 1), random_tokens(3, 600));
        for (steps, batch) in [(200, 256), (45, 1), (3, 8)] {
            let length = engine.tokens().len() + steps;
            tokens[length - steps..length].chunks(1).for_each(|token| drop(feed(&mut *engine, token)));
            // By then the first layers have taken the batch in.
            let asked = AtomicUsize::new(0);
            let midway = move || asked.fetch_add(1, Ordering::Relaxed) >= 50;
            assert_eq!(engine.feed(&tokens[length..][..batch], Logits::Last, &midway), Err(EngineError::Interrupted));
            let left = engine.tokens().len();
            assert!((length - if batch > 32 { 0 } else { 32 }..=length).contains(&left), "{left} of {length}");
            let held = engine.tokens().to_vec();
            assert_holds(model, &mut *engine, &held);
        }
    });
}

#[test]
fn only_five_checkpoints_are_kept_and_one_is_taken_where_a_prompt_left_the_cache() {
    let model = load(EngineKind::Llama, &written(&limited_rewinder("qwen35"), FLOATS)).unwrap();
    let (mut engine, tokens) = (open(&*model, 1), random_tokens(4, 500));
    engine.checkpoint_at(&[400, 50, 300, 100, 200, 150, 250, 350]);
    feed(&mut *engine, &tokens);
    assert_eq!([340, 260, 160, 60].map(|position| engine.rewind(position)), [300, 200, 100, 50]);

    engine.checkpoint_at(&[]);
    feed(&mut *engine, &tokens[50..]);
    for (ending, reused) in [(490, 50), (491, 180)] {
        let prompt = [&tokens[..180], &[ending; 400]].concat();
        engine.restore(&CacheFiles::default(), &prompt);
        assert_eq!(engine.tokens().len(), reused);
        feed(&mut *engine, &prompt[reused..]);
    }
}

#[test]
fn no_mix_of_batches_rewinds_saves_and_restores_gives_a_wrong_cache() {
    each_model(|_, model| {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(5));
        let (files, mut engine, mut tokens, mut reused) = (files_in(folder.path()), open(model, 1), Vec::new(), 0);
        for round in 0..30 {
            let back = [0, 1, 5, 40, 300][random.usize(..5)];
            tokens.truncate(tokens.len().saturating_sub(random.usize(..=back)).min(700));
            tokens.extend(random_tokens(round, [1, 8, 60, 280][random.usize(..4)]));
            engine.checkpoint_at(&[random.usize(..tokens.len()), tokens.len().saturating_sub(random.usize(..50))]);
            engine.restore(&files, &tokens);
            let held = engine.tokens().len();
            reused += held;
            feed(&mut *engine, &tokens[held..]);
            assert_holds(model, &mut *engine, &tokens);
            // A state that is taken back but not yet used must be saved as that.
            engine.rewind(tokens.len() + random.usize(1..=4));
            if random.bool() {
                engine.save(Occasion::Leaving(None));
            }
            if random.u8(..3) == 0 {
                engine = open(model, 1);
            }
        }
        assert!(reused > 8000, "{reused}");
    });
}

#[test]
fn the_least_context_works_on_both_engines_and_ours_is_the_default() {
    for shape in limited_rewinders() {
        let path = written(&shape, FLOATS);
        assert_eq!(agentlib::LocalModel::open(&path).unwrap().plan().unwrap().engine, EngineKind::Candle);
        for (kind, context) in
            [EngineKind::Candle, EngineKind::Llama].into_iter().flat_map(|kind| [(kind, 2), (kind, 8)])
        {
            let model = load(kind, &path).unwrap();
            let mut engine = model.open(&EngineSettings::new(context, 1)).unwrap();
            assert_eq!(feed(&mut *engine, &random_tokens(6, context)).len(), shape.vocabulary);
        }
    }
}

#[test]
fn settings_on_which_llama_cpp_would_end_the_process_are_refused_by_name() {
    for (architecture, name, values) in [
        ("qwen35", "full_attention_interval", &[0][..]),
        ("qwen35", "ssm.inner_size", &[0, 3, 4096]),
        ("qwen35", "rope.dimension_count", &[0, 3, 4096]),
        ("lfm2", "attention.head_count", &[1, 3, u32::MAX]),
        ("gemma3", "attention.sliding_window_pattern", &[1]),
        ("gemma4", "attention.shared_kv_layers", &[1, 3, 4096]),
        ("gemma4", "rope.dimension_count_swa", &[0, 3, 32]),
    ] {
        for value in values {
            let overrides = vec![(format!("{architecture}.{name}"), Metadata::U32(*value))];
            let path = written(&Synthetic { overrides, ..limited_rewinder(architecture) }, FLOATS);
            assert_has(error_of(load(EngineKind::Llama, &path)), &format!("{name} is missing or impossible"));
        }
    }
}
