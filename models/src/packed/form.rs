//! What a packed matrix holds, whatever the order of its bits.
//!
//! A matrix is a row of panels of [`PANEL`] rows, and a panel a row of groups of up to [`GROUP`] columns. A group has:
//!
//! | Part | Holds |
//! | --- | --- |
//! | Factors | An `f32` for each row |
//! | Scales | Below 8 bits, for each run of columns an `i8` for each row. They are padded to a cache line |
//! | Quants | For each block of 32 columns, the bits in the order of a [`Layout`](super::Layout) |
//!
//! A weight is its factor times its scale times its signed quant. A form with offsets adds a number to each block of a
//! row. Those numbers follow the panel as a small panel of their own, at 8 bits, which multiplies the blocks' sums.

use crate::gguf::TensorType;

/// The rows that are multiplied at once.
pub const PANEL: usize = 32;
/// The most columns that share a factor. Activations share a scale over the same columns.
pub const GROUP: usize = 256;
/// The size of a group's factors.
pub const FACTOR_BYTES: usize = 4 * PANEL;

/// How the weights of a packed matrix are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Form {
    /// Of a quant: 4, 5, 6 or 8.
    pub bits: usize,
    /// Whether each block of a row has a number that is added to its weights.
    pub has_offsets: bool,
    /// Whether each group has been through a Hadamard transform, as its activations then must.
    pub is_rotated: bool,
}

const FORMS: [(TensorType, Form); 7] = [
    (TensorType::PACKED_4, Form::plain(4)),
    (TensorType::PACKED_5, Form::plain(5)),
    (TensorType::PACKED_6, Form::plain(6)),
    (TensorType::PACKED_4_OFFSETS, Form { has_offsets: true, ..Form::plain(4) }),
    (TensorType::PACKED_5_OFFSETS, Form { has_offsets: true, ..Form::plain(5) }),
    (TensorType::PACKED_4_ROTATED, Form { is_rotated: true, ..Form::plain(4) }),
    (TensorType::PACKED_8, Form { is_rotated: true, ..Form::plain(8) }),
];

impl Form {
    /// That of the small panel of offsets.
    pub const OFFSETS: Self = Self::plain(8);

    const fn plain(bits: usize) -> Self {
        Self { bits, has_offsets: false, is_rotated: false }
    }

    /// That of a packed type.
    pub fn of(kind: TensorType) -> Option<Self> {
        FORMS.iter().find(|(packed, _)| packed.id == kind.id).map(|(_, form)| *form)
    }

    /// How many scales a row has for each block.
    #[inline]
    pub const fn runs(bits: usize) -> usize {
        match bits {
            8 => 0,
            6 => 2,
            _ => 1,
        }
    }

    /// Where the quants start in a group of so many blocks.
    #[inline]
    pub const fn quants_at(self, blocks: usize) -> usize {
        FACTOR_BYTES + (blocks * Self::runs(self.bits) * PANEL).next_multiple_of(64)
    }

    /// The size of such a group.
    #[inline]
    pub const fn group_bytes(self, blocks: usize) -> usize {
        self.quants_at(blocks) + blocks * 4 * PANEL * self.bits
    }

    /// The size of a panel without its offsets. `width` is whole blocks.
    #[inline]
    pub const fn groups_bytes(self, width: usize) -> usize {
        let rest = width % GROUP / 32;
        width / GROUP * self.group_bytes(GROUP / 32) + if rest > 0 { self.group_bytes(rest) } else { 0 }
    }

    /// The size of a panel.
    #[inline]
    pub const fn panel_bytes(self, width: usize) -> usize {
        self.groups_bytes(width) + if self.has_offsets { Self::OFFSETS.groups_bytes(offsets_width(width)) } else { 0 }
    }

    pub(crate) fn size_of(self, shape: &[usize]) -> Option<usize> {
        let &[width, rows] = shape else { return None };
        // The bound keeps a panel's size within 32 bits.
        let is_sound = width.is_multiple_of(32) && width <= 1 << 24;
        is_sound.then(|| self.panel_bytes(width))?.checked_mul(rows.div_ceil(PANEL))
    }
}

/// The width of the panel of offsets, which is padded with zeros to whole blocks.
#[inline]
pub const fn offsets_width(width: usize) -> usize {
    (width / 32).next_multiple_of(32)
}

/// How many columns of a group of this length are rotated together.
#[inline]
pub const fn rotated_together(length: usize) -> usize {
    1 << length.trailing_zeros()
}

/// Whether the 16 columns at this index, among those that are rotated together, change their sign first.
/// The pattern keeps a constant from gathering in one column.
#[inline]
pub const fn is_negated(index: usize) -> bool {
    ((index & (index >> 1)) ^ ((index >> 2) & (index >> 3))) & 1 == 1
}

/// The packed type for one of ggml's, if it has one. All keep their quants but Q8_0, which gets one scale for a group.
pub fn packed_type(kind: TensorType) -> Option<TensorType> {
    match kind {
        TensorType::Q4_0 => Some(TensorType::PACKED_4),
        TensorType::Q5_0 => Some(TensorType::PACKED_5),
        TensorType::Q6_K => Some(TensorType::PACKED_6),
        TensorType::Q4_1 | TensorType::Q4_K => Some(TensorType::PACKED_4_OFFSETS),
        TensorType::Q5_1 | TensorType::Q5_K => Some(TensorType::PACKED_5_OFFSETS),
        TensorType::Q8_0 => Some(TensorType::PACKED_8),
        _ => None,
    }
}
