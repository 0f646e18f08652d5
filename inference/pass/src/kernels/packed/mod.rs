//! A packed panel times any number of tokens. [`agentlib_models::packed`] has the format.
//!
//! Activations have one scale for a group of 256, so a block's integer sums need one float operation, and at 8 bits
//! none. A few tokens are multiplied as the weights are unpacked, and for many a group is unpacked once. Each
//! token's sums go through the same operations in every tile, so the batch never changes a bit of them.

#[cfg(target_arch = "aarch64")]
mod arm;
#[cfg(target_arch = "x86_64")]
mod avx2;
pub(super) mod input;
mod plain;
pub(super) mod sets;
#[cfg(test)]
mod tests;
mod tile;

use std::mem::MaybeUninit;
use std::ops::Range;

use agentlib_models::packed::{FACTOR_BYTES, Form, GROUP, Layout, VECTOR, offsets_width};
use input::{Input, Records, SPARE_RECORDS};
use tile::{SCALE_ROWS, Tile};

use super::PANEL;
use super::ahead::prefetch_bytes;
use crate::MAX_BATCH;

/// The bits of a quant, in the order of [`Products::by_bits`].
const BITS: [usize; 4] = [4, 5, 6, 8];

/// One instruction set's kernels for packed panels.
pub(super) struct Products {
    pub(super) layout: Layout,
    /// From so many tokens on, a group is unpacked once.
    many: usize,
    by_bits: [ForBits; BITS.len()],
    /// Where records have two tokens, they need kernels for one, whose sums are a plain row.
    single: Option<[Multiply; BITS.len()]>,
    pub(super) quantize: unsafe fn(&[f32], Input, *mut u8, usize),
    pub(super) sum_blocks: unsafe fn(&[f32], &mut [f32]),
    /// Copies sums to the rows of their tokens, leaving out so many tokens at the start.
    finish: unsafe fn(*const f32, usize, &mut [[f32; PANEL]]),
}

struct ForBits {
    /// Unpacks a group's quants and its scales.
    stage: unsafe fn(&Tile, *mut u8, *mut f32),
    /// Those that unpack for themselves, from one record up.
    few: &'static [Shape],
    staged: Shape,
}

/// A kernel for so many records of input.
struct Shape {
    records: usize,
    multiply: Multiply,
}

type Multiply = unsafe fn(&Tile);

/// A panel, times one token for each row of `output`.
pub(crate) struct PackedProduct<'a> {
    pub(crate) form: Form,
    pub(crate) weights: &'a [u8],
    pub(crate) width: usize,
    /// Of all the batch's tokens, rotated if the form is.
    pub(crate) input: &'a [u8],
    /// Likewise the sums of their blocks, if the form has offsets.
    pub(crate) block_sums: &'a [u8],
    /// How many tokens those have.
    pub(crate) batch: usize,
    pub(crate) tokens: Range<usize>,
    pub(crate) output: &'a mut [[f32; PANEL]],
    /// What will be read next.
    pub(crate) ahead: &'a [u8],
}

#[repr(align(64))]
struct Aligned<T>(T);

/// The groups of a panel, or those of its offsets.
struct Groups<'a> {
    form: Form,
    weights: &'a [u8],
    width: usize,
    /// The first record of the first group.
    input: *const u8,
    ahead: *const u8,
    sums: *mut f32,
    /// Whether those hold nothing yet.
    is_first: bool,
}

impl Products {
    /// # Safety
    ///
    /// The CPU must have the set.
    pub(super) unsafe fn multiply(&self, product: PackedProduct<'_>) {
        let PackedProduct { form, weights, width, input, block_sums, batch, tokens, output, ahead } = product;
        let records = Records::of(self.layout, batch);
        assert!(weights.len() == form.panel_bytes(width) && weights.as_ptr().addr().is_multiple_of(4));
        assert!(!tokens.is_empty() && tokens.end <= batch && tokens.len() == output.len());
        assert!(batch <= MAX_BATCH && width.is_multiple_of(32));
        assert!(input.len() >= records.bytes(width));
        assert!(!form.has_offsets || block_sums.len() >= records.bytes(offsets_width(width)));

        let ((first, skipped), (last, _)) = (records.holding(tokens.start), records.holding(tokens.end - 1));
        // One token's sums need no sorting out.
        let (count, is_single) = (last + 1 - first, output.len() == 1);
        let mut sums = MaybeUninit::<Aligned<[[f32; PANEL]; MAX_BATCH + 2 * SPARE_RECORDS]>>::uninit();
        let sums = if is_single { output.as_mut_ptr().cast() } else { sums.as_mut_ptr().cast::<f32>() };
        // The tokens of a record take turns by eight bytes, and so do their scales.
        let start = first * records.size + if is_single { 8 * skipped } else { 0 };
        let (weights, offsets) = weights.split_at(form.groups_bytes(width));
        let add = |form, weights, width, input: &[u8], is_first| {
            let groups = Groups {
                form,
                weights,
                width,
                input: input.as_ptr().add(start),
                ahead: ahead.as_ptr(),
                sums,
                is_first,
            };
            let index = BITS.iter().position(|bits| *bits == form.bits).expect("no form has other bits");
            let (kernels, whole) = (&self.by_bits[index], count * records.tokens >= self.many);
            let at_once = match &self.single {
                Some(single) if is_single => Some(single[index]),
                _ => kernels
                    .few
                    .iter()
                    .find(|shape| (count..=count + SPARE_RECORDS).contains(&shape.records))
                    .map(|shape| shape.multiply),
            };
            match at_once {
                Some(multiply) => groups.for_each(records, |tile| multiply(&tile)),
                None => groups.for_each(records, |tile| kernels.multiply(tile, form.bits, records, count, whole)),
            }
        };
        add(form, weights, width, input, true);
        if form.has_offsets {
            add(Form::OFFSETS, offsets, offsets_width(width), block_sums, false);
        }
        if !is_single {
            (self.finish)(sums, skipped, output);
        }
    }
}

impl Groups<'_> {
    /// Gives each group as a tile of the first records.
    #[inline(always)]
    unsafe fn for_each(self, records: Records, multiply: impl Fn(Tile)) {
        let Self { form, weights, width, mut input, ahead, sums, mut is_first } = self;
        let (mut group, mut left) = (weights.as_ptr(), width / 32);
        let (mut blocks, mut head, bytes) = (GROUP / 32, form.quants_at(GROUP / 32), form.group_bytes(GROUP / 32));
        while left > 0 {
            if left < blocks {
                (blocks, head) = (left, form.quants_at(left));
            }
            left -= blocks;
            let next = if left > 0 { group.add(bytes) } else { ahead };
            prefetch_bytes(next, FACTOR_BYTES);
            (FACTOR_BYTES..head).step_by(256).for_each(|at| prefetch_bytes(next.wrapping_add(at), 256));
            let (quants, factors, scales) = (group.add(head), group.cast(), group.add(FACTOR_BYTES).cast());
            let (staged_scales, ahead) = (std::ptr::null(), next.wrapping_add(head));
            multiply(Tile { quants, factors, scales, staged_scales, blocks, input, sums, is_first, ahead });
            (group, input, is_first) = (next, input.wrapping_add(records.stride), false);
        }
    }
}

impl ForBits {
    /// For so many records, in several tiles. Its large frame stays out of the way of the other paths.
    #[inline(never)]
    unsafe fn multiply(&self, mut tile: Tile, bits: usize, records: Records, mut left: usize, may_stage: bool) {
        let advance = |tile: &mut Tile, done: usize| {
            (tile.input, tile.sums) =
                (tile.input.add(done * records.size), tile.sums.add(done * records.tokens * PANEL));
        };
        if may_stage {
            let mut scales = MaybeUninit::<Aligned<[[f32; 2 * PANEL]; SCALE_ROWS]>>::uninit();
            let mut staged = MaybeUninit::<Aligned<[u8; GROUP / 32 * 8 * VECTOR]>>::uninit();
            let (quants, whole_tiles) = (tile.quants, left / self.staged.records);
            if bits < 8 {
                (self.stage)(&tile, staged.as_mut_ptr().cast(), scales.as_mut_ptr().cast());
                (tile.quants, tile.staged_scales) = (staged.as_ptr().cast(), scales.as_ptr().cast());
            }
            let steps = (tile.blocks * bits * VECTOR).div_ceil(256 * whole_tiles);
            for index in 0..whole_tiles {
                (index * steps..(index + 1) * steps)
                    .for_each(|step| prefetch_bytes(tile.ahead.wrapping_add(256 * step), 256));
                (self.staged.multiply)(&tile);
                advance(&mut tile, self.staged.records);
            }
            (tile.quants, left) = (quants, left % self.staged.records);
        }
        while left > 0 {
            let shape = self.shape_for(left);
            (shape.multiply)(&tile);
            advance(&mut tile, shape.records);
            left = left.saturating_sub(shape.records);
        }
    }

    /// One may take a record too many, whose sums are never read.
    fn shape_for(&self, left: usize) -> &Shape {
        let exact = self.few.iter().rfind(|shape| shape.records <= left).unwrap_or(&self.few[0]);
        let over = self.few.iter().find(|shape| shape.records == left + SPARE_RECORDS);
        over.filter(|_| exact.records < left && left > 2).unwrap_or(exact)
    }
}
