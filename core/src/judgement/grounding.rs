//! Whether a call's addresses, ids, names and texts stand in the conversation, and where.

use alloc::format;
use alloc::string::String;
use core::cell::OnceCell;

use super::addresses::{Address, Shape, stands_in};
use super::doubt::{DoubtKind, Objection};
use super::exchange::{Exchange, Stems};
use super::nature::{Slot, Sort, spelled_out};
use crate::run::ToolCall;
use crate::spoken::{Clause, Kind, Text, fold, split};
use crate::tool::ToolSpec;

/// The model may look things up so often for one request before it is taken to have found nothing.
const LOOKUPS: usize = 3;

pub(super) struct Grounder<'a> {
    pub(super) exchange: &'a Exchange<'a>,
    pub(super) tool: &'a ToolSpec,
    pub(super) call: &'a ToolCall,
    pub(super) slots: &'a [Slot],
    pub(super) asker: Option<&'a Clause>,
    pub(super) facts: &'a [String],
    /// What [`facts_asked_for`](Self::facts_asked_for) has worked out.
    pub(super) asked_for: OnceCell<Stems>,
}

/// A value as the conversation has it, and the entry of a result that it comes from.
pub(super) struct Grounded<'a> {
    pub(super) value: String,
    pub(super) record: Option<&'a str>,
}

impl<'a> Grounder<'a> {
    /// There is nothing if a slot that is not required is best left out.
    pub(super) fn ground(&self, slot: &Slot) -> Result<Option<Grounded<'a>>, Objection> {
        let grounded = match (slot.sort, Shape::of(slot.text())) {
            (Sort::Address(shape), _)
            | (Sort::Recipient, Some(shape))
            | (Sort::Text, Some(shape @ (Shape::Email | Shape::Phone))) => self.address(slot, shape),
            (Sort::Recipient, None)
                if self.new_words(slot).is_empty()
                    && (!self.stands(slot.text()) || self.exchange.stems(slot.text()).is_empty()) =>
            {
                Err(self.lacking(slot, None))
            }
            _ => match self.addressee_in_place_of(slot) {
                Some(name) => name.map(String::from),
                None => self.text(slot),
            }
            .map(|value| Grounded { value, record: None }),
        };
        match grounded {
            Err(Objection { kind: DoubtKind::Missing | DoubtKind::Invented | DoubtKind::NotFound, .. })
                if !slot.is_required && (!matches!(slot.sort, Sort::Address(_)) || slot.text().trim().is_empty()) =>
            {
                Ok(None)
            }
            grounded => grounded.map(Some).map_err(|objection| objection.about(&slot.key)),
        }
    }

    /// The objection to a value that stands nowhere, and that a lookup could give.
    pub(super) fn lacking(&self, slot: &Slot, shape: Option<Shape>) -> Objection {
        let (exchange, key) = (self.exchange, &slot.key);
        let has_failed = exchange.lookups().next_back().is_some_and(super::Step::has_found_nothing);
        let has_some = exchange.found.iter().flat_map(|it| Address::all(it.source())).any(|it| Some(it.shape) == shape);
        if exchange.readers().next().is_none() || self.subject().is_empty() && exchange.lookups().next().is_none() {
            Objection::new(DoubtKind::Missing, format!("The user has not given `{key}`. Ask them for it."))
        } else if has_failed || exchange.lookups().count() >= LOOKUPS {
            Objection::new(DoubtKind::NotFound, format!("No lookup has found `{key}`. Tell the user so."))
        } else if has_some {
            Objection::new(DoubtKind::Unclear, format!("No result has that `{key}`. Copy it from the result."))
        } else {
            Objection::new(DoubtKind::Invented, format!("You do not know `{key}` yet. Look it up first."))
        }
    }

    /// The words of a value that the conversation has, beside those that ask for the tool.
    pub(super) fn new_words(&self, slot: &Slot) -> Stems {
        let exchange = self.exchange;
        let addresses = self.slots.iter().filter(|it| it.place != slot.place && matches!(it.sort, Sort::Address(_)));
        let taken: Stems = addresses.flat_map(|it| exchange.stems(it.text())).collect();
        // "Call me back" is a text, though all its words could ask for a tool.
        let first = self
            .asker
            .and_then(|clause| exchange.request.words[clause.words.clone()].iter().find(|it| !it.is_grammar()));
        let mut asking = exchange.stems(&spelled_out(&self.tool.name));
        asking.extend(first.filter(|word| word.is(Kind::Errand)).map(|word| word.stem().into()));
        let described = exchange.stems(&self.tool.description);
        let errands =
            exchange.request.words.iter().filter(|word| word.is(Kind::Errand) && described.contains(word.stem()));
        asking.extend(errands.map(|word| word.stem().into()));
        let mut own = &(&exchange.stems(slot.text()) - &taken) - &asking;
        let (told, mut known) = (
            exchange.stems(&format!("{} {}", exchange.instructions, exchange.question)),
            self.facts_asked_for().clone(),
        );
        for text in [&exchange.request].into_iter().chain(&exchange.found).chain(exchange.earlier()) {
            known.extend(split(text.source()).iter().map(|word| word.stem().into()));
            if !known.is_disjoint(&own) {
                break;
            }
        }
        own.retain(|stem| known.contains(stem) || told.contains(stem) && slot.sort != Sort::Text);
        own
    }

    /// The words that ask for the tool, and name nothing.
    pub(super) fn errand(&self) -> Stems {
        let mut stems = self.exchange.stems(&format!("{} {}", spelled_out(&self.tool.name), self.tool.description));
        stems.extend(
            self.exchange.request.words.iter().filter(|word| word.is(Kind::Errand)).map(|word| word.stem().into()),
        );
        stems
    }

    /// What the request names, beside its verb and the words that the call has taken over.
    pub(super) fn subject(&self) -> Stems {
        let (request, errand) = (&self.exchange.request, self.errand());
        let is_value =
            |at: &usize| request.mentions.iter().any(|mention| !mention.is_weak && mention.words.contains(at));
        let texts = self
            .slots
            .iter()
            .filter(|slot| matches!(slot.sort, Sort::Text | Sort::Choice) || Shape::of(slot.text()).is_some());
        let taken: Stems = texts.flat_map(|slot| self.exchange.stems(slot.text())).collect();
        let named =
            (0..request.words.len()).filter(|at| !request.words[*at].is_grammar()).skip(1).filter(|at| !is_value(at));
        let stems = named.map(|at| String::from(request.words[at].stem()));
        stems.filter(|stem| !errand.contains(stem) && !taken.contains(stem)).collect()
    }

    pub(super) fn refers_back(&self) -> bool {
        let request = &self.exchange.request;
        let own = self.asker.map(|clause| clause.words.clone()).unwrap_or_default();
        let end = request.content(own.clone()).map_or(own.end, |content| content.start);
        (own.start..end).any(|at| request.is(at, Kind::Back))
    }

    /// Whether the user, a tool or the app has given it.
    pub(super) fn stands(&self, value: &str) -> bool {
        let Exchange { request, found, instructions, question, .. } = self.exchange;
        let texts = [request].into_iter().chain(found).chain(self.exchange.earlier()).map(Text::source);
        texts.chain([*instructions, question, &self.tool.description]).any(|text| stands_in(value, &fold(text)))
    }
}
