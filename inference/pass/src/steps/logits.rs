//! The output layer.
//!
//! With packed weights, a copy at four bits ranks the vocabulary, and only the best tokens get exact logits. The others
//! keep the rough ones, which are far below. A token that is asked for by name is always exact.

use std::ops::Range;

use agentlib_core::decode::{EngineError, Token};

use super::panels::{Rows, panel_or};
use super::{Pass, part, scale};
use crate::kernels::ahead::prefetch;
use crate::kernels::{Activation, PANEL};
use crate::team::Member;
use crate::weights::Matrix;

/// How many logits of a row are exact.
pub(super) const EXACT: usize = 1024;

pub(crate) struct Logits<'a> {
    pub(crate) matrix: Matrix<'a>,
    pub(crate) ranks: Option<Matrix<'a>>,
    pub(crate) scale: f32,
    pub(crate) cap: Option<f32>,
}

impl Pass<'_> {
    pub(super) fn logits(&mut self, member: &mut Member<'_>, logits: &Logits<'_>) -> Result<(), EngineError> {
        let (workspace, tokens, chosen) = (self.workspace, self.tokens.clone(), self.batch.chosen);
        let ranks = logits.ranks.as_ref().filter(|_| chosen.is_none());
        let (matrix, width) = (ranks.unwrap_or(&logits.matrix), chosen.map_or(logits.matrix.rows, <[Token]>::len));
        let panels = width.div_ceil(PANEL);
        member.phase(panels, |unit, next| {
            let (first, count) = (unit * PANEL, PANEL.min(width - unit * PANEL));
            let (rows, ahead) = match chosen {
                Some(chosen) => (Rows::Chosen(&chosen[first..first + count]), &[][..]),
                None => (Rows::From(first), panel_or(matrix, next, &[])),
            };
            self.compute_logits(logits, matrix, rows, ahead);
            for (row, sums) in self.scratch.tiles[..tokens.len()].iter().enumerate() {
                let start = row * width + first;
                // SAFETY: This unit has the panel's columns, and its peaks, to itself.
                unsafe {
                    workspace.logits.write(start..start + count).copy_from_slice(&sums[..count]);
                    if ranks.is_some() {
                        let peak = sums[..count].iter().map(|logit| in_order(*logit)).max().unwrap_or(0);
                        workspace.peaks.write(part(row * panels + unit, 1))[0] = key(peak, unit);
                    }
                }
            }
        })?;
        if ranks.is_none() {
            return Ok(());
        }

        member.phase(tokens.len(), |row, _| self.find_best(row, part(row, width), part(row, panels)))?;
        member.phase(tokens.len() * EXACT / PANEL, |unit, next| {
            // SAFETY: No unit writes the best tokens.
            let (row, best) = (unit * PANEL / EXACT, |unit: usize| unsafe { workspace.best.read(part(unit, PANEL)) });
            for token in next.map_or(&[][..], best) {
                logits.matrix.slice(*token as usize, 1).chunks(64).for_each(|line| prefetch(line.as_ptr()));
            }
            self.tokens = tokens.start + row..tokens.start + row + 1;
            self.compute_logits(logits, &logits.matrix, Rows::Chosen(best(unit)), &[]);
            for (token, logit) in best(unit).iter().zip(self.scratch.tiles[0]) {
                // SAFETY: No other unit has that token of this row.
                unsafe { workspace.logits.write(part(row * width + *token as usize, 1))[0] = logit };
            }
        })
    }

    fn compute_logits(&mut self, logits: &Logits<'_>, matrix: &Matrix<'_>, rows: Rows<'_>, ahead: &[u8]) {
        self.multiply(matrix, rows, &self.workspace.input, 0, ahead);
        scale(self.tile(0).as_flattened_mut(), logits.scale);
        if let Some(cap) = logits.cap {
            self.kernels.activate(Activation::Cap(cap), self.tile(0).as_flattened_mut());
        }
    }

    /// The best [`EXACT`] tokens are all in the panels with that many highest peaks, and no lower than the least of those.
    fn find_best(&mut self, row: usize, logits: Range<usize>, peaks: Range<usize>) {
        let workspace = self.workspace;
        // SAFETY: This unit has the row to itself.
        let (logits, mut peaks, best) = unsafe {
            (workspace.logits.read(logits), workspace.peaks.write(peaks), workspace.best.write(part(row, EXACT)))
        };
        let mut least = 0;
        if let Some(others) = peaks.len().checked_sub(EXACT) {
            least = (*peaks.select_nth_unstable(others).1 >> 32) as u32;
            peaks = &mut peaks[others..];
        }
        let (found, mut count) = (self.scratch.candidates.get_mut(), 0);
        for first in peaks.iter().map(|peak| *peak as u32 as usize * PANEL) {
            for (token, logit) in (first..).zip(&logits[first..logits.len().min(first + PANEL)]) {
                found[count] = key(in_order(*logit), token);
                count += usize::from(in_order(*logit) >= least);
            }
        }
        found[..count].select_nth_unstable(count - EXACT);
        best.iter_mut().zip(&found[count - EXACT..]).for_each(|(token, key)| *token = *key as Token);
    }
}

/// An integer that is ordered as the floats are.
fn in_order(value: f32) -> u32 {
    let bits = value.to_bits();
    bits ^ ((bits.cast_signed() >> 31).cast_unsigned() | 1 << 31)
}

/// The index settles ties.
fn key(order: u32, index: usize) -> u64 {
    u64::from(order) << 32 | index as u64
}
