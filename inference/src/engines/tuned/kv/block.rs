//! The keys and values of 32 positions, and the seal that ties them to their tokens and model.

use std::io;

use agentlib_core::decode::Token;
use agentlib_core::digest::digest;
use agentlib_models::limits::Demand;
use half::f16;
use memmap2::{Mmap, MmapMut, MmapOptions};

use super::BLOCK;

/// The largest page of a phone.
const PAGE: usize = 16 << 10;

#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub(super) data_bytes: usize,
}

impl Layout {
    /// The data, then the seal, then padding to whole pages.
    pub(super) fn slot_bytes(self) -> usize {
        (self.data_bytes + Seal::BYTES).next_multiple_of(PAGE)
    }
}

/// A hash of the model and of all tokens before a block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Lineage([u8; 32]);

impl Lineage {
    pub(super) fn of(bytes: &[u8]) -> Self {
        let hash = digest(bytes);
        Self(std::array::from_fn(|index| hash.as_bytes()[index]))
    }

    pub(super) fn after(self, tokens: &[Token]) -> Self {
        Self::of(&[&self.0, bytemuck::cast_slice(tokens)].concat())
    }

    /// That of a piece of a recurrent state. No tokens have that length in bytes.
    pub(super) fn of_piece(self, index: usize) -> Self {
        Self::of(&[&self.0[..], &(index as u64).to_le_bytes(), &[0]].concat())
    }
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Seal {
    pub(super) lineage: Lineage,
    pub(super) tokens: Vec<Token>,
    checksum: u32,
}

impl Seal {
    pub(super) const BYTES: usize = 32 + 4 * (2 + BLOCK);

    pub(super) fn new(lineage: Lineage, tokens: &[Token], data: &[u8]) -> Self {
        let mut crc = crc32fast::Hasher::new();
        [&lineage.0, bytemuck::cast_slice(tokens), data].into_iter().for_each(|bytes| crc.update(bytes));
        Self { lineage, tokens: tokens.into(), checksum: crc.finalize() }
    }

    pub(super) fn fits(&self, data: &[u8]) -> bool {
        *self == Self::new(self.lineage, &self.tokens, data)
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (lineage, rest) = bytes.split_first_chunk()?;
        let mut words = rest.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
        let (checksum, count) = (words.next()?, words.next().filter(|count| (1..=BLOCK as u32).contains(count))?);
        Some(Self { lineage: Lineage(*lineage), tokens: words.take(count as usize).collect(), checksum })
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let words = [self.checksum, self.tokens.len() as u32].into_iter().chain(self.tokens.iter().copied());
        self.lineage.0.into_iter().chain(words.flat_map(u32::to_le_bytes)).collect()
    }
}

pub(super) enum Block {
    /// In pages of its own, and in a file too if it is unchanged since.
    Held(MmapMut, Option<Home>),
    /// In a file's pages, which the system can drop.
    Mapped(Mmap, Home, Seal),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Home {
    /// A slot of the file that an agent's runs share.
    Shared(usize),
    /// A slot of the run's own file.
    Own(usize),
}

impl Home {
    pub(super) fn is_own(self) -> bool {
        matches!(self, Self::Own(_))
    }
}

impl Block {
    pub(super) fn pages(layout: Layout) -> io::Result<MmapMut> {
        Demand::data(layout.data_bytes as u64).check()?;
        MmapOptions::new().len(layout.data_bytes).populate().map_anon()
    }

    pub(super) fn home(&self) -> Option<Home> {
        match *self {
            Self::Held(_, home) => home,
            Self::Mapped(_, home, _) => Some(home),
        }
    }

    pub(super) fn data(&self) -> &[u8] {
        match self {
            Self::Held(data, _) => data,
            Self::Mapped(data, ..) => data,
        }
    }

    pub(super) fn halves(&self) -> &[f16] {
        bytemuck::cast_slice(self.data())
    }

    /// A mapped block cannot be written.
    pub(super) fn halves_mut(&mut self) -> Option<&mut [f16]> {
        let Self::Held(data, home) = self else { return None };
        *home = None;
        Some(bytemuck::cast_slice_mut(data))
    }
}
