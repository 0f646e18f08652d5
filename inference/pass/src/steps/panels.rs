//! Products of one panel of weights with the batch, into a member's scratch tiles.

use agentlib_core::decode::Token;

use super::activations::Activations;
use super::{Pass, add, part};
use crate::kernels::{MAX_HEAD, PANEL, PackedProduct, Product};
use crate::team::Member;
use crate::weights::{Linear, Matrix};

/// The rows of one panel.
#[derive(Clone, Copy)]
pub(super) enum Rows<'a> {
    From(usize),
    Chosen(&'a [Token]),
}

impl Pass<'_> {
    /// Fills one of the scratch tiles. Beyond the rows that there are, it holds nothing of use.
    pub(super) fn multiply(
        &mut self,
        matrix: &Matrix<'_>,
        rows: Rows<'_>,
        input: &Activations,
        tile: usize,
        ahead: &[u8],
    ) {
        if let (Some(form), Rows::From(first)) = (matrix.form, rows) {
            let (weights, width, tokens) = (matrix.slice(first, PANEL), matrix.width, self.tokens.clone());
            // SAFETY: No phase puts values into the input that it multiplies.
            let ((input, block_sums), batch) = (unsafe { input.get_groups(form) }, self.batch.tokens.len());
            let output = &mut self.scratch.tiles[part(tile, tokens.len())];
            let product = PackedProduct { form, weights, width, input, block_sums, batch, tokens, output, ahead };
            return self.kernels.multiply_packed(product);
        }
        let bytes = PANEL * matrix.row_bytes;
        let weights = match rows {
            Rows::From(first) if first + PANEL <= matrix.rows => matrix.slice(first, PANEL),
            _ => {
                let gathered = &mut bytemuck::cast_slice_mut(self.scratch.gathered.get_mut())[..bytes];
                for (index, place) in gathered.chunks_exact_mut(matrix.row_bytes).enumerate() {
                    let row = match rows {
                        Rows::From(first) => (first + index).min(matrix.rows - 1),
                        Rows::Chosen(chosen) => chosen[index.min(chosen.len() - 1)] as usize,
                    };
                    place.copy_from_slice(matrix.slice(row, 1));
                }
                gathered
            }
        };
        // SAFETY: No phase puts values into the input that it multiplies.
        let (floats, blocks) = unsafe { input.get(&self.tokens, matrix.width) };
        let output = &mut self.scratch.tiles[part(tile, self.tokens.len())];
        self.kernels.multiply(matrix.kind, Product { weights, width: matrix.width, floats, blocks, output, ahead });
    }

    /// The same from the row `first` on, with the bias.
    pub(super) fn apply(&mut self, linear: &Linear<'_>, first: usize, input: &Activations, tile: usize, ahead: &[u8]) {
        self.multiply(&linear.matrix, Rows::From(first), input, tile, ahead);
        if let Some(bias) = linear.bias {
            self.tile(tile).iter_mut().for_each(|sums| add(sums, &bias[first..]));
        }
    }

    /// Fills the first tiles with the `head` rows from `first` on, times the layer's input.
    pub(super) fn apply_to_head(&mut self, linear: &Linear<'_>, first: usize, head: usize, then: &[u8]) {
        for (tile, offset) in (0..head).step_by(PANEL).enumerate() {
            let ahead = if offset + PANEL < head { linear.matrix.slice(first + offset + PANEL, PANEL) } else { then };
            self.apply(linear, first + offset, &self.workspace.input, tile, ahead);
        }
    }

    /// Calls `finish` with each token and its values in the first tiles.
    pub(super) fn for_each_head(&self, head: usize, mut finish: impl FnMut(usize, &mut [f32])) {
        let mut values = [[0.0; PANEL]; MAX_HEAD / PANEL];
        for (row, token) in self.tokens.clone().enumerate() {
            for (tile, values) in values[..head.div_ceil(PANEL)].iter_mut().enumerate() {
                *values = self.scratch.tiles[tile * self.tokens.len() + row];
            }
            finish(token, &mut values.as_flattened_mut()[..head]);
        }
    }

    /// It has a row for each token.
    pub(super) fn tile(&mut self, tile: usize) -> &mut [[f32; PANEL]] {
        &mut self.scratch.tiles[part(tile, self.tokens.len())]
    }
}

pub(super) fn first_panel<'a>(member: &Member<'_>, matrix: &Matrix<'a>) -> &'a [u8] {
    matrix.slice(member.first_of(matrix.rows.div_ceil(PANEL)) * PANEL, PANEL)
}

pub(super) fn panel_or<'a>(matrix: &Matrix<'a>, unit: Option<usize>, otherwise: &'a [u8]) -> &'a [u8] {
    unit.map_or(otherwise, |unit| matrix.slice(unit * PANEL, PANEL))
}
