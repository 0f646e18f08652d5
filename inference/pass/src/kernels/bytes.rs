//! Keys and values at 8 bits. Each position of a head has one scale.
//!
//! The keys of a block, and likewise its values, are bytes in the order of the halves that they stand for, and then
//! the [`BLOCK`] scales. Attention reads them once they are halves again.

use half::f16;

use super::BLOCK;
use super::ahead::prefetch;
use crate::simd::Simd;

/// How many halves of room one position of a head takes.
pub(crate) const fn stored_width(head: usize, as_bytes: bool) -> usize {
    if as_bytes { head / 2 + 1 } else { head }
}

/// Returns the scale, which is no number if a value is none.
///
/// # Safety
///
/// As for [`Simd`].
#[inline(always)]
pub(super) unsafe fn shrink<S: Simd>(values: &[f32], bytes: &mut [i8]) -> f16 {
    let largest = f32::from_bits(values.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0));
    // Among normal halves, rounding never takes a quant past 127. The floor keeps the scale one of those.
    let scale = f16::from_f32(if largest < 0.008 { 0.008 } else { largest } / 127.0);
    let inverse = S::floats(scale.to_f32().recip());
    for (values, bytes) in values.as_chunks::<16>().0.iter().zip(bytes.as_chunks_mut().0) {
        *bytes = S::to_bytes(values.as_ptr(), inverse);
    }
    scale
}

/// Makes a block's keys and values halves, and fetches `ahead` meanwhile.
///
/// # Safety
///
/// As for [`Simd`]. `stored` and `halves` must be those of one head in one block.
#[inline(always)]
pub(super) unsafe fn widen<S: Simd>(stored: &[f16], halves: &mut [f16], ahead: &[f16]) {
    let (head, (keys, values)) = (halves.len() / (2 * BLOCK), stored.split_at(stored.len() / 2));
    let (key_scales, value_scales) = (&keys[head * BLOCK / 2..], &values[head * BLOCK / 2..]);
    let (keys, values, halves) = (keys.as_ptr().cast::<i8>(), values.as_ptr().cast::<i8>(), halves.as_mut_ptr());
    for first in (0..head * BLOCK).step_by(BLOCK) {
        prefetch(ahead.as_ptr().wrapping_add(first).cast());
        for at in [0, 16] {
            S::widen_bytes(keys.add(first + at), key_scales.as_ptr().add(at), halves.add(first + at));
        }
    }
    for (position, scale) in value_scales.iter().enumerate() {
        let scales = [*scale; 16];
        for at in (position * head..(position + 1) * head).step_by(16) {
            S::widen_bytes(values.add(at), scales.as_ptr(), halves.add(head * BLOCK + at));
        }
    }
}
