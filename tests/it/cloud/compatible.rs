//! Streams as servers that copy Chat Completions really send them.

use agentlib::*;

use crate::support::cloud::{Answer, MockCloud};
use crate::support::*;

fn stream(deltas: &[Value], ending: &[Value]) -> Answer {
    let events = deltas.iter().map(|delta| json!({"choices": [{"delta": delta}]})).chain(ending.iter().cloned());
    let line = |event: Value| format!("data: {}\n\n", event.as_str().map_or(event.to_string(), String::from));
    Answer::Whole(200, String::new(), events.map(line).collect())
}

fn finished(deltas: &[Value]) -> Answer {
    stream(deltas, &[json!({"choices": [{"finish_reason": "stop"}]}), json!("[DONE]")])
}

fn piece(index: Option<u8>, id: &str, name: &str, arguments: impl Into<Value>) -> Value {
    json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments.into()}}]})
}

/// The answer, the calls that ran, and the server.
async fn exchange(first: Answer) -> (Result<String, Error>, Vec<String>, MockCloud) {
    exchange_on("openai-chat", first).await
}

async fn exchange_on(api: &str, first: Answer) -> (Result<String, Error>, Vec<String>, MockCloud) {
    let (log, cloud) = (Log::default(), MockCloud::answering([first, Answer::text("Done.")]));
    let tools = ["pay", "ring"].map(|name| {
        let log = log.clone();
        let logging = tool(name, "", any_arguments(), move |arguments, _| {
            log.push(format!("{name} {arguments}"));
            std::future::ready(Ok("done"))
        });
        logging.idempotent(true)
    });
    let runner = Runner::start(RunConfig::new(agent(tools), cloud.model(api).retries(0))).await.unwrap();
    (runner.ask("Go").await, log.all(), cloud)
}

#[tokio::test]
async fn a_call_runs_on_its_whole_arguments_however_they_come_or_not_at_all() {
    const FIRST: Option<u8> = Some(0);
    let (whole, paid, other) = (r#"{"sum":7}"#, r#"pay {"sum":7}"#, r#"{"sum":9}"#);
    let cases: Vec<(Vec<Value>, Vec<&str>)> = vec![
        (vec![piece(FIRST, "a", "pay", json!({"sum": 7}))], vec![paid]),
        (vec![piece(FIRST, "a", "pay", json!(whole).to_string())], vec![paid]),
        (vec![piece(FIRST, "a", "pay", "{}"), piece(FIRST, "", "", whole)], vec![paid]),
        (vec![piece(FIRST, "a", "pay", json!({})), piece(FIRST, "a", "pay", whole)], vec![paid]),
        (vec![piece(FIRST, "a", "pay", whole), piece(FIRST, "", "", whole)], vec![paid]),
        (vec![piece(FIRST, "a", "pay", whole), piece(FIRST, "a", "pay", "")], vec![paid]),
        (vec![piece(FIRST, "a", "pay", whole), piece(FIRST, "a", "pay", whole)], vec![paid]),
        (
            vec![piece(FIRST, "a", "pay", "{\"s"), piece(FIRST, "", "", "{\"sum\":"), piece(FIRST, "", "", whole)],
            vec![paid],
        ),
        (
            vec![piece(FIRST, "a", "pay", ""), piece(FIRST, "b", "", "{\"sum\""), piece(FIRST, "c", "pay", ":7}")],
            vec![paid],
        ),
        (vec![piece(FIRST, "a", "p", ""), piece(FIRST, "", "ay", whole)], vec![paid]),
        (vec![piece(FIRST, "a", "pay", "{\"sum\""), piece(Some(1), "", "", ":7}")], vec![paid]),
        (
            vec![piece(FIRST, "a", "pay", "{\"a\":"), piece(FIRST, "", "", "{\"a\":1}"), piece(FIRST, "", "", "}")],
            vec![r#"pay {"a":{"a":1}}"#],
        ),
        (vec![piece(None, "", "ring", ""), piece(None, "", "pay", whole)], vec!["ring {}", paid]),
        (
            vec![piece(None, "", "pay", whole), piece(None, "", "pay", ""), piece(None, "", "", other)],
            vec![paid, r#"pay {"sum":9}"#],
        ),
        (
            vec![piece(None, "a", "pay", "{\"sum\""), piece(None, "b", "ring", "{}"), piece(None, "a", "", ":7}")],
            vec![paid, "ring {}"],
        ),
        (vec![json!({"function_call": {"name": "pay"}}), json!({"function_call": {"arguments": whole}})], vec![paid]),
        (vec![json!({"tool_calls": [{"function": {"name": "pay", "parameters": {"sum": 7}}}]})], vec![paid]),
        (vec![piece(FIRST, "a", "ring", "null")], vec!["ring {}"]),
        (vec![piece(FIRST, "a", "pay", whole), piece(FIRST, "", "", other)], vec![]),
        (vec![piece(FIRST, "a", "pay", json!([7]))], vec![]),
        (vec![piece(FIRST, "a", "pay", "{\"sum\":")], vec![]),
    ];
    for (deltas, expected) in cases {
        let (answer, ran, _) = exchange(finished(&deltas)).await;
        assert_eq!(
            (answer.unwrap(), Vec::from_iter(ran.iter().map(String::as_str))),
            ("Done.".into(), expected),
            "{deltas:?}"
        );
    }
}

#[tokio::test]
async fn the_answer_is_all_of_the_text_and_none_of_the_thinking() {
    let text = |text: &str| json!({"content": text});
    let parts =
        json!({"content": [{"type": "thinking", "thinking": [{"text": "Hm."}]}, {"type": "text", "text": "No "}]});
    for (deltas, expected) in [
        (vec![parts, text("trains run.")], "No trains run."),
        (
            "\n<think>Hm <b>.</think>\n\nNo trains.".chars().map(|letter| text(&letter.to_string())).collect(),
            "No trains.",
        ),
        (vec![text("[THI"), text("NK]Hm.[/THINK]No.")], "No."),
        (vec![text("Hm, so.\n</th"), text("ink>\n\nNo.")], "No."),
        (vec![json!({"content": "No.", "function_call": {"name": "", "arguments": null}, "tool_calls": [{}]})], "No."),
        (vec![text("Write <think> first.")], "Write <think> first."),
        (vec![text("<th")], "<th"),
    ] {
        assert_eq!(exchange(finished(&deltas)).await.0.unwrap(), expected);
    }
    let unstreamed = json!({"choices": [{"message": {"content": "Whole."}, "finish_reason": "stop"}]});
    assert_eq!(exchange(Answer::Whole(200, String::new(), unstreamed.to_string())).await.0.unwrap(), "Whole.");
}

#[tokio::test]
async fn a_turn_needs_some_sign_from_the_server_that_it_is_over() {
    let (reason, done) = (json!({"choices": [{"finish_reason": "stop"}]}), json!("[DONE]"));
    let usage = json!({"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 2}});
    for (ending, is_over) in
        [(vec![reason], true), (vec![usage.clone(), done.clone()], true), (vec![done.clone()], false), (vec![], false)]
    {
        assert_eq!(exchange(stream(&[json!({"content": "Yes"})], &ending)).await.0.is_ok(), is_over, "{ending:?}");
    }
    let (answer, ran, _) = exchange(stream(&[piece(Some(0), "a", "pay", "")], &[usage, done])).await;
    assert!(answer.is_err() && ran.is_empty());
}

#[tokio::test]
async fn reasoning_and_signatures_go_back_as_they_came() {
    let detail = |text: &str, signature: &str| json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
    for arguments in ["{}", "{broken"] {
        let mut call = piece(Some(0), "theirs", "pay", arguments);
        call["tool_calls"][0]["extra_content"] = json!({"google": {"thought_signature": "c2ln"}});
        let thinking = [("Pay ", ""), ("now.", "seal")].map(
            |(text, signature)| json!({"reasoning_content": text, "reasoning_details": [detail(text, signature)]}),
        );
        let cloud = exchange(finished(&[&thinking[..], &[call]].concat())).await.2;
        let messages = &cloud.received()[1].body["messages"];
        let (turn, call) = (&messages[2], &messages[2]["tool_calls"][0]);
        assert_eq!(
            (&turn["reasoning_content"], &turn["reasoning_details"]),
            (&json!("Pay now."), &json!([detail("Pay now.", "seal")]))
        );
        assert_eq!(call["extra_content"]["google"]["thought_signature"], "c2ln");
        assert_eq!([&call["id"], &messages[3]["tool_call_id"]], ["theirs"; 2]);
    }

    let cloud = exchange(finished(&[piece(Some(0), "", "pay", "{}")])).await.2;
    let id = cloud.received()[1].body["messages"][3]["tool_call_id"].as_str().unwrap().to_owned();
    assert!(id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()), "Mistral refuses {id}");
}

#[tokio::test]
async fn thinking_inside_the_content_goes_back_with_the_calls() {
    let thought = |text: &str| json!({"type": "thinking", "thinking": [{"type": "text", "text": text}]});
    for (pieces, whole) in [
        ([json!([thought("Pay ")]), json!([thought("now.")])], json!([thought("Pay now.")])),
        ([json!("<think>Pay "), json!("now.</think>")], json!("<think>Pay now.</think>")),
    ] {
        let deltas = pieces.map(|content| json!({"content": content}));
        let cloud = exchange(finished(&[&deltas[..], &[piece(Some(0), "a", "pay", "{}")]].concat())).await.2;
        assert_eq!(cloud.received()[1].body["messages"][2]["content"], whole);
    }
}

#[tokio::test]
async fn the_other_apis_take_arguments_in_odd_forms_too() {
    let (sum, added) = (json!({"sum": 7}), json!({"type": "function_call", "call_id": "a", "name": "pay"}));
    let with = |arguments: Value| {
        Value::from_iter(added.as_object().unwrap().clone().into_iter().chain([("arguments".into(), arguments)]))
    };
    let item = |stage: &str, item: Value| json!({"type": format!("response.output_item.{stage}"), "item": item});
    let delta = json!({"type": "response.function_call_arguments.delta", "delta": sum.to_string()});
    let completed = |output: Value| json!({"type": "response.completed", "response": {"output": output}});
    let block = |input: Value| json!({"type": "content_block_start", "content_block": {"type": "tool_use", "name": "pay", "input": input}});
    let stop = json!({"type": "message_stop"});
    let part = json!({"functionCall": {"name": "pay", "args": sum.to_string()}});
    for (api, events) in [
        ("openai", vec![item("done", with(sum.clone())), completed(json!([]))]),
        (
            "openai",
            vec![item("added", added.clone()), delta.clone(), item("done", added.clone()), completed(json!([]))],
        ),
        ("openai", vec![item("added", added.clone()), delta, completed(json!(null))]),
        ("openai", vec![completed(json!([with(sum.to_string().into())]))]),
        ("anthropic", vec![block(sum.to_string().into()), stop.clone()]),
        (
            "anthropic",
            vec![block(json!({})), json!({"type": "content_block_delta", "delta": {"partial_json": sum}}), stop],
        ),
        ("gemini", vec![json!({"candidates": [{"content": {"parts": [part]}, "finishReason": "STOP"}]})]),
    ] {
        assert_eq!(exchange_on(api, stream(&[], &events)).await.1, [r#"pay {"sum":7}"#], "{events:?}");
    }
}
