//! `mcp sign-in` and `mcp sign-out`, and the sign-in of any command that has `--mcp`.

use std::io::{self, Write};
use std::time::Duration;

use agentlib::{BoxError, BoxFuture, OAuth, SqliteStore, TokenStore, json};
use fs4::TryLockError;
use tokio::task::spawn_blocking;

use crate::args::{Global, McpCommand};
use crate::failure::Failure;
use crate::output::Output;
use crate::signals::Signals;
use crate::{browser, servers, setup};

const LOCK_INTERVAL: Duration = Duration::from_millis(20);

pub(crate) async fn run(global: &Global, command: McpCommand, output: &mut Output) -> Result<(), Failure> {
    let (McpCommand::SignIn { server: flag } | McpCommand::SignOut { server: flag }) = &command;
    let (name, url) = flag.split_once('=').ok_or_else(|| Failure::usage("give the server as NAME=URL"))?;
    let (server, store) = (servers::checked(name, url, global.allow_http)?, setup::store(global)?);
    let text = if let McpCommand::SignIn { .. } = command {
        if global.offline {
            return Err(Failure::usage("no one can sign in with --offline"));
        }
        let server = server.oauth(oauth(name, url, &store, true)?);
        let signed_in = server.sign_in().await;
        server.close().await;
        signed_in?;
        if store.tokens(&key_of(url))?.is_some() { "You are signed in to" } else { "There is no sign-in at" }
    } else if store.erase_tokens(&key_of(url))? {
        "You are signed out of"
    } else {
        "You were not signed in to"
    };
    let signed_in = store.tokens(&key_of(url))?.is_some();
    Ok(output.item(json!({"server": name, "signed_in": signed_in}), format!("{text} {name}."))?)
}

/// Unless it is `attended`, no one is waited for.
pub(crate) fn oauth(name: &str, url: &str, store: &SqliteStore, attended: bool) -> Result<OAuth, Failure> {
    let oauth = if attended {
        let port = servers::variable("REDIRECT_PORT", name).map(|port| port.parse()).transpose();
        let port = port.map_err(|_| Failure::usage(format!("the redirect port of {name} is not a port's number")))?;
        let (port, name) = (port.map_or_else(browser::free_port, Ok)?, name.to_owned());
        OAuth::new(browser::redirect_uri(port), move |page| in_browser(name.clone(), page, port))
    } else {
        OAuth::unattended(format!("status 401 or 403; give it a token, or run `agentlib mcp sign-in {name}=URL`"))
    };
    let oauth = servers::variable("CLIENT_ID", name).into_iter().fold(oauth, OAuth::client_id);
    let oauth = servers::variable("CLIENT_SECRET", name).into_iter().fold(oauth, OAuth::client_secret);
    Ok(oauth.store(TokenFile { store: store.clone(), server: key_of(url) }))
}

async fn in_browser(name: String, page: String, port: u16) -> Result<String, BoxError> {
    let mut signals = Signals::listen()?;
    writeln!(io::stderr(), "Sign in to {name} at {page}").ok();
    tokio::select! {
        returned = browser::visit(&page, port) => Ok(returned.map_err(|error| format!("port {port}: {error}"))?),
        _ = signals.next() => Err("it was interrupted".into()),
    }
}

/// The tokens are the same whatever the query.
fn key_of(url: &str) -> String {
    url.split(['?', '#']).next().unwrap_or_default().into()
}

#[derive(Clone)]
struct TokenFile {
    store: SqliteStore,
    server: String,
}

impl TokenStore for TokenFile {
    fn load(&self) -> BoxFuture<'_, Result<Option<String>, BoxError>> {
        Box::pin(async { Ok(self.store.tokens(&self.server)?) })
    }

    fn save(&self, text: String) -> BoxFuture<'_, Result<(), BoxError>> {
        let Self { store, server } = self.clone();
        Box::pin(async { Ok(spawn_blocking(move || store.set_tokens(&server, &text)).await??) })
    }

    fn lock(&self) -> BoxFuture<'_, Result<Box<dyn Send>, BoxError>> {
        Box::pin(async {
            // A server that has no sign-in leaves no file.
            if self.store.tokens(&self.server)?.is_none() {
                return Ok(Box::new(()) as _);
            }
            let file = self.store.tokens_lock(&self.server)?;
            while let Err(TryLockError::WouldBlock) = fs4::FileExt::try_lock(&file) {
                tokio::time::sleep(LOCK_INTERVAL).await;
            }
            Ok(Box::new(file) as _)
        })
    }
}
