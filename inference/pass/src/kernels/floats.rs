//! A panel of F32, F16 or BF16 rows times any number of tokens.

use half::{bf16, f16};

use super::ahead::Ahead;
use super::{PANEL, Product};
use crate::simd::Simd;

const ROWS: usize = 4;

pub(super) trait Float: Copy + Into<f32> {
    /// # Safety
    ///
    /// As for [`Simd`].
    unsafe fn load<S: Simd>(from: *const Self) -> S::Floats;
}

impl Float for f32 {
    #[inline(always)]
    unsafe fn load<S: Simd>(from: *const Self) -> S::Floats {
        S::load(from)
    }
}

impl Float for f16 {
    #[inline(always)]
    unsafe fn load<S: Simd>(from: *const Self) -> S::Floats {
        S::load_f16(from)
    }
}

impl Float for bf16 {
    #[inline(always)]
    unsafe fn load<S: Simd>(from: *const Self) -> S::Floats {
        S::load_bf16(from)
    }
}

/// Takes `T` tokens at a time.
///
/// # Safety
///
/// As for [`Simd`]. The product's sizes must agree, and its weights be aligned values of `W`.
#[inline(always)]
pub(super) unsafe fn multiply<S: Simd, W: Float, const T: usize>(product: Product<'_>) {
    let Product { weights, width, floats, output, ahead, .. } = product;
    let tiles = output.len() / T + output.len() % T;
    let mut ahead = Ahead::new(ahead, tiles * (PANEL / ROWS) * (width / S::LANES));
    let (weights, (many, rest)) = (weights.as_ptr().cast::<W>(), output.as_chunks_mut::<T>());
    let mut input = floats.as_ptr();
    for output in many {
        tile::<S, W, T>(weights, input, width, output, &mut ahead);
        input = input.add(T * width);
    }
    for output in rest {
        tile::<S, W, 1>(weights, input, width, std::array::from_mut(output), &mut ahead);
        input = input.add(width);
    }
}

#[inline(always)]
unsafe fn tile<S: Simd, W: Float, const T: usize>(
    weights: *const W,
    input: *const f32,
    width: usize,
    output: &mut [[f32; PANEL]; T],
    ahead: &mut Ahead,
) {
    let whole = width - width % S::LANES;
    for first in (0..PANEL).step_by(ROWS) {
        let weights = weights.add(first * width);
        let mut sums = [[S::floats(0.0); ROWS]; T];
        for at in (0..whole).step_by(S::LANES) {
            ahead.step();
            for row in 0..ROWS {
                let weight = W::load::<S>(weights.add(row * width + at));
                for token in 0..T {
                    sums[token][row] = S::mul_add(weight, S::load(input.add(token * width + at)), sums[token][row]);
                }
            }
        }
        for token in 0..T {
            for row in 0..ROWS {
                output[token][first + row] = S::sum_lanes(sums[token][row]);
            }
        }
        for at in whole..width {
            for token in 0..T {
                for row in 0..ROWS {
                    output[token][first + row] +=
                        (*weights.add(row * width + at)).into() * *input.add(token * width + at);
                }
            }
        }
    }
}
