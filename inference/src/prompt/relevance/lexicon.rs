//! How rare a word is and how alike two are, from the model's own vocabulary and embeddings.

use std::sync::{Arc, OnceLock};

use agentlib_core::decode::{Token, Vocabulary};
use agentlib_models::gguf::Gguf;

use super::words::{Shape, Word};
use agentlib_models::gguf::dequantize;

/// Tokenizers number their tokens from the most frequent on. Rarity rises from the one to the other.
const COMMON_TOKEN: f32 = 500.0;
const RARE_TOKEN: f32 = 10_000.0;
const LEAST_RARITY: f32 = 0.1;
const COMMON_RARITY: f32 = 0.2;
/// The cosines between which two words go from unrelated to the same in meaning.
const UNRELATED: f32 = 0.1;
const SYNONYMOUS: f32 = 0.55;
const FREQUENT_TOKENS: usize = 2000;
/// Enough rows to find what all embeddings have in common.
const SAMPLED_ROWS: usize = 256;
/// The likeness of two forms of one word, and the most that two different words have.
pub(crate) const SAME_STEM: f32 = 0.9;
const SYNONYM: f32 = 0.8;
/// No more of a word is looked at.
const WORD_BYTES: usize = 48;

pub(crate) struct Lexicon {
    vocabulary: Arc<dyn Vocabulary>,
    /// Without it, only spelling counts.
    model: Option<Arc<Gguf>>,
    shared: OnceLock<Vec<Vec<f32>>>,
}

/// A word, ready to be compared.
#[derive(Debug, Clone)]
pub(crate) struct Term {
    pub(crate) text: String,
    /// From 0.1 for "the" to 1.
    pub(crate) rarity: f32,
    /// In order.
    trigrams: Vec<[u8; 3]>,
    direction: Vec<i8>,
    length: f32,
}

impl Lexicon {
    pub(crate) fn new(vocabulary: Arc<dyn Vocabulary>, model: Option<Arc<Gguf>>) -> Self {
        Self { vocabulary, model, shared: OnceLock::new() }
    }

    pub(crate) fn term(&self, word: &Word) -> Term {
        let text = &word.text[..word.text.floor_char_boundary(WORD_BYTES)];
        let mut tokens = self.tokens(text);
        let rank = if let [only] = tokens[..] { only as f32 } else { f32::MAX };
        let rarity = (rank / COMMON_TOKEN).log(RARE_TOKEN / COMMON_TOKEN).clamp(LEAST_RARITY, 1.0);
        // A name is often one token with its capital, and meaningless pieces without.
        if tokens.len() > 1 {
            let (first, rest) = text.split_at(text.ceil_char_boundary(1));
            let capital = self.tokens(&(first.to_uppercase() + rest));
            tokens = if capital.len() < tokens.len() { capital } else { tokens };
        }
        let direction = if word.shape == Shape::Number { Vec::new() } else { self.direction(&tokens) };
        let padded = format!(" {text} ");
        let mut trigrams: Vec<_> = padded.as_bytes().windows(3).map(|three| [three[0], three[1], three[2]]).collect();
        trigrams.sort_unstable();
        trigrams.dedup();
        Term { text: word.text.clone(), rarity, trigrams, length: dot(&direction, &direction).sqrt(), direction }
    }

    /// Those of a word within a sentence.
    fn tokens(&self, word: &str) -> Vec<Token> {
        let [before, with] = ["a".into(), format!("a {word}")].map(|text: String| {
            let mut tokens = Vec::new();
            self.vocabulary.tokenize(&text, false, &mut tokens).map(|()| tokens).unwrap_or_default()
        });
        with.get(before.len()..).unwrap_or_default().into()
    }

    fn direction(&self, tokens: &[Token]) -> Vec<i8> {
        let mut mean = self.mean(tokens.iter().map(|token| *token as usize));
        for shared in self.shared.get_or_init(|| self.shared_directions()) {
            take_out(&mut mean, shared);
        }
        let largest = mean.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
        mean.iter().map(|value| (value / largest * 127.0).round() as i8).collect()
    }

    /// What embeddings have in common whatever they mean: all of them, frequent words, and pieces of words.
    fn shared_directions(&self) -> Vec<Vec<f32>> {
        let (size, mut bytes) = (self.vocabulary.size(), Vec::new());
        let mut sample = |end: usize, is_word: bool| {
            let mut rows: Vec<_> = (0..end.min(size)).step_by(end.min(size).div_ceil(SAMPLED_ROWS).max(1)).collect();
            rows.retain(|row| {
                bytes.clear();
                self.vocabulary.piece(*row as Token, &mut bytes);
                bytes.starts_with(b" ") == is_word
            });
            self.mean(rows.into_iter())
        };
        let mut directions = Vec::<Vec<f32>>::new();
        for mut mean in [sample(size, true), sample(FREQUENT_TOKENS, true), sample(size, false)] {
            directions.iter().for_each(|earlier| take_out(&mut mean, earlier));
            directions.push(mean);
        }
        directions
    }

    fn mean(&self, rows: impl ExactSizeIterator<Item = usize>) -> Vec<f32> {
        let table = self.model.as_ref().and_then(|model| Some((model, model.tensor("token_embd.weight")?)));
        let Some((model, table)) = table else { return Vec::new() };
        let (width, count) = (table.shape.first().copied().unwrap_or(0), rows.len() as f32);
        let Some(bytes) = table.kind.size_of(&[width]).filter(|bytes| *bytes > 0) else { return Vec::new() };
        let (mut mean, mut values) = (vec![0.0; width], vec![0.0; width]);
        for row in rows.filter_map(|row| model.data(table).chunks_exact(bytes).nth(row)) {
            dequantize(table.kind, row, &mut values);
            mean.iter_mut().zip(&values).for_each(|(sum, value)| *sum += value / count);
        }
        mean
    }
}

impl Term {
    /// 1 for the same word, less for another form of it or a related one, and mostly 0.
    pub(crate) fn likeness(&self, other: &Self) -> f32 {
        if self.text == other.text {
            return 1.0;
        }
        let shared = self.trigrams.iter().filter(|three| other.trigrams.binary_search(three).is_ok()).count();
        let spelling = 2.0 * shared as f32 / (self.trigrams.len() + other.trigrams.len()) as f32;
        let cosine = dot(&self.direction, &other.direction) / (self.length * other.length).max(1.0);
        let meaning = (cosine - UNRELATED) / (SYNONYMOUS - UNRELATED);
        if spelling >= 0.5 && meaning >= 1.0 || spelling >= 0.7 {
            return SAME_STEM;
        }
        meaning.max(if spelling >= 0.5 { spelling } else { 0.0 }).min(SYNONYM)
    }

    /// Whether it is a word such as "the" or "my", which says nothing by itself.
    pub(crate) fn is_common(&self) -> bool {
        self.rarity < COMMON_RARITY
    }

    /// Whether it is among the commonest of those, which never name anything.
    pub(crate) fn is_commonest(&self) -> bool {
        self.rarity <= LEAST_RARITY
    }
}

/// Leaves `vector` at right angles to `direction`.
fn take_out(vector: &mut [f32], direction: &[f32]) {
    let along = |other: &[f32]| other.iter().zip(direction).map(|(a, b)| a * b).sum::<f32>();
    let share = along(vector) / along(direction).max(f32::MIN_POSITIVE);
    vector.iter_mut().zip(direction).for_each(|(value, direction)| *value -= share * direction);
}

fn dot(one: &[i8], other: &[i8]) -> f32 {
    one.iter().zip(other).fold(0i32, |sum, (a, b)| sum.wrapping_add(i32::from(*a) * i32::from(*b))) as f32
}
