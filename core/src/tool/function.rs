use alloc::boxed::Box;
use alloc::string::{String, ToString};
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Example, Exposure, Schema, Tool, ToolContext, ToolError, ToolSpec};
use crate::BoxFuture;

type Execute = dyn Fn(Value, ToolContext) -> BoxFuture<'static, Result<String, ToolError>> + Send + Sync;

/// A tool made from an async closure by [`tool`] or `typed_tool`.
#[derive(Clone)]
pub struct FnTool {
    spec: ToolSpec,
    execute: Arc<Execute>,
}

/// A tool over JSON arguments. The model reads a string output as it is, and any other as JSON.
pub fn tool<F, Fut, Output>(
    name: impl Into<String>,
    description: impl Into<String>,
    schema: Schema,
    execute: F,
) -> FnTool
where
    F: Fn(Value, ToolContext) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<Output, ToolError>> + Send + 'static,
    Output: Serialize,
{
    let execute = move |arguments, context| -> BoxFuture<'static, _> {
        let running = execute(arguments, context);
        Box::pin(async move {
            // The tool has succeeded by now, so calling this a failure would invite a repeat.
            let output =
                serde_json::to_value(running.await?).map_err(|error| ToolError::unknown_outcome(error.to_string()))?;
            Ok(match output {
                Value::String(text) => text,
                json => json.to_string(),
            })
        })
    };
    FnTool { spec: ToolSpec::new(name, description, schema), execute: Arc::new(execute) }
}

/// A tool over a struct, from which its schema is derived.
#[cfg(feature = "schemars")]
pub fn typed_tool<Arguments, F, Fut, Output>(
    name: impl Into<String>,
    description: impl Into<String>,
    execute: F,
) -> FnTool
where
    Arguments: serde::de::DeserializeOwned + schemars::JsonSchema,
    F: Fn(Arguments, ToolContext) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<Output, ToolError>> + Send + 'static,
    Output: Serialize,
{
    tool(name, description, Schema::of::<Arguments>(), move |arguments, context| {
        let running = serde_json::from_value(arguments).map(|arguments| execute(arguments, context));
        async move { running?.await }
    })
}

/// A command for scripts, which reads its own words and prints what it returns. It is a tool whose
/// arguments are an [`Invocation`], so hooks and the journal treat it like any other. An error is
/// printed, and gives the status 1.
pub fn command<F, Fut>(name: impl Into<String>, description: impl Into<String>, execute: F) -> FnTool
where
    F: Fn(Invocation, ToolContext) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<String, ToolError>> + Send + 'static,
{
    let schema = Schema::object([("args", Schema::array(Schema::string())), ("stdin", Schema::string())]);
    let mut command = tool(name, description, schema, move |arguments, context| {
        let running = serde_json::from_value(arguments).map(|invocation| execute(invocation, context));
        async move { running?.await }
    });
    command.spec.exposure = Exposure::Command;
    command
}

/// What a script gives a [`command`].
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Invocation {
    /// The words after its name.
    pub args: Vec<String>,
    /// What was piped or redirected straight to it. The input of a loop around it is left alone.
    pub stdin: String,
}

impl FnTool {
    /// Sets [`ToolSpec::idempotent`]. The default, `false`, is the safe one.
    #[must_use]
    pub fn idempotent(mut self, idempotent: bool) -> Self {
        self.spec.idempotent = idempotent;
        self
    }

    /// Sets [`ToolSpec::repeatable`].
    #[must_use]
    pub fn repeatable(mut self, repeatable: bool) -> Self {
        self.spec.repeatable = repeatable;
        self
    }

    /// Sets [`ToolSpec::read_only`].
    #[must_use]
    pub fn read_only(mut self, read_only: bool) -> Self {
        self.spec.read_only = Some(read_only);
        self
    }

    /// Adds to [`ToolSpec::unchecked`].
    #[must_use]
    pub fn unchecked(mut self, argument: impl Into<String>) -> Self {
        self.spec.unchecked.push(argument.into());
        self
    }

    /// Sets [`ToolSpec::high_impact`].
    #[must_use]
    pub fn high_impact(mut self, high_impact: bool) -> Self {
        self.spec.high_impact = high_impact;
        self
    }

    /// Sets [`ToolSpec::local_only`].
    #[must_use]
    pub fn local_only(mut self, local_only: bool) -> Self {
        self.spec.local_only = local_only;
        self
    }

    /// Sets [`ToolSpec::remote`].
    #[must_use]
    pub fn remote(mut self, remote: bool) -> Self {
        self.spec.remote = remote;
        self
    }

    /// Keeps it out of the model's prompt. Scripts and other tools can still call it.
    #[must_use]
    pub fn scripts_only(mut self, scripts_only: bool) -> Self {
        if self.spec.exposure != Exposure::Command {
            self.spec.exposure = if scripts_only { Exposure::Scripts } else { Exposure::Model };
        }
        self
    }

    /// Sets [`ToolSpec::timeout`].
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.spec.timeout = Some(timeout);
        self
    }

    /// Adds to [`ToolSpec::examples`].
    #[must_use]
    pub fn example(mut self, example: Example) -> Self {
        self.spec.examples.push(example);
        self
    }
}

impl fmt::Debug for FnTool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("FnTool").field("spec", &self.spec).finish_non_exhaustive()
    }
}

impl Tool for FnTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn execute(&self, arguments: Value, context: ToolContext) -> BoxFuture<'static, Result<String, ToolError>> {
        (self.execute)(arguments, context)
    }
}
