//! What a tool's name, description, schema and examples say about requests for it.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use agentlib_core::tool::{Example, ToolSpec};
use serde_json::Value;

use super::lexicon::{Lexicon, Term};
use super::words::{Shape, Word, spelled_out, words};

/// No more of a description or an example is read.
const TEXT_WORDS: usize = 512;
/// How much the words of a tool's name and of its examples' values count. All others count 1.
const NAME_WEIGHT: f32 = 1.4;
const VALUE_WEIGHT: f32 = 0.8;
/// Stands for the start or the end of a text, as a word's neighbour.
pub(crate) const EDGE: &str = "";

/// Each word of an agent's tools, once.
#[derive(Default)]
pub(crate) struct Terms {
    pub(crate) all: Vec<Term>,
    places: HashMap<String, usize>,
}

impl Terms {
    fn add(&mut self, word: &Word, lexicon: &Lexicon) -> usize {
        *self.places.entry(word.text.clone()).or_insert_with(|| {
            self.all.push(lexicon.term(word));
            self.all.len() - 1
        })
    }

    fn add_all(&mut self, text: &str, lexicon: &Lexicon) -> Vec<usize> {
        words(text).take(TEXT_WORDS).map(|word| self.add(&word, lexicon)).collect()
    }
}

/// A tool, or a kind of chat. Its numbers are places in [`Terms`].
#[derive(Default)]
pub(crate) struct Profile {
    /// With how much each counts.
    pub(crate) terms: Vec<(usize, f32)>,
    /// The words that ask for it, as against those that fill its arguments.
    pub(crate) frame: Vec<usize>,
    /// The words of its name.
    pub(crate) name: Vec<usize>,
    pub(crate) pairs: HashSet<(String, String)>,
    pub(crate) examples: Vec<Vec<usize>>,
    pub(crate) slots: Vec<Slot>,
}

/// One of a tool's arguments.
pub(crate) struct Slot {
    pub(crate) name: String,
    pub(crate) required: bool,
    pub(crate) is_list: bool,
    pub(crate) kind: Kind,
    /// The words of its name.
    pub(crate) label: Vec<usize>,
    /// The words that stand before and after its value in the examples.
    pub(crate) before: HashSet<String>,
    pub(crate) after: HashSet<String>,
    /// The shape of each example's value, and its length in words.
    pub(crate) seen: Vec<(Shape, usize)>,
    /// The words of those values.
    pub(crate) known: Vec<usize>,
    /// Each example that gives it has it from the request, word for word.
    pub(crate) is_verbatim: bool,
}

pub(crate) enum Kind {
    /// Taken from what the user says.
    Text,
    /// Likewise.
    Number,
    /// Each value, with the words that name it and those that only its examples have.
    Choice(Vec<(Value, Vec<usize>, Vec<usize>)>),
    /// The model has to work it out.
    Other,
}

impl Profile {
    pub(crate) fn of_chat(question: &str, terms: &mut Terms, lexicon: &Lexicon) -> Self {
        let mut profile = Self::default();
        profile.read(&Example::new(question, Value::Null), terms, lexicon);
        profile
    }

    pub(crate) fn of_tool(tool: &ToolSpec, terms: &mut Terms, lexicon: &Lexicon) -> Self {
        let (mut profile, schema) = (Self::default(), tool.schema.arguments());
        profile.name = terms.add_all(&spelled_out(&tool.name), lexicon);
        for (text, weight) in [(&spelled_out(&tool.name), NAME_WEIGHT), (&tool.description, 1.0)] {
            let found = terms.add_all(text, lexicon);
            profile.terms.extend(found.iter().map(|term| (*term, weight)));
            profile.frame.extend(found);
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let required = schema["required"].as_array().is_some_and(|names| names.contains(&name.as_str().into()));
            let slot = Slot::new(name, property, required, &tool.examples, terms, lexicon);
            let choices = property["enum"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let about: Vec<_> = choices.chain(property["description"].as_str()).collect();
            let about = terms.add_all(&about.join(" ").replace('_', " "), lexicon);
            profile.terms.extend(slot.label.iter().chain(&about).map(|term| (*term, 1.0)));
            profile.frame.extend(&slot.label);
            profile.slots.push(slot);
        }
        tool.examples.iter().for_each(|example| profile.read(example, terms, lexicon));
        profile
    }

    fn read(&mut self, example: &Example, terms: &mut Terms, lexicon: &Lexicon) {
        let said: Vec<_> = words(&example.prompt).take(TEXT_WORDS).collect();
        let text = |at: Option<usize>| at.and_then(|at| said.get(at)).map_or(EDGE, |word| &word.text).to_owned();
        let neighbour = |at: Option<usize>| at.and_then(|at| said.get(at)).map_or(EDGE, Word::as_neighbour).to_owned();
        let mut is_value = vec![false; said.len()];
        for slot in self.slots.iter_mut().filter(|slot| !matches!(slot.kind, Kind::Choice(_))) {
            for span in items(&example.arguments[&slot.name]).iter().filter_map(|value| find(value, &said)) {
                slot.before.insert(neighbour(span.start.checked_sub(1)));
                slot.after.insert(neighbour(Some(span.end)));
                slot.seen.push((said[span.start].shape, span.len()));
                slot.known.extend(said[span.clone()].iter().map(|word| terms.add(word, lexicon)));
                is_value[span].fill(true);
            }
        }
        let found: Vec<_> = said.iter().map(|word| terms.add(word, lexicon)).collect();
        for (at, (&term, is_value)) in found.iter().zip(is_value).enumerate() {
            self.terms.push((term, if is_value { VALUE_WEIGHT } else { 1.0 }));
            self.frame.extend((!is_value).then_some(term));
            self.pairs.insert((text(at.checked_sub(1)), text(Some(at))));
        }
        self.examples.push(found);
    }
}

impl Slot {
    fn new(
        name: &str,
        property: &Value,
        required: bool,
        examples: &[Example],
        terms: &mut Terms,
        lexicon: &Lexicon,
    ) -> Self {
        let is_list = has_type(property, "array");
        let schema = if is_list { &property["items"] } else { property };
        let given = || examples.iter().flat_map(|each| items(&each.arguments[name]).iter().map(move |it| (each, it)));
        let is_copied = |(example, value): &(&Example, &Value)| {
            find(value, &words(&example.prompt).take(TEXT_WORDS).collect::<Vec<_>>()).is_some()
        };
        let copies = given().next().is_none() || given().any(|given| is_copied(&given));
        let is_verbatim = given().next().is_some() && given().all(|given| is_copied(&given));
        let truths = has_type(schema, "boolean").then(|| vec![true.into(), false.into()]);
        let kind = match schema["enum"].as_array().cloned().or(truths) {
            Some(values) => {
                let mut choice = |value: Value| {
                    let mut said = |same: bool| -> Vec<usize> {
                        let prompts = given().filter(|(_, given)| (**given == value) == same);
                        prompts.flat_map(|(example, _)| terms.add_all(&example.prompt, lexicon)).collect()
                    };
                    let (mut own, others) = (said(true), said(false));
                    own.retain(|term| !others.contains(term));
                    let name = match &value {
                        Value::Bool(true) => "on enable yes true".into(),
                        Value::Bool(false) => "off disable no not without false".into(),
                        _ => spelled_out(&plain(&value)),
                    };
                    (value, terms.add_all(&name, lexicon), own)
                };
                Kind::Choice(values.into_iter().map(&mut choice).collect())
            }
            None if copies && has_type(schema, "string") => Kind::Text,
            None if copies && (has_type(schema, "integer") || has_type(schema, "number")) => Kind::Number,
            None => Kind::Other,
        };
        let label = terms.add_all(&spelled_out(name), lexicon);
        let (before, after) = Default::default();
        Self {
            name: name.into(),
            required,
            is_list,
            kind,
            label,
            before,
            after,
            seen: Vec::new(),
            known: Vec::new(),
            is_verbatim,
        }
    }
}

fn has_type(schema: &Value, name: &str) -> bool {
    items(&schema["type"]).iter().any(|kind| kind == name)
}

/// A list's items, or else the value itself unless it is null.
pub(crate) fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        _ => std::slice::from_ref(value),
    }
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// Which of the words `said` spell `value`.
pub(crate) fn find(value: &Value, said: &[Word]) -> Option<Range<usize>> {
    let wanted: Vec<_> = words(&plain(value)).take(said.len() + 1).map(|word| word.text).collect();
    let is_same = |span: &[Word]| span.iter().map(|word| &word.text).eq(&wanted);
    said.windows(wanted.len().max(1)).position(is_same).map(|start| start..start + wanted.len())
}
