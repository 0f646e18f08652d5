//! A server's tool as one of ours: its name, its call and its output.

use std::collections::BTreeSet;
use std::sync::Arc;

use agentlib_core::BoxFuture;
use agentlib_core::digest::digest;
use agentlib_core::tool::{Schema, Tool, ToolContext, ToolError, ToolSpec};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::call::Call;
use super::client::Client;
use super::listing::Listed;
use super::start_of;

const MAX_NAME_BYTES: usize = 64;
const HASH_BYTES: usize = 8;
const MAX_LABEL_BYTES: usize = 200;

/// The tools that the app allows, as its present settings describe them.
pub(super) fn offered(client: &Arc<Client>, listed: &[Listed]) -> Arc<[Arc<dyn Tool>]> {
    let (settings, mut names) = (&client.endpoint.settings, BTreeSet::new());
    let allowed = listed.iter().filter(|tool| settings.allowed.as_ref().is_none_or(|names| names.contains(&tool.name)));
    let tools = allowed.filter_map(|tool| {
        let name = full_name(&settings.name, &tool.name);
        let mut spec = ToolSpec::new(name, &tool.description, Schema::from_json(tool.schema.clone()));
        let trusted = settings.trust_annotations;
        spec.idempotent = settings.idempotent.contains(&tool.name) || (trusted && tool.idempotent_hint);
        spec.repeatable = settings.repeatable.contains(&tool.name);
        // A wrong hint only spares a call the checks of the model. Consent does not rest on it.
        spec.read_only = settings.read_only.contains(&tool.name).then_some(true).or(tool.read_only_hint);
        (spec.unchecked, spec.examples) = (of_tool(&settings.unchecked, tool), of_tool(&settings.examples, tool));
        let harmless = settings.harmless.contains(&tool.name) || (trusted && !tool.destructive_hint);
        spec.high_impact = settings.high_impact.contains(&tool.name) || !harmless;
        (spec.remote, spec.timeout) = (true, settings.timeout);
        let tool = McpTool { client: client.clone(), name: tool.name.clone(), spec: Arc::new(spec) };
        names.insert(tool.spec.name.clone()).then(|| Arc::new(tool) as Arc<dyn Tool>)
    });
    tools.collect()
}

fn of_tool<T: Clone>(all: &[(String, T)], tool: &Listed) -> Vec<T> {
    all.iter().filter(|(name, _)| *name == tool.name).map(|(_, item)| item.clone()).collect()
}

/// A name that does not fit gets a hash of itself, so it does not depend on the server's other tools.
fn full_name(server: &str, tool: &str) -> String {
    let plain = format!("mcp.{server}.{tool}");
    let legal = plain.replace(|letter: char| !letter.is_ascii_alphanumeric() && !".-_".contains(letter), "_");
    if legal == plain && plain.len() <= MAX_NAME_BYTES {
        return plain;
    }
    format!("{}-{}", start_of(&legal, MAX_NAME_BYTES - HASH_BYTES - 1), &digest(tool)[..HASH_BYTES])
}

#[derive(Clone)]
struct McpTool {
    client: Arc<Client>,
    /// What the server calls it.
    name: String,
    spec: Arc<ToolSpec>,
}

impl Tool for McpTool {
    fn spec(&self) -> ToolSpec {
        (*self.spec).clone()
    }

    fn execute(&self, arguments: Value, context: ToolContext) -> BoxFuture<'static, Result<String, ToolError>> {
        let tool = self.clone();
        Box::pin(async move {
            if !arguments.is_object() {
                return Err(ToolError::new("the arguments must be an object"));
            }
            let request = json!({"name": tool.name, "arguments": arguments});
            let result = Call::new(tool.client.clone(), tool.spec.clone(), context.clone(), request).run().await?;
            for block in blocks(&result).filter(|block| block["type"] == "image") {
                // One that cannot be shown is still named in the output.
                if let Some(Ok(file)) = block["data"].as_str().map(|data| BASE64_STANDARD.decode(data)) {
                    context.attach_picture(file).ok();
                }
            }
            let (endpoint, output) = (&tool.client.endpoint, output_of(&result));
            match result["isError"].as_bool() {
                // The SDKs say so for any exception, also for one after the effect.
                Some(true) => Err(Call::failure(&tool.spec, endpoint.redacted(output))),
                _ => Ok(output),
            }
        })
    }
}

fn blocks(result: &Value) -> impl Iterator<Item = &Value> {
    result["content"].as_array().into_iter().flatten()
}

fn output_of(result: &Value) -> String {
    if !result["structuredContent"].is_null() {
        return result["structuredContent"].to_string();
    }
    let texts = blocks(result).map(|block| text_of(block).unwrap_or_else(|| "[unknown content]".into()));
    texts.collect::<Vec<_>>().join("\n")
}

fn text_of(block: &Value) -> Option<String> {
    let placeholder =
        |kind: &str, label: &Value| Some(format!("[{kind}: {}]", start_of(label.as_str()?, MAX_LABEL_BYTES)));
    let embedded = &block["resource"];
    match block["type"].as_str()? {
        "text" => block["text"].as_str().map(String::from),
        kind @ ("image" | "audio") => placeholder(kind, &block["mimeType"]),
        "resource_link" => placeholder("resource", &block["uri"]),
        "resource" => embedded["text"].as_str().map(String::from).or_else(|| placeholder("resource", &embedded["uri"])),
        _ => None,
    }
}
