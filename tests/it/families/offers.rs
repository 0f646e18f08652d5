//! More tools than the context has room for.

use agentlib::eval::Suite;
use agentlib_inference::prompt::Prompter;

use super::*;

#[test]
fn each_request_brings_its_tools_after_a_start_that_never_changes() {
    let suite = Suite::from_json(include_str!("../../../benches/suites/many-tools.json")).unwrap();
    let tools = suite.request(&suite.cases()[0]).tools;
    for Family { name, template, .. } in families(1) {
        let prompter = Prompter::new(Some(&template), VOCABULARY.clone(), false).unwrap();
        let asking = |messages: &[Message]| {
            let mut request = request(messages.to_vec());
            request.tools = tools.clone();
            request
        };
        let start = prompter.start(&asking(&[]), &[], 4096).unwrap();
        assert!(start.len() < 1024 && tools.iter().all(|tool| spell(&start).contains(&tool.name)), "{name}");

        let call = ToolCall::new("1.0", "contacts.find", json!({"name": "Ada"}));
        let mut messages = vec![Message::user("Look up Ada in my contacts and translate her title")];
        let first = prompter.prompt(&asking(&messages), 4096).unwrap().tokens;
        let rest = spell(first.strip_prefix(&start[..]).unwrap());
        assert!(rest.contains("\"contacts.find\"") && rest.contains("\"translate.text\""), "{name}: {rest}");
        assert!(!rest.contains("battery") && first.len() - start.len() < 800, "{name}: {rest}");

        messages.push(Message::new(Role::Assistant, [Part::Call(call)]));
        messages.push(Message::new(Role::Tool, [Part::Result(ToolResult::ok("1.0", "Check the battery"))]));
        let second = spell(&prompter.prompt(&asking(&messages), 4096).unwrap().tokens);
        assert!(second.starts_with(spell(&first).split("her title").next().unwrap()), "{name}: {second}");
        assert!(!second.contains("\"battery.status\""), "{name}: a result chose a tool");

        messages
            .extend([Message::new(Role::Assistant, [Part::Text("Done.".into())]), "How full is the battery?".into()]);
        let third = prompter.prompt(&asking(&messages), 4096).unwrap().tokens;
        assert!(third.starts_with(&prompter.start(&asking(&[]), &messages[..4], 4096).unwrap()), "{name}");
        let rest = spell(third.strip_prefix(&start[..]).unwrap());
        let (earlier, latest) = rest.split_once("Done.").unwrap();
        assert!(latest.contains("\"battery.status\"") && !earlier.contains("\"translate.text\""), "{name}: {rest}");
    }
}
