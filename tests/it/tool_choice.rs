//! The starter model, choosing among tools and filling their arguments.

use std::sync::Arc;

use agentlib::eval::Suite;
use agentlib::*;
use futures_util::StreamExt;

use crate::support::models::{self, embedder};
use crate::support::*;

const PHONE: &str = include_str!("../../benches/suites/phone-tools.json");
const MANY: &str = include_str!("../../benches/suites/many-tools.json");

fn starter() -> LocalModel {
    models::starter().embedder(embedder())
}

/// The calls that a message brings, and its usage and answer.
async fn calls(runner: &Runner, message: &str) -> (Vec<Value>, Usage, String) {
    let events = until_final(&mut runner.send(message).await.unwrap()).await;
    let Some(RunEvent::Finished { usage, text, .. }) = events.last() else { panic!("{events:?}") };
    let call = |event: &RunEvent| match event {
        RunEvent::ToolCalled(call) => Some(json!([call.name, call.arguments])),
        _ => None,
    };
    (events.iter().filter_map(call).collect(), *usage, text.clone())
}

fn config(agent: AgentSpec, model: LocalModel) -> RunConfig {
    RunConfig::new(agent, model).allow_repeats_after_kill().max_tokens(48).max_turns(3)
}

#[tokio::test]
async fn it_gets_four_in_five_phone_requests_right_and_does_worse_unsteered() {
    let (suite, mut wrong) = (Suite::from_json(PHONE).unwrap().max_tokens(48), Vec::new());
    let score = suite.run(&starter(), |verdict| wrong.extend((!verdict.right).then(|| verdict.clone()))).await.unwrap();
    assert!(score.valid == score.cases && score.accuracy() >= 0.8, "{wrong:#?}");
    let by_spelling = suite.run(&models::starter(), |_| ()).await.unwrap().right;
    let unsteered = suite.run(&starter().steering(false), |_| ()).await.unwrap().right;
    assert!(unsteered < by_spelling.min(score.right), "{unsteered} {by_spelling} {score:?}");
}

#[tokio::test]
async fn a_number_that_it_copies_from_the_request_is_not_cut_to_fit() {
    let level = Schema::object([("level", Schema::integer().with("minimum", 0).with("maximum", 100))]);
    let volume = tool("set_volume", "Sets the volume.", level, |_, _| async { Ok("Done") });
    let config = config(AgentSpec::new("helper", "").tool(volume), starter()).max_turns(1);
    for level in [json!(40), json!(250), json!(7.5)] {
        let runner = Runner::start(config.clone()).await.unwrap();
        so_far(runner.ask(format!("Set the volume to {level}")).await);
        let messages = runner.transcript(0, 3);
        assert_eq!(messages[1].calls().next().unwrap().arguments["level"], level);
        assert_eq!(messages[2].results().next().unwrap().is_error, level != 40);
    }
}

#[tokio::test]
async fn thirty_tools_fit_a_small_context_and_their_list_stays_in_the_cache() {
    let agent = Suite::from_json(MANY).unwrap().agent();
    let runner = Runner::start(config(agent, starter().context(2048)).max_turns(1)).await.unwrap();
    let (first, list, _) = calls(&runner, "Open the Podcasts app").await;
    assert_eq!(first[0][0], "app.open");
    // The short ones must not be taken for follow-ups.
    for (message, tool) in
        [("Set the brightness to 35", "brightness.set"), ("Block Quentin", "phone.block"), ("Call Priya", "phone.call")]
    {
        let (made, usage, _) = calls(&runner, message).await;
        assert_eq!(made[0][0], tool);
        assert!(
            usage.cached_tokens > list.input_tokens / 2 && usage.input_tokens - usage.cached_tokens < 300,
            "{usage:?}"
        );
    }
}

#[tokio::test]
async fn it_chats_asks_for_what_is_missing_and_follows_up() {
    let runner = Runner::start(config(Suite::from_json(PHONE).unwrap().agent(), starter())).await.unwrap();
    assert_eq!(calls(&runner, "Who wrote Hamlet?").await.0, [] as [Value; 0]);
    let (made, _, question) = calls(&runner, "Start a timer").await;
    assert!(made.is_empty() && question.ends_with('?'), "{made:?} {question}");
    assert_eq!(calls(&runner, "Make it 14").await.0, [json!(["timer.set", {"minutes": 14}])]);
    assert_eq!(calls(&runner, "How is the weather in Accra?").await.0, [json!(["weather.get", {"location": "Accra"}])]);
    assert_eq!(calls(&runner, "And in San Juan?").await.0, [json!(["weather.get", {"location": "San Juan"}])]);
    assert_eq!(calls(&runner, "Thank you").await.0, [] as [Value; 0]);
}

#[tokio::test]
async fn it_looks_something_up_and_then_acts_on_it() {
    let schema = |name| Schema::object([(name, Schema::string())]);
    let find = tool("contacts.find", "Look up a contact.", schema("name"), |_, _| async {
        Ok(r#"{"city": "Ghent", "number": "555-0188"}"#)
    });
    let dial = tool("phone.dial", "Dial a number.", schema("number"), |_, _| async { Ok("Ringing.") });
    let tools = [
        find.example(Example::new("Look up Greta in my contacts", json!({"name": "Greta"}))),
        dial.example(Example::new("Dial 555-0110", json!({"number": "555-0110"}))),
    ];
    let runner = Runner::start(config(agent(tools), starter())).await.unwrap();
    let expected = [json!(["contacts.find", {"name": "Imran"}]), json!(["phone.dial", {"number": "555-0188"}])];
    assert_eq!(calls(&runner, "Look up Imran in my contacts, then dial him").await.0, expected);
}

#[tokio::test]
async fn any_message_and_any_schema_can_be_steered() {
    let odd = json!({"type": "object", "required": ["é \"x\"", "n", "list", "mode"], "properties": {
        "é \"x\"": {"type": ["string", "null"], "maxLength": 12}, "n": {"type": "integer", "minimum": 0, "maximum": 99},
        "list": {"type": "array", "items": {"type": "string", "maxLength": 6}, "maxItems": 2},
        "mode": {"enum": [1, null, "", ["a"]]}, "any": true, "deep": {"type": "object", "properties": {"k": {"type": "boolean"}}},
    }});
    let examples = json!([
        {"prompt": "", "arguments": {"é \"x\"": null, "n": 1, "list": [], "mode": null}},
        {"prompt": "İ ß 東京 'a'", "arguments": {"é \"x\"": "İ", "n": 0, "list": ["東京", ""], "mode": ["a"]}},
    ]);
    let file = json!({"tools": [{"name": "odd", "schema": odd, "examples": examples}], "cases": [{"prompt": "", "expect": null}]});
    let (suite, model) = (Suite::from_json(&file.to_string()).unwrap().max_tokens(40), starter());
    let pieces = [
        "odd",
        " ",
        "\"",
        "İ",
        "東",
        "🦀",
        "-",
        "1e999",
        "007",
        "1,5",
        "</tool_call>",
        "\\",
        "\n",
        "(",
        "'s",
        "twenty-one",
        "+",
    ];
    let mut random = fastrand::Rng::with_seed(8);
    for length in [0, 1, 3, 6, 6, 12, 12, 24, 400] {
        let mut request = suite.request(&suite.cases()[0]);
        let message: String = (0..length).map(|_| random.choice(pieces).unwrap()).collect();
        (request.messages, request.must_call) = (Arc::new(vec![Message::user(&message)]), length % 2 == 0);
        let events: Vec<_> = model.stream(request).collect().await;
        assert!(matches!(events.last(), Some(Ok(provider::ModelEvent::Done(_)))), "{message}: {:?}", events.last());
    }
}
