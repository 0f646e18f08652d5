//! Biases for a small model: for or against a call, towards the tool and the choices that the request means, and
//! towards the words that were really said.
//!
//! They are added to the logits and are bounded, so a model that is sure of something else still has its way. They
//! depend only on the request and the turn so far, so a draft is continued as it would have gone on.

mod copying;
mod place;

use std::collections::HashMap;
use std::sync::Arc;

use agentlib_core::decode::{CALL_OPEN, Dialect, Token, Vocabulary};
use agentlib_core::judgement::spelled_out;
use agentlib_core::tool::ToolSpec;
use place::Place;
use serde_json::{Value, json};

use super::intent::Intent;
use super::relevance::{Relevance, own_name};
use crate::turn::Guide;
use crate::turn::grammar::Grammars;

/// A longer call is left to the model, and so is a longer list of choices.
const STEERED_BYTES: usize = 2048;
const STEERED_CHOICES: usize = 32;
/// The most that any logit gains or loses.
const MOST: f32 = 12.0;
/// What a whole point of likeness is worth, in logits.
const SCALE: f32 = 30.0;

pub(crate) struct Steering {
    intent: Intent,
    tools: Arc<[ToolSpec]>,
    callable: Vec<String>,
    relevance: Arc<Relevance>,
    /// A model that was trained on tools knows when it is done, and what an argument is.
    is_trained: bool,
    /// The tokens that begin a call, if the turn's first token decides between that and an answer.
    opening: Vec<Token>,
    /// What the first of them gains.
    urge: f32,
}

impl Steering {
    pub(crate) fn new(
        intent: Intent,
        request: &agentlib_core::provider::ModelRequest,
        relevance: Arc<Relevance>,
        dialect: Dialect,
        vocabulary: Option<&dyn Vocabulary>,
    ) -> Self {
        Self {
            opening: vocabulary.map(|vocabulary| opening(vocabulary, dialect)).unwrap_or_default(),
            urge: (SCALE * intent.lead).clamp(-MOST, MOST),
            is_trained: dialect != Dialect::Generic,
            tools: request.tools.clone(),
            callable: request.callable.clone(),
            relevance,
            intent,
        }
    }

    /// The texts that can stand at `place`, each with how far it lies behind the best.
    fn choices(&self, place: &Place) -> Option<Vec<(String, f32)>> {
        let (tool, key) = match place {
            Place::Name => {
                let tools = self.tools.iter().zip(&self.intent.lags);
                let callable = tools.filter(|(tool, _)| self.callable.is_empty() || self.callable.contains(&tool.name));
                return Some(callable.map(|(tool, lag)| (format!(" {}", json!(tool.name)), *lag)).collect());
            }
            Place::Value { tool, key, .. } => (self.tool(tool)?, key),
            Place::Arguments { .. } => return None,
        };
        let (schema, name) = (&tool.schema.arguments()["properties"][key], own_name(tool));
        let (values, meanings): (Vec<Value>, Vec<String>) = match schema["enum"].as_array() {
            Some(values) if values.len() <= STEERED_CHOICES => {
                values.iter().filter_map(|it| Some((it.clone(), format!("{name} {}", spelled_out(it.as_str()?))))).unzip()
            }
            None if schema["type"] == "boolean" => {
                let key = spelled_out(key);
                (vec![true.into(), false.into()], vec![format!("{name} {key} on"), format!("{name} un{key} off")])
            }
            _ => return None,
        };
        let lags = self.relevance.lags(&meanings, &self.intent.queries).unwrap_or_else(|| {
            let said = spelled_out(self.intent.sources[0].source());
            let is_said = |meaning: &String| said.split(' ').any(|word| meaning.rsplit(' ').next() == Some(word));
            meanings.iter().map(|meaning| if is_said(meaning) { 0.0 } else { MOST / SCALE / 2.0 }).collect()
        });
        Some(values.iter().map(|value| format!(" {value}")).zip(lags).collect())
    }

    fn tool(&self, name: &str) -> Option<&ToolSpec> {
        self.tools.iter().find(|tool| tool.name == name)
    }
}

impl Guide for Steering {
    /// The bias of the token that begins a call. One that is not wanted at the start is not wanted later.
    fn outside(&self, turn: &[Token]) -> Option<(Token, f32)> {
        Some((*self.opening.first()?, self.urge)).filter(|_| turn.is_empty() || self.urge < 0.0 && turn[0] != self.opening[0])
    }

    /// The rest of the opening, once the turn has begun it.
    fn forced(&self, turn: &[Token]) -> &[Token] {
        self.opening.strip_prefix(turn).filter(|_| !turn.is_empty()).unwrap_or_default()
    }

    fn within(&self, call: &str, grammars: &Grammars) -> Vec<(Token, f32)> {
        let Some((place, written)) = Some(call.trim_start()).filter(|call| call.len() < STEERED_BYTES).and_then(place::of) else {
            return Vec::new();
        };
        if let Some(choices) = self.choices(&place) {
            // They only lose, so that a value which is none of them is never turned into one.
            let open: Vec<_> = choices.iter().filter_map(|(text, lag)| Some((text.strip_prefix(written)?, *lag))).collect();
            let least = open.iter().map(|(_, lag)| *lag).fold(f32::MAX, f32::min);
            let losses = open.iter().map(|(rest, lag)| (rest, -(SCALE * (lag - least)).min(MOST)));
            return losses.flat_map(|(rest, loss)| grammars.beginning(rest).into_iter().map(move |token| (token, loss))).collect();
        }
        let Place::Value { tool, given, key, .. } = &place else { return Vec::new() };
        let Some(tool) = self.tool(tool) else { return Vec::new() };
        let copier = copying::Copier { intent: &self.intent, tool, key, given, is_trained: self.is_trained };
        let (mut gains, pull) = (HashMap::new(), if self.is_trained { MOST / 2.0 } else { MOST });
        for (rest, weight) in copier.continuations(written) {
            let tokens = grammars.beginning(&rest);
            // A model that has split a word in an unusual way goes on with some other word.
            for (token, share) in tokens.iter().zip(std::iter::once(1.0).chain(std::iter::repeat(0.5))) {
                let gain = gains.entry(*token).or_insert(0.0_f32);
                *gain = gain.max(pull * weight * share);
            }
        }
        gains.into_iter().collect()
    }
}

/// The tokens of a call's start as the prompt has them, after a line break. None if they spell something else.
fn opening(vocabulary: &dyn Vocabulary, dialect: Dialect) -> Vec<Token> {
    let is_taught = dialect == Dialect::Generic;
    let text = if is_taught { format!("{CALL_OPEN}{{\"name\":") } else { dialect.call_tags()[0].into() };
    let mut tokens = Vec::new();
    vocabulary.tokenize(&format!("\n{text}"), !is_taught, &mut tokens).ok();
    let spells = |tokens: &&[Token]| {
        let mut bytes = Vec::new();
        tokens.iter().for_each(|token| crate::turn::grammar::visible_piece(vocabulary, dialect, *token, &mut bytes));
        bytes == text.as_bytes()
    };
    (0..tokens.len()).map(|start| &tokens[start..]).find(spells).unwrap_or_default().into()
}
