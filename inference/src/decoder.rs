//! One turn's tokens, on their way to becoming events.

use std::mem::take;
use std::sync::Arc;

use agentlib_core::decode::{Piece, Sampler, TextStream, Token, TokenKind, TurnParser, Vocabulary};
use agentlib_core::digest::digest;
use agentlib_core::provider::{Draft, ModelError, ModelEvent, ModelRequest};
use agentlib_core::run::Stop;

use crate::grammar::{Constraint, Grammars, visible_piece};
use crate::prompt::Prompt;

pub(crate) struct Decoder<'a> {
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
    unending: Vec<u32>,
    events: Vec<ModelEvent>,
    calls: Vec<ModelEvent>,
    stop: Option<Stop>,
}

impl<'a> Decoder<'a> {
    /// A decoder for at most `room` tokens, which has caught up with the request's draft if it can.
    pub(crate) fn start(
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
        let mut unending = Vec::new();
        if request.sampling.min_tokens > 0 {
            unending.resize(vocabulary.size().div_ceil(32), u32::MAX);
            let ends = (0..vocabulary.size()).filter(|token| vocabulary.kind(*token as Token) == TokenKind::End);
            ends.for_each(|token| unending[token / 32] &= !(1 << (token % 32)));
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

    pub(crate) fn tokens(&self) -> &[Token] {
        &self.tokens
    }

    pub(crate) fn stop(&self) -> Option<Stop> {
        self.stop
    }

    pub(crate) fn take_events(&mut self) -> Vec<ModelEvent> {
        take(&mut self.events)
    }

    pub(crate) fn pick(&mut self, sampler: &mut Sampler, logits: &[f32]) -> Result<Token, ModelError> {
        let allowed = self.constraint.as_mut().map(Constraint::mask).transpose()?;
        let too_early = self.tokens.len() < self.request.sampling.min_tokens as usize;
        let mask = allowed.as_ref().map(|allowed| allowed.as_slice()).or(too_early.then_some(&self.unending[..]));
        let token = sampler.sample(logits, mask, &self.tokens);
        token.ok_or_else(|| ModelError::Failed("the model produced no usable token; its file may be damaged".into()))
    }

    pub(crate) fn accept(&mut self, token: Token, grammars: &mut Grammars) -> Result<(), ModelError> {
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
    pub(crate) fn finish(mut self) -> Vec<ModelEvent> {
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
