//! ggml's block formats, unpacked so that each lane holds one row.

use super::input::Start;
use super::simd::Simd;

const NIBBLES: u32 = 0x0f0f_0f0f;

/// 32 weights of each of `S::LANES` rows.
pub(super) struct Unpacked<S: Simd> {
    /// One byte for each weight, four to a lane.
    pub(super) quants: [S::Ints; 8],
    /// The scale, and what the format's [`Second`] says.
    pub(super) scales: [S::Floats; 2],
}

/// What a format has besides one scale for 32 weights.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Second {
    Nothing,
    /// A number that is added to each weight.
    Offset,
    /// Another scale, for the last 16 weights.
    Scale,
}

/// Takes the blocks of a row in order.
pub(super) trait Sink<S: Simd> {
    /// # Safety
    ///
    /// As for [`Simd`], and the sink must have room.
    unsafe fn take(&mut self, block: Unpacked<S>);
}

pub(super) trait Format {
    /// The bytes of one of ggml's blocks.
    const BYTES: usize;
    /// How many blocks of 32 weights that holds.
    const BLOCKS: usize;
    /// The largest magnitude of a quant.
    const LARGEST: u8;
    const SECOND: Second;

    /// Where a sum starts, so that the quant that stands for zero adds nothing.
    fn start<S: Simd>(half: usize) -> Start;

    /// # Safety
    ///
    /// As for [`Simd`]. `S::LANES` blocks must lie at `first`, `stride` bytes apart.
    unsafe fn unpack<S: Simd>(first: *const u8, stride: usize, sink: &mut impl Sink<S>);
}

pub(super) struct Q8_0;

impl Format for Q8_0 {
    const BYTES: usize = 34;
    const BLOCKS: usize = 1;
    const LARGEST: u8 = 128;
    const SECOND: Second = Second::Nothing;

    #[inline(always)]
    fn start<S: Simd>(_half: usize) -> Start {
        if S::SIGNED_WEIGHTS { Start::Zero } else { Start::Minus128 }
    }

    #[inline(always)]
    unsafe fn unpack<S: Simd>(first: *const u8, stride: usize, sink: &mut impl Sink<S>) {
        let mut quants = load_32::<S>(first.add(2), stride);
        if !S::SIGNED_WEIGHTS {
            for four in &mut quants {
                *four = S::xor(*four, S::ints(0x8080_8080));
            }
        }
        sink.take(Unpacked { quants, scales: [S::load_scales(first, stride); 2] });
    }
}

pub(super) struct Q4_0;

impl Format for Q4_0 {
    const BYTES: usize = 18;
    const BLOCKS: usize = 1;
    const LARGEST: u8 = 15;
    const SECOND: Second = Second::Nothing;

    #[inline(always)]
    fn start<S: Simd>(_half: usize) -> Start {
        Start::Minus8
    }

    #[inline(always)]
    unsafe fn unpack<S: Simd>(first: *const u8, stride: usize, sink: &mut impl Sink<S>) {
        let quants = load_nibbles::<S>(first.add(2), stride);
        sink.take(Unpacked { quants, scales: [S::load_scales(first, stride); 2] });
    }
}

pub(super) struct Q5_0;

impl Format for Q5_0 {
    const BYTES: usize = 22;
    const BLOCKS: usize = 1;
    const LARGEST: u8 = 31;
    const SECOND: Second = Second::Nothing;

    #[inline(always)]
    fn start<S: Simd>(_half: usize) -> Start {
        Start::Minus16
    }

    #[inline(always)]
    unsafe fn unpack<S: Simd>(first: *const u8, stride: usize, sink: &mut impl Sink<S>) {
        let [head, next, ..] = S::load_rows(first, stride);
        let mut quants = load_nibbles::<S>(first.add(6), stride);
        for (index, four) in (0..).zip(&mut quants) {
            let bits =
                if index < 4 { S::shift_right(head, 16 + 4 * index) } else { S::shift_right(next, 4 * index - 16) };
            // The product has bit n of the nibble as bit 4 of byte n.
            let spread = S::mul_ints(S::and(bits, S::ints(15)), S::ints(0x0204_0810));
            *four = S::or(*four, S::and(spread, S::ints(0x1010_1010)));
        }
        sink.take(Unpacked { quants, scales: [S::from_low_f16(head); 2] });
    }
}

pub(super) type Q4K = WithOffsets<false>;
pub(super) type Q5K = WithOffsets<true>;

pub(super) struct WithOffsets<const FIFTH_BITS: bool>;

impl<const FIFTH_BITS: bool> Format for WithOffsets<FIFTH_BITS> {
    const BYTES: usize = if FIFTH_BITS { 176 } else { 144 };
    const BLOCKS: usize = 8;
    const LARGEST: u8 = if FIFTH_BITS { 31 } else { 15 };
    const SECOND: Second = Second::Offset;

    #[inline(always)]
    fn start<S: Simd>(_half: usize) -> Start {
        Start::Zero
    }

    #[inline(always)]
    unsafe fn unpack<S: Simd>(first: *const u8, stride: usize, sink: &mut impl Sink<S>) {
        let [factors, scales, offsets, shared] = S::load_rows(first, stride);
        let negative = S::xor(S::shift_right(factors, 16), S::ints(0x8000));
        let factors = [S::from_low_f16(factors), S::from_low_f16(negative)];
        // Six bits for each of eight blocks, a byte each: the first four, then the last four.
        let mut sixes = [[scales; 2], [offsets; 2]];
        for (shift, [early, late]) in [0, 4].into_iter().zip(&mut sixes) {
            *early = field::<S>(*early, 0, 0x3f3f_3f3f);
            *late = S::or(field::<S>(shared, shift, NIBBLES), field::<S>(*late, 2, 0x3030_3030));
        }
        let mut fifth = if FIFTH_BITS { load_32::<S>(first.add(16), stride) } else { [shared; 8] };

        for pair in 0..4 {
            let both = load_32::<S>(first.add(Self::BYTES - 128 + 32 * pair), stride);
            for shift in [0, 4] {
                let mut block = Unpacked::<S> { quants: both, scales: factors };
                for (four, fifth) in block.quants.iter_mut().zip(&mut fifth) {
                    *four = field::<S>(*four, shift, NIBBLES);
                    if FIFTH_BITS {
                        *four = S::or(*four, S::and(S::shift_left(*fifth, 4), S::ints(0x1010_1010)));
                        *fifth = S::shift_right(*fifth, 1);
                    }
                }
                for (scale, [now, later]) in block.scales.iter_mut().zip(&mut sixes) {
                    *scale = S::mul(*scale, S::from_ints(field::<S>(*now, 0, 0xff)));
                    *now = if (pair, shift) == (1, 4) { *later } else { S::shift_right(*now, 8) };
                }
                sink.take(block);
            }
        }
    }
}

pub(super) struct Q6K;

impl Format for Q6K {
    const BYTES: usize = 210;
    const BLOCKS: usize = 8;
    const LARGEST: u8 = 63;
    const SECOND: Second = Second::Scale;

    #[inline(always)]
    fn start<S: Simd>(half: usize) -> Start {
        if half == 0 { Start::FirstHalfMinus32 } else { Start::SecondHalfMinus32 }
    }

    #[inline(always)]
    unsafe fn unpack<S: Simd>(first: *const u8, stride: usize, sink: &mut impl Sink<S>) {
        let factor = S::from_low_f16(S::shift_right(S::load_rows(first.add(194), stride)[3], 16));
        let scales = S::load_rows(first.add(192), stride);
        for half in 0..2 {
            let low = [load_32::<S>(first.add(64 * half), stride), load_32::<S>(first.add(64 * half + 32), stride)];
            let high = load_32::<S>(first.add(128 + 32 * half), stride);
            sink.take(six_bit_block::<S, 0>(low[0], &high, scales[2 * half], factor));
            sink.take(six_bit_block::<S, 1>(low[1], &high, scales[2 * half], factor));
            sink.take(six_bit_block::<S, 2>(low[0], &high, scales[2 * half + 1], factor));
            sink.take(six_bit_block::<S, 3>(low[1], &high, scales[2 * half + 1], factor));
        }
    }
}

/// One of the four blocks that share the bytes of `high`.
#[inline(always)]
unsafe fn six_bit_block<S: Simd, const INDEX: u32>(
    low: [S::Ints; 8],
    high: &[S::Ints; 8],
    scales: S::Ints,
    factor: S::Floats,
) -> Unpacked<S> {
    let mut block = Unpacked::<S> { quants: low, scales: [factor; 2] };
    for (four, high) in block.quants.iter_mut().zip(high) {
        let moved = if INDEX < 3 { S::shift_left(*high, 4 - 2 * INDEX.min(2)) } else { S::shift_right(*high, 2) };
        *four = S::or(field::<S>(*four, INDEX / 2 * 4, NIBBLES), S::and(moved, S::ints(0x3030_3030)));
    }
    for (byte, scale) in (INDEX % 2 * 2..).zip(&mut block.scales) {
        *scale = S::mul(*scale, S::from_ints(S::shift_right_signed(S::shift_left(scales, 24 - 8 * byte), 24)));
    }
    block
}

#[inline(always)]
unsafe fn field<S: Simd>(bits: S::Ints, shift: u32, mask: u32) -> S::Ints {
    S::and(S::shift_right(bits, shift), S::ints(mask))
}

#[inline(always)]
unsafe fn load_32<S: Simd>(first: *const u8, stride: usize) -> [S::Ints; 8] {
    let ([a, b, c, d], [e, f, g, h]) = (S::load_rows(first, stride), S::load_rows(first.add(16), stride));
    [a, b, c, d, e, f, g, h]
}

/// 16 bytes, whose low nibbles are the first 16 weights.
#[inline(always)]
unsafe fn load_nibbles<S: Simd>(first: *const u8, stride: usize) -> [S::Ints; 8] {
    let both = S::load_rows(first, stride);
    let mut quants = [both[0]; 8];
    for index in 0..4 {
        (quants[index], quants[index + 4]) = (field::<S>(both[index], 0, NIBBLES), field::<S>(both[index], 4, NIBBLES));
    }
    quants
}
