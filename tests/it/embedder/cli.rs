//! `agentlib embed`.

use super::*;
use crate::support::models::STARTER;
use crate::support::program::{Outcome, Program};

fn program() -> Program {
    let program = Program::new();
    install(program.models.path(), "minilm-l6", &ENGLISH);
    install(program.models.path(), "minilm-multilingual", &MULTILINGUAL);
    program
}

async fn expected(path: &Path, texts: &[&str]) -> Vec<Vec<f32>> {
    open(path).embed(texts).await.unwrap().into_iter().map(Embedding::into_vector).collect()
}

fn vectors(outcome: &Outcome) -> Vec<Vec<f32>> {
    assert_eq!(outcome.status, 0, "{outcome:?}");
    let vector = |line: Value| {
        assert_eq!(line.as_object().unwrap().len(), 1);
        serde_json::from_value(line["vector"].clone()).unwrap()
    };
    outcome.events().into_iter().map(vector).collect()
}

#[tokio::test]
async fn it_prints_a_vector_for_each_text_in_order() {
    let program = program();
    let outcome = program.run("embed --json --threads 1 milk -5", "Die Reifen brauchen Luft");
    assert_eq!(vectors(&outcome), expected(&MULTILINGUAL, &["milk", "-5", "Die Reifen brauchen Luft"]).await);
    assert_eq!(outcome.stderr, "");

    let long = "word ".repeat(300);
    let plain = program.succeed("embed --model minilm-l6 --threads 1 milk", &long);
    let numbers = plain.stdout.lines().map(|line| line.split(' ').map(|number| number.parse().unwrap()).collect());
    assert_eq!(numbers.collect::<Vec<Vec<f32>>>(), expected(&ENGLISH, &["milk", &long]).await);
    assert_eq!(plain.stderr, "note: text 2 is cut, since this embedder reads only 256 tokens\n");
}

#[tokio::test]
async fn standard_input_is_a_text_for_each_line_or_one_for_a_dash() {
    let program = program();
    let piped = |texts: &str, input: &str| {
        vectors(&Outcome::of(&mut program.command("embed --json --threads 1 --model minilm-l6", texts), input))
    };
    assert_eq!(piped("", "\u{feff}one\r\n\r\nthree"), expected(&ENGLISH, &["one", "", "three"]).await);
    assert_eq!(piped("-", "one\ntwo\n"), expected(&ENGLISH, &["one\ntwo"]).await);
    assert_eq!(piped("", &"milk\n".repeat(300)).len(), 300);
    assert!(piped("", "").is_empty());
}

#[test]
fn a_model_of_the_wrong_kind_is_refused_before_it_is_fetched() {
    let program = Program::new();
    program.run("embed text --model", "granite-4.0-350m").assert_refused(1, "is a chat model, and cannot embed");
    program.run("embed text --model", STARTER.to_str().unwrap()).assert_refused(1, "is a chat model, and cannot embed");
    program.run("run Hi --model", "minilm-l6").assert_refused(1, "is an embedder, and cannot chat");
    program.run("run Hi --model", ENGLISH.to_str().unwrap()).assert_refused(1, "is an embedder, and cannot chat");
    program.run("embed text", "").assert_refused(1, "minilm-multilingual is not downloaded");
    program.run("embed text --model", "nothing").assert_refused(1, "no such model");
    program.run("embed - -", "").assert_refused(2, "only once");
}
