//! The container format. No count in a file is trusted beyond the bytes that are really there.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use super::{TensorInfo, TensorType};

pub(super) const MAGIC: &[u8; 4] = b"GGUF";
pub(super) const DEFAULT_ALIGNMENT: usize = 32;
pub(super) const ALIGNMENT_KEY: &str = "general.alignment";
pub(super) const UINT8: u32 = 0;
pub(super) const INT8: u32 = 1;
pub(super) const UINT32: u32 = 4;
pub(super) const INT32: u32 = 5;
pub(super) const FLOAT32: u32 = 6;
pub(super) const BOOL: u32 = 7;
pub(super) const STRING: u32 = 8;
pub(super) const ARRAY: u32 = 9;

const MAX_ENTRIES: usize = 1 << 16;
const MAX_ARRAY_ITEMS: usize = 1 << 22;
const MAX_NAME_BYTES: usize = 1024;
const TOO_MANY: &str = "the file is damaged, or has over 65,536 tensors or keys, or an array of over 4,194,304 items";
const TRUNCATED: &str = "the file is truncated or damaged; download it again";

/// A metadata value. Strings and arrays stay in the mapping.
#[derive(Debug)]
pub(super) enum Stored {
    Integer(i128),
    Float(f64),
    Bool(bool),
    String(Range<usize>),
    Array { kind: u32, count: usize, range: Range<usize> },
}

pub(super) fn parse(bytes: &[u8]) -> Result<(BTreeMap<String, Stored>, Vec<TensorInfo>), String> {
    let mut cursor = Cursor::new(bytes);
    if cursor.bytes().ok() != Some(*MAGIC) {
        return Err("not a GGUF file".into());
    }
    let version = cursor.u32()?;
    if !(2..=3).contains(&version) {
        return Err(format!("GGUF version {version} is not supported; little-endian versions 2 and 3 are"));
    }
    let (tensor_count, key_count) = (cursor.items(MAX_ENTRIES)?, cursor.items(MAX_ENTRIES)?);

    let mut metadata = BTreeMap::new();
    for _ in 0..key_count {
        let (key, kind) = (cursor.name()?, cursor.u32()?);
        if metadata.insert(key.to_owned(), cursor.value(kind)?).is_some() {
            return Err(format!("the key {key:?} appears twice"));
        }
    }
    let mut tensors = (0..tensor_count).map(|_| cursor.tensor()).collect::<Result<Vec<_>, _>>()?;

    let alignment = match metadata.get(ALIGNMENT_KEY) {
        None => DEFAULT_ALIGNMENT,
        Some(&Stored::Integer(alignment @ 8..=0x10_0000)) if alignment.count_ones() == 1 => alignment as usize,
        Some(_) => return Err("general.alignment is not a power of two from 8 up".into()),
    };
    // Tensors follow one another, so none can overlap and none is misaligned.
    let start = cursor.position.next_multiple_of(alignment);
    let (mut offset, mut names) = (0, HashSet::new());
    for tensor in &mut tensors {
        if tensor.range.start != offset || !names.insert(tensor.name.clone()) {
            return Err(format!("the tensor {:?} is misplaced or appears twice", tensor.name));
        }
        let end = start.checked_add(tensor.range.end).filter(|end| *end <= bytes.len()).ok_or(TRUNCATED)?;
        offset = tensor.range.end.next_multiple_of(alignment);
        tensor.range = start + tensor.range.start..end;
    }
    Ok((metadata, tensors))
}

/// Each key of a file that has been parsed, with the bytes of its type and value.
pub(super) fn raw_metadata(bytes: &[u8], count: usize) -> impl Iterator<Item = (&str, &[u8])> {
    let mut cursor = Cursor { bytes, position: MAGIC.len() + 20 };
    (0..count).map_while(move |_| {
        let (key, start) = (cursor.name().ok()?, cursor.position);
        cursor.u32().and_then(|kind| cursor.value(kind)).ok()?;
        Some((key, &bytes[start..cursor.position]))
    })
}

pub(super) struct Cursor<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    pub(super) fn string(&mut self) -> Result<Range<usize>, &'static str> {
        let length = self.count(usize::MAX)?;
        self.skip(length)
    }

    fn name(&mut self) -> Result<&'a str, &'static str> {
        let name = str::from_utf8(&self.bytes[self.string()?]).ok();
        name.filter(|name| (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains('\0')).ok_or(TRUNCATED)
    }

    fn value(&mut self, kind: u32) -> Result<Stored, &'static str> {
        Ok(match kind {
            0 => Stored::Integer(u8::from_le_bytes(self.bytes()?).into()),
            1 => Stored::Integer(i8::from_le_bytes(self.bytes()?).into()),
            2 => Stored::Integer(u16::from_le_bytes(self.bytes()?).into()),
            3 => Stored::Integer(i16::from_le_bytes(self.bytes()?).into()),
            UINT32 => Stored::Integer(self.u32()?.into()),
            INT32 => Stored::Integer(i32::from_le_bytes(self.bytes()?).into()),
            FLOAT32 => Stored::Float(f32::from_le_bytes(self.bytes()?).into()),
            BOOL => Stored::Bool(self.bytes()? != [0]),
            STRING => Stored::String(self.string()?),
            ARRAY => {
                let (kind, count, start) = (self.u32()?, self.items(MAX_ARRAY_ITEMS)?, self.position);
                if kind == ARRAY {
                    return Err("arrays of arrays are not supported");
                }
                (0..count).try_for_each(|_| self.value(kind).map(drop))?;
                Stored::Array { kind, count, range: start..self.position }
            }
            10 => Stored::Integer(u64::from_le_bytes(self.bytes()?).into()),
            11 => Stored::Integer(i64::from_le_bytes(self.bytes()?).into()),
            12 => Stored::Float(f64::from_le_bytes(self.bytes()?)),
            _ => return Err(TRUNCATED),
        })
    }

    /// Its range is still relative to the start of the data.
    fn tensor(&mut self) -> Result<TensorInfo, String> {
        let name = self.name()?;
        let impossible = || format!("the tensor {name:?} has an impossible shape");
        let rank = Some(self.u32()?).filter(|rank| (1..=4).contains(rank)).ok_or_else(impossible)?;
        let shape = (0..rank).map(|_| self.count(i32::MAX as usize)).collect::<Result<Vec<_>, _>>()?;
        let id = self.u32()?;
        let kind =
            TensorType::from_id(id).ok_or_else(|| format!("the tensor {name:?} has the unsupported type {id}"))?;
        let size = kind.size_of(&shape).filter(|size| *size > 0).ok_or_else(impossible)?;
        let offset = self.count(usize::MAX)?;
        Ok(TensorInfo { name: name.into(), shape, kind, range: offset..offset.checked_add(size).ok_or(TRUNCATED)? })
    }

    fn items(&mut self, most: usize) -> Result<usize, &'static str> {
        Some(self.count(usize::MAX)?).filter(|count| *count <= most).ok_or(TOO_MANY)
    }

    fn count(&mut self, most: usize) -> Result<usize, &'static str> {
        usize::try_from(u64::from_le_bytes(self.bytes()?)).ok().filter(|count| *count <= most).ok_or(TRUNCATED)
    }

    fn u32(&mut self) -> Result<u32, &'static str> {
        self.bytes().map(u32::from_le_bytes)
    }

    fn bytes<const N: usize>(&mut self) -> Result<[u8; N], &'static str> {
        self.bytes[self.skip(N)?].try_into().map_err(|_| TRUNCATED)
    }

    fn skip(&mut self, length: usize) -> Result<Range<usize>, &'static str> {
        let start = self.position;
        self.position = start.checked_add(length).filter(|end| *end <= self.bytes.len()).ok_or(TRUNCATED)?;
        Ok(start..self.position)
    }
}
