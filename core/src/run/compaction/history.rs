//! Results that have left the context, as files. They are read from the transcript, so they take
//! no room, count for no quota and follow a revert.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use crate::run::RunState;

/// The folder of those files.
pub const HISTORY: &str = "/history";

/// Of result number `place` in message number `index`. A sub-agent's `prefix` names its call.
pub(super) fn file_name(prefix: &str, index: usize, place: usize) -> String {
    format!("{prefix}{index}.{place}.txt")
}

#[doc(hidden)]
impl RunState {
    /// The names in [`HISTORY`], apart from those of sub-agents.
    pub fn history_names(&self) -> Vec<String> {
        let reached = self.messages.iter().enumerate().take(self.window.reach());
        reached
            .flat_map(|(index, message)| (0..message.results().count()).map(move |place| file_name("", index, place)))
            .collect()
    }

    pub fn history_file(&self, name: &str) -> Option<&str> {
        let (state, name) = match name.rsplit_once('-') {
            Some((call, name)) => (self.subagent(&call.replace('-', "/").into())?, name),
            None => (self, name),
        };
        let (index, place) = name.strip_suffix(".txt")?.split_once('.')?;
        let index = index.parse::<usize>().ok().filter(|index| *index < state.window.reach())?;
        Some(&state.messages.get(index)?.results().nth(place.parse().ok()?)?.output)
    }
}
