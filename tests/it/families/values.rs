//! A value reaches the Runner as the model means it, in every dialect.

use super::calls::{accepts, accepts_call, call_of, must_call, parse, walk};
use super::schemas::only;
use super::*;

const DIALECTS: [Dialect; 4] = [Dialect::ToolCallJson, Dialect::Xml, Dialect::Gemma, Dialect::Python];

/// Each value is written as it stands, but for its quotation marks.
fn arguments(dialect: Dialect, members: &[(&str, &str)]) -> String {
    let member = |(key, value): &(&str, &str)| match dialect {
        Dialect::Xml => format!("<parameter={key}>\n{}\n</parameter>\n", value.trim_matches('"')),
        Dialect::Gemma => format!("{key}:{}", value.replace('"', "<|\"|>").replace(", ", ",")),
        Dialect::Python => format!("{key}={value}"),
        _ => format!("\"{key}\": {value}"),
    };
    let members = Vec::from_iter(members.iter().map(member));
    match dialect {
        Dialect::Xml => members.concat(),
        Dialect::Gemma => members.join(","),
        Dialect::Python => members.join(", "),
        _ => format!("{{{}}}", members.join(", ")),
    }
}

/// What the Runner gets for a value that the model insists on.
#[track_caller]
fn insisted(dialect: Dialect, schema: Schema, value: &str) -> Value {
    let tools = only(Schema::object([("a", schema), ("z", Schema::boolean().optional())]).as_json());
    let text = call_of(dialect, "f", &arguments(dialect, &[("a", value)]));
    assert!(accepts(must_call(dialect, &tools).unwrap().take_frame().unwrap(), written(&text, dialect)), "{text}");
    parse(dialect, &tools, text.split_inclusive(|_| true))[0][1].clone()
}

#[test]
fn a_value_that_misses_its_schema_comes_as_it_was_written() {
    let (text, percent) = (Schema::string, || Schema::integer().with("minimum", 0).with("maximum", 100));
    let cases = [
        (percent(), "250"),
        (percent(), "-5"),
        (percent(), "7.5"),
        (percent(), "null"),
        (Schema::number().with("multipleOf", 5), "-0.5"),
        (Schema::choice(["drive", "walk"]), "\"train\""),
        (Schema::choice(["Ann", "ANN"]), "\"ann\""),
        (text().with("maxLength", 4), "\"much longer\""),
        (text().with("pattern", "^[0-9]{5}$"), "\"SW1A 1AA\""),
        (text().with("format", "date"), "\"tomorrow\""),
        (Schema::array(percent()).with("maxItems", 2), "[1, 2, 300]"),
    ];
    for (dialect, (schema, value)) in DIALECTS.into_iter().flat_map(|it| cases.clone().map(|case| (it, case))) {
        let tools = only(Schema::object([("a", schema.clone())]).as_json());
        assert!(!accepts_call(dialect, &tools, &arguments(dialect, &[("a", value)])), "{dialect:?} {value}");
        assert_eq!(insisted(dialect, schema, value), json!({"a": value.parse::<Value>().unwrap()}), "{dialect:?}");
    }
}

#[test]
fn another_spelling_of_a_valid_value_is_that_value() {
    for dialect in DIALECTS {
        for (schema, value, meant) in [
            (Schema::integer(), "007", json!({"a": 7})),
            (Schema::integer(), "1e3", json!({"a": 1000})),
            (Schema::array(Schema::integer()), "[5.0]", json!({"a": [5]})),
            (Schema::number(), "-.5", json!({"a": -0.5})),
            (Schema::choice(["celsius", "kelvin"]), "\"Kelvin\"", json!({"a": "kelvin"})),
            (Schema::integer().optional(), "null", json!({})),
            (Schema::from_json(json!({"type": ["integer", "null"]})).optional(), "null", json!({"a": null})),
            (Schema::from_json(json!({})), "\"007\"", json!({"a": "007"})),
        ] {
            assert_eq!(insisted(dialect, schema, value), meant, "{dialect:?} {value}");
        }
    }
}

#[test]
fn a_number_that_cannot_be_read_whole_is_no_number() {
    for dialect in [Dialect::ToolCallJson, Dialect::Xml, Dialect::Python] {
        assert_eq!(insisted(dialect, Schema::number(), "1,000.5"), json!({"a": "1,000.5"}));
        assert!(insisted(dialect, Schema::integer(), "12345678901234567890123")["a"].is_string());
    }
}

#[test]
fn strings_keep_their_slashes_quotes_and_line_breaks() {
    let tools = only(Schema::object([("a", Schema::string())]).as_json());
    assert!(accepts_call(Dialect::ToolCallJson, &tools, r#"{"a": "a\/b \u003c"}"#));
    for (dialect, value, meant) in [
        (Dialect::ToolCallJson, r#""C:\Users\new \"x\"""#, r#"C:\Users\new "x""#),
        (Dialect::ToolCallJson, "\"it\\'s\n\\tso\\/\"", "it's\n\tso/"),
        (Dialect::Python, r"'\d+ C:\Users'", r"\d+ C:\Users"),
        (Dialect::Python, "'l'été, the boys' toys,\n5'11'", "l'été, the boys' toys,\n5'11"),
        (Dialect::Xml, " it's \"so\" \\n\n<b>", " it's \"so\" \\n\n<b>"),
        (Dialect::Gemma, "\" it's \\n\n\"", " it's \\n\n"),
    ] {
        assert_eq!(insisted(dialect, Schema::string(), value), json!({"a": meant}), "{dialect:?}");
    }
}

#[test]
fn from_the_first_optional_property_on_each_comes_once_in_any_order() {
    let number = Schema::integer;
    let schema =
        Schema::object([("a", number()), ("b", number().optional()), ("c", number()), ("d", number().optional())]);
    let tools = only(schema.as_json());
    for dialect in DIALECTS {
        let takes = |keys: &str| {
            let members = Vec::from_iter(keys.split_inclusive(|_| true).map(|key| (key, "1")));
            accepts_call(dialect, &tools, &arguments(dialect, &members))
        };
        assert_eq!(["abcd", "ac", "acb", "adcb", "adbc"].map(takes), [true; 5], "{dialect:?}");
        assert_eq!(["", "a", "abd", "acc", "abcb", "ca"].map(takes), [false; 6], "{dialect:?}");
    }
}

#[test]
fn up_to_64_properties_come_in_any_order() {
    for (count, is_free) in [(64, true), (65, false)] {
        let names = Vec::from_iter((0..count).map(|index| format!("p{index}")));
        let tools = only(Schema::object(names.iter().map(|name| (&**name, Schema::boolean().optional()))).as_json());
        assert!(accepts_call(Dialect::Python, &tools, "p0=True, p63=True"));
        assert_eq!(accepts_call(Dialect::Python, &tools, "p63=True, p0=True"), is_free);
    }
}

#[test]
fn whatever_a_frame_takes_is_read_as_a_call() {
    let mut random = fastrand::Rng::with_seed(3);
    for dialect in Dialect::NATIVE {
        let frame = must_call(dialect, &TOOLS).unwrap().take_frame().unwrap();
        let texts = Vec::from_iter((0..60).filter_map(|_| walk(frame.clone(), &mut random, 300)));
        assert!(texts.len() >= 30, "{dialect:?}: {}", texts.len());
        for text in texts {
            let calls = parse(dialect, &TOOLS, [text.as_str()]);
            assert!(!calls.is_empty() && calls.iter().all(Value::is_array), "{text}");
        }
    }
}
