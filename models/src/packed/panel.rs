//! Turns rows of one of ggml's types into a packed panel.

use super::form::{FACTOR_BYTES, Form, GROUP, PANEL, is_negated, offsets_width, rotated_together};
use super::layout::{Block, Layout, VECTOR};
use crate::gguf::{Levels, RUN, TensorType, dequantize};

/// One row's part of a group.
#[derive(Clone, Copy)]
struct Row {
    factor: f32,
    /// One for each [`RUN`], whatever the form keeps.
    scales: [i8; GROUP / RUN],
    quants: [i8; GROUP],
}

impl Row {
    const ZERO: Self = Self { factor: 0.0, scales: [0; _], quants: [0; _] };
}

/// Fills `panel` from up to [`PANEL`] rows of `width` weights. Unless `form` is rotated, it must be that of `kind`.
pub fn pack_panel(kind: TensorType, rows: &[u8], width: usize, form: Form, layout: Layout, mut panel: &mut [u8]) {
    let bytes_of = |columns: usize| columns / kind.block_values * kind.block_bytes;
    let mut offsets = vec![0.0; if form.has_offsets { PANEL * offsets_width(width) } else { 0 }];
    let mut group = [Row::ZERO; PANEL];
    for first in (0..width).step_by(GROUP) {
        let length = GROUP.min(width - first);
        for (index, (row, bytes)) in group.iter_mut().zip(rows.chunks_exact(bytes_of(width))).enumerate() {
            let bytes = &bytes[bytes_of(first)..][..bytes_of(length)];
            if form.is_rotated {
                let values = &mut [0.0; GROUP][..length];
                dequantize(kind, bytes, values);
                rotate(values);
                if form.bits == 8 { row.quantize(values) } else { row.quantize_blocks(values, form.bits) }
            } else {
                let offsets = offsets.get_mut(index * offsets_width(width) + first / 32..).unwrap_or_default();
                row.keep_quants(kind, bytes, form, offsets);
            }
        }
        panel = write_group(&group, length, form, layout, panel);
    }
    for first in (0..offsets.len() / PANEL).step_by(GROUP) {
        let length = GROUP.min(offsets_width(width) - first);
        for (row, offsets) in group.iter_mut().zip(offsets.chunks(offsets_width(width))) {
            row.quantize(&offsets[first..][..length]);
        }
        panel = write_group(&group, length, Form::OFFSETS, layout, panel);
    }
}

/// Puts a panel of one layout in another, and loses nothing.
pub fn reorder_panel(panel: &mut [u8], width: usize, form: Form, from: Layout, to: Layout) {
    let (groups, offsets) = panel.split_at_mut(form.groups_bytes(width));
    for (first, group) in (0..width).step_by(GROUP).zip(groups.chunks_mut(form.group_bytes(GROUP / 32))) {
        for block in group[form.quants_at(GROUP.min(width - first) / 32)..].chunks_mut(form.bits * VECTOR) {
            to.write(form.bits, &from.read(form.bits, block), block);
        }
    }
    if form.has_offsets {
        reorder_panel(offsets, offsets_width(width), Form::OFFSETS, from, to);
    }
}

/// Returns what follows the group in `panel`.
fn write_group<'a>(
    rows: &[Row; PANEL],
    length: usize,
    form: Form,
    layout: Layout,
    panel: &'a mut [u8],
) -> &'a mut [u8] {
    let (blocks, runs) = (length / 32, Form::runs(form.bits));
    let (group, rest) = panel.split_at_mut(form.group_bytes(blocks));
    let (head, quants) = group.split_at_mut(form.quants_at(blocks));
    head.fill(0);
    for (index, row) in rows.iter().enumerate() {
        head[4 * index..][..4].copy_from_slice(&row.factor.to_le_bytes());
        for run in 0..blocks * runs {
            head[FACTOR_BYTES + run * PANEL + index] = row.scales[run * (32 / RUN) / runs].cast_unsigned();
        }
    }
    for (index, bytes) in quants.chunks_exact_mut(form.bits * VECTOR).enumerate() {
        let block: Block = std::array::from_fn(|row| rows[row].quants.as_chunks().0[index]);
        layout.write(form.bits, &block, bytes);
    }
    rest
}

impl Row {
    /// With offsets, the quants are centred. That leaves the offsets small enough for 8 bits.
    fn keep_quants(&mut self, kind: TensorType, bytes: &[u8], form: Form, offsets: &mut [f32]) {
        let (mut levels, mut scales, runs) = (Levels::new(), [0.0; GROUP / RUN], kind.block_values / RUN);
        let centre = i8::from(form.has_offsets) << (form.bits - 1);
        for (index, block) in bytes.chunks_exact(kind.block_bytes).enumerate() {
            levels.read(kind, block);
            let quants = self.quants[index * kind.block_values..].iter_mut().zip(&levels.quants[..kind.block_values]);
            quants.for_each(|(quant, level)| *quant = level - centre);
            for run in 0..runs {
                let scale = levels.factor * f32::from(levels.scales[run]);
                scales[index * runs + run] = scale;
                if let Some(offset) = offsets.get_mut((index * runs + run) * RUN / 32) {
                    *offset = levels.offsets[run] + scale * f32::from(centre);
                }
            }
        }
        (self.factor, self.scales) = (levels.factor, levels.scales);
        if kind.block_values < GROUP {
            self.factor = to_bytes(&scales, &mut self.scales);
        }
    }

    fn quantize(&mut self, values: &[f32]) {
        self.factor = to_bytes(values, &mut self.quants);
    }

    /// The value of a block that is farthest from zero gets the lowest quant, which has no positive twin.
    fn quantize_blocks(&mut self, values: &[f32], bits: usize) {
        let (lowest, mut scales) = (-f32::from(1_u8 << (bits - 1)), [0.0; GROUP / RUN]);
        for (scales, block) in scales.chunks_mut(32 / RUN).zip(values.as_chunks::<32>().0) {
            let extreme = largest(block);
            scales.fill(if block.contains(&-extreme) { -extreme } else { extreme } / lowest);
        }
        self.factor = to_bytes(&scales, &mut self.scales);
        let runs = self.quants.as_chunks_mut::<RUN>().0.iter_mut().zip(values.as_chunks::<RUN>().0);
        for ((quants, values), scale) in runs.zip(self.scales) {
            let inverse = (self.factor * f32::from(scale)).recip();
            *quants = values.map(|value| nearest((value * inverse).clamp(lowest, -1.0 - lowest)));
        }
    }
}

/// Returns what the bytes must be multiplied by, which is no number if a value is none.
fn to_bytes(values: &[f32], bytes: &mut [i8]) -> f32 {
    let largest = largest(values);
    let inverse = 127.0 / largest.max(1e-30);
    bytes.iter_mut().zip(values).for_each(|(byte, value)| *byte = nearest(value * inverse).max(-127));
    largest / 127.0
}

fn largest(values: &[f32]) -> f32 {
    f32::from_bits(values.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0))
}

/// The sum has the nearest whole number in its low bits, and needs no call into the C library.
fn nearest(value: f32) -> i8 {
    (value + 12_582_912.0).to_bits() as i8
}

/// The Hadamard transform spreads an outlier over its whole group, so that one scale serves all of it.
/// Activations go through the same without the division, and a product is then what it was.
fn rotate(group: &mut [f32]) {
    let length = rotated_together(group.len());
    for values in group.chunks_exact_mut(length) {
        for (index, sixteen) in values.as_chunks_mut::<16>().0.iter_mut().enumerate() {
            let factor = if is_negated(index) { -1.0 } else { 1.0 } / length as f32;
            *sixteen = sixteen.map(|value| value * factor);
            for _ in 0..4 {
                let before = *sixteen;
                for pair in 0..8 {
                    let (a, b) = (before[2 * pair], before[2 * pair + 1]);
                    (sixteen[pair], sixteen[8 + pair]) = (a + b, a - b);
                }
            }
        }
        for distance in [16, 32, 64, 128].into_iter().filter(|distance| *distance < length) {
            for both in values.chunks_exact_mut(2 * distance) {
                let (first, second) = both.split_at_mut(distance);
                first.iter_mut().zip(second).for_each(|(a, b)| (*a, *b) = (*a + *b, *a - *b));
            }
        }
    }
}

/// The weights that a panel stands for, row after row, for tests to compare with.
#[cfg(feature = "synthetic")]
pub fn unpack_panel(panel: &[u8], width: usize, form: Form, layout: Layout) -> Vec<f32> {
    let (mut weights, runs) = (vec![0.0; PANEL * width], Form::runs(form.bits));
    for (first, group) in (0..width).step_by(GROUP).zip(panel.chunks(form.group_bytes(GROUP / 32))) {
        let length = GROUP.min(width - first);
        let blocks = group[form.quants_at(length / 32)..].chunks(form.bits * VECTOR).take(length / 32);
        let blocks: Vec<_> = blocks.map(|block| layout.read(form.bits, block)).collect();
        for (row, factor) in group.as_chunks().0[..PANEL].iter().enumerate() {
            let values = &mut weights[row * width + first..][..length];
            for (at, value) in values.iter_mut().enumerate() {
                let scale =
                    if runs == 0 { 1 } else { group[FACTOR_BYTES + at * runs / 32 * PANEL + row].cast_signed() };
                *value = f32::from_le_bytes(*factor) * f32::from(scale) * f32::from(blocks[at / 32][row][at % 32]);
            }
            for values in values.chunks_mut(rotated_together(length)).filter(|_| form.is_rotated) {
                let rotated = values.to_vec();
                for (at, value) in values.iter_mut().enumerate() {
                    let is_odd = |other: usize| ((at & other).count_ones() % 2 == 1) != is_negated(at / 16);
                    let terms =
                        rotated.iter().enumerate().map(|(other, term)| if is_odd(other) { -term } else { *term });
                    *value = terms.map(f64::from).sum::<f64>() as f32;
                }
            }
        }
    }
    if form.has_offsets {
        let offsets = unpack_panel(&panel[form.groups_bytes(width)..], offsets_width(width), Form::OFFSETS, layout);
        for (at, weight) in weights.iter_mut().enumerate() {
            *weight += offsets[at / width * offsets_width(width) + at % width / 32];
        }
    }
    weights
}
