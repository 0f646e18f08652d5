use std::arch::x86_64::*;

use half::{bf16, f16};

use super::{Simd, operations};

/// AVX-512 with VNNI.
pub(crate) struct Avx512;

impl Simd for Avx512 {
    const LANES: usize = 16;
    const SIGNED_WEIGHTS: bool = false;
    type Ints = __m512i;
    type Floats = __m512;

    #[inline(always)]
    unsafe fn load_rows(first: *const u8, stride: usize) -> [__m512i; 4] {
        let mut rows = [_mm512_setzero_si512(); 4];
        for (index, four) in rows.iter_mut().enumerate() {
            let row = first.add(index * stride);
            *four = _mm512_castsi128_si512(_mm_loadu_si128(row.cast()));
            *four = _mm512_inserti32x4::<1>(*four, _mm_loadu_si128(row.add(4 * stride).cast()));
            *four = _mm512_inserti32x4::<2>(*four, _mm_loadu_si128(row.add(8 * stride).cast()));
            *four = _mm512_inserti32x4::<3>(*four, _mm_loadu_si128(row.add(12 * stride).cast()));
        }
        let [a, b, c, d] = rows;
        let low = [_mm512_unpacklo_epi32(a, b), _mm512_unpacklo_epi32(c, d)];
        let high = [_mm512_unpackhi_epi32(a, b), _mm512_unpackhi_epi32(c, d)];
        [
            _mm512_unpacklo_epi64(low[0], low[1]),
            _mm512_unpackhi_epi64(low[0], low[1]),
            _mm512_unpacklo_epi64(high[0], high[1]),
            _mm512_unpackhi_epi64(high[0], high[1]),
        ]
    }

    /// A masked broadcast loads and places in one instruction. There are only seven masks, so rows
    /// are placed within fours, and then the fours are.
    #[inline(always)]
    unsafe fn load_scales(first: *const u8, stride: usize) -> __m512 {
        let mut all = _mm512_setzero_si512();
        for four in 0..4 {
            let row = |index: usize| first.add((4 * four + index) * stride);
            let mut rows = _mm512_set1_epi32(row(0).cast::<i32>().read_unaligned());
            for index in 1..4 {
                rows = place(rows, 0x1111 << index, row(index));
            }
            all = if four == 0 { rows } else { _mm512_mask_blend_epi32(0xf << (4 * four), all, rows) };
        }
        Self::from_low_f16(all)
    }

    #[inline(always)]
    unsafe fn dot<const R: usize, const T: usize>(
        sums: &mut [[__m512i; R]; T],
        weights: [*const __m512i; R],
        inputs: [*const i8; T],
        _largest: u8,
    ) {
        for step in 0..4 {
            for token in 0..T {
                let input = _mm512_set1_epi32(inputs[token].cast::<i32>().add(step).read_unaligned());
                for group in 0..R {
                    sums[token][group] = _mm512_dpbusd_epi32(sums[token][group], *weights[group].add(step), input);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn hadamard(a: __m512) -> __m512 {
        let (plus, minus) = (Self::floats(1.0), Self::floats(-1.0));
        let a = _mm512_fmadd_ps(a, _mm512_mask_blend_ps(0xaaaa, plus, minus), _mm512_permute_ps::<0xb1>(a));
        let a = _mm512_fmadd_ps(a, _mm512_mask_blend_ps(0xcccc, plus, minus), _mm512_permute_ps::<0x4e>(a));
        let a = _mm512_fmadd_ps(a, _mm512_mask_blend_ps(0xf0f0, plus, minus), _mm512_shuffle_f32x4::<0xb1>(a, a));
        _mm512_fmadd_ps(a, _mm512_mask_blend_ps(0xff00, plus, minus), _mm512_shuffle_f32x4::<0x4e>(a, a))
    }

    operations! {
        fn ints(value: u32) -> __m512i = _mm512_set1_epi32(value.cast_signed());
        fn and(a: __m512i, b: __m512i) -> __m512i = _mm512_and_si512(a, b);
        fn or(a: __m512i, b: __m512i) -> __m512i = _mm512_or_si512(a, b);
        fn xor(a: __m512i, b: __m512i) -> __m512i = _mm512_xor_si512(a, b);
        fn mul_ints(a: __m512i, b: __m512i) -> __m512i = _mm512_mullo_epi32(a, b);
        fn shift_left(a: __m512i, bits: u32) -> __m512i = _mm512_sllv_epi32(a, Self::ints(bits));
        fn shift_right(a: __m512i, bits: u32) -> __m512i = _mm512_srlv_epi32(a, Self::ints(bits));
        fn shift_right_signed(a: __m512i, bits: u32) -> __m512i = _mm512_srav_epi32(a, Self::ints(bits));
        fn look_up(table: &[u8; 16], a: __m512i) -> __m512i =
            _mm512_shuffle_epi8(_mm512_broadcast_i32x4(_mm_loadu_si128(table.as_ptr().cast())), a);
        fn max_ints(a: __m512i, b: __m512i) -> __m512i = _mm512_max_epi32(a, b);
        fn max_int_lanes(a: __m512i) -> u32 = _mm512_reduce_max_epu32(a);
        fn load_bytes(from: *const i8) -> __m512i = _mm512_cvtepi8_epi32(_mm_loadu_si128(from.cast()));
        fn sub(a: __m512, b: __m512) -> __m512 = _mm512_sub_ps(a, b);
        fn from_ints(a: __m512i) -> __m512 = _mm512_cvtepi32_ps(a);
        fn from_low_f16(a: __m512i) -> __m512 = _mm512_cvtph_ps(_mm512_cvtepi32_epi16(a));
        fn from_bits(a: __m512i) -> __m512 = _mm512_castsi512_ps(a);
        fn to_bits(a: __m512) -> __m512i = _mm512_castps_si512(a);
        fn floats(value: f32) -> __m512 = _mm512_set1_ps(value);
        fn load(from: *const f32) -> __m512 = _mm512_loadu_ps(from);
        fn store(to: *mut f32, a: __m512) = _mm512_storeu_ps(to, a);
        fn load_bf16(from: *const bf16) -> __m512 =
            Self::from_bits(_mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(_mm256_loadu_si256(from.cast()))));
        fn load_f16(from: *const f16) -> __m512 = _mm512_cvtph_ps(_mm256_loadu_si256(from.cast()));
        fn store_f16(to: *mut f16, a: __m512) =
            _mm256_storeu_si256(to.cast(), _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(a));
        fn store_bytes(to: *mut i8, a: __m512i) = _mm_storeu_si128(to.cast(), _mm512_cvtepi32_epi8(a));
        fn add(a: __m512, b: __m512) -> __m512 = _mm512_add_ps(a, b);
        fn mul(a: __m512, b: __m512) -> __m512 = _mm512_mul_ps(a, b);
        fn div(a: __m512, b: __m512) -> __m512 = _mm512_div_ps(a, b);
        fn mul_add(a: __m512, b: __m512, c: __m512) -> __m512 = _mm512_fmadd_ps(a, b, c);
        fn min(a: __m512, b: __m512) -> __m512 = _mm512_min_ps(a, b);
        fn max(a: __m512, b: __m512) -> __m512 = _mm512_max_ps(a, b);
        fn sum_lanes(a: __m512) -> f32 = _mm512_reduce_add_ps(a);
        fn max_lanes(a: __m512) -> f32 = _mm512_reduce_max_ps(a);
    }
}

/// Loads four bytes into the lanes of `mask`. The intrinsic would be compiled to slower shuffles.
#[inline]
#[target_feature(enable = "avx512f")]
unsafe fn place(mut lanes: __m512i, mask: u16, from: *const u8) -> __m512i {
    std::arch::asm!(
        "vpbroadcastd {lanes}{{{mask}}}, dword ptr [{from}]",
        lanes = inout(zmm_reg) lanes, mask = in(kreg) mask, from = in(reg) from,
        options(pure, readonly, nostack, preserves_flags),
    );
    lanes
}
