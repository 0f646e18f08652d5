//! `tracing` spans, named as in OpenTelemetry's conventions for generative AI. No field is computed
//! unless a subscriber wants the span.

mod content;

use std::sync::Mutex;

use agentlib_core::provider::{ModelError, ModelEvent, ModelProvider, ModelRequest};
use agentlib_core::run::{FailureKind, Message, Outcome, Part, Record, Role, Stop, ToolCall, Usage};
use serde::Serialize;
use serde_json::json;
use tracing::field::{Empty, display};
use tracing::{Span, info_span};

use super::Shared;
use crate::lock;

/// The span of an agent's current request.
#[derive(Default)]
pub(super) struct Trace {
    request: Mutex<Option<Span>>,
}

impl Trace {
    pub(super) fn begin(&self, shared: &Shared, parent: &Span) {
        *lock(&self.request) = Some(invoke_agent(shared, parent));
    }

    /// That of a request which a push began, or a new process took up, is a root.
    pub(super) fn request(&self, shared: &Shared) -> Span {
        lock(&self.request).get_or_insert_with(|| invoke_agent(shared, &Span::none())).clone()
    }

    pub(super) fn end(&self) -> Span {
        lock(&self.request).take().unwrap_or_else(Span::none)
    }

    pub(super) fn observe(&self, shared: &Shared, records: &[Record]) {
        for record in records {
            match record {
                Record::User(message) => {
                    let input = || content::messages(std::slice::from_ref(message));
                    record_content(&self.request(shared), shared, "gen_ai.input.messages", input);
                }
                Record::Finished { stop, text, usage } => {
                    let (span, reason) = (self.end(), finish_reason(*stop, false));
                    record_ending(&span, reason, *usage);
                    let output = || content::answer(&Message::new(Role::Assistant, [Part::Text(text.clone())]), reason);
                    record_content(&span, shared, "gen_ai.output.messages", output);
                }
                Record::Failed { kind, .. } => record_error(&self.end(), error_type(*kind)),
                _ => {}
            }
        }
    }
}

fn invoke_agent(shared: &Shared, parent: &Span) -> Span {
    let name = &shared.config.agent.name;
    info_span!(
        target: "agentlib",
        parent: parent,
        "invoke_agent",
        otel.name = %format_args!("invoke_agent {name}"),
        otel.status_code = Empty,
        gen_ai.operation.name = "invoke_agent",
        gen_ai.provider.name = "agentlib",
        gen_ai.agent.name = name,
        gen_ai.conversation.id = shared.run_id,
        gen_ai.response.finish_reasons = Empty,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.cache_read.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        gen_ai.input.messages = Empty,
        gen_ai.output.messages = Empty,
        "error.type" = Empty,
    )
}

/// One provider's try at a turn.
pub(super) struct Chat {
    pub(super) span: Span,
    /// What it has produced, if content is traced.
    parts: Option<Vec<Part>>,
    called: bool,
}

impl Chat {
    pub(super) fn begin(shared: &Shared, provider: &dyn ModelProvider, request: &ModelRequest, summary: bool) -> Self {
        // A summary that is made ahead of time belongs to no request.
        let parent = if shared.machine().state().is_idle() { Span::current() } else { shared.trace.request(shared) };
        let ((vendor, model), sampling) = (vendor_and_model(provider.name()), &request.sampling);
        let span = info_span!(
            target: "agentlib",
            parent: &parent,
            "chat",
            otel.name = %format_args!("chat {model}"),
            otel.kind = if provider.capabilities().on_device { "internal" } else { "client" },
            otel.status_code = Empty,
            gen_ai.operation.name = "chat",
            gen_ai.provider.name = vendor,
            gen_ai.request.model = model,
            gen_ai.request.stream = true,
            gen_ai.request.max_tokens = request.max_tokens.map(i64::from),
            gen_ai.request.temperature = sampling.temperature,
            gen_ai.request.top_p = sampling.top_p,
            gen_ai.output.type = request.output_schema.as_ref().map(|_| "json"),
            gen_ai.conversation.id = shared.run_id,
            gen_ai.response.time_to_first_chunk = Empty,
            gen_ai.response.finish_reasons = Empty,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.cache_read.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            gen_ai.system_instructions = Empty,
            gen_ai.input.messages = Empty,
            gen_ai.output.messages = Empty,
            agentlib.summary = summary.then_some(true),
            "error.type" = Empty,
        );
        record_content(&span, shared, "gen_ai.system_instructions", || [content::text(&request.instructions)]);
        record_content(&span, shared, "gen_ai.input.messages", || content::messages(&request.messages));
        Self { parts: shows_content(&span, shared).then(Vec::new), span, called: false }
    }

    pub(super) fn first_chunk(&self, seconds: f64) {
        self.span.record("gen_ai.response.time_to_first_chunk", seconds);
    }

    /// `usage` is the turn's so far.
    pub(super) fn observe(&mut self, shared: &Shared, event: &ModelEvent, usage: Usage) {
        self.called |= matches!(event, ModelEvent::Call { .. });
        self.parts.iter_mut().for_each(|parts| content::gather(parts, event));
        if let ModelEvent::Done(stop) = event {
            let reason = finish_reason(*stop, self.called);
            record_ending(&self.span, reason, usage);
            let output =
                || content::answer(&Message::new(Role::Assistant, self.parts.take().unwrap_or_default()), reason);
            record_content(&self.span, shared, "gen_ai.output.messages", output);
        }
    }

    pub(super) fn fail(&self, error: &ModelError) {
        let unavailable = matches!(error, ModelError::Unavailable { .. });
        record_error(&self.span, if unavailable { "unavailable" } else { error_type(error.kind()) });
    }
}

pub(super) fn execute_tool(shared: &Shared, parent: &Span, call: &ToolCall) -> Span {
    let span = info_span!(
        target: "agentlib",
        parent: parent,
        "execute_tool",
        otel.name = %format_args!("execute_tool {}", call.name),
        otel.status_code = Empty,
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = call.name,
        gen_ai.tool.type = "function",
        gen_ai.tool.call.id = call.id.as_str(),
        gen_ai.tool.call.arguments = Empty,
        gen_ai.tool.call.result = Empty,
        "error.type" = Empty,
    );
    record_content(&span, shared, "gen_ai.tool.call.arguments", || &call.arguments);
    span
}

pub(super) fn tool_returned(span: &Span, shared: &Shared, outcome: &Outcome) {
    match outcome {
        Outcome::Done(result, _) if result.is_error => record_error(span, "tool_error"),
        Outcome::Done(result, _) if shows_content(span, shared) => {
            span.record("gen_ai.tool.call.result", &result.output);
        }
        Outcome::Cut(_) => record_error(span, "cut_off"),
        Outcome::NotSent(_) => record_error(span, "not_sent"),
        Outcome::Done(..) | Outcome::Deferred(..) => {}
    }
}

/// A subscriber may export what it gets, so it gets nothing of a local-only run.
fn shows_content(span: &Span, shared: &Shared) -> bool {
    shared.config.trace_content && !span.is_disabled() && !shared.is_local_only()
}

fn record_content<T: Serialize>(span: &Span, shared: &Shared, field: &str, value: impl FnOnce() -> T) {
    if shows_content(span, shared) {
        span.record(field, display(json!(value())));
    }
}

fn record_ending(span: &Span, reason: &str, usage: Usage) {
    // OpenTelemetry has no unsigned numbers, and `tracing` no lists.
    let count = |tokens: u64| i64::try_from(tokens).unwrap_or(i64::MAX);
    span.record("gen_ai.response.finish_reasons", display(format_args!("[{reason:?}]")))
        .record("gen_ai.usage.input_tokens", count(usage.input_tokens))
        .record("gen_ai.usage.cache_read.input_tokens", count(usage.cached_tokens))
        .record("gen_ai.usage.output_tokens", count(usage.output_tokens));
}

/// Only the kind, because a message may quote the conversation.
fn record_error(span: &Span, kind: &str) {
    span.record("error.type", kind).record("otel.status_code", "error");
}

fn error_type(kind: FailureKind) -> &'static str {
    match kind {
        FailureKind::BadCredentials => "bad_credentials",
        FailureKind::QuotaSpent => "quota_spent",
        FailureKind::ContextOverflow => "context_overflow",
        FailureKind::Refused => "refused",
        _ => "_OTHER",
    }
}

fn finish_reason(stop: Stop, called: bool) -> &'static str {
    match stop {
        Stop::EndTurn if called => "tool_call",
        Stop::MaxTokens => "length",
        Stop::MaxTurns => "max_turns",
        Stop::TokenBudget => "token_budget",
        Stop::RepeatedCalls => "repeated_calls",
        Stop::Cancelled => "cancelled",
        _ => "stop",
    }
}

/// A cloud model is named `VENDOR:MODEL`, unless the app has renamed it.
fn vendor_and_model(name: &str) -> (&str, &str) {
    match name.split_once(':') {
        Some(("anthropic", model)) => ("anthropic", model),
        Some(("openai" | "openai-chat", model)) => ("openai", model),
        Some(("gemini", model)) => ("gcp.gemini", model),
        _ => ("agentlib", name),
    }
}
