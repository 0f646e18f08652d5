//! A tool's schema as one object, which is all that APIs and chat templates take.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use serde_json::{Value, json};

use super::algebra::{alternatives, into_node, union};
use super::node::{Node, constants, describe, has_type, listed, tell};

/// It is `None` if `plain` is one already, or allows no object.
pub(super) fn as_one_object(plain: &Value) -> Option<Value> {
    if plain["type"] == "object" && plain["properties"].is_object() && constants(plain.as_object()?).is_none() {
        return None;
    }
    let (beside, mut branches) = alternatives(into_node(plain.clone()));
    branches.retain(|branch| has_type(branch, "object") || !branch.contains_key("type"));
    let mut object = if branches.len() > 1 { merged(&branches) } else { branches.pop()? };
    tell(&mut object, |keyword, _| keyword != "const" && keyword != "enum");
    object.extend(beside.into_iter().filter(|(keyword, _)| keyword != "description"));
    if let Some(description) = plain["description"].as_str() {
        describe(&mut object, description);
    }
    object.insert("type".into(), "object".into());
    object.entry("properties").or_insert(json!({}));
    Some(object.into())
}

fn merged(branches: &[Node]) -> Node {
    let mut properties = Node::new();
    for (name, schema) in branches.iter().flat_map(declared) {
        if let Value::Array(kinds) = properties.entry(name).or_insert(json!([])) {
            kinds.push(schema.clone());
        }
    }
    properties.values_mut().for_each(|kinds| *kinds = either(listed(Some(kinds))).into());
    let required = properties.keys().filter(|name| branches.iter().all(|branch| requires(branch, name)));
    let (required, sets) = (Vec::from_iter(required), Vec::from_iter(branches.iter().map(summary)));
    let description = format!("Give one of these sets, where ? marks what is optional: {}.", sets.join(", "));
    let mut object = into_node(
        json!({"type": "object", "description": description, "properties": properties, "required": required}),
    );
    if branches.iter().all(|branch| branch.get("additionalProperties").is_some_and(|others| *others == false)) {
        object.insert("additionalProperties".into(), false.into());
    }
    object
}

/// The property that tells the branches apart becomes one list of choices.
fn either(kinds: &[Value]) -> Node {
    let nodes = || kinds.iter().filter_map(Value::as_object);
    let choices: Option<Vec<_>> = nodes().map(|node| constants(node).filter(|_| has_type(node, "string"))).collect();
    let Some(choices) = choices.filter(|_| kinds.iter().any(|kind| *kind != kinds[0])) else {
        return union(nodes().cloned()).unwrap_or_default();
    };
    let distinct: Node = choices.concat().iter().filter_map(Value::as_str).map(|it| (it.into(), Value::Null)).collect();
    let mut node = into_node(json!({"type": "string", "enum": Vec::from_iter(distinct.keys())}));
    kinds.iter().filter_map(|kind| kind["description"].as_str()).for_each(|text| describe(&mut node, text));
    node
}

fn summary(branch: &Node) -> String {
    let member = |(name, schema): (&String, &Value)| match schema.as_object().and_then(constants) {
        Some([only]) => format!("{name}={only}"),
        _ => format!("{name}{}", if requires(branch, name) { "" } else { "?" }),
    };
    let about = branch.get("description").and_then(Value::as_str).map(|text| format!(": {text}"));
    format!("({}{})", Vec::from_iter(declared(branch).map(member)).join(", "), about.unwrap_or_default())
}

fn declared(branch: &Node) -> impl Iterator<Item = (&String, &Value)> {
    branch.get("properties").and_then(Value::as_object).into_iter().flatten()
}

fn requires(branch: &Node, name: &str) -> bool {
    listed(branch.get("required")).iter().any(|required| required == name)
}
