//! Where an unfinished call of the generic dialect has got to.

use serde_json::{Deserializer, Map, Value};

#[derive(Debug, PartialEq)]
pub(super) enum Place {
    Name,
    /// Before the first key.
    Arguments {
        tool: String,
    },
    /// `given` has the arguments before this one, and the earlier items of this one.
    Value {
        tool: String,
        given: Map<String, Value>,
        key: String,
    },
}

/// The place in `call`, which follows the opening tag, and what has been written there so far.
pub(super) fn of(call: &str) -> Option<(Place, &str)> {
    let rest = call.strip_prefix("{\"name\":")?;
    let named =
        take(rest).and_then(|(name, rest)| Some((name.as_str()?.to_owned(), rest.strip_prefix(", \"arguments\":")?)));
    let Some((tool, arguments)) = named else { return Some((Place::Name, rest)) };
    let Some((mut key, mut rest)) = take_key(arguments, " {") else {
        return Some((Place::Arguments { tool }, arguments));
    };
    let mut given = Map::new();
    while let Some((value, (next, after))) = take(rest).and_then(|(value, after)| Some((value, take_key(after, ", ")?)))
    {
        given.insert(std::mem::replace(&mut key, next), value);
        rest = after;
    }
    let mut items = Vec::new();
    let mut list = rest.strip_prefix(" [");
    while let Some((item, after)) = list.and_then(take).and_then(|(item, after)| Some((item, after.strip_prefix(',')?)))
    {
        items.push(item);
        (list, rest) = (Some(after), after);
    }
    given.insert(key.clone(), items.into());
    Some((Place::Value { tool, given, key }, rest))
}

fn take(text: &str) -> Option<(Value, &str)> {
    let mut values = Deserializer::from_str(text).into_iter();
    Some((values.next()?.ok()?, &text[values.byte_offset()..]))
}

fn take_key<'a>(text: &'a str, lead: &str) -> Option<(String, &'a str)> {
    let (key, rest) = take(text.strip_prefix(lead)?)?;
    Some((key.as_str()?.into(), rest.strip_prefix(':')?))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_start_of_a_call_has_a_place_that_ends_with_it() {
        let call =
            r#"{"name": "a.b", "arguments": {"to": "Zoë \"x\", \"y\":", "n": 12, "tags": ["p", "q"], "z": {"k": 1}}}"#;
        for end in ("{\"name\":".len()..=call.len()).filter(|end| call.is_char_boundary(*end)) {
            assert!(call[..end].ends_with(of(&call[..end]).unwrap().1));
        }
        let at = |end: &str| of(&call[..call.find(end).unwrap() + end.len()]).unwrap();
        let value = |given: Value, key: &str| Place::Value {
            tool: "a.b".into(),
            given: given.as_object().unwrap().clone(),
            key: key.into(),
        };
        assert_eq!(at("\"a."), (Place::Name, " \"a."));
        assert_eq!(at("{\"t"), (Place::Arguments { tool: "a.b".into() }, " {\"t"));
        assert_eq!(at("y\\\":"), (value(json!({"to": []}), "to"), r#" "Zoë \"x\", \"y\":"#));
        assert_eq!(at("\"q"), (value(json!({"to": "Zoë \"x\", \"y\":", "n": 12, "tags": ["p"]}), "tags"), " \"q"));
    }
}
