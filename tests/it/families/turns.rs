//! Whole turns through `LocalModel`. A draft stands in for what a trained model would say.

use agentlib::provider::{Draft, ModelEvent};
use futures_util::StreamExt;

use super::*;
use crate::support::models::open;

#[derive(Debug, Default, PartialEq)]
struct Turn {
    draft: Draft,
    calls: Vec<Value>,
    stop: Option<Stop>,
}

impl Turn {
    fn tokens(&self) -> Vec<Token> {
        self.draft.progress.split(' ').skip(1).map(|word| word.split(':').next().unwrap().parse().unwrap()).collect()
    }

    fn add(&mut self, event: &ModelEvent) {
        match event {
            ModelEvent::Text(text) => self.draft.text += text,
            ModelEvent::Reasoning(text) => self.draft.reasoning += text,
            ModelEvent::Progress(text) => self.draft.progress += text,
            ModelEvent::Call { name, arguments } => self.calls.push(json!([name, arguments])),
            ModelEvent::Done(stop) => self.stop = Some(*stop),
            ModelEvent::Reset => panic!("the draft was refused: {self:?}"),
            _ => {}
        }
    }
}

async fn events(model: &LocalModel, request: &ModelRequest) -> Vec<ModelEvent> {
    model.stream(request.clone()).map(Result::unwrap).collect().await
}

async fn turn(model: &LocalModel, request: &ModelRequest) -> Turn {
    let mut turn = Turn { draft: request.draft.clone().unwrap_or_default(), ..Turn::default() };
    events(model, request).await.iter().for_each(|event| turn.add(event));
    turn
}

/// `request`, for a model that has begun its turn with `tokens` and has `room` for more tokens.
async fn begun(model: &LocalModel, request: &ModelRequest, tokens: &[Token], room: usize) -> ModelRequest {
    let mut request = request.clone();
    request.max_tokens = Some(1);
    let mut draft = Draft::default();
    draft.progress = turn(model, &request).await.draft.progress.split(' ').next().unwrap().into();
    draft.progress.extend(tokens.iter().map(|token| format!(" {token}")));
    (request.draft, request.max_tokens) = (Some(draft), Some((tokens.len() + room) as u32));
    request
}

/// The turn, which must come out the same when it is resumed after any token.
async fn resumable_turn(model: &LocalModel, request: &ModelRequest) -> Turn {
    let (whole, events) = (turn(model, request).await, events(model, request).await);
    let (mut resumed, mut part) = (request.clone(), Turn::default());
    part.draft = request.draft.clone().unwrap_or_default();
    for event in &events {
        part.add(event);
        if matches!(event, ModelEvent::Progress(_)) {
            resumed.draft = Some(part.draft.clone());
            assert_eq!(turn(model, &resumed).await, whole);
        }
    }
    whole
}

/// Each dialect on both engines, with its markers as either kind of token.
fn models(folder: &Path) -> impl Iterator<Item = (Family, LocalModel)> {
    let kinds = [(EngineKind::Llama, ADDED), (EngineKind::Candle, CONTROL)];
    kinds.into_iter().flat_map(move |(engine, marker_type)| {
        families(1).map(move |family| {
            let path = folder.join(format!("{}-{engine}.gguf", family.name));
            write_model(&path, &family.template, marker_type);
            let model = open(&path).engine(engine).thinking(true);
            (family, model)
        })
    })
}

/// With a tool whose arguments are all short, since random weights never end a string.
fn bounded_request() -> ModelRequest {
    let level = Schema::integer().with("minimum", 0).with("maximum", 99);
    let step = Schema::object([("room", Schema::string().with("maxLength", 8)), ("level", level.optional())]);
    let steps = Schema::array(step).with("minItems", 1).with("maxItems", 2);
    let schema = Schema::object([("code", Schema::choice(["123"])), ("steps", steps)]);
    let mut request = request(["Go".into()]);
    (request.tools, request.max_tokens) = ([ToolSpec::new("lights.set", "Sets them.", schema)].into(), Some(600));
    request
}

/// What the model says for the prompt's think block to be open, and for it to be closed.
fn think_tags(dialect: Dialect) -> [&'static str; 2] {
    match dialect {
        Dialect::ToolCallJson | Dialect::BareJson => ["<think>\n", "\n</think>\n\n"],
        Dialect::Gemma => ["<|channel>thought\n", "\n<channel|>"],
        Dialect::Python => ["", "</think>"],
        _ => ["", "\n</think>\n\n"],
    }
}

#[tokio::test]
async fn a_turn_that_must_call_or_has_a_schema_is_valid_and_resumes() {
    let folder = tempfile::tempdir().unwrap();
    for (Family { name, dialect, .. }, model) in models(folder.path()) {
        let mut request = bounded_request();
        request.must_call = true;
        for seed in 0..5 {
            request.sampling = Sampling::default().temperature(1.0).seed(seed);
            let turn = turn(&model, &request).await;
            assert!(
                !turn.calls.is_empty() && turn.draft.text.is_empty() && turn.draft.reasoning.is_empty(),
                "{turn:?}"
            );
            turn.calls.iter().for_each(|call| assert_valid(&request.tools, "lights.set", &call[1]));
            // The opening tag is forced, as the one token that the model knows it by.
            assert!(turn.tokens().starts_with(&tokenize(dialect.call_tags()[0])), "{name}");
        }
        let tally = model.take_tally();
        println!("{name}: {tally:?}");
        assert!(tally.forced >= 5 * 8, "{name}: {tally:?}");
        request.sampling = Sampling::default();
        assert!(!resumable_turn(&model, &request).await.calls.is_empty(), "{name}");

        let answer = json!({"name": "lights.set", "note": dialect.markers().collect::<String>()});
        (request.must_call, request.output_schema) = (false, Some(Schema::from_json(json!({"const": answer}))));
        let turn = turn(&model, &begun(&model, &request, &tokenize(r#"{"name": "lights.set", "note"#), 99).await).await;
        assert_eq!((serde_json::from_str(&turn.draft.text).ok(), turn.calls), (Some(answer), vec![]), "{name}");

        // Beside a schema for the answer, a call is still possible, and so is an answer that starts like one.
        let short = Schema::string().with("maxLength", 12);
        request.output_schema = Some(Schema::object([("name", short), ("age", Schema::boolean())]));
        let call = if dialect == Dialect::BareJson { r#"{"name": "lights.set", "par"# } else { dialect.call_tags()[0] };
        for (start, calls) in [(call, true), (r#"{"name": "lights.set", "age"#, false), (r#"{"name": "liga"#, false)] {
            let turn = self::turn(&model, &begun(&model, &request, &tokenize(start), 300).await).await;
            assert_eq!(
                (turn.calls.is_empty(), turn.draft.text.starts_with(start)),
                (!calls, !calls),
                "{name}: {turn:?}"
            );
        }
    }
}

#[tokio::test]
async fn thinking_and_parallel_calls_arrive_apart_and_the_turn_ends_where_the_family_ends_it() {
    let folder = tempfile::tempdir().unwrap();
    for (Family { name, dialect, .. }, model) in models(folder.path()) {
        let ([open, close], request) = (think_tags(dialect), request(["Go".into()]));
        let (before, thought, ends) = match dialect {
            Dialect::BareJson => (String::new(), "", ["", "<|eot_id|>"]),
            Dialect::Gemma => (format!("{open}Hm.{close}"), "Hm.", ["<|tool_response>", "<turn|>"]),
            _ => (format!("{open}Hm.{close}"), "Hm.", ["<|im_end|>"; 2]),
        };
        for rendered in &REFERENCE[name]["turns"].as_array().unwrap()[..12] {
            let text = calls_in(rendered, dialect);
            let tokens = [tokenize(&before), written(text, dialect), tokenize(ends[0])].concat();
            let Turn { draft, calls, stop } = turn(&model, &begun(&model, &request, &tokens, 9).await).await;
            assert_eq!((&*draft.reasoning, &*draft.text, stop), (thought, "", Some(Stop::EndTurn)), "{text}");
            assert_eq!(json!(calls), rendered["calls"]);
        }
        let answer = r#"{"name": "Ana", "parameters": {}}"#;
        let turn =
            turn(&model, &begun(&model, &request, &tokenize(&[&before, answer, ends[1]].concat()), 9).await).await;
        assert_eq!((&*turn.draft.text, turn.calls, turn.stop), (answer, vec![], Some(Stop::EndTurn)), "{name}");
    }
}

#[tokio::test]
async fn a_call_that_the_model_begins_by_itself_is_finished_within_the_grammar() {
    let folder = tempfile::tempdir().unwrap();
    for (Family { name, dialect, .. }, model) in models(folder.path()) {
        let text = match dialect {
            Dialect::BareJson => r#"<|python_tag|>{"type": "function", "name": "lights.set", "parameters":"#.into(),
            _ => [&think_tags(dialect).concat(), "I say \"yes\"", dialect.call_tags()[0]].concat(),
        };
        let request = begun(&model, &bounded_request(), &tokenize(&text), 300).await;
        let turn = turn(&model, &request).await;
        assert!(!turn.calls.is_empty(), "{name}: {turn:?}");
        turn.calls.iter().for_each(|call| assert_valid(&request.tools, "lights.set", &call[1]));
    }
}

#[tokio::test]
async fn thinking_is_closed_at_its_budget_or_at_once_and_the_answer_follows() {
    let folder = tempfile::tempdir().unwrap();
    for (Family { name, dialect, .. }, mut model) in models(folder.path()) {
        let [open, close] = think_tags(dialect);
        // Qwen's templates close the block by themselves when thinking is off.
        for budget in [7].into_iter().chain((dialect != Dialect::Xml && dialect != Dialect::ToolCallJson).then_some(0))
        {
            model = model.thinking_budget(budget as u32);
            let opening = tokenize(open.trim_end());
            let turn = resumable_turn(&model, &begun(&model, &request(["Go".into()]), &opening, 20).await).await;
            let (tokens, close) = (&turn.tokens()[opening.len()..], tokenize(close));
            let closed = tokens.windows(close.len()).position(|it| it == close).unwrap();
            let finished_a_character = spell(&tokens[..budget]).ends_with('\u{fffd}') && closed <= budget + 3;
            assert!(closed == budget || finished_a_character, "{name}: {turn:?}");
            assert_eq!(turn.draft.reasoning, spell(&tokens[..closed]).trim(), "{name}");
            assert!(!turn.draft.text.is_empty(), "{name}");
        }
    }
}

#[tokio::test]
async fn a_token_that_the_file_suppresses_is_never_sampled() {
    let (folder, mut request) = (tempfile::tempdir().unwrap(), request(["Go".into()]));
    (request.tools, request.max_tokens) = ([].into(), Some(4));
    let tokens_without = async |suppressed: Vec<i32>| {
        let (mut model, path) = (synthetic("{{ messages[0].content }}", ADDED), folder.path().join("model.gguf"));
        model.overrides.push(("tokenizer.ggml.suppress_tokens".into(), Metadata::I32s(suppressed)));
        model.write(Mix::All(TensorType::Q8_0), &path).unwrap();
        turn(&open(&path).engine(EngineKind::Candle), &request).await.tokens()
    };
    let usual = tokens_without(vec![-1]).await;
    assert_eq!(tokens_without(vec![i32::MAX]).await, usual);
    assert!(!tokens_without(vec![usual[0] as i32]).await.contains(&usual[0]));
}
