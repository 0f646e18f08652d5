//! Every set of kernels that this CPU has, against plain arithmetic on the reference's values.

use agentlib_models::synthetic::random_row;
use fastrand::Rng;

use super::attention::{MAX_QUERIES, Rows, Weights, merge};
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

        let (mut gates, ups) = (random_values(random, 3 * PANEL), random_values(random, 3 * PANEL));
        gates[..2].copy_from_slice(&[-1e4, 1e4]);
        let exact: Vec<_> =
            wide(&gates).iter().zip(wide(&ups)).map(|(gate, up)| gate * up / (1.0 + (-gate).exp())).collect();
        kernels.gate(gates.as_chunks_mut().0, ups.as_chunks().0);
        assert_close(kernels, &gates, exact, 1e-5);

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
fn attention_over_merged_spans_equals_a_plain_softmax_and_ignores_stale_positions() {
    for (kernels, count) in
        Kernels::available().flat_map(|kernels| (1..=kernels.0.queries).map(move |count| (kernels, count)))
    {
        let random = &mut Rng::with_seed(count as u64);
        let head = [16, 48, 64, 80, 128, 256][count % 6];
        let mut visible: Vec<_> = (0..count).map(|_| random.usize(1..=SPAN)).collect();
        visible.sort_unstable();
        let length = SPAN + visible[count - 1];
        let mut halves = || (0..length * head).map(|_| f16::from_f32(random.f32() * 4.0 - 2.0)).collect::<Vec<_>>();
        let (keys, values) = (halves(), halves());
        let mut blocks = vec![vec![f16::NAN; 2 * BLOCK * head]; length.div_ceil(BLOCK)];
        for (position, at) in (0..length).flat_map(|position| (0..head).map(move |at| (position, at))) {
            blocks[position / BLOCK][at * BLOCK + position % BLOCK] = keys[position * head + at];
            blocks[position / BLOCK][(BLOCK + position % BLOCK) * head + at] = values[position * head + at];
        }
        let blocks: Vec<_> = blocks.iter().map(Vec::as_slice).collect();
        let mut queries = Rows([[f32::NAN; SPAN]; MAX_QUERIES]);
        queries.0[..count].iter_mut().for_each(|query| query[..head].fill_with(|| random.f32() - 0.5));

        let attend = |blocks: &[&[f16]], visible: &[usize]| {
            let (mut scores, mut outputs, mut weights) = (queries, queries, [Weights::default(); MAX_QUERIES]);
            let (queries, scores) = (&queries, &mut scores);
            kernels.attend(Span {
                head,
                blocks,
                ahead: &[],
                cold: true,
                visible,
                queries,
                scores,
                outputs: &mut outputs,
                weights: &mut weights,
            });
            (outputs, weights)
        };
        let (early, late) = blocks.split_at(SPAN / BLOCK);
        let ((mut outputs, mut weights), (later, later_weights)) =
            (attend(early, &vec![SPAN; count]), attend(late, &visible));
        for query in 0..count {
            let output = &mut outputs.0[query][..head];
            merge(output, &mut weights[query], &later.0[query], later_weights[query]);
            output.iter_mut().for_each(|value| *value /= weights[query].sum);
            let score = |key: &[f16]| {
                key.iter().zip(&queries.0[query]).map(|(a, b)| a.to_f64() * f64::from(*b)).sum::<f64>().exp()
            };
            let scores: Vec<_> = keys.chunks(head).take(SPAN + visible[query]).map(score).collect();
            let weighted = |at: usize| {
                scores.iter().zip(values.chunks(head)).map(|(score, values)| score * values[at].to_f64()).sum::<f64>()
            };
            assert_close(kernels, output, (0..head).map(|at| weighted(at) / scores.iter().sum::<f64>()), 2e-5);
        }
    }
}

#[test]
fn a_team_does_each_unit_once_in_its_phase_and_outlives_an_interrupt_and_a_panic() {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    let mut team = Team::new(3).unwrap();
    let count = |team: &mut Team, stop_at: usize, panic_at: usize| {
        let done = std::sync::Arc::new(AtomicUsize::new(0));
        let (seen, total) = (done.clone(), AtomicUsize::new(0));
        let outcome = team.run(&move || seen.load(Relaxed) >= stop_at, |member| {
            (0..60).try_for_each(|units| {
                member.phase(units, |unit, _| {
                    let before = done.fetch_add(1, Relaxed);
                    assert!(before != panic_at && (0..units).contains(&(before - units * (units - 1) / 2)));
                    total.fetch_add(unit, Relaxed);
                })
            })
        });
        outcome.map(|()| total.into_inner())
    };
    assert_eq!(count(&mut team, 500, usize::MAX), Err(EngineError::Interrupted));
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| count(&mut team, usize::MAX, 900))).is_err());
    assert_eq!(count(&mut team, usize::MAX, usize::MAX), Ok((0..60).flat_map(|units| 0..units).sum()));
}
