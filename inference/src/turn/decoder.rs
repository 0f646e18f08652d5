//! One turn's tokens, on their way to becoming events.

use std::mem::take;
use std::sync::Arc;

use agentlib_core::decode::{Piece, TextStream, Token, TokenKind, TurnParser, Vocabulary};
use agentlib_core::digest::digest;
use agentlib_core::provider::{Draft, ModelError, ModelEvent, ModelRequest};
use agentlib_core::run::Stop;
use llguidance::toktrie::SimpleVob;

use super::allowed::Allowed;
use crate::grammar::{Constraint, Grammars, visible_piece};
use crate::prompt::Prompt;

pub(super) struct Decoder<'a> {
    request: &'a ModelRequest,
    vocabulary: Arc<dyn Vocabulary>,
    room: usize,
    ends_with_grammar: bool,
    tokens: Vec<Token>,
    bytes: Vec<u8>,
    characters: TextStream,
    parser: TurnParser,
    /// Stop strings apply to the answer only, and never to thinking or to a call's arguments.
    answer: TextStream,
    constraint: Option<Constraint>,
    /// Allows all but the tokens that end a turn, for `min_tokens`.
    unending: SimpleVob,
    events: Vec<ModelEvent>,
    calls: Vec<ModelEvent>,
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
        let vocabulary = grammars.vocabulary().clone();
        let mut unending = SimpleVob::new();
        if request.sampling.min_tokens > 0 {
            unending = SimpleVob::alloc_ones(vocabulary.size());
            let ends = (0..vocabulary.size()).filter(|token| vocabulary.kind(*token as Token) == TokenKind::End);
            ends.for_each(|token| unending.set(token, false));
        }
        let constraint = grammars.turn(request)?;
        let stops = request.sampling.stop.iter().cloned();
        Ok(Self {
            request,
            vocabulary,
            room,
            ends_with_grammar: constraint.is_some() || grammars.dialect().ends_after_call(),
            tokens: Vec::with_capacity(room),
            bytes: Vec::new(),
            characters: TextStream::default(),
            parser: TurnParser::new(!request.tools.is_empty(), prompt.opens_thinking),
            answer: TextStream::new(stops.filter(|_| request.output_schema.is_none())),
            constraint,
            unending,
            events: Vec::new(),
            calls: Vec::new(),
            stop: (room == 0).then_some(Stop::MaxTokens),
        })
    }

    /// Takes the draft's tokens again, and keeps only the events that the draft lacks.
    fn replay(&mut self, draft: &Draft, stamp: &str, grammars: &mut Grammars) -> Option<()> {
        for word in draft.progress.strip_prefix(stamp)?.split_whitespace() {
            let token =
                word.parse().ok().filter(|token| self.stop.is_none() && (*token as usize) < self.vocabulary.size())?;
            self.accept(token, grammars).ok()?;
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

    /// How many of `tokens` the grammar, if there is one, would take next.
    pub(super) fn admits(&mut self, tokens: &[Token]) -> usize {
        self.constraint
            .as_mut()
            .filter(|_| !tokens.is_empty())
            .map_or(tokens.len(), |constraint| constraint.admits(tokens))
    }

    pub(super) fn allowed(&mut self) -> Result<Allowed, ModelError> {
        Ok(match &mut self.constraint {
            Some(constraint) => Allowed::of(constraint.mask()?),
            None if self.tokens.len() < self.request.sampling.min_tokens as usize => {
                Allowed::Many(self.unending.clone())
            }
            None => Allowed::All,
        })
    }

    /// Accepts the tokens that the grammar leaves no choice about, and returns how many there were.
    pub(super) fn accept_forced(&mut self, grammars: &mut Grammars) -> Result<usize, ModelError> {
        let before = self.tokens.len();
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

    pub(super) fn accept(&mut self, token: Token, grammars: &mut Grammars) -> Result<(), ModelError> {
        self.tokens.push(token);
        self.events.push(ModelEvent::Progress(format!(" {token}")));
        if self.vocabulary.kind(token) == TokenKind::End {
            self.stop = Some(Stop::EndTurn);
            return Ok(());
        }
        if let Some(constraint) = &mut self.constraint {
            constraint.consume(token)?;
        }

        let mut text = String::new();
        self.bytes.clear();
        visible_piece(&*self.vocabulary, token, &mut self.bytes);
        self.characters.push(&self.bytes, &mut text);
        // A structured answer is JSON, in whose strings a tag is only text.
        if self.request.output_schema.is_some() && self.tokens.len() == 1 && !text.starts_with('<') {
            self.parser = TurnParser::new(false, false);
        }
        let mut pieces = Vec::new();
        self.parser.push(&text, &mut pieces);
        self.emit(pieces);

        let satisfied = self.constraint.take_if(|constraint| constraint.is_satisfied()).is_some();
        if self.answer.is_stopped() || (satisfied && self.ends_with_grammar) {
            self.stop = Some(Stop::EndTurn);
        } else if self.tokens.len() >= self.room {
            self.stop = Some(Stop::MaxTokens);
        } else if let Some(begun) = self.parser.open_call().filter(|_| self.constraint.is_none()) {
            // The token that ended the opening tag may have gone on in a way that no call does.
            let mut constraint = grammars.call(&self.request.tools)?;
            if !constraint.try_consume_text(begun) {
                self.parser.restart_call();
            }
            self.constraint = Some(constraint);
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
        for piece in pieces {
            match piece {
                _ if self.answer.is_stopped() => {}
                Piece::Reasoning(text) => self.events.push(ModelEvent::Reasoning(text)),
                Piece::Call(name, arguments) => self.calls.push(ModelEvent::Call { name, arguments }),
                Piece::Text(text) => {
                    let mut certain = String::new();
                    self.answer.push(text.as_bytes(), &mut certain);
                    self.events.extend((!certain.is_empty()).then_some(ModelEvent::Text(certain)));
                }
            }
        }
    }
}
