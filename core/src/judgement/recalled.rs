//! Whether a text gives away a remembered fact that the user has not asked for.

use alloc::format;
use alloc::vec::Vec;

use super::doubt::{DoubtKind, Objection};
use super::exchange::Stems;
use super::grounding::Grounder;
use super::nature::{Slot, Sort};

impl Grounder<'_> {
    /// Facts come by their likeness to the request, and a small model copies what it is shown. So a text may have one
    /// only if the request names it, by a word that is neither dictated nor the recipient.
    pub(super) fn check_facts_in(&self, slot: &Slot, value: &str) -> Result<(), Objection> {
        let (exchange, request) = (self.exchange, &self.exchange.request);
        if self.facts.is_empty() || self.refers_back() && !exchange.before.is_empty() {
            return Ok(());
        }
        let mut given = exchange.stems(request.source());
        given.extend(exchange.found.iter().flat_map(|result| exchange.stems(result.source())));
        let (added, mut named) = (&exchange.stems(value) - &given, Stems::new());
        for clause in &exchange.clauses {
            named.extend(exchange.stems(&request.without_content(clause.words.clone())));
        }
        let recipients = self.slots.iter().filter(|it| it.sort == Sort::Recipient);
        let named = &(&named - &self.errand()) - &recipients.flat_map(|it| exchange.stems(it.text())).collect();

        let (asked, others): (Vec<_>, Vec<_>) =
            self.facts.iter().map(|fact| exchange.stems(fact)).partition(|fact| !fact.is_disjoint(&named));
        let added = &added - &asked.into_iter().flatten().collect();
        let is_given_away = |fact: &Stems| {
            let mut taken = fact.intersection(&added);
            2 * taken.clone().count() >= fact.difference(&given).count().max(1)
                || taken.any(|stem| stem.contains(|sign: char| sign.is_ascii_digit()))
        };
        let reason = format!("Put only what the user asked for in `{}`.", slot.key);
        if others.iter().any(is_given_away) { Err(Objection::new(DoubtKind::Unclear, reason)) } else { Ok(()) }
    }
}
