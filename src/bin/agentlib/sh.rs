//! `sh`: a run whose one call is the user's script.

use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use agentlib::store::Store;
use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use agentlib::{RunConfig, RunStatus, Runner, Sh, SqliteStore, Terminal, json};

use crate::args::{Global, RunFlags, ShFlags};
use crate::conversation::Conversation;
use crate::failure::{Failure, Status};
use crate::output::Output;
use crate::remembered::Remembered;
use crate::signals::Signals;
use crate::{device, input, setup, tools};

/// No model has to read it.
const OUTPUT_BYTES: usize = 256 << 20;

pub(crate) async fn run(global: &Global, flags: ShFlags, output: &mut Output) -> Result<Status, Failure> {
    let file = flags.file.as_deref().unwrap_or(Path::new("-"));
    if flags.file.as_deref().is_some_and(|file| file != Path::new("-") && !file.exists()) {
        return Err(input::wrong(file, "there is no such file; a script's own text goes after -c"));
    }
    let text = flags.command.map_or_else(|| input::read_text(file), Ok)?;
    let script = Script {
        text: Some(text),
        resumes: false,
        keeps: flags.run_id.is_some(),
        id: flags.run_id,
        time_limit: flags.time_limit,
    };
    script.run(global, &RunFlags { tools: flags.tools, ..RunFlags::default() }, &setup::store(global)?, output).await
}

pub(crate) struct Script {
    /// Format version 1 has it in the journal alone.
    pub(crate) text: Option<String>,
    pub(crate) id: Option<String>,
    pub(crate) time_limit: Option<u64>,
    pub(crate) resumes: bool,
    /// The run stays in the store once it has ended.
    pub(crate) keeps: bool,
}

impl Script {
    pub(crate) async fn run(
        self,
        global: &Global,
        flags: &RunFlags,
        store: &SqliteStore,
        output: &mut Output,
    ) -> Result<Status, Failure> {
        let captured = [Captured::default(), Captured::default()];
        let (input, [stdout, stderr]) = (Box::new(io::stdin()), captured.clone());
        let terminal = match output.is_json() {
            true => Terminal { input, output: Box::new(stdout), error: Box::new(stderr) },
            false => Terminal { input, output: Box::new(io::stdout()), error: Box::new(io::stderr()) },
        };
        let sh = Sh::new().output_limit(OUTPUT_BYTES).attach(terminal);
        let sh = self.time_limit.map(Duration::from_secs).into_iter().fold(sh, Sh::time_limit);
        let (agent, servers) = tools::agent(global, &flags.tools, Some(sh), store)?;
        let turns = [ScriptedTurn::call("sh", json!({"script": self.text})), ScriptedTurn::default()];
        let config = RunConfig::new(agent, ScriptedProvider::new(turns).named("sh")).store(store.clone());
        let config = tools::configure(config, &flags.tools)?.device_state(device::overrides(global, &flags.models));

        let signals = Signals::listen()?;
        let runner = match (self.resumes, self.id) {
            (true, Some(id)) => Runner::reopen(&id, config.start_suspended()).await?,
            (_, id) => Runner::start(id.into_iter().fold(config, RunConfig::run_id)).await?,
        };
        Remembered::of(global, flags).for_script(self.text, self.time_limit).write(store, runner.id())?;
        output.shows_calls = false;
        if self.resumes && runner.status() == RunStatus::Idle && runner.message_count() > 0 {
            output.note("[the script had ended already]");
        }
        let mut conversation = Conversation::new(runner.clone(), servers, global, flags, signals, output).await?;
        let status = match self.resumes && runner.message_count() > 0 {
            true => conversation.finish().await,
            false => conversation.begin("Run the script.".into()).await,
        };
        let result = runner.transcript(0, usize::MAX).iter().find_map(|message| message.results().next().cloned());
        let ended = conversation.close(status).await?;
        let Some(result) = result.filter(|_| ended != Status::Paused) else { return Ok(ended) };
        if !self.keeps {
            store.delete(runner.id())?;
        }
        let Ok(status) = result.output.parse() else {
            return Err(Failure::failed(result.output));
        };
        if output.is_json() {
            let [stdout, stderr] = captured.map(|captured| String::from_utf8_lossy(&captured.bytes()).into_owned());
            output.raw(&json!({"type": "exited", "status": status, "stdout": stdout, "stderr": stderr}).to_string())?;
        }
        Ok(Status::Script(status))
    }
}

#[derive(Clone, Default)]
struct Captured(Arc<Mutex<Vec<u8>>>);

impl Captured {
    fn bytes(&self) -> std::sync::MutexGuard<'_, Vec<u8>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Write for Captured {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
