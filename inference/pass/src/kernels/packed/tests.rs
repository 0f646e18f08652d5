//! Every set's packed kernels, against plain arithmetic on the weights that a panel stands for.

use agentlib_models::gguf::{TensorType, dequantize};
use agentlib_models::packed::{pack_panel, packed_type, reorder_panel, unpack_panel};
use agentlib_models::synthetic::random_row;
use fastrand::Rng;

use super::*;
use crate::buffer::Buffer;
use crate::kernels::{Kernels, TYPES};

const LAYOUTS: [Layout; 3] = [Layout::Plain, Layout::Dot, Layout::Matrix];

/// Each type that is packed with its form, and the form of the output layer's ranks.
fn forms() -> impl Iterator<Item = (TensorType, Form)> {
    let own = TYPES.into_iter().filter_map(|kind| Some((kind, packed_type(kind)?)));
    own.chain([(TensorType::Q6_K, TensorType::PACKED_4_ROTATED)])
        .map(|(kind, packed)| (kind, Form::of(packed).unwrap()))
}

fn packed(kind: TensorType, rows: &[u8], width: usize, form: Form, layout: Layout) -> Buffer<u8> {
    let mut panel = Buffer::new(1, form.panel_bytes(width)).unwrap();
    pack_panel(kind, rows, width, form, layout, panel.get_mut());
    panel
}

fn random_rows(kind: TensorType, width: usize, random: &mut Rng) -> Vec<u8> {
    (0..PANEL).flat_map(|_| random_row(kind, width, random)).collect()
}

fn product(
    kernels: Kernels,
    form: Form,
    weights: &[u8],
    width: usize,
    values: &[f32],
    tokens: Range<usize>,
) -> Vec<[f32; PANEL]> {
    let (batch, kind) =
        (values.len() / width, if form.bits == 8 && !form.is_rotated { Input::BlockSums } else { Input::of(form) });
    let [mut input, mut sums] = [width, offsets_width(width)]
        .map(|width| Buffer::<u8>::new(1, Records::of(kernels.layout(), batch).bytes(width)).unwrap());
    let (input, block_sums) = (input.get_mut(), sums.get_mut());
    input.fill(0xff);
    for (token, values) in values.chunks(width).enumerate().filter(|(token, _)| tokens.contains(token)) {
        let mut sums = vec![0.0; offsets_width(width)];
        kernels.sum_blocks(values, &mut sums);
        // SAFETY: The buffers are pages of that size.
        unsafe {
            kernels.quantize_groups(values, kind, token, batch, input.as_mut_ptr());
            kernels.quantize_groups(&sums, Input::BlockSums, token, batch, block_sums.as_mut_ptr());
        }
    }
    let mut rows = vec![[f32::NAN; PANEL]; tokens.len()];
    let output = &mut rows;
    kernels.multiply_packed(PackedProduct {
        form,
        weights,
        width,
        input,
        block_sums,
        batch,
        tokens,
        output,
        ahead: &[],
    });
    rows
}

/// Values that lose nothing at 8 bits: whole numbers up to 127 in each group, times the group's own size. So are the
/// sums of their blocks, or for a rotated form their transform.
fn exact_values(form: Form, width: usize, random: &mut Rng) -> Vec<f32> {
    let mut values: Vec<_> = (0..width).map(|_| f32::from(random.i8(-63..=63))).collect();
    if form.has_offsets {
        for block in values.chunks_mut(32) {
            let (first, second) = block.split_at_mut(16);
            second.iter_mut().zip(first).for_each(|(value, other)| *value = -*other);
            (block[0], block[16]) = (127.0, f32::from(random.i8(-127..=-64)));
        }
        values[16] = 0.0;
        values.get_mut(48).into_iter().for_each(|value| *value = -127.0);
        return values;
    }
    for group in values.chunks_mut(GROUP) {
        let size = [1e-3, 1.0, 50.0][random.usize(..3)];
        let largest = random.usize(..group.len());
        (group[largest], group[largest ^ 1]) = ([-127.0, 127.0][random.usize(..2)], 0.0);
        group.iter_mut().for_each(|value| *value *= size);
        let together = agentlib_models::packed::rotated_together(group.len());
        for values in group.chunks_mut(together).filter(|_| form.is_rotated) {
            let rotated = values.to_vec();
            for (at, value) in values.iter_mut().enumerate() {
                let is_odd =
                    |other: usize| ((at & other).count_ones() % 2 == 1) != agentlib_models::packed::is_negated(at / 16);
                *value =
                    rotated.iter().enumerate().map(|(other, term)| if is_odd(other) { -term } else { *term }).sum();
            }
        }
    }
    values
}

fn assert_products(context: &str, weights: &[f32], values: &[f32], found: &[[f32; PANEL]]) {
    let width = weights.len() / PANEL;
    for (values, found) in values.chunks(width).zip(found) {
        for (row, found) in weights.chunks(width).zip(found) {
            let terms = || row.iter().zip(values).map(|(a, b)| f64::from(*a) * f64::from(*b));
            let (exact, size) = (terms().sum::<f64>(), terms().map(f64::abs).sum::<f64>());
            assert!((f64::from(*found) - exact).abs() <= 1e-4 * size, "{context}: {found} is not {exact}");
        }
    }
}

#[test]
fn products_equal_the_references_and_no_batch_changes_a_bit() {
    for (kernels, (kind, form)) in Kernels::available().flat_map(|kernels| forms().map(move |form| (kernels, form))) {
        let random = &mut Rng::with_seed(kind.id.into());
        for blocks in [1, 6, 8, 20] {
            let width = (32 * blocks as usize).next_multiple_of(kind.block_values);
            let context = format!("{} {} {form:?} width {width}", kernels.name(), kind.name);
            let mut panel = packed(kind, &random_rows(kind, width, random), width, form, kernels.layout());
            let (panel, batch) = (&*panel.get_mut(), if blocks == 8 { 29 } else { 9 });
            let values: Vec<_> = (0..batch).flat_map(|_| exact_values(form, width, random)).collect();
            let all = product(kernels, form, panel, width, &values, 0..batch);
            assert_products(&context, &unpack_panel(panel, width, form, kernels.layout()), &values, &all);
            for count in (1..batch).filter(|count| *count < 10 || count % 4 == 0) {
                let first = random.usize(..=batch - count);
                let some = product(kernels, form, panel, width, &values, first..first + count);
                assert_eq!(some, all[first..first + count], "{context}: {count} tokens from {first}");
            }
        }
    }
}

#[test]
fn the_largest_quants_overflow_nothing_and_a_nan_is_kept() {
    for (kernels, bits) in Kernels::available().flat_map(|kernels| BITS.map(|bits| (kernels, bits))) {
        let form = Form { bits, ..Form::OFFSETS };
        for (quants, sign, batch) in
            [(0x00, 1.0, 1), (0x80, -1.0, 3), (0x88, 1.0, 26), (0xff, -1.0, 2), (0x7f, 1.0, 26)]
        {
            let mut panel = Buffer::<u8>::new(1, form.panel_bytes(GROUP)).unwrap();
            let panel = panel.get_mut();
            panel.fill(quants);
            panel[..FACTOR_BYTES].chunks_mut(4).for_each(|factor| factor.copy_from_slice(&0.5_f32.to_le_bytes()));
            panel[FACTOR_BYTES..form.quants_at(8)]
                .chunks_mut(PANEL)
                .zip([127, 127, 0x80].repeat(6))
                .for_each(|(run, scale)| run.fill(scale));
            let (context, mut values) = (format!("{} {bits} {quants}", kernels.name()), vec![sign; batch * GROUP]);
            // Two neighbours then add up to all that its 16 bits allow.
            if bits == 8 && kernels.name() == "avx2" {
                values.iter_mut().step_by(2).for_each(|value| *value *= 63.0 / 64.0);
            }
            let found = product(kernels, form, panel, GROUP, &values, 0..batch);
            let weights = unpack_panel(panel, GROUP, form, kernels.layout());
            if weights.iter().any(|weight| *weight != 0.0) {
                assert_products(&context, &weights, &values, &found);
            }
            values[77] = f32::NAN;
            let spoiled = product(kernels, form, panel, GROUP, &values, 0..batch);
            assert!(spoiled[0].iter().all(|sum| sum.is_nan()) && spoiled[1..] == found[1..], "{context}");
        }
    }
}

#[test]
fn a_panel_stands_for_its_rows_in_every_layout() {
    for (kind, form) in forms() {
        let random = &mut Rng::with_seed(kind.id.into());
        // The widest has two groups of offsets.
        let width = if kind == TensorType::Q4_1 { 8192 + 64 } else { 608_usize.next_multiple_of(kind.block_values) };
        let (rows, mut weights) = (random_rows(kind, width, random), vec![0.0; PANEL * width]);
        dequantize(kind, &rows, &mut weights);
        let mut panels = LAYOUTS.map(|layout| packed(kind, &rows, width, form, layout).get_mut().to_vec());
        let found = unpack_panel(&panels[0], width, form, LAYOUTS[0]);
        let square = |values: &mut dyn Iterator<Item = f32>| values.map(|value| f64::from(value).powi(2)).sum::<f64>();
        let error = square(&mut found.iter().zip(&weights).map(|(a, b)| a - b)) / square(&mut weights.iter().copied());
        let allowed = match (kind, form.bits) {
            (TensorType::Q6_K, 6) => 1e-7,
            (TensorType::Q6_K, _) => 0.1,
            _ => 0.008,
        };
        assert!(error.sqrt() < allowed, "{} {form:?}: {}", kind.name, error.sqrt());
        for (from, to) in [(0, 1), (1, 2), (2, 0)] {
            let mut panel = panels[from].clone();
            reorder_panel(&mut panel, width, form, LAYOUTS[from], LAYOUTS[to]);
            assert!(panel == panels[to], "{} from {from} to {to}", kind.name);
            panels[to] = panel;
        }
    }
}
