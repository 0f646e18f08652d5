//! What sentence-transformers keeps beside an encoder's weights, as GGUF metadata.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::{encoder_tokenizer, read_json, require_json};
use crate::ModelsError;
use crate::architectures::{Description, key_of};
use crate::gguf::Metadata;

const MODULES: &str = "modules.json";
const POOLING: &str = "1_Pooling/config.json";
const TRANSFORMER: &str = "sentence_bert_config.json";
const PROMPTS: &str = "config_sentence_transformers.json";
pub(crate) const SOURCE_FILES: [&str; 4] = [MODULES, POOLING, TRANSFORMER, PROMPTS];

#[derive(Deserialize)]
struct Module {
    #[serde(rename = "type")]
    class: String,
    path: String,
}

/// The pooling, the length that texts are cut to, and the tokenizer.
pub(super) fn metadata(source: &Path, model: &Description) -> Result<Vec<(String, Metadata)>, ModelsError> {
    let optional = |name: &str| read_json::<Value>(&source.join(name)).map(Option::unwrap_or_default);
    let pooling = pooling(source)?;
    if let Some(name) = optional(PROMPTS)?["default_prompt_name"].as_str() {
        let problem = format!("it puts its prompt {name:?} before each text, which a GGUF file cannot say");
        return Err(ModelsError::bad_file(&source.join(PROMPTS), problem));
    }
    let (transformer, settings) = (optional(TRANSFORMER)?, optional("tokenizer_config.json")?);
    let length = transformer["max_seq_length"].as_u64().or(settings["model_max_length"].as_u64());
    let length = length.unwrap_or(u64::MAX).min(model.context as u64) as u32;
    let lowers_case = transformer["do_lower_case"] == true;
    let own = [("pooling_type", pooling), ("max_sequence_length", length)];
    let own = own.map(|(name, value)| (key_of(model.table.name, name), Metadata::U32(value)));
    let tokenizer = encoder_tokenizer::entries(source, model.vocabulary, &settings, lowers_case)?;
    Ok(own
        .into_iter()
        .chain(tokenizer.into_iter().map(|(key, value)| (format!("tokenizer.ggml.{key}"), value)))
        .collect())
}

/// ggml's number for it. A bare encoder is pooled by the mean, as sentence-transformers would.
fn pooling(source: &Path) -> Result<u32, ModelsError> {
    let Some(modules) = read_json::<Vec<Module>>(&source.join(MODULES))? else { return Ok(1) };
    let found: Vec<_> =
        modules.iter().map(|module| (module.class.rsplit('.').next().unwrap_or_default(), &*module.path)).collect();
    if !matches!(found[..], [("Transformer", ""), ("Pooling", "1_Pooling"), ref rest @ ..]
        if rest.iter().all(|(class, _)| *class == "Normalize"))
    {
        let classes: Vec<_> = found.iter().map(|(class, _)| *class).collect();
        let problem =
            format!("its modules {classes:?} cannot be converted; a Transformer, Pooling and Normalize can be");
        return Err(ModelsError::bad_file(&source.join(MODULES), problem));
    }
    let settings: serde_json::Map<String, Value> = require_json(source, POOLING)?;
    let flagged =
        settings.iter().filter(|(_, on)| **on == true).filter_map(|(key, _)| key.strip_prefix("pooling_mode_"));
    let named =
        settings.get("pooling_mode").map(|modes| modes.as_array().map_or(std::slice::from_ref(modes), |all| all));
    let modes: Vec<_> = flagged.chain(named.into_iter().flatten().filter_map(Value::as_str)).collect();
    match modes[..] {
        // Whatever the sum is divided by, it has the same direction.
        ["mean_tokens" | "mean" | "mean_sqrt_len_tokens"] => Ok(1),
        ["cls_token" | "cls"] => Ok(2),
        _ => Err(ModelsError::bad_file(
            &source.join(POOLING),
            format!("the pooling {modes:?} cannot be converted; that by the mean or by the first token can be"),
        )),
    }
}
