//! Scripts that would never end, or would take all the memory or the stack.

use std::process::Command;
use std::time::Instant;

use super::*;
use crate::support::program::{Outcome, Program};

/// It ends in an error within five seconds, in a process with 1 GB of address space.
#[track_caller]
fn assert_fails_in_bounds(program: &Program, script: &str) -> Outcome {
    program.write("script", script);
    let mut command = Command::new("sh");
    command.args(["-c", "ulimit -v 976562 && exec \"$0\" sh script --data-dir data", env!("CARGO_BIN_EXE_agentlib")]);
    let start = Instant::now();
    let outcome = Outcome::of(program.prepare(&mut command), "");
    assert!(start.elapsed() < 5 * SECOND && (1..10).contains(&outcome.status), "{:.80}: {outcome:?}", script);
    outcome
}

#[test]
#[cfg(target_os = "linux")]
fn with_the_usual_limits_each_ends_in_an_error_and_the_process_lives() {
    let program = Program::new();
    let growing = [
        "while :; do :; done",
        "jq -n '0 | until(false; .)'",
        "f() { f | f; }; f",
        "jq -n 'def f: 1 + f; f'",
        "x=a; while :; do x=$x$x; done",
        "jq -n '\"x\" * 4000000000'",
        "jq -n 'reduce range(40) as $_ (\"x\"; . + .)'",
        "echo a | sed ':a;H;G;ba'",
    ];
    for script in growing {
        assert_has(assert_fails_in_bounds(&program, script).stderr, "the script was stopped");
    }
    let nested = [
        "‹( ›:‹ )›",
        "‹{ ›:‹; }›",
        "‹if :; then ›:‹; fi›",
        "echo ‹\"$(›:‹)\"›",
        "echo ‹${a:-›b‹}›",
        "echo $((‹(›1‹)›))",
        "echo $((‹1+›1‹›))",
        "echo ‹{a,›b‹}›",
        "[[ ‹! ( ›a‹ )› ]]",
        "test ‹\\( ›a‹ \\)›",
        "find ‹\\( ›-true‹ \\)›",
        "‹env ›true‹›",
        "‹cat <(›:‹)›",
        "echo ‹${a[›0‹]}›",
        "echo $((‹a[›0‹]›))",
        "x='‹(›1‹)›'; echo $((x))",
        "expr ‹\\( ›1‹ \\)›",
        "bc <<< '‹-(›1‹)›'",
        "bc <<< '‹if (1) ›1‹›'",
        "grep -E '‹(›a‹)›'",
        "jq -n '‹[›1‹]›'",
        "jq -n '‹try ›1‹›'",
        "echo '‹[›1‹]›' | jq .",
        "jq -n 'reduce range(10000) as $_ (0; [.])'‹›‹›",
    ];
    for form in nested {
        let pieces = form.split(['‹', '›']).enumerate();
        let script: String =
            pieces.map(|(index, piece)| piece.repeat(if index % 2 == 1 { 10_000 } else { 1 })).collect();
        assert!(!assert_fails_in_bounds(&program, &script).stderr.is_empty(), "{form}");
    }
}

/// Low limits are reached sooner, by the same checks.
#[tokio::test]
async fn every_way_to_go_on_for_ever_is_stopped_and_the_run_goes_on() {
    let sh = Sh::new().time_limit(SECOND / 10).memory_limit(8 << 20);
    let runner = Runner::start(shell(sh, [])).await.unwrap();
    for script in scripts(include_str!("endless.txt")) {
        let result = tokio::time::timeout(20 * SECOND, told(&runner, &script)).await.expect(&script);
        assert!(result.is_error && result.output.starts_with("sh: the script was stopped: "), "{script}: {result:?}");
    }
    assert_eq!(told(&runner, "ls /tmp /workspace | wc -l").await.output, "3\n");
}

#[tokio::test]
async fn each_limit_names_itself_and_what_had_run() {
    let log = Log::default();
    let cases = [
        (patient().step_limit(1000), "while :; do :; done", "more than 1000 steps"),
        (patient().step_limit(1000), "jq -n 'last(range(1e9))'", "more than 1000 steps"),
        (patient().output_limit(2048), "seq 1000", "printed more than 2 KiB"),
        (patient().memory_limit(1 << 20), "seq 1000000 | sort", "more than 1024 KiB of memory"),
        (patient().call_limit(3), "while :; do send --text again; done", "more than 3 calls"),
    ];
    for (sh, script, cause) in cases {
        let runner = Runner::start(shell(sh, [log.tool("send")])).await.unwrap();
        let result = told(&runner, &format!("send --text first > kept; {script} || echo caught")).await;
        assert!(result.is_error && !result.output.contains("caught"), "{result:?}");
        assert_has(&result.output, cause);
        assert_has(&result.output, r#"1. send {"text":"first"}: ran"#);
        assert_eq!(runner.serialize_state().unwrap().file("/workspace/kept"), None);
    }
    assert_eq!(log.all().iter().filter(|text| *text == "again").count(), 2);
}

#[tokio::test]
async fn a_pipeline_streams_a_file_that_is_larger_than_its_memory() {
    let folder = folder_with([("large", &*"one,two,three\nfour,five,six\n".repeat(700_000))]);
    let config =
        shell(patient().memory_limit(2 << 20), []).mount("/workspace", FolderMount::open(folder.path()).unwrap());
    let script = "cat large | grep five | cut -d, -f3 | sed s/x/ft/ | tr i o | uniq -c; tail -1 large; seq 300000 | jq '. + 1' | wc -l";
    assert_eq!(
        told(&Runner::start(config).await.unwrap(), script).await.output,
        " 700000 soft\nfour,five,six\n300000\n"
    );
}

/// Starts a script, and waits for its first output.
async fn started(sh: Sh, script: &str) -> (Runner, Written) {
    let written = Written::default();
    let terminal =
        Terminal { input: Box::new(io::empty()), output: Box::new(written.clone()), error: Box::new(io::sink()) };
    let runner = Runner::start(shell(sh.step_limit(u64::MAX).attach(terminal), [])).await.unwrap();
    drop(runner.send(format!("echo; {script}")).await.unwrap());
    while written.text().is_empty() {
        tokio::time::sleep(SECOND / 200).await;
    }
    (runner, written)
}

/// Had it gone on, or had its clock, the script would be past its time before it is woken.
#[tokio::test]
async fn a_suspension_holds_a_script_and_its_clock() {
    let hold = async |script| {
        let (runner, _) = started(Sh::new().time_limit(SECOND), script).await;
        runner.suspend(5 * SECOND).await.unwrap();
        tokio::time::sleep(SECOND * 3 / 2).await;
        assert_eq!(outputs(&runner), [""; 0], "{script}");
        runner.wake().await.unwrap();
        runner.wait().await.unwrap();
        assert_has(&outputs(&runner)[0], "computed for more than 1s");
    };
    tokio::join!(hold("while :; do :; done"), hold("jq -n 'last(range(1e18))'"), hold("echo | sed ':a;ba'"));
}

#[tokio::test]
async fn a_cancellation_or_a_close_ends_a_script() {
    for cancels in [true, false] {
        let (runner, written) = started(patient(), "jq -n 'last(range(1e18))'").await;
        if cancels {
            runner.cancel().await.unwrap();
        }
        runner.close().await.unwrap();
        // The script's thread holds the last other handle on its output.
        let ended = async {
            while Arc::strong_count(&written.0) > 1 {
                tokio::time::sleep(SECOND / 200).await;
            }
        };
        tokio::time::timeout(10 * SECOND, ended).await.unwrap();
    }
}
