//! The Vfs as scripts meet it.

use agentlib::vfs::{MemoryMount, ReadOnly};

use super::*;

#[tokio::test]
async fn large_output_goes_to_a_file_that_the_next_script_can_search() {
    let long = tool("long", "", Schema::object([]), |_, _| async { Ok("é".repeat(3000)) });
    let runner = Runner::start(shell(patient(), [long.clone()])).await.unwrap();
    let output = told(&runner, "seq 100000; cat nothing").await.output;
    assert!(
        output.len() < 4300
            && output
                .starts_with("[exit status 1]\n[stderr]\ncat: nothing: No such file or directory\n[stdout]\n1\n2\n")
    );
    assert!(output.ends_with("lines. All of it is in /tmp/output/1.0.txt.]"), "{output}");
    assert_eq!(told(&runner, "grep -c 99 /tmp/output/1.0.txt; long | wc -c").await.output, "3691\n6003\n");

    // The oldest make way.
    for _ in 0..3 {
        told(&runner, "seq 1000000").await;
    }
    assert_eq!(told(&runner, "ls /tmp/output").await.output, "7.0.txt\n9.0.txt\n");

    for (limit, length) in [(None, 6000), (Some(101), 100)] {
        let config = limit.into_iter().fold(
            scripted([long.clone()], [ScriptedTurn::call("long", json!({})), say("Done.")]),
            RunConfig::max_result_bytes,
        );
        let runner = Runner::start(config).await.unwrap();
        runner.ask("Go").await.unwrap();
        assert_eq!(outputs(&runner)[0].lines().next().unwrap().len(), length);
    }
}

#[tokio::test]
async fn read_only_mounts_refuse_each_kind_of_write() {
    let folder = folder_with([("guide", "text\n")]);
    let config = shell(patient(), []).mount("/docs", ReadOnly(FolderMount::open(folder.path()).unwrap()));
    let runner = Runner::start(config).await.unwrap();
    let writes = [
        "echo a > /docs/new",
        "echo a >> /docs/guide",
        "rm /docs/guide",
        "mv /docs/guide .",
        "mkdir /docs/sub",
        "sed -i d /docs/guide",
        "echo a > /bin/cat",
        "rm /dev/null",
    ];
    for script in writes {
        let output = told(&runner, script).await.output;
        assert!(output.starts_with("[exit status 1]") && output.contains("is read-only"), "{script}: {output}");
    }
    assert_eq!(
        told(&runner, "echo a > /dev/null; cp /docs/guide /dev/null; cat /dev/null /docs/*").await.output,
        "text\n"
    );
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    assert_has(
        error_of(Runner::start(shell(patient(), []).mount("/bin", MemoryMount::default())).await),
        "cannot mount",
    );
}

#[tokio::test]
async fn a_quota_counts_what_is_there_and_what_is_freed() {
    let folder = folder_with([("sub/old", "0123456789")]);
    let config = shell(patient(), []).mount("/workspace", FolderMount::open(folder.path()).unwrap());
    let runner =
        Runner::start(config.quota("/workspace", 30).quota("/", 10).quota("/tmp/roomy", 100).quota("/memory", 5))
            .await
            .unwrap();
    let steps = [
        ("printf %20s > a", true),
        ("printf %1s >> a", false),
        ("printf %20s > a", true),
        ("rm sub/old; printf %10s > b", true),
        ("touch empty; cp a c", false),
        ("printf %10s > /tmp/a", true),
        ("printf %1s > /other", false),
        ("mkdir /tmp/roomy; printf %100s > /tmp/roomy/a", true),
        ("printf %3s > /memory/a; printf %3s > /memory/b", false),
    ];
    for (script, fits) in steps {
        let output = told(&runner, script).await.output;
        assert!(if fits { output == "[no output]" } else { output.contains("no space left") }, "{script}: {output}");
    }
}

#[tokio::test]
async fn text_from_windows_gives_the_same_result_or_a_note_of_the_cause() {
    let folder =
        folder_with([("crlf", "a\r\nb\r\n"), ("mark", "\u{feff}a\n"), ("my data é.json", "\u{feff}{\"a\": 1}\r\n")]);
    let (ended, errors) =
        run_in(folder.path(), "\u{feff}if true; then\r\n  jq .a 'my data é.json' | cat\r\nfi\r\ncat <<E\r\nx\r\nE\r\n")
            .await;
    assert_eq!((&*ended.stdout, &*errors), ("1\nx\n", ""));
    for (script, cause) in [
        ("grep -x a crlf", "Windows line ends"),
        ("cat crlf | xargs -n1", "Windows line ends"),
        ("grep ^a mark 2>&1", "byte-order mark"),
    ] {
        assert_has(run_in(folder.path(), script).await.1, cause);
    }
    assert_eq!(run_in(folder.path(), "tr -d '\\r' < crlf | grep -x a").await.1, "");
}

#[tokio::test]
async fn a_large_file_that_someone_changes_meanwhile_is_not_overwritten() {
    let folder = folder_with([("large", &*"line\n".repeat(100_000))]);
    let path = folder.path().join("large");
    let meddle = tool("meddle", "", Schema::object([]), move |_, _| {
        std::future::ready(fs::write(&path, "theirs").map_err(ToolError::from))
    });
    let runner =
        Runner::start(shell(patient(), [meddle]).mount("/workspace", FolderMount::open(folder.path()).unwrap()))
            .await
            .unwrap();
    assert_has(
        told(&runner, "uniq large > /tmp/short; meddle; mv /tmp/short large").await.output,
        "someone else changed it",
    );
    assert_eq!(fs::read_to_string(folder.path().join("large")).unwrap(), "theirs");
}

#[tokio::test]
async fn reading_a_local_only_file_in_pieces_keeps_its_text_from_remote_tools() {
    let (folder, log) = (folder_with([("large", &*"secret\n".repeat(100_000))]), Log::default());
    let config = shell(patient(), [log.tool("post").remote(true)])
        .mount("/health", FolderMount::open(folder.path()).unwrap().local_only());
    let runner = Runner::start(config).await.unwrap();
    assert_has(
        told(&runner, "post --text before; head -1 /health/large | xargs post --text").await.output,
        "must stay on the device",
    );
    assert_eq!(log.all(), ["before"]);
}
