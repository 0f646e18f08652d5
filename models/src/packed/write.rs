//! Writes a packed file, in steps that outlast an interruption.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use crc32fast::Hasher;
use serde::{Deserialize, Serialize};

use super::form::{Form, PANEL};
use super::panel::{pack_panel, reorder_panel};
use super::plan::Entry;
use super::{Layout, Report, Sibling};
use crate::ModelsError;
use crate::convert::Threads;
use crate::error::AtPath;
use crate::gguf::{Gguf, GgufWriter, Metadata};
use crate::job::{check_length, check_space, land};
use crate::limits::Demand;

/// A cache line, so that no load of a vector crosses one.
const ALIGNMENT: usize = 64;
/// What the threads share at a time, and so about the memory that packing takes.
const STEP_BYTES: usize = 2 << 20;
/// The most that a kill loses.
const BYTES_BETWEEN_NOTES: u64 = 128 << 20;

pub(super) struct Writer<'a> {
    pub(super) gguf: &'a Gguf,
    pub(super) layout: Layout,
    pub(super) metadata: Vec<(String, Metadata)>,
    pub(super) entries: Vec<Entry<'a>>,
    /// The disk space that must be left afterwards.
    pub(super) reserve: u64,
}

/// How much of the unfinished file is safe on the disk.
#[derive(Serialize, Deserialize)]
struct Done {
    /// What is being written.
    work: String,
    bytes: u64,
    checksum: u32,
}

impl Writer<'_> {
    pub(super) fn length(&self) -> io::Result<u64> {
        let tensors = self.entries.iter().map(|entry| size_of(entry).next_multiple_of(ALIGNMENT) as u64);
        Ok(self.header()?.len() as u64 + tensors.sum::<u64>() + 4)
    }

    /// The file ends with the CRC-32 of all before that.
    pub(super) fn write(&self, path: &Path, report: Report<'_>) -> Result<(), ModelsError> {
        let (part, note) = (Sibling::Part.of(path), Sibling::Progress.of(path));
        let mode = self.gguf.path().metadata().map_or(0o600, |model| model.mode() & 0o666 | 0o600);
        let mut file = File::options().write(true).create(true).truncate(false).mode(mode).open(&part).at(&part)?;
        // Whoever had the lock may have given that very file its real name since.
        let is_ours = fs4::FileExt::try_lock(&file).is_ok()
            && part.metadata().at(&part)?.ino() == file.metadata().at(&part)?.ino();
        if !is_ours {
            return Err(io::Error::new(io::ErrorKind::ResourceBusy, "it is being packed elsewhere")).at(path);
        }
        let written = self.fill(&mut file, &part, &note, report).and_then(|()| land(&file, &part, path));
        if !matches!(written, Err(ModelsError::Cancelled)) {
            fs::remove_file(&note).ok();
        }
        if !matches!(written, Ok(()) | Err(ModelsError::Cancelled)) {
            fs::remove_file(&part).ok();
        }
        written
    }

    fn fill(&self, file: &mut File, part: &Path, note: &Path, report: Report<'_>) -> Result<(), ModelsError> {
        let (header, length, found) =
            (self.header().at(part)?, self.length().at(part)?, file.metadata().at(part)?.len());
        let work = format!("{} {}", self.gguf.fingerprint(), crc32fast::hash(&header));
        let noted = fs::read(note).ok().and_then(|bytes| serde_json::from_slice::<Done>(&bytes).ok());
        let noted =
            noted.filter(|done| done.work == work && done.bytes <= found && self.is_a_step(done.bytes, &header));
        let mut done = noted.unwrap_or(Done { work, bytes: 0, checksum: 0 });
        check_length(part, length)?;
        check_space(part, (length + self.reserve).saturating_sub(found))?;
        fs::write(note, serde_json::to_vec(&done).unwrap_or_default()).at(note)?;
        file.set_len(done.bytes).and_then(|()| file.seek(io::SeekFrom::End(0))).at(part)?;
        if done.bytes == 0 {
            done.append(file, &header).at(part)?;
        }

        let (threads, mut buffer) = (Threads::beside(Demand::data(2 * STEP_BYTES as u64)), Vec::new());
        let (start, mut saved) = (done.bytes, done.bytes);
        for (_, entry, first, size) in self.steps(&header).filter(|step| step.0 >= start) {
            let outcome = report(done.bytes, length);
            if outcome.is_err() || done.bytes - saved >= BYTES_BETWEEN_NOTES {
                self.gguf.verify()?;
                file.sync_data().at(part)?;
                fs::write(note, serde_json::to_vec(&done).unwrap_or_default()).at(note)?;
                saved = done.bytes;
            }
            outcome?;
            buffer.resize(size, 0);
            self.compute(entry, first, &mut buffer, threads);
            buffer.resize(size.next_multiple_of(ALIGNMENT), 0);
            done.append(file, &buffer).at(part)?;
        }
        self.gguf.verify()?;
        file.write_all(&done.checksum.to_le_bytes()).at(part)?;
        report(length, length).ok();
        Ok(())
    }

    fn header(&self) -> io::Result<Vec<u8>> {
        let tensors: Vec<_> = self.entries.iter().map(|entry| (entry.name, &*entry.source.shape, entry.kind)).collect();
        let mut header = Vec::new();
        GgufWriter::aligned(&mut header, &self.metadata, &tensors, ALIGNMENT)?;
        Ok(header)
    }

    /// For each: where it starts in the file, its tensor, where it starts in that, and its size.
    fn steps(&self, header: &[u8]) -> impl Iterator<Item = (u64, &Entry<'_>, usize, usize)> {
        let steps = self.entries.iter().flat_map(|entry| {
            let unit = Form::of(entry.kind).map_or(ALIGNMENT, |form| form.panel_bytes(entry.source.shape[0]));
            let (step, size) = (STEP_BYTES.next_multiple_of(unit), size_of(entry));
            (0..size).step_by(step).map(move |first| (entry, first, step.min(size - first)))
        });
        steps.scan(header.len() as u64, |next, (entry, first, size)| {
            let at = std::mem::replace(next, *next + size.next_multiple_of(ALIGNMENT) as u64);
            Some((at, entry, first, size))
        })
    }

    fn is_a_step(&self, position: u64, header: &[u8]) -> bool {
        self.steps(header).any(|step| step.0 == position)
    }

    /// Fills `output` with the tensor's bytes from `first` on.
    fn compute(&self, entry: &Entry<'_>, first: usize, output: &mut [u8], threads: Threads) {
        let (source, data, width) = (entry.source, self.gguf.data(entry.source), entry.source.shape[0]);
        if entry.kind == source.kind {
            output.copy_from_slice(&data[first..first + output.len()]);
        }
        let Some(form) = Form::of(entry.kind) else { return };
        let panel_bytes = form.panel_bytes(width);
        threads.for_each(output.chunks_mut(panel_bytes).enumerate(), |(index, panel)| {
            match self.gguf.packed_layout() {
                Some(from) if entry.kind == source.kind => reorder_panel(panel, width, form, from, self.layout),
                _ => {
                    let rows = data.chunks(data.len() / source.shape[1] * PANEL).nth(first / panel_bytes + index);
                    pack_panel(source.kind, rows.unwrap_or_default(), width, form, self.layout, panel);
                }
            }
        });
    }
}

impl Done {
    fn append(&mut self, file: &mut File, bytes: &[u8]) -> io::Result<()> {
        let mut checksum = Hasher::new_with_initial(self.checksum);
        checksum.update(bytes);
        (self.bytes, self.checksum) = (self.bytes + bytes.len() as u64, checksum.finalize());
        file.write_all(bytes)
    }
}

/// One that has no size makes the header fail.
fn size_of(entry: &Entry<'_>) -> usize {
    entry.kind.size_of(&entry.source.shape).unwrap_or(0)
}
