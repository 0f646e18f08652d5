//! The phases that multiply by weights. Each does the step after it too, while the sums are at hand.

use agentlib_core::decode::{EngineError, Token};
use half::f16;

use super::super::team::Member;
use super::super::{BLOCK, MAX_HEAD, PANEL, Product};
use super::workspace::Activations;
use super::{Pass, part};
use crate::engines::candle::network::{Layer, Matrix, Projection, Shape};

const QUERIES: usize = 0;
const KEYS: usize = 1;
const VALUES: usize = 2;

/// The rows of one panel.
#[derive(Clone, Copy)]
enum Rows<'a> {
    From(usize),
    Chosen(&'a [Token]),
}

impl Pass<'_> {
    /// Queries, keys and values, with their bias, norm and rotation. A unit is one head.
    pub(super) fn project_heads(&mut self, member: &mut Member<'_>, index: usize) -> Result<(), EngineError> {
        let (layer, Shape { head, .. }) = (&self.network.layers[index], self.network.shape);
        let (then, count) = (first_panel(member, &layer.attention_output), self.tokens.len());
        member.phase(self.head_units(), |unit, next| {
            let (role, number) = self.head_of(unit);
            let matrix = &layer.projections[role].matrix;
            for (tile, offset) in (0..head).step_by(PANEL).enumerate() {
                let first = number * head + offset;
                let ahead = match next {
                    _ if offset + PANEL < head => matrix.slice(first + PANEL, PANEL),
                    Some(next) => self.head_panel(layer, next),
                    None => then,
                };
                self.multiply(matrix, Rows::From(first), &self.workspace.input, tile, ahead);
            }
            let mut values = [[0.0; PANEL]; MAX_HEAD / PANEL];
            for token in 0..count {
                for (tile, values) in values[..head.div_ceil(PANEL)].iter_mut().enumerate() {
                    *values = self.scratch.tiles[tile * count + token];
                }
                self.finish_head(index, unit, token, &mut values.as_flattened_mut()[..head]);
            }
        })
    }

    fn finish_head(&self, layer: usize, unit: usize, token: usize, values: &mut [f32]) {
        let (Shape { heads, kv_heads, head, .. }, (role, number)) = (self.network.shape, self.head_of(unit));
        let Projection { bias, norm, .. } = self.network.layers[layer].projections[role];
        if let Some(bias) = bias {
            add(values, &bias[part(number, head)]);
        }
        if let Some(norm) = norm {
            self.kernels.normalize(values, norm, self.network.epsilon);
        }
        if role != VALUES {
            // SAFETY: No unit writes the turns.
            let turns = unsafe { self.workspace.turns.read(part(token, head)) };
            self.kernels.rotate(values, turns, self.network.pairing);
        }
        if role == QUERIES {
            // SAFETY: This unit has the head to itself.
            let queries = unsafe { self.workspace.queries.write(part(token * heads + number, head)) };
            let scale = self.network.query_scale;
            return queries.iter_mut().zip(values).for_each(|(query, value)| *query = *value * scale);
        }
        let position = self.cache.position() + token;
        // SAFETY: This unit has the head's keys, or its values, to itself.
        let stored = unsafe { self.cache.write(position / BLOCK, layer * kv_heads + number, head, role == VALUES) };
        if role == VALUES {
            return self.kernels.narrow(values, &mut stored[part(position % BLOCK, head)]);
        }
        let mut keys = [f16::ZERO; MAX_HEAD];
        self.kernels.narrow(values, &mut keys);
        stored.as_chunks_mut::<BLOCK>().0.iter_mut().zip(keys).for_each(|(row, key)| row[position % BLOCK] = key);
    }

    pub(super) fn head_units(&self) -> usize {
        self.network.shape.heads + 2 * self.network.shape.kv_heads
    }

    /// Units go by key head, as attention's do, so that a member mostly reads what it wrote.
    fn head_of(&self, unit: usize) -> (usize, usize) {
        let group = self.network.shape.heads / self.network.shape.kv_heads;
        match (unit / (group + 2), unit % (group + 2)) {
            (shared, place) if place < group => (QUERIES, shared * group + place),
            (shared, place) => (KEYS + place - group, shared),
        }
    }

    pub(super) fn head_panel<'a>(&self, layer: &Layer<'a>, unit: usize) -> &'a [u8] {
        let (role, number) = self.head_of(unit);
        layer.projections[role].matrix.slice(number * self.network.shape.head, PANEL)
    }

    /// The gate times the up product. A panel's result is just one block of the next input.
    pub(super) fn expand(&mut self, member: &mut Member<'_>, layer: &Layer<'_>) -> Result<(), EngineError> {
        let (then, workspace, count) = (first_panel(member, &layer.down), self.workspace, self.tokens.len());
        member.phase(layer.gate.rows.div_ceil(PANEL), |unit, next| {
            let first = unit * PANEL;
            self.multiply(&layer.gate, Rows::From(first), &workspace.input, 0, layer.up.slice(first, PANEL));
            self.multiply(&layer.up, Rows::From(first), &workspace.input, 1, panel_or(&layer.gate, next, then));
            let (gates, values) = self.scratch.tiles[..2 * count].split_at_mut(count);
            self.kernels.gate(gates, values);
            for (token, gated) in self.tokens.clone().zip(gates) {
                let gated = &gated[..PANEL.min(layer.gate.rows - first)];
                // SAFETY: This unit has the panel's columns to itself.
                unsafe { workspace.hidden.put(self.kernels, token, first, gated, std::slice::from_ref(&layer.down)) };
            }
        })
    }

    /// Adds a product to the residual. `then` is what this member reads in the next such phase.
    pub(super) fn add_product(
        &mut self,
        member: &mut Member<'_>,
        matrix: &Matrix<'_>,
        input: &Activations,
        then: &[u8],
    ) -> Result<(), EngineError> {
        member.phase(matrix.rows.div_ceil(PANEL), |unit, next| {
            let first = unit * PANEL;
            self.multiply(matrix, Rows::From(first), input, 0, panel_or(matrix, next, then));
            for (token, sums) in self.tokens.clone().zip(&self.scratch.tiles) {
                let start = token * matrix.rows + first;
                // SAFETY: This unit has the panel's columns to itself.
                add(unsafe { self.workspace.residual.write(start..start + PANEL.min(matrix.rows - first)) }, sums);
            }
        })
    }

    pub(super) fn logits(&mut self, member: &mut Member<'_>, chosen: Option<&[Token]>) -> Result<(), EngineError> {
        let matrix = &self.network.output;
        let width = chosen.map_or(matrix.rows, <[Token]>::len);
        member.phase(width.div_ceil(PANEL), |unit, next| {
            let (first, count) = (unit * PANEL, PANEL.min(width - unit * PANEL));
            let (rows, ahead) = match chosen {
                Some(chosen) => (Rows::Chosen(&chosen[first..first + count]), &[][..]),
                None => (Rows::From(first), panel_or(matrix, next, &[])),
            };
            self.multiply(matrix, rows, &self.workspace.input, 0, ahead);
            for (row, sums) in self.scratch.tiles[..self.tokens.len()].iter().enumerate() {
                let start = row * width + first;
                // SAFETY: This unit has the panel's columns to itself.
                unsafe { self.workspace.logits.write(start..start + count) }.copy_from_slice(&sums[..count]);
            }
        })
    }

    /// Fills one of the scratch tiles. Beyond the rows that there are, it holds nothing of use.
    fn multiply(&mut self, matrix: &Matrix<'_>, rows: Rows<'_>, input: &Activations, tile: usize, ahead: &[u8]) {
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
}

pub(super) fn first_panel<'a>(member: &Member<'_>, matrix: &Matrix<'a>) -> &'a [u8] {
    matrix.slice(member.first_of(matrix.rows.div_ceil(PANEL)) * PANEL, PANEL)
}

fn panel_or<'a>(matrix: &Matrix<'a>, unit: Option<usize>, otherwise: &'a [u8]) -> &'a [u8] {
    unit.map_or(otherwise, |unit| matrix.slice(unit * PANEL, PANEL))
}

fn add(sums: &mut [f32], more: &[f32]) {
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
}
