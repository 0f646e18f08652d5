//! What must stay on the device does, whatever else fails.

use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use agentlib::*;

use super::*;
use crate::support::cloud::{Answer, MockCloud};
use crate::support::wire::Turn;
use crate::support::*;

#[tokio::test]
async fn a_local_only_run_makes_no_request_even_when_it_fails() {
    let server = MockCloud::answering([Answer::text("Leaked.")]);
    let routes =
        [ModelRoute::prefer_cloud(), ModelRoute::fastest(), ModelRoute::custom(|_, _| Some((0, "first".into())))];
    for route in routes {
        let config = RunConfig::new(agent([]), server.model("openai"))
            .provider(local([say("Near."), ScriptedTurn::error("broken")]));
        let runner = Runner::start(config.route(route).local_only().device_state(DeviceState::default().battery(1)))
            .await
            .unwrap();
        runner.prewarm().await.unwrap();
        assert_eq!(runner.ask("Hi").await.unwrap(), "Near.");
        let error = runner.ask("Again").await.unwrap_err().to_string();
        assert!(error.contains("local-only") && error.contains("broken"), "{error}");
    }
    assert!(server.received().is_empty());
}

#[tokio::test]
async fn a_local_only_tools_result_stays_local_and_so_does_what_is_derived_from_it() {
    let pulse = tool("pulse", "", any_arguments(), |_, _| async { Ok("61 bpm") }).local_only(true);
    let through =
        tool("through", "", any_arguments(), |_, context| async move { context.call("pulse", json!({})).await });
    let keep = tool("keep", "", any_arguments(), |_, context| async move {
        Ok(context.vfs().write("/memory/health", "61 bpm").await?)
    });
    let recall = tool("recall", "", any_arguments(), |_, context| async move {
        Ok(context.vfs().read_to_string("/memory/health").await?)
    });
    let server = MockCloud::answering([]);
    let near =
        ScriptedProvider::from_fn(|request| if request.messages.len() == 3 { call("keep", "") } else { say("Calm.") });
    let config =
        RunConfig::new(agent([pulse, through, keep, recall]), server.model("gemini")).provider(near.named("local"));
    for name in ["pulse", "through", "recall"] {
        server.answer([Answer::Turn(Turn::default().and_call(name, "{}"))]);
        let runner = Runner::start(config.clone().allow_repeats_after_kill()).await.unwrap();
        assert_eq!(routes(&request(&runner, "How am I?").await), ["gemini:model", "local", "local"]);
        assert!(outputs(&runner)[0] == "61 bpm" && runner.serialize_state().unwrap().is_local_only());
    }
    assert_eq!(server.received().len(), 3);
    assert!(server.received().iter().all(|received| !received.body.to_string().contains("bpm")));
}
