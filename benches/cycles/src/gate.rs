//! Holds our cycles on small models against those that are stored, so that no kernel gets slower unseen.

use std::collections::BTreeMap;

use crate::Result;
use crate::cores::ARM;
use crate::files::ModelFile;
use crate::guests::{Engine, Guests};
use crate::model::{Case, Study};
use crate::phases::Phase;
use crate::tools::in_repository;

const STORED: &str = "benches/cycles/stored.json";
/// Room for another version of the compiler.
const TOLERANCE: f64 = 1.05;

/// Thousands of cycles, by file, core and phase.
type Counts = BTreeMap<String, u64>;

pub(crate) fn run(update: bool, workers: usize) -> Result {
    let (files, cores) = (ModelFile::small_ones()?, ARM.each_ref());
    let phases = [Phase::Prefill, Phase::Decode, Phase::Batch4, Phase::Attention];
    let study = Study { files: &files, cores: &cores, engines: &[Engine::Ours], phases: &phases, is_cached: false };
    let name = |Case { file, core, phase, .. }: &Case| format!("{file} {core} {}", phase.name());
    let costs = study.run(&mut Guests::default(), workers)?;
    let counts: Counts = costs.iter().map(|(case, cost)| (name(case), (cost.cycles / 1000.0) as u64)).collect();
    if update {
        return Ok(std::fs::write(in_repository(STORED), serde_json::to_string_pretty(&counts)? + "\n")?);
    }
    match differences(&serde_json::from_slice(&std::fs::read(in_repository(STORED))?)?, &counts).join("\n") {
        none if none.is_empty() => println!("All {} modelled counts are as stored.", counts.len()),
        lines => {
            Err(format!("modelled counts have changed\n{lines}\nIf that is meant, run ./x bench arm gate --update"))?
        }
    }
    Ok(())
}

/// A gain counts too, or else it could be lost again unseen.
fn differences(stored: &Counts, found: &Counts) -> Vec<String> {
    let difference =
        |(name, found): (&String, &u64)| match stored.get(name).map(|stored| *found as f64 / *stored as f64) {
            Some(ratio) if (TOLERANCE.recip()..=TOLERANCE).contains(&ratio) => None,
            Some(ratio) => Some(format!("{name}: {:+.0}%", 100.0 * (ratio - 1.0))),
            None => Some(format!("{name}: not stored")),
        };
    found.iter().filter_map(difference).collect()
}

#[test]
fn a_loss_a_gain_and_a_new_case_are_all_told() {
    let counts =
        |values: &[u64]| ["a", "b", "c", "d"].map(String::from).into_iter().zip(values.iter().copied()).collect();
    let found = differences(&counts(&[100, 100, 100]), &counts(&[104, 107, 90, 100]));
    assert_eq!(found, ["b: +7%", "c: -10%", "d: not stored"]);
}
