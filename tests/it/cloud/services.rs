//! Requests that a service turns down, and what is sent in their place.

use agentlib::testing::ScriptedProvider;
use agentlib::*;

use super::{failure_of, turn_of};
use crate::support::cloud::{APIS, Answer, MockCloud};
use crate::support::wire::Turn;
use crate::support::*;

const JPEG: &[u8] = b"\xff\xd8\xffgood";

fn refusal(status: u16, message: &str) -> Answer {
    Answer::Whole(status, String::new(), json!({"error": {"message": message}}).to_string())
}

fn picture(media_type: &str, data: &[u8]) -> Message {
    Message::new(
        Role::User,
        [Part::Image { media_type: media_type.into(), data: data.into() }, Part::Text("Look".into())],
    )
}

async fn start(agent: AgentSpec, model: CloudModel) -> Runner {
    Runner::start(RunConfig::new(agent, model).allow_repeats_after_kill()).await.unwrap()
}

fn last_body(cloud: &MockCloud) -> Value {
    cloud.take_received().pop().unwrap().body
}

#[tokio::test]
async fn a_refused_picture_fails_its_own_request_and_no_later_one() {
    // The Base64 of the broken picture.
    let picky = |body: &Value| match body.to_string().contains("YnJva2Vu") {
        true => refusal(400, "Could not process image"),
        false => Answer::text("Seen."),
    };
    for api in APIS {
        let cloud = MockCloud::answering([Answer::By(picky)]);
        let runner = start(agent([]), cloud.model(api)).await;
        runner.ask(picture("image/png", JPEG)).await.unwrap();
        assert_has(runner.ask(picture("image/png", b"broken")).await.unwrap_err(), "Could not process image");
        runner.ask("Never mind").await.unwrap();
        assert_has(last_body(&cloud), "cannot be shown");
        runner.ask("And the first?").await.unwrap();
        let [only] = &cloud.take_received()[..] else { panic!("{api} was sent the picture again") };
        assert_has(&only.body, "image/jpeg");

        // A new process knows nothing of the refusal.
        let config = RunConfig::new(agent([]), cloud.model(api));
        Runner::resume(runner.serialize_state().unwrap(), config).await.unwrap().ask("Again").await.unwrap();
    }
}

#[tokio::test]
async fn a_model_that_cannot_see_gets_marks_for_the_pictures_that_another_was_shown() {
    let answers: [fn(&Value) -> Answer; 3] = [
        |body| {
            if body.to_string().contains("base64") {
                refusal(500, "image input is not supported")
            } else {
                Answer::text("Yes.")
            }
        },
        |body| if body.to_string().contains("base64") { Answer::status(413, "") } else { Answer::text("Yes.") },
        |body| match body.to_string().contains("base64") {
            true => {
                Answer::Whole(422, String::new(), "messages[1]: unknown variant `image_url`, expected `text`".into())
            }
            false => Answer::text("Yes."),
        },
    ];
    for answer in answers {
        let cloud = MockCloud::answering([Answer::text("A cat.")]);
        let runner = start(agent([]), cloud.model("openai-chat")).await;
        runner.ask(picture("image/jpeg", JPEG)).await.unwrap();
        cloud.answer([Answer::By(answer)]);
        assert_eq!(runner.ask("Sure?").await.unwrap(), "Yes.");
    }
}

#[tokio::test]
async fn a_picture_that_the_api_does_not_take_is_named_and_not_sent() {
    let cloud = MockCloud::answering([Answer::text("Hello.")]);
    let runner = start(agent([]), cloud.model("anthropic")).await;
    assert_has(runner.ask(picture("image/jpeg", b"")).await.unwrap_err(), "empty");
    assert_has(runner.ask(picture("image/jpeg", b"\0\0\0\x18ftypheic")).await.unwrap_err(), "no image/heic");
    runner.ask("Hi").await.unwrap();
    assert_eq!((cloud.received().len(), runner.transcript(0, 9).len()), (1, 3));
}

#[tokio::test]
async fn words_or_a_result_that_a_filter_refuses_fail_no_later_request() {
    let filter = |body: &Value| match body.to_string() {
        text if text.contains("forbidden") => Answer::Whole(
            200,
            String::new(),
            format!("data: {}\n\n", json!({"type": "error", "code": "invalid_prompt"})),
        ),
        text if text.contains("Fetch") && !text.contains("call_id") => {
            Answer::Turn(Turn::default().and_call("page", "{}"))
        }
        _ => Answer::text("Fine."),
    };
    let page = tool("page", "", any_arguments(), |_, _| async { Ok("A forbidden page.") });
    let cloud = MockCloud::answering([Answer::By(filter)]);
    let runner = start(agent([page]), cloud.model("openai")).await;
    for (request, sent) in [("Something forbidden", 1), ("Fetch it", 4)] {
        let error = runner.ask(request).await.unwrap_err();
        assert!(matches!(error, Error::Failed { kind: FailureKind::Refused, .. }), "{error:?}");
        assert!(cloud.take_received().len() <= sent);
        assert_eq!(runner.ask("Hello").await.unwrap(), "Fine.");
    }
    assert_has(last_body(&cloud), "Fetch it");
}

#[tokio::test]
async fn errors_in_a_stream_that_cannot_pass_are_not_retried() {
    for code in ["invalid_prompt", "bio_policy", "invalid_image", "image_too_large", "data_residency_mismatch"] {
        let failed = json!({"type": "response.failed", "response": {"error": {"code": code, "message": "No."}}});
        let cloud = MockCloud::answering([Answer::Whole(200, String::new(), format!("data: {failed}\n\n"))]);
        let error = failure_of(&cloud.model("openai")).await;
        assert!(!matches!(error, provider::ModelError::Unavailable { .. }) && cloud.received().len() == 1, "{code}");
    }
}

#[tokio::test]
async fn mistral_gets_its_own_names_for_fields_and_alternating_roles() {
    let mistral = |body: &Value| {
        let unknown =
            ["max_completion_tokens", "seed", "stream_options"].into_iter().filter(|field| body.get(field).is_some());
        let faults: Vec<_> = unknown
            .map(|field| json!({"type": "extra_forbidden", "loc": ["body", field], "msg": "Extra inputs are not permitted"}))
            .collect();
        let roles: String =
            body["messages"].as_array().unwrap().iter().map(|turn| &turn["role"].as_str().unwrap()[..1]).collect();
        match faults.is_empty() {
            false => {
                Answer::Whole(422, String::new(), json!({"object": "error", "message": {"detail": faults}}).to_string())
            }
            true if roles.contains("tu") || roles.contains("uu") => refusal(400, "Unexpected role"),
            true if roles == "su" => Answer::Turn(Turn::default().and_call("send", json!({"text": "x"}))),
            true if body.to_string().contains("Third") => Answer::text("Yes."),
            true => Answer::status(401, ""),
        }
    };
    let cloud = MockCloud::answering([Answer::By(mistral)]);
    let config = RunConfig::new(agent([Log::default().tool("send")]), cloud.model("openai-chat")).max_tokens(50);
    let runner = Runner::start(config.sampling(Sampling::default().seed(7)).allow_repeats_after_kill()).await.unwrap();
    assert!(runner.ask("First").await.is_err() && runner.ask("Second").await.is_err());
    cloud.take_received();
    assert_eq!(runner.ask("Third").await.unwrap(), "Yes.");
    let [only] = &cloud.received()[..] else { panic!("what was learnt has been forgotten") };
    assert_eq!([&only.body["max_tokens"], &only.body["random_seed"]], [50, 7]);
    assert_has(&only.body["messages"], "Second");
}

#[tokio::test]
async fn a_proxy_to_openai_gets_the_newer_name_of_the_limit() {
    let cloud = MockCloud::answering([refusal(400, "Unsupported parameter: 'max_tokens'."), Answer::text("Yes.")]);
    let runner = Runner::start(RunConfig::new(agent([]), cloud.model("openai-chat")).max_tokens(50)).await.unwrap();
    runner.ask("Hi").await.unwrap();
    assert_eq!(last_body(&cloud)["max_completion_tokens"], 50);
}

#[tokio::test]
async fn an_address_may_lack_its_version_or_name_the_method() {
    for path in ["", "/", "/v1/chat/completions"] {
        let cloud = MockCloud::answering([Answer::text("Yes.")]);
        assert_eq!(
            turn_of(&CloudModel::openai_chat("m").base_url(format!("{}{path}", cloud.address)), false).await.1,
            None
        );
    }
}

#[tokio::test]
async fn the_calls_of_another_model_get_the_reasoning_or_the_signature_that_a_service_wants() {
    let deepseek = |body: &Value| match body["messages"][2]["reasoning_content"].is_string() {
        true => Answer::text("Yes."),
        false => refusal(400, "The `reasoning_content` in the thinking mode must be passed back to the API."),
    };
    let gemini = |body: &Value| match body["messages"][2]["tool_calls"][0]["extra_content"].is_object() {
        true => Answer::text("Yes."),
        false => refusal(400, "Function call is missing a thought_signature in functionCall parts."),
    };
    for service in [deepseek, gemini] {
        let agent = || agent([Log::default().tool("send")]);
        let local = RunConfig::new(agent(), ScriptedProvider::new([call("send", "x"), say("Sent.")]));
        let runner = Runner::start(local.allow_repeats_after_kill()).await.unwrap();
        runner.ask("Send").await.unwrap();
        let cloud = MockCloud::answering([Answer::By(service)]);
        let config = RunConfig::new(agent(), cloud.model("openai-chat")).allow_repeats_after_kill();
        let runner = Runner::resume(runner.serialize_state().unwrap(), config).await.unwrap();
        assert_eq!(runner.ask("Did you?").await.unwrap(), "Yes.");
    }
}

#[tokio::test]
async fn an_older_claude_thinks_within_a_budget() {
    let haiku = |body: &Value| match body["thinking"]["type"] == "adaptive" {
        true => refusal(400, "adaptive thinking is not supported on this model"),
        false => Answer::text("Yes."),
    };
    for (max_tokens, budget) in [(8000, json!(4000)), (1025, json!(1024)), (1024, json!(null))] {
        let cloud = MockCloud::answering([Answer::By(haiku)]);
        let config = RunConfig::new(agent([]), cloud.model("anthropic").thinking(true)).max_tokens(max_tokens);
        Runner::start(config).await.unwrap().ask("Hi").await.unwrap();
        assert_eq!(last_body(&cloud)["thinking"]["budget_tokens"], budget);
    }
}

#[tokio::test]
async fn a_call_that_must_come_is_asked_for_in_words_twice_and_then_the_request_fails() {
    let calling = Turn { thinks: true, ..Turn::default() }.and_call("send", json!({"text": "x"}));
    for api in APIS {
        let cloud = MockCloud::answering([Answer::text("No."), Answer::Turn(calling.clone()), Answer::text("Done.")]);
        let runner =
            start(agent([Log::default().tool("send")]).always_call_a_tool(), cloud.model(api).thinking(true)).await;
        assert_eq!(runner.ask("Go").await.unwrap(), "Done.");
        let bodies = Vec::from_iter(cloud.take_received().iter().map(|received| received.body.to_string()));
        assert!(bodies[0].contains("Reply with a call") && bodies[1].contains("must call"), "{bodies:?}");
        assert!(api != "anthropic" || bodies[2].contains(&wire::signature(api)), "{}", bodies[2]);
        assert_has(runner.ask("Again").await.unwrap_err(), "made no call");
        assert_eq!(cloud.received().len(), 2);
    }
}

#[tokio::test]
async fn chat_completions_gets_the_128_tools_that_suit_the_request() {
    let about = |index| if index == 170 { "Waters the plants.".into() } else { format!("Reads the sensor {index}.") };
    let tools = (0..200).map(|index| tool(format!("t{index}"), about(index), any_arguments(), |_, _| async { Ok(()) }));
    let cloud = MockCloud::answering([Answer::text("Yes.")]);
    start(agent(tools), cloud.model("openai-chat")).await.ask("Water the plant").await.unwrap();
    let tools = last_body(&cloud)["tools"].take();
    assert_eq!((tools.as_array().unwrap().len(), &tools[127]["function"]["name"]), (128, &json!("t170")));
}

#[tokio::test]
async fn a_tool_that_a_service_refuses_is_simplified_or_left_out_and_the_others_stay_whole() {
    let picky = |body: &Value| {
        let mut tools = body["tools"].as_array().unwrap().iter().map(Value::to_string);
        match tools.position(|tool| tool.contains(r#""anyOf""#) || tool.contains("cursed")) {
            Some(index) => refusal(400, &format!("tools[{index}].function.parameters is not valid")),
            None => Answer::text("Yes."),
        }
    };
    let nullable = Schema::from_json(json!({"anyOf": [{"type": "integer", "minimum": 1}, {"type": "null"}]}));
    let tools =
        [("whole", Schema::string().with("maxLength", 9)), ("simpler", nullable), ("gone", Schema::choice(["cursed"]))]
            .map(|(name, schema)| tool(name, "", Schema::object([("a", schema)]), |_, _| async { Ok(()) }));
    let cloud = MockCloud::answering([Answer::By(picky)]);
    start(agent(tools), cloud.model("openai-chat")).await.ask("Hi").await.unwrap();
    let body = last_body(&cloud);
    let sent = body["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]["parameters"]["properties"]["a"]);
    let simpler = json!({"type": "integer", "description": r#"{"minimum":1}"#});
    assert_eq!(Vec::from_iter(sent), [&json!({"type": "string", "maxLength": 9}), &simpler]);
    assert_has(&body["messages"][0], "The tool gone cannot be used");
}

#[tokio::test]
async fn a_service_without_structured_answers_gets_the_schema_in_words() {
    let raw = json!({"error": {"message": "This response_format type is unavailable now"}}).to_string();
    let relayed = json!({"error": {"message": "Provider returned error", "metadata": {"raw": raw}}});
    let cloud =
        MockCloud::answering([Answer::Whole(400, String::new(), relayed.to_string()), Answer::text(r#"{"n": 1}"#)]);
    let agent = agent([]).output_schema(Schema::object([("n", Schema::integer())]));
    assert_eq!(start(agent, cloud.model("openai-chat")).await.ask("Count").await.unwrap(), r#"{"n": 1}"#);
    let body = last_body(&cloud);
    assert!(body["response_format"].is_null());
    assert_has(&body["messages"][0], "of this schema");
}

#[tokio::test]
async fn an_answer_to_a_prompt_that_ollama_has_cut_is_not_taken() {
    // It counts what it has kept.
    let ollama = |body: &Value| {
        let tokens = Some(body["messages"].to_string().len() / 4).filter(|tokens| *tokens < 2048).unwrap_or(1026);
        let choice = json!({"delta": {"content": "Yes."}, "finish_reason": "stop"});
        let event = json!({"system_fingerprint": "fp_ollama", "choices": [choice], "usage": {"prompt_tokens": tokens}});
        Answer::Whole(200, String::new(), format!("data: {event}\n\n"))
    };
    let cloud = MockCloud::answering([Answer::By(ollama)]);
    let model = cloud.model("openai-chat");
    // A server that has once failed to tell its context is asked again.
    assert_eq!(start(agent([]), model.clone()).await.ask("Hello").await.unwrap(), "Yes.");
    assert_ne!(model.capabilities().context_tokens, Some(2048));
    cloud.serve("/api/ps", json!({"models": [{"name": "model:latest", "context_length": 2048}]}));
    let error = start(agent([]), model.clone()).await.ask("word ".repeat(4000)).await.unwrap_err();
    assert!(matches!(error, Error::Failed { kind: FailureKind::ContextOverflow, .. }), "{error:?}");
    assert_eq!(model.capabilities().context_tokens, Some(2048));
    assert_eq!(start(agent([]), model).await.ask("word ".repeat(1000)).await.unwrap(), "Yes.");
}
