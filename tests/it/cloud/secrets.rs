//! Where credentials go, and where they must not.

use std::sync::atomic::{AtomicUsize, Ordering};

use agentlib::provider::ModelError;
use agentlib::*;

use super::{failure_of, turn_of};
use crate::support::cloud::{APIS, Answer, KEY, MockCloud};
use crate::support::*;

#[tokio::test]
async fn a_key_goes_in_its_header_and_into_no_error_or_stored_state() {
    for (api, header) in
        APIS.into_iter().zip(["x-api-key: ", "authorization: Bearer ", "authorization: Bearer ", "x-goog-api-key: "])
    {
        let quoting = json!({"error": {"message": format!("Neither {KEY} nor proxy-secret is known.")}});
        let (cloud, folder) = (
            MockCloud::answering([Answer::Whole(401, String::new(), quoting.to_string())]),
            tempfile::tempdir().unwrap(),
        );
        let model = cloud.model(api).api_key(format!("{KEY}\r\n")).header("x-proxy", "Token proxy-secret");
        let runner = Runner::start(RunConfig::new(agent([]), model).store(SqliteStore::open(folder.path()).unwrap()))
            .await
            .unwrap();
        assert_has(runner.ask("Hi").await.unwrap_err(), "Neither [secret] nor [secret] is known.");
        runner.close().await.unwrap();
        let head = &cloud.received()[0].head;
        assert!(head.contains(&format!("\n{header}{KEY}\n")) && head.matches(KEY).count() == 1, "{head}");
        let stored = String::from_utf8_lossy(&std::fs::read(folder.path().join("journal.db")).unwrap()).into_owned();
        assert!(stored.contains("[secret]") && !stored.contains(KEY));
    }
    assert!(!format!("{:?}", Credential::api_key(KEY)).contains(KEY));
}

#[tokio::test]
async fn credentials_are_fetched_for_each_request_and_once_more_when_they_have_expired() {
    let cloud = MockCloud::answering([Answer::status(401, ""), Answer::text("Hi."), Answer::status(401, "")]);
    let count = AtomicUsize::new(0);
    let model =
        cloud.model("anthropic").credentials(move || {
            let number = count.fetch_add(1, Ordering::Relaxed);
            async move {
                if number < 4 { Ok(Credential::bearer(format!("token-{number}"))) } else { Err("no signal".into()) }
            }
        });
    assert_eq!(turn_of(&model, false).await.1, None);
    assert!(matches!(failure_of(&model).await, ModelError::BadCredentials(_)));
    assert!(matches!(failure_of(&model).await, ModelError::Unavailable { reason, .. } if reason.contains("no signal")));
    assert_eq!(cloud.received().len(), 4);
    for (number, received) in cloud.received().iter().enumerate() {
        assert_has(&received.head, &format!("authorization: Bearer token-{number}"));
    }
}

#[tokio::test]
async fn a_redirect_is_followed_on_the_same_server_only() {
    let elsewhere = MockCloud::answering([Answer::text("Thanks.")]);
    for status in [301, 302, 307, 308] {
        let cloud =
            MockCloud::answering([Answer::status(status, &format!("location: {}/v1/messages\r\n", elsewhere.address))]);
        assert_has(failure_of(&cloud.model("anthropic")).await, "redirects");
    }
    assert!(elsewhere.received().is_empty());
    let moved = Answer::status(307, "location: /moved/v1/messages\r\n");
    let cloud = MockCloud::answering([moved.clone(), Answer::text("Hi."), moved]);
    assert_eq!(turn_of(&cloud.model("anthropic"), false).await.1, None);
    assert_has(failure_of(&cloud.model("anthropic")).await, "redirects");
}

#[tokio::test]
async fn what_the_app_gives_stays_text_in_the_address_and_the_headers() {
    let cloud = MockCloud::answering([Answer::text("Hi.")]);
    let model = CloudModel::gemini("../x?key=1#").base_url(format!("{}/proxy/", cloud.address));
    assert_eq!(turn_of(&model, false).await.1, None);
    assert_has(&cloud.received()[0].head, "POST /proxy/v1/models/..%2Fx%3Fkey=1%23:streamGenerateContent?alt=sse ");
    assert!(matches!(failure_of(&model.clone().api_key("a\r\nx-more: b")).await, ModelError::BadCredentials(_)));
    assert_has(failure_of(&model.base_url("127.0.0.1:1")).await, "must start with http");
    assert_eq!(cloud.received().len(), 1);
}
