//! Holds a script to its limits of steps, time and stack.

use core::cell::Cell;
use core::cmp::Ordering;
use core::time::Duration;

use crate::prelude::*;
use crate::{Host, Stop, memory};

/// The stack that a script's thread must have. Only the part that is used costs memory.
pub const STACK_BYTES: usize = 32 << 20;
/// The rest is for what cannot be metered, such as jaq's parser and the dropping of values.
const METERED_STACK_BYTES: usize = 8 << 20;
/// The work, in bytes handled, after which the host is asked for the time.
const WORK_PER_PULSE: usize = 16 << 10;
const WORK_PER_STEP: usize = 1 << 10;

/// What one script may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Time spent computing. Waits for tools, the user and a suspended app do not count.
    pub time: Duration,
    /// Commands and turns of loops, and steps of `jq` and `sed`.
    pub steps: u64,
    /// Variables, arguments, pipes, and what `sort`, `jq` and the like hold.
    pub memory_bytes: usize,
    /// Standard output and standard error together.
    pub output_bytes: usize,
    /// Calls of tools and of the app's commands.
    pub calls: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(3),
            steps: 50_000_000,
            memory_bytes: 64 << 20,
            output_bytes: 8 << 20,
            calls: 1_000,
        }
    }
}

pub(crate) struct Meter {
    pub(crate) host: Rc<dyn Host>,
    pub(crate) limits: Limits,
    steps: Cell<u64>,
    work: Cell<usize>,
    stack_base: usize,
}

impl Meter {
    pub(crate) fn new(host: Rc<dyn Host>, limits: Limits) -> Self {
        memory::begin(limits.memory_bytes);
        Self { host, limits, steps: Cell::new(0), work: Cell::new(0), stack_base: stack_position() }
    }

    pub(crate) fn step(&self) -> Result<(), Stop> {
        self.steps.set(self.steps.get() + 1);
        if self.steps.get() > self.limits.steps {
            return Err(Stop::Limit(format!("it took more than {} steps; is a loop endless?", self.limits.steps)));
        }
        if self.stack_base.abs_diff(stack_position()) > METERED_STACK_BYTES {
            return Err(too_deep());
        }
        self.work(WORK_PER_STEP)
    }

    /// Notes that so many bytes have been handled.
    #[inline]
    pub(crate) fn work(&self, bytes: usize) -> Result<(), Stop> {
        self.work.set(self.work.get().saturating_add(bytes));
        if self.work.get() < WORK_PER_PULSE { Ok(()) } else { self.pulse() }
    }

    pub(crate) fn pulse(&self) -> Result<(), Stop> {
        self.work.set(0);
        if memory::is_overdrawn() {
            return Err(memory::exhausted());
        }
        match self.host.pulse()? > self.limits.time {
            true => Err(Stop::Limit(format!("it computed for more than {:?}; is a loop endless?", self.limits.time))),
            false => Ok(()),
        }
    }

    /// A stable sort that can be stopped. `size` is the work of comparing an item.
    pub(crate) fn sort<T: Clone>(
        &self,
        items: &mut Vec<T>,
        size: impl Fn(&T) -> usize,
        compare: impl Fn(&T, &T) -> Ordering,
    ) -> Result<(), Stop> {
        let _spare = memory::Lease::of(size_of_val(&items[..]))?;
        let (mut run, mut merged) = (1, Vec::with_capacity(items.len()));
        while run < items.len() {
            for pair in items.chunks(2 * run) {
                let (mut left, mut right) = pair.split_at(run.min(pair.len()));
                while let ([first, ..], [second, ..]) = (left, right) {
                    self.work(size(first) + size(second))?;
                    let side = if compare(second, first).is_lt() { &mut right } else { &mut left };
                    merged.extend(side.split_off_first().cloned());
                }
                merged.extend(left.iter().chain(right).cloned());
            }
            core::mem::swap(items, &mut merged);
            merged.clear();
            run *= 2;
        }
        Ok(())
    }
}

pub(crate) fn too_deep() -> Stop {
    Stop::Limit("it nests or recurses too deeply; use a loop".into())
}

#[inline(always)]
fn stack_position() -> usize {
    let marker = 0u8;
    core::ptr::from_ref(core::hint::black_box(&marker)).addr()
}
