//! An associative array, whose order depends only on what has been done to it.

use core::cell::RefCell;
use core::hash::{Hash, Hasher};

use foldhash::fast::FixedState;
use indexmap::IndexMap;

use super::number;
use super::text::Text;
use super::value::Value;
use crate::Stop;
use crate::memory::Tally;
use crate::meter::too_deep;
use crate::prelude::*;

/// Arrays within arrays, which are dropped by recursion.
const MAX_DEPTH: usize = 100;
/// With its hash, and its share of the index.
const ENTRY_BYTES: usize = size_of::<(Key, Value)>() + 24;
/// Memory is leased for so many elements at a time.
const BATCH: usize = 4;

pub(super) type Array = Rc<RefCell<Table>>;

/// A text that is a whole number's is always kept as that number.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Key {
    Integer(i64),
    Text(Text),
}

/// It is a `list` for as long as its keys have been counted up, as those of `split` are, and then a `map`.
#[derive(Default)]
pub(super) struct Table {
    first: i64,
    list: Vec<Value>,
    map: IndexMap<Key, Value, FixedState>,
    depth: usize,
    tally: Tally,
}

impl Key {
    #[inline]
    pub(super) fn of(text: Text) -> Self {
        let is_plain = matches!(*text, [b'0'] | [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..]) && text.len() <= 20;
        let integer = if is_plain { str::from_utf8(&text).ok().and_then(|text| text.parse().ok()) } else { None };
        integer.map_or(Self::Text(text), Self::Integer)
    }

    pub(super) fn named(name: &str) -> Self {
        Self::of(Text::new(name.as_bytes()))
    }

    pub(super) fn text(&self) -> Text {
        match self {
            Self::Text(text) => text.clone(),
            Self::Integer(integer) => number::integer_text(*integer),
        }
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        match self {
            Self::Integer(integer) => integer.hash(hasher),
            Self::Text(text) => text.hash(hasher),
        }
    }
}

impl Table {
    /// A new one, to go into an array that is so deep.
    pub(super) fn within(depth: usize) -> Result<Array, Stop> {
        let mut table = Self { depth: depth + 1, ..Self::default() };
        table.tally.cover(size_of::<Self>())?;
        if depth < MAX_DEPTH { Ok(Rc::new(RefCell::new(table))) } else { Err(too_deep()) }
    }

    pub(super) fn depth(&self) -> usize {
        self.depth
    }

    pub(super) fn len(&self) -> usize {
        self.list.len() + self.map.len()
    }

    pub(super) fn get(&self, key: &Key) -> Option<&Value> {
        if self.map.is_empty() { self.list.get(self.position(key)?) } else { self.map.get(key) }
    }

    /// The element, which is made if it is not there.
    #[inline]
    pub(super) fn element(&mut self, key: Key) -> Result<&mut Value, Stop> {
        if let Some(position) = self.position(&key).filter(|position| *position < self.list.len()) {
            return Ok(&mut self.list[position]);
        }
        match self.map.get_index_of(&key) {
            Some(index) => Ok(&mut self.map[index]),
            None => self.add(key),
        }
    }

    fn add(&mut self, key: Key) -> Result<&mut Value, Stop> {
        if let (Key::Integer(first), 0) = (&key, self.len()) {
            self.first = *first;
        }
        let length = self.list.len();
        if self.map.is_empty() && self.position(&key) == Some(length) {
            self.cover(length + 1, size_of::<Value>())?;
            self.list.push(Value::Unset);
            return Ok(&mut self.list[length]);
        }
        self.become_map()?;
        let key = if let Key::Text(text) = &key { Key::Text(text.kept()) } else { key };
        Ok(self.map.entry(key).or_default())
    }

    pub(super) fn remove(&mut self, key: &Key) -> Result<(), Stop> {
        match self.position(key).filter(|position| *position < self.list.len()) {
            Some(position) if position + 1 == self.list.len() => _ = self.list.pop(),
            None if self.map.is_empty() => {}
            _ => _ = self.become_map().map(|()| self.map.swap_remove(key))?,
        }
        Ok(())
    }

    pub(super) fn clear(&mut self) {
        *self = Self { depth: self.depth, ..Self::default() };
    }

    /// Makes it a list from 1 on, for the caller to fill in. Old values may be left, so that their buffers are used again.
    pub(super) fn make_list(&mut self, length: usize) -> Result<&mut [Value], Stop> {
        if !self.map.is_empty() {
            self.clear();
        }
        self.cover(length, size_of::<Value>())?;
        self.first = 1;
        self.list.resize(length, Value::Unset);
        Ok(&mut self.list)
    }

    /// In the order in which they were added, but that a removal puts the last in the gap.
    pub(super) fn entries(&self) -> impl Iterator<Item = (Key, &Value)> {
        let listed = self.list.iter().enumerate().map(|(index, value)| (self.key_at(index), value));
        listed.chain(self.map.iter().map(|(key, value)| (key.clone(), value)))
    }

    /// With room for one more.
    fn become_map(&mut self) -> Result<(), Stop> {
        self.cover(self.len() + 1, ENTRY_BYTES)?;
        for (index, value) in core::mem::take(&mut self.list).into_iter().enumerate() {
            self.map.insert(self.key_at(index), value);
        }
        Ok(())
    }

    fn cover(&mut self, count: usize, each: usize) -> Result<(), Stop> {
        self.tally.cover(count.next_multiple_of(BATCH).saturating_mul(each).saturating_add(size_of::<Self>()))
    }

    fn key_at(&self, index: usize) -> Key {
        Key::Integer(self.first + index as i64)
    }

    #[inline]
    fn position(&self, key: &Key) -> Option<usize> {
        if let Key::Integer(integer) = key { usize::try_from(integer.checked_sub(self.first)?).ok() } else { None }
    }
}
