//! Ranks the pieces: by meaning, then by the query's rare words, and above all by its exact codes and names.

use std::collections::{BinaryHeap, HashMap, HashSet};

use agentlib_core::spoken::Text;

use super::database::{Database, Fault};
use super::embedders::Meaning;
use super::pieces::Cut;
use super::reader::Reader;
use super::words::{codes, spells, words};
use super::{Hit, SearchError};

const MAX_QUERY_BYTES: usize = 16 << 10;
/// No more words or codes of a query are looked up.
const MAX_TERMS: usize = 24;
/// A word that more pieces have says nothing, and its list is not read further.
const COMMON: usize = 1000;
/// So many pieces are compared with a code.
const EXACT_PIECES: usize = 64;
/// What a piece gains for having all of the query's words. A rare one counts most, and one of many is mostly chance.
const WORDS_GAIN: f32 = 0.35;
/// No difference in meaning makes up for this.
const EXACT_GAIN: f32 = 1.5;
/// A word with a capital is taken for a name in a query of so few words, if so few pieces have it.
const NAME_QUERY_WORDS: usize = 3;
const NAME_PIECES: usize = 3;

pub(super) fn check(query: &str) -> Result<&str, SearchError> {
    Some(query.trim()).filter(|query| (1..=MAX_QUERY_BYTES).contains(&query.len())).ok_or(SearchError::BadQuery)
}

pub(super) fn hits(
    database: &Database,
    query: &str,
    meaning: &Meaning,
    cut: Cut,
    limit: usize,
) -> Result<Vec<Hit>, Fault> {
    database.read(|index| {
        let mut scores = index.likenesses(meaning)?;
        let read = Text::read(query, None);
        let named: Vec<_> = (0..read.words.len())
            .filter(|at| !read.words[*at].is_grammar())
            .map(|at| read.written(at..at + 1))
            .collect();
        add_words(index, &named, &mut scores)?;
        add_exact(index, query, &named, &mut scores)?;

        // The bits of positive floats are ordered as those are.
        let mut best: BinaryHeap<_> = scores
            .iter()
            .zip(0_u32..)
            .filter(|(score, _)| **score > 0.0)
            .map(|(score, id)| (score.to_bits(), id))
            .collect();
        let (mut hits, mut files) = (Vec::new(), HashSet::new());
        while let Some((score, id)) = best.pop().filter(|_| hits.len() < limit) {
            let hit = index.piece(id as usize)?.filter(|hit| cut == Cut::Lines || files.insert(hit.path.clone()));
            hits.extend(hit.map(|hit| Hit { score: f32::from_bits(score), ..hit }));
        }
        Ok(hits)
    })
}

fn add_words(index: &Reader<'_>, named: &[&str], scores: &mut [f32]) -> Result<(), Fault> {
    let mut seen = HashSet::new();
    let terms = named.iter().filter(|word| seen.insert(words(word))).take(MAX_TERMS);
    let holders = terms.map(|word| index.having(&[word], COMMON + 1)).collect::<Result<Vec<_>, _>>()?;
    let all = scores.len() as f32;
    let rarity = |ids: &Vec<usize>| (1.0 + all / ids.len().max(1) as f32).ln();
    let total: f32 = holders.iter().filter(|ids| ids.len() <= COMMON).map(rarity).sum();
    let mut shares = HashMap::<usize, f32>::new();
    for ids in holders.iter().filter(|ids| ids.len() <= COMMON) {
        ids.iter().for_each(|id| *shares.entry(*id).or_default() += rarity(ids) / total);
    }
    shares.into_iter().for_each(|(id, share)| raise(scores, id, WORDS_GAIN * share * share));
    Ok(())
}

fn add_exact(index: &Reader<'_>, query: &str, named: &[&str], scores: &mut [f32]) -> Result<(), Fault> {
    let is_name =
        |word: &&&str| named.len() <= NAME_QUERY_WORDS && word.starts_with(char::is_uppercase) && **word != query;
    // Such as a question that begins with "Remind".
    let is_sentence = query.split_whitespace().count() > NAME_QUERY_WORDS;
    let names = named
        .iter()
        .filter(is_name)
        .filter(|word| !(is_sentence && query.starts_with(**word)))
        .map(|name| (name.to_string(), NAME_PIECES));
    let whole = Some(query.to_owned()).filter(|_| !named.is_empty() && words(query).len() <= MAX_TERMS);
    let wanted =
        whole.into_iter().chain(codes(query).into_iter().filter(|code| code != query)).map(|text| (text, EXACT_PIECES));
    for (text, most) in wanted.chain(names).take(MAX_TERMS) {
        let ids = index.having(&[&text, &words(&text).concat()], EXACT_PIECES + 1)?;
        for id in ids.iter().filter(|_| ids.len() <= most) {
            if index.piece(*id)?.is_some_and(|piece| spells(&piece.text, &text)) {
                raise(scores, *id, EXACT_GAIN);
            }
        }
    }
    Ok(())
}

fn raise(scores: &mut [f32], id: usize, gain: f32) {
    scores.get_mut(id).into_iter().for_each(|score| *score += gain);
}
