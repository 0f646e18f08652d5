//! A query of a large index, beside one reading of its vectors.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Instant;

use agentlib::vfs::FolderMount;
use agentlib::{BoxError, Embedder, Index, SqliteStore};
use clap::Args;
use serde_json::{Value, json};

use crate::args::Target;
use crate::embed::generated;
use crate::support::{median, median_ratio, memory_mib, milliseconds};

const PIECES_IN_A_FILE: usize = 100;
const QUERIES: [&str; 5] =
    ["when is my dental appointment", "groceries", "REF-4711", "what did I promise Priya", "Reifen aufpumpen"];
const ROUNDS: usize = 8;

#[derive(Args)]
pub(crate) struct Notes {
    /// How many pieces the index has
    #[arg(long, default_value_t = 100_000, value_parser = clap::value_parser!(u32).range(1..))]
    pieces: u32,
    /// Where the notes and their index are made. A second run finds them there
    #[arg(long, value_name = "DIR")]
    folder: PathBuf,
    /// The GGUF file of a second embedder, for English
    #[arg(long, value_name = "FILE")]
    english: Option<PathBuf>,
}

pub(crate) async fn measure(target: &Target, options: &Notes) -> Result<Value, BoxError> {
    let Notes { pieces, folder, english } = options;
    let notes = folder.join(format!("{pieces}-notes"));
    fs::create_dir_all(&notes)?;
    // A heading begins a piece.
    let lines: Vec<_> =
        generated(*pieces as usize).iter().zip(0..).map(|(note, at)| format!("# REF-{at} {note}\n")).collect();
    for (number, lines) in lines.chunks(PIECES_IN_A_FILE).enumerate() {
        fs::write(notes.join(format!("{number}.md")), lines.concat())?;
    }
    let start = Instant::now();
    let embedded = open(target, options)?.0.update().await?.embedded;
    let rate = (embedded > 0).then(|| embedded as f64 / start.elapsed().as_secs_f64());
    let mut words = vec!["search-side".into(), format!("--pieces={pieces}").into(), "--folder".into(), folder.into()];
    words.extend(english.iter().flat_map(|path| ["--english".into(), path.into()]));
    let mut figures: Value = target.in_new_process(&words)?;
    figures["pieces_indexed_per_s"] = rate.into();
    Ok(figures)
}

pub(crate) async fn query(target: &Target, options: &Notes) -> Result<Value, BoxError> {
    let ((index, piece_bytes), vectors, pieces) =
        (open(target, options)?, options.folder.join("vectors"), options.pieces);
    let bytes = u64::from(pieces) * piece_bytes as u64;
    std::io::copy(&mut std::io::repeat(1).take(bytes), &mut File::create(&vectors)?)?;
    index.query(QUERIES[0], 10).await?;
    let (mut queries, mut readings, mut most) = (Vec::new(), Vec::new(), None::<f64>);
    for query in QUERIES.repeat(ROUNDS) {
        readings.push(read_once(&vectors)?);
        let start = Instant::now();
        index.query(query, 10).await?.first().ok_or("nothing was found")?;
        queries.push(milliseconds(start.elapsed()));
    }
    // Memory is watched apart, since that takes a core.
    for query in QUERIES {
        let mut hits = std::pin::pin!(index.query(query, 10));
        while futures_util::FutureExt::now_or_never(hits.as_mut()).transpose()?.is_none() {
            most = memory_mib("status", "RssAnon").map(|now| now.max(most.unwrap_or(now)));
            tokio::task::yield_now().await;
        }
    }
    Ok(json!({
        "pieces": pieces,
        "query_ms": median(queries.iter().copied()),
        "read_ms": median(readings.iter().copied()),
        "ratio": median_ratio(queries, readings),
        "most_anon_mib": most,
    }))
}

/// The index, and the bytes of a piece's vectors. Each has a scale, and a byte for each value.
fn open(target: &Target, Notes { pieces, folder, english }: &Notes) -> Result<(Index, usize), BoxError> {
    let open = |path: &PathBuf| Embedder::open(path).map(|embedder| embedder.threads(target.threads));
    let (embedder, english) = (open(&target.model)?, english.as_ref().map(open).transpose()?);
    let bytes = [&embedder].into_iter().chain(&english).map(|embedder| 4 + embedder.dimensions()).sum();
    let index = Index::new(FolderMount::open(folder.join(format!("{pieces}-notes")))?, embedder);
    Ok((english.into_iter().fold(index, Index::english).kept_in(&SqliteStore::open(folder.join("store"))?), bytes))
}

/// From the system's cache, into a buffer that stays in the CPU's.
fn read_once(path: &Path) -> std::io::Result<f64> {
    let (start, mut file, mut buffer) = (Instant::now(), File::open(path)?, [0; 1 << 16]);
    while file.read(&mut buffer)? > 0 {}
    Ok(milliseconds(start.elapsed()))
}
