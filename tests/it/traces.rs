//! The spans, as a subscriber on tracing-subscriber's registry gets them.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use agentlib::provider::{Capabilities, ModelError};
use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use agentlib::*;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Dispatch, Instrument, info_span};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::registry::SpanRef;
use tracing_subscriber::{Layer, Registry};

use crate::support::*;

type Fields = BTreeMap<String, String>;

/// Each span that has closed, with the names from its root down to it.
#[derive(Clone, Default)]
struct Closed(Arc<Mutex<Vec<(String, Fields)>>>);

fn note(fields: &mut Fields) -> impl FnMut(&Field, &dyn Debug) {
    |field, value| drop(fields.insert(field.name().into(), format!("{value:?}").trim_matches('"').into()))
}

impl Layer<Registry> for Closed {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, Registry>) {
        let mut fields = Fields::new();
        attributes.record(&mut note(&mut fields));
        context.span(id).unwrap().extensions_mut().insert(fields);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, Registry>) {
        values.record(&mut note(context.span(id).unwrap().extensions_mut().get_mut().unwrap()));
    }

    fn on_close(&self, id: Id, context: Context<'_, Registry>) {
        let fields = |span: &SpanRef<'_, Registry>| span.extensions().get::<Fields>().unwrap().clone();
        let span = context.span(&id).unwrap();
        let name = |span| fields(&span).remove("otel.name").unwrap_or(span.name().into());
        let path: Vec<_> = span.scope().from_root().map(name).collect();
        self.0.lock().unwrap().push((path.join(" > "), fields(&span)));
    }
}

/// The spans that have closed once one request is over, with the Runner still open.
async fn traced(config: RunConfig) -> Vec<(String, Fields)> {
    let closed = Closed::default();
    // With only one subscriber, other tests' threads would have `tracing` remember that none listens.
    let _second = Dispatch::new(Registry::default());
    let _guard = tracing::subscriber::set_default(Registry::default().with(closed.clone()));
    let runner = Runner::start(config.allow_repeats_after_kill().run_id("run")).await.unwrap();
    runner.ask("secret question").instrument(info_span!("app")).await.ok();
    tokio::time::sleep(SECOND).await;
    closed.0.lock().unwrap().clone()
}

fn team() -> RunConfig {
    let inner = tool("inner", "", any_arguments(), |_, _| async { Err::<(), _>(ToolError::new("secret error")) });
    let outer = tool("outer", "", any_arguments(), |_, context| async move {
        drop(info_span!("own"));
        Ok(context.call("inner", json!({})).await.unwrap_or("secret result".into()))
    });
    let cloud = ScriptedProvider::new([call("outer", "secret argument"), say("secret report")]);
    let cloud = cloud.named("gemini:flash").with_capabilities(Capabilities::default());
    let local = ScriptedProvider::new([call("outer", "secret argument"), say("secret report")]);
    let helper = Subagent::new(AgentSpec::new("helper", "secret rules").tool(outer).tool(inner), "");
    let turns = [ScriptedTurn::call("helper", json!({"task": "secret task"})), say("secret answer")];
    let model = ScriptedProvider::new(turns.map(|turn| turn.usage(Usage::new(30, 20, 5))));
    RunConfig::new(agent([]).subagent(helper.provider(cloud).provider(local)), model)
}

#[tokio::test(start_paused = true)]
async fn spans_nest_across_tasks_and_subagents_and_hold_no_content() {
    let spans = traced(team()).await;
    let (run, helper) = ("app > invoke_agent test", "execute_tool helper > invoke_agent helper");
    let mut expected = vec![
        "app".to_owned(),
        run.into(),
        format!("{run} > chat scripted"),
        format!("{run} > chat scripted"),
        format!("{run} > execute_tool helper"),
        format!("{run} > {helper}"),
        format!("{run} > {helper} > chat flash"),
        format!("{run} > {helper} > chat flash"),
        format!("{run} > {helper} > execute_tool outer"),
        format!("{run} > {helper} > execute_tool outer > own"),
        format!("{run} > {helper} > execute_tool outer > execute_tool inner"),
    ];
    let mut paths: Vec<_> = spans.iter().map(|(path, _)| path.clone()).collect();
    paths.sort();
    expected.sort();
    assert_eq!(paths, expected);

    let cases = [
        ("invoke_agent test", "gen_ai.usage.input_tokens", "60"),
        ("invoke_agent test", "gen_ai.conversation.id", "run"),
        ("chat scripted", "gen_ai.usage.cache_read.input_tokens", "20"),
        ("chat scripted", "gen_ai.response.finish_reasons", r#"["tool_call"]"#),
        ("chat scripted", "otel.kind", "internal"),
        ("chat flash", "gen_ai.provider.name", "gcp.gemini"),
        ("chat flash", "otel.kind", "client"),
        ("execute_tool outer", "gen_ai.tool.call.id", "1.0/1.0"),
        ("execute_tool inner", "error.type", "tool_error"),
    ];
    for (name, field, value) in cases {
        assert_eq!(spans.iter().find(|(path, _)| path.ends_with(name)).unwrap().1[field], value);
    }
    assert!(!format!("{spans:?}").contains("secret"));
}

#[tokio::test(start_paused = true)]
async fn content_is_traced_on_request_but_never_that_of_a_local_only_run() {
    let spans = traced(team().trace_content()).await;
    let field = |name: &str, field: &str| &spans.iter().find(|(path, _)| path.ends_with(name)).unwrap().1[field];
    let parsed = |name, key| serde_json::from_str::<Value>(field(name, key)).unwrap();
    let text = |content| json!([{"type": "text", "content": content}]);
    assert_eq!(parsed("chat flash", "gen_ai.system_instructions"), text("secret rules"));
    assert_eq!(parsed("chat flash", "gen_ai.input.messages"), json!([{"role": "user", "parts": text("secret task")}]));
    assert_eq!(parsed("chat flash", "gen_ai.output.messages")[0]["parts"][0]["name"], "outer");
    let answer = json!([{"role": "assistant", "parts": text("secret answer"), "finish_reason": "stop"}]);
    assert_eq!(parsed("invoke_agent test", "gen_ai.output.messages"), answer);
    assert_eq!(parsed("execute_tool outer", "gen_ai.tool.call.arguments"), json!({"text": "secret argument"}));
    assert_eq!(field("execute_tool outer", "gen_ai.tool.call.result"), "secret result");

    let spans = traced(team().trace_content().local_only()).await;
    assert!(spans.len() == 11 && !format!("{spans:?}").contains("secret"));
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_traced_by_its_kind() {
    let spans = traced(scripted([], [say("").and_fail_with(ModelError::QuotaSpent("secret".into()))])).await;
    for (_, fields) in &spans[..2] {
        assert_eq!((&*fields["error.type"], &*fields["otel.status_code"]), ("quota_spent", "error"));
    }
    assert!(!format!("{spans:?}").contains("secret"));
}
