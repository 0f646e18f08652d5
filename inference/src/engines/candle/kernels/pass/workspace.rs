//! The memory of a pass.

use std::ops::Range;

use agentlib_core::decode::{EngineError, MAX_LOGIT_ROWS};

use super::super::attention::{MAX_QUERIES, Rows, SPAN, Weights};
use super::super::buffer::Buffer;
use super::super::input::InputBlock;
use super::super::{Kernels, PANEL};
use super::MAX_BATCH;
use crate::engines::candle::network::{Matrix, Network, Shape};

/// What the members share. Most have a row for each token.
pub(super) struct Workspace {
    pub(super) residual: Buffer<f32>,
    /// RoPE's cosines and sines.
    pub(super) turns: Buffer<f32>,
    pub(super) input: Activations,
    pub(super) hidden: Activations,
    pub(super) queries: Buffer<f32>,
    /// Attention's results, with a slot for each token, or for each token and span.
    pub(super) attended: Buffer<f32>,
    pub(super) attended_weights: Buffer<Weights>,
    pub(super) slots: usize,
    pub(super) logits: Buffer<f32>,
}

/// The input of products, in whichever forms their weights need.
pub(super) struct Activations {
    floats: Buffer<f32>,
    blocks: Buffer<InputBlock>,
}

/// What each member has for itself.
pub(super) struct Scratch {
    pub(super) row: Vec<f32>,
    /// The outputs of as many panels as a unit has, each for a whole batch.
    pub(super) tiles: Vec<[f32; PANEL]>,
    /// For rows that do not make a panel where they lie. As floats, to be aligned for any type.
    pub(super) gathered: Buffer<f32>,
    /// Queries, scores and outputs.
    pub(super) attention: Box<[Rows; 3]>,
}

impl Workspace {
    pub(super) fn new(network: &Network<'_>, context: usize) -> Result<Self, EngineError> {
        let Shape { width, hidden, heads, head, .. } = network.shape;
        let slots = MAX_BATCH.max(context.div_ceil(SPAN));
        Ok(Self {
            residual: Buffer::new(MAX_BATCH, width)?,
            turns: Buffer::new(MAX_BATCH, head)?,
            input: Activations::new(width.max(heads * head))?,
            hidden: Activations::new(hidden)?,
            queries: Buffer::new(MAX_BATCH, heads * head)?,
            attended: Buffer::new(slots, heads * head)?,
            attended_weights: Buffer::new(slots, heads)?,
            slots,
            logits: Buffer::new(MAX_LOGIT_ROWS, network.output.rows)?,
        })
    }
}

impl Activations {
    fn new(width: usize) -> Result<Self, EngineError> {
        Ok(Self { floats: Buffer::new(MAX_BATCH, width)?, blocks: Buffer::new(MAX_BATCH, width / 32)? })
    }

    /// Sets a token's values from `first` on, which is the start of a block, for `readers`.
    ///
    /// # Safety
    ///
    /// No one else may use those values meanwhile.
    pub(super) unsafe fn put(
        &self,
        kernels: Kernels,
        token: usize,
        first: usize,
        values: &[f32],
        readers: &[Matrix<'_>],
    ) {
        let start = token * readers[0].width + first;
        if readers.iter().any(|reader| reader.kind.block_values == 1) {
            self.floats.write(start..start + values.len()).copy_from_slice(values);
        }
        if readers.iter().any(|reader| reader.kind.block_values > 1) {
            kernels.quantize(values, self.blocks.write(start / 32..(start + values.len()) / 32));
        }
    }

    /// # Safety
    ///
    /// No one may put values while the slices live.
    pub(super) unsafe fn get(&self, tokens: &Range<usize>, width: usize) -> (&[f32], &[InputBlock]) {
        let blocks = width / 32;
        (
            self.floats.read(tokens.start * width..tokens.end * width),
            self.blocks.read(tokens.start * blocks..tokens.end * blocks),
        )
    }
}

impl Scratch {
    pub(super) fn new(network: &Network<'_>) -> Result<Self, EngineError> {
        let Shape { width, hidden, heads, head, .. } = network.shape;
        Ok(Self {
            row: vec![0.0; width.max(heads * head)],
            tiles: vec![[0.0; PANEL]; MAX_BATCH * head.div_ceil(PANEL).max(2)],
            gathered: Buffer::new(PANEL, width.max(hidden).max(heads * head))?,
            attention: Box::new([Rows([[0.0; SPAN]; MAX_QUERIES]); 3]),
        })
    }
}
