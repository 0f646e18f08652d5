//! A model's matrices in the order in which this CPU's kernels read them, in a file that is mapped like the model's.
//!
//! The file is a GGUF container with tensor types of our own. As a cache it holds only the packed tensors, and names
//! the model that they came from. In the model's place it holds everything, and opens as any [`Gguf`] does.

mod form;
mod layout;
mod panel;
mod places;
mod plan;
mod write;

use std::fs;
use std::path::{Path, PathBuf};

pub use form::{FACTOR_BYTES, Form, GROUP, PANEL, is_negated, offsets_width, packed_type, rotated_together};
pub use layout::{Layout, Piece, Place, VECTOR};
#[cfg(feature = "synthetic")]
pub use panel::unpack_panel;
pub use panel::{pack_panel, reorder_panel};
pub use plan::FEWEST_RANKED;
pub(crate) use plan::layout_of;
use plan::{Entry, entries};
use write::Writer;

use crate::ModelsError;
use crate::error::AtPath;
use crate::gguf::{Gguf, Metadata};

/// The output layer at four bits, which only finds the tokens that are worth computing exactly.
pub const RANKS: &str = "output_ranks.weight";

/// A file in a model's place is stored data, so each version must stay readable.
const VERSION: u32 = 1;
const KEYS: &str = "agentlib.packed.";
const VERSION_KEY: &str = "agentlib.packed.version";
const LAYOUT_KEY: &str = "agentlib.packed.layout";
const SOURCE_KEY: &str = "agentlib.packed.source";

/// Phones warn, and stop installing updates, at about this much free space. A cache must not bring that on.
const RESERVE_BYTES: u64 = 1 << 30;

/// Is told the bytes written and the bytes in all. If it fails with `Cancelled`, a later call goes on from there.
pub type Report<'a> = &'a dyn Fn(u64, u64) -> Result<(), ModelsError>;

/// A mapped cache of packed tensors, which has been checked.
pub struct Packed {
    file: Gguf,
    layout: Layout,
}

/// The files that go with a packed one.
#[derive(Clone, Copy)]
enum Sibling {
    /// It, until it is whole.
    Part,
    /// How much of that is on the disk.
    Progress,
    /// What the file system said of it when its checksum was last right.
    Stamp,
    /// The path of the model, if it is elsewhere.
    Source,
}

impl Packed {
    /// Whether a cache in this layout would make the model faster.
    pub fn is_useful(gguf: &Gguf, layout: Layout) -> bool {
        gguf.packed_layout() != Some(layout) && !entries(gguf).is_empty()
    }

    /// Fails unless the file is this model's, and whole. It is read through only if it was touched since it last was.
    pub fn open(gguf: &Gguf, path: &Path) -> Result<Self, ModelsError> {
        let (file, entries) = (Gguf::parse(path)?, entries(gguf));
        let fits = file.integer(VERSION_KEY) == Some(VERSION.into())
            && file.string(SOURCE_KEY) == Some(gguf.fingerprint())
            && (file.tensors().iter().map(|tensor| (&*tensor.name, &tensor.shape, tensor.kind)))
                .eq(entries.iter().map(|entry| (entry.name, &entry.source.shape, entry.kind)));
        let Some(layout) = file.string(LAYOUT_KEY).and_then(Layout::named).filter(|_| fits) else {
            return Err(ModelsError::bad_file(path, "it was packed from another file, or by another version"));
        };
        let stamp = Sibling::Stamp.of(path);
        if fs::read_to_string(&stamp).ok() != Some(file.stamp()) {
            if file.all_bytes().split_last_chunk().is_none_or(|(all, sum)| crc32fast::hash(all).to_le_bytes() != *sum) {
                return Err(ModelsError::bad_file(path, "it is damaged"));
            }
            fs::write(stamp, file.stamp()).ok();
        }
        file.verify().map(|()| Self { file, layout })
    }

    /// Makes the cache, if that leaves the disk with room to spare.
    pub fn write(gguf: &Gguf, path: &Path, layout: Layout, report: Report<'_>) -> Result<(), ModelsError> {
        cache_writer(gguf, layout)?.write(path, report)?;
        // Reading it back leaves a stamp, so that no load has to.
        Self::open(gguf, path).map(drop)
    }

    /// Puts a file that needs no cache in the model's place. Only our own pass can run that.
    pub fn replace(gguf: &Gguf, layout: Layout, report: Report<'_>) -> Result<(), ModelsError> {
        let Writer { metadata: mut own, mut entries, .. } = cache_writer(gguf, layout)?;
        own.retain(|(key, _)| key != SOURCE_KEY);
        let others = gguf.tensors().iter().filter(|source| entries.iter().all(|entry| entry.name != source.name));
        entries
            .extend(others.map(|source| Entry { name: &source.name, source, kind: source.kind }).collect::<Vec<_>>());
        let metadata = gguf.raw_metadata().filter(|(key, _)| !key.starts_with(KEYS)).chain(own).collect();
        // The cache's space may be needed, and the model keeps a name of its own until this one is whole.
        let path = Self::beside(gguf.path());
        fs::remove_file(&path).ok();
        Writer { gguf, layout, metadata, entries, reserve: 0 }.write(&path, report)?;
        gguf.verify()?;
        Gguf::open(&path)?;
        fs::rename(&path, gguf.path()).at(&path)?;
        Self::remove(&path);
        Ok(())
    }

    /// Deletes a cache, and all that goes with it.
    pub fn remove(path: &Path) {
        let siblings =
            [Sibling::Part, Sibling::Progress, Sibling::Stamp, Sibling::Source].map(|sibling| sibling.of(path));
        siblings.iter().map(PathBuf::as_path).chain([path]).for_each(|path| drop(fs::remove_file(path)));
    }

    /// The kernels that it is for.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The size of the file.
    pub fn bytes(&self) -> u64 {
        self.file.all_bytes().len() as u64
    }

    /// Its tensors, which have the names of the model's.
    pub fn file(&self) -> &Gguf {
        &self.file
    }
}

impl Sibling {
    fn of(self, path: &Path) -> PathBuf {
        path.with_added_extension(["part", "progress", "stamp", "source"][self as usize])
    }
}

fn cache_writer(gguf: &Gguf, layout: Layout) -> Result<Writer<'_>, ModelsError> {
    let entries = entries(gguf);
    if entries.is_empty() {
        let problem = "it cannot be packed: that needs a chat model that our own pass runs, at 4 to 8 bits";
        return Err(ModelsError::bad_file(gguf.path(), problem));
    }
    let metadata = vec![
        (VERSION_KEY.into(), Metadata::U32(VERSION)),
        (LAYOUT_KEY.into(), Metadata::String(layout.name().into())),
        (SOURCE_KEY.into(), Metadata::String(gguf.fingerprint().into())),
    ];
    Ok(Writer { gguf, layout, metadata, entries, reserve: RESERVE_BYTES })
}
