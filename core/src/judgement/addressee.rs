//! Whether a message goes to the one whom the user named, and not to a word of its own text.

use alloc::format;
use alloc::vec::Vec;
use core::ops::Range;

use super::doubt::{DoubtKind, Objection};
use super::grounding::Grounder;
use super::nature::{Slot, Sort, has_any, is_wording};
use crate::spoken::{Kind, Text};

impl<'a> Grounder<'a> {
    /// If `slot` has only words of the text, as "car" in "Text Max that the car is here", this gives the name that
    /// belongs there, or else the objection.
    pub(super) fn addressee_in_place_of(&self, slot: &Slot) -> Option<Result<&'a str, Objection>> {
        let (exchange, request, clause) = (self.exchange, &self.exchange.request, self.asker?.words.clone());
        let wording = self.slots.iter().find(|it| it.sort == Sort::Text && is_wording(&it.key))?;
        if slot.sort != Sort::Recipient || !has_any(&slot.name, "to recipient recipients contact") {
            return None;
        }
        let verb = clause.clone().find(|at| !request.words[*at].is_grammar())?;
        let (marked, mut names) = (request.content(clause.clone()), names_in(request, verb + 1..clause.end));
        names.retain(|name| marked.as_ref().is_none_or(|content| !content.contains(&name.start)));
        let first = names.first().filter(|name| name.start == verb + 1).cloned();
        // "Send Hamlet to Ann" has no text after its first name, and "Text Ann I am late" has.
        let goes_on = |name: &Range<usize>| name.end < clause.end && !is_link(request, name.end);
        let content = marked.clone().or(first.clone().filter(goes_on).map(|name| name.end..clause.end))?;
        names.truncate(if marked.is_some() { names.len() } else { 1 });

        let (own, inside) = (exchange.stems(slot.text()), exchange.stems(request.written(content.clone())));
        let around = clause.filter(|at| !content.contains(at)).map(|at| request.words[at].stem().into()).collect();
        let text = exchange.stems(wording.text());
        // In `Text "Ann" hello` the marks are around the name.
        let is_text_around = text.is_subset(&around) && text.is_disjoint(&inside) && !text.is_empty();
        if !own.is_subset(&inside) || !own.is_disjoint(&around) || is_text_around {
            return None;
        }
        let at = content.clone().find(|at| own.contains(request.words[*at].stem()))?;
        let is_led_to = (at.saturating_sub(2)..at).any(|at| content.contains(&at) && request.words[at].text == "to");
        let could_be_meant = is_name(request, at) || is_led_to;
        if could_be_meant && (marked.is_none() || first.is_none()) {
            return None;
        }
        let reason = format!("`{}` is whom it is for, and no part of `{}`.", slot.key, wording.key);
        Some(match &names[..] {
            // The first name of "Send WhatsApp saying hi to Max" is not the one.
            [name] if !could_be_meant => Ok(request.written(name.clone())),
            _ => Err(Objection::new(DoubtKind::Unclear, reason)),
        })
    }
}

fn is_link(request: &Text, at: usize) -> bool {
    request.is(at, Kind::Filler) || request.is(at, Kind::Content)
}

/// An article tells a German noun, or "a WhatsApp", from a name.
fn is_name(request: &Text, at: usize) -> bool {
    let word = &request.words[at];
    let is_value = request.mentions.iter().any(|it| !it.is_weak && it.words.contains(&at));
    let is_noun = at > 0 && [Kind::Article, Kind::One, Kind::Owner].iter().any(|kind| request.is(at - 1, *kind));
    request.written(at..at + 1).starts_with(char::is_uppercase)
        && !(word.is_grammar() || word.is_errand() || is_value || is_noun)
}

/// Each run of words that could be a name.
fn names_in(request: &Text, words: Range<usize>) -> Vec<Range<usize>> {
    let mut names = Vec::<Range<usize>>::new();
    for at in words.filter(|at| is_name(request, *at)) {
        match names.last_mut().filter(|name| name.end == at && request.gap(at) == " ") {
            Some(name) => name.end += 1,
            None => names.push(at..at + 1),
        }
    }
    names
}
