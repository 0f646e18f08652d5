//! The bytes of ggml's types.

use std::array::from_fn;

use half::f16;

use super::fit::{Block, Grid, TRIED, extreme, inverse};
use crate::gguf::TensorType;

/// Writes `values`, which are whole blocks of `kind`, to `bytes`. Each has its `importance`.
pub(super) fn encode(values: &[f32], importance: &[f32], kind: TensorType, bytes: &mut [u8]) {
    let (encode_block, range): (fn(Block, &mut [u8]), _) = match kind {
        // Some engines' kernels negate the levels, which -128 would not survive.
        TensorType::Q8_0 => (q8_0, (-127.0, 127.0)),
        TensorType::Q5_0 => (q5_0, (-16.0, 15.0)),
        TensorType::Q4_0 => (q4_0, (-8.0, 7.0)),
        TensorType::Q6_K => (q6_k, (-32.0, 31.0)),
        TensorType::Q5_K => (q4_k_or_q5_k, (0.0, 31.0)),
        TensorType::Q4_K => (q4_k_or_q5_k, (0.0, 15.0)),
        TensorType::F16 => return put(values, bytes, |value| f16::from_f32(value).to_le_bytes()),
        _ => return put(values, bytes, f32::to_le_bytes),
    };
    let blocks = values.chunks(kind.block_values).zip(importance.chunks(kind.block_values));
    for ((values, importance), bytes) in blocks.zip(bytes.chunks_mut(kind.block_bytes)) {
        encode_block(Block { values, importance, range }, bytes);
    }
}

/// A step, then 32 signed bytes.
fn q8_0(block: Block, bytes: &mut [u8]) {
    let levels = plain_levels(block, bytes);
    bytes[2..].copy_from_slice(&levels.map(i8::cast_unsigned));
}

/// A step, the fifth bits of 32 levels plus 16, then their low bits as in Q4_0.
fn q5_0(block: Block, bytes: &mut [u8]) {
    let levels = plain_levels(block, bytes).map(|level| (level + 16).cast_unsigned());
    let fifths = levels.iter().rfold(0, |bits, level| bits << 1 | u32::from(level >> 4));
    bytes[2..6].copy_from_slice(&fifths.to_le_bytes());
    put_halves(&levels, &mut bytes[6..]);
}

/// A step, then 32 levels plus 8.
fn q4_0(block: Block, bytes: &mut [u8]) {
    let levels = plain_levels(block, bytes).map(|level| (level + 8).cast_unsigned());
    put_halves(&levels, &mut bytes[2..]);
}

fn plain_levels(block: Block, bytes: &mut [u8]) -> [i8; 32] {
    block.levels(Grid { start: 0.0, step: put_f16(block.step(), bytes) })
}

/// A unit for steps and one for starts, six bits of each for eight parts, the fifth bits in Q5_K, then the low bits.
fn q4_k_or_q5_k(block: Block, bytes: &mut [u8]) {
    let parts: [Block; 8] = parts(block);
    let ideal = parts.map(Block::grid);
    let step_unit = put_f16(extreme(ideal.map(|grid| grid.step)) / 63.0, bytes);
    let start_unit = put_f16(extreme(ideal.map(|grid| -grid.start)) / 63.0, &mut bytes[2..]);
    let grid =
        |(step, start): (u8, u8)| Grid { start: -start_unit * f32::from(start), step: step_unit * f32::from(step) };
    let near = |ideal: f32, unit: f32, index: usize| ((ideal * inverse(unit) + index as f32 - 1.0) as u8).min(63);
    let codes: [(u8, u8); 8] = from_fn(|part| {
        let Grid { start, step } = ideal[part];
        parts[part].choose(from_fn(|at| (near(step, step_unit, at / 4), near(-start, start_unit, at % 4))), grid)
    });
    for (index, (first, second)) in codes[..4].iter().zip(&codes[4..]).enumerate() {
        bytes[4 + index] = first.0 | second.0 >> 4 << 6;
        bytes[8 + index] = first.1 | second.1 >> 4 << 6;
        bytes[12 + index] = second.0 & 15 | second.1 << 4;
    }
    let levels: [[u8; 32]; 8] = from_fn(|part| parts[part].levels(grid(codes[part])).map(i8::cast_unsigned));
    let (fifths, lows) = bytes.split_at_mut(bytes.len() - 128);
    for (index, byte) in fifths[16..].iter_mut().enumerate() {
        *byte = levels.iter().rfold(0, |bits, part| bits << 1 | part[index] >> 4);
    }
    levels.as_flattened().chunks(64).zip(lows.chunks_mut(32)).for_each(|(levels, bytes)| put_halves(levels, bytes));
}

/// The low bits of 256 levels plus 32, their two high bits, a signed step for each of 16 parts, then the steps' unit.
fn q6_k(block: Block, bytes: &mut [u8]) {
    let parts: [Block; 16] = parts(block);
    let ideal = parts.map(Block::step);
    let unit = put_f16(extreme(ideal) / -128.0, &mut bytes[208..]);
    let grid = |code: i8| Grid { start: 0.0, step: unit * f32::from(code) };
    let levels: [[u8; 16]; 16] = from_fn(|part| {
        let near = |index: usize| (ideal[part] * inverse(unit) + index as f32 - (TRIED / 2) as f32) as i8;
        let code = parts[part].choose(from_fn(near), grid);
        bytes[192 + part] = code.cast_unsigned();
        parts[part].levels(grid(code)).map(|level| (level + 32).cast_unsigned())
    });
    for (half, levels) in levels.as_flattened().chunks(128).enumerate() {
        put_halves(levels, &mut bytes[64 * half..][..64]);
        for (index, byte) in bytes[128 + 32 * half..][..32].iter_mut().enumerate() {
            *byte = levels.chunks(32).rfold(0, |bits, quarter| bits << 2 | quarter[index] >> 4);
        }
    }
}

fn parts<const N: usize>(block: Block) -> [Block; N] {
    let length = block.values.len() / N;
    from_fn(|part| {
        let within = part * length..(part + 1) * length;
        Block { values: &block.values[within.clone()], importance: &block.importance[within], ..block }
    })
}

/// The four low bits of the first half of `levels` go into the bytes' low halves, and those of the second above them.
fn put_halves(levels: &[u8], bytes: &mut [u8]) {
    let (first, second) = levels.split_at(bytes.len());
    bytes.iter_mut().zip(first.iter().zip(second)).for_each(|(byte, (low, high))| *byte = low & 15 | high << 4);
}

/// Returns the value as it was stored.
fn put_f16(value: f32, bytes: &mut [u8]) -> f32 {
    let stored = f16::from_f32(value);
    bytes[..2].copy_from_slice(&stored.to_le_bytes());
    stored.to_f32()
}

fn put<const N: usize>(values: &[f32], bytes: &mut [u8], to_bytes: impl Fn(f32) -> [u8; N]) {
    bytes.as_chunks_mut().0.iter_mut().zip(values).for_each(|(bytes, value)| *bytes = to_bytes(*value));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gguf::dequantize;

    /// With the bounds for the error of normal values, which rounding to the plainest grid exceeds.
    const KINDS: [(TensorType, f32); 6] = [
        (TensorType::Q8_0, 0.005),
        (TensorType::Q6_K, 0.018),
        (TensorType::Q5_K, 0.036),
        (TensorType::Q5_0, 0.041),
        (TensorType::Q4_K, 0.073),
        (TensorType::Q4_0, 0.084),
    ];

    fn errors(values: &[f32], importance: &[f32], kind: TensorType) -> Vec<f32> {
        let (mut bytes, mut back) = (vec![0xa5; kind.size_of(&[values.len()]).unwrap()], vec![0.0; values.len()]);
        encode(values, importance, kind, &mut bytes);
        dequantize(kind, &bytes, &mut back);
        back.iter().zip(values).map(|(back, value)| back - value).collect()
    }

    fn normal_values() -> Vec<f32> {
        let mut random = fastrand::Rng::with_seed(4);
        (0..1 << 14).map(|_| (0..12).map(|_| random.f32() - 0.5).sum()).collect()
    }

    fn size<'a>(values: impl ExactSizeIterator<Item = &'a f32>) -> f32 {
        let count = values.len() as f32;
        (values.map(|value| value * value).sum::<f32>() / count).sqrt()
    }

    #[test]
    fn values_come_back_near_and_important_ones_nearer() {
        let values = normal_values();
        let uneven: Vec<f32> = (0..values.len()).map(|at| if at % 32 == 5 { 1e4 } else { 1.0 }).collect();
        for (kind, bound) in KINDS {
            let even = size(errors(&values, &vec![1.0; values.len()], kind).iter());
            let important = size(errors(&values, &uneven, kind)[5..].iter().step_by(32));
            assert!(even < bound && important < even / 3.0, "{} {even} {important}", kind.name);
        }
    }

    #[test]
    fn blocks_of_one_value_or_one_sign_come_back() {
        let patterns: [fn(usize) -> f32; 6] = [
            |_| 0.0,
            |_| 1.0,
            |_| -1.0,
            |at| f32::from(at == 7),
            |at| 0.5 + at as f32 / 512.0,
            |at| -0.5 - at as f32 / 512.0,
        ];
        for ((kind, _), pattern) in KINDS.into_iter().flat_map(|kind| patterns.map(|pattern| (kind, pattern))) {
            let errors = errors(&from_fn::<_, 256, _>(pattern), &[1.0; 256], kind);
            assert!(errors.iter().all(|error| error.abs() < 0.07), "{} {errors:?}", kind.name);
        }
    }
}
