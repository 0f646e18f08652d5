use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Numbered strings that can be looked up both ways, in three allocations. A map of owned strings
/// takes most of a model's loading time.
pub(super) struct Strings {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    numbers: HashTable<u32>,
    hasher: RandomState,
}

impl Strings {
    /// Of equal strings, the first is the one that is found.
    pub(super) fn new<'a>(strings: impl ExactSizeIterator<Item = &'a [u8]>) -> Self {
        let (count, hasher) = (strings.len(), RandomState::default());
        let (mut bytes, mut ends) = (Vec::new(), Vec::with_capacity(count));
        for string in strings {
            bytes.extend_from_slice(string);
            ends.push(bytes.len());
        }
        let mut strings = Self { bytes, ends, numbers: HashTable::new(), hasher };
        let mut numbers = HashTable::with_capacity(count);
        let hash = |number: &u32| strings.hasher.hash_one(strings.get(*number));
        for number in 0..count as u32 {
            numbers.entry(hash(&number), |known| strings.get(*known) == strings.get(number), hash).or_insert(number);
        }
        strings.numbers = numbers;
        strings
    }

    pub(super) fn count(&self) -> usize {
        self.ends.len()
    }

    /// Empty if there is no such number.
    pub(super) fn get(&self, number: u32) -> &[u8] {
        let Some(end) = self.ends.get(number as usize) else { return &[] };
        &self.bytes[(number as usize).checked_sub(1).map_or(0, |previous| self.ends[previous])..*end]
    }

    pub(super) fn find(&self, string: &[u8]) -> Option<u32> {
        self.numbers.find(self.hasher.hash_one(string), |number| self.get(*number) == string).copied()
    }
}
