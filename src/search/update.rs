//! Brings an index up to date with its folder, in steps of which a kill loses one at most.

use std::collections::HashMap;

use agentlib_core::digest::digest;
use agentlib_core::vfs::{MAX_FILE_BYTES, Node, Stat, VfsError, text};

use super::database::{Change, Database, Fault, Known};
use super::pieces::{pieces, title_of, titled};
use super::{Indexer, Place, Update};

/// A step has so many new pieces, or so many changes. Each step writes several pages of the disk twice.
const STEP_PIECES: usize = 48;
const STEP_CHANGES: usize = 1024;
/// A file that is changed twice within so long may keep its time.
const TIME_GRAIN_NS: u64 = 2_000_000_000;
/// A file with a zero among so many first bytes is no text.
const PROBED_BYTES: usize = 4096;
const MAX_FILES: usize = 1_000_000;
/// The English embedder is slow, and only improves the order of the hits. A search does not wait for more pieces of it.
const AWAITED_BACKLOG: usize = 2048;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Haste {
    /// It does all there is to do, and gives way to any model that is answering.
    None,
    /// A search follows, so it leaves a large backlog.
    Search,
    /// So does this, and as an agent is waiting, it gives way to no one.
    Turn,
}

struct Steps<'a> {
    indexer: &'a Indexer,
    database: &'a Database,
    is_urgent: bool,
    changes: Vec<Change>,
    texts: Vec<String>,
    update: Update,
}

pub(super) fn update(
    indexer: &Indexer,
    database: &Database,
    place: &Place,
    haste: Haste,
    is_over: &dyn Fn() -> bool,
) -> Result<Update, Fault> {
    let is_urgent = haste == Haste::Turn;
    let mut steps =
        Steps { indexer, database, is_urgent, changes: Vec::new(), texts: Vec::new(), update: Update::default() };
    let (found, mut known) = (walk(place, &mut steps.update.skipped)?, database.files()?);
    let found: Vec<_> =
        found.into_iter().map(|(path, stamp)| (known.remove(&path).unwrap_or_default(), path, stamp)).collect();
    steps.update.removed = known.len();
    steps.changes.extend(known.into_keys().map(Change::Remove));
    steps.changes.extend((!database.was_updated()?).then_some(Change::Updated));
    for (known, path, stamp) in found {
        if stamp.is_some() && stamp == known.stamp {
            steps.update.skipped.extend(known.problem);
        } else if is_over() || !steps.follow(place, path, stamp, known, is_over)? {
            steps.update.left += 1;
        }
    }
    steps.commit()?;
    // Every file can be found by now.
    let backlog = database.backlog()?;
    if haste == Haste::None || backlog <= AWAITED_BACKLOG {
        (0..backlog).step_by(STEP_PIECES).take_while(|_| !is_over()).try_for_each(|_| steps.shorten_backlog())?;
    }
    Ok(Update { backlog: database.backlog()?, ..steps.update })
}

/// Each file with its stamp. It leaves out links and hidden names, such as `.git`.
fn walk(
    Place { files, mount_point, folder, .. }: &Place,
    skipped: &mut Vec<String>,
) -> Result<Vec<(String, Option<String>)>, VfsError> {
    let (mut found, mut paths, now) = (Vec::new(), vec![folder.clone()], crate::now_ms() as u64 * 1_000_000);
    while let Some(path) = paths.pop() {
        let whole =
            if path == "/" && !mount_point.is_empty() { mount_point.clone() } else { format!("{mount_point}{path}") };
        let mut visit = || {
            match if path != *folder && files.link(&whole)?.is_some() { None } else { files.stat(&whole)? } {
                Some(Stat::Folder) => {
                    let names = files.list(&whole)?.into_iter().filter(|name| !name.starts_with('.'));
                    paths.extend(names.map(|name| format!("{}/{name}", path.trim_end_matches('/'))));
                }
                Some(Stat::File(size)) => {
                    let time = files.attributes(&whole)?.modified_ns.filter(|time| now.abs_diff(*time) > TIME_GRAIN_NS);
                    found.push((path.clone(), time.map(|time| format!("{size} {time}"))));
                }
                None => {}
            }
            Ok(())
        };
        match visit() {
            Err(error) if path == *folder => return Err(error),
            Err(error) => skipped.push(VfsError::to_string(&error)),
            Ok(()) if found.len() + paths.len() > MAX_FILES => {
                return Err(VfsError::Io(
                    "over a million files are too many to search; name a folder with fewer".into(),
                ));
            }
            Ok(()) => {}
        }
    }
    found.sort();
    Ok(found)
}

/// It is empty for a file that is no text, such as a photo.
fn read(place: &Place, path: &str) -> Result<String, VfsError> {
    let path = format!("{}{path}", place.mount_point);
    let is_binary = |bytes: &[u8]| {
        !matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) && bytes.iter().take(PROBED_BYTES).any(|byte| *byte == 0)
    };
    if place.files.read_piece(&path, 0, PROBED_BYTES)?.is_some_and(|start| is_binary(&start.bytes)) {
        return Ok(String::new());
    }
    match place.files.read(&path)? {
        Some(Node::File(bytes))
            if bytes.len() <= MAX_FILE_BYTES && !is_binary(&bytes) && !bytes.starts_with(b"%PDF") =>
        {
            text::from_bytes(&bytes).map(String::from).map_err(|_| VfsError::NotText(path))
        }
        _ => Ok(String::new()),
    }
}

impl Steps<'_> {
    /// Says whether there was time for all of the file.
    fn follow(
        &mut self,
        place: &Place,
        path: String,
        stamp: Option<String>,
        known: Known,
        is_over: &dyn Fn() -> bool,
    ) -> Result<bool, Fault> {
        let (text, error) = read(place, &path).map_or_else(|error| (String::new(), Some(error)), |text| (text, None));
        // A disk that has failed may work the next time.
        let stamp = stamp.filter(|_| !matches!(error, Some(VfsError::Io(_))));
        let now = Known { stamp, digest: Some(digest(&text)), problem: error.map(|error| error.to_string()) };
        self.update.skipped.extend(now.problem.clone());
        if now.digest == known.digest {
            return if now.stamp == known.stamp {
                Ok(true)
            } else {
                self.push(Change::Finish(path, now, None)).map(|()| true)
            };
        }
        let (pieces, mut had) = (pieces(&text, self.indexer.cut), self.database.digests_in(&path)?);
        let lines: HashMap<_, _> = pieces.iter().rev().map(|piece| (piece.digest(), piece.line)).collect();
        let (count, title) =
            (lines.len(), title_of(path.strip_prefix(&place.folder).unwrap_or(&path), self.indexer.cut));
        self.push(Change::Begin(path.clone(), lines))?;
        for piece in pieces.into_iter().filter(|piece| had.insert(piece.digest())) {
            if is_over() {
                return Ok(false);
            }
            self.texts.push(titled(&title, &piece.headed_text()));
            self.push(Change::Add { path: path.clone(), title: title.clone(), piece })?;
        }
        self.push(Change::Finish(path, now, Some(count))).map(|()| true)
    }

    fn push(&mut self, change: Change) -> Result<(), Fault> {
        self.changes.push(change);
        if self.texts.len() >= STEP_PIECES || self.changes.len() >= STEP_CHANGES { self.commit() } else { Ok(()) }
    }

    fn commit(&mut self) -> Result<(), Fault> {
        let (changes, texts) = (std::mem::take(&mut self.changes), std::mem::take(&mut self.texts));
        let embedded = (!texts.is_empty()).then(|| self.indexer.embedders.general.embed_here(texts, self.is_urgent));
        let vectors = embedded.transpose()?.unwrap_or_default();
        self.update.embedded += vectors.len();
        if changes.is_empty() { Ok(()) } else { self.database.apply(&changes, &vectors) }
    }

    fn shorten_backlog(&self) -> Result<(), Fault> {
        let pieces = self.database.next_of_backlog(STEP_PIECES)?;
        let texts: Vec<_> = pieces.iter().map(|piece| (&*piece.title, &*piece.text)).collect();
        let vectors = self.indexer.embedders.english_of(&texts, self.is_urgent)?;
        self.database.add_english(&pieces, &vectors)
    }
}
