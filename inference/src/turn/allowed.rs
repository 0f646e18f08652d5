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

    /// `logits` is a whole row, or has just the few that are allowed.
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
