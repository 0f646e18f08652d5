//! Recurrent states in the cache's files. One is cut into pieces of a block's size, and each is sealed like the
//! block of the state's last token, under a lineage of its own.

use std::borrow::Cow;

use agentlib_core::decode::Token;

use super::block::{Home, Lineage, Seal};
use super::restore::Stored;
use super::{BLOCK, KvCache, Team};

impl KvCache {
    /// The positions of the states that the files hold for starts of its tokens, in order.
    pub(in super::super) fn states(&self) -> impl Iterator<Item = usize> {
        self.states.keys().copied()
    }

    /// The others stay in the files until their slots are needed.
    pub(in super::super) fn retain_states(&mut self, is_needed: impl Fn(usize) -> bool) {
        self.states.retain(|position, _| is_needed(*position));
    }

    /// With the blocks that no file has yet.
    pub(in super::super) fn has_room_for_state(&self) -> bool {
        let due = self.blocks.iter().filter(|block| block.home().is_none()).count();
        self.free_slots().nth(due + self.pieces - 1).is_some()
    }

    /// Writes the state after all tokens, and says whether that has worked.
    pub(in super::super) fn store_state(&mut self, state: &[u8], team: &mut Team) -> bool {
        // It is of no use without the last block.
        self.store_all(team);
        let (tokens, bytes) = (self.tokens.clone(), self.layout.data_bytes);
        let Some((lineage, last)) = self.chain(&tokens).last() else { return false };
        let pieces: Vec<_> = state.chunks(bytes).enumerate().zip(self.free_slots()).collect();
        if pieces.len() < self.pieces {
            return false;
        }
        let written = self.write(&pieces, team, |_, &((index, piece), slot)| {
            let mut data = Cow::Borrowed(piece);
            if piece.len() < bytes {
                data.to_mut().resize(bytes, 0);
            }
            (slot, Seal::new(lineage.of_piece(index), last, &data), data)
        });
        let homes = written.into_iter().collect::<Option<_>>();
        homes.map(|homes| self.states.insert(tokens.len(), homes)).is_some()
    }

    /// Says whether all of it was sound.
    pub(in super::super) fn read_state(&self, position: usize, state: &mut [u8]) -> bool {
        let mut data = vec![0; self.layout.data_bytes];
        self.states.get(&position).is_some_and(|pieces| {
            pieces.iter().zip(state.chunks_mut(self.layout.data_bytes)).all(|((home, seal), piece)| {
                let is_sound = self.slot(*home).is_some_and(|(file, slot)| file.read_into(slot, seal, &mut data));
                piece.copy_from_slice(&data[..piece.len()]);
                is_sound
            })
        })
    }

    /// Notes the states of which every piece is `stored`, for starts of `wanted`.
    pub(super) fn find_states(&mut self, stored: &Stored, wanted: &[Token]) {
        self.states.clear();
        let blocks = self.chain(wanted).take(if self.pieces > 0 { usize::MAX } else { 0 });
        for (index, (lineage, tokens)) in blocks.enumerate() {
            let firsts = stored.get(&lineage.of_piece(0)).into_iter().flatten();
            for (_, Seal { tokens: last, .. }) in firsts.filter(|(_, seal)| tokens.starts_with(&seal.tokens)) {
                let pieces = (0..self.pieces).map(|piece| find(stored, lineage.of_piece(piece), last));
                if let Some(pieces) = pieces.collect() {
                    self.states.insert(index * BLOCK + last.len(), pieces);
                }
            }
        }
    }
}

fn find(stored: &Stored, lineage: Lineage, tokens: &[Token]) -> Option<(Home, Seal)> {
    stored.get(&lineage)?.iter().find(|(_, seal)| seal.tokens == tokens).cloned()
}
