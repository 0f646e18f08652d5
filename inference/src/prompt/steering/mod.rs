//! Biases for a model that was not trained on tools: for or against a call, towards the tool that
//! the request is about, and towards values that were really said.
//!
//! They are added to the logits, so a model that is sure of something else still has its way. They
//! depend only on the request and the turn so far, so a draft is continued as it would have gone on.

mod place;

use agentlib_core::decode::{CALL_CLOSE, CALL_OPEN, Token, Vocabulary};
use place::Place;
use serde_json::{Map, Value, json};

use super::relevance::{Intent, Profile, Slot, best, items};
use crate::turn::Guide;
use crate::turn::grammar::Grammars;

/// A longer call is left to the model.
const STEERED_BYTES: usize = 2048;
/// The most that a call is urged or held back. It is urged twice as much where no example shows one.
const MOST_URGE: f32 = 12.0;
const URGE_FOR_LEAD: f32 = 100.0;
/// A model that has seen examples is this much too ready to call.
const EAGERNESS: f32 = 3.0;
const NAME_BIAS: f32 = 20.0;
const KEY_BIAS: f32 = 9.0;
/// That of the best value: where every example copies it from the request, and elsewhere.
const COPY_BIAS: f32 = 11.0;
const VALUE_BIAS: f32 = 8.0;
/// What another value loses for each point that it scores less.
const WORSE_VALUE: f32 = 1.6;
/// What a token loses that is not the usual start of its text.
const UNUSUAL_SPLIT: f32 = 5.0;
/// A value with this score calls for an optional argument, or for one more item of a list.
const DUE: f32 = 1.5;

pub(crate) struct Steering {
    intent: Intent,
    /// The tokens that begin a call.
    opening: Vec<Token>,
    /// What the first of them gains.
    urge: f32,
    is_urged: bool,
}

impl Steering {
    /// `is_free` says that the turn's first token decides between a call and an answer.
    pub(crate) fn new(intent: Intent, vocabulary: &dyn Vocabulary, is_free: bool) -> Self {
        let lead = if intent.lack().is_some() { f32::NEG_INFINITY } else { intent.lead() };
        let specs = &intent.request().index.specs;
        let is_untaught = best(&intent.scores).is_some_and(|(tool, _)| specs[tool].examples.is_empty());
        // A call that has failed may be mended and made again.
        let least = if intent.has_failed { 0.0 } else { -MOST_URGE };
        let urge =
            (URGE_FOR_LEAD * lead - EAGERNESS).clamp(least, if is_untaught { 2.0 * MOST_URGE } else { MOST_URGE });
        Self { opening: if is_free { opening(vocabulary) } else { Vec::new() }, urge, is_urged: lead > 0.0, intent }
    }

    fn texts_at(&self, place: &Place) -> Option<Vec<(String, f32)>> {
        let index = &self.intent.request().index;
        let profile = |name: &str| Some(&index.tools[index.specs.iter().position(|spec| spec.name == name)?]);
        Some(match place {
            Place::Name => {
                let named = |name: &str| format!(" {}, \"arguments\":", json!(name));
                let scale = best(&self.intent.scores).map_or(1.0, |(_, top)| top.max(0.2).sqrt());
                let tools = index.specs.iter().zip(&self.intent.scores);
                tools.map(|(spec, score)| (named(&spec.name), NAME_BIAS * score / scale)).collect()
            }
            Place::Arguments { tool } => {
                vec![(format!(" {{{}", self.next_key(profile(tool)?, &Map::new(), 0, "")), KEY_BIAS)]
            }
            Place::Value { tool, given, key, in_list } => {
                let tool = profile(tool)?;
                let at = tool.slots.iter().position(|slot| slot.name == *key)?;
                self.values_with_endings(tool, at, given, *in_list)
            }
        })
    }

    fn values_with_endings(
        &self,
        tool: &Profile,
        at: usize,
        given: &Map<String, Value>,
        in_list: bool,
    ) -> Vec<(String, f32)> {
        let (slot, mut texts) = (&tool.slots[at], Vec::new());
        let values = self.values(tool, slot, given);
        let top = values.iter().map(|(_, score)| *score).fold(0.0, f32::max);
        for (value, score) in values {
            let bias = if slot.is_verbatim { COPY_BIAS } else { VALUE_BIAS } + WORSE_VALUE * (score - top);
            if bias <= 0.0 {
                continue;
            }
            let start = format!("{}{value}", if slot.is_list && !in_list { " [" } else { " " });
            let close = if slot.is_list { "]" } else { "" };
            let mut given = given.clone();
            let earlier = given.remove(&slot.name).unwrap_or_default();
            given.insert(slot.name.clone(), items(&earlier).iter().cloned().chain([value]).collect());
            let is_last = at + 1 == tool.slots.len();
            // Working out the next key is worth its time only for a value that is likely to be taken.
            let next =
                if is_last || score + 2.0 >= top { self.next_key(tool, &given, at + 1, ", ") } else { ",".into() };
            texts.push((format!("{start}{close}{next}"), bias));
            texts.extend([",", "}}</"].map(|ending| (format!("{start}{close}{ending}"), bias - KEY_BIAS)));
            if slot.is_list && (score + 2.0 < top || self.has_likely_value(tool, slot, &given)) {
                texts.push((format!("{start}, "), bias));
            }
        }
        texts
    }

    /// The key of the first slot from number `from` on that is required or has a likely value, or else the call's end.
    fn next_key(&self, tool: &Profile, given: &Map<String, Value>, from: usize, lead: &str) -> String {
        let is_due = |slot: &&Slot| slot.required || self.has_likely_value(tool, slot, given);
        let due = tool.slots[from..].iter().find(is_due);
        due.map_or_else(|| format!("}}}}{CALL_CLOSE}"), |slot| format!("{lead}{}:", json!(slot.name)))
    }

    fn has_likely_value(&self, tool: &Profile, slot: &Slot, given: &Map<String, Value>) -> bool {
        self.values(tool, slot, given).iter().any(|(_, score)| *score > DUE)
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

impl Guide for Steering {
    /// The bias of the token that begins a call. One that is not wanted at the start is not wanted later.
    fn outside(&self, turn: &[Token]) -> Option<(Token, f32)> {
        Some((*self.opening.first()?, self.urge)).filter(|_| turn.is_empty() || !self.is_urged)
    }

    /// The rest of the opening, once the turn has begun one that it was urged to.
    fn forced(&self, turn: &[Token]) -> &[Token] {
        self.opening.strip_prefix(turn).filter(|_| !turn.is_empty() && self.is_urged).unwrap_or_default()
    }

    fn within(&self, call: &str, grammars: &Grammars) -> Vec<(Token, f32)> {
        let Some((place, written)) = Some(call).filter(|call| call.len() < STEERED_BYTES).and_then(place::of) else {
            return Vec::new();
        };
        let mut biases = Vec::new();
        for (text, bias) in self.texts_at(&place).unwrap_or_default() {
            let tokens = text.strip_prefix(written).map(|rest| grammars.beginning(rest)).unwrap_or_default();
            biases.extend(tokens.first().map(|usual| (*usual, bias)));
            // A model that has split a word in an unusual way goes on with some other word.
            biases.extend(tokens.iter().map(|token| (*token, bias - UNUSUAL_SPLIT)));
        }
        biases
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

#[cfg(test)]
mod tests;
