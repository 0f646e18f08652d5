//! What a schema's references can lead to: the parts that have an address or an anchor.

use std::collections::HashMap;
use std::ptr;

use agentlib_core::tool::node::listed;
use fluent_uri::{Uri, UriRef};
use percent_encoding::percent_decode_str;
use serde_json::Value;

/// The address of a schema that states none.
const NO_ADDRESS: &str = "json-schema:///";
/// The keywords that hold a schema or a list of them.
const HOLDING: [&str; 15] = [
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];
/// Those that hold schemas by name.
const NAMING: [&str; 6] =
    ["$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"];

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Draft {
    Four,
    Six,
    Seven,
    Of2019,
    Of2020,
}

impl Draft {
    fn named_by(schema: &Value) -> Option<Self> {
        let address = schema["$schema"].as_str()?;
        let drafts =
            [("draft-04", Self::Four), ("draft-06", Self::Six), ("draft-07", Self::Seven), ("2019-09", Self::Of2019)];
        Some(drafts.into_iter().find(|(name, _)| address.contains(name)).map_or(Self::Of2020, |(_, draft)| draft))
    }

    /// Whether the keywords beside a `$ref` in `schema` count for nothing.
    pub(super) fn reads_only_the_reference(self, schema: &Value) -> bool {
        self <= Self::Seven && schema["$ref"].is_string()
    }
}

/// The whole schema, or a part with an `$id`.
pub(super) struct Resource<'a> {
    address: String,
    root: &'a Value,
    pub(super) draft: Draft,
    anchors: HashMap<&'a str, &'a Value>,
    /// A `$recursiveAnchor` is one with no name.
    pub(super) dynamic_anchors: HashMap<&'a str, &'a Value>,
}

pub(super) struct Resources<'a> {
    pub(super) all: Vec<Resource<'a>>,
    by_address: HashMap<String, usize>,
    by_schema: HashMap<*const Value, usize>,
}

impl<'a> Resources<'a> {
    pub(super) fn of(root: &'a Value) -> Self {
        let mut resources = Self { all: Vec::new(), by_address: HashMap::new(), by_schema: HashMap::new() };
        resources.add(NO_ADDRESS.into(), root, Draft::named_by(root).unwrap_or(Draft::Of2020));
        let mut unread = vec![(root, 0)];
        while let Some((schema, outer)) = unread.pop() {
            let resource = resources.note(schema, outer);
            for (keyword, value) in schema.as_object().into_iter().flatten() {
                match value {
                    Value::Object(named) if NAMING.contains(&&**keyword) => {
                        unread.extend(named.values().map(|inner| (inner, resource)));
                    }
                    _ if HOLDING.contains(&&**keyword) => {
                        unread.extend(listed(Some(value)).iter().map(|inner| (inner, resource)));
                    }
                    _ => {}
                }
            }
        }
        resources
    }

    /// The resource that `schema` is part of. Under an unknown keyword, that is the one that it was reached `from`.
    pub(super) fn holding(&self, schema: &Value, from: usize) -> usize {
        self.by_schema.get(&ptr::from_ref(schema)).copied().unwrap_or(from)
    }

    /// What `reference` leads to, and in which resource. Nothing is ever fetched.
    pub(super) fn resolve(&self, reference: &str, from: usize) -> Option<(&'a Value, usize)> {
        let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let index = if address.is_empty() { from } else { *self.by_address.get(&self.absolute(address, from)?)? };
        let (resource, fragment) = (&self.all[index], percent_decode_str(fragment).decode_utf8_lossy());
        let target = resource.root.pointer(&fragment).or_else(|| resource.anchors.get(&*fragment).copied())?;
        Some((target, index))
    }

    fn absolute(&self, address: &str, from: usize) -> Option<String> {
        let base = Uri::parse(self.all[from].address.as_str()).ok()?;
        Some(UriRef::parse(address).ok()?.resolve_against(&base).ok()?.normalize().into_string())
    }

    fn add(&mut self, address: String, root: &'a Value, draft: Draft) -> usize {
        self.by_address.insert(address.clone(), self.all.len());
        self.all.push(Resource { address, root, draft, anchors: HashMap::new(), dynamic_anchors: HashMap::new() });
        self.all.len() - 1
    }

    /// Notes the names of `schema`, and returns its resource.
    fn note(&mut self, schema: &'a Value, outer: usize) -> usize {
        let draft = Draft::named_by(schema).unwrap_or(self.all[outer].draft);
        let id = schema[if draft == Draft::Four { "id" } else { "$id" }].as_str();
        let id = id.filter(|_| !draft.reads_only_the_reference(schema)).unwrap_or_default();
        let (address, anchor) = id.split_once('#').unwrap_or((id, ""));
        let address = Some(address).filter(|address| !address.is_empty()).and_then(|it| self.absolute(it, outer));
        let index = address.map_or(outer, |address| self.add(address, schema, draft));
        self.by_schema.insert(schema, index);

        let (resource, dynamic) = (&mut self.all[index], schema["$dynamicAnchor"].as_str());
        for name in [Some(anchor), schema["$anchor"].as_str(), dynamic].into_iter().flatten() {
            resource.anchors.insert(name, schema);
        }
        let is_recursive = schema["$recursiveAnchor"] == true && ptr::eq(schema, resource.root);
        if let Some(name) = dynamic.or(is_recursive.then_some("")) {
            resource.dynamic_anchors.insert(name, schema);
        }
        index
    }
}
