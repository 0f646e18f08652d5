//! The families with windows, shared keys or a recurrent state on our own pass, against llama.cpp.

use std::process::Command;

use agentlib_core::decode::{CacheFiles, Occasion};

use super::agreement::{FLOAT_TOLERANCE, QUANTIZED_TOLERANCE, distance_from_llama};
use super::*;
use crate::support::{assert_has, error_of};

/// These models have two to four times the layers of the others, and each rounds its activations.
const DEEP_TOLERANCE: f32 = 2.5 * QUANTIZED_TOLERANCE;

fn size(size: u32) -> Metadata {
    Metadata::U32(size)
}

fn with<const N: usize>(architecture: &'static str, settings: [(&'static str, Metadata); N]) -> Synthetic {
    Synthetic { settings: settings.into(), ..limited_rewinder(architecture) }
}

#[test]
fn each_family_agrees_in_each_type() {
    use TensorType as T;
    let quantized = [T::BF16, T::Q8_0, T::Q4_0, T::Q4_1, T::Q5_0, T::Q5_1, T::IQ4_NL];
    let quantized = quantized.into_iter().chain([T::Q2_K, T::Q3_K, T::Q4_K, T::Q5_K, T::Q6_K, T::IQ4_XS]);
    for architecture in ["qwen35", "lfm2", "gemma3", "gemma4"] {
        // Every row is a whole number of the largest blocks.
        let head = if architecture == "gemma4" { 128 } else { 64 };
        let model = Synthetic { width: 256, hidden: 256, head, ..limited_rewinder(architecture) };
        for kind in [T::F32, T::F16] {
            assert!(distance_from_llama(&model, Mix::All(kind)) < FLOAT_TOLERANCE);
        }
        for mix in quantized.clone().map(Mix::All).chain([Mix::Q4_0, Mix::Q4KM]) {
            assert!(distance_from_llama(&model, mix) < DEEP_TOLERANCE);
        }
    }
}

#[test]
fn so_does_each_form_of_their_settings() {
    let stretched =
        [("rope.scaling.type", Metadata::String("linear".into())), ("rope.scaling.factor", Metadata::F32(8.0))];
    let flags = |flags: &[u8]| Metadata::Bools(flags.iter().map(|flag| *flag == 1).collect());
    for model in [
        // Only the layers without a window are stretched.
        with("gemma3", stretched),
        with("gemma3", [("rope.freq_base_swa", Metadata::F32(50.0)), ("final_logit_softcapping", Metadata::F32(1.5))]),
        with("gemma3", [("attention.sliding_window_pattern", flags(&[0, 1, 1, 0]))]),
        Synthetic { window: 0, tied: true, ..limited_rewinder("gemma3") },
        Synthetic { window: 5, heads: 2, kv_heads: 1, head: 256, ..limited_rewinder("gemma3") },
        Synthetic { layers: 62, width: 32, heads: 2, kv_heads: 1, ..limited_rewinder("gemma3") },
        Synthetic { heads: 2, kv_heads: 1, head: 512, ..limited_rewinder("gemma4") },
        with("gemma4", [("feed_forward_length", Metadata::I32s([[64; 4], [128; 4]].concat()))]),
        with("gemma4", [("final_logit_softcapping", Metadata::F32(2.0)), ("rope.dimension_count", size(16))]),
        // As the larger models are.
        with("gemma4", [("embedding_length_per_layer_input", size(0)), ("attention.shared_kv_layers", size(0))]),
        with("gemma4", [("attention.head_count_kv", Metadata::I32s([[2, 2, 2, 1]; 2].concat()))]),
        Synthetic { window: 20, ..with("lfm2", [("shortconv.l_cache", size(3))]) },
        Synthetic { width: 144, heads: 3, kv_heads: 1, head: 48, ..with("lfm2", [("shortconv.l_cache", size(2))]) },
        with("qwen35", [("ssm.group_count", size(4)), ("ssm.conv_kernel", size(3))]),
        with("qwen35", [("ssm.state_size", size(128)), ("ssm.inner_size", size(512)), ("ssm.group_count", size(1))]),
        with(
            "qwen35",
            [("ssm.time_step_rank", size(48)), ("ssm.inner_size", size(48 * 32)), ("ssm.group_count", size(16))],
        ),
        with("qwen35", [("attention.recurrent_layers", flags(&[0, 1, 0, 1, 1]))]),
    ] {
        assert!(distance_from_llama(&model, FLOATS) < FLOAT_TOLERANCE, "{model:?}");
    }
}

#[test]
fn neither_batches_nor_threads_nor_chosen_rows_change_a_bit() {
    let wide_window = Synthetic { window: 300, ..limited_rewinder("gemma3") };
    for shape in limited_rewinders().into_iter().chain([wide_window]) {
        let (path, tokens) = (written(&shape, Mix::All(TensorType::Q8_0)), random_tokens(3, 600));
        let model = load(EngineKind::Candle, &path).unwrap();
        let expected = feed(&mut *open(&*model, 1), &tokens);
        for (threads, batch) in [(1, 1), (2, 7), (3, 100)] {
            let mut engine = open(&*model, threads);
            for batch in tokens[..590].chunks(batch) {
                engine.feed(batch, Logits::None, &|| false).unwrap();
            }
            assert!(engine.feed(&tokens[590..], Logits::All, &|| false).unwrap()[9 * 501..] == expected);
            assert_eq!(engine.rewind(597), 597);
            let chosen: Vec<_> = (0..40).map(|index| 500 - 12 * index).collect();
            let some = engine.feed(&tokens[597..], Logits::Chosen(&chosen), &|| false).unwrap();
            assert!(some.iter().eq(chosen.iter().map(|token| &expected[*token as usize])));
        }
    }
}

#[test]
fn they_agree_after_a_restore_in_a_new_process_and_after_a_rewind() {
    const FOLDER: &str = "AGENTLIB_TEST_SAVED_BLOCKS";
    let (tokens, next) = (random_tokens(1, 700), random_tokens(2, 3));
    let files = |folder: &Path| CacheFiles {
        own: folder.join("run.kv").to_str().map(Into::into),
        shared: None,
        limit: u64::MAX,
    };
    if let Some(folder) = std::env::var_os(FOLDER) {
        let [ours, theirs] = [EngineKind::Candle, EngineKind::Llama]
            .map(|kind| load(kind, &Path::new(&folder).join("model.gguf")).unwrap());
        let mut engine = open(&*ours, 2);
        engine.checkpoint_at(&[300, 100]);
        engine.restore(&files(folder.as_ref()), &tokens);
        for position in [700, 300, 100] {
            assert_eq!(engine.rewind(position), position);
            let expected = feed(&mut *open(&*theirs, 1), &[&tokens[..position], &next].concat());
            assert!(distance(&feed(&mut *engine, &next), &expected) < FLOAT_TOLERANCE);
        }
        return;
    }
    for shape in limited_rewinders() {
        let folder = tempfile::tempdir().unwrap();
        shape.write(FLOATS, &folder.path().join("model.gguf")).unwrap();
        let model = load(EngineKind::Candle, &folder.path().join("model.gguf")).unwrap();
        let mut engine = open(&*model, 1);
        engine.checkpoint_at(&[300, 100]);
        engine.restore(&files(folder.path()), &[]);
        feed(&mut *engine, &tokens);
        engine.save(Occasion::TurnEnded);
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]).env(FOLDER, folder.path());
        let output = child.output().unwrap();
        assert_has(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()), "ok. 1 passed");
    }
}

#[test]
fn layers_that_predict_further_tokens_are_passed_over() {
    let model = Synthetic { layers: 8, ..limited_rewinder("qwen35") };
    let logits = |overrides: Vec<(String, Metadata)>| {
        let loaded = load(EngineKind::Candle, &written(&Synthetic { overrides, ..model.clone() }, FLOATS));
        loaded.map(|loaded| feed(&mut *open(&*loaded, 1), &[1, 2, 3]))
    };
    let spared = logits(vec![("qwen35.nextn_predict_layers".into(), size(1))]).unwrap();
    assert!(spared != logits(Vec::new()).unwrap() && spared.iter().all(|logit| logit.is_finite()));
    assert_has(error_of(logits(vec![("qwen35.block_count".into(), size(7))])), "\"blk.7.attn_k.weight\", which");
}

#[test]
fn what_our_pass_lacks_is_named_and_left_to_llama_cpp() {
    let yarn = [("rope.scaling.type", Metadata::String("yarn".into())), ("rope.scaling.factor", Metadata::F32(2.0))];
    for (model, cause) in [
        (with("gemma3", yarn), "yarn RoPE scaling"),
        (with("lfm2", [("shortconv.l_cache", size(9))]), "a convolution of 9 taps"),
        (with("qwen35", [("ssm.state_size", size(16)), ("ssm.inner_size", size(64))]), "heads of 16 values"),
        (with("qwen35", [("rope.dimension_sections", Metadata::I32s(vec![4, 0, 0, 0]))]), "uneven sections"),
    ] {
        let path = written(&model, FLOATS);
        assert_has(error_of(load(EngineKind::Candle, &path)), cause);
        assert_eq!(agentlib::LocalModel::open(&path).unwrap().plan().unwrap().engine, EngineKind::Llama);
        assert_eq!(feed(&mut *open(&*load(EngineKind::Auto, &path).unwrap(), 1), &[1, 2]).len(), model.vocabulary);
    }
}

#[test]
fn a_file_that_lies_about_any_size_gets_an_error_or_runs() {
    let sizes = "block_count nextn_predict_layers context_length embedding_length feed_forward_length \
        attention.head_count attention.head_count_kv attention.key_length attention.value_length \
        attention.key_length_swa attention.sliding_window attention.shared_kv_layers rope.dimension_count \
        rope.dimension_count_swa embedding_length_per_layer_input shortconv.l_cache full_attention_interval \
        ssm.conv_kernel ssm.inner_size ssm.state_size ssm.time_step_rank ssm.group_count";
    let (mut refused, mut ran) = (0, 0);
    for (shape, name) in limited_rewinders().iter().flat_map(|shape| sizes.split(' ').map(move |name| (shape, name))) {
        for value in [0, 1, 2, 16, 4096, u32::MAX] {
            let overrides = vec![(format!("{}.{name}", shape.architecture), size(value))];
            let path = written(&Synthetic { overrides, vocabulary: 300, ..shape.clone() }, Mix::All(TensorType::Q4_0));
            match load(EngineKind::Candle, &path) {
                Ok(model) => ran += usize::from(feed(&mut *open(&*model, 1), &[7; 40]).len() == 300),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > 200 && ran + refused == 5 * 22 * 6, "{refused} {ran}");
}
