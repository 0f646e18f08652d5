//! When and where a model's packed form is made. `engines/packed.rs` has what it computes.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use agentlib::models::{Models, Packing, Quant, Stage};
use agentlib::*;

use crate::support::models::{Tiny, open};
use crate::support::program::Program;
use crate::support::*;

/// Its heads are wide enough for all its matrices to be packed.
fn tiny() -> Tiny {
    let mut tiny = Tiny::new();
    (tiny.config["num_attention_heads"], tiny.config["num_key_value_heads"]) = (2.into(), 1.into());
    tiny
}

fn caches_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|end| end == "packed")).collect()
}

async fn answer(model: impl ModelProvider + 'static) -> String {
    let runner = Runner::start(RunConfig::new(agent([]), model).max_tokens(3)).await.unwrap();
    so_far(runner.ask("Hello").await)
}

/// After an answer, which the calibration follows once packing is over.
async fn let_it_idle(model: LocalModel) {
    let model = Arc::new(model);
    let runner = Runner::start(RunConfig::new(agent([]), model.clone()).max_tokens(3)).await.unwrap();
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
async fn a_pull_packs_beside_the_model_unless_told_otherwise() {
    let (tiny, stages) = (tiny(), Arc::new(Mutex::new(Vec::new())));
    let (source, seen) = (tiny.write().display().to_string(), stages.clone());
    let models = tiny.models().on_progress(move |progress| seen.lock().unwrap().push(progress.stage));
    let path = models.pull(&source).await.unwrap();
    stages.lock().unwrap().dedup();
    assert_eq!(*stages.lock().unwrap(), [Stage::Convert, Stage::Pack]);
    let (info, folder) = (models.info(&source).unwrap(), path.parent().unwrap());
    assert_eq!(info.packed_bytes, Some(caches_in(folder)[0].metadata().unwrap().len()));
    assert_eq!(models.installed().unwrap().len(), 1);
    let packed = answer(open(&path)).await;

    assert_eq!(tiny.models().packing(Packing::Only).pull(&source).await.unwrap(), path);
    let only = models.info(&source).unwrap();
    assert_eq!((only.packed_bytes, only.parameters, caches_in(folder)), (Some(only.bytes), info.parameters, vec![]));
    assert_eq!(answer(open(&path)).await, packed);

    assert!(models.remove(path.to_str().unwrap()).unwrap());
    tiny.models().packing(Packing::Off).pull(&source).await.unwrap();
    assert_eq!(models.info(&source).unwrap().packed_bytes, None);
    models.pack(&source).await.unwrap();
    assert!(models.remove(path.to_str().unwrap()).unwrap());
    assert!(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name()).eq([".lock"]));
}

#[tokio::test]
async fn a_users_own_file_is_never_replaced_and_floats_are_not_packed() {
    let (tiny, elsewhere) = (tiny(), tempfile::tempdir().unwrap());
    let path = tiny.convert(Quant::Q8_0).await;
    let (spec, before) = (path.to_str().unwrap(), fs::read(&path).unwrap());
    let models = Models::new(elsewhere.path()).packing(Packing::Only);
    assert_eq!(models.pull(spec).await.unwrap(), path);
    assert_has(error_of(models.pack(spec).await), "outside the models folder");
    assert!(fs::read(&path).unwrap() == before);

    let floats = tiny.convert(Quant::F16).await;
    assert_has(error_of(tiny.models().pack(floats.to_str().unwrap()).await), "cannot be packed");
}

#[tokio::test]
async fn a_pause_packs_a_pulled_model_beside_itself_and_any_other_in_the_apps_folder() {
    let (tiny, app) = (tiny(), tempfile::tempdir().unwrap());
    let (pulled, own, folder) = (tiny.convert(Quant::Q8_0).await, app.path().join("own.gguf"), app.path().join("kept"));
    let cache = caches_in(pulled.parent().unwrap()).remove(0);
    let whole = fs::read(&cache).unwrap();
    fs::write(&cache, "damaged").unwrap();
    let_it_idle(open(&pulled).calibration_dir(&folder)).await;
    assert!(fs::read(&cache).unwrap() == whole && caches_in(&folder).is_empty());

    fs::copy(&pulled, &own).unwrap();
    let_it_idle(open(&own).packing(false).calibration_dir(app.path().join("other"))).await;
    assert_eq!(caches_in(&app.path().join("other")), [] as [PathBuf; 0]);
    let_it_idle(open(&own).calibration_dir(&folder)).await;
    let first = caches_in(&folder);
    assert!(first.len() == 1 && caches_in(app.path()).is_empty());

    fs::rename(tiny.convert(Quant::Q4_0).await, &own).unwrap();
    let_it_idle(open(&own).calibration_dir(&folder)).await;
    assert!(matches!(&caches_in(&folder)[..], [second] if *second != first[0]));
}

#[tokio::test]
async fn the_command_line_packs_shows_both_sizes_and_runs_without_room_to_pack() {
    let (program, tiny) = (Program::new(), tiny());
    fs::copy(tiny.convert(Quant::Q8_0).await, program.path("own.gguf")).unwrap();
    let info = || program.succeed("models info --json", "own.gguf").last_event();
    // No file may be longer than 64 blocks.
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", "ulimit -f 64; exec \"$0\" models pack own.gguf", env!("CARGO_BIN_EXE_agentlib")]);
    let refusal = limited.current_dir(program.path(".")).output().unwrap();
    assert_eq!(refusal.status.code(), Some(1), "{refusal:?}");
    assert!(info()["packed_bytes"].is_null() && !program.path("own.gguf.packed.part").exists());

    program.succeed("models pack", "own.gguf");
    assert_eq!(info()["packed_bytes"], program.path("own.gguf.packed").metadata().unwrap().len());
    assert_has(program.succeed("models info", "own.gguf").stdout, "packed_bytes");
    program.run("models pack --only", "own.gguf").assert_refused(1, "outside the models folder");
}
