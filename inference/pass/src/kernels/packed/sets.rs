//! The packed kernels of each instruction set. Each shape is so many records by so many columns, and fits the registers.

#[cfg(target_arch = "aarch64")]
use super::arm::Signed;
#[cfg(target_arch = "x86_64")]
use super::avx2::Narrow;
use super::input::{self, Input};
use super::plain::Unsigned;
use super::tile::{self, Multiplier, Tile};
use super::{ForBits, PANEL, Products, Shape};
#[cfg(target_arch = "aarch64")]
use crate::simd::neon::Neon;
use crate::simd::plain::Plain;
#[cfg(target_arch = "x86_64")]
use crate::simd::{avx2::Avx2, avx512::Avx512};

/// In a module of its own, so that the sets are compiled side by side.
macro_rules! set {
    (
        $name:ident: $simd:ty, $multiplier:ty, features $($feature:literal)?, many from $many:literal,
        narrow $narrow:tt then $staged:tt, bytes $bytes:tt then $whole:tt $(, one token by $single:ty)?
    ) => {
        pub(in crate::kernels) mod $name {
            use super::*;

            pub(in crate::kernels) static PRODUCTS: Products = Products {
                layout: <$multiplier as Multiplier<$simd>>::LAYOUT,
                many: $many,
                by_bits: [
                    for_bits!($multiplier, 4, $narrow, $staged),
                    for_bits!($multiplier, 5, $narrow, $staged),
                    for_bits!($multiplier, 6, $narrow, $staged),
                    for_bits!($multiplier, 8, $bytes, $whole),
                ],
                single: single!($($single)?),
                quantize,
                sum_blocks,
                finish,
            };

            $(#[target_feature(enable = $feature)])?
            unsafe fn multiply<M: Multiplier<$simd>, const BITS: usize, const STAGED: bool, const T: usize, const R: usize>(
                tile: &Tile,
            ) {
                tile::multiply::<$simd, M, BITS, STAGED, T, R>(tile);
            }
            $(#[target_feature(enable = $feature)])?
            unsafe fn stage<const BITS: usize>(tile: &Tile, quants: *mut u8, scales: *mut f32) {
                tile::stage::<$simd, $multiplier, BITS>(tile, quants, scales);
            }
            $(#[target_feature(enable = $feature)])?
            unsafe fn finish(sums: *const f32, skipped: usize, output: &mut [[f32; PANEL]]) {
                <$multiplier as Multiplier<$simd>>::finish(sums, skipped, output);
            }
            $(#[target_feature(enable = $feature)])?
            unsafe fn quantize(values: &[f32], kind: Input, record: *mut u8, member: usize) {
                input::quantize::<$simd>(<$multiplier as Multiplier<$simd>>::LAYOUT, values, kind, record, member);
            }
            $(#[target_feature(enable = $feature)])?
            unsafe fn sum_blocks(values: &[f32], sums: &mut [f32]) {
                input::sum_blocks::<$simd>(values, sums);
            }
        }
    };
}

macro_rules! single {
    () => {
        None
    };
    ($multiplier:ty) => {
        Some([
            multiply::<$multiplier, 4, false, 1, 8>,
            multiply::<$multiplier, 5, false, 1, 8>,
            multiply::<$multiplier, 6, false, 1, 8>,
            multiply::<$multiplier, 8, false, 1, 8>,
        ])
    };
}

macro_rules! for_bits {
    ($multiplier:ty, $bits:literal, [$(($records:literal, $columns:literal)),+], ($many:literal, $of_many:literal)) => {
        ForBits {
            stage: stage::<$bits>,
            few: &[$(Shape { records: $records, multiply: multiply::<$multiplier, $bits, false, $records, $columns> }),+],
            staged: Shape { records: $many, multiply: multiply::<$multiplier, $bits, true, $many, $of_many> },
        }
    };
}

#[cfg(target_arch = "x86_64")]
set!(
    avx512: Avx512, Unsigned, features "avx512f,avx512bw,avx512vl,avx512vnni", many from 24,
    narrow [(1, 2), (2, 2), (4, 2), (6, 2), (8, 1)] then (6, 2),
    bytes [(1, 2), (2, 2), (4, 2), (6, 2), (8, 2)] then (8, 2)
);
#[cfg(target_arch = "x86_64")]
set!(
    avx2: Avx2, Narrow, features "avx2,fma,f16c", many from 12,
    narrow [(1, 4), (2, 2), (3, 2), (4, 2)] then (4, 2),
    bytes [(1, 4), (2, 4), (3, 2), (4, 2)] then (4, 2)
);
#[cfg(target_arch = "aarch64")]
set!(
    i8mm: Neon<true>, Signed<true, true>, features "dotprod,fp16,i8mm", many from 18,
    narrow [(1, 8), (2, 4), (3, 2), (4, 2)] then (3, 4),
    bytes [(1, 8), (2, 8), (3, 4), (4, 4), (5, 4)] then (4, 4),
    one token by Signed<true, false>
);
#[cfg(target_arch = "aarch64")]
set!(
    dotprod: Neon<true>, Signed<false, false>, features "dotprod,fp16", many from 18,
    narrow [(1, 8), (2, 4), (4, 2), (6, 1), (8, 1)] then (5, 2),
    bytes [(1, 8), (2, 8), (4, 4), (6, 2), (8, 2)] then (4, 4)
);
#[cfg(target_arch = "aarch64")]
set!(
    neon: Neon<false>, Unsigned, features "neon", many from 12,
    narrow [(1, 2), (3, 2)] then (3, 2),
    bytes [(1, 2), (3, 2)] then (3, 2)
);
set!(
    plain: Plain, Unsigned, features, many from 4,
    narrow [(1, 1)] then (2, 1),
    bytes [(1, 1)] then (2, 1)
);
