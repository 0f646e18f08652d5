//! Holds our cycles on small models against those that are stored, so that no kernel gets slower unseen.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::cores::ARM;
use crate::files::ModelFile;
use crate::guests::{Engine, Guests};
use crate::model::{Case, Study};
use crate::phases::Phase;
use crate::tools::in_repository;

const STORED: &str = "benches/cycles/stored.json";
const TOLERANCE: f64 = 1.05;
/// Another version of the compiler schedules the same kernels otherwise.
const TOLERANCE_BETWEEN_COMPILERS: f64 = 1.25;

/// Thousands of cycles, by file, core and phase.
type Counts = BTreeMap<String, u64>;

#[derive(Serialize, Deserialize)]
struct Record {
    rustc: String,
    counts: Counts,
}

pub(crate) fn run(update: bool, workers: usize) -> Result {
    let (files, cores) = (ModelFile::small_ones()?, ARM.each_ref());
    let phases = [Phase::Prefill, Phase::Decode, Phase::Batch4, Phase::Attention];
    let study = Study { files: &files, cores: &cores, engines: &[Engine::Ours], phases: &phases, is_cached: false };
    let name = |Case { file, core, phase, .. }: &Case| format!("{file} {core} {}", phase.name());
    let mut guests = Guests::default();
    let costs = study.run(&mut guests, workers)?;
    let counts: Counts = costs.iter().map(|(case, cost)| (name(case), (cost.cycles / 1000.0) as u64)).collect();
    let rustc = compiler_of(&guests.get(Engine::Ours, cores[0])?)?;
    if update {
        return Ok(std::fs::write(
            in_repository(STORED),
            serde_json::to_string_pretty(&Record { rustc, counts })? + "\n",
        )?);
    }
    let stored: Record = serde_json::from_slice(&std::fs::read(in_repository(STORED))?)?;
    let tolerance = if stored.rustc == rustc { TOLERANCE } else { TOLERANCE_BETWEEN_COMPILERS };
    match differences(&stored.counts, &counts, tolerance).join("\n") {
        none if none.is_empty() => println!(
            "All {} modelled counts are within {:.0}% of those stored.",
            counts.len(),
            100.0 * (tolerance - 1.0)
        ),
        lines => {
            Err(format!("modelled counts have changed\n{lines}\nIf that is meant, run ./x bench arm gate --update"))?
        }
    }
    Ok(())
}

/// The version that it has left in a program.
fn compiler_of(program: &Path) -> Result<String> {
    let bytes = std::fs::read(program)?;
    let text = String::from_utf8_lossy(&bytes);
    let version = text.split_once("rustc version ").and_then(|(_, rest)| rest.split(' ').next());
    Ok(version.ok_or("the guest does not name its compiler")?.into())
}

/// A gain counts too, or else it could be lost again unseen.
fn differences(stored: &Counts, found: &Counts, tolerance: f64) -> Vec<String> {
    let difference =
        |(name, found): (&String, &u64)| match stored.get(name).map(|stored| *found as f64 / *stored as f64) {
            Some(ratio) if (tolerance.recip()..=tolerance).contains(&ratio) => None,
            Some(ratio) => Some(format!("{name}: {:+.0}%", 100.0 * (ratio - 1.0))),
            None => Some(format!("{name}: not stored")),
        };
    found.iter().filter_map(difference).collect()
}

#[test]
fn a_loss_a_gain_and_a_new_case_are_all_told() {
    let counts =
        |values: &[u64]| ["a", "b", "c", "d"].map(String::from).into_iter().zip(values.iter().copied()).collect();
    let found = differences(&counts(&[100, 100, 100]), &counts(&[104, 107, 90, 100]), TOLERANCE);
    assert_eq!(found, ["b: +7%", "c: -10%", "d: not stored"]);
}
