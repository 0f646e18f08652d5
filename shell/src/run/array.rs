//! What a variable holds. Every variable is an array, and `$name` is its item 0.

use core::cmp::Reverse;

use foldhash::fast::FixedState;
use indexmap::IndexSet;

use super::{Halt, Result};
use crate::Stop;
use crate::memory::{Held, Lease, Texts};
use crate::prelude::*;

/// About what a key costs beside its text.
const KEY_BYTES: usize = 64;

/// Copies share their content until one changes.
#[derive(Clone, Default)]
pub(crate) struct Array {
    items: Rc<Texts>,
    /// One for each item, unless those are numbered from 0 with no gap.
    keys: Option<Rc<Held<Keys>>>,
}

#[derive(Clone)]
enum Keys {
    /// In rising order.
    Indexes(Vec<i64>),
    Names(IndexSet<String, FixedState>),
}

pub(crate) enum Key {
    /// A negative one counts from the end.
    Index(i64),
    Name(String),
}

impl Key {
    pub(crate) const FIRST: Self = Self::Index(0);

    fn name(&self) -> alloc::borrow::Cow<'_, str> {
        match self {
            Self::Index(index) => index.to_string().into(),
            Self::Name(name) => name.into(),
        }
    }
}

impl From<Texts> for Array {
    fn from(items: Texts) -> Self {
        Self { items: Rc::new(items), keys: None }
    }
}

impl Array {
    pub(crate) fn associative() -> Self {
        let keys = Held { value: Keys::Names(IndexSet::default()), lease: Lease::default() };
        Self { items: Rc::default(), keys: Some(Rc::new(keys)) }
    }

    pub(crate) fn is_associative(&self) -> bool {
        matches!(self.own_keys(), Some(Keys::Names(_)))
    }

    /// In the order in which they are kept, which [`position`](Self::position) goes by.
    pub(crate) fn items(&self) -> &Rc<Texts> {
        &self.items
    }

    pub(crate) fn get(&self, key: &Key) -> Option<&str> {
        self.position(key).map(|position| &*self.items[position])
    }

    pub(crate) fn position(&self, key: &Key) -> Option<usize> {
        match self.own_keys() {
            None => usize::try_from(self.index(key)?).ok().filter(|position| *position < self.items.len()),
            Some(Keys::Indexes(indexes)) => indexes.binary_search(&self.index(key)?).ok(),
            Some(Keys::Names(names)) => names.get_index_of(&*key.name()),
        }
    }

    /// The index after the last.
    pub(crate) fn end(&self) -> i64 {
        match self.own_keys() {
            Some(Keys::Indexes(indexes)) => indexes.last().map_or(0, |last| last.saturating_add(1)),
            _ => self.items.len() as i64,
        }
    }

    /// The items in the order in which bash lists them.
    pub(crate) fn values(&self) -> Result<Rc<Texts>, Stop> {
        let Some(Keys::Names(names)) = self.own_keys() else { return Ok(self.items.clone()) };
        Texts::of(listing_order(names).map(|position| &self.items[position])).map(Rc::new)
    }

    /// In the order of the [`values`](Self::values).
    pub(crate) fn keys(&self) -> Result<Texts, Stop> {
        match self.own_keys() {
            None => Texts::of((0..self.items.len()).map(|index| index.to_string())),
            Some(Keys::Indexes(indexes)) => Texts::of(indexes.iter().map(i64::to_string)),
            Some(Keys::Names(names)) => Texts::of(listing_order(names).map(|position| &names[position])),
        }
    }

    pub(crate) fn set(&mut self, key: &Key, value: &str, append: bool) -> Result<()> {
        let position = match self.position(key) {
            Some(position) => position,
            None => self.add(key)?,
        };
        let items = self.items_mut()?;
        let item = &mut items.value[position];
        if !append {
            items.lease.shrink(core::mem::take(item).len());
        }
        Ok(items.lease.grow(value.len()).map(|()| item.push_str(value))?)
    }

    pub(crate) fn remove(&mut self, key: &Key) -> Result<(), Stop> {
        let Some(position) = self.position(key) else { return Ok(()) };
        let is_associative = self.is_associative();
        if self.keys.is_some() || position + 1 < self.items.len() {
            let keys = self.keys_mut()?;
            keys.lease.shrink(match &mut keys.value {
                Keys::Indexes(indexes) => size_of_val(&indexes.remove(position)),
                Keys::Names(names) => KEY_BYTES + names.swap_remove_index(position).unwrap_or_default().len(),
            });
        }
        let items = self.items_mut()?;
        let item = if is_associative { items.value.swap_remove(position) } else { items.value.remove(position) };
        items.lease.shrink(item.len() + 2 * size_of::<String>());
        Ok(())
    }

    /// Adds an empty item, and gives its position.
    fn add(&mut self, key: &Key) -> Result<usize> {
        let bad = || Halt::Abort(format!("[{}]: bad array subscript", key.name()));
        let (index, mut position) = (self.index(key), self.items.len());
        if self.keys.is_some() || index != Some(position as i64) {
            let keys = self.keys_mut()?;
            match &mut keys.value {
                Keys::Indexes(indexes) => {
                    let index = index.ok_or_else(bad)?;
                    keys.lease.grow(size_of::<i64>())?;
                    position = indexes.partition_point(|earlier| *earlier < index);
                    indexes.insert(position, index);
                }
                Keys::Names(_) if key.name().is_empty() => return Err(bad()),
                Keys::Names(names) => {
                    keys.lease.grow(KEY_BYTES + key.name().len())?;
                    names.insert(key.name().into());
                }
            }
        }
        let items = self.items_mut()?;
        items.push(String::new())?;
        items.value[position..].rotate_right(1);
        Ok(position)
    }

    fn index(&self, key: &Key) -> Option<i64> {
        match *key {
            Key::Index(index @ 0..) => Some(index),
            Key::Index(back) => Some(self.end() + back).filter(|index| *index >= 0),
            Key::Name(_) => None,
        }
    }

    fn own_keys(&self) -> Option<&Keys> {
        self.keys.as_ref().map(|keys| &keys.value)
    }

    fn items_mut(&mut self) -> Result<&mut Texts, Stop> {
        if Rc::strong_count(&self.items) > 1 {
            self.items = Rc::new(Texts::of(self.items.iter())?);
        }
        Ok(Rc::get_mut(&mut self.items).expect("it has just been unshared"))
    }

    fn keys_mut(&mut self) -> Result<&mut Held<Keys>, Stop> {
        let count = self.items.len();
        let keys = match self.keys.take() {
            None => Rc::new(Held {
                lease: Lease::of(count * size_of::<i64>())?,
                value: Keys::Indexes((0..count as i64).collect()),
            }),
            Some(shared) if Rc::strong_count(&shared) > 1 => {
                Rc::new(Held { lease: Lease::of(shared.lease.bytes())?, value: shared.value.clone() })
            }
            Some(own) => own,
        };
        Ok(Rc::get_mut(self.keys.insert(keys)).expect("it has just been unshared"))
    }
}

/// bash goes through the 1,024 buckets of a table that is keyed by FNV-1, with the newest of each first.
fn listing_order(names: &IndexSet<String, FixedState>) -> impl Iterator<Item = usize> {
    let mix = |hash: u32, byte: u8| hash.wrapping_mul(16_777_619) ^ byte as i8 as u32;
    let bucket = |name: &String| name.bytes().fold(2_166_136_261, mix) % 1024;
    let mut order: Vec<_> =
        names.iter().enumerate().map(|(position, name)| (bucket(name), Reverse(position))).collect();
    order.sort_unstable();
    order.into_iter().map(|(_, Reverse(position))| position)
}
