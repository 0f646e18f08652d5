//! Any schema gives a grammar and a prompt.

use agentlib_inference::prompt::Prompter;

use super::calls::{accepts_call, call_of, must_call, parse, walk};
use super::*;
use crate::support::schemas::{GENERATED, of_servers};

pub(super) fn only(schema: &Value) -> Arc<[ToolSpec]> {
    [ToolSpec::new("f", "", Schema::from_json(schema.clone()))].into()
}

fn spaced(value: &Value) -> String {
    let joined = |parts: Vec<String>| parts.join(", ");
    match value {
        Value::Array(items) => format!("[{}]", joined(items.iter().map(spaced).collect())),
        Value::Object(all) => {
            format!("{{{}}}", joined(all.iter().map(|(key, it)| format!("{}: {}", json!(key), spaced(it))).collect()))
        }
        scalar => scalar.to_string(),
    }
}

fn accepts_json(tools: &Arc<[ToolSpec]>, arguments: &str) -> bool {
    accepts_call(Dialect::ToolCallJson, tools, arguments)
}

#[test]
fn the_grammar_of_any_schema_takes_a_valid_call_and_wants_what_is_required() {
    for (schema, value) in GENERATED.iter().chain(&of_servers()) {
        let tools = only(schema);
        assert!(accepts_json(&tools, &spaced(value)), "{value} for {schema}");
        let requires = schema["required"].as_array().is_some_and(|names| !names.is_empty());
        assert!(!requires || !accepts_json(&tools, "{}"), "{schema}");
    }
}

#[test]
fn any_schema_gives_calls_that_parse_in_the_dialects_that_are_not_json() {
    let (mut random, mut walks) = (fastrand::Rng::with_seed(4), 0);
    for (schema, _) in GENERATED.iter().chain(&of_servers()) {
        for dialect in [Dialect::Xml, Dialect::Gemma, Dialect::Python] {
            let tools = only(schema);
            let Some(text) = walk(must_call(dialect, &tools).unwrap(), &mut random, 60) else { continue };
            let calls = parse(dialect, &tools, [text.as_str()]);
            let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            assert!(calls[0][1].is_object(), "{text} for {schema}");
            assert!(required.clone().all(|name| calls[0][1].get(name).is_some()), "{text} for {schema}");
            walks += 1;
        }
    }
    assert!(walks > GENERATED.len() / 2, "{walks}");
}

#[test]
fn every_template_shows_any_schema() {
    for Family { name, template, .. } in families(usize::MAX) {
        let prompter = Prompter::new(Some(&template), VOCABULARY.clone(), false).unwrap();
        for (schema, _) in GENERATED.iter().step_by(4).chain(&of_servers()) {
            let mut request = request(["Go".into()]);
            request.tools = only(schema);
            prompter.prompt(&request, 1 << 17).unwrap_or_else(|error| panic!("{name}: {error} for {schema}"));
        }
    }
}

#[test]
fn a_schema_that_no_grammar_holds_is_loosened_and_the_other_tools_are_not() {
    let names: Vec<_> = (0..1100).map(|index| format!("p{index}")).collect();
    let odd_ones = [
        json!({"type": "integer", "minimum": 2, "maximum": 1}),
        json!({"allOf": vec![json!({"anyOf": [{"minimum": 1}, {"minLength": 1}]}); 40]}),
        (0..70).fold(Schema::integer(), |inner, _| Schema::object([("a", inner)])).as_json().clone(),
        Schema::object(names.iter().map(|name| (&**name, Schema::boolean()))).as_json().clone(),
        json!({"type": "string", "pattern": "^(a{1000}){1000}$"}),
        json!(false),
    ];
    let sound = ToolSpec::new("f", "", Schema::object([("n", Schema::integer().with("maximum", 5))]));
    for odd in odd_ones {
        let tools = [sound.clone(), ToolSpec::new("odd", "", Schema::object([("a", Schema::from_json(odd))]))].into();
        for (dialect, arguments) in [
            (Dialect::ToolCallJson, r#"{"n": N}"#),
            (Dialect::Xml, "<parameter=n>\nN\n</parameter>\n"),
            (Dialect::Gemma, "n:N"),
            (Dialect::Python, "n=N"),
        ] {
            assert_eq!(["5", "6"].map(|n| accepts_call(dialect, &tools, &arguments.replace('N', n))), [true, false]);
        }
    }
}

#[test]
fn an_accent_may_be_written_as_an_escape_wherever_it_may_be_written() {
    let (name, text) = ("Zoë 🦀", Schema::string);
    let schemas = [
        text(),
        text().with("minLength", 5).with("maxLength", 5),
        Schema::choice(["Zoe", name]),
        text().with("pattern", r"^\p{L}+ \S$"),
        text().with("pattern", "^Zo[äë]").with("maxLength", 5),
    ];
    let in_json = [name, r"Zo\u00eb \ud83e\udd80", r"Zo\u00EB \uD83E\uDD80"].map(|it| format!("\"{it}\""));
    let in_python = [r"'Zo\xeb \U0001f980'", r"'Zo\u00EB 🦀'"].map(String::from);
    for schema in schemas {
        let tools = only(
            Schema::object([("a", Schema::array(schema.clone())), ("größe", Schema::integer().optional())]).as_json(),
        );
        let plain = only(Schema::object([("a", Schema::array(schema))]).as_json());
        for (dialect, arguments, spellings) in [
            (Dialect::ToolCallJson, r#"{"a": [V]}"#, &in_json[..]),
            (Dialect::Xml, "<parameter=a>\n[V]\n</parameter>\n", &in_json),
            (Dialect::Python, "a=[V]", &[&in_json[..], &in_python].concat()),
        ] {
            for tools in [&tools, &plain] {
                for arguments in spellings.iter().map(|spelling| arguments.replace('V', spelling)) {
                    assert!(accepts_call(dialect, tools, &arguments), "{arguments} for {tools:?}");
                    assert_eq!(
                        parse(dialect, tools, [&*call_of(dialect, "f", &arguments)])[0][1],
                        json!({"a": [name]})
                    );
                }
                assert!(!accepts_call(dialect, tools, &arguments.replace('V', r#""Zo\u00eb \ud83e""#)));
            }
        }
        assert!(accepts_json(&tools, r#"{"a": [], "gr\u00f6\u00dfe": 1}"#));
    }
}
