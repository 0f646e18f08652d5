//! Recorded results as one table, with a row for each device, model, engine and number of threads.

mod chart;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use agentlib::BoxError;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::median;

/// Each column's title, its benchmark, and where the figure is.
const COLUMNS: [(&str, &str, &str); 11] = [
    ("Prefill ×", "compare", "/prefill_tps/ratio"),
    ("Decode ×", "compare", "/decode_tps/ratio"),
    ("Turn ×", "turn", "/speedup"),
    ("Resume ×", "resume", "/session_file/speedup"),
    ("Prefill/s", "compare", "/prefill_tps/ours"),
    ("Decode/s", "compare", "/decode_tps/ours"),
    ("Turn ms", "turn", "/ours_ms"),
    ("Turn J", "turn", "/ours_joules"),
    ("Baseline J", "turn", "/baseline_joules"),
    ("Rate kept", "sustained", "/kept"),
    ("Peak MiB", "compare", "/peak_mib/ours"),
];
/// The first columns are ratios to the baseline, and are drawn.
const RATIOS: usize = 4;

#[derive(Deserialize)]
struct Record {
    benchmark: String,
    model: String,
    engine: String,
    threads: usize,
    device: Option<String>,
    chip: Option<String>,
    figures: Value,
}

struct Row {
    /// The device, the model, the engine and the threads.
    labels: [String; 4],
    /// The median, where results repeat.
    figures: [Option<f64>; COLUMNS.len()],
}

pub(crate) fn merge(paths: &[PathBuf], chart: Option<&Path>, as_json: bool) -> Result<String, BoxError> {
    let mut records = Vec::new();
    paths.iter().try_for_each(|path| read(path, &mut records))?;
    let rows = rows(&records);
    if rows.is_empty() {
        return Err("there is no recorded result of compare, turn, resume or sustained".into());
    }
    if let Some(path) = chart {
        fs::write(path, chart::draw(&rows)).map_err(|error| format!("{}: {error}", path.display()))?;
    }
    let titles = || ["Device", "Model", "Engine", "Threads"].into_iter().chain(COLUMNS.map(|(title, ..)| title));
    if as_json {
        let cells = |row: &Row| {
            row.labels
                .iter()
                .map(|label| json!(label))
                .chain(row.figures.map(|figure| json!(figure)))
                .collect::<Vec<_>>()
        };
        return Ok(format!(
            "{}\n",
            rows.iter().map(|row| titles().zip(cells(row)).collect::<Value>()).collect::<Value>()
        ));
    }
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let body = rows.iter().map(|row| {
        let shown = |figure: f64| format!("{figure:.*}", if figure < 10.0 { 2 } else { 0 });
        let labels = row.labels.iter().map(|label| label.replace('|', "\\|"));
        line(labels.chain(row.figures.map(|figure| figure.map(shown).unwrap_or_default())).collect())
    });
    let head = [line(titles().map(String::from).collect()), line(titles().map(|_| "---".into()).collect())];
    Ok(head.into_iter().chain(body).collect())
}

fn read(path: &Path, records: &mut Vec<Record>) -> Result<(), BoxError> {
    let named = |error: &dyn ToString| format!("{}: {}", path.display(), error.to_string());
    if path.is_dir() {
        for entry in fs::read_dir(path).map_err(|error| named(&error))? {
            let entry = entry?;
            if entry.file_type()?.is_dir() || entry.path().extension().is_some_and(|end| end == "json") {
                read(&entry.path(), records)?;
            }
        }
        return Ok(());
    }
    let text = fs::read_to_string(path).map_err(|error| named(&error))?;
    for record in serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter() {
        records.push(record.map_err(|error| named(&format!("not a result of --record: {error}")))?);
    }
    Ok(())
}

fn rows(records: &[Record]) -> Vec<Row> {
    let mut cells: BTreeMap<_, [Vec<f64>; COLUMNS.len()]> = BTreeMap::new();
    for (record, engine) in
        records.iter().flat_map(|record| record.engine.split(',').map(move |engine| (record, engine)))
    {
        let device = record.device.iter().chain(&record.chip).cloned().collect::<Vec<_>>().join(", ");
        for (index, (_, benchmark, place)) in COLUMNS.into_iter().enumerate() {
            // A comparison of several engines names each.
            let named = place.replace("/ratio", &format!("/{engine}_ratio")).replace("/ours", &format!("/{engine}"));
            let figure = [place, &named].into_iter().find_map(|place| record.figures.pointer(place)?.as_f64());
            if let Some(figure) = figure.filter(|_| record.benchmark == benchmark) {
                cells.entry((device.clone(), &record.model, engine, record.threads)).or_default()[index].push(figure);
            }
        }
    }
    let row =
        |((device, model, engine, threads), cells): ((String, &String, &str, usize), [Vec<f64>; COLUMNS.len()])| Row {
            labels: [device, model.clone(), engine.into(), threads.to_string()],
            figures: cells.map(|figures| (!figures.is_empty()).then(|| median(figures))),
        };
    cells.into_iter().map(row).collect()
}
