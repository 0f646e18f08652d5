//! Packed weights, which must change little in the logits, and which the engine must never need.

use std::cell::Cell;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use agentlib_inference::engines::packed_layout;
use agentlib_models::ModelsError;
use agentlib_models::packed::{Layout, Packed};
use tempfile::TempDir;

use super::*;
use crate::support::{assert_has, error_of};

const Q8: Mix = Mix::All(TensorType::Q8_0);
const LAYOUTS: [Layout; 3] = [Layout::Plain, Layout::Dot, Layout::Matrix];

struct Files {
    _folder: TempDir,
    model: PathBuf,
    cache: PathBuf,
}

impl Files {
    fn of(model: &Synthetic, mix: Mix) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model.gguf");
        model.write(mix, &path).unwrap();
        Self { _folder: folder, cache: Packed::beside(&path), model: path }
    }

    fn gguf(&self) -> Gguf {
        Gguf::open(&self.model).unwrap()
    }

    fn pack(&self) {
        Packed::write(&self.gguf(), &self.cache, packed_layout().unwrap(), &|_, _| Ok(())).unwrap();
    }

    fn logits(&self, tokens: &[Token]) -> Vec<f32> {
        feed(&mut *open(&*load(EngineKind::Candle, &self.model).unwrap(), 1), tokens)
    }
}

/// Its vocabulary is large enough to be ranked first.
fn ranked() -> Synthetic {
    Synthetic { vocabulary: 40_001, tied: false, ..small("llama") }
}

#[test]
fn every_family_and_type_keeps_its_logits_and_no_batch_or_thread_changes_a_bit() {
    let types = [TensorType::Q4_0, TensorType::Q4_1, TensorType::Q5_0, TensorType::Q5_1, TensorType::Q5_K];
    let plain = types.map(|kind| (small("qwen3"), Mix::All(kind)));
    let families = ["llama", "qwen2", "granite"].map(small).into_iter().chain(limited_rewinders());
    for (model, mix) in families.flat_map(|model| [(model.clone(), Q8), (model, Mix::Q4KM)]).chain(plain) {
        let (files, tokens) = (Files::of(&model, mix), random_tokens(1, 70));
        let unpacked = files.logits(&tokens);
        files.pack();
        let (packed, name) = (files.logits(&tokens), format!("{} {mix:?}", model.architecture));
        let distance = distance(&packed, &unpacked);
        assert!(0.0 < distance && distance < 0.15, "{name}: {distance}");

        let loaded = load(EngineKind::Candle, &files.model).unwrap();
        let mut engine = loaded.open(&EngineSettings { step_threads: 2, ..EngineSettings::new(128, 3) }).unwrap();
        let (mut rest, mut last) = (&tokens[..], Vec::new());
        for count in [1, 2, 3, 5, 8, 13, 37, 1] {
            last = feed(&mut *engine, rest.split_off(..count).unwrap());
        }
        assert!(last == packed, "{name}");
    }
}

#[test]
fn the_best_thousand_tokens_get_exact_logits_in_every_row() {
    let (files, tokens) = (Files::of(&ranked(), Q8), random_tokens(2, 3));
    files.pack();
    let model = load(EngineKind::Candle, &files.model).unwrap();
    let (mut engine, all) = (open(&*model, 2), (0..40_001).collect::<Vec<Token>>());
    let rows = engine.feed(&tokens, Logits::All, &|| false).unwrap().to_vec();
    engine.rewind(0);
    for (token, rough) in tokens.iter().zip(rows.chunks(all.len())) {
        let exact = engine.feed(&[*token], Logits::Chosen(&all), &|| false).unwrap();
        let mut order: Vec<_> = (0..all.len()).collect();
        order.sort_by(|a, b| exact[*b].total_cmp(&exact[*a]));
        assert!(order[..200].iter().all(|token| rough[*token] == exact[*token]));
        assert!((1024..1030).contains(&rough.iter().zip(exact).filter(|(a, b)| a == b).count()));
        assert!(distance(rough, exact) < 0.12);
    }
}

#[test]
fn a_cache_that_is_damaged_or_another_files_is_passed_over() {
    let (files, other, tokens) = (Files::of(&small("llama"), Q8), Files::of(&small("qwen2"), Q8), random_tokens(3, 9));
    let unpacked = files.logits(&tokens);
    [&files, &other].into_iter().for_each(Files::pack);
    let (whole, random) = (fs::read(&files.cache).unwrap(), &mut fastrand::Rng::with_seed(3));
    let mut damaged = vec![Vec::new(), fs::read(&other.cache).unwrap(), whole[..whole.len() - 1].to_vec()];
    for at in (0..20).map(|index| random.usize(..if index < 10 { 1200 } else { whole.len() })) {
        damaged.push(whole.clone());
        damaged.last_mut().unwrap()[at] ^= 0x10;
    }
    for bytes in damaged {
        fs::write(&files.cache, bytes).unwrap();
        assert!(files.logits(&tokens) == unpacked);
    }
    let foreign = LAYOUTS.into_iter().find(|layout| Ok(*layout) != packed_layout()).unwrap();
    Packed::write(&files.gguf(), &files.cache, foreign, &|_, _| Ok(())).unwrap();
    assert!(files.logits(&tokens) == unpacked);
    fs::write(&files.cache, whole).unwrap();
    assert!(files.logits(&tokens) != unpacked);
}

#[test]
fn an_engine_takes_up_a_cache_that_appears_and_leaves_one_that_is_cut_or_overwritten() {
    let spoilers: [fn(File); 2] =
        [|file| file.set_len(100).unwrap(), |file| file.write_all_at(&[9; 9999], 5000).unwrap()];
    for (model, spoil) in
        [small("llama"), limited_rewinder("qwen35")].iter().flat_map(|model| spoilers.map(|each| (model, each)))
    {
        let (files, tokens) = (Files::of(model, Q8), random_tokens(4, 40));
        let loaded = load(EngineKind::Candle, &files.model).unwrap();
        let mut engine = open(&*loaded, 2);
        let unpacked = feed(&mut *engine, &tokens);
        files.pack();
        engine.rewind(0);
        assert!(feed(&mut *engine, &tokens) == files.logits(&tokens));

        engine.rewind(0);
        feed(&mut *engine, &tokens[..20]);
        spoil(File::options().write(true).open(&files.cache).unwrap());
        assert!(distance(&feed(&mut *engine, &tokens[20..]), &unpacked) < 0.15);
        engine.rewind(0);
        assert!(feed(&mut *engine, &tokens) == unpacked);
    }
}

#[test]
fn packing_goes_on_from_where_it_was_stopped_and_gives_the_same_file() {
    let files = Files::of(&ranked(), Q8);
    files.pack();
    let (whole, reached) = (fs::read(&files.cache).unwrap(), Cell::new(0));
    Packed::remove(&files.cache);
    for attempt in 0.. {
        let (steps, start) = (Cell::new(0), reached.get());
        let report = |done, _| {
            assert!(done >= start);
            reached.set(done);
            if steps.replace(steps.get() + 1) < 4 { Ok(()) } else { Err(ModelsError::Cancelled) }
        };
        if Packed::write(&files.gguf(), &files.cache, packed_layout().unwrap(), &report).is_ok() {
            assert!(attempt > 2);
            break;
        }
        assert!(!files.cache.exists());
        // A kill leaves more than was noted.
        let part = File::options().write(true).open(files.cache.with_added_extension("part")).unwrap();
        part.write_all_at(b"torn", reached.get()).unwrap();
    }
    assert!(fs::read(&files.cache).unwrap() == whole);
}

#[test]
fn a_file_that_is_only_packed_gives_the_caches_logits_in_any_layout_and_no_other_engine_takes_it() {
    let (cached, tokens) = (Files::of(&ranked(), Mix::Q4KM), random_tokens(5, 20));
    cached.pack();
    for layout in LAYOUTS {
        let files = Files::of(&ranked(), Mix::Q4KM);
        Packed::replace(&files.gguf(), layout, &|_, _| Ok(())).unwrap();
        assert_eq!(fs::read_dir(files.model.parent().unwrap()).unwrap().count(), 1);
        assert!(files.logits(&tokens) == cached.logits(&tokens), "{layout:?}");
        assert_eq!(EngineKind::Auto.candidates(&files.gguf()), [EngineKind::Candle]);
        assert_has(error_of(load(EngineKind::Llama, &files.model)), "only its packed form was kept");
    }
}

/// Users keep such files in place of their models. Other bytes need another version, and a reader for this one.
#[test]
fn version_1_of_the_packed_form_stays_as_it_is() {
    let model = Synthetic { layers: 1, hidden: 256, vocabulary: 16_384, ..small("llama") };
    let digests = [Q8, Mix::Q4_0, Mix::Q4KM, Mix::All(TensorType::Q5_0), Mix::All(TensorType::Q5_K)].map(|mix| {
        let files = Files::of(&model, mix);
        let all = LAYOUTS.map(|layout| {
            Packed::replace(&files.gguf(), layout, &|_, _| Ok(())).unwrap();
            fs::read(&files.model).unwrap()
        });
        agentlib_core::digest::digest(all.concat())
    });
    let stored = include_str!("../../fixtures/v2/packed-1.txt");
    assert_eq!(digests.join("\n"), stored.trim_end());
}

#[test]
fn a_cache_of_bytes_is_close_to_one_of_halves_and_no_batch_changes_a_bit() {
    for model in [small("qwen3"), Synthetic { head: 48, ..small("llama") }, limited_rewinder("gemma4")] {
        let (path, tokens) = (written(&model, FLOATS), random_tokens(6, 300));
        let loaded = load(EngineKind::Candle, &path).unwrap();
        let halves = feed(&mut *open(&*loaded, 1), &tokens);
        let mut engine = loaded.open(&EngineSettings { small_cache: true, ..EngineSettings::new(512, 2) }).unwrap();
        assert_ne!(engine.cache_format(), open(&*loaded, 1).cache_format());
        let bytes = feed(&mut *engine, &tokens);
        let distance = distance(&bytes, &halves);
        assert!(0.0 < distance && distance < 0.05, "{}: {distance}", model.architecture);
        engine.rewind(250);
        let last = tokens[250..].chunks(7).fold(Vec::new(), |_, batch| feed(&mut *engine, batch));
        assert!(last == bytes, "{}", model.architecture);
    }
}
