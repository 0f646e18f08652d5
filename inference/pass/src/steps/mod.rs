//! One batch of tokens through a network's steps, as a row of phases that a team works through.
//!
//! # Safety
//!
//! Every use of a shared buffer here rests on [`Member::phase`]. Within a phase, units write parts
//! that no other unit uses, and read only buffers that no unit writes.

mod activations;
mod attend;
mod convolve;
mod delta;
mod heads;
mod logits;
mod panels;
mod products;
mod rows;
mod workspace;

use std::ops::Range;

use activations::Form;
use agentlib_core::decode::{EngineError, Token};
pub(crate) use attend::{Attend, DistanceBiases};
pub(crate) use convolve::{Convolution, Convolve, MAX_TAPS};
pub(crate) use delta::{DeltaNet, MAX_DELTA_HEAD};
pub(crate) use heads::{Heads, Projection};
pub(crate) use logits::Logits;
use panels::first_panel;
pub(crate) use products::{Expand, Partner, Project, Target};
pub(crate) use rows::{Rotation, RowStep};
pub(crate) use workspace::{Scratch, Workspace};

use crate::kernels::{Kernels, MAX_HEAD};
use crate::network::{Network, Stage};
use crate::state::{CacheView, RecurrentView};
use crate::team::Member;

/// The weights of a norm that has none.
pub(crate) static ONES: [f32; MAX_HEAD] = [1.0; MAX_HEAD];

pub(crate) enum Step<'a> {
    /// Work on each token by itself.
    Rows(Vec<RowStep<'a>>),
    Heads(Box<Heads<'a>>),
    Attend(Attend),
    Convolve(Convolve<'a>),
    Delta(Box<DeltaNet<'a>>),
    Expand(Expand<'a>),
    Project(Project<'a>),
    Logits(Logits<'a>),
}

/// What a pass is about.
#[derive(Clone, Copy)]
pub(crate) struct Batch<'a> {
    pub(crate) tokens: &'a [Token],
    pub(crate) places: &'a [Place],
    /// The row of each token that has none among the embeddings. It may be empty if no token needs one.
    pub(crate) rows: &'a [&'a [f32]],
    pub(crate) stage: &'a Stage,
    /// Which of the tokens are of one text. Texts do not see each other.
    pub(crate) texts: &'a [Range<usize>],
    /// How many of the last tokens must go through all steps.
    pub(crate) wanted: usize,
    /// Those whose logits are wanted, if not all are.
    pub(crate) chosen: Option<&'a [Token]>,
    pub(crate) cache: &'a CacheView<'a>,
    pub(crate) recurrent: &'a RecurrentView<'a>,
}

/// Where a token is.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    /// In its text.
    pub(crate) position: usize,
    /// In the cache.
    pub(crate) slot: usize,
    /// The slot after the last that it sees.
    pub(crate) horizon: usize,
}

/// One member's way through one pass.
pub(crate) struct Pass<'a> {
    pub(crate) network: &'a Network<'a>,
    pub(crate) kernels: Kernels,
    pub(crate) workspace: &'a Workspace,
    pub(crate) scratch: &'a mut Scratch,
    pub(crate) batch: Batch<'a>,
    /// Those of the batch's tokens that are still needed.
    pub(crate) tokens: Range<usize>,
}

impl Pass<'_> {
    pub(crate) fn run(&mut self, member: &mut Member<'_>) -> Result<(), EngineError> {
        let Network { steps, storing_steps, .. } = self.network;
        let steps = &steps[..self.batch.stage.end];
        for (index, step) in steps.iter().enumerate().skip(self.batch.stage.start) {
            if index == *storing_steps {
                self.tokens.start = self.tokens.end - self.batch.wanted;
                if self.tokens.is_empty() {
                    break;
                }
            }
            // A step leaves its result as the next one reads it, and fetches the weights that come next.
            let later = &steps[index + 1..];
            let form = later.first().map(|step| step.form(&self.batch)).unwrap_or_default();
            let then = later.iter().find_map(|step| step.first_weights(member)).unwrap_or_default();
            match step {
                Step::Rows(steps) => self.for_each_token(member, steps, form),
                Step::Heads(heads) => self.project_heads(member, heads, then),
                Step::Attend(attend) => self.attend(member, attend, form),
                Step::Convolve(convolve) => self.convolve(member, convolve, form, then),
                Step::Delta(net) => self.apply_delta_net(member, net, form, then),
                Step::Expand(expand) => self.expand(member, expand, form, then),
                Step::Project(project) => self.project(member, project, then),
                Step::Logits(logits) => self.logits(member, logits),
            }?;
        }
        Ok(())
    }

    /// A pass over no tokens, which only applies the recurrent layers' log.
    pub(crate) fn settle(&mut self, member: &mut Member<'_>) -> Result<(), EngineError> {
        self.network.steps.iter().try_for_each(|step| match step {
            Step::Convolve(convolve) => self.settle_convolution(member, &convolve.convolution),
            Step::Delta(net) => {
                self.settle_convolution(member, &net.convolution)?;
                member.phase(net.heads.count, |head, _| self.apply_delta_rule(net, head, Form::default()))
            }
            _ => Ok(()),
        })
    }
}

impl<'a> Step<'a> {
    /// In which it reads the result of the step before.
    fn form(&self, batch: &Batch<'_>) -> Form {
        match self {
            Self::Rows(_) | Self::Attend(_) => Form::default(),
            Self::Heads(heads) => Form::of(heads.projections().map(|projection| projection.linear.matrix), batch),
            Self::Convolve(convolve) => Form::of(convolve.matrices, batch),
            Self::Delta(net) => Form::of([net.channels, net.gate].into_iter().chain(net.strength_and_decay), batch),
            Self::Expand(Expand { gate, partner: Partner::Product(up), .. }) => {
                Form::of([gate.matrix, up.matrix], batch)
            }
            Self::Expand(Expand { gate: linear, .. }) | Self::Project(Project { linear, .. }) => {
                Form::of([linear.matrix], batch)
            }
            Self::Logits(logits) => Form::of([logits.matrix].into_iter().chain(logits.ranks), batch),
        }
    }

    /// Those that this member would start it with, if it has any.
    fn first_weights(&self, member: &Member<'_>) -> Option<&'a [u8]> {
        match self {
            Self::Rows(_) | Self::Attend(_) => None,
            Self::Heads(heads) => Some(heads.first_panel(member.first_of(heads.units()))),
            Self::Delta(net) => Some(net.first_panel(member.first_of(net.units()))),
            Self::Convolve(Convolve { matrices: [matrix, ..], .. })
            | Self::Logits(Logits { ranks: Some(matrix), .. } | Logits { matrix, .. }) => {
                Some(first_panel(member, matrix))
            }
            Self::Expand(Expand { gate: linear, .. }) | Self::Project(Project { linear, .. }) => {
                Some(first_panel(member, &linear.matrix))
            }
        }
    }
}

/// The range of one of many parts of equal length.
fn part(index: usize, length: usize) -> Range<usize> {
    index * length..(index + 1) * length
}

fn add(sums: &mut [f32], more: &[f32]) {
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
}

fn multiply(values: &mut [f32], factors: &[f32]) {
    values.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor);
}

fn scale(values: &mut [f32], factor: f32) {
    values.iter_mut().for_each(|value| *value *= factor);
}

/// The sum of `term` over the pairs. Several sums side by side let the compiler use vectors.
fn sum_of(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let ((many_a, rest_a), (many_b, rest_b), mut sums) = (a.as_chunks::<16>(), b.as_chunks::<16>(), [0.0; 16]);
    for (a, b) in many_a.iter().zip(many_b) {
        for lane in 0..16 {
            sums[lane] += term(a[lane], b[lane]);
        }
    }
    sums.into_iter().chain(rest_a.iter().zip(rest_b).map(|(a, b)| term(*a, *b))).sum()
}
