use fastrand::Rng;
use serde_json::json;

use super::*;

const DRAFTS: [&str; 4] = [
    "http://json-schema.org/draft-06/schema#",
    "http://json-schema.org/draft-07/schema#",
    "https://json-schema.org/draft/2019-09/schema",
    "https://json-schema.org/draft/2020-12/schema",
];
const NAMES: [&str; 4] = ["a", "b", "ab", "é"];

fn complaints(schema: Value, value: Value) -> Option<String> {
    Validator::of_own(&Schema::from_json(schema), "it").unwrap().complaints(&value)
}

fn some<T>(random: &mut Rng, least: usize, mut make: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    (0..random.usize(least..4)).map(|_| make(random)).collect()
}

fn name(random: &mut Rng) -> String {
    random.choice(NAMES).unwrap().into()
}

fn number(random: &mut Rng) -> Value {
    json!([0, 1, 1.0, 2, -3, 0.5, 1.5, 6, u64::MAX, u64::MAX - 1])[random.usize(..10)].clone()
}

fn value(random: &mut Rng, depth: u32) -> Value {
    match random.u32(..if depth == 0 { 4 } else { 8 }) {
        0 => json!([null, true, false])[random.usize(..3)].clone(),
        1 | 2 => number(random),
        3 => name(random).into(),
        4 | 5 => some(random, 0, |random| value(random, depth - 1)).into(),
        _ => Value::from_iter(some(random, 0, |random| (name(random), value(random, depth - 1)))),
    }
}

/// `may_refer` is for a schema below the root's value, where a reference to the root makes no circle.
fn schema(random: &mut Rng, depth: u32, may_refer: bool, has_tuples: bool) -> Value {
    if depth == 0 || random.u8(..8) == 0 {
        return random.bool().into();
    }
    let beside = |random: &mut Rng| schema(random, depth - 1, may_refer, has_tuples);
    let below = |random: &mut Rng| schema(random, depth - 1, true, has_tuples);
    let keywords = "type type enum const minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength \
        pattern minItems maxItems uniqueItems minProperties maxProperties required properties properties \
        patternProperties additionalProperties propertyNames dependencies dependentRequired dependentSchemas items \
        prefixItems additionalItems contains minContains maxContains allOf anyOf oneOf not if then else $ref \
        unevaluatedProperties unevaluatedItems";
    let keywords: Vec<_> = keywords.split_whitespace().collect();
    let entry = |random: &mut Rng| {
        let keyword = *random.choice(&keywords).unwrap();
        let value = match keyword {
            "type" => random.choice(assertion::TYPES).unwrap().into(),
            "enum" => json!([value(random, 1), "x"]),
            "const" => value(random, 1),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => number(random),
            "multipleOf" => json!([2, 3, 0.5])[random.usize(..3)].clone(),
            "pattern" => random.choice(["^a", "b$", r"^\w+$", "a(?!b)"]).unwrap().into(),
            "uniqueItems" => random.bool().into(),
            "required" => json!([name(random)]),
            "dependentRequired" => json!({name(random): [name(random)]}),
            "dependencies" | "dependentSchemas" => json!({name(random): beside(random)}),
            "properties" | "patternProperties" => Value::from_iter(some(random, 0, |it| (name(it), below(it)))),
            "items" if has_tuples && random.bool() => some(random, 1, below).into(),
            "prefixItems" => some(random, 1, below).into(),
            "allOf" | "anyOf" | "oneOf" => some(random, 1, beside).into(),
            "not" | "if" | "then" | "else" => beside(random),
            "$ref" if may_refer => "#".into(),
            "$ref" => return ("title", "x".into()),
            _ if keyword.starts_with('m') => random.u8(..3).into(),
            _ => below(random),
        };
        (keyword, value)
    };
    Value::from_iter([some(random, 1, entry), some(random, 0, entry)].concat())
}

#[test]
fn verdicts_are_those_of_the_jsonschema_crate() {
    let (mut random, mut counts) = (Rng::with_seed(21), [0; 2]);
    for _ in 0..2000 {
        let draft = random.choice(DRAFTS).unwrap();
        let mut schema = schema(&mut random, 3, false, !draft.contains("2020"));
        let Some(keywords) = schema.as_object_mut() else { continue };
        keywords.insert("$schema".into(), draft.into());
        let ours = Validator::of_own(&Schema::from_json(schema.clone()), "it").unwrap();
        let theirs = jsonschema::validator_for(&schema).unwrap();
        for _ in 0..20 {
            let value = value(&mut random, 3);
            let complaints = ours.complaints(&value);
            assert_eq!(complaints.is_none(), theirs.is_valid(&value), "{value} under {schema}: {complaints:?}");
            assert_ne!(complaints.as_deref(), Some(""), "{value} under {schema}");
            counts[usize::from(complaints.is_none())] += 1;
        }
    }
    assert!(counts.iter().all(|count| *count > 10_000), "{counts:?}");
}

#[test]
fn formats_are_those_of_the_jsonschema_crate() {
    let samples = [
        ("date", "2028-02-29"),
        ("time", "23:59:60.5+00:00"),
        ("date-time", "2027-03-03T10:00:00Z"),
        ("email", "ann.lee+x@mail.example"),
        ("hostname", "a-1.example"),
        ("ipv4", "192.0.2.10"),
        ("ipv6", "2001:db8::1"),
        ("uri", "https://a.example/b?c#d"),
        ("uuid", "01234567-89ab-cdef-0123-456789ABCDEF"),
        ("json-pointer", "/a~0/1"),
        ("relative-json-pointer", "10/a"),
    ];
    let mut random = Rng::with_seed(21);
    for (format, sample) in samples {
        let schema = json!({"format": format});
        let ours = Validator::of_form(&Schema::from_json(schema.clone())).unwrap();
        let theirs = jsonschema::options().should_validate_formats(true).build(&schema).unwrap();
        assert_eq!(ours.complaints(&sample.into()), None);
        for _ in 0..1000 {
            let mut letters: Vec<_> = sample.chars().collect();
            let (place, others) = (random.usize(..letters.len()), "0123569aZt-+:./@~#% é".chars().collect::<Vec<_>>());
            letters.splice(place..place + random.usize(..2), random.bool().then(|| *random.choice(&others).unwrap()));
            let text = Value::from(String::from_iter(letters));
            assert_eq!(ours.complaints(&text).is_none(), theirs.is_valid(&text), "{text} as {format}");
        }
    }
}

#[test]
fn references_lead_to_addresses_anchors_and_the_outermost_dynamic_anchor() {
    let list = json!({"$id": "list", "items": {"$dynamicRef": "#item"}, "$defs": {"any": {"$dynamicAnchor": "item"}}});
    let schema = json!({
        "$id": "https://a.example/deep/root",
        "properties": {
            "listed": {"$ref": "../deep/list"},
            "anchored": {"$ref": "#flag"},
            "spaced": {"$ref": "#/components/a b~1c"},
            "schema": {"$ref": "http://json-schema.org/draft-07/schema#"},
        },
        "components": {"a b/c": {"type": "null"}},
        "$defs": {"list": list, "text": {"$dynamicAnchor": "item", "type": "string"}, "flag": {"$anchor": "flag", "type": "boolean"}},
    });
    assert_eq!(
        complaints(schema.clone(), json!({"listed": ["a"], "anchored": true, "spaced": null, "schema": {}})),
        None
    );
    for (name, kind) in [("listed", "string"), ("anchored", "boolean"), ("spaced", "null")] {
        assert!(complaints(schema.clone(), json!({name: [1]})).unwrap().contains(kind), "{name}");
    }
}

#[test]
fn a_complaint_names_the_place_and_the_rule_and_not_the_value() {
    let pet = |kind: &str, needs: &str| json!({"properties": {"kind": {"const": kind}}, "required": [needs]});
    for (schema, value, complaint) in [
        (
            json!({"anyOf": [{"type": "integer", "maximum": 9}, {"type": "null"}]}),
            json!(10),
            "value is greater than the maximum of 9",
        ),
        (
            json!({"oneOf": [pet("cat", "lives"), pet("dog", "tricks")]}),
            json!({"kind": "dog"}),
            r#""tricks" is a required property"#,
        ),
        (json!({"enum": ["a", "b", 3]}), json!("secret"), r#"value is not one of "a", "b" or 3"#),
        (json!({"additionalProperties": false}), json!({"x": 1}), r#"there is no property "x""#),
        (json!({"multipleOf": 0.01}), json!(19.995), "value is not a multiple of 0.01"),
        (json!({"minimum": 0, "exclusiveMinimum": true}), json!(0), "value must be greater than 0"),
    ] {
        let complaints = complaints(json!({"properties": {"a/b": {"items": schema}}}), json!({"a/b": [value]}));
        assert_eq!(complaints, Some(format!("/a~1b/0: {complaint}")));
    }
    assert_eq!(complaints(json!({"multipleOf": 0.01}), json!(19.99)), None);
    assert_eq!(complaints(json!({"items": false}), json!([1, 2, 3, 4, 5])).unwrap().split("; ").count(), 3);
}

#[test]
fn an_invalid_schema_is_refused_by_its_keyword() {
    let keywords = json!({
        "type": "text", "required": "a", "minLength": -1, "multipleOf": 0, "enum": "a", "anyOf": [], "items": 1,
        "properties": {"a": "string"}, "pattern": "(", "$ref": "#/nowhere", "maximum": "9",
    });
    for (keyword, value) in keywords.as_object().unwrap() {
        let error = Validator::of_own(&Schema::from_json(json!({"not": {keyword: value}})), "it").err().unwrap();
        assert_eq!(error, format!("the schema of it is invalid: {keyword:?} cannot be {value}"));
    }
}

#[test]
fn branches_that_double_with_each_level_are_checked_at_once() {
    let link = |n: usize| {
        let next = json!({"$ref": format!("#/$defs/{}", n + 1)});
        (n.to_string(), if n < 100 { json!({"anyOf": [next, next]}) } else { json!({"type": "string"}) })
    };
    assert!(
        complaints(json!({"$ref": "#/$defs/0", "$defs": Value::from_iter((0..=100).map(link))}), json!(1)).is_some()
    );
    let branch = json!({"type": "array", "items": {"$ref": "#"}});
    let nested = (0..127).fold(json!(1), |inner, _| json!([inner]));
    assert_eq!(
        complaints(json!({"anyOf": [branch, branch]}), nested).unwrap(),
        "value fits none of the forms that it may have"
    );
}

#[test]
fn patterns_are_read_as_javascript_reads_them() {
    for (pattern, good, bad) in [
        (r"^\p{L}{1,255}$", "é".repeat(255), "é".repeat(256)),
        (r".{1,50000}", "a".into(), "\n".into()),
        (r"^\d$", "7".into(), "٧".into()),
        (r"^[\w-.]+[^]$", "a-b.\n".into(), "a b".into()),
        (r"^(?!.*\.\.).+$", "a.b".into(), "a..b".into()),
    ] {
        let fits = |text: String| complaints(json!({"pattern": pattern}), text.into()).is_none();
        assert_eq!((fits(good), fits(bad)), (true, false), "{pattern}");
    }
}

#[test]
fn five_parts_may_have_dynamic_anchors() {
    for count in [5, 6] {
        let part = |n: usize| (n.to_string(), json!({"$id": format!("part{n}"), "$dynamicAnchor": "it"}));
        let schema = Schema::from_json(json!({"$defs": Value::from_iter((0..count).map(part))}));
        assert_eq!(Validator::of_own(&schema, "it").is_ok(), count == 5);
    }
}
