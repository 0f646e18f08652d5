use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

const MAX_BYTES: usize = 256 << 20;

/// Numbered strings that can be looked up both ways, in three allocations. A map of owned strings
/// takes most of a model's loading time.
pub(super) struct Strings {
    bytes: Vec<u8>,
    /// Where each starts, and where the last ends.
    bounds: Vec<u32>,
    numbers: HashTable<u32>,
    hasher: RandomState,
}

impl Strings {
    /// Of equal strings, the first is the one that is found.
    pub(super) fn new<'a>(strings: impl ExactSizeIterator<Item = &'a [u8]>) -> Result<Self, String> {
        let (count, hasher) = (strings.len(), RandomState::default());
        let (mut bytes, mut bounds) = (Vec::new(), Vec::with_capacity(count + 1));
        bounds.push(0);
        for string in strings {
            if bytes.len() + string.len() > MAX_BYTES {
                return Err("its vocabulary is over 256 MiB".into());
            }
            bytes.extend_from_slice(string);
            bounds.push(bytes.len() as u32);
        }
        bytes.shrink_to_fit();
        let mut strings = Self { bytes, bounds, numbers: HashTable::new(), hasher };
        let mut numbers = HashTable::with_capacity(count);
        let hash = |number: &u32| strings.hasher.hash_one(strings.get(*number));
        for number in 0..count as u32 {
            numbers.entry(hash(&number), |known| strings.get(*known) == strings.get(number), hash).or_insert(number);
        }
        strings.numbers = numbers;
        Ok(strings)
    }

    pub(super) fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    /// Empty if there is no such number.
    pub(super) fn get(&self, number: u32) -> &[u8] {
        match self.bounds.get(number as usize..) {
            Some([start, end, ..]) => &self.bytes[*start as usize..*end as usize],
            _ => &[],
        }
    }

    pub(super) fn find(&self, string: &[u8]) -> Option<u32> {
        self.numbers.find(self.hasher.hash_one(string), |number| self.get(*number) == string).copied()
    }
}
