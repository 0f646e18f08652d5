//! The choice of a model when none is named, against a hub on loopback, and the catalogue's settings.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use agentlib::models::{
    CatalogueEntry, Choice, Hub, Models, ModelsError, NetworkWatch, Quant, STARTER_MODEL, total_memory,
};
use agentlib::transport::HttpTransport;
use agentlib::*;
use agentlib_models::synthetic::{Mix, Synthetic};

use crate::support::hub::MockHub;
use crate::support::models::{GRANITE_MODEL, open};
use crate::support::program::{Outcome, Program};
use crate::support::*;

const EIGHT_GB: Option<u64> = Some(7_800_000_000);

/// Puts random weights where the catalogue's model of this name would be.
fn install(folder: &Path, name: &str) -> PathBuf {
    let folder = folder.join(CatalogueEntry::named(name).unwrap().repository);
    fs::create_dir_all(&folder).unwrap();
    let (layers, width, hidden, heads, kv_heads, vocabulary) = (1, 256, 256, 2, 2, 501);
    let model =
        Synthetic { layers, width, hidden, heads, kv_heads, vocabulary, tied: false, ..Synthetic::qwen3_600m() };
    model.write(Mix::Q4_0, &folder.join("random-Q8_0.gguf")).unwrap();
    folder.join("random-Q8_0.gguf")
}

fn hub() -> MockHub {
    let model = fs::read(install(tempfile::tempdir().unwrap().path(), "qwen3-0.6b")).unwrap();
    MockHub::serving([("random-Q4_0.gguf", model)])
}

/// A mock cannot serve a file whose hash is pinned, so this asks for another one of the pinned commit.
fn models(program: &Program, hub: &MockHub) -> Models {
    Models::new(program.models.path())
        .hub(Hub::new(HttpTransport::new().unwrap()).endpoint(&hub.address))
        .quant(Quant::Q4_0)
}

/// Has the starter model at the quantization that the mock serves too.
fn program() -> Program {
    let program = Program::new();
    let starter = Models::new(program.models.path()).path(STARTER_MODEL).unwrap().unwrap();
    std::os::unix::fs::symlink(&starter, starter.with_file_name("model-q4_0.gguf")).unwrap();
    program
}

fn requests(hub: &MockHub) -> usize {
    std::mem::take(&mut hub.behaviour().requests).len()
}

fn names(choice: &Choice) -> (&str, Vec<&str>) {
    (choice.entry.name, choice.missed.iter().map(|(entry, _)| entry.name).collect())
}

fn age_setbacks(program: &Program, minutes: u32) {
    for file in fs::read_dir(program.models.path().join(".setbacks")).unwrap() {
        fs::File::open(file.unwrap().path()).unwrap().set_modified(SystemTime::now() - SECOND * 60 * minutes).unwrap();
    }
}

fn online(program: &Program, hub: &MockHub, words: &str, last: &str) -> Outcome {
    Outcome::of(program.command(words, last).envs([("HF_ENDPOINT", &*hub.address), ("HF_HUB_OFFLINE", "0")]), "")
}

#[tokio::test]
async fn the_best_model_for_the_memory_is_fetched_once_and_then_needs_no_hub() {
    for (memory, name) in [(EIGHT_GB, "qwen3-1.7b"), (Some(3_800_000_000), "qwen3-0.6b")] {
        let (program, hub) = (program(), hub());
        assert_eq!(names(&models(&program, &hub).choose(memory).await.unwrap()), (name, vec![]));
        assert!(requests(&hub) > 0);
        // Nor is a better one fetched.
        assert_eq!(names(&models(&program, &hub).choose(EIGHT_GB).await.unwrap()), (name, vec![]));
        assert_eq!(requests(&hub), 0);
    }
}

#[tokio::test]
async fn the_starter_model_is_chosen_only_if_none_that_was_trained_on_tools_can_be_had() {
    let (program, hub) = (program(), hub());
    let asked = |part: &str| hub.behaviour().requests.iter().any(|request| request.contains(part));
    let choice = models(&program, &hub).choose(Some(1 << 29)).await.unwrap();
    assert!(names(&choice) == (STARTER_MODEL, vec![GRANITE_MODEL]) && asked("/ibm-granite/"));

    // With nothing at hand, a hub that has just been down is asked again, and not for the starter model.
    let empty = Models::new(program.path("empty")).hub(Hub::new(HttpTransport::new().unwrap()).endpoint(&hub.address));
    hub.behaviour().status = Some(503);
    for _ in 0..2 {
        requests(&hub);
        assert_has(empty.choose(EIGHT_GB).await.unwrap_err(), "ibm-granite/granite-4.0-350m");
        assert!(asked("/ibm-granite/") && !asked("smollm2"));
    }

    let offline = Models::new(program.models.path());
    install(program.models.path(), "smollm2-1.7b");
    assert_eq!(offline.choose(EIGHT_GB).await.unwrap().entry.name, "smollm2-1.7b");
    assert_eq!(offline.choose(Some(3_800_000_000)).await.unwrap().entry.name, STARTER_MODEL);
    install(program.models.path(), GRANITE_MODEL);
    for memory in [EIGHT_GB, None, Some(1 << 29)] {
        assert_eq!(names(&offline.choose(memory).await.unwrap()), (GRANITE_MODEL, vec![]));
    }
}

#[tokio::test]
async fn a_refusal_leads_to_the_next_best_and_is_remembered_for_a_week() {
    let (program, hub) = (program(), hub());
    hub.behaviour().refuses = Some("/Qwen/");
    let choose = async || (models(&program, &hub).choose(EIGHT_GB).await.unwrap(), requests(&hub));
    for (minutes, expected) in [(0, 3), (6 * 24 * 60, 0), (8 * 24 * 60, 3)] {
        if minutes > 0 {
            age_setbacks(&program, minutes);
        }
        let (choice, requests) = choose().await;
        assert_eq!(
            (names(&choice), requests),
            ((STARTER_MODEL, vec!["qwen3-1.7b", "qwen3-0.6b", GRANITE_MODEL]), expected)
        );
        assert_has(&choice.missed[0].1, "the hub refused Qwen/Qwen3-1.7B-GGUF (HTTP 403)");
    }

    // Another hub is asked at once.
    let other = self::hub();
    other.behaviour().refuses = Some("1.7B");
    let choice = models(&program, &other).choose(EIGHT_GB).await.unwrap();
    assert_eq!(names(&choice), ("qwen3-0.6b", vec!["qwen3-1.7b"]));
}

#[tokio::test]
async fn a_hub_that_is_down_is_asked_for_the_best_and_the_smallest_and_again_after_ten_minutes() {
    let (program, hub) = (program(), hub());
    hub.behaviour().status = Some(503);
    for expected in [6, 0] {
        let choice = models(&program, &hub).choose(EIGHT_GB).await.unwrap();
        assert_eq!((names(&choice), requests(&hub)), ((STARTER_MODEL, vec!["qwen3-1.7b", GRANITE_MODEL]), expected));
    }
    hub.behaviour().status = None;
    age_setbacks(&program, 11);
    assert_eq!(models(&program, &hub).choose(EIGHT_GB).await.unwrap().entry.name, "qwen3-1.7b");
}

#[tokio::test]
async fn an_entry_has_its_own_file_and_commit_unless_others_are_asked_for() {
    let (program, hub, entry) = (program(), hub(), CatalogueEntry::named("qwen3-4b").unwrap());
    hub.behaviour().files.insert("Qwen3-4B-Q4_K_M.gguf".into(), b"other weights".into());
    assert!(models(&program, &hub).pull("Qwen3-4B").await.unwrap().ends_with("Qwen3-4B-GGUF/random-Q4_0.gguf"));
    assert!(hub.behaviour().requests.iter().all(|request| request.contains(entry.commit())));

    assert_has(online(&program, &hub, "models pull", "qwen3-4b@v2").stderr, "GGUF@v2/Qwen3-4B-Q4_K_M.gguf: not a GGUF");
    assert!(hub.behaviour().requests.iter().any(|request| request.contains("/revision/v2 ")));
    let library = Models::new(program.models.path());
    assert_eq!(library.path("qwen3-4b").unwrap(), None);
    let named = library.installed().unwrap().into_iter().find(|model| model.name.contains('@')).unwrap();
    assert_eq!(library.path(&named.name).unwrap(), library.path("qwen3-4b@v2").unwrap());
    assert!(library.remove("qwen3-4b@v2").unwrap() && !named.path.exists());
}

#[tokio::test]
async fn on_a_metered_network_only_what_is_installed_is_chosen_and_nothing_is_remembered() {
    let (program, hub, network) = (program(), hub(), NetworkWatch::new(Network::Metered));
    let client = Hub::new(HttpTransport::new().unwrap()).endpoint(&hub.address).network(network.clone());
    let nothing = Models::new(program.path("empty")).hub(client.clone());
    assert!(matches!(nothing.choose(EIGHT_GB).await, Err(ModelsError::Metered(_))));
    let models = models(&program, &hub).hub(client);
    let choice = models.choose(EIGHT_GB).await.unwrap();
    assert_eq!((names(&choice), requests(&hub)), ((STARTER_MODEL, vec!["qwen3-1.7b", GRANITE_MODEL]), 0));
    network.set(Network::Unmetered);
    assert_eq!(models.choose(EIGHT_GB).await.unwrap().entry.name, "qwen3-1.7b");
}

#[test]
fn with_no_flags_a_refused_run_says_so_answers_and_keeps_its_model() {
    let (program, hub, best) = (program(), hub(), CatalogueEntry::for_memory(total_memory()).name);
    let provider = |outcome: &Outcome| {
        outcome.events().into_iter().find(|event| event["type"] == "routed").unwrap()["provider"].clone()
    };
    hub.behaviour().refuses = Some("/Qwen/");
    for (words, asks) in [("run --run-id r --max-tokens 4", true), ("run --max-tokens 4", false)] {
        let outcome = online(&program, &hub, words, "hi");
        assert_eq!((outcome.status, requests(&hub) > 0), (0, asks), "{outcome:?}");
        assert_has(
            &outcome.note,
            &format!("the starter model, {STARTER_MODEL}, which is weak, in place of {best}: the hub refused"),
        );
    }
    let offline = online(&program, &hub, "run --offline --agent plain.toml --max-tokens 4", "hi");
    assert!(
        offline.note.contains("downloads are off") && !offline.stdout.is_empty() && requests(&hub) == 0,
        "{offline:?}"
    );
    online(&program, &hub, "run --model qwen3-0.6b", "hi").assert_refused(1, "or use granite-4.0-350m");
    online(&program, &hub, "run --model granite-4.0-350m", "hi").assert_refused(1, "or use the starter model");

    hub.behaviour().refuses = None;
    assert_eq!(online(&program, &hub, "models pull --quant q4_0", best).status, 0);
    let new = program.generate("run --quant q4_0 --agent plain.toml --max-tokens 4 --json", "hi");
    assert_eq!((provider(&new), &*new.note), (json!(best), ""));
    install(program.models.path(), best);
    program.write("r.json", program.succeed("runs export r", "").stdout);
    assert_eq!(provider(&program.generate("resume r --json", "More")), STARTER_MODEL);
    program.succeed("runs delete r", "");
    program.succeed("runs import r.json", "");
    assert_eq!(provider(&program.generate("resume r --json --max-tokens 4", "More")), STARTER_MODEL);
}

#[test]
fn with_no_flags_a_run_fetches_the_best_model_and_doctor_fetches_none() {
    let (program, hub, best) = (program(), hub(), CatalogueEntry::for_memory(total_memory()).name);
    let outcome = online(&program, &hub, "run --quant q4_0 --agent plain.toml --max-tokens 4 --json", "hi");
    assert_eq!(outcome.events()[0]["provider"], best);
    assert_has(outcome.stderr, &format!("Downloading {best}"));
    let listed = program.succeed("models list --json", "").events();
    let entry = |name: &str| listed.iter().find(|entry| entry["name"] == name).unwrap();
    assert_eq!([&entry(best)["installed"], &entry(best)["default"], &entry(best)["tested"]], [true, true, false]);
    assert_eq!((&entry(best)["sampling"]["temperature"], &entry(STARTER_MODEL)["tested"]), (&json!(0.7), &json!(true)));
    assert_has(program.succeed("models list", "").stdout, "(LFM Open License v1.0: no commercial use");

    fs::remove_dir_all(program.models.path()).unwrap();
    requests(&hub);
    assert_has(online(&program, &hub, "doctor", "").stdout, &format!("none; get {best} or the starter model"));
    assert_eq!(requests(&hub), 0);
}

#[tokio::test]
async fn an_entrys_sampling_is_used_for_all_that_the_user_leaves_unset() {
    let program = Program::new();
    let (listed, unlisted) = (install(program.models.path(), "qwen3-0.6b"), program.path("copy.gguf"));
    fs::copy(&listed, &unlisted).unwrap();
    let answer = async |path: &Path, thinking: bool, sampling: Sampling| {
        let config = RunConfig::new(agent([]), open(path).thinking(thinking)).sampling(sampling.seed(1)).max_tokens(30);
        so_far(Runner::start(config).await.unwrap().ask("hi").await)
    };
    let (entry, unset) = (CatalogueEntry::named("qwen3-0.6b").unwrap(), Sampling::default());
    let mut answers = Vec::new();
    for (thinking, given, meant) in [
        (false, unset.clone(), entry.sampling(false)),
        (true, unset.clone(), entry.sampling(true)),
        (false, unset.clone().temperature(9.0), entry.sampling(false).temperature(9.0)),
        (false, unset.clone().temperature(0.0), unset),
    ] {
        let found = answer(&listed, thinking, given).await;
        assert_eq!(found, answer(&unlisted, thinking, meant).await);
        assert!(!answers.contains(&found));
        answers.push(found);
    }

    let text = |flags: &str| {
        program.generate(&format!("run --agent plain.toml --max-tokens 30 --seed 1 {flags}"), "hi").stdout
    };
    assert_eq!(text("--model qwen3-0.6b --temperature 0"), text("--model copy.gguf"));
    assert_eq!(text("--model qwen3-0.6b"), text("--model qwen3-0.6b --temperature 0.7"));
    assert_ne!(text("--model qwen3-0.6b"), text("--model copy.gguf"));
}
