//! What a query reads of the index, as that is at one moment.

use rusqlite::{OptionalExtension, Transaction, params};

use super::Hit;
use super::database::Fault;
use super::embedders::Meaning;
use super::vectors::Vectors;

/// The English embedder's share of a likeness, where the query and the piece are both English.
const ENGLISH_SHARE: f32 = 0.8;
/// Its cosines are lower by so much on average, which would favour the pieces in other languages.
const ENGLISH_LAG: f32 = 0.04;

pub(super) struct Reader<'a> {
    pub(super) transaction: Transaction<'a>,
    pub(super) general: &'a Vectors,
    pub(super) english: Option<&'a Vectors>,
}

impl Reader<'_> {
    /// By id. It is 0 where there is no piece.
    pub(super) fn likenesses(&self, query: &Meaning) -> Result<Vec<f32>, Fault> {
        let (Self { transaction, general, english }, mut all) = (self, Vec::new());
        general.compare(transaction, &query.general.probe(), |_, cosines| all.extend(cosines))?;
        if let Some((vectors, query)) = english.zip(query.english.as_ref()) {
            vectors.compare(transaction, &query.probe(), |first, cosines| {
                for (likeness, cosine) in all.iter_mut().skip(first).zip(cosines).filter(|(_, it)| **it != 0.0) {
                    *likeness += ENGLISH_SHARE * (cosine + ENGLISH_LAG - *likeness);
                }
            })?;
        }
        Ok(all)
    }

    /// Up to so many pieces that have any of these `phrases`, which stay text whatever signs they have.
    pub(super) fn having(&self, phrases: &[&str], most: usize) -> Result<Vec<usize>, Fault> {
        let quoted: Vec<_> = phrases.iter().map(|phrase| format!("\"{}\"", phrase.replace(['"', '\0'], " "))).collect();
        let mut select = self.transaction.prepare_cached("SELECT rowid FROM words WHERE words MATCH ? LIMIT ?")?;
        let ids =
            select.query_map(params![quoted.join(" OR "), most as i64], |row| Ok(row.get::<_, u32>(0)? as usize))?;
        Ok(ids.collect::<Result<_, _>>()?)
    }

    pub(super) fn piece(&self, id: usize) -> Result<Option<Hit>, Fault> {
        let mut select = self
            .transaction
            .prepare_cached("SELECT path, line, text FROM pieces, words WHERE id = ?1 AND words.rowid = ?1")?;
        let hit = |row: &rusqlite::Row<'_>| {
            Ok(Hit {
                path: row.get(0)?,
                line: row.get::<_, u32>(1)? as usize,
                text: row.get(2)?,
                score: 0.0,
                local_only: false,
            })
        };
        Ok(select.query_one([id as i64], hit).optional()?)
    }
}
