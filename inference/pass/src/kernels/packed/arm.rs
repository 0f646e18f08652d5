//! The layouts of signed quants, through `sdot` and `smmla`.
//!
//! The integer sums run on through a group, from the bits of [`MAGIC`], and so are floats all the while. With `C(b)` the
//! sum up to run `b`, `Σ scale(b) (C(b) - C(b-1))` is `Σ (scale(b) - scale(b+1)) C(b)`. A run then costs one
//! multiply-add and nothing else. No sum leaves the range where that holds: 256 × 128 × 127 is below 2²².

use std::arch::aarch64::*;
use std::arch::asm;

use agentlib_models::packed::{Layout, Piece, Place};

use super::tile::Multiplier;
use crate::kernels::PANEL;
use crate::simd::neon::{Neon, sdot, smmla};
use crate::simd::{MAGIC, Simd};

type S = Neon<true>;

/// A loop of up to eight rounds. The compiler leaves a large one rolled, and its sums then leave the registers.
macro_rules! unrolled {
    ($index:ident < $count:expr, $body:block) => {
        const { assert!($count <= 8) };
        unrolled!($index < $count, $body, 0 1 2 3 4 5 6 7)
    };
    ($index:ident < $count:expr, $body:block, $($round:literal)+) => {{
        $(if let Some($index) = Some($round).filter(|round: &usize| *round < $count) $body)+
    }};
}

/// `MATRIX` is the layout. With `PAIRS`, a column is `[token 0 row 0, token 0 row 1, token 1 row 0, token 1 row 1]`,
/// and without it is four rows of one token.
pub(super) struct Signed<const MATRIX: bool, const PAIRS: bool>;

impl<const MATRIX: bool, const PAIRS: bool> Multiplier<S> for Signed<MATRIX, PAIRS> {
    const LAYOUT: Layout = if MATRIX { Layout::Matrix } else { Layout::Dot };
    const RUNS_ON: bool = true;
    const ROW: usize = if PAIRS { 2 * PANEL } else { PANEL };

    /// Quants are in the high bits of their bytes, and the scales make up for that. The steps between two runs'
    /// are added to the bits of a float, because a conversion takes four times as long as an addition.
    #[inline(always)]
    unsafe fn scales<const BITS: usize, const R: usize>(
        run: *const i8,
        next: *const i8,
        first: usize,
    ) -> [float32x4_t; R] {
        let (each, mut magic) = (if PAIRS { 2 } else { 1 }, vdupq_n_f32(MAGIC / f32::from(1_u8 << (8 - BITS))));
        // Keeps the compiler from splitting each addition in two.
        asm!("/* {:v} */", inout(vreg) magic, options(pure, nomem, nostack, preserves_flags));
        let (mut scales, bits) = ([magic; R], vreinterpretq_s32_f32(magic));
        for column in (0..R).step_by(2 * each) {
            let (row, is_whole) = ((first + column) / each * 4, column + each < R);
            let load = |scales: *const i8| match is_whole {
                true => vld1_s8(scales.add(row)),
                false => vcreate_s8(scales.add(row).cast::<u32>().read_unaligned().into()),
            };
            let steps = vsubl_s8(load(run), load(next));
            let both = [vaddw_s16(bits, vget_low_s16(steps)), vaddw_high_s16(bits, steps)];
            for half in 0..1 + usize::from(is_whole) {
                let (four, at) = (vsubq_f32(vreinterpretq_f32_s32(both[half]), magic), column + half * each);
                if PAIRS {
                    scales[at] = vcombine_f32(vget_low_f32(four), vget_low_f32(four));
                    scales[at + 1] = vcombine_f32(vget_high_f32(four), vget_high_f32(four));
                } else {
                    scales[at] = four;
                }
            }
        }
        scales
    }

    #[inline(always)]
    unsafe fn unpack<const BITS: usize, const INDEX: usize>(block: *const u8, group: usize) -> int32x4_t {
        match const { Place::of(BITS, INDEX) } {
            Place::Whole(stored) => {
                let mask = vreinterpretq_s32_u8(vdupq_n_u8(u8::MAX << (8 - BITS)));
                vandq_s32(Self::stored(block, BITS, stored, group), mask)
            }
            Place::Spare([first, second, third]) => {
                let (mut quants, mut at) = (None, 8 - BITS);
                Self::add_piece(&mut quants, &mut at, first, block, BITS, group);
                Self::add_piece(&mut quants, &mut at, second, block, BITS, group);
                Self::add_piece(&mut quants, &mut at, third, block, BITS, group);
                vreinterpretq_s32_u8(quants.unwrap_unchecked())
            }
        }
    }

    #[inline(always)]
    unsafe fn add_half<const BITS: usize, const STAGED: bool, const HALF: usize, const R: usize, const T: usize>(
        dots: &mut [[int32x4_t; R]; T],
        block: *const u8,
        first: usize,
        input: *const u8,
    ) {
        match (MATRIX, HALF) {
            (true, 0) => {
                Self::add_pairs::<BITS, STAGED, 0, 1, R, T>(dots, block, first, input);
                Self::add_pairs::<BITS, STAGED, 2, 3, R, T>(dots, block, first, input);
            }
            (true, _) => {
                Self::add_pairs::<BITS, STAGED, 4, 5, R, T>(dots, block, first, input);
                Self::add_pairs::<BITS, STAGED, 6, 7, R, T>(dots, block, first, input);
            }
            (false, _) => {
                let mut values = [vdupq_n_s8(0); T];
                for record in 0..T {
                    values[record] = vld1q_s8(input.add(record * Self::RECORDS.size + 16 * HALF).cast());
                }
                unrolled!(column < R, {
                    let group = first + column;
                    if HALF == 0 {
                        add_lane::<0, R, T>(dots, column, Self::vector::<BITS, STAGED, 0>(block, group), &values);
                        add_lane::<1, R, T>(dots, column, Self::vector::<BITS, STAGED, 1>(block, group), &values);
                        add_lane::<2, R, T>(dots, column, Self::vector::<BITS, STAGED, 2>(block, group), &values);
                        add_lane::<3, R, T>(dots, column, Self::vector::<BITS, STAGED, 3>(block, group), &values);
                    } else {
                        add_lane::<0, R, T>(dots, column, Self::vector::<BITS, STAGED, 4>(block, group), &values);
                        add_lane::<1, R, T>(dots, column, Self::vector::<BITS, STAGED, 5>(block, group), &values);
                        add_lane::<2, R, T>(dots, column, Self::vector::<BITS, STAGED, 6>(block, group), &values);
                        add_lane::<3, R, T>(dots, column, Self::vector::<BITS, STAGED, 7>(block, group), &values);
                    }
                });
            }
        }
    }

    #[inline(always)]
    unsafe fn start<const BITS: usize>(_record: *const u8, _run: usize) -> int32x4_t {
        S::ints(MAGIC.to_bits())
    }

    #[inline(always)]
    unsafe fn as_floats(dots: int32x4_t) -> float32x4_t {
        S::from_bits(dots)
    }

    #[inline(always)]
    unsafe fn value(dots: int32x4_t) -> float32x4_t {
        vsubq_f32(S::from_bits(dots), S::floats(MAGIC))
    }

    #[inline(always)]
    unsafe fn factors(factors: *const f32, column: usize) -> float32x4_t {
        if PAIRS {
            vreinterpretq_f32_u64(vdupq_n_u64(factors.cast::<u64>().add(column).read_unaligned()))
        } else {
            vld1q_f32(factors.add(4 * column))
        }
    }

    #[inline(always)]
    unsafe fn input_scale(record: *const u8) -> float32x4_t {
        let scale = record.add(Self::RECORDS.scale_at).cast();
        if PAIRS { vld1q_f32(scale) } else { vld1q_dup_f32(scale) }
    }

    #[inline(always)]
    unsafe fn finish(sums: *const f32, skipped: usize, output: &mut [[f32; PANEL]]) {
        for (token, row) in (skipped..).zip(output) {
            for at in (0..PANEL).step_by(4) {
                let four = if PAIRS {
                    let first = sums.add(token / 2 * Self::ROW + token % 2 * 2 + 2 * at);
                    vcombine_f32(vld1_f32(first), vld1_f32(first.add(4)))
                } else {
                    vld1q_f32(sums.add(token * PANEL + at))
                };
                vst1q_f32(row.as_mut_ptr().add(at), four);
            }
        }
    }
}

impl<const MATRIX: bool, const PAIRS: bool> Signed<MATRIX, PAIRS> {
    /// Each piece leaves other bits above itself, which the next one replaces.
    #[inline(always)]
    unsafe fn add_piece(
        quants: &mut Option<uint8x16_t>,
        at: &mut usize,
        piece: Option<Piece>,
        block: *const u8,
        bits: usize,
        group: usize,
    ) {
        let Some(Piece { stored, first, count }) = piece else { return };
        let bytes = vreinterpretq_u8_s32(Self::stored(block, bits, stored, group));
        let bytes = vshlq_u8(bytes, vdupq_n_s8(-(first as i8)));
        *quants = Some(match (*quants, *at) {
            (None, _) => vshlq_u8(bytes, vdupq_n_s8(*at as i8)),
            (Some(lower), 4) => vsliq_n_u8::<4>(lower, bytes),
            (Some(lower), 6) => vsliq_n_u8::<6>(lower, bytes),
            (Some(lower), _) => vsliq_n_u8::<7>(lower, bytes),
        });
        *at += count;
    }

    /// Eight values, whose vectors are `EVEN` for the first two rows of each four and `ODD` for the others.
    #[inline(always)]
    unsafe fn add_pairs<
        const BITS: usize,
        const STAGED: bool,
        const EVEN: usize,
        const ODD: usize,
        const R: usize,
        const T: usize,
    >(
        dots: &mut [[int32x4_t; R]; T],
        block: *const u8,
        first: usize,
        input: *const u8,
    ) {
        if !PAIRS {
            // The token stands for both of a pair, each of which sees two of the rows.
            let (values, zeros) = (vld1_s8(input.add(8 * EVEN).cast()), vdup_n_s8(0));
            let (first_token, second_token) = (vcombine_s8(values, zeros), vcombine_s8(zeros, values));
            for (group, dots) in (first..).zip(&mut dots[0]) {
                *dots = smmla(*dots, first_token, Self::vector::<BITS, STAGED, EVEN>(block, group));
                *dots = smmla(*dots, second_token, Self::vector::<BITS, STAGED, ODD>(block, group));
            }
            return;
        }
        let mut weights = [vdupq_n_s32(0); R];
        for (index, [even, odd]) in weights.as_chunks_mut().0.iter_mut().enumerate() {
            *even = Self::vector::<BITS, STAGED, EVEN>(block, first / 2 + index);
            *odd = Self::vector::<BITS, STAGED, ODD>(block, first / 2 + index);
        }
        for record in 0..T {
            let values = vld1q_s8(input.add(record * Self::RECORDS.size + 8 * EVEN).cast());
            for column in 0..R {
                dots[record][column] = smmla(dots[record][column], values, weights[column]);
            }
        }
    }
}

#[inline(always)]
unsafe fn add_lane<const LANE: usize, const R: usize, const T: usize>(
    dots: &mut [[int32x4_t; R]; T],
    column: usize,
    weights: int32x4_t,
    values: &[int8x16_t; T],
) {
    for record in 0..T {
        dots[record][column] = sdot::<LANE>(dots[record][column], weights, values[record]);
    }
}
