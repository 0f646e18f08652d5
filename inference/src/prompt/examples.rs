//! The sample exchanges that teach the generic dialect.

use agentlib_core::tool::{Example, ToolSpec};

/// Exchanges that need no tool. Without them, a small model calls one whatever is asked.
pub(super) const PLAIN: [(&str, &str); 3] = [
    ("Hello!", "Hello! How can I help you?"),
    ("Who painted the Mona Lisa?", "Leonardo da Vinci painted the Mona Lisa."),
    ("What is the longest river of Africa?", "The longest river of Africa is the Nile."),
];

#[derive(Clone)]
pub(super) enum Sample<'a> {
    Plain { question: &'static str, answer: &'static str },
    Call { tool: &'a str, example: &'a Example },
}

/// Rounds of one plain exchange and one example of each tool. A small model copies the last
/// exchange above all, so that is a call: with a plain one there, it makes half as many.
pub(super) fn samples(tools: &[ToolSpec]) -> impl Iterator<Item = Sample<'_>> {
    let round = |index: usize| {
        let plain = PLAIN.get(index).map(|&(question, answer)| Sample::Plain { question, answer });
        let calls = tools
            .iter()
            .filter_map(move |tool| Some(Sample::Call { tool: &tool.name, example: tool.examples.get(index)? }));
        plain.into_iter().chain(calls)
    };
    (0..tools.iter().map(|tool| tool.examples.len()).max().unwrap_or(0)).flat_map(round)
}
