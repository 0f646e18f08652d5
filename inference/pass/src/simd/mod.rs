//! The vector operations that the kernels are written in, once for each instruction set.
//!
//! All are inlined into a function that has the set's target features. A closure would stand in
//! the way of that, which is why the kernels have plain loops.

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
#[cfg(target_arch = "x86_64")]
pub(crate) mod avx512;
#[cfg(target_arch = "aarch64")]
pub(crate) mod neon;
pub(crate) mod plain;

use half::{bf16, f16};

/// 1.5 × 2²³. Adding a small integer to its bits adds that integer to its value, so a dot product
/// that starts from those bits needs no conversion.
pub(crate) const MAGIC: f32 = 12_582_912.0;

/// # Safety
///
/// Every function needs a CPU with the implementing set, and pointers that are valid for what it
/// loads or stores. None needs alignment beyond that of the pointer's type.
pub(crate) trait Simd {
    const LANES: usize;
    /// Whether [`dot`](Self::dot) takes negative weights. If not, it takes weights up to 255.
    const SIGNED_WEIGHTS: bool;
    /// Whether its products of bytes come in pairs, each of which must fit 16 bits.
    const SUMS_PAIRS_NARROWLY: bool = false;
    /// 32 bits in each lane.
    type Ints: Copy;
    type Floats: Copy;

    /// 16 bytes from each of `LANES` rows. Lane `r` of vector `v` has bytes `4v..4v + 4` of row `r`.
    unsafe fn load_rows(first: *const u8, stride: usize) -> [Self::Ints; 4];

    /// The f16 at the start of 16 bytes of each row.
    #[inline(always)]
    unsafe fn load_scales(first: *const u8, stride: usize) -> Self::Floats {
        Self::from_low_f16(Self::load_rows(first, stride)[0])
    }

    /// For each of `T` inputs of 16 bytes and `R` groups of rows, adds the products with the four
    /// vectors at `weights`. No weight's magnitude is above `largest`, and no input's above 127.
    unsafe fn dot<const R: usize, const T: usize>(
        sums: &mut [[Self::Ints; R]; T],
        weights: [*const Self::Ints; R],
        inputs: [*const i8; T],
        largest: u8,
    );

    /// A sum that started from [`MAGIC`], times `scale`. `bias` is `-MAGIC * scale`, which is exact
    /// because no format's scale has more than 18 significant bits.
    #[inline(always)]
    unsafe fn scaled(sum: Self::Ints, scale: Self::Floats, bias: Self::Floats) -> Self::Floats {
        Self::mul_add(Self::from_bits(sum), scale, bias)
    }

    unsafe fn ints(value: u32) -> Self::Ints;
    unsafe fn and(a: Self::Ints, b: Self::Ints) -> Self::Ints;
    unsafe fn or(a: Self::Ints, b: Self::Ints) -> Self::Ints;
    unsafe fn xor(a: Self::Ints, b: Self::Ints) -> Self::Ints;
    unsafe fn mul_ints(a: Self::Ints, b: Self::Ints) -> Self::Ints;
    unsafe fn shift_left(a: Self::Ints, bits: u32) -> Self::Ints;
    unsafe fn shift_right(a: Self::Ints, bits: u32) -> Self::Ints;
    unsafe fn shift_right_signed(a: Self::Ints, bits: u32) -> Self::Ints;
    /// Each byte of `a`, which is below 16, becomes that entry of `table`.
    unsafe fn look_up(table: &[u8; 16], a: Self::Ints) -> Self::Ints;
    /// Of lanes that are not negative.
    unsafe fn max_ints(a: Self::Ints, b: Self::Ints) -> Self::Ints;
    unsafe fn max_int_lanes(a: Self::Ints) -> u32;
    /// A signed byte for each lane.
    unsafe fn load_bytes(from: *const i8) -> Self::Ints;
    unsafe fn from_ints(a: Self::Ints) -> Self::Floats;
    unsafe fn from_low_f16(a: Self::Ints) -> Self::Floats;
    unsafe fn from_bits(a: Self::Ints) -> Self::Floats;
    unsafe fn to_bits(a: Self::Floats) -> Self::Ints;

    unsafe fn floats(value: f32) -> Self::Floats;
    unsafe fn load(from: *const f32) -> Self::Floats;
    unsafe fn store(to: *mut f32, a: Self::Floats);
    unsafe fn load_f16(from: *const f16) -> Self::Floats;
    unsafe fn load_bf16(from: *const bf16) -> Self::Floats;
    unsafe fn store_f16(to: *mut f16, a: Self::Floats);
    /// Stores the low byte of each lane.
    unsafe fn store_bytes(to: *mut i8, a: Self::Ints);
    unsafe fn sub(a: Self::Floats, b: Self::Floats) -> Self::Floats;
    /// The Hadamard transform of the lanes.
    unsafe fn hadamard(a: Self::Floats) -> Self::Floats;
    unsafe fn add(a: Self::Floats, b: Self::Floats) -> Self::Floats;
    unsafe fn mul(a: Self::Floats, b: Self::Floats) -> Self::Floats;
    unsafe fn div(a: Self::Floats, b: Self::Floats) -> Self::Floats;
    /// `a * b + c`.
    unsafe fn mul_add(a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats;
    unsafe fn min(a: Self::Floats, b: Self::Floats) -> Self::Floats;
    unsafe fn max(a: Self::Floats, b: Self::Floats) -> Self::Floats;
    unsafe fn sum_lanes(a: Self::Floats) -> f32;
    unsafe fn max_lanes(a: Self::Floats) -> f32;

    /// Each lane plus the other of its pair. Only a set that [sums pairs narrowly](Self::SUMS_PAIRS_NARROWLY) needs it.
    #[inline(always)]
    unsafe fn add_neighbours(a: Self::Floats) -> Self::Floats {
        a
    }

    /// Stores 16 bytes as halves, each times its scale.
    #[inline(always)]
    unsafe fn widen_bytes(bytes: *const i8, scales: *const f16, to: *mut f16) {
        for at in (0..16).step_by(Self::LANES) {
            let floats = Self::from_ints(Self::load_bytes(bytes.add(at)));
            Self::store_f16(to.add(at), Self::mul(floats, Self::load_f16(scales.add(at))));
        }
    }

    /// The nearest integers to 16 values times `factor`, which must fit.
    #[inline(always)]
    unsafe fn to_bytes(values: *const f32, factor: Self::Floats) -> [i8; 16] {
        let mut bytes = [0; 16];
        for at in (0..16).step_by(Self::LANES) {
            let rounded = Self::mul_add(Self::load(values.add(at)), factor, Self::floats(MAGIC));
            Self::store_bytes(bytes.as_mut_ptr().add(at), Self::to_bits(rounded));
        }
        bytes
    }

    /// Their sum and 0. Where products come in pairs, the sums of the even pairs and of the odd ones.
    #[inline(always)]
    unsafe fn sums_of_bytes(bytes: [i8; 16]) -> [i32; 2] {
        let mut sum = -16 * 128;
        for byte in bytes {
            // Unsigned bytes are summed in one instruction.
            sum += i32::from(byte.cast_unsigned() ^ 0x80);
        }
        [sum, 0]
    }

    /// eˣ to about six digits. `x` is held within ±60, which keeps slow subnormals out of sums.
    #[inline(always)]
    unsafe fn exp(x: Self::Floats) -> Self::Floats {
        const ROUNDER: f32 = MAGIC + 127.0;
        let x = Self::min(Self::floats(60.0), Self::max(Self::floats(-60.0), x));
        // The low bits of `rounded` are the exponent field of 2ⁿ.
        let rounded = Self::mul_add(x, Self::floats(std::f32::consts::LOG2_E), Self::floats(ROUNDER));
        let n = Self::add(rounded, Self::floats(-ROUNDER));
        let rest = Self::mul_add(n, Self::floats(-std::f32::consts::LN_2), x);
        let mut series = Self::floats(1.0 / 120.0);
        for factor in [1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
            series = Self::mul_add(series, rest, Self::floats(factor));
        }
        Self::mul(series, Self::from_bits(Self::shift_left(Self::to_bits(rounded), 23)))
    }
}

/// Writes [`Simd`]'s one-line functions.
macro_rules! operations {
    ($(fn $name:ident($($argument:ident: $kind:ty),*) $(-> $output:ty)? = $body:expr;)+) => {
        $(
            #[inline(always)]
            unsafe fn $name($($argument: $kind),*) $(-> $output)? {
                $body
            }
        )+
    };
}
use operations;
