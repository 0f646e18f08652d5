//! A schema as a list of plain alternatives, for grammars and for reading calls.

use alloc::string::String;
use alloc::vec::Vec;

use serde_json::{Map, Value};

use crate::tool::node::{Node, constants, listed};

const TYPES: [&str; 6] = ["string", "number", "boolean", "null", "array", "object"];

/// One constant, or one type with its constraints. The schemas inside it are as they were.
#[derive(Debug, Clone)]
pub struct Variant(Node);

impl Variant {
    /// The alternatives of a part of `root`, which is [plain](crate::tool::Schema::plain).
    pub fn all_of(schema: &Value, root: &Value) -> Vec<Self> {
        // What a reference leads to may be a union, but has no further reference for the same value.
        let targets = branches(schema).iter().map(|branch| match branch["$ref"].as_str() {
            Some(reference) => root.pointer(reference.trim_start_matches('#')).unwrap_or(&Value::Null),
            None => branch,
        });
        targets.flat_map(branches).filter(|branch| **branch != false).flat_map(Self::of_one).collect()
    }

    fn of_one(schema: &Value) -> Vec<Self> {
        let keywords = schema.as_object().into_iter().flatten().filter(|(keyword, _)| *keyword != "enum");
        let shared = Self(keywords.map(|(keyword, value)| (keyword.clone(), value.clone())).collect());
        let types: Vec<_> = match schema.get("type") {
            None => TYPES.map(|name| shared.with("type", name.into())).into(),
            types => listed(types).iter().map(|name| shared.with("type", name.clone())).collect(),
        };
        let Some(constants) = schema.as_object().and_then(constants) else { return types };
        let fitting =
            |constant: &Value| Some(types.iter().find(|kind| kind.fits(constant))?.with("const", constant.clone()));
        constants.iter().filter_map(fitting).collect()
    }

    /// A keyword's value.
    pub fn get(&self, keyword: &str) -> Option<&Value> {
        self.0.get(keyword)
    }

    /// Its type's name.
    pub fn kind(&self) -> &str {
        self.get("type").and_then(Value::as_str).unwrap_or_default()
    }

    /// The names of its declared properties, in order.
    pub fn declared(&self) -> impl Iterator<Item = &str> {
        self.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys).map(String::as_str)
    }

    /// The names of its required properties.
    pub fn required(&self) -> impl Iterator<Item = &str> {
        self.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
    }

    /// The schema of the property of this name.
    pub fn property(&self, name: &str) -> &Value {
        let declared = self.get("properties").and_then(|properties| properties.get(name));
        declared.or(self.get("additionalProperties")).unwrap_or(&Value::Bool(true))
    }

    /// The schemas that a property of this name may have. No pattern is read, so each may be the one that it matches.
    pub(super) fn candidates(&self, name: &str) -> impl Iterator<Item = &Value> + use<'_> {
        let is_declared = self.get("properties").is_some_and(|properties| properties.get(name).is_some());
        let patterned = self.get("patternProperties").and_then(Value::as_object).filter(|_| !is_declared);
        patterned.into_iter().flat_map(Map::values).chain([self.property(name)])
    }

    /// Whether `value` has its type and is within its range. It does not look inside the value.
    pub(crate) fn fits(&self, value: &Value) -> bool {
        let typed = match (self.kind(), value) {
            ("integer", _) => value.as_f64().is_some_and(|number| libm::trunc(number) == number),
            ("string", Value::String(_)) | ("number", Value::Number(_)) | ("boolean", Value::Bool(_)) => true,
            ("null", Value::Null) | ("array", Value::Array(_)) | ("object", Value::Object(_)) => true,
            _ => false,
        };
        let within = |keyword, holds: fn(&f64, &f64) -> bool| {
            value.as_f64().zip(self.get(keyword).and_then(Value::as_f64)).is_none_or(|(it, bound)| holds(&it, &bound))
        };
        typed
            && self.get("const").is_none_or(|constant| constant == value)
            && (within("minimum", f64::ge) && within("exclusiveMinimum", f64::gt))
            && (within("maximum", f64::le) && within("exclusiveMaximum", f64::lt))
    }

    fn with(&self, keyword: &str, value: Value) -> Self {
        let mut keywords = self.0.clone();
        keywords.insert(keyword.into(), value);
        Self(keywords)
    }
}

fn branches(schema: &Value) -> &[Value] {
    listed(schema.get("anyOf").or(Some(schema)))
}
