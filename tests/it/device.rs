//! Calibration and memory, on the real engines. `inference/src/model/calibration` simulates other devices.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use agentlib::models::{Plan, Quant};
use agentlib::provider::ModelError;
use agentlib::*;
use agentlib_models::synthetic::{Mix, Synthetic};

use crate::support::models::{ENGINES, STARTER, Tiny, starter};
use crate::support::program::{Program, Running};
use crate::support::*;

fn only_file(folder: &Path) -> std::path::PathBuf {
    let files: Vec<_> = fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect();
    assert_eq!(files.len(), 1);
    files[0].clone()
}

#[tokio::test]
async fn auto_follows_the_stored_calibration_and_real_turns_update_it() {
    let (tiny, folder) = (Tiny::new(), tempfile::tempdir().unwrap());
    let path = tiny.convert(Quant::Q8_0).await;
    let open = || LocalModel::open(&path).unwrap().calibration_dir(folder.path());
    assert!(matches!(open().plan().unwrap(), Plan { engine: EngineKind::Candle, calibrated: false, .. }));
    open().calibrate(false).await.unwrap();
    let (readings, file) = (open().readings(), only_file(folder.path()));
    assert!(ENGINES.iter().all(|engine| readings.iter().any(|each| each.engine == *engine && each.decode_tps > 0.0)));
    open().calibrate(false).await.unwrap();
    assert_eq!(open().readings(), readings);

    let reading =
        |engine: &str, speed: f32| json!({"engine": engine, "threads": 1, "decode_tps": speed, "prefill_tps": speed});
    let usual = agentlib_inference::device::Cores::get().usual_threads();
    let mut slow = reading("candle", 0.1);
    slow["threads"] = usual.into();
    fs::write(&file, json!([slow, reading("llama", 0.5)]).to_string()).unwrap();
    assert!(matches!(open().plan().unwrap(), Plan { engine: EngineKind::Llama, threads: 1, calibrated: true, .. }));
    let runner = Runner::start(RunConfig::new(agent([]), open().speculation(false)).max_tokens(30)).await.unwrap();
    so_far(runner.ask("Hello").await);
    runner.close().await.unwrap();
    assert!(matches!(open().readings()[..], [slow, used, ..] if slow.decode_tps == 0.1 && used.decode_tps > 0.5));

    fs::write(&file, "[{").unwrap();
    assert!(!open().plan().unwrap().calibrated);
}

#[tokio::test]
async fn calibration_waits_for_the_first_answer_and_never_runs_while_suspended() {
    let (tiny, folder) = (Tiny::new(), tempfile::tempdir().unwrap());
    let model = Arc::new(tiny.model().await.calibration_dir(folder.path()));
    let runner = Runner::start(RunConfig::new(agent([]), model.clone()).max_tokens(3)).await.unwrap();
    runner.prewarm().await.unwrap();
    tokio::time::sleep(SECOND * 3).await;
    so_far(runner.ask("Hello").await);
    runner.suspend(SECOND * 30).await.unwrap();
    tokio::time::sleep(SECOND * 3).await;
    assert_eq!(model.readings(), []);

    runner.wake().await.unwrap();
    so_far(runner.ask("Hello").await);
    let calibrated = async {
        while model.readings().is_empty() {
            tokio::time::sleep(SECOND / 10).await;
        }
    };
    tokio::time::timeout(SECOND * 60, calibrated).await.unwrap();
    assert!(!so_far(runner.ask("Hello").await).is_empty());
}

#[tokio::test]
async fn over_its_budget_a_model_takes_another_engine_or_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let open = || starter().calibration_dir(folder.path());
    let [lean, heavy] = ENGINES.map(|engine| open().engine(engine).plan().unwrap().held_bytes);
    open().memory_budget(0).calibrate(true).await.unwrap();
    let reading =
        |engine: &str, speed: f32| json!({"engine": engine, "threads": 1, "decode_tps": speed, "prefill_tps": speed});
    fs::write(only_file(folder.path()), json!([reading("candle", 10.0), reading("llama", 50.0)]).to_string()).unwrap();
    assert_eq!(
        [heavy, lean].map(|budget| open().memory_budget(budget).plan().unwrap().engine),
        [EngineKind::Llama, EngineKind::Candle]
    );

    assert!(matches!(open().memory_budget(lean - 1).load().await, Err(ModelError::OverBudget { .. })));
    open().memory_budget(lean - 1).context(2048).load().await.unwrap();
}

#[cfg(target_os = "linux")]
#[test]
fn the_memory_estimate_is_within_15_percent_of_the_peak() {
    let program = Program::new();
    let wide = Synthetic { layers: 2, ..Synthetic::qwen3_600m() };
    wide.write(Mix::Q4KM, &program.path("wide.gguf")).unwrap();
    for (path, engine) in
        [STARTER.clone(), program.path("wide.gguf")].iter().flat_map(|path| ENGINES.map(|engine| (path, engine)))
    {
        let estimate = LocalModel::open(path).unwrap().engine(engine).context(1024).plan().unwrap().peak_bytes;
        // A chat stays alive after its answer. Digits are a token each, and the tools need the trie.
        program.write("agent.toml", "tools = [\"clock.now\"]\n");
        let flags = format!("run --json --agent agent.toml --context 1024 --max-tokens 8 --engine {engine} --model");
        let mut chat = program.spawn(&flags, path.to_str().unwrap());
        writeln!(chat.child.stdin.as_mut().unwrap(), "{}", "7".repeat(400)).unwrap();
        chat.next("finished").unwrap();
        assert_near_peak(estimate, chat, &format!("{path:?} {engine}"));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn so_is_that_of_hybrid_and_sliding_window_models_with_all_their_checkpoints() {
    let narrow = Synthetic { layers: 8, width: 256, hidden: 256, vocabulary: 2000, ..Synthetic::qwen3_600m() };
    for model in [
        Synthetic { architecture: "qwen35", kv_heads: 2, ..narrow.clone() },
        Synthetic { architecture: "lfm2", width: 1024, head: 64, ..narrow.clone() },
        Synthetic { architecture: "gemma3", window: 256, heads: 8, ..narrow.clone() },
        Synthetic { architecture: "gemma4", window: 256, heads: 8, layers: 12, ..narrow },
    ] {
        let program = Program::new();
        model.write(Mix::Q4KM, &program.path("model.gguf")).unwrap();
        for engine in ENGINES {
            let open = LocalModel::open(program.path("model.gguf")).unwrap().engine(engine);
            let flags = format!("--context 1024 --max-tokens 8 --engine {engine} --model model.gguf");
            // An encrypted store has no cache files, so our own pass too holds its checkpoints in memory.
            let mut command = program.command(&format!("run --json --agent plain.toml {flags}"), "");
            command.env("AGENTLIB_STORE_KEY", "07".repeat(32));
            let mut chat = Running::of(&mut command);
            for digits in [300, 20, 20, 20, 20] {
                writeln!(chat.child.stdin.as_mut().unwrap(), "{}", "7".repeat(digits)).unwrap();
                chat.next("finished").unwrap();
            }
            let estimate = open.context(1024).plan().unwrap().peak_bytes;
            assert_near_peak(estimate, chat, &format!("{} {engine}", model.architecture));
        }
    }
}

#[cfg(target_os = "linux")]
fn assert_near_peak(estimate: u64, mut chat: Running, name: &str) {
    let peak = agentlib_inference::device::proc_bytes(&format!("/proc/{}/status", chat.child.id()), "VmHWM").unwrap();
    let peak = peak - counted_twice(chat.child.id());
    drop(chat.child.stdin.take());
    // The answers are cut short, which is a failure and no crash.
    assert_eq!(chat.status(), Some(1));
    println!("{name}: {} MiB for {}", estimate >> 20, peak >> 20);
    // How many pages of the program itself are resident differs by that much between kernels.
    assert!(estimate.abs_diff(peak) <= (peak * 15 / 100).max(20 << 20), "{name}: {estimate} for {peak}");
}

/// llama.cpp maps the model's file again, and a page that is resident in both mappings is only there once.
#[cfg(target_os = "linux")]
fn counted_twice(process: u32) -> u64 {
    let maps = fs::read_to_string(format!("/proc/{process}/smaps")).unwrap();
    let kib = |rest: &str| rest.split_once("Rss:")?.1.split_whitespace().next()?.parse::<u64>().ok();
    let resident: Vec<_> = maps.split(".gguf\n").skip(1).filter_map(kib).collect();
    (resident.iter().sum::<u64>() - resident.iter().max().unwrap()) << 10
}

#[tokio::test]
async fn doctor_shows_the_device_the_calibration_and_the_choice() {
    let (program, tiny) = (Program::new(), Tiny::new());
    let path = tiny.convert(Quant::Q8_0).await;
    let report = program.succeed("doctor --json --model", path.to_str().unwrap()).last_event();
    let model = &report["models"][0];
    assert_eq!((&report["engines"], &model["choice"]["calibrated"]), (&json!(EngineKind::built_in()), &json!(true)));
    assert!(model["calibration"][0]["batch_costs"][2].is_number() && report["kernels"].is_string(), "{report}");
    let again = program.succeed("doctor --model", path.to_str().unwrap());
    assert!(again.stderr.is_empty() && again.stdout.contains("Choice"), "{again:?}");
    program.run("doctor --context 99999 --model", path.to_str().unwrap()).assert_refused(1, "from 2 to 2048 tokens");
}
