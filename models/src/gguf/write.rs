use std::io::{self, Write};

use super::TensorType;
use super::parse::{ALIGNMENT_KEY, ARRAY, BOOL, DEFAULT_ALIGNMENT, FLOAT32, INT32, MAGIC, STRING, UINT8, UINT32};

/// A metadata value to write.
#[derive(Debug, Clone, PartialEq)]
#[expect(missing_docs, reason = "the variants are the format's types")]
pub enum Metadata {
    U32(u32),
    F32(f32),
    Bool(bool),
    String(String),
    Strings(Vec<String>),
    Bools(Vec<bool>),
    Bytes(Vec<u8>),
    I32s(Vec<i32>),
    F32s(Vec<f32>),
    /// A type and its value, as another file has them.
    Raw(Vec<u8>),
}

/// Writes a GGUF file in one pass: the header, and then each tensor's bytes in turn.
#[derive(Debug)]
pub struct GgufWriter<W> {
    output: W,
    written: usize,
    alignment: usize,
}

impl<W: Write> GgufWriter<W> {
    /// Writes the header. Each tensor is a name, a shape with the length of a row first, and a type.
    pub fn new(
        output: W,
        metadata: &[(String, Metadata)],
        tensors: &[(&str, &[usize], TensorType)],
    ) -> io::Result<Self> {
        Self::aligned(output, metadata, tensors, DEFAULT_ALIGNMENT)
    }

    /// The same with another alignment, which takes the place of any in `metadata`.
    pub(crate) fn aligned(
        output: W,
        metadata: &[(String, Metadata)],
        tensors: &[(&str, &[usize], TensorType)],
        alignment: usize,
    ) -> io::Result<Self> {
        let own = (alignment != DEFAULT_ALIGNMENT).then(|| (ALIGNMENT_KEY.into(), Metadata::U32(alignment as u32)));
        let metadata: Vec<_> =
            metadata.iter().filter(|(key, _)| own.is_none() || key != ALIGNMENT_KEY).chain(&own).collect();
        let mut writer = Self { output, written: 0, alignment };
        writer.write(MAGIC)?;
        writer.u32(3)?;
        writer.count(tensors.len())?;
        writer.count(metadata.len())?;
        for (key, value) in metadata {
            writer.string(key)?;
            writer.value(value)?;
        }
        let mut offset = 0;
        for (name, shape, kind) in tensors {
            writer.string(name)?;
            writer.u32(shape.len() as u32)?;
            shape.iter().try_for_each(|dimension| writer.count(*dimension))?;
            writer.u32(kind.id)?;
            writer.count(offset)?;
            let size = kind
                .size_of(shape)
                .ok_or_else(|| io::Error::other(format!("{name} cannot be stored as {}", kind.name)))?;
            offset += size.next_multiple_of(alignment);
        }
        writer.end_tensor()?;
        Ok(writer)
    }

    /// Writes more of the current tensor.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.written += bytes.len();
        self.output.write_all(bytes)
    }

    /// Moves on to the next tensor.
    pub fn end_tensor(&mut self) -> io::Result<()> {
        self.write(&vec![0; self.written.next_multiple_of(self.alignment) - self.written])
    }

    /// Flushes the output.
    pub fn finish(mut self) -> io::Result<()> {
        self.output.flush()
    }

    fn value(&mut self, value: &Metadata) -> io::Result<()> {
        match value {
            Metadata::U32(number) => self.u32(UINT32).and_then(|()| self.u32(*number)),
            Metadata::F32(number) => self.u32(FLOAT32).and_then(|()| self.u32(number.to_bits())),
            Metadata::Bool(flag) => self.u32(BOOL).and_then(|()| self.write(&[u8::from(*flag)])),
            Metadata::String(text) => self.u32(STRING).and_then(|()| self.string(text)),
            Metadata::Strings(items) => self.array(STRING, items, |writer, text| writer.string(text)),
            Metadata::Bools(items) => self.array(BOOL, items, |writer, flag| writer.write(&[u8::from(*flag)])),
            Metadata::Bytes(items) => self.array(UINT8, items, |writer, byte| writer.write(&[*byte])),
            Metadata::I32s(items) => self.array(INT32, items, |writer, number| writer.u32(number.cast_unsigned())),
            Metadata::F32s(items) => self.array(FLOAT32, items, |writer, number| writer.u32(number.to_bits())),
            Metadata::Raw(bytes) => self.write(bytes),
        }
    }

    fn array<T>(&mut self, kind: u32, items: &[T], write: impl Fn(&mut Self, &T) -> io::Result<()>) -> io::Result<()> {
        self.u32(ARRAY)?;
        self.u32(kind)?;
        self.count(items.len())?;
        items.iter().try_for_each(|item| write(self, item))
    }

    fn string(&mut self, text: &str) -> io::Result<()> {
        self.count(text.len())?;
        self.write(text.as_bytes())
    }

    fn count(&mut self, count: usize) -> io::Result<()> {
        self.write(&(count as u64).to_le_bytes())
    }

    fn u32(&mut self, number: u32) -> io::Result<()> {
        self.write(&number.to_le_bytes())
    }
}
