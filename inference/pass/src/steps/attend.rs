//! The phases of attention.

use std::ops::Range;

use agentlib_core::decode::EngineError;
use agentlib_models::architectures::Attention;
use half::f16;

use super::{Form, Pass, Place, multiply, part, scale};
use crate::kernels::{BLOCK, MAX_QUERIES, SPAN, Span, Weights, merge, stored_width};
use crate::team::Member;

/// The queries in a unit, all of which use a span while it is in the CPU's cache.
const QUERIES_PER_UNIT: usize = 48;

pub(crate) struct Attend {
    pub(crate) attention: Attention,
    /// Where the keys and values start among a token's.
    pub(crate) cache: usize,
    pub(crate) is_gated: bool,
    /// How many slots every token sees, if that does not depend on its place.
    pub(crate) all: Option<usize>,
}

/// What each head adds to a score, by how far the key is from the query.
pub(crate) struct DistanceBiases {
    /// For each head, from `reach` tokens before the query to a span more than that after it.
    values: Vec<f32>,
    reach: usize,
}

impl DistanceBiases {
    /// `bias` takes a head, and how many tokens the key comes after the query.
    pub(crate) fn new(heads: usize, reach: usize, bias: impl Fn(usize, isize) -> f32) -> Self {
        let offsets = -reach.cast_signed()..(reach + SPAN).cast_signed();
        let places = (0..heads).flat_map(|head| offsets.clone().map(move |offset| (head, offset)));
        Self { values: places.map(|(head, offset)| bias(head, offset)).collect(), reach }
    }

    /// For a span of keys from the slot `first` on.
    fn of(&self, head: usize, query: usize, first: usize) -> &[f32] {
        &self.values[head * (2 * self.reach + SPAN) + self.reach + first - query..][..SPAN]
    }
}

/// One key head over one span.
#[derive(Clone, Copy)]
struct Stretch {
    shared: usize,
    span: usize,
}

impl Pass<'_> {
    pub(super) fn attend(&mut self, member: &mut Member<'_>, step: &Attend, form: Form) -> Result<(), EngineError> {
        let (Attention { heads, kv_heads, .. }, texts) = (step.attention, self.batch.texts);
        let (tokens, per_unit) = (self.tokens.clone(), (QUERIES_PER_UNIT / (heads / kv_heads)).max(1));
        let spans = self.spans(step, &tokens);
        // A few tokens would make too few units, so then each span is one, with slots of its own.
        let apart = texts.len() == 1 && tokens.len() <= per_unit && tokens.len() * spans.len() <= self.workspace.slots;
        let piece_of = |text: &Range<usize>, first: usize| first..text.end.min(first + per_unit);

        if apart {
            let stretch = |unit: usize| Stretch { shared: unit / spans.len(), span: spans.start + unit % spans.len() };
            member.phase(kv_heads * spans.len(), |unit, next| {
                self.attend_span(step, stretch(unit), tokens.clone(), Some(spans.start), next.map(stretch));
            })?;
        } else if texts.len() == 1 {
            let pieces = tokens.len().div_ceil(per_unit);
            member.phase(kv_heads * pieces, |unit, _| {
                self.attend_piece(step, unit / pieces, piece_of(&tokens, tokens.start + unit % pieces * per_unit));
            })?;
        } else {
            member.phase(kv_heads * texts.len(), |unit, _| {
                let (shared, text) = (unit / texts.len(), &texts[unit % texts.len()]);
                text.clone().step_by(per_unit).for_each(|first| self.attend_piece(step, shared, piece_of(text, first)));
            })?;
        }
        member
            .phase(tokens.len(), |unit, _| self.conclude(step, tokens.start + unit, apart.then_some(spans.start), form))
    }

    /// The slots of the cache that a token sees.
    fn seen(&self, step: &Attend, token: usize) -> Range<usize> {
        if let Some(places) = step.all {
            return 0..places;
        }
        let Place { position, slot, horizon } = self.batch.places[token];
        slot - step.attention.window.map_or(position, |window| position.min(window - 1))..horizon
    }

    fn spans(&self, step: &Attend, tokens: &Range<usize>) -> Range<usize> {
        self.seen(step, tokens.start).start / SPAN..self.seen(step, tokens.end - 1).end.div_ceil(SPAN)
    }

    fn attend_piece(&mut self, step: &Attend, shared: usize, tokens: Range<usize>) {
        let spans = self.spans(step, &tokens);
        for span in spans.clone() {
            let ahead = (span + 1 < spans.end).then_some(Stretch { shared, span: span + 1 });
            self.attend_span(step, Stretch { shared, span }, tokens.clone(), None, ahead);
        }
    }

    /// With `apart`, which is the batch's first span, the results go to the span's own slots.
    fn attend_span(
        &mut self,
        step: &Attend,
        at: Stretch,
        tokens: Range<usize>,
        apart: Option<usize>,
        ahead: Option<Stretch>,
    ) {
        let (Attention { heads, kv_heads, head, .. }, slots) = (step.attention, part(at.span, SPAN));
        let (cache, workspace, group) = (self.batch.cache, self.workspace, heads / kv_heads);
        let width = stored_width(head, self.network.small_cache);
        // SAFETY: No unit writes the cache.
        let stored =
            |shared: usize, slot: usize| unsafe { cache.read(slot / BLOCK, step.cache + 2 * width * shared, width) };
        let earliest = self.seen(step, tokens.start).start;
        let ahead = ahead.map_or(&[][..], |next| &stored(next.shared, earliest.max(next.span * SPAN))[..BLOCK * width]);
        let widened = |slot: usize| part(slot % SPAN / BLOCK, 2 * BLOCK * head);
        if self.network.small_cache {
            let end = self.seen(step, tokens.end - 1).end.min(slots.end);
            for slot in (earliest.max(slots.start) / BLOCK * BLOCK..end).step_by(BLOCK) {
                let next = if slot + BLOCK < end { stored(at.shared, slot + BLOCK) } else { ahead };
                self.kernels.widen(stored(at.shared, slot), &mut self.scratch.widened.get_mut()[widened(slot)], next);
            }
        }

        // A row is one query head of one token. Tokens that see nothing of the span have none.
        let first = tokens.clone().find(|token| self.seen(step, *token).end > slots.start).unwrap_or(tokens.end);
        let end = (first..tokens.end).find(|token| self.seen(step, *token).start >= slots.end).unwrap_or(tokens.end);
        let rows = first * group..end * group;
        let at_once = rows.len().div_ceil(rows.len().div_ceil(self.kernels.queries()));
        for first in rows.clone().step_by(at_once) {
            let some = (first..rows.end.min(first + at_once)).map(|row| (row / group, at.shared * group + row % group));
            let base = self.seen(step, first / group).start.max(slots.start) / BLOCK * BLOCK;
            let (mut visible, mut is_first) = ([const { 0..0 }; MAX_QUERIES], [false; MAX_QUERIES]);
            let mut biases: [&[f32]; MAX_QUERIES] = Default::default();
            for (index, (token, number)) in some.clone().enumerate() {
                let seen = self.seen(step, token);
                visible[index] = seen.start.max(slots.start) - base..seen.end.min(slots.end) - base;
                is_first[index] = seen.start >= slots.start;
                if let Some(by_distance) = &self.network.distance_biases {
                    biases[index] = by_distance.of(number, self.batch.places[token].slot, base);
                }
                // SAFETY: No unit writes the queries.
                let query = unsafe { workspace.queries.read(part(token * heads + number, head)) };
                self.scratch.attention[0].0[index][..head].copy_from_slice(query);
            }
            let (visible, mut blocks): (_, [&[f16]; SPAN / BLOCK]) = (&visible[..some.len()], Default::default());
            let blocks = &mut blocks[..visible[visible.len() - 1].end.div_ceil(BLOCK)];
            let halves = self.network.small_cache.then_some(&*self.scratch.widened.get_mut());
            for (slot, block) in (base..).step_by(BLOCK).zip(&mut *blocks) {
                *block = halves.map_or_else(|| stored(at.shared, slot), |halves| &halves[widened(slot)]);
            }
            let ([queries, scores, outputs], cold) =
                (&mut *self.scratch.attention, first == rows.start && halves.is_none());
            let (weights, biases) = (&mut [Weights::default(); MAX_QUERIES], &biases);
            self.kernels.attend(Span { head, blocks, ahead, cold, visible, queries, biases, scores, outputs, weights });

            for (index, (token, number)) in some.enumerate() {
                let (output, slot) =
                    (&self.scratch.attention[2].0[index], self.slot(token, at.span, apart) * heads + number);
                // SAFETY: Only this unit has that token and head, and if slots are apart, that span.
                let (so_far, weights_so_far) = unsafe {
                    (
                        workspace.attended.write(part(slot, head)),
                        &mut workspace.attended_weights.write(part(slot, 1))[0],
                    )
                };
                if apart.is_some() || is_first[index] {
                    so_far.copy_from_slice(&output[..head]);
                    *weights_so_far = weights[index];
                } else {
                    merge(so_far, weights_so_far, output, weights[index]);
                }
            }
        }
    }

    /// Where a token's results of a span are.
    fn slot(&self, token: usize, span: usize, apart: Option<usize>) -> usize {
        apart.map_or(0, |first| (span - first) * self.tokens.len()) + token - self.tokens.start
    }

    /// Merges a token's spans, if they are apart, divides by the sums of the weights, and hands the result on.
    fn conclude(&mut self, step: &Attend, token: usize, apart: Option<usize>, form: Form) {
        let (Attention { heads, head, .. }, workspace) = (step.attention, self.workspace);
        let spans = self.spans(step, &(token..token + 1));
        let (first, later) = (self.slot(token, spans.start, apart), if apart.is_some() { spans.len() - 1 } else { 0 });
        let row = &mut self.scratch.row[..heads * head];
        for (number, output) in row.chunks_exact_mut(head).enumerate() {
            let result = |span: usize| {
                let slot = (first + span * self.tokens.len()) * heads + number;
                // SAFETY: No unit writes attention's results.
                unsafe {
                    (workspace.attended.read(part(slot, head)), workspace.attended_weights.read(part(slot, 1))[0])
                }
            };
            let (first, mut weights) = result(0);
            output.copy_from_slice(first);
            (1..=later)
                .map(result)
                .for_each(|(later, later_weights)| merge(output, &mut weights, later, later_weights));
            scale(output, weights.sum.recip());
        }
        if step.is_gated {
            // SAFETY: No unit writes the gates.
            multiply(row, unsafe { workspace.gates.read(part(token, row.len())) });
        }
        // SAFETY: This unit has the token to itself.
        unsafe { workspace.hidden.put_row(self.kernels, token, row, form) };
    }
}
