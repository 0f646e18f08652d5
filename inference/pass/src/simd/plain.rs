use half::{bf16, f16};

use super::{MAGIC, Simd, operations};

/// One lane, for any little-endian CPU.
pub(crate) struct Plain;

impl Simd for Plain {
    const LANES: usize = 1;
    const SIGNED_WEIGHTS: bool = true;
    type Ints = u32;
    type Floats = f32;

    #[inline(always)]
    unsafe fn dot<const R: usize, const T: usize>(
        sums: &mut [[u32; R]; T],
        weights: [*const u32; R],
        inputs: [*const i8; T],
        _largest: u8,
    ) {
        for (sums, input) in sums.iter_mut().zip(inputs) {
            for (sum, weights) in sums.iter_mut().zip(weights) {
                let pairs = weights.cast::<[i8; 16]>().read().into_iter().zip(input.cast::<[i8; 16]>().read());
                *sum = sum.wrapping_add_signed(pairs.map(|(a, b)| i32::from(a) * i32::from(b)).sum());
            }
        }
    }

    operations! {
        fn load_rows(first: *const u8, _stride: usize) -> [u32; 4] = first.cast::<[u32; 4]>().read_unaligned();
        // With no fused multiply-add, the bias would cancel all the digits that matter.
        fn scaled(sum: u32, scale: f32, _bias: f32) -> f32 = (f32::from_bits(sum) - MAGIC) * scale;
        fn ints(value: u32) -> u32 = value;
        fn and(a: u32, b: u32) -> u32 = a & b;
        fn or(a: u32, b: u32) -> u32 = a | b;
        fn xor(a: u32, b: u32) -> u32 = a ^ b;
        fn mul_ints(a: u32, b: u32) -> u32 = a.wrapping_mul(b);
        fn shift_left(a: u32, bits: u32) -> u32 = a << bits;
        fn shift_right(a: u32, bits: u32) -> u32 = a >> bits;
        fn shift_right_signed(a: u32, bits: u32) -> u32 = (a.cast_signed() >> bits).cast_unsigned();
        fn look_up(table: &[u8; 16], a: u32) -> u32 = u32::from_ne_bytes(a.to_ne_bytes().map(|at| table[usize::from(at & 15)]));
        fn max_ints(a: u32, b: u32) -> u32 = a.max(b);
        fn max_int_lanes(a: u32) -> u32 = a;
        fn load_bytes(from: *const i8) -> u32 = i32::from(*from).cast_unsigned();
        fn sub(a: f32, b: f32) -> f32 = a - b;
        fn hadamard(a: f32) -> f32 = a;
        fn from_ints(a: u32) -> f32 = a.cast_signed() as f32;
        fn from_low_f16(a: u32) -> f32 = f16::from_bits(a as u16).to_f32();
        fn from_bits(a: u32) -> f32 = f32::from_bits(a);
        fn to_bits(a: f32) -> u32 = a.to_bits();
        fn floats(value: f32) -> f32 = value;
        fn load(from: *const f32) -> f32 = *from;
        fn store(to: *mut f32, a: f32) = *to = a;
        fn load_bf16(from: *const bf16) -> f32 = (*from).to_f32();
        fn load_f16(from: *const f16) -> f32 = (*from).to_f32();
        fn store_f16(to: *mut f16, a: f32) = *to = f16::from_f32(a);
        fn store_bytes(to: *mut i8, a: u32) = *to = a as i8;
        fn add(a: f32, b: f32) -> f32 = a + b;
        fn mul(a: f32, b: f32) -> f32 = a * b;
        fn div(a: f32, b: f32) -> f32 = a / b;
        fn mul_add(a: f32, b: f32, c: f32) -> f32 = a * b + c;
        fn min(a: f32, b: f32) -> f32 = a.min(b);
        fn max(a: f32, b: f32) -> f32 = a.max(b);
        fn sum_lanes(a: f32) -> f32 = a;
        fn max_lanes(a: f32) -> f32 = a;
    }
}
