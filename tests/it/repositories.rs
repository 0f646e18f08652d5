//! Which file a pull takes from repositories as they are really laid out, and how it waits for the hub.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use agentlib::json;
use agentlib::models::{Hub, Models, ModelsError, Quant, Wait};
use agentlib::transport::HttpTransport;
use tokio::sync::Notify;

use crate::support::hub::MockHub;
use crate::support::models::Tiny;
use crate::support::program::{Outcome, Program};
use crate::support::{Log, assert_has};

const SPEC: &str = "hf:owner/repo";

/// From names, each followed by its size.
fn repository(files: &str) -> MockHub {
    let words: Vec<_> = files.split_whitespace().collect();
    MockHub::serving(words.chunks(2).map(|file| (file[0], vec![7; file[1].parse().unwrap()])))
}

fn client(hub: &MockHub, folder: &tempfile::TempDir) -> Models {
    Models::new(folder.path()).hub(Hub::new(HttpTransport::new().unwrap()).endpoint(&hub.address))
}

fn downloads(hub: &MockHub) -> Vec<String> {
    let name = |head: &String| Some(head.split_once("/resolve/c0ffee/")?.1.split(' ').next()?.to_owned());
    std::mem::take(&mut hub.behaviour().requests).iter().filter_map(name).collect()
}

#[tokio::test]
async fn the_model_is_taken_and_not_what_lies_beside_it() {
    for (quant, expected, others) in [
        (None, "g-Q8_0.gguf", "MTP/g-Q8_0-MTP.gguf 9 MTP/mtp-g-Q8_0.gguf 9 mtp-g-Q8_0.gguf 9 a-mmproj-Q8_0.gguf 900"),
        (
            None,
            "m-Q8_0.gguf",
            "eagle3-m-Q8_0.gguf 900 dflash-m-Q8_0.gguf 900 dspark-m-Q8_0.gguf 9 m-draft-Q8_0.gguf 900",
        ),
        (
            Some(Quant::F16),
            "m-fp16.gguf",
            "imatrix-f16.gguf 900 m-F16-imatrix.gguf 900 m-BF16.gguf 900 m-f16-q4_k.gguf 900",
        ),
        (None, "o-mtp-kl-Q8_0.gguf", "mtp-o-mtp-kl-Q8_0.gguf 22 o-mtp-kl-Q4_K_M.gguf 64"),
        (Some(Quant::Q4_0), "m-Q4_0-imatrix.gguf", "m-Q8_0.gguf 190 m-Q4_0_4_8.gguf 100"),
        (Some(Quant::Q4_0), "g-E2B_q4_0-it.gguf", "g-E2B-it-mmproj.gguf 900 g-qat-q4_0-Q6_K.gguf 900"),
        (None, "z-Q8_0.gguf", "a-small-Q8_0.gguf 50 Old/z-Q8_0.gguf 900"),
        (None, "Q8_0/m.gguf", "Q4_0/m.gguf 50 m-Q8_0-00001-of-00002.gguf 900 m-Q8_0-00002-of-00002.gguf 900"),
        (None, "m-Q8_0-00001-of-00001.gguf", "m-Q4_K_M.gguf 50"),
        // With nothing whole at Q8_0, and no quantization asked for.
        (None, "m-Q4_K_M.gguf", "m-Q2_K.gguf 50 m-F16.gguf 300 m-Q8_0-MTP.gguf 4 m-Q8_0-00001-of-00002.gguf 99"),
        (None, "p-q4.gguf", "p-fp16.gguf 300 model.safetensors 300"),
        (None, "model.gguf", "README.md 900 m.imatrix.gguf 3"),
    ] {
        let (hub, folder) = (repository(&format!("{expected} 100 {others}")), tempfile::tempdir().unwrap());
        let models = quant.into_iter().fold(client(&hub, &folder), Models::quant);
        let path = models.pull(SPEC).await.unwrap();
        assert_eq!(path, folder.path().join("owner/repo").join(expected));
        assert_eq!(downloads(&hub), [expected.to_lowercase()]);
        assert_eq!(models.path(SPEC).unwrap(), Some(path), "it is found again with no hub");
    }
}

#[tokio::test]
async fn a_file_that_was_pulled_by_name_does_not_pass_for_the_default() {
    let (hub, folder) = (repository("m-Q8_0.gguf 9 m-Q2_K.gguf 3 MTP/m-Q8_0.gguf 1"), tempfile::tempdir().unwrap());
    let models = client(&hub, &folder);
    for file in ["m-Q2_K.gguf", "MTP/m-Q8_0.gguf"] {
        assert!(models.pull(&format!("{SPEC}/{file}")).await.unwrap().ends_with(file));
    }
    assert!(models.pull(SPEC).await.unwrap().ends_with("repo/m-Q8_0.gguf"));
}

#[tokio::test]
async fn a_split_model_is_refused_before_any_of_it_is_downloaded() {
    let hub = repository("Q8_0/m-Q8_0-00001-of-00002.gguf 9 Q8_0/m-Q8_0-00002-of-00002.gguf 9 mmproj-F16.gguf 1");
    let folder = tempfile::tempdir().unwrap();
    let models = client(&hub, &folder);
    for spec in [SPEC, "hf:owner/repo/Q8_0/m-Q8_0-00002-of-00002.gguf"] {
        assert_has(models.pull(spec).await.unwrap_err(), "of a split model");
    }
    hub.behaviour().files.insert("m-Q3_K_M.gguf".into(), vec![1]);
    assert_has(models.quant(Quant::Q8_0).pull(SPEC).await.unwrap_err(), "/FILE: m-Q3_K_M.gguf; files such as Q8_0/");
    assert!(downloads(&hub).is_empty());
}

#[tokio::test]
async fn a_model_that_cannot_be_converted_is_refused_before_its_weights_are_downloaded() {
    let source = Tiny::new();
    let (path, names) = (source.write(), ["config.json", "tokenizer.json", "model.safetensors"]);
    for (file, key, value, cause) in [
        (0, "architectures", json!(["MambaForCausalLM"]), "the architecture \"MambaForCausalLM\""),
        (0, "quantization_config", json!({"quant_method": "awq"}), "quantized already"),
        (0, "rope_scaling", json!({"rope_type": "longrope"}), "RoPE scaling"),
        (1, "pre_tokenizer", json!({"type": "Whitespace"}), "its pre-tokenizer"),
    ] {
        let mut files = names.map(|name| (name, fs::read(path.join(name)).unwrap()));
        let mut changed: agentlib::Value = serde_json::from_slice(&files[file].1).unwrap();
        changed[key] = value;
        files[file].1 = changed.to_string().into();
        let (hub, folder) = (MockHub::serving(files), tempfile::tempdir().unwrap());
        assert_has(client(&hub, &folder).pull(SPEC).await.unwrap_err(), cause);
        assert_eq!(downloads(&hub), names[..=file]);
    }
}

#[tokio::test]
async fn a_pull_request_is_a_revision_and_a_mirrors_pages_stay_on_the_mirror() {
    let (hub, folder) = (repository("README.md 1 m-Q8_0.gguf 9"), tempfile::tempdir().unwrap());
    let behind = repository("");
    hub.behaviour().links_to.clone_from(&behind.address);
    let models = client(&hub, &folder);
    let path = models.pull("hf:owner/repo@refs/pr/12").await.unwrap();
    assert_has(&hub.behaviour().requests[0], "/api/models/owner/repo/revision/refs%2fpr%2f12 ");
    assert!(behind.behaviour().requests.is_empty());
    assert_eq!(models.path(&models.installed().unwrap()[0].name).unwrap(), Some(path));
}

#[tokio::test]
async fn a_gated_repository_needs_more_than_a_token() {
    let (hub, folder) = (repository("m-Q8_0.gguf 9"), tempfile::tempdir().unwrap());
    let anonymous = Hub::new(HttpTransport::new().unwrap()).endpoint(&hub.address);
    for (client, status, code, advice) in [
        (
            anonymous.clone(),
            401,
            "GatedRepo",
            "an account must be granted access on the repository's page, and HF_TOKEN",
        ),
        (anonymous.clone().token("t"), 403, "GatedRepo", "the token's account must be granted access"),
        (anonymous.clone().token("t"), 401, "RepoNotFound", "that the token is valid"),
        (anonymous, 404, "RevisionNotFound", "check the branch, tag or commit"),
    ] {
        hub.behaviour().once = vec![("/resolve/", status, format!("X-Error-Code: {code}\r\n"))];
        assert_has(Models::new(folder.path()).hub(client).pull(SPEC).await.unwrap_err(), advice);
    }
}

/// Pulls on a clock that jumps over each wait, and gives the waits' seconds.
async fn waits(once: Vec<(&'static str, u16, String)>) -> (Vec<u64>, Result<(), ModelsError>) {
    let (hub, folder) = (repository("README.md 1 m-Q8_0.gguf 9"), tempfile::tempdir().unwrap());
    hub.behaviour().once = once;
    let (sender, mut reports) = tokio::sync::mpsc::unbounded_channel();
    let models = client(&hub, &folder).on_progress(move |progress| {
        progress.resumes_in.map(|time| sender.send((progress.waiting, time)));
    });
    let (mut pull, mut seconds) = (std::pin::pin!(models.pull(SPEC)), Vec::new());
    loop {
        tokio::select! {
            pulled = &mut pull => return (seconds, pulled.map(drop)),
            Some((reason, time)) = reports.recv() => {
                let asked = hub.behaviour().requests.len();
                tokio::time::advance(time - Duration::from_millis(10)).await;
                std::thread::sleep(Duration::from_millis(10));
                assert_eq!(hub.behaviour().requests.len(), asked, "it has not waited long enough");
                tokio::time::advance(Duration::from_millis(20)).await;
                seconds.extend((reason == Some(Wait::RateLimit)).then_some(time.as_secs()));
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_is_waited_out_at_every_request_in_each_of_its_forms() {
    let dates = "Date: Sun, 06 Nov 1994 08:49:37 GMT\r\nRetry-After: Sun, 06 Nov 1994 08:51:07 GMT";
    let once = [
        ("/revision/", 429, "Retry-After: 7"),
        ("/revision/", 429, dates),
        ("/tree/", 429, "RateLimit: \"api\";r=0;t=255\r\nRateLimit-Policy: \"fixed window\";\"api\";q=500;w=300"),
        ("page=1", 429, "ratelimit: \"day\"; r=90; t=8000, \"minute\"; t=31; r=0"),
        ("page=1", 429, "RateLimit: limit=100, remaining=0, reset=12"),
        ("/resolve/", 429, "Retry-After: soon"),
        ("/resolve/", 429, "Retry-After: -5"),
        ("/resolve/", 503, "Retry-After: 20"),
        ("/resolve/", 502, "X: y"),
        ("/resolve/", 429, "Retry-After: Sun, 06 Nov 1994 08:51:07 GMT"),
        ("/resolve/", 429, "RateLimit-Reset: 4"),
    ];
    let (seconds, pulled) = waits(once.map(|(path, status, head)| (path, status, format!("{head}\r\n"))).into()).await;
    assert_eq!((seconds, pulled.unwrap()), (vec![7, 90, 255, 31, 12, 1, 2, 20, 1, 4], ()));
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_is_waited_out_ten_times_and_for_15_minutes() {
    for (seconds, times, expected, advice) in
        [(1, 10, 10, ""), (1, 11, 10, "in 1 min"), (300, 3, 3, ""), (300, 4, 3, "in 5 min"), (901, 1, 0, "in 16 min")]
    {
        let (waited, pulled) = waits(vec![("/resolve/", 429, format!("Retry-After: {seconds}\r\n")); times]).await;
        assert_eq!((waited.len(), pulled.is_ok()), (expected, advice.is_empty()));
        pulled.unwrap_or_else(|error| assert_has(error, advice));
    }
}

#[tokio::test]
async fn a_pull_that_waits_can_be_cancelled_and_another_says_that_it_waits_for_that_one() {
    let (hub, folder) = (repository("m-Q8_0.gguf 9"), tempfile::tempdir().unwrap());
    hub.behaviour().once = vec![("/resolve/", 429, "Retry-After: 800\r\n".into())];
    let (log, stands_still) = (Log::default(), Arc::new(Notify::new()));
    let (seen, signal) = (log.clone(), stands_still.clone());
    let models = client(&hub, &folder).on_progress(move |progress| {
        seen.push(format!("{:?}", progress.waiting));
        progress.waiting.inspect(|_| signal.notify_one());
    });
    let mut pulls = Vec::new();
    for models in [models.clone(), models] {
        pulls.push(tokio::spawn(async move { models.pull(SPEC).await }));
        stands_still.notified().await;
    }
    pulls[0].abort();
    pulls.remove(1).await.unwrap().unwrap();
    assert_eq!(log.all()[..3], ["Some(RateLimit)", "Some(OtherPull)", "None"]);
}

#[test]
fn the_program_says_why_it_waits() {
    let program = Program::new();
    let hub = MockHub::serving([("m-Q8_0.gguf", vec![1])]);
    hub.behaviour().once = vec![("/tree/", 429, "Retry-After: 1\r\n".into())];
    let mut command = program.command("models pull", SPEC);
    let outcome = Outcome::of(command.envs([("HF_ENDPOINT", &*hub.address), ("HF_HUB_OFFLINE", "0")]), "");
    assert_has(outcome.stderr, "Waiting 1 s for the hub's rate limit\nDownloading hf:owner/repo (1 MB)\n");
}
