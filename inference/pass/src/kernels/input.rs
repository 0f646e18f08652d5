//! Activations at 8 bits, as the integer kernels take them.

use crate::simd::{MAGIC, Simd};

/// 32 activations and all that any format needs to know of them, in one cache line.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub(crate) struct InputBlock {
    pub(super) quants: [i8; 32],
    pub(super) scale: f32,
    /// The sum of the activations.
    pub(super) total: f32,
    starts: [u32; 6],
}

/// The bits of [`MAGIC`], less the sum of the quants so many times.
#[derive(Clone, Copy)]
pub(super) enum Start {
    Zero,
    Minus8,
    Minus16,
    Minus128,
    FirstHalfMinus32,
    SecondHalfMinus32,
}

impl InputBlock {
    #[inline(always)]
    pub(super) fn start(&self, start: Start) -> u32 {
        self.starts[start as usize]
    }

    /// The sums of the first 16 activations, and of the rest.
    #[inline(always)]
    pub(super) fn half_totals(&self) -> [f32; 2] {
        let (early, late) = (self.start(Start::FirstHalfMinus32), self.start(Start::SecondHalfMinus32));
        [(MAGIC - f32::from_bits(early)) * (self.scale / 32.0), (MAGIC - f32::from_bits(late)) * (self.scale / 32.0)]
    }
}

/// # Safety
///
/// As for [`Simd`].
#[inline(always)]
pub(super) unsafe fn quantize<S: Simd>(values: &[f32], blocks: &mut [InputBlock]) {
    for (values, block) in values.as_chunks::<32>().0.iter().zip(blocks) {
        let mut largest = S::floats(0.0);
        for lanes in values.chunks_exact(S::LANES) {
            largest =
                S::max(largest, S::from_bits(S::and(S::to_bits(S::load(lanes.as_ptr())), S::ints(u32::MAX >> 1))));
        }
        // The floor keeps the inverse finite, and the scale's products normal.
        let largest = S::max_lanes(largest).max(1e-20);
        let inverse = S::floats(127.0 / largest);
        let mut sums = [S::floats(0.0); 2];
        for at in (0..32).step_by(S::LANES) {
            let rounded = S::mul_add(S::load(values.as_ptr().add(at)), inverse, S::floats(MAGIC));
            S::store_bytes(block.quants.as_mut_ptr().add(at), S::to_bits(rounded));
            sums[at / 16] = S::add(sums[at / 16], S::add(rounded, S::floats(-MAGIC)));
        }
        let (first, second) = (S::sum_lanes(sums[0]), S::sum_lanes(sums[1]));
        let all = first + second;
        // A NaN that the maximum passed over is in the sum, and must reach the logits.
        block.scale = largest * (1.0 / 127.0) + all * 0.0;
        block.total = block.scale * all;
        let less = [0.0, 8.0 * all, 16.0 * all, 128.0 * all, 32.0 * first, 32.0 * second];
        for (start, less) in block.starts.iter_mut().zip(less) {
            *start = (MAGIC - less).to_bits();
        }
    }
}
