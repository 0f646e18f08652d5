//! Nothing but each set's instruction that multiplies bytes, on registers. No kernel can be faster.
//!
//! Each function does so many rounds, and returns how many products they had.

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use std::arch::asm;

/// The registers that a round writes, which are enough to hide any core's latency.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! peak {
    ($name:ident, $feature:literal, $products:literal, $before:literal [$($register:literal),+] $after:literal) => {
        #[target_feature(enable = $feature)]
        pub(super) unsafe fn $name(rounds: usize) -> usize {
            for _ in 0..rounds {
                asm!(".rept 8", $(concat!($before, $register, $after),)+ ".endr", clobber_abi("C"), options(nomem, nostack));
            }
            rounds * 8 * [$($register),+].len() * $products
        }
    };
}

#[cfg(target_arch = "x86_64")]
peak!(vnni, "avx512f,avx512vnni", 64, "vpdpbusd zmm" [2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15] ", zmm0, zmm1");
#[cfg(target_arch = "x86_64")]
peak!(avx2, "avx2", 32, "vpmaddubsw ymm" [2, 3, 4, 5, 6, 7, 8, 9] ", ymm0, ymm1");
#[cfg(target_arch = "aarch64")]
peak!(smmla, "i8mm", 32, "smmla v" [2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25] ".4s, v0.16b, v1.16b");
#[cfg(target_arch = "aarch64")]
peak!(sdot, "dotprod", 16, "sdot v" [2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25] ".4s, v0.16b, v1.16b");
#[cfg(target_arch = "aarch64")]
peak!(smlal, "neon", 8, "smlal v" [2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25] ".8h, v0.8b, v1.8b");

/// As well as the compiler does with a plain loop.
pub(super) fn plain(rounds: usize) -> usize {
    let (mut sums, factors) = ([0_i16; 256], std::hint::black_box([3; 256]));
    for _ in 0..rounds {
        sums.iter_mut().zip(factors).for_each(|(sum, factor)| *sum = sum.wrapping_mul(factor));
        std::hint::black_box(&mut sums);
    }
    rounds * sums.len()
}
