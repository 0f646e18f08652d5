//! A grammar that gives way to a value which the model insists on.
//!
//! A mask that refuses the last digit of 250 gives a tool 25, and no one learns of it. So a call is written in a
//! frame that fixes only its form, and keeps to its schema until the model insists on leaving it. The Runner then
//! refuses the call, and tells the model why.

use agentlib_core::decode::Token;
use agentlib_core::provider::ModelError;
use llguidance::toktrie::SimpleVob;

use super::allowed::Allowed;
use super::grammar::Constraint;

pub(super) struct Fence {
    outer: Constraint,
    /// The schema's grammar, while the call keeps to it and `outer` is a frame around it.
    inner: Option<Constraint>,
    /// What `inner` allows next, if that is not all that `outer` does.
    preferred: Option<SimpleVob>,
}

impl Fence {
    pub(super) fn new(mut schema: Constraint) -> Self {
        match schema.take_frame() {
            Some(frame) => Self { outer: frame, inner: Some(schema), preferred: None },
            None => Self { outer: schema, inner: None, preferred: None },
        }
    }

    pub(super) fn allowed(&mut self) -> Result<Allowed, ModelError> {
        let mut mask = self.outer.mask()?;
        self.preferred = self.inner.as_mut().map(Constraint::mask).transpose()?.filter(|inner| *inner != mask);
        self.preferred.iter().for_each(|preferred| mask.or(preferred));
        Ok(Allowed::of(mask))
    }

    /// Those of the [`allowed`](Self::allowed) tokens that keep to the schema, unless all do.
    pub(super) fn preferred(&self) -> Option<&SimpleVob> {
        self.preferred.as_ref()
    }

    /// Whether `token` leaves the schema. One that is not preferred may only split a forced text in another way.
    pub(super) fn is_left_by(&mut self, token: Token) -> bool {
        self.preferred.as_ref().is_some_and(|preferred| !preferred.is_allowed(token))
            && self.inner.as_mut().is_some_and(|inner| inner.admits(&[token]) == 0)
    }

    /// The tokens that must come next.
    pub(super) fn forced(&mut self) -> Vec<Token> {
        self.outer.forced()
    }

    /// The tokens that come next unless the model insists on others.
    pub(super) fn expected(&mut self) -> Vec<Token> {
        self.inner.as_mut().filter(|_| self.preferred.is_some()).map(Constraint::forced).unwrap_or_default()
    }

    pub(super) fn admits(&mut self, tokens: &[Token]) -> usize {
        self.outer.admits(tokens)
    }

    pub(super) fn consume(&mut self, token: Token) -> Result<(), ModelError> {
        self.preferred = None;
        self.inner.take_if(|inner| inner.admits(&[token]) == 0);
        // Where the frame fails to hold all of the schema, the schema wins.
        if let Some(inner) = self.inner.take_if(|_| self.outer.admits(&[token]) == 0) {
            self.outer = inner;
        }
        self.inner.iter_mut().chain([&mut self.outer]).try_for_each(|constraint| constraint.consume(token))
    }

    /// Takes `text` if all of it fits, and else none of it.
    pub(super) fn try_consume_text(&mut self, text: &str) -> bool {
        let fits = self.outer.try_consume_text(text);
        self.inner.take_if(|inner| fits && !inner.try_consume_text(text));
        fits
    }

    pub(super) fn is_satisfied(&self) -> bool {
        self.outer.is_satisfied()
    }
}
