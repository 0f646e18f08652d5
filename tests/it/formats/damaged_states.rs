//! States that parse, but that the machine could never have made. None may load.

use agentlib::store::{Commit, Store, StoreError};
use agentlib::*;

const SOUND: &str = include_str!("../../fixtures/v1/run.json");

/// Each with what the error must say.
fn damaged() -> Vec<(Value, &'static str)> {
    let sound: Value = serde_json::from_str(SOUND).unwrap();
    let with = |changes: &[(&str, Value)]| {
        let mut state = sound.clone();
        for (pointer, value) in changes {
            let (parent, name) = pointer.rsplit_once('/').unwrap();
            state.pointer_mut(parent).unwrap()[name] = value.clone();
        }
        state
    };
    let deep = (0..70).fold(json!(1), |inner, _| json!([inner]));
    let nested = (0..10).fold(sound.clone(), |inner, _| with(&[("/open/0/subagent", inner)]));
    let result = json!({"id": "9.9", "output": "", "is_error": false});
    let done = json!({"call": sound["open"][0]["call"], "result": result, "edits": []});
    let last_span = "/timeline/spans/3/snapshot/message_count";
    vec![
        (with(&[("/messages/2/parts/0/result/id", json!("1.1"))]), "results do not match"),
        (with(&[("/messages/2/role", json!("user"))]), "results do not match"),
        (with(&[("/messages/1/role", json!("user"))]), "results do not match"),
        (with(&[("/open", json!([sound["open"][0], sound["open"][0], sound["open"][1]]))]), "open twice"),
        (with(&[("/open", json!([sound["open"][1]])), ("/done/4.0", done)]), "open calls"),
        (with(&[("/step", json!("model")), ("/open", json!([])), ("/messages", json!([]))]), "open calls"),
        (with(&[("/seq", json!(u64::MAX))]), "sequence number"),
        (with(&[("/window", json!({"start": 6}))]), "summary"),
        (with(&[(last_span, json!(7))]), "snapshots"),
        (with(&[(last_span, json!(2))]), "snapshots"),
        (with(&[("/timeline/spans/0/open", json!([]))]), "snapshots"),
        (with(&[("/timeline/spans/0/window", json!({"start": 99}))]), "snapshots"),
        (with(&[("/timeline/spans/1/edits/0/path", json!("/memory/../fact"))]), "path"),
        (with(&[("/open/1/terms/arguments", deep.clone())]), "nested"),
        (with(&[("/messages/1/parts/0/call/arguments", deep)]), "nested"),
        (nested, "nested"),
    ]
}

#[test]
fn an_import_refuses_each_and_names_the_cause() {
    RunState::from_json(SOUND).unwrap();
    for (state, cause) in damaged() {
        let error = RunState::from_json(&state.to_string()).unwrap_err().to_string();
        assert!(error.contains(cause), "{cause}: {error}");
    }
}

#[test]
fn a_journal_that_adds_up_to_one_is_refused_too() {
    let load = |state: &Value| {
        let (store, mut commit) = (MemoryStore::default(), Commit::default());
        commit.records = vec![(43, json!({"base": state}).to_string()), (44, json!("local_only").to_string())];
        store.commit("run", store.claim("run", false).unwrap(), commit).unwrap();
        store.load("run")
    };
    assert!(load(&serde_json::from_str(SOUND).unwrap()).unwrap().is_local_only());
    for (state, cause) in damaged() {
        assert!(matches!(load(&state), Err(StoreError::Damaged(_))), "{cause}");
    }
}
