//! Conversion, and the checks of a model's file.

use std::fs;
use std::sync::{Arc, Mutex};

use agentlib::models::{Models, Quant};
use agentlib::*;
use agentlib_models::gguf::Gguf;

use crate::support::models::{ENGINES, STARTER, Tiny, open, patched};
use crate::support::*;

async fn few_tokens(model: LocalModel) -> Result<String, Error> {
    match Runner::start(RunConfig::new(agent([]), model).max_tokens(4)).await?.ask("Hello").await {
        Err(agentlib::Error::Incomplete { text, .. }) => Ok(text),
        answer => answer,
    }
}

#[tokio::test]
async fn each_architecture_converts_at_each_quantization_and_runs() {
    for (class, architecture, quant, stored) in [
        ("LlamaForCausalLM", "llama", Quant::F16, "F16"),
        ("MistralForCausalLM", "llama", Quant::Q4_0, "Q4_0"),
        ("Qwen2ForCausalLM", "qwen2", Quant::Q8_0, "Q8_0"),
        ("Qwen3ForCausalLM", "qwen3", Quant::Q4KM, "Q5_0"),
        ("GraniteForCausalLM", "granite", Quant::F16, "F16"),
    ] {
        let mut tiny = Tiny::new();
        tiny.config["architectures"][0] = class.into();
        let gguf = Gguf::open(&tiny.convert(quant).await).unwrap();
        let kind = |name| gguf.tensor(name).unwrap().kind.name;
        assert_eq!(
            (gguf.architecture(), kind("blk.1.ffn_up.weight"), kind("output_norm.weight")),
            (architecture, stored, "F32")
        );
        assert_eq!(kind("token_embd.weight"), if quant == Quant::Q4_0 { "Q8_0" } else { stored });
        assert!(!few_tokens(open(gguf.path())).await.unwrap().is_empty());
    }
}

#[test]
fn four_bits_by_any_usual_name_are_q4_k_m() {
    for name in ["q4_k_m", "Q4_K_M", "q4_k", "q4", "4", "4-bit", "int4"] {
        assert_eq!(name.parse::<Quant>().unwrap().to_string(), "q4_k_m");
    }
    assert_eq!("Q4_0".parse::<Quant>().unwrap(), Quant::Q4_0);
    assert_has("q4_k_s".parse::<Quant>().unwrap_err(), "is not f16, q8_0, q4_k_m or q4_0");
}

#[tokio::test]
async fn progress_only_grows_and_ends_at_its_total() {
    let (mut tiny, seen) = (Tiny::new(), Arc::new(Mutex::new(Vec::new())));
    tiny.config["tie_word_embeddings"] = false.into();
    let reports = seen.clone();
    let models = tiny.models().on_progress(move |at| reports.lock().unwrap().push((at.stage, at.done, at.total)));
    models.pull(tiny.write().to_str().unwrap()).await.unwrap();
    let seen = seen.lock().unwrap();
    for stage in seen.chunk_by(|a, b| a.0 == b.0) {
        let (_, done, total) = *stage.last().unwrap();
        assert!(done == total && stage.is_sorted_by_key(|at| at.1) && stage.iter().all(|at| at.2 == total), "{seen:?}");
    }
}

#[tokio::test]
async fn weights_that_are_zeros_or_no_numbers_still_convert() {
    let tiny = Tiny::new();
    for (byte, quant) in [(0, Quant::Q8_0), (0xff, Quant::Q4KM), (0x7f, Quant::Q4_0)] {
        let path = tiny.write().join("model.safetensors");
        let mut bytes = fs::read(&path).unwrap();
        let layers = bytes.len() - 100_000;
        bytes[layers..].fill(byte);
        fs::write(&path, bytes).unwrap();
        tiny.models().quant(quant).pull(path.parent().unwrap().to_str().unwrap()).await.unwrap();
    }
}

#[tokio::test]
async fn a_granite_of_the_hybrid_class_converts_only_if_it_is_plain() {
    let plain = json!({
        "architectures": ["GraniteMoeHybridForCausalLM"], "layer_types": ["attention", "attention"],
        "num_local_experts": 0, "position_embedding_type": "rope", "shared_intermediate_size": 96, "logits_scaling": 4,
    });
    let granite = |change: Value| {
        let mut tiny = Tiny::new();
        let changes = [&plain, &change].into_iter().flat_map(|fields| fields.as_object().unwrap().clone());
        tiny.config.as_object_mut().unwrap().extend(changes);
        tiny
    };
    let tiny = granite(json!({}));
    let gguf = Gguf::open(&tiny.convert(Quant::Q8_0).await).unwrap();
    let [gate, up] = ["blk.1.ffn_gate.weight", "blk.1.ffn_up.weight"].map(|name| gguf.tensor(name).unwrap());
    assert!(gate.shape == [64, 96] && gate.shape == up.shape && gguf.data(gate) != gguf.data(up));
    assert_eq!(gguf.float("granite.logit_scale"), Some(4.0));
    for (change, cause) in [
        (json!({"layer_types": ["mamba", "attention"]}), "its Mamba layers cannot"),
        (json!({"num_local_experts": 8}), "its experts cannot"),
        (json!({"position_embedding_type": "nope"}), "without RoPE cannot"),
        (json!({"logits_scaling": 0}), "granite.logit_scale is missing or impossible"),
    ] {
        let tiny = granite(change);
        assert_has(tiny.models().pull(tiny.write().to_str().unwrap()).await.unwrap_err(), cause);
    }
}

#[tokio::test]
async fn llama_3s_scaling_slows_only_the_long_wavelengths() {
    let mut tiny = Tiny::new();
    tiny.config["rope_theta"] = 500_000.into();
    tiny.config["rope_scaling"] = json!({"rope_type": "llama3", "factor": 32, "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 8192});
    let gguf = Gguf::open(&tiny.convert(Quant::F16).await).unwrap();
    let factors = gguf
        .data(gguf.tensor("rope_freqs.weight").unwrap())
        .as_chunks()
        .0
        .iter()
        .map(|bytes| f32::from_le_bytes(*bytes));
    // The fifth wavelength is 2π·√500000 = 4,443 tokens, which is 0.2813 of the way to unscaled.
    let expected = [1.0, 1.0, 1.0, 1.0, 1.0 / (0.7187 / 32.0 + 0.2813), 32.0, 32.0, 32.0];
    assert!(factors.zip(expected).all(|(factor, expected)| (factor - expected).abs() < 0.01));
    few_tokens(open(gguf.path())).await.unwrap();
}

#[tokio::test]
async fn a_folder_is_converted_again_only_when_it_changes_and_windows_files_are_fine() {
    let tiny = Tiny::new();
    let source = tiny.write();
    let (models, spec) = (tiny.models(), source.to_str().unwrap());
    let first = models.pull(spec).await.unwrap();
    let clean = fs::read(&first).unwrap();
    assert_eq!(models.path(spec).unwrap(), Some(first));

    fs::write(source.join("config.json"), format!("\u{feff}{:#}", tiny.config).replace('\n', "\r\n")).unwrap();
    assert_eq!(models.path(spec).unwrap(), None);
    assert!(fs::read(models.pull(spec).await.unwrap()).unwrap() == clean);
    assert_eq!(models.installed().unwrap().len(), 1);
    assert!(models.remove(spec).unwrap() && source.join("model.safetensors").exists());
}

#[tokio::test]
async fn a_source_that_cannot_be_converted_is_named_and_leaves_nothing() {
    let tiny = Tiny::new();
    let config = |key: &str, value: Value| {
        let mut config = tiny.config.clone();
        config[key] = value;
        ("config.json", config.to_string().into_bytes())
    };
    let source = tiny.write();
    let weights = fs::read(source.join("model.safetensors")).unwrap();
    let cases = [
        (config("architectures", json!(["MambaForCausalLM"])), "\"MambaForCausalLM\" cannot be converted"),
        (config("num_attention_heads", json!(0)), "head_count is missing or impossible"),
        (config("num_hidden_layers", json!(3)), "lack the tensor for blk.2"),
        (config("vocab_size", json!(100)), "beyond the model's vocab_size"),
        (config("vocab_size", json!(50_000)), "for token_embd.weight, and its config.json says [64, 50000]"),
        (config("rope_scaling", json!({"type": "dynamic"})), "\"dynamic\" cannot be converted"),
        (("config.json", b"{".to_vec()), "config.json: EOF"),
        (("model.safetensors", weights[..weights.len() / 2].to_vec()), "truncated"),
        (("model.safetensors", b"version https://git-lfs.github.com/spec/v1".to_vec()), "not a safetensors file"),
    ];
    for ((name, content), cause) in cases {
        fs::write(tiny.write().join(name), content).unwrap();
        assert_has(tiny.models().pull(source.to_str().unwrap()).await.unwrap_err(), cause);
    }
    let left = fs::read_dir(tiny.folder.path().join("models/.converted"))
        .unwrap()
        .flat_map(|folder| fs::read_dir(folder.unwrap().path()).unwrap());
    assert_eq!(left.map(|file| file.unwrap().file_name()).collect::<Vec<_>>(), [".lock"]);
}

#[tokio::test]
async fn an_unknown_architecture_is_named() {
    let tiny = Tiny::new();
    let mut bytes = fs::read(tiny.convert(Quant::Q8_0).await).unwrap();
    while bytes[..2000].windows(5).any(|window| window == b"llama") {
        bytes = patched(&bytes, b"llama", b"zebra");
    }
    let path = tiny.folder.path().join("new.gguf");
    fs::write(&path, bytes).unwrap();
    assert_has(open(&path).load().await.unwrap_err(), "unknown model architecture: 'zebra'");
}

/// llama.cpp would end this process on many of these, if they reached it.
#[tokio::test]
async fn a_model_file_that_lies_gets_an_error_or_runs() {
    let tiny = Tiny::new();
    let sound = fs::read(tiny.convert(Quant::Q8_0).await).unwrap();
    let position = |text: &[u8]| sound.windows(text.len()).position(|window| window == text).unwrap();
    let (settings, tensors) = (0..position(b"tokenizer.ggml.merges") + 64, position(b"token_embd.weight"));
    let token_ids = position(b"tokenizer.ggml.bos_token_id")..position(b"tokenizer.ggml.tokens") + 64;
    let (mut random, mut refused) = (fastrand::Rng::with_seed(7), 0);
    for round in 0..150 {
        let mut bytes = sound.clone();
        let offset = random.usize([settings.clone(), token_ids.clone(), tensors..tensors + 1200][round % 3].clone());
        bytes[offset] = random.choice([0, 1, 2, 3, 8, 0x7f, 0xff]).unwrap();
        bytes.truncate(if round % 10 == 0 { random.usize(..sound.len()) } else { sound.len() });
        let path = tiny.folder.path().join(format!("{round}.gguf"));
        fs::write(&path, bytes).unwrap();
        for engine in ENGINES {
            refused += match LocalModel::open(&path) {
                Ok(model) => usize::from(few_tokens(model.engine(engine).threads(1)).await.is_err()),
                Err(_) => 1,
            };
        }
        fs::remove_file(path).unwrap();
    }
    assert!((100..300).contains(&refused), "{refused}");
}

#[test]
fn the_starter_model_is_described() {
    let info = Models::new("unused").info(STARTER.to_str().unwrap()).unwrap();
    assert_eq!(
        (info.architecture.as_str(), info.parameters, info.context, info.vocabulary),
        ("llama", 134_515_008, 8192, 49152)
    );
}
