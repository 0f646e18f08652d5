//! One turn's tokens, on their way to becoming events.

use std::collections::VecDeque;
use std::mem::take;
use std::sync::Arc;

use agentlib_core::decode::{Dialect, Piece, TextStream, Token, TokenKind, TurnParser, Vocabulary};
use agentlib_core::digest::digest;
use agentlib_core::provider::{Draft, ModelError, ModelEvent, ModelRequest};
use agentlib_core::run::Stop;
use llguidance::toktrie::SimpleVob;

use super::allowed::Allowed;
use super::fence::Fence;
use super::grammar::{Grammars, visible_piece};
use super::sureness::{CERTAIN, Sureness};
use super::{Prompt, engine_failed};

/// So many more tokens always finish a character that the thinking budget would cut.
const LONGEST_CHARACTER_REST: usize = 3;

pub(super) struct Decoder<'a> {
    request: &'a ModelRequest,
    vocabulary: Arc<dyn Vocabulary>,
    dialect: Dialect,
    room: usize,
    ends_with_grammar: bool,
    tokens: Vec<Token>,
    bytes: Vec<u8>,
    characters: TextStream,
    parser: TurnParser,
    /// Stop strings apply to the answer only, and never to thinking or to a call's arguments.
    answer: TextStream,
    constraint: Option<Fence>,
    thinking_budget: usize,
    /// The tokens spent in think blocks.
    thought: usize,
    /// The tokens that close a think block at its budget, and are still to come.
    closing: VecDeque<Token>,
    /// Allows all but the tokens that end a turn, for `min_tokens`.
    unending: SimpleVob,
    events: Vec<ModelEvent>,
    calls: Vec<ModelEvent>,
    sureness: Sureness,
    /// Some of the answer has been written.
    has_spoken: bool,
    stop: Option<Stop>,
}

impl<'a> Decoder<'a> {
    /// A decoder for at most `room` tokens, which has caught up with the request's draft if it can.
    pub(super) fn start(
        request: &'a ModelRequest,
        prompt: &Prompt,
        room: usize,
        grammars: &mut Grammars,
    ) -> Result<Self, ModelError> {
        // A draft's tokens mean something only after the very same prompt.
        let stamp = digest(prompt.tokens.iter().flat_map(|token| token.to_le_bytes()).collect::<Vec<_>>());
        if let Some(draft) = &request.draft {
            let mut decoder = Self::new(request, prompt, room, grammars)?;
            if decoder.replay(draft, &stamp, grammars).is_some() {
                return Ok(decoder);
            }
        }
        let mut decoder = Self::new(request, prompt, room, grammars)?;
        decoder.events.extend(request.draft.is_some().then_some(ModelEvent::Reset));
        decoder.events.push(ModelEvent::Progress(stamp));
        Ok(decoder)
    }

    fn new(
        request: &'a ModelRequest,
        prompt: &Prompt,
        room: usize,
        grammars: &mut Grammars,
    ) -> Result<Self, ModelError> {
        let (vocabulary, dialect) = (grammars.vocabulary().clone(), grammars.dialect());
        let mut unending = SimpleVob::new();
        if request.sampling.min_tokens > 0 {
            unending = SimpleVob::alloc_ones(vocabulary.size());
            let ends = (0..vocabulary.size()).filter(|token| vocabulary.kind(*token as Token) == TokenKind::End);
            ends.for_each(|token| unending.set(token, false));
        }
        let constraint = grammars.turn(request)?.map(Fence::new);
        let stops = request.sampling.stop.iter().cloned();
        let mut decoder = Self {
            request,
            vocabulary,
            dialect,
            room,
            ends_with_grammar: constraint.is_some() || dialect.ends_after_call() || request.one_call,
            tokens: Vec::with_capacity(room),
            bytes: Vec::new(),
            characters: TextStream::default(),
            parser: TurnParser::of(dialect, request.tools.clone(), prompt.opens_thinking),
            answer: TextStream::new(stops.filter(|_| request.output_schema.is_none())),
            constraint,
            thinking_budget: prompt.thinking_budget,
            thought: 0,
            closing: VecDeque::new(),
            unending,
            events: Vec::new(),
            calls: Vec::new(),
            sureness: Sureness::default(),
            has_spoken: false,
            stop: (room == 0).then_some(Stop::MaxTokens),
        };
        decoder.keep_to_budget()?;
        Ok(decoder)
    }

    /// Takes the draft's tokens again, and keeps only the events that the draft lacks.
    fn replay(&mut self, draft: &Draft, stamp: &str, grammars: &mut Grammars) -> Option<()> {
        for word in draft.progress.strip_prefix(stamp)?.split_whitespace() {
            let (word, percent) = word
                .split_once(':')
                .map_or(Some((word, CERTAIN)), |(word, percent)| Some((word, percent.parse().ok()?)))?;
            let token =
                word.parse().ok().filter(|token| self.stop.is_none() && (*token as usize) < self.vocabulary.size())?;
            self.choose(token, percent.min(CERTAIN), grammars).ok()?;
        }
        if self.stop.is_some() {
            self.flush();
        }
        let (mut reasoning, mut text) = (String::new(), String::new());
        for event in take(&mut self.events) {
            match event {
                ModelEvent::Reasoning(more) => reasoning += &more,
                ModelEvent::Text(more) => text += &more,
                _ => {}
            }
        }
        let (reasoning, text) = (reasoning.strip_prefix(&draft.reasoning)?, text.strip_prefix(&draft.text)?);
        self.events = vec![ModelEvent::Reasoning(reasoning.into()), ModelEvent::Text(text.into())];
        Some(())
    }

    pub(super) fn tokens(&self) -> &[Token] {
        &self.tokens
    }

    pub(super) fn stop(&self) -> Option<Stop> {
        self.stop
    }

    pub(super) fn take_events(&mut self) -> Vec<ModelEvent> {
        take(&mut self.events)
    }

    /// How many more tokens it takes.
    pub(super) fn room(&self) -> usize {
        self.room - self.tokens.len()
    }

    pub(super) fn is_constrained(&self) -> bool {
        self.constraint.is_some()
    }

    pub(super) fn fence(&mut self) -> Option<&mut Fence> {
        self.constraint.as_mut()
    }

    /// Whether a backslash would begin an escape. XML's strings and Gemma's have none.
    pub(super) fn has_escapes(&self) -> bool {
        self.is_constrained() && !(matches!(self.dialect, Dialect::Xml | Dialect::Gemma) && self.parser.is_in_call())
    }

    /// What has followed the opening tag of the call in progress.
    pub(super) fn open_call(&self) -> Option<String> {
        // No text goes on from a part of a character.
        self.parser.open_call().map(|call| if self.characters.is_in_character() { String::new() } else { call })
    }

    /// How many of `tokens` the grammar, if there is one, would take next.
    pub(super) fn admits(&mut self, tokens: &[Token]) -> usize {
        self.constraint
            .as_mut()
            .filter(|_| !tokens.is_empty())
            .map_or(tokens.len(), |constraint| constraint.admits(tokens))
    }

    pub(super) fn allowed(&mut self) -> Result<Allowed, ModelError> {
        Ok(match &mut self.constraint {
            _ if !self.closing.is_empty() => Allowed::Few(vec![self.closing[0]]),
            Some(constraint) => constraint.allowed()?,
            None if self.tokens.len() < self.request.sampling.min_tokens as usize => {
                Allowed::Many(self.unending.clone())
            }
            None => Allowed::All,
        })
    }

    /// Accepts the tokens that the grammar or the budget leaves no choice about, and returns their number.
    pub(super) fn accept_forced(&mut self, grammars: &mut Grammars) -> Result<usize, ModelError> {
        let before = self.tokens.len();
        while let Some(&token) = self.closing.front().filter(|_| self.stop.is_none()) {
            self.accept(token, grammars)?;
        }
        while let Some(constraint) = self.constraint.as_mut().filter(|_| self.stop.is_none()) {
            let forced = constraint.forced();
            if forced.is_empty() {
                break;
            }
            for token in forced {
                if self.stop.is_none() {
                    self.accept(token, grammars)?;
                }
            }
        }
        Ok(self.tokens.len() - before)
    }

    /// Whether the next token may decide between a call and an answer.
    pub(super) fn is_undecided(&self) -> bool {
        !self.has_spoken && self.calls.is_empty() && !self.parser.is_thinking() && !self.parser.is_in_call()
    }

    /// Whether the probability of the next token has a bearing on a call.
    pub(super) fn weighs(&self) -> bool {
        self.parser.is_in_call() || self.is_undecided() && !self.request.tools.is_empty() && !self.request.in_words
    }

    /// Whether `token` would begin a call, and whether it would begin an answer in words.
    pub(super) fn begins(&self, token: Token) -> [bool; 2] {
        let mut piece = Vec::new();
        visible_piece(&*self.vocabulary, self.dialect, token, &mut piece);
        let piece = piece.trim_ascii();
        let opens =
            |tag: &str| !piece.is_empty() && (tag.as_bytes().starts_with(piece) || piece.starts_with(tag.as_bytes()));
        let call = if self.dialect == Dialect::BareJson { "{" } else { self.dialect.call_tags()[0] };
        let is_end = self.vocabulary.kind(token) == TokenKind::End;
        [
            opens(call),
            is_end
                || !piece.is_empty()
                    && !opens(call)
                    && !opens(self.dialect.think_tags()[0])
                    && !self.parser.is_in_tag(),
        ]
    }

    /// Takes a token about which there was no choice.
    pub(super) fn accept(&mut self, token: Token, grammars: &mut Grammars) -> Result<(), ModelError> {
        self.choose(token, CERTAIN, grammars)
    }

    /// Takes a token to which the model gave so many `percent`.
    pub(super) fn choose(&mut self, token: Token, percent: u8, grammars: &mut Grammars) -> Result<(), ModelError> {
        if self.closing.pop_front().is_some_and(|due| due != token) {
            return Err(ModelError::Failed("the thinking has outrun its budget".into()));
        }
        self.thought += usize::from(self.parser.is_thinking());
        self.tokens.push(token);
        if percent < CERTAIN {
            self.sureness.add(percent, self.parser.open_call().as_deref(), &self.request.tools);
        }
        let note = if percent < CERTAIN { format!(" {token}:{percent}") } else { format!(" {token}") };
        self.events.push(ModelEvent::Progress(note));
        if self.vocabulary.kind(token) == TokenKind::End {
            self.stop = Some(Stop::EndTurn);
            return Ok(());
        }
        if let Some(constraint) = &mut self.constraint {
            constraint.consume(token)?;
        }

        let mut text = String::new();
        self.bytes.clear();
        visible_piece(&*self.vocabulary, self.dialect, token, &mut self.bytes);
        self.characters.push(&self.bytes, &mut text);
        // A structured answer is JSON, in whose strings a tag is only text.
        let is_answer = self.tokens.len() == 1 && !text.starts_with('<') && self.dialect != Dialect::BareJson;
        if self.request.output_schema.is_some() && is_answer {
            self.parser = TurnParser::new(false, false);
        }
        let mut pieces = Vec::new();
        self.parser.push(&text, &mut pieces);
        self.emit(pieces);

        let satisfied = self.constraint.take_if(|constraint| constraint.is_satisfied()).is_some();
        let is_unwanted = self.request.in_words && self.parser.is_in_call();
        if self.answer.is_stopped() || is_unwanted || (satisfied && self.ends_with_grammar) {
            self.stop = Some(Stop::EndTurn);
        } else if self.tokens.len() >= self.room {
            self.stop = Some(Stop::MaxTokens);
        } else if self.constraint.is_none()
            && let Some(begun) = self.parser.open_call()
        {
            // The token that ended the opening tag may have gone on in a way that no call does.
            let mut constraint = Fence::new(grammars.call(self.request)?);
            if !constraint.try_consume_text(&begun) {
                self.parser.restart_call();
                constraint.try_consume_text(&self.parser.open_call().unwrap_or_default());
            }
            self.constraint = Some(constraint);
        }
        self.keep_to_budget()
    }

    /// Depends only on the tokens so far, so a draft is closed at the same place when it is replayed.
    fn keep_to_budget(&mut self) -> Result<(), ModelError> {
        let grace = if self.characters.is_in_character() { LONGEST_CHARACTER_REST } else { 0 };
        let spent = self.thought >= self.thinking_budget.saturating_add(grace);
        if spent && self.parser.is_thinking() && self.closing.is_empty() {
            let (text, mut tokens) = (self.dialect.think_closing(self.tokens.is_empty()), Vec::new());
            self.vocabulary.tokenize(text, true, &mut tokens).map_err(engine_failed)?;
            self.closing = tokens.into();
        }
        Ok(())
    }

    /// The last of the turn's events. Calls come only now, so that a draft never holds one.
    pub(super) fn finish(mut self) -> Vec<ModelEvent> {
        self.flush();
        [self.events, self.calls].concat()
    }

    fn flush(&mut self) {
        let (mut text, mut pieces) = (String::new(), Vec::new());
        self.characters.finish(&mut text);
        self.parser.push(&text, &mut pieces);
        self.parser.finish(self.stop == Some(Stop::EndTurn), &mut pieces);
        self.emit(pieces);
        text.clear();
        self.answer.finish(&mut text);
        self.events.extend((!text.is_empty()).then_some(ModelEvent::Text(text)));
    }

    fn emit(&mut self, pieces: Vec<Piece>) {
        let calls = self.calls.len();
        for piece in pieces {
            match piece {
                _ if self.answer.is_stopped() => {}
                Piece::Reasoning(text) => self.events.push(ModelEvent::Reasoning(text)),
                Piece::Call(name, arguments) => {
                    let sure = ModelEvent::Confidence(self.sureness.confidence());
                    self.calls.extend([ModelEvent::Call { name, arguments }, sure]);
                }
                Piece::Text(text) => {
                    self.has_spoken = true;
                    let mut certain = String::new();
                    self.answer.push(text.as_bytes(), &mut certain);
                    self.events.extend((!certain.is_empty()).then_some(ModelEvent::Text(certain)));
                }
            }
        }
        if self.calls.len() > calls {
            self.sureness = Sureness::default();
        }
    }
}
