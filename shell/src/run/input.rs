use core::cell::RefCell;

use agentlib_core::vfs::Bytes;
use memchr::{memchr, memrchr};

use super::pipe::{CHUNK_BYTES, End, take_turns};
use super::quirks::{Quirk, Watch};
use super::{Result, World, files};
use crate::Stop;
use crate::memory::{Held, Lease};
use crate::prelude::*;

/// Where a command reads. Copies share their place, so each command goes on where the last stopped.
#[derive(Clone)]
pub(crate) struct Input(Rc<RefCell<Source>>);

struct Source {
    origin: Origin,
    /// What has been fetched, and is unread from `at` on.
    buffer: Vec<u8>,
    at: usize,
    lease: Lease,
    /// Its length, if it is a file.
    size: Option<u64>,
    watch: Option<Watch>,
}

enum Origin {
    Ended,
    Zeros,
    Host,
    Pipe(End),
    Bytes { bytes: Bytes, offset: usize, _lease: Lease },
    File { path: String, offset: u64 },
}

impl Input {
    pub(crate) fn empty() -> Self {
        Self::new(Origin::Ended, None)
    }

    pub(super) fn zeros() -> Self {
        Self::new(Origin::Zeros, None)
    }

    pub(super) fn host() -> Self {
        Self::new(Origin::Host, None)
    }

    pub(super) fn pipe(end: End) -> Self {
        Self::new(Origin::Pipe(end), None)
    }

    pub(crate) fn bytes(bytes: Bytes, size: Option<u64>) -> Result<Self> {
        Ok(Self::new(Origin::Bytes { _lease: Lease::of(bytes.len())?, bytes, offset: 0 }, size))
    }

    /// A file that is read in pieces.
    pub(super) fn file(path: String, size: u64) -> Self {
        Self::new(Origin::File { path, offset: 0 }, Some(size))
    }

    fn new(origin: Origin, size: Option<u64>) -> Self {
        let source = Source { origin, buffer: Vec::new(), at: 0, lease: Lease::default(), size, watch: None };
        Self(Rc::new(RefCell::new(source)))
    }

    pub(crate) fn file_size(&self) -> Option<u64> {
        self.0.borrow().size
    }

    /// The next bytes, or `None` at the end.
    pub(crate) async fn read(&self, world: &World) -> Result<Option<Vec<u8>>> {
        if self.0.borrow().unread().is_empty() && !self.fetch(world).await? {
            return Ok(None);
        }
        Ok(Some(self.0.borrow_mut().take(usize::MAX)))
    }

    pub(crate) async fn read_all(&self, world: &World) -> Result<Held<Vec<u8>>> {
        let mut all = Held::<Vec<u8>>::default();
        while let Some(bytes) = self.read(world).await? {
            all.extend(&bytes)?;
        }
        Ok(all)
    }

    /// The bytes through the next `end`, or all that are left.
    pub(crate) async fn read_through(&self, end: u8, world: &World) -> Result<Option<Vec<u8>>> {
        self.read_to(|bytes| memchr(end, bytes), world).await
    }

    /// As many whole lines as there are now, and at least one. The very last may lack its `end`.
    pub(crate) async fn read_lines(&self, end: u8, world: &World) -> Result<Option<Vec<u8>>> {
        self.read_to(|bytes| memrchr(end, bytes), world).await
    }

    /// So many bytes, or all that are left.
    pub(crate) async fn read_up_to(&self, length: usize, world: &World) -> Result<Option<Vec<u8>>> {
        while self.0.borrow().unread().len() < length && self.fetch(world).await? {}
        Ok(Some(self.0.borrow_mut().take(length)).filter(|bytes| !bytes.is_empty()))
    }

    async fn read_to(&self, find: impl Fn(&[u8]) -> Option<usize>, world: &World) -> Result<Option<Vec<u8>>> {
        let mut searched = 0;
        loop {
            let (found, length) = {
                let source = self.0.borrow();
                (find(source.unread().get(searched..).unwrap_or_default()), source.unread().len())
            };
            if found.is_some() || !self.fetch(world).await? {
                let bytes = self.0.borrow_mut().take(found.map_or(length, |at| searched + at + 1));
                return Ok(Some(bytes).filter(|bytes| !bytes.is_empty()));
            }
            searched = length;
        }
    }

    /// Puts bytes back for the next reader.
    pub(crate) fn unread(&self, bytes: &[u8]) {
        if !bytes.is_empty() {
            let mut source = self.0.borrow_mut();
            (source.buffer, source.at) = ([bytes, source.unread()].concat(), 0);
        }
    }

    /// From here on, tells of what would mislead a command that takes the file at `path` for text.
    pub(crate) fn watch(&self, path: &str, harmless: &'static [Quirk], world: &World) -> Result<()> {
        let source = &mut *self.0.borrow_mut();
        if source.watch.is_some() {
            return Ok(());
        }
        let watch = source.watch.insert(Watch::new(if path == "-" { "the input" } else { path }, harmless));
        watch.look(&source.buffer[source.at..], world)
    }

    /// Adds to the buffer, and says whether there was more.
    async fn fetch(&self, world: &World) -> Result<bool> {
        loop {
            let fetched = self.0.borrow_mut().origin.next(world)?;
            match fetched {
                Some(bytes) => {
                    world.meter.work(bytes.len())?;
                    let mut source = self.0.borrow_mut();
                    source.watch.as_mut().map_or(Ok(()), |watch| watch.look(&bytes, world))?;
                    return Ok(source.add(bytes)?);
                }
                None => take_turns().await,
            }
        }
    }
}

impl Source {
    fn unread(&self) -> &[u8] {
        &self.buffer[self.at..]
    }

    fn add(&mut self, bytes: Vec<u8>) -> Result<bool, Stop> {
        if bytes.is_empty() {
            self.origin = Origin::Ended;
            return Ok(false);
        }
        self.lease.grow(bytes.len())?;
        self.buffer.drain(..core::mem::take(&mut self.at));
        if self.buffer.is_empty() {
            self.buffer = bytes
        } else {
            self.buffer.extend(bytes)
        }
        Ok(true)
    }

    fn take(&mut self, length: usize) -> Vec<u8> {
        let length = length.min(self.unread().len());
        self.lease.shrink(length);
        // Whichever part is the smaller is copied.
        if self.at == 0 && length > self.buffer.len() / 2 {
            let rest = self.buffer.split_off(length);
            return core::mem::replace(&mut self.buffer, rest);
        }
        self.at += length;
        self.buffer[self.at - length..self.at].into()
    }
}

impl Origin {
    /// Its next bytes, which are none at its end. There is no answer yet if it is an empty pipe.
    fn next(&mut self, world: &World) -> Result<Option<Vec<u8>>> {
        Ok(Some(match self {
            Self::Ended => Vec::new(),
            Self::Zeros => vec![0; CHUNK_BYTES],
            Self::Host => world.meter.host.read()?,
            Self::Pipe(pipe) => return Ok(pipe.try_read()),
            Self::Bytes { bytes, offset, .. } => {
                let piece = bytes.get(*offset..).and_then(|rest| rest.chunks(CHUNK_BYTES).next()).unwrap_or_default();
                *offset += piece.len();
                piece.into()
            }
            Self::File { path, offset } => {
                let vfs = world.meter.host.files()?;
                let Some(piece) = files::finish(path, vfs.read_piece(path, *offset, 2 * CHUNK_BYTES))? else {
                    let bytes = files::finish(path, vfs.read(path))?;
                    *self = Self::Bytes { _lease: Lease::of(bytes.len())?, bytes, offset: *offset as usize };
                    return self.next(world);
                };
                *offset += piece.len() as u64;
                piece
            }
        }))
    }
}
