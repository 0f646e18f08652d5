//! Finds the longest start of a prompt among the blocks at hand and those in files.

use std::collections::HashMap;
use std::mem::take;
use std::path::Path;

use agentlib_core::decode::{CacheFiles, Token, shared_prefix};

use super::super::kernels::{BLOCK, Team};
use super::KvCache;
use super::block::{Block, Home, Lineage, Seal};
use super::file::SlotFile;

/// Where a block can come from, from the dearest to the cheapest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    /// We have it, but not in one of this run's files.
    Copy,
    Own(usize),
    Shared(usize),
    Held,
}

impl KvCache {
    /// Moves to `files`, and takes the own one's lock until [`release`](Self::release).
    pub(in super::super) fn restore(&mut self, files: &CacheFiles, wanted: &[Token], team: &mut Team) {
        self.release(team);
        self.relock();
        self.truncate(shared_prefix(&self.tokens, wanted));
        let (own, shared) = (files.own.as_deref().map(Path::new), files.shared.as_deref().map(Path::new));
        let is_at = |file: &Option<SlotFile>, path: Option<&Path>| match (file, path) {
            (Some(file), Some(path)) => file.is_at(path),
            (file, _) => file.is_none() && path.is_none(),
        };
        let (same_own, same_shared) = (is_at(&self.own, own), is_at(&self.shared, shared));
        // The file that we leave stays locked until its blocks are copied.
        let left = self.own.take_if(|_| !same_own);
        if !same_own {
            self.own = own.and_then(|path| SlotFile::to_write(path, self.layout).ok());
        }
        if !same_shared {
            self.shared = shared.and_then(|path| SlotFile::to_read(path, self.layout).ok());
        }
        self.locked = self.own.is_some();
        self.max_slots = usize::try_from(files.limit / self.layout.slot_bytes() as u64).unwrap_or(usize::MAX);

        let stays = |block: &Block| match block.home {
            Home::Memory(_) => same_own || self.own.is_none(),
            Home::Own(..) => same_own,
            Home::Shared(_) => same_shared,
        };
        let at_hand: Vec<_> =
            self.blocks.iter().map(|block| if stays(block) { Source::Held } else { Source::Copy }).collect();
        let plan = self.plan(wanted, &at_hand);
        let length = self.gather(&plan, team);
        self.tokens = wanted[..length].into();
        self.seal(length / BLOCK, team);
        left.iter().for_each(SlotFile::unlock);
    }

    /// For each block of `wanted` the source that has most of it, how much, and its seal in a file.
    fn plan(&self, wanted: &[Token], at_hand: &[Source]) -> Vec<(usize, Source, Option<Seal>)> {
        let mut stored: HashMap<Lineage, Vec<(Source, Seal)>> = HashMap::new();
        let kinds: [fn(usize) -> Source; 2] = [Source::Own, Source::Shared];
        for (file, source) in [&self.own, &self.shared].into_iter().zip(kinds) {
            for (slot, seal) in file.iter().flat_map(SlotFile::seals) {
                stored.entry(seal.lineage).or_default().push((source(slot), seal));
            }
        }
        let mut plan = Vec::new();
        for (index, (lineage, tokens)) in self.chain(wanted).enumerate() {
            let held = at_hand.get(index).map(|source| (BLOCK.min(self.tokens.len() - index * BLOCK), *source, None));
            let stored = stored.remove(&lineage).into_iter().flatten();
            let offers =
                stored.map(|(source, seal)| (shared_prefix(&seal.tokens, tokens), source, Some(seal))).chain(held);
            plan.extend(offers.filter(|(count, ..)| *count > 0).max_by_key(|(count, source, _)| (*count, *source)));
            if plan.get(index).is_none_or(|(count, ..)| *count < BLOCK) {
                break;
            }
        }
        plan
    }

    /// Makes the plan's blocks ours, as far as they are sound, and returns how many tokens they hold.
    fn gather(&mut self, plan: &[(usize, Source, Option<Seal>)], team: &mut Team) -> usize {
        let mut at_hand = take(&mut self.blocks).into_iter();
        let mut originals = Vec::new();
        for (_, source, seal) in plan {
            let mapped = |home| Block { home, layout: self.layout, seal: seal.clone() };
            let block = match (*source, at_hand.next()) {
                (Source::Own(slot), _) => {
                    self.own.as_ref().and_then(|file| Some(mapped(Home::Own(slot, file.map_mut(slot).ok()?))))
                }
                (Source::Shared(slot), _) => {
                    self.shared.as_ref().and_then(|file| Some(mapped(Home::Shared(file.map(slot).ok()?))))
                }
                (Source::Held | Source::Copy, block) => block,
            };
            let Some(block) = block else { break };
            originals.push((*source, block));
        }
        let from_files = |source: &Source| matches!(source, Source::Own(_) | Source::Shared(_));
        let unverified: Vec<_> = originals.iter().enumerate().filter(|(_, (source, _))| from_files(source)).collect();
        let verdicts = team.map(&unverified, |(index, (_, block))| (!block.verifies()).then_some(*index));
        if let Some(first_torn) = verdicts.into_iter().flatten().next() {
            originals.truncate(first_torn);
        }

        // Those that stay go in first, so that no copy takes the slot of one.
        let mut copies = Vec::new();
        for (index, (source, block)) in originals.into_iter().enumerate() {
            if source == Source::Copy { copies.push((index, block)) } else { self.blocks.push(block) }
        }
        for (index, original) in copies {
            let Ok(mut copy) = self.new_block() else {
                self.blocks.truncate(index);
                break;
            };
            copy.unsealed().copy_from_slice(original.data());
            self.blocks.insert(index, copy);
        }
        plan[..self.blocks.len()].iter().map(|(count, ..)| count).sum()
    }
}
