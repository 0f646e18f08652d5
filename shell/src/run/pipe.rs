//! A bounded buffer between two stages of a pipeline.

use core::cell::RefCell;
use core::future::poll_fn;
use core::task::Poll;

use super::{Halt, Result};
use crate::memory::Lease;
use crate::prelude::*;

/// A writer waits while a pipe holds this much, and files are read in pieces of this size.
pub(crate) const CHUNK_BYTES: usize = 64 << 10;

struct Pipe {
    bytes: Vec<u8>,
    /// One of its ends has been dropped.
    closed: bool,
    _lease: Lease,
}

/// Either end of a pipe.
pub(crate) struct End(Rc<RefCell<Pipe>>);

pub(super) fn pipe() -> Result<[End; 2]> {
    let pipe = Rc::new(RefCell::new(Pipe { bytes: Vec::new(), closed: false, _lease: Lease::of(2 * CHUNK_BYTES)? }));
    Ok([End(pipe.clone()), End(pipe)])
}

impl End {
    /// All that the pipe holds, which is nothing at its end. There is no answer yet if it is empty.
    pub(super) fn try_read(&self) -> Option<Vec<u8>> {
        let mut pipe = self.0.borrow_mut();
        (pipe.closed || !pipe.bytes.is_empty()).then(|| core::mem::take(&mut pipe.bytes))
    }

    pub(super) async fn write(&self, bytes: Vec<u8>) -> Result<()> {
        let _lease = Lease::of(bytes.len())?;
        match &mut *self.0.borrow_mut() {
            Pipe { closed: true, .. } => return Err(Halt::BrokenPipe),
            Pipe { bytes: held, .. } if held.is_empty() => *held = bytes,
            Pipe { bytes: held, .. } => held.extend(bytes),
        }
        while matches!(&*self.0.borrow(), Pipe { closed: false, bytes, .. } if bytes.len() >= CHUNK_BYTES) {
            take_turns().await;
        }
        Ok(())
    }
}

impl Drop for End {
    fn drop(&mut self) {
        self.0.borrow_mut().closed = true;
    }
}

/// Lets every other stage run.
pub(crate) async fn take_turns() {
    let mut waited = false;
    poll_fn(|_| if core::mem::replace(&mut waited, true) { Poll::Ready(()) } else { Poll::Pending }).await;
}
