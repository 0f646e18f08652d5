//! Counts the memory that a script holds.
//!
//! jaq builds values through traits that take no context, so the count is kept by thread.

use core::ops::Deref;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};

use crate::Stop;
use crate::prelude::*;

/// Bytes that count against the script's limit for as long as this lives.
#[derive(Debug, Default)]
pub(crate) struct Lease(usize);

impl Lease {
    pub(crate) fn of(bytes: usize) -> Result<Self, Stop> {
        let mut lease = Self::default();
        lease.grow(bytes).map(|()| lease)
    }

    pub(crate) fn grow(&mut self, bytes: usize) -> Result<(), Stop> {
        fits(bytes)?;
        self.0 += bytes;
        with_ledger(|ledger| ledger.add(bytes));
        Ok(())
    }

    /// For memory that has been taken already, where no error can be returned.
    pub(crate) fn force(&mut self, bytes: usize) {
        if self.grow(bytes).is_err() {
            overdraw();
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0
    }

    #[inline]
    pub(crate) fn shrink(&mut self, bytes: usize) {
        let bytes = bytes.min(self.0);
        self.0 -= bytes;
        with_ledger(|ledger| ledger.add(bytes.wrapping_neg()));
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.shrink(self.0);
    }
}

/// A lease for buffers that are used again, and so stay as large as they have been.
#[derive(Default)]
pub(crate) struct Tally(Lease);

impl Tally {
    #[inline]
    pub(crate) fn cover(&mut self, bytes: usize) -> Result<(), Stop> {
        if bytes <= self.0.0 { Ok(()) } else { self.0.grow(bytes - self.0.0) }
    }
}

/// A value with the lease for its memory.
#[derive(Debug, Default)]
pub(crate) struct Held<T> {
    pub(crate) value: T,
    pub(crate) lease: Lease,
}

impl<T> Deref for Held<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl Held<Vec<u8>> {
    pub(crate) fn extend(&mut self, bytes: &[u8]) -> Result<(), Stop> {
        self.lease.grow(bytes.len())?;
        self.value.extend_from_slice(bytes);
        Ok(())
    }
}

pub(crate) type Texts = Held<Vec<String>>;

impl Texts {
    pub(crate) fn of(texts: impl IntoIterator<Item = impl Into<String>>) -> Result<Self, Stop> {
        let mut held = Self::default();
        texts.into_iter().try_for_each(|text| held.push(text.into())).map(|()| held)
    }

    pub(crate) fn push(&mut self, text: String) -> Result<(), Stop> {
        self.lease.grow(text.len() + 2 * size_of::<String>())?;
        self.value.push(text);
        Ok(())
    }
}

/// Fails unless `bytes` more could be held.
#[inline]
pub(crate) fn fits(bytes: usize) -> Result<(), Stop> {
    let used = with_ledger(|ledger| ledger.used.load(Relaxed));
    if used.saturating_add(bytes) <= limit() { Ok(()) } else { Err(exhausted()) }
}

/// For a buffer that has no lease while it is being filled.
#[inline]
pub(crate) fn check_growth(buffer: &[u8]) -> Result<(), Stop> {
    if buffer.len() < 128 << 10 { Ok(()) } else { fits(buffer.len()) }
}

pub(crate) fn limit() -> usize {
    with_ledger(|ledger| ledger.limit.load(Relaxed))
}

#[cold]
pub(crate) fn exhausted() -> Stop {
    let advice = "filter the data first, or stream it through a pipe";
    Stop::Limit(format!("it needs more than {} KiB of memory, or nests data too deeply; {advice}", limit() >> 10))
}

/// Stops the script at its next step, and before it shows any result.
pub(crate) fn overdraw() {
    with_ledger(|ledger| ledger.overdrawn.store(true, Relaxed));
}

pub(crate) fn is_overdrawn() -> bool {
    with_ledger(|ledger| ledger.overdrawn.load(Relaxed))
}

pub(crate) fn begin(limit: usize) {
    with_ledger(|ledger| {
        ledger.limit.store(limit, Relaxed);
        ledger.overdrawn.store(false, Relaxed);
    });
}

struct Ledger {
    used: AtomicUsize,
    limit: AtomicUsize,
    overdrawn: AtomicBool,
}

impl Ledger {
    const fn new() -> Self {
        Self { used: AtomicUsize::new(0), limit: AtomicUsize::new(0), overdrawn: AtomicBool::new(false) }
    }

    /// A thread's own ledger needs no atomic addition, which takes several times as long.
    #[inline]
    fn add(&self, bytes: usize) {
        if cfg!(feature = "std") {
            self.used.store(self.used.load(Relaxed).wrapping_add(bytes), Relaxed);
        } else {
            self.used.fetch_add(bytes, Relaxed);
        }
    }
}

#[cfg(feature = "std")]
fn with_ledger<T>(action: impl FnOnce(&Ledger) -> T) -> T {
    std::thread_local!(static LEDGER: Ledger = const { Ledger::new() });
    LEDGER.with(action)
}

#[cfg(not(feature = "std"))]
fn with_ledger<T>(action: impl FnOnce(&Ledger) -> T) -> T {
    static LEDGER: Ledger = Ledger::new();
    action(&LEDGER)
}
