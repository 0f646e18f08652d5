//! The tuned pass's KV cache: blocks that are computed straight into a mapped file.
//!
//! Saving writes a seal, and restoring maps and verifies. Nothing is synced: whatever a kill or a
//! power cut tears fails its checksum, and is computed again. Blocks that find no room on disk, or
//! have no file, live in memory.

#![expect(unsafe_code)]

mod block;
mod file;
mod restore;

use agentlib_core::decode::{EngineError, Token};
use block::{Block, Home, Layout, Lineage, Seal};
use file::SlotFile;
use memmap2::MmapMut;

use super::kernels::{BLOCK, CacheView, Team};

pub(super) struct KvCache {
    layout: Layout,
    root: Lineage,
    tokens: Vec<Token>,
    /// Enough for the tokens. An interrupted batch leaves more.
    blocks: Vec<Block>,
    own: Option<SlotFile>,
    shared: Option<SlotFile>,
    /// The most slots in the own file.
    max_slots: usize,
    locked: bool,
}

impl KvCache {
    /// `identity` names the model and the format.
    pub(super) fn new(identity: &str, bytes_per_token: usize) -> Self {
        Self {
            layout: Layout { data_bytes: BLOCK * bytes_per_token },
            root: Lineage::of(identity.as_bytes()),
            tokens: Vec::new(),
            blocks: Vec::new(),
            own: None,
            shared: None,
            max_slots: 0,
            locked: false,
        }
    }

    pub(super) fn tokens(&self) -> &[Token] {
        &self.tokens
    }

    /// The blocks, with room for `count` more tokens.
    pub(super) fn open(&mut self, count: usize) -> Result<CacheView<'_>, EngineError> {
        let (position, full) = (self.tokens.len(), self.tokens.len() / BLOCK);
        self.relock();
        if self.tokens.len() != position {
            return Err(EngineError::Failed("another process has taken over this run's cache".into()));
        }
        if matches!(self.blocks.get(full), Some(Block { home: Home::Shared(_), .. })) {
            self.blocks.truncate(full + 1);
            let mut copy = self.new_block()?;
            copy.unsealed().copy_from_slice(self.blocks[full].data());
            self.blocks[full] = copy;
        }
        while self.blocks.len() * BLOCK < position + count {
            let block = self.new_block()?;
            self.blocks.push(block);
        }
        let (full, open) = self.blocks.split_at_mut(full);
        let open = open.iter_mut().map(|block| bytemuck::cast_slice_mut(block.unsealed()));
        Ok(CacheView::new(position, full.iter().map(Block::halves), open))
    }

    /// Records tokens that have been computed, and seals the blocks that they fill.
    pub(super) fn extend(&mut self, tokens: &[Token], team: &mut Team) {
        let full = self.tokens.len() / BLOCK;
        self.tokens.extend_from_slice(tokens);
        if self.tokens.len() / BLOCK > full {
            self.seal(self.tokens.len() / BLOCK, team);
        }
    }

    /// The files keep the rest until their slots are needed.
    pub(super) fn truncate(&mut self, length: usize) {
        self.tokens.truncate(length);
        self.blocks.truncate(self.tokens.len().div_ceil(BLOCK));
    }

    /// Seals the last block too, and lets go of the lock.
    pub(super) fn release(&mut self, team: &mut Team) {
        if self.locked {
            self.truncate(self.tokens.len());
            self.seal(self.blocks.len(), team);
            self.own.iter().for_each(SlotFile::unlock);
            self.locked = false;
        }
    }

    /// Takes the lock again, and drops what someone else has changed meanwhile or is changing now.
    fn relock(&mut self) {
        let Some(own) = self.own.as_ref().filter(|_| !self.locked) else { return };
        self.locked = own.lock();
        let lost = |block: &Block| matches!(block.home, Home::Own(..)) && !(self.locked && block.is_untouched());
        if let Some(first) = self.blocks.iter().position(lost) {
            self.truncate(first * BLOCK);
        }
        self.own.take_if(|_| !self.locked);
    }

    fn seal(&mut self, blocks: usize, team: &mut Team) {
        if !self.blocks[..blocks].iter().any(Block::needs_seal) {
            return;
        }
        let chain = self.chain(&self.tokens).take(blocks).enumerate();
        let due: Vec<_> = chain.filter(|(index, _)| self.blocks[*index].needs_seal()).collect();
        let seals =
            team.map(&due, |(index, (lineage, tokens))| Seal::new(*lineage, tokens, self.blocks[*index].data()));
        let due: Vec<_> = due.into_iter().map(|(index, _)| index).collect();
        due.into_iter().zip(seals).for_each(|(index, seal)| self.blocks[index].set_seal(seal));
    }

    /// The tokens of each block, with what came before them.
    fn chain<'a>(&self, tokens: &'a [Token]) -> impl Iterator<Item = (Lineage, &'a [Token])> + use<'a> {
        tokens
            .chunks(BLOCK)
            .scan(self.root, |lineage, tokens| Some((std::mem::replace(lineage, lineage.after(tokens)), tokens)))
    }

    /// In the first slot that holds none of our blocks, which is the file's end unless we rewound.
    fn new_block(&self) -> Result<Block, EngineError> {
        let mut used = vec![false; self.blocks.len() + 1];
        for block in &self.blocks {
            if let Home::Own(slot, _) = block.home
                && let Some(used) = used.get_mut(slot)
            {
                *used = true;
            }
        }
        let free = used.iter().position(|used| !used).filter(|slot| *slot < self.max_slots);
        let on_disk =
            free.zip(self.own.as_ref()).and_then(|(slot, own)| Some(Home::Own(slot, own.map_mut(slot).ok()?)));
        let home = on_disk.map_or_else(|| MmapMut::map_anon(self.layout.slot_bytes()).map(Home::Memory), Ok);
        let home = home.map_err(|error| EngineError::Failed(format!("there is no room for the KV cache: {error}")))?;
        Ok(Block { home, layout: self.layout, seal: None })
    }
}
