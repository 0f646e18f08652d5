use std::borrow::Cow;

use agentlib_core::decode::{Sampler, Token};
use llguidance::toktrie::SimpleVob;

/// Chosen rows are copied before they are multiplied, so they pay only below this share.
const FEW: usize = 8;

/// The tokens that may come next.
pub(super) enum Allowed {
    All,
    Many(SimpleVob),
    /// In rising order.
    Few(Vec<Token>),
}

impl Allowed {
    pub(super) fn of(mask: SimpleVob) -> Self {
        if mask.num_set() <= mask.len() / FEW { Self::Few(mask.to_list()) } else { Self::Many(mask) }
    }

    pub(super) fn contains(&self, token: Token) -> bool {
        match self {
            Self::All => true,
            Self::Many(mask) => mask.is_allowed(token),
            Self::Few(tokens) => tokens.binary_search(&token).is_ok(),
        }
    }

    /// The tokens with their logits. `logits` is as for [`biased`](Self::biased).
    pub(super) fn scored<'a>(&'a self, logits: &'a [f32]) -> impl Iterator<Item = (Token, f32)> + Clone + 'a {
        let few = if let Self::Few(tokens) = self { Some(tokens).filter(|it| it.len() == logits.len()) } else { None };
        let all = logits.iter().enumerate().map(move |(at, logit)| (few.map_or(at as Token, |few| few[at]), *logit));
        all.filter(move |(token, logit)| !logit.is_nan() && (few.is_some() || self.contains(*token)))
    }

    pub(super) fn best(&self, logits: &[f32]) -> Option<Token> {
        self.scored(logits).reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(token, _)| token)
    }

    /// Samples only among those of its tokens that `mask` has, which has no others.
    pub(super) fn sample_within(
        &self,
        mask: &SimpleVob,
        sampler: &mut Sampler,
        logits: &[f32],
        history: &[Token],
    ) -> Option<Token> {
        if !matches!(self, Self::Few(_)) {
            return sampler.sample(logits, Some(mask.as_slice()), history);
        }
        let (tokens, logits): (Vec<_>, Vec<_>) =
            self.scored(logits).filter(|(token, _)| mask.is_allowed(*token)).unzip();
        sampler.sample_among(&tokens, &logits, history)
    }

    /// Each token gains the largest of its `biases`, and the `suppressed` ones lose all.
    /// `logits` is a whole row, or has just the few that are allowed.
    pub(super) fn biased<'a>(
        &self,
        logits: &'a [f32],
        biases: &[(Token, f32)],
        suppressed: &[Token],
    ) -> Cow<'a, [f32]> {
        let (mut biased, mut biases) = (Cow::from(logits), biases.to_vec());
        biases.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        biases.dedup_by_key(|(token, _)| *token);
        for (token, bias) in biases.into_iter().chain(suppressed.iter().map(|token| (*token, f32::NEG_INFINITY))) {
            let place = match self {
                Self::Few(tokens) if tokens.len() == logits.len() => tokens.binary_search(&token).ok(),
                _ => Some(token as usize),
            };
            if let Some(logit) = place.and_then(|place| biased.to_mut().get_mut(place)) {
                *logit += bias;
            }
        }
        biased
    }

    /// `logits` is as for [`biased`](Self::biased).
    pub(super) fn sample(&self, sampler: &mut Sampler, logits: &[f32], history: &[Token]) -> Option<Token> {
        match self {
            Self::All => sampler.sample(logits, None, history),
            Self::Many(mask) => sampler.sample(logits, Some(mask.as_slice()), history),
            Self::Few(tokens) if tokens.len() == logits.len() => sampler.sample_among(tokens, logits, history),
            Self::Few(tokens) => {
                let some: Option<Vec<_>> = tokens.iter().map(|token| logits.get(*token as usize).copied()).collect();
                sampler.sample_among(tokens, &some?, history)
            }
        }
    }
}
