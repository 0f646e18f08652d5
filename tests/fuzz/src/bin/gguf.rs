//! Any file is opened or refused, and all that an opened one offers lies within it.

#![no_main]

use agentlib_models::gguf::{Gguf, GgufWriter, Metadata, TensorType};

// A few mutations start afresh from a sound file, so this needs no seeds.
libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    match seed.is_multiple_of(256).then(|| sound_file(seed as usize / 256)).filter(|file| file.len() <= max_size) {
        Some(file) => {
            data[..file.len()].copy_from_slice(&file);
            file.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = std::env::temp_dir().join("model.gguf");
    std::fs::write(&path, bytes).unwrap();
    let Ok(gguf) = Gguf::open(&path) else { return };
    gguf.fingerprint();
    assert!(gguf.strings("tokenizer.ggml.tokens").unwrap().count() as u64 == gguf.info().vocabulary);
    gguf.floats("tokenizer.ggml.scores").into_iter().flatten().for_each(drop);
    for tensor in gguf.tensors() {
        assert_eq!(Some(gguf.data(tensor).len()), tensor.kind.size_of(&tensor.shape));
    }
});

fn sound_file(choice: usize) -> Vec<u8> {
    let architecture = ["llama", "qwen35", "lfm2", "gemma4"][choice % 4];
    let (tokenizer, tokens): (_, Vec<String>) = match choice / 4 % 4 {
        0 => ("llama", (0..=255).map(|byte| format!("<0x{byte:02X}>")).collect()),
        _ => ("gpt2", vec!["a".into(), "b".into(), "ab".into()]),
    };
    let (size, kind) = (tokens.len(), if tokenizer == "llama" { 6 } else { 1 });
    let numbers = [
        ("block_count", 4),
        ("context_length", 64),
        ("embedding_length", 4),
        ("feed_forward_length", 4),
        ("attention.head_count", 2),
        ("attention.head_count_kv", 1),
        ("attention.key_length", 2),
        ("attention.shared_kv_layers", 1),
        ("attention.sliding_window", 8),
        ("embedding_length_per_layer_input", 2),
        ("ssm.group_count", 1),
        ("ssm.conv_kernel", 4),
        ("rope.dimension_count", 2),
        ("expert_count", 2),
        ("expert_used_count", 1),
        ("ssm.inner_size", 4),
        ("ssm.state_size", 2),
        ("ssm.time_step_rank", 2),
    ];
    let settings = numbers.into_iter().map(|(name, number)| (name, Metadata::U32(number))).chain([
        ("rope.freq_base", Metadata::F32(1e4)),
        ("attention.layer_norm_rms_epsilon", Metadata::F32(1e-6)),
        ("rope.dimension_sections", Metadata::I32s(vec![1, 0, 0, 0])),
        ("rope.scaling.type", Metadata::String("yarn".into())),
        ("attention.sliding_window_pattern", Metadata::Bools(vec![true, true, false, false])),
    ]);
    let others = [
        ("general.architecture", Metadata::String(architecture.into())),
        ("general.alignment", Metadata::U32(32)),
        ("tokenizer.ggml.model", Metadata::String(tokenizer.into())),
        ("tokenizer.ggml.tokens", Metadata::Strings(tokens)),
        ("tokenizer.ggml.token_type", Metadata::I32s(vec![kind; size])),
        ("tokenizer.ggml.scores", Metadata::F32s(vec![0.0; size])),
        ("tokenizer.ggml.merges", Metadata::Strings(vec!["a b".into()])),
        ("tokenizer.ggml.eos_token_id", Metadata::U32(1)),
    ];
    let settings = settings.map(|(name, value)| (format!("{architecture}.{name}"), value));
    let metadata: Vec<_> = settings.chain(others.map(|(key, value)| (key.to_owned(), value))).collect();
    let tensors: [(&str, &[usize], TensorType); 2] =
        [("token_embd.weight", &[2, size], TensorType::F16), ("output.weight", &[32, 1], TensorType::Q8_0)];

    let mut file = Vec::new();
    let mut writer = GgufWriter::new(&mut file, &metadata, &tensors).unwrap();
    for (_, shape, kind) in tensors {
        writer.write(&vec![0; kind.size_of(shape).unwrap()]).and_then(|()| writer.end_tensor()).unwrap();
    }
    file
}
