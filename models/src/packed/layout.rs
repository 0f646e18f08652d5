//! The order of the bits in a block of a panel, for each kind of kernel.
//!
//! A block's 32 rows by 32 columns are eight *vectors* of [`VECTOR`] quants, in the order in which a kernel multiplies them.
//! Quants of `n` bits take `n` stored vectors, whose bytes each hold one quant whole and, in their spare bits, parts of others.

use super::form::PANEL;

/// The bytes of a vector, which the CPU takes in as many registers as it needs.
pub const VECTOR: usize = 4 * PANEL;

/// The quants of a block, by row.
pub(super) type Block = [[i8; 32]; PANEL];

/// The kernels that a file is packed for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// Four columns of each row, unsigned and in the low bits of their bytes. For x86, and for any other CPU.
    Plain,
    /// Four columns of each row, signed and in the high bits. For Arm's `sdot`.
    Dot,
    /// Eight columns of two rows in each four, likewise. For Arm's `smmla`.
    Matrix,
}

/// Some spare bits of a stored vector.
#[derive(Debug, Clone, Copy)]
pub struct Piece {
    /// Which vector.
    pub stored: usize,
    /// The first of them, among the spare bits.
    pub first: usize,
    /// How many.
    pub count: usize,
}

/// Where the quants of a vector are.
#[derive(Debug, Clone, Copy)]
pub enum Place {
    /// In this stored vector.
    Whole(usize),
    /// In up to three pieces, the lowest bits first.
    Spare([Option<Piece>; 3]),
}

impl Place {
    /// A block's first half needs as few stored vectors as it can.
    pub const fn of(bits: usize, vector: usize) -> Self {
        const fn piece(stored: usize, first: usize, count: usize) -> Option<Piece> {
            Some(Piece { stored, first, count })
        }
        let first = vector / 4 * 3;
        match (bits, vector) {
            (4, _) if vector % 2 == 1 => Self::Spare([piece(vector / 2, 0, 4), None, None]),
            (4, _) => Self::Whole(vector / 2),
            (5, 2 | 6) => Self::Spare([piece(first, 0, 3), piece(first + 1, 0, 2), None]),
            (5, 3) => Self::Whole(2),
            (5, 7) => Self::Spare([piece(2, 0, 3), piece(1, 2, 1), piece(4, 2, 1)]),
            (6, 3 | 7) => Self::Spare([piece(first, 0, 2), piece(first + 1, 0, 2), piece(first + 2, 0, 2)]),
            (5 | 6, _) => Self::Whole(first + vector % 4),
            _ => Self::Whole(vector),
        }
    }
}

impl Layout {
    const NAMES: [(Self, &str); 3] = [(Self::Plain, "plain"), (Self::Dot, "dot"), (Self::Matrix, "matrix")];

    /// That of this CPU's fastest kernels.
    pub fn native() -> Self {
        #[cfg(target_arch = "aarch64")]
        if std::arch::is_aarch64_feature_detected!("dotprod") && std::arch::is_aarch64_feature_detected!("fp16") {
            return if std::arch::is_aarch64_feature_detected!("i8mm") { Self::Matrix } else { Self::Dot };
        }
        Self::Plain
    }

    /// Such as `dot`.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }

    /// That of this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(_, known)| *known == name).map(|(layout, _)| *layout)
    }

    /// Where a byte of a stored vector is in its block. On Arm, all that four rows need lies together.
    #[inline(always)]
    pub const fn offset(self, bits: usize, stored: usize, byte: usize) -> usize {
        match self {
            Self::Plain => stored * VECTOR + byte,
            Self::Dot | Self::Matrix => (byte / 16 * bits + stored) * 16 + byte % 16,
        }
    }

    pub(super) fn write(self, bits: usize, block: &Block, bytes: &mut [u8]) {
        let mut stored = [[0_u8; VECTOR]; 8];
        for vector in 0..8 {
            let mut quants = [0; VECTOR];
            for (index, four) in quants.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                let (row, column) = self.position(vector, 4 * index);
                *four = std::array::from_fn(|at| block[row][column + at].cast_unsigned() ^ self.sign_flip(bits));
            }
            for (index, in_byte, in_quant, mask) in self.fields(bits, vector) {
                let bytes = stored[index].iter_mut().zip(quants);
                bytes.for_each(|(byte, quant)| *byte |= ((quant >> in_quant) & mask) << in_byte);
            }
        }
        for (index, stored) in stored[..bits].iter().enumerate() {
            for first in (0..VECTOR).step_by(16) {
                bytes[self.offset(bits, index, first)..][..16].copy_from_slice(&stored[first..][..16]);
            }
        }
    }

    pub(super) fn read(self, bits: usize, bytes: &[u8]) -> Block {
        let mut block = [[0; 32]; PANEL];
        for vector in 0..8 {
            let mut quants = [0_u8; VECTOR];
            for (index, in_byte, in_quant, mask) in self.fields(bits, vector) {
                for (byte, quant) in quants.iter_mut().enumerate() {
                    *quant |= ((bytes[self.offset(bits, index, byte)] >> in_byte) & mask) << in_quant;
                }
            }
            for (byte, quant) in quants.into_iter().enumerate() {
                let (row, column) = self.position(vector, byte);
                block[row][column] = ((quant ^ self.sign_flip(bits)) << (8 - bits)).cast_signed() >> (8 - bits);
            }
        }
        block
    }

    fn position(self, vector: usize, byte: usize) -> (usize, usize) {
        match self {
            Self::Plain | Self::Dot => (byte / 4, 4 * vector + byte % 4),
            Self::Matrix => (byte / 16 * 4 + vector % 2 * 2 + byte % 16 / 8, vector / 2 * 8 + byte % 8),
        }
    }

    /// What makes a signed quant unsigned.
    fn sign_flip(self, bits: usize) -> u8 {
        u8::from(self == Self::Plain) << (bits - 1)
    }

    /// For each part of a vector's quants: its stored vector, its first bit there and in the quant, and its mask.
    fn fields(self, bits: usize, vector: usize) -> impl Iterator<Item = (usize, usize, usize, u8)> {
        let (whole_at, spare_at) = if self == Self::Plain { (0, bits) } else { (8 - bits, 0) };
        let (pieces, start) = match Place::of(bits, vector) {
            Place::Whole(stored) => ([Some(Piece { stored, first: 0, count: bits }), None, None], whole_at),
            Place::Spare(pieces) => (pieces, spare_at),
        };
        pieces.into_iter().flatten().scan(0, move |taken, Piece { stored, first, count }| {
            *taken += count;
            Some((stored, start + first, *taken - count, u8::MAX >> (8 - count)))
        })
    }
}
