//! Attention in Arm's f16 arithmetic, which takes twice the values in a step and converts none.
//!
//! No sum has more than 32 terms before it joins its total. A query whose scores are too large for f16 to tell apart,
//! or whose result overflows, is computed again in f32. That depends on nothing but the query and what it sees.

use std::arch::aarch64::*;
use std::arch::asm;
use std::f32::consts::{LN_2, LOG2_E};
use std::mem::MaybeUninit;
use std::ops::Range;

use half::f16;

use super::ahead::prefetch;
use super::attention::{BLOCK, MAX_HEAD, SPAN, Span, Weights, attend_to};
use crate::simd::Simd;
use crate::simd::neon::Neon;

type S = Neon<true>;
type Halves = uint16x8_t;

/// The most queries at once.
pub(super) const QUERIES: usize = 4;
const ROW: usize = MAX_HEAD;
/// In powers of two. Beyond it, neighbouring scores would differ in weight by over 4%.
const LARGEST_SCORE: f32 = 64.0;
/// The best position weighs 2 to this power, which keeps the smallest weights from vanishing.
const HEADROOM: f32 = 3.0;

/// # Safety
///
/// The CPU must have f16 arithmetic. There must be at most [`QUERIES`], and the blocks must hold what they see.
#[inline(always)]
pub(super) unsafe fn attend(mut span: Span<'_>) {
    let failed = match span.visible.len() {
        1 => attend_in_halves::<1>(&mut span),
        2 => attend_in_halves::<2>(&mut span),
        3 => attend_in_halves::<3>(&mut span),
        _ => attend_in_halves::<QUERIES>(&mut span),
    };
    for query in (0..span.visible.len()).filter(|query| failed[*query]) {
        attend_to::<S, 1, 4>(&mut span, query..query + 1);
    }
}

/// Says which queries it could not do.
#[inline(always)]
unsafe fn attend_in_halves<const M: usize>(span: &mut Span<'_>) -> [bool; QUERIES] {
    const { assert!(SPAN <= ROW) };
    let (head, length) = (span.head, span.visible[M - 1].end);
    let (blocks, part) = (&span.blocks[..length.div_ceil(BLOCK)], head * BLOCK);
    let mut rows = MaybeUninit::<[[[Halves; ROW / 8]; M]; 2]>::uninit();
    let (vectors, scores) = (rows.as_mut_ptr().cast::<f16>(), rows.as_mut_ptr().cast::<f16>().add(M * ROW));
    for (query, at) in (0..M).flat_map(|query| (0..head).step_by(4).map(move |at| (query, at))) {
        S::store_f16(vectors.add(query * ROW + at), vmulq_n_f32(vld1q_f32(&span.queries.0[query][at]), LOG2_E));
    }

    for (index, block) in blocks.iter().enumerate() {
        let next = blocks.get(index + 1).map_or(blocks[0].as_ptr().add(part), |next| next.as_ptr());
        for first in (0..head).step_by(32) {
            let (keys, ahead) = (block.as_ptr().add(first * BLOCK), span.cold.then(|| next.add(first * BLOCK)));
            let terms =
                Terms { left: vectors.add(first), right: keys, stride: BLOCK, count: 32.min(head - first), ahead };
            add_products::<M, 4>(scores.add(index * BLOCK), first == 0, terms);
        }
    }
    let mut failed = [false; QUERIES];
    for query in 0..M {
        let row = std::slice::from_raw_parts_mut(scores.add(query * ROW), blocks.len() * BLOCK);
        for (scores, biases) in row.as_chunks_mut::<4>().0.iter_mut().zip(span.biases[query].as_chunks::<4>().0) {
            let sums = vfmaq_n_f32(S::load_f16(scores.as_ptr()), vld1q_f32(biases.as_ptr()), LOG2_E);
            S::store_f16(scores.as_mut_ptr(), sums);
        }
        let weights = weigh(row, span.visible[query].clone());
        (span.weights[query], failed[query]) = (weights.unwrap_or_default(), weights.is_none());
    }

    for (index, block) in blocks.iter().enumerate() {
        let next = blocks.get(index + 1).map_or(span.ahead.as_ptr(), |next| next.as_ptr().add(part));
        let (left, count) = (scores.add(index * BLOCK), BLOCK.min(length - index * BLOCK));
        for first in (0..head).step_by(32) {
            let (values, ahead) =
                (block.as_ptr().add(part + first), span.cold.then(|| next.wrapping_add(first * BLOCK)));
            let terms = Terms { left, right: values, stride: head, count, ahead };
            if first + 32 <= head {
                add_products::<M, 4>(vectors.add(first), index == 0, terms);
            } else {
                add_products::<M, 2>(vectors.add(first), index == 0, terms);
            }
        }
    }
    for query in 0..M {
        let mut largest = vdupq_n_u16(0);
        for at in (0..head).step_by(8) {
            let (halves, output) = (vectors.add(query * ROW + at), span.outputs.0[query].as_mut_ptr().add(at));
            largest = vmaxq_u16(largest, vandq_u16(vld1q_u16(halves.cast()), vdupq_n_u16(0x7fff)));
            S::store(output, S::load_f16(halves));
            S::store(output.add(4), S::load_f16(halves.add(4)));
        }
        failed[query] |= !f16::from_bits(vmaxvq_u16(largest)).is_finite();
    }
    failed
}

/// Rows of `count` factors, which are [`ROW`] apart, times `count` rows that are `stride` apart.
struct Terms {
    left: *const f16,
    right: *const f16,
    stride: usize,
    count: usize,
    /// A cache line from there on is fetched for each term.
    ahead: Option<*const f16>,
}

#[inline(always)]
unsafe fn add_products<const M: usize, const W: usize>(totals: *mut f16, is_first: bool, terms: Terms) {
    let Terms { left, right, stride, count, ahead } = terms;
    let mut sums = [[vdupq_n_u16(0); W]; M];
    for first in (0..count & !7).step_by(8) {
        if let Some(ahead) = ahead {
            (first..first + 8).for_each(|line| prefetch(ahead.wrapping_add(32 * line).cast()));
        }
        let (mut factors, right) = ([vdupq_n_u16(0); M], right.add(first * stride));
        for row in 0..M {
            factors[row] = vld1q_u16(left.add(row * ROW + first).cast());
        }
        add_term::<0, M, W>(&mut sums, &factors, right, stride);
        add_term::<1, M, W>(&mut sums, &factors, right, stride);
        add_term::<2, M, W>(&mut sums, &factors, right, stride);
        add_term::<3, M, W>(&mut sums, &factors, right, stride);
        add_term::<4, M, W>(&mut sums, &factors, right, stride);
        add_term::<5, M, W>(&mut sums, &factors, right, stride);
        add_term::<6, M, W>(&mut sums, &factors, right, stride);
        add_term::<7, M, W>(&mut sums, &factors, right, stride);
    }
    // The values after the last position may be anything, and no weight of zero would hide a NaN.
    for term in count & !7..count {
        let mut factors = [vdupq_n_u16(0); M];
        for row in 0..M {
            factors[row] = vld1q_dup_u16(left.add(row * ROW + term).cast());
        }
        add_term::<0, M, W>(&mut sums, &factors, right.add(term * stride), stride);
    }
    static ZEROS: [f16; QUERIES * ROW] = [f16::ZERO; _];
    let before = if is_first { ZEROS.as_ptr() } else { totals };
    for row in 0..M {
        for vector in 0..W {
            let at = row * ROW + 8 * vector;
            vst1q_u16(totals.add(at).cast(), add(vld1q_u16(before.add(at).cast()), sums[row][vector]));
        }
    }
}

#[inline(always)]
unsafe fn add_term<const LANE: usize, const M: usize, const W: usize>(
    sums: &mut [[Halves; W]; M],
    factors: &[Halves; M],
    right: *const f16,
    stride: usize,
) {
    let right = right.add(LANE * stride).cast();
    let halves = if W == 4 {
        let uint16x8x4_t(a, b, c, d) = vld1q_u16_x4(right);
        [a, b, c, d]
    } else {
        let uint16x8x2_t(a, b) = vld1q_u16_x2(right);
        [a, b, a, b]
    };
    for row in 0..M {
        for vector in 0..W {
            sums[row][vector] = add_product_by_lane::<LANE>(sums[row][vector], halves[vector], factors[row]);
        }
    }
}

/// Turns the `visible` scores, which are powers of two, into weights, and the others into zeros.
#[inline(always)]
unsafe fn weigh(scores: &mut [f16], visible: Range<usize>) -> Option<Weights> {
    scores[..visible.start].fill(f16::NEG_INFINITY);
    scores[visible.end..].fill(f16::NEG_INFINITY);
    let (blocks, mut peak) = (scores.as_chunks_mut::<BLOCK>().0, const { each(f32::NEG_INFINITY) });
    for block in blocks.iter() {
        let uint16x8x4_t(a, b, c, d) = vld1q_u16_x4(block.as_ptr().cast());
        peak = max(peak, max(max(a, b), max(c, d)));
    }
    for _ in 0..3 {
        peak = max_of_pairs(peak, peak);
    }
    let (base, mut total) = (sub(peak, const { each(HEADROOM) }), vdupq_n_u16(0));
    for block in blocks {
        let uint16x8x4_t(a, b, c, d) = vld1q_u16_x4(block.as_ptr().cast());
        let (a, b, c, d) = (exp2(sub(a, base)), exp2(sub(b, base)), exp2(sub(c, base)), exp2(sub(d, base)));
        vst1q_u16_x4(block.as_mut_ptr().cast(), uint16x8x4_t(a, b, c, d));
        total = add(total, add(add(a, b), add(c, d)));
    }
    let [base, low, high] = [vget_low_u16(base), vget_low_u16(total), vget_high_u16(total)];
    let base = vgetq_lane_f32::<0>(S::load_f16((&raw const base).cast()));
    let sum = vaddvq_f32(vaddq_f32(S::load_f16((&raw const low).cast()), S::load_f16((&raw const high).cast())));
    ((base + HEADROOM).abs() <= LARGEST_SCORE).then_some(Weights { peak: base * LN_2, sum })
}

/// To three digits, and 0 below about -14.5.
#[inline(always)]
unsafe fn exp2(x: Halves) -> Halves {
    let (x, rounder) = (max(x, const { each(-15.0) }), const { each(1536.0 + 15.0) });
    // The low bits of `rounded` are the exponent field of 2ⁿ.
    let rounded = add(x, rounder);
    let rest = sub(x, sub(rounded, rounder));
    let series = add_product(const { each(0.2426) }, rest, const { each(0.0558) });
    let series = add_product(const { each(LN_2) }, rest, series);
    let power = vshlq_n_u16::<10>(rounded);
    add_product(power, mul(series, rest), power)
}

const fn each(value: f32) -> Halves {
    // SAFETY: Both are sixteen bytes of any bits.
    unsafe { std::mem::transmute([f16::from_f32_const(value); 8]) }
}

// The intrinsics for these instructions are not stable in the oldest Rust that we support.

macro_rules! instructions {
    ($($name:ident = $mnemonic:literal,)+) => {
        $(
            #[inline]
            #[target_feature(enable = "fp16")]
            unsafe fn $name(a: Halves, b: Halves) -> Halves {
                let result;
                asm!(
                    concat!($mnemonic, " {:v}.8h, {:v}.8h, {:v}.8h"),
                    lateout(vreg) result, in(vreg) a, in(vreg) b,
                    options(pure, nomem, nostack),
                );
                result
            }
        )+
    };
}

instructions! {
    add = "fadd",
    sub = "fsub",
    mul = "fmul",
    max = "fmax",
    max_of_pairs = "fmaxp",
}

#[inline]
#[target_feature(enable = "fp16")]
unsafe fn add_product(mut sum: Halves, a: Halves, b: Halves) -> Halves {
    asm!("fmla {:v}.8h, {:v}.8h, {:v}.8h", inout(vreg) sum, in(vreg) a, in(vreg) b, options(pure, nomem, nostack));
    sum
}

#[inline]
#[target_feature(enable = "fp16")]
unsafe fn add_product_by_lane<const LANE: usize>(mut sum: Halves, a: Halves, factors: Halves) -> Halves {
    asm!(
        "fmla {:v}.8h, {:v}.8h, {:v}.h[{}]",
        inout(vreg) sum, in(vreg) a, in(vreg_low16) factors, const LANE,
        options(pure, nomem, nostack),
    );
    sum
}
