//! A model as a list of steps, and the words in which an architecture's file writes that list.
//!
//! A layer reads the residual through [`normalize`](Network::normalize) or [`read`](Network::read), works
//! on it in one step such as [`attend`](Network::attend), and joins the result through [`add`](Network::add).

use std::ops::Range;

use agentlib_models::architectures::tensors::{EMBEDDINGS, OUTPUT, ROPE_DIVISORS, STACK};
use agentlib_models::architectures::{Attention, Description, Layer, Mixer, Rope};
use agentlib_models::gguf::Gguf;

use crate::kernels::{Activation, HEAD_STEP, MAX_HEAD, PANEL, stored_width};
use crate::state::{Parts, Size};
use crate::steps::{
    Attend, Convolution, Convolve, DeltaNet, DistanceBiases, Expand, Heads, Logits, MAX_DELTA_HEAD, MAX_TAPS, Partner,
    Project, Projection, Rotation, RowStep, Step, Target,
};
use crate::weights::{Linear, Matrix, Weights};

pub(crate) struct Network<'a> {
    pub(crate) model: &'a Description,
    pub(crate) outer: Weights<'a>,
    /// What the norms add before they divide.
    pub(crate) epsilon: f32,
    pub(crate) steps: Vec<Step<'a>>,
    /// The steps after so many store nothing, and serve only the tokens whose logits are wanted.
    pub(crate) storing_steps: usize,
    /// Each way in which some layer applies RoPE.
    pub(crate) rotations: Vec<Rotation>,
    pub(crate) distance_biases: Option<DistanceBiases>,
    /// Whether keys and values are bytes.
    pub(crate) small_cache: bool,
    /// The room for the keys and values of one token, over all layers, in halves.
    pub(crate) cached_values: usize,
    pub(crate) recurrent: Size,
    /// For each layer so far, where its keys and values start among a token's.
    caches: Vec<usize>,
    /// The first step of the stage that is being written.
    stage_start: usize,
}

/// Steps that one pass goes through. A model with a tower has several, and any other has one.
pub(crate) type Stage = Range<usize>;

/// A layer's tensors and settings.
#[derive(Clone, Copy)]
pub(crate) struct LayerOf<'a> {
    pub(crate) index: usize,
    pub(crate) mixer: Mixer,
    pub(crate) weights: Weights<'a>,
}

impl LayerOf<'_> {
    pub(crate) fn attention(&self) -> Result<Attention, String> {
        match self.mixer {
            Mixer::Attention(it) if it.head <= MAX_HEAD && it.head.is_multiple_of(HEAD_STEP) => Ok(it),
            Mixer::Attention(it) => Err(format!("heads of {} values", it.head)),
            _ => Err("attention in a layer without heads".into()),
        }
    }
}

impl<'a> Network<'a> {
    pub(crate) fn new(gguf: &'a Gguf, packed: Option<&'a Gguf>, model: &'a Description, small_cache: bool) -> Self {
        Self {
            model,
            outer: Weights { gguf, packed, stack: STACK, layer: None },
            epsilon: model.epsilon,
            steps: Vec::new(),
            storing_steps: 0,
            rotations: Vec::new(),
            distance_biases: None,
            small_cache,
            cached_values: 0,
            recurrent: Size::default(),
            caches: vec![0; model.layers.len()],
            stage_start: 0,
        }
    }

    pub(crate) fn layers(&self) -> impl Iterator<Item = LayerOf<'a>> + use<'a> {
        let outer = self.outer;
        let of = move |(index, layer): (usize, &Layer)| LayerOf {
            index,
            mixer: layer.mixer,
            weights: Weights { layer: Some(index), ..outer },
        };
        self.model.layers.iter().enumerate().map(of)
    }

    /// The steps since the last stage ended.
    pub(crate) fn end_stage(&mut self) -> Stage {
        std::mem::replace(&mut self.stage_start, self.steps.len())..self.steps.len()
    }

    /// Starts the residual with each token's embedding, times `scale`.
    pub(crate) fn embed(&mut self, scale: f32) -> Result<(), String> {
        self.for_each_token(RowStep::Embed(self.outer.matrix(EMBEDDINGS)?));
        self.scale(scale);
        Ok(())
    }

    /// Multiplies the residual.
    pub(crate) fn scale(&mut self, factor: f32) {
        if factor != 1.0 {
            self.for_each_token(RowStep::Scale(factor));
        }
    }

    /// The next step reads the residual after an RMS norm.
    pub(crate) fn normalize(&mut self, weights: &'a [f32]) {
        self.for_each_token(RowStep::Read(Some(weights)));
    }

    /// The next step reads the residual as it is.
    pub(crate) fn read(&mut self) {
        self.for_each_token(RowStep::Read(None));
    }

    /// Neighbours of this kind share a phase.
    pub(crate) fn for_each_token(&mut self, step: RowStep<'a>) {
        match self.steps[self.stage_start..].last_mut() {
            Some(Step::Rows(steps)) => steps.push(step),
            _ => self.steps.push(Step::Rows(vec![step])),
        }
    }

    /// `own` are the keys and the values, unless the layer reads another's.
    pub(crate) fn attend(
        &mut self,
        layer: LayerOf<'a>,
        queries: Projection<'a>,
        gates: Option<Projection<'a>>,
        own: Option<[Projection<'a>; 2]>,
    ) -> Result<(), String> {
        let attention = layer.attention()?;
        let cache = match attention.shares {
            Some(source) => self.caches[source],
            // An encoder is done with a layer's keys and values before the next layer has any.
            None if self.model.pooling.is_some() => 0,
            None => self.cached_values,
        };
        let end = cache + 2 * attention.kv_heads * stored_width(attention.head, self.small_cache);
        (self.caches[layer.index], self.cached_values) = (cache, self.cached_values.max(end));
        let rotation = attention.rope.map(|rope| self.rotation(rope, attention)).transpose()?;
        self.steps.push(Step::Heads(Box::new(Heads { attention, queries, gates, own, rotation, cache })));
        if own.is_some() {
            self.storing_steps = self.steps.len();
        }
        self.steps.push(Step::Attend(Attend { attention, cache, is_gated: gates.is_some(), all: None }));
        Ok(())
    }

    /// Room for one layer's keys and values. It gives where they start among a token's.
    pub(crate) fn reserve(&mut self, attention: Attention) -> usize {
        let start = self.cached_values;
        self.cached_values += 2 * attention.keys();
        start
    }

    /// Only stores keys and values, for [`attend_to_all`](Self::attend_to_all) in a later stage.
    pub(crate) fn store(&mut self, attention: Attention, own: [Projection<'a>; 2], cache: usize) {
        let attention = Attention { heads: 0, ..attention };
        self.steps.push(Step::Heads(Box::new(Heads {
            attention,
            queries: own[0],
            gates: None,
            own: Some(own),
            rotation: None,
            cache,
        })));
    }

    /// Attention to the first so many `places` of what is stored at `cache`, wherever the token is.
    pub(crate) fn attend_to_all(&mut self, attention: Attention, queries: Projection<'a>, cache: usize, places: usize) {
        self.steps.push(Step::Heads(Box::new(Heads {
            attention,
            queries,
            gates: None,
            own: None,
            rotation: None,
            cache,
        })));
        self.steps.push(Step::Attend(Attend { attention, cache, is_gated: false, all: Some(places) }));
    }

    /// A convolution over the product of two of `matrices`, times that of the one between them.
    pub(crate) fn convolve(&mut self, matrices: [Matrix<'a>; 3], kernel: &'a [f32]) -> Result<(), String> {
        let convolution = self.convolution(kernel, matrices[0].rows)?;
        self.push_storing(Step::Convolve(Convolve { matrices, convolution }));
        Ok(())
    }

    /// Room for the last inputs of each of so many channels.
    pub(crate) fn convolution(&mut self, kernel: &'a [f32], channels: usize) -> Result<Convolution<'a>, String> {
        let taps = kernel.len() / channels;
        if taps > MAX_TAPS {
            return Err(format!("a convolution of {taps} taps"));
        }
        let panels = self.recurrent.add(channels.div_ceil(PANEL), Size { state: (taps - 1) * PANEL, entry: PANEL });
        Ok(Convolution { kernel, taps, panels })
    }

    /// Room for so many square matrices.
    pub(crate) fn matrices(&mut self, heads: usize, head: usize) -> Result<Parts, String> {
        if head > MAX_DELTA_HEAD || !head.is_multiple_of(PANEL) {
            return Err(format!("a delta net with heads of {head} values"));
        }
        Ok(self.recurrent.add(heads, DeltaNet::size_of_head(head)))
    }

    pub(crate) fn apply_delta_rule(&mut self, net: DeltaNet<'a>) {
        self.push_storing(Step::Delta(Box::new(net)));
    }

    /// The first half of a feed-forward network: the activation of `gate`'s product, times `partner`.
    pub(crate) fn expand(&mut self, activation: Activation, gate: impl Into<Linear<'a>>, partner: Partner<'a>) {
        self.steps.push(Step::Expand(Expand { activation, gate: gate.into(), partner }));
    }

    /// Adds to the residual a product with what the last step gave.
    pub(crate) fn add(&mut self, linear: impl Into<Linear<'a>>) {
        self.project(linear, Target::Residual);
    }

    pub(crate) fn project(&mut self, linear: impl Into<Linear<'a>>, target: Target) {
        self.steps.push(Step::Project(Project { linear: linear.into(), target }));
    }

    /// As [`add`](Self::add), with an RMS norm on the product.
    pub(crate) fn add_normalized(&mut self, matrix: Matrix<'a>, weights: &'a [f32]) {
        self.project(matrix, Target::Branch);
        self.for_each_token(RowStep::AddBranch(weights));
    }

    /// Ends a model that generates.
    pub(crate) fn logits(&mut self, norm: &'a [f32]) -> Result<(), String> {
        self.normalize(norm);
        self.output()
    }

    /// The output layer, on what the last step has read.
    pub(crate) fn output(&mut self) -> Result<(), String> {
        let matrix = self.outer.matrix(if self.outer.has(OUTPUT) { OUTPUT } else { EMBEDDINGS })?;
        let (ranks, scale, cap) = (self.outer.ranks(), self.model.scales.logits, self.model.logit_cap);
        self.steps.push(Step::Logits(Logits { matrix, ranks, scale, cap }));
        Ok(())
    }

    /// How many cosines and sines a token has.
    pub(crate) fn turns(&self) -> usize {
        self.rotations.last().map_or(0, |last| last.turns().end)
    }

    fn push_storing(&mut self, step: Step<'a>) {
        self.steps.push(step);
        self.storing_steps = self.steps.len();
    }

    fn rotation(&mut self, rope: Rope, attention: Attention) -> Result<usize, String> {
        let divisors = self.outer.optional(ROPE_DIVISORS)?.filter(|_| attention.window.is_none());
        let frequency = |pair: usize| {
            let divisor = rope.stretch * divisors.map_or(1.0, |divisors| f64::from(divisors[pair]));
            (rope.base.powf(-2.0 * pair as f64 / rope.rotated as f64) / divisor) as f32
        };
        let key = (rope, divisors.is_some());
        Ok(self.rotations.iter().position(|known| known.key == key).unwrap_or_else(|| {
            let frequencies = (0..rope.rotated / 2).map(frequency).collect();
            self.rotations.push(Rotation { key, frequencies, start: self.turns() });
            self.rotations.len() - 1
        }))
    }
}
