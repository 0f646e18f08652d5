//! One group of a packed panel, times as many tokens as fit the registers.
//!
//! A *column* is a vector of sums: some rows of the panel, for the one or two tokens of a record.

use agentlib_models::packed::{Form, GROUP, Layout, VECTOR};

use super::input::Records;
use crate::kernels::PANEL;
use crate::kernels::ahead::prefetch_bytes;
use crate::simd::{MAGIC, Simd};

/// One for each run of a group, and one for what the sums start from.
pub(super) const SCALE_ROWS: usize = 2 * GROUP / 32 + 1;

pub(super) struct Tile {
    pub(super) quants: *const u8,
    pub(super) factors: *const f32,
    /// The scales as they are stored.
    pub(super) scales: *const i8,
    /// For a staged tile, as [`stage`] has left them.
    pub(super) staged_scales: *const f32,
    pub(super) blocks: usize,
    /// The first of the records.
    pub(super) input: *const u8,
    /// For each record, its columns.
    pub(super) sums: *mut f32,
    /// Whether those hold nothing yet.
    pub(super) is_first: bool,
    /// The quants of the next group.
    pub(super) ahead: *const u8,
}

/// What differs between the layouts.
///
/// # Safety
///
/// As for [`Simd`].
pub(super) trait Multiplier<S: Simd> {
    const LAYOUT: Layout;
    /// Whether the integer sums of a block go on from those of the last. If not, they start again.
    const RUNS_ON: bool;
    const RECORDS: Records = Records::of(Self::LAYOUT, 0);
    /// The floats in a record's columns.
    const ROW: usize = PANEL * Self::RECORDS.tokens;

    /// What a run's integer sums are multiplied by, for the columns from `first` on. `next` are the following run's scales.
    unsafe fn scales<const BITS: usize, const R: usize>(
        run: *const i8,
        next: *const i8,
        first: usize,
    ) -> [S::Floats; R];

    /// One of a block's eight vectors, for the rows from `S::LANES * group` on, as the instructions take it.
    unsafe fn unpack<const BITS: usize, const INDEX: usize>(block: *const u8, group: usize) -> S::Ints;

    /// Adds the products of half a block, for the columns from `first` on.
    unsafe fn add_half<const BITS: usize, const STAGED: bool, const HALF: usize, const R: usize, const T: usize>(
        dots: &mut [[S::Ints; R]; T],
        block: *const u8,
        first: usize,
        input: *const u8,
    );

    /// What a record's integer sums start from, for a run.
    unsafe fn start<const BITS: usize>(record: *const u8, run: usize) -> S::Ints;

    /// Integer sums as a scale multiplies them.
    unsafe fn as_floats(dots: S::Ints) -> S::Floats;

    /// Their true value.
    unsafe fn value(dots: S::Ints) -> S::Floats;

    #[inline(always)]
    unsafe fn factors(factors: *const f32, column: usize) -> S::Floats {
        S::load(factors.add(column * S::LANES))
    }

    #[inline(always)]
    unsafe fn input_scale(record: *const u8) -> S::Floats {
        S::floats(record.add(Self::RECORDS.scale_at).cast::<f32>().read())
    }

    #[inline(always)]
    unsafe fn finish(sums: *const f32, _skipped: usize, output: &mut [[f32; PANEL]]) {
        for (index, row) in output.iter_mut().enumerate() {
            for at in (0..PANEL).step_by(S::LANES) {
                S::store(row.as_mut_ptr().add(at), S::load(sums.add(index * PANEL + at)));
            }
        }
    }

    #[inline(always)]
    unsafe fn vector<const BITS: usize, const STAGED: bool, const INDEX: usize>(
        block: *const u8,
        group: usize,
    ) -> S::Ints {
        if STAGED && BITS < 8 {
            Self::stored(block, 8, INDEX, group)
        } else {
            Self::unpack::<BITS, INDEX>(block, group)
        }
    }

    #[inline(always)]
    unsafe fn stored(block: *const u8, bits: usize, index: usize, group: usize) -> S::Ints {
        block.add(Self::LAYOUT.offset(bits, index, 4 * S::LANES * group)).cast::<S::Ints>().read_unaligned()
    }
}

/// `T` records by `R` columns at a time.
///
/// # Safety
///
/// As for [`Simd`], and the tile's pointers must be valid for `T` records.
#[inline(always)]
pub(super) unsafe fn multiply<
    S: Simd,
    M: Multiplier<S>,
    const BITS: usize,
    const STAGED: bool,
    const T: usize,
    const R: usize,
>(
    tile: &Tile,
) {
    let &Tile { quants, factors, blocks, input, sums, is_first, mut ahead, .. } = tile;
    let block_bytes = VECTOR * if STAGED { 8 } else { BITS };
    let share = block_bytes * R * S::LANES / M::ROW;
    for first in (0..M::ROW / S::LANES).step_by(R) {
        let (mut dots, mut scaled) = ([[S::ints(0); R]; T], [[S::floats(0.0); R]; T]);
        if M::RUNS_ON || BITS == 8 {
            start::<S, M, BITS, R, T>(&mut dots, input, 0);
        }
        if M::RUNS_ON && BITS < 8 {
            let biases = if STAGED {
                staged_row::<S, M, R>(tile, 0, first)
            } else {
                biases::<S, M, BITS, R>(tile.scales, first)
            };
            scaled = [biases; T];
        }

        for index in 0..blocks {
            if !STAGED {
                prefetch_bytes(ahead, share);
                ahead = ahead.wrapping_add(share);
            }
            let (block, values) = (quants.add(index * block_bytes), input.add(index * 32 * M::RECORDS.tokens));
            if !M::RUNS_ON && BITS < 8 {
                start::<S, M, BITS, R, T>(&mut dots, input, index * Form::runs(BITS));
            }
            M::add_half::<BITS, STAGED, 0, R, T>(&mut dots, block, first, values);
            if Form::runs(BITS) == 2 {
                scale::<S, M, BITS, STAGED, R, T>(&mut scaled, &dots, tile, 2 * index, first);
                if !M::RUNS_ON {
                    start::<S, M, BITS, R, T>(&mut dots, input, 2 * index + 1);
                }
            }
            M::add_half::<BITS, STAGED, 1, R, T>(&mut dots, block, first, values);
            if BITS < 8 {
                scale::<S, M, BITS, STAGED, R, T>(&mut scaled, &dots, tile, (index + 1) * Form::runs(BITS) - 1, first);
            }
        }

        for column in 0..R {
            let factors = M::factors(factors, first + column);
            for record in 0..T {
                let value = if BITS == 8 { M::value(dots[record][column]) } else { scaled[record][column] };
                scaled[record][column] = S::mul(value, factors);
            }
        }
        // Zeros are read from a place of their own, which spares both a branch and a pass to clear the sums.
        static ZEROS: [f32; 16 * PANEL] = [0.0; _];
        const { assert!(T * M::ROW <= 16 * PANEL) };
        let (before, after) =
            (if is_first { ZEROS.as_ptr() } else { sums }.add(first * S::LANES), sums.add(first * S::LANES));
        for record in 0..T {
            let scale = M::input_scale(input.add(record * M::RECORDS.size));
            for column in 0..R {
                let at = record * M::ROW + column * S::LANES;
                S::store(after.add(at), S::mul_add(scaled[record][column], scale, S::load(before.add(at))));
            }
        }
    }
}

#[inline(always)]
unsafe fn start<S: Simd, M: Multiplier<S>, const BITS: usize, const R: usize, const T: usize>(
    dots: &mut [[S::Ints; R]; T],
    input: *const u8,
    run: usize,
) {
    for record in 0..T {
        dots[record] = [M::start::<BITS>(input.add(record * M::RECORDS.size), run); R];
    }
}

#[inline(always)]
unsafe fn scale<S: Simd, M: Multiplier<S>, const BITS: usize, const STAGED: bool, const R: usize, const T: usize>(
    scaled: &mut [[S::Floats; R]; T],
    dots: &[[S::Ints; R]; T],
    tile: &Tile,
    run: usize,
    first: usize,
) {
    let scales = if STAGED {
        staged_row::<S, M, R>(tile, 1 + run, first)
    } else {
        scales_of::<S, M, BITS, R>(tile.scales, run, tile.blocks, first)
    };
    for column in 0..R {
        for record in 0..T {
            scaled[record][column] =
                S::mul_add(M::as_floats(dots[record][column]), scales[column], scaled[record][column]);
        }
    }
}

static NO_SCALES: [i8; PANEL] = [0; _];

#[inline(always)]
unsafe fn scales_of<S: Simd, M: Multiplier<S>, const BITS: usize, const R: usize>(
    scales: *const i8,
    run: usize,
    blocks: usize,
    first: usize,
) -> [S::Floats; R] {
    let own = scales.add(run * PANEL);
    let next = std::hint::select_unpredictable(run + 1 < blocks * Form::runs(BITS), own.add(PANEL), NO_SCALES.as_ptr());
    M::scales::<BITS, R>(own, next, first)
}

/// What takes [`MAGIC`] out of sums that run on from it.
#[inline(always)]
unsafe fn biases<S: Simd, M: Multiplier<S>, const BITS: usize, const R: usize>(
    scales: *const i8,
    first: usize,
) -> [S::Floats; R] {
    let mut biases = M::scales::<BITS, R>(scales, NO_SCALES.as_ptr(), first);
    for bias in &mut biases {
        *bias = S::mul(*bias, S::floats(-MAGIC));
    }
    biases
}

#[inline(always)]
unsafe fn staged_row<S: Simd, M: Multiplier<S>, const R: usize>(
    tile: &Tile,
    row: usize,
    first: usize,
) -> [S::Floats; R] {
    tile.staged_scales.add(row * M::ROW + first * S::LANES).cast::<[S::Floats; R]>().read()
}

/// Unpacks a tile's quants to a byte each, and its scales to floats.
///
/// # Safety
///
/// As for [`Simd`].
#[inline(always)]
pub(super) unsafe fn stage<S: Simd, M: Multiplier<S>, const BITS: usize>(tile: &Tile, to: *mut u8, rows: *mut f32) {
    let &Tile { quants: from, scales, blocks, .. } = tile;
    let store = |row: usize, first: usize, two: [S::Floats; 2]| {
        rows.add(row * M::ROW + first * S::LANES).cast::<[S::Floats; 2]>().write(two)
    };
    for first in (0..if M::RUNS_ON { M::ROW / S::LANES } else { 0 }).step_by(2) {
        store(0, first, biases::<S, M, BITS, 2>(scales, first));
    }
    for run in 0..blocks * Form::runs(BITS) {
        for first in (0..M::ROW / S::LANES).step_by(2) {
            store(1 + run, first, scales_of::<S, M, BITS, 2>(scales, run, blocks, first));
        }
    }
    for index in 0..blocks {
        let (from, to) = (from.add(index * BITS * VECTOR), to.add(index * 8 * VECTOR));
        for group in 0..PANEL / S::LANES {
            let vectors = [
                M::unpack::<BITS, 0>(from, group),
                M::unpack::<BITS, 1>(from, group),
                M::unpack::<BITS, 2>(from, group),
                M::unpack::<BITS, 3>(from, group),
                M::unpack::<BITS, 4>(from, group),
                M::unpack::<BITS, 5>(from, group),
                M::unpack::<BITS, 6>(from, group),
                M::unpack::<BITS, 7>(from, group),
            ];
            for (at, vector) in vectors.into_iter().enumerate() {
                to.add(M::LAYOUT.offset(8, at, 4 * S::LANES * group)).cast::<S::Ints>().write(vector);
            }
        }
    }
}
