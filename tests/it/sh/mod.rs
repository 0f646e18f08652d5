//! Sh, through the real Runner.

mod awk;
mod bash;
mod cli;
mod everyday;
mod files;
mod generator;
mod limits;
mod refusals;
mod replay;
mod tools;

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use agentlib::vfs::FolderMount;
use agentlib::*;

use crate::support::*;

/// Time enough for a busy machine.
fn patient() -> Sh {
    Sh::new().time_limit(60 * SECOND)
}

/// A run whose model runs each message as a script.
fn shell(sh: Sh, tools: impl IntoIterator<Item = FnTool>) -> RunConfig {
    let model = ScriptedProvider::from_fn(|request| match request.messages.last().unwrap() {
        last if last.role() == Role::User => ScriptedTurn::call("sh", json!({"script": last.text()})),
        _ => say("Done."),
    });
    RunConfig::new(agent(tools).tool(sh), model.unlogged()).allow_repeats_after_kill().run_id("run")
}

/// What the model is told of `script`.
async fn told(runner: &Runner, script: &str) -> ToolResult {
    runner.ask(script).await.unwrap();
    results(runner).pop().unwrap()
}

#[derive(Debug, PartialEq)]
struct Ended {
    stdout: String,
    status: i32,
}

/// Runs `script` as a program would be in `folder`, and also gives its standard error.
async fn run_in(folder: &Path, script: &str) -> (Ended, String) {
    let [stdout, stderr] = [Written::default(), Written::default()];
    let terminal =
        Terminal { input: Box::new(io::empty()), output: Box::new(stdout.clone()), error: Box::new(stderr.clone()) };
    let config = shell(patient().attach(terminal), []).mount("/workspace", FolderMount::open(folder).unwrap());
    let result = told(&Runner::start(config).await.unwrap(), script).await;
    let status = result.output.parse().unwrap_or_else(|_| panic!("{script}\n{}", result.output));
    (Ended { stdout: stdout.text(), status }, stderr.text())
}

fn folder_with<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

/// A file of scripts has one on each line, with `⏎` for a newline.
fn scripts(file: &str) -> impl Iterator<Item = String> {
    file.lines().map(|line| line.replace('⏎', "\n"))
}

#[derive(Clone, Default)]
struct Written(Arc<Mutex<Vec<u8>>>);

impl Written {
    fn text(&self) -> String {
        String::from_utf8_lossy(&self.0.lock().unwrap()).into()
    }
}

impl Write for Written {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
