//! The embedder of an index, and a second one that reads only what is English.

use std::sync::Arc;

use agentlib_core::provider::ModelError;
use agentlib_core::spoken::{Language, Text};

use super::pieces::titled;
use crate::{Embedder, Embedding};

/// An English vocabulary spells the words of other languages in more tokens than this, on average.
const TOKENS_PER_WORD: f32 = 1.45;
/// A rare English word such as "tinnitus" takes several tokens too, but longer ones.
const LETTERS_PER_TOKEN: f32 = 3.4;
/// In an English sentence, at least one in so many is a word such as "the" or "of".
const WORDS_PER_SMALL_WORD: usize = 4;
/// Those that open and close a text.
const MARKS: usize = 2;

#[derive(Clone)]
pub(super) struct Embedders {
    pub(super) general: Arc<Embedder>,
    pub(super) english: Option<Arc<Embedder>>,
}

/// What they make of a query.
pub(super) struct Meaning {
    pub(super) general: Embedding,
    pub(super) english: Option<Embedding>,
}

impl Embedders {
    pub(super) fn identity(&self) -> String {
        [&self.general].into_iter().chain(&self.english).map(|it| it.identity()).collect::<Vec<_>>().join(" ")
    }

    pub(super) fn of_query(&self, query: &str) -> Result<Meaning, ModelError> {
        let english = self.english_of(&[("", query)], true)?.remove(0);
        Ok(Meaning { general: self.general.embed_here(vec![query.into()], true)?.remove(0), english })
    }

    /// For each title and text, a vector if the text is English and there is an embedder for that.
    pub(super) fn english_of(
        &self,
        texts: &[(&str, &str)],
        is_urgent: bool,
    ) -> Result<Vec<Option<Embedding>>, ModelError> {
        let (mut vectors, mut places) = (vec![None; texts.len()], Vec::new());
        let Some(embedder) = &self.english else { return Ok(vectors) };
        for (place, (_, text)) in texts.iter().enumerate() {
            places.extend(is_english(text, embedder)?.then_some(place));
        }
        if !places.is_empty() {
            let whole = places.iter().map(|place| titled(texts[*place].0, texts[*place].1));
            let english = embedder.embed_here(whole.collect(), is_urgent)?;
            places.into_iter().zip(english).for_each(|(place, vector)| vectors[place] = Some(vector));
        }
        Ok(vectors)
    }
}

fn is_english(text: &str, embedder: &Embedder) -> Result<bool, ModelError> {
    let words: Vec<_> = text.split(|sign: char| !sign.is_alphabetic()).filter(|word| !word.is_empty()).collect();
    // A word in a script that the vocabulary lacks is a single token too.
    let is_latin = 2 * words.iter().filter(|word| word.is_ascii()).count() > words.len();
    let read = Text::read(text, None);
    if !is_latin || read.language.is_some_and(|language| language != Language::English) {
        return Ok(false);
    }
    // Names and rare words take many tokens in English too.
    if read.words.iter().filter(|word| word.is_grammar()).count() >= words.len().div_ceil(WORDS_PER_SMALL_WORD).max(2) {
        return Ok(true);
    }
    let tokens = embedder.count_tokens_here(&words.join(" "))?.saturating_sub(MARKS) as f32;
    let letters = words.iter().flat_map(|word| word.bytes()).filter(u8::is_ascii).count();
    Ok(tokens <= TOKENS_PER_WORD * words.len() as f32 || letters as f32 >= LETTERS_PER_TOKEN * tokens)
}
