//! Finds a server's authorization server, by RFC 9728 and RFC 8414 or else as revision 2025-03-26 has it.

use agentlib_core::transport::HttpRequest;
use serde_json::{Value, json};
use url::Url;

use super::challenge::{self, parameter};
use super::web::Web;
use crate::mcp::fault::Fault;

const OF_RESOURCE: &str = "/.well-known/oauth-protected-resource";
const OF_OAUTH: &str = "/.well-known/oauth-authorization-server";
const OF_OPENID: &str = "/.well-known/openid-configuration";

pub(super) struct Found {
    /// The authorization server's own document.
    metadata: Value,
    /// Otherwise that is made up of the default addresses.
    pub(super) is_published: bool,
    /// What the tokens are asked for.
    pub(super) resource: String,
    /// Those that the server demands or suggests.
    pub(super) scopes: Vec<String>,
}

impl Found {
    pub(super) fn text(&self, field: &str) -> Option<&str> {
        self.metadata[field].as_str()
    }

    pub(super) fn has(&self, flag: &str) -> bool {
        self.metadata[flag] == true
    }

    /// Nothing, if it has no such list.
    pub(super) fn lists(&self, field: &str, item: &str) -> Option<bool> {
        self.metadata[field].as_array().map(|items| items.iter().any(|listed| listed == item))
    }

    /// Its issuer, or its token endpoint if it names none.
    pub(super) fn name(&self) -> &str {
        self.text("issuer").or(self.text("token_endpoint")).unwrap_or_default()
    }

    pub(super) fn check_issuer(&self, expected: Option<&str>) -> Result<(), Fault> {
        expected.map_or(Ok(()), |expected| check_issuer(&self.metadata, expected))
    }
}

/// `demand` is the `WWW-Authenticate` that has led here.
pub(super) async fn discover(web: &mut Web, demand: Option<&str>) -> Result<Found, Fault> {
    let (server, mut scopes) = (web.server.clone(), challenge::scopes(demand));
    let mut pointer = parameter(demand, "resource_metadata");
    if pointer.is_none() {
        let page = web.fetch(HttpRequest::get(server.as_str())).await?;
        let demand = page.challenge.as_deref().filter(|_| page.status == 401);
        pointer = parameter(demand, "resource_metadata");
        scopes = if scopes.is_empty() { challenge::scopes(demand) } else { scopes };
    }
    let protected = resource_metadata(web, pointer).await?;
    let scopes =
        if scopes.is_empty() { texts(&protected["scopes_supported"]).map(String::from).collect() } else { scopes };
    let resource = protected["resource"].as_str().unwrap_or(server.as_str()).to_owned();
    let found = |metadata, is_published| Found { metadata, is_published, resource, scopes };

    let mut failure = None;
    let named =
        protected["authorization_server"].as_str().into_iter().chain(texts(&protected["authorization_servers"]));
    for issuer in named.collect::<Vec<_>>() {
        // Some name the document in place of its issuer.
        let issuer = issuer.trim().replace(OF_OAUTH, "").replace(OF_OPENID, "");
        let url = match web.check(&issuer) {
            Ok(url) => url,
            Err(refusal) => {
                failure = Some(refusal);
                continue;
            }
        };
        match issuer_metadata(web, &url).await? {
            Some((metadata, _)) => return check_issuer(&metadata, &issuer).map(|()| found(metadata, true)),
            None => failure = Some(Fault::Denied("its authorization server does not describe itself".into())),
        }
    }
    // The server's own origin would be a place that it has never named.
    if let Some(failure) = failure {
        return Err(failure);
    }
    if let Some((metadata, issuer)) = issuer_metadata(web, &server).await? {
        return check_issuer(&metadata, &issuer).map(|()| found(metadata, true));
    }
    let [authorize, token, register] =
        ["authorize", "token", "register"].map(|path| format!("{}/{path}", parts(&server).0));
    Ok(found(
        json!({"authorization_endpoint": authorize, "token_endpoint": token, "registration_endpoint": register}),
        false,
    ))
}

/// Null, if the server has none.
async fn resource_metadata(web: &mut Web, pointer: Option<String>) -> Result<Value, Fault> {
    let server = web.server.clone();
    let is_its_own = |document: &Value| document["resource"].as_str().is_some_and(|named| covers(named, &server));
    let pointer = pointer.and_then(|pointer| web.check(server.join(pointer.trim()).ok()?.as_str()).ok());
    if let Some((document, _)) = first(web, pointer.into_iter().map(String::from).collect(), &Value::is_object).await? {
        let foreign = || Fault::Denied("the description of its sign-in is that of another resource".into());
        return Some(document).filter(is_its_own).ok_or_else(foreign);
    }
    let (origin, path) = parts(&server);
    let guesses = vec![
        format!("{origin}{OF_RESOURCE}{path}"),
        format!("{origin}{path}{OF_RESOURCE}"),
        format!("{origin}{OF_RESOURCE}"),
    ];
    Ok(first(web, guesses, &is_its_own).await?.map(|(document, _)| document).unwrap_or_default())
}

/// With the issuer that the document's address stands for.
async fn issuer_metadata(web: &mut Web, issuer: &Url) -> Result<Option<(Value, String)>, Fault> {
    let (origin, path) = parts(issuer);
    let guesses = vec![
        format!("{origin}{OF_OAUTH}{path}"),
        format!("{origin}{OF_OPENID}{path}"),
        format!("{origin}{path}{OF_OPENID}"),
        format!("{origin}{OF_OAUTH}"),
    ];
    let is_whole =
        |document: &Value| document["authorization_endpoint"].is_string() && document["token_endpoint"].is_string();
    let found = first(web, guesses, &is_whole).await?;
    Ok(found.map(|(document, address)| (document, address.replace(OF_OAUTH, "").replace(OF_OPENID, ""))))
}

/// The first document that `fits`, and its address. One that is only down must not pass for one that is missing.
async fn first(
    web: &mut Web,
    addresses: Vec<String>,
    fits: &(dyn Fn(&Value) -> bool + Sync),
) -> Result<Option<(Value, String)>, Fault> {
    let mut outcome = Ok(None);
    for (index, address) in addresses.iter().enumerate() {
        if addresses[..index].contains(address) {
            continue;
        }
        match web.fetch(HttpRequest::get(address)).await?.settled() {
            Ok(page) if page.status == 200 && fits(&page.json) => return Ok(Some((page.json, address.clone()))),
            Ok(_) => {}
            Err(fault) => outcome = Err(fault),
        }
    }
    outcome
}

/// The origin, and the path without a slash at its end.
fn parts(url: &Url) -> (String, &str) {
    (url.origin().ascii_serialization(), url.path().trim_end_matches('/'))
}

/// Whether `resource` is the server or a folder above it.
fn covers(resource: &str, server: &Url) -> bool {
    let Ok(resource) = Url::parse(resource) else { return false };
    let rest = parts(server).1.strip_prefix(parts(&resource).1);
    resource.origin() == server.origin()
        && resource.fragment().is_none()
        && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Issuers are compared as texts, but for the slash of an empty path.
fn check_issuer(metadata: &Value, expected: &str) -> Result<(), Fault> {
    let bare = |issuer: &str| {
        issuer.strip_suffix('/').filter(|rest| rest.matches('/').count() == 2).unwrap_or(issuer).to_owned()
    };
    match metadata["issuer"].as_str() {
        Some(issuer) if bare(issuer) == bare(expected) => Ok(()),
        _ => Err(Fault::Denied(format!("issuer mismatch: it is {}, and not {expected:?}", metadata["issuer"]))),
    }
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}
