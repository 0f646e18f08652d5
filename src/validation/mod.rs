//! Checks of values against JSON Schemas, from draft 4 to 2020-12.
//!
//! The usual library for this would add a megabyte to an app. The tests compare our verdicts with its.

mod assertion;
mod check;
mod compile;
mod formats;
mod pattern;
mod resources;
#[cfg(test)]
mod tests;
mod values;

use std::collections::HashMap;

use agentlib_core::tool::Schema;
use assertion::Assertion;
use compile::Reading;
use pattern::Pattern;
use serde_json::Value;

/// A compiled schema. The first node is its root.
pub(crate) struct Validator {
    nodes: Vec<Node>,
    has_unevaluated: bool,
}

/// An index into a validator's nodes.
type Id = usize;

#[derive(Default)]
struct Node {
    rules: Vec<Rule>,
    /// The resource that it is part of, if that has dynamic anchors.
    scope: Option<usize>,
}

enum Rule {
    Assert(Assertion),
    Properties { named: HashMap<String, Id>, matching: Vec<(Pattern, Id)>, others: Option<Id> },
    PropertyNames(Id),
    IfPresent(String, Id),
    Items { first: Vec<Id>, rest: Option<Id> },
    Contains { schema: Id, least: u64, most: u64, evaluates: bool },
    AllOf(Vec<Id>),
    AnyOf(Vec<Id>),
    OneOf(Vec<Id>),
    Not(Id),
    If { condition: Id, then: Option<Id>, otherwise: Option<Id> },
    // The outermost resource in scope that is among the `overrides` replaces the target.
    Reference { target: Id, overrides: Vec<(usize, Id)> },
    UnevaluatedProperties(Id),
    UnevaluatedItems(Id),
}

impl Validator {
    pub(crate) fn of_own(schema: &Schema, owner: &str) -> Result<Self, String> {
        compile::compile(schema.as_json(), Reading::Own).map_err(|cause| invalid(owner, &cause))
    }

    /// For a schema that the app did not write and cannot mend. If it is invalid, as much is checked as can be read.
    pub(crate) fn of_foreign(schema: &Schema, owner: &str) -> Result<Self, String> {
        let read = |json| compile::compile(json, Reading::Foreign);
        read(schema.as_json()).or_else(|_| read(schema.plain())).map_err(|cause| invalid(owner, &cause))
    }

    /// For a form that the user fills in, whose formats are checked to the letter.
    pub(crate) fn of_form(form: &Schema) -> Option<Self> {
        compile::compile(form.as_json(), Reading::Form).ok()
    }

    /// What is wrong with `value`, if anything is.
    pub(crate) fn complaints(&self, value: &Value) -> Option<String> {
        check::complaints(self, value).map(|complaints| complaints.join("; "))
    }
}

fn invalid(owner: &str, cause: &str) -> String {
    format!("the schema of {owner} is invalid: {cause}")
}
