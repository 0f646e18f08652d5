//! How sure the model is of each call, from the probabilities of the tokens that it chooses.

use agentlib_core::decode::Token;
use agentlib_core::judgement::Confidence;
use agentlib_core::tool::ToolSpec;

/// A token that lies further behind the best adds nothing that shows in a percentage.
const NEGLIGIBLE: f32 = 16.0;
/// That of a token which was forced, or was chosen outside of a call.
pub(super) const CERTAIN: u8 = 100;

/// The probability of `token` among the `scored` ones, in percent. A draft keeps it with the token.
pub(super) fn percent(token: Token, scored: impl Iterator<Item = (Token, f32)> + Clone) -> u8 {
    let Some((_, own)) = scored.clone().find(|(other, _)| *other == token) else { return 0 };
    let total: f32 = scored.map(|(_, logit)| logit - own).filter(|lead| *lead > -NEGLIGIBLE).map(f32::exp).sum();
    (f32::from(CERTAIN) / total).round() as u8
}

/// Gathers the figures of the call in progress.
pub(super) struct Sureness {
    call: f64,
    name: f64,
    argument: f64,
    is_named: bool,
}

impl Default for Sureness {
    fn default() -> Self {
        Self { call: 1.0, name: 1.0, argument: 1.0, is_named: false }
    }
}

impl Sureness {
    /// Takes a token that was chosen after the text of this open `call`, or outside of one.
    pub(super) fn add(&mut self, percent: u8, call: Option<&str>, tools: &[ToolSpec]) {
        let chance = f64::from(percent) / f64::from(CERTAIN);
        let has_name = |call: &str, name: &str| {
            let ends = |rest: &str| rest.starts_with(|next: char| !next.is_alphanumeric() && !"._-".contains(next));
            call.rsplit_once(name).is_some_and(|(_, rest)| ends(rest))
        };
        match call {
            None => self.call *= chance,
            Some(call) => {
                self.is_named = self.is_named || tools.iter().any(|tool| has_name(call, &tool.name));
                if self.is_named { self.argument = self.argument.min(chance) } else { self.name *= chance }
            }
        }
    }

    pub(super) fn confidence(&self) -> Confidence {
        let rounded = |chance: f64| (chance * 100.0).round() / 100.0;
        Confidence::new(rounded(self.call), rounded(self.name), rounded(self.argument))
    }
}
