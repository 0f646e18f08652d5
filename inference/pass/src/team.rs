//! Threads that go through the phases of one pass together.
//!
//! Each member has a share of a phase's units, so that it reads memory in order, and then takes
//! what is left of the others'. A phase ends when its units are done, and not when all members
//! have come, so a slow core or a thread that is still waking holds no one back.
//!
//! All teams of one size in a process share their helpers. One that finds them busy works alone for that pass.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, TryLockError, Weak};

use agentlib_core::decode::{EngineError, Interrupt};
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Some tens of microseconds. A longer wait means that someone lacks a core, and may want ours.
const SPINS: u32 = 1000;

/// By their number. The threads end with the last team that uses them.
static HELPERS: Mutex<Vec<(usize, Weak<Mutex<ThreadPool>>)>> = Mutex::new(Vec::new());

/// Some threads, of which the caller is one.
pub struct Team {
    /// All members but the caller. They sleep between passes.
    helpers: Option<Arc<Mutex<ThreadPool>>>,
    /// For each share, the phase in the high half and how many of its units are taken in the low.
    taken: Box<[Apart<AtomicU64>]>,
    /// The units done, over all phases.
    done: Apart<AtomicUsize>,
    stopped: Apart<AtomicBool>,
}

/// In a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
struct Apart<T>(T);

pub(crate) struct Member<'a> {
    team: &'a Team,
    interrupt: &'a Interrupt,
    index: usize,
    phase: u64,
    /// The units of all phases so far.
    units: usize,
}

impl Team {
    pub(crate) fn new(threads: usize) -> Result<Self, EngineError> {
        Ok(Self {
            helpers: (threads > 1).then(|| shared_helpers(threads - 1)).transpose()?,
            taken: (0..threads.max(1)).map(|_| Apart::default()).collect(),
            done: Apart::default(),
            stopped: Apart::default(),
        })
    }

    pub(crate) fn size(&self) -> usize {
        self.taken.len()
    }

    /// `work` on each item, in one phase.
    pub fn map<T: Sync, R: Send + Sync>(&mut self, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
        if items.len() < 2 {
            return items.iter().map(work).collect();
        }
        let results: Vec<_> = items.iter().map(|_| OnceLock::new()).collect();
        let each = |unit: usize, _| drop(results[unit].set(work(&items[unit])));
        self.run(&|| false, |member| member.phase(items.len(), each)).expect("nothing interrupts it");
        results.into_iter().filter_map(OnceLock::into_inner).collect()
    }

    /// Runs `pass` on every member. All must ask for the same phases.
    pub(crate) fn run(
        &mut self,
        interrupt: &Interrupt,
        pass: impl Fn(&mut Member<'_>) -> Result<(), EngineError> + Sync,
    ) -> Result<(), EngineError> {
        self.taken.iter_mut().for_each(|taken| *taken = Apart::default());
        (self.done, self.stopped) = Default::default();
        let (team, left) = (&*self, AtomicUsize::new(0));
        let join = |index| {
            let _leaving = Leaving(team, &left);
            pass(&mut Member { team, interrupt, index, phase: 0, units: 0 })
        };
        let helpers = match self.helpers.as_deref().map(Mutex::try_lock) {
            Some(Ok(helpers)) => helpers,
            Some(Err(TryLockError::Poisoned(helpers))) => helpers.into_inner(),
            Some(Err(TryLockError::WouldBlock)) | None => return join(0),
        };
        helpers.in_place_scope(|scope| {
            scope.spawn_broadcast(|_, helper| drop(join(helper.index() + 1)));
            let outcome = join(0);
            // The scope would go to sleep for a helper that is a moment behind.
            (0..SPINS).take_while(|_| left.load(Relaxed) < team.size()).for_each(|_| std::hint::spin_loop());
            outcome
        })
    }
}

fn shared_helpers(count: usize) -> Result<Arc<Mutex<ThreadPool>>, EngineError> {
    let mut all = HELPERS.lock().unwrap_or_else(PoisonError::into_inner);
    all.retain(|(_, helpers)| helpers.strong_count() > 0);
    if let Some(helpers) = all.iter().filter(|(known, _)| *known == count).find_map(|(_, helpers)| helpers.upgrade()) {
        return Ok(helpers);
    }
    let pool =
        ThreadPoolBuilder::new().num_threads(count).thread_name(|index| format!("agentlib-pass-{index}")).build();
    let helpers =
        Arc::new(Mutex::new(pool.map_err(|error| EngineError::Failed(format!("cannot start threads: {error}")))?));
    all.push((count, Arc::downgrade(&helpers)));
    Ok(helpers)
}

/// Keeps the others from waiting for a member that has panicked.
struct Leaving<'a>(&'a Team, &'a AtomicUsize);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.stopped.0.store(true, Relaxed);
        }
        self.1.fetch_add(1, Relaxed);
    }
}

impl Member<'_> {
    pub(crate) fn index(&self) -> usize {
        self.index
    }

    /// The unit that this member would start a phase with.
    pub(crate) fn first_of(&self, units: usize) -> usize {
        self.share(self.index, units).start.min(units - 1)
    }

    /// Some member calls `work` once for each unit, with the unit that it expects to take next.
    /// No call overlaps one of another phase, and each sees what earlier phases wrote.
    pub(crate) fn phase(
        &mut self,
        units: usize,
        mut work: impl FnMut(usize, Option<usize>),
    ) -> Result<(), EngineError> {
        (self.phase, self.units) = (self.phase + 1, self.units + units);
        let (team, mut finished) = (self.team, 0);
        for owner in (self.index..team.size()).chain(0..self.index) {
            let share = self.share(owner, units);
            while let Some(unit) = self.take(owner, share.len()).map(|taken| share.start + taken) {
                if (self.interrupt)() {
                    team.stopped.0.store(true, Relaxed);
                    return Err(EngineError::Interrupted);
                }
                work(unit, Some(unit + 1).filter(|next| *next < share.end));
                finished += 1;
            }
        }
        if finished > 0 {
            team.done.0.fetch_add(finished, Release);
        }
        let mut spins = 0;
        while team.done.0.load(Acquire) < self.units {
            if team.stopped.0.load(Relaxed) {
                return Err(EngineError::Interrupted);
            } else if spins < SPINS {
                spins += 1;
                std::hint::spin_loop();
            } else {
                std::thread::yield_now();
            }
        }
        Ok(())
    }

    fn share(&self, owner: usize, units: usize) -> Range<usize> {
        (owner * units).div_ceil(self.team.size())..((owner + 1) * units).div_ceil(self.team.size())
    }

    fn take(&self, owner: usize, length: usize) -> Option<usize> {
        let start = self.phase << 32;
        // A later phase's number makes the count larger than any share.
        let free = |state: u64| Some(state.max(start)).filter(|state| state - start < length as u64);
        let before =
            self.team.taken[owner].0.fetch_update(Relaxed, Relaxed, |state| free(state).map(|state| state + 1));
        before.ok().map(|state| (state.max(start) - start) as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_team_does_each_unit_once_in_its_phase_and_outlives_an_interrupt_and_a_panic() {
        let mut team = Team::new(3).unwrap();
        let count = |team: &mut Team, stop_at: usize, panic_at: usize| {
            let done = Arc::new(AtomicUsize::new(0));
            let (seen, total) = (done.clone(), AtomicUsize::new(0));
            let outcome = team.run(&move || seen.load(Relaxed) >= stop_at, |member| {
                (0..60).try_for_each(|units| {
                    member.phase(units, |unit, _| {
                        let before = done.fetch_add(1, Relaxed);
                        assert!(before != panic_at && (0..units).contains(&(before - units * (units - 1) / 2)));
                        total.fetch_add(unit, Relaxed);
                    })
                })
            });
            outcome.map(|()| total.into_inner())
        };
        assert_eq!(count(&mut team, 500, usize::MAX), Err(EngineError::Interrupted));
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| count(&mut team, usize::MAX, 900))).is_err());
        assert_eq!(count(&mut team, usize::MAX, usize::MAX), Ok((0..60).flat_map(|units| 0..units).sum()));
    }

    #[test]
    fn teams_of_one_size_share_their_helpers_and_never_wait_for_them() {
        let (mut first, mut second) = (Team::new(5).unwrap(), Team::new(5).unwrap());
        let helpers = Arc::downgrade(first.helpers.as_ref().unwrap());
        assert!(Arc::ptr_eq(first.helpers.as_ref().unwrap(), second.helpers.as_ref().unwrap()));
        let second = Mutex::new(&mut second);
        let sums = first.map(&[1, 2], |factor| second.lock().unwrap().map(&[1, 2, 3], |value| value * factor));
        assert_eq!(sums, [[1, 2, 3], [2, 4, 6]]);
        drop(first);
        assert_eq!(helpers.strong_count(), 1);
    }
}
