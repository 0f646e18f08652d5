//! Prints costs as a table, as JSON, or as profiles.

use serde_json::{Map, Value, json};

use crate::cost::Cost;
use crate::guests::Engine;
use crate::model::{Case, Costs, Study};
use crate::phases::Phase;

/// llama.cpp's cycles over ours, as a geometric mean over the files.
fn mean_ratio(study: &Study, costs: &Costs, core: &'static str, phase: Phase) -> Option<f64> {
    let cycles = |file, engine| Some(costs.get(&Case { file, core, engine, phase })?.cycles);
    let logarithm = |file| Some((cycles(file, Engine::Llama)? / cycles(file, Engine::Ours)?).ln());
    let sum: Option<f64> = study.files.iter().map(|file| logarithm(&file.name)).sum();
    Some((sum? / study.files.len() as f64).exp())
}

/// Each of our costs, with llama.cpp's if that was priced.
fn pairs<'a>(costs: &'a Costs) -> impl Iterator<Item = (&'a Case<'a>, &'a Cost, Option<&'a Cost>)> {
    let ours = costs.iter().filter(|(case, _)| case.engine != Engine::Llama);
    ours.map(|(case, cost)| (case, cost, costs.get(&Case { engine: Engine::Llama, ..*case })))
}

fn rounded(ratio: f64) -> f64 {
    (ratio * 1000.0).round() / 1000.0
}

pub(crate) fn print_json(study: &Study, costs: &Costs) {
    let side = |cost: &Cost| json!({"cycles": cost.cycles as i64, "instructions": cost.instructions as i64, "bytes": cost.bytes.map(|bytes| bytes as i64)});
    for (Case { file, core, phase, .. }, ours, llama) in pairs(costs) {
        let (ratio, llama) = llama.map(|llama| (rounded(llama.cycles / ours.cycles), side(llama))).unzip();
        println!(
            "{}",
            json!({"file": file, "core": core, "phase": phase, "ours": side(ours), "llama": llama, "ratio": ratio})
        );
    }
    if study.engines.contains(&Engine::Llama) {
        let ratios = |core| {
            let ratio = |phase: &Phase| (phase.name(), json!(mean_ratio(study, costs, core, *phase).map(rounded)));
            Value::Object(study.phases.iter().map(ratio).collect())
        };
        let cores: Map<_, _> = study.cores.iter().map(|core| (core.name.into(), ratios(core.name))).collect();
        println!("{}", json!({"cores": cores}));
    }
}

pub(crate) fn print_table(study: &Study, costs: &Costs) {
    println!(
        "Modelled millions of cycles on one core, and megabytes touched. A ratio is llama.cpp's cycles over ours.\n"
    );
    println!("| File | Core | Phase | Ours | llama.cpp | Ratio | Our MB | Its MB |\n|{}", " --- |".repeat(8));
    let millions = |value: Option<f64>| value.map_or_else(String::new, |value| format!("{:.1}", value / 1e6));
    for (Case { file, core, phase, .. }, ours, llama) in pairs(costs) {
        let ratio = llama.map_or_else(String::new, |llama| format!("{:.2}", llama.cycles / ours.cycles));
        let [cycles, bytes] = [llama.map(|llama| llama.cycles), llama.and_then(|llama| llama.bytes)].map(millions);
        let [our_cycles, our_bytes] = [Some(ours.cycles), ours.bytes].map(millions);
        println!("| {file} | {core} | {} | {our_cycles} | {cycles} | {ratio} | {our_bytes} | {bytes} |", phase.name());
    }
    if study.engines.contains(&Engine::Llama) {
        let names: Vec<_> = study.phases.iter().map(|phase| phase.name()).collect();
        println!("\nGeometric means over the files:\n");
        println!("| Core | {} |\n|{}", names.join(" | "), " --- |".repeat(names.len() + 1));
        for core in study.cores {
            let ratios = study.phases.iter().filter_map(|phase| mean_ratio(study, costs, core.name, *phase));
            println!(
                "| {} | {} |",
                core.name,
                ratios.map(|ratio| format!("{ratio:.2}")).collect::<Vec<_>>().join(" | ")
            );
        }
    }
}

/// With the instructions of the `listed` hottest blocks.
pub(crate) fn print_profile(case: &Case, cost: &Cost, listed: usize) {
    let (percent, Case { file, core, engine, phase }) = (|cycles: f64| 100.0 * cycles / cost.cycles, case);
    println!(
        "{file}, {core}, {}, {}: {:.2} million modelled cycles, {:.2} instructions a cycle, {:.1}% at the mean price",
        phase.name(),
        engine.name(),
        cost.cycles / 1e6,
        cost.instructions / cost.cycles,
        100.0 * cost.guessed,
    );
    for (name, cycles) in cost.functions.iter().filter(|(_, cycles)| percent(*cycles) >= 0.2) {
        println!("  {:5.1}%  {:9.2} M  {}", percent(*cycles), cycles / 1e6, short(name));
    }
    println!("  blocks     address        runs  instructions  cycles a run");
    for (rank, block) in cost.blocks.iter().filter(|block| percent(block.cycles) >= 1.0).enumerate() {
        let (share, length, each) = (percent(block.cycles), block.instructions.len(), block.cycles / block.runs);
        let (address, runs, function) = (block.address, block.runs, short(&block.function));
        println!("  {share:5.1}%  {address:#10x}  {runs:10.0}  {length:12}  {each:12.1}  {function}");
        block.instructions.iter().filter(|_| rank < listed).for_each(|instruction| println!("{:12}{instruction}", ""));
    }
    println!();
}

/// Without the modules of each path, but for the last before a function.
fn short(function: &str) -> String {
    let function = function.split(" (.llvm.").next().unwrap_or(function);
    let pieces = function.split_inclusive(['<', '>', ',', ' ', '(', '&']).map(|piece| {
        let segments: Vec<_> = piece.split("::").collect();
        let is_type = |segment: &&str| segment.starts_with(char::is_uppercase);
        let named = segments.iter().rposition(|segment| segment.starts_with(char::is_alphabetic)).unwrap_or(0);
        segments[segments.iter().position(is_type).unwrap_or(named.saturating_sub(1))..].join("::")
    });
    pieces.collect::<String>().chars().take(110).collect()
}
