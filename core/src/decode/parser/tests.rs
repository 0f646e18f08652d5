use alloc::{format, vec};

use serde_json::json;

use super::*;
use crate::decode::{CALL_CLOSE, CALL_OPEN};
use crate::tool::Schema;

const CALL: &str = "<tool_call>\n{\"name\": \"a.b\", \"arguments\": {\"n\": [1]}}\n</tool_call>";

#[derive(Debug, Default, PartialEq)]
struct Turn {
    reasoning: String,
    text: String,
    calls: Vec<(String, Value)>,
}

fn parse_chunks(dialect: Dialect, chunks: &[&str], complete: bool) -> Turn {
    let schema = Schema::object([("n", Schema::array(Schema::integer())), ("s", Schema::string().optional())]);
    let (mut parser, mut pieces) =
        (TurnParser::of(dialect, [ToolSpec::new("a.b", "", schema)].into(), false), Vec::new());
    chunks.iter().for_each(|chunk| parser.push(chunk, &mut pieces));
    parser.finish(complete, &mut pieces);
    let mut turn = Turn::default();
    for piece in pieces {
        match piece {
            Piece::Text(text) => turn.text += &text,
            Piece::Reasoning(text) => turn.reasoning += &text,
            Piece::Call(name, arguments) => turn.calls.push((name, arguments)),
        }
    }
    turn
}

fn parse(text: &str, complete: bool) -> Turn {
    parse_as(Dialect::Generic, text, complete)
}

/// Parses `text`, and checks that no cut changes the result.
fn parse_as(dialect: Dialect, text: &str, complete: bool) -> Turn {
    let whole = parse_chunks(dialect, &[text], complete);
    for (cut, _) in text.char_indices() {
        assert_eq!(parse_chunks(dialect, &[&text[..cut], &text[cut..]], complete), whole, "cut at {cut}");
    }
    assert_eq!(parse_chunks(dialect, &text.split_inclusive(|_| true).collect::<Vec<_>>(), complete), whole);
    whole
}

fn turn(reasoning: &str, text: &str, calls: usize) -> Turn {
    Turn { reasoning: reasoning.into(), text: text.into(), calls: vec![("a.b".into(), json!({"n": [1]})); calls] }
}

fn random_value(random: &mut fastrand::Rng, depth: u32) -> Value {
    let words = ["}", "{\"", "\\", "</tool_call>", "<tool_call>", "</think>", "日本🦀", "\n", "`", " "];
    let text =
        |random: &mut fastrand::Rng| (0..random.u8(..4)).map(|_| random.choice(words).unwrap()).collect::<String>();
    match random.u8(..if depth == 0 { 4 } else { 6 }) {
        0 => json!(random.i64(..)),
        1 => json!(random.f64() * 1e6),
        2 => random.choice([json!(null), json!(true)]).unwrap(),
        3 => json!(text(random)),
        4 => (0..random.u8(..4)).map(|_| random_value(random, depth - 1)).collect(),
        _ => Value::Object((0..random.u8(..4)).map(|_| (text(random), random_value(random, depth - 1))).collect()),
    }
}

#[test]
fn random_nested_arguments_round_trip_and_a_partial_call_never_runs() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..150 {
        let arguments = json!({"value": random_value(&mut random, 3)});
        let gap = random.choice(["", "\n"]).unwrap();
        let text = format!("{CALL_OPEN}{gap}{}{gap}{CALL_CLOSE}", json!({"name": "t", "arguments": arguments}));
        assert_eq!(parse(&text, true), Turn { calls: vec![("t".into(), arguments)], ..Turn::default() });
        for (cut, _) in text.char_indices().skip(CALL_OPEN.len()) {
            assert_eq!(parse_chunks(Dialect::Generic, &[&text[..cut]], true), Turn::default(), "{}", &text[..cut]);
        }
    }
}

#[test]
fn thinking_text_and_calls_are_told_apart() {
    assert_eq!(
        parse(&format!("<think>\nhm\n</think>\n\nOne moment.\n{CALL}\n{CALL}\n"), true),
        turn("hm", "One moment.", 2)
    );
    assert_eq!(parse("a < b, <tool and <think> stay", true), turn("", "a < b, <tool and <think> stay", 0));
    assert_eq!(parse("<thi", true), turn("", "<thi", 0));
}

#[test]
fn a_call_that_ends_an_unclosed_think_block_runs() {
    assert_eq!(parse(&format!("<think>I will call it.\n{CALL}\n{CALL}"), true), turn("I will call it.", "", 2));
    assert_eq!(parse(&format!("<think>Use <tool_call> tags.\n{CALL}"), true), turn("Use <tool_call> tags.", "", 1));
}

#[test]
fn a_call_that_is_only_thought_about_does_not_run() {
    let thought = format!("I could say {CALL}");
    assert_eq!(parse(&format!("<think>{thought}</think>No."), true), turn(&thought, "No.", 0));
    assert_eq!(parse(&format!("<think>{thought} but no"), true), turn(&format!("{thought} but no"), "", 0));
    assert_eq!(parse(&format!("<think>{thought}"), false), turn(&thought, "", 0));
}

#[test]
fn a_quoted_call_is_text() {
    for text in [
        format!("Write `{CALL}`."),
        format!("So:\n```xml\n{CALL}\n```"),
        format!("\"{CALL}\""),
        "The <tool_call> tag.".into(),
    ] {
        assert_eq!(parse(&text, true), turn("", &text, 0));
    }
    assert_eq!(parse(&format!("```\ncode\n```\n{CALL}"), true), turn("", "```\ncode\n```", 1));
    assert_eq!(parse(&format!("It`s time.\n{CALL}"), true), turn("", "It`s time.", 1));
}

#[test]
fn an_agent_without_tools_gets_no_calls() {
    let (mut parser, mut pieces) = (TurnParser::new(false, false), Vec::new());
    parser.push(CALL, &mut pieces);
    assert_eq!(pieces, [Piece::Text(CALL.into())]);
}

const TAGGED: [(Dialect, &str); 3] = [
    (Dialect::Xml, "<tool_call>\n<function=a.b>\n<parameter=n>\n[1]\n</parameter>\n</function>\n</tool_call>"),
    (Dialect::Gemma, "<|tool_call>call:a.b{n:[1]}<tool_call|>"),
    (Dialect::Python, "<|tool_call_start|>[a.b(n=[1])]<|tool_call_end|>"),
];

#[test]
fn every_tagged_dialect_tells_calls_from_thoughts_and_quotations() {
    for (dialect, call) in TAGGED {
        let ([open, close], parse) = (dialect.think_tags(), |text: &str| parse_as(dialect, text, true));
        let open = [open, dialect.think_label()].concat();
        assert_eq!(parse(&format!("{open}\nhm{close}Say \"hi\"{call}{call}")), turn("hm", "Say \"hi\"", 2));
        assert_eq!(parse(&format!("{open}hm {call}\n{call}")), turn("hm", "", 2));
        assert_eq!(parse(&format!("{open}{call}{close}No.")), turn(call, "No.", 0));
        for text in [format!("`{call}`"), format!("As in \"{call}\""), call.replace("[1]", "[1").replace("=n>", "=n")] {
            assert_eq!(parse(&text), turn("", &text, 0));
        }
    }
}

#[test]
fn gemma_may_think_twice_and_close_a_block_that_is_not_open() {
    let text = "<|channel>thought\na<channel|>One.<|channel>thought\nb<channel|> Two.<channel|>";
    assert_eq!(parse_as(Dialect::Gemma, text, true), turn("a\nb", "One. Two.", 0));
}

#[test]
fn strings_come_as_models_write_them() {
    let xml = |text| TAGGED[0].1.replace("=n>\n[1]", &format!("=s>\n{text}"));
    let python = |text| TAGGED[2].1.replace("n=[1]", &format!("s = {text},"));
    for (dialect, call, string) in [
        (Dialect::Xml, xml("123"), "123"),
        (Dialect::Xml, xml(" \"a\"\n"), " \"a\"\n"),
        (Dialect::Python, python("'don't'"), "don't"),
        (Dialect::Python, python(r#""\ud83e\udd80\x41\d'""#), r"🦀A\d'"),
    ] {
        assert_eq!(parse_as(dialect, &call, true).calls, [("a.b".into(), json!({"s": string}))], "{call}");
    }
}

#[test]
fn bare_json_is_a_call_only_if_it_is_the_start_of_the_turn_and_names_a_tool() {
    let call = r#"{"name": "a.b", "parameters": {"n": [1]}}"#;
    for text in [call, "\n{\n \"type\": \"function\", \"function\":\"a.b\", \"arguments\" : {\"n\": [1]}\n}"] {
        assert_eq!(parse_as(Dialect::BareJson, text, true), turn("", "", 1));
    }
    let others = [("a.b", "a.bc"), ("parameters", "age"), ("}}", "}, \"more\": 1}"), ("{\"name", "Use {\"name")];
    for text in others.map(|(from, to)| call.replace(from, to)).iter().map(String::as_str).chain(["{", "[1]"]) {
        assert_eq!(parse_as(Dialect::BareJson, text, true), turn("", text, 0));
    }
}

/// Quadratic work would take hours, and unbounded recursion would overflow the stack.
#[test]
fn huge_and_deeply_nested_turns_are_read_in_linear_time() {
    for (dialect, call) in TAGGED.into_iter().chain([(Dialect::Generic, CALL)]) {
        let (deep, [think, _]) = (call.replace("[1]", &"[".repeat(1 << 19)), dialect.think_tags());
        let begun = call[..call.len() / 2].repeat(1 << 14);
        for text in [format!("{think}{deep}."), format!("{think}{begun}"), " ".repeat(1 << 19) + &begun, deep] {
            let by_character = parse_chunks(dialect, &text.split_inclusive(|_| true).collect::<Vec<_>>(), true);
            assert!(by_character == parse_chunks(dialect, &[&text], true));
            assert!(by_character.calls.iter().all(|(_, arguments)| arguments["n"].is_string()));
        }
    }
}
