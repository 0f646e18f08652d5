//! A bound on a schema's references. The validator follows each anew, so a few lines that each name
//! the next twice would keep it busy for ever.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;

const MAX_STEPS: usize = 100_000;
const MAX_DEPTH: usize = 128;
const REFERRING: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
/// The keywords whose schemas apply to the very same value.
const IN_PLACE: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];

pub(super) fn check(root: &Value) -> Result<(), String> {
    let (mut parts, mut named) = (vec![root], HashMap::new());
    let mut next = 0;
    while let Some(&part) = parts.get(next) {
        parts.extend(
            part.as_array().into_iter().flatten().chain(part.as_object().into_iter().flat_map(|all| all.values())),
        );
        let names = ["$id", "$anchor", "$dynamicAnchor"].into_iter().filter_map(|keyword| part[keyword].as_str());
        named.extend(names.map(|name| (name.trim_start_matches('#'), part)));
        next += 1;
    }
    let mut walk = Walk { root, named, path: Vec::new(), steps: 0 };
    let mut referring = parts.into_iter().filter(|part| REFERRING.iter().any(|keyword| part[keyword].is_string()));
    match referring.all(|part| walk.fits(part)) {
        true => Ok(()),
        false => Err(format!("its references lead to more than {MAX_STEPS} schemas, or {MAX_DEPTH} deep")),
    }
}

struct Walk<'a> {
    root: &'a Value,
    named: HashMap<&'a str, &'a Value>,
    path: Vec<&'a Value>,
    steps: usize,
}

impl<'a> Walk<'a> {
    fn fits(&mut self, schema: &'a Value) -> bool {
        self.steps += 1;
        if self.steps > MAX_STEPS || self.path.len() > MAX_DEPTH {
            return false;
        }
        // The validator ends a circle likewise.
        if self.path.iter().any(|above| std::ptr::eq(*above, schema)) {
            return true;
        }
        let targets = REFERRING.iter().filter_map(|keyword| {
            let reference = schema[keyword].as_str()?.trim_start_matches('#');
            self.root.pointer(&percent_decode_str(reference).decode_utf8_lossy()).or(self.named.get(reference).copied())
        });
        let applied = IN_PLACE.iter().filter_map(|keyword| schema.get(keyword));
        let applied = applied.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        let inner: Vec<_> = targets.chain(applied).collect();
        self.path.push(schema);
        let fits = inner.into_iter().all(|inner| self.fits(inner));
        self.path.pop();
        fits
    }
}
