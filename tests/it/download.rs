//! Downloads, from a hub on loopback.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agentlib::Network;
use agentlib::models::{Hub, Models, ModelsError, NetworkWatch, Quant, Stage};
use agentlib::transport::HttpTransport;
use tempfile::TempDir;

use crate::support::hub::MockHub;
use crate::support::models::Tiny;
use crate::support::{Log, SECOND, assert_has};

const SPEC: &str = "hf:owner/repo/my model-Q8_0.gguf";
const SIZE: usize = 3 << 20;

fn content(seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; SIZE];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

fn client(hub: &MockHub) -> Hub {
    Hub::new(HttpTransport::new().unwrap()).endpoint(format!("{}/", hub.address))
}

fn setup() -> (MockHub, TempDir, Models) {
    let (hub, folder) = (
        MockHub::serving([("my model-Q8_0.gguf", content(1)), ("other-Q4_0.gguf", content(2))]),
        tempfile::tempdir().unwrap(),
    );
    let models = Models::new(folder.path()).hub(client(&hub));
    (hub, folder, models)
}

/// The extensions of the repository's files on disk.
fn kinds(folder: &Path) -> Vec<String> {
    let files = fs::read_dir(folder.join("owner/repo")).into_iter().flatten();
    let mut kinds: Vec<_> =
        files.filter_map(|entry| Some(entry.unwrap().path().extension()?.to_str()?.to_owned())).collect();
    kinds.sort();
    kinds
}

#[tokio::test]
async fn a_finished_download_reports_progress_and_never_needs_the_hub_again() {
    let (hub, folder, models) = setup();
    let log = Log::default();
    let seen = log.clone();
    let path = models
        .clone()
        .on_progress(move |progress| seen.push(format!("{:?} {}/{}", progress.stage, progress.done, progress.total)))
        .pull(SPEC)
        .await
        .unwrap();
    assert!(fs::read(&path).unwrap() == content(1));
    assert!(log.all().len() > 1 && log.all().last() == Some(&format!("Download {SIZE}/{SIZE}")));

    hub.behaviour().requests.clear();
    for spec in [SPEC, "hf:owner/repo"] {
        assert_eq!(models.pull(spec).await.unwrap(), path);
    }
    assert!(hub.behaviour().requests.is_empty());
    assert_eq!(models.installed().unwrap()[0].name, SPEC);
    assert!(models.clone().quant(Quant::Q4_0).pull("hf:owner/repo").await.unwrap().ends_with("other-Q4_0.gguf"));
    assert_eq!([SPEC, SPEC, "hf:owner/repo"].map(|spec| models.remove(spec).unwrap()), [true, false, true]);
    assert!(matches!(Models::new(folder.path()).pull(SPEC).await, Err(ModelsError::NotDownloaded(_))));
}

#[tokio::test]
async fn a_connection_that_keeps_dropping_is_resumed_though_its_etag_changes() {
    let (hub, folder, models) = setup();
    hub.behaviour().drop_after = Some(SIZE / 5);
    assert!(fs::read(models.pull(SPEC).await.unwrap()).unwrap() == content(1));
    assert!(hub.behaviour().requests.iter().filter(|request| request.contains("range: bytes=")).count() >= 5);
    assert_eq!(kinds(folder.path()), ["gguf"]);
}

#[tokio::test]
async fn a_broken_download_leaves_one_partial_file_and_the_next_pull_copes() {
    for next in ["resumes", "ignores range", "changed"] {
        let (hub, folder, models) = setup();
        hub.behaviour().drop_at = Some(SIZE / 2);
        assert_has(models.pull(SPEC).await.unwrap_err(), "pull again to resume");
        assert_eq!(kinds(folder.path()), ["part"]);

        let seed = if next == "changed" { 3 } else { 1 };
        hub.behaviour().files.insert("my model-Q8_0.gguf".into(), content(seed));
        hub.behaviour().ignores_range = next == "ignores range";
        hub.behaviour().drop_at = None;
        assert!(fs::read(models.pull(SPEC).await.unwrap()).unwrap() == content(seed), "{next}");
        assert_eq!(kinds(folder.path()), ["gguf"], "{next}");
        assert_eq!(
            hub.behaviour().requests.last().unwrap().contains(&format!("bytes={}-", SIZE / 2)),
            next != "changed"
        );
    }
}

#[tokio::test]
async fn wrong_bytes_never_land() {
    let (hub, folder, models) = setup();
    hub.behaviour().corrupts = true;
    assert_has(models.pull(SPEC).await.unwrap_err(), "does not match its checksum");
    hub.behaviour().listed_size = Some(10);
    assert_has(models.pull(SPEC).await.unwrap_err(), "more than the listed size");
    hub.behaviour().listed_size = Some(1 << 60);
    assert_has(models.pull(SPEC).await.unwrap_err(), "not enough disk space");
    assert!(kinds(folder.path()).is_empty());
}

#[tokio::test]
async fn a_cancelled_pull_stops_and_two_at_once_share_the_work() {
    let (hub, folder, models) = setup();
    let (started, gate) = (Arc::new(tokio::sync::Notify::new()), Arc::new(std::sync::Mutex::new(())));
    let (reporter, waiting) = (started.clone(), gate.clone());
    let held_up = models.clone().on_progress(move |_| {
        reporter.notify_one();
        drop(waiting.lock());
    });
    let (open, opened) = std::sync::mpsc::channel::<()>();
    let (closed, is_closed) = std::sync::mpsc::channel();
    std::thread::spawn(move || (gate.lock(), closed.send(()), opened.recv()).1);
    is_closed.recv().unwrap();
    tokio::select! {
        _ = held_up.pull(SPEC) => unreachable!(),
        () = started.notified() => drop(open),
    }

    let (first, second) = tokio::join!(models.pull(SPEC), models.pull(SPEC));
    assert_eq!(first.unwrap(), second.unwrap());
    let downloads: Vec<_> = hub
        .behaviour()
        .requests
        .iter()
        .filter(|request| request.contains("/resolve/"))
        .map(|request| request.contains("range:"))
        .collect();
    assert_eq!((downloads, kinds(folder.path())), (vec![false, true], vec!["gguf".into()]));
}

#[tokio::test]
async fn the_token_goes_to_the_hub_and_not_to_where_it_redirects() {
    let ((hub, folder, _), (storage, ..)) = (setup(), setup());
    hub.behaviour().redirect = Some(storage.address.clone());
    Models::new(folder.path()).hub(client(&hub).token("s3cret")).pull(SPEC).await.unwrap();
    assert!(hub.behaviour().requests.iter().all(|request| request.contains("authorization: bearer s3cret")));
    assert!(matches!(&storage.behaviour().requests[..], [request] if !request.contains("s3cret")));
}

#[tokio::test]
async fn a_refusal_says_what_to_do() {
    let (hub, _folder, models) = setup();
    assert_has(
        models.pull("hf:owner/repo/missing.gguf").await.unwrap_err(),
        "has no missing.gguf; name one as hf:owner/repo/FILE: my model",
    );
    hub.behaviour().redirect = Some(hub.address.clone());
    assert_has(models.pull(SPEC).await.unwrap_err(), "more than 10 times");
    for (status, advice) in [
        (403, "set HF_TOKEN"),
        (404, "check the name"),
        (503, "try again later"),
        (200, "cannot read the hub's listing"),
    ] {
        hub.behaviour().status = Some(status);
        assert_has(models.pull(SPEC).await.unwrap_err(), advice);
    }
}

#[tokio::test]
async fn a_safetensors_repository_is_converted_and_its_weights_are_not_kept_twice() {
    let tiny = Tiny::new();
    let source = tiny.write();
    let names = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"];
    let hub = MockHub::serving(names.map(|name| (name, fs::read(source.join(name)).unwrap())));
    hub.behaviour().files.extend([("pytorch_model.bin".into(), vec![1]), ("../model.safetensors".into(), vec![1])]);
    let log = Log::default();
    let seen = log.clone();
    let models =
        tiny.models().hub(client(&hub)).on_progress(move |progress| seen.push(progress.stage == Stage::Convert));
    models.pull("hf:owner/repo").await.unwrap();

    assert_eq!(kinds(&tiny.folder.path().join("models")), ["gguf", "json", "json", "json", "packed", "stamp"]);
    assert_eq!(models.info("hf:owner/repo").unwrap().quantization, "Q8_0");
    assert!(log.all().contains(&"true".into()));
}

#[tokio::test]
async fn a_download_waits_for_an_unmetered_network_also_midway() {
    let (hub, folder, _) = setup();
    let (network, left) = (NetworkWatch::new(Network::Metered), Arc::new(AtomicBool::new(false)));
    let (leaving, has_left) = (network.clone(), left.clone());
    let models = Models::new(folder.path()).hub(client(&hub).only_unmetered(network.clone())).on_progress(move |now| {
        if now.done > 0 && !has_left.swap(true, Ordering::Relaxed) {
            leaving.set(Network::Metered);
        }
    });
    let pull = tokio::spawn(async move { models.pull(SPEC).await });
    let downloads = || hub.behaviour().requests.iter().filter(|head| head.contains("/resolve/")).count();
    tokio::time::sleep(SECOND / 4).await;
    assert!(hub.behaviour().requests.is_empty());
    network.set(Network::Unmetered);
    while !left.load(Ordering::Relaxed) {
        tokio::time::sleep(SECOND / 100).await;
    }
    tokio::time::sleep(SECOND / 4).await;
    assert!(downloads() == 1 && !pull.is_finished());
    network.set(Network::Unmetered);
    assert!(fs::read(pull.await.unwrap().unwrap()).unwrap() == content(1));
    assert_has(hub.behaviour().requests.last().unwrap(), "range: bytes=");
}

#[tokio::test]
async fn a_download_stops_on_a_metered_network_also_midway_until_that_is_allowed() {
    let (hub, folder, _) = setup();
    let network = NetworkWatch::new(Network::Unmetered);
    let careful = client(&hub).network(network.clone());
    let models = Models::new(folder.path()).hub(careful.clone()).on_progress(move |_| network.set(Network::Metered));
    for _ in 0..2 {
        assert_has(models.pull(SPEC).await.unwrap_err(), "allow_metered");
        assert_eq!(hub.behaviour().requests.iter().filter(|head| head.contains("/resolve/")).count(), 1);
    }
    assert!(fs::read(models.hub(careful.allow_metered()).pull(SPEC).await.unwrap()).unwrap() == content(1));
    assert_has(hub.behaviour().requests.last().unwrap(), "range: bytes=");
}
