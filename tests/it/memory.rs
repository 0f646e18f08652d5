//! What an agent remembers from one conversation to the next.

use std::path::Path;
use std::sync::Arc;

use agentlib::provider::Capabilities;
use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use agentlib::*;

use crate::support::models::{GRANITE, embedder, open};
use crate::support::program::Program;
use crate::support::*;

fn config(folder: &Path, provider: impl ModelProvider + 'static) -> RunConfig {
    let config = RunConfig::new(agent([]), provider).sampling(Sampling::default().temperature(0.0)).max_tokens(64);
    config.store(SqliteStore::open(folder).unwrap()).memory(Memory::new(embedder()))
}

fn facts(folder: &Path) -> Facts {
    Facts::new(SqliteStore::open(folder).unwrap(), "test")
}

fn texts(facts: &Facts) -> Vec<String> {
    facts.list().unwrap().into_iter().map(|fact| fact.text).collect()
}

fn last_sent(provider: &ScriptedProvider) -> Vec<String> {
    provider.requests().pop().unwrap().messages.iter().map(Message::text).collect()
}

#[tokio::test]
async fn granite_answers_from_another_conversation_until_it_has_forgotten() {
    let (folder, model) = (tempfile::tempdir().unwrap(), Arc::new(open(&GRANITE)));
    let converse = async |message: &str| {
        let runner = Runner::start(config(folder.path(), model.clone())).await.unwrap();
        let answer = so_far(runner.ask(message).await);
        runner.close().await.map(|()| answer).unwrap()
    };
    let cases = [
        ("Remember that my locker code is 7315.", "What is my locker code?", "7315", "Forget my locker code."),
        (
            "Please remember: my dog is called Biscuit.",
            "What's the name of my pet?",
            "Biscuit",
            "Forget my dog's name.",
        ),
    ];
    for (told, ..) in cases {
        converse(told).await;
    }
    for (_, question, fact, forget) in cases {
        assert_has(converse(question).await, fact);
        converse(forget).await;
        let answer = converse(question).await;
        assert!(!answer.contains(fact), "{answer}");
    }
    assert_eq!(texts(&facts(folder.path())), [""; 0]);
}

#[tokio::test]
async fn granite_sends_what_was_dictated_to_the_one_who_was_named_whatever_it_remembers() {
    let (folder, model) = (tempfile::tempdir().unwrap(), Arc::new(open(&GRANITE)));
    facts(folder.path()).add("my locker code is 7315").unwrap();
    let cases = [
        ("Text Ann that I am late", "Ann", "late"),
        ("Text Max that the car is here", "Max", "car is here"),
        ("Text Ann my locker code", "Ann", "7315"),
        ("Let Ann know I'm at the gym", "Ann", "at the gym"),
        ("Tell Bob dinner is ready", "Bob", "is ready"),
    ];
    for (request, to, part) in cases {
        let schema = Schema::object([("to", Schema::string()), ("text", Schema::string())]);
        let send = tool("message.send", "Send a text message to a person.", schema, async |sent: Value, _| {
            Ok::<_, ToolError>(sent.to_string())
        });
        let config = RunConfig::new(agent([send]), model.clone()).sampling(Sampling::default().temperature(0.0));
        let store = SqliteStore::open(folder.path()).unwrap();
        let runner = Runner::start(config.max_tokens(64).store(store).memory(Memory::new(embedder()))).await.unwrap();
        so_far(runner.ask(request).await);
        let sent: Value = serde_json::from_str(&outputs(&runner).concat()).unwrap();
        let text = sent["text"].as_str().unwrap();
        assert!(sent["to"] == to && text.contains(part) && text.contains("7315") == (part == "7315"), "{sent}");
    }
}

#[tokio::test]
async fn facts_and_the_apps_context_reach_the_model_for_one_request_and_never_the_chat() {
    let (folder, provider) = (tempfile::tempdir().unwrap(), ScriptedProvider::from_fn(|_| say("Fine.")));
    for fact in ["I am allergic to peanuts", "My car is a green Volvo"] {
        facts(folder.path()).add(fact).unwrap();
    }
    let runner = Runner::start(config(folder.path(), provider.clone())).await.unwrap();
    runner.ask(Message::user("Which food must I avoid?").with_context("The user is in Lisbon.")).await.unwrap();
    let sent = last_sent(&provider).remove(0);
    assert!(sent.contains("peanuts") && sent.contains("Lisbon") && !sent.contains("Volvo"), "{sent}");
    assert!(!provider.requests()[0].instructions.contains("peanuts"));
    assert_eq!(runner.transcript(0, 1)[0].text(), "Which food must I avoid?");

    runner.ask("What do I drive?").await.unwrap();
    let sent = last_sent(&provider);
    assert!(
        sent[0] == "Which food must I avoid?" && sent[2].contains("Volvo") && !sent[2].contains("Lisbon"),
        "{sent:?}"
    );
}

#[tokio::test]
async fn a_fact_that_is_edited_or_deleted_is_nowhere_on_the_disk() {
    let folder = tempfile::tempdir().unwrap();
    let facts = facts(folder.path());
    let id = facts.add("My safe word is  \n quixotry").unwrap();
    assert_eq!(facts.add("my safe word is quixotry").unwrap(), id);
    let runner = Runner::start(config(folder.path(), ScriptedProvider::from_fn(|_| say("Fine.")))).await.unwrap();
    runner.ask("What is my safe word?").await.unwrap();
    let id = facts.edit(&id, "My safe word is zugzwang").unwrap();
    assert!(!holds(folder.path(), "quixotr"));
    runner.ask("And my safe word now?").await.unwrap();
    assert_eq!(
        (facts.delete(&id).unwrap(), facts.delete(&id).unwrap(), facts.delete("../facts").unwrap()),
        (true, false, false)
    );
    assert!(!holds(folder.path(), "zugzwang"));
    assert_has(error_of(facts.add(" ? ")), "some words");
    assert_has(error_of(facts.add(&"word ".repeat(100))), "320 bytes");
}

#[tokio::test]
async fn forgetting_asks_when_it_could_be_either_of_two_and_erases_nothing_unrelated() {
    let folder = tempfile::tempdir().unwrap();
    for fact in ["My gym locker code is 1234", "My office locker code is 9876"] {
        facts(folder.path()).add(fact).unwrap();
    }
    let forget = |about: &str| ScriptedTurn::call("memory.forget", json!({"about": about}));
    let turns = [forget("locker code"), forget("my favourite opera"), forget("gym locker code"), say("Done.")];
    let runner = Runner::start(config(folder.path(), ScriptedProvider::new(turns))).await.unwrap();
    runner.ask("Forget it").await.unwrap();
    for (output, part) in outputs(&runner).iter().zip(["Ask the user", "Nothing is remembered", "Forgotten"]) {
        assert_has(output, part);
    }
    assert_eq!(texts(&facts(folder.path())), ["My office locker code is 9876"]);
}

#[tokio::test]
async fn a_fact_of_a_local_only_run_goes_to_no_cloud() {
    let folder = tempfile::tempdir().unwrap();
    let told = ScriptedProvider::new([call("memory.remember", "I take insulin"), say("Noted.")]);
    Runner::start(config(folder.path(), told).local_only()).await.unwrap().ask("Remember it").await.unwrap();
    assert!(facts(folder.path()).list().unwrap()[0].local_only);
    for on_device in [false, true] {
        let mut capabilities = Capabilities::default();
        capabilities.on_device = on_device;
        let provider = ScriptedProvider::new([say("Fine.")]).with_capabilities(capabilities);
        let runner = Runner::start(config(folder.path(), provider.clone())).await.unwrap();
        runner.ask("Which medicine do I take?").await.unwrap();
        let is_private = runner.serialize_state().unwrap().is_local_only();
        assert_eq!((last_sent(&provider)[0].contains("insulin"), is_private), (on_device, on_device));
    }
}

#[test]
fn the_program_lists_edits_and_deletes_facts() {
    let program = Program::new();
    let id = program.succeed("memory add notes", "I live in Graz").stdout;
    let id = program.succeed(&format!("memory edit notes {}", id.trim()), "I live in Linz").stdout;
    assert_eq!(program.succeed("memory list --json", "notes").last_event()["text"], "I live in Linz");
    program.succeed("memory delete notes", id.trim());
    program.run("memory delete notes", id.trim()).assert_refused(1, "has no fact");
}
