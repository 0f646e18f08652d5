use std::fmt;
use std::str::FromStr;

use crate::ModelsError;

/// How a converted model's weights are stored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Quant {
    /// 16 bits a weight.
    F16,
    /// 8.5 bits a weight, with almost no loss.
    #[default]
    Q8_0,
    /// `q4_k_m`, or just `q4`: 4.5 bits a weight, and more where they matter most. The 4-bit form to choose.
    Q4KM,
    /// 4.5 bits a weight in the simplest blocks, which lose more.
    Q4_0,
}

impl Quant {
    /// The value of `general.file_type`.
    pub(super) fn file_type(self) -> u32 {
        match self {
            Self::F16 => 1,
            Self::Q4_0 => 2,
            Self::Q8_0 => 7,
            Self::Q4KM => 15,
        }
    }
}

impl fmt::Display for Quant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::F16 => "f16",
            Self::Q8_0 => "q8_0",
            Self::Q4KM => "q4_k_m",
            Self::Q4_0 => "q4_0",
        })
    }
}

impl FromStr for Quant {
    type Err = ModelsError;

    fn from_str(name: &str) -> Result<Self, ModelsError> {
        match name.to_ascii_lowercase().replace(['_', '-'], "").as_str() {
            "f16" => Ok(Self::F16),
            "q80" | "q8" | "8" | "8bit" | "int8" => Ok(Self::Q8_0),
            "q4km" | "q4k" | "q4" | "4" | "4bit" | "int4" => Ok(Self::Q4KM),
            "q40" => Ok(Self::Q4_0),
            _ => Err(ModelsError::BadSpec(format!(
                "{name:?} is not f16, q8_0, q4_k_m or q4_0; for others, name the GGUF file"
            ))),
        }
    }
}
