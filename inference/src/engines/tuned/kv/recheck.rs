//! Takes blocks out of files that others have changed.

use agentlib_core::decode::Token;

use super::block::{Block, Home};
use super::file::SlotFile;
use super::{BLOCK, KvCache};

impl KvCache {
    /// Goes before a pass, and again before its result is trusted. It returns the tokens that are lost.
    ///
    /// A changed file is left alone for the rest of the turn, because its writer may not be done.
    pub(in super::super) fn recheck(&mut self) -> Vec<Token> {
        let full = self.tokens.len() / BLOCK;
        self.unmap(|index, _| index >= full);
        for is_own in [true, false] {
            let Some(file) = self.file(is_own).as_ref().filter(|file| !file.is_unchanged()) else { continue };
            if file.stamp().is_none() {
                // A pass may have read zeros, whatever the file holds now.
                self.drop_mapped(is_own);
            }
            self.unmap(|_, home| home.is_own() == is_own);
            *self.file(is_own) = None;
        }
        self.take_lost()
    }

    /// Reads the chosen blocks into memory. The blocks end at the first that fails.
    pub(super) fn unmap(&mut self, is_chosen: impl Fn(usize, Home) -> bool) {
        for index in 0..self.blocks.len() {
            if let Block::Mapped(_, home, ref seal) = self.blocks[index]
                && is_chosen(index, home)
            {
                let Some(data) = self.slot(home).and_then(|(file, slot)| file.read(slot, seal)) else {
                    return self.blocks.truncate(index);
                };
                self.blocks[index] = Block::Held(data, Some(home));
            }
        }
    }

    /// Ends the blocks at the first that is mapped from that file.
    pub(super) fn drop_mapped(&mut self, is_own: bool) {
        let is_from = |block: &Block| matches!(block, Block::Mapped(_, home, _) if home.is_own() == is_own);
        self.blocks.truncate(self.blocks.iter().position(is_from).unwrap_or(usize::MAX));
    }

    /// The tokens that have no block any more.
    pub(super) fn take_lost(&mut self) -> Vec<Token> {
        self.tokens.split_off(self.tokens.len().min(self.blocks.len() * BLOCK))
    }

    pub(super) fn file(&mut self, is_own: bool) -> &mut Option<SlotFile> {
        if is_own { &mut self.own } else { &mut self.shared }
    }
}
