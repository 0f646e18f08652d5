//! What makes a file's vocabulary one that a tokenizer can be trusted with.

use foldhash::{HashSet, HashSetExt};

use super::Gguf;
use super::parse::Stored;

const BYTE_TOKEN: i32 = 6;

pub(super) fn check_vocabulary(gguf: &Gguf) -> Result<(), String> {
    let model = gguf.string("tokenizer.ggml.model").filter(|model| !["none", "no_vocab"].contains(model));
    let (Some(model), Some(tokens)) = (model, gguf.strings("tokenizer.ggml.tokens")) else {
        return Err("it has no tokenizer".into());
    };
    let size = tokens.len();
    let mut seen = HashSet::with_capacity(size);
    if let Some(token) = tokens.into_iter().find(|token| !token.is_empty() && !seen.insert(*token)) {
        return Err(format!("the token {:?} appears twice", String::from_utf8_lossy(token)));
    }
    if gguf.tensor("token_embd.weight").is_none_or(|embeddings| embeddings.shape.get(1) != Some(&size)) {
        return Err(format!("its embeddings do not match its {size} tokens"));
    }
    for key in ["tokenizer.ggml.token_type", "tokenizer.ggml.scores"] {
        if gguf.metadata.get(key).is_some_and(|value| !matches!(value, Stored::Array { count, .. } if *count == size)) {
            return Err(format!("{key} does not match its {size} tokens"));
        }
    }
    for role in ["bos", "eos", "eot", "eom", "unknown"] {
        let key = format!("tokenizer.ggml.{role}_token_id");
        if gguf.integer(&key).is_some_and(|id| id >= size as u64 && id != u64::from(u32::MAX)) {
            return Err(format!("{key} is not one of its {size} tokens"));
        }
    }

    let kinds = gguf.integers("tokenizer.ggml.token_type").into_iter().flatten();
    let mut byte_tokens =
        gguf.strings("tokenizer.ggml.tokens").into_iter().flatten().zip(kinds).filter(|(_, kind)| *kind == BYTE_TOKEN);
    let has_byte = |byte: u8| seen.contains(format!("<0x{byte:02X}>").as_bytes()) || seen.contains(&[byte][..]);
    match model {
        "llama" if !(0..=255).all(has_byte) => Err("its tokenizer cannot spell every byte".into()),
        "gpt2" if byte_tokens.next().is_some() => Err("its byte-level tokenizer has byte tokens".into()),
        "gpt2" if !gguf.strings("tokenizer.ggml.merges").is_some_and(|mut merges| merges.all(is_merge)) => {
            Err("its tokenizer's merges are missing or malformed".into())
        }
        "gemma4" if gguf.strings("tokenizer.ggml.merges").is_none() => Err("its tokenizer's merges are missing".into()),
        _ if !byte_tokens.all(|(token, _)| token.len() == 6 && token.starts_with(b"<0x")) => {
            Err("a byte token is malformed".into())
        }
        _ => Ok(()),
    }
}

fn is_merge(merge: &[u8]) -> bool {
    merge.iter().filter(|byte| **byte == b' ').count() == 1 && !merge.contains(&b'\n') && !merge.starts_with(b" ")
}
