//! Whether a text gives away a remembered fact that the user has not asked for.

use alloc::format;
use alloc::string::String;

use super::doubt::{DoubtKind, Objection};
use super::exchange::Stems;
use super::grounding::Grounder;
use super::nature::{Slot, Sort};

impl Grounder<'_> {
    /// The stems of the facts that the request names, by a word that is neither dictated nor the recipient.
    pub(super) fn facts_asked_for(&self) -> &Stems {
        self.asked_for.get_or_init(|| if self.facts.is_empty() { Stems::new() } else { self.named_facts() })
    }

    fn named_facts(&self) -> Stems {
        let exchange = self.exchange;
        let asking = exchange.clauses.iter().map(|clause| exchange.request.without_content(clause.words.clone()));
        let recipients = self.slots.iter().filter(|it| it.sort == Sort::Recipient);
        let recipients = recipients.map(|it| self.addressee_in_place_of(it).and_then(Result::ok).unwrap_or(it.text()));
        let mut named: Stems = asking.flat_map(|words| exchange.stems(&words)).collect();
        named = &(&named - &self.errand()) - &recipients.flat_map(|name| exchange.stems(name)).collect();
        self.facts.iter().map(|fact| exchange.stems(fact)).filter(|fact| !fact.is_disjoint(&named)).flatten().collect()
    }

    /// Facts come by their likeness to the request, and a small model copies what it is shown.
    pub(super) fn check_facts_in(&self, slot: &Slot, value: &str) -> Result<(), Objection> {
        let exchange = self.exchange;
        if self.facts.is_empty() {
            return Ok(());
        }
        let mut given = self.facts_asked_for().clone();
        given.extend([&exchange.request].into_iter().chain(&exchange.found).flat_map(|it| exchange.stems(it.source())));
        // "Send it to Ann" may mean what the last answer has.
        let answer = exchange.before.last().filter(|_| self.refers_back());
        given.extend(answer.into_iter().flat_map(|answer| exchange.stems(&answer.text())));
        let written = exchange.stems(value);
        let is_given_away = |fact: &String| {
            let private = &exchange.stems(fact) - &given;
            let mut taken = private.intersection(&written);
            2 * taken.clone().count() >= private.len().max(1)
                || taken.any(|stem| stem.contains(|sign: char| sign.is_ascii_digit()))
        };
        let reason = format!("Put only what the user asked for in `{}`.", slot.key);
        if self.facts.iter().any(is_given_away) { Err(Objection::new(DoubtKind::Unclear, reason)) } else { Ok(()) }
    }
}
