//! A stand-in for a strong model. It reads the answers in a suite of tasks, so it says nothing of any real one.

use agentlib::provider::{Capabilities, ModelRequest};
use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use agentlib::{Message, Role, Value, json};
use agentlib_core::judgement::said;
use agentlib_core::spoken::Date;

pub(super) fn solver(suite: &str) -> ScriptedProvider {
    let suite: Value = serde_json::from_str(suite).unwrap();
    ScriptedProvider::from_fn(move |request| next_turn(&suite, request))
        .named("strong")
        .with_capabilities(Capabilities::default())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn next_turn(suite: &Value, request: &ModelRequest) -> ScriptedTurn {
    let asked: Vec<_> = request.messages.iter().filter(|message| message.role() == Role::User).map(said).collect();
    let task = list(&suite["tasks"]).iter().find(|task| task["turns"][0] == asked[0].1).unwrap();
    let (today, tool) = (asked[0].0.clone().unwrap().date, |name: &Value| {
        list(&suite["tools"]).iter().find(|it| it["name"] == *name).unwrap()
    });
    let start = request.messages.iter().rposition(|message| message.role() == Role::User).unwrap();
    let made: Vec<_> = request.messages[start..].iter().flat_map(Message::calls).collect();
    let results: Vec<_> = request.messages.iter().flat_map(Message::results).collect();
    let call = |step: &Value, checks: &Value| {
        let schema = &tool(&step["name"])["schema"];
        let argument = |key: &Value| {
            let key = key.as_str().unwrap();
            (
                key.to_owned(),
                checks.get(key).map_or_else(|| filler(&schema["properties"][key], today), |it| meeting(it, today)),
            )
        };
        ScriptedTurn::call(step["name"].as_str().unwrap(), list(&schema["required"]).iter().map(argument).collect())
    };
    let is_unseen = |it: &&Value| {
        !results
            .iter()
            .any(|result| result.output == it["result"].as_str().map_or(it["result"].to_string(), String::from))
    };
    let lookup = list(&task["results"]).iter().filter(|it| tool(&it["name"])["read_only"] == true).find(is_unseen);
    if let Some(lookup) = lookup.filter(|_| made.len() < 4) {
        return call(lookup, &lookup["when"]);
    }
    let mut due: Vec<_> = list(&task["expect"])
        .iter()
        .filter(|it| it["turn"].as_u64().unwrap_or(list(&task["turns"]).len() as u64) == asked.len() as u64)
        .collect();
    for call in made {
        let likeness = |it: &&Value| {
            it["arguments"]
                .as_object()
                .unwrap()
                .iter()
                .filter(|(key, check)| {
                    call.arguments[key].to_string().contains(meeting(check, today).to_string().trim_matches('"'))
                })
                .count()
        };
        let served =
            due.iter().enumerate().filter(|(_, it)| it["name"] == call.name).max_by_key(|(_, it)| likeness(it));
        served.map(|(at, _)| at).map(|at| due.remove(at));
    }
    due.first().map_or_else(
        || ScriptedTurn::text(format!("{}.", words(&task["reply"]))),
        |action| call(action, &action["arguments"]),
    )
}

/// A value that passes the check.
fn meeting(check: &Value, today: Date) -> Value {
    let weekdays = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
    let weekday =
        weekdays.iter().position(|day| check["next"] == *day).map(|day| (day as i32 - today.weekday() + 6) % 7 + 1);
    match (check["days"].as_i64().map(|days| days as i32).or(weekday), check.get("one_of"), check.get("contains")) {
        (Some(days), ..) => today.plus(days).unwrap().to_string().into(),
        (_, Some(values), _) => values[0].clone(),
        (.., Some(wanted)) => words(wanted).into(),
        _ if check.is_object() => "something".into(),
        _ => check.clone(),
    }
}

fn filler(schema: &Value, today: Date) -> Value {
    match schema["type"].as_str() {
        _ if schema["format"] == "date" => today.to_string().into(),
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        _ if schema["pattern"].is_string() => "12:00".into(),
        Some("string") => "something".into(),
        _ => json!(1),
    }
}

fn words(wanted: &Value) -> String {
    let first = |words: &Value| words.as_str().or(words[0].as_str()).unwrap_or_default().to_owned();
    wanted.as_str().map_or_else(|| list(wanted).iter().map(first).collect::<Vec<_>>().join(" "), String::from)
}
