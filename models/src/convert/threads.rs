//! Work that is shared among a few threads, with a result that does not depend on how many there are.

use std::sync::Mutex;
use std::thread::{self, Builder};

use crate::limits::Demand;

/// Phones have at most so many big cores.
const MOST: usize = 4;
const STACK: usize = 512 << 10;
/// The address space that glibc reserves for a new thread's heap.
const ARENA: u64 = 128 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Threads {
    helpers: usize,
}

impl Threads {
    /// As many as the device has cores for, or only this one if the process could not have `buffers` beside them.
    pub(crate) fn beside(buffers: Demand) -> Self {
        let helpers = thread::available_parallelism().map_or(1, usize::from).min(MOST) - 1;
        let own = Demand { data: (2 * helpers * STACK) as u64, other: helpers as u64 * ARENA };
        Self { helpers: if (buffers + own).check().is_ok() { helpers } else { 0 } }
    }

    pub(crate) fn for_each<T>(self, items: impl ExactSizeIterator<Item = T> + Send, work: impl Fn(T) + Sync) {
        let helpers = self.helpers.min(items.len().saturating_sub(1));
        let items = Mutex::new(items);
        let drain = || std::iter::from_fn(|| items.lock().ok()?.next()).for_each(&work);
        thread::scope(|scope| {
            for _ in 0..helpers {
                // The others take the share of one that cannot be started.
                Builder::new().stack_size(STACK).spawn_scoped(scope, drain).ok();
            }
            drain();
        });
    }
}
