//! The keys and values of 32 positions, and the seal that ties them to their tokens and model.

use agentlib_core::decode::Token;
use agentlib_core::digest::digest;
use half::f16;
use memmap2::{Mmap, MmapMut};

use super::super::kernels::BLOCK;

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

    pub(super) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (lineage, rest) = bytes.split_first_chunk()?;
        let mut words = rest.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
        let (checksum, count) = (words.next()?, words.next().filter(|count| (1..=BLOCK as u32).contains(count))?);
        Some(Self { lineage: Lineage(*lineage), tokens: words.take(count as usize).collect(), checksum })
    }

    fn to_bytes(&self) -> Vec<u8> {
        let words = [self.checksum, self.tokens.len() as u32].into_iter().chain(self.tokens.iter().copied());
        self.lineage.0.into_iter().chain(words.flat_map(u32::to_le_bytes)).collect()
    }
}

pub(super) struct Block {
    pub(super) home: Home,
    pub(super) layout: Layout,
    /// What the file says of the block, if it is in one and unchanged since.
    pub(super) seal: Option<Seal>,
}

pub(super) enum Home {
    Memory(MmapMut),
    /// A slot of the run's own file.
    Own(usize, MmapMut),
    /// A slot of the file that an agent's runs share.
    Shared(Mmap),
}

impl Block {
    pub(super) fn data(&self) -> &[u8] {
        &self.slot()[..self.layout.data_bytes]
    }

    pub(super) fn halves(&self) -> &[f16] {
        bytemuck::cast_slice(self.data())
    }

    /// The data, to be changed. The seal goes first, which tells others that map the slot.
    pub(super) fn unsealed(&mut self) -> &mut [u8] {
        self.seal = None;
        let (data, seal) = match &mut self.home {
            Home::Memory(map) | Home::Own(_, map) => map.split_at_mut(self.layout.data_bytes),
            Home::Shared(_) => return &mut [],
        };
        seal[..Seal::BYTES].fill(0);
        data
    }

    pub(super) fn needs_seal(&self) -> bool {
        self.seal.is_none() && matches!(self.home, Home::Own(..))
    }

    pub(super) fn set_seal(&mut self, seal: Seal) {
        if let Home::Own(_, map) = &mut self.home {
            let bytes = seal.to_bytes();
            map[self.layout.data_bytes..][..bytes.len()].copy_from_slice(&bytes);
            self.seal = Some(seal);
        }
    }

    /// Whether another process has left it alone since we last had the lock.
    pub(super) fn is_untouched(&self) -> bool {
        !matches!(self.home, Home::Own(..))
            || (self.seal.is_some()
                && self.seal == Seal::from_bytes(&self.slot()[self.layout.data_bytes..][..Seal::BYTES]))
    }

    pub(super) fn verifies(&self) -> bool {
        self.seal.as_ref().is_some_and(|seal| *seal == Seal::new(seal.lineage, &seal.tokens, self.data()))
    }

    fn slot(&self) -> &[u8] {
        match &self.home {
            Home::Memory(map) | Home::Own(_, map) => map,
            Home::Shared(map) => map,
        }
    }
}
