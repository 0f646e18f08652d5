//! What a phase costs on a core, and where its cycles go.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::listing::Listing;
use crate::price::{Counts, Prices};

const KEPT: usize = 16;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Cost {
    pub(crate) cycles: f64,
    pub(crate) instructions: f64,
    /// The part of the cycles that is in blocks without a window, which get the mean price of an instruction.
    pub(crate) guessed: f64,
    /// Those of the distinct cache lines that it touches.
    pub(crate) bytes: Option<f64>,
    /// The dearest, with their cycles.
    pub(crate) functions: Vec<(String, f64)>,
    pub(crate) blocks: Vec<HotBlock>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct HotBlock {
    pub(crate) address: u64,
    pub(crate) function: String,
    pub(crate) runs: f64,
    pub(crate) cycles: f64,
    pub(crate) instructions: Vec<String>,
}

impl Cost {
    pub(crate) fn new(counts: &Counts, prices: &Prices, listing: &Listing, bytes: Option<f64>) -> Self {
        let priced = || counts.iter().filter_map(|(block, runs)| Some((block, runs.abs(), prices.get(block)?)));
        let mean = priced().map(|(_, runs, price)| runs * price).sum::<f64>()
            / priced().map(|(block, runs, _)| runs * block.length as f64).sum::<f64>();
        let price = |block| prices.get(&block).copied().unwrap_or(mean * block.length as f64);
        let mut blocks: Vec<_> = counts.iter().map(|(block, runs)| (*block, runs * price(*block))).collect();
        blocks.sort_by(|first, second| second.1.total_cmp(&first.1));

        let mut functions = BTreeMap::<&str, f64>::new();
        for (block, cycles) in &blocks {
            *functions.entry(listing.function(*block)).or_default() += cycles;
        }
        let mut functions: Vec<_> = functions.into_iter().collect();
        functions.sort_by(|first, second| second.1.total_cmp(&first.1));

        let cycles = blocks.iter().map(|(_, cycles)| cycles).sum();
        let guessed = blocks.iter().filter(|(block, _)| !prices.contains_key(block)).map(|(_, cycles)| cycles.abs());
        let hot = blocks.iter().take(KEPT).map(|&(block, cycles)| HotBlock {
            address: block.address,
            function: listing.function(block).into(),
            runs: counts[&block],
            cycles,
            instructions: listing.instructions(block).into_iter().flatten().map(String::from).collect(),
        });
        Self {
            cycles,
            instructions: counts.iter().map(|(block, runs)| runs * block.length as f64).sum(),
            guessed: guessed.sum::<f64>() / cycles,
            bytes,
            functions: functions.into_iter().take(KEPT).map(|(name, cycles)| (name.into(), cycles)).collect(),
            blocks: hot.collect(),
        }
    }
}
