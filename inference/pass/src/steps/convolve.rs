//! Short convolutions over the last tokens, each channel by itself. A unit is one panel of channels.

use agentlib_core::decode::EngineError;

use super::panels::{Rows, panel_or};
use super::{Form, Pass, multiply, part};
use crate::kernels::PANEL;
use crate::state::{Part, Parts};
use crate::team::Member;
use crate::weights::Matrix;

pub(crate) const MAX_TAPS: usize = 8;

pub(crate) struct Convolution<'a> {
    /// For each channel, the weights of the tokens from the oldest on.
    pub(crate) kernel: &'a [f32],
    pub(crate) taps: usize,
    /// The state is the inputs of the tokens before, and an entry is one token's.
    pub(crate) panels: Parts,
}

/// LFM2's mixer.
pub(crate) struct Convolve<'a> {
    /// The gate before the convolution, the gate after it, and its input.
    pub(crate) matrices: [Matrix<'a>; 3],
    pub(crate) convolution: Convolution<'a>,
}

impl Pass<'_> {
    pub(super) fn convolve(
        &mut self,
        member: &mut Member<'_>,
        Convolve { matrices, convolution }: &Convolve<'_>,
        form: Form,
        then: &[u8],
    ) -> Result<(), EngineError> {
        let (workspace, count) = (self.workspace, self.tokens.len());
        member.phase(convolution.panels.count, |unit, next| {
            let first = unit * PANEL;
            for (tile, matrix) in matrices.iter().enumerate() {
                let ahead = matrices.get(tile + 1).map(|later| later.slice(first, PANEL));
                let ahead = ahead.unwrap_or_else(|| panel_or(&matrices[0], next, then));
                self.multiply(matrix, Rows::From(first), &workspace.input, tile, ahead);
            }
            let (gated, others) = self.scratch.tiles.split_at_mut(count);
            multiply(gated.as_flattened_mut(), others[part(1, count)].as_flattened());
            self.convolve_tile(convolution, unit, 0);
            let (convolved, others) = self.scratch.tiles.split_at_mut(count);
            multiply(convolved.as_flattened_mut(), others.as_flattened());
            for (token, values) in self.tokens.clone().zip(convolved) {
                let values = &values[..PANEL.min(matrices[0].rows - first)];
                // SAFETY: This unit has the panel's columns to itself.
                unsafe { workspace.hidden.put(self.kernels, token, first, values, form) };
            }
        })?;
        self.seal_hidden(member, form)
    }

    pub(super) fn settle_convolution(
        &mut self,
        member: &mut Member<'_>,
        of: &Convolution<'_>,
    ) -> Result<(), EngineError> {
        member.phase(of.panels.count, |unit, _| self.convolve_tile(of, unit, 0))
    }

    /// Replaces a tile with its convolution. No other unit of the phase may have this panel.
    pub(super) fn convolve_tile(&mut self, convolution: &Convolution<'_>, panel: usize, tile: usize) {
        let (&Convolution { kernel, taps, panels }, view) = (convolution, self.batch.recurrent);
        let mut weights = [[0.0; PANEL]; MAX_TAPS];
        for (lane, channel) in kernel[panel * PANEL * taps..].chunks(taps).take(PANEL).enumerate() {
            weights.iter_mut().zip(channel).for_each(|(tap, weight)| tap[lane] = *weight);
        }
        // SAFETY: This unit has the panel to itself.
        let Part { state, log } = unsafe { view.part(panels, panel) };
        let (kept, tile) = (state.as_chunks_mut::<PANEL>().0, &mut self.scratch.tiles[part(tile, self.tokens.len())]);

        // The inputs in order: those in the state, in the log and in the batch.
        let (earlier, rest) = self.scratch.columns.split_at_mut(kept.len());
        earlier.copy_from_slice(kept);
        rest.iter_mut().zip(&log[..view.pending]).for_each(|(input, entry)| input.copy_from_slice(entry));
        rest[view.pending..][..tile.len()].copy_from_slice(tile);
        let inputs = &self.scratch.columns[view.pending..];
        kept.copy_from_slice(&inputs[view.firm..][..taps - 1]);
        log.into_iter().zip(&tile[view.firm..]).for_each(|(entry, input)| entry.copy_from_slice(input));

        for (output, window) in tile.iter_mut().zip(inputs.windows(taps)) {
            let mut sums = [0.0; PANEL];
            for (input, weights) in window.iter().zip(&weights) {
                for lane in 0..PANEL {
                    sums[lane] += input[lane] * weights[lane];
                }
            }
            *output = sums;
        }
    }
}
