//! The factors that a conversion folds into a model leave its function as it was.

use std::fs;

use agentlib::models::{Packing, Quant};
use agentlib::{Value, json};
use half::bf16;

use super::*;
use crate::support::models::{ENGINES, Tiny};

/// Multiplies a few channels by 64 where they are made, and divides the columns that read them.
fn make_loud(source: &Path, is_tied: bool) {
    let path = source.join("model.safetensors");
    let mut bytes = fs::read(&path).unwrap();
    let start = 8 + usize::from_le_bytes(bytes[..8].try_into().unwrap());
    let header: Value = serde_json::from_slice(&bytes[8..start]).unwrap();
    for (name, tensor) in header.as_object().unwrap() {
        let is = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let number = |value: &Value| value.as_u64().unwrap_or(1) as usize;
        let (width, [from, to]) = (number(&tensor["shape"][1]), [0, 1].map(|end| number(&tensor["data_offsets"][end])));
        let makes = is(&["layernorm", "v_proj", "up_proj"]) || (is(&["model.norm"]) && !is_tied);
        let read: &[usize] = match () {
            _ if !is(&["proj.weight", "lm_head"]) => &[],
            // Two heads of 16 attend to each head of values.
            _ if is(&["o_proj"]) => &[3, 16 + 3, 32 + 5, 48 + 5],
            _ => &[3, 21],
        };
        for (at, value) in bytes[start + from..start + to].as_chunks_mut().0.iter_mut().enumerate() {
            let up = if makes && [3, 21].contains(&(at / width)) { 64.0 } else { 1.0 };
            let down = if read.contains(&(at % width)) { 64.0 } else { 1.0 };
            *value = bf16::from_f32(bf16::from_le_bytes(*value).to_f32() * up / down).to_le_bytes();
        }
    }
    fs::write(path, bytes).unwrap();
}

#[tokio::test]
async fn a_model_with_loud_channels_gives_the_logits_of_its_f16_in_both_engines() {
    for (class, is_tied) in [("LlamaForCausalLM", false), ("Qwen2ForCausalLM", true), ("Qwen3ForCausalLM", false)] {
        let mut tiny = Tiny::new();
        tiny.config["architectures"] = json!([class]);
        tiny.config["tie_word_embeddings"] = is_tied.into();
        tiny.config["mlp_bias"] = (class == "LlamaForCausalLM").into();
        let source = tiny.write();
        make_loud(&source, is_tied);
        let logits = async |quant| {
            let path = tiny.models().packing(Packing::Off).quant(quant).pull(source.to_str().unwrap()).await.unwrap();
            ENGINES.map(|engine| feed(&mut *open(&*load(engine, &path).unwrap(), 1), &random_tokens(1, 40)))
        };
        let [_, exact] = logits(Quant::F16).await;
        for found in logits(Quant::Q8_0).await {
            assert!(distance(&found, &exact) < 0.12, "{class} {}", distance(&found, &exact));
        }
    }
}
