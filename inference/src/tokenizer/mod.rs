//! A tokenizer from the GGUF's own vocabulary, which gives the ids that llama.cpp gives.

mod byte_level;
mod merge;
mod sentencepiece;
mod strings;

use agentlib_core::decode::{EngineError, Token, TokenKind, Vocabulary};
use agentlib_models::gguf::Gguf;
use aho_corasick::{AhoCorasick, MatchKind};
use byte_level::ByteLevel;
use sentencepiece::SentencePiece;
use strings::Strings;

/// Files often fail to mark these, and llama.cpp ends a turn at each.
const END_NAMES: [&str; 16] = [
    "<|im_end|>",
    "<|endoftext|>",
    "<|end_of_text|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|end|>",
    "</s>",
    "<eos>",
    "<end_of_turn>",
    "<turn|>",
    "<|tool_response>",
    "<｜end▁of▁sentence｜>",
    "<|fim_pad|>",
    "<|repo_name|>",
    "<|file_sep|>",
    "<reponame>",
];

/// Nor these, which llama.cpp takes for control tokens.
const CONTROL_NAMES: [&str; 3] = ["<|fim_prefix|>", "<|fim_middle|>", "<|fim_suffix|>"];

pub(crate) struct Tokenizer {
    names: Strings,
    types: Vec<Type>,
    ends: Vec<Token>,
    scheme: Scheme,
    /// The tokens that are found by name: the added ones, and those with the control ones.
    named: [Named; 2],
    bos: Option<Token>,
    eos: Option<Token>,
    adds_bos: bool,
}

enum Scheme {
    ByteLevel(ByteLevel),
    SentencePiece(SentencePiece),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Type {
    Normal,
    Control,
    Added,
    Unused,
    Byte,
}

struct Named {
    finder: AhoCorasick,
    tokens: Vec<Token>,
}

impl Tokenizer {
    pub(crate) fn new(gguf: &Gguf) -> Result<Self, String> {
        // With the defaults that llama.cpp has for each kind.
        let (scheme, [bos, eos], adds_bos) = match gguf.string("tokenizer.ggml.model").unwrap_or_default() {
            "gpt2" => {
                let scheme = ByteLevel::new(gguf)?;
                let adds_bos = scheme.like_llama_3;
                (Scheme::ByteLevel(scheme), [11, 11], adds_bos)
            }
            "llama" => (Scheme::SentencePiece(SentencePiece::new(gguf)), [1, 2], true),
            other => return Err(format!("it lacks the tokenizer {other:?}")),
        };
        let names = Strings::new(gguf.strings("tokenizer.ggml.tokens").ok_or("it has no tokenizer")?);
        let known = |token: &u64| *token < names.count() as u64;
        let role = |role: &str, default: Option<u64>| {
            let stated = gguf.integer(&format!("tokenizer.ggml.{role}_token_id"));
            stated.filter(known).or(default.filter(known)).map(|token| token as Token)
        };
        let (bos, eos) = (role("bos", Some(bos)), role("eos", Some(eos)));

        let mut types: Vec<_> =
            gguf.integers("tokenizer.ggml.token_type").into_iter().flatten().map(Type::of).collect();
        types.resize(names.count(), Type::Normal);
        let mut ends: Vec<_> = END_NAMES.iter().filter_map(|name| names.find(name.as_bytes())).collect();
        let controls = CONTROL_NAMES.iter().filter_map(|name| names.find(name.as_bytes()));
        controls.chain(ends.iter().copied()).for_each(|token| types[token as usize] = Type::Control);
        ends.extend(
            ["eot", "eom", "fim_pad", "fim_rep", "fim_sep"].into_iter().filter_map(|name| role(name, None)).chain(eos),
        );
        Ok(Self {
            named: [
                Named::new(&names, &types, &[Type::Added])?,
                Named::new(&names, &types, &[Type::Added, Type::Control])?,
            ],
            adds_bos: gguf.flag("tokenizer.ggml.add_bos_token").unwrap_or(adds_bos),
            names,
            types,
            ends,
            scheme,
            bos,
            eos,
        })
    }

    fn tokenize_plain(&self, text: &str, tokens: &mut Vec<Token>) {
        match &self.scheme {
            _ if text.is_empty() => {}
            Scheme::SentencePiece(scheme) => scheme.tokenize(text, &self.names, tokens),
            Scheme::ByteLevel(scheme) => scheme.tokenize(text, &self.names, tokens),
        }
    }
}

impl Vocabulary for Tokenizer {
    fn size(&self) -> usize {
        self.types.len()
    }

    fn kind(&self, token: Token) -> TokenKind {
        match self.types.get(token as usize) {
            _ if self.ends.contains(&token) => TokenKind::End,
            Some(Type::Control) | None => TokenKind::Control,
            Some(Type::Added) => TokenKind::Added,
            Some(Type::Normal | Type::Unused | Type::Byte) => TokenKind::Text,
        }
    }

    fn piece(&self, token: Token, bytes: &mut Vec<u8>) {
        let name = self.names.get(token);
        match (self.types.get(token as usize), &self.scheme) {
            (Some(Type::Normal), Scheme::ByteLevel(_)) => byte_level::unspell(name, bytes),
            (Some(Type::Normal), Scheme::SentencePiece(_)) => sentencepiece::unspell(name, bytes),
            (Some(Type::Control | Type::Added), _) => bytes.extend_from_slice(name),
            (Some(Type::Byte), _) => {
                bytes.extend(
                    name.get(3..5).and_then(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()),
                );
            }
            (Some(Type::Unused) | None, _) => {}
        }
    }

    fn tokenize(&self, text: &str, controls: bool, tokens: &mut Vec<Token>) -> Result<(), EngineError> {
        let (named, mut start) = (&self.named[usize::from(controls)], 0);
        for found in named.finder.find_iter(text) {
            self.tokenize_plain(&text[start..found.start()], tokens);
            tokens.push(named.tokens[found.pattern()]);
            start = found.end();
        }
        self.tokenize_plain(&text[start..], tokens);
        Ok(())
    }

    fn bos(&self) -> Option<Token> {
        self.bos
    }

    fn adds_bos(&self) -> bool {
        self.adds_bos
    }

    fn eos(&self) -> Option<Token> {
        self.eos
    }
}

impl Type {
    fn of(number: i32) -> Self {
        match number {
            1 => Self::Normal,
            2 | 3 => Self::Control,
            4 => Self::Added,
            6 => Self::Byte,
            _ => Self::Unused,
        }
    }
}

impl Named {
    fn new(names: &Strings, types: &[Type], wanted: &[Type]) -> Result<Self, String> {
        // Only a name that is text can be found on the boundaries of characters.
        let is_text = |token: &Token| str::from_utf8(names.get(*token)).is_ok_and(|name| !name.is_empty());
        let tokens: Vec<_> = (0..)
            .zip(types)
            .filter(|(_, kind)| wanted.contains(kind))
            .map(|(token, _)| token)
            .filter(is_text)
            .collect();
        let finder = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(tokens.iter().map(|token| names.get(*token)));
        Ok(Self { finder: finder.map_err(|error| error.to_string())?, tokens })
    }
}
