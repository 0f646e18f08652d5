//! What makes a well-formed GGUF file a language model that an engine can be trusted with.

use std::collections::HashSet;

use super::parse::Stored;
use super::{Gguf, TensorType};

const MAX_LAYERS: u64 = 512;
const MAX_EXPERTS: u64 = 512;
const BYTE_TOKEN: i32 = 6;

pub(super) fn check(gguf: &Gguf) -> Result<(), String> {
    let architecture = gguf.architecture();
    if architecture.is_empty() {
        return Err("it names no architecture".into());
    }
    if gguf.integer("split.count").is_some_and(|count| count > 1) {
        return Err("it is one part of a split model; join the parts with llama-gguf-split --merge".into());
    }
    check_shape(gguf)
        .and_then(|()| check_vocabulary(gguf))
        .map_err(|problem| format!("not a usable language model of the architecture {architecture:?}: {problem}"))
}

fn check_shape(gguf: &Gguf) -> Result<(), String> {
    let key = |name: &str| format!("{}.{name}", gguf.architecture());
    let require =
        |sound: bool, name: &str| if sound { Ok(()) } else { Err(format!("{} is missing or impossible", key(name))) };
    let layers = gguf.setting("block_count").unwrap_or(0);
    require((1..=MAX_LAYERS).contains(&layers), "block_count")?;
    require(gguf.setting("nextn_predict_layers").is_none_or(|extra| extra < layers), "nextn_predict_layers")?;
    require(gguf.setting("context_length").is_some_and(|context| context > 0), "context_length")?;
    let width = gguf.setting("embedding_length").unwrap_or(0);
    require(width > 0, "embedding_length")?;

    let (experts, used) = (gguf.setting("expert_count").unwrap_or(0), gguf.setting("expert_used_count").unwrap_or(0));
    require(experts <= MAX_EXPERTS && used <= experts && (experts == 0) == (used == 0), "expert_count")?;
    if let (Some(heads @ 1..), Some(shared)) =
        (gguf.setting("attention.head_count"), gguf.setting("attention.head_count_kv"))
    {
        require(shared > 0 && heads.is_multiple_of(shared), "attention.head_count_kv")?;
    }
    let scaling = gguf.string(&key("rope.scaling.type"));
    require(
        scaling.is_none_or(|scaling| ["none", "linear", "yarn", "longrope"].contains(&scaling)),
        "rope.scaling.type",
    )?;
    for name in ["attention.layer_norm_rms_epsilon", "attention.layer_norm_epsilon", "rope.freq_base"] {
        require(gguf.float(&key(name)).is_none_or(|value| value.is_finite() && value >= 0.0), name)?;
    }
    if gguf.architecture() == "granite" {
        require(gguf.float(&key("logit_scale")).is_some_and(|scale| scale > 0.0), "logit_scale")?;
        for name in ["logit_scale", "embedding_scale", "residual_scale", "attention.scale"] {
            require(gguf.float(&key(name)).is_none_or(|scale| scale == 0.0 || (1e-6..1e6).contains(&scale)), name)?;
        }
    }
    if ["llama", "qwen2", "qwen3", "granite"].contains(&gguf.architecture()) {
        let heads = gguf.setting("attention.head_count").unwrap_or(0);
        require(heads > 0, "attention.head_count")?;
        let head = gguf.setting("attention.key_length").unwrap_or(width / heads);
        require(head > 0 && head.is_multiple_of(2), "attention.key_length")?;
        require(gguf.setting("attention.value_length").unwrap_or(width / heads) == head, "attention.value_length")?;
        require(gguf.setting("rope.dimension_count").is_none_or(|rotated| rotated == head), "rope.dimension_count")?;
        let misfit = |tensor: &&super::TensorInfo| {
            tensor.kind == TensorType::I32 || (tensor.shape.len() == 1 && tensor.kind != TensorType::F32)
        };
        if let Some(tensor) = gguf.tensors().iter().find(misfit) {
            return Err(format!("the tensor {:?} cannot be of type {}", tensor.name, tensor.kind.name));
        }
    }
    match gguf.architecture() {
        "qwen35" | "lfm2" | "gemma3" | "gemma4" => misfit_of_layers(gguf).map_or(Ok(()), |name| require(false, name)),
        _ => Ok(()),
    }
}

/// A setting of a hybrid or sliding-window model that llama.cpp does not check against the others.
fn misfit_of_layers(gguf: &Gguf) -> Option<&'static str> {
    let (architecture, setting) = (gguf.architecture(), |name: &str| gguf.setting(name));
    let (width, heads) = (setting("embedding_length")?, setting("attention.head_count"));
    let head = setting("attention.key_length").or_else(|| width.checked_div(heads?));
    let rotates = |name: &str, head: Option<u64>| {
        setting(name).is_none_or(|count| count.is_multiple_of(2) && (2..=head.unwrap_or(count)).contains(&count))
    };
    let product = |a: Option<u64>, b: Option<u64>| a?.checked_mul(b?);
    // A layer without a cache reads one of the last two that have one: a sliding one, or the full one after it.
    let shares_soundly = |shared: u64| {
        let own = setting("block_count")?.checked_sub(shared)?.checked_sub(2)?;
        let pattern = gguf.flags(&format!("{architecture}.attention.sliding_window_pattern"));
        Some(pattern.is_none_or(|pattern| pattern.skip(own as usize).take(2).eq([true, false])))
    };
    let checks = [
        ("rope.dimension_count", rotates("rope.dimension_count", head)),
        ("rope.dimension_count_swa", rotates("rope.dimension_count_swa", setting("attention.key_length_swa").or(head))),
        ("full_attention_interval", setting("full_attention_interval") != Some(0)),
        ("attention.sliding_window_pattern", setting("attention.sliding_window_pattern") != Some(1)),
        (
            "ssm.inner_size",
            setting("ssm.inner_size") == product(setting("ssm.state_size"), setting("ssm.time_step_rank")),
        ),
        ("attention.head_count", architecture != "lfm2" || product(heads, head).is_none_or(|queries| queries == width)),
        (
            "attention.shared_kv_layers",
            setting("attention.shared_kv_layers")
                .is_none_or(|shared| shared == 0 || shares_soundly(shared) == Some(true)),
        ),
    ];
    checks.into_iter().find_map(|(name, sound)| (!sound).then_some(name))
}

fn check_vocabulary(gguf: &Gguf) -> Result<(), String> {
    let model = gguf.string("tokenizer.ggml.model").filter(|model| !["none", "no_vocab"].contains(model));
    let (Some(model), Some(tokens)) = (model, gguf.strings("tokenizer.ggml.tokens")) else {
        return Err("it has no tokenizer".into());
    };
    let size = tokens.len();
    let mut seen = HashSet::with_capacity(size);
    if let Some(token) = tokens.into_iter().find(|token| !token.is_empty() && !seen.insert(*token)) {
        return Err(format!("the token {:?} appears twice", String::from_utf8_lossy(token)));
    }
    if gguf.tensor("token_embd.weight").is_none_or(|embeddings| embeddings.shape.get(1) != Some(&size)) {
        return Err(format!("its embeddings do not match its {size} tokens"));
    }
    for key in ["tokenizer.ggml.token_type", "tokenizer.ggml.scores"] {
        if gguf.metadata.get(key).is_some_and(|value| !matches!(value, Stored::Array { count, .. } if *count == size)) {
            return Err(format!("{key} does not match its {size} tokens"));
        }
    }
    for role in ["bos", "eos", "eot", "eom", "unknown"] {
        let key = format!("tokenizer.ggml.{role}_token_id");
        if gguf.integer(&key).is_some_and(|id| id >= size as u64 && id != u64::from(u32::MAX)) {
            return Err(format!("{key} is not one of its {size} tokens"));
        }
    }

    let kinds = gguf.integers("tokenizer.ggml.token_type").into_iter().flatten();
    let mut byte_tokens =
        gguf.strings("tokenizer.ggml.tokens").into_iter().flatten().zip(kinds).filter(|(_, kind)| *kind == BYTE_TOKEN);
    let has_byte = |byte: u8| seen.contains(format!("<0x{byte:02X}>").as_bytes()) || seen.contains(&[byte][..]);
    match model {
        "llama" if !(0..=255).all(has_byte) => Err("its tokenizer cannot spell every byte".into()),
        "gpt2" if byte_tokens.next().is_some() => Err("its byte-level tokenizer has byte tokens".into()),
        "gpt2" if !gguf.strings("tokenizer.ggml.merges").is_some_and(|mut merges| merges.all(is_merge)) => {
            Err("its tokenizer's merges are missing or malformed".into())
        }
        _ if !byte_tokens.all(|(token, _)| token.len() == 6 && token.starts_with(b"<0x")) => {
            Err("a byte token is malformed".into())
        }
        _ => Ok(()),
    }
}

fn is_merge(merge: &[u8]) -> bool {
    merge.iter().filter(|byte| **byte == b' ').count() == 1 && !merge.contains(&b'\n') && !merge.starts_with(b" ")
}
