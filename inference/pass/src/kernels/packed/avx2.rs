//! The plain layout on AVX2, whose products come in pairs of 16 bits.
//!
//! Below 8 bits, a run's sums stay that narrow. They wrap on the way, and end within range because each starts from what
//! takes out its quants' excess. At 8 bits each pair is widened at once, and the inputs are scaled so that it fits.

use std::arch::asm;
use std::arch::x86_64::*;

use agentlib_models::packed::Layout;

use super::plain::Unsigned;
use super::tile::Multiplier;
use crate::simd::Simd;
use crate::simd::avx2::Avx2 as S;

pub(super) struct Narrow;

impl Multiplier<S> for Narrow {
    const LAYOUT: Layout = Layout::Plain;
    const RUNS_ON: bool = false;

    #[inline(always)]
    unsafe fn scales<const BITS: usize, const R: usize>(run: *const i8, next: *const i8, first: usize) -> [__m256; R] {
        <Unsigned as Multiplier<S>>::scales::<BITS, R>(run, next, first)
    }

    #[inline(always)]
    unsafe fn unpack<const BITS: usize, const INDEX: usize>(block: *const u8, group: usize) -> __m256i {
        <Unsigned as Multiplier<S>>::unpack::<BITS, INDEX>(block, group)
    }

    #[inline(always)]
    unsafe fn add_half<const BITS: usize, const STAGED: bool, const HALF: usize, const R: usize, const T: usize>(
        dots: &mut [[__m256i; R]; T],
        block: *const u8,
        first: usize,
        input: *const u8,
    ) {
        if HALF == 0 {
            add_step::<BITS, STAGED, 0, R, T>(dots, block, first, input);
            add_step::<BITS, STAGED, 1, R, T>(dots, block, first, input);
            add_step::<BITS, STAGED, 2, R, T>(dots, block, first, input);
            add_step::<BITS, STAGED, 3, R, T>(dots, block, first, input);
        } else {
            add_step::<BITS, STAGED, 4, R, T>(dots, block, first, input);
            add_step::<BITS, STAGED, 5, R, T>(dots, block, first, input);
            add_step::<BITS, STAGED, 6, R, T>(dots, block, first, input);
            add_step::<BITS, STAGED, 7, R, T>(dots, block, first, input);
        }
    }

    #[inline(always)]
    unsafe fn start<const BITS: usize>(record: *const u8, run: usize) -> __m256i {
        <Unsigned as Multiplier<S>>::start::<BITS>(record, run)
    }

    #[inline(always)]
    unsafe fn as_floats(dots: __m256i) -> __m256 {
        S::from_ints(widen(dots))
    }

    #[inline(always)]
    unsafe fn value(dots: __m256i) -> __m256 {
        S::from_ints(dots)
    }
}

#[inline(always)]
unsafe fn add_step<const BITS: usize, const STAGED: bool, const STEP: usize, const R: usize, const T: usize>(
    dots: &mut [[__m256i; R]; T],
    block: *const u8,
    first: usize,
    input: *const u8,
) {
    let mut weights = [S::ints(0); R];
    for column in 0..R {
        weights[column] = Narrow::vector::<BITS, STAGED, STEP>(block, first + column);
    }
    for record in 0..T {
        let values = S::ints(input.add(record * Narrow::RECORDS.size + 4 * STEP).cast::<u32>().read());
        for column in 0..R {
            let (pairs, sums) = (_mm256_maddubs_epi16(weights[column], values), dots[record][column]);
            let sums = if BITS == 8 { _mm256_add_epi32(sums, widen(pairs)) } else { _mm256_add_epi16(sums, pairs) };
            dots[record][column] = settled(sums);
        }
    }
}

#[inline(always)]
unsafe fn widen(pairs: __m256i) -> __m256i {
    _mm256_madd_epi16(pairs, _mm256_set1_epi16(1))
}

/// Keeps the compiler from putting off the additions, for which it would run out of registers.
#[inline]
#[target_feature(enable = "avx2")]
unsafe fn settled(mut sums: __m256i) -> __m256i {
    asm!("/* {} */", inout(ymm_reg) sums, options(nomem, nostack, preserves_flags));
    sums
}
