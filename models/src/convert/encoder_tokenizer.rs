//! An encoder's `tokenizer.json`, of WordPiece or Unigram, in llama.cpp's layout.

use std::collections::HashMap;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::require_json;
use super::tokenizer::{Added, CONTROL, NORMAL, TokenizerFile, UNKNOWN, padded, steps};
use crate::ModelsError;
use crate::architectures::Entries;
use crate::gguf::Metadata;

type Tokenizer<Vocabulary> = TokenizerFile<Model<Vocabulary>>;

/// Older files do not name the kind, so it is told by the fields.
#[derive(Deserialize)]
struct Model<Vocabulary> {
    vocab: Vocabulary,
    unk_token: Option<String>,
    continuing_subword_prefix: Option<String>,
    max_input_chars_per_word: Option<usize>,
    unk_id: Option<usize>,
    #[serde(default)]
    byte_fallback: bool,
}

/// The keys after `tokenizer.ggml.`, for a vocabulary that is padded to `size`. `settings` is `tokenizer_config.json`.
pub(super) fn entries(source: &Path, size: usize, settings: &Value, lowers_case: bool) -> Result<Entries, ModelsError> {
    let name = "tokenizer.json";
    let entries = match require_json::<Tokenizer<IgnoredAny>>(source, name)?.model {
        Model { max_input_chars_per_word: Some(_), .. } => {
            word_piece(&require_json(source, name)?, size, settings, lowers_case)
        }
        Model { unk_id: Some(_), .. } if lowers_case => Err(unsupported("lowering of the case before Unigram")),
        Model { unk_id: Some(unknown), byte_fallback: false, .. } => {
            unigram(&require_json(source, name)?, size, unknown)
        }
        _ => Err(unsupported("model, which is neither plain WordPiece nor plain Unigram,")),
    };
    entries.map_err(|problem| ModelsError::bad_file(&source.join(name), problem))
}

fn word_piece(
    tokenizer: &Tokenizer<HashMap<String, usize>>,
    size: usize,
    settings: &Value,
    always_lowers: bool,
) -> Result<Entries, String> {
    let Tokenizer { model, normalizer, .. } = tokenizer;
    // transformers lets the settings of a BERT tokenizer override its file.
    let is_overridden = settings["tokenizer_class"].as_str().is_none_or(|class| class.starts_with("Bert"));
    let flag =
        |own: &str, theirs: &str| settings[theirs].as_bool().filter(|_| is_overridden).or(normalizer[own].as_bool());
    if normalizer["type"] != "BertNormalizer"
        || normalizer["clean_text"] == false
        || flag("handle_chinese_chars", "tokenize_chinese_chars") == Some(false)
        || tokenizer.pre_tokenizer["type"] != "BertPreTokenizer"
        || model.max_input_chars_per_word != Some(100)
    {
        return Err(unsupported("way to find words, which is not BERT's,"));
    }
    let unknown = model.unk_token.as_ref().and_then(|name| model.vocab.get(name)).ok_or("it has no unknown token")?;
    let prefix = model.continuing_subword_prefix.as_deref().unwrap_or("##");
    let marked = |name: &str| name.strip_prefix(prefix).map_or_else(|| format!("▁{name}"), String::from);
    let mut entries = tokenizer.common(model.vocab.iter().map(|(name, id)| (*id, marked(name))), size, *unknown)?;
    let lowers_case = flag("lowercase", "do_lower_case").unwrap_or(true);
    entries.extend([
        ("model", Metadata::String("bert".into())),
        ("normalizer.lowercase", Metadata::Bool(lowers_case || always_lowers)),
        ("normalizer.strip_accents", Metadata::Bool(flag("strip_accents", "strip_accents").unwrap_or(lowers_case))),
    ]);
    Ok(entries)
}

fn unigram(tokenizer: &Tokenizer<Vec<(String, f32)>>, size: usize, unknown: usize) -> Result<Entries, String> {
    let (mut charsmap, mut joins_spaces, mut adds_space) = (Vec::new(), false, None);
    let (normalizers, splitters) = (&tokenizer.normalizer, &tokenizer.pre_tokenizer);
    for step in steps(normalizers, "normalizers").iter().chain(steps(splitters, "pretokenizers")) {
        let squeezes = step["pattern"]["Regex"] == " {2,}" && (step["content"] == " " || step["content"] == "▁");
        match step["type"].as_str() {
            Some("Precompiled") => {
                let rules = step["precompiled_charsmap"].as_str().unwrap_or_default();
                charsmap = STANDARD.decode(rules).map_err(|error| format!("its charsmap is damaged: {error}"))?;
            }
            Some("WhitespaceSplit") => joins_spaces = true,
            Some("Replace") if squeezes => joins_spaces = true,
            Some("Metaspace") if step["replacement"] == "▁" => {
                adds_space = Some(step["add_prefix_space"] != false && step["prepend_scheme"] != "never");
            }
            // Every text is trimmed.
            Some("Strip") | None => {}
            Some(other) => return Err(unsupported(&format!("step {other:?}"))),
        }
    }
    let adds_space = adds_space.filter(|adds| *adds || !joins_spaces).ok_or_else(|| unsupported("marking of words"))?;
    let pieces = &tokenizer.model.vocab;
    let mut entries = tokenizer.common(pieces.iter().map(|(name, _)| name.clone()).enumerate(), size, unknown)?;
    let scores = pieces.iter().map(|(_, score)| *score).chain(std::iter::repeat(0.0)).take(size).collect();
    entries.extend((!charsmap.is_empty()).then_some(("precompiled_charsmap", Metadata::Bytes(charsmap))));
    entries.extend([
        ("model", Metadata::String("t5".into())),
        ("scores", Metadata::F32s(scores)),
        ("add_space_prefix", Metadata::Bool(adds_space)),
        ("remove_extra_whitespaces", Metadata::Bool(joins_spaces)),
    ]);
    Ok(entries)
}

impl<Vocabulary> Tokenizer<Vocabulary> {
    /// The tokens, and their roles.
    fn common(
        &self,
        learned: impl Iterator<Item = (usize, String)>,
        size: usize,
        unknown: usize,
    ) -> Result<Entries, String> {
        if let Some(Added { content, .. }) = self.added_tokens.iter().find(|added| !added.special) {
            return Err(unsupported(&format!("added word {content:?}")));
        }
        let (first, last) = self.frame().ok_or_else(|| unsupported("way to open and close a text"))?;
        let added = self.added_tokens.iter().map(|added| (added.id, added.content.clone(), CONTROL));
        let (tokens, mut kinds) = padded(learned.map(|(id, name)| (id, name, NORMAL)).chain(added), size)?;
        if let Some(id) = [first, last, unknown].into_iter().find(|id| *id >= size) {
            return Err(format!("token {id} is beyond the model's vocab_size of {size}"));
        }
        kinds[unknown] = UNKNOWN;
        let ids = [
            ("bos_token_id", first),
            ("eos_token_id", last),
            ("seperator_token_id", last),
            ("unknown_token_id", unknown),
        ];
        let mut entries = vec![("tokens", Metadata::Strings(tokens)), ("token_type", Metadata::I32s(kinds))];
        entries.extend(ids.map(|(key, id)| (key, Metadata::U32(id as u32))));
        entries.extend(["add_bos_token", "add_eos_token"].map(|key| (key, Metadata::Bool(true))));
        Ok(entries)
    }

    /// The one token before a text, and the one after it.
    fn frame(&self) -> Option<(usize, usize)> {
        let stage = &self.post_processor;
        let templated = |part: &Value| {
            let ids = stage["special_tokens"][part["SpecialToken"]["id"].as_str()?]["ids"].as_array()?;
            ids.first().filter(|_| ids.len() == 1 && part["SpecialToken"]["type_id"] == 0)?.as_u64()
        };
        let (first, last) = match stage["single"].as_array().map(Vec::as_slice) {
            Some([first, text, last]) if text["Sequence"]["type_id"] == 0 => (templated(first), templated(last)),
            Some(_) => return None,
            None => (stage["cls"][1].as_u64(), stage["sep"][1].as_u64()),
        };
        Some((first?.try_into().ok()?, last?.try_into().ok()?))
    }
}

fn unsupported(what: &str) -> String {
    format!("its {what} cannot be converted")
}
