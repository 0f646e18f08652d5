//! Products of floats that are summed in one order, with no fused operations.

use std::array::from_fn;

/// The columns that are added at once.
const GROUP: usize = 4;
/// The rows that are transposed at once.
const BAND: usize = 8;

/// `rows` column by column, and then columns of zeros up to a whole group.
pub(super) fn transposed(rows: &[f32], width: usize) -> Vec<f32> {
    let height = rows.len() / width;
    let mut columns = vec![0.0; width.next_multiple_of(GROUP) * height];
    for (band, rows) in rows.chunks(BAND * width).enumerate() {
        for (column, values) in columns.chunks_mut(height).take(width).enumerate() {
            values[band * BAND..].iter_mut().zip(rows.chunks(width)).for_each(|(value, row)| *value = row[column]);
        }
    }
    columns
}

/// The products of each token of `input` with the `height` rows whose `columns` these are.
pub(super) fn products(columns: &[f32], height: usize, input: &[f32], width: usize) -> Vec<f32> {
    let mut sums = vec![0.0; (input.len() / width).next_multiple_of(2) * height];
    for (group, columns) in columns.chunks(GROUP * height).enumerate() {
        for (pair, sums) in sums.chunks_mut(2 * height).enumerate() {
            let values = |token: usize| from_fn(|at| *input.get(token * width + group * GROUP + at).unwrap_or(&0.0));
            let (first, second) = sums.split_at_mut(height);
            add_columns(columns, [values(2 * pair), values(2 * pair + 1)], first, second);
        }
    }
    sums
}

/// One long loop is vectorized at more levels of optimization than a tile in registers is.
#[inline(never)]
fn add_columns(columns: &[f32], [x, y]: [[f32; GROUP]; 2], first: &mut [f32], second: &mut [f32]) {
    let height = first.len();
    let [a, b, c, d] = from_fn(|column| &columns[column * height..][..height]);
    for (row, (first, second)) in first.iter_mut().zip(&mut second[..height]).enumerate() {
        *first += (a[row] * x[0] + b[row] * x[1]) + (c[row] * x[2] + d[row] * x[3]);
        *second += (a[row] * y[0] + b[row] * y[1]) + (c[row] * y[2] + d[row] * y[3]);
    }
}
