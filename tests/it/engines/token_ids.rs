//! The candle engine's tokenizer, against llama.cpp's.

use agentlib_models::gguf::{Metadata, TensorType};
use fastrand::Rng;

use super::*;
use crate::support::models::{GRANITE, STARTER};

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "the", "The", "HELLO", "don't", "I'LL", "we've", "'s", "'", "naïve", "Straße", "e\u{301}", "İstanbul", "ǅ",
    "Привет", "Ελλάδα", "שלום", "مرحبا", "नमस्ते", "สวัสดี", "你好世界", "こんにちは", "한국어", "ქართული", "አማርኛ",
    "😀", "👩‍👩‍👧‍👦", "🇳🇴", "❤️", "👍🏽", "0", "7", "42", "2026", "1234567", "3.14", "١٢٣", "½", "Ⅷ", "²", "１２",
    " ", " ", " ", "  ", "    ", "\t", "\n", "\n\n", "\r\n", " \n ", "\u{a0}", "\u{3000}", "\u{2028}", "\u{85}",
    "\u{200b}", "\u{feff}", "\u{fffd}", "\0", "\u{1b}", "\u{10ffff}", ".", ",", "!?", "...", "{\"a\": [1]}", "->", "_", "$", "€",
    "<|im_end|>", "<|im_", "<think>", "</s>", "▁",
];

fn assert_same_tokens(path: &Path, label: &str) {
    let [ours, theirs] = [EngineKind::Candle, EngineKind::Llama].map(|kind| load(kind, path).unwrap().vocabulary());
    let mut random = Rng::with_seed(4);
    for round in 0..1500 {
        let text: String = (0..random.usize(..12)).map(|_| *random.choice(FRAGMENTS).unwrap()).collect();
        let [ours, theirs] = [&ours, &theirs].map(|vocabulary| {
            let mut tokens = Vec::new();
            vocabulary.tokenize(&text, round % 2 == 0, &mut tokens).map(|()| tokens).unwrap()
        });
        assert_eq!(ours, theirs, "{label}: {text:?}");
    }
    for token in 0..theirs.size() as Token {
        let [ours, theirs] = [&ours, &theirs].map(|vocabulary| {
            let mut bytes = Vec::new();
            vocabulary.piece(token, &mut bytes);
            (bytes, vocabulary.kind(token))
        });
        assert_eq!(ours, theirs, "{label}: token {token}");
    }
    let [ours, theirs] = [ours, theirs].map(|each| (each.size(), each.bos(), each.eos(), each.adds_bos()));
    assert_eq!(ours, theirs, "{label}");
}

/// Each token comes with its type.
fn model_with(tokens: Vec<(String, i32)>, more: Vec<(&str, Metadata)>) -> TempPath {
    let (vocabulary, (names, types)) = (tokens.len(), tokens.into_iter().unzip());
    let keys = [("tokens", Metadata::Strings(names)), ("token_type", Metadata::I32s(types))].into_iter().chain(more);
    let overrides = keys.map(|(key, value)| (format!("tokenizer.ggml.{key}"), value)).collect();
    let narrow = Synthetic { layers: 1, width: 32, hidden: 32, heads: 1, kv_heads: 1, head: 32, ..small("llama") };
    written(&Synthetic { vocabulary, overrides, ..narrow }, Mix::All(TensorType::Q8_0))
}

fn named_tokens() -> [(String, i32); 4] {
    [("<think>", 4), ("<s>", 3), ("<|im_end|>", 3), ("</s>", 3)].map(|(name, kind)| (name.into(), kind))
}

#[test]
fn the_starter_models_ids_equal_llama_cpps() {
    assert_same_tokens(&STARTER, "starter");
}

#[test]
fn so_do_granites() {
    assert_same_tokens(&GRANITE, "Granite");
}

/// Any two bytes merge here, so a word that is split elsewhere shows.
#[test]
fn so_do_those_of_each_pre_tokenizer() {
    let letters: Vec<_> = (0x21..=0x7e).chain(0xa1..=0xac).chain(0xae..=0x143).filter_map(char::from_u32).collect();
    let mut merges: Vec<_> = letters.iter().flat_map(|a| letters.iter().map(move |b| format!("{a} {b}"))).collect();
    Rng::with_seed(5).shuffle(&mut merges);
    let words = letters.iter().map(char::to_string).chain(merges.iter().map(|merge| merge.replace(' ', "")));
    // No merge makes "the", so only Llama 3's kind finds it.
    let tokens: Vec<_> = words.chain(["the".into()]).map(|word| (word, 1)).chain(named_tokens()).collect();
    for pre in ["gpt-2", "smollm", "qwen2", "dbrx", "llama-bpe"] {
        let keys = vec![("pre", Metadata::String(pre.into())), ("merges", Metadata::Strings(merges.clone()))];
        assert_same_tokens(&model_with(tokens.clone(), keys), pre);
    }
}

#[test]
fn so_do_those_of_sentencepiece() {
    let mut random = Rng::with_seed(6);
    let text: Vec<_> = (0..3000).flat_map(|_| random.choice(&FRAGMENTS[..50]).unwrap().chars()).collect();
    let pieces = (1..5).flat_map(|length| text.windows(length)).map(|piece| String::from_iter(piece).replace(' ', "▁"));
    let pieces: std::collections::BTreeSet<_> = pieces.filter(|_| random.u8(..3) == 0).collect();
    let bytes = (0..=255).map(|byte| (format!("<0x{byte:02X}>"), 6));
    let tokens: Vec<_> = bytes.chain(pieces.into_iter().map(|piece| (piece, 1))).chain(named_tokens()).collect();
    let scores: Vec<_> = tokens.iter().map(|_| f32::from(random.i8(..=0))).collect();
    for adds_space in [true, false] {
        let keys = vec![
            ("model", Metadata::String("llama".into())),
            ("scores", Metadata::F32s(scores.clone())),
            ("add_space_prefix", Metadata::Bool(adds_space)),
        ];
        assert_same_tokens(&model_with(tokens.clone(), keys), "SentencePiece");
    }
}
