//! Queries against one span of one head's f16 cache.
//!
//! A block holds its keys with positions along the lanes and its values with dimensions along
//! them, so both products are one loop, and neither sums across lanes. Spans start at fixed
//! positions and are merged in order. A result therefore never depends on the batch or the threads.

use std::ops::Range;

use half::f16;

use super::ahead::Ahead;
use crate::simd::Simd;

/// The positions in a block of the cache.
pub const BLOCK: usize = 32;
/// The positions whose scores are held at once.
pub(crate) const SPAN: usize = 256;
pub(crate) const MAX_HEAD: usize = 512;
/// Room for a head or a span. The rest keeps rows from falling into the same sets of the CPU's cache.
const ROW: usize = MAX_HEAD + 16;
/// A head is a whole number of the widest vectors.
pub(crate) const HEAD_STEP: usize = 16;
/// The most queries that any instruction set takes at once.
pub(crate) const MAX_QUERIES: usize = 12;
/// Between prefetches. With a branch in each step, the compiler would move sums out of the registers.
const STEPS_TOGETHER: usize = 16;

/// One row for each query.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct Rows(pub(crate) [[f32; ROW]; MAX_QUERIES]);

impl Rows {
    pub(crate) const ZERO: Self = Self([[0.0; ROW]; MAX_QUERIES]);
}

pub(crate) struct Span<'a> {
    pub(crate) head: usize,
    /// For each block, `head` rows of [`BLOCK`] keys and then [`BLOCK`] rows of `head` values.
    pub(crate) blocks: &'a [&'a [f16]],
    /// What will be read next.
    pub(crate) ahead: &'a [f16],
    /// Whether the blocks are not yet in the CPU's cache.
    pub(crate) cold: bool,
    /// Which of the blocks' positions each query sees: at least one, and with the ends in rising order.
    pub(crate) visible: &'a [Range<usize>],
    /// Already scaled.
    pub(crate) queries: &'a Rows,
    /// What is added to each query's scores, if anything.
    pub(crate) biases: &'a [&'a [f32]; MAX_QUERIES],
    pub(crate) scores: &'a mut Rows,
    /// For each query the weighted values, not yet divided by the sum of the weights.
    pub(crate) outputs: &'a mut Rows,
    pub(crate) weights: &'a mut [Weights; MAX_QUERIES],
}

/// The largest score, and the sum of the weights relative to it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Weights {
    pub(crate) peak: f32,
    pub(crate) sum: f32,
}

/// Takes `W` vectors of each of up to `M` queries at a time.
///
/// # Safety
///
/// As for [`Simd`]. There must be at most `M` queries, and the blocks must hold what they see.
#[inline(always)]
pub(super) unsafe fn attend<S: Simd, const M: usize, const W: usize>(mut span: Span<'_>) {
    let all = 0..span.visible.len();
    match all.end {
        1 => attend_to::<S, 1, W>(&mut span, all),
        2 => attend_to::<S, 2, W>(&mut span, all),
        3 => attend_to::<S, 3, W>(&mut span, all),
        4 => attend_to::<S, 4, W>(&mut span, all),
        5 | 6 if M > 6 => attend_to::<S, 6, W>(&mut span, all),
        7 | 8 if M > 8 => attend_to::<S, 8, W>(&mut span, all),
        _ => attend_to::<S, M, W>(&mut span, all),
    }
}

/// Rows beyond `some` of the queries are computed from whatever they hold, and never read.
#[inline(always)]
pub(super) unsafe fn attend_to<S: Simd, const M: usize, const W: usize>(span: &mut Span<'_>, some: Range<usize>) {
    let Span { head, blocks, ahead, cold, .. } = *span;
    let biases = &span.biases[some.clone()];
    let (rows, visible, weights) = (some.start..some.start + M, &span.visible[some.clone()], &mut span.weights[some]);
    let (queries, scores, outputs) =
        (&span.queries.0[rows.clone()], &mut span.scores.0[rows.clone()], &mut span.outputs.0[rows]);
    let (length, part, wide) = (visible[visible.len() - 1].end, head * BLOCK, W * S::LANES);
    let blocks = &blocks[..length.div_ceil(BLOCK)];

    for (index, block) in blocks.iter().enumerate() {
        let next = if index + 1 < blocks.len() { &blocks[index + 1][..part] } else { &blocks[0][part..] };
        let mut next = Ahead::new(if cold { next } else { &[] }, part / wide / STEPS_TOGETHER);
        for at in (0..BLOCK).step_by(wide) {
            let sums = scores.as_mut_ptr().cast::<f32>().add(index * BLOCK + at);
            products::<S, M, W, false>(sums, queries.as_ptr().cast(), block.as_ptr().add(at), BLOCK, head, &mut next);
        }
    }
    for (query, visible) in visible.iter().enumerate() {
        for (score, bias) in scores[query][..length].iter_mut().zip(biases[query]) {
            *score += bias;
        }
        weights[query] = weigh::<S>(&mut scores[query], visible.clone(), length);
    }
    for query in 0..M {
        outputs[query][..head].fill(0.0);
    }
    for (index, block) in blocks.iter().enumerate() {
        let next = if index + 1 < blocks.len() { &blocks[index + 1][part..] } else { ahead };
        let mut next = Ahead::new(if cold { next } else { &[] }, part / wide / STEPS_TOGETHER);
        let (count, left) = (BLOCK.min(length - index * BLOCK), scores.as_ptr().cast::<f32>().add(index * BLOCK));
        let mut at = 0;
        while at < head {
            let (sums, values) = (outputs.as_mut_ptr().cast::<f32>().add(at), block.as_ptr().add(part + at));
            if at + wide <= head {
                products::<S, M, W, true>(sums, left, values, head, count, &mut next);
                at += wide;
            } else {
                products::<S, M, 1, true>(sums, left, values, head, count, &mut next);
                at += S::LANES;
            }
        }
    }
}

/// `M` rows of `count` floats, times `count` rows of halves. Rows of floats are [`ROW`] apart.
#[inline(always)]
unsafe fn products<S: Simd, const M: usize, const W: usize, const ADD: bool>(
    output: *mut f32,
    left: *const f32,
    right: *const f16,
    right_stride: usize,
    count: usize,
    ahead: &mut Ahead,
) {
    let mut sums = [[S::floats(0.0); W]; M];
    for row in 0..if ADD { M } else { 0 } {
        for vector in 0..W {
            sums[row][vector] = S::load(output.add(row * ROW + vector * S::LANES));
        }
    }
    for first in (0..count).step_by(STEPS_TOGETHER) {
        ahead.step();
        for step in first..count.min(first + STEPS_TOGETHER) {
            let mut halves = [S::floats(0.0); W];
            for vector in 0..W {
                halves[vector] = S::load_f16(right.add(step * right_stride + vector * S::LANES));
            }
            for row in 0..M {
                let factor = S::floats(*left.add(row * ROW + step));
                for vector in 0..W {
                    sums[row][vector] = S::mul_add(halves[vector], factor, sums[row][vector]);
                }
            }
        }
    }
    for row in 0..M {
        for vector in 0..W {
            S::store(output.add(row * ROW + vector * S::LANES), sums[row][vector]);
        }
    }
}

/// Turns the `visible` scores into weights, and the others up to `length` into zeros.
#[inline(always)]
unsafe fn weigh<S: Simd>(scores: &mut [f32; ROW], visible: Range<usize>, length: usize) -> Weights {
    // The rest of the first vector is outside a window, and that of the last may never have been written.
    let padded = visible.start / S::LANES * S::LANES..visible.end.next_multiple_of(S::LANES);
    scores[padded.start..visible.start].fill(f32::MIN);
    scores[visible.end..padded.end].fill(f32::MIN);
    let mut peak = S::floats(f32::MIN);
    for lanes in scores[padded.clone()].chunks_exact(S::LANES) {
        peak = S::max(peak, S::load(lanes.as_ptr()));
    }
    let (peak, mut sum) = (S::max_lanes(peak), S::floats(0.0));
    for lanes in scores[padded].chunks_exact_mut(S::LANES) {
        let weights = S::exp(S::add(S::load(lanes.as_ptr()), S::floats(-peak)));
        S::store(lanes.as_mut_ptr(), weights);
        sum = S::add(sum, weights);
    }
    scores[..visible.start].fill(0.0);
    scores[visible.end..length].fill(0.0);
    Weights { peak, sum: S::sum_lanes(sum) }
}

/// Adds a later span's result to the result so far.
#[inline(always)]
pub(crate) fn merge(output: &mut [f32], weights: &mut Weights, later_output: &[f32], later: Weights) {
    let peak = weights.peak.max(later.peak);
    let [old, new] = [weights.peak, later.peak].map(|own| (own - peak).max(-60.0).exp());
    for (output, later) in output.iter_mut().zip(later_output) {
        *output = *output * old + later * new;
    }
    *weights = Weights { peak, sum: weights.sum * old + later.sum * new };
}
