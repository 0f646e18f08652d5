//! The layout of unsigned quants, through [`Simd::dot`]. A run's sums start from what takes out the quants' excess.

use agentlib_models::packed::{Layout, Piece, Place};

use super::input::Starts;
use super::tile::Multiplier;
use crate::simd::Simd;

pub(super) struct Unsigned;

impl<S: Simd> Multiplier<S> for Unsigned {
    const LAYOUT: Layout = Layout::Plain;
    const RUNS_ON: bool = false;

    #[inline(always)]
    unsafe fn scales<const BITS: usize, const R: usize>(
        run: *const i8,
        _next: *const i8,
        first: usize,
    ) -> [S::Floats; R] {
        let mut scales = [S::floats(0.0); R];
        for column in 0..R {
            scales[column] = S::from_ints(S::load_bytes(run.add((first + column) * S::LANES)));
        }
        scales
    }

    #[inline(always)]
    unsafe fn unpack<const BITS: usize, const INDEX: usize>(block: *const u8, group: usize) -> S::Ints {
        match const { Place::of(BITS, INDEX) } {
            Place::Whole(stored) => {
                let bytes = <Self as Multiplier<S>>::stored(block, BITS, stored, group);
                match BITS {
                    8 if takes_signed::<S>() => S::xor(bytes, S::ints(0x8080_8080)),
                    8 => bytes,
                    _ => S::and(bytes, in_each_byte::<S>(BITS, 0)),
                }
            }
            Place::Spare([first, second, third]) => {
                let (mut quants, mut taken) = (S::ints(0), 0);
                add_piece::<S>(&mut quants, &mut taken, first, block, BITS, group);
                add_piece::<S>(&mut quants, &mut taken, second, block, BITS, group);
                add_piece::<S>(&mut quants, &mut taken, third, block, BITS, group);
                quants
            }
        }
    }

    #[inline(always)]
    unsafe fn add_half<const BITS: usize, const STAGED: bool, const HALF: usize, const R: usize, const T: usize>(
        dots: &mut [[S::Ints; R]; T],
        block: *const u8,
        first: usize,
        input: *const u8,
    ) {
        let (mut vectors, mut weights, mut inputs) =
            ([[S::ints(0); 4]; R], [std::ptr::null(); R], [std::ptr::null(); T]);
        for (column, vectors) in vectors.iter_mut().enumerate() {
            *vectors = if HALF == 0 {
                four::<S, BITS, STAGED, 0, 1, 2, 3>(block, first + column)
            } else {
                four::<S, BITS, STAGED, 4, 5, 6, 7>(block, first + column)
            };
            weights[column] = vectors.as_ptr();
        }
        for record in 0..T {
            inputs[record] = input.add(record * <Self as Multiplier<S>>::RECORDS.size + 16 * HALF).cast();
        }
        S::dot(dots, weights, inputs, if BITS == 8 { 128 } else { u8::MAX >> (8 - BITS) });
    }

    #[inline(always)]
    unsafe fn start<const BITS: usize>(record: *const u8, run: usize) -> S::Ints {
        let starts = &*record.add(<Self as Multiplier<S>>::RECORDS.scale_at).cast::<Starts>();
        let start = match BITS {
            4 => starts.four.get_unchecked(run),
            5 => starts.five.get_unchecked(run),
            6 => starts.six.get_unchecked(run),
            _ if takes_signed::<S>() => &0,
            _ => &starts.eight,
        };
        S::ints(start.cast_unsigned())
    }

    #[inline(always)]
    unsafe fn as_floats(dots: S::Ints) -> S::Floats {
        S::from_ints(dots)
    }

    #[inline(always)]
    unsafe fn value(dots: S::Ints) -> S::Floats {
        S::from_ints(dots)
    }
}

#[inline(always)]
unsafe fn four<
    S: Simd,
    const BITS: usize,
    const STAGED: bool,
    const A: usize,
    const B: usize,
    const C: usize,
    const D: usize,
>(
    block: *const u8,
    group: usize,
) -> [S::Ints; 4] {
    [
        <Unsigned as Multiplier<S>>::vector::<BITS, STAGED, A>(block, group),
        <Unsigned as Multiplier<S>>::vector::<BITS, STAGED, B>(block, group),
        <Unsigned as Multiplier<S>>::vector::<BITS, STAGED, C>(block, group),
        <Unsigned as Multiplier<S>>::vector::<BITS, STAGED, D>(block, group),
    ]
}

#[inline(always)]
unsafe fn add_piece<S: Simd>(
    quants: &mut S::Ints,
    taken: &mut usize,
    piece: Option<Piece>,
    block: *const u8,
    bits: usize,
    group: usize,
) {
    if let Some(Piece { stored, first, count }) = piece {
        let bytes = <Unsigned as Multiplier<S>>::stored(block, bits, stored, group);
        let moved = S::shift_right(bytes, (bits + first - *taken) as u32);
        *quants = S::or(*quants, S::and(moved, in_each_byte::<S>(count, *taken)));
        *taken += count;
    }
}

/// A mask of `count` bits from `first` on.
#[inline(always)]
unsafe fn in_each_byte<S: Simd>(count: usize, first: usize) -> S::Ints {
    S::ints((((1 << count) - 1) << first) * 0x0101_0101)
}

const fn takes_signed<S: Simd>() -> bool {
    S::SIGNED_WEIGHTS && !S::SUMS_PAIRS_NARROWLY
}
