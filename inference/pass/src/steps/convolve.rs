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
        })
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
        let (kept, mut window) = (state.as_chunks_mut::<PANEL>().0, [[0.0; PANEL]; MAX_TAPS]);
        let (window, last) = (&mut window[..taps], taps - 1);
        window[..last].copy_from_slice(kept);
        for entry in &log[..view.pending] {
            window[last].copy_from_slice(entry);
            window.copy_within(1.., 0);
        }
        kept.copy_from_slice(&window[..last]);
        for (index, values) in self.tile(tile).iter_mut().enumerate() {
            if index == view.firm {
                kept.copy_from_slice(&window[..last]);
            }
            if let Some(entry) = index.checked_sub(view.firm) {
                log[entry].copy_from_slice(values);
            }
            window[last] = std::mem::take(values);
            for (inputs, weights) in window.iter().zip(&weights) {
                for lane in 0..PANEL {
                    values[lane] += inputs[lane] * weights[lane];
                }
            }
            window.copy_within(1.., 0);
        }
    }
}
