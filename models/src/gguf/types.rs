use crate::packed::Form;

/// How a tensor's values are stored: in blocks of so many values and so many bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TensorType {
    /// ggml's number for it.
    pub id: u32,
    /// ggml's name for it.
    pub name: &'static str,
    /// Values in a block.
    pub block_values: usize,
    /// Bytes in a block.
    pub block_bytes: usize,
}

macro_rules! tensor_types {
    ($($name:ident = $id:literal: $values:literal in $bytes:literal,)+) => {
        impl TensorType {
            $(
                #[doc = concat!(stringify!($values), " values in ", stringify!($bytes), " bytes.")]
                pub const $name: Self = Self { id: $id, name: stringify!($name), block_values: $values, block_bytes: $bytes };
            )+

            pub(super) fn from_id(id: u32) -> Option<Self> {
                [$(Self::$name),+].into_iter().find(|kind| kind.id == id)
            }
        }
    };
}

tensor_types! {
    F32 = 0: 1 in 4,
    F16 = 1: 1 in 2,
    Q4_0 = 2: 32 in 18,
    Q4_1 = 3: 32 in 20,
    Q5_0 = 6: 32 in 22,
    Q5_1 = 7: 32 in 24,
    Q8_0 = 8: 32 in 34,
    Q2_K = 10: 256 in 84,
    Q3_K = 11: 256 in 110,
    Q4_K = 12: 256 in 144,
    Q5_K = 13: 256 in 176,
    Q6_K = 14: 256 in 210,
    IQ2_XXS = 16: 256 in 66,
    IQ2_XS = 17: 256 in 74,
    IQ3_XXS = 18: 256 in 98,
    IQ1_S = 19: 256 in 50,
    IQ4_NL = 20: 32 in 18,
    IQ3_S = 21: 256 in 110,
    IQ2_S = 22: 256 in 82,
    IQ4_XS = 23: 256 in 136,
    I32 = 26: 1 in 4,
    IQ1_M = 29: 256 in 56,
    BF16 = 30: 1 in 2,
    TQ1_0 = 34: 256 in 54,
    TQ2_0 = 35: 256 in 66,
    MXFP4 = 39: 32 in 17,
    NVFP4 = 40: 64 in 36,
    Q1_0 = 41: 128 in 18,
    Q2_0 = 42: 64 in 18,
    // Our own, whose sizes here leave out their scales. ggml's numbers will not come near these.
    PACKED_4 = 0x4147_0000: 32 in 16,
    PACKED_5 = 0x4147_0001: 32 in 20,
    PACKED_6 = 0x4147_0002: 32 in 24,
    PACKED_8 = 0x4147_0003: 32 in 32,
    PACKED_4_OFFSETS = 0x4147_0004: 32 in 16,
    PACKED_5_OFFSETS = 0x4147_0005: 32 in 20,
    PACKED_4_ROTATED = 0x4147_0006: 32 in 16,
}

impl TensorType {
    /// The size of a tensor, unless its rows are not whole blocks or the size overflows.
    pub fn size_of(self, shape: &[usize]) -> Option<usize> {
        if let Some(form) = Form::of(self) {
            return form.size_of(shape);
        }
        let (row, others) = shape.split_first()?;
        let row_bytes =
            row.is_multiple_of(self.block_values).then_some(row / self.block_values)?.checked_mul(self.block_bytes)?;
        others.iter().try_fold(row_bytes, |size, dimension| size.checked_mul(*dimension))
    }
}
