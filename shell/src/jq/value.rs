//! JSON values that count their memory.
//!
//! Parts can be shared, so each value also knows its size when written out and its depth. Those are
//! limited too, which bounds the time and the stack of whatever walks one.

use core::borrow::Borrow;
use core::cmp::Ordering;
use core::hash::{Hash, Hasher};
use core::ops::Deref;

use indexmap::IndexMap;

use crate::memory::{self, Held, Lease};
use crate::prelude::*;

pub(super) const MAX_DEPTH: usize = 256;
/// What a value weighs beside its text or its items.
pub(super) const SLOT_BYTES: usize = size_of::<Value>();

#[derive(Clone, Default)]
pub(super) enum Value {
    #[default]
    Null,
    Bool(bool),
    /// Kept apart, so that long ids pass through unrounded.
    Int(i64),
    Float(f64),
    Text(Text),
    Array(Rc<Array>),
    Object(Rc<Object>),
}

#[derive(Clone)]
pub(super) struct Text(Rc<Held<String>>);

pub(super) type Array = Node<Vec<Value>>;
pub(super) type Object = Node<IndexMap<Text, Value, foldhash::fast::RandomState>>;

#[derive(Default)]
pub(super) struct Node<T> {
    items: T,
    weight: usize,
    /// It never falls when an item is taken out.
    depth: usize,
    leased: usize,
    lease: Lease,
}

impl Value {
    pub(super) fn weight(&self) -> usize {
        SLOT_BYTES + self.size().0
    }

    fn size(&self) -> (usize, usize) {
        match self {
            Self::Text(text) => (text.len(), 0),
            Self::Array(array) => (array.weight, array.depth + 1),
            Self::Object(object) => (object.weight, object.depth + 1),
            _ => (0, 0),
        }
    }

    pub(super) fn kind(&self) -> &'static str {
        ["null", "boolean", "boolean", "number", "string", "array", "object"][self.rank()]
    }

    fn rank(&self) -> usize {
        match self {
            Self::Null => 0,
            Self::Bool(value) => 1 + usize::from(*value),
            Self::Int(_) | Self::Float(_) => 3,
            Self::Text(_) => 4,
            Self::Array(_) => 5,
            Self::Object(_) => 6,
        }
    }

    pub(super) fn as_number(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::Float(number) => Some(*number),
            _ => None,
        }
    }

    pub(super) fn object<K: Into<Text>>(entries: impl IntoIterator<Item = (K, Self)>) -> Self {
        let mut object = Object::default();
        entries.into_iter().for_each(|(key, value)| object.insert(key.into(), value));
        Self::Object(Rc::new(object))
    }
}

impl Text {
    pub(super) fn push(&mut self, more: &str) {
        if Rc::strong_count(&self.0) > 1 {
            *self = Self::from(&**self);
        }
        if let Some(text) = Rc::get_mut(&mut self.0) {
            text.lease.force(more.len());
            text.value.push_str(if memory::is_overdrawn() { "" } else { more });
        }
    }
}

impl<T> Node<T> {
    /// Books an item, which becomes null if the script has gone past a limit.
    fn admit(&mut self, value: Value, room: usize) -> Value {
        let (weight, depth) = value.size();
        (self.weight, self.depth, self.leased) =
            (self.weight + SLOT_BYTES + weight, self.depth.max(depth), self.leased + room);
        self.lease.force(room);
        if self.weight > memory::limit() || self.depth >= MAX_DEPTH {
            memory::overdraw();
            self.weight -= weight;
            return Value::Null;
        }
        value
    }
}

impl Array {
    pub(super) fn push(&mut self, value: Value) {
        let value = self.admit(value, 2 * SLOT_BYTES + if self.is_empty() { 96 } else { 0 });
        self.items.push(value);
    }

    pub(super) fn replace(&mut self, index: usize, value: Value) -> Value {
        self.weight -= self.items[index].weight();
        let value = self.admit(value, 0);
        core::mem::replace(&mut self.items[index], value)
    }

    /// Gives its items away without sharing them, if it is not shared itself.
    pub(super) fn into_items(mut self: Rc<Self>) -> impl Iterator<Item = Value> {
        (0..self.len()).map(move |index| match Rc::get_mut(&mut self) {
            Some(array) => core::mem::take(&mut array.items[index]),
            None => self[index].clone(),
        })
    }
}

impl Object {
    pub(super) fn insert(&mut self, key: Text, value: Value) {
        if self.contains_key(&*key) {
            self.replace(&key, value);
            return;
        }
        self.weight += key.len();
        let value = self.admit(value, 4 * SLOT_BYTES + if self.is_empty() { 192 } else { 0 });
        self.items.insert(key, value);
    }

    /// The old value, if the key is there.
    pub(super) fn replace(&mut self, key: &str, value: Value) -> Option<Value> {
        let (index, _, old) = self.items.get_full(key)?;
        self.weight -= old.weight();
        let value = self.admit(value, 0);
        Some(core::mem::replace(&mut self.items[index], value))
    }

    pub(super) fn sorted(&self) -> Vec<(&Text, &Value)> {
        let mut entries: Vec<_> = self.iter().collect();
        entries.sort_unstable_by(|(left, _), (right, _)| str::cmp(left, right));
        entries
    }
}

impl<T: Clone> Clone for Node<T> {
    fn clone(&self) -> Self {
        let mut lease = Lease::default();
        lease.force(self.leased);
        Self { items: self.items.clone(), lease, ..*self }
    }
}

impl<T> Deref for Node<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.items
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        self
    }
}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        str::hash(self, state);
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Text {}

impl From<String> for Text {
    fn from(value: String) -> Self {
        let mut lease = Lease::default();
        lease.force(value.capacity() + 64);
        Self(Rc::new(Held { value, lease }))
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        String::from(text).into()
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<isize> for Value {
    fn from(number: isize) -> Self {
        Self::Int(number as i64)
    }
}

impl From<usize> for Value {
    fn from(number: usize) -> Self {
        Self::Int(number as i64)
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Float(number)
    }
}

impl FromIterator<Self> for Value {
    fn from_iter<I: IntoIterator<Item = Self>>(items: I) -> Self {
        let mut array = Array::default();
        items.into_iter().take_while(|_| !memory::is_overdrawn()).for_each(|item| array.push(item));
        Self::Array(Rc::new(array))
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => left.cmp(right),
            (Self::Text(left), Self::Text(right)) => str::cmp(left, right),
            (Self::Array(left), Self::Array(right)) => left.items.cmp(&right.items),
            (Self::Object(left), Self::Object(right)) => {
                let (left, right) = (left.sorted(), right.sorted());
                let keys = left.iter().map(|(key, _)| &***key).cmp(right.iter().map(|(key, _)| &***key));
                keys.then_with(|| left.iter().map(|(_, value)| value).cmp(right.iter().map(|(_, value)| value)))
            }
            _ => match self.as_number().zip(other.as_number()) {
                Some((left, right)) => left.partial_cmp(&right).unwrap_or_else(|| right.is_nan().cmp(&left.is_nan())),
                None => self.rank().cmp(&other.rank()),
            },
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.weight() == other.weight() && self.cmp(other).is_eq()
    }
}

impl Eq for Value {}
