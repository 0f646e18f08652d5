use std::arch::aarch64::*;
use std::arch::asm;

use half::{bf16, f16};

use super::{MAGIC, Simd, operations};

/// Armv8's NEON, with or without the extensions for dot products and f16 arithmetic.
pub(crate) struct Neon<const DOTPROD: bool>;

impl<const DOTPROD: bool> Simd for Neon<DOTPROD> {
    const LANES: usize = 4;
    const SIGNED_WEIGHTS: bool = true;
    type Ints = int32x4_t;
    type Floats = float32x4_t;

    #[inline(always)]
    unsafe fn load_rows(first: *const u8, stride: usize) -> [int32x4_t; 4] {
        let mut rows = [vdupq_n_s32(0); 4];
        for (index, row) in rows.iter_mut().enumerate() {
            *row = vreinterpretq_s32_u8(vld1q_u8(first.add(index * stride)));
        }
        let [a, b, c, d] = rows;
        let low = [vzip1q_s32(a, c), vzip1q_s32(b, d)];
        let high = [vzip2q_s32(a, c), vzip2q_s32(b, d)];
        [
            vzip1q_s32(low[0], low[1]),
            vzip2q_s32(low[0], low[1]),
            vzip1q_s32(high[0], high[1]),
            vzip2q_s32(high[0], high[1]),
        ]
    }

    /// The vector pipes are what a phone's core runs out of, so the integer ones gather the scales.
    #[inline(always)]
    unsafe fn load_scales(first: *const u8, stride: usize) -> float32x4_t {
        let mut scales = 0;
        for row in 0..4 {
            scales |= u64::from(first.add(row * stride).cast::<u16>().read_unaligned()) << (16 * row);
        }
        widen(vcreate_u16(scales))
    }

    #[inline(always)]
    unsafe fn dot<const R: usize, const T: usize>(
        sums: &mut [[int32x4_t; R]; T],
        weights: [*const int32x4_t; R],
        inputs: [*const i8; T],
        largest: u8,
    ) {
        if DOTPROD {
            dot_by_lane::<0, R, T>(sums, weights, inputs);
            dot_by_lane::<1, R, T>(sums, weights, inputs);
            dot_by_lane::<2, R, T>(sums, weights, inputs);
            dot_by_lane::<3, R, T>(sums, weights, inputs);
            return;
        }
        // Each step adds one product to 16 bits, which are widened only before they would overflow.
        let steps_that_fit = (i16::MAX as usize / (127 * largest as usize)).min(4);
        for token in 0..T {
            for group in 0..R {
                let (mut narrow, mut wide) = ([vdupq_n_s16(0); 2], [vdupq_n_s32(0); 2]);
                for step in 0..4 {
                    let input = vreinterpretq_s8_s32(vld1q_dup_s32(inputs[token].cast::<i32>().add(step)));
                    let weight = vreinterpretq_s8_s32(*weights[group].add(step));
                    narrow[0] = vmlal_s8(narrow[0], vget_low_s8(weight), vget_low_s8(input));
                    narrow[1] = vmlal_high_s8(narrow[1], weight, input);
                    if (step + 1) % steps_that_fit == 0 {
                        wide = [vpadalq_s16(wide[0], narrow[0]), vpadalq_s16(wide[1], narrow[1])];
                        narrow = [vdupq_n_s16(0); 2];
                    }
                }
                sums[token][group] = vaddq_s32(sums[token][group], vpaddq_s32(wide[0], wide[1]));
            }
        }
    }

    #[inline(always)]
    unsafe fn store_f16(to: *mut f16, a: float32x4_t) {
        let narrow: uint16x4_t;
        asm!("fcvtn {:v}.4h, {:v}.4s", lateout(vreg) narrow, in(vreg) a, options(pure, nomem, nostack));
        vst1_u16(to.cast(), narrow);
    }

    #[inline(always)]
    unsafe fn store_bytes(to: *mut i8, a: int32x4_t) {
        let low = vqtbl1_u8(vreinterpretq_u8_s32(a), vcreate_u8(0x0c08_0400));
        to.cast::<u32>().write_unaligned(vget_lane_u32::<0>(vreinterpret_u32_u8(low)));
    }

    #[inline(always)]
    unsafe fn shift_right(a: int32x4_t, bits: u32) -> int32x4_t {
        vreinterpretq_s32_u32(vshlq_u32(vreinterpretq_u32_s32(a), vnegq_s32(Self::ints(bits))))
    }

    #[inline(always)]
    unsafe fn load_bytes(from: *const i8) -> int32x4_t {
        vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(from.cast::<u32>().read_unaligned().into()))))
    }

    #[inline(always)]
    unsafe fn to_bytes(values: *const f32, factor: float32x4_t) -> [i8; 16] {
        let mut rounded = [vdupq_n_s16(0); 4];
        for (index, four) in rounded.iter_mut().enumerate() {
            *four = vreinterpretq_s16_f32(vfmaq_f32(Self::floats(MAGIC), vld1q_f32(values.add(4 * index)), factor));
        }
        let [early, late] = [vuzp1q_s16(rounded[0], rounded[1]), vuzp1q_s16(rounded[2], rounded[3])];
        std::mem::transmute(vuzp1q_s8(vreinterpretq_s8_s16(early), vreinterpretq_s8_s16(late)))
    }

    #[inline(always)]
    unsafe fn widen_bytes(bytes: *const i8, scales: *const f16, to: *mut f16) {
        let bytes = vld1q_s8(bytes);
        for (at, eight) in [(0, vmovl_s8(vget_low_s8(bytes))), (8, vmovl_high_s8(bytes))] {
            if DOTPROD {
                vst1q_u16(to.add(at).cast(), scaled_halves(eight, vld1q_u16(scales.add(at).cast())));
                continue;
            }
            for (at, four) in [(at, vmovl_s16(vget_low_s16(eight))), (at + 4, vmovl_high_s16(eight))] {
                Self::store_f16(to.add(at), vmulq_f32(vcvtq_f32_s32(four), Self::load_f16(scales.add(at))));
            }
        }
    }

    #[inline(always)]
    unsafe fn hadamard(a: float32x4_t) -> float32x4_t {
        let a = vfmaq_f32(vrev64q_f32(a), a, vld1q_f32([1.0, -1.0, 1.0, -1.0].as_ptr()));
        vfmaq_f32(vextq_f32::<2>(a, a), a, vld1q_f32([1.0, 1.0, -1.0, -1.0].as_ptr()))
    }

    operations! {
        fn ints(value: u32) -> int32x4_t = vdupq_n_s32(value.cast_signed());
        fn and(a: int32x4_t, b: int32x4_t) -> int32x4_t = vandq_s32(a, b);
        fn or(a: int32x4_t, b: int32x4_t) -> int32x4_t = vorrq_s32(a, b);
        fn xor(a: int32x4_t, b: int32x4_t) -> int32x4_t = veorq_s32(a, b);
        fn mul_ints(a: int32x4_t, b: int32x4_t) -> int32x4_t = vmulq_s32(a, b);
        fn shift_left(a: int32x4_t, bits: u32) -> int32x4_t = vshlq_s32(a, Self::ints(bits));
        fn shift_right_signed(a: int32x4_t, bits: u32) -> int32x4_t = vshlq_s32(a, vnegq_s32(Self::ints(bits)));
        fn look_up(table: &[u8; 16], a: int32x4_t) -> int32x4_t =
            vreinterpretq_s32_u8(vqtbl1q_u8(vld1q_u8(table.as_ptr()), vreinterpretq_u8_s32(a)));
        fn max_ints(a: int32x4_t, b: int32x4_t) -> int32x4_t = vmaxq_s32(a, b);
        fn max_int_lanes(a: int32x4_t) -> u32 = vmaxvq_s32(a).cast_unsigned();
        fn sub(a: float32x4_t, b: float32x4_t) -> float32x4_t = vsubq_f32(a, b);
        fn from_ints(a: int32x4_t) -> float32x4_t = vcvtq_f32_s32(a);
        fn from_low_f16(a: int32x4_t) -> float32x4_t = widen(vreinterpret_u16_s16(vmovn_s32(a)));
        fn from_bits(a: int32x4_t) -> float32x4_t = vreinterpretq_f32_s32(a);
        fn to_bits(a: float32x4_t) -> int32x4_t = vreinterpretq_s32_f32(a);
        fn floats(value: f32) -> float32x4_t = vdupq_n_f32(value);
        fn load(from: *const f32) -> float32x4_t = vld1q_f32(from);
        fn store(to: *mut f32, a: float32x4_t) = vst1q_f32(to, a);
        fn load_bf16(from: *const bf16) -> float32x4_t = vreinterpretq_f32_u32(vshll_n_u16::<16>(vld1_u16(from.cast())));
        fn load_f16(from: *const f16) -> float32x4_t = widen(vld1_u16(from.cast()));
        fn add(a: float32x4_t, b: float32x4_t) -> float32x4_t = vaddq_f32(a, b);
        fn mul(a: float32x4_t, b: float32x4_t) -> float32x4_t = vmulq_f32(a, b);
        fn div(a: float32x4_t, b: float32x4_t) -> float32x4_t = vdivq_f32(a, b);
        fn mul_add(a: float32x4_t, b: float32x4_t, c: float32x4_t) -> float32x4_t = vfmaq_f32(c, a, b);
        fn min(a: float32x4_t, b: float32x4_t) -> float32x4_t = vminq_f32(a, b);
        fn max(a: float32x4_t, b: float32x4_t) -> float32x4_t = vmaxq_f32(a, b);
        fn sum_lanes(a: float32x4_t) -> f32 = vaddvq_f32(a);
        fn max_lanes(a: float32x4_t) -> f32 = vmaxvq_f32(a);
    }
}

#[inline(always)]
unsafe fn dot_by_lane<const STEP: usize, const R: usize, const T: usize>(
    sums: &mut [[int32x4_t; R]; T],
    weights: [*const int32x4_t; R],
    inputs: [*const i8; T],
) {
    for token in 0..T {
        for group in 0..R {
            sums[token][group] = sdot::<STEP>(sums[token][group], *weights[group].add(STEP), vld1q_s8(inputs[token]));
        }
    }
}

// The intrinsics for these instructions are not stable in the oldest Rust that we support.

#[inline]
#[target_feature(enable = "dotprod")]
pub(crate) unsafe fn sdot<const LANE: usize>(mut sum: int32x4_t, weights: int32x4_t, input: int8x16_t) -> int32x4_t {
    asm!(
        "sdot {:v}.4s, {:v}.16b, {:v}.4b[{}]",
        inout(vreg) sum, in(vreg) weights, in(vreg) input, const LANE,
        options(pure, nomem, nostack, preserves_flags),
    );
    sum
}

#[inline]
#[target_feature(enable = "i8mm")]
pub(crate) unsafe fn smmla(mut sums: int32x4_t, tokens: int8x16_t, rows: int32x4_t) -> int32x4_t {
    asm!(
        "smmla {:v}.4s, {:v}.16b, {:v}.16b",
        inout(vreg) sums, in(vreg) tokens, in(vreg) rows,
        options(pure, nomem, nostack, preserves_flags),
    );
    sums
}

#[inline]
#[target_feature(enable = "fp16")]
unsafe fn scaled_halves(quants: int16x8_t, scales: uint16x8_t) -> uint16x8_t {
    let halves;
    asm!(
        "scvtf {0:v}.8h, {1:v}.8h",
        "fmul {0:v}.8h, {0:v}.8h, {2:v}.8h",
        out(vreg) halves, in(vreg) quants, in(vreg) scales,
        options(pure, nomem, nostack),
    );
    halves
}

#[inline(always)]
unsafe fn widen(halves: uint16x4_t) -> float32x4_t {
    let wide;
    asm!("fcvtl {:v}.4s, {:v}.4h", lateout(vreg) wide, in(vreg) halves, options(pure, nomem, nostack));
    wide
}
