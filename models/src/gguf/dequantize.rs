//! The formats, block by block. Embeddings and packing read through it, and the kernels are tested against it.

use half::{bf16, f16};

use super::TensorType;

/// What the nibbles of IQ4_NL and IQ4_XS stand for.
pub const NONLINEAR_LEVELS: [i8; 16] = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];

/// The weights that share a scale and an offset in [`Levels`].
pub(crate) const RUN: usize = 16;

/// One of ggml's blocks, in as much of the arrays as it fills. A weight is `factor * scale * quant + offset`.
pub(crate) struct Levels {
    pub(crate) factor: f32,
    pub(crate) scales: [i8; 256 / RUN],
    pub(crate) offsets: [f32; 256 / RUN],
    pub(crate) quants: [i8; 256],
}

/// Fills `values` from one row of a type that the kernels cover.
pub fn dequantize(kind: TensorType, row: &[u8], values: &mut [f32]) {
    let (pairs, fours) = (row.as_chunks::<2>().0.iter(), row.as_chunks::<4>().0.iter());
    match kind {
        TensorType::F32 => values.iter_mut().zip(fours).for_each(|(value, bytes)| *value = f32::from_le_bytes(*bytes)),
        TensorType::F16 => values.iter_mut().zip(pairs).for_each(|(value, bytes)| *value = half(bytes)),
        TensorType::BF16 => {
            values.iter_mut().zip(pairs).for_each(|(value, bytes)| *value = bf16::from_le_bytes(*bytes).to_f32());
        }
        _ => {
            let mut levels = Levels::new();
            for (block, values) in row.chunks_exact(kind.block_bytes).zip(values.chunks_exact_mut(kind.block_values)) {
                levels.read(kind, block);
                let runs = values.as_chunks_mut::<RUN>().0.iter_mut().zip(levels.quants.as_chunks::<RUN>().0);
                for ((values, quants), (scale, offset)) in runs.zip(levels.scales.iter().zip(levels.offsets)) {
                    let scale = levels.factor * f32::from(*scale);
                    *values = quants.map(|quant| scale * f32::from(quant) + offset);
                }
            }
        }
    }
}

impl Levels {
    /// For blocks of one type, which leave alone what they do not have.
    pub(crate) fn new() -> Self {
        Self { factor: f32::NAN, scales: [1; _], offsets: [0.0; _], quants: [0; _] }
    }

    pub(crate) fn read(&mut self, kind: TensorType, block: &[u8]) {
        let (quants, scales) = (&mut self.quants[..kind.block_values.min(256)], &mut self.scales);
        let factor_at = match kind {
            TensorType::Q8_0 => {
                quants.iter_mut().zip(&block[2..]).for_each(|(quant, byte)| *quant = byte.cast_signed());
                0
            }
            TensorType::Q4_0 | TensorType::Q4_1 | TensorType::Q5_0 | TensorType::Q5_1 => {
                let (head, nibbles) = block.split_at(block.len() - 16);
                let has_fifths = head.len() > 4;
                quants.fill(if head.len() % 4 == 0 { 0 } else { -8 << u8::from(has_fifths) });
                add_fields::<4, 16>(quants, nibbles, 0);
                if let Some(fifths) = head.last_chunk().filter(|_| has_fifths).map(|bits| u32::from_le_bytes(*bits)) {
                    (0..).zip(quants).for_each(|(at, quant)| *quant += 16 * ((fifths >> at) & 1) as i8);
                }
                if head.len() % 4 == 0 {
                    self.offsets[..2].fill(half(&head[2..]));
                }
                0
            }
            TensorType::Q4_K | TensorType::Q5_K => {
                quants.fill(0);
                add_fields::<4, 32>(quants, &block[block.len() - 128..], 0);
                if kind == TensorType::Q5_K {
                    add_fields::<1, 32>(quants, &block[16..48], 4);
                }
                let (packed, least) = (&block[4..16], half(&block[2..]));
                for (run, (scale, offset)) in scales.iter_mut().zip(&mut self.offsets).enumerate() {
                    let six_bits = |first: usize, shift: u8| match run / 2 {
                        index @ 0..4 => packed[first + index] & 63,
                        index => ((packed[4 + index] >> shift) & 15) + 16 * (packed[first + index - 4] >> 6),
                    };
                    (*scale, *offset) = (six_bits(0, 0).cast_signed(), -least * f32::from(six_bits(4, 4)));
                }
                0
            }
            TensorType::Q6_K => {
                quants.fill(-32);
                add_fields::<4, 64>(quants, &block[..128], 0);
                add_fields::<2, 32>(quants, &block[128..192], 4);
                *scales = std::array::from_fn(|run| block[192 + run].cast_signed());
                208
            }
            TensorType::Q2_K => {
                quants.fill(0);
                add_fields::<2, 32>(quants, &block[16..80], 0);
                *scales = std::array::from_fn(|run| (block[run] & 15).cast_signed());
                self.offsets = std::array::from_fn(|run| -half(&block[82..]) * f32::from(block[run] >> 4));
                80
            }
            TensorType::Q3_K => {
                quants.fill(-4);
                add_fields::<2, 32>(quants, &block[32..96], 0);
                add_fields::<1, 32>(quants, &block[..32], 2);
                scales.fill(-32);
                add_fields::<4, 8>(scales, &block[96..104], 0);
                add_fields::<2, 4>(scales, &block[104..108], 4);
                108
            }
            TensorType::IQ4_NL | TensorType::IQ4_XS => {
                quants.fill(0);
                add_fields::<4, 16>(quants, &block[block.len() - quants.len() / 2..], 0);
                quants.iter_mut().for_each(|quant| *quant = NONLINEAR_LEVELS[(*quant & 15) as usize]);
                if kind == TensorType::IQ4_XS {
                    let mut each = [-32; 8];
                    add_fields::<4, 1>(&mut each, &block[4..8], 0);
                    add_fields::<2, 1>(&mut each, &block[2..4], 4);
                    *scales = std::array::from_fn(|run| each[run / 2]);
                }
                0
            }
            _ => return,
        };
        self.factor = half(&block[factor_at..]);
    }
}

fn half(bytes: &[u8]) -> f32 {
    f16::from_le_bytes([bytes[0], bytes[1]]).to_f32()
}

/// Each `LENGTH` bytes hold that many values in their lowest `BITS`, the next values in the bits above, and so on.
/// They are added to `sums`, `shift` bits up.
fn add_fields<const BITS: usize, const LENGTH: usize>(sums: &mut [i8], bytes: &[u8], shift: u8) {
    for (sums, bytes) in sums.as_chunks_mut::<LENGTH>().0.chunks_mut(8 / BITS).zip(bytes.as_chunks::<LENGTH>().0) {
        for (field, sums) in sums.iter_mut().enumerate() {
            for (sum, byte) in sums.iter_mut().zip(bytes) {
                *sum += (((byte >> (field * BITS)) & ((1 << BITS) - 1)) << shift).cast_signed();
            }
        }
    }
}
