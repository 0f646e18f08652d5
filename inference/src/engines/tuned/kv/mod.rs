//! The tuned pass's KV cache. A block is computed in memory. When it fills it is written to a file, and
//! is mapped from there, so that the system can drop its pages.
//!
//! Nothing is synced: whatever a kill, a power cut or another writer tears fails its checksum, and is
//! computed again.

mod block;
mod file;
mod recheck;
mod restore;
mod states;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use agentlib_core::decode::{EngineError, Token};
use agentlib_pass::{BLOCK, CacheView, Team};
use block::{Block, Home, Layout, Lineage, Seal};
use file::SlotFile;

pub(super) struct KvCache {
    layout: Layout,
    root: Lineage,
    tokens: Vec<Token>,
    /// Enough for the tokens. An interrupted batch leaves more.
    blocks: Vec<Block>,
    /// By position, where the pieces of a recurrent state are.
    states: BTreeMap<usize, Vec<(Home, Seal)>>,
    /// How many pieces one has.
    pieces: usize,
    own: Option<SlotFile>,
    shared: Option<SlotFile>,
    /// That of the last turn.
    own_path: Option<String>,
    /// The most slots that may be written to the own file, which is none between turns.
    max_slots: usize,
}

impl KvCache {
    /// `identity` names the model and the format.
    pub(super) fn new(identity: &str, bytes_per_token: usize, state_bytes: usize) -> Self {
        // A model with no attention still needs slots for its state.
        let data_bytes = if bytes_per_token > 0 { BLOCK * bytes_per_token } else { state_bytes.min(1 << 20) };
        Self {
            layout: Layout { data_bytes },
            states: BTreeMap::new(),
            pieces: state_bytes.div_ceil(data_bytes),
            root: Lineage::of(identity.as_bytes()),
            tokens: Vec::new(),
            blocks: Vec::new(),
            own: None,
            shared: None,
            own_path: None,
            max_slots: 0,
        }
    }

    pub(super) fn tokens(&self) -> &[Token] {
        &self.tokens
    }

    /// The blocks, with room for `count` more tokens. It goes after [`recheck`](Self::recheck).
    pub(super) fn open(&mut self, count: usize) -> Result<CacheView<'_>, EngineError> {
        let (position, full) = (self.tokens.len(), self.tokens.len() / BLOCK);
        while self.blocks.len() * BLOCK < position + count {
            let no_room = |error| EngineError::Failed(format!("there is no room for the KV cache: {error}"));
            self.blocks.push(Block::Held(Block::pages(self.layout).map_err(no_room)?, None));
        }
        let (full, open) = self.blocks.split_at_mut(full);
        let open = open.iter_mut().map(Block::halves_mut).collect::<Option<Vec<_>>>();
        let open = open.ok_or_else(|| EngineError::Failed("the KV cache's last block is read-only".into()))?;
        Ok(CacheView::new(position, full.iter().map(Block::halves), open.into_iter()))
    }

    /// Records tokens that have been computed, and stores the blocks that they fill.
    pub(super) fn extend(&mut self, tokens: &[Token], team: &mut Team) {
        let full = self.tokens.len() / BLOCK;
        self.tokens.extend_from_slice(tokens);
        if self.tokens.len() / BLOCK > full {
            self.store(self.tokens.len() / BLOCK, team);
        }
    }

    /// The files keep the rest until their slots are needed.
    pub(super) fn truncate(&mut self, length: usize) {
        self.tokens.truncate(length);
        self.blocks.truncate(self.tokens.len().div_ceil(BLOCK));
        self.states.retain(|position, _| *position <= self.tokens.len());
    }

    /// Whether what is computed goes to a file.
    pub(super) fn is_writing(&self) -> bool {
        self.own.is_some() && self.max_slots > 0
    }

    /// Stores the last block too, and stops writing.
    pub(super) fn release(&mut self, team: &mut Team) {
        self.store_all(team);
        self.max_slots = 0;
    }

    fn store_all(&mut self, team: &mut Team) {
        self.truncate(self.tokens.len());
        self.store(self.blocks.len(), team);
    }

    /// Writes those of the first `count` blocks that no file has.
    fn store(&mut self, count: usize, team: &mut Team) {
        let is_due = |block: &Block| block.home().is_none();
        if !self.is_writing() || !self.blocks[..count].iter().any(is_due) {
            return;
        }
        let tokens = self.tokens.clone();
        let chain = self.chain(&tokens).take(count).enumerate();
        let due: Vec<_> = chain.filter(|(index, _)| is_due(&self.blocks[*index])).zip(self.free_slots()).collect();
        let written = self.write(&due, team, |cache, &((index, (lineage, tokens)), slot)| {
            let data = cache.blocks[index].data();
            (slot, Seal::new(lineage, tokens, data), data.into())
        });
        let written = due.iter().zip(written).filter_map(|(((index, _), _), written)| Some((*index, written?)));
        let written: Vec<_> = written.collect();
        let mapped = team.map(&written, |(_, (home, seal))| self.map(*home, seal));
        for ((index, (home, _)), mapped) in written.into_iter().zip(mapped) {
            match (&mut self.blocks[index], mapped) {
                (block, Some(mapped)) => *block = mapped,
                (Block::Held(_, held), None) => *held = Some(home),
                (Block::Mapped(..), None) => {}
            }
        }
    }

    /// Those of the own file that hold nothing of ours. They start at its end unless we rewound.
    fn free_slots(&self) -> impl Iterator<Item = usize> + use<> {
        let states = self.states.values().flatten().map(|(home, _)| *home);
        let used: HashSet<_> = self.blocks.iter().filter_map(Block::home).chain(states).collect();
        (0..self.max_slots).filter(move |slot| !used.contains(&Home::Own(*slot)))
    }

    /// Writes to the own file the slot, the seal and the data that `sealed` gives for each item.
    fn write<T: Sync>(
        &mut self,
        items: &[T],
        team: &mut Team,
        sealed: impl for<'b> Fn(&'b Self, &'b T) -> (usize, Seal, Cow<'b, [u8]>) + Sync,
    ) -> Vec<Option<(Home, Seal)>> {
        let Some(own) = self.own.as_ref().filter(|_| !items.is_empty()) else { return vec![None; items.len()] };
        let was_trusted = own.is_unchanged();
        let written = team.map(items, |item| {
            let (slot, seal, data) = sealed(self, item);
            own.write(slot, &data, &seal).ok().map(|()| (Home::Own(slot), seal))
        });
        // Our writes hide from the stamp what others did meanwhile, but that shows in the seals.
        let is_sealed = |block: &Block| match block {
            Block::Mapped(_, Home::Own(slot), seal) => own.seal(*slot).as_ref() == Some(seal),
            _ => true,
        };
        let trusted = own.restamp().filter(|_| was_trusted && self.blocks.iter().all(is_sealed));
        self.own.iter_mut().for_each(|own| own.trusted = trusted);
        if written.contains(&None) {
            // A disk that has failed is left alone for the rest of the turn.
            self.max_slots = 0;
        }
        written
    }

    /// Only a full block is mapped, because any other is about to be written.
    fn map(&self, home: Home, seal: &Seal) -> Option<Block> {
        let (file, slot) = self.slot(home).filter(|_| seal.tokens.len() == BLOCK)?;
        Some(Block::Mapped(file.map(slot, seal)?, home, seal.clone()))
    }

    fn slot(&self, home: Home) -> Option<(&SlotFile, usize)> {
        match home {
            Home::Own(slot) => Some((self.own.as_ref()?, slot)),
            Home::Shared(slot) => Some((self.shared.as_ref()?, slot)),
        }
    }

    /// The tokens of each block, with what came before them.
    fn chain<'a>(&self, tokens: &'a [Token]) -> impl Iterator<Item = (Lineage, &'a [Token])> + use<'a> {
        tokens
            .chunks(BLOCK)
            .scan(self.root, |lineage, tokens| Some((std::mem::replace(lineage, lineage.after(tokens)), tokens)))
    }
}
