//! Tools: what the model can call.

mod context;
mod error;
mod function;
mod schema;
mod source;

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

pub use context::{Browsing, CallHost, ToolContext};
pub use error::{ToolError, ToolErrorKind};
#[cfg(feature = "schemars")]
pub use function::typed_tool;
pub use function::{FnTool, Invocation, command, tool};
pub use schema::Schema;
#[doc(hidden)]
pub use schema::node;
use serde_json::Value;
pub use source::ToolSource;

use crate::BoxFuture;
use crate::digest::digest;

/// Something that the model can call. Most are made by [`tool`].
pub trait Tool: Send + Sync {
    /// How it is described and treated. This is read once, when a Runner opens.
    fn spec(&self) -> ToolSpec;

    /// Runs it on arguments that match its schema. An error returns to the model as a result, and
    /// discards the call's writes.
    fn execute(&self, arguments: Value, context: ToolContext) -> BoxFuture<'static, Result<String, ToolError>>;
}

/// The description of a tool.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ToolSpec {
    /// Up to 64 ASCII letters, digits, dots, hyphens and underscores.
    pub name: String,
    /// What it does, for the model to read.
    pub description: String,
    /// The shape of its arguments.
    pub schema: Schema,
    /// Running it twice does no more than running it once, so it is run again after a kill. Writes
    /// to the Vfs do not count, because they commit with the result.
    pub idempotent: bool,
    /// The model may make the same call of it several times in a request, though it is not idempotent.
    pub repeatable: bool,
    /// Whether it only reads, so that its calls are not checked as actions are. If this does not say, the verb of its name does.
    pub read_only: Option<bool>,
    /// The names of the arguments whose values need not stand in the conversation, and are left as the model wrote them.
    pub unchecked: Vec<String>,
    /// The user is asked before it runs.
    pub high_impact: bool,
    /// Its results must stay on the device, so a run becomes local-only before it calls this.
    pub local_only: bool,
    /// Its arguments leave the device, so a local-only run neither offers nor runs it.
    pub remote: bool,
    /// Who can call it.
    pub exposure: Exposure,
    /// Its own time limit, in place of the run's.
    pub timeout: Option<Duration>,
    /// Sample uses, which small models need.
    pub examples: Vec<Example>,
}

impl ToolSpec {
    /// A tool that is neither idempotent nor high-impact.
    pub fn new(name: impl Into<String>, description: impl Into<String>, schema: Schema) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            schema,
            idempotent: false,
            repeatable: false,
            read_only: None,
            unchecked: Vec::new(),
            high_impact: false,
            local_only: false,
            remote: false,
            exposure: Exposure::Model,
            timeout: None,
            examples: Vec::new(),
        }
    }

    /// Changes whenever an app update changes what a consent to this tool would mean.
    pub(crate) fn fingerprint(&self) -> String {
        let Self { name, description, schema, idempotent, high_impact, .. } = self;
        digest(format!("{}", serde_json::json!([name, description, schema, idempotent, high_impact])))
    }
}

/// Who can call a tool.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exposure {
    /// The model, scripts and other tools.
    Model,
    /// Scripts and other tools. It takes no room in the model's prompt.
    Scripts,
    /// Likewise, and a script gives it its words and input as they are. See [`command`].
    Command,
}

/// A request and the call that serves it, shown to models that were not trained on tools.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Example {
    /// What a user might say.
    pub prompt: String,
    /// The arguments that it calls for.
    pub arguments: Value,
    /// What the tool would return, and what the model should then say.
    pub outcome: Option<(String, String)>,
}

impl Example {
    /// A request and its arguments.
    pub fn new(prompt: impl Into<String>, arguments: Value) -> Self {
        Self { prompt: prompt.into(), arguments, outcome: None }
    }

    /// Also shows the tool's `output` and the `answer` that follows from it.
    #[must_use]
    pub fn outcome(mut self, output: impl Into<String>, answer: impl Into<String>) -> Self {
        self.outcome = Some((output.into(), answer.into()));
        self
    }
}
