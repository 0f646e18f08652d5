//! The sizes of files and paths, and of what is kept of them.

use agentlib::vfs::{Files, FolderMount, MemoryMount, Mount, Node};
use agentlib_core::vfs::Recorder;

use super::*;

/// Writes `[path, bytes, count]`: so many files, whose names end in their number if there are several.
fn writer() -> FnTool {
    tool("write", "", any_arguments(), |arguments, context| async move {
        let files: Vec<(String, usize, usize)> = serde_json::from_value(arguments["files"].clone())?;
        for (path, bytes, count) in files {
            let content = vfs::Bytes::from(vec![b'x'; bytes]);
            for index in 0..count {
                let number = if count > 1 { index.to_string() } else { String::new() };
                context.vfs().write(&format!("{path}{number}"), content.clone()).await?;
            }
        }
        Ok("written")
    })
}

/// Makes a call for each list of files, whose result must hold the text beside it.
async fn assert_writes(configure: impl FnOnce(RunConfig) -> RunConfig, cases: &[(Value, &str)]) {
    let calls: Vec<_> = cases.iter().map(|(files, _)| json!({"files": files})).collect();
    let runner = Runner::start(configure(calling([writer()], &calls))).await.unwrap();
    runner.ask("Go").await.unwrap();
    assert_eq!(outputs(&runner).len(), cases.len());
    outputs(&runner).iter().zip(cases).for_each(|(output, (_, part))| assert_has(output, part));
}

#[tokio::test]
async fn a_file_holds_16_mib_a_call_64_and_a_run_256() {
    let full = |name: &str| (json!([[name, 16 * MIB, 4]]), "written");
    let cases = [
        (json!([["a", 16 * MIB + 1, 1]]), "a: too large"),
        (json!([["a", 16 * MIB, 4], ["b", 1, 1]]), "b: too large"),
        full("a"),
        full("b"),
        full("c"),
        full("d"),
        (json!([["e", 1, 1]]), "/ holds at most 268435456 bytes"),
    ];
    assert_writes(|config| config, &cases).await;
}

/// A count that is kept from one call to the next must neither miss what was added nor what was freed.
#[tokio::test]
async fn a_quota_holds_to_the_byte_over_many_calls() {
    let cases = [
        (json!([["a", 40, 1]]), "written"),
        (json!([["b", 40, 1]]), "written"),
        (json!([["c", 21, 1]]), "no space left"),
        (json!([["a", 10, 1]]), "written"),
        (json!([["c", 25, 2]]), "written"),
        (json!([["d", 1, 1]]), "no space left"),
        (json!([["b", 0, 1], ["d", 40, 1]]), "written"),
        (json!([["e", 1, 1]]), "no space left"),
    ];
    assert_writes(|config| config.quota("/", 100), &cases).await;
}

#[tokio::test]
async fn memory_holds_64_mib_and_a_mounted_file_is_read_whole_up_to_16() {
    let folder = tempfile::tempdir().unwrap();
    let mount = FolderMount::open(folder.path()).unwrap();
    for (name, bytes) in [("most", 16 * MIB), ("over", 16 * MIB + 1), ("rest", 32 * MIB - 2)] {
        std::fs::File::create(folder.path().join(name)).unwrap().set_len(bytes as u64).unwrap();
    }
    assert!(mount.read("/most").unwrap().is_some());
    assert_has(mount.read("/over").unwrap_err(), "at most 16 MiB");
    let cases = [(json!([["/memory/a", 1, 1]]), "written"), (json!([["/memory/b", 1, 1]]), "at most 67108864 bytes")];
    assert_writes(|config| config.mount("/memory", mount), &cases).await;
}

#[tokio::test]
async fn a_call_writes_10000_paths_of_1024_bytes() {
    let path = |bytes: usize| "/tmp".repeat(255) + "/" + &"x".repeat(bytes - 1021);
    let cases = [
        (json!([["a", 0, 10_000]]), "written"),
        (json!([["b", 0, 10_001]]), "b10000: too large"),
        (json!([[path(1024), 0, 1], ["x".repeat(255), 0, 1]]), "written"),
        (json!([[path(1025), 0, 1]]), "at most 1024 bytes"),
        (json!([["x".repeat(256), 0, 1]]), "a name 255"),
    ];
    assert_writes(|config| config, &cases).await;
}

#[tokio::test]
async fn the_newest_100_long_outputs_are_kept_within_16_mib() {
    let fill = tool("fill", "", any_arguments(), |arguments, _| async move {
        Ok("x".repeat(arguments["bytes"].as_u64().unwrap() as usize))
    });
    for sizes in [(11..=111).collect(), vec![11, 8 * MIB - 1, 8 * MIB + 1]] {
        let calls: Vec<_> = sizes.iter().map(|bytes| json!({"bytes": bytes})).collect();
        let runner = Runner::start(calling([fill.clone()], &calls).max_result_bytes(10)).await.unwrap();
        runner.ask("Go").await.unwrap();
        let state = runner.serialize_state().unwrap();
        let gone = (1..=sizes.len()).filter(|turn| state.file(&format!("/tmp/output/{turn}.0.txt")).is_none());
        assert_eq!(gone.collect::<Vec<_>>(), [1]);
    }
}

#[test]
fn a_replay_keeps_2_mib_of_files_under_256_kib_and_10000_times() {
    let mount = Arc::new(MemoryMount::default());
    let recorder = Recorder::new(mount.clone(), Vec::new());
    let is_kept = |name: usize, kib: usize| {
        mount.replace(&format!("/{name}"), None, Some(&Node::File(vec![0; kib << 10].into()))).unwrap();
        recorder.read(&format!("/{name}")).unwrap();
        recorder.take().len() == 1
    };
    assert!(!is_kept(0, 256) && (1..=8).all(|name| is_kept(name, 255)) && !is_kept(9, 8));
    (0..=10_000).for_each(|now| assert_eq!(recorder.clock(now), now));
    assert_eq!(recorder.take().len(), 10_000);
}

/// They are not read anew for each file, but another process may add to them.
#[test]
fn a_folders_labels_are_seen_whoever_adds_them() {
    let folder = tempfile::tempdir().unwrap();
    let mounts = [(); 2].map(|()| FolderMount::open(folder.path()).unwrap());
    for index in 0..6 {
        let path = format!("/{index}");
        assert!(mounts.iter().all(|mount| !mount.is_local_only(&path).unwrap()));
        mounts[index / 2 % 2].label_local_only(&path).unwrap();
        assert!(mounts.iter().all(|mount| mount.is_local_only(&path).unwrap()));
    }
}
