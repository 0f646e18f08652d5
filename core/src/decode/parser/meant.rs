//! Arguments that miss their schema only in how they are spelled get the schema's spelling.

use alloc::string::String;
use alloc::vec::Vec;

use serde_json::Value;

use super::Piece;
use crate::decode::Variant;
use crate::tool::ToolSpec;
use crate::tool::node::listed;

/// A float holds every whole number below this.
const EXACT_FLOATS: f64 = (1u64 << 53) as f64;

/// Makes `5.0` an integer, gives a choice its own case, and leaves out an optional argument that is a null
/// which its schema lacks. All else stays as it was written, for the Runner to judge.
pub(super) fn as_meant(mut piece: Piece, tools: &[ToolSpec]) -> Piece {
    if let Piece::Call(name, arguments) = &mut piece
        && let Some(tool) = tools.iter().find(|tool| tool.name == *name)
    {
        let root = tool.schema.plain();
        respell(arguments, &variants_of([root], root), root);
    }
    piece
}

fn respell(value: &mut Value, variants: &[Variant], root: &Value) {
    let of_kind = |kind| variants.iter().filter(move |variant| variant.kind() == kind);
    let fits = variants.iter().any(|variant| variant.fits(value));
    match value {
        Value::Number(number) if number.is_f64() && of_kind("number").next().is_none() => match number.as_f64() {
            Some(float) if libm::trunc(float) == float && float.abs() < EXACT_FLOATS => *value = (float as i64).into(),
            // Its last digits are lost, and as a float it would still pass for an integer.
            Some(float) if float.abs() >= i64::MAX as f64 && fits => *value = "a number beyond 64 bits".into(),
            _ => {}
        },
        Value::String(text) if !fits => {
            let folded = text.trim().to_lowercase();
            let choices = variants.iter().filter_map(|variant| variant.get("const")?.as_str());
            let mut alike = choices.filter(|choice| choice.to_lowercase() == folded);
            if let Some(choice) = alike.next().filter(|first| alike.all(|other| other == *first)) {
                *text = String::from(choice);
            }
        }
        Value::Array(items) => {
            let schemas_at = |index: usize| {
                let schema = move |array| {
                    listed(Variant::get(array, "prefixItems"))
                        .get(index)
                        .or(array.get("items"))
                        .unwrap_or(&Value::Bool(true))
                };
                variants_of(of_kind("array").map(schema), root)
            };
            let length = items.len();
            let tuple = of_kind("array").map(|array| listed(array.get("prefixItems")).len()).max().unwrap_or(0);
            let (firsts, rest) = items.split_at_mut(tuple.min(length));
            firsts.iter_mut().enumerate().for_each(|(index, item)| respell(item, &schemas_at(index), root));
            let variants = schemas_at(tuple);
            rest.iter_mut().for_each(|item| respell(item, &variants, root));
        }
        Value::Object(members) => members.retain(|key, member| {
            let variants = variants_of(of_kind("object").flat_map(|object| object.candidates(key)), root);
            respell(member, &variants, root);
            let is_optional = |object: &Variant| {
                object.declared().any(|name| name == key) && object.required().all(|name| name != key)
            };
            !member.is_null() || variants.iter().any(|it| it.fits(member)) || !of_kind("object").any(is_optional)
        }),
        _ => {}
    }
}

/// Each schema counts once, or a recursive union would multiply at every level.
pub(super) fn variants_of<'a>(schemas: impl IntoIterator<Item = &'a Value>, root: &Value) -> Vec<Variant> {
    let mut distinct = Vec::new();
    for schema in schemas {
        if !distinct.contains(&schema) {
            distinct.push(schema);
        }
    }
    distinct.into_iter().flat_map(|schema| Variant::all_of(schema, root)).collect()
}
