//! The candle engine's logits, against llama.cpp's and against its own.

use super::*;
use crate::support::models::Tiny;
use crate::support::{assert_has, error_of};

/// For the root mean square of the difference, as a share of that of the logits. Both engines round
/// activations to 8 bits for quantized weights, each in its own way.
pub(super) const FLOAT_TOLERANCE: f32 = 0.005;
pub(super) const QUANTIZED_TOLERANCE: f32 = 0.06;

pub(super) fn distance_from_llama(model: &Synthetic, mix: Mix) -> f32 {
    let (path, tokens) = (written(model, mix), random_tokens(1, 78));
    let [ours, theirs] = [EngineKind::Candle, EngineKind::Llama].map(|kind| {
        let model = load(kind, &path).unwrap();
        let mut engine = open(&*model, 1);
        let prefilled = feed(&mut *engine, &tokens[..70]);
        let decoded = feed(&mut *engine, &tokens[70..71]);
        [prefilled, decoded, engine.feed(&tokens[71..], Logits::All, &|| false).unwrap().into()].concat()
    });
    assert_eq!((ours.len(), theirs.len()), (9 * model.vocabulary, 9 * model.vocabulary));
    let distance = distance(&ours, &theirs);
    println!("{} {mix:?}: {distance}", model.architecture);
    distance
}

/// With Granite 4.0's multipliers, and then these settings.
fn granite<const N: usize>(settings: [(&str, Metadata); N]) -> Synthetic {
    let overrides = settings.map(|(name, value)| (format!("granite.{name}"), value)).into();
    Synthetic { overrides, tied: false, ..small("granite") }
}

#[test]
fn granite_agrees_in_each_form_of_its_settings_or_is_left_to_llama_cpp() {
    let none = Metadata::F32(0.0);
    for model in [
        granite([("attention.head_count_kv", Metadata::I32s(vec![2, 2]))]),
        granite([("rope.scaling.finetuned", Metadata::Bool(false))]),
        granite([("attention.layer_norm_rms_epsilon", Metadata::F32(0.5))]),
        granite([("embedding_scale", none.clone()), ("attention.scale", none.clone()), ("residual_scale", none)]),
    ] {
        assert!(distance_from_llama(&model, FLOATS) < FLOAT_TOLERANCE);
    }
    let path = written(&Synthetic { heads: granite([]).width / 8, head: 8, ..granite([]) }, FLOATS);
    assert_has(error_of(load(EngineKind::Candle, &path)), "candle-transformers cannot take this architecture");
    assert!(load(EngineKind::Auto, &path).is_ok());
    for (name, value) in [("logit_scale", 0.0), ("residual_scale", f32::NAN), ("embedding_scale", -1.0)] {
        let path = written(&granite([(name, Metadata::F32(value))]), FLOATS);
        assert_has(error_of(load(EngineKind::Auto, &path)), &format!("granite.{name} is missing or impossible"));
    }
}

#[test]
fn logits_agree_with_llama_cpps_for_each_architecture_and_type() {
    use TensorType as T;
    let llama_3 = Synthetic { scales_rope: true, tied: false, ..small("llama") };
    for model in [small("llama"), llama_3, small("qwen2"), small("qwen3"), granite([])] {
        for kind in [T::F32, T::F16] {
            assert!(distance_from_llama(&model, Mix::All(kind)) < FLOAT_TOLERANCE);
        }
        let pure = [T::Q8_0, T::Q4_0, T::Q5_0, T::Q4_K, T::Q5_K, T::Q6_K].map(Mix::All);
        for mix in pure.into_iter().chain([Mix::Q4_0, Mix::Q4KM]) {
            assert!(distance_from_llama(&model, mix) < QUANTIZED_TOLERANCE);
        }
    }
}

#[tokio::test]
async fn so_do_smollm3s_whose_layers_without_rope_convert_only_in_their_usual_places() {
    assert!(distance_from_llama(&Synthetic { layers: 5, ..small("smollm3") }, FLOATS) < FLOAT_TOLERANCE);
    let mut tiny = Tiny::new();
    tiny.config["architectures"][0] = "SmolLM3ForCausalLM".into();
    let pull = async |tiny: &Tiny| tiny.models().pull(tiny.write().to_str().unwrap()).await;
    assert_eq!(Gguf::open(&pull(&tiny).await.unwrap()).unwrap().architecture(), "smollm3");
    tiny.config["no_rope_layers"] = vec![1, 0].into();
    assert_has(error_of(pull(&tiny).await), "layers without RoPE cannot be converted");
}

/// llama.cpp rounds activations for BF16 too.
#[test]
fn so_do_those_of_the_rarer_types() {
    use TensorType as T;
    for kind in [T::BF16, T::Q4_1, T::Q5_1, T::Q2_K, T::Q3_K, T::IQ4_NL, T::IQ4_XS] {
        // Only the tuned pass scales RoPE.
        let model = Synthetic { scales_rope: true, ..small("llama") };
        assert!(distance_from_llama(&model, Mix::All(kind)) < QUANTIZED_TOLERANCE);
    }
}

#[test]
fn so_do_those_of_odd_shapes_and_of_stretched_rope() {
    let odd = Synthetic { width: 96, hidden: 160, heads: 6, kv_heads: 1, head: 48, ..small("qwen3") };
    assert!(distance_from_llama(&odd, Mix::All(TensorType::Q8_0)) < QUANTIZED_TOLERANCE);
    let odder = Synthetic { width: 100, hidden: 75, heads: 3, kv_heads: 3, head: 80, ..small("qwen3") };
    let overrides = vec![
        ("llama.rope.scaling.type".into(), Metadata::String("linear".into())),
        ("llama.rope.scaling.factor".into(), Metadata::F32(4.0)),
    ];
    for model in [odder, Synthetic { overrides, ..small("llama") }] {
        assert!(distance_from_llama(&model, Mix::All(TensorType::F32)) < FLOAT_TOLERANCE);
    }
}

#[test]
fn candle_transformers_runs_other_heads_and_refuses_what_it_would_get_wrong() {
    let small = |architecture| Synthetic { heads: small(architecture).width / 8, head: 8, ..small(architecture) };
    for architecture in ["llama", "qwen2", "qwen3"] {
        for kind in [TensorType::Q4_1, TensorType::Q3_K] {
            assert!(distance_from_llama(&small(architecture), Mix::All(kind)) < QUANTIZED_TOLERANCE);
        }
        let path = written(&small(architecture), Mix::All(TensorType::Q4_1));
        let (model, tokens) = (load(EngineKind::Candle, &path).unwrap(), random_tokens(2, 40));
        let mut engine = open(&*model, 1);
        let first = feed(&mut *engine, &tokens);
        assert_eq!((engine.rewind(20), feed(&mut *engine, &tokens)), (0, first));
    }
    let path = written(&Synthetic { scales_rope: true, ..small("llama") }, Mix::All(TensorType::Q4_1));
    assert_has(
        error_of(load(EngineKind::Candle, &path)),
        "cannot take heads of 8 values, and candle-transformers cannot take scaled RoPE",
    );
    assert!(load(EngineKind::Auto, &path).is_ok());
}

#[test]
fn neither_batches_nor_threads_nor_chosen_rows_change_a_bit() {
    for mix in [Mix::Q4KM, Mix::All(TensorType::F16)] {
        let (path, tokens) = (written(&small("qwen3"), mix), random_tokens(3, 600));
        let model = load(EngineKind::Candle, &path).unwrap();
        let expected = feed(&mut *open(&*model, 1), &tokens);
        for (threads, batch) in [(1, 1), (2, 7), (3, 100)] {
            let mut engine = open(&*model, threads);
            for batch in tokens[..590].chunks(batch) {
                engine.feed(batch, Logits::None, &|| false).unwrap();
            }
            assert_eq!(engine.feed(&tokens[590..], Logits::All, &|| false).unwrap()[9 * 501..], expected);
            engine.rewind(599);
            let chosen: Vec<_> = (0..40).map(|index| 500 - 12 * index).collect();
            let some = engine.feed(&tokens[599..], Logits::Chosen(&chosen), &|| false).unwrap();
            assert!(some.iter().eq(chosen.iter().map(|token| &expected[*token as usize])));
        }
    }
}

#[test]
fn settings_that_disagree_with_the_tensors_are_refused() {
    let settings = ["block_count", "embedding_length", "feed_forward_length", "attention.head_count"];
    for name in settings.into_iter().chain(["attention.head_count_kv", "attention.key_length"]) {
        for value in [0, 1, 8, 4096, u32::MAX] {
            let overrides = vec![(format!("qwen3.{name}"), Metadata::U32(value))];
            let path = written(&Synthetic { overrides, ..small("qwen3") }, Mix::Q4_0);
            assert!(load(EngineKind::Candle, &path).is_err(), "{name} {value}");
        }
    }
}
