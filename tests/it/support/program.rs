//! The `agentlib` program, run as a user would in a folder of its own.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use agentlib::Value;
use agentlib::models::{CatalogueEntry, STARTER_MODEL};
use tempfile::TempDir;

use super::models::STARTER;

pub(crate) struct Program {
    folder: TempDir,
    /// Has the starter model alone, whatever else the user has installed.
    pub(crate) models: TempDir,
}

#[derive(Debug)]
pub(crate) struct Outcome {
    pub(crate) status: i32,
    pub(crate) stdout: String,
    /// Without `note`.
    pub(crate) stderr: String,
    /// The line that says why the model is not the best for the device, or nothing.
    pub(crate) note: String,
}

impl Program {
    /// The folder has `plain.toml`, an agent without tools.
    pub(crate) fn new() -> Self {
        let program = Self { folder: tempfile::tempdir().unwrap(), models: tempfile::tempdir().unwrap() };
        let starter = program.models.path().join(CatalogueEntry::named(STARTER_MODEL).unwrap().repository);
        std::fs::create_dir_all(&starter).unwrap();
        std::os::unix::fs::symlink(STARTER.canonicalize().unwrap(), starter.join(STARTER.file_name().unwrap()))
            .unwrap();
        program.write("plain.toml", "name = \"plain\"\ninstructions = \"You are a storyteller.\"\ntools = []\n");
        program
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// `words` are split at spaces, and `last` is one more argument if it is not empty.
    pub(crate) fn command(&self, words: &str, last: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_agentlib"));
        command.args(words.split(' ')).args(Some(last).filter(|last| !last.is_empty())).args(["--data-dir", "data"]);
        if ["run ", "resume ", "push open"].iter().any(|start| words.starts_with(start)) && !words.contains("--threads")
        {
            command.args(["--threads", "1"]);
        }
        self.prepare(&mut command);
        command
    }

    pub(crate) fn prepare<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.current_dir(self.folder.path()).env("HF_HUB_OFFLINE", "1").env("AGENTLIB_MODELS", self.models.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped())
    }

    pub(crate) fn run(&self, words: &str, last: &str) -> Outcome {
        Outcome::of(&mut self.command(words, last), "")
    }

    #[track_caller]
    pub(crate) fn succeed(&self, words: &str, last: &str) -> Outcome {
        let outcome = self.run(words, last);
        assert_eq!(outcome.status, 0, "{outcome:?}");
        outcome
    }

    /// The same, for a request whose answer may reach `--max-tokens`.
    #[track_caller]
    pub(crate) fn generate(&self, words: &str, last: &str) -> Outcome {
        let outcome = self.run(words, last);
        assert!(outcome.has_answer(), "{outcome:?}");
        outcome
    }

    pub(crate) fn spawn(&self, words: &str, last: &str) -> Running {
        Running::of(&mut self.command(words, last))
    }
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let status = output.status.code().unwrap_or_else(|| panic!("it died: {output:?}"));
        let (note, stderr) =
            text(output.stderr).split_inclusive('\n').partition(|line| line.starts_with("note: using "));
        Self { status, stdout: text(output.stdout), stderr, note }
    }
}

impl Outcome {
    pub(crate) fn of(command: &mut Command, input: &str) -> Self {
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).ok();
        child.wait_with_output().unwrap().into()
    }

    /// It ended well, or failed only because its answer reached the limit of tokens.
    pub(crate) fn has_answer(&self) -> bool {
        let is_cut = self.stderr.contains("[cut off by") || self.stdout.contains(r#""stop":"max_tokens""#);
        self.status == i32::from(is_cut)
    }

    pub(crate) fn events(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub(crate) fn last_event(&self) -> Value {
        self.events().pop().unwrap()
    }

    /// It failed with this status and one line that holds `part`.
    #[track_caller]
    pub(crate) fn assert_refused(&self, status: i32, part: &str) {
        let one_line = self.stderr.lines().count() == 1 && self.stderr.starts_with("error: ");
        assert!(
            self.status == status && one_line && self.stderr.contains(part),
            "wanted {status} and {part:?}, got {self:?}"
        );
    }
}

/// A process that writes JSON events.
/// Far above any real wait. It makes a failure of what would be a hang.
const EVENT_TIME: Duration = Duration::from_secs(300);

pub(crate) struct Running {
    pub(crate) child: Child,
    lines: std::io::Lines<BufReader<ChildStdout>>,
}

impl Running {
    pub(crate) fn of(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    /// Reads on to the next event of this type, unless the output ends first.
    pub(crate) fn next(&mut self, kind: &str) -> Option<Value> {
        let (waiting, over) = mpsc::channel::<()>();
        let child = &mut self.child;
        std::thread::scope(|scope| {
            scope.spawn(move || {
                if over.recv_timeout(EVENT_TIME) == Err(mpsc::RecvTimeoutError::Timeout) {
                    child.kill().unwrap();
                    panic!("no {kind} event came in {EVENT_TIME:?}");
                }
            });
            let _waiting = waiting;
            let mut events = self.lines.by_ref().filter_map(|line| serde_json::from_str::<Value>(&line.ok()?).ok());
            events.find(|event| event["type"] == kind)
        })
    }

    pub(crate) fn signal(&self, name: &str) {
        assert!(
            Command::new("sh").args(["-c", &format!("kill -s {name} {}", self.child.id())]).status().unwrap().success()
        );
    }

    pub(crate) fn status(mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}
