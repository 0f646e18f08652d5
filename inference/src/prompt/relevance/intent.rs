//! What the conversation asks for at this step.

use std::sync::Arc;

use agentlib_core::run::{Message, Part, Role, ToolCall};

use super::values::Source;
use super::{Index, Kind, Reading, SAME_STEM, Shape, Slot, best};

/// No more of a tool's result is read.
const RESULT_BYTES: usize = 1024;
const READ_RESULTS: usize = 2;
/// The score that a tool must pass to be called first, and the share of the chat's score that is added to it.
const FIRST_BAR: f32 = 0.15;
const CHAT_SHARE: f32 = 0.3;
/// The score to pass once a call has been made, and that of a second tool which the message asks for at once.
const LATER_BAR: f32 = 0.45;
const SECOND_BAR: f32 = 1.0;
/// A message with this score is a request of its own, and no reply to a question.
const FRESH: f32 = 1.2;
/// What the last tool gains from a message that only names another value.
const FOLLOW_UP: f32 = 1.0;
/// The score of a tool that has been called for this message.
const CALLED: f32 = -0.5;

pub(crate) struct Intent {
    /// Where arguments may come from. The first is the user's message.
    pub(crate) sources: Vec<Source>,
    /// For each tool, how much the words that no call has served yet speak for it.
    pub(crate) scores: Vec<f32>,
    /// The kind of chat that the message is most like, with its score.
    pub(crate) chat: (usize, f32),
    /// Calls have been made for this message.
    pub(crate) is_under_way: bool,
    /// The last of them has failed.
    pub(crate) has_failed: bool,
    must_call: bool,
}

impl Intent {
    pub(crate) fn of(index: &Arc<Index>, messages: &[Message], must_call: bool) -> Option<Self> {
        let (history, exchange) = messages.split_at(last_request(messages)?);
        let mut request = Source::new(Reading::new(index, said(&exchange[0])), false);
        let calls: Vec<_> = exchange.iter().flat_map(Message::calls).collect();
        let called: Vec<_> = calls.iter().filter_map(|call| number_of(index, call)).collect();
        calls.iter().for_each(|call| request.spend(&call.arguments));

        let reading = &request.reading;
        let is_open = |at: usize| {
            let is_served = |tool: &usize| reading.likeness(at, &index.tools[*tool].frame) >= SAME_STEM;
            !request.spent[at] && !called.iter().any(is_served)
        };
        let (mut scores, chat) = (reading.scores(is_open), reading.chat());
        called.iter().for_each(|tool| scores[*tool] = CALLED);

        let has_failed = exchange.iter().flat_map(Message::results).last().is_some_and(|result| result.is_error);
        let results: Vec<_> = exchange.iter().flat_map(Message::results).filter(|result| !result.is_error).collect();
        let results = results.iter().rev().take(READ_RESULTS).map(|result| {
            let start = &result.output[..result.output.floor_char_boundary(RESULT_BYTES)];
            let mut source = Source::new(Reading::new(index, start), true);
            calls.iter().for_each(|call| source.spend(&call.arguments));
            source
        });
        let mut intent = Self {
            sources: [request].into_iter().chain(results).collect(),
            scores,
            chat,
            is_under_way: !calls.is_empty(),
            has_failed,
            must_call,
        };
        if let Some(before) = last_request(history).filter(|_| calls.is_empty()) {
            intent.follow(index, &history[before..]);
        }
        Some(intent)
    }

    /// A reply to the model's question, or words such as "And in Rome?", go on with the last exchange.
    fn follow(&mut self, index: &Arc<Index>, last: &[Message]) {
        let call = last.iter().flat_map(Message::calls).last();
        let asked = call.is_none() && last[1..].last().is_some_and(|answer| answer.text().trim_end().ends_with('?'));
        if asked && best(&self.scores).is_some_and(|(_, score)| score < FRESH) {
            let earlier = Self::of(index, &last[..1], false).filter(|earlier| earlier.lead() > 0.0);
            if let Some(earlier) = earlier.filter(|_| self.chat.1 < FRESH) {
                self.scores.iter_mut().zip(earlier.scores).for_each(|(score, earlier)| *score += earlier);
                self.sources.extend(earlier.sources);
            }
        } else if let Some(tool) = call.and_then(|call| number_of(index, call)) {
            let reading = self.request();
            let is_value = |at: usize| reading.words[at].shape != Shape::Plain;
            let is_empty =
                |at: usize| reading.terms[at].is_common() || reading.likeness(at, &index.tools[tool].frame) > 0.5;
            // "Call Priya" is as short, and is a request of its own.
            let asks_anew = |at: &usize| {
                index.tools.iter().any(|other| reading.claim(*at, other) > reading.claim(*at, &index.tools[tool]))
            };
            let (values, rest): (Vec<_>, Vec<_>) = (0..reading.words.len()).partition(|at| is_value(*at));
            if !values.is_empty()
                && !rest.iter().any(asks_anew)
                && rest.iter().filter(|at| !is_empty(**at)).count() <= 1
            {
                self.scores[tool] += FOLLOW_UP;
            }
        }
    }

    pub(crate) fn request(&self) -> &Reading {
        &self.sources[0].reading
    }

    /// By how much the best tool beats an answer in words.
    pub(crate) fn lead(&self) -> f32 {
        if self.must_call {
            return f32::INFINITY;
        }
        let tool = best(&self.scores).map_or(0.0, |(_, score)| score);
        tool - if self.is_under_way { LATER_BAR } else { FIRST_BAR + CHAT_SHARE * self.chat.1 }
    }

    /// The best tool, and an argument that it needs and that nothing said can fill.
    pub(crate) fn lack(&self) -> Option<(usize, &Slot)> {
        let (tool, _) = best(&self.scores).filter(|_| self.lead() > 0.0 && !self.is_under_way && !self.must_call)?;
        let profile = &self.request().index.tools[tool];
        let named: usize = self.sources.iter().map(|source| source.phrases(profile)).sum();
        let has_no_number = |slot: &Slot| {
            let is_silent = |source: &Source| !source.reading.is_cut && source.values(profile, slot).is_empty();
            matches!(slot.kind, Kind::Number) && slot.is_verbatim && self.sources.iter().all(is_silent)
        };
        let copied =
            profile.slots.iter().filter(|slot| slot.required && matches!(slot.kind, Kind::Text | Kind::Number));
        copied.enumerate().find(|(before, slot)| *before >= named || has_no_number(slot)).map(|(_, slot)| (tool, slot))
    }

    /// The tool that the rest of the message asks for once `first` has had its words, if there is one.
    pub(crate) fn second(&self, first: usize) -> Option<usize> {
        let reading = self.request();
        let scores = reading.scores(|at| reading.likeness(at, &reading.index.tools[first].frame) < SAME_STEM);
        best(&scores).filter(|(tool, score)| *tool != first && *score > SECOND_BAR).map(|(tool, _)| tool)
    }
}

pub(crate) fn last_request(messages: &[Message]) -> Option<usize> {
    messages.iter().rposition(|message| message.role() == Role::User)
}

/// The user's own words, which follow the time and whatever else the run puts first.
fn said(message: &Message) -> &str {
    message
        .parts()
        .iter()
        .rev()
        .find_map(|part| if let Part::Text(text) = part { Some(&**text) } else { None })
        .unwrap_or("")
}

fn number_of(index: &Index, call: &ToolCall) -> Option<usize> {
    index.specs.iter().position(|spec| spec.name == call.name)
}
