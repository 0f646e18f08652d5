//! WordPiece and Unigram, against the `tokenizers` library on the models' own files.

use agentlib_models::architectures::Table;
use agentlib_models::gguf::{Gguf, Metadata, TensorType};
use agentlib_models::synthetic::{Mix, Synthetic};
use fastrand::Rng;
use tokenizers::Tokenizer;

use super::*;
use crate::support::models::patched;

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "the", "The", "HELLO", "don't", "unaffable", "naïve", "José", "Straße", "ẞ", "e\u{301}", "E\u{301}\u{323}", "\u{301}", "İstanbul",
    "ǅ", "ΟΔΟΣ", "Привет", "й", "שָׁלוֹם", "مرحبًا", "ﷺ", "नमस्ते", "क़", "สวัสดี", "น้ำ", "你好世界", "𠀀", "豈", "こんにちは", "ｶﾞ", "が",
    "か\u{3099}", "한국어", "\u{1112}\u{1161}\u{11ab}", "ქართული", "አማርኛ", "Vie\u{323}\u{302}t", "😀", "👩‍👩‍👧‍👦", "🇳🇴", "❤️", "👍🏽", "0", "2026",
    "3.14", "١٢٣", "½", "Ⅷ", "²", "１２", "Ａ\u{301}", "ﬁ", "™", "…", "≠", "\u{1fef}", "´", " ", " ", " ", " ", "  ", "\t", "\n", "\r\n", "\u{a0}",
    "\u{3000}", "\u{2028}", "\u{85}", "\u{b}", "\u{200b}", "\u{200d}", "\u{ad}", "\u{feff}", "\u{fffd}", "\0", "\u{1b}", "\u{7f}", "\u{e000}",
    "\u{10ffff}", ".", ",", "¿", "«", "—", "。", "{\"a\": [1]}", "_", "$", "€", "+", "#", "##", "##ing", "▁", "▁the",
];

async fn assert_same_ids(embedder: &Embedder, tokenizer: &Path) {
    let mut theirs = Tokenizer::from_file(tokenizer).unwrap();
    theirs.with_padding(None).with_truncation(None).unwrap();
    let mut random = Rng::with_seed(3);
    let mixed = (0..2500).map(|round| {
        let part = |random: &mut Rng| match round % 5 {
            0 => char::from_u32(random.u32(..0x3400)).into_iter().collect(),
            _ => random.choice(FRAGMENTS).unwrap().to_string(),
        };
        (0..random.usize(..10)).map(|_| part(&mut random)).collect()
    });
    let long =
        [99, 100, 101, 500].into_iter().flat_map(|length| ["a", "é", "ж", "𐐀"].map(|letter| letter.repeat(length)));
    for text in mixed.chain(long).chain(include_str!("../../../README.md").lines().map(String::from)) {
        let mut expected = theirs.encode(text.trim(), true).unwrap().get_ids().to_vec();
        let count = expected.len();
        expected.drain((embedder.max_tokens() - 1).min(count - 1)..count - 1);
        assert_eq!(embedder.tokens(&text).await.unwrap(), expected, "{text:?}");
        assert_eq!(embedder.count_tokens(&text).await.unwrap(), count, "{text:?}");
    }
}

#[tokio::test]
async fn wordpiece_gives_the_ids_of_the_tokenizers_library() {
    assert_same_ids(&open(&ENGLISH), &ENGLISH.with_file_name("tokenizer.json")).await;
}

#[tokio::test]
async fn so_does_unigram() {
    assert_same_ids(&open(&MULTILINGUAL), &MULTILINGUAL.with_file_name("tokenizer.json")).await;
}

#[tokio::test]
async fn so_does_wordpiece_that_keeps_the_case_or_the_accents() {
    for (lowercase, strip_accents) in [(false, json!(null)), (false, json!(true)), (true, json!(false))] {
        let source = Source::new();
        source.edit("tokenizer.json", |tokenizer| {
            let normalizer = &mut tokenizer["normalizer"];
            (normalizer["lowercase"], normalizer["strip_accents"]) = (lowercase.into(), strip_accents.clone());
            let vocabulary = tokenizer["model"]["vocab"].as_object_mut().unwrap();
            for (number, name) in
                ["A", "The", "H", "##E", "##LLO", "Jos", "##é", "é", "##\u{301}", "▁", "##▁"].iter().enumerate()
            {
                let id = vocabulary.remove(&format!("[unused{number}]")).unwrap();
                vocabulary.insert(name.to_string(), id);
            }
        });
        source.edit("tokenizer_config.json", |settings| settings["do_lower_case"] = lowercase.into());
        let path = source.convert().await.unwrap();
        assert_same_ids(&open(&path), &source.file("tokenizer.json")).await;

        // Most published files are older than these two keys.
        if strip_accents.is_null() {
            let bytes = patched(&fs::read(&path).unwrap(), b"normalizer.lowercase", b"x");
            fs::write(&path, patched(&bytes, b"normalizer.strip_accents", b"x")).unwrap();
            assert_same_ids(&open(&path), &source.file("tokenizer.json")).await;
        }
    }
}

#[tokio::test]
async fn the_name_of_a_special_token_stays_text() {
    for (path, special) in [(&ENGLISH, [0, 100, 101, 102, 103]), (&MULTILINGUAL, [0, 1, 2, 3, 250_001])] {
        let tokens =
            open(path).tokens("[CLS] [SEP][MASK] [PAD] [UNK] <s></s> <mask> <pad> <unk> [PAD250010]").await.unwrap();
        assert!(
            tokens[1..tokens.len() - 1].iter().all(|token| !special.contains(token) && *token < 250_002),
            "{tokens:?}"
        );
    }
}

#[tokio::test]
async fn a_damaged_charsmap_gives_an_error_or_other_tokens() {
    let charsmap: Vec<u8> =
        Gguf::open(&MULTILINGUAL).unwrap().bytes("tokenizer.ggml.precompiled_charsmap").unwrap().into();
    let (file, text, mut random) = (tempfile::NamedTempFile::new().unwrap(), FRAGMENTS.concat(), Rng::with_seed(4));
    let mut refusals = 0;
    for round in 0..12 {
        let mut damaged = charsmap.clone();
        match round {
            0 => damaged.truncate(3),
            1 => damaged[..4].fill(0xff),
            _ => (0..20_000).for_each(|_| damaged[random.usize(4..170_000)] = random.u8(..)),
        }
        let keys = [("model", Metadata::String("t5".into())), ("precompiled_charsmap", Metadata::Bytes(damaged))];
        let overrides = keys.map(|(key, value)| (format!("tokenizer.ggml.{key}"), value)).into();
        let bert = Synthetic::published(Table::named("bert").unwrap());
        let tiny =
            Synthetic { layers: 1, width: 32, hidden: 32, heads: 1, kv_heads: 1, vocabulary: 300, overrides, ..bert };
        tiny.write(Mix::All(TensorType::Q8_0), file.path()).unwrap();
        match open(file.path()).embed([&text]).await {
            Ok(embeddings) => assert_eq!(embeddings[0].vector().len(), 32),
            Err(error) => {
                assert_has(error, "its charsmap is damaged");
                refusals += 1;
            }
        }
    }
    assert_eq!(refusals, 2);
}
