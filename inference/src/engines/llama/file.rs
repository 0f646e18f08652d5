//! A cache file: llama.cpp's own, then the checkpoints, an index and a CRC-32 of all before it.
//!
//! The index is read from the end. It has the checkpoints' sizes, their positions and the tokens,
//! each list followed by its length.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use agentlib_core::decode::Token;

use super::Checkpoint;
use super::context::Context;

/// What a file says that it holds.
pub(super) struct Index {
    pub(super) tokens: Vec<Token>,
    pub(super) positions: Vec<u32>,
    sizes: Vec<u32>,
    /// Where in the file it starts.
    offset: u64,
}

impl Index {
    pub(super) fn read(path: &str) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let mut offset = file.seek(SeekFrom::End(-4))?;
        let mut list = || {
            let count = words_before(&mut file, &mut offset, 1)?[0];
            words_before(&mut file, &mut offset, count)
        };
        let (tokens, positions, sizes) = (list()?, list()?, list()?);
        let in_order = positions.is_sorted_by(|one, next| one < next)
            && positions.last().is_none_or(|last| *last as usize <= tokens.len());
        if !in_order || positions.len() != sizes.len() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(Self { tokens, positions, sizes, offset })
    }

    /// Puts the file's cache in the context, and returns its checkpoints.
    pub(super) fn load(&self, path: &str, context: &mut Context<'_>) -> io::Result<Vec<Checkpoint>> {
        let mut file = File::open(path)?;
        let bytes: u64 = self.sizes.iter().copied().map(u64::from).sum();
        file.seek(SeekFrom::Start(self.offset.checked_sub(bytes).ok_or(io::ErrorKind::InvalidData)?))?;
        let read = |(position, size): (&u32, &u32)| {
            let mut state = vec![0; *size as usize];
            file.read_exact(&mut state).map(|()| Checkpoint { position: *position as usize, state })
        };
        let checkpoints = self.positions.iter().zip(&self.sizes).map(read).collect::<io::Result<_>>()?;
        context.read_state(Path::new(path)).map_err(io::Error::other)?;
        // Another process may have replaced the file meanwhile.
        let same = context.tokens() == self.tokens && Self::read(path)?.offset == self.offset;
        if same { Ok(checkpoints) } else { Err(io::ErrorKind::InvalidData.into()) }
    }
}

pub(super) fn write(path: &str, context: &mut Context<'_>, checkpoints: &[Checkpoint]) -> io::Result<()> {
    let part = Path::new(path).with_extension("part");
    let mut write = || {
        // llama.cpp would make one that others can read.
        fs::remove_file(&part).ok();
        let mut file = File::options().read(true).append(true).create_new(true).mode(0o600).open(&part)?;
        context.write_state(&part).map_err(io::Error::other)?;
        checkpoints.iter().try_for_each(|each| file.write_all(&each.state))?;
        let (sizes, positions): (Vec<_>, Vec<_>) =
            checkpoints.iter().map(|each| (each.state.len() as u32, each.position as u32)).unzip();
        let lists = [&sizes[..], &positions, context.tokens()];
        let words = lists.into_iter().flat_map(|list| list.iter().copied().chain([list.len() as u32]));
        file.write_all(&words.flat_map(u32::to_le_bytes).collect::<Vec<_>>())?;
        file.write_all(&checksum(&file, u64::MAX)?.to_le_bytes())?;
        fs::rename(&part, path)
    };
    write().inspect_err(|_| drop(fs::remove_file(&part)))
}

pub(super) fn is_sound(path: &str) -> io::Result<bool> {
    let mut file = File::open(path)?;
    let mut offset = file.metadata()?.len();
    Ok(words_before(&mut file, &mut offset, 1)?[0] == checksum(&file, offset)?)
}

/// Moves `offset` back over them.
fn words_before(file: &mut File, offset: &mut u64, count: u32) -> io::Result<Vec<u32>> {
    *offset = offset.checked_sub(4 * u64::from(count)).ok_or(io::ErrorKind::InvalidData)?;
    let mut bytes = vec![0; 4 * count as usize];
    file.seek(SeekFrom::Start(*offset))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect())
}

fn checksum(mut file: &File, length: u64) -> io::Result<u32> {
    file.rewind()?;
    let (mut reader, mut crc) = (BufReader::with_capacity(1 << 18, file.take(length)), crc32fast::Hasher::new());
    while let bytes @ [_, ..] = reader.fill_buf()? {
        let count = bytes.len();
        crc.update(bytes);
        reader.consume(count);
    }
    Ok(crc.finalize())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checkpoints_must_be_in_order_within_the_tokens_and_each_have_a_size() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let reads = |sizes: &[u32], positions: &[u32]| {
            let lists = [sizes, positions, &[7; 3]];
            let words = lists.into_iter().flat_map(|list| list.iter().copied().chain([list.len() as u32]));
            fs::write(&file, words.chain([0]).flat_map(u32::to_le_bytes).collect::<Vec<_>>()).unwrap();
            Index::read(file.path().to_str().unwrap()).is_ok()
        };
        assert!(reads(&[], &[]) && reads(&[0, 0], &[1, 3]));
        assert!(!reads(&[0, 0], &[2, 1]) && !reads(&[0, 0], &[1, 4]) && !reads(&[0], &[1, 3]));
    }
}
