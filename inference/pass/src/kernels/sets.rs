//! The kernels, compiled once for each instruction set, whatever flags the app is built with.

use half::{bf16, f16};

use super::attention::{self, Span};
use super::delta::{self, Sweep};
use super::floats::{self, Float};
use super::formats::{Format, Iq4Nl, Iq4Xs, Q2K, Q3K, Q4_0, Q4_1, Q4K, Q5_0, Q5_1, Q5K, Q6K, Q8_0};
#[cfg(target_arch = "aarch64")]
use super::halves;
use super::input::{self, InputBlock};
use super::packed::{self, Products};
use super::quantized::{self, Dots};
use super::{Activation, PANEL, Pairing, Product, TYPES, bytes, hadamard, peak, rowwise};
#[cfg(target_arch = "aarch64")]
use crate::simd::neon::Neon;
use crate::simd::plain::Plain;
#[cfg(target_arch = "x86_64")]
use crate::simd::{avx2::Avx2, avx512::Avx512};

pub(super) struct Set {
    pub(super) name: &'static str,
    pub(super) detected: fn() -> bool,
    /// For each of [`TYPES`], by one token and by more.
    pub(super) multiply: [[unsafe fn(Product<'_>); 2]; TYPES.len()],
    pub(super) packed: &'static Products,
    pub(super) peak: unsafe fn(usize) -> usize,
    /// The most queries that `attend` takes.
    pub(super) queries: usize,
    pub(super) attend: unsafe fn(Span<'_>),
    pub(super) quantize: unsafe fn(&[f32], &mut [InputBlock]),
    pub(super) normalize: unsafe fn(&mut [f32], &[f32], f32),
    pub(super) activate: unsafe fn(Activation, &mut [f32]),
    pub(super) sweep: unsafe fn(Sweep<'_>) -> [[f32; PANEL]; 2],
    pub(super) rotate: unsafe fn(&mut [f32], &[f32], Pairing),
    pub(super) narrow: unsafe fn(&[f32], &mut [f16]),
    pub(super) spread: unsafe fn(&mut [f32]),
    pub(super) shrink: unsafe fn(&[f32], &mut [i8]) -> f16,
    pub(super) widen: unsafe fn(&[f16], &mut [f16], &[f16]),
}

/// The sizes of the tiles are the largest that fit the set's registers.
macro_rules! set {
    (
        $name:ident: $simd:ty, $detect:ident($($feature:tt),*), peak $peak:ident,
        tiles $tiles:ty, float tokens $tokens:literal, sweep by $vectors:literal,
        queries $queries:expr => $attend:expr
    ) => {{
        $(#[target_feature(enable = $feature)])*
        unsafe fn float<W: Float>(product: Product<'_>) {
            floats::multiply::<$simd, W, $tokens>(product);
        }
        $(#[target_feature(enable = $feature)])*
        unsafe fn one<F: Format>(product: Product<'_>) {
            quantized::multiply_one::<$simd, F>(product);
        }
        $(#[target_feature(enable = $feature)])*
        unsafe fn many<F: Format>(product: Product<'_>) {
            quantized::multiply_many::<$simd, F, $tiles>(product);
        }
        $(#[target_feature(enable = $feature)])*
        unsafe fn attend(span: Span<'_>) {
            $attend(span);
        }
        $(#[target_feature(enable = $feature)])*
        unsafe fn quantize(values: &[f32], blocks: &mut [InputBlock]) {
            input::quantize::<$simd>(values, blocks);
        }
        $(#[target_feature(enable = $feature)])*
        unsafe fn normalize(values: &mut [f32], weights: &[f32], epsilon: f32) {
            rowwise::normalize::<$simd>(values, weights, epsilon);
        }
        $(#[target_feature(enable = $feature)])*
        unsafe fn activate(activation: Activation, values: &mut [f32]) {
            rowwise::activate::<$simd>(activation, values);
        }
        $(#[target_feature(enable = $feature)])*
        unsafe fn sweep(sweep: Sweep<'_>) -> [[f32; PANEL]; 2] {
            delta::sweep::<$simd, $vectors>(sweep)
        }
        $(#[target_feature(enable = $feature)])*
        unsafe fn rotate(head: &mut [f32], turns: &[f32], pairing: Pairing) {
            rowwise::rotate(head, turns, pairing);
        }
        $(#[target_feature(enable = $feature)])*
        unsafe fn narrow(values: &[f32], halves: &mut [f16]) {
            rowwise::narrow::<$simd>(values, halves);
        }
        $(#[target_feature(enable = $feature)])*
        unsafe fn spread(head: &mut [f32]) {
            hadamard::spread::<$simd>(head);
        }
        $(#[target_feature(enable = $feature)])*
        unsafe fn shrink(head: &[f32], bytes: &mut [i8]) -> f16 {
            bytes::shrink::<$simd>(head, bytes)
        }
        $(#[target_feature(enable = $feature)])*
        unsafe fn widen(stored: &[f16], halves: &mut [f16], ahead: &[f16]) {
            bytes::widen::<$simd>(stored, halves, ahead);
        }
        Set {
            name: stringify!($name),
            detected: || true $(&& std::arch::$detect!($feature))*,
            multiply: [
                [float::<f32>, float::<f32>],
                [float::<f16>, float::<f16>],
                [float::<bf16>, float::<bf16>],
                [one::<Q8_0>, many::<Q8_0>],
                [one::<Q4_0>, many::<Q4_0>],
                [one::<Q5_0>, many::<Q5_0>],
                [one::<Q4K>, many::<Q4K>],
                [one::<Q5K>, many::<Q5K>],
                [one::<Q6K>, many::<Q6K>],
                [one::<Q4_1>, many::<Q4_1>],
                [one::<Q5_1>, many::<Q5_1>],
                [one::<Q2K>, many::<Q2K>],
                [one::<Q3K>, many::<Q3K>],
                [one::<Iq4Nl>, many::<Iq4Nl>],
                [one::<Iq4Xs>, many::<Iq4Xs>],
            ],
            packed: &packed::sets::$name::PRODUCTS,
            peak: peak::$peak,
            queries: $queries,
            attend,
            quantize,
            normalize,
            activate,
            sweep,
            rotate,
            narrow,
            spread,
            shrink,
            widen,
        }
    }};
}

/// The fastest first.
pub(super) static SETS: &[Set] = &[
    #[cfg(target_arch = "x86_64")]
    set!(
        avx512: Avx512, is_x86_feature_detected("avx512f", "avx512bw", "avx512vl", "avx512vnni"), peak vnni,
        tiles Dots<2, 6>, float tokens 4, sweep by 2,
        queries 12 => attention::attend::<Avx512, 12, 2>
    ),
    #[cfg(target_arch = "x86_64")]
    set!(
        avx2: Avx2, is_x86_feature_detected("avx2", "fma", "f16c"), peak avx2,
        tiles Dots<1, 4>, float tokens 2, sweep by 2,
        queries 6 => attention::attend::<Avx2, 6, 2>
    ),
    #[cfg(target_arch = "aarch64")]
    set!(
        i8mm: Neon<true>, is_aarch64_feature_detected("dotprod", "fp16", "i8mm"), peak smmla,
        tiles super::i8mm::Pairs, float tokens 4, sweep by 4,
        queries halves::QUERIES => halves::attend
    ),
    #[cfg(target_arch = "aarch64")]
    set!(
        dotprod: Neon<true>, is_aarch64_feature_detected("dotprod", "fp16"), peak sdot,
        tiles Dots<2, 4>, float tokens 4, sweep by 4,
        queries halves::QUERIES => halves::attend
    ),
    #[cfg(target_arch = "aarch64")]
    set!(
        neon: Neon<false>, is_aarch64_feature_detected("neon"), peak smlal,
        tiles Dots<2, 3>, float tokens 4, sweep by 4,
        queries 6 => attention::attend::<Neon<false>, 6, 4>
    ),
    set!(
        plain: Plain, always(), peak plain,
        tiles Dots<1, 2>, float tokens 2, sweep by 4,
        queries 4 => attention::attend::<Plain, 4, 4>
    ),
];
