//! A request's tools as an API takes them, and the way back from its calls.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use agentlib_core::digest::digest;
use agentlib_core::provider::ModelRequest;
use agentlib_core::run::{Message, ToolCall};
use agentlib_core::tool::ToolSpec;
use agentlib_core::tool::node::describe;
use serde_json::{Map, Value, json};

use super::api::Api;
use super::concession::{Concession, Concessions};
use super::history::last_request;
use super::schema;

const MAX_NAME_BYTES: usize = 64;
/// OpenAI refuses more on Chat Completions, and so do servers that copy it.
const MAX_CHAT_TOOLS: usize = 128;
/// Words are compared by so many letters, which is enough of a stem.
const STEM_LETTERS: usize = 5;
/// The one property of a tool whose arguments are no object.
const WRAPPER: &str = "value";

pub(super) struct Offer(Vec<Offered>);

pub(super) struct Offered {
    /// The tool's own name.
    pub(super) tool: String,
    pub(super) name: String,
    pub(super) description: String,
    pub(super) schema: Value,
    /// The properties that go by other names: the tool's, and then the API's.
    keys: Vec<[String; 2]>,
    is_wrapped: bool,
}

impl Offer {
    pub(super) fn new(request: &ModelRequest, api: Api, concessions: &Concessions) -> Self {
        let names = legal_names(request.tools.iter().map(|tool| &*tool.name), legal_tool_name);
        let mut tools: Vec<_> = request.tools.iter().zip(names).collect();
        tools.retain(|(tool, _)| !concessions.contains(&Concession::WithoutTool(tool.name.clone())));
        if api == Api::Chat && tools.len() > MAX_CHAT_TOOLS {
            let scores = relevance(&request.tools, &request.messages);
            let mut ranked: Vec<_> = tools.iter().map(|(tool, _)| &tool.name).collect();
            ranked.sort_by_key(|name| Reverse(scores[&***name]));
            let chosen: HashSet<_> = ranked.into_iter().take(MAX_CHAT_TOOLS).collect();
            tools.retain(|(tool, _)| chosen.contains(&tool.name));
        }
        let is_bare = |tool: &ToolSpec| concessions.contains(&Concession::BareSchema(tool.name.clone()));
        Self(tools.into_iter().map(|(tool, name)| Offered::new(tool, name, api, is_bare(tool))).collect())
    }

    pub(super) fn tools(&self) -> &[Offered] {
        &self.0
    }

    /// The name and the arguments of an earlier call, whose tool may be gone.
    pub(super) fn outgoing(&self, call: &ToolCall) -> (String, Value) {
        let offered = self.0.iter().find(|offered| offered.tool == call.name);
        let arguments = match (offered, call.arguments.clone()) {
            (Some(Offered { is_wrapped: true, .. }), inner) => json!({WRAPPER: inner}),
            (Some(offered), Value::Object(members)) => {
                renamed(members, offered.keys.iter().map(|[own, legal]| (own, legal)))
            }
            (None, object @ Value::Object(_)) => object,
            // A model may have written arguments that are no object, which no API takes back.
            (_, other) => json!({"invalid_arguments": other}),
        };
        (offered.map_or_else(|| legal_tool_name(&call.name), |offered| offered.name.clone()), arguments)
    }

    /// A name that was never offered is kept, and the model is told that there is no such tool.
    pub(super) fn incoming(&self, name: String, arguments: Value) -> (String, Value) {
        let Some(offered) = self.0.iter().find(|offered| offered.name == name) else { return (name, arguments) };
        let arguments = match arguments {
            Value::Object(mut members) if offered.is_wrapped => members.remove(WRAPPER).unwrap_or(members.into()),
            Value::Object(members) => renamed(members, offered.keys.iter().map(|[own, legal]| (legal, own))),
            // Broken JSON comes as a string, which such a tool's schema might take for its value.
            broken if offered.is_wrapped => json!({"invalid_arguments": broken}),
            other => other,
        };
        (offered.tool.clone(), arguments)
    }
}

impl Offered {
    fn new(tool: &ToolSpec, name: String, api: Api, is_bare: bool) -> Self {
        let mut arguments = tool.schema.arguments().clone();
        let is_wrapped = arguments["type"] != "object";
        if is_wrapped {
            let definitions = arguments.as_object_mut().and_then(|node| node.shift_remove("$defs"));
            arguments = json!({"type": "object", "properties": {WRAPPER: arguments}, "required": [WRAPPER]});
            definitions.into_iter().for_each(|definitions| arguments["$defs"] = definitions);
        }
        let mut schema = if is_bare { schema::bare(&arguments) } else { schema::portable(&arguments, api) };
        // Other APIs may lead to Anthropic's models too.
        let keys = if api == Api::Anthropic || is_bare { make_keys_legal(&mut schema) } else { Vec::new() };
        Self { tool: tool.name.clone(), name, description: tool.description.clone(), schema, keys, is_wrapped }
    }
}

/// Anthropic refuses a tool with a property such as `$top`, `ids[]` or `größe`.
fn make_keys_legal(schema: &mut Value) -> Vec<[String; 2]> {
    let Value::Object(mut properties) = schema["properties"].take() else { return Vec::new() };
    let legal = legal_names(properties.keys().map(String::as_str), |key| match with_only(key, "._-") {
        key if key.is_empty() => "_".into(),
        key => key,
    });
    let keys: Vec<[String; 2]> =
        properties.keys().cloned().zip(legal).filter(|(own, legal)| own != legal).map(Into::into).collect();
    for [own, legal] in &keys {
        properties[own]
            .as_object_mut()
            .into_iter()
            .for_each(|node| describe(node, &format!("It stands for {}.", json!(own))));
        let required = schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten();
        required.filter(|name| *name == own).for_each(|name| *name = json!(legal));
    }
    schema["properties"] = renamed(properties, keys.iter().map(|[own, legal]| (own, legal)));
    keys
}

fn renamed<'a>(members: Map<String, Value>, names: impl Iterator<Item = (&'a String, &'a String)>) -> Value {
    let names: HashMap<_, _> = names.collect();
    members.into_iter().map(|(key, value)| (names.get(&key).map_or(key, |name| name.to_string()), value)).collect()
}

/// A name depends on the others only where two would be the same.
fn legal_names<'a>(names: impl Iterator<Item = &'a str> + Clone, legal: impl Fn(&str) -> String) -> Vec<String> {
    let mut uses = HashMap::<_, usize>::new();
    names.clone().for_each(|name| *uses.entry(legal(name)).or_default() += 1);
    let distinct = |name: &str| match legal(name) {
        plain if plain == name || uses[&plain] == 1 => plain,
        plain => format!("{plain:.55}_{:.8}", digest(name)),
    };
    names.map(distinct).collect()
}

fn legal_tool_name(name: &str) -> String {
    let starts_well = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    with_only(&format!("{}{name}", if starts_well { "" } else { "_" }), "-")
}

fn with_only(name: &str, signs: &str) -> String {
    let legal = |each: char| if each.is_ascii_alphanumeric() || signs.contains(each) { each } else { '_' };
    name.chars().map(legal).take(MAX_NAME_BYTES).collect()
}

/// For each tool, how much it shares rare words with each of the user's last messages, the last first. Before
/// those goes whether it is in use. It stays the same through a request, so that the server's cache holds.
fn relevance<'a>(tools: &'a [ToolSpec], messages: &[Message]) -> HashMap<&'a str, [usize; 3]> {
    let stems = |text: &str| -> HashSet<String> {
        let words = text.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty());
        words.map(|word| word.to_lowercase().trim_end_matches('s').chars().take(STEM_LETTERS).collect()).collect()
    };
    let about: Vec<_> = tools.iter().map(|tool| stems(&format!("{} {}", tool.name, tool.description))).collect();
    let mut uses = HashMap::<_, usize>::new();
    about.iter().flatten().for_each(|stem| *uses.entry(stem).or_default() += 1);
    let last = last_request(messages);
    let said = |messages: &[Message]| stems(&Vec::from_iter(messages.iter().map(Message::text)).join(" "));
    let recent = &messages[last.saturating_sub(8)..last];
    let (asked, earlier) = (said(messages.get(last..=last).unwrap_or_default()), said(recent));
    let shared = |own: &HashSet<String>, said| own.intersection(said).map(|stem| tools.len() / uses[stem] - 1).sum();
    let calls = |tool: &ToolSpec| recent.iter().flat_map(Message::calls).filter(|call| call.name == tool.name).count();
    let score =
        |(tool, own): (&'a ToolSpec, _)| (&*tool.name, [calls(tool), shared(own, &asked), shared(own, &earlier)]);
    tools.iter().zip(&about).map(score).collect()
}
