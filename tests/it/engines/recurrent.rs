//! Going back in a recurrent state on our own pass. A state that is right gives the very bits of a cold engine.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use agentlib_core::decode::{CacheFiles, Occasion};

use super::*;

const MARKS: [usize; 3] = [100, 300, 650];

fn each_model(check: impl Fn(&dyn Model, &dyn Fn(&str) -> CacheFiles)) {
    let no_attention = Synthetic { layers: 3, ..limited_rewinder("lfm2") };
    for shape in [limited_rewinder("qwen35"), Synthetic { window: 32, ..limited_rewinder("lfm2") }, no_attention] {
        println!("{} of {} layers", shape.architecture, shape.layers);
        let folder = tempfile::tempdir().unwrap();
        let own = |name: &str| folder.path().join(name).to_str().map(Into::into);
        let model = load(EngineKind::Candle, &written(&shape, Mix::All(TensorType::Q8_0))).unwrap();
        check(&*model, &|name| CacheFiles { own: own(name), shared: None, limit: u64::MAX });
    }
}

/// It feeds two more tokens.
#[track_caller]
fn assert_holds(model: &dyn Model, engine: &mut dyn Engine, tokens: &[Token]) {
    assert_eq!(engine.tokens().len(), tokens.len());
    let expected = feed(&mut *open(model, 1), &[tokens, &[5, 6]].concat());
    assert!(feed(engine, &[5, 6]) == expected, "after {} tokens", tokens.len());
}

fn filled<'a>(model: &'a dyn Model, files: &CacheFiles, tokens: &[Token]) -> Box<dyn Engine + 'a> {
    let mut engine = open(model, 1);
    engine.checkpoint_at(&MARKS);
    engine.restore(files, &[]);
    feed(&mut *engine, tokens);
    engine
}

#[test]
fn a_rewind_reaches_the_last_checkpoint_with_a_file_without_one_and_with_a_full_one() {
    each_model(|model, files| {
        let tokens = random_tokens(1, 700);
        for files in [files("run"), CacheFiles::default(), CacheFiles { limit: 200 << 10, ..files("small") }] {
            let mut engine = filled(model, &files, &tokens);
            for (position, reached) in [(660, 650), (650, 650), (310, 300), (110, 100), (99, 0)] {
                assert_eq!(engine.rewind(position), reached);
                assert_holds(model, &mut *engine, &tokens[..reached]);
            }
        }
    });
}

#[test]
fn a_window_goes_back_to_any_token() {
    for shape in ["gemma3", "gemma4"].map(limited_rewinder) {
        let (model, tokens) = (load(EngineKind::Candle, &written(&shape, FLOATS)).unwrap(), random_tokens(1, 400));
        let mut engine = filled(&*model, &CacheFiles::default(), &tokens);
        for position in [399, 257, 31] {
            assert_eq!(engine.rewind(position), position);
            assert_holds(&*model, &mut *engine, &tokens[..position]);
        }
    }
}

#[test]
fn any_part_of_a_draft_can_be_taken_back_and_no_more() {
    each_model(|model, _| {
        let mut engine = filled(model, &CacheFiles::default(), &random_tokens(1, 110));
        assert_eq!(engine.max_draft(), 7);
        for (unfed, accepted) in [(1, 0), (1, 3), (1, 7), (5, 1), (30, 6)] {
            let (batch, before) = (random_tokens(accepted as u64, unfed + 7), engine.tokens().to_vec());
            engine.feed(&batch, Logits::Tail(8), &|| false).unwrap();
            let tokens = [&before, &batch[..unfed + accepted]].concat();
            assert_eq!(engine.rewind(tokens.len()), tokens.len());
            assert_holds(model, &mut *engine, &tokens);
        }
        assert_eq!(engine.rewind(engine.tokens().len() - 2), 100);
    });
}

#[test]
fn an_interruption_costs_its_batch_and_no_more() {
    each_model(|model, _| {
        let (mut engine, tokens) = (open(model, 2), random_tokens(3, 128));
        for steps in [0, 1, 25] {
            engine.feed(&tokens[..4], Logits::All, &|| false).unwrap();
            let (held, asked) = (engine.tokens().to_vec(), AtomicUsize::new(0));
            let midway = move || asked.fetch_add(1, Ordering::Relaxed) >= 20 * steps;
            assert_eq!(engine.feed(&tokens, Logits::Last, &midway), Err(EngineError::Interrupted));
            assert_holds(model, &mut *engine, &held);
        }
    });
}

#[test]
fn a_turns_end_keeps_every_token_and_a_kill_costs_a_few_batches_at_most() {
    each_model(|model, files| {
        let (files, tokens) = (files("run"), random_tokens(4, 1000));
        filled(model, &files, &tokens[..333]).save(Occasion::TurnEnded);
        for (length, least) in [(340, 333), (1000, 333), (1000, 1000 - 256)] {
            let mut engine = open(model, 1);
            engine.restore(&files, &tokens[..length]);
            let reused = engine.tokens().len();
            assert!(reused >= least, "{reused}");
            assert!(feed(&mut *engine, &tokens[reused..length]) == feed(&mut *open(model, 1), &tokens[..length]));
        }
    });
}

#[test]
fn a_file_holds_five_states_however_many_turns_there_are() {
    each_model(|model, files| {
        let (files, tokens, mut engine) = (files("run"), random_tokens(5, 64), open(model, 1));
        let sizes = [40, 50, 64].map(|length| {
            while engine.tokens().len() < length {
                engine.restore(&files, &tokens);
                let next = tokens[engine.tokens().len()];
                feed(&mut *engine, &[next]);
                engine.save(Occasion::TurnEnded);
            }
            fs::metadata(files.own.as_ref().unwrap()).unwrap().len()
        });
        assert!(sizes[0] == sizes[2], "{sizes:?}");
    });
}

#[test]
fn a_shared_start_serves_another_run() {
    each_model(|model, files| {
        let tokens = random_tokens(6, 150);
        filled(model, &files("shared"), &tokens[..77]).save(Occasion::Leaving(None));
        let mut engine = open(model, 1);
        engine.restore(&CacheFiles { shared: files("shared").own, ..files("run") }, &tokens);
        assert_holds(model, &mut *engine, &tokens[..77]);
    });
}

#[test]
fn no_mix_of_rewinds_kills_and_damage_gives_a_wrong_state() {
    each_model(|model, files| {
        let mut random = fastrand::Rng::with_seed(7);
        let (mut engine, mut tokens, mut reused) = (open(model, 1), Vec::new(), 0);
        for round in 0..80 {
            let files = files(["a", "b"][usize::from(random.u8(..6) == 0)]);
            let back = [0, 0, 1, 5, 40, 300][random.usize(..6)];
            tokens.truncate(tokens.len().saturating_sub(random.usize(..=back)).min(400));
            tokens.extend(random_tokens(round, [1, 8, 30, 140][random.usize(..4)]));
            engine.checkpoint_at(&[random.usize(..tokens.len()), tokens.len().saturating_sub(random.usize(..50))]);
            engine.restore(&files, &tokens);
            let held = engine.tokens().len();
            reused += held;
            feed(&mut *engine, &tokens[held..]);
            if random.u8(..5) == 0 {
                let path = files.own.as_ref().unwrap();
                let mut bytes = fs::read(path).unwrap();
                bytes.chunks_mut(4096).filter(|_| random.u8(..30) == 0).for_each(|page| page.fill(0x3c));
                fs::write(path, bytes).unwrap();
            }
            assert_holds(model, &mut *engine, &tokens);
            tokens = engine.tokens().into();
            tokens.truncate(engine.rewind(tokens.len() - random.usize(..2)));
            if random.bool() {
                engine.save(Occasion::TurnEnded);
            }
            if random.u8(..3) == 0 {
                engine = open(model, 1);
            }
        }
        assert!(reused > 8000, "{reused}");
    });
}
