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
    "<|im_end|>", "<|im_", "<think>", "</s>", "▁", "<|end|>", "<s>", "<PRE>", "<turn|>", "\n\n\n", "\u{301}", "Vie\u{323}\u{302}t",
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
    narrow_model(vocabulary, overrides)
}

fn narrow_model(vocabulary: usize, overrides: Vec<(String, Metadata)>) -> TempPath {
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
    for pre in ["gpt-2", "smollm", "qwen2", "qwen35", "dbrx", "llama-bpe", "lfm2"] {
        let keys = vec![("pre", Metadata::String(pre.into())), ("merges", Metadata::Strings(merges.clone()))];
        assert_same_tokens(&model_with(tokens.clone(), keys), pre);
    }
}

/// All bytes, and some of the short pieces of a text, with `▁` for a space.
fn pieces(random: &mut Rng) -> Vec<(String, i32)> {
    let text: Vec<_> = (0..3000).flat_map(|_| random.choice(&FRAGMENTS[..50]).unwrap().chars()).collect();
    let pieces = (1..5).flat_map(|length| text.windows(length)).map(|piece| String::from_iter(piece).replace(' ', "▁"));
    let pieces: std::collections::BTreeSet<_> = pieces.filter(|_| random.u8(..3) == 0).collect();
    let bytes = (0..=255).map(|byte| (format!("<0x{byte:02X}>"), 6));
    bytes.chain(pieces.into_iter().map(|piece| (piece, 1))).chain(named_tokens()).collect()
}

#[test]
fn so_do_those_of_sentencepiece() {
    let mut random = Rng::with_seed(6);
    // As in Gemma 3, runs of blanks are found by name.
    let blanks = ["  ", "   ", "\n\n\n\n\n"].map(|name| (name.into(), 4));
    let tokens: Vec<_> = pieces(&mut random).into_iter().chain(blanks).collect();
    let scores: Vec<_> = tokens.iter().map(|_| i32::from(random.i8(..=0))).collect();
    let floats = Metadata::F32s(scores.iter().map(|score| *score as f32).collect());
    for (adds_space, scores) in [(true, floats.clone()), (false, floats), (true, Metadata::I32s(scores))] {
        let keys = vec![
            ("model", Metadata::String("llama".into())),
            ("scores", scores),
            ("add_space_prefix", Metadata::Bool(adds_space)),
        ];
        assert_same_tokens(&model_with(tokens.clone(), keys), "SentencePiece");
    }
}

#[test]
fn so_do_those_of_gemma_4() {
    let mut random = Rng::with_seed(7);
    let mut tokens = pieces(&mut random);
    // Most ways to make each piece, some twice, and some merges that make no token.
    let mut merges = vec!["H E".to_owned(), "HE LLO".into(), "😀 😀".into(), "😀😀 😀".into()];
    for (name, _) in tokens.iter().filter(|(_, kind)| *kind == 1) {
        for (middle, _) in name.char_indices().skip(1) {
            merges.extend(vec![format!("{} {}", &name[..middle], &name[middle..]); random.usize(..3)]);
        }
    }
    random.shuffle(&mut merges);
    let more = [("<turn|>", 3), ("<|tool_response>", 4), ("<|\"|>", 4), ("\n\n\n\n\n", 1)];
    tokens.extend(more.map(|(name, kind)| (name.into(), kind)));
    let keys = vec![
        ("model", Metadata::String("gemma4".into())),
        ("merges", Metadata::Strings(merges)),
        ("add_bos_token", Metadata::Bool(false)),
    ];
    assert_same_tokens(&model_with(tokens, keys), "Gemma 4");
}

#[test]
fn tokens_that_a_file_fails_to_mark_have_the_roles_that_llama_cpp_gives_their_names() {
    let groups = [
        "<|end|> <end_of_turn> <end_of_utterance> <EOT> [EOS] <eos> <PRE> <fim_suffix> <|middle|> [PAD] <REPO>",
        "<|end|> <|return|> <|call|> <|channel|> <|start|> <|fim_pad|> <|file_sep|> <|fim_prefix|>",
    ];
    for (group, name) in groups.into_iter().zip(["Phi-3-mini", "another"]) {
        let unmarked = group.split(' ').chain(["<unk>", "<|endoftext|>"]).map(|name| (name.into(), 1));
        let (names, types): (Vec<_>, _) = pieces(&mut Rng::with_seed(8)).into_iter().chain(unmarked).unzip();
        let vocabulary = names.len();
        let keys = [
            ("general.name", Metadata::String(name.into())),
            ("tokenizer.ggml.model", Metadata::String("llama".into())),
            ("tokenizer.ggml.tokens", Metadata::Strings(names)),
            ("tokenizer.ggml.token_type", Metadata::I32s(types)),
        ];
        assert_same_tokens(&narrow_model(vocabulary, keys.map(|(key, value)| (key.into(), value)).into()), name);
    }
}
