//! Summaries: how one is asked for, judged and shown, and the one that needs no model.

use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use super::size;
use crate::run::{Message, Role, ToolCall, ToolResult};

/// What the excerpts keep of a user's message, and of anything else.
const USER_TOKENS: u64 = 60;
const OTHER_TOKENS: u64 = 24;
const LEAST_BYTES: usize = 24;

pub(super) fn message(summary: &str, within_request: bool) -> Message {
    let work = if within_request { ", with the work done so far on the request below" } else { "" };
    Message::user(format!("[Summary of the earlier conversation{work}]\n{summary}\n[End of summary]"))
}

pub(super) fn question(tokens: u64) -> Message {
    Message::user(format!(
        "Summarize our conversation so far, in its language and at most {} words. Keep the facts, names, numbers and \
        wishes that may matter later, what has been done, and what is still open. Call no tool.",
        tokens / 2
    ))
}

/// Whether `answer` can stand for `messages`: it has some length, does not go round in a loop, and
/// draws on them more than on the question. Runs of four bytes are compared, which suits any script.
pub(super) fn is_sound(answer: &str, messages: &[Message]) -> bool {
    fn runs(text: &str) -> BTreeSet<&[u8]> {
        text.as_bytes().windows(4).collect()
    }
    let answer = answer.to_lowercase();
    let own = runs(&answer);
    let found_in = |text: String| {
        text.to_lowercase().as_bytes().windows(4).filter_map(|run| own.get(run)).collect::<BTreeSet<_>>().len()
    };
    let calls = messages.iter().flat_map(Message::calls).map(|call| format!("{} {}", call.name, call.arguments));
    let results = messages.iter().flat_map(Message::results).map(|result| result.output.clone());
    let source = messages.iter().map(Message::text).chain(calls).chain(results).collect();
    answer.len() >= LEAST_BYTES
        && own.len() >= (answer.len() / 3).min(256)
        && found_in(source) * 6 >= own.len()
        && found_in(question(0).text()) * 2 < own.len()
}

/// The start of the `earlier` summary, and of each of the latest `messages`, within `tokens`.
pub(super) fn excerpts(earlier: &str, messages: &[Message], tokens: u64) -> String {
    let mut left = tokens - size::of_text(earlier).min(tokens / 3);
    let mut lines = Vec::new();
    let latest_first = (0..messages.len()).rev().flat_map(|index| lines_of(&messages[index], messages.get(index + 1)));
    for line in latest_first {
        let kept = size::start_of(&line, left.saturating_sub(1));
        if kept.len() < line.len() && !lines.is_empty() {
            break;
        }
        left = left.saturating_sub(size::of_text(kept) + 1);
        lines.push(kept.to_string());
    }
    let kept = size::start_of(earlier, left + size::of_text(earlier).min(tokens / 3));
    let whole_lines = kept.rsplit_once('\n').filter(|_| kept.len() < earlier.len());
    lines.push(whole_lines.map_or(kept, |(lines, _)| lines).into());
    lines.retain(|line| !line.is_empty());
    lines.reverse();
    lines.join("\n")
}

/// The latest first.
fn lines_of(message: &Message, next: Option<&Message>) -> Vec<String> {
    let text = match message.role() {
        _ if message.text().trim().is_empty() => None,
        Role::User => Some(format!("User: {}", excerpt(&message.text(), USER_TOKENS))),
        _ => Some(format!("Assistant: {}", excerpt(&message.text(), OTHER_TOKENS))),
    };
    let calls = message.calls().zip(next.into_iter().flat_map(Message::results));
    let mut lines: Vec<_> = text.into_iter().chain(calls.map(|(call, result)| line_of_call(call, result))).collect();
    lines.reverse();
    lines
}

pub(super) fn line_of_call(call: &ToolCall, result: &ToolResult) -> String {
    let [name, arguments, output] =
        [&call.name, &call.arguments.to_string(), &result.output].map(|text| excerpt(text, OTHER_TOKENS));
    format!("{name} {arguments} {}: {output}", if result.is_error { "failed" } else { "gave" })
}

/// On one line, so that no text can pass for another speaker's.
fn excerpt(text: &str, tokens: u64) -> String {
    let start = size::start_of(text.trim(), tokens);
    let mark = if start.len() < text.trim().len() { "…" } else { "" };
    start.split_whitespace().collect::<Vec<_>>().join(" ") + mark
}
