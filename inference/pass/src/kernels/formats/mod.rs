//! ggml's block formats, unpacked so that each lane holds one row.

mod blocks;
mod superblocks;

pub(super) use blocks::{Iq4Nl, Q4_0, Q4_1, Q5_0, Q5_1, Q8_0};
pub(super) use superblocks::{Iq4Xs, Q2K, Q3K, Q4K, Q5K, Q6K};

use super::input::Start;
use crate::simd::Simd;
use agentlib_models::gguf::NONLINEAR_LEVELS;

const NIBBLES: u32 = 0x0f0f_0f0f;

/// 32 weights of each of `S::LANES` rows.
pub(super) struct Unpacked<S: Simd> {
    /// One byte for each weight, four to a lane.
    pub(super) quants: [S::Ints; 8],
    /// The scale, and what the format's [`Second`] says.
    pub(super) scales: [S::Floats; 2],
}

/// What a format has besides one scale for 32 weights.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Second {
    Nothing,
    /// A number that is added to each weight.
    Offset,
    /// One such number for the first 16 weights, and another for the rest.
    Offsets,
    /// Another scale, for the last 16 weights.
    Scale,
}

/// Takes the blocks of a row in order.
pub(super) trait Sink<S: Simd> {
    /// # Safety
    ///
    /// As for [`Simd`], and the sink must have room.
    #[inline(always)]
    unsafe fn take(&mut self, block: Unpacked<S>) {
        self.take_with_offset(block, S::floats(0.0));
    }

    /// `late` is the second of [`Second::Offsets`].
    ///
    /// # Safety
    ///
    /// As for [`take`](Self::take).
    unsafe fn take_with_offset(&mut self, block: Unpacked<S>, late: S::Floats);
}

pub(super) trait Format {
    /// The bytes of one of ggml's blocks.
    const BYTES: usize;
    /// How many blocks of 32 weights that holds.
    const BLOCKS: usize;
    /// The largest magnitude of a quant.
    const LARGEST: u8;
    const SECOND: Second;

    /// Where a sum starts, so that the quant that stands for zero adds nothing.
    fn start<S: Simd>(half: usize) -> Start;

    /// # Safety
    ///
    /// As for [`Simd`]. `S::LANES` blocks must lie at `first`, `stride` bytes apart.
    unsafe fn unpack<S: Simd>(first: *const u8, stride: usize, sink: &mut impl Sink<S>);
}

#[inline(always)]
unsafe fn field<S: Simd>(bits: S::Ints, shift: u32, mask: u32) -> S::Ints {
    S::and(S::shift_right(bits, shift), S::ints(mask))
}

#[inline(always)]
unsafe fn load_32<S: Simd>(first: *const u8, stride: usize) -> [S::Ints; 8] {
    let ([a, b, c, d], [e, f, g, h]) = (S::load_rows(first, stride), S::load_rows(first.add(16), stride));
    [a, b, c, d, e, f, g, h]
}

/// 16 bytes, whose low nibbles are the first 16 weights.
#[inline(always)]
unsafe fn load_nibbles<S: Simd>(first: *const u8, stride: usize) -> [S::Ints; 8] {
    let both = S::load_rows(first, stride);
    let mut quants = [both[0]; 8];
    for index in 0..4 {
        (quants[index], quants[index + 4]) = (field::<S>(both[index], 0, NIBBLES), field::<S>(both[index], 4, NIBBLES));
    }
    quants
}

/// Likewise, where each nibble stands for one of [`NONLINEAR_LEVELS`]. They come as Q8_0's quants do.
#[inline(always)]
unsafe fn nonlinear<S: Simd>(first: *const u8, stride: usize) -> [S::Ints; 8] {
    let mut levels = [0; 16];
    for (level, value) in levels.iter_mut().zip(NONLINEAR_LEVELS) {
        *level = value.cast_unsigned() ^ if S::SIGNED_WEIGHTS { 0 } else { 0x80 };
    }
    let mut quants = load_nibbles::<S>(first, stride);
    for four in &mut quants {
        *four = S::look_up(&levels, *four);
    }
    quants
}
