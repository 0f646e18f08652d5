//! Activations at 8 bits with one scale for a group, as packed panels take them.
//!
//! A *record* is one group of one token, or for `smmla` of two, whose values then take turns by eights.
//! All records of a group lie together, so that a tile finds its own at fixed distances.

use agentlib_models::packed::{Form, GROUP, Layout};

use crate::kernels::hadamard;
use crate::simd::Simd;

/// A tile may read so many records beyond the last.
pub(super) const SPARE_RECORDS: usize = 1;

/// What the values are to the weights.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Input {
    /// For quants of fewer than 8 bits.
    Plain,
    Rotated,
    /// The sums of blocks, for their offsets.
    BlockSums,
}

impl Input {
    /// That of the quants of a form.
    pub(crate) fn of(form: Form) -> Self {
        if form.is_rotated { Self::Rotated } else { Self::Plain }
    }
}

/// Where the records of a batch are.
#[derive(Clone, Copy)]
pub(crate) struct Records {
    /// In one record.
    pub(super) tokens: usize,
    pub(super) size: usize,
    /// The quants end there.
    pub(super) scale_at: usize,
    /// From one group to the next.
    pub(super) stride: usize,
}

/// What follows the quants in the plain layout. For each size of weights, it has what a run's sums start from.
/// Where those are pairs of 16 bits, each half has its own.
#[repr(C)]
pub(super) struct Starts {
    scale: f32,
    pub(super) eight: i32,
    pub(super) four: [i32; GROUP / 32],
    pub(super) five: [i32; GROUP / 32],
    pub(super) six: [i32; GROUP / 16],
}

impl Records {
    pub(crate) const fn of(layout: Layout, batch: usize) -> Self {
        let (tokens, rest) = match layout {
            Layout::Plain => (1, size_of::<Starts>()),
            Layout::Dot => (1, 4),
            Layout::Matrix => (2, 16),
        };
        let size = (tokens * GROUP + rest).next_multiple_of(64);
        Self {
            tokens,
            size,
            scale_at: tokens * GROUP,
            stride: if tokens == 1 { batch } else { batch.div_ceil(2) } * size,
        }
    }

    /// For tokens of so many values.
    pub(crate) fn bytes(self, width: usize) -> usize {
        width.div_ceil(GROUP) * self.stride + SPARE_RECORDS * self.size
    }

    pub(crate) fn start_of(self, group: usize) -> usize {
        group * self.stride
    }

    /// The number of a token's record, and which of its tokens it is.
    pub(super) fn holding(self, token: usize) -> (usize, usize) {
        if self.tokens == 1 { (token, 0) } else { (token / 2, token % 2) }
    }

    /// Where a token's record of a group starts, and which of its tokens it is.
    pub(in crate::kernels) fn place(self, token: usize, group: usize) -> (usize, usize) {
        let (record, member) = self.holding(token);
        (self.start_of(group) + record * self.size, member)
    }
}

/// Writes a group's values into a record, as its token of the number `member`.
///
/// # Safety
///
/// As for [`Simd`]. There must be whole blocks of values, and no more than a group.
#[inline(always)]
pub(super) unsafe fn quantize<S: Simd>(layout: Layout, values: &[f32], kind: Input, record: *mut u8, member: usize) {
    let (records, length) = (Records::of(layout, 0), values.len());
    let mut rotated = std::mem::MaybeUninit::<super::Aligned<[f32; GROUP]>>::uninit();
    let (mut values, rotated) = (values.as_ptr(), rotated.as_mut_ptr().cast::<f32>());
    if kind == Input::Rotated {
        hadamard::transform::<S>(values, rotated, length);
        values = rotated;
    }

    // As integers, the magnitudes have a NaN as their largest, which must reach the logits.
    let mut largest = [S::ints(0); 2];
    for first in (0..length).step_by(32) {
        for at in (0..32).step_by(S::LANES) {
            let magnitudes = S::and(S::to_bits(S::load(values.add(first + at))), S::ints(u32::MAX >> 1));
            largest[at / 16] = S::max_ints(largest[at / 16], magnitudes);
            if S::SUMS_PAIRS_NARROWLY && kind != Input::Plain {
                // Rounding takes such a sum to 128 at most, and a weight is at most 255.
                let pairs = S::to_bits(S::add_neighbours(S::load(values.add(first + at))));
                largest[at / 16] = S::max_ints(largest[at / 16], S::and(pairs, S::ints(u32::MAX >> 1)));
            }
        }
    }
    // The floor keeps the inverse finite, and the scale's products normal.
    let largest = f32::from_bits(S::max_int_lanes(S::max_ints(largest[0], largest[1])).max(1e-20_f32.to_bits()));
    let (inverse, scale) = (S::floats(127.0 / largest), largest * (1.0 / 127.0));
    let mut sums = [[0; 2]; GROUP / 16];
    for (index, sum) in sums[..length / 16].iter_mut().enumerate() {
        let quants = S::to_bytes(values.add(16 * index), inverse);
        let to = record.add(16 * index * records.tokens + 8 * member);
        if layout == Layout::Matrix {
            to.copy_from_nonoverlapping(quants.as_ptr().cast(), 8);
            to.add(16).copy_from_nonoverlapping(quants.as_ptr().add(8).cast(), 8);
        } else {
            to.cast::<[i8; 16]>().write(quants);
        }
        if layout == Layout::Plain {
            *sum = S::sums_of_bytes(quants);
        }
    }

    let rest = record.add(records.scale_at);
    match layout {
        Layout::Plain => {
            let mut starts = Starts { scale, eight: 0, four: [0; _], five: [0; _], six: [0; _] };
            let start = |excess: i32, [first, second]: [i32; 2]| match S::SUMS_PAIRS_NARROWLY {
                true => (-excess * first) & 0xffff | (-excess * second) << 16,
                false => -excess * first,
            };
            for (block, [early, late]) in sums.as_chunks().0.iter().enumerate() {
                let both = [early[0] + late[0], early[1] + late[1]];
                starts.eight -= 128 * (both[0] + both[1]);
                (starts.four[block], starts.five[block]) = (start(8, both), start(16, both));
                (starts.six[2 * block], starts.six[2 * block + 1]) = (start(32, *early), start(32, *late));
            }
            rest.cast::<Starts>().write(starts);
        }
        Layout::Dot => rest.cast::<f32>().write(scale),
        Layout::Matrix => rest.cast::<[f32; 2]>().add(member).write([scale; 2]),
    }
}

/// # Safety
///
/// As for [`Simd`].
#[inline(always)]
pub(super) unsafe fn sum_blocks<S: Simd>(values: &[f32], sums: &mut [f32]) {
    for (block, sum) in values.as_chunks::<32>().0.iter().zip(sums) {
        let mut lanes = S::load(block.as_ptr());
        for at in (S::LANES..32).step_by(S::LANES) {
            lanes = S::add(lanes, S::load(block.as_ptr().add(at)));
        }
        *sum = S::sum_lanes(lanes);
    }
}
