//! When to compact, and how far.
//!
//! The `room` is what the context leaves for the conversation. A compaction frees about half of it
//! at once, so that most turns only add to the provider's cache.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::window::STUB_TOKENS;
use super::{Compaction, View, Window, size, summary};
use crate::provider::{Capabilities, ModelProvider, ModelRequest};
use crate::run::{Input, Machine, Message, Role, Usage};

/// A provider may add examples to a prompt that it did not add to the last.
const VARYING_TOKENS: u64 = 300;
const SUMMARY_TOKENS: core::ops::RangeInclusive<u64> = 32..=2048;

/// How pressing a compaction is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// No one is waiting, so it is done early.
    Idle,
    /// A turn is about to be asked for.
    Turn,
    /// The provider has refused the turn as too long, whatever the estimates say.
    Overflow,
}

/// A smaller window, which may still lack its summary.
#[derive(Debug)]
pub struct Plan {
    window: Window,
    revision: u64,
    brief: Option<Brief>,
}

/// What a summary is written from.
#[derive(Debug)]
struct Brief {
    /// The messages that it will stand for, as the model was last shown them if those fit.
    shown: Vec<Message>,
    /// The same from the transcript, without the earlier summary.
    messages: Vec<Message>,
    tokens: u64,
}

impl Plan {
    /// What must be done, if anything can be, before `request` goes to `provider`.
    pub fn new(
        machine: &Machine,
        request: &ModelRequest,
        provider: &dyn ModelProvider,
        default_context: u32,
        need: Need,
    ) -> Option<Self> {
        let Capabilities { context_tokens, tool_tokens, .. } = provider.capabilities();
        let (state, view, context) =
            (machine.state(), machine.view(), u64::from(context_tokens.unwrap_or(default_context)));
        let overhead = state.routing.overhead.get(provider.name()).copied();
        let prefix =
            overhead.map_or_else(|| size::of_prefix(request, tool_tokens), |overhead| overhead.max(0).unsigned_abs());
        let used = view.tokens().saturating_add_signed(overhead.unwrap_or(0).min(0));
        let free = context.saturating_sub(prefix).max(context / 8);
        let answer = request.max_tokens.map_or(u64::MAX, u64::from).clamp(context / 8, context / 4);
        let room = free.saturating_sub(answer + VARYING_TOKENS.min(context / 6) + context / 32).max(free / 2);
        let room = match need {
            Need::Idle if used > room / 4 * 3 => room,
            Need::Turn if used > room => room,
            Need::Overflow => room.min(view.tokens() / 2),
            _ => return None,
        };
        let (messages, old) = (&state.messages[..], &state.window);
        let asked = messages.iter().rposition(|message| message.role() == Role::User)?;
        // Nothing is given up for a message that will be refused all the same.
        if need != Need::Idle && size::of_message(&messages[asked]) > context / 2 * 3 {
            return None;
        }

        let planner = Planner { messages, view, room };
        let summary_tokens = (room / 4).clamp(*SUMMARY_TOKENS.start(), *SUMMARY_TOKENS.end());
        let mut window = Window { cut: None, ..old.clone() };
        let kept = planner.first_kept(&window, asked);
        window.moved = kept.max(old.moved);
        let (all, recent) = (planner.tokens_with(&window), planner.tokens_from(&window, kept));
        let request = messages[..messages.len().min(kept + 1)].iter().rposition(|message| message.role() == Role::User);
        let summarized =
            Window { start: kept, request: request.filter(|index| *index < kept), summary: String::new(), ..window };
        let after = size::of_messages(&summarized.lead(messages)) + summary_tokens + recent;
        let mut brief = None;
        if all > room / 2 && after < all && kept > 0 {
            let mut shown = view.messages()[..view.count_for(kept)].to_vec();
            let messages = messages[old.start..kept].to_vec();
            let question = size::of_message(&summary::question(summary_tokens));
            if need == Need::Overflow || size::of_messages(&shown) + question + summary_tokens > free - free / 16 {
                shown = [summary::message(&summary::excerpts(&old.summary, &messages, room), false)].into();
            }
            brief = Some(Brief { shown, messages, tokens: summary_tokens });
            window = Window { summary: window.summary, ..summarized };
        }
        window.cut = planner.cut(&window, if brief.is_some() { after } else { all });
        let gains = brief.is_some() || planner.tokens_with(&window) < view.tokens();
        gains.then_some(Self { window, revision: view.revision(), brief })
    }

    /// The transcript's messages that a summary is about to stand for.
    pub fn summarized(&self) -> &[Message] {
        self.brief.as_ref().map_or(&[], |brief| &brief.messages)
    }

    /// The messages that ask a model for the summary, and its most tokens, if one is needed.
    pub fn question(&self) -> Option<(Vec<Message>, u32)> {
        let Brief { shown, tokens, .. } = self.brief.as_ref()?;
        Some((shown.iter().cloned().chain([summary::question(*tokens)]).collect(), *tokens as u32))
    }

    /// Whether a model's `answer` can serve as the summary.
    pub fn accepts(&self, answer: &str) -> bool {
        self.brief.as_ref().is_some_and(|brief| summary::is_sound(answer.trim(), &brief.shown))
    }

    /// Completes it with the `text` of a summary, by this `author` or else by the app. Without one,
    /// excerpts stand in.
    pub fn finish(self, text: Option<&str>, author: Option<String>, usage: Usage) -> Input {
        let mut window = self.window;
        if let Some(Brief { messages, tokens, .. }) = self.brief {
            let excerpts = |tokens| summary::excerpts(&window.summary, &messages, tokens);
            window.summary = match text.map(|text| size::start_of(text.trim(), tokens)) {
                None => excerpts(tokens),
                // A few words from a weak model must not cost all that came before.
                Some(text) if author.is_some() && size::of_text(text) < tokens / 4 => {
                    format!("{text}\n{}", excerpts(tokens - tokens / 4))
                }
                Some(text) => text.into(),
            };
        }
        Input::Compacted { revision: self.revision, compaction: Compaction { window, author, usage } }
    }
}

struct Planner<'a> {
    messages: &'a [Message],
    view: &'a View,
    room: u64,
}

impl Planner<'_> {
    /// Where the messages begin that stay as they are: the latest exchanges that fit in a quarter of
    /// the room, or the last in half of it, or else its latest turns. `asked` begins the last.
    fn first_kept(&self, window: &Window, asked: usize) -> usize {
        let (mut tokens, mut exchange, mut turn) = (0, None, None);
        for index in (window.start..self.messages.len()).rev() {
            tokens += self.tokens_of(window, index);
            match self.messages[index].role() {
                _ if tokens > if index >= asked { self.room / 2 } else { self.room / 4 } => break,
                Role::User => exchange = Some(index),
                Role::Assistant if tokens <= self.room / 4 => turn = Some(index),
                _ => {}
            }
        }
        // The model has yet to read the last results, so they are cut if need be, and not moved.
        let last = self.messages.iter().rposition(|message| message.role() != Role::Tool);
        let last = last.filter(|last| *last == asked || self.tokens_of(window, *last) <= self.room);
        exchange.or(turn).or(last).unwrap_or(self.messages.len()).max(window.start)
    }

    /// How far to cut the last results, if the view would have `tokens` with all of them.
    fn cut(&self, window: &Window, tokens: u64) -> Option<(usize, u64)> {
        let last = self.messages.len().checked_sub(1).filter(|last| *last >= window.moved && tokens > self.room)?;
        let mut sizes: Vec<u64> = self.messages[last].results().map(|result| size::of_text(&result.output)).collect();
        sizes.sort_unstable();
        let others = tokens.saturating_sub(sizes.iter().sum());
        // The rest is for the notes of the cuts, and for the turn that follows.
        let mut left = (self.room - self.room / 4).saturating_sub(others).max(self.room / 8);
        // Short results stay whole, and the long ones share what is left.
        sizes.iter().enumerate().find_map(|(shorter, size)| {
            let share = left / (sizes.len() - shorter) as u64;
            left = left.saturating_sub(*size);
            (*size > share).then_some((last, share.max(STUB_TOKENS)))
        })
    }

    fn tokens_with(&self, window: &Window) -> u64 {
        size::of_messages(&window.lead(self.messages)) + self.tokens_from(window, window.start)
    }

    fn tokens_from(&self, window: &Window, start: usize) -> u64 {
        (start..self.messages.len()).map(|index| self.tokens_of(window, index)).sum()
    }

    fn tokens_of(&self, window: &Window, index: usize) -> u64 {
        size::of_message(&window.show(index, &self.messages[index], &self.view.file_prefix))
    }
}
