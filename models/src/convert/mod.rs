//! Converts a model from safetensors to GGUF, a few rows at a time.

mod config;
mod encoder;
mod encoder_tokenizer;
mod quant;
mod tokenizer;
mod weights;

use std::fs::{self, File};
use std::io::{BufWriter, ErrorKind};
use std::path::Path;

use agentlib_core::vfs::text;
use config::Config;
pub(crate) use encoder::SOURCE_FILES as ENCODER_FILES;
pub use quant::Quant;
use serde::de::DeserializeOwned;
use weights::Weight;

use crate::architectures::tensors::ROPE_DIVISORS;
use crate::error::AtPath;
use crate::gguf::{Gguf, GgufWriter, Metadata, TensorType};
use crate::job::{Job, check_length, check_space, land};
use crate::limits::Demand;
use crate::{ModelsError, Stage};

/// About this many values are in memory at once.
const CHUNK_VALUES: usize = 1 << 18;
const MAX_JSON_BYTES: u64 = 256 << 20;
/// A tokenizer's many short strings take up to so many times their bytes while they are converted.
const JSON_GROWTH: u64 = 24;

/// Whether a conversion reads the file of this name.
pub(crate) fn is_source_file(name: &str) -> bool {
    let described =
        ["config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja"];
    described.contains(&name)
        || ENCODER_FILES.contains(&name)
        || (name.starts_with("model") && name.ends_with(".safetensors") && !name.contains('/'))
}

/// Fails if the file of this `name` shows that the model in `source` cannot be converted, whatever its weights are.
#[cfg(feature = "download")]
pub(crate) fn check_source_file(source: &Path, name: &str) -> Result<(), ModelsError> {
    match name {
        "config.json" => Config::read(source).map(drop),
        "tokenizer.json" => text_metadata(source, &Config::read(source)?).map(drop),
        _ => Ok(()),
    }
}

/// Writes the model in the folder `source` to `path`.
pub(crate) fn convert(source: &Path, name: &str, path: &Path, quant: Quant, job: &Job) -> Result<(), ModelsError> {
    let config = Config::read(source)?;
    let mut metadata = config.metadata.clone();
    metadata.extend([
        ("general.name".into(), Metadata::String(name.into())),
        ("general.file_type".into(), Metadata::U32(quant.file_type())),
        ("general.quantization_version".into(), Metadata::U32(2)),
    ]);
    metadata.extend(text_metadata(source, &config)?);
    let (weights, rope) = (weights::find(source, &config, quant)?, &config.rope_divisors);

    let bytes: u64 = weights.iter().map(Weight::size).sum();
    check_space(path.parent().unwrap_or(path), bytes)?;
    // The header holds less than the tokenizer's file and the tensors' names.
    let tokenizer_bytes = source.join("tokenizer.json").metadata().map_or(0, |file| file.len());
    check_length(path, bytes + 2 * tokenizer_bytes + (1 << 20))?;
    let part = path.with_extension("gguf.part");
    let file = File::create(&part).at(&part)?;
    let converted = write(&file, &part, &metadata, &weights, rope, job).and_then(|()| match Gguf::open(&part) {
        Err(ModelsError::BadFile { problem, .. }) => Err(ModelsError::bad_file(source, problem)),
        checked => checked.and_then(|_| land(&file, &part, path)),
    });
    if converted.is_err() {
        // The first error is the one to report.
        fs::remove_file(&part).ok();
    }
    converted
}

fn write(
    file: &File,
    path: &Path,
    metadata: &[(String, Metadata)],
    weights: &[Weight],
    rope: &[f32],
    job: &Job,
) -> Result<(), ModelsError> {
    let rope_shape = [rope.len()];
    let mut tensors: Vec<_> =
        weights.iter().map(|weight| (weight.name.as_str(), weight.shape.as_slice(), weight.kind)).collect();
    tensors.extend((!rope.is_empty()).then_some((ROPE_DIVISORS.name, &rope_shape[..], TensorType::F32)));
    let mut writer = GgufWriter::new(BufWriter::new(file), metadata, &tensors).at(path)?;

    let (mut done, total) = (0, weights.iter().map(Weight::size).sum());
    let mut bytes = Vec::new();
    for weight in weights {
        weight.read_chunks(CHUNK_VALUES, |values| {
            quant::encode(values, weight.kind, &mut bytes);
            writer.write(&bytes).at(path)?;
            done += bytes.len() as u64;
            job.report(Stage::Convert, done, total)
        })?;
        writer.end_tensor().at(path)?;
    }
    quant::encode(rope, TensorType::F32, &mut bytes);
    writer.write(&bytes).and_then(|()| writer.end_tensor()).and_then(|()| writer.finish()).at(path)
}

/// How texts become tokens, and for an encoder how those become one vector.
fn text_metadata(source: &Path, config: &Config) -> Result<Vec<(String, Metadata)>, ModelsError> {
    match config.description.pooling {
        Some(_) => encoder::metadata(source, &config.description),
        None => tokenizer::metadata(source, config.description.vocabulary),
    }
}

/// A text file of the model's, if it is there.
fn read_text(path: &Path) -> Result<Option<String>, ModelsError> {
    match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Ok(metadata) if metadata.len() > MAX_JSON_BYTES => Err(ModelsError::bad_file(path, "it is over 256 MiB")),
        metadata => {
            Demand::data(JSON_GROWTH * metadata.at(path)?.len()).check().map_err(Into::into).at(path)?;
            let bytes = fs::read(path).at(path)?;
            let text = text::from_bytes(&bytes).map_err(|error| ModelsError::bad_file(path, error))?;
            // As in Python, or a template that git checked out on Windows would put `\r` into each prompt.
            Ok(Some(text::with_newlines(text)))
        }
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, ModelsError> {
    read_text(path)?
        .map(|text| serde_json::from_str(&text).map_err(|error| ModelsError::bad_file(path, error)))
        .transpose()
}

fn require_json<T: DeserializeOwned>(source: &Path, name: &str) -> Result<T, ModelsError> {
    read_json(&source.join(name))?
        .ok_or_else(|| ModelsError::bad_file(source, format!("not a safetensors model: it has no {name}")))
}
