//! Queries, keys and values, with their bias, norm and rotation. A unit is one head.

use agentlib_core::decode::EngineError;
use agentlib_models::architectures::Attention;
use half::f16;

use super::{Pass, part};
use crate::kernels::{Activation, BLOCK, MAX_HEAD, PANEL, stored_width};
use crate::team::Member;
use crate::weights::Linear;

pub(crate) struct Heads<'a> {
    pub(crate) attention: Attention,
    pub(crate) queries: Projection<'a>,
    /// Their sigmoid multiplies attention's result.
    pub(crate) gates: Option<Projection<'a>>,
    /// Keys and values.
    pub(crate) own: Option<[Projection<'a>; 2]>,
    /// Which of the network's.
    pub(crate) rotation: Option<usize>,
    /// Where the layer's keys and values start among a token's.
    pub(crate) cache: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Projection<'a> {
    pub(super) linear: Linear<'a>,
    /// The weights of an RMS norm on each head.
    norm: Option<&'a [f32]>,
    /// Of every so many heads of the matrix, this has the one at `place`.
    period: usize,
    place: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Queries,
    Gates,
    Keys,
    Values,
}

impl<'a> Projection<'a> {
    pub(crate) fn new(linear: impl Into<Linear<'a>>, norm: Option<&'a [f32]>) -> Self {
        Self { linear: linear.into(), norm, period: 1, place: 0 }
    }

    /// Its even heads, and without the norm its odd ones.
    pub(crate) fn alternating(self) -> (Self, Self) {
        (Self { period: 2, ..self }, Self { period: 2, place: 1, norm: None, ..self })
    }
}

impl<'a> Heads<'a> {
    pub(super) fn projections(&self) -> impl Iterator<Item = &Projection<'a>> {
        [&self.queries].into_iter().chain(self.gates.as_ref()).chain(self.own.iter().flatten())
    }

    pub(super) fn units(&self) -> usize {
        let Attention { heads, kv_heads, .. } = self.attention;
        heads * self.queries.period + self.own.map_or(0, |own| own.len() * kv_heads)
    }

    pub(super) fn first_panel(&self, unit: usize) -> &'a [u8] {
        let (_, projection, number) = self.head_of(unit);
        projection.linear.matrix.slice(self.first_row(projection, number), PANEL)
    }

    /// Units go by key head, as attention's do, so that a member mostly reads what it wrote.
    fn head_of(&self, unit: usize) -> (Role, &Projection<'a>, usize) {
        let Attention { heads, kv_heads, .. } = self.attention;
        let (each, group, period) = (self.units() / kv_heads, heads / kv_heads, self.queries.period);
        let (shared, place) = (unit / each, unit % each);
        match (&self.own, place.checked_sub(group * period), &self.gates) {
            (Some([keys, _]), Some(0), _) => (Role::Keys, keys, shared),
            (Some([_, values]), Some(_), _) => (Role::Values, values, shared),
            (.., Some(gates)) if place % period == gates.place => (Role::Gates, gates, shared * group + place / period),
            _ => (Role::Queries, &self.queries, shared * group + place / period),
        }
    }

    fn first_row(&self, projection: &Projection<'_>, number: usize) -> usize {
        (number * projection.period + projection.place) * self.attention.head
    }
}

impl Pass<'_> {
    pub(super) fn project_heads(
        &mut self,
        member: &mut Member<'_>,
        heads: &Heads<'_>,
        then: &[u8],
    ) -> Result<(), EngineError> {
        let head = heads.attention.head;
        member.phase(heads.units(), |unit, next| {
            let ((role, projection, number), then) =
                (heads.head_of(unit), next.map_or(then, |next| heads.first_panel(next)));
            self.apply_to_head(&projection.linear, heads.first_row(projection, number), head, then);
            self.for_each_head(head, |token, values| {
                if let Some(norm) = projection.norm {
                    self.kernels.normalize(values, norm, self.network.epsilon);
                }
                // SAFETY: This unit has the head to itself.
                unsafe { self.store_head(heads, role, number, token, values) };
            });
        })
    }

    /// # Safety
    ///
    /// No one else may use that head of that role meanwhile, or write the turns.
    unsafe fn store_head(&self, step: &Heads<'_>, role: Role, number: usize, token: usize, values: &mut [f32]) {
        let (Attention { heads, head, scale, .. }, Self { workspace, network, kernels, .. }) = (step.attention, self);
        if let Some(rotation) = step.rotation.filter(|_| matches!(role, Role::Queries | Role::Keys)) {
            let rotation = &network.rotations[rotation];
            let turns = &workspace.turns.read(part(token, network.turns()))[rotation.turns()];
            kernels.rotate(&mut values[..turns.len()], turns, rotation.key.0.pairing);
        }
        let (slot, width) = (self.batch.places[token].slot, stored_width(head, network.small_cache));
        let stored =
            || self.batch.cache.write(slot / BLOCK, step.cache + 2 * width * number, width, role == Role::Values);
        if network.small_cache && matches!(role, Role::Queries | Role::Keys) {
            // Keys have a few channels that are far larger than the rest.
            kernels.spread(values);
        }
        match role {
            Role::Queries => {
                let queries = workspace.queries.write(part(token * heads + number, head));
                queries.iter_mut().zip(values).for_each(|(query, value)| *query = *value * scale);
            }
            Role::Gates => {
                kernels.activate(Activation::Sigmoid, values);
                workspace.gates.write(part(token * heads + number, head)).copy_from_slice(values);
            }
            Role::Keys | Role::Values if network.small_cache => {
                let ((bytes, scales), mut own) = (stored().split_at_mut(BLOCK * head / 2), [0; MAX_HEAD]);
                scales[slot % BLOCK] = kernels.shrink(values, &mut own);
                let bytes = bytemuck::cast_slice_mut(bytes);
                if role == Role::Keys {
                    put_column(bytes, slot, &own);
                } else {
                    bytes[part(slot % BLOCK, head)].copy_from_slice(&own[..head]);
                }
            }
            Role::Keys => {
                let mut keys = [f16::ZERO; MAX_HEAD];
                kernels.narrow(values, &mut keys);
                put_column(stored(), slot, &keys);
            }
            Role::Values => kernels.narrow(values, &mut stored()[part(slot % BLOCK, head)]),
        }
    }
}

fn put_column<T: Copy>(keys: &mut [T], slot: usize, own: &[T]) {
    keys.as_chunks_mut::<BLOCK>().0.iter_mut().zip(own).for_each(|(row, key)| row[slot % BLOCK] = *key);
}
