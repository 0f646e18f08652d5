use std::arch::x86_64::*;

use half::{bf16, f16};

use super::{Simd, operations};

/// AVX2 with FMA and F16C.
pub(crate) struct Avx2;

impl Simd for Avx2 {
    const LANES: usize = 8;
    const SIGNED_WEIGHTS: bool = true;
    const SUMS_PAIRS_NARROWLY: bool = true;
    type Ints = __m256i;
    type Floats = __m256;

    #[inline(always)]
    unsafe fn load_rows(first: *const u8, stride: usize) -> [__m256i; 4] {
        let mut rows = [_mm256_setzero_si256(); 4];
        for (index, two) in rows.iter_mut().enumerate() {
            *two = _mm256_loadu2_m128i(first.add((index + 4) * stride).cast(), first.add(index * stride).cast());
        }
        let [a, b, c, d] = rows;
        let low = [_mm256_unpacklo_epi32(a, b), _mm256_unpacklo_epi32(c, d)];
        let high = [_mm256_unpackhi_epi32(a, b), _mm256_unpackhi_epi32(c, d)];
        [
            _mm256_unpacklo_epi64(low[0], low[1]),
            _mm256_unpackhi_epi64(low[0], low[1]),
            _mm256_unpacklo_epi64(high[0], high[1]),
            _mm256_unpackhi_epi64(high[0], high[1]),
        ]
    }

    #[inline(always)]
    unsafe fn dot<const R: usize, const T: usize>(
        sums: &mut [[__m256i; R]; T],
        weights: [*const __m256i; R],
        inputs: [*const i8; T],
        largest: u8,
    ) {
        // Each step adds two products to 16 bits, which are widened only before they would overflow.
        let steps_that_fit = (i16::MAX as usize / (2 * 127 * largest as usize)).min(4);
        let mut narrow = [[_mm256_setzero_si256(); R]; T];
        for step in 0..4 {
            for token in 0..T {
                let input = _mm256_set1_epi32(inputs[token].cast::<i32>().add(step).read_unaligned());
                for group in 0..R {
                    let weight = *weights[group].add(step);
                    // The first factor is unsigned, so a weight's sign moves to the input.
                    let products = if largest > 127 {
                        _mm256_maddubs_epi16(_mm256_abs_epi8(weight), _mm256_sign_epi8(input, weight))
                    } else {
                        _mm256_maddubs_epi16(weight, input)
                    };
                    narrow[token][group] = _mm256_add_epi16(narrow[token][group], products);
                    if (step + 1) % steps_that_fit == 0 {
                        let wide = _mm256_madd_epi16(narrow[token][group], _mm256_set1_epi16(1));
                        sums[token][group] = _mm256_add_epi32(sums[token][group], wide);
                        narrow[token][group] = _mm256_setzero_si256();
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn from_low_f16(a: __m256i) -> __m256 {
        let low = _mm256_and_si256(a, Self::ints(0xffff));
        _mm256_cvtph_ps(_mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256::<1>(low)))
    }

    #[inline(always)]
    unsafe fn store_bytes(to: *mut i8, a: __m256i) {
        let low = _mm256_shuffle_epi8(a, Self::ints(0x0c08_0400));
        _mm_storel_epi64(
            to.cast(),
            _mm_unpacklo_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256::<1>(low)),
        );
    }

    #[inline(always)]
    unsafe fn to_bytes(values: *const f32, factor: __m256) -> [i8; 16] {
        let early = _mm256_cvtps_epi32(_mm256_mul_ps(Self::load(values), factor));
        let late = _mm256_cvtps_epi32(_mm256_mul_ps(Self::load(values.add(8)), factor));
        let words = _mm256_permute4x64_epi64::<0xd8>(_mm256_packs_epi32(early, late));
        std::mem::transmute(_mm_packs_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256::<1>(words)))
    }

    #[inline(always)]
    unsafe fn sums_of_bytes(bytes: [i8; 16]) -> [i32; 2] {
        let pairs = _mm_maddubs_epi16(_mm_set1_epi8(1), _mm_loadu_si128(bytes.as_ptr().cast()));
        let half = _mm_add_epi16(pairs, _mm_shuffle_epi32::<0x4e>(pairs));
        let both = _mm_cvtsi128_si32(_mm_add_epi16(half, _mm_shuffle_epi32::<0xb1>(half)));
        [i32::from(both as i16), both >> 16]
    }

    #[inline(always)]
    unsafe fn sum_lanes(a: __m256) -> f32 {
        let four = _mm_add_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps::<1>(a));
        let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
        _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
    }

    #[inline(always)]
    unsafe fn max_lanes(a: __m256) -> f32 {
        let four = _mm_max_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps::<1>(a));
        let two = _mm_max_ps(four, _mm_movehl_ps(four, four));
        _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)))
    }

    #[inline(always)]
    unsafe fn max_int_lanes(a: __m256i) -> u32 {
        let four = _mm_max_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256::<1>(a));
        let two = _mm_max_epi32(four, _mm_shuffle_epi32::<0x4e>(four));
        _mm_cvtsi128_si32(_mm_max_epi32(two, _mm_shuffle_epi32::<0xb1>(two))).cast_unsigned()
    }

    #[inline(always)]
    unsafe fn hadamard(a: __m256) -> __m256 {
        let (plus, minus) = (Self::floats(1.0), Self::floats(-1.0));
        let a = _mm256_fmadd_ps(a, _mm256_blend_ps::<0xaa>(plus, minus), _mm256_permute_ps::<0xb1>(a));
        let a = _mm256_fmadd_ps(a, _mm256_blend_ps::<0xcc>(plus, minus), _mm256_permute_ps::<0x4e>(a));
        _mm256_fmadd_ps(a, _mm256_blend_ps::<0xf0>(plus, minus), _mm256_permute2f128_ps::<1>(a, a))
    }

    operations! {
        fn ints(value: u32) -> __m256i = _mm256_set1_epi32(value.cast_signed());
        fn and(a: __m256i, b: __m256i) -> __m256i = _mm256_and_si256(a, b);
        fn or(a: __m256i, b: __m256i) -> __m256i = _mm256_or_si256(a, b);
        fn xor(a: __m256i, b: __m256i) -> __m256i = _mm256_xor_si256(a, b);
        fn mul_ints(a: __m256i, b: __m256i) -> __m256i = _mm256_mullo_epi32(a, b);
        fn shift_left(a: __m256i, bits: u32) -> __m256i = _mm256_sllv_epi32(a, Self::ints(bits));
        fn shift_right(a: __m256i, bits: u32) -> __m256i = _mm256_srlv_epi32(a, Self::ints(bits));
        fn shift_right_signed(a: __m256i, bits: u32) -> __m256i = _mm256_srav_epi32(a, Self::ints(bits));
        fn look_up(table: &[u8; 16], a: __m256i) -> __m256i =
            _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128(table.as_ptr().cast())), a);
        fn max_ints(a: __m256i, b: __m256i) -> __m256i = _mm256_max_epi32(a, b);
        fn load_bytes(from: *const i8) -> __m256i = _mm256_cvtepi8_epi32(_mm_loadl_epi64(from.cast()));
        fn add_neighbours(a: __m256) -> __m256 = _mm256_add_ps(a, _mm256_permute_ps::<0xb1>(a));
        fn sub(a: __m256, b: __m256) -> __m256 = _mm256_sub_ps(a, b);
        fn from_ints(a: __m256i) -> __m256 = _mm256_cvtepi32_ps(a);
        fn from_bits(a: __m256i) -> __m256 = _mm256_castsi256_ps(a);
        fn to_bits(a: __m256) -> __m256i = _mm256_castps_si256(a);
        fn floats(value: f32) -> __m256 = _mm256_set1_ps(value);
        fn load(from: *const f32) -> __m256 = _mm256_loadu_ps(from);
        fn store(to: *mut f32, a: __m256) = _mm256_storeu_ps(to, a);
        fn load_bf16(from: *const bf16) -> __m256 =
            Self::from_bits(_mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(_mm_loadu_si128(from.cast()))));
        fn load_f16(from: *const f16) -> __m256 = _mm256_cvtph_ps(_mm_loadu_si128(from.cast()));
        fn store_f16(to: *mut f16, a: __m256) =
            _mm_storeu_si128(to.cast(), _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(a));
        fn add(a: __m256, b: __m256) -> __m256 = _mm256_add_ps(a, b);
        fn mul(a: __m256, b: __m256) -> __m256 = _mm256_mul_ps(a, b);
        fn div(a: __m256, b: __m256) -> __m256 = _mm256_div_ps(a, b);
        fn mul_add(a: __m256, b: __m256, c: __m256) -> __m256 = _mm256_fmadd_ps(a, b, c);
        fn min(a: __m256, b: __m256) -> __m256 = _mm256_min_ps(a, b);
        fn max(a: __m256, b: __m256) -> __m256 = _mm256_max_ps(a, b);
    }
}
