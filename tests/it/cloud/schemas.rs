//! Any schema gives a request that each API takes, and calls are checked against the original.

use std::sync::Arc;

use agentlib::*;

use super::sdk_complaints;
use crate::support::cloud::{APIS, Answer, MockCloud};
use crate::support::schemas::{GENERATED, of_servers};
use crate::support::wire::Turn;
use crate::support::*;

struct Source(Arc<[Arc<dyn Tool>]>);

impl ToolSource for Source {
    fn name(&self) -> &str {
        "source"
    }

    fn refresh(&self, _: Option<&str>, _: bool) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }

    fn tools(&self) -> Arc<[Arc<dyn Tool>]> {
        self.0.clone()
    }

    fn is_idempotent(&self) -> bool {
        true
    }
}

fn echo(schema: &Value) -> FnTool {
    tool("f", "", Schema::from_json(schema.clone()), |arguments, _| async { Ok(arguments) }).idempotent(true)
}

fn offered(body: &Value) -> &Value {
    let tool = &body["tools"][0];
    let places = [
        &tool["input_schema"],
        &tool["parameters"],
        &tool["function"]["parameters"],
        &tool["functionDeclarations"][0]["parametersJsonSchema"],
    ];
    places.into_iter().find(|schema| schema.is_object()).unwrap()
}

/// The rules that the SDKs' types do not state, from the vendors' errors as users have reported them.
fn check_rules(api: &str, root: &Value) {
    fn check(schema: &Value, root: &Value) {
        let listed = |keyword| schema[keyword].as_array().into_iter().flatten();
        let named = |keyword| schema[keyword].as_object().into_iter().flat_map(|all| all.values());
        assert!(schema.is_object(), "{root}");
        let is_array = schema["type"] == "array" || listed("type").any(|kind| kind == "array");
        assert!(!is_array || schema["items"].is_object(), "{root}");
        let pattern = schema["pattern"].as_str().unwrap_or_default();
        assert!([r"\p{", "(?<", "(?=", "(?!", r"[\w-.", "[^]"].iter().all(|odd| !pattern.contains(odd)), "{root}");
        assert!(
            schema["$ref"].as_str().is_none_or(|to| to.starts_with("#/$defs/") && root.pointer(&to[1..]).is_some())
        );
        assert!(listed("required").all(|name| schema["properties"].get(name.as_str().unwrap()).is_some()), "{root}");
        let inner = named("properties").chain(named("$defs")).chain(listed("anyOf")).chain(listed("prefixItems"));
        inner.chain(schema.get("items")).for_each(|inner| check(inner, root));
    }
    assert!(root["type"] == "object" && root["properties"].is_object(), "{root}");
    assert!(
        ["anyOf", "oneOf", "allOf", "enum", "not", "$ref"].iter().all(|keyword| root.get(keyword).is_none()),
        "{root}"
    );
    let is_legal = |key: &String| {
        (1..=64).contains(&key.len()) && key.chars().all(|each| each.is_ascii_alphanumeric() || "_.-".contains(each))
    };
    assert!(api != "anthropic" || root["properties"].as_object().unwrap().keys().all(is_legal), "{root}");
    assert!(jsonschema::draft202012::meta::is_valid(root), "{root}");
    check(root, root);
}

/// `value` under the names that a model would read in the schema that was `offered`.
fn as_offered(value: &Value, offered: &Value) -> Value {
    let stands_for = |key: &String| {
        let note = format!("It stands for {}.", json!(key));
        let mut properties = offered["properties"].as_object().unwrap().iter();
        let renamed =
            properties.find(|(_, schema)| schema["description"].as_str().is_some_and(|it| it.ends_with(&note)));
        renamed.map_or(key, |(name, _)| name).clone()
    };
    value.as_object().unwrap().iter().map(|(key, inner)| (stands_for(key), inner.clone())).collect()
}

#[tokio::test]
async fn any_schema_is_offered_as_each_api_takes_it_and_its_call_arrives_as_it_was_meant() {
    let (cloud, mut bodies) = (MockCloud::answering([]), Vec::new());
    let models = APIS.map(|api| (api, cloud.model(api)));
    for ((schema, value), (api, model)) in
        GENERATED.iter().chain(&of_servers()).flat_map(|case| models.iter().map(move |it| (case, it)))
    {
        let agent = agent([]).tool_source(Source([Arc::new(echo(schema)) as _].into()));
        let runner = Runner::start(RunConfig::new(agent, model.clone())).await.unwrap();
        cloud.answer([Answer::text("Hello.")]);
        runner.ask("Hi").await.unwrap();
        let body = cloud.take_received().remove(0).body;
        assert!(body["tools"].is_array(), "{schema}");
        let arguments = as_offered(value, offered(&body));
        check_rules(api, offered(&body));
        assert!(jsonschema::is_valid(offered(&body), &arguments), "{arguments} in {body}");

        cloud.answer([Answer::Turn(Turn::default().and_call("f", &arguments)), Answer::text("Done.")]);
        runner.ask("Go").await.unwrap();
        assert_eq!(outputs(&runner), [value.to_string()], "{api}: {schema}");
        bodies.push(json!([api, cloud.take_received().remove(1).body]));
    }
    for (complaint, body) in sdk_complaints(&bodies).iter().zip(&bodies) {
        assert_eq!(*complaint, None, "{body}");
    }
}

#[tokio::test]
async fn any_schema_can_be_that_of_an_answer() {
    let (cloud, mut bodies) = (MockCloud::answering([]), Vec::new());
    let models = APIS.map(|api| (api, cloud.model(api)));
    for ((schema, value), (api, model)) in GENERATED.iter().flat_map(|case| models.iter().map(move |it| (case, it))) {
        let agent = agent([]).output_schema(Schema::from_json(schema.clone()));
        let runner = Runner::start(RunConfig::new(agent, model.clone())).await.unwrap();
        cloud.answer([Answer::text(&value.to_string())]);
        assert_eq!(runner.ask("Hi").await.unwrap(), value.to_string());
        bodies.push(json!([api, cloud.take_received().remove(0).body]));
    }
    for (complaint, body) in sdk_complaints(&bodies).iter().zip(&bodies) {
        assert_eq!(*complaint, None, "{body}");
    }
}

#[tokio::test]
async fn what_was_left_out_of_a_schema_is_still_checked() {
    let branch =
        |key: &str| json!({"properties": {key: {"type": "string", "pattern": r"^\p{Lu}+$"}}, "required": [key]});
    let schema = json!({"type": "object", "oneOf": [branch("code"), branch("städte")]});
    let calls = [json!({"code": "é"}), json!({}), json!({"code": "É", "städte": "É"}), json!({"städte": "É"})];
    let turn = calls.iter().fold(Turn::default(), |turn, arguments| turn.and_call("f", arguments));
    let cloud = MockCloud::answering([Answer::Turn(turn), Answer::text("Done.")]);
    let runner = Runner::start(RunConfig::new(agent([echo(&schema)]), cloud.model("openai"))).await.unwrap();
    runner.ask("Go").await.unwrap();
    assert_eq!(Vec::from_iter(results(&runner).iter().map(|result| result.is_error)), [true, true, true, false]);
    assert_has(&offered(&cloud.received()[0].body)["description"], "(code), (städte)");
}

#[tokio::test]
async fn arguments_that_are_no_object_go_inside_one() {
    let turn = Turn::default().and_call("f", json!({"value": [1, 2]}));
    let cloud = MockCloud::answering([Answer::Turn(turn), Answer::text("Done.")]);
    let agent = agent([echo(Schema::array(Schema::integer()).as_json())]);
    let runner = Runner::start(RunConfig::new(agent, cloud.model("anthropic"))).await.unwrap();
    runner.ask("Go").await.unwrap();
    assert_eq!(outputs(&runner), ["[1,2]"]);
    assert_eq!(cloud.received()[1].body["messages"][1]["content"][0]["input"], json!({"value": [1, 2]}));
}

#[tokio::test]
async fn broken_arguments_are_not_taken_for_the_string_that_a_tool_wants() {
    let turn = Turn::default().and_call("f", r#"{"value": "hal"#).and_call("f", json!({"value": "whole"}));
    let cloud = MockCloud::answering([Answer::Turn(turn), Answer::text("Done.")]);
    let config = RunConfig::new(agent([echo(Schema::string().as_json())]), cloud.model("openai-chat"));
    let runner = Runner::start(config).await.unwrap();
    runner.ask("Go").await.unwrap();
    assert_eq!(Vec::from_iter(results(&runner).iter().map(|result| result.is_error)), [true, false]);
}

#[tokio::test]
async fn an_output_schema_is_cut_down_to_what_the_vendor_enforces() {
    let schema = Schema::object([("n", Schema::integer().with("minimum", 1).describe("A count."))]);
    let loose = Schema::object([("n", Schema::integer().optional())]);
    let cloud = MockCloud::answering([Answer::text(r#"{"n": 1}"#)]);
    for (api, schema) in [("anthropic", &schema), ("openai", &schema), ("openai", &loose)] {
        let config = RunConfig::new(agent([]).output_schema(schema.clone()), cloud.model(api));
        Runner::start(config).await.unwrap().ask("Count").await.unwrap();
    }
    let bodies: Vec<_> = cloud.received().into_iter().map(|received| received.body).collect();
    let told = json!({"type": "integer", "description": "A count. {\"minimum\":1}"});
    assert_eq!(bodies[0]["output_config"]["format"]["schema"]["properties"]["n"], told);
    assert_eq!([&bodies[1], &bodies[2]].map(|body| body["text"]["format"]["strict"].clone()), [true, false]);
}

#[tokio::test]
async fn an_answer_with_a_map_is_described_to_anthropic_and_may_come_in_a_fence() {
    let scores = Schema::from_json(json!({"type": "object", "additionalProperties": {"type": "integer"}}));
    let cloud = MockCloud::answering([Answer::text("```json\n{\"scores\": {\"Ana\": 3}}\n```")]);
    let config =
        RunConfig::new(agent([]).output_schema(Schema::object([("scores", scores)])), cloud.model("anthropic"));
    assert_eq!(Runner::start(config).await.unwrap().ask("Count").await.unwrap(), r#"{"scores": {"Ana": 3}}"#);
    let body = &cloud.received()[0].body;
    assert!(body["output_config"].is_null());
    assert_has(body["system"][0]["text"].as_str().unwrap(), r#""additionalProperties":{"type":"integer"}"#);
}
