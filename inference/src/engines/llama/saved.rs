//! llama.cpp's cache on disk, which is written and read whole.
//!
//! A file is llama.cpp's own, followed by the tokens, their count and a CRC-32 of all before it.
//! A cache can always be computed again, so any failure here only costs a prefill.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use agentlib_core::decode::{CacheFiles, Engine, EngineError, Interrupt, Logits, Occasion, Token, shared_prefix};

use super::context::Context;

/// A slow phone's rate, until a save has been timed.
const ASSUMED_BYTES_PER_SECOND: f64 = 200e6;
/// Fewer unsaved tokens than this are quicker to compute again than to save.
const WORTH_SAVING: usize = 128;

pub(super) struct Saved<'a> {
    context: Context<'a>,
    files: CacheFiles,
    /// How many of the context's tokens are also in one of the files.
    saved: usize,
    bytes_per_second: f64,
}

impl<'a> Saved<'a> {
    pub(super) fn new(context: Context<'a>) -> Self {
        Self { context, files: CacheFiles::default(), saved: 0, bytes_per_second: ASSUMED_BYTES_PER_SECOND }
    }

    fn write(&mut self, path: &str) -> io::Result<()> {
        let part = Path::new(path).with_extension("part");
        let mut write = || {
            self.context.write_state(&part).map_err(io::Error::other)?;
            let (tokens, mut file) = (self.context.tokens(), File::options().read(true).append(true).open(&part)?);
            let words = tokens.iter().copied().chain([tokens.len() as u32]);
            file.write_all(&words.flat_map(u32::to_le_bytes).collect::<Vec<_>>())?;
            file.write_all(&checksum(&file, u64::MAX)?.to_le_bytes())?;
            fs::rename(&part, path)
        };
        write().inspect_err(|_| drop(fs::remove_file(&part)))
    }
}

impl Engine for Saved<'_> {
    fn tokens(&self) -> &[Token] {
        self.context.tokens()
    }

    fn max_batch(&self) -> usize {
        self.context.max_batch()
    }

    fn feed(&mut self, tokens: &[Token], logits: Logits<'_>, interrupt: &Interrupt) -> Result<&[f32], EngineError> {
        self.saved = self.saved.min(self.tokens().len());
        self.context.feed(tokens, logits, interrupt)
    }

    fn rewinds(&self) -> bool {
        self.context.rewinds()
    }

    fn rewind(&mut self, position: usize) -> usize {
        self.context.rewind(position)
    }

    fn cache_format(&self) -> Option<&str> {
        Some("llama-cpp-2 0.1.161 f16")
    }

    fn restore(&mut self, files: &CacheFiles, wanted: &[Token]) {
        if files.own != self.files.own {
            self.save(Occasion::Leaving(None));
            self.saved = 0;
        }
        self.files = files.clone();
        let paths = [&files.own, &files.shared].into_iter().flatten();
        let mut offers: Vec<_> =
            paths.filter_map(|path| Some((shared_prefix(&tokens_of(path).ok()?, wanted), path))).collect();
        offers.sort_unstable();
        for (count, path) in offers.into_iter().rev() {
            let usable = count <= self.rewind(shared_prefix(self.tokens(), wanted))
                || (is_sound(path).unwrap_or(false) && self.context.read_state(Path::new(path)).is_ok());
            if usable {
                self.saved = count;
                break;
            }
            fs::remove_file(path).ok();
        }
        self.rewind(shared_prefix(self.tokens(), wanted));
    }

    fn save(&mut self, occasion: Occasion) {
        let (count, start) = (self.tokens().len(), Instant::now());
        self.saved = self.saved.min(count);
        let (worth, time) = match occasion {
            Occasion::Leaving(time) => (1, time.unwrap_or(Duration::MAX)),
            // A save rewrites the whole file. Waiting until a fifth of it is new bounds the flash wear.
            Occasion::Prefilled | Occasion::TurnEnded => (WORTH_SAVING.max(self.saved / 4), Duration::MAX),
        };
        let Some(path) = self.files.own.clone().filter(|_| count - self.saved >= worth) else { return };
        let bytes = self.context.state_bytes();
        if bytes <= self.files.limit
            && bytes as f64 / self.bytes_per_second <= time.as_secs_f64()
            && self.write(&path).is_ok()
        {
            self.saved = count;
            self.bytes_per_second = (bytes as f64 / start.elapsed().as_secs_f64()).clamp(1e6, 1e9);
        }
    }
}

/// What a file says that it holds.
fn tokens_of(path: &str) -> io::Result<Vec<Token>> {
    let mut file = File::open(path)?;
    let count = word_before_end(&mut file, 8)?;
    file.seek(SeekFrom::End(-8 - 4 * i64::from(count)))?;
    let mut bytes = Vec::new();
    file.take(4 * u64::from(count)).read_to_end(&mut bytes)?;
    Ok(bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect())
}

fn is_sound(path: &str) -> io::Result<bool> {
    let mut file = File::open(path)?;
    Ok(word_before_end(&mut file, 4)? == checksum(&file, file.metadata()?.len() - 4)?)
}

fn word_before_end(file: &mut File, distance: i64) -> io::Result<u32> {
    let mut word = [0; 4];
    file.seek(SeekFrom::End(-distance))?;
    file.read_exact(&mut word)?;
    Ok(u32::from_le_bytes(word))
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
