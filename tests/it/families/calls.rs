use std::cell::RefCell;

use agentlib_core::decode::{Piece, TurnParser};
use agentlib_inference::grammar::{Constraint, Grammars};

use super::*;
use crate::support::assert_has;

/// What ends or escapes something in some dialect, and what an untyped value could be taken for.
const SNIPPETS: [&str; 22] = [
    "\n</parameter>\n",
    "\n</parameter>\n",
    "</function>",
    "<|\"|>",
    "<|\"|>",
    "'",
    "'",
    "\"",
    "\"",
    "}",
    "]",
    ")]",
    ", ",
    ",",
    "\\",
    "\\u00e9",
    "\n",
    "123",
    "None",
    "[1]",
    "</tool_call>",
    "<|tool_call_end|>",
];

pub(super) fn must_call(dialect: Dialect, tools: &Arc<[ToolSpec]>) -> Result<Constraint, provider::ModelError> {
    // Each builds a trie of the vocabulary.
    thread_local!(static KEPT: RefCell<Vec<(Dialect, Grammars)>> = RefCell::default());
    let mut request = request([]);
    (request.must_call, request.tools) = (true, tools.clone());
    KEPT.with_borrow_mut(|kept| {
        if kept.iter().all(|(known, _)| *known != dialect) {
            kept.push((dialect, Grammars::new(VOCABULARY.clone(), dialect)));
        }
        kept.iter_mut().find(|(known, _)| *known == dialect).unwrap().1.turn(&request).map(Option::unwrap)
    })
}

/// The calls as pairs of a name and arguments, and any text.
pub(super) fn parse<'a>(
    dialect: Dialect,
    tools: &Arc<[ToolSpec]>,
    chunks: impl IntoIterator<Item = &'a str>,
) -> Vec<Value> {
    let (mut parser, mut pieces) = (TurnParser::of(dialect, tools.clone(), false), Vec::new());
    chunks.into_iter().for_each(|chunk| parser.push(chunk, &mut pieces));
    parser.finish(true, &mut pieces);
    let value = |piece| match piece {
        Piece::Call(name, arguments) => json!([name, arguments]),
        Piece::Text(text) | Piece::Reasoning(text) => json!(text),
    };
    pieces.into_iter().map(value).collect()
}

pub(super) fn accepts(mut grammar: Constraint, tokens: Vec<Token>) -> bool {
    tokens.into_iter().all(|token| grammar.consume(token).is_ok()) && grammar.is_satisfied()
}

pub(super) fn call_of(dialect: Dialect, name: &str, arguments: &str) -> String {
    let call = match dialect {
        Dialect::Xml => format!("\n<function={name}>\n{arguments}</function>\n"),
        Dialect::Gemma => format!("call:{name}{{{arguments}}}"),
        Dialect::Python => format!("[{name}({arguments})]"),
        _ => format!("\n{{\"name\": \"{name}\", \"arguments\": {arguments}}}\n"),
    };
    dialect.call_tags().join(&call)
}

/// A call of the first tool.
pub(super) fn accepts_call(dialect: Dialect, tools: &Arc<[ToolSpec]>, arguments: &str) -> bool {
    accepts(must_call(dialect, tools).unwrap(), written(&call_of(dialect, &tools[0].name, arguments), dialect))
}

#[test]
fn calls_that_the_templates_render_are_accepted_and_parse_back_at_every_split() {
    for Family { name, dialect, .. } in families(usize::MAX) {
        let grammar = must_call(dialect, &TOOLS).unwrap();
        for turn in REFERENCE[name]["turns"].as_array().unwrap() {
            let (text, calls) = (calls_in(turn, dialect), turn["calls"].as_array().unwrap());
            assert_eq!(&parse(dialect, &TOOLS, text.split_inclusive(|_| true)), calls, "{name}: {text}");
            for (cut, _) in text.char_indices() {
                assert_eq!(&parse(dialect, &TOOLS, [&text[..cut], &text[cut..]]), calls, "{name}: {text} at {cut}");
                let begun = Vec::from_iter(parse(dialect, &TOOLS, [&text[..cut]]).into_iter().filter(Value::is_array));
                assert!(begun.len() < calls.len() && calls.starts_with(&begun), "{name}: {}", &text[..cut]);
            }
            // Only Python has several calls inside one pair of tags.
            if calls.len() == 1 || dialect == Dialect::Python {
                assert!(accepts(grammar.clone(), written(text, dialect)), "{name}: {text}");
            }
        }
    }
}

/// A whole call, unless it grows too long.
pub(super) fn walk(mut grammar: Constraint, random: &mut fastrand::Rng, most_tokens: usize) -> Option<String> {
    let (mut tokens, mut wished) = (Vec::new(), Vec::new());
    while !grammar.is_satisfied() {
        let mask = grammar.mask().unwrap_or_else(|error| panic!("{error} after {}", spell(&tokens)));
        for _ in 0..4 {
            if wished.first().is_none_or(|token| !mask.is_allowed(*token)) {
                wished = tokenize(random.choice(SNIPPETS).unwrap());
            }
        }
        if !mask.is_allowed(wished[0]) || random.u8(..8) == 0 {
            wished = vec![random.choice(mask.to_list()).unwrap()];
        }
        tokens.push(wished.remove(0));
        grammar.consume(*tokens.last().unwrap()).unwrap();
        if tokens.len() > most_tokens {
            return None;
        }
    }
    // The grammars allow numbers such as 1e999, which no float holds, and integers beyond 64 bits.
    let is_huge = |text: &String| {
        let mut exponents = text.split(['e', 'E']).skip(1).map(|rest| rest.trim_start_matches('+').bytes());
        exponents.any(|digits| digits.take_while(u8::is_ascii_digit).count() > 2)
            || text.split(|it: char| !it.is_ascii_digit()).any(|digits| digits.len() > 18)
    };
    Some(spell(&tokens)).filter(|text| !is_huge(text))
}

/// Schemas whose values not every dialect can write, or tell apart.
fn awkward_tools() -> Arc<[ToolSpec]> {
    let object = |properties: Value| {
        let required = Vec::from_iter(properties.as_object().unwrap().keys());
        json!({"type": "object", "properties": properties, "required": required})
    };
    let schemas = [
        object(
            json!({"a:b": {"enum": ["<|\"|>", "x\n</parameter>", "it's \\"]}, "c=d'>": {"const": {"k": [null]}}, "": {}}),
        ),
        object(
            json!({"v": {"anyOf": [{"type": "string"}, {"type": "integer", "maximum": 9}, {"type": "array", "items": {"type": "null"}}]}}),
        ),
        object(json!({"v": {"type": "string", "pattern": "a|'b", "maxLength": 4}, "w": {"$ref": "#/properties/v"}})),
        json!({"anyOf": [object(json!({"k": {"const": "n"}, "v": {"type": "integer"}})), object(json!({"k": {"const": "s"}, "v": {"type": "string"}}))]}),
        json!({"type": "object", "properties": {"n": {"type": "null"}, "never": false}, "additionalProperties": {"type": "boolean"}}),
        json!({"type": "object", "patternProperties": {"^x[0-9]$": {"type": "string"}}, "additionalProperties": false, "minProperties": 1}),
    ];
    schemas
        .into_iter()
        .zip(0..)
        .map(|(schema, n)| ToolSpec::new(format!("t{n}"), "", Schema::from_json(schema)))
        .collect()
}

#[test]
fn random_walks_through_each_grammar_parse_into_valid_calls() {
    let mut random = fastrand::Rng::with_seed(8);
    for (dialect, tools) in Dialect::NATIVE.into_iter().flat_map(|it| [(it, TOOLS.clone()), (it, awkward_tools())]) {
        let (grammar, mut called) = (must_call(dialect, &tools).unwrap(), Vec::new());
        for text in (0..100).filter_map(|_| walk(grammar.clone(), &mut random, 400)) {
            let calls = parse(dialect, &tools, [text.as_str()]);
            assert!(!calls.is_empty() && calls.iter().all(Value::is_array), "{text}");
            calls.iter().for_each(|call| assert_valid(&tools, call[0].as_str().unwrap(), &call[1]));
            called.extend(calls.into_iter().map(|call| call[0].clone()));
        }
        assert!(called.len() >= 60, "{dialect:?}: {}", called.len());
        assert!(tools.iter().all(|tool| called.contains(&json!(tool.name))), "{dialect:?}: {called:?}");
    }
}

/// Each way in which a schema can be long, as the one argument of a tool.
fn long_schemas(length: usize) -> [Arc<[ToolSpec]>; 6] {
    let names: Vec<_> = (0..length).map(|index| format!("p{index}")).collect();
    let each = |schema: fn(&String) -> Value| Value::from_iter(names.iter().map(|name| (name, schema(name))));
    [
        json!({"type": "object", "properties": each(|name| json!({"const": name}))}),
        json!({"type": "object", "properties": each(|_| json!({"type": "null"}))}),
        json!({"type": "object", "properties": {}, "required": names}),
        json!({"type": "array", "prefixItems": vec![json!({"type": "null"}); length], "items": false}),
        json!({"const": names}),
        json!({"const": each(|_| json!(0))}),
    ]
    .map(|schema| [ToolSpec::new("long", "", Schema::object([("a", Schema::from_json(schema))]))].into())
}

/// With a quarter of the engine's stack, since unoptimized code takes more.
fn on_a_large_stack(work: fn()) {
    std::thread::Builder::new().stack_size(16 << 20).spawn(work).unwrap().join().unwrap();
}

/// Whether the grammar still holds the tools' schemas, whose arguments are all required.
fn is_held(dialect: Dialect, tools: &Arc<[ToolSpec]>) -> bool {
    !accepts_call(dialect, tools, if dialect == Dialect::ToolCallJson { "{}" } else { "" })
}

#[test]
fn a_grammar_holds_1024_properties_and_items_of_a_schema() {
    on_a_large_stack(|| {
        for dialect in [Dialect::ToolCallJson, Dialect::Xml, Dialect::Gemma, Dialect::Python] {
            assert!(long_schemas(1023).iter().all(|tools| is_held(dialect, tools)));
            assert!(long_schemas(1024).iter().all(|tools| !is_held(dialect, tools)));
        }
    });
}

#[test]
fn the_tools_of_a_grammar_share_20000_rules() {
    let tool = |number: usize| {
        let names: Vec<_> = (0..100).map(|index| format!("p{number}_{index}")).collect();
        let properties = names.iter().map(|name| (name.as_str(), Schema::from_json(json!({"const": name}))));
        ToolSpec::new(format!("tool{number}"), "", Schema::object(properties))
    };
    assert!(
        is_held(Dialect::Xml, &(0..35).map(tool).collect()) && !is_held(Dialect::Xml, &(0..60).map(tool).collect())
    );
}

#[test]
fn a_pattern_whose_states_never_repeat_fails_the_turn() {
    let write_under = |pattern: &str| {
        let text = Schema::from_json(json!({"type": "string", "pattern": pattern}));
        let tools = [ToolSpec::new("f", "", Schema::object([("a", text)]))].into();
        let (mut constraint, mut tokens) = (must_call(Dialect::ToolCallJson, &tools).unwrap(), Vec::new());
        let letters: String = (0..1000).map(|number| format!("{number:b}")).collect();
        let call = format!(
            "<tool_call>\n{{\"name\": \"f\", \"arguments\": {{\"a\": \"{}",
            letters.replace('0', "a").replace('1', "b")
        );
        VOCABULARY.tokenize(&call, true, &mut tokens).unwrap();
        tokens.into_iter().try_for_each(|token| constraint.mask().and_then(|_| constraint.consume(token)))
    };
    write_under("^[ab]*a[ab]{3}$").unwrap();
    assert_has(write_under("^[ab]*a[ab]{40}$").unwrap_err(), "states");
}
