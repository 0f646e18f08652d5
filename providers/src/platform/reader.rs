//! A platform model's events, as a provider's.

use agentlib_core::decode::{Piece, TurnParser};
use agentlib_core::provider::{ModelError, ModelEvent, ModelRequest};
use agentlib_core::route::tokens_of;
use agentlib_core::run::{Message, Stop, Usage};

use super::{PlatformEvent, PlatformRequest, Profile};

/// Far beyond any phone's context.
const MAX_TEXT_BYTES: usize = 1 << 20;

pub(super) struct Reader {
    parser: TurnParser,
    prompted: bool,
    /// As the host gave it.
    text: String,
    prompt_tokens: u32,
    called: bool,
    stop: Option<Stop>,
}

impl Reader {
    pub(super) fn new(request: &ModelRequest, asked: &PlatformRequest, profile: Profile) -> Self {
        let (prompted, prompt_tokens) = (!profile.tools && !request.tools.is_empty(), asked.tokens());
        Self {
            parser: TurnParser::new(prompted, false),
            prompted,
            text: String::new(),
            prompt_tokens,
            called: false,
            stop: None,
        }
    }

    pub(super) fn is_done(&self) -> bool {
        self.stop.is_some()
    }

    pub(super) fn take(&mut self, event: PlatformEvent) -> Result<Vec<ModelEvent>, ModelError> {
        let events = match event {
            PlatformEvent::Delta(more) => self.add(&more),
            PlatformEvent::Snapshot(all) => match all.strip_prefix(&self.text) {
                Some(more) => self.add(more),
                // Structured output is rewritten as it grows.
                None => {
                    (self.parser, self.text, self.called) =
                        (TurnParser::new(self.prompted, false), String::new(), false);
                    [vec![ModelEvent::Reset], self.add(&all)].concat()
                }
            },
            PlatformEvent::Call { name, arguments } => vec![ModelEvent::Call { name, arguments }],
            PlatformEvent::Truncated => {
                self.stop = Some(Stop::MaxTokens);
                Vec::new()
            }
        };
        if self.text.len() > MAX_TEXT_BYTES {
            return Err(ModelError::Failed("the model's turn is longer than 1 MiB".into()));
        }
        Ok(events)
    }

    pub(super) fn finish(mut self) -> Vec<ModelEvent> {
        let (stop, mut pieces) = (self.stop.unwrap_or(Stop::EndTurn), Vec::new());
        self.parser.finish(stop == Stop::EndTurn, &mut pieces);
        let mut events = self.pass_on(pieces);
        // The platforms report no counts.
        let usage = Usage::new(self.prompt_tokens.into(), 0, tokens_of(&[Message::user(self.text)]).into());
        events.extend([ModelEvent::Usage(usage), ModelEvent::Done(stop)]);
        events
    }

    fn add(&mut self, more: &str) -> Vec<ModelEvent> {
        let mut pieces = Vec::new();
        self.text.push_str(more);
        self.parser.push(more, &mut pieces);
        self.pass_on(pieces)
    }

    /// Text after a prompted call is the model making up its result, so the turn ends there.
    fn pass_on(&mut self, pieces: Vec<Piece>) -> Vec<ModelEvent> {
        let mut events = Vec::new();
        for piece in pieces {
            match piece {
                _ if self.called && self.stop.is_some() => break,
                Piece::Call(name, arguments) => {
                    self.called = true;
                    events.push(ModelEvent::Call { name, arguments });
                }
                _ if self.called => self.stop = Some(Stop::EndTurn),
                Piece::Text(text) => events.push(ModelEvent::Text(text)),
                Piece::Reasoning(text) => events.push(ModelEvent::Reasoning(text)),
            }
        }
        events
    }
}
