//! The formats, value by value. It looks up embeddings, and the kernels are tested against it.

use half::{bf16, f16};

use super::TensorType;

/// What the nibbles of IQ4_NL and IQ4_XS stand for.
pub const NONLINEAR_LEVELS: [i8; 16] = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];

/// Fills `values` from one row of a type that the kernels cover.
pub fn dequantize(kind: TensorType, row: &[u8], values: &mut [f32]) {
    match kind {
        TensorType::F32 => {
            each(kind, row, values, |block, _| f32::from_le_bytes([block[0], block[1], block[2], block[3]]))
        }
        TensorType::F16 => each(kind, row, values, |block, _| half(block)),
        TensorType::BF16 => each(kind, row, values, |block, _| bf16::from_le_bytes([block[0], block[1]]).to_f32()),
        TensorType::Q8_0 => each(kind, row, values, |block, at| half(block) * f32::from(block[2 + at].cast_signed())),
        TensorType::Q4_0 => {
            each(kind, row, values, |block, at| half(block) * (f32::from(nibble(&block[2..], 16, at)) - 8.0))
        }
        TensorType::Q5_0 => each(kind, row, values, |block, at| {
            let fifth = (block[2 + at / 8] >> (at % 8)) & 1;
            half(block) * (f32::from(nibble(&block[6..], 16, at) + 16 * fifth) - 16.0)
        }),
        TensorType::Q4_K => each(kind, row, values, |block, at| offset_value(block, at, nibble(&block[16..], 32, at))),
        TensorType::Q5_K => each(kind, row, values, |block, at| {
            let fifth = (block[16 + at % 32] >> (at / 32)) & 1;
            offset_value(block, at, nibble(&block[48..], 32, at) + 16 * fifth)
        }),
        TensorType::Q6_K => each(kind, row, values, |block, at| {
            let scale = half(&block[208..]) * f32::from(block[192 + at / 16].cast_signed());
            scale * (f32::from(nibble(block, 64, at) + 16 * two_bits(&block[128..], at)) - 32.0)
        }),
        TensorType::Q4_1 => each(kind, row, values, |block, at| {
            half(block) * f32::from(nibble(&block[4..], 16, at)) + half(&block[2..])
        }),
        TensorType::Q5_1 => each(kind, row, values, |block, at| {
            let fifth = (block[4 + at / 8] >> (at % 8)) & 1;
            half(block) * f32::from(nibble(&block[8..], 16, at) + 16 * fifth) + half(&block[2..])
        }),
        TensorType::Q2_K => each(kind, row, values, |block, at| {
            let (scale, offset) = (block[at / 16] & 15, block[at / 16] >> 4);
            half(&block[80..]) * f32::from(scale * two_bits(&block[16..], at)) - half(&block[82..]) * f32::from(offset)
        }),
        TensorType::Q3_K => each(kind, row, values, |block, at| {
            let (third, index) = ((block[at % 32] >> (at / 32)) & 1, at / 16);
            let scale = nibble(&block[96..], 8, index) + 16 * ((block[104 + index % 4] >> (index / 4 * 2)) & 3);
            half(&block[108..]) * (f32::from(scale) - 32.0) * (f32::from(two_bits(&block[32..], at) + 4 * third) - 4.0)
        }),
        TensorType::IQ4_NL => each(kind, row, values, |block, at| half(block) * level(&block[2..], at)),
        TensorType::IQ4_XS => each(kind, row, values, |block, at| {
            let scale = nibble(&block[4..], 1, at / 32) + 16 * ((block[2 + at / 128] >> (at / 32 % 4 * 2)) & 3);
            half(block) * (f32::from(scale) - 32.0) * level(&block[8..], at)
        }),
        _ => values.fill(f32::NAN),
    }
}

fn each(kind: TensorType, row: &[u8], values: &mut [f32], value: impl Fn(&[u8], usize) -> f32) {
    for (block, values) in row.chunks_exact(kind.block_bytes).zip(values.chunks_exact_mut(kind.block_values)) {
        values.iter_mut().enumerate().for_each(|(at, slot)| *slot = value(block, at));
    }
}

fn half(bytes: &[u8]) -> f32 {
    f16::from_le_bytes([bytes[0], bytes[1]]).to_f32()
}

/// Each `run` of bytes holds that many values in its low nibbles, and the next in its high ones.
fn nibble(bytes: &[u8], run: usize, at: usize) -> u8 {
    (bytes[at / (2 * run) * run + at % run] >> (at / run % 2 * 4)) & 15
}

/// Each 32 bytes hold 128 values, the first 32 in their lowest bits.
fn two_bits(bytes: &[u8], at: usize) -> u8 {
    (bytes[at / 128 * 32 + at % 32] >> (at % 128 / 32 * 2)) & 3
}

fn level(nibbles: &[u8], at: usize) -> f32 {
    NONLINEAR_LEVELS[usize::from(nibble(nibbles, 16, at))].into()
}

fn offset_value(block: &[u8], at: usize, quant: u8) -> f32 {
    let (packed, index) = (&block[4..16], at / 32);
    let six_bits = |first: usize, shift: u8| match index {
        0..4 => packed[first + index] & 63,
        _ => ((packed[4 + index] >> shift) & 15) + 16 * (packed[first + index - 4] >> 6),
    };
    half(block) * f32::from(six_bits(0, 0)) * f32::from(quant) - half(&block[2..]) * f32::from(six_bits(4, 4))
}
