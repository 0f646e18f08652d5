//! The plain form of schemas.

use agentlib::*;

use crate::support::schemas::of_servers;
use crate::support::{say, scripted};

fn plain(schema: Value) -> Value {
    Schema::from_json(schema).plain().clone()
}

#[test]
fn an_ordinary_schema_is_plain_already() {
    let days = Schema::array(Schema::choice(["Mon", "Tue"])).with("maxItems", 2).optional();
    let schema = Schema::object([("to", Schema::string().describe("Who.")), ("days", days)]);
    assert_eq!(
        [schema.plain(), schema.arguments()].map(Value::to_string),
        [(); 2].map(|()| schema.as_json().to_string())
    );
}

#[test]
fn references_are_opened_and_noise_is_dropped() {
    let place = json!({"type": "object", "properties": {"zip_code": {"title": "Zip Code", "type": "integer", "maximum": 9007199254740991u64}}});
    let schema = json!({"$defs": {"Place": place}, "title": "goArguments", "properties": {"to": {"$ref": "#/$defs/Place", "description": "Where."}}});
    let to = json!({"type": "object", "properties": {"zip_code": {"type": "integer"}}, "description": "Where."});
    assert_eq!(plain(schema), json!({"type": "object", "properties": {"to": to}}));
}

#[test]
fn a_union_of_objects_becomes_one_that_says_what_goes_together() {
    let branch = |kind: &str, key: &str| json!({"properties": {"kind": {"const": kind}, key: {"type": "string"}}, "required": ["kind"]});
    let schema = Schema::from_json(json!({"oneOf": [branch("mail", "address"), branch("sms", "number")]}));
    let arguments = schema.arguments();
    assert_eq!(arguments["properties"]["kind"], json!({"type": "string", "enum": ["mail", "sms"]}));
    assert_eq!(arguments["required"], json!(["kind"]));
    crate::support::assert_has(
        arguments["description"].as_str().unwrap(),
        r#"(kind="mail", address?), (kind="sms", number?)"#,
    );
}

#[test]
fn a_schema_that_doubles_with_each_line_stays_small() {
    let level = |n: usize| {
        let next = json!({"$ref": format!("#/$defs/{}", n + 1)});
        (n.to_string(), json!({"type": "object", "properties": {"a": next, "b": next}}))
    };
    let doubling = json!({"$ref": "#/$defs/0", "$defs": Value::from_iter((0..40).map(level))});
    let choice = |n: usize| json!({"anyOf": [{"required": [format!("a{n}")]}, {"required": [format!("b{n}")]}]});
    for schema in [doubling.clone(), json!({"allOf": Value::from_iter((0..40).map(choice))})] {
        assert!(plain(schema.clone()).to_string().len() < 32 * schema.to_string().len());
    }
    assert_eq!(plain(doubling)["$defs"].as_object().unwrap().len(), 39);
}

#[test]
fn keywords_in_any_place_cause_no_panic() {
    fn parts(value: &Value, all: &mut Vec<(String, Value)>) {
        value.as_array().into_iter().flatten().for_each(|item| parts(item, all));
        for (keyword, inner) in value.as_object().into_iter().flatten() {
            all.push((keyword.clone(), inner.clone()));
            parts(inner, all);
        }
    }
    fn mutate(value: &mut Value, all: &[(String, Value)], random: &mut fastrand::Rng) {
        value.as_array_mut().into_iter().flatten().for_each(|item| mutate(item, all, random));
        let Value::Object(keywords) = value else { return };
        keywords.values_mut().for_each(|inner| mutate(inner, all, random));
        while random.bool() {
            let ((keyword, own), (_, other)) = (random.choice(all).unwrap(), random.choice(all).unwrap());
            keywords.insert(keyword.clone(), if random.u8(..4) == 0 { other.clone() } else { own.clone() });
        }
    }
    let (mut random, mut all, cases) = (fastrand::Rng::with_seed(16), Vec::new(), of_servers());
    cases.iter().for_each(|(schema, _)| parts(schema, &mut all));
    for _ in 0..3000 {
        let mut schema = random.choice(&cases).unwrap().0.clone();
        mutate(&mut schema, &all, &mut random);
        let schema = Schema::from_json(schema);
        for form in [schema.plain(), schema.arguments()] {
            assert!(jsonschema::draft202012::meta::is_valid(form), "{form} of {schema:?}");
        }
    }
}

#[tokio::test]
async fn a_value_that_misses_its_format_returns_to_the_model() {
    for (format, text, is_valid) in [
        ("date", "2027-03-03", true),
        ("date", "tomorrow", false),
        ("date-time", "2027-03-03T10:00:00+01:00", true),
        ("date-time", "2027-03-03T10:00", true),
        ("date-time", "2027-03-03", false),
        ("time", "25:00", false),
        ("duration", "PT1H1.5S", true),
        ("duration", "an hour", false),
        ("email", "Ann", false),
        ("of-our-own", "anything", true),
    ] {
        let schema = Schema::object([("a", Schema::string().with("format", format))]);
        let take = tool("take", "Takes it.", schema, |_, _| async { Ok("Taken") }).idempotent(true);
        let turns = [testing::ScriptedTurn::call("take", json!({"a": text})), say("Done.")];
        let runner = Runner::start(scripted([take], turns)).await.unwrap();
        runner.ask("Go").await.unwrap();
        assert_eq!(runner.transcript(2, 1)[0].results().next().unwrap().is_error, !is_valid, "{text} as {format}");
    }
}
