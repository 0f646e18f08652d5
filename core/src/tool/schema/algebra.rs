//! Unions and intersections of plain schemas. `None` is the schema that no value fits.

use alloc::collections::BTreeSet;
use alloc::string::ToString;
use alloc::vec;
use alloc::vec::Vec;

use serde_json::{Value, json};

use super::node::{NOTES, Node, constants, describe, listed};

/// The bytes that may still be copied, since references and unions both multiply a schema.
pub(super) struct Budget(pub(super) usize);

impl Budget {
    pub(super) fn spend(&mut self, bytes: usize) -> bool {
        self.0 = self.0.saturating_sub(bytes);
        self.0 > 0
    }
}

/// What any of them allows.
pub fn union(nodes: impl IntoIterator<Item = Node>) -> Option<Node> {
    let (mut all, mut seen) = (Vec::new(), BTreeSet::new());
    for node in nodes {
        let (notes, mut inner) = alternatives(node);
        if let Some(first) = inner.first_mut() {
            add_notes(first, notes);
        }
        all.extend(inner.into_iter().filter(|inner| seen.insert(json!(inner).to_string())));
    }
    if all.len() > 1 { Some(Node::from_iter([("anyOf".into(), all.into())])) } else { all.pop() }
}

/// What both allow, or more: of two conditions that cannot be joined, such as patterns, the first stays.
pub(super) fn intersection(mut first: Node, mut second: Node, budget: &mut Budget) -> Option<Node> {
    let is_open = |node: &Node| node.keys().all(|keyword| NOTES.contains(&keyword.as_str()));
    if is_open(&second) {
        add_notes(&mut first, second);
        return Some(first);
    } else if is_open(&first) {
        add_notes(&mut first, take_notes(&mut second));
        second.extend(first);
        return Some(second);
    } else if !first.contains_key("anyOf") && !second.contains_key("anyOf") {
        return joined(first, second, budget);
    }
    let mut notes = take_notes(&mut first);
    add_notes(&mut notes, take_notes(&mut second));
    let ((_, ours), (_, theirs)) = (alternatives(first), alternatives(second));
    let copies = |of: &[Node], times: usize| json!(of).to_string().len().saturating_mul(times - 1);
    let mut both = match budget.spend(copies(&ours, theirs.len()).saturating_add(copies(&theirs, ours.len()))) {
        true => {
            let pairs = ours.iter().flat_map(|one| theirs.iter().map(move |other| (one.clone(), other.clone())));
            union(pairs.filter_map(|(one, other)| joined(one, other, budget)))?
        }
        false => {
            let opened = |mut node: Node| {
                node.entry("additionalProperties").or_insert(true.into());
                node
            };
            union(ours.into_iter().map(opened))?
        }
    };
    add_notes(&mut both, notes);
    Some(both)
}

/// What stands beside a union and its branches, or else nothing and the node itself.
pub(super) fn alternatives(mut node: Node) -> (Node, Vec<Node>) {
    match node.shift_remove("anyOf") {
        Some(Value::Array(branches)) => (node, branches.into_iter().map(into_node).collect()),
        _ => (Node::new(), vec![node]),
    }
}

pub(super) fn into_node(schema: Value) -> Node {
    if let Value::Object(node) = schema { node } else { Node::new() }
}

fn take_notes(node: &mut Node) -> Node {
    NOTES.iter().filter_map(|keyword| node.shift_remove_entry(*keyword)).collect()
}

fn add_notes(node: &mut Node, notes: Node) {
    for (keyword, value) in notes {
        match value.as_str().filter(|_| keyword == "description") {
            Some(text) => describe(node, text),
            None => drop(node.entry(keyword).or_insert(value)),
        }
    }
}

/// Neither is a union.
fn joined(mut ours: Node, mut theirs: Node, budget: &mut Budget) -> Option<Node> {
    // A reference that is left leads into itself, so it cannot be opened.
    if ours.contains_key("$ref") || theirs.contains_key("$ref") {
        let (reference, mut other) = if ours.contains_key("$ref") { (ours, theirs) } else { (theirs, ours) };
        let adds_properties = other.contains_key("properties");
        other.insert("additionalProperties".into(), true.into());
        return Some(if adds_properties { other } else { reference });
    }
    add_notes(&mut ours, take_notes(&mut theirs));
    if let Some((own, other)) = constants(&ours).zip(constants(&theirs)) {
        let common: Vec<_> = own.iter().filter(|constant| other.contains(constant)).cloned().collect();
        [&mut ours, &mut theirs].into_iter().for_each(|node| node.retain(|key, _| key != "const" && key != "enum"));
        ours.insert("enum".into(), Some(common).filter(|common| !common.is_empty())?.into());
    }
    let mut both = |own: &mut Value, other| intersection(into_node(own.take()), into_node(other), budget);
    for (keyword, other) in theirs {
        let Some(own) = ours.get_mut(&keyword) else {
            ours.insert(keyword, other);
            continue;
        };
        let is_bound = |side: &str| keyword.to_ascii_lowercase().trim_start_matches("exclusive").starts_with(side);
        match (keyword.as_str(), own) {
            (_, own) if *own == other => {}
            ("type", own) => *own = common_types(own, &other)?,
            ("required", Value::Array(names)) => {
                let known: BTreeSet<_> = names.iter().map(Value::to_string).collect();
                names.extend(listed(Some(&other)).iter().filter(|name| !known.contains(&name.to_string())).cloned());
            }
            ("properties" | "patternProperties", Value::Object(named)) => {
                for (name, schema) in into_node(other) {
                    let own = named.entry(name).or_insert(Value::Null);
                    *own = both(own, schema).unwrap_or_default().into();
                }
            }
            ("additionalProperties", own) if *own == false || other == false => *own = false.into(),
            ("items" | "additionalProperties", own) => *own = both(own, other).unwrap_or_default().into(),
            (_, own) if is_bound("min") && other.as_f64() > own.as_f64() => *own = other,
            (_, own) if is_bound("max") && other.as_f64() < own.as_f64() => *own = other,
            _ => {}
        }
    }
    Some(ours)
}

fn common_types(ours: &Value, theirs: &Value) -> Option<Value> {
    let allows = |types, kind: &Value| {
        listed(Some(types)).iter().any(|own| own == kind || (own == "number" && kind == "integer"))
    };
    let mut common: Vec<Value> = Vec::new();
    for kind in listed(Some(ours)).iter().chain(listed(Some(theirs))) {
        if allows(ours, kind) && allows(theirs, kind) && !common.contains(kind) {
            common.push(kind.clone());
        }
    }
    if common.len() > 1 { Some(common.into()) } else { common.pop() }
}
