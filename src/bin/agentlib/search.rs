//! `search`.

use std::io::{Write, stderr};

use agentlib::models::{DEFAULT_EMBEDDER, Purpose};
use agentlib::vfs::FolderMount;
use agentlib::{Embedder, Index, SearchError, json};

use crate::args::{Global, SearchFlags};
use crate::failure::Failure;
use crate::output::Output;
use crate::{input, models, setup};

pub(crate) async fn run(global: &Global, flags: SearchFlags, output: &mut Output) -> Result<(), Failure> {
    let (SearchFlags { workspace, limit, model, .. }, query) = (&flags, flags.query.join(" "));
    if !workspace.is_dir() {
        return Err(input::wrong(workspace, "there is no such folder"));
    } else if query.trim().is_empty() {
        return Err(Failure::usage(SearchError::BadQuery));
    }
    let embedder = Embedder::open(models::pull_for(Purpose::Embedding, global, model, None).await?)?;
    let mut index = Index::new(FolderMount::open(workspace)?, embedder).kept_in(&setup::store(global)?);
    if model == DEFAULT_EMBEDDER {
        models::obtain_english(global, global.allow_metered).await;
        index = models::installed_english().into_iter().fold(index, Index::english);
    }
    let update = if flags.thorough { index.update().await? } else { index.catch_up().await? };
    if update.backlog > 0 {
        let backlog = update.backlog;
        writeln!(stderr(), "note: --thorough finds more, once the slower embedder has read {backlog} pieces").ok();
    }
    for problem in update.skipped {
        writeln!(stderr(), "note: not searched: {}", problem.trim_start_matches('/').escape_debug()).ok();
    }
    for hit in index.query(&query, (*limit).into()).await? {
        let path = hit.path.trim_start_matches('/');
        let item = json!({
            "type": "hit", "path": path, "line": hit.line, "text": hit.text,
            "score": (f64::from(hit.score) * 1000.0).round() / 1000.0, "local_only": hit.local_only,
        });
        output.item(item, format!("{path}:{}: {}", hit.line, hit.text.replace('\n', " ")))?;
    }
    Ok(())
}
