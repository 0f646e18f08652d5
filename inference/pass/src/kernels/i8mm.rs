//! Tiles through Arm's `smmla`, which multiplies two tokens by two rows over eight values.
//!
//! A vector of sums is `[token 0 row 0, token 0 row 1, token 1 row 0, token 1 row 1]`.

use std::arch::aarch64::*;
use std::mem::MaybeUninit;

use super::PANEL;
use super::ahead::Ahead;
use super::formats::{Format, Second};
use super::quantized::{PIECE, Ready, Tile, Tiles};
use crate::simd::neon::{Neon, smmla};

type S = Neon<true>;

/// The pairs of rows in a tile.
const ROW_PAIRS: usize = 4;

pub(super) struct Pairs;

/// A block of two tokens.
struct TokenPair {
    quants: [int8x16_t; 4],
    starts: [int32x4_t; 2],
    scale: float32x4_t,
    /// Of the whole block, or with [`Second::Offsets`] of each half.
    totals: [float32x4_t; 2],
}

impl Tiles<S> for Pairs {
    const TOKENS: usize = 6;
    const GROUPS: usize = ROW_PAIRS / 2;

    /// Vectors `2n` and `2n + 1` become eight values of rows 0 and 1, and of rows 2 and 3.
    #[inline(always)]
    unsafe fn arrange(quants: &mut [int32x4_t; 8]) {
        for [a, b] in quants.as_chunks_mut().0 {
            (*a, *b) = (vzip1q_s32(*a, *b), vzip2q_s32(*a, *b));
        }
    }

    #[inline(always)]
    unsafe fn multiply<F: Format, const T: usize>(tile: &Tile<S>, ahead: &mut Ahead) {
        match T {
            1 | 2 => multiply_pairs::<F, 1>(tile, T, ahead),
            3 | 4 => multiply_pairs::<F, 2>(tile, T, ahead),
            _ => multiply_pairs::<F, 3>(tile, T, ahead),
        }
    }
}

#[inline(always)]
unsafe fn multiply_pairs<F: Format, const P: usize>(tile: &Tile<S>, tokens: usize, ahead: &mut Ahead) {
    // An odd token is paired with itself.
    let mut members = [[0; 2]; P];
    for (pair, members) in members.iter_mut().enumerate() {
        *members = [2 * pair, (2 * pair + 1).min(tokens - 1)];
    }
    let mut inputs = MaybeUninit::<[[TokenPair; P]; PIECE]>::uninit();
    let inputs = inputs.as_mut_ptr().cast::<TokenPair>();
    for block in 0..tile.blocks {
        for (pair, members) in members.into_iter().enumerate() {
            inputs.add(block * P + pair).write(interleave::<F>(tile, block, members));
        }
    }

    for first in (0..PANEL).step_by(2 * ROW_PAIRS) {
        let mut sums = [[vdupq_n_f32(0.0); ROW_PAIRS]; P];
        let output = tile.output.cast::<f32>().add(first);
        for (sums, [a, b]) in sums.iter_mut().zip(members) {
            for (rows, sum) in sums.iter_mut().enumerate() {
                *sum = vcombine_f32(
                    vld1_f32(output.add(a * PANEL + 2 * rows)),
                    vld1_f32(output.add(b * PANEL + 2 * rows)),
                );
            }
        }
        for block in 0..tile.blocks {
            ahead.step();
            let (weights, inputs) = (tile.weights.add(first / 4 * PIECE + block), inputs.add(block * P));
            let mut dots = [[vdupq_n_s32(0); ROW_PAIRS]; P];
            add_half::<F, P, 0>(&mut sums, &mut dots, weights, inputs);
            add_half::<F, P, 1>(&mut sums, &mut dots, weights, inputs);
        }
        for (sums, [a, b]) in sums.into_iter().zip(members) {
            for (rows, sum) in sums.into_iter().enumerate() {
                vst1_f32(output.add(a * PANEL + 2 * rows), vget_low_f32(sum));
                vst1_f32(output.add(b * PANEL + 2 * rows), vget_high_f32(sum));
            }
        }
    }
}

#[inline(always)]
unsafe fn interleave<F: Format>(tile: &Tile<S>, block: usize, [a, b]: [usize; 2]) -> TokenPair {
    let (a, b) = (&*tile.input.add(a * tile.input_stride + block), &*tile.input.add(b * tile.input_stride + block));
    let (of_a, of_b) =
        if F::SECOND == Second::Offsets { (a.half_totals(), b.half_totals()) } else { ([a.total; 2], [b.total; 2]) };
    let mut pair = TokenPair {
        quants: [vdupq_n_s8(0); 4],
        starts: [vdupq_n_s32(0); 2],
        scale: vcombine_f32(vdup_n_f32(a.scale), vdup_n_f32(b.scale)),
        totals: [
            vcombine_f32(vdup_n_f32(of_a[0]), vdup_n_f32(of_b[0])),
            vcombine_f32(vdup_n_f32(of_a[1]), vdup_n_f32(of_b[1])),
        ],
    };
    for (step, quants) in pair.quants.iter_mut().enumerate() {
        *quants = vcombine_s8(vld1_s8(a.quants.as_ptr().add(8 * step)), vld1_s8(b.quants.as_ptr().add(8 * step)));
    }
    for (half, starts) in pair.starts.iter_mut().enumerate() {
        let start = F::start::<S>(half);
        *starts = vreinterpretq_s32_u32(vcombine_u32(vdup_n_u32(a.start(start)), vdup_n_u32(b.start(start))));
    }
    pair
}

#[inline(always)]
unsafe fn add_half<F: Format, const P: usize, const HALF: usize>(
    sums: &mut [[float32x4_t; ROW_PAIRS]; P],
    dots: &mut [[int32x4_t; ROW_PAIRS]; P],
    weights: *const Ready<S>,
    inputs: *const TokenPair,
) {
    let apart = F::SECOND == Second::Scale;
    for pair in 0..P {
        if HALF == 0 || apart {
            dots[pair] = [(*inputs.add(pair)).starts[HALF]; ROW_PAIRS];
        }
    }
    for step in 2 * HALF..2 * HALF + 2 {
        for rows in 0..ROW_PAIRS {
            let weights = (*weights.add(rows / 2 * PIECE)).quants[2 * step + rows % 2];
            for pair in 0..P {
                dots[pair][rows] = smmla(dots[pair][rows], (*inputs.add(pair)).quants[step], weights);
            }
        }
    }
    if HALF == 0 && !apart {
        return;
    }
    let index = if apart { HALF } else { 0 };
    for rows in 0..ROW_PAIRS {
        let weights = weights.add(rows / 2 * PIECE);
        let scale = twice(&raw const (*weights).scales[index], rows % 2);
        let bias = twice(&raw const (*weights).biases[index], rows % 2);
        for pair in 0..P {
            let (input, sum) = (&*inputs.add(pair), &mut sums[pair][rows]);
            *sum = vfmaq_f32(*sum, vfmaq_f32(bias, vreinterpretq_f32_s32(dots[pair][rows]), scale), input.scale);
            if F::SECOND == Second::Offset || F::SECOND == Second::Offsets {
                *sum = vfmaq_f32(*sum, twice(&raw const (*weights).scales[1], rows % 2), input.totals[0]);
            }
            if F::SECOND == Second::Offsets {
                *sum = vfmaq_f32(*sum, twice(&raw const (*weights).biases[1], rows % 2), input.totals[1]);
            }
        }
    }
}

/// One half of a vector, in both halves.
#[inline(always)]
unsafe fn twice(vector: *const float32x4_t, half: usize) -> float32x4_t {
    vreinterpretq_f32_u64(vld1q_dup_u64(vector.cast::<u64>().add(half)))
}
