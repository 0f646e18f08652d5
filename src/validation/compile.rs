//! Reads a schema into rules. It takes the harmless mistakes that generators make, such as the tuples of draft 7 and
//! the flags of draft 4 in a later draft.

use std::cmp::Ordering::{self, Greater, Less};
use std::collections::HashMap;

use agentlib_core::tool::node::listed;
use serde_json::Value;

use super::assertion::{Assertion, Counted, TYPES};
use super::formats::Format;
use super::pattern::Pattern;
use super::resources::{Draft, Resources};
use super::{Id, Node, Rule, Validator};

/// A check may have to try each order in which they can be entered.
const MAX_DYNAMIC_RESOURCES: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Own,
    /// A pattern that cannot be read matches everything.
    Foreign,
    /// Times are checked to the letter.
    Form,
}

pub(super) fn compile(root: &Value, reading: Reading) -> Result<Validator, String> {
    let (resources, ids, patterns) = (Resources::of(root), HashMap::new(), HashMap::new());
    if resources.all.iter().filter(|it| !it.dynamic_anchors.is_empty()).count() > MAX_DYNAMIC_RESOURCES {
        return Err(format!("more than {MAX_DYNAMIC_RESOURCES} of its parts with an `$id` have dynamic anchors"));
    }
    let mut compiler =
        Compiler { resources, reading, resource: 0, nodes: Vec::new(), ids, unread: Vec::new(), patterns };
    compiler.id(root).ok_or("it is not an object")?;
    while let Some((id, schema, resource)) = compiler.unread.pop() {
        compiler.resource = resource;
        let scope = (!compiler.resources.all[resource].dynamic_anchors.is_empty()).then_some(resource);
        compiler.nodes[id] = Node { rules: compiler.rules(schema)?, scope };
    }
    let has_unevaluated = compiler.nodes.iter().any(|node| node.rules.iter().any(is_unevaluated));
    Ok(Validator { nodes: compiler.nodes, has_unevaluated })
}

/// Its methods return `None` for what is invalid.
struct Compiler<'a> {
    resources: Resources<'a>,
    reading: Reading,
    /// That of the schema which is being read.
    resource: usize,
    nodes: Vec<Node>,
    ids: HashMap<*const Value, Id>,
    unread: Vec<(Id, &'a Value, usize)>,
    /// Generators write the same long pattern many times.
    patterns: HashMap<&'a str, Option<Pattern>>,
}

impl<'a> Compiler<'a> {
    fn rules(&mut self, schema: &'a Value) -> Result<Vec<Rule>, String> {
        let (draft, mut rules) = (self.draft(), Vec::new());
        let Value::Object(keywords) = schema else {
            return Ok((*schema == false).then_some(Rule::Assert(Assertion::Never)).into_iter().collect());
        };
        let mut last = Vec::new();
        for (keyword, value) in keywords {
            if draft < first_draft(keyword) || keyword != "$ref" && draft.reads_only_the_reference(schema) {
                continue;
            }
            let rules = if keyword.starts_with("unevaluated") { &mut last } else { &mut rules };
            if self.read(schema, keyword, value, rules).is_none() {
                return Err(format!("{keyword:?} cannot be {:.200}", value.to_string()));
            }
        }
        rules.append(&mut last);
        Ok(rules)
    }

    fn read(&mut self, schema: &'a Value, keyword: &str, value: &'a Value, rules: &mut Vec<Rule>) -> Option<()> {
        let rule = match keyword {
            "required" => return required(value).map(|all| rules.extend(all)),
            "dependencies" | "dependentRequired" | "dependentSchemas" => {
                for (name, then) in value.as_object()? {
                    let then = if then.is_array() { self.add(required(then)?) } else { self.id(then)? };
                    rules.push(Rule::IfPresent(name.clone(), then));
                }
                return Some(());
            }
            "properties" | "patternProperties" | "additionalProperties" => {
                let is_read = rules.iter().any(|rule| matches!(rule, Rule::Properties { .. }));
                if is_read { return Some(()) } else { self.properties(schema)? }
            }
            "items" if schema.get("prefixItems").is_some() && self.draft() == Draft::Of2020 => return Some(()),
            "items" if !value.is_array() => Rule::Items { first: Vec::new(), rest: Some(self.id(value)?) },
            "items" => Rule::Items { first: self.ids(value)?, rest: self.optional(schema.get("additionalItems"))? },
            "prefixItems" => {
                let rest = schema.get("items").filter(|rest| rest.as_array().is_none_or(|rest| !rest.is_empty()));
                Rule::Items { first: self.ids(value)?, rest: self.optional(rest)? }
            }
            "contains" => {
                let draft = self.draft();
                let limit = |keyword| schema.get(keyword).filter(|_| draft >= Draft::Of2019);
                let least = limit("minContains").map_or(Some(1), count)?;
                let most = limit("maxContains").map_or(Some(u64::MAX), count)?;
                Rule::Contains { schema: self.id(value)?, least, most, evaluates: draft == Draft::Of2020 }
            }
            "propertyNames" => Rule::PropertyNames(self.id(value)?),
            "allOf" | "anyOf" | "oneOf" if value.as_array()?.is_empty() => return None,
            "allOf" => Rule::AllOf(self.ids(value)?),
            "anyOf" => Rule::AnyOf(self.ids(value)?),
            "oneOf" => Rule::OneOf(self.ids(value)?),
            "not" => Rule::Not(self.id(value)?),
            "if" => {
                let (then, otherwise) = (self.optional(schema.get("then"))?, self.optional(schema.get("else"))?);
                Rule::If { condition: self.id(value)?, then, otherwise }
            }
            "$ref" | "$dynamicRef" | "$recursiveRef" => self.reference(value.as_str()?, keyword != "$ref")?,
            "unevaluatedProperties" => Rule::UnevaluatedProperties(self.id(value)?),
            "unevaluatedItems" => Rule::UnevaluatedItems(self.id(value)?),
            _ => return self.assertion(schema, keyword, value).map(|it| rules.extend(it.map(Rule::Assert))),
        };
        rules.push(rule);
        Some(())
    }

    /// The inner option is empty for a keyword that asserts nothing.
    fn assertion(&mut self, schema: &Value, keyword: &str, value: &'a Value) -> Option<Option<Assertion>> {
        let bound = |refused: Ordering, is_exclusive: bool| {
            Some(Assertion::Bound { limit: value.as_number()?.clone(), refused, is_exclusive })
        };
        let counted = |of: Counted| {
            let refused = if keyword.starts_with("min") { Less } else { Greater };
            Some(Assertion::Count { of, limit: count(value)?, refused })
        };
        Some(Some(match keyword {
            "type" => {
                let types = listed(Some(value)).iter().map(|name| TYPES.into_iter().find(|known| name == known));
                Assertion::Types(types.collect::<Option<Vec<_>>>().filter(|types| !types.is_empty())?)
            }
            "enum" => Assertion::choices(value.as_array()?),
            "const" => Assertion::choices(std::slice::from_ref(value)),
            "minimum" => bound(Less, schema["exclusiveMinimum"] == true)?,
            "maximum" => bound(Greater, schema["exclusiveMaximum"] == true)?,
            "exclusiveMinimum" if !value.is_boolean() => bound(Less, true)?,
            "exclusiveMaximum" if !value.is_boolean() => bound(Greater, true)?,
            "multipleOf" => Assertion::MultipleOf(value.as_number().filter(|it| it.as_f64() > Some(0.0))?.clone()),
            "minLength" | "maxLength" => counted(Counted::Characters)?,
            "minItems" | "maxItems" => counted(Counted::Items)?,
            "minProperties" | "maxProperties" => counted(Counted::Properties)?,
            "uniqueItems" if value.as_bool()? => Assertion::UniqueItems,
            "pattern" => Assertion::Pattern(self.pattern(value.as_str()?)?, value.as_str()?.into()),
            "format" => {
                let (name, draft) = (value.as_str()?, self.draft());
                let format = Format::named(name, draft, self.reading == Reading::Form || draft <= Draft::Seven);
                return Some(format.map(|format| Assertion::Format(format, name.into())));
            }
            _ => return Some(None),
        }))
    }

    fn properties(&mut self, schema: &'a Value) -> Option<Rule> {
        let (mut named, mut matching) = (HashMap::new(), Vec::new());
        if let Some(all) = schema.get("properties") {
            for (name, inner) in all.as_object()? {
                named.insert(name.clone(), self.id(inner)?);
            }
        }
        if let Some(all) = schema.get("patternProperties") {
            for (pattern, inner) in all.as_object()? {
                matching.push((self.pattern(pattern)?, self.id(inner)?));
            }
        }
        Some(Rule::Properties { named, matching, others: self.optional(schema.get("additionalProperties"))? })
    }

    fn reference(&mut self, reference: &str, is_dynamic: bool) -> Option<Rule> {
        let Some((target, resource)) = self.resources.resolve(reference, self.resource) else {
            // It is the schema of schemas, which we do not carry.
            return reference.contains("://json-schema.org/").then_some(Rule::AllOf(Vec::new()));
        };
        let (name, mut overrides) = (reference.split_once('#').map_or("", |(_, name)| name), Vec::new());
        if is_dynamic && self.resources.all[resource].dynamic_anchors.contains_key(name) {
            for index in 0..self.resources.all.len() {
                if let Some(&other) = self.resources.all[index].dynamic_anchors.get(name) {
                    overrides.push((index, self.id_in(other, index)?));
                }
            }
        }
        Some(Rule::Reference { target: self.id_in(target, resource)?, overrides })
    }

    fn pattern(&mut self, source: &'a str) -> Option<Pattern> {
        let open = || (self.reading == Reading::Foreign).then(|| Pattern::new(""))?;
        self.patterns.entry(source).or_insert_with(|| Pattern::new(source).or_else(open)).clone()
    }

    fn draft(&self) -> Draft {
        self.resources.all[self.resource].draft
    }

    fn add(&mut self, rules: Vec<Rule>) -> Id {
        self.nodes.push(Node { rules, scope: None });
        self.nodes.len() - 1
    }

    fn id(&mut self, schema: &'a Value) -> Option<Id> {
        self.id_in(schema, self.resource)
    }

    /// The node is filled in later, so a deep schema takes no stack.
    fn id_in(&mut self, schema: &'a Value, resource: usize) -> Option<Id> {
        (schema.is_object() || schema.is_boolean()).then(|| {
            *self.ids.entry(schema).or_insert_with(|| {
                self.unread.push((self.nodes.len(), schema, self.resources.holding(schema, resource)));
                self.nodes.push(Node::default());
                self.nodes.len() - 1
            })
        })
    }

    fn ids(&mut self, schemas: &'a Value) -> Option<Vec<Id>> {
        schemas.as_array()?.iter().map(|schema| self.id(schema)).collect()
    }

    fn optional(&mut self, schema: Option<&'a Value>) -> Option<Option<Id>> {
        schema.map_or(Some(None), |schema| self.id(schema).map(Some))
    }
}

/// The draft that brought a keyword. In an earlier one it means nothing.
fn first_draft(keyword: &str) -> Draft {
    match keyword {
        "const" | "contains" | "propertyNames" => Draft::Six,
        "if" => Draft::Seven,
        "$recursiveRef" | "dependentRequired" | "dependentSchemas" | "unevaluatedItems" | "unevaluatedProperties" => {
            Draft::Of2019
        }
        "$dynamicRef" | "prefixItems" => Draft::Of2020,
        _ => Draft::Four,
    }
}

fn is_unevaluated(rule: &Rule) -> bool {
    matches!(rule, Rule::UnevaluatedProperties(_) | Rule::UnevaluatedItems(_))
}

fn required(names: &Value) -> Option<Vec<Rule>> {
    names.as_array()?.iter().map(|name| Some(Rule::Assert(Assertion::Required(name.as_str()?.into())))).collect()
}

fn count(value: &Value) -> Option<u64> {
    value.as_f64().filter(|count| *count >= 0.0 && count.fract() == 0.0).map(|count| count as u64)
}
