//! The pass from a schema of any draft to its [plain](super::Schema::plain) form.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::algebra::{Budget, alternatives, intersection, into_node, union};
use super::keywords;
use super::node::{Node, describe, listed, walk};

/// Below this, any value fits.
const MAX_DEPTH: usize = 48;
/// How many times its size a schema may grow to with its references opened, and without.
const GROWTH: [usize; 2] = [3, 12];
const FREE_BYTES: usize = 4096;
/// These go into the description.
const CONDITIONS: [&str; 10] = [
    "not",
    "if",
    "then",
    "else",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
    "contains",
    "minContains",
    "maxContains",
];

pub(super) fn plain(root: &Value) -> Value {
    let size = root.to_string().len();
    let attempt = |inlines: bool, growth: usize| {
        let budget = Budget(growth * size + FREE_BYTES);
        let mut pass = Pass { root, inlines, budget, open: Vec::new(), defined: Vec::new() };
        (pass.whole(), pass.budget.0 > 0)
    };
    let (inlined, fits) = attempt(true, GROWTH[0]);
    let mut schema = if fits { inlined } else { attempt(false, GROWTH[1]).0 }.into();
    walk(&mut schema, &mut keywords::complete);
    schema
}

struct Pass<'a> {
    root: &'a Value,
    /// Whether every reference that does not lead into itself is opened.
    inlines: bool,
    budget: Budget,
    /// The targets of the references that are being opened, each with its [`Place::nesting`].
    open: Vec<(&'a Value, usize)>,
    /// The targets that go into `$defs`, with their names.
    defined: Vec<(&'a Value, String)>,
}

#[derive(Clone, Copy)]
struct Place {
    depth: usize,
    /// How many arrays and objects are around the value.
    nesting: usize,
    /// A reference here is opened, as it is joined with something or must show its type.
    opens: bool,
}

impl<'a> Pass<'a> {
    fn whole(&mut self) -> Node {
        let (mut node, mut definitions) = (self.definition(self.root), Node::new());
        // It names the class that the schema was made from.
        node.shift_remove("title");
        while let Some((target, name)) = self.defined.get(definitions.len()).cloned() {
            definitions.insert(name, self.definition(target).into());
        }
        node.extend((!definitions.is_empty()).then(|| ("$defs".into(), definitions.into())));
        node
    }

    fn definition(&mut self, target: &'a Value) -> Node {
        self.opened(target, Place { depth: 0, nesting: 0, opens: true }).unwrap_or_default()
    }

    fn opened(&mut self, target: &'a Value, place: Place) -> Option<Node> {
        self.open.push((target, place.nesting));
        let node = self.convert(target, place);
        self.open.pop();
        node
    }

    /// It is `None` if no value fits.
    fn convert(&mut self, schema: &'a Value, place: Place) -> Option<Node> {
        if *schema == false || schema["not"] == true || schema["not"].as_object().is_some_and(Node::is_empty) {
            return None;
        } else if !schema.is_object() || place.depth == MAX_DEPTH || !self.budget.spend(2) {
            return Some(Node::new());
        }
        let mut node = self.own(schema, Place { depth: place.depth + 1, nesting: place.nesting + 1, opens: false })?;
        let place = Place { depth: place.depth + 1, opens: place.opens || node.contains_key("properties"), ..place };
        let joining = Place { opens: true, ..place };
        let mut factors = Vec::new();
        for reference in ["$ref", "$dynamicRef", "$recursiveRef"].iter().filter_map(|key| schema[key].as_str()) {
            factors.push(self.referred(reference, place)?);
        }
        let parts = listed(schema.get("allOf"));
        for part in parts {
            factors.push(self.convert(part, if parts.len() > 1 { joining } else { place })?);
        }
        for branches in ["anyOf", "oneOf"].map(|key| listed(schema.get(key))).iter().filter(|all| !all.is_empty()) {
            factors.push(union(Vec::from_iter(branches.iter().filter_map(|branch| self.convert(branch, place))))?);
        }
        self.add_conditional_properties(&mut node, schema, joining);
        factors.into_iter().try_fold(node, |node, factor| intersection(node, factor, &mut self.budget))
    }

    /// The keywords that need no other schema of the same value. `inner` is the place of its parts.
    fn own(&mut self, schema: &'a Value, inner: Place) -> Option<Node> {
        let (mut node, mut told) = (Node::new(), Node::new());
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            match (keyword.as_str(), value) {
                ("properties" | "patternProperties", Value::Object(named)) => {
                    let mut converted = Node::new();
                    for (name, property) in named {
                        self.budget.spend(name.len());
                        match self.convert(property, inner) {
                            Some(property) => drop(converted.insert(name.clone(), property.into())),
                            None if listed(schema.get("required")).iter().any(|other| other == name) => return None,
                            None => {}
                        }
                    }
                    node.insert(keyword.clone(), converted.into());
                }
                ("additionalProperties", Value::Bool(_)) => drop(node.insert(keyword.clone(), value.clone())),
                ("additionalProperties", Value::Object(_)) => {
                    node.insert(keyword.clone(), self.convert(value, inner).map_or(false.into(), Value::from));
                }
                ("propertyNames", _) => node.extend(self.convert(value, inner).map(|it| (keyword.clone(), it.into()))),
                ("prefixItems", _) => self.add_items(&mut node, schema, inner),
                ("items", _) if schema.get("prefixItems").is_none() => self.add_items(&mut node, schema, inner),
                ("maxItems", _) if node.contains_key(keyword) => {}
                _ if CONDITIONS.contains(&keyword.as_str()) => drop(told.insert(keyword.clone(), value.clone())),
                _ => {
                    let simple = keywords::simple(schema, keyword, value);
                    node.extend(simple.inspect(|(keyword, value)| {
                        self.budget.spend(keyword.len() + value.to_string().len());
                    }));
                }
            }
        }
        // Draft 3 marks each property that is required.
        let marked = schema["properties"].as_object().into_iter().flatten().filter(|(_, it)| it["required"] == true);
        let marked: Vec<_> = marked.map(|(name, _)| json!(name)).collect();
        if !marked.is_empty() {
            node.entry("required").or_insert(marked.into());
        }
        if !told.is_empty() {
            let told = Value::from(told).to_string();
            self.budget.spend(told.len());
            describe(&mut node, &told);
        }
        Some(node)
    }

    fn add_items(&mut self, node: &mut Node, schema: &'a Value, inner: Place) {
        // Drafts before 2020 give a tuple in `items`.
        let (tuple, rest) = match schema.get("items") {
            Some(Value::Array(tuple)) => (&tuple[..], schema.get("additionalItems")),
            rest => (listed(schema.get("prefixItems")), rest),
        };
        let firsts: Vec<_> = tuple.iter().map_while(|item| self.convert(item, inner)).collect();
        let (count, rest) = (firsts.len(), rest.map(|rest| self.convert(rest, inner)));
        node.extend((count > 0).then(|| ("prefixItems".into(), firsts.into())));
        match rest {
            None if count == tuple.len() => {}
            Some(Some(rest)) if count == tuple.len() => drop(node.insert("items".into(), rest.into())),
            _ => {
                drop(node.insert(
                    "maxItems".into(),
                    schema["maxItems"].as_u64().unwrap_or(u64::MAX).min(count as u64).into(),
                ))
            }
        }
    }

    /// A property that only a condition declares could otherwise never be written.
    fn add_conditional_properties(&mut self, node: &mut Node, schema: &'a Value, place: Place) {
        let dependent = ["dependencies", "dependentSchemas"].into_iter().filter_map(|key| schema[key].as_object());
        let outcomes = ["then", "else"].into_iter().filter_map(|key| schema.get(key));
        let outcomes = outcomes.chain(dependent.flat_map(Node::values));
        let branches = outcomes.filter_map(|outcome| self.convert(outcome, place)).flat_map(|it| alternatives(it).1);
        let declared = branches.filter_map(|mut branch| branch.shift_remove("properties")).flat_map(into_node);
        for (name, property) in declared {
            let properties = node.entry("properties").or_insert(json!({}));
            if schema["properties"].get(&name).is_none() {
                let earlier = properties.get(&name).cloned().map(into_node);
                // The same name may be declared beside this schema, with more values than the condition's.
                let kind = into_node(property).into_iter().filter(|(key, _)| key == "type" || key == "description");
                properties[name] = union(earlier.into_iter().chain([kind.collect()])).unwrap_or_default().into();
            }
        }
    }

    /// One that leads nowhere, or outside the schema, allows anything.
    fn referred(&mut self, reference: &str, place: Place) -> Option<Node> {
        let Some(target) = self.target_of(reference) else { return Some(Node::new()) };
        match self.open.iter().rfind(|(open, _)| core::ptr::eq(*open, target)) {
            Some((_, nesting)) if *nesting == place.nesting => return Some(Node::new()),
            None if self.inlines || place.opens => return self.opened(target, place),
            _ => {}
        }
        let known = self.defined.iter().position(|(defined, _)| core::ptr::eq(*defined, target));
        let index = known.unwrap_or_else(|| {
            let last = reference.rsplit('/').next().unwrap_or_default();
            let name = last.replace(|it: char| !it.is_ascii_alphanumeric(), "");
            self.defined.push((target, format!("{name:.32}_{}", self.defined.len())));
            self.defined.len() - 1
        });
        Some(Node::from_iter([("$ref".into(), format!("#/$defs/{}", self.defined[index].1).into())]))
    }

    fn target_of(&mut self, reference: &str) -> Option<&'a Value> {
        let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let base = if address.is_empty() { self.root } else { self.named(self.root, address)? };
        match percent_decode_str(fragment).decode_utf8().ok()? {
            pointer if pointer.is_empty() || pointer.starts_with('/') => base.pointer(&pointer),
            anchor => self.named(base, &anchor),
        }
    }

    /// The schema inside `base` that has this id or anchor.
    fn named(&mut self, base: &'a Value, name: &str) -> Option<&'a Value> {
        let mut unread = Vec::from([base]);
        while let Some(part) = unread.pop().filter(|_| self.budget.spend(1)) {
            let mut names = ["$id", "id", "$anchor", "$dynamicAnchor"].into_iter().filter_map(|key| part[key].as_str());
            if names.any(|own| own.trim_matches('#') == name || own.rsplit('/').next() == Some(name)) {
                return Some(part);
            }
            unread.extend(
                part.as_object().into_iter().flat_map(Node::values).chain(part.as_array().into_iter().flatten()),
            );
        }
        None
    }
}
