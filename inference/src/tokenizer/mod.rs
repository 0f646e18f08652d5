//! A tokenizer from the GGUF's own vocabulary, which gives the ids that llama.cpp gives.

mod byte_level;
mod gemma;
mod merge;
mod ranks;
mod roles;
mod sentencepiece;
mod strings;

use agentlib_core::decode::{EngineError, Token, TokenKind, Vocabulary};
use agentlib_models::gguf::Gguf;
use aho_corasick::{AhoCorasick, MatchKind};
use byte_level::{ByteLevel, Style};
use ranks::Ranks;
use roles::{Roles, Type};
use sentencepiece::SentencePiece;
use strings::Strings;

pub(crate) struct Tokenizer {
    names: Strings,
    roles: Roles,
    scheme: Scheme,
    /// The tokens that are found by name: the added ones, and those with the control ones.
    named: [Named; 2],
    adds_bos: bool,
    /// Phi-3's way: most tokens that are found by name take the blanks after them along.
    strips_blanks: bool,
}

enum Scheme {
    ByteLevel(ByteLevel),
    SentencePiece(SentencePiece),
    Gemma(Ranks),
}

/// Which scheme a file asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    ByteLevel(Style),
    SentencePiece,
    Gemma,
}

struct Named {
    finder: AhoCorasick,
    tokens: Vec<Token>,
}

impl Tokenizer {
    /// Why the file's tokenizer is not one of ours, if so. It builds nothing.
    pub(crate) fn lacks(gguf: &Gguf) -> Option<String> {
        Kind::of(gguf).err()
    }

    pub(crate) fn new(gguf: &Gguf) -> Result<Self, String> {
        let kind = Kind::of(gguf)?;
        let names = Strings::new(gguf.strings("tokenizer.ggml.tokens").ok_or("it has no tokenizer")?)?;
        // With the BOS and EOS that llama.cpp takes for each kind.
        let (scheme, usual) = match kind {
            Kind::ByteLevel(style) => {
                (Scheme::ByteLevel(ByteLevel::new(style, Ranks::new(gguf, &names)?)?), [Some(11); 2])
            }
            Kind::SentencePiece => (Scheme::SentencePiece(SentencePiece::new(gguf)), [Some(1), Some(2)]),
            Kind::Gemma => (Scheme::Gemma(Ranks::new(gguf, &names)?), [None; 2]),
        };
        let roles = Roles::new(gguf, &names, usual);
        let usually_adds_bos = matches!(kind, Kind::SentencePiece | Kind::ByteLevel(Style::Llama3));
        let model = gguf.string("general.name").unwrap_or_default().to_lowercase();
        Ok(Self {
            named: [
                Named::new(&names, &roles.types, &[Type::Added])?,
                Named::new(&names, &roles.types, &[Type::Added, Type::Control])?,
            ],
            // Gemma 4's first files deny that it needs one.
            adds_bos: kind == Kind::Gemma || gguf.flag("tokenizer.ggml.add_bos_token").unwrap_or(usually_adds_bos),
            strips_blanks: model.contains("phi-3") || model.contains("phi3"),
            names,
            roles,
            scheme,
        })
    }

    fn tokenize_plain(&self, text: &str, tokens: &mut Vec<Token>) {
        match &self.scheme {
            _ if text.is_empty() => {}
            Scheme::SentencePiece(scheme) => scheme.tokenize(text, &self.names, tokens),
            Scheme::ByteLevel(scheme) => scheme.tokenize(text, &self.names, tokens),
            Scheme::Gemma(ranks) => gemma::tokenize(text, ranks, &self.names, tokens),
        }
    }

    /// What is left of the text that follows a token which was found by name.
    fn after<'a>(&self, token: Token, text: &'a str) -> &'a str {
        match self.names.get(token) {
            b"<unk>" | b"<s>" | b"<|endoftext|>" => text,
            _ if self.strips_blanks => text.trim_start_matches([' ', '\t', '\n', '\r', '\x0b', '\x0c']),
            _ => text,
        }
    }
}

impl Vocabulary for Tokenizer {
    fn size(&self) -> usize {
        self.roles.types.len()
    }

    fn kind(&self, token: Token) -> TokenKind {
        match self.roles.types.get(token as usize) {
            _ if self.roles.ends.contains(&token) => TokenKind::End,
            Some(Type::Control) | None => TokenKind::Control,
            Some(Type::Added) => TokenKind::Added,
            Some(Type::Normal | Type::Unused | Type::Byte) => TokenKind::Text,
        }
    }

    fn piece(&self, token: Token, bytes: &mut Vec<u8>) {
        let name = self.names.get(token);
        match (self.roles.types.get(token as usize), &self.scheme) {
            (Some(Type::Normal), Scheme::ByteLevel(_)) => byte_level::unspell(name, bytes),
            (Some(Type::Normal), _) => sentencepiece::unspell(name, bytes),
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
        let (named, mut rest) = (&self.named[usize::from(controls)], text);
        while let Some(found) = named.finder.find(rest) {
            let token = named.tokens[found.pattern()];
            self.tokenize_plain(&rest[..found.start()], tokens);
            tokens.push(token);
            rest = self.after(token, &rest[found.end()..]);
        }
        self.tokenize_plain(rest, tokens);
        Ok(())
    }

    fn bos(&self) -> Option<Token> {
        self.roles.bos
    }

    fn adds_bos(&self) -> bool {
        self.adds_bos
    }

    fn eos(&self) -> Option<Token> {
        self.roles.eos
    }
}

impl Kind {
    fn of(gguf: &Gguf) -> Result<Self, String> {
        match gguf.string("tokenizer.ggml.model").unwrap_or_default() {
            "gpt2" => {
                let name = gguf.string("tokenizer.ggml.pre").unwrap_or("default");
                Style::named(name).map(Self::ByteLevel).ok_or_else(|| format!("it lacks the pre-tokenizer {name:?}"))
            }
            "llama" => Ok(Self::SentencePiece),
            "gemma4" => Ok(Self::Gemma),
            other => Err(format!("it lacks the tokenizer {other:?}")),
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
