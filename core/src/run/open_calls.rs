//! The calls that have no result yet. A tool may make thousands at once, so none is found by a search.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::iter::successors;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::CallId;
use super::call::{OpenCall, Stage};

/// It is stored as a list, in the order in which they were made.
#[derive(Debug, Clone, Default)]
pub(super) struct OpenCalls {
    by_place: BTreeMap<u64, OpenCall>,
    places: BTreeMap<CallId, u64>,
    /// How many wait for an answer, a result or a network.
    waiting: usize,
}

impl OpenCalls {
    /// In the order in which they were made.
    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = &OpenCall> {
        self.by_place.values()
    }

    pub(super) fn ids(&self) -> Vec<CallId> {
        self.iter().map(|open| open.call.id.clone()).collect()
    }

    pub(super) fn len(&self) -> usize {
        self.by_place.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_place.is_empty()
    }

    pub(super) fn any_waits(&self) -> bool {
        self.waiting > 0
    }

    pub(super) fn get(&self, id: &CallId) -> Option<&OpenCall> {
        self.by_place.get(self.places.get(id)?)
    }

    /// The descendants of `id`, in no useful order.
    pub(super) fn below(&self, id: &CallId) -> impl Iterator<Item = &OpenCall> {
        self.places.range(id.descendants()).filter_map(|(_, place)| self.by_place.get(place))
    }

    /// `id` with its ancestors and descendants, in the order in which they were made.
    pub(super) fn family(&self, id: &CallId) -> Vec<CallId> {
        let above = successors(Some(id.clone()), CallId::parent).filter_map(|id| self.places.get_key_value(&id));
        let mut family: Vec<_> = above.chain(self.places.range(id.descendants())).collect();
        family.sort_unstable_by_key(|(_, place)| **place);
        family.into_iter().map(|(id, _)| id.clone()).collect()
    }

    /// A second call of the same id is left out.
    pub(super) fn push(&mut self, open: OpenCall) {
        let place = self.by_place.last_key_value().map_or(0, |(last, _)| last + 1);
        if *self.places.entry(open.call.id.clone()).or_insert(place) == place {
            self.waiting += waits(&open);
            self.by_place.insert(place, open);
        }
    }

    /// `change` must leave the id as it is.
    pub(super) fn update(&mut self, id: &CallId, change: impl FnOnce(&mut OpenCall)) {
        if let Some(open) = self.places.get(id).and_then(|place| self.by_place.get_mut(place)) {
            self.waiting -= waits(open);
            change(open);
            self.waiting += waits(open);
        }
    }

    pub(super) fn remove(&mut self, id: &CallId) -> Option<OpenCall> {
        self.by_place.remove(&self.places.remove(id)?).inspect(|open| self.waiting -= waits(open))
    }
}

fn waits(open: &OpenCall) -> usize {
    matches!(open.stage, Stage::Asking(_) | Stage::Inquiring | Stage::Deferred | Stage::Parked).into()
}

impl FromIterator<OpenCall> for OpenCalls {
    fn from_iter<I: IntoIterator<Item = OpenCall>>(calls: I) -> Self {
        let mut all = Self::default();
        calls.into_iter().for_each(|open| all.push(open));
        all
    }
}

impl PartialEq for OpenCalls {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Serialize for OpenCalls {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for OpenCalls {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let listed = Vec::deserialize(deserializer)?;
        let (count, all) = (listed.len(), Self::from_iter(listed));
        if all.len() == count { Ok(all) } else { Err(serde::de::Error::custom("a call is open twice")) }
    }
}
