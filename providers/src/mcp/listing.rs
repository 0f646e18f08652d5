//! A server's list of tools, read page by page within bounds.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::Tool;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::connection::Connection;
use super::fault::Fault;
use super::pages::Pages;
use super::start_of;

pub(super) const MAX_LIST_BYTES: usize = 4 << 20;
const MAX_TOOLS: usize = 1000;
const MAX_DESCRIPTION_BYTES: usize = 4 << 10;
/// How long a list is used without news of a change: what the server says, within these.
const LIFETIME: (Duration, Duration) = (Duration::from_secs(30), Duration::from_secs(5 * 60));

pub(super) struct Listing {
    pub(super) tools: Vec<Listed>,
    pub(super) lifetime: Duration,
}

impl Listing {
    /// Fails past a limit, since a part of a list would take away tools that the server has.
    pub(super) async fn fetch(connection: &Connection) -> Result<Self, Fault> {
        let mut listing = Self { tools: Vec::new(), lifetime: LIFETIME.1 };
        let (mut pages, mut names, mut bytes) = (Pages::default(), BTreeSet::new(), 0);
        loop {
            let page = match connection.page(pages.cursor.clone()).await {
                Err(fault) if pages.ends_with(&fault) => break,
                page => page?,
            };
            let lifetime = page.ttl_ms.map_or(LIFETIME.1, Duration::from_millis);
            listing.lifetime = lifetime.clamp(LIFETIME.0, listing.lifetime);
            for tool in page.tools.into_iter().map(Listed::of).filter(|tool| names.insert(tool.name.clone())) {
                bytes += serde_json::to_vec(&tool).map_or(0, |json| json.len());
                if listing.tools.len() == MAX_TOOLS || bytes > MAX_LIST_BYTES {
                    return Err(Fault::Excessive("over 1,000 tools, or 4 MiB of them"));
                }
                listing.tools.push(tool);
            }
            if !pages.go_on(page.next_cursor, listing.tools.len())? {
                break;
            }
        }
        connection.note_listed();
        Ok(listing)
    }
}

/// What the server says of a tool, before any of the app's settings.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Listed {
    pub(super) name: String,
    pub(super) description: String,
    pub(super) schema: Value,
    pub(super) read_only_hint: Option<bool>,
    pub(super) idempotent_hint: bool,
    pub(super) destructive_hint: bool,
}

impl Listed {
    fn of(tool: Tool) -> Self {
        let description = tool.description.as_deref().unwrap_or_default();
        let hints = tool.annotations.unwrap_or_default();
        let read_only = hints.read_only_hint == Some(true);
        Self {
            name: tool.name.into(),
            description: start_of(description, MAX_DESCRIPTION_BYTES).into(),
            schema: Value::Object(Arc::unwrap_or_clone(tool.input_schema)),
            read_only_hint: hints.read_only_hint,
            idempotent_hint: read_only || hints.idempotent_hint == Some(true),
            // The protocol's default is that a tool which writes is destructive.
            destructive_hint: !read_only && hints.destructive_hint != Some(false),
        }
    }
}
