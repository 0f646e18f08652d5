//! Which of an agent's tools a request is about. It takes no pass of the model.

mod chat;
mod intent;
mod lexicon;
mod profile;
mod reading;
mod spans;
mod values;
mod words;

use std::sync::{Arc, Mutex, PoisonError};

use agentlib_core::tool::ToolSpec;
pub(crate) use chat::CHAT;
pub(crate) use intent::{Intent, last_request};
pub(crate) use lexicon::{Lexicon, SAME_STEM, Term};
use profile::Terms;
pub(crate) use profile::{EDGE, Kind, Profile, Slot, find, items};
pub(crate) use reading::{Reading, best, ranked};
pub(crate) use words::{Shape, Word, words};

/// Enough for an agent and the sub-agents that take turns with it.
const KEPT: usize = 4;

/// The words of one set of tools.
pub(crate) struct Index {
    pub(crate) specs: Arc<[ToolSpec]>,
    /// One for each of `specs`.
    pub(crate) tools: Vec<Profile>,
    /// One for each of [`CHAT`].
    chat: Vec<Profile>,
    terms: Terms,
    lexicon: Arc<Lexicon>,
}

/// Builds indexes, and keeps the last few.
pub(crate) struct Indexes {
    lexicon: Arc<Lexicon>,
    /// The most recently used is last.
    kept: Mutex<Vec<Arc<Index>>>,
}

impl Indexes {
    pub(crate) fn new(lexicon: Lexicon) -> Self {
        Self { lexicon: Arc::new(lexicon), kept: Mutex::default() }
    }

    pub(crate) fn of(&self, specs: &Arc<[ToolSpec]>) -> Arc<Index> {
        let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        let known = kept.iter().position(|index| Arc::ptr_eq(&index.specs, specs) || index.specs == *specs);
        let index = known.map_or_else(|| Arc::new(self.build(specs)), |at| kept.remove(at));
        kept.push(index.clone());
        if kept.len() > KEPT {
            kept.remove(0);
        }
        index
    }

    fn build(&self, specs: &Arc<[ToolSpec]>) -> Index {
        let (mut terms, lexicon) = (Terms::default(), self.lexicon.clone());
        let tools = specs.iter().map(|tool| Profile::of_tool(tool, &mut terms, &lexicon)).collect();
        let chat = CHAT.iter().map(|(question, _)| Profile::of_chat(question, &mut terms, &lexicon)).collect();
        Index { specs: specs.clone(), tools, chat, terms, lexicon }
    }
}
