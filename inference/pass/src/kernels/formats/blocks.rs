//! The formats whose blocks have 32 weights.

use super::{Format, Second, Simd, Sink, Start, Unpacked, load_32, load_nibbles, nonlinear};

pub(crate) struct Q8_0;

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

pub(crate) struct Q4_0;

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

pub(crate) struct Q5_0;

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
            *four = with_fifth_bits::<S>(*four, bits);
        }
        sink.take(Unpacked { quants, scales: [S::from_low_f16(head); 2] });
    }
}

pub(crate) type Q4_1 = WithMinimum<false>;
pub(crate) type Q5_1 = WithMinimum<true>;

pub(crate) struct WithMinimum<const FIFTH_BITS: bool>;

impl<const FIFTH_BITS: bool> Format for WithMinimum<FIFTH_BITS> {
    const BYTES: usize = if FIFTH_BITS { 24 } else { 20 };
    const BLOCKS: usize = 1;
    const LARGEST: u8 = if FIFTH_BITS { 31 } else { 15 };
    const SECOND: Second = Second::Offset;

    #[inline(always)]
    fn start<S: Simd>(_half: usize) -> Start {
        Start::Zero
    }

    #[inline(always)]
    unsafe fn unpack<S: Simd>(first: *const u8, stride: usize, sink: &mut impl Sink<S>) {
        let [factors, fifth, ..] = S::load_rows(first, stride);
        let mut quants = load_nibbles::<S>(first.add(Self::BYTES - 16), stride);
        if FIFTH_BITS {
            for (index, four) in (0..).zip(&mut quants) {
                *four = with_fifth_bits::<S>(*four, S::shift_right(fifth, 4 * index));
            }
        }
        sink.take(Unpacked {
            quants,
            scales: [S::from_low_f16(factors), S::from_low_f16(S::shift_right(factors, 16))],
        });
    }
}

pub(crate) struct Iq4Nl;

impl Format for Iq4Nl {
    const BYTES: usize = 18;
    const BLOCKS: usize = 1;
    const LARGEST: u8 = Q8_0::LARGEST;
    const SECOND: Second = Second::Nothing;

    #[inline(always)]
    fn start<S: Simd>(half: usize) -> Start {
        Q8_0::start::<S>(half)
    }

    #[inline(always)]
    unsafe fn unpack<S: Simd>(first: *const u8, stride: usize, sink: &mut impl Sink<S>) {
        sink.take(Unpacked {
            quants: nonlinear::<S>(first.add(2), stride),
            scales: [S::load_scales(first, stride); 2],
        });
    }
}

/// Bit n of `bits` becomes bit 4 of byte n.
#[inline(always)]
unsafe fn with_fifth_bits<S: Simd>(four: S::Ints, bits: S::Ints) -> S::Ints {
    let spread = S::mul_ints(S::and(bits, S::ints(15)), S::ints(0x0204_0810));
    S::or(four, S::and(spread, S::ints(0x1010_1010)))
}
