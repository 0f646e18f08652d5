//! Fetches the next weights into the cache, in order, while the present ones are computed.
//!
//! The kernels read many rows side by side. Memory is fastest when it sees one sequential stream.

const LINE: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct Ahead {
    next: *const u8,
    end: *const u8,
    lines_per_step: usize,
}

impl Ahead {
    /// Spreads `bytes` over so many calls of [`step`](Self::step).
    #[inline(always)]
    pub(super) fn new<T>(bytes: &[T], steps: usize) -> Self {
        let range = bytes.as_ptr_range();
        let lines_per_step = size_of_val(bytes).div_ceil(LINE * steps.max(1));
        Self { next: range.start.cast(), end: range.end.cast(), lines_per_step }
    }

    #[inline(always)]
    pub(super) fn step(&mut self) {
        if self.next < self.end {
            for _ in 0..self.lines_per_step {
                prefetch(self.next);
                self.next = self.next.wrapping_add(LINE);
            }
        }
    }
}

/// Fetches as fast as a reader reads, a fixed way ahead of it.
#[derive(Clone, Copy)]
pub(super) struct Paced<const FIRST_LEVEL: bool> {
    next: *const u8,
    end: *const u8,
}

impl<const FIRST_LEVEL: bool> Paced<FIRST_LEVEL> {
    #[inline(always)]
    pub(super) fn new(bytes: &[u8]) -> Self {
        Self { next: bytes.as_ptr(), end: bytes.as_ptr_range().end }
    }

    /// With a constant, no loop is left.
    #[inline(always)]
    pub(super) fn advance(&mut self, bytes: usize) {
        if self.next < self.end {
            for line in 0..bytes.div_ceil(LINE) {
                let address = self.next.wrapping_add(line * LINE);
                if FIRST_LEVEL { prefetch_near(address) } else { prefetch(address) }
            }
            self.next = self.next.wrapping_add(bytes);
        }
    }
}

/// Into the second-level cache, which can wait for more lines at once than the first.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: A prefetch never faults, and every x86-64 has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: A prefetch never faults, and changes nothing that a program can see.
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags));
    }
    let _ = address;
}

/// The same for so many bytes, which are known when it is compiled.
#[inline(always)]
pub(super) fn prefetch_bytes(address: *const u8, bytes: usize) {
    #[cfg(target_arch = "aarch64")]
    if bytes.is_multiple_of(4 * LINE) {
        for first in (0..bytes).step_by(4 * LINE) {
            // SAFETY: As in `prefetch`.
            unsafe {
                std::arch::asm!(
                    ".irp offset, 0, 64, 128, 192", "prfm pldl2keep, [{}, \\offset]", ".endr",
                    in(reg) address.addr().wrapping_add(first), options(nomem, nostack, preserves_flags),
                );
            }
        }
        return;
    }
    for line in 0..bytes.div_ceil(LINE) {
        prefetch(address.wrapping_add(LINE * line));
    }
}

/// Into the first-level cache, for what is in the second already.
#[inline(always)]
fn prefetch_near(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: As in `prefetch`.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: As in `prefetch`.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags));
    }
    let _ = address;
}
