//! The steps between the products, each on one token's values.
//!
//! # Safety
//!
//! Each needs what [`Simd`] needs of the CPU.

use half::f16;

use super::Pairing;
use crate::simd::Simd;

/// Divides `values` by their root mean square, and multiplies them by `weights`.
#[inline(always)]
pub(super) unsafe fn normalize<S: Simd>(values: &mut [f32], weights: &[f32], epsilon: f32) {
    let mut squares = [S::floats(0.0); 4];
    let mut chunks = values.chunks_exact(4 * S::LANES);
    for chunk in &mut chunks {
        for (index, sum) in squares.iter_mut().enumerate() {
            let lanes = S::load(chunk.as_ptr().add(index * S::LANES));
            *sum = S::mul_add(lanes, lanes, *sum);
        }
    }
    let mut sum = S::sum_lanes(S::add(S::add(squares[0], squares[1]), S::add(squares[2], squares[3])));
    for value in chunks.remainder() {
        sum += value * value;
    }
    let scale = (sum / values.len() as f32 + epsilon).sqrt().recip();
    for (value, weight) in values.iter_mut().zip(weights) {
        *value = *value * scale * weight;
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Activation {
    Silu,
    /// In its form with tanh, which is within 0.0005 of the exact one.
    Gelu,
    Sigmoid,
    /// A tanh that is stretched to this bound.
    Cap(f32),
}

#[inline(always)]
pub(super) unsafe fn activate<S: Simd>(activation: Activation, values: &mut [f32]) {
    // Each is `(a x + b) / (1 + exp(c x + d x³)) + e`.
    match activation {
        Activation::Silu => logistic::<S, true>([1.0, 0.0, -1.0, 0.0, 0.0], values),
        Activation::Gelu => logistic::<S, false>([1.0, 0.0, -1.595_769, -0.071_354_82, 0.0], values),
        Activation::Sigmoid => logistic::<S, false>([0.0, 1.0, -1.0, 0.0, 0.0], values),
        Activation::Cap(cap) => logistic::<S, false>([0.0, 2.0 * cap, -2.0 / cap, 0.0, -cap], values),
    }
}

/// One vector is a long chain of steps, so several go side by side.
#[inline(always)]
unsafe fn logistic<S: Simd, const IS_SILU: bool>([a, b, c, d, e]: [f32; 5], values: &mut [f32]) {
    for sixteen in values.as_chunks_mut::<16>().0 {
        for at in (0..16).step_by(S::LANES) {
            let x = S::load(sixteen.as_ptr().add(at));
            let slope = if IS_SILU { S::floats(c) } else { S::mul_add(S::mul(x, S::floats(d)), x, S::floats(c)) };
            let divisor = S::add(S::exp(S::mul(x, slope)), S::floats(1.0));
            let result = match IS_SILU {
                true => S::div(x, divisor),
                false => S::add(S::div(S::mul_add(x, S::floats(a), S::floats(b)), divisor), S::floats(e)),
            };
            S::store(sixteen.as_mut_ptr().add(at), result);
        }
    }
}

/// Converts whole vectors, and a head always is.
#[inline(always)]
pub(super) unsafe fn narrow<S: Simd>(values: &[f32], halves: &mut [f16]) {
    for (values, halves) in values.chunks_exact(S::LANES).zip(halves.chunks_exact_mut(S::LANES)) {
        S::store_f16(halves.as_mut_ptr(), S::load(values.as_ptr()));
    }
}

/// Turns each pair by its angle. `turns` has the cosines, and then the sines.
#[inline(always)]
pub(super) fn rotate(head: &mut [f32], turns: &[f32], pairing: Pairing) {
    let (cosines, sines) = turns.split_at(turns.len() / 2);
    if pairing == Pairing::Adjacent {
        for ([a, b], (cosine, sine)) in head.as_chunks_mut().0.iter_mut().zip(cosines.iter().zip(sines)) {
            (*a, *b) = (*a * cosine - *b * sine, *a * sine + *b * cosine);
        }
    } else {
        let (first, second) = head.split_at_mut(head.len() / 2);
        for ((a, b), (cosine, sine)) in first.iter_mut().zip(second).zip(cosines.iter().zip(sines)) {
            (*a, *b) = (*a * cosine - *b * sine, *a * sine + *b * cosine);
        }
    }
}
