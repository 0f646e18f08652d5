//! One batch of tokens through the network, as a row of phases that a [`Team`] works through.
//!
//! # Safety
//!
//! Every use of a shared buffer here rests on [`Member::phase`]. Within a phase, units write parts
//! that no other unit uses, and read only buffers that no unit writes.

mod attend;
mod cache_view;
mod products;
mod workspace;

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use agentlib_core::decode::{EngineError, Interrupt, Logits, Token};
pub(crate) use cache_view::CacheView;
use workspace::{Scratch, Workspace};

use super::team::{Member, Team};
use super::{Kernels, dequantize};
use crate::engines::candle::network::{Matrix, Network};

/// More would save little, and the activations would outgrow a phone's second-level cache.
pub(crate) const MAX_BATCH: usize = 128;

/// All that passes need, allocated once.
pub(crate) struct Passes<'a> {
    network: Network<'a>,
    kernels: Kernels,
    team: Team,
    workspace: Workspace,
    /// One for each member.
    scratch: Box<[Mutex<Scratch>]>,
}

/// One member's way through one pass.
struct Pass<'a> {
    network: &'a Network<'a>,
    kernels: Kernels,
    workspace: &'a Workspace,
    cache: &'a CacheView<'a>,
    scratch: &'a mut Scratch,
    /// Those of the batch's tokens that are still needed.
    tokens: Range<usize>,
}

impl<'a> Passes<'a> {
    pub(crate) fn new(
        network: Network<'a>,
        kernels: Kernels,
        threads: usize,
        context: usize,
    ) -> Result<Self, EngineError> {
        let team = Team::new(threads)?;
        let scratch = (0..team.size()).map(|_| Scratch::new(&network).map(Mutex::new)).collect::<Result<_, _>>()?;
        Ok(Self { workspace: Workspace::new(&network, context)?, network, kernels, team, scratch })
    }

    pub(crate) fn team(&mut self) -> &mut Team {
        &mut self.team
    }

    pub(crate) fn logits(&mut self, length: usize) -> &[f32] {
        &self.workspace.logits.get_mut()[..length]
    }

    /// Adds `tokens` to `cache`, and returns how many logits there are. The tokens and the chosen
    /// ones must be in the vocabulary.
    pub(crate) fn run(
        &mut self,
        tokens: &[Token],
        logits: Logits<'_>,
        cache: &CacheView<'_>,
        interrupt: &Interrupt,
    ) -> Result<usize, EngineError> {
        let Self { network, kernels, team, workspace, scratch } = self;
        team.run(interrupt, |member| {
            let scratch = &mut *scratch[member.index()].lock().unwrap_or_else(PoisonError::into_inner);
            Pass { network, kernels: *kernels, workspace, cache, scratch, tokens: 0..tokens.len() }
                .run(member, tokens, logits)
        })?;
        let width = if let Logits::Chosen(chosen) = logits { chosen.len() } else { network.output.rows };
        Ok(logits.rows(tokens.len()) * width)
    }
}

impl Pass<'_> {
    fn run(&mut self, member: &mut Member<'_>, tokens: &[Token], logits: Logits<'_>) -> Result<(), EngineError> {
        let network = self.network;
        member.phase(tokens.len(), |index, _| self.embed(index, tokens[index]))?;
        for (index, layer) in network.layers.iter().enumerate() {
            let next = network.layers.get(index + 1);
            self.normalize(member, layer.attention_norm, &layer.projections.each_ref().map(|each| each.matrix))?;
            self.project_heads(member, index)?;
            if next.is_none() {
                // The keys and values are stored, and all that follows serves only the logits.
                self.tokens.start = tokens.len() - logits.rows(tokens.len());
                if self.tokens.is_empty() || logits == Logits::Chosen(&[]) {
                    return Ok(());
                }
            }
            self.attend(member, index)?;
            let then = products::first_panel(member, &layer.gate);
            self.add_product(member, &layer.attention_output, &self.workspace.input, then)?;
            self.normalize(member, layer.hidden_norm, &[layer.gate, layer.up])?;
            self.expand(member, layer)?;
            let then = match next {
                Some(next) => self.head_panel(next, member.first_of(self.head_units())),
                None => products::first_panel(member, &network.output),
            };
            self.add_product(member, &layer.down, &self.workspace.hidden, then)?;
        }
        self.normalize(member, &network.output_norm, &[network.output])?;
        self.logits(member, if let Logits::Chosen(chosen) = logits { Some(chosen) } else { None })
    }

    fn embed(&self, index: usize, token: Token) {
        let Network { embeddings, embedding_scale, frequencies, shape, .. } = self.network;
        // SAFETY: This unit has the token to itself.
        let (residual, turns) = unsafe {
            (
                self.workspace.residual.write(part(index, shape.width)),
                self.workspace.turns.write(part(index, shape.head)),
            )
        };
        dequantize(embeddings.kind, embeddings.slice(token as usize, 1), residual);
        if *embedding_scale != 1.0 {
            residual.iter_mut().for_each(|value| *value *= embedding_scale);
        }
        let (cosines, sines) = turns.split_at_mut(frequencies.len());
        for ((cosine, sine), frequency) in cosines.iter_mut().zip(sines).zip(frequencies) {
            (*sine, *cosine) = ((self.cache.position() + index) as f32 * frequency).sin_cos();
        }
    }

    /// Makes the residual the input of `readers`.
    fn normalize(
        &mut self,
        member: &mut Member<'_>,
        weights: &[f32],
        readers: &[Matrix<'_>],
    ) -> Result<(), EngineError> {
        let row = &mut self.scratch.row[..weights.len()];
        member.phase(self.tokens.len(), |unit, _| {
            let token = self.tokens.start + unit;
            // SAFETY: No unit writes the residual.
            row.copy_from_slice(unsafe { self.workspace.residual.read(part(token, row.len())) });
            self.kernels.normalize(row, weights, self.network.epsilon);
            // SAFETY: This unit has the token to itself.
            unsafe { self.workspace.input.put(self.kernels, token, 0, row, readers) };
        })
    }
}

/// The range of one of many parts of equal length.
fn part(index: usize, length: usize) -> Range<usize> {
    index * length..(index + 1) * length
}
