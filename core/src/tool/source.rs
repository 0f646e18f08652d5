use alloc::string::String;
use alloc::sync::Arc;

use super::Tool;
use crate::BoxFuture;
use crate::vfs::RemoteFiles;

/// Tools that come and go while an app runs, such as an MCP server's.
pub trait ToolSource: Send + Sync {
    /// What events call it.
    fn name(&self) -> &str;

    /// Brings [`tools`](Self::tools) up to date. It is called as a run opens and before each model
    /// turn, so it must be quick unless it waits for the user, and next to free while nothing is stale.
    ///
    /// The list can be kept in `cache_dir`, which runs share. Unless it is `online`, no request may
    /// be made. After an error the run goes on with the tools that are known.
    fn refresh<'a>(&'a self, cache_dir: Option<&'a str>, online: bool) -> BoxFuture<'a, Result<(), String>>;

    /// The tools that are known now: the same `Arc` for as long as they are unchanged.
    fn tools(&self) -> Arc<[Arc<dyn Tool>]>;

    /// Whether every tool that it can ever have is idempotent, so that a run needs no durable store for it.
    fn is_idempotent(&self) -> bool {
        false
    }

    /// The app has woken or the network has changed, so open connections may be dead.
    fn reconnect(&self) {}

    /// Its files, and the absolute path at which they appear.
    #[doc(hidden)]
    fn files(&self) -> Option<(String, Arc<dyn RemoteFiles>)> {
        None
    }
}
