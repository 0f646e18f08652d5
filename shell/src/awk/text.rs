//! A string of bytes. A short one needs no allocation, and a long one is shared.

use core::cell::OnceCell;
use core::hash::{Hash, Hasher};
use core::ops::Deref;

use crate::Stop;
use crate::memory::{self, Lease};
use crate::prelude::*;
use crate::text::char_length;

const SHORT_BYTES: usize = 14;
/// About what a long text takes beside its bytes.
const OVERHEAD_BYTES: usize = 80;

#[derive(Clone)]
pub(super) enum Text {
    Short(u8, [u8; SHORT_BYTES]),
    Long(Rc<Long>),
}

pub(super) struct Long {
    bytes: Vec<u8>,
    is_ascii: OnceCell<bool>,
    lease: Lease,
}

impl Text {
    pub(super) const EMPTY: Self = Self::Short(0, [0; SHORT_BYTES]);

    /// If it takes more memory than is left, the script is stopped at its next check.
    #[inline]
    pub(super) fn new(bytes: &[u8]) -> Self {
        let mut text = Self::EMPTY;
        text.assign(bytes);
        text
    }

    /// Uses its buffer again where it can.
    #[inline]
    pub(super) fn assign(&mut self, bytes: &[u8]) {
        match self {
            Self::Short(length, short) if bytes.len() <= SHORT_BYTES => {
                short[..bytes.len()].copy_from_slice(bytes);
                *length = bytes.len() as u8;
            }
            _ => self.assign_long(bytes),
        }
    }

    fn assign_long(&mut self, bytes: &[u8]) {
        let fitting = bytes.len()..=2 * bytes.len() + OVERHEAD_BYTES;
        if let Some(long) = self.unshared().filter(|long| fitting.contains(&long.bytes.capacity())) {
            long.bytes.clear();
            long.bytes.extend_from_slice(bytes);
            long.is_ascii.take();
        } else if bytes.len() <= SHORT_BYTES {
            *self = Self::new(bytes);
        } else {
            *self = Self::EMPTY;
            let mut lease = Lease::default();
            lease.force(bytes.len() + OVERHEAD_BYTES);
            *self = Self::Long(Rc::new(Long { bytes: bytes.into(), is_ascii: OnceCell::new(), lease }));
        }
    }

    /// In place if no one else has it, so that a text is built up in linear time. It gives the bytes that it has copied.
    pub(super) fn append(&mut self, more: &[u8]) -> Result<usize, Stop> {
        let Some(long) = self.unshared() else {
            memory::check_growth(self)?;
            *self = Self::new(&[self, more].concat());
            return Ok(self.len());
        };
        let (length, capacity) = (long.bytes.len(), long.bytes.capacity());
        if length + more.len() > capacity {
            let spare = more.len() + length / 4;
            long.lease.grow(length + spare - capacity)?;
            long.bytes.reserve_exact(spare);
        }
        long.bytes.extend_from_slice(more);
        if !more.is_ascii() {
            long.is_ascii.take();
        }
        Ok(more.len())
    }

    fn unshared(&mut self) -> Option<&mut Long> {
        if let Self::Long(long) = self { Rc::get_mut(long) } else { None }
    }

    /// A copy that costs nothing to keep, and leaves this one's buffer to be used again.
    pub(super) fn kept(&self) -> Self {
        if self.len() <= OVERHEAD_BYTES { Self::new(self) } else { self.clone() }
    }

    pub(super) fn has_only_ascii(&self) -> bool {
        if let Self::Long(long) = self { *long.is_ascii.get_or_init(|| long.bytes.is_ascii()) } else { self.is_ascii() }
    }
}

impl Deref for Text {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Short(length, bytes) => &bytes[..usize::from(*length).min(SHORT_BYTES)],
            Self::Long(long) => &long.bytes,
        }
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Text {}

impl Hash for Text {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write(self);
    }
}

pub(super) fn count_chars(bytes: &[u8]) -> usize {
    if bytes.is_ascii() {
        return bytes.len();
    }
    bytes.utf8_chunks().map(|chunk| chunk.valid().chars().count() + chunk.invalid().len()).sum()
}

/// The length of the first `count` characters.
pub(super) fn span_of_chars(bytes: &[u8], count: usize) -> usize {
    let (mut at, mut left) = (0, count);
    while left > 0 && at < bytes.len() {
        (at, left) = (at + char_length(&bytes[at..]), left - 1);
    }
    at
}
