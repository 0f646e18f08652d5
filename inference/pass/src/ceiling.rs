//! What the hardware allows, to set measured speeds against.

use std::hint::black_box;
use std::time::Instant;

use agentlib_core::decode::EngineError;
use agentlib_models::gguf::Gguf;

use crate::kernels::Kernels;
use crate::kernels::ahead::prefetch;
use crate::team::Team;

const ROUNDS: usize = 7;
const MULTIPLYING_ROUNDS: usize = 20_000;
const PREFETCH_DISTANCE: usize = 8192;

/// The best of several rounds, on all threads together.
#[derive(Debug, Clone, Copy)]
pub struct Ceiling {
    /// Reading a mapped file's tensors in order, and computing nothing.
    pub bytes_per_second: f64,
    /// Multiplications and additions of bytes, by the CPU's instruction for that alone, on registers.
    pub operations_per_second: f64,
}

impl Ceiling {
    /// Takes about a second.
    pub fn measure(gguf: &Gguf, threads: usize) -> Result<Self, EngineError> {
        let (mut team, kernels) = (Team::new(threads)?, Kernels::choose()?);
        let mut best_rate = |units: usize, amount: usize, work: &(dyn Fn(usize) + Sync)| {
            (0..ROUNDS).try_fold(0.0, |best: f64, _| {
                let start = Instant::now();
                team.run(&|| false, |member| member.phase(units, |unit, _| work(unit)))?;
                Ok(best.max(amount as f64 / start.elapsed().as_secs_f64()))
            })
        };
        let pieces: Vec<_> = gguf.tensors().iter().flat_map(|tensor| gguf.data(tensor).chunks(1 << 20)).collect();
        let bytes = pieces.iter().map(|piece| piece.len()).sum();
        let bytes_per_second = best_rate(pieces.len(), bytes, &|unit| read(pieces[unit]))?;

        let units = 32 * threads;
        let operations = 2 * units * kernels.peak(MULTIPLYING_ROUNDS);
        let operations_per_second = best_rate(units, operations, &|_| _ = kernels.peak(MULTIPLYING_ROUNDS))?;
        Ok(Self { bytes_per_second, operations_per_second })
    }
}

/// Touches each cache line.
fn read(bytes: &[u8]) {
    black_box(bytes.chunks(64).fold(0, |all, line| {
        prefetch(line.as_ptr().wrapping_add(PREFETCH_DISTANCE));
        all ^ line[0]
    }));
}
