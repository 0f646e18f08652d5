use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use super::Message;
use crate::route::Obstacle;

/// What a run remembers of its providers.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Routing {
    /// The one that was last chosen.
    pub last: Option<String>,
    /// The length of the transcript after each one's last turn, unless it was compacted since.
    pub seen: BTreeMap<String, usize>,
    /// How many more tokens each one counted in its last prompt than the messages were estimated at.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub overhead: BTreeMap<String, i64>,
    /// Those that were not up to the current request, and why.
    pub escalated: BTreeMap<String, String>,
    /// Why none can serve the turn, while that is so.
    pub stranded: Vec<Obstacle>,
}

impl Routing {
    /// What the providers were shown has changed, from its start on.
    pub(super) fn forget_prompts(&mut self) {
        self.seen.clear();
        // An estimate that was too high was that of messages which are gone.
        self.overhead.values_mut().for_each(|overhead| *overhead = 0.max(*overhead));
    }

    /// How many of `messages` the provider of this name has had.
    pub fn seen_by(&self, name: &str, messages: &[Message]) -> usize {
        self.seen.get(name).map_or(0, |seen| messages.len().min(*seen))
    }
}
