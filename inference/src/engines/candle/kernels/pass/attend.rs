//! The phases of attention.

use std::ops::Range;

use agentlib_core::decode::EngineError;
use half::f16;

use super::super::attention::{BLOCK, MAX_QUERIES, SPAN, Span, Weights, merge};
use super::super::team::Member;
use super::{Pass, part};
use crate::engines::candle::network::Shape;

/// The queries in a unit, all of which use a span while it is in the CPU's cache.
const QUERIES_PER_UNIT: usize = 48;

impl Pass<'_> {
    /// Makes attention's result the input of the layer's next product.
    pub(super) fn attend(&mut self, member: &mut Member<'_>, layer: usize) -> Result<(), EngineError> {
        let Shape { heads, kv_heads, .. } = self.network.shape;
        let (tokens, per_unit) = (self.tokens.clone(), (QUERIES_PER_UNIT / (heads / kv_heads)).max(1));
        let spans = (self.cache.position() + tokens.end).div_ceil(SPAN);
        // A few tokens would make too few units, so then each span is one, with slots of its own.
        let apart = tokens.len() <= per_unit && tokens.len() * spans <= self.workspace.slots;
        let pieces = if apart { spans } else { tokens.len().div_ceil(per_unit) };

        member.phase(kv_heads * pieces, |unit, next| {
            let (shared, piece) = (unit / pieces, unit % pieces);
            if apart {
                let ahead = next.map(|next| (next / pieces, next % pieces));
                return self.attend_span(layer, (shared, piece), tokens.clone(), true, ahead);
            }
            let first = tokens.start + piece * per_unit;
            let some = first..tokens.end.min(first + per_unit);
            let spans = (self.cache.position() + some.end).div_ceil(SPAN);
            for span in 0..spans {
                self.attend_span(
                    layer,
                    (shared, span),
                    some.clone(),
                    false,
                    (span + 1 < spans).then_some((shared, span + 1)),
                );
            }
        })?;
        member.phase(tokens.len(), |unit, _| self.conclude(layer, tokens.start + unit, apart))
    }

    /// `at` and `ahead` are each a key head and a span.
    fn attend_span(
        &mut self,
        layer: usize,
        at: (usize, usize),
        tokens: Range<usize>,
        apart: bool,
        ahead: Option<(usize, usize)>,
    ) {
        let (Shape { heads, kv_heads, head, .. }, (shared, span)) = (self.network.shape, at);
        let (cache, workspace, group) = (self.cache, self.workspace, heads / kv_heads);
        // SAFETY: No unit writes the cache.
        let stored = |(shared, span), block| unsafe {
            cache.read(span * (SPAN / BLOCK) + block, layer * kv_heads + shared, head)
        };
        let visible = |token: usize| (cache.position() + token + 1 - span * SPAN).min(SPAN);
        let mut blocks: [&[f16]; SPAN / BLOCK] = Default::default();
        let blocks = &mut blocks[..visible(tokens.end - 1).div_ceil(BLOCK)];
        blocks.iter_mut().enumerate().for_each(|(index, block)| *block = stored(at, index));
        let ahead = ahead.map_or(&[][..], |next| &stored(next, 0)[..BLOCK * head]);

        // A row is one query head of one token. Tokens before the span have none.
        let rows = tokens.start.max((span * SPAN).saturating_sub(cache.position())) * group..tokens.end * group;
        let at_once = rows.len().div_ceil(rows.len().div_ceil(self.kernels.0.queries));
        for first in rows.clone().step_by(at_once) {
            let some = (first..rows.end.min(first + at_once)).map(|row| (row / group, shared * group + row % group));
            let [queries, scores, outputs] = &mut *self.scratch.attention;
            let (mut seen, mut weights) = ([0; MAX_QUERIES], [Weights::default(); MAX_QUERIES]);
            for (index, (token, number)) in some.clone().enumerate() {
                // SAFETY: No unit writes the queries.
                queries.0[index][..head]
                    .copy_from_slice(unsafe { workspace.queries.read(part(token * heads + number, head)) });
                seen[index] = visible(token);
            }
            let (visible, cold) = (&seen[..some.len()], first == rows.start);
            self.kernels.attend(Span {
                head,
                blocks,
                ahead,
                cold,
                visible,
                queries,
                scores,
                outputs,
                weights: &mut weights,
            });

            for ((token, number), (output, weights)) in some.zip(outputs.0.iter().zip(weights)) {
                let slot =
                    (if apart { span * self.tokens.len() } else { 0 } + token - self.tokens.start) * heads + number;
                // SAFETY: Only this unit has that token and head, and if slots are apart, that span.
                let (so_far, weights_so_far) = unsafe {
                    (
                        workspace.attended.write(part(slot, head)),
                        &mut workspace.attended_weights.write(part(slot, 1))[0],
                    )
                };
                if apart || span == 0 {
                    so_far.copy_from_slice(&output[..head]);
                    *weights_so_far = weights;
                } else {
                    merge(so_far, weights_so_far, output, weights);
                }
            }
        }
    }

    /// Merges a token's spans, if they are apart, and divides by the sums of the weights.
    fn conclude(&mut self, layer: usize, token: usize, apart: bool) {
        let (Shape { heads, head, .. }, workspace) = (self.network.shape, self.workspace);
        let spans = if apart { (self.cache.position() + token + 1).div_ceil(SPAN) } else { 1 };
        let row = &mut self.scratch.row[..heads * head];
        for (number, output) in row.chunks_exact_mut(head).enumerate() {
            let result = |span: usize| {
                let slot = (span * self.tokens.len() + token - self.tokens.start) * heads + number;
                // SAFETY: No unit writes attention's results.
                unsafe {
                    (workspace.attended.read(part(slot, head)), workspace.attended_weights.read(part(slot, 1))[0])
                }
            };
            let (first, mut weights) = result(0);
            output.copy_from_slice(first);
            (1..spans).map(result).for_each(|(later, later_weights)| merge(output, &mut weights, later, later_weights));
            let scale = weights.sum.recip();
            output.iter_mut().for_each(|value| *value *= scale);
        }
        let reader = std::slice::from_ref(&self.network.layers[layer].attention_output);
        // SAFETY: This unit has the token to itself.
        unsafe { workspace.input.put(self.kernels, token, 0, row, reader) };
    }
}
