//! A tool's flags and help, from its schema.

use agentlib_core::tool::{Exposure, ToolSpec};
use agentlib_core::vfs::text::without_mark;
use serde_json::{Map, Value};

use crate::prelude::*;
use crate::run::{Halt, Result};
use crate::text::excerpt;

/// How many references and choices of a schema are followed for one value.
const MAX_VARIANTS: usize = 32;

/// The arguments that `words` give, or `None` if they ask for help.
pub(super) fn from_words(tool: &ToolSpec, words: &[String]) -> Result<Option<Map<String, Value>>> {
    let wrong = |problem: String| Halt::usage(format!("{problem}. {}", usage(tool)));
    // No one means the marks of a Windows file to reach a tool.
    let mut words = words.iter().map(|word| without_mark(word).trim_end_matches('\r')).peekable();
    let (mut arguments, mut open_list, mut flags_ended) = (Map::new(), None, false);
    while let Some(word) = words.next() {
        let Some(flag) = word.strip_prefix("--").filter(|_| !flags_ended) else {
            let name = open_list.clone().or_else(|| {
                sole_property(tool)
                    .filter(|name| !arguments.contains_key(*name) || shape(tool, name).allows("array"))
                    .map(String::from)
            });
            let name = name.ok_or_else(|| {
                wrong(format!("{:?} has no flag; quote text with spaces, and give xargs -n1", excerpt(word)))
            })?;
            add(&mut arguments, &name, word, &shape(tool, &name)).map_err(wrong)?;
            continue;
        };
        let (typed, attached) = flag.split_once('=').map_or((flag, None), |(typed, value)| (typed, Some(value)));
        let denied = typed
            .strip_prefix("no-")
            .and_then(|typed| property(tool, typed))
            .filter(|name| shape(tool, name).allows("boolean"));
        let (name, attached) = match (property(tool, typed), denied) {
            _ if flag.is_empty() => {
                flags_ended = true;
                continue;
            }
            (Some(name), _) => (name, attached),
            (None, Some(name)) if attached.is_none() => (name, Some("false")),
            _ if flag == "help" => return Ok(None),
            _ if takes_any_property(tool) => (typed, attached),
            _ => return Err(wrong(format!("there is no flag --{}", excerpt(typed)))),
        };
        let shape = shape(tool, name);
        let value = match shape.allows("boolean") && !shape.allows("string") {
            true => attached.or_else(|| words.next_if(|word| ["true", "false"].contains(word))).or(Some("true")),
            false => attached.or_else(|| words.next()),
        };
        add(&mut arguments, name, value.ok_or_else(|| wrong(format!("--{name} needs a value")))?, &shape)
            .map_err(wrong)?;
        open_list = shape.allows("array").then(|| name.into());
    }
    Ok(Some(arguments))
}

pub(super) fn help(tool: &ToolSpec) -> String {
    if tool.exposure == Exposure::Command {
        return format!("{}\n", tool.description);
    }
    let mut help = format!("{}\n{}\n", usage(tool), tool.description);
    for (name, schema) in properties(tool) {
        help.extend(schema["description"].as_str().map(|description| format!("  --{name}: {description}\n")));
    }
    help + "It also takes a JSON object on standard input, and it prints JSON.\n"
}

pub(super) fn required(tool: &ToolSpec) -> impl Iterator<Item = &str> {
    tool.schema.arguments()["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn usage(tool: &ToolSpec) -> String {
    let flags = properties(tool).map(|(name, _)| {
        let flag = format!("--{name}{}", shape(tool, name).placeholder());
        if required(tool).any(|required| required == name) { format!(" {flag}") } else { format!(" [{flag}]") }
    });
    format!("Usage: {}{}", tool.name, flags.collect::<String>())
}

fn properties(tool: &ToolSpec) -> impl Iterator<Item = (&String, &Value)> {
    tool.schema.arguments()["properties"].as_object().into_iter().flatten()
}

/// A hyphen may stand for an underscore.
fn property<'a>(tool: &'a ToolSpec, typed: &str) -> Option<&'a str> {
    let named = |wanted: &str| properties(tool).map(|(name, _)| name.as_str()).find(|name| *name == wanted);
    named(typed).or_else(|| named(&typed.replace('-', "_")))
}

/// The only property that a word without a flag can be meant for.
fn sole_property(tool: &ToolSpec) -> Option<&str> {
    let only = |names: Vec<_>| <[&str; 1]>::try_from(names).ok().map(|[name]| name);
    only(required(tool).collect()).or_else(|| only(properties(tool).map(|(name, _)| name.as_str()).collect()))
}

fn takes_any_property(tool: &ToolSpec) -> bool {
    let others = &tool.schema.arguments()["additionalProperties"];
    *others != false && (!others.is_null() || tool.schema.plain()["properties"].is_null())
}

fn add(arguments: &mut Map<String, Value>, name: &str, text: &str, shape: &Shape<'_>) -> Result<(), String> {
    let value = shape.read(text).or_else(|| shape.items()?.read(text).map(|item| vec![item].into()));
    let value = value.ok_or_else(|| format!("{:?} is no value for --{name}", excerpt(text)))?;
    match (arguments.get_mut(name), value) {
        (None, value) => drop(arguments.insert(name.into(), value)),
        (Some(Value::Array(items)), Value::Array(more)) => items.extend(more),
        _ => return Err(format!("--{name} is given twice")),
    }
    Ok(())
}

/// The schemas that a value may have.
struct Shape<'a> {
    root: &'a Value,
    variants: Vec<&'a Value>,
}

fn shape<'a>(tool: &'a ToolSpec, name: &str) -> Shape<'a> {
    let root = tool.schema.arguments();
    Shape::of(root, root["properties"].get(name).unwrap_or(&root["additionalProperties"]))
}

impl<'a> Shape<'a> {
    fn of(root: &'a Value, schema: &'a Value) -> Self {
        let mut variants = vec![schema];
        for index in 0..MAX_VARIANTS {
            let Some(&variant) = variants.get(index) else { break };
            variants.extend(variant["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?)));
            variants.extend(variant["anyOf"].as_array().into_iter().flatten().take(MAX_VARIANTS));
        }
        Self { root, variants }
    }

    fn types(&self) -> impl Iterator<Item = &'a str> {
        let types = self.variants.iter().map(|variant| &variant["type"]);
        types
            .flat_map(|types| types.as_array().map_or(core::slice::from_ref(types), Vec::as_slice))
            .filter_map(Value::as_str)
    }

    fn choices(&self) -> impl Iterator<Item = &'a Value> {
        self.variants
            .iter()
            .flat_map(|variant| variant["enum"].as_array().into_iter().flatten().chain(variant.get("const")))
    }

    fn allows(&self, kind: &str) -> bool {
        self.types().any(|known| known == kind)
    }

    /// That of its items, if it can be an array.
    fn items(&self) -> Option<Self> {
        let items = self.variants.iter().find_map(|variant| variant.get("items")).unwrap_or(&Value::Null);
        self.allows("array").then(|| Self::of(self.root, items))
    }

    /// Where text is allowed, it stays text, whatever it looks like.
    fn read(&self, text: &str) -> Option<Value> {
        if self.allows("string") || self.choices().any(|choice| choice == text) {
            return Some(text.into());
        }
        let untyped = self.types().next().is_none();
        let kinds: &[&str] = match serde_json::from_str(text) {
            Ok(value) if untyped => return Some(value),
            Err(_) if untyped => return Some(text.into()),
            Ok(Value::Null) => &["null"],
            Ok(Value::Bool(_)) => &["boolean"],
            Ok(Value::Number(_)) => &["number", "integer"],
            Ok(Value::Array(_)) => &["array"],
            Ok(Value::Object(_)) => &["object"],
            Ok(Value::String(_)) | Err(_) => &[],
        };
        serde_json::from_str(text).ok().filter(|_| kinds.iter().any(|kind| self.allows(kind)))
    }

    fn placeholder(&self) -> String {
        let choices: Vec<_> =
            self.choices().map(|choice| choice.as_str().map_or(choice.to_string(), String::from)).collect();
        let scalar = |shape: &Self| match shape.types().find(|kind| *kind != "null") {
            Some("string") => "TEXT",
            Some("integer" | "number") => "NUMBER",
            _ => "JSON",
        };
        match self.items() {
            _ if !choices.is_empty() => format!(" {}", choices.join("|")),
            _ if self.allows("boolean") && !self.allows("string") => String::new(),
            Some(items) => format!(" {}...", scalar(&items)),
            None => format!(" {}", scalar(self)),
        }
    }
}
