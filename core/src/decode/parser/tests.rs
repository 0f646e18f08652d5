use alloc::{format, vec};

use serde_json::json;

use super::*;

const CALL: &str = "<tool_call>\n{\"name\": \"a.b\", \"arguments\": {\"n\": [1]}}\n</tool_call>";

#[derive(Debug, Default, PartialEq)]
struct Turn {
    reasoning: String,
    text: String,
    calls: Vec<(String, Value)>,
}

fn parse_chunks(chunks: &[&str], complete: bool) -> Turn {
    let (mut parser, mut pieces) = (TurnParser::new(true, false), Vec::new());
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

/// Parses `text`, and checks that no cut changes the result.
fn parse(text: &str, complete: bool) -> Turn {
    let whole = parse_chunks(&[text], complete);
    for (cut, _) in text.char_indices() {
        assert_eq!(parse_chunks(&[&text[..cut], &text[cut..]], complete), whole, "cut at {cut}");
    }
    assert_eq!(parse_chunks(&text.split_inclusive(|_| true).collect::<Vec<_>>(), complete), whole);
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
            assert_eq!(parse_chunks(&[&text[..cut]], true), Turn::default(), "{}", &text[..cut]);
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
