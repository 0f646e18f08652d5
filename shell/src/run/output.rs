use core::cell::RefCell;

use super::pipe::End;
use super::{Halt, Result, World, files};
use crate::memory::Held;
use crate::prelude::*;
use crate::{Stop, Stream};

/// Where a command writes.
#[derive(Clone)]
pub(crate) enum Output {
    Null,
    Host(Stream),
    Pipe(Rc<End>),
    /// The end of the file at this absolute path.
    File(Rc<str>),
    /// A command substitution.
    Capture(Rc<RefCell<Held<Vec<u8>>>>),
}

impl Output {
    pub(crate) async fn write(&self, bytes: Vec<u8>, world: &World) -> Result<()> {
        world.meter.work(bytes.len())?;
        match self {
            _ if bytes.is_empty() => Ok(()),
            Self::Null => Ok(()),
            Self::Host(stream) => world.print(*stream, &bytes),
            Self::Pipe(pipe) => pipe.write(bytes).await,
            Self::File(path) => {
                files::finish(path, world.meter.host.files()?.append(path, &bytes))?;
                world.written.borrow_mut().get_mut(path).map_or(Ok(()), |form| form.add(&bytes, path, world))
            }
            Self::Capture(captured) => Ok(captured.borrow_mut().extend(&bytes)?),
        }
    }
}

impl World {
    pub(super) fn print(&self, stream: Stream, bytes: &[u8]) -> Result<()> {
        let limit = self.meter.limits.output_bytes;
        self.printed.set(self.printed.get().saturating_add(bytes.len()));
        if self.printed.get() > limit {
            let advice = "narrow it with grep, jq or head";
            return Err(Stop::Limit(format!("it printed more than {} KiB; {advice}", limit >> 10)).into());
        }
        if self.meter.host.write(stream, bytes)? { Ok(()) } else { Err(Halt::BrokenPipe) }
    }
}
