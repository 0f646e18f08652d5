//! One sweep over a panel of columns of a delta net's matrix.

use super::PANEL;
use super::ahead::Ahead;
use crate::simd::Simd;

/// `matrix = decay * matrix + key * changeᵀ`.
pub(crate) struct Update<'a> {
    pub(crate) decay: f32,
    pub(crate) key: &'a [f32],
    pub(crate) change: [f32; PANEL],
}

/// Applies `last`, and then multiplies by `key` and by `query`.
pub(crate) struct Sweep<'a> {
    pub(crate) matrix: &'a mut [[f32; PANEL]],
    pub(crate) last: &'a Update<'a>,
    pub(crate) key: &'a [f32],
    pub(crate) query: &'a [f32],
    /// What will be read next.
    pub(crate) ahead: &'a [[f32; PANEL]],
}

/// Takes `W` vectors of each row at a time.
///
/// # Safety
///
/// As for [`Simd`]. The keys and the query must have a value for each row.
#[inline(always)]
pub(super) unsafe fn sweep<S: Simd, const W: usize>(sweep: Sweep<'_>) -> [[f32; PANEL]; 2] {
    let Sweep { matrix, last, key, query, ahead } = sweep;
    let (mut products, wide) = ([[0.0; PANEL]; 2], W * S::LANES);
    let (mut ahead, decay) = (Ahead::new(ahead, matrix.len() * PANEL / wide), S::floats(last.decay));
    for at in (0..PANEL).step_by(wide) {
        let (mut change, mut by_key, mut by_query) = ([decay; W], [S::floats(0.0); W], [S::floats(0.0); W]);
        for vector in 0..W {
            change[vector] = S::load(last.change.as_ptr().add(at + vector * S::LANES));
        }
        for row in 0..matrix.len() {
            ahead.step();
            let values = matrix.as_mut_ptr().add(row).cast::<f32>().add(at);
            let last_key = S::floats(*last.key.get_unchecked(row));
            let (key, query) = (S::floats(*key.get_unchecked(row)), S::floats(*query.get_unchecked(row)));
            for vector in 0..W {
                let place = values.add(vector * S::LANES);
                let value = S::mul_add(last_key, change[vector], S::mul(S::load(place), decay));
                S::store(place, value);
                by_key[vector] = S::mul_add(value, key, by_key[vector]);
                by_query[vector] = S::mul_add(value, query, by_query[vector]);
            }
        }
        for vector in 0..W {
            S::store(products[0].as_mut_ptr().add(at + vector * S::LANES), by_key[vector]);
            S::store(products[1].as_mut_ptr().add(at + vector * S::LANES), by_query[vector]);
        }
    }
    products
}
