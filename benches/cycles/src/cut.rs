//! Cuts a model down to files of a layer or two, whose traces add up to that of the whole.
//!
//! Layers of one kind run the same instructions. One costs what a file of it and the last layer costs more than a
//! file of the last alone, which is apart because engines skip most of it for tokens without logits.

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use agentlib_models::architectures::Description;
use agentlib_models::gguf::{Gguf, GgufWriter, Metadata, TensorInfo};

use crate::Result;

/// The output layer cancels out of a difference, so there it is small and quick.
const SMALL_VOCABULARY: usize = 1024;
const MOST_LAYERS: usize = 1024;

/// A file, and how many times its trace counts.
pub(crate) type Part = (PathBuf, f64);

/// None if the layers do not stay what they are when they are moved, as where a window goes by a layer's number.
pub(crate) fn cut(gguf: &Gguf, folder: &Path) -> Result<Option<Vec<Part>>> {
    let Some(model) = gguf.description().filter(|model| model.layer_embedding + model.spare_layers == 0) else {
        return Ok(None);
    };
    let last = model.layers.len() - 1;
    let mut kinds = Vec::<(usize, f64)>::new();
    for layer in 0..last {
        match kinds.iter_mut().find(|(known, _)| kind_of(gguf, *known) == kind_of(gguf, layer)) {
            Some((_, count)) => *count += 1.0,
            None => kinds.push((layer, 1.0)),
        }
    }
    let small = SMALL_VOCABULARY.min(model.vocabulary);
    let ends = [(vec![last], model.vocabulary, 1.0), (vec![last], small, -(last as f64))];
    let plans = ends.into_iter().chain(kinds.into_iter().map(|(layer, count)| (vec![layer, last], small, count)));

    let mut parts = Vec::new();
    for (layers, vocabulary, weight) in plans {
        let path = folder.join(format!("{}.gguf", parts.len()));
        write(gguf, model, &layers, vocabulary, &path)?;
        let is_faithful = |part: Gguf| {
            layers.iter().enumerate().all(|(moved, layer)| kind_of(&part, moved) == kind_of(gguf, *layer))
                && part.description().is_some_and(|part| part.beyond.is_none())
        };
        if !Gguf::open(&path).is_ok_and(is_faithful) {
            return Ok(None);
        }
        parts.push((path, weight));
    }
    Ok(Some(parts))
}

/// A layer's settings, and its tensors' names, shapes and types.
fn kind_of(gguf: &Gguf, layer: usize) -> String {
    let settings = gguf.description().and_then(|model| model.layers.get(layer));
    let tensors = tensors_of(gguf, layer).map(|(name, tensor)| (name, &tensor.shape, tensor.kind.name));
    format!("{settings:?} {:?}", tensors.collect::<Vec<_>>())
}

fn tensors_of(gguf: &Gguf, layer: usize) -> impl Iterator<Item = (&str, &TensorInfo)> {
    let prefix = format!("blk.{layer}.");
    gguf.tensors().iter().filter_map(move |tensor| Some((tensor.name.strip_prefix(&prefix)?, tensor)))
}

fn write(gguf: &Gguf, model: &Description, layers: &[usize], vocabulary: usize, path: &Path) -> Result {
    let mut tensors = Vec::new();
    for tensor in gguf.tensors().iter().filter(|tensor| !tensor.name.starts_with("blk.")) {
        let (mut shape, mut data) = (tensor.shape.clone(), gguf.data(tensor));
        if let Some(rows) = shape.last_mut().filter(|rows| **rows == model.vocabulary) {
            (data, *rows) = (&data[..data.len() / *rows * vocabulary], vocabulary);
        }
        tensors.push((tensor.name.clone(), shape, tensor.kind, data));
    }
    for (moved, layer) in layers.iter().enumerate() {
        tensors.extend(tensors_of(gguf, *layer).map(|(name, tensor)| {
            (format!("blk.{moved}.{name}"), tensor.shape.clone(), tensor.kind, gguf.data(tensor))
        }));
    }
    let listed: Vec<_> = tensors.iter().map(|(name, shape, kind, _)| (&**name, &**shape, *kind)).collect();
    let metadata = metadata(gguf, model.layers.len(), layers, vocabulary);
    let mut writer = GgufWriter::new(BufWriter::new(File::create(path)?), &metadata, &listed)?;
    for (.., data) in &tensors {
        writer.write(data)?;
        writer.end_tensor()?;
    }
    Ok(writer.finish()?)
}

/// The architecture's settings for these layers, and a vocabulary of numbers, since no guest reads text.
fn metadata(gguf: &Gguf, all: usize, layers: &[usize], vocabulary: usize) -> Vec<(String, Metadata)> {
    let mut entries = vec![
        ("general.architecture".into(), Metadata::String(gguf.architecture().into())),
        ("tokenizer.ggml.model".into(), Metadata::String("numbers".into())),
        ("tokenizer.ggml.tokens".into(), Metadata::Strings((0..vocabulary).map(|token| token.to_string()).collect())),
    ];
    let prefix = format!("{}.", gguf.architecture());
    for (key, value) in gguf.small_metadata(MOST_LAYERS) {
        let Some(name) = key.strip_prefix(&prefix) else { continue };
        let value = match (name, value) {
            ("block_count", _) => Metadata::U32(layers.len() as u32),
            ("vocab_size", _) => Metadata::U32(vocabulary as u32),
            (_, Metadata::I32s(each)) if each.len() == all => {
                Metadata::I32s(layers.iter().map(|at| each[*at]).collect())
            }
            (_, Metadata::Bools(each)) if each.len() == all => {
                Metadata::Bools(layers.iter().map(|at| each[*at]).collect())
            }
            (_, value) => value,
        };
        entries.push((key, value));
    }
    entries
}
