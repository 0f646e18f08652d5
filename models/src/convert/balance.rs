//! Moves size from a matrix's inputs into its columns, in ways that leave the model's function as it is.
//!
//! A few channels of a trained model are many times larger than the rest. Engines round a token's inputs in blocks, so
//! such a channel takes its neighbours' precision, and it multiplies its own weights' errors. Dividing it by a factor
//! where it is made, and multiplying the columns that read it, shares the burden between inputs and weights.

use super::Quant;
use super::measure::{Inputs, Moments};
use super::weights::Weight;
use crate::architectures::Description;
use crate::architectures::tensors::*;

/// The tensors whose rows make an input, and the matrices that read it.
const LINKS: &[(&[Tensor], &[Tensor])] = &[
    (&[MIXER_NORM], &[QUERIES, KEYS, VALUES]),
    (&[VALUES, VALUE_BIAS], &[ATTENDED]),
    (&[HIDDEN_NORM], &[GATE, UP]),
    (&[UP, UP_BIAS], &[DOWN]),
    (&[OUTPUT_NORM], &[OUTPUT]),
];
/// A channel that is quiet on the sample may be loud on another text, so each counts for this share of a usual one.
const LEAST_IMPORTANCE: f64 = 0.05;
/// A channel is massive if it outweighs all others so many times.
const MASSIVE: f64 = 20.0;

/// Gives the `weights` their factors and their columns' importance.
pub(super) fn apply(model: &Description, inputs: &Inputs, quant: Quant, weights: &mut [Weight]) {
    let is_tied = !weights.iter().any(|weight| weight.is(&OUTPUT));
    for weight in weights {
        for (makers, readers) in LINKS {
            let Some(input) = inputs.get(&(makers[0].name, weight.layer)).filter(|input| is_sound(input)) else {
                continue;
            };
            // Several heads of queries attend to one head of values, so they must agree on its factors.
            let attention = weight.layer.and_then(|layer| model.layers[layer].attention());
            let (head, group) = match attention.filter(|_| makers[0].name == VALUES.name) {
                Some(attention) => (attention.head, attention.heads / attention.kv_heads),
                None => (1, 1),
            };
            if is_tied && weight.layer.is_none() {
                // Its columns are the embeddings' too, which nothing could divide, and which all matter there.
                if weight.is(&EMBEDDINGS) {
                    weight.importance = importance(input.squares.clone(), 1.0);
                }
            } else if makers.iter().any(|maker| weight.is(maker)) {
                weight.row_factors = factors(input, head, group, quant).iter().map(|factor| 1.0 / factor).collect();
            } else if readers.iter().any(|reader| weight.is(reader)) {
                let factors = factors(input, head, group, quant);
                weight.column_factors = factors.chunks(head).flat_map(|head| head.repeat(group)).collect();
                let squares = input.squares.iter().zip(&weight.column_factors);
                let squares = squares.map(|(square, factor)| square / f64::from(factor * factor)).collect();
                weight.importance = importance(squares, LEAST_IMPORTANCE);
                let largest = input.squares.iter().copied().fold(0.0, f64::max);
                weight.reads_massive =
                    weight.is(&DOWN) && largest > MASSIVE * (input.squares.iter().sum::<f64>() - largest);
            }
        }
    }
}

/// Broken weights overflow, and those of a branch that was never trained give zeros.
fn is_sound(input: &Moments) -> bool {
    input.fourths.iter().all(|fourth| fourth.is_finite()) && median(&input.squares) > 1e-20
}

/// A root of how many times larger than usual each channel is. So many heads in a `group` share factors.
fn factors(input: &Moments, head: usize, group: usize, quant: Quant) -> Vec<f32> {
    let shared =
        |at: usize| input.fourths[at / head * head * group + at % head..].iter().step_by(head).take(group).sum();
    let fourths: Vec<f64> = (0..input.fourths.len() / group).map(shared).collect();
    // A large column takes the precision of its neighbours in turn, and four bits have little to spare.
    let (power, most) = if quant == Quant::Q8_0 { (0.5, 16.0) } else { (0.35, 4.0) };
    let usual = median(&fourths);
    fourths.iter().map(|fourth| libm::pow(fourth / usual, power / 4.0).clamp(0.5, most) as f32).collect()
}

/// In units of the usual channel's.
fn importance(squares: Vec<f64>, least: f64) -> Vec<f32> {
    let usual = median(&squares);
    squares.iter().map(|square| (square / usual + least).min(1e6) as f32).collect()
}

fn median(values: &[f64]) -> f64 {
    let mut values = values.to_vec();
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}
