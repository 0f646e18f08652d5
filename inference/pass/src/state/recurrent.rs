//! The state of the recurrent layers, which lags behind the tokens so that the last ones can be taken back.
//!
//! The state holds the tokens before `settled`. Each later one is an entry in a log: what a layer needs to
//! apply it. A pass applies the entries that are still there, and logs its own last tokens.

use agentlib_core::decode::EngineError;

use crate::buffer::Buffer;

/// The most tokens that can be taken back.
pub const UNDO: usize = 8;

/// In floats: of a state, and of what one token adds to the log.
#[derive(Clone, Copy, Default)]
pub(crate) struct Size {
    pub(crate) state: usize,
    pub(crate) entry: usize,
}

/// Parts of equal size, each of which one unit works on.
#[derive(Clone, Copy)]
pub(crate) struct Parts {
    start: Size,
    each: Size,
    pub(crate) count: usize,
}

pub(crate) struct Recurrent {
    size: Size,
    state: Buffer<f32>,
    log: Buffer<f32>,
    settled: usize,
    position: usize,
}

/// The state, as the threads of one pass share it.
pub(crate) struct RecurrentView<'a> {
    recurrent: &'a Recurrent,
    /// The entries that the pass must apply first.
    pub(crate) pending: usize,
    /// How many of the batch's tokens go into the state. The others go into the log, from its start.
    pub(crate) firm: usize,
}

/// One unit's share of the state and the log.
pub(crate) struct Part<'a> {
    pub(crate) state: &'a mut [f32],
    pub(crate) log: [&'a mut [f32]; UNDO],
}

impl Size {
    /// Grows by `count` parts.
    pub(crate) fn add(&mut self, count: usize, each: Self) -> Parts {
        let start = *self;
        self.state = self.state.saturating_add(count.saturating_mul(each.state));
        self.entry = self.entry.saturating_add(count.saturating_mul(each.entry));
        Parts { start, each, count }
    }
}

impl Recurrent {
    pub(crate) fn new(size: Size) -> Result<Self, EngineError> {
        Ok(Self {
            size,
            state: Buffer::new(1, size.state)?,
            log: Buffer::new(UNDO, size.entry)?,
            settled: 0,
            position: 0,
        })
    }

    /// How many tokens the state and the log hold.
    pub(crate) fn position(&self) -> usize {
        self.position
    }

    /// Whether the log is empty.
    pub(crate) fn is_settled(&self) -> bool {
        self.settled == self.position
    }

    /// Forgets the tokens from `position` on, if they are all in the log.
    pub(crate) fn cut(&mut self, position: usize) -> bool {
        let can = (self.settled..=self.position).contains(&position);
        self.position = if can { position } else { self.position };
        can
    }

    /// Without the log.
    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(self.state.get_mut())
    }

    /// Says that the state now holds so many tokens, and the log none.
    pub(crate) fn reset(&mut self, position: usize) {
        (self.settled, self.position) = (position, position);
    }

    /// For a pass over `count` tokens that logs the last `logged`, which is at least one of any.
    pub(crate) fn view(&self, count: usize, logged: usize) -> RecurrentView<'_> {
        assert!((count.min(1)..=count.min(UNDO)).contains(&logged));
        RecurrentView { recurrent: self, pending: self.position - self.settled, firm: count - logged }
    }

    /// Records that pass.
    pub(crate) fn advance(&mut self, count: usize, logged: usize) {
        self.position += count;
        self.settled = self.position - logged;
    }
}

impl RecurrentView<'_> {
    /// # Safety
    ///
    /// No one else may use that part while this lives.
    pub(crate) unsafe fn part(&self, parts: Parts, index: usize) -> Part<'_> {
        let (Recurrent { size, state, log, .. }, Parts { start, each, .. }) = (self.recurrent, parts);
        let range = |start: usize, length: usize| start + index * length..start + (index + 1) * length;
        Part {
            state: state.write(range(start.state, each.state)),
            log: std::array::from_fn(|entry| log.write(range(entry * size.entry + start.entry, each.entry))),
        }
    }
}
