//! Embedders: their conversion, tokens and vectors, and `agentlib embed`.

mod cli;
mod conversion;
mod lifetime;
mod token_ids;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use agentlib::models::{CatalogueEntry, DEFAULT_EMBEDDER, Models, ModelsError};
use agentlib::{Embedder, Embedding, Value, json};
use tempfile::TempDir;

use crate::support::assert_has;
use crate::support::models::pulled;

static ENGLISH: LazyLock<PathBuf> = LazyLock::new(|| pulled("minilm-l6"));
static MULTILINGUAL: LazyLock<PathBuf> = LazyLock::new(|| pulled("minilm-multilingual"));

fn open(path: &Path) -> Embedder {
    Embedder::open(path).unwrap().threads(1)
}

async fn embed_one(embedder: &Embedder, text: &str) -> Embedding {
    embedder.embed([text]).await.unwrap().remove(0)
}

/// Links the file into a folder of models, as the catalogue's model of that name.
fn install(models: &Path, name: &str, file: &Path) {
    let folder = models.join(CatalogueEntry::named(name).unwrap().repository);
    fs::create_dir_all(&folder).unwrap();
    std::os::unix::fs::symlink(file.canonicalize().unwrap(), folder.join(file.file_name().unwrap())).unwrap();
}

/// A sentence-transformers folder with one layer of random weights, and the English MiniLM's other files.
struct Source(TempDir);

impl Source {
    fn new() -> Self {
        let source = Self(tempfile::tempdir().unwrap());
        fs::create_dir_all(source.file("1_Pooling")).unwrap();
        for name in Self::SETTINGS {
            fs::copy(ENGLISH.with_file_name(name), source.file(name)).unwrap();
        }
        let sizes =
            json!({"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 1, "num_hidden_layers": 1});
        source.edit("config.json", |config| config.as_object_mut().unwrap().extend(sizes.as_object().unwrap().clone()));
        source.write_weights(1);
        source
    }

    const SETTINGS: [&str; 7] = [
        "config.json",
        "modules.json",
        "1_Pooling/config.json",
        "sentence_bert_config.json",
        "config_sentence_transformers.json",
        "tokenizer_config.json",
        "tokenizer.json",
    ];

    fn file(&self, name: &str) -> PathBuf {
        self.0.path().join("source").join(name)
    }

    fn edit(&self, name: &str, change: impl FnOnce(&mut Value)) {
        let mut value = serde_json::from_slice(&fs::read(self.file(name)).unwrap()).unwrap();
        change(&mut value);
        fs::write(self.file(name), value.to_string()).unwrap();
    }

    fn write_weights(&self, seed: u64) {
        let tables = [("word", 30_522), ("position", 512), ("token_type", 2)];
        let mut tensors: Vec<_> =
            tables.map(|(name, rows)| (format!("embeddings.{name}_embeddings.weight"), vec![rows, 32])).into();
        let parts = "attention.self.query attention.self.key attention.self.value attention.output.dense \
            attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm";
        for part in
            parts.split(' ').map(|part| format!("encoder.layer.0.{part}")).chain(["embeddings.LayerNorm".into()])
        {
            let shape = if part.ends_with("Norm") { vec![32] } else { vec![32, 32] };
            tensors.extend([(format!("{part}.weight"), shape), (format!("{part}.bias"), vec![32])]);
        }
        let (mut header, mut data, mut random) = (json!({}), Vec::new(), fastrand::Rng::with_seed(seed));
        for (name, shape) in tensors {
            let start = data.len();
            data.extend((0..shape.iter().product()).flat_map(|_| (random.f32() - 0.5).to_le_bytes()));
            header[name] = json!({"dtype": "F32", "shape": shape, "data_offsets": [start, data.len()]});
        }
        let header = header.to_string();
        let bytes = [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat();
        fs::write(self.file("model.safetensors"), bytes).unwrap();
    }

    async fn convert(&self) -> Result<PathBuf, ModelsError> {
        Models::new(self.0.path().join("models")).pull(self.file("").to_str().unwrap()).await
    }

    async fn embedder(&self) -> Embedder {
        open(&self.convert().await.unwrap())
    }
}

/// `tests/sdk/embedding_reference.py` computed the reference, with transformers in F32.
#[tokio::test]
async fn the_catalogues_embedders_agree_with_transformers_at_8_bits() {
    let cases: Vec<Value> = serde_json::from_str(include_str!("reference.json")).unwrap();
    let text = |case: &Value| case["text"].as_str().unwrap().repeat(case["times"].as_u64().unwrap() as usize);
    for (name, width, max_tokens) in
        [("minilm-l6", 384, 256), ("minilm-multilingual", 384, 128), ("mpnet-base", 768, 384)]
    {
        let embedder = open(&pulled(name));
        assert_eq!((embedder.dimensions(), embedder.max_tokens()), (width, max_tokens));
        let embeddings = embedder.embed(cases.iter().map(text)).await.unwrap();
        assert_eq!(embeddings.len(), cases.len());
        for (embedding, case) in embeddings.iter().zip(&cases) {
            let expected: Vec<f32> = serde_json::from_value(case[name].clone()).unwrap();
            let length = expected.iter().map(|value| value * value).sum::<f32>().sqrt();
            let cosine = embedding.vector().iter().zip(&expected).map(|(a, b)| a * b).sum::<f32>() / length;
            eprintln!("{name}: {cosine} for {}", case["text"]);
            assert!(cosine >= 0.995 && (embedding.similarity(embedding) - 1.0).abs() < 1e-5);
            assert_eq!(embedding.is_cut(), embedder.count_tokens(&text(case)).await.unwrap() > max_tokens);
        }
        assert!(embeddings.last().unwrap().is_cut());
    }
}

#[tokio::test]
async fn the_default_finds_a_note_from_a_question_in_another_language() {
    let embedder = agentlib::local_embedder(DEFAULT_EMBEDDER).await.unwrap().threads(1);
    let notes = ["The tyres need air", "Call the dentist on Monday", "Buy milk and eggs"];
    let notes = embedder.embed(notes).await.unwrap();
    for (expected, question) in
        ["Was ist mit dem Auto?", "Quand voir le médecin ?", "要买什么吃的？"].iter().enumerate()
    {
        let question = embed_one(&embedder, question).await;
        let best = (0..3).max_by(|a, b| notes[*a].similarity(&question).total_cmp(&notes[*b].similarity(&question)));
        assert_eq!(best, Some(expected));
    }
}

#[tokio::test]
async fn a_vector_is_the_same_alone_among_others_and_on_more_threads() {
    let (source, mut random) = (Source::new(), fastrand::Rng::with_seed(2));
    let texts: Vec<_> =
        (0..300).map(|number| format!("{number} {}", "word ".repeat(random.usize(..9).pow(3)))).collect();
    let embedder = source.embedder().await;
    let together = source.embedder().await.threads(3).embed(&texts).await.unwrap();
    assert_eq!(together.len(), texts.len());
    for (text, expected) in texts.iter().zip(&together) {
        assert_eq!(&embed_one(&embedder, text).await, expected);
    }
    assert_eq!(embedder.embed([""; 0]).await.unwrap(), []);
}

#[tokio::test]
async fn a_text_is_cut_just_past_the_limit_however_long_it_is() {
    let source = Source::new();
    let embedder = source.embedder().await;
    let words = |count: usize| "word ".repeat(count);
    let [fits, over, huge] = &embedder.embed([254, 255, 5_000_000].map(words)).await.unwrap()[..] else { panic!() };
    assert_eq!([fits, over, huge].map(Embedding::is_cut), [false, true, true]);
    assert_eq!([over.vector(), huge.vector()], [fits.vector(); 2]);
    assert_eq!(embedder.count_tokens(&words(1000)).await.unwrap(), 1002);
    // One run of letters, without a blank to stop at.
    assert!(embed_one(&open(&MULTILINGUAL), &"天气很好".repeat(2_000_000)).await.is_cut());
}

#[test]
fn a_chat_model_is_no_embedder_and_an_embedder_no_chat_model() {
    assert_has(Embedder::open(&*crate::support::models::STARTER).unwrap_err(), "it is a chat model, and cannot embed");
    assert_has(agentlib::LocalModel::open(&*ENGLISH).unwrap_err(), "it is an embedder, and cannot chat");
}
