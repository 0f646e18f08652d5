//! The stock tool.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agentlib_core::tool::Browsing;
use agentlib_core::vfs::{WORKSPACE, normalize};

use super::pieces::Cut;
use super::{Hit, Indexer, Place, SearchError};
use crate::{BoxFuture, Embedder, Example, Exposure, Schema, Tool, ToolContext, ToolError, ToolSpec, Value, json};

/// More would crowd a small model's context.
const HITS: usize = 3;
/// A hit that scores less has nothing to do with the query, and one that lies further behind the best only misleads.
const RELATED: f32 = 0.25;
const BEHIND: f32 = 0.2;
/// A call indexes for so long at most. The next goes on from there.
const INDEXING: Duration = Duration::from_secs(30);

/// The tool `search`, over a folder of the run's Vfs. A script has it as a command.
///
/// The index lies among the store's caches, and follows the files at each call. Only a hit in a local-only file makes
/// the run local-only.
#[derive(Clone)]
pub struct Search {
    indexer: Indexer,
    folder: String,
    name: String,
    description: String,
    exposure: Exposure,
}

impl Search {
    /// Over `/workspace`.
    pub fn new(embedder: impl Into<Arc<Embedder>>) -> Self {
        let (name, description) = ("search".into(), "Search the user's notes and files.".into());
        Self {
            indexer: Indexer::new(embedder.into()),
            folder: WORKSPACE.into(),
            name,
            description,
            exposure: Exposure::Model,
        }
    }

    /// Adds an embedder for English alone, as [`Index::english`](super::Index::english) does.
    #[must_use]
    pub fn english(self, embedder: impl Into<Arc<Embedder>>) -> Self {
        Self { indexer: self.indexer.english(embedder.into()), ..self }
    }

    /// Over this folder, or this one file.
    #[must_use]
    pub fn folder(self, path: impl Into<String>) -> Self {
        Self { folder: path.into(), indexer: Indexer { in_memory: Arc::default(), ..self.indexer }, ..self }
    }

    /// The tool's name and description, for an agent that has several, or whose files are of one kind.
    #[must_use]
    pub fn named(self, name: impl Into<String>, description: impl Into<String>) -> Self {
        Self { name: name.into(), description: description.into(), ..self }
    }

    /// Leaves it out of the model's prompt, for scripts and other tools alone.
    #[must_use]
    pub fn scripts_only(self, scripts_only: bool) -> Self {
        Self { exposure: if scripts_only { Exposure::Scripts } else { Exposure::Model }, ..self }
    }

    /// Takes each line for a thing of its own, as in a list. A file can then have several hits.
    #[must_use]
    pub fn by_lines(self) -> Self {
        Self { indexer: Indexer { cut: Cut::Lines, in_memory: Arc::default(), ..self.indexer }, ..self }
    }

    /// For a tool of the app's own: up to `limit` hits that have to do with the query, and how many files are yet to be indexed.
    pub async fn find(
        &self,
        context: &ToolContext,
        query: &str,
        limit: usize,
    ) -> Result<(Vec<Hit>, usize), SearchError> {
        let (browsing, place) = self.place(context).await?;
        let (mut hits, left) = self.indexer.related(place, query, limit, INDEXING).await?;
        for hit in &mut hits {
            // This passes the file's label on to the run.
            context.vfs().stat(&hit.path).await?;
            hit.local_only = browsing.root.is_local_only(&hit.path)?;
        }
        Ok((hits, left))
    }

    pub(crate) async fn place(&self, context: &ToolContext) -> Result<(Browsing, Place), SearchError> {
        let (folder, browsing) = (normalize(&self.folder)?, context.browse(&self.folder).await?);
        let place = Place::of(&browsing, &folder);
        Ok((browsing, place))
    }

    #[cfg(feature = "memory")]
    pub(crate) fn indexer(&self) -> &Indexer {
        &self.indexer
    }
}

impl Place {
    pub(crate) fn of(Browsing { files, root, index_dir }: &Browsing, folder: &str) -> Self {
        let (mount_point, within) = folder.split_at(root.mount_point(folder).len());
        let folder = if within.is_empty() { "/" } else { within }.into();
        Self {
            files: files.clone(),
            mount_point: mount_point.into(),
            folder,
            kept_in: index_dir.as_ref().map(Into::into),
        }
    }
}

impl Indexer {
    pub(crate) async fn related(
        &self,
        place: Place,
        query: &str,
        limit: usize,
        indexing: Duration,
    ) -> Result<(Vec<Hit>, usize), SearchError> {
        super::query::check(query)?;
        let left = self.update(place.clone(), super::Haste::Turn, Some(Instant::now() + indexing)).await?.left;
        let mut hits = self.query(place, query, limit).await?;
        let least = hits.first().map_or(0.0, |best| RELATED.max(best.score - BEHIND));
        hits.retain(|hit| hit.score >= least);
        Ok((hits, left))
    }
}

impl Tool for Search {
    fn spec(&self) -> ToolSpec {
        let mut spec = ToolSpec::new(&self.name, &self.description, Schema::object([("query", Schema::string())]));
        (spec.idempotent, spec.read_only, spec.timeout) = (true, Some(true), Some(4 * INDEXING));
        spec.exposure = self.exposure;
        spec.examples = vec![
            Example::new("What did I write about the gate?", json!({"query": "gate"}))
                .outcome("/workspace/house.md:2: The gate code is 4711.", "The gate code is 4711."),
            Example::new("Find the plumber's number", json!({"query": "plumber's number"}))
                .outcome("Nothing was found.", "I found nothing about that."),
        ];
        spec
    }

    fn execute(&self, arguments: Value, context: ToolContext) -> BoxFuture<'static, Result<String, ToolError>> {
        let search = self.clone();
        Box::pin(async move {
            let (hits, left) = search.find(&context, arguments["query"].as_str().unwrap_or_default(), HITS).await?;
            let mut lines: Vec<_> =
                hits.iter().map(|hit| format!("{}:{}: {}", hit.path, hit.line, hit.text.replace('\n', " "))).collect();
            lines.extend(hits.is_empty().then(|| "Nothing was found.".into()));
            lines.extend(
                (left > 0)
                    .then(|| format!("({left} files have not been searched yet. Searching again takes in more.)")),
            );
            Ok(lines.join("\n"))
        })
    }
}

impl fmt::Debug for Search {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Search").field("name", &self.name).field("folder", &self.folder).finish_non_exhaustive()
    }
}
