//! Tools and hooks that are written in the host's language.

use std::sync::Arc;
use std::time::Duration;

use agentlib::{
    BoxFuture, Example, Exposure, Hook, HookEvent, HookKind, Schema, Tool, ToolContext, ToolError, ToolSpec,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Callback, Host, Scope};
use crate::Maybe;
use crate::fault::{Fault, with_actor};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct HostTool {
    name: String,
    description: String,
    schema: Schema,
    execute: u64,
    #[serde(default)]
    idempotent: bool,
    #[serde(default)]
    repeatable: bool,
    read_only: Option<bool>,
    #[serde(default)]
    unchecked: Vec<String>,
    #[serde(default)]
    high_impact: bool,
    #[serde(default)]
    local_only: bool,
    #[serde(default)]
    remote: bool,
    #[serde(default)]
    scripts_only: bool,
    timeout_ms: Option<u64>,
    #[serde(default)]
    examples: Vec<HostExample>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct HostExample {
    prompt: String,
    arguments: Value,
    output: Option<String>,
    answer: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct HostHook {
    on: HookKind,
    handle: u64,
    #[serde(default)]
    tools: Vec<String>,
    #[serde(default)]
    watch_only: bool,
    timeout_ms: Option<u64>,
}

struct Bridged {
    spec: ToolSpec,
    execute: Callback,
}

impl HostTool {
    pub(crate) fn build(self, host: &Arc<Host>) -> impl Tool + use<> {
        let mut spec = ToolSpec::new(self.name, self.description, self.schema);
        (spec.idempotent, spec.high_impact) = (self.idempotent, self.high_impact);
        spec.repeatable = self.repeatable;
        (spec.read_only, spec.unchecked) = (self.read_only, self.unchecked);
        (spec.local_only, spec.remote) = (self.local_only, self.remote);
        spec.exposure = if self.scripts_only { Exposure::Scripts } else { Exposure::Model };
        spec.timeout = self.timeout_ms.map(Duration::from_millis);
        spec.examples = self.examples.into_iter().map(HostExample::build).collect();
        Bridged { spec, execute: host.callback(self.execute) }
    }
}

impl HostExample {
    pub(crate) fn build(self) -> Example {
        let example = Example::new(self.prompt, self.arguments);
        example.maybe(self.output.zip(self.answer), |example, (output, answer)| example.outcome(output, answer))
    }
}

impl Tool for Bridged {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn execute(&self, arguments: Value, context: ToolContext) -> BoxFuture<'static, Result<String, ToolError>> {
        let execute = self.execute.clone();
        Box::pin(async move {
            let input = json!({
                "arguments": arguments,
                "run": context.run_id(),
                "call": context.call_id(),
                "idempotency_key": context.idempotency_key(),
                "last_checkpoint": context.last_checkpoint(),
            });
            let mut request = execute.ask(Scope::Tool(context.clone()), input);
            let outcome = tokio::select! {
                biased;
                outcome = request.end() => outcome,
                () = context.cancelled() => {
                    // A late result settles the unknown outcome.
                    request.cancel();
                    request.end().await
                }
            };
            Ok(match outcome.map_err(Fault::of_tool)? {
                Value::String(text) => text,
                other => other.to_string(),
            })
        })
    }
}

impl HostHook {
    pub(crate) fn build(self, host: &Arc<Host>) -> Hook {
        let handle = host.callback(self.handle);
        let hook = Hook::new(self.on, move |event, context| {
            let mut input = json!({
                "event": event,
                "run": context.run_id(),
                "agent": context.agent(),
                "turn_index": context.turn_index(),
                "message_count": context.message_count(),
                "inflight_tool": context.inflight_tool(),
            });
            if let HookEvent::OnRunEnd { event } = &event {
                input["event"]["event"] = with_actor(event);
            }
            handle.call_in(Scope::Hook(context), input)
        });
        self.tools
            .into_iter()
            .fold(hook, Hook::for_tool)
            .maybe(self.timeout_ms.map(Duration::from_millis), Hook::timeout)
            .when(self.watch_only, Hook::watch_only)
    }
}
