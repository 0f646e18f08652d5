//! The formats that pack eight blocks of 32 weights under one scale.

use super::{Format, NIBBLES, Q8_0, Second, Simd, Sink, Start, Unpacked, field, load_32, nonlinear};

const TWO_BITS: u32 = 0x0303_0303;

pub(crate) type Q4K = WithOffsets<false>;
pub(crate) type Q5K = WithOffsets<true>;

pub(crate) struct WithOffsets<const FIFTH_BITS: bool>;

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

pub(crate) struct Q6K;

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

pub(crate) struct Q3K;

impl Format for Q3K {
    const BYTES: usize = 110;
    const BLOCKS: usize = 8;
    /// Each quant is taken eight times, which puts zero at 32 as in Q6_K.
    const LARGEST: u8 = 56;
    const SECOND: Second = Second::Scale;

    #[inline(always)]
    fn start<S: Simd>(half: usize) -> Start {
        Q6K::start::<S>(half)
    }

    #[inline(always)]
    unsafe fn unpack<S: Simd>(first: *const u8, stride: usize, sink: &mut impl Sink<S>) {
        let factor = S::from_low_f16(S::shift_right(S::load_rows(first.add(94), stride)[3], 16));
        let (factor, [_, early, late, tops]) = (S::mul(factor, S::floats(0.125)), S::load_rows(first.add(92), stride));
        let mut third = load_32::<S>(first, stride);
        for half in 0..2 {
            let mut low = load_32::<S>(first.add(32 + 32 * half as usize), stride);
            for (pair, nibbles) in (2 * half..).zip([early, late]) {
                let top = S::shift_left(field::<S>(tops, 2 * pair, TWO_BITS), 4);
                let mut sixes = S::or(field::<S>(nibbles, 4 * half, NIBBLES), top);
                for _ in 0..2 {
                    let mut block = Unpacked::<S> { quants: low, scales: [factor; 2] };
                    for ((four, low), third) in block.quants.iter_mut().zip(&mut low).zip(&mut third) {
                        let top = S::and(S::shift_left(*third, 5), S::ints(0x2020_2020));
                        *four = S::or(S::and(S::shift_left(*low, 3), S::ints(TWO_BITS << 3)), top);
                        (*low, *third) = (S::shift_right(*low, 2), S::shift_right(*third, 1));
                    }
                    for scale in &mut block.scales {
                        *scale = S::mul(*scale, less_32::<S>(field::<S>(sixes, 0, 0xff)));
                        sixes = S::shift_right(sixes, 8);
                    }
                    sink.take(block);
                }
            }
        }
    }
}

pub(crate) struct Q2K;

impl Format for Q2K {
    const BYTES: usize = 84;
    const BLOCKS: usize = 8;
    /// The small scale of each 16 weights is multiplied into their quants.
    const LARGEST: u8 = 45;
    const SECOND: Second = Second::Offsets;

    #[inline(always)]
    fn start<S: Simd>(_half: usize) -> Start {
        Start::Zero
    }

    #[inline(always)]
    unsafe fn unpack<S: Simd>(first: *const u8, stride: usize, sink: &mut impl Sink<S>) {
        let (factors, packed) = (S::load_rows(first.add(68), stride)[3], S::load_rows(first, stride));
        let negative = S::from_low_f16(S::xor(S::shift_right(factors, 16), S::ints(0x8000)));
        for half in 0..2 {
            let mut both = load_32::<S>(first.add(16 + 32 * half), stride);
            for mut bytes in [packed[2 * half], packed[2 * half + 1]] {
                for _ in 0..2 {
                    let (mut quants, scales) = (both, [field::<S>(bytes, 0, 15), field::<S>(bytes, 8, 15)]);
                    for (index, (four, both)) in quants.iter_mut().zip(&mut both).enumerate() {
                        *four = S::mul_ints(field::<S>(*both, 0, TWO_BITS), scales[index / 4]);
                        *both = S::shift_right(*both, 2);
                    }
                    let early = S::mul(negative, S::from_ints(field::<S>(bytes, 4, 15)));
                    let late = S::mul(negative, S::from_ints(field::<S>(bytes, 12, 15)));
                    sink.take_with_offset(Unpacked { quants, scales: [S::from_low_f16(factors), early] }, late);
                    bytes = S::shift_right(bytes, 16);
                }
            }
        }
    }
}

pub(crate) struct Iq4Xs;

impl Format for Iq4Xs {
    const BYTES: usize = 136;
    const BLOCKS: usize = 8;
    const LARGEST: u8 = Q8_0::LARGEST;
    const SECOND: Second = Second::Nothing;

    #[inline(always)]
    fn start<S: Simd>(half: usize) -> Start {
        Q8_0::start::<S>(half)
    }

    #[inline(always)]
    unsafe fn unpack<S: Simd>(first: *const u8, stride: usize, sink: &mut impl Sink<S>) {
        let [head, mut nibbles, ..] = S::load_rows(first, stride);
        let (factor, mut tops) = (S::from_low_f16(head), S::shift_right(head, 12));
        for block in 0..8 {
            let scale = S::mul(factor, less_32::<S>(S::or(field::<S>(nibbles, 0, 15), field::<S>(tops, 0, 0x30))));
            sink.take(Unpacked { quants: nonlinear::<S>(first.add(8 + 16 * block), stride), scales: [scale; 2] });
            (nibbles, tops) = (S::shift_right(nibbles, 4), S::shift_right(tops, 2));
        }
    }
}

#[inline(always)]
unsafe fn less_32<S: Simd>(six_bits: S::Ints) -> S::Floats {
    S::add(S::from_ints(six_bits), S::floats(-32.0))
}
