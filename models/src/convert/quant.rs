use std::fmt;
use std::str::FromStr;

use half::f16;

use crate::ModelsError;
use crate::gguf::TensorType;

/// How a converted model's weights are stored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Quant {
    /// 16 bits a weight.
    F16,
    /// 8.5 bits a weight, with almost no loss.
    #[default]
    Q8_0,
    /// 4.5 bits a weight: faster, and noticeably worse for small models.
    Q4_0,
}

impl Quant {
    /// Vectors stay exact, and rows that are not whole blocks stay at 16 bits.
    pub(super) fn type_for(self, shape: &[usize]) -> TensorType {
        match (self, shape) {
            (_, [_]) => TensorType::F32,
            (Self::Q8_0, [row, ..]) if row.is_multiple_of(32) => TensorType::Q8_0,
            (Self::Q4_0, [row, ..]) if row.is_multiple_of(32) => TensorType::Q4_0,
            _ => TensorType::F16,
        }
    }

    /// The value of `general.file_type`.
    pub(super) fn file_type(self) -> u32 {
        match self {
            Self::F16 => 1,
            Self::Q4_0 => 2,
            Self::Q8_0 => 7,
        }
    }
}

impl fmt::Display for Quant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Quant {
    type Err = ModelsError;

    fn from_str(name: &str) -> Result<Self, ModelsError> {
        let known =
            [Self::F16, Self::Q8_0, Self::Q4_0].into_iter().find(|quant| quant.to_string().eq_ignore_ascii_case(name));
        known.ok_or_else(|| {
            ModelsError::BadSpec(format!("{name:?} is not f16, q8_0 or q4_0; for others, name the GGUF file"))
        })
    }
}

/// Replaces `bytes` with `values` as `kind`, which [`Quant::type_for`] chose.
pub(super) fn encode(values: &[f32], kind: TensorType, bytes: &mut Vec<u8>) {
    bytes.clear();
    match kind {
        TensorType::Q8_0 => values.as_chunks().0.iter().for_each(|block| encode_q8(block, bytes)),
        TensorType::Q4_0 => values.as_chunks().0.iter().for_each(|block| encode_q4(block, bytes)),
        TensorType::F16 => bytes.extend(values.iter().flat_map(|value| f16::from_f32(*value).to_le_bytes())),
        _ => bytes.extend(values.iter().flat_map(|value| value.to_le_bytes())),
    }
}

/// A scale, then 32 signed bytes.
fn encode_q8(block: &[f32; 32], bytes: &mut Vec<u8>) {
    let inverse = push_scale(extreme(block).abs() / 127.0, bytes);
    bytes.extend(block.map(|value| ((value * inverse).round() as i8).cast_unsigned()));
}

/// A scale, then 16 bytes that hold value `i` in the low half and `i + 16` in the high, plus 8.
/// The scale's sign gives the extreme value the level -8, which has no positive twin.
fn encode_q4(block: &[f32; 32], bytes: &mut Vec<u8>) {
    let inverse = push_scale(extreme(block) / -8.0, bytes);
    let levels = block.map(|value| ((value * inverse + 8.5) as u8).min(15));
    bytes.extend((0..16).map(|index| levels[index] | (levels[index + 16] << 4)));
}

fn extreme(block: &[f32]) -> f32 {
    block.iter().fold(0.0, |extreme: f32, value| if value.abs() > extreme.abs() { *value } else { extreme })
}

/// Returns the scale's inverse.
fn push_scale(scale: f32, bytes: &mut Vec<u8>) -> f32 {
    bytes.extend(f16::from_f32(scale).to_le_bytes());
    if scale == 0.0 { 0.0 } else { 1.0 / scale }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_value_comes_back_within_its_rounding() {
        let mut random = fastrand::Rng::with_seed(4);
        for round in 0..200 {
            let block: [f32; 32] = std::array::from_fn(|_| (random.f32() - 0.5) * round as f32);
            let (mut q8, mut q4) = (Vec::new(), Vec::new());
            encode(&block, TensorType::Q8_0, &mut q8);
            encode(&block, TensorType::Q4_0, &mut q4);
            let scale = |bytes: &[u8]| f16::from_le_bytes([bytes[0], bytes[1]]).to_f32();
            for (index, value) in block.into_iter().enumerate() {
                assert!((f32::from(q8[2 + index] as i8) * scale(&q8) - value).abs() <= scale(&q8) * 0.57);
                let level = (q4[2 + index % 16] >> (index / 16 * 4)) & 15;
                let steps = if level == 15 { 1.01 } else { 0.51 };
                assert!(((f32::from(level) - 8.0) * scale(&q4) - value).abs() <= scale(&q4).abs() * steps);
            }
        }
    }
}
