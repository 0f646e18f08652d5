//! Biases for a model that was not trained on tools: for or against a call, towards the tool that
//! the request is about, and towards values that were really said.
//!
//! They are added to the logits, so a model that is sure of something else still has its way. They
//! depend only on the request and the turn so far, so a draft is continued as it would have gone on.

mod place;

use agentlib_core::decode::{CALL_CLOSE, CALL_OPEN, Token, Vocabulary};
use place::Place;
use serde_json::{Map, Value, json};

use crate::relevance::{Intent, Profile, Slot, best};

/// A longer call is left to the model.
const STEERED_BYTES: usize = 2048;

pub(crate) struct Steering {
    intent: Intent,
    /// The tokens that begin a call.
    opening: Vec<Token>,
    /// What the first of them gains.
    urge: f32,
}

impl Steering {
    /// `is_free` says that the turn's first token decides between a call and an answer.
    pub(crate) fn new(intent: Intent, vocabulary: &dyn Vocabulary, is_free: bool) -> Self {
        let lead = if intent.lack().is_some() { -2.0 } else { intent.lead() };
        let most = knob!(MOST, 12.0);
        let untaught = best(&intent.scores).is_some_and(|(tool, _)| intent.request().index.specs[tool].examples.is_empty());
        // A call that has failed may be mended and made again.
        let least = if intent.has_failed { 0.0 } else { -most };
        let urge = (knob!(URGE, 100.0) * lead).clamp(least, if untaught { 2.0 * most } else { most });
        if std::env::var("DUMP").is_ok() {
            let order = crate::relevance::ranked(&intent.scores);
            let top: Vec<_> = order.iter().take(3).map(|t| format!("{} {:.2}", intent.request().index.specs[*t].name, intent.scores[*t])).collect();
            eprintln!("   # {top:?} chat {:.2} lead {:.2} lack {:?}", intent.chat.1, intent.lead(), intent.lack().map(|l| &l.1.name));
        }
        Self { opening: if is_free { opening(vocabulary) } else { Vec::new() }, urge, intent }
    }

    /// The bias of the turn's first token.
    pub(crate) fn at_start(&self) -> Option<(Token, f32)> {
        Some((*self.opening.first()?, self.urge))
    }

    /// The rest of the opening, once the turn has begun one that it was urged to.
    pub(crate) fn forced(&self, turn: &[Token]) -> &[Token] {
        self.opening.strip_prefix(turn).filter(|_| !turn.is_empty() && self.urge > 0.0).unwrap_or_default()
    }

    /// Texts that `call` may go on with, and what a token gains by beginning one.
    pub(crate) fn continuations(&self, call: &str) -> Vec<(String, f32)> {
        let Some((place, written)) = Some(call).filter(|call| call.len() < STEERED_BYTES).and_then(place::of) else {
            return Vec::new();
        };
        let all = self.texts_at(&place).unwrap_or_default().into_iter();
        all.filter_map(|(text, bias)| Some((text.strip_prefix(written)?.into(), bias))).collect()
    }

    fn texts_at(&self, place: &Place) -> Option<Vec<(String, f32)>> {
        let index = &self.intent.request().index;
        let profile = |name: &str| Some(&index.tools[index.specs.iter().position(|spec| spec.name == name)?]);
        Some(match place {
            Place::Name => {
                let named = |name: &str| format!(" {}, \"arguments\":", json!(name));
                let scale = best(&self.intent.scores).map_or(1.0, |(_, top)| top.max(0.2).sqrt());
                let tools = index.specs.iter().zip(&self.intent.scores);
                tools.map(|(spec, score)| (named(&spec.name), knob!(ALPHA, 6.0) * score / scale)).collect()
            }
            Place::Arguments { tool } => vec![(format!(" {{{}", self.next_key(profile(tool)?, &Map::new(), 0, "")), knob!(KEYB, 6.0))],
            Place::Value { tool, given, key, in_list } => {
                let tool = profile(tool)?;
                let at = tool.slots.iter().position(|slot| slot.name == *key)?;
                self.values_with_endings(tool, at, given, *in_list)
            }
        })
    }

    fn values_with_endings(&self, tool: &Profile, at: usize, given: &Map<String, Value>, in_list: bool) -> Vec<(String, f32)> {
        let (slot, mut texts) = (&tool.slots[at], Vec::new());
        let values = self.values(tool, slot, given);
        let top = values.iter().map(|(_, score)| *score).fold(0.0, f32::max);
        for (value, score) in values {
            let bias = if slot.is_verbatim { knob!(BETA, 11.0) } else { knob!(BETA2, 8.0) } + knob!(GAIN, 1.6) * (score - top);
            if bias <= 0.0 {
                continue;
            }
            let start = format!("{}{value}", if slot.is_list && !in_list { " [" } else { " " });
            let close = if slot.is_list { "]" } else { "" };
            let mut given = given.clone();
            given[&slot.name] = value;
            let is_last = at + 1 == tool.slots.len();
            // Working out the next key is worth its time only for a value that is likely to be taken.
            let next = if is_last || score + 2.0 >= top { self.next_key(tool, &given, at + 1, ", ") } else { ",".into() };
            texts.push((format!("{start}{close}{next}"), bias));
            let others = [",", "}}</"].map(|ending| (format!("{start}{close}{ending}"), bias - knob!(KEYB, 6.0)));
            texts.extend(others.into_iter().chain(slot.is_list.then(|| (format!("{start}, "), bias))));
        }
        texts
    }

    /// The key of the first slot from number `from` on that is required or has a likely value, or else the call's end.
    fn next_key(&self, tool: &Profile, given: &Map<String, Value>, from: usize, lead: &str) -> String {
        let is_due = |slot: &&Slot| slot.required || self.values(tool, slot, given).iter().any(|(_, score)| *score > knob!(DUE, 1.5));
        let due = tool.slots[from..].iter().find(is_due);
        due.map_or_else(|| format!("}}}}{CALL_CLOSE}"), |slot| format!("{lead}{}:", json!(slot.name)))
    }

    fn values(&self, tool: &Profile, slot: &Slot, given: &Map<String, Value>) -> Vec<(Value, f32)> {
        let given = Value::Object(given.clone());
        let sources = self.intent.sources.iter().cloned();
        sources
            .flat_map(|mut source| {
                source.spend(&given);
                source.values(tool, slot)
            })
            .collect()
    }
}

/// The tokens of a call's start as the examples have them, after a line break. None if they spell something else.
fn opening(vocabulary: &dyn Vocabulary) -> Vec<Token> {
    let (text, mut tokens) = (format!("{CALL_OPEN}{{\"name\":"), Vec::new());
    vocabulary.tokenize(&format!("\n{text}"), false, &mut tokens).ok();
    let spells = |tokens: &&[Token]| {
        let mut bytes = Vec::new();
        tokens.iter().for_each(|token| vocabulary.piece(*token, &mut bytes));
        bytes == text.as_bytes()
    };
    (0..tokens.len()).map(|start| &tokens[start..]).find(spells).unwrap_or_default().into()
}
