//! `examples/expenses`, run as its user would.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use agentlib::Value;

use crate::support::cloud::{Answer, KEY, MockCloud};
use crate::support::program::{Outcome, Program};
use crate::support::*;

fn expenses(program: &Program, message: Option<&str>) -> Command {
    let mut command = Command::new(Path::new(env!("CARGO_BIN_EXE_agentlib")).with_file_name("examples/expenses"));
    program.prepare(command.arg("my money").args(message).env_remove("ANTHROPIC_API_KEY"));
    command
}

fn answer(command: &mut Command) -> String {
    let outcome = Outcome::of(command, "");
    assert_eq!(outcome.status, 0, "{outcome:?}");
    outcome.stdout
}

#[test]
fn it_adds_up_offline_and_sends_one_report_though_killed_twice() {
    let program = Program::new();
    answer(&mut expenses(&program, Some("I spent 12.50 on lunch")));
    answer(&mut expenses(&program, Some("Paid 7.25 for parking")));
    assert_eq!(
        program.read("my money/books/expenses.jsonl"),
        "{\"item\":\"lunch\",\"cents\":1250}\n{\"item\":\"parking\",\"cents\":725}\n"
    );
    assert_has(answer(&mut expenses(&program, Some("What is my total?"))), "19.75");

    // The first launch dies at the question, and the second once the report is out.
    for message in [Some("Send the report to accounts"), None] {
        let mut app = expenses(&program, message).spawn().unwrap();
        let mut lines = BufReader::new(app.stdout.take().unwrap()).lines();
        assert_has(lines.next().unwrap().unwrap(), "Allow report.send?");
        assert_eq!(program.read("my money/outbox.txt"), "");
        if message.is_none() {
            app.stdin.as_ref().unwrap().write_all(b"y\n").unwrap();
            while program.read("my money/outbox.txt").is_empty() {
                assert!(app.try_wait().unwrap().is_none());
                std::thread::sleep(Duration::from_millis(5));
            }
        }
        app.kill().unwrap();
        assert_eq!(app.wait().unwrap().code(), None);
    }
    assert_has(answer(&mut expenses(&program, None)), "accounts");
    let only_mail: Value = serde_json::from_str(&program.read("my money/outbox.txt")).unwrap();
    assert_eq!((&only_mail["to"], &only_mail["total"]), (&"accounts".into(), &"19.75".into()));
}

#[test]
fn the_cloud_takes_what_the_device_cannot() {
    let (program, cloud) = (Program::new(), MockCloud::answering([Answer::text("That is a long receipt.")]));
    let mut command = expenses(&program, Some(&"Bread 2.10, milk 1.35. ".repeat(600)));
    command.env("ANTHROPIC_API_KEY", KEY).env("ANTHROPIC_BASE_URL", &cloud.address);
    assert_eq!(answer(&mut command), "That is a long receipt.\n");
}
