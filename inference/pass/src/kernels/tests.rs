//! Every set of kernels that this CPU has, against plain arithmetic on the reference's values.

use std::ops::Range;

use agentlib_models::gguf::dequantize;
use agentlib_models::synthetic::random_row;
use fastrand::Rng;

use super::*;

/// Values of very different sizes, with a block of zeros now and then.
fn random_values(random: &mut Rng, count: usize) -> Vec<f32> {
    let sizes: Vec<_> = (0..count.div_ceil(32)).map(|_| [0.0, 1e-3, 1.0, 1.0, 50.0][random.usize(..5)]).collect();
    (0..count).map(|at| (random.f32() - 0.5) * sizes[at / 32]).collect()
}

fn quantized(kernels: Kernels, values: &[f32]) -> Vec<InputBlock> {
    let mut blocks = vec![InputBlock::default(); values.len() / 32];
    kernels.quantize(values, &mut blocks);
    blocks
}

fn product(kernels: Kernels, kind: TensorType, weights: &[u8], width: usize, floats: &[f32]) -> Vec<[f32; PANEL]> {
    let mut aligned = vec![0_u32; weights.len().div_ceil(4)];
    bytemuck::cast_slice_mut(&mut aligned)[..weights.len()].copy_from_slice(weights);
    let (weights, blocks) = (&bytemuck::cast_slice(&aligned)[..weights.len()], &quantized(kernels, floats));
    let mut output = vec![[f32::NAN; PANEL]; floats.len() / width];
    kernels.multiply(kind, Product { weights, width, floats, blocks, output: &mut output, ahead: weights });
    output
}

fn check_product(kernels: Kernels, kind: TensorType, weights: &[u8], width: usize, floats: &[f32]) {
    let context = format!("{} {} width {width} tokens {}", kernels.name(), kind.name, floats.len() / width);
    let output = product(kernels, kind, weights, width, floats);
    let rounded = quantized(kernels, floats)
        .into_iter()
        .flat_map(|block| block.quants.map(|quant| f32::from(quant) * block.scale));
    let inputs: Vec<f32> = if kind.block_values == 1 { floats.into() } else { rounded.collect() };
    let mut values = vec![0.0; width];
    for (index, row) in weights.chunks(weights.len() / PANEL).enumerate() {
        dequantize(kind, row, &mut values);
        for (input, output) in inputs.chunks(width).zip(&output) {
            let terms = || values.iter().zip(input).map(|(a, b)| f64::from(*a) * f64::from(*b));
            let (exact, size) = (terms().sum::<f64>(), terms().map(f64::abs).sum::<f64>());
            assert!(
                (f64::from(output[index]) - exact).abs() <= 4e-6 * size,
                "{context}: {} is not {exact}",
                output[index]
            );
        }
    }
    let last = product(kernels, kind, weights, width, &floats[floats.len() - width..]);
    assert_eq!(last[0], output[output.len() - 1], "{context}: the batch changed a token's result");
}

#[test]
fn the_expected_sets_are_found() {
    let names: Vec<_> = Kernels::available().map(Kernels::name).collect();
    assert_eq!(names.last(), Some(&"plain"));
    if let Ok(expected) = std::env::var("AGENTLIB_EXPECT_KERNELS") {
        assert_eq!(names[0], expected);
    }
}

#[test]
fn products_equal_the_references_for_every_type_and_size() {
    for (kernels, kind) in Kernels::available().flat_map(|kernels| TYPES.map(|kind| (kernels, kind))) {
        let mut random = Rng::with_seed(kind.id.into());
        for tokens in [1, 2, 3, 4, 5, 6, 7, 8, 11, 13, 16, 19] {
            let width = kind.block_values * random.usize(1..=if tokens < 6 { 1300 } else { 800 } / kind.block_values);
            let weights: Vec<_> = (0..PANEL).flat_map(|_| random_row(kind, width, &mut random)).collect();
            check_product(kernels, kind, &weights, width, &random_values(&mut random, tokens * width));
        }
    }
}

#[test]
fn the_largest_quants_overflow_nothing() {
    for (kernels, kind) in Kernels::available().flat_map(|kernels| TYPES[3..].iter().map(move |kind| (kernels, *kind)))
    {
        for (byte, input, tokens) in
            [(0xff, 1.0, 1), (0xff, -1.0, 3), (0x80, -1.0, 1), (0x80, 1.0, 3), (0x7f, 1.0, 2), (0, 1.0, 2)]
        {
            let mut weights = vec![byte; kind.size_of(&[256, PANEL]).unwrap()];
            for block in weights.chunks_mut(kind.block_bytes) {
                let scales = match kind {
                    TensorType::Q6_K => &mut block[208..],
                    TensorType::Q3_K => &mut block[108..],
                    TensorType::Q2_K => &mut block[80..],
                    TensorType::Q4_1 | TensorType::Q5_1 | TensorType::Q4_K | TensorType::Q5_K => &mut block[..4],
                    _ => &mut block[..2],
                };
                scales.chunks_mut(2).for_each(|scale| scale.copy_from_slice(&[0xff, 0x3b]));
            }
            check_product(kernels, kind, &weights, 256, &vec![input; 256 * tokens]);
        }
    }
}

#[test]
fn activations_are_rounded_to_the_nearest_level_and_a_nan_is_kept() {
    for kernels in Kernels::available() {
        let mut values = random_values(&mut Rng::with_seed(1), 32 * 40);
        for (block, values) in quantized(kernels, &values).iter().zip(values.chunks(32)) {
            let largest = values.iter().fold(0.0, |largest: f32, value| largest.max(value.abs()));
            for (quant, value) in block.quants.iter().zip(values) {
                assert!(
                    (f32::from(*quant) * block.scale - value).abs() <= largest / 127.0 * 0.501,
                    "{}",
                    kernels.name()
                );
            }
        }
        for at in [0, 31] {
            values[..32].fill(1.0);
            values[at] = f32::NAN;
            assert!(quantized(kernels, &values)[0].scale.is_nan());
        }
    }
}

type Definition = fn(f64) -> f64;

fn assert_close(kernels: Kernels, found: &[f32], exact: impl IntoIterator<Item = f64>, tolerance: f64) {
    let exact: Vec<_> = exact.into_iter().collect();
    assert_eq!(found.len(), exact.len());
    for (found, exact) in found.iter().zip(exact) {
        assert!(
            (f64::from(*found) - exact).abs() <= tolerance * exact.abs().max(1.0),
            "{}: {found} is not {exact}",
            kernels.name()
        );
    }
}

#[test]
fn the_steps_between_products_equal_their_definitions() {
    let wide = |values: &[f32]| values.iter().map(|value| f64::from(*value)).collect::<Vec<_>>();
    for (kernels, seed) in Kernels::available().flat_map(|kernels| (0..20).map(move |seed| (kernels, seed))) {
        let random = &mut Rng::with_seed(seed);
        let length = random.usize(1..300);
        let (mut values, weights) = (random_values(random, length), random_values(random, length));
        let (before, mean) =
            (wide(&values), wide(&values).iter().map(|value| value * value).sum::<f64>() / length as f64);
        kernels.normalize(&mut values, &weights, 1e-5);
        assert_close(
            kernels,
            &values,
            before.iter().zip(wide(&weights)).map(|(a, b)| a * b / (mean + 1e-5).sqrt()),
            1e-5,
        );

        let mut inputs = random_values(random, 3 * PANEL);
        inputs[..3].copy_from_slice(&[-1e4, 1e4, -2.5]);
        let definitions: [(_, Definition); 4] = [
            (Activation::Silu, |x| x / (1.0 + (-x).exp())),
            (Activation::Gelu, |x| {
                x / 2.0 * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh())
            }),
            (Activation::Sigmoid, |x| 1.0 / (1.0 + (-x).exp())),
            (Activation::Cap(3.0), |x| 3.0 * (x / 3.0).tanh()),
        ];
        for (activation, exact) in definitions {
            let (mut values, mut spoiled) = (inputs.clone(), [f32::NAN; PANEL]);
            kernels.activate(activation, &mut values);
            assert_close(kernels, &values, wide(&inputs).into_iter().map(exact), 1e-5);
            kernels.activate(activation, &mut spoiled);
            assert!(spoiled[0].is_nan(), "{activation:?}");
        }

        let head = HEAD_STEP * random.usize(1..=MAX_HEAD / HEAD_STEP);
        let (values, mut halves) = (random_values(random, head), vec![f16::NAN; head]);
        kernels.narrow(&values, &mut halves);
        assert!(halves.iter().zip(&values).all(|(half, value)| *half == f16::from_f32(*value)));

        // A quarter turn takes (a, b) to (-b, a).
        let turns = [vec![0.0; head / 2], vec![1.0; head / 2]].concat();
        for (pairing, distance) in [(Pairing::Adjacent, 1), (Pairing::Halves, head / 2)] {
            let mut turned = values.clone();
            kernels.rotate(&mut turned, &turns, pairing);
            let partner = |at: usize| {
                if (at / distance).is_multiple_of(2) { -values[at + distance] } else { values[at - distance] }
            };
            assert_close(kernels, &turned, (0..head).map(|at| partner(at).into()), 0.0);
        }
    }
}

#[test]
fn attention_over_merged_spans_equals_a_plain_softmax_and_ignores_positions_that_are_stale_or_before_the_window() {
    let cases = |kernels: Kernels| {
        (1..=kernels.0.queries).flat_map(move |count| [false, true].map(|is_extreme| (kernels, count, is_extreme)))
    };
    for (kernels, count, is_extreme) in Kernels::available().flat_map(cases) {
        let has_halves = ["dotprod", "i8mm"].contains(&kernels.name());
        let random = &mut Rng::with_seed(count as u64);
        let head = [16, 48, 64, 80, 128, 256, 512][count % 7];
        let mut visible: Vec<_> = (0..count).map(|_| random.usize(1..=SPAN)).collect();
        visible.sort_unstable();
        let length = SPAN + visible[count - 1];
        let mut halves = || (0..length * head).map(|_| f16::from_f32(random.f32() * 4.0 - 2.0)).collect::<Vec<_>>();
        let (mut keys, mut values) = (halves(), halves());
        // Halves could not tell such scores apart, and could not hold such sums.
        if is_extreme && count % 2 == 1 {
            keys.chunks_mut(head).for_each(|key| key[0] = f16::from_f32(200.0));
        } else if is_extreme {
            values.chunks_mut(head).for_each(|value| value[0] = f16::from_f32(60_000.0));
        }
        let tolerance = match (is_extreme, has_halves) {
            (true, _) => 5e-4,
            (false, true) => 2e-2,
            (false, false) => 2e-5,
        };
        let mut blocks = vec![vec![f16::NAN; 2 * BLOCK * head]; length.div_ceil(BLOCK)];
        for (position, at) in (0..length).flat_map(|position| (0..head).map(move |at| (position, at))) {
            blocks[position / BLOCK][at * BLOCK + position % BLOCK] = keys[position * head + at];
            blocks[position / BLOCK][(BLOCK + position % BLOCK) * head + at] = values[position * head + at];
        }
        let blocks: Vec<_> = blocks.iter().map(Vec::as_slice).collect();
        let mut queries = Rows::ZERO;
        queries.0.as_flattened_mut().fill(f32::NAN);
        queries.0[..count].iter_mut().for_each(|query| query[..head].fill_with(|| random.f32() - 0.5));
        queries.0[..count].iter_mut().for_each(|query| query[0] = 0.5);

        // The same for both spans. Every third query has none.
        let biases: [Vec<_>; MAX_QUERIES] =
            std::array::from_fn(|query| (0..SPAN * (query % 3).min(1)).map(|_| random.f32() * 4.0 - 2.0).collect());

        let attend = |blocks: &[&[f16]], visible: &[Range<usize>]| {
            let (mut scores, mut outputs, mut weights) = (queries, queries, [Weights::default(); MAX_QUERIES]);
            let (queries, scores) = (&queries, &mut scores);
            kernels.attend(Span {
                head,
                blocks,
                ahead: &[],
                cold: true,
                visible,
                queries,
                biases: &biases.each_ref().map(Vec::as_slice),
                scores,
                outputs: &mut outputs,
                weights: &mut weights,
            });
            (outputs, weights)
        };
        let windows: Vec<_> = (0..count).map(|query| query % 2 * random.usize(..SPAN)..SPAN).collect();
        let (early, late) = blocks.split_at(SPAN / BLOCK);
        let ((mut outputs, mut weights), (later, later_weights)) =
            (attend(early, &windows), attend(late, &visible.iter().map(|end| 0..*end).collect::<Vec<_>>()));
        for query in 0..count {
            let output = &mut outputs.0[query][..head];
            merge(output, &mut weights[query], &later.0[query], later_weights[query]);
            output.iter_mut().for_each(|value| *value /= weights[query].sum);
            let score = |(position, key): (usize, &[f16])| {
                let product = key.iter().zip(&queries.0[query]).map(|(a, b)| a.to_f64() * f64::from(*b)).sum::<f64>();
                (product + f64::from(biases[query].get(position % SPAN).copied().unwrap_or(0.0))).exp()
            };
            let mut scores: Vec<_> = keys.chunks(head).take(SPAN + visible[query]).enumerate().map(score).collect();
            scores[..windows[query].start].fill(0.0);
            let weighted = |at: usize| {
                scores.iter().zip(values.chunks(head)).map(|(score, values)| score * values[at].to_f64()).sum::<f64>()
            };
            assert_close(kernels, output, (0..head).map(|at| weighted(at) / scores.iter().sum::<f64>()), tolerance);
        }
    }
}

#[test]
fn keys_and_values_come_back_from_bytes_and_spreading_keeps_products() {
    for (kernels, head) in Kernels::available().flat_map(|kernels| [16, 48, 64, 96, 512].map(|head| (kernels, head))) {
        let random = &mut Rng::with_seed(head as u64);
        let mut vector = |size: f32| (0..head).map(|_| (random.f32() - 0.5) * size).collect::<Vec<_>>();
        let vectors: Vec<_> = (0..2 * BLOCK).map(|index| vector([0.0, 0.01, 1.0, 300.0][index % 4])).collect();
        let (mut stored, mut halves) =
            (vec![f16::NAN; 2 * BLOCK * stored_width(head, true)], vec![f16::NAN; 2 * BLOCK * head]);
        let place =
            |index: usize, at: usize| if index < BLOCK { at * BLOCK + index } else { index % BLOCK * head + at };
        for (index, vector) in vectors.iter().enumerate() {
            let half = stored.chunks_mut(BLOCK * stored_width(head, true)).nth(index / BLOCK).unwrap();
            let ((bytes, scales), mut own) = (half.split_at_mut(BLOCK * head / 2), vec![0; head]);
            scales[index % BLOCK] = kernels.shrink(vector, &mut own);
            (0..head).for_each(|at| bytemuck::cast_slice_mut(bytes)[place(index, at)] = own[at]);
        }
        kernels.widen(&stored, &mut halves, &[]);
        for (index, vector) in vectors.iter().enumerate() {
            let step = vector.iter().fold(0.008, |largest, value| value.abs().max(largest)) / 127.0;
            let error =
                |at: usize| (halves[index / BLOCK * BLOCK * head + place(index, at)].to_f32() - vector[at]).abs();
            assert!((0..head).all(|at| error(at) <= 0.6 * step), "{} {head} {index}", kernels.name());
        }
        assert!(kernels.shrink(&vec![f32::NAN; head], &mut vec![0; head]).is_nan());

        let (mut key, mut query) = (vector(1.0), vector(1.0));
        key[3] = 40.0;
        let product = |key: &[f32], query: &[f32]| key.iter().zip(query).map(|(a, b)| a * b).sum::<f32>();
        let before = product(&key, &query);
        [&mut key, &mut query].into_iter().for_each(|head| kernels.spread(head));
        assert_close(kernels, &[product(&key, &query)], [before.into()], 1e-4);
        assert!(head < 32 || key.iter().all(|value| value.abs() < 9.0));
    }
}

#[test]
fn a_sweep_updates_the_matrix_before_it_multiplies() {
    for kernels in Kernels::available() {
        let mut random = Rng::with_seed(2);
        let mut values = |count: usize| (0..count).map(|_| random.f32() - 0.5).collect::<Vec<_>>();
        let ([last_key, key, query], before) = ([96; 3].map(&mut values), values(96 * PANEL));
        let last = Update { decay: 0.9, key: &last_key, change: values(PANEL).try_into().unwrap() };
        let mut after = before.clone();
        let sweep = Sweep { matrix: after.as_chunks_mut().0, last: &last, key: &key, query: &query, ahead: &[] };
        let products = kernels.sweep(sweep);
        let exact = |at: usize| f64::from(0.9 * before[at] + last_key[at / PANEL] * last.change[at % PANEL]);
        assert_close(kernels, &after, (0..after.len()).map(exact), 1e-6);
        for (found, factors) in products.iter().zip([&key, &query]) {
            let column = |column| (0..96).map(|row| exact(row * PANEL + column) * f64::from(factors[row])).sum();
            assert_close(kernels, found, (0..PANEL).map(column), 1e-5);
        }
    }
}
