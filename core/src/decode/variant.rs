//! A schema as a list of plain alternatives, for the syntaxes that are not JSON.

use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;

use serde_json::{Map, Value, json};

const TYPES: [&str; 6] = ["string", "number", "boolean", "null", "array", "object"];
const EXPANDED: [&str; 8] = ["$ref", "allOf", "anyOf", "oneOf", "type", "enum", "$defs", "definitions"];
/// `allOf` multiplies alternatives, and a `$ref` may lead to itself.
const MAX_STEPS: usize = 100_000;
const MAX_DEPTH: usize = 32;

/// One constant, or one type with its constraints. The schemas inside it are as they were.
#[derive(Debug, Clone, Default)]
pub struct Variant(Map<String, Value>);

impl Variant {
    /// The alternatives of a part of `root`, with `oneOf` read as `anyOf`. It is `None` if they are
    /// too many, or if a `$ref` leads nowhere.
    pub fn all_of(schema: &Value, root: &Value) -> Option<Vec<Self>> {
        let mut variants = Vec::new();
        for variant in expand(schema, root, &mut { MAX_STEPS }, 0)? {
            match variant.get("const") {
                Some(constant) if !variant.fits(constant) => {}
                None if variant.get("type").is_none() => {
                    variants.extend(TYPES.iter().filter_map(|name| variant.and(&Self::of("type", &json!(name)))));
                }
                _ => variants.push(variant),
            }
        }
        Some(variants)
    }

    /// A keyword's value.
    pub fn get(&self, keyword: &str) -> Option<&Value> {
        self.0.get(keyword)
    }

    /// Its type's name, which a constant may lack.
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

    /// Whether `value` has its type and is within its range. It does not look inside the value.
    pub(super) fn fits(&self, value: &Value) -> bool {
        let typed = match (self.kind(), value) {
            ("integer", _) => value.as_f64().is_some_and(|number| libm::trunc(number) == number),
            ("", _) | ("string", Value::String(_)) | ("number", Value::Number(_)) | ("boolean", Value::Bool(_)) => true,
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

    fn of(keyword: &str, value: &Value) -> Self {
        Self(Map::from_iter([(keyword.into(), value.clone())]))
    }

    /// What both allow. Of two constraints that cannot be joined, such as patterns, the first stays.
    fn and(&self, other: &Self) -> Option<Self> {
        let mut both = self.0.clone();
        for (keyword, theirs) in &other.0 {
            let ours = both.entry(keyword).or_insert_with(|| theirs.clone());
            let is_bound = |side: &str| keyword.to_ascii_lowercase().trim_start_matches("exclusive").starts_with(side);
            match keyword.as_str() {
                _ if ours == theirs => {}
                "type" if matches!((self.kind(), other.kind()), ("integer", "number") | ("number", "integer")) => {
                    *ours = json!("integer");
                }
                "type" | "const" => return None,
                "required" => *ours = self.required().chain(other.required()).collect(),
                "items" | "additionalProperties" => *ours = json!({"allOf": [ours, theirs]}),
                _ if is_bound("min") && theirs.as_f64() > ours.as_f64() => *ours = theirs.clone(),
                _ if is_bound("max") && theirs.as_f64() < ours.as_f64() => *ours = theirs.clone(),
                _ => {}
            }
        }
        if let Some(properties) = both.get_mut("properties") {
            let joined = |name| match [self.property(name), other.property(name)] {
                [Value::Bool(true), only] | [only, Value::Bool(true)] => (name, only.clone()),
                pair => (name, json!({"allOf": pair})),
            };
            *properties = self.declared().chain(other.declared()).map(joined).collect();
        }
        Some(Self(both))
    }
}

fn expand(schema: &Value, root: &Value, steps: &mut usize, depth: usize) -> Option<Vec<Variant>> {
    *steps = steps.checked_sub(1).filter(|_| depth < MAX_DEPTH)?;
    let Some(keywords) = schema.as_object() else {
        return Some(if schema == false { Vec::new() } else { vec![Variant::default()] });
    };
    let mut factors = Vec::new();
    for (keyword, value) in keywords {
        let listed = value.as_array().map_or(core::slice::from_ref(value), Vec::as_slice).iter();
        let mut inner = |schema| expand(schema, root, steps, depth + 1);
        match keyword.as_str() {
            "$ref" => factors.push(inner(root.pointer(value.as_str()?.strip_prefix('#')?)?)?),
            "allOf" => factors.extend(listed.map(inner).collect::<Option<Vec<_>>>()?),
            "anyOf" | "oneOf" => factors.push(listed.map(inner).collect::<Option<Vec<_>>>()?.concat()),
            "type" => factors.push(listed.map(|name| Variant::of("type", name)).collect()),
            "enum" => factors.push(listed.map(|constant| Variant::of("const", constant)).collect()),
            _ => {}
        }
    }
    let own = keywords.iter().filter(|(keyword, _)| !EXPANDED.contains(&keyword.as_str()));
    let own = Variant(own.map(|(keyword, value)| (keyword.clone(), value.clone())).collect());
    factors.iter().try_fold(vec![own], |variants, factor| {
        *steps = steps.checked_sub(variants.len().saturating_mul(factor.len()))?;
        Some(variants.iter().flat_map(|variant| factor.iter().filter_map(|other| variant.and(other))).collect())
    })
}
