//! A host for scripts, with a few files and one tool.

use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agentlib_core::BoxFuture;
use agentlib_core::tool::{Schema, ToolSpec};
use agentlib_core::vfs::{Node, Overlay, Root, Tree, Turnstile, Vfs};
use agentlib_shell::{Host, Limits, Script, Stop, Stream};
use jiff::tz::TimeZone;
use serde_json::Value;

/// The status of a script that is taken, and ends within low limits.
pub fn run(text: &str) -> Option<u8> {
    let mut limits = Limits::default();
    (limits.time, limits.steps, limits.memory_bytes) = (Duration::from_millis(50), 5_000, 4 << 20);
    Script::parse(text).ok()?.run(Rc::new(Sandbox::new()), limits).ok()
}

/// `text` as one word of a script.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

struct Sandbox {
    vfs: Vfs,
    tools: [ToolSpec; 1],
    start: Instant,
}

struct Alone;

impl Turnstile for Alone {
    fn enter(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

impl Sandbox {
    fn new() -> Self {
        let mut tree = Tree::default();
        tree.put("/workspace/sub", Some(Node::Folder));
        let files = [
            ("words", "apple\nBanana\n\ncafé pie"),
            ("people", "Ann,Oslo,31\nBob,Rome,4\n"),
            ("sub/top.md", "title\r\n"),
            ("data.json", r#"{"people": [{"name": "Ann", "age": 31, "tags": ["a"]}, {"age": 4.5}], "count": 3}"#),
        ];
        files
            .into_iter()
            .for_each(|(name, text)| tree.put(&format!("/workspace/{name}"), Some(Node::File(text.into()))));
        let overlay = Overlay::new(Arc::new(Root::new(Arc::new(tree), Vec::new())));
        let schema = Schema::object([("text", Schema::string()), ("n", Schema::array(Schema::integer()).optional())]);
        Self {
            vfs: Vfs::new(Arc::new(overlay), Arc::new(Alone)),
            tools: [ToolSpec::new("send", "", schema)],
            start: Instant::now(),
        }
    }
}

impl Host for Sandbox {
    fn files(&self) -> Result<&Vfs, Stop> {
        Ok(&self.vfs)
    }

    fn tools(&self) -> &[ToolSpec] {
        &self.tools
    }

    fn call(&self, _: &str, arguments: Value) -> Result<Result<String, String>, Stop> {
        Ok(Ok(arguments.to_string()))
    }

    fn now_ms(&self) -> i64 {
        1_700_000_000_000
    }

    fn time_zone(&self) -> TimeZone {
        TimeZone::UTC
    }

    fn pulse(&self) -> Result<Duration, Stop> {
        Ok(self.start.elapsed())
    }

    fn read(&self) -> Result<Vec<u8>, Stop> {
        Ok(Vec::new())
    }

    fn write(&self, _: Stream, _: &[u8]) -> Result<bool, Stop> {
        Ok(true)
    }
}
