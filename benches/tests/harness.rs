//! The harness on a tiny model of random weights, and the phone script against a stand-in `adb`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use agentlib_models::gguf::Metadata;
use agentlib_models::synthetic::{Mix, Synthetic};
use serde_json::{Value, json};

const PROGRAM: &str = env!("CARGO_BIN_EXE_agentlib-bench");

/// Each phone is a folder. One whose folder has a file `unplugged` fails at its `turn`.
const ADB: &str = r#"#!/usr/bin/env bash
if [[ $1 == devices ]]; then
    printf 'List of devices attached\r\nfirst\tdevice\r\nlocked\tunauthorized\r\n127.0.0.1:5555\tdevice\r\n\r\n'
    exit
fi
phone=$PHONES/$2
if [[ $3 == push ]]; then exec cp "$5" "$phone$6"; fi
echo "$2 $4" >>"$PHONES/log"
if [[ -e $phone/unplugged && $4 == *"'turn'"* ]]; then echo '{"half'; exit 1; fi
exec sh -c "${4//\/data\/local/$phone/data/local}"
"#;

fn tiny_model(path: PathBuf) -> PathBuf {
    let (layers, width, hidden, heads, kv_heads, head, vocabulary) = (1, 64, 64, 2, 1, 32, 2000);
    let model = Synthetic { layers, width, hidden, heads, kv_heads, head, vocabulary, ..Synthetic::qwen3_600m() };
    model.write(Mix::All(agentlib_models::gguf::TensorType::Q8_0), &path).unwrap();
    path
}

fn bench(words: &str, last: &Path) -> Output {
    Command::new(PROGRAM).args(words.split(' ')).arg(last).output().unwrap()
}

#[track_caller]
fn figures(output: Output) -> Value {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn embed_compares_the_same_vectors_from_both_sides() {
    let folder = tempfile::tempdir().unwrap();
    let (layers, width, hidden, heads, kv_heads, vocabulary) = (1, 64, 64, 2, 2, 300);
    let bert = Synthetic::published(agentlib_models::architectures::Table::named("bert").unwrap());
    let letters = ('!'..='~').flat_map(|letter| [format!("▁{letter}"), letter.to_string()]);
    let tokens = letters.chain((0..).map(|number| format!("[{number}]"))).take(vocabulary).collect();
    let keys = [
        ("bert.pooling_type", Metadata::U32(1)),
        ("tokenizer.ggml.model", Metadata::String("bert".into())),
        ("tokenizer.ggml.tokens", Metadata::Strings(tokens)),
        ("tokenizer.ggml.normalizer.lowercase", Metadata::Bool(true)),
    ];
    let overrides = keys.map(|(key, value)| (key.into(), value)).into();
    let path = folder.path().join("bert.gguf");
    let model = Synthetic { layers, width, hidden, heads, kv_heads, vocabulary, overrides, ..bert };
    model.write(Mix::All(agentlib_models::gguf::TensorType::F32), &path).unwrap();
    let embed = figures(bench("embed --json --pairs 1 --threads 1 --notes 12 --model", &path));
    assert!(embed["least_cosine"].as_f64().unwrap() > 0.999, "{embed}");
    assert!(embed["notes_per_s"]["ratio"].as_f64().unwrap() > 0.0, "{embed}");
}

#[test]
fn turn_scores_another_file_of_cases_and_names_a_broken_one() {
    let folder = tempfile::tempdir().unwrap();
    let (model, path) = (tiny_model(folder.path().join("tiny.gguf")), folder.path().join("cases.json"));
    let schema = json!({"type": "object", "properties": {"room": {"const": "Hall"}}, "required": ["room"]});
    let case = |expect: Value| json!({"prompt": "Light, please", "expect": expect});
    let cases = [
        json!({"name": "light", "arguments": {"room": "hall"}}),
        json!({"name": "light"}),
        json!({"name": "light", "arguments": {"room": "den"}}),
        json!(null),
    ];
    let file = json!({"tools": [{"name": "light", "schema": schema}], "cases": cases.map(case)});
    fs::write(&path, format!("\u{feff}{file:#}").replace('\n', "\r\n")).unwrap();
    let words = format!("turn --json --pairs 1 --threads 1 --model {} --cases", model.display());
    let turn = figures(bench(&words, &path));
    assert_eq!(
        [&turn["ours_right"], &turn["baseline_right"], &turn["cases"], &turn["ours_passes"]],
        [&json!(2), &json!(2), &json!(4), &json!(0.0)]
    );
    assert!(turn["ours_ms"].as_f64() > Some(0.0) && turn["baseline_ms"].as_f64() > Some(0.0));

    fs::write(&path, "{\"tools\": []}").unwrap();
    assert!(
        String::from_utf8_lossy(&bench(&words, &path).stderr).contains("cases.json: a suite needs at least one tool")
    );
}

#[test]
fn resume_reaches_a_token_in_every_way() {
    let folder = tempfile::tempdir().unwrap();
    let resume = figures(bench(
        "resume --json --pairs 1 --threads 1 --history 200 --model",
        &tiny_model(folder.path().join("tiny.gguf")),
    ));
    assert!(
        ["prefill_again", "session_file"].iter().all(|way| resume[way]["speedup"].as_f64() > Some(0.0)),
        "{resume}"
    );
}

#[test]
fn the_matrix_runs_on_every_phone_goes_on_after_a_failure_and_merges() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, model) = (folder.path(), tiny_model(folder.path().join("it's <a> $(model).gguf")));
    fs::write(folder.join("adb"), ADB).unwrap();
    fs::set_permissions(folder.join("adb"), fs::Permissions::from_mode(0o755)).unwrap();
    fs::create_dir(folder.join("first")).unwrap();
    fs::write(folder.join("first/unplugged"), "").unwrap();
    let run = || {
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/bench-adb.sh"));
        script.args(
            "--engines candle --threads 1 --benchmarks compare,turn,sustained --pairs 1 --cool-down 0 --seconds 1"
                .split(' '),
        );
        script.args(["--program", PROGRAM, "--results"]).arg(folder.join("results")).arg(&model);
        script.env("PHONES", folder).env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
        let output = script.output().unwrap();
        let runs =
            fs::read_to_string(folder.join("log")).unwrap().lines().filter(|line| line.contains("--record")).count();
        (output.status.success(), runs, String::from_utf8(output.stderr).unwrap())
    };
    assert!(matches!(run(), (false, 6, said) if said.contains("x: 1 runs failed")));
    fs::remove_file(folder.join("first/unplugged")).unwrap();
    assert!(matches!(run(), (true, 7, _)));

    let result = fs::read(folder.join("results/first/it's <a> $(model).candle.1.turn.json")).unwrap();
    let record: Value = serde_json::from_slice(&result).unwrap();
    assert_eq!(record["model_sha256"].as_str().unwrap().len(), 64);
    for place in ["/os", "/memory_mib", "/build/kernels", "/figures/peak_mib"] {
        assert!(record.pointer(place).is_some_and(|value| !value.is_null()) || !cfg!(target_os = "linux"), "{place}");
    }

    let chart = folder.join("chart.svg");
    let rows = figures(bench(&format!("report --json --chart {}", chart.display()), &folder.join("results")));
    let [row] = &rows.as_array().unwrap()[..] else { panic!("{rows}") };
    assert!(
        ["Prefill ×", "Turn ×", "Rate kept"].iter().all(|title| row[title].is_number()) && row["Resume ×"].is_null()
    );
    assert!(fs::read_to_string(chart).unwrap().contains("it's &lt;a> $(model).gguf, candle"));
}

#[test]
fn compare_runs_a_recurrent_model_on_both_sides() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("hybrid.gguf");
    let (layers, width, hidden, heads, kv_heads, head, vocabulary) = (4, 64, 64, 2, 1, 32, 2000);
    let sizes = Synthetic { layers, width, hidden, heads, kv_heads, head, vocabulary, ..Synthetic::qwen3_600m() };
    Synthetic { architecture: "qwen35", ..sizes }.write(Mix::Q4_0, &path).unwrap();
    let compare = figures(bench("compare --json --pairs 1 --threads 1 --engine candle --model", &path));
    assert!(["prefill_tps", "decode_tps"].iter().all(|name| compare[name]["ratio"].as_f64() > Some(0.0)), "{compare}");
}
