//! A panel of quantized rows times any number of tokens.
//!
//! Each lane holds one row, so nothing is summed across lanes and any number of tokens fills the
//! vectors. One token is multiplied as the weights are unpacked. For more, a piece of the panel
//! that fits the first-level cache is unpacked once. Both ways give the very same bits.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::ahead::{Ahead, Paced};
use super::formats::{Format, Second, Sink, Unpacked};
use super::input::InputBlock;
use super::{PANEL, Product};
use crate::simd::{MAGIC, Simd};

/// How many blocks of each row are unpacked at a time.
pub(super) const PIECE: usize = 16;
const PIECE_BYTES: usize = PIECE * PANEL * 48;

/// A block of a group of rows, ready for [`Simd::scaled`].
pub(super) struct Ready<S: Simd> {
    pub(super) quants: [S::Ints; 8],
    pub(super) scales: [S::Floats; 2],
    /// With [`Second::Offsets`], the second is the late offset.
    pub(super) biases: [S::Floats; 2],
}

/// A piece of a panel, and the first of the tokens to multiply it by.
pub(super) struct Tile<S: Simd> {
    /// For each group of rows, [`PIECE`] blocks.
    pub(super) weights: *const Ready<S>,
    pub(super) blocks: usize,
    pub(super) input: *const InputBlock,
    /// The blocks from one token to the next.
    pub(super) input_stride: usize,
    /// The sums so far.
    pub(super) output: *mut [f32; PANEL],
}

/// A way to multiply tiles.
///
/// # Safety
///
/// As for [`Simd`], and the tile's pointers must be valid for `T` tokens.
pub(super) trait Tiles<S: Simd> {
    /// The most tokens that fit the registers, up to 6.
    const TOKENS: usize;
    /// The groups of rows that it takes at once.
    const GROUPS: usize;

    /// Puts quants in the order that [`multiply`](Self::multiply) wants.
    #[inline(always)]
    unsafe fn arrange(_quants: &mut [S::Ints; 8]) {}

    unsafe fn multiply<F: Format, const T: usize>(tile: &Tile<S>, ahead: &mut Ahead);
}

/// # Safety
///
/// As for [`Simd`]. The product's sizes must agree, and its weights be of the format `F`.
#[inline(always)]
pub(super) unsafe fn multiply_one<S: Simd, F: Format>(product: Product<'_>) {
    let Product { weights, width, blocks, output, ahead, .. } = product;
    let (stride, mut far) = (weights.len() / PANEL, Paced::new(ahead));
    for row in (0..PANEL).step_by(S::LANES) {
        let near = Paced::new(if row + S::LANES < PANEL { &weights[(row + S::LANES) * stride..] } else { ahead });
        let mut sink = Summing::<S, F> { input: blocks.as_ptr(), sum: S::floats(0.0), far, near, format: PhantomData };
        for index in 0..width / 32 / F::BLOCKS {
            F::unpack::<S>(weights.as_ptr().add(row * stride + index * F::BYTES), stride, &mut sink);
        }
        S::store(output[0].as_mut_ptr().add(row), sink.sum);
        far = sink.far;
    }
}

/// # Safety
///
/// As for [`multiply_one`].
#[inline(always)]
pub(super) unsafe fn multiply_many<S: Simd, F: Format, M: Tiles<S>>(product: Product<'_>) {
    #[repr(align(64))]
    struct Piece(#[expect(dead_code)] [u8; PIECE_BYTES]);
    const { assert!(size_of::<Ready<S>>() * PIECE * (PANEL / S::LANES) == PIECE_BYTES) };

    let Product { weights, width, blocks: input, output, ahead, .. } = product;
    let (stride, input_stride, groups) = (weights.len() / PANEL, width / 32, PANEL / S::LANES);
    let steps = input_stride * (groups + output.len().div_ceil(M::TOKENS) * (groups / M::GROUPS));
    let mut ahead = Ahead::new(ahead, steps);
    let mut piece = MaybeUninit::<Piece>::uninit();
    let ready = piece.as_mut_ptr().cast::<Ready<S>>();
    output.fill([0.0; PANEL]);

    // Pieces of equal length, because a short one pays as much to load and store its sums.
    let length = input_stride.div_ceil(input_stride.div_ceil(PIECE)).next_multiple_of(F::BLOCKS);
    for first in (0..input_stride).step_by(length) {
        let blocks = length.min(input_stride - first);
        for group in 0..groups {
            let mut sink = Keeping::<S, F, M> { next: ready.add(group * PIECE), ahead, kinds: PhantomData };
            for index in first / F::BLOCKS..(first + blocks) / F::BLOCKS {
                F::unpack::<S>(weights.as_ptr().add(group * S::LANES * stride + index * F::BYTES), stride, &mut sink);
            }
            ahead = sink.ahead;
        }
        let mut token = 0;
        while token < output.len() {
            let left = output.len() - token;
            // The last two tiles are evened out, because a narrow one waits on its own results.
            let count = if left > M::TOKENS { M::TOKENS.min(left.div_ceil(2)) } else { left };
            let (input, output) = (input.as_ptr().add(token * input_stride + first), output.as_mut_ptr().add(token));
            let tile = Tile { weights: ready, blocks, input, input_stride, output };
            match count {
                6 if M::TOKENS >= 6 => M::multiply::<F, 6>(&tile, &mut ahead),
                5 if M::TOKENS >= 5 => M::multiply::<F, 5>(&tile, &mut ahead),
                4 if M::TOKENS >= 4 => M::multiply::<F, 4>(&tile, &mut ahead),
                3 if M::TOKENS >= 3 => M::multiply::<F, 3>(&tile, &mut ahead),
                2 => M::multiply::<F, 2>(&tile, &mut ahead),
                _ => M::multiply::<F, 1>(&tile, &mut ahead),
            }
            token += count;
        }
    }
}

/// Tiles of `R` groups of rows by up to `TOKENS` tokens, through [`Simd::dot`].
pub(super) struct Dots<const R: usize, const TOKENS: usize>;

impl<S: Simd, const R: usize, const TOKENS: usize> Tiles<S> for Dots<R, TOKENS> {
    const TOKENS: usize = TOKENS;
    const GROUPS: usize = R;

    #[inline(always)]
    unsafe fn multiply<F: Format, const T: usize>(tile: &Tile<S>, ahead: &mut Ahead) {
        for first in (0..PANEL / S::LANES).step_by(R) {
            let output = tile.output.cast::<f32>().add(first * S::LANES);
            let mut sums = [[S::floats(0.0); R]; T];
            for token in 0..T {
                for group in 0..R {
                    sums[token][group] = S::load(output.add(token * PANEL + group * S::LANES));
                }
            }
            for block in 0..tile.blocks {
                ahead.step();
                let weights = tile.weights.add(first * PIECE + block);
                add_block::<S, F, R, T>(&mut sums, weights, tile.input.add(block), tile.input_stride);
            }
            for token in 0..T {
                for group in 0..R {
                    S::store(output.add(token * PANEL + group * S::LANES), sums[token][group]);
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn add_block<S: Simd, F: Format, const R: usize, const T: usize>(
    sums: &mut [[S::Floats; R]; T],
    weights: *const Ready<S>,
    input: *const InputBlock,
    input_stride: usize,
) {
    let mut dots = [[S::ints(0); R]; T];
    add_half::<S, F, R, T, 0>(sums, &mut dots, weights, input, input_stride);
    add_half::<S, F, R, T, 1>(sums, &mut dots, weights, input, input_stride);
}

#[inline(always)]
unsafe fn add_half<S: Simd, F: Format, const R: usize, const T: usize, const HALF: usize>(
    sums: &mut [[S::Floats; R]; T],
    dots: &mut [[S::Ints; R]; T],
    weights: *const Ready<S>,
    input: *const InputBlock,
    input_stride: usize,
) {
    let apart = F::SECOND == Second::Scale;
    let (mut quants, mut inputs) = ([std::ptr::null(); R], [std::ptr::null(); T]);
    for group in 0..R {
        quants[group] = (&raw const (*weights.add(group * PIECE)).quants).cast::<S::Ints>().add(4 * HALF);
    }
    for token in 0..T {
        let input = &*input.add(token * input_stride);
        inputs[token] = input.quants.as_ptr().add(16 * HALF);
        if HALF == 0 || apart {
            dots[token] = [S::ints(input.start(F::start::<S>(HALF))); R];
        }
    }
    S::dot(dots, quants, inputs, F::LARGEST);
    if HALF == 0 && !apart {
        return;
    }
    let scale = if apart { HALF } else { 0 };
    for token in 0..T {
        let input = &*input.add(token * input_stride);
        for group in 0..R {
            let (weights, sum) = (weights.add(group * PIECE), &mut sums[token][group]);
            let scaled = S::scaled(dots[token][group], (*weights).scales[scale], (*weights).biases[scale]);
            *sum = S::mul_add(scaled, S::floats(input.scale), *sum);
            if F::SECOND == Second::Offset {
                *sum = S::mul_add((*weights).scales[1], S::floats(input.total), *sum);
            } else if F::SECOND == Second::Offsets {
                let [early, late] = input.half_totals();
                *sum = S::mul_add(
                    (*weights).biases[1],
                    S::floats(late),
                    S::mul_add((*weights).scales[1], S::floats(early), *sum),
                );
            }
        }
    }
}

/// Multiplies each block by one token.
struct Summing<S: Simd, F> {
    input: *const InputBlock,
    sum: S::Floats,
    /// The next panel.
    far: Paced<false>,
    /// The next group of rows.
    near: Paced<true>,
    format: PhantomData<F>,
}

impl<S: Simd, F: Format> Sink<S> for Summing<S, F> {
    #[inline(always)]
    unsafe fn take_with_offset(&mut self, Unpacked { quants, scales }: Unpacked<S>, late: S::Floats) {
        let bytes = S::LANES * F::BYTES / F::BLOCKS;
        self.far.advance(bytes);
        self.near.advance(bytes);
        let second = if F::SECOND == Second::Offsets { late } else { S::mul(scales[1], S::floats(-MAGIC)) };
        let biases = [S::mul(scales[0], S::floats(-MAGIC)), second];
        let mut sums = [[self.sum]];
        add_block::<S, F, 1, 1>(&mut sums, &Ready { quants, scales, biases }, self.input, 0);
        (self.sum, self.input) = (sums[0][0], self.input.add(1));
    }
}

/// Stores each block, without the parts that its format never reads.
struct Keeping<S: Simd, F, M> {
    next: *mut Ready<S>,
    ahead: Ahead,
    kinds: PhantomData<(F, M)>,
}

impl<S: Simd, F: Format, M: Tiles<S>> Sink<S> for Keeping<S, F, M> {
    #[inline(always)]
    unsafe fn take_with_offset(&mut self, Unpacked { mut quants, scales }: Unpacked<S>, late: S::Floats) {
        self.ahead.step();
        M::arrange(&mut quants);
        (*self.next).quants = quants;
        (*self.next).scales[0] = scales[0];
        if F::SECOND != Second::Nothing {
            (*self.next).scales[1] = scales[1];
        }
        for index in 0..if F::SECOND == Second::Scale { 2 } else { 1 } {
            (*self.next).biases[index] = S::mul(scales[index], S::floats(-MAGIC));
        }
        if F::SECOND == Second::Offsets {
            (*self.next).biases[1] = late;
        }
        self.next = self.next.add(1);
    }
}
