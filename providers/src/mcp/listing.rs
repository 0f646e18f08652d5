//! A server's list of tools, read page by page within bounds.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::connection::Connection;
use super::fault::Fault;
use super::headers::mirrored;
use super::message::take;
use super::pages::Pages;
use super::start_of;

pub(super) const MAX_LIST_BYTES: usize = 4 << 20;
const MAX_TOOLS: usize = 1000;
const MAX_NAME_BYTES: usize = 256;
const MAX_SCHEMA_BYTES: usize = 64 << 10;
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
        let has_headers = connection.link.is_stateless() && connection.link.is_streamable();
        loop {
            let mut page = match connection.page(pages.cursor.as_deref()).await {
                Err(fault) if pages.ends_with(&fault) => break,
                page => page?,
            };
            let lifetime = page["ttlMs"].as_f64().map_or(LIFETIME.1, |ms| Duration::from_millis(ms as u64));
            listing.lifetime = lifetime.clamp(LIFETIME.0, listing.lifetime);
            let Value::Array(tools) = take(&mut page, "tools") else { return Err(Fault::malformed()) };
            let tools = tools
                .into_iter()
                .filter_map(Listed::of)
                .filter(|tool| !has_headers || mirrored(&tool.schema).is_some());
            for tool in tools.filter(|tool| names.insert(tool.name.clone())) {
                bytes += serde_json::to_vec(&tool).map_or(0, |json| json.len());
                if listing.tools.len() == MAX_TOOLS || bytes > MAX_LIST_BYTES {
                    return Err(Fault::Excessive("over 1,000 tools, or 4 MiB of them"));
                }
                listing.tools.push(tool);
            }
            if !pages.go_on(&page, listing.tools.len())? {
                break;
            }
        }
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
    /// Gives nothing for a tool that has no name or is past a limit.
    fn of(mut tool: Value) -> Option<Self> {
        let schema = match take(&mut tool, "inputSchema") {
            Value::String(json) => serde_json::from_slice(json.as_bytes()).unwrap_or_default(),
            schema => schema,
        };
        let schema = Some(schema).filter(Value::is_object).unwrap_or_else(|| json!({"type": "object"}));
        let description = tool["description"].as_str().or(tool["title"].as_str()).unwrap_or_default();
        let hint = |name: &str| tool["annotations"][name].as_bool();
        let read_only = hint("readOnlyHint") == Some(true);
        Some(Self {
            name: tool["name"].as_str().filter(|name| (1..=MAX_NAME_BYTES).contains(&name.len()))?.into(),
            description: start_of(description, MAX_DESCRIPTION_BYTES).into(),
            schema: Some(schema).filter(|schema| schema.to_string().len() <= MAX_SCHEMA_BYTES)?,
            read_only_hint: hint("readOnlyHint"),
            idempotent_hint: read_only || hint("idempotentHint") == Some(true),
            // The protocol's default is that a tool which writes is destructive.
            destructive_hint: !read_only && hint("destructiveHint") != Some(false),
        })
    }
}
