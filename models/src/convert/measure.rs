//! A plain forward pass over the sample, which finds how large each matrix's inputs are.
//!
//! It reads the source a few rows at a time. Its arithmetic has one order and no fused operations, so every device
//! gets the same bits.

use std::collections::HashMap;

use super::product::{products, transposed};
use super::threads::Threads;
use super::weights::Weight;
use super::{Progress, fit};
use crate::ModelsError;
use crate::architectures::tensors::*;
use crate::architectures::{Attention, Description, Pairing, Rope};

/// The tensors of a model that this pass follows.
const KNOWN: &[&[Tensor]] = &[
    &[EMBEDDINGS, OUTPUT_NORM, OUTPUT],
    &[MIXER_NORM, QUERIES, KEYS, VALUES, ATTENDED, QUERY_NORM, KEY_NORM, HIDDEN_NORM, GATE, UP, DOWN],
    &[QUERY_BIAS, KEY_BIAS, VALUE_BIAS, ATTENDED_BIAS, GATE_BIAS, UP_BIAS, DOWN_BIAS],
];
/// The tokens that a thread takes at once, whose sums stay in its cache.
const SHARE_TOKENS: usize = 16;

/// For each channel of an input, its means over the sample.
pub(super) struct Moments {
    pub(super) squares: Vec<f64>,
    /// Fourth powers, in which rare large values show.
    pub(super) fourths: Vec<f64>,
}

/// The input that each of these tensors makes for the matrices after it: a norm, [`VALUES`] or [`UP`], and its layer.
pub(super) type Inputs = HashMap<(&'static str, Option<usize>), Moments>;

/// Whether these are the weights of a Llama or one of its like.
pub(super) fn follows(weights: &[Weight]) -> bool {
    weights.iter().all(|weight| KNOWN.iter().copied().flatten().any(|known| weight.is(known)))
}

/// The most bytes that measuring holds.
pub(super) fn memory(model: &Description, passages: &[Vec<usize>]) -> usize {
    let tokens: usize = passages.iter().map(Vec::len).sum();
    let attention = |attention: Attention| 2 * (attention.queries() + attention.keys());
    let widths = model.layers.iter().map(|layer| layer.hidden.max(layer.attention().map_or(0, attention)));
    tokens * (2 * model.width + widths.max().unwrap_or(0)) * size_of::<f32>()
}

pub(super) fn inputs(
    model: &Description,
    weights: &[Weight],
    passages: &[Vec<usize>],
    threads: Threads,
    progress: &Progress,
) -> Result<Inputs, ModelsError> {
    let positions = passages.iter().flat_map(|passage| 0..passage.len()).collect();
    let mut pass = Pass { model, weights, threads, progress, positions, layer: None, inputs: Inputs::new() };
    let mut residual = pass.embed(&passages.concat())?;
    for (index, layer) in model.layers.iter().enumerate() {
        pass.layer = Some(index);
        if let Some(attention) = layer.attention() {
            pass.attend(attention, &mut residual)?;
        }
        pass.feed_forward(&mut residual)?;
    }
    pass.layer = None;
    pass.normed(OUTPUT_NORM, &residual)?;
    Ok(pass.inputs)
}

struct Pass<'a> {
    model: &'a Description,
    weights: &'a [Weight],
    threads: Threads,
    progress: &'a Progress<'a>,
    /// Each token's place in its passage.
    positions: Vec<usize>,
    layer: Option<usize>,
    inputs: Inputs,
}

impl Pass<'_> {
    fn embed(&self, tokens: &[usize]) -> Result<Vec<f32>, ModelsError> {
        let (width, mut first) = (self.model.width, 0);
        let mut residual = vec![0.0; tokens.len() * width];
        self.read(EMBEDDINGS, |rows| {
            for (token, values) in tokens.iter().zip(residual.chunks_mut(width)) {
                let row = token.checked_sub(first).and_then(|index| rows.chunks(width).nth(index)).unwrap_or_default();
                values.iter_mut().zip(row).for_each(|(value, weight)| *value = weight * self.model.scales.embeddings);
            }
            first += rows.len() / width;
        })?;
        Ok(residual)
    }

    fn attend(&mut self, attention: Attention, residual: &mut [f32]) -> Result<(), ModelsError> {
        let normed = self.normed(MIXER_NORM, residual)?;
        let mut queries = self.product(QUERIES, QUERY_BIAS, &normed)?;
        let mut keys = self.product(KEYS, KEY_BIAS, &normed)?;
        let values = self.product(VALUES, VALUE_BIAS, &normed)?;
        for (heads, norm) in [(&mut queries, QUERY_NORM), (&mut keys, KEY_NORM)] {
            self.normalize(norm, heads)?;
            if let Some(rope) = attention.rope {
                self.rotate(rope, attention.head, heads);
            }
        }
        let (size, group) = (attention.head, attention.heads / attention.kv_heads);
        let mut attended = vec![0.0; queries.len()];
        let tokens = attended.chunks_mut(attention.queries()).zip(queries.chunks(attention.queries()));
        self.threads.for_each(tokens.enumerate(), |(token, (attended, queries))| {
            for (head, (attended, query)) in attended.chunks_mut(size).zip(queries.chunks(size)).enumerate() {
                let seen =
                    (token - self.positions[token]..=token).map(|at| at * attention.keys() + head / group * size);
                let score =
                    |at: usize| query.iter().zip(&keys[at..]).map(|(a, b)| a * b).sum::<f32>() * attention.scale;
                let mut shares: Vec<f32> = seen.clone().map(score).collect();
                let most = shares.iter().copied().fold(f32::MIN, f32::max);
                shares.iter_mut().for_each(|share| *share = libm::expf(*share - most));
                let each = fit::inverse(shares.iter().sum());
                for (share, at) in shares.iter().zip(seen) {
                    attended.iter_mut().zip(&values[at..]).for_each(|(sum, value)| *sum += share * each * value);
                }
            }
        });
        self.note(VALUES, &attended);
        self.add_product(ATTENDED, ATTENDED_BIAS, &attended, residual)
    }

    fn feed_forward(&mut self, residual: &mut [f32]) -> Result<(), ModelsError> {
        let normed = self.normed(HIDDEN_NORM, residual)?;
        let mut hidden = self.product(GATE, GATE_BIAS, &normed)?;
        self.multiply(UP, UP_BIAS, &normed, &mut hidden, &|gate, up| gate / (1.0 + libm::expf(-gate)) * up)?;
        self.note(UP, &hidden);
        self.add_product(DOWN, DOWN_BIAS, &hidden, residual)
    }

    fn normed(&mut self, norm: Tensor, residual: &[f32]) -> Result<Vec<f32>, ModelsError> {
        let mut normed = residual.to_vec();
        self.normalize(norm, &mut normed)?;
        self.note(norm, &normed);
        Ok(normed)
    }

    /// Does nothing if the model lacks that norm.
    fn normalize(&self, norm: Tensor, values: &mut [f32]) -> Result<(), ModelsError> {
        let weights = self.vector(norm)?;
        for row in values.chunks_mut(weights.len().max(1)).take_while(|_| !weights.is_empty()) {
            let mean = row.iter().map(|value| value * value).sum::<f32>() / row.len() as f32;
            let factor = fit::inverse((mean + self.model.epsilon).sqrt());
            row.iter_mut().zip(&weights).for_each(|(value, weight)| *value *= factor * weight);
        }
        Ok(())
    }

    /// The passages are too short for a scaling of long wavelengths to matter.
    fn rotate(&self, rope: Rope, head: usize, values: &mut [f32]) {
        let (pairs, width) = (rope.rotated / 2, values.len() / self.positions.len());
        for pair in 0..pairs {
            let frequency = libm::pow(rope.base, -(pair as f64) / pairs as f64) / rope.stretch;
            let (a, b) =
                if rope.pairing == Pairing::Adjacent { (2 * pair, 2 * pair + 1) } else { (pair, pair + pairs) };
            for (token, position) in values.chunks_mut(width).zip(&self.positions) {
                let (sin, cos) = libm::sincosf((frequency * *position as f64) as f32);
                for head in token.chunks_mut(head) {
                    (head[a], head[b]) = (head[a] * cos - head[b] * sin, head[a] * sin + head[b] * cos);
                }
            }
        }
    }

    fn note(&mut self, maker: Tensor, input: &[f32]) {
        let (width, share) = (input.len() / self.positions.len(), 1.0 / self.positions.len() as f64);
        let (mut squares, mut fourths) = (vec![0.0; width], vec![0.0; width]);
        for token in input.chunks(width) {
            for ((value, squares), fourths) in token.iter().zip(&mut squares).zip(&mut fourths) {
                let square = f64::from(*value) * f64::from(*value);
                *squares += square * share;
                *fourths += square * square * share;
            }
        }
        self.inputs.insert((maker.name, self.layer), Moments { squares, fourths });
    }

    fn product(&self, matrix: Tensor, bias: Tensor, input: &[f32]) -> Result<Vec<f32>, ModelsError> {
        let mut output = vec![0.0; self.positions.len() * self.weight(matrix).map_or(0, Weight::rows)];
        self.multiply(matrix, bias, input, &mut output, &|_, product| product)?;
        Ok(output)
    }

    fn add_product(&self, matrix: Tensor, bias: Tensor, input: &[f32], sums: &mut [f32]) -> Result<(), ModelsError> {
        let scale = self.model.scales.branches;
        self.multiply(matrix, bias, input, sums, &|sum, product| sum + product * scale)
    }

    /// Each value of `output` becomes `combine` of itself and its product.
    fn multiply(
        &self,
        matrix: Tensor,
        bias: Tensor,
        input: &[f32],
        output: &mut [f32],
        combine: &(dyn Fn(f32, f32) -> f32 + Sync),
    ) -> Result<(), ModelsError> {
        let (width, height) = (input.len() / self.positions.len(), output.len() / self.positions.len());
        let (bias, mut done) = (self.vector(bias)?, 0);
        self.read(matrix, |rows| {
            let (columns, count) = (transposed(rows, width), rows.len() / width);
            let shares = input.chunks(SHARE_TOKENS * width).zip(output.chunks_mut(SHARE_TOKENS * height));
            self.threads.for_each(shares, |(input, output)| {
                for (sums, output) in
                    products(&columns, count, input, width).chunks(count).zip(output.chunks_mut(height))
                {
                    for (row, sum) in (done..).zip(sums) {
                        output[row] = combine(output[row], sum + bias.get(row).unwrap_or(&0.0));
                    }
                }
            });
            done += count;
        })
    }

    /// Empty if the model lacks it.
    fn vector(&self, tensor: Tensor) -> Result<Vec<f32>, ModelsError> {
        let mut vector = Vec::new();
        self.read(tensor, |values| vector.extend_from_slice(values))?;
        Ok(vector)
    }

    fn read(&self, tensor: Tensor, mut take: impl FnMut(&[f32])) -> Result<(), ModelsError> {
        self.weight(tensor).map_or(Ok(()), |weight| {
            weight.read_chunks(self.progress, |rows| {
                take(rows);
                Ok(())
            })
        })
    }

    fn weight(&self, tensor: Tensor) -> Option<&Weight> {
        self.weights.iter().find(|weight| weight.layer == self.layer && weight.is(&tensor))
    }
}
