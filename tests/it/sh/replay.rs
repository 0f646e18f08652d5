//! A script that is cut off, and run again. The simulator does this at every step.

use super::*;

struct Interrupted {
    folder: tempfile::TempDir,
    config: RunConfig,
    sent: Log,
}

impl Interrupted {
    /// Runs `script` until it asks about `pay`, and drops the Runner as a kill would.
    async fn new(list: &str, script: &str) -> Self {
        let (folder, sent) = (folder_with([("list", list)]), Log::default());
        let config = shell(patient(), [sent.tool("send"), sent.tool("pay").high_impact(true)]).hook(Hook::consent());
        let config = config.mount("/workspace", FolderMount::open(folder.path()).unwrap());
        let runner = Runner::start(config.clone()).await.unwrap();
        assert!(matches!(runner.ask(script).await, Err(Error::Paused)));
        runner.close().await.unwrap();
        Self { folder, config, sent }
    }

    async fn resume_with(&self, list: &str) -> ToolResult {
        fs::write(self.folder.path().join("list"), list).unwrap();
        let runner = Runner::reopen("run", self.config.clone()).await.unwrap();
        while runner.wait().await.unwrap() == RunStatus::Paused {
            runner.answer(&runner.questions()[0].call.id, true).await.unwrap();
        }
        results(&runner).pop().unwrap()
    }
}

#[tokio::test]
async fn it_sees_the_files_and_the_clock_as_they_were_and_then_as_they_are() {
    let script =
        "t=$(date +%s%N); for x in $(cat list) *; do send --text $x; done > /tmp/log; pay --text $t >> /tmp/log
        wc -l < /tmp/log; cat list; [ $(date +%s%N) -gt $t ]";
    let run = Interrupted::new("a b\n", script).await;
    tokio::time::sleep(SECOND / 100).await;
    fs::write(run.folder.path().join("added"), "").unwrap();
    assert_eq!(run.resume_with("new a b\n").await.output, "4\nnew a b\n");
    assert_eq!(run.sent.all()[..3], ["a", "b", "list"]);
    assert_eq!(run.sent.all().len(), 4);
}

#[tokio::test]
async fn what_it_had_read_and_has_since_changed_is_not_overwritten() {
    let run = Interrupted::new("1\n", "n=$(cat list); pay --text $n; echo $((n + 1)) > list").await;
    assert_has(run.resume_with("7\n").await.output, "someone else changed it");
    assert_eq!(fs::read_to_string(run.folder.path().join("list")).unwrap(), "7\n");
}

#[tokio::test]
async fn it_has_the_same_chance_and_sees_the_times_of_files_as_they_were() {
    let script = r#"t=$(mktemp); seen="$t $RANDOM $$ $(shuf -i 1-999999 -n 1) $(stat -c %y list) $(du -b list)"
        cat <(send --text "$seen") > $t; pay --text "$seen" > $t; [ $t != $(mktemp) ] && echo fresh"#;
    let run = Interrupted::new("a\n", script).await;
    tokio::time::sleep(SECOND / 50).await;
    assert_eq!(run.resume_with("longer\n").await.output, "fresh\n");
    let sent = run.sent.all();
    assert!(sent.len() == 2 && sent[0] == sent[1] && sent[0].ends_with("2\tlist"), "{sent:?}");
}

/// A file of this size is not recorded.
fn long_list(start: &str) -> String {
    format!("{start}{}", "\n".repeat(300_000))
}

#[tokio::test]
async fn a_replay_that_goes_another_way_stops_and_reports_what_had_run() {
    let script = "touch made; grep . list | xargs -r -n1 send --text; grep -q b list && pay --text c; true";
    for changed in ["new\na\nb", "a"] {
        let run = Interrupted::new(&long_list("a\nb"), script).await;
        let result = run.resume_with(&long_list(changed)).await;
        assert!(result.is_error && result.output.contains("has since gone another way"), "{result:?}");
        assert_has(
            &result.output,
            "1. send {\"text\":\"a\"}: ran\n2. send {\"text\":\"b\"}: ran\n3. pay {\"text\":\"c\"}: did not run",
        );
        assert_eq!((run.sent.all(), run.folder.path().join("made").exists()), (vec!["a".into(), "b".into()], false));
    }
    let run = Interrupted::new(&long_list("a\nb"), script).await;
    assert!(!run.resume_with(&long_list("a\nb")).await.is_error);
    assert_eq!(run.sent.all(), ["a", "b", "c"]);
}

/// Its calls would otherwise come round to the earlier ones, a place later.
#[tokio::test]
async fn no_call_of_any_tool_runs_after_one_that_has_diverged() {
    let (sent, store) = (Log::default(), MemoryStore::default());
    let config = |texts: &'static [&str]| {
        let batch = tool("batch", "", any_arguments(), move |_, context| async move {
            for text in texts {
                context.call("send", json!({"text": text})).await.ok();
            }
            context.call("wait", json!({})).await
        });
        let wait = tool("wait", "", any_arguments(), |_, _| async { Err::<(), _>(ToolError::deferred()) });
        scripted([batch.idempotent(true), wait, sent.tool("send")], [call("batch", ""), say("Done.")])
            .store(store.clone())
    };
    let runner = Runner::start(config(&["a"])).await.unwrap();
    runner.ask("Go").await.unwrap_err();
    runner.close().await.unwrap();
    Runner::reopen("run", config(&["x", "y", "a"])).await.unwrap().wait().await.unwrap();
    assert_eq!(sent.all(), ["a"]);
}
