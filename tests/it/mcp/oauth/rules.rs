//! What a sign-in must and must not do. These servers are within the process, and nothing leaves it.

use std::collections::BTreeMap;

use agentlib::transport::{HttpResponse, TransportError};
use futures_util::{StreamExt, stream};

use super::*;
use crate::support::mcp::{Answer, usual};

const SERVER: &str = "https://mcp.example/v1/mcp";
const RESOURCE: &str = "https://mcp.example/.well-known/oauth-protected-resource/v1/mcp";
const ISSUER: &str = "https://id.example/tenant";
const METADATA: &str = "https://id.example/tenant/.well-known/openid-configuration";
const TOKEN: &str = "https://id.example/token";
const REGISTER: &str = "https://id.example/register";

/// The documents at each address, and the requests for them.
#[derive(Clone, Default)]
struct Internet {
    pages: Arc<Mutex<BTreeMap<String, (u16, Value)>>>,
    requests: Arc<Mutex<Vec<HttpRequest>>>,
    visits: Log,
    demand: Option<&'static str>,
}

impl Internet {
    fn new() -> Self {
        let internet = Self::default();
        internet.put(
            RESOURCE,
            200,
            json!({"resource": SERVER, "authorization_servers": [ISSUER], "scopes_supported": ["read"]}),
        );
        let metadata = json!({
            "issuer": ISSUER, "authorization_endpoint": "https://id.example/authorize", "token_endpoint": TOKEN,
            "registration_endpoint": REGISTER, "code_challenge_methods_supported": ["S256"],
        });
        internet.put(METADATA, 200, metadata);
        internet.put(
            REGISTER,
            201,
            json!({"client_id": "registered", "client_secret": "hidden-secret", "redirect_uris": []}),
        );
        internet.give("hidden-access-token-1");
        internet
    }

    fn put(&self, url: &str, status: u16, page: Value) {
        self.pages.lock().unwrap().insert(url.into(), (status, page));
    }

    fn set(&self, url: &str, field: &str, value: Value) {
        self.pages.lock().unwrap().get_mut(url).unwrap().1[field] = value;
    }

    fn shift(&self, from: &str, to: &str) {
        let (status, page) = self.pages.lock().unwrap().remove(from).unwrap();
        self.put(to, status, page);
    }

    /// The token endpoint gives this one from now on, in a sloppy form, and the server takes no other.
    fn give(&self, token: &str) {
        self.put(TOKEN, 200, json!({"access_token": token, "refresh_token": "hidden-refresh-token", "expires_in": "3600", "scope": ["read"]}));
        self.put(SERVER, 200, format!("Bearer {token}").into());
    }

    fn sent_to(&self, start: &str) -> Vec<String> {
        let requests = self.requests.lock().unwrap();
        let sent = requests.iter().filter(|request| request.url.starts_with(start));
        sent.map(|request| format!("{} {:?} {}", request.url, request.headers, String::from_utf8_lossy(&request.body)))
            .collect()
    }

    /// Its browser comes back with `query`, in which `STATE` stands for the page's.
    fn oauth(&self, query: &'static str) -> OAuth {
        let visits = self.visits.clone();
        OAuth::new(REDIRECT, move |page| {
            visits.push(&page);
            let state = page.split('&').find_map(|pair| pair.strip_prefix("state=")).unwrap();
            std::future::ready(Ok(format!("{REDIRECT}?{}", query.replace("STATE", state))))
        })
    }

    fn agreeing(&self) -> OAuth {
        self.oauth("code=hidden-code&state=STATE")
    }

    fn server(&self, oauth: OAuth) -> McpServer {
        let server = McpServer::new("demo", format!("{SERVER}?key=hidden-key")).unwrap();
        server.header("x-key", "hidden-header").transport(self.clone()).oauth(oauth)
    }

    fn answer(&self, request: &HttpRequest) -> (u16, Value) {
        let address = request.url.split('?').next().unwrap();
        let (status, page) = self.pages.lock().unwrap().get(address).cloned().unwrap_or((404, Value::Null));
        if address != SERVER {
            return (status, page);
        }
        let message: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let result = match usual(message["method"].as_str().unwrap_or("GET")) {
            _ if !request.headers.iter().any(|(_, value)| page == *value) => return (401, Value::Null),
            _ if message["method"] == "tools/call" => json!({"content": [{"type": "text", "text": page}]}),
            Answer::Result(result) => result,
            Answer::Whole(status, ..) => return (status, Value::Null),
            _ => unreachable!(),
        };
        (200, json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))
    }
}

impl Transport for Internet {
    fn send(&self, request: HttpRequest) -> BoxFuture<'_, Result<HttpResponse, TransportError>> {
        let (status, page) = self.answer(&request);
        self.requests.lock().unwrap().push(request);
        let mut headers = Vec::from_iter(page["moved"].as_str().map(|address| ("location".into(), address.into())));
        headers.extend(self.demand.filter(|_| status == 401).map(|demand| ("WWW-Authenticate".into(), demand.into())));
        let response = HttpResponse::new(status, headers, stream::iter([Ok(page.to_string().into())]).boxed());
        Box::pin(
            async move { if status == 0 { Err(TransportError::NotSent("no signal".into())) } else { Ok(response) } },
        )
    }
}

#[tokio::test]
async fn a_sign_in_has_pkce_and_the_resource_and_keeps_each_secret_in_its_place() {
    let (internet, keychain) = (Internet::new(), Keychain::default());
    let logged = Log::default();
    let _logging = tracing::subscriber::set_default(tracing_subscriber::layer::SubscriberExt::with(
        tracing_subscriber::registry(),
        Events(logged.clone()),
    ));
    let runner = start(&internet.server(internet.agreeing().client_name("Diary").store(keychain.clone()))).await;
    let [page] = internet.visits.all().try_into().unwrap();
    let resource = "resource=https%3A%2F%2Fmcp.example%2Fv1%2Fmcp";
    ["code_challenge_method=S256", "client_id=registered", "scope=read", resource]
        .iter()
        .for_each(|part| assert_has(&page, part));
    assert_has(&internet.sent_to(REGISTER)[0], r#""client_name":"Diary""#);

    internet.give("hidden-access-token-2");
    assert_eq!(output_of(&runner, "send", json!({})).await, "Bearer [secret]");
    let [exchange, refresh] = internet.sent_to(TOKEN).try_into().unwrap();
    ["code=hidden-code", "code_verifier=", resource].iter().for_each(|part| assert_has(&exchange, part));
    ["refresh_token=hidden-refresh-token", "Basic ", resource].iter().for_each(|part| assert_has(&refresh, part));
    for sent in internet.sent_to("https://id.example").into_iter().chain([page]) {
        assert!(["hidden-key", "hidden-header", "hidden-access"].iter().all(|secret| !sent.contains(secret)), "{sent}");
    }
    assert!(internet.sent_to(SERVER).iter().all(|sent| !sent.contains("hidden-refresh")));

    // A failure that may pass costs no sign-in, and shows no token.
    internet.give("hidden-access-token-3");
    for (status, cause) in [(503, "status 503"), (0, "no signal"), (403, "[secret]")] {
        internet.put(TOKEN, status, json!({"error": "no", "error_description": "hidden-refresh-token is odd"}));
        assert_has(failure_of(&runner, "send", json!({})).await, cause);
    }
    internet.give("hidden-access-token-3");
    output_of(&runner, "send", json!({})).await;
    assert_eq!(internet.visits.all().len(), 1);
    let shown = [
        runner.serialize_state().unwrap().to_json(),
        logged.all().concat(),
        format!("{:?}", internet.agreeing().client_secret("hidden")),
    ];
    assert!(!shown[1].is_empty() && shown.iter().all(|text| !text.contains("hidden")), "{shown:?}");

    // The tokens are for one server, and a refresh token for one authorization server.
    let (stranger, before) = (McpServer::new("demo", "https://other.example/mcp").unwrap(), keychain.grant());
    stranger
        .transport(internet.clone())
        .oauth(internet.agreeing().store(keychain.clone()))
        .sign_in()
        .await
        .unwrap_err();
    let metadata = internet.pages.lock().unwrap()[METADATA].1.to_string().replace("id.example", "other.example");
    internet.put(&METADATA.replace("id.example", "other.example"), 200, serde_json::from_str(&metadata).unwrap());
    internet.set(RESOURCE, "authorization_servers", json!(["https://other.example/tenant"]));
    assert_eq!(keychain.grant(), before);
    internet.give("hidden-access-token-4");
    failure_of(&runner, "send", json!({})).await;
    let elsewhere = internet.sent_to("https://other.example");
    assert!(
        elsewhere.len() > 2 && elsewhere.iter().all(|sent| !sent.contains("hidden") && !sent.contains("Basic")),
        "{elsewhere:?}"
    );
}

struct Events(Log);

impl<S: tracing::Subscriber> tracing_subscriber::Layer<S> for Events {
    fn on_event(&self, event: &tracing::Event<'_>, _: tracing_subscriber::layer::Context<'_, S>) {
        self.0.push(format!("{event:?}"));
    }

    fn on_new_span(
        &self,
        span: &tracing::span::Attributes<'_>,
        _: &tracing::Id,
        _: tracing_subscriber::layer::Context<'_, S>,
    ) {
        self.0.push(format!("{span:?}"));
    }
}

#[tokio::test]
async fn a_client_is_the_apps_own_or_else_its_address_or_else_registered() {
    const ADDRESS: &str = "https://diary.example/client.json";
    for (has_id, takes_addresses, client) in
        [(true, true, "own"), (false, true, "https%3A%2F%2Fdiary"), (false, false, "registered")]
    {
        let internet = Internet::new();
        internet.set(METADATA, "client_id_metadata_document_supported", takes_addresses.into());
        let oauth = internet.agreeing().client_metadata_url(ADDRESS).scopes(["mine"]);
        let oauth = if has_id { oauth.client_id("own") } else { oauth };
        internet.server(oauth).sign_in().await.unwrap();
        assert_has(&internet.visits.all()[0], &format!("client_id={client}"));
        assert_has(&internet.visits.all()[0], "scope=mine");
        assert_eq!(internet.sent_to(REGISTER).len(), usize::from(client == "registered"));
    }
    let internet = Internet::new();
    let pinned = internet.agreeing().client_id("own").issuer("https://id.example/other");
    assert_has(internet.server(pinned).sign_in().await.unwrap_err(), "issuer mismatch");
    internet.set(METADATA, "registration_endpoint", Value::Null);
    assert_has(internet.server(internet.agreeing()).sign_in().await.unwrap_err(), "needs a client id");
}

#[tokio::test]
async fn a_code_that_may_be_anothers_is_never_sent() {
    for (query, names_itself, cause) in [
        ("code=c&state=guessed", false, "another sign-in"),
        ("code=c", false, "another sign-in"),
        ("code=c&state=STATE&iss=https://other.example", false, "another authorization server"),
        ("code=c&state=STATE", true, "another authorization server"),
        ("error=call_us&state=STATE&iss=https://other.example", true, "another authorization server"),
        ("error=access_denied&state=STATE&iss=https://id.example/tenant", true, "not signed in: access_denied"),
    ] {
        let internet = Internet::new();
        internet.set(METADATA, "authorization_response_iss_parameter_supported", names_itself.into());
        let server = internet.server(internet.oauth(query));
        assert_has(server.refresh(None, true).await.unwrap_err(), cause);
        // A listing does not open the browser again.
        server.reconnect();
        assert_has(server.refresh(None, true).await.unwrap_err(), "wants the user to sign in");
        assert_eq!((internet.sent_to(TOKEN).len(), internet.visits.all().len()), (0, 1));
    }
}

#[tokio::test]
async fn a_server_cannot_point_a_sign_in_at_this_device_its_network_or_cleartext() {
    let hosts = [
        "127.0.0.1",
        "localhost",
        "app.localhost.",
        "[::1]",
        "2130706433",
        "10.0.0.7",
        "169.254.169.254",
        "[fd00::1]",
        "[::ffff:10.0.0.7]",
        "[64:ff9b::10.0.0.7]",
        "[fe80::1]",
        "100.64.0.1",
        "0.0.0.0",
        "me@id.example",
    ];
    let others = ["http://id.example/x", "javascript:alert(1)", "file:///etc/x"].map(String::from);
    for address in hosts.map(|host| format!("https://{host}/x")).into_iter().chain(others) {
        for field in
            ["authorization_servers", "authorization_endpoint", "token_endpoint", "registration_endpoint", "moved"]
        {
            let internet = Internet::new();
            match field {
                "authorization_servers" => internet.set(RESOURCE, field, json!([address])),
                "moved" => internet.put(REGISTER, 307, json!({field: address})),
                _ => internet.set(METADATA, field, json!(address)),
            }
            let outcome = internet.server(internet.agreeing()).allow_http(true).sign_in().await;
            let is_known =
                |sent: &String| sent.starts_with("https://mcp.example/") || sent.starts_with("https://id.example/");
            assert!(outcome.is_err() && internet.visits.all().is_empty(), "{field} {address}");
            assert!(internet.sent_to("").iter().all(is_known), "{field} {address}");
        }
    }
}

#[tokio::test]
async fn a_sign_in_that_is_unsound_or_past_a_limit_is_refused() {
    let servers = Value::from_iter((0..50).map(|number| format!("https://id{number}.example")));
    for (url, field, value, cause) in [
        (METADATA, "code_challenge_methods_supported", Value::Null, "PKCE"),
        (METADATA, "code_challenge_methods_supported", json!(["plain"]), "PKCE"),
        (METADATA, "issuer", json!("https://other.example"), "issuer mismatch"),
        (RESOURCE, "resource", json!("https://other.example/mcp"), "denies access"),
        (RESOURCE, "authorization_servers", servers, "over 32 requests"),
        (METADATA, "padding", json!("x".repeat(1 << 20)), "over 1 MiB"),
        (TOKEN, "access_token", json!("two\nlines"), "malformed"),
    ] {
        let internet = Internet::new();
        internet.set(url, field, value);
        assert_has(internet.server(internet.agreeing()).sign_in().await.unwrap_err(), cause);
        assert_eq!(internet.visits.all().len(), usize::from(url == TOKEN));
    }
}

#[tokio::test(start_paused = true)]
async fn a_turn_waits_10_minutes_for_the_browser_also_across_a_waking() {
    for (minutes, signs_in) in [(9, true), (11, false)] {
        let internet = Internet::new();
        let server = internet.server(OAuth::new(REDIRECT, move |page: String| async move {
            tokio::time::sleep(minutes * 60 * SECOND).await;
            Ok(format!("{REDIRECT}?code=c&{}", page.split('&').find(|pair| pair.starts_with("state=")).unwrap()))
        }));
        let waking = async {
            tokio::time::sleep(60 * SECOND).await;
            server.reconnect();
        };
        let (outcome, ()) = tokio::join!(server.refresh(None, true), waking);
        assert_eq!((outcome.is_ok(), names(&server).len()), (signs_in, usize::from(signs_in)), "{outcome:?}");
    }
}

#[tokio::test]
async fn tokens_of_the_first_stored_format_are_used_and_renewed() {
    let (internet, keychain) = (Internet::new(), Keychain::default());
    let tokens = json!({"access": "hidden-access-token-1", "refresh": "kept", "renew_at": null});
    let grant = json!({
        "version": 1, "resource": SERVER, "challenge": null, "issuer": ISSUER, "client_id": "old", "client_secret": null,
        "scopes": ["read"], "tokens": tokens,
    });
    keychain.save(grant.to_string()).await.unwrap();
    let runner = start(&internet.server(internet.agreeing().store(keychain))).await;
    internet.give("hidden-access-token-2");
    output_of(&runner, "send", json!({})).await;
    let [refresh] = internet.sent_to(TOKEN).try_into().unwrap();
    assert_has(refresh, "refresh_token=kept&client_id=old");
}

#[tokio::test]
async fn the_authorization_server_is_found_wherever_its_documents_are() {
    const DEMAND: &str = r#"Basic realm="a \"scope=no\"", Bearer resource_metadata="/about", Scope="write it""#;
    type Layout = fn(&mut Internet);
    let layouts: [(Layout, &str); 7] = [
        (|it| it.shift(RESOURCE, "https://mcp.example/.well-known/oauth-protected-resource"), "scope=read&"),
        (
            |it| it.shift(METADATA, "https://id.example/.well-known/oauth-authorization-server/tenant"),
            "id.example/authorize?",
        ),
        (
            |it| it.set(RESOURCE, "authorization_servers", json!(["https://gone.example", METADATA])),
            "id.example/authorize?",
        ),
        (
            |it| it.set(RESOURCE, "resource", json!("https://mcp.example/v1")),
            "resource=https%3A%2F%2Fmcp.example%2Fv1\n",
        ),
        (|it| it.set(METADATA, "scopes_supported", json!(["offline_access"])), "scope=read+offline_access&"),
        (
            |it| {
                it.shift(RESOURCE, "https://mcp.example/moved");
                it.put("https://mcp.example/about", 302, json!({"moved": "/moved"}));
                it.demand = Some(DEMAND);
            },
            "scope=write+it&",
        ),
        // Revision 2025-03-26 needs no document.
        (
            |it| {
                it.put(RESOURCE, 404, Value::Null);
                it.shift(REGISTER, "https://mcp.example/register");
                it.shift(TOKEN, "https://mcp.example/token");
            },
            "mcp.example/authorize?",
        ),
    ];
    for (layout, in_page) in layouts {
        let mut internet = Internet::new();
        layout(&mut internet);
        internet.server(internet.agreeing()).sign_in().await.unwrap();
        assert_has(format!("{}\n", internet.visits.all()[0]), in_page);
    }
}

#[tokio::test]
async fn a_refresh_token_outlasts_a_document_that_is_down_and_an_answer_without_one() {
    let internet = Internet::new();
    internet.set(METADATA, "token_endpoint_auth_methods_supported", json!(["client_secret_post"]));
    let runner = start(&internet.server(internet.agreeing())).await;
    for (number, document) in [RESOURCE, METADATA].into_iter().enumerate() {
        internet.give(&format!("hidden-access-token-1{number}"));
        internet.set(TOKEN, "refresh_token", Value::Null);
        internet.shift(document, "aside");
        internet.put(document, 503, Value::Null);
        assert_has(failure_of(&runner, "send", json!({})).await, "status 503");
        internet.shift("aside", document);
        output_of(&runner, "send", json!({})).await;
    }
    let [_, _, last] = internet.sent_to(TOKEN).try_into().unwrap();
    assert_has(last, "refresh_token=hidden-refresh-token&client_id=registered&client_secret=hidden-secret");
    assert_eq!(internet.visits.all().len(), 1);
}
