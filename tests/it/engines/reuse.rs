//! Whole turns of hybrid and sliding-window models: what they reuse, and that it changes nothing.

use agentlib::provider::{ModelEvent, ModelRequest};
use agentlib::{LocalModel, Message, ModelProvider, Part, Role, Schema};
use agentlib_inference::prompt::Prompter;
use futures_util::StreamExt;

use super::*;
use crate::support::models::{self, TOOL_TEMPLATE};
use crate::support::program::Program;

/// Logits have a spread of 1, and a token that is not the best is mostly 2 or more below it.
const NEAR_TIE: f32 = 0.02;
/// With its empty think block, which the template leaves out of past turns.
const GENERATION_PROMPT: &str = "<|im_start|>assistant\n<think>\n\n</think>\n\n";

fn with_template(mut shape: Synthetic, template: &str) -> Synthetic {
    shape.overrides.push(("tokenizer.chat_template".into(), Metadata::String(template.into())));
    shape
}

fn on_each_engine(shapes: Vec<Synthetic>) -> impl Iterator<Item = (Synthetic, EngineKind)> {
    shapes.into_iter().flat_map(|shape| models::ENGINES.map(|engine| (shape.clone(), engine)))
}

struct Chat {
    model: LocalModel,
    cold: Box<dyn Model>,
    prompter: Prompter,
    request: ModelRequest,
    _path: TempPath,
}

struct Answer {
    prompt: Vec<Token>,
    /// With those of the draft.
    tokens: Vec<Token>,
    progress: String,
    text: String,
    cached: usize,
}

impl Chat {
    fn new(shape: Synthetic, engine: EngineKind, template: &str) -> Self {
        println!("{} with a window of {} on {engine}", shape.architecture, shape.window);
        let path = written(&with_template(shape, template), FLOATS);
        let (cold, mut request) = (load(EngineKind::Llama, &path).unwrap(), ModelRequest::default());
        (request.instructions, request.max_tokens) = ("Be brief. ".repeat(10), Some(12));
        let prompter = Prompter::new(Some(template), cold.vocabulary(), false).unwrap();
        Self { model: models::open(&path).engine(engine), cold, prompter, request, _path: path }
    }

    fn push(&mut self, role: Role, text: &str) {
        Arc::make_mut(&mut self.request.messages).push(Message::new(role, [Part::Text(text.into())]));
    }

    fn count(&self, text: &str) -> usize {
        let mut tokens = Vec::new();
        self.cold.vocabulary().tokenize(text, true, &mut tokens).unwrap();
        tokens.len()
    }

    /// Runs a turn, or its first `events`, and checks that a cold engine would pick each of its tokens.
    async fn answer(&self, events: usize) -> Answer {
        let prompt = self.prompter.prompt(&self.request, 4096).unwrap().tokens;
        let progress = self.request.draft.clone().unwrap_or_default().progress;
        let mut answer = Answer { prompt, tokens: Vec::new(), progress, text: String::new(), cached: 0 };
        for event in self.model.stream(self.request.clone()).take(events).collect::<Vec<_>>().await {
            match event.unwrap() {
                ModelEvent::Progress(more) => answer.progress += &more,
                ModelEvent::Text(text) => answer.text += &text,
                ModelEvent::Usage(usage) => answer.cached = usage.cached_tokens as usize,
                _ => {}
            }
        }
        answer.tokens.extend(answer.progress.split(' ').skip(1).map(|token| token.parse::<Token>().unwrap()));
        let mut cold = self.cold.open(&EngineSettings::new(4096, 1)).unwrap();
        let mut logits = feed(&mut *cold, &answer.prompt);
        for token in answer.tokens.iter().filter(|_| self.request.output_schema.is_none()) {
            assert!(logits.iter().all(|logit| logit - logits[*token as usize] < NEAR_TIE), "after {}", answer.cached);
            logits = feed(&mut *cold, &[*token]);
        }
        answer
    }
}

fn long(turn: usize) -> String {
    format!("{turn}: {}", "Which way now? ".repeat(25))
}

#[tokio::test]
async fn a_template_that_rewrites_the_last_turn_costs_only_its_generation_prompt() {
    for (shape, engine) in on_each_engine(limited_rewinders()) {
        let (mut chat, mut last) = (Chat::new(shape, engine, TOOL_TEMPLATE), 0);
        for turn in 0..4 {
            chat.push(Role::User, &long(turn));
            let answer = chat.answer(usize::MAX).await;
            assert!(answer.cached >= last, "{} of {last}", answer.cached);
            last = answer.prompt.len() - chat.count(GENERATION_PROMPT);
            chat.push(Role::Assistant, &answer.text);
        }
    }
}

#[tokio::test]
async fn what_goes_with_the_last_user_message_alone_costs_nothing_of_the_history() {
    const EXAMPLE: &str = "<|im_start|>user\nFor example<|im_end|>\n<|im_start|>assistant\nJust so<|im_end|>\n";
    let before_last =
        format!("in messages %}}{{% if loop.last and message.role == 'user' %}}{{{{ {EXAMPLE:?} }}}}{{% endif %}}");
    let template = TOOL_TEMPLATE.replace("in messages %}", &before_last);
    for (shape, engine) in on_each_engine(limited_rewinders()) {
        let (mut chat, mut last) = (Chat::new(shape, engine, &template), 0);
        for turn in 0..4 {
            if turn == 2 {
                chat.model.prewarm(chat.request.clone()).await.unwrap();
            }
            chat.push(Role::User, &long(turn));
            let answer = chat.answer(usize::MAX).await;
            assert!(answer.cached >= last, "{} of {last}", answer.cached);
            last = answer.prompt.len()
                - chat.count(&format!("{EXAMPLE}<|im_start|>user\n{}<|im_end|>\n{GENERATION_PROMPT}", long(turn)));
            chat.push(Role::Assistant, &answer.text);
        }
        // Another conversation of the same agent.
        chat.request.messages = Arc::default();
        chat.push(Role::User, "Hello");
        assert!(chat.answer(usize::MAX).await.cached > chat.count(&chat.request.instructions));
    }
}

/// The next turn goes on from the stopped one as its draft, which needs the cache to its last token.
#[tokio::test]
async fn after_each_kind_of_stop_the_recorded_tokens_are_those_in_the_cache() {
    let plain = Synthetic { tied: false, ..small("qwen3") };
    for (shape, engine) in on_each_engine([limited_rewinders(), vec![plain]].concat()) {
        let mut chat = Chat::new(shape, engine, TOOL_TEMPLATE);
        chat.push(Role::User, &long(0));
        let (usual, whole) = (chat.request.clone(), chat.answer(usize::MAX).await);
        for stop in ["limit", "string", "cancel"] {
            chat.request = usual.clone();
            match stop {
                "limit" => chat.request.max_tokens = Some(5),
                "string" => chat.request.sampling.stop = vec![whole.text.chars().skip(4).take(3).collect()],
                _ => chat.request.max_tokens = Some(200),
            }
            let stopped = chat.answer(if stop == "cancel" { 9 } else { usize::MAX }).await;
            assert!(stopped.tokens.len() < whole.tokens.len(), "{stop}");
            chat.request = usual.clone();
            chat.request.draft.get_or_insert_default().progress = stopped.progress;
            let rest = chat.answer(usize::MAX).await;
            // An engine runs ahead of a reader that cancels, and a recurrent one cannot take that back.
            let lost = if stop == "cancel" { chat.count(GENERATION_PROMPT) } else { 0 };
            assert!(rest.cached + lost >= rest.prompt.len(), "{stop}: {} of {}", rest.cached, rest.prompt.len());
            assert_eq!(rest.tokens.len(), whole.tokens.len());
        }
        // A grammar ends a turn with tokens that were never computed.
        chat.request = usual.clone();
        chat.request.output_schema = Some(Schema::choice(["left", "right"]));
        assert!(["\"left\"", "\"right\""].contains(&&*chat.answer(usize::MAX).await.text));
        chat.request = usual;
        chat.answer(usize::MAX).await;
    }
}

#[tokio::test]
async fn drafts_are_made_and_taken_back_and_change_no_token() {
    let mut accepted = 0;
    for (shape, engine) in on_each_engine(limited_rewinders()) {
        let mut chat = Chat::new(shape, engine, TOOL_TEMPLATE);
        chat.request.max_tokens = Some(150);
        chat.push(Role::User, "Go on");
        let first = chat.answer(usize::MAX).await;
        chat.push(Role::Assistant, &first.text);
        chat.push(Role::User, "Go on");
        chat.answer(usize::MAX).await;
        let tally = chat.model.take_tally();
        assert!(tally.drafted > tally.accepted, "{tally:?}");
        accepted += tally.accepted;
    }
    assert!(accepted > 0);
}

#[test]
fn each_new_process_reports_what_it_reused() {
    for (shape, engine) in on_each_engine(limited_rewinders()) {
        let program = Program::new();
        with_template(shape, TOOL_TEMPLATE).write(FLOATS, &program.path("model.gguf")).unwrap();
        program.write("agent.toml", format!("instructions = {:?}", "Be brief. ".repeat(10)));
        let usage = |words: &str, prompt: &str| {
            let usage = &program
                .generate(&format!("{words} --json --max-tokens 4 --engine {engine}"), prompt)
                .last_event()["usage"];
            ["input_tokens", "cached_tokens"].map(|name| usage[name].as_u64().unwrap())
        };
        let [first, cached] = usage("run --run-id a --agent agent.toml --model model.gguf", &long(0));
        assert_eq!(cached, 0);
        let [second, cached] = usage("resume a", &long(1));
        assert!((first - 32..first).contains(&cached), "{cached} of {first}");
        let [_, cached] = usage("resume a", &long(2));
        assert!((second - 32..second).contains(&cached), "{cached} of {second}");
        let [_, cached] = usage("run --run-id b --agent agent.toml --model model.gguf", "Hello");
        assert!(cached > 64, "{cached}");
    }
}

#[test]
fn a_kill_in_mid_answer_changes_no_token_on_our_own_pass() {
    for shape in limited_rewinders() {
        let program = Program::new();
        with_template(shape, TOOL_TEMPLATE).write(FLOATS, &program.path("model.gguf")).unwrap();
        let flags = "--json --agent plain.toml --model model.gguf --engine candle --max-tokens 1500";
        let unbroken = program.generate(&format!("run {flags}"), &long(0)).last_event();
        let mut running = program.spawn(&format!("run {flags} --run-id killed"), &long(0));
        (0..5).for_each(|_| drop(running.next("text_delta").unwrap()));
        running.child.kill().unwrap();
        running.status();
        let resumed = program.generate("resume killed --json", "").last_event();
        assert!(resumed["text"] == unbroken["text"] && resumed["text"].is_string());
    }
}
