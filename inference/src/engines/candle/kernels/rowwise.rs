//! The steps between the products, each on one token's values.
//!
//! # Safety
//!
//! Each needs what [`Simd`] needs of the CPU.

use half::f16;

use super::PANEL;
use super::simd::Simd;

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

/// Replaces each gate with its SiLU times the matching value.
#[inline(always)]
pub(super) unsafe fn gate<S: Simd>(gates: &mut [[f32; PANEL]], values: &[[f32; PANEL]]) {
    let gates = gates.as_flattened_mut().chunks_exact_mut(S::LANES);
    for (gates, values) in gates.zip(values.as_flattened().chunks_exact(S::LANES)) {
        let gate = S::load(gates.as_ptr());
        let divisor = S::add(S::exp(S::mul(gate, S::floats(-1.0))), S::floats(1.0));
        S::store(gates.as_mut_ptr(), S::div(S::mul(gate, S::load(values.as_ptr())), divisor));
    }
}

/// Converts whole vectors, and a head always is.
#[inline(always)]
pub(super) unsafe fn narrow<S: Simd>(values: &[f32], halves: &mut [f16]) {
    for (values, halves) in values.chunks_exact(S::LANES).zip(halves.chunks_exact_mut(S::LANES)) {
        S::store_f16(halves.as_mut_ptr(), S::load(values.as_ptr()));
    }
}

/// Which of a head's values RoPE turns together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pairing {
    Adjacent,
    Halves,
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
