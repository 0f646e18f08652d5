//! One embedder's vectors in the index, in blocks that fill a page. A piece's id is its place among them.

use agentlib_inference::Probe;
use rusqlite::{Connection, OptionalExtension, params};

use super::database::Fault;
use crate::{Embedder, Embedding};

/// What a page of 32 KiB holds of one row.
const BLOCK_BYTES: usize = 32_700;

pub(super) struct Vectors {
    table: &'static str,
    vector_bytes: usize,
}

impl Vectors {
    pub(super) fn of(embedder: &Embedder, table: &'static str) -> Self {
        Self { table, vector_bytes: 4 + embedder.dimensions() }
    }

    fn per_block(&self) -> usize {
        (BLOCK_BYTES / self.vector_bytes).max(1)
    }

    /// Without an `embedding` the place is zeroed, if it has a block.
    pub(super) fn put(&self, connection: &Connection, id: i64, embedding: Option<&Embedding>) -> Result<(), Fault> {
        let (Self { table, vector_bytes }, block) = (self, id / self.per_block() as i64);
        let mut select = connection.prepare_cached(&format!("SELECT checksum, vectors FROM {table} WHERE id = ?"))?;
        let stored = select.query_one([block], |row| Ok((row.get(0)?, row.get(1)?))).optional()?;
        if stored.is_none() && embedding.is_none() {
            return Ok(());
        }
        let (checksum, mut vectors): (u32, Vec<u8>) = stored.unwrap_or_default();
        check(&vectors, checksum)?;
        vectors.resize(self.per_block() * vector_bytes, 0);
        let place = &mut vectors[id as usize % self.per_block() * vector_bytes..][..*vector_bytes];
        match embedding {
            Some(embedding) => place.copy_from_slice(&embedding.compact()),
            None => place.fill(0),
        }
        let mut replace = connection.prepare_cached(&format!("REPLACE INTO {table} VALUES (?, ?, ?)"))?;
        replace.execute(params![block, crc32fast::hash(&vectors), vectors])?;
        Ok(())
    }

    /// Gives `take` each block's first id and its cosines, in order. A cosine is 0 where there is no vector.
    pub(super) fn compare(
        &self,
        connection: &Connection,
        probe: &Probe,
        mut take: impl FnMut(usize, &[f32]),
    ) -> Result<(), Fault> {
        let mut blocks =
            connection.prepare(&format!("SELECT id, checksum, vectors FROM {} ORDER BY id", self.table))?;
        let (mut rows, mut cosines) = (blocks.query([])?, Vec::new());
        while let Some(row) = rows.next()? {
            let vectors = row.get_ref(2)?.as_blob().unwrap_or_default();
            check(vectors, row.get(1)?)?;
            cosines.clear();
            probe.compare(vectors, &mut cosines);
            take((row.get::<_, u32>(0)? as usize).saturating_mul(self.per_block()), &cosines);
        }
        Ok(())
    }
}

fn check(vectors: &[u8], checksum: u32) -> Result<(), Fault> {
    if crc32fast::hash(vectors) == checksum { Ok(()) } else { Err(Fault::Unusable("its vectors are damaged".into())) }
}
