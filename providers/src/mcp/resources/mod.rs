//! A server's resources as read-only files. Nothing is asked of the server until a tool looks.

mod paths;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use agentlib_core::BoxFuture;
use agentlib_core::vfs::{Node, RemoteFiles, Stat};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::client::Client;
use super::connection::Connection;
use super::fault::Fault;
use super::listing::MAX_LIST_BYTES;
use super::message::take;
use super::pages::{Pages, params_at};

const MAX_RESOURCES: usize = 10_000;
const MAX_CONTINUATIONS: usize = 8;
const LIST_LIFETIME: Duration = Duration::from_secs(30);
/// One command looks many times, and must not wait for a dead server at each.
const FAILURE_LIFETIME: Duration = Duration::from_secs(5);
/// For a resource whose size the server does not say, as in sysfs. With 0 it would pass for empty.
const UNKNOWN_SIZE: u64 = 4096;

type Index = BTreeMap<String, Resource>;

struct Resource {
    uri: String,
    size: Option<u64>,
}

pub(super) struct Resources {
    client: Arc<Client>,
    known: tokio::sync::Mutex<Option<Known>>,
}

struct Known {
    index: Result<Arc<Index>, String>,
    until: Instant,
    /// The server's count of changes when it was listed.
    changes: u64,
}

impl Resources {
    pub(super) fn new(client: Arc<Client>) -> Self {
        Self { client, known: tokio::sync::Mutex::default() }
    }

    async fn index(&self) -> Result<Arc<Index>, String> {
        let (mut known, endpoint) = (self.known.lock().await, &self.client.endpoint);
        let changes = endpoint.changes();
        if let Some(known) = known.as_ref().filter(|known| known.changes == changes && Instant::now() < known.until) {
            return known.index.clone();
        }
        let index =
            self.client.look_up("list", fetch_index).await.map(Arc::new).map_err(|fault| endpoint.describe(&fault));
        let until = Instant::now() + if index.is_ok() { LIST_LIFETIME } else { FAILURE_LIFETIME };
        known.insert(Known { index, until, changes }).index.clone()
    }
}

impl RemoteFiles for Resources {
    fn stat<'a>(&'a self, path: &'a str) -> BoxFuture<'a, Result<Option<Stat>, String>> {
        Box::pin(async move {
            let index = self.index().await?;
            let file = index.get(path).map(|resource| Stat::File(resource.size.unwrap_or(UNKNOWN_SIZE)));
            Ok(file.or_else(|| paths::below(&index, path).next().map(|_| Stat::Folder)))
        })
    }

    fn read<'a>(&'a self, path: &'a str) -> BoxFuture<'a, Result<Option<Node>, String>> {
        Box::pin(async move {
            let (index, endpoint) = (self.index().await?, &self.client.endpoint);
            let Some(Resource { uri, .. }) = index.get(path) else {
                return Ok(paths::below(&index, path).next().map(|_| Node::Folder));
            };
            let read = self.client.look_up("content", |connection| fetch_content(connection, uri)).await;
            Ok(Some(Node::File(read.map_err(|fault| endpoint.describe(&fault))?.into())))
        })
    }

    fn list<'a>(&'a self, path: &'a str) -> BoxFuture<'a, Result<Vec<String>, String>> {
        Box::pin(async move {
            let index = self.index().await?;
            let names: BTreeSet<_> = paths::below(&index, path).filter_map(|rest| rest.split('/').next()).collect();
            Ok(names.into_iter().map(String::from).collect())
        })
    }
}

async fn fetch_index(connection: Arc<Connection>) -> Result<Index, Fault> {
    let (mut pages, mut sizes, mut bytes) = (Pages::default(), BTreeMap::new(), 0);
    let mut goes_on = connection.offers("resources");
    while goes_on {
        let answer = connection.link.ask("resources/list", params_at(pages.cursor.as_deref())).await;
        let page = match answer.and_then(|answer| Ok(answer?)) {
            Err(fault) if pages.ends_with(&fault) => break,
            page => page?,
        };
        for resource in page["resources"].as_array().ok_or_else(Fault::malformed)? {
            let Some(uri) = resource["uri"].as_str() else { continue };
            bytes += if sizes.contains_key(uri) { 0 } else { uri.len() };
            sizes.insert(uri.to_owned(), resource["size"].as_u64());
            if sizes.len() > MAX_RESOURCES || bytes > MAX_LIST_BYTES {
                return Err(Fault::Excessive("over 10,000 resources, or 4 MiB of their addresses"));
            }
        }
        goes_on = pages.go_on(&page, sizes.len())?;
    }
    let placed = paths::place(sizes.keys().map(String::as_str)).into_iter();
    Ok(placed.map(|(path, uri)| (path, Resource { uri: uri.into(), size: sizes[uri] })).collect())
}

async fn fetch_content(connection: Arc<Connection>, uri: &str) -> Result<Vec<u8>, Fault> {
    let mut request = json!({"uri": uri});
    for _ in 0..=MAX_CONTINUATIONS {
        let mut result = connection.link.ask("resources/read", request).await??;
        if result["resultType"] != "input_required" {
            return joined(result["contents"].as_array().ok_or_else(Fault::malformed)?);
        }
        let asks = result["inputRequests"].as_object().is_some_and(|requests| !requests.is_empty());
        if asks || !result["requestState"].is_string() {
            break;
        }
        request = json!({"uri": uri, "requestState": take(&mut result, "requestState")});
    }
    Err(Fault::Refused("it wants input for this resource, which reading a file cannot give".into()))
}

/// Several texts are put on lines of their own.
fn joined(contents: &[Value]) -> Result<Vec<u8>, Fault> {
    let mut bytes = Vec::new();
    for content in contents {
        match (content["text"].as_str(), content["blob"].as_str()) {
            (Some(text), _) => {
                if bytes.last().is_some_and(|last| *last != b'\n') {
                    bytes.push(b'\n');
                }
                bytes.extend(text.as_bytes());
            }
            (_, Some(blob)) => {
                // Some servers wrap its lines, or use the alphabet for addresses.
                let plain = blob.replace(['\r', '\n', '='], "").replace('-', "+").replace('_', "/");
                let decoded = STANDARD_NO_PAD.decode_vec(plain, &mut bytes);
                decoded.map_err(|_| Fault::Refused("the resource is not valid Base64".into()))?;
            }
            _ => return Err(Fault::Refused("the resource is neither text nor bytes".into())),
        }
    }
    Ok(bytes)
}
