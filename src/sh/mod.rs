//! The `sh` tool.

mod fetching;
mod host;
mod report;
mod threads;

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agentlib_core::BoxFuture;
use agentlib_core::tool::{Example, Exposure, Schema, Tool, ToolContext, ToolError, ToolSpec};
use agentlib_shell::{Limits, TOOL_NAME};
use serde_json::{Value, json};

const DESCRIPTION: &str = "Run a bash script in /workspace. It has pipes, loops, cat, ls, find, grep, sed, awk, cut, sort, jq, \
    xargs and more, but no other programs. Each tool is also a command that prints JSON: NAME --ARGUMENT VALUE. \
    `help` lists them.";

/// The tool `sh`, which runs a script over the run's files and the agent's other tools.
///
/// No process is started, and a script reaches nothing else. Each tool that it calls passes the
/// hooks and the journal, so after a kill the script is replayed and repeats no effect. It runs on a
/// thread of its own, and waits while the run is suspended.
///
/// ```
/// use agentlib::testing::{ScriptedProvider, ScriptedTurn};
/// use agentlib::{AgentSpec, RunConfig, Runner, Schema, Sh, json, tool};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), agentlib::Error> {
/// let schema = Schema::object([("location", Schema::string())]);
/// let weather = tool("weather.get", "Get the weather.", schema, |_, _| async { Ok(json!({"celsius": 21})) });
/// let agent = AgentSpec::new("forecaster", "").tool(weather.idempotent(true)).tool(Sh::new());
/// let script = json!({"script": "weather.get --location Paris | jq .celsius"});
/// let runner = Runner::start(RunConfig::new(agent, ScriptedProvider::new([ScriptedTurn::call("sh", script), ScriptedTurn::text("21.")]))).await?;
///
/// runner.ask("How warm is Paris?").await?;
/// assert_eq!(runner.transcript(2, 1)[0].results().next().unwrap().output, "21\n");
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Default)]
pub struct Sh {
    limits: Limits,
    high_impact: bool,
    scripts_only: bool,
    terminal: Option<Arc<Mutex<Terminal>>>,
}

/// Streams that a script uses as a program would, in place of a result for the model.
#[doc(hidden)]
pub struct Terminal {
    pub input: Box<dyn Read + Send>,
    pub output: Box<dyn Write + Send>,
    pub error: Box<dyn Write + Send>,
}

impl Sh {
    /// The tool with its usual limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// How long a script may compute, not counting its waits for tools. The default is 3 seconds.
    #[must_use]
    pub fn time_limit(mut self, time: Duration) -> Self {
        self.limits.time = time;
        self
    }

    /// How many commands, and steps of `jq` and `sed`, a script may take. The default is 50 million.
    #[must_use]
    pub fn step_limit(mut self, steps: u64) -> Self {
        self.limits.steps = steps;
        self
    }

    /// How much data a script may hold. The default is 64 MiB, and copies in passing can treble it.
    #[must_use]
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.limits.memory_bytes = bytes;
        self
    }

    /// How much a script may print. The default is 8 MiB.
    #[must_use]
    pub fn output_limit(mut self, bytes: usize) -> Self {
        self.limits.output_bytes = bytes;
        self
    }

    /// How many tools a script may call. The default is 1,000.
    #[must_use]
    pub fn call_limit(mut self, calls: u32) -> Self {
        self.limits.calls = calls;
        self
    }

    /// Asks the user about each whole script. They are asked about a script's high-impact calls in any case.
    #[must_use]
    pub fn high_impact(self, high_impact: bool) -> Self {
        Self { high_impact, ..self }
    }

    /// Keeps it out of the model's prompt, for an agent whose own tools run scripts through
    /// [`ToolContext::call`].
    #[must_use]
    pub fn scripts_only(self, scripts_only: bool) -> Self {
        Self { scripts_only, ..self }
    }

    /// The result of a script that ends by itself, or at something that Sh lacks, is then only its status.
    #[doc(hidden)]
    #[must_use]
    pub fn attach(self, terminal: Terminal) -> Self {
        Self { terminal: Some(Arc::new(Mutex::new(terminal))), ..self }
    }
}

impl Tool for Sh {
    fn spec(&self) -> ToolSpec {
        let mut spec = ToolSpec::new(TOOL_NAME, DESCRIPTION, Schema::object([("script", Schema::string())]));
        // It can be run again because its calls are replayed, and it keeps its own time.
        (spec.idempotent, spec.timeout, spec.high_impact) = (true, Some(Duration::MAX), self.high_impact);
        spec.unchecked.push("script".into());
        spec.exposure = if self.scripts_only { Exposure::Scripts } else { Exposure::Model };
        let example = |prompt: &str, script: &str| Example::new(prompt, json!({"script": script}));
        spec.examples = vec![
            example("List my files", "ls").outcome("notes.md\ntodo.txt\n", "You have notes.md and todo.txt."),
            example("How many lines of todo.txt mention milk?", "grep -c milk todo.txt")
                .outcome("2\n", "2 lines mention milk."),
        ];
        spec
    }

    fn execute(&self, arguments: Value, context: ToolContext) -> BoxFuture<'static, Result<String, ToolError>> {
        let script = arguments["script"].as_str().unwrap_or_default().to_owned();
        Box::pin(host::run(self.clone(), script, context))
    }
}
