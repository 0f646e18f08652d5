//! What each token is for. Files often fail to say, so llama.cpp goes by names too, and so do we.

use agentlib_core::decode::Token;
use agentlib_models::gguf::Gguf;

use super::strings::Strings;

/// Each ends a turn.
const END_NAMES: [&str; 22] = [
    "<|im_end|>",
    "<|endoftext|>",
    "<|end_of_text|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|end|>",
    "<|return|>",
    "<|call|>",
    "<|calls|>",
    "<|flush|>",
    "</s>",
    "<eos>",
    "<end_of_turn>",
    "<end_of_utterance>",
    "<turn|>",
    "<|tool_response>",
    "<｜end▁of▁sentence｜>",
    "<EOT>",
    "_<EOT>",
    "[EOT]",
    "[EOS]",
    "[e~[",
];

/// The roles for filling in code, each with the names by which it is found, and whether it ends a turn.
const FILLING: [(&str, &str, bool); 6] = [
    (
        "fim_pre",
        "<|fim_prefix|> <fim-prefix> <fim_prefix> <｜fim▁begin｜> <PRE> ▁<PRE> <|code_prefix|> <|prefix|>",
        false,
    ),
    (
        "fim_suf",
        "<|fim_suffix|> <fim-suffix> <fim_suffix> <｜fim▁hole｜> <SUF> ▁<SUF> <|code_suffix|> <|suffix|>",
        false,
    ),
    (
        "fim_mid",
        "<|fim_middle|> <fim-middle> <fim_middle> <｜fim▁end｜> <MID> ▁<MID> <|code_middle|> <|middle|>",
        false,
    ),
    ("fim_pad", "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]", true),
    ("fim_rep", "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>", true),
    ("fim_sep", "<|file_sep|>", true),
];

/// They set off the parts of an answer, so they are always shown.
const CHANNEL_NAMES: [&str; 4] = ["<|channel|>", "<|message|>", "<|start|>", "<|constrain|>"];

pub(super) struct Roles {
    pub(super) types: Vec<Type>,
    pub(super) ends: Vec<Token>,
    pub(super) bos: Option<Token>,
    pub(super) eos: Option<Token>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Type {
    Normal,
    Control,
    Added,
    Unused,
    Byte,
}

impl Roles {
    /// `usual` has the BOS and EOS of a file that states none.
    pub(super) fn new(gguf: &Gguf, names: &Strings, usual: [Option<Token>; 2]) -> Self {
        let (stated, named) = (|role: &str| stated(gguf, role, names), |name: &str| names.find(name.as_bytes()));
        let [bos, eos] = usual.map(|token| token.filter(|token| (*token as usize) < names.count()));
        let (bos, eos) = (stated("bos").or(stated("cls")).or(bos), stated("eos").or(eos));

        let mut types: Vec<_> = match gguf.integers("tokenizer.ggml.token_type") {
            Some(numbers) => numbers.map(Type::of).collect(),
            None => Vec::new(),
        };
        types.resize(names.count(), Type::Normal);
        let mut set = |token: Token, kind| types[token as usize] = kind;
        let mut ends: Vec<_> = END_NAMES.into_iter().filter_map(named).collect();
        ends.iter().for_each(|token| set(*token, Type::Control));
        for (role, usual_names, is_end) in FILLING {
            let found = || usual_names.split(' ').find_map(named).inspect(|token| set(*token, Type::Control));
            ends.extend(stated(role).or_else(found).filter(|_| is_end));
        }
        ends.extend([stated("eot"), stated("eom"), eos].into_iter().flatten());
        CHANNEL_NAMES.into_iter().filter_map(named).for_each(|token| set(token, Type::Added));

        let has_any = |these: &[&str]| these.iter().any(|name| named(name).is_some());
        let has_channels = has_any(&["<|call|>", "<|calls|>"]) && has_any(&["<|return|>", "<|flush|>"]);
        // In Gemma 4, `</s>` is HTML.
        let exceptions =
            [("<|end|>", has_channels, Type::Added), ("</s>", has_any(&["<|tool_response>"]), Type::Normal)];
        for (name, applies, kind) in exceptions {
            if let Some(token) = named(name).filter(|_| applies) {
                ends.retain(|end| *end != token);
                set(token, kind);
            }
        }
        Self { types, ends, bos, eos }
    }
}

/// The token that the file gives a role, such as `bos`.
pub(super) fn stated(gguf: &Gguf, role: &str, names: &Strings) -> Option<Token> {
    let token = gguf.integer(&format!("tokenizer.ggml.{role}_token_id"))?;
    (token < names.count() as u64).then_some(token as Token)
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
