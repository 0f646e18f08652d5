//! The search for the levels that come nearest to a block's values, where some values matter more than others.

use std::array::from_fn;

/// So many grids are tried side by side, which compilers turn into vector instructions.
pub(super) const TRIED: usize = 16;

/// Evenly spaced levels. Level `n` stands for `start + n * step`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Grid {
    pub(super) start: f32,
    pub(super) step: f32,
}

/// Values that share a grid.
#[derive(Clone, Copy)]
pub(super) struct Block<'a> {
    pub(super) values: &'a [f32],
    /// What the square of each value's error counts for.
    pub(super) importance: &'a [f32],
    /// The lowest level and the highest.
    pub(super) range: (f32, f32),
}

/// For each grid, the sums over a block that least squares need, each weighted by importance.
#[derive(Default)]
struct Sums {
    error: [f32; TRIED],
    error_error: [f32; TRIED],
    error_level: [f32; TRIED],
    level: [f32; TRIED],
    level_level: [f32; TRIED],
}

impl Block<'_> {
    /// The step of the best grid that starts at 0. Its sign gives the extreme value the lowest levels, which are more.
    pub(super) fn step(self) -> f32 {
        let extreme = extreme(self.values.iter().copied());
        // Among few levels it pays to clip the extreme value. Among many, it pays to try for a lucky fit.
        let (first, spacing) = match self.range.0 {
            ..-64.0 => (self.range.0 - 0.3, 0.55),
            ..-8.0 => (self.range.0 - 1.0, 0.3),
            lowest => (lowest - 1.4, 0.17),
        };
        let grids = from_fn(|index| Grid { start: 0.0, step: extreme / (first + spacing * index as f32) });
        let sums = self.sums(&grids);
        let refined = |index: usize| {
            let change = sums.error_level[index] / sums.level_level[index].max(f32::MIN_POSITIVE);
            (sums.error_error[index] - change * sums.error_level[index], grids[index].step + change)
        };
        best::<_, TRIED>(from_fn(refined)).1
    }

    /// The best grid that starts at or below 0.
    pub(super) fn grid(self) -> Grid {
        let (low, high) = self.values.iter().fold((0.0_f32, 0.0_f32), |(low, high), at| (low.min(*at), high.max(*at)));
        let (plain_step, total) = ((high - low) / self.range.1, self.importance.iter().sum::<f32>());
        let around = |low: f32, high: f32, moves: [f32; 4]| {
            let grids = from_fn(|index| {
                let start = (low + moves[index / 4] * plain_step).min(0.0);
                Grid { start, step: (high - moves[index % 4] * plain_step - start) / self.range.1 }
            });
            let sums = self.sums(&grids);
            best::<_, TRIED>(from_fn(|index| sums.refined(index, grids[index], total)))
        };
        let rough = around(low, high, [-0.45, -0.1, 0.25, 0.6]);
        let fine = around(rough.1.start, rough.1.start + rough.1.step * self.range.1, [-0.24, -0.08, 0.08, 0.24]);
        best([rough, fine]).1
    }

    /// The one of `choices` whose grid fits best.
    pub(super) fn choose<T: Copy>(self, choices: [T; TRIED], grid: impl Fn(T) -> Grid) -> T {
        let errors = self.sums(&choices.map(grid)).error_error;
        best::<_, TRIED>(from_fn(|index| (errors[index], choices[index]))).1
    }

    /// Each value's nearest level.
    pub(super) fn levels<const N: usize>(self, grid: Grid) -> [i8; N] {
        let (inverse, values) = (inverse(grid.step), &self.values[..N]);
        from_fn(|index| self.nearest((values[index] - grid.start) * inverse) as i8)
    }

    #[inline(always)]
    fn sums(self, grids: &[Grid; TRIED]) -> Sums {
        let (starts, steps) = (grids.map(|grid| grid.start), grids.map(|grid| grid.step));
        let (inverses, mut sums) = (steps.map(inverse), Sums::default());
        for (value, importance) in self.values.iter().zip(self.importance) {
            for index in 0..TRIED {
                let above = value - starts[index];
                let level = self.nearest(above * inverses[index]);
                let error = above - level * steps[index];
                sums.error[index] += importance * error;
                sums.error_error[index] += importance * error * error;
                sums.error_level[index] += importance * error * level;
                sums.level[index] += importance * level;
                sums.level_level[index] += importance * level * level;
            }
        }
        sums
    }

    #[inline(always)]
    fn nearest(self, level: f32) -> f32 {
        // A sum of this size has no bits left for a fraction. `round` would be a call on some CPUs.
        const ROUNDER: f32 = (3 << 22) as f32;
        let level = if level > self.range.0 { level } else { self.range.0 };
        (if level < self.range.1 { level } else { self.range.1 } + ROUNDER) - ROUNDER
    }
}

impl Sums {
    /// The error and the grid that least squares give for the same levels. `total` is the sum of the importances.
    #[inline(always)]
    fn refined(&self, index: usize, grid: Grid, total: f32) -> (f32, Grid) {
        let (error, error_level, level) = (self.error[index], self.error_level[index], self.level[index]);
        let spread = self.level_level[index] - level * level / total;
        let step = (error_level - error * level / total) / spread;
        let start = (error - step * level) / total;
        // If one value outweighs the rest, the spread is all rounding.
        if spread > self.level_level[index] * 1e-4 && grid.start + start <= 0.0 {
            let left = self.error_error[index] - start * error - step * error_level;
            (left, Grid { start: grid.start + start, step: grid.step + step })
        } else {
            (self.error_error[index], grid)
        }
    }
}

/// The value that is farthest from 0.
pub(super) fn extreme(values: impl IntoIterator<Item = f32>) -> f32 {
    values.into_iter().fold(0.0, |extreme: f32, value| if value.abs() > extreme.abs() { value } else { extreme })
}

/// Zero for zero.
pub(super) fn inverse(step: f32) -> f32 {
    if step == 0.0 { 0.0 } else { 1.0 / step }
}

fn best<T: Copy, const N: usize>(scored: [(f32, T); N]) -> (f32, T) {
    scored.into_iter().fold(scored[0], |best, next| if next.0 < best.0 { next } else { best })
}
