//! Gives each block its cycles, from what `llvm-mca` makes of windows of the real trace.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Write;

use serde::Deserialize;

use crate::Result;
use crate::cores::Core;
use crate::listing::{LABEL, Listing};
use crate::tools::{llvm, output_of};
use crate::trace::{Block, Trace, Window};

/// So many windows are shared out among the hot blocks, by their part of the instructions.
const HOT_WINDOWS: f64 = 24.0;
/// Other windows are added until no more than this part of the instructions is in blocks without one.
const LEFT_OUT: f64 = 0.004;
const MOST_WINDOWS: usize = 160;

/// How often each block runs. These are sums over traces with weights, so a few may be below zero.
pub(crate) type Counts = BTreeMap<Block, f64>;

/// The cycles of one run of each block that was in a window.
pub(crate) type Prices = HashMap<Block, f64>;

pub(crate) fn choose_windows<'a>(counts: &Counts, traces: &[&'a Trace], listing: &Listing) -> Vec<&'a Window> {
    let weight = |block: &Block| counts[block].abs() * block.length as f64;
    let total: f64 = counts.keys().map(weight).sum();
    let mut blocks: Vec<_> = counts.keys().copied().collect();
    blocks.sort_by(|first, second| weight(second).total_cmp(&weight(first)));

    // A block's later windows stand for more of its runs than its first ones.
    let mut triggered = HashMap::<Block, Vec<(usize, &Window)>>::new();
    for trace in traces {
        let mut later = HashMap::<Block, usize>::new();
        for window in trace.windows.iter().rev() {
            let later = later.entry(window.priced()[0]).or_default();
            triggered.entry(window.priced()[0]).or_default().push((*later, window));
            *later += 1;
        }
    }
    let is_listed = |window: &&Window| window.blocks.iter().all(|block| listing.instructions(*block).is_some());

    let (mut chosen, mut seen, mut unseen) = (Vec::new(), HashSet::new(), total);
    for block in blocks {
        let wanted = (weight(&block) / total * HOT_WINDOWS).round() as usize;
        if wanted == 0 && (seen.contains(&block) || unseen <= LEFT_OUT * total || chosen.len() >= MOST_WINDOWS) {
            continue;
        }
        let mut own = triggered.remove(&block).unwrap_or_default();
        own.sort_by_key(|(later, _)| *later);
        let mut windows: Vec<_> =
            own.into_iter().map(|(_, window)| window).filter(is_listed).take(wanted.max(1)).collect();
        if windows.is_empty() && !seen.contains(&block) {
            let all = traces.iter().flat_map(|trace| &trace.windows);
            windows.extend(all.filter(|window| window.priced().contains(&block)).find(is_listed));
        }
        for block in windows.iter().flat_map(|window| window.priced()) {
            if seen.insert(*block) && counts.contains_key(block) {
                unseen -= weight(block);
            }
        }
        chosen.extend(windows);
    }
    chosen
}

/// A block costs the cycles from the retirement of the one before it to its own, as a mean over the windows.
pub(crate) fn price(windows: &[&Window], listing: &Listing, core: &Core) -> Result<Prices> {
    if windows.is_empty() {
        return Err("nothing ran that could be priced".into());
    }
    let mut sums = HashMap::<Block, (f64, f64)>::new();
    for (window, retirements) in windows.iter().zip(simulate(windows, listing, core)?) {
        let (mut instructions, mut before) = (0, 0);
        for (index, block) in window.blocks.iter().enumerate() {
            instructions += block.length;
            let retired = retirements[instructions - 1];
            if index >= window.warm {
                let (cycles, runs) = sums.entry(*block).or_default();
                (*cycles, *runs) = (*cycles + f64::from(retired) - f64::from(before), *runs + 1.0);
            }
            before = retired;
        }
    }
    Ok(sums.into_iter().map(|(block, (cycles, runs))| (block, cycles / runs)).collect())
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Simulation {
    code_regions: Vec<Region>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Region {
    timeline_view: Timeline,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Timeline {
    timeline_info: Vec<Timing>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Timing {
    cycle_retired: u32,
}

/// For each window, the cycle in which each of its instructions retires.
fn simulate(windows: &[&Window], listing: &Listing, core: &Core) -> Result<Vec<Vec<u32>>> {
    let (mut source, mut lengths) = (format!("{LABEL}:\n"), Vec::new());
    for window in windows {
        let instructions = window.blocks.iter().filter_map(|block| listing.instructions(*block)).flatten();
        writeln!(source, "# LLVM-MCA-BEGIN\n{}\n# LLVM-MCA-END", instructions.collect::<Vec<_>>().join("\n"))?;
        lengths.push(window.blocks.iter().map(|block| block.length).sum::<usize>());
    }
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, source)?;
    let mut mca = llvm("llvm-mca")?;
    mca.arg(format!("-mtriple={}", core.emulated.architecture)).arg(format!("-mcpu={}", core.name));
    // A window has what a call runs, so the call itself is a mere branch.
    mca.args(["-iterations=1", "-call-latency=1", "-json", "-all-views=false", "-timeline", "-timeline-max-cycles=0"]);
    let simulation: Simulation = serde_json::from_str(&output_of(mca.arg(file.path()))?)?;
    let timings = simulation.code_regions.into_iter().map(|region| region.timeline_view.timeline_info);
    let retirements: Vec<Vec<_>> = timings.map(|all| all.iter().map(|timing| timing.cycle_retired).collect()).collect();
    if !retirements.iter().map(Vec::len).eq(lengths) {
        return Err("llvm-mca did not simulate each instruction once".into());
    }
    Ok(retirements)
}
