//! Finds the longest start of a prompt among the blocks at hand and those in files.

use std::cmp::Reverse;
use std::collections::HashMap;

use agentlib_core::decode::{CacheFiles, Token, shared_prefix};

use super::block::{Block, Home, Lineage, Seal};
use super::file::SlotFile;
use super::{BLOCK, KvCache, Team};

/// The seals in the files, none of which is verified yet.
pub(super) type Stored = HashMap<Lineage, Vec<(Home, Seal)>>;

/// A block in a file, and how many of the wanted tokens it has.
struct Offer {
    count: usize,
    home: Home,
    seal: Seal,
}

impl KvCache {
    /// Moves to `files`, and writes to the own one until [`release`](Self::release).
    pub(in super::super) fn restore(&mut self, files: &CacheFiles, wanted: &[Token], team: &mut Team) {
        self.release(team);
        let mut kept = shared_prefix(&self.tokens, wanted);
        if files.own.is_some() && files.own != self.own_path {
            // The rest of the last block is of another conversation, and must not get into this one's file.
            kept -= kept % BLOCK;
        }
        self.truncate(kept);
        self.move_to(files);
        let (kept, stored) = (self.tokens.len(), self.stored());

        let (mut known, mut missing) = (Vec::new(), Vec::new());
        for (index, offer) in self.offers(&stored, wanted).into_iter().enumerate() {
            let held = kept.saturating_sub(index * BLOCK).min(BLOCK);
            let count = held.max(offer.as_ref().map_or(0, |offer| offer.count));
            match offer {
                Some(offer) if offer.count > held => missing.push(offer),
                Some(offer) if offer.count == held && self.blocks[index].home().is_none() => known.push((index, offer)),
                _ => {}
            }
            if count < BLOCK {
                break;
            }
        }
        let taken = team.map(&known, |(_, offer)| self.take(offer));
        for ((index, _), block) in known.iter().zip(taken) {
            if let Some(block) = block {
                self.blocks[*index] = block;
            }
        }
        let taken = team.map(&missing, |offer| self.take(offer));
        for (offer, block) in missing.iter().zip(taken) {
            let Some(block) = block else { break };
            self.truncate(self.tokens.len() - self.tokens.len() % BLOCK);
            self.tokens.extend_from_slice(&offer.seal.tokens[..offer.count]);
            self.blocks.push(block);
        }
        self.find_states(&stored, &wanted[..self.tokens.len()]);
        self.store(self.tokens.len() / BLOCK, team);
    }

    /// Blocks stay mapped from a file that stays as it is. Those of a file that is left come into memory.
    fn move_to(&mut self, files: &CacheFiles) {
        let own = files.own.as_deref().and_then(|path| SlotFile::to_write(path, self.layout).ok());
        let shared = files.shared.as_deref().and_then(|path| SlotFile::to_read(path, self.layout).ok());
        let full = self.tokens.len() / BLOCK;
        self.unmap(|index, _| index >= full);
        for (is_own, new) in [(true, own), (false, shared)] {
            match self.file(is_own).as_ref().filter(|old| new.as_ref().is_some_and(|new| new.is_same(old))) {
                Some(old) if old.is_unchanged() => continue,
                // What is sound in it is found again.
                Some(_) => self.drop_mapped(is_own),
                None => self.unmap(|_, home| home.is_own() == is_own),
            }
            *self.file(is_own) = new;
        }
        self.take_lost();
        for block in &mut self.blocks {
            if let Block::Held(_, home) = block {
                *home = None;
            }
        }
        self.own_path.clone_from(&files.own);
        self.max_slots = usize::try_from(files.limit / self.layout.slot_bytes() as u64).unwrap_or(usize::MAX);
    }

    fn stored(&self) -> Stored {
        let mut stored = Stored::new();
        let homes: [fn(usize) -> Home; 2] = [Home::Own, Home::Shared];
        for (file, home) in [self.own.as_ref(), self.shared.as_ref()].into_iter().zip(homes) {
            for (slot, seal) in file.into_iter().flat_map(SlotFile::seals) {
                stored.entry(seal.lineage).or_default().push((home(slot), seal));
            }
        }
        stored
    }

    /// For each block of `wanted`, the slot that has most of it.
    fn offers(&self, stored: &Stored, wanted: &[Token]) -> Vec<Option<Offer>> {
        let best = |(lineage, tokens)| {
            let offers = stored.get(&lineage)?.iter().cloned();
            let offers = offers.map(|(home, seal)| Offer { count: shared_prefix(&seal.tokens, tokens), home, seal });
            // A torn block's successor is in its slot or an earlier one.
            offers.filter(|offer| offer.count > 0).min_by_key(|offer| (Reverse(offer.count), offer.home))
        };
        self.chain(wanted).map(best).collect()
    }

    fn take(&self, offer: &Offer) -> Option<Block> {
        if offer.count == BLOCK {
            return self.map(offer.home, &offer.seal);
        }
        let (file, slot) = self.slot(offer.home)?;
        Some(Block::Held(file.read(slot, &offer.seal)?, Some(offer.home)))
    }
}
