//! Big and little cores. A thread on a little one holds the others back in every phase of a pass.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::LazyLock;

/// Until calibration says otherwise. Memory seldom feeds more on a phone.
const USUAL_MAX_THREADS: usize = 4;
/// More gain nothing on a model that fits a phone.
const MAX_TRIED_THREADS: usize = 16;

/// Each file that ranks cores, and below what share of the best core's figure the slowest are little.
const RANKINGS: [(&str, f64); 2] = [("cpu_capacity", 0.6), ("cpufreq/cpuinfo_max_freq", 0.75)];

/// The device's cores.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cores {
    /// How many threads can run at once.
    pub count: usize,
    /// The numbers of the big cores, or none if all are alike.
    pub big: Vec<usize>,
    little: Vec<usize>,
}

impl Cores {
    /// As they were when this was first called.
    pub fn get() -> &'static Self {
        static CORES: LazyLock<Cores> = LazyLock::new(|| {
            let count = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
            Cores::read(Path::new("/sys/devices/system/cpu"), count)
        });
        &CORES
    }

    fn read(folder: &Path, count: usize) -> Self {
        let names = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let mut numbers: Vec<usize> =
            names.filter_map(|name| name.to_str()?.strip_prefix("cpu")?.parse().ok()).collect();
        numbers.sort_unstable();
        let split = RANKINGS.into_iter().find_map(|(file, share)| {
            let figure = |number: &usize| {
                let text = std::fs::read_to_string(folder.join(format!("cpu{number}/{file}"))).ok()?;
                Some((*number, text.trim().parse::<u64>().ok()?))
            };
            let figures: Vec<_> = numbers.iter().filter_map(figure).collect();
            let (least, most) = (figures.iter().map(|each| each.1).min()?, figures.iter().map(|each| each.1).max()?);
            let those = |big: bool| figures.iter().filter(|each| (each.1 > least) == big).map(|each| each.0).collect();
            ((least as f64) < most as f64 * share).then(|| (those(true), those(false)))
        });
        let (big, little) = split.unwrap_or_default();
        Self { count, big, little }
    }

    /// One for each big core, up to four.
    pub fn usual_threads(&self) -> usize {
        self.fast().min(USUAL_MAX_THREADS)
    }

    /// What calibration tries: the usual count first, then fewer, and then ever more.
    pub(crate) fn thread_counts(&self) -> Vec<usize> {
        let (usual, mut counts) = (self.usual_threads(), Vec::new());
        for count in [usual, usual - 1, usual / 2, self.fast().min(2 * usual), self.fast(), self.count] {
            if (1..=MAX_TRIED_THREADS).contains(&count) && !counts.contains(&count) {
                counts.push(count);
            }
        }
        counts
    }

    /// Keeps this thread, and those that it starts, on the big cores if `threads` fit there.
    pub fn confine(&self, threads: usize) {
        #[cfg(any(target_os = "linux", target_os = "android"))]
        if !self.big.is_empty() {
            use rustix::thread::{CpuSet, sched_setaffinity};
            let mut set = CpuSet::new();
            self.for_threads(threads).filter(|core| *core < CpuSet::MAX_CPU).for_each(|core| set.set(core));
            // Android takes the big cores from an app in the background, which then runs where it may.
            sched_setaffinity(None, &set).ok();
        }
        #[cfg(not(any(target_os = "linux", target_os = "android")))]
        let _ = self.for_threads(threads);
    }

    fn for_threads(&self, threads: usize) -> impl Iterator<Item = usize> {
        self.big.iter().chain(self.little.iter().filter(move |_| threads > self.big.len())).copied()
    }

    fn fast(&self) -> usize {
        if self.big.is_empty() { self.count } else { self.big.len().min(self.count) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(file: &str, figures: &[u64]) -> Cores {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("cpuidle")).unwrap();
        for (number, figure) in figures.iter().enumerate() {
            std::fs::create_dir_all(folder.path().join(format!("cpu{number}/cpufreq"))).unwrap();
            std::fs::write(folder.path().join(format!("cpu{number}/{file}")), format!("{figure}\n")).unwrap();
        }
        Cores::read(folder.path(), figures.len())
    }

    #[test]
    fn big_and_little_layouts_choose_the_big_cores() {
        let three_kinds = layout("cpu_capacity", &[160, 160, 160, 160, 160, 498, 498, 1024]);
        assert_eq!((three_kinds.usual_threads(), three_kinds.thread_counts()), (3, vec![3, 2, 1, 8]));
        assert!(three_kinds.for_threads(3).eq([5, 6, 7]) && three_kinds.for_threads(4).count() == 8);

        let by_clock = layout("cpufreq/cpuinfo_max_freq", &[1700, 1700, 1700, 1700, 1700, 1700, 2400, 2400]);
        assert_eq!((by_clock.usual_threads(), by_clock.big), (2, vec![6, 7]));
    }

    #[test]
    fn cores_that_are_nearly_alike_or_unknown_are_all_used() {
        for cores in [layout("cpu_capacity", &[765, 765, 765, 765, 765, 765, 1024, 1024]), layout("other", &[1; 8])] {
            assert_eq!((cores.thread_counts(), cores.big), (vec![4, 3, 2, 8], vec![]));
        }
        assert_eq!(Cores::read(Path::new("nowhere"), 1).thread_counts(), [1]);
    }
}
