//! A gated delta net: each head has a matrix that decays, and that each token corrects towards its value.
//!
//! With the key `k`, the value `v`, the query `q`, the decay `g` and the strength `b`:
//!
//! ```text
//! change = b (v - g Sᵀk)      output = g Sᵀq + (k·q) change      S = g S + k changeᵀ
//! ```
//!
//! The last step waits for the next token, so that one sweep over the matrix serves both.

use agentlib_core::decode::EngineError;
use agentlib_models::architectures::Delta;

use super::panels::Rows;
use super::{Convolution, Form, ONES, Pass, multiply, part, scale, sum_of};
use crate::MAX_BATCH;
use crate::kernels::{Activation, PANEL, Sweep, Update};
use crate::state::{Part, Parts, Size};
use crate::team::Member;
use crate::weights::Matrix;

pub(crate) const MAX_DELTA_HEAD: usize = 256;

pub(crate) struct DeltaNet<'a> {
    pub(crate) sizes: Delta,
    /// Queries, keys and values.
    pub(crate) channels: Matrix<'a>,
    pub(crate) convolution: Convolution<'a>,
    pub(crate) gate: Matrix<'a>,
    pub(crate) strength_and_decay: [Matrix<'a>; 2],
    pub(crate) decay_bias: &'a [f32],
    pub(crate) decay_rate: &'a [f32],
    pub(crate) norm: &'a [f32],
    /// The state is the matrix in panels of columns. An entry is a token's key, its change and its decay.
    pub(crate) heads: Parts,
}

/// What a unit of the first phase computes.
enum Product {
    /// A head of the channels.
    Channels(usize),
    Gate(usize),
    /// The strength or the decay, from this value head on.
    Rates(usize, usize),
}

/// One token's numbers for one head.
#[derive(Clone, Copy, Default)]
struct Rates {
    strength: f32,
    decay: f32,
    /// The product of the key and the query.
    agreement: f32,
}

impl<'a> DeltaNet<'a> {
    /// The decay has a cache line of its own.
    pub(crate) fn size_of_head(head: usize) -> Size {
        Size { state: head * head, entry: 2 * head + 16 }
    }

    pub(super) fn units(&self) -> usize {
        self.channel_heads() + self.sizes.value_heads + 2 * self.sizes.value_heads.div_ceil(PANEL)
    }

    pub(super) fn first_panel(&self, unit: usize) -> &'a [u8] {
        match self.product(unit) {
            Product::Channels(number) => self.channels.slice(number * self.sizes.head, PANEL),
            Product::Gate(number) => self.gate.slice(number * self.sizes.head, PANEL),
            Product::Rates(which, first) => self.strength_and_decay[which].slice(first, PANEL),
        }
    }

    fn channel_heads(&self) -> usize {
        2 * self.sizes.key_heads + self.sizes.value_heads
    }

    fn product(&self, unit: usize) -> Product {
        match unit.checked_sub(self.channel_heads()) {
            None => Product::Channels(unit),
            Some(number) if number < self.sizes.value_heads => Product::Gate(number),
            Some(number) => {
                Product::Rates((number - self.sizes.value_heads) % 2, (number - self.sizes.value_heads) / 2 * PANEL)
            }
        }
    }
}

impl Pass<'_> {
    pub(super) fn apply_delta_net(
        &mut self,
        member: &mut Member<'_>,
        net: &DeltaNet<'_>,
        form: Form,
        then: &[u8],
    ) -> Result<(), EngineError> {
        member.phase(net.units(), |unit, next| {
            self.project_for_delta(net, net.product(unit), next.map_or(then, |next| net.first_panel(next)));
        })?;
        member.phase(net.heads.count, |number, _| self.apply_delta_rule(net, number, form))?;
        self.seal_hidden(member, form)
    }

    fn project_for_delta(&mut self, net: &DeltaNet<'_>, product: Product, then: &[u8]) {
        let (Delta { key_heads, value_heads, head, .. }, workspace, kernels) =
            (net.sizes, self.workspace, self.kernels);
        let filled = ..head / PANEL * self.tokens.len();
        match product {
            Product::Channels(number) => {
                self.apply_to_head(&net.channels.into(), number * head, head, then);
                (0..head / PANEL)
                    .for_each(|tile| self.convolve_tile(&net.convolution, number * head / PANEL + tile, tile));
                kernels.activate(Activation::Silu, self.scratch.tiles[filled].as_flattened_mut());
                self.for_each_head(head, |token, values| {
                    // Keys get a length of 1, and queries that divided by the root of their size.
                    if number < 2 * key_heads {
                        kernels.normalize(values, &ONES, self.network.epsilon / head as f32);
                        scale(values, if number < key_heads { head as f32 } else { (head as f32).sqrt() }.recip());
                    }
                    // SAFETY: This unit has the head to itself.
                    unsafe { workspace.queries.write(part(token * net.channel_heads() + number, head)) }
                        .copy_from_slice(values);
                });
            }
            Product::Gate(number) => {
                self.apply_to_head(&net.gate.into(), number * head, head, then);
                kernels.activate(Activation::Silu, self.scratch.tiles[filled].as_flattened_mut());
                self.for_each_head(head, |token, values| {
                    // SAFETY: This unit has the head to itself.
                    unsafe { workspace.gates.write(part(token * value_heads + number, head)) }.copy_from_slice(values);
                });
            }
            Product::Rates(which, first) => {
                self.multiply(&net.strength_and_decay[which], Rows::From(first), &workspace.input, 0, then);
                for (token, sums) in self.tokens.clone().zip(&self.scratch.tiles) {
                    let (start, count) = ((2 * token + which) * value_heads + first, PANEL.min(value_heads - first));
                    // SAFETY: This unit has the panel's columns to itself.
                    unsafe { workspace.rates.write(start..start + count) }.copy_from_slice(&sums[..count]);
                }
            }
        }
    }

    /// One value head through the log and the batch. No other unit of the phase may have this head.
    pub(super) fn apply_delta_rule(&mut self, net: &DeltaNet<'_>, number: usize, form: Form) {
        let (Delta { key_heads, value_heads, head, .. }, workspace, kernels) =
            (net.sizes, self.workspace, self.kernels);
        let (view, count) = (self.batch.recurrent, self.tokens.len());
        // SAFETY: No unit writes the channels.
        let channel = |token: usize, index: usize| unsafe {
            workspace.queries.read(part(token * net.channel_heads() + index, head))
        };
        let (query, key) =
            (|token| channel(token, number % key_heads), |token| channel(token, key_heads + number % key_heads));
        let mut rates = [Rates::default(); MAX_BATCH];
        for (token, rates) in rates[..count].iter_mut().enumerate() {
            // SAFETY: No unit writes the rates.
            let both = unsafe { workspace.rates.read(part(token, 2 * value_heads)) };
            let step = both[value_heads + number] + net.decay_bias[number];
            let softplus = if step > 20.0 { step } else { step.exp().ln_1p() };
            *rates = Rates {
                strength: (1.0 + (-both[number]).exp()).recip(),
                // The floor keeps slow subnormals out of the matrix.
                decay: (net.decay_rate[number] * softplus).clamp(-60.0, 60.0).exp(),
                agreement: sum_of(key(token), query(token), |a, b| a * b),
            };
        }

        // SAFETY: This unit has the head to itself.
        let Part { state, mut log } = unsafe { view.part(net.heads, number) };
        let mut rest = state.as_chunks_mut::<PANEL>().0;
        for panel in 0..head / PANEL {
            let (firm, columns);
            ((firm, rest), columns) = (rest.split_at_mut(head), part(panel, PANEL));
            // The first sweep fetches the next panel.
            let mut ahead = &rest[..head.min(rest.len())];
            let mut sweep = |matrix: &mut [[f32; PANEL]], last: &Update<'_>, key: &[f32], query: &[f32]| {
                kernels.sweep(Sweep { matrix, last, key, query, ahead: std::mem::take(&mut ahead) })
            };
            let (mut last, mut last_key) =
                (Update { decay: 1.0, key: &[], change: [0.0; PANEL] }, [0.0; MAX_DELTA_HEAD]);
            for (index, entry) in log[..view.pending].iter().enumerate() {
                last = Update { decay: entry[2 * head], key: &[], change: [0.0; PANEL] };
                last.change.copy_from_slice(&entry[head..][columns.clone()]);
                last_key[..head].copy_from_slice(&entry[..head]);
                if index + 1 < view.pending || count == 0 {
                    sweep(firm, &Update { key: &last_key[..head], ..last }, &ONES[..head], &ONES[..head]);
                }
            }
            let mut last = Update { key: &last_key[..head], ..last };
            let loose = &mut self.scratch.columns[..head];
            for (token, Rates { strength, decay, agreement }) in rates[..count].iter().copied().enumerate() {
                // A sweep applies the token before its own, and tokens that may be taken back go into a copy.
                if token == view.firm + 1 {
                    loose.copy_from_slice(firm);
                }
                let [by_key, by_query] =
                    sweep(if token > view.firm { loose } else { firm }, &last, key(token), query(token));
                let (value, output) = (
                    &channel(token, 2 * key_heads + number)[columns.clone()],
                    &mut self.scratch.tiles[panel * count + token],
                );
                last = Update { decay, key: key(token), change: [0.0; PANEL] };
                for lane in 0..PANEL {
                    last.change[lane] = strength * (value[lane] - decay * by_key[lane]);
                    output[lane] = decay * by_query[lane] + agreement * last.change[lane];
                }
                if let Some(entry) = token.checked_sub(view.firm) {
                    log[entry][head..][columns.clone()].copy_from_slice(&last.change);
                }
            }
        }
        // Only now is no panel left that needs the old ones.
        for (entry, token) in log.iter_mut().zip(view.firm..count) {
            entry[..head].copy_from_slice(key(token));
            entry[2 * head] = rates[token].decay;
        }

        self.for_each_head(head, |token, values| {
            kernels.normalize(values, net.norm, self.network.epsilon);
            // SAFETY: No unit writes the gates, and this one has the head's columns to itself.
            unsafe {
                multiply(values, workspace.gates.read(part(token * value_heads + number, head)));
                workspace.hidden.put(kernels, token, number * head, values, form);
            }
        });
    }
}
