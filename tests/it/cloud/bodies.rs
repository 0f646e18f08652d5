//! What is sent, for histories that several providers have made.

use agentlib::testing::ScriptedProvider;
use agentlib::*;

use super::{sdk_complaints, turn_of};
use crate::support::cloud::{APIS, Answer, MockCloud};
use crate::support::wire::{Turn, signature};
use crate::support::*;

fn tools(log: &Log) -> [FnTool; 4] {
    let failing =
        tool("3d-print", "Fails.", Schema::from_json(json!({})), |_, _| async { Err::<(), _>(ToolError::new("")) });
    [log.tool("note.add"), log.tool("a.b"), log.tool("a_b"), failing]
}

fn picture() -> Message {
    Message::new(
        Role::User,
        [Part::Image { media_type: "image/png".into(), data: [0x89, b'P'].into() }, Part::Text("Go".into())],
    )
}

/// The providers serve the turns in this order. `None` stands for a model on the device.
async fn bodies_of(order: [Option<&'static str>; 2], structured: bool) -> Vec<Value> {
    let calling =
        Turn { thinks: true, ..Turn::text("") }.and_call("note_add", json!({"text": "é"})).and_call("_3d-print", "{}");
    let (broken, answer) =
        (Turn::text(" ").and_call("a_b", "{\"text"), Turn { thinks: true, ..Turn::text(r#"{"n": 1}"#) });
    let cloud = MockCloud::answering([]);
    let name = |api: Option<&str>| api.map_or("scripted".into(), |api| format!("{api}:model"));
    let local = ScriptedProvider::from_fn(|request| match request.messages.last().unwrap().role() {
        Role::User => call("note.add", "é").and_call("gone.tool", json!("no object")),
        _ => say(r#"{"n": 1}"#),
    });
    let log = Log::default();
    let mut agent = agent(tools(&log));
    if structured {
        let inner = Schema::array(Schema::object([("s", Schema::string().with("maxLength", 3))])).optional();
        agent = agent.always_call_a_tool().output_schema(Schema::object([("n", Schema::integer()), ("more", inner)]));
    }
    let config = APIS
        .iter()
        .fold(RunConfig::new(agent, local), |config, api| config.provider(cloud.model(api).thinking(!structured)));
    let next = std::sync::Arc::new(std::sync::Mutex::new(Vec::<String>::new()));
    let planned = next.clone();
    let route = ModelRoute::custom(move |_, offers| {
        let wanted = planned.lock().unwrap().remove(0);
        Some((offers.iter().position(|offer| offer.name == wanted)?, "its turn".into()))
    });
    let sampling = Sampling::default().temperature(0.7).seed(u64::MAX);
    let runner =
        Runner::start(config.route(route).sampling(sampling).max_tokens(99).allow_repeats_after_kill()).await.unwrap();
    let [first, second] = order;
    for (message, caller, turn, answerer) in [
        (picture(), first, &calling, second),
        ("More".into(), second, &broken, first),
        ("Again".into(), first, &calling, first),
    ] {
        // Gemini has no way to send broken arguments.
        let turn = if caller == Some("gemini") { &calling } else { turn };
        *next.lock().unwrap() = vec![name(caller), name(answerer)];
        cloud.answer(
            [(caller, turn), (answerer, &answer)]
                .into_iter()
                .filter_map(|(api, turn)| api.map(|_| Answer::Turn(turn.clone()))),
        );
        assert_eq!(runner.ask(message).await.unwrap(), r#"{"n": 1}"#);
    }
    assert!(log.all().len() >= 2 && log.all().iter().all(|text| text == "é"), "{:?}", log.all());
    let served = [first, second, second, first, first, first].into_iter().flatten();
    served.zip(cloud.received()).map(|(api, received)| json!([api, received.body])).collect()
}

fn strings_at<'a>(value: &'a Value, wanted: &dyn Fn(&'a Value) -> &'a Value, found: &mut Vec<&'a str>) {
    found.extend(wanted(value).as_str());
    let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
    fields.chain(value.as_array().into_iter().flatten()).for_each(|inner| strings_at(inner, wanted, found));
}

/// The rules that the SDKs' types do not state.
fn check_rules(api: &str, body: &Value) {
    let at = |wanted: &dyn for<'a> Fn(&'a Value) -> &'a Value| {
        let mut found = Vec::new();
        strings_at(body, wanted, &mut found);
        found
    };
    let typed = |kind: &str, field: &str| at(&|value| if value["type"] == kind { &value[field] } else { &Value::Null });
    let (calls, results) = match api {
        "anthropic" => (typed("tool_use", "id"), typed("tool_result", "tool_use_id")),
        "openai" => (typed("function_call", "call_id"), typed("function_call_output", "call_id")),
        "openai-chat" => (typed("function", "id"), at(&|value| &value["tool_call_id"])),
        _ => (at(&|value| &value["functionCall"]["name"]), at(&|value| &value["functionResponse"]["name"])),
    };
    assert_eq!(calls, results, "{body}");
    let legal =
        |text: &str, most| text.len() <= most && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    assert!(calls.iter().all(|id| legal(id, 40)), "{calls:?}");
    assert!(
        at(&|value| &value["name"]).iter().all(|name| legal(name, 64) && !name.starts_with(char::is_numeric)),
        "{body}"
    );
    assert!(typed("text", "text").iter().all(|text| !text.trim().is_empty()), "{body}");
    for other in APIS.iter().filter(|other| **other != api) {
        assert!(!body.to_string().contains(&signature(other)), "{api} was sent the reasoning of {other}");
    }
    for content in body["contents"].as_array().into_iter().flatten() {
        let first_call = content["parts"].as_array().unwrap().iter().find(|part| part["functionCall"].is_object());
        assert!(first_call.is_none_or(|call| call["thoughtSignature"].is_string()), "{content}");
    }
}

#[tokio::test]
async fn bodies_fit_the_vendors_sdks_for_every_pair_of_providers() {
    let (everyone, mut bodies) = (|| APIS.map(Some).into_iter().chain([None]), Vec::new());
    for (first, second) in everyone().flat_map(|first| everyone().map(move |second| (first, second))) {
        for structured in [false, true] {
            let sent = bodies_of([first, second], structured).await;
            if let Some(api) = first.filter(|api| *api != "openai-chat") {
                assert_has(&sent.last().unwrap()[1], &signature(api));
            }
            bodies.extend(sent);
        }
    }
    bodies.iter().for_each(|entry| check_rules(entry[0].as_str().unwrap(), &entry[1]));
    // It is no field of OpenAI's own, and goes only to a server that has sent it.
    let messages = bodies.iter_mut().filter_map(|entry| entry[1].get_mut("messages")?.as_array_mut()).flatten();
    let echoes = messages.filter_map(|message| message.as_object_mut()?.remove("reasoning_content"));
    assert!(Vec::from_iter(echoes).iter().all(|echo| echo == "Hm."));
    let sound = bodies.len();
    assert_eq!(sound, 240);

    // The validator must object to a wrong field, however deep.
    for api in APIS {
        let mut wrong = bodies.iter().rfind(|entry| entry[0] == api).unwrap().clone();
        let history = ["messages", "input", "contents"].into_iter().find(|field| wrong[1][field].is_array()).unwrap();
        wrong[1][history][2]["surplus"] = 1.into();
        bodies.push(wrong);
    }
    for (index, (complaint, body)) in sdk_complaints(&bodies).iter().zip(&bodies).enumerate() {
        assert_eq!(complaint.is_some(), index >= sound, "{complaint:?} in {body}");
    }
}

#[tokio::test]
async fn names_map_both_ways_and_usage_counts_the_cache() {
    for api in APIS {
        let (cloud, log) = (MockCloud::answering([Answer::text("Hello.")]), Log::default());
        let runner = Runner::start(RunConfig::new(agent(tools(&log)), cloud.model(api)).allow_repeats_after_kill())
            .await
            .unwrap();
        runner.ask("Hi").await.unwrap();
        let (body, mut names) = (&cloud.received()[0].body, Vec::new());
        strings_at(&body["tools"], &|value| &value["name"], &mut names);
        let turn = names.iter().fold(Turn::default(), |turn, name| turn.and_call(name, json!({"text": "x"})));
        cloud.answer([Answer::Turn(turn), Answer::text("Done.")]);
        let events = until_final(&mut runner.send("All").await.unwrap()).await;
        let called: Vec<_> = runner.transcript(3, 1)[0].calls().map(|call| call.name.clone()).collect();
        assert_eq!(called, ["note.add", "a.b", "a_b", "3d-print"]);
        assert_eq!(json!(events.last())["usage"], json!(Usage::new(20, 10, 14)), "{api}");
    }
}

#[tokio::test]
async fn thinking_is_sent_back_to_anthropic_only_after_what_it_was_made_after() {
    let cloud = MockCloud::answering([Answer::Turn(Turn { thinks: true, ..Turn::text("Yes.") })]);
    let config = |instructions| RunConfig::new(AgentSpec::new("a", instructions), cloud.model("anthropic"));
    let signatures = || cloud.received().last().unwrap().body.to_string().matches(&signature("anthropic")).count();
    let runner = Runner::start(config("Old.")).await.unwrap();
    for expected in [0, 1, 2] {
        runner.ask("Hi").await.unwrap();
        assert_eq!(signatures(), expected);
    }
    let runner = Runner::resume(runner.serialize_state().unwrap(), config("New.")).await.unwrap();
    for expected in [0, 1] {
        runner.ask("Hi").await.unwrap();
        assert_eq!(signatures(), expected);
    }
    let refusal = json!({"error": {"message": "The block is bound to a different conversation."}});
    cloud.answer([Answer::Whole(400, String::new(), refusal.to_string()), Answer::text("Yes.")]);
    assert_eq!((runner.ask("Hi").await.unwrap().as_str(), signatures()), ("Yes.", 0));
}

#[tokio::test]
async fn an_optional_field_that_a_model_refuses_is_left_out_from_then_on() {
    let refusal = json!({"error": {"param": "temperature", "message": "Only the default is supported."}});
    let cloud = MockCloud::answering([Answer::Whole(400, String::new(), refusal.to_string()), Answer::text("Yes.")]);
    let model = cloud.model("openai-chat").field("stream_options", json!({"more": 1}));
    assert_eq!((turn_of(&model, false).await.1, turn_of(&model, false).await.1), (None, None));
    let sent: Vec<_> = cloud.received().iter().map(|received| received.body["temperature"].is_number()).collect();
    assert_eq!(sent, [true, false, false]);
    assert_eq!(cloud.received()[0].body["stream_options"], json!({"include_usage": true, "more": 1}));
}

#[tokio::test]
async fn a_paused_answer_is_asked_to_go_on() {
    let pauses = [
        ("anthropic", "\"end_turn\"", "\"pause_turn\""),
        ("gemini", "\"STOP\"", r#""CONTINUATION", "continuationToken": "next""#),
    ];
    for (api, end, pause) in pauses {
        let paused = Answer::Whole(200, String::new(), Turn::text("One, ").events(api).concat().replace(end, pause));
        let cloud = MockCloud::answering([paused.clone(), Answer::text("two."), paused]);
        let runner = Runner::start(RunConfig::new(agent([]), cloud.model(api))).await.unwrap();
        assert_eq!(runner.ask("Count").await.unwrap(), "One, two.");
        assert_has(&cloud.received()[1].body, if api == "gemini" { "next" } else { "One, " });
        assert_has(runner.ask("For ever").await.unwrap_err(), "paused its turn 8 times");
    }
}
