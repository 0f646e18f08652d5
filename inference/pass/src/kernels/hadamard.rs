//! The Hadamard transform, which spreads an outlier over the values that share its scale.
//!
//! # Safety
//!
//! Each function needs what [`Simd`] needs of the CPU.

use agentlib_models::packed::{GROUP, is_negated, rotated_together};

use crate::simd::Simd;

/// That of packed weights, without its division. `length` is whole blocks and at most a group, and `to` may be `from`.
#[inline(always)]
pub(super) unsafe fn transform<S: Simd>(from: *const f32, to: *mut f32, length: usize) {
    for first in (0..length).step_by(rotated_together(length)) {
        let (from, to) = (from.add(first), to.add(first));
        match rotated_together(length) {
            32 => hadamard::<S, 2>(from, to),
            64 => hadamard::<S, 4>(from, to),
            128 => hadamard::<S, 8>(from, to),
            _ => hadamard::<S, 16>(from, to),
        }
    }
}

/// The same, divided so that lengths and products stay. Values after the last whole block stay as they are.
#[inline(always)]
pub(super) unsafe fn spread<S: Simd>(values: &mut [f32]) {
    for group in values.as_chunks_mut::<32>().0.as_flattened_mut().chunks_mut(GROUP) {
        let (start, factor) = (group.as_mut_ptr(), (rotated_together(group.len()) as f32).sqrt().recip());
        transform::<S>(start, start, group.len());
        group.iter_mut().for_each(|value| *value *= factor);
    }
}

/// The transform of `N` times 16 values: first between the sixteens, and then within each.
#[inline(always)]
unsafe fn hadamard<S: Simd, const N: usize>(from: *const f32, to: *mut f32) {
    for at in (0..16).step_by(S::LANES) {
        let mut vectors = [S::floats(0.0); N];
        for pair in 0..N / 2 {
            let (a, b) = (S::load(from.add(32 * pair + at)), S::load(from.add(32 * pair + 16 + at)));
            (vectors[2 * pair], vectors[2 * pair + 1]) = match (is_negated(2 * pair), is_negated(2 * pair + 1)) {
                (false, false) => (S::add(a, b), S::sub(a, b)),
                (false, true) => (S::sub(a, b), S::add(a, b)),
                (true, false) => (S::sub(b, a), S::mul(S::add(a, b), S::floats(-1.0))),
                (true, true) => (S::mul(S::add(a, b), S::floats(-1.0)), S::sub(b, a)),
            };
        }
        butterflies::<S, N, 2>(&mut vectors, N);
        butterflies::<S, N, 4>(&mut vectors, N);
        butterflies::<S, N, 8>(&mut vectors, N);
        for (index, vector) in vectors.into_iter().enumerate() {
            S::store(to.add(16 * index + at), vector);
        }
    }
    for first in (0..16 * N).step_by(16) {
        let (mut vectors, count) = ([S::floats(0.0); 16], 16 / S::LANES);
        for index in 0..count {
            vectors[index] = S::hadamard(S::load(to.add(first + index * S::LANES)));
        }
        butterflies::<S, 16, 1>(&mut vectors, count);
        butterflies::<S, 16, 2>(&mut vectors, count);
        butterflies::<S, 16, 4>(&mut vectors, count);
        butterflies::<S, 16, 8>(&mut vectors, count);
        for index in 0..count {
            S::store(to.add(first + index * S::LANES), vectors[index]);
        }
    }
}

/// Among the first `count` vectors, each two that are `DISTANCE` apart become their sum and their difference.
#[inline(always)]
unsafe fn butterflies<S: Simd, const N: usize, const DISTANCE: usize>(vectors: &mut [S::Floats; N], count: usize) {
    for pair in 0..if DISTANCE < count { count / 2 } else { 0 } {
        let first = pair / DISTANCE * 2 * DISTANCE + pair % DISTANCE;
        let (a, b) = (vectors[first], vectors[first + DISTANCE]);
        (vectors[first], vectors[first + DISTANCE]) = (S::add(a, b), S::sub(a, b));
    }
}
