//! What a job costs in CPU time and in heap, neither of which depends much on what else is running.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize};

use agentlib::BoxError;
use rustix::time::{ClockId, clock_gettime};

static COUNTING: AtomicBool = AtomicBool::new(false);
/// Bytes beyond those at the job's start.
static HELD: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);

pub(super) struct Cost {
    pub(super) cpu_ms: f64,
    pub(super) peak_mib: f64,
}

impl Cost {
    pub(super) async fn of(job: impl Future<Output = Result<(), BoxError>>) -> Result<Self, BoxError> {
        [&HELD, &PEAK].iter().for_each(|count| count.store(0, Relaxed));
        COUNTING.store(true, Relaxed);
        let start = cpu_ms();
        let outcome = job.await;
        COUNTING.store(false, Relaxed);
        outcome.map(|()| Self { cpu_ms: cpu_ms() - start, peak_mib: PEAK.load(Relaxed) as f64 / f64::from(1 << 20) })
    }
}

fn cpu_ms() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6
}

/// The system's allocator, which counts only during a job of `scaling`. The resident size would hide
/// whatever fits in memory that earlier jobs have freed.
pub struct CountingAllocator;

fn count(growth: isize) {
    if COUNTING.load(Relaxed) {
        PEAK.fetch_max(HELD.fetch_add(growth, Relaxed) + growth, Relaxed);
    }
}

#[expect(unsafe_code)]
// SAFETY: each call goes to the system's allocator as it is.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size().cast_signed());
        // SAFETY: as the caller vouches.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size().cast_signed());
        // SAFETY: as the caller vouches.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size.cast_signed() - layout.size().cast_signed());
        // SAFETY: as the caller vouches.
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-layout.size().cast_signed());
        // SAFETY: as the caller vouches.
        unsafe { System.dealloc(pointer, layout) }
    }
}
