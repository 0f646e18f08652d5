//! A model's tensors as slices of its mapping. Opening the file has checked their shapes against its table.

use std::ops::Range;

use agentlib_core::decode::EngineError;
use agentlib_models::architectures::tensors::Tensor;
use agentlib_models::gguf::{Gguf, TensorInfo, TensorType, dequantize};
use agentlib_models::packed::{Form, Packed, RANKS};

use crate::kernels::{Kernels, PANEL, TYPES};

/// The tensors of one layer, or those of none.
#[derive(Clone, Copy)]
pub(crate) struct Weights<'a> {
    pub(crate) gguf: &'a Gguf,
    /// A file that has some of the matrices again, packed.
    pub(crate) packed: Option<&'a Gguf>,
    pub(crate) stack: &'static str,
    pub(crate) layer: Option<usize>,
}

#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a> {
    pub(crate) kind: TensorType,
    /// If it is packed. It can then be read only by whole panels.
    pub(crate) form: Option<Form>,
    pub(crate) rows: usize,
    pub(crate) width: usize,
    pub(crate) row_bytes: usize,
    bytes: &'a [u8],
}

/// A matrix, and what is added to its product.
#[derive(Clone, Copy)]
pub(crate) struct Linear<'a> {
    pub(crate) matrix: Matrix<'a>,
    pub(crate) bias: Option<&'a [f32]>,
}

impl<'a> Weights<'a> {
    pub(crate) fn has(&self, tensor: Tensor) -> bool {
        self.gguf.tensor(&tensor.name_in(self.stack, self.layer)).is_some()
    }

    pub(crate) fn matrix(&self, tensor: Tensor) -> Result<Matrix<'a>, String> {
        let info = self.info(tensor)?;
        if !TYPES.contains(&info.kind) && Form::of(info.kind).is_none() {
            return Err(format!("{} weights", info.kind.name));
        }
        let packed = self.packed.and_then(|packed| Matrix::named(packed, &info.name));
        Ok(packed.unwrap_or_else(|| Matrix::new(self.gguf, info)))
    }

    /// The output layer at four bits.
    pub(crate) fn ranks(&self) -> Option<Matrix<'a>> {
        Matrix::named(self.packed.unwrap_or(self.gguf), RANKS)
    }

    /// With the bias, if the file has one.
    pub(crate) fn linear(&self, matrix: Tensor, bias: Tensor) -> Result<Linear<'a>, String> {
        Ok(Linear { matrix: self.matrix(matrix)?, bias: self.optional(bias)? })
    }

    pub(crate) fn floats(&self, tensor: Tensor) -> Result<&'a [f32], String> {
        let info = self.info(tensor)?;
        let values = bytemuck::try_cast_slice(self.gguf.data(info)).ok().filter(|_| info.kind == TensorType::F32);
        values.ok_or_else(|| format!("the tensor {:?} as {}", info.name, info.kind.name))
    }

    pub(crate) fn optional(&self, tensor: Tensor) -> Result<Option<&'a [f32]>, String> {
        self.has(tensor).then(|| self.floats(tensor)).transpose()
    }

    fn info(&self, tensor: Tensor) -> Result<&'a TensorInfo, String> {
        let name = tensor.name_in(self.stack, self.layer);
        self.gguf.tensor(&name).ok_or_else(|| format!("no tensor {name:?}"))
    }
}

impl<'a> Matrix<'a> {
    fn new(file: &'a Gguf, info: &TensorInfo) -> Self {
        let (width, rows) = match info.shape[..] {
            // The kernel of a convolution.
            [across, down, channels, rows] => (across * down * channels, rows),
            _ => (info.shape[0], info.shape.get(1).copied().unwrap_or(1)),
        };
        let (bytes, form) = (file.data(info), Form::of(info.kind));
        let row_bytes = bytes.len() / if form.is_some() { rows.next_multiple_of(PANEL) } else { rows };
        Self { kind: info.kind, form, rows, width, row_bytes, bytes }
    }

    fn named(file: &'a Gguf, name: &str) -> Option<Self> {
        file.tensor(name).map(|info| Self::new(file, info))
    }

    /// `count` rows from `first` on, or as many as there are. A packed matrix is padded to whole panels.
    pub(crate) fn slice(&self, first: usize, count: usize) -> &'a [u8] {
        &self.bytes[first * self.row_bytes..((first + count) * self.row_bytes).min(self.bytes.len())]
    }

    /// One of the matrices of `rows` rows that lie one after another in this one.
    pub(crate) fn part(&self, index: usize, rows: usize) -> Self {
        Self { rows, bytes: self.slice(index * rows, rows), ..*self }
    }

    pub(crate) fn rows_from(&self, first: usize) -> Self {
        Self { rows: self.rows - first, bytes: self.slice(first, self.rows), ..*self }
    }

    /// Fills `values` with those `columns` of a row, which are whole blocks.
    pub(crate) fn look_up(&self, row: usize, columns: Range<usize>, values: &mut [f32]) {
        let [start, end] = [columns.start, columns.end].map(|at| at / self.kind.block_values * self.kind.block_bytes);
        dequantize(self.kind, &self.slice(row, 1)[start..end], values);
    }
}

impl<'a> From<Matrix<'a>> for Linear<'a> {
    fn from(matrix: Matrix<'a>) -> Self {
        Self { matrix, bias: None }
    }
}

/// The file of the packed weights, unless they or the model's own are for other kernels.
pub(crate) fn packed_for<'a>(
    gguf: &Gguf,
    packed: Option<&'a Packed>,
    kernels: Kernels,
) -> Result<Option<&'a Gguf>, EngineError> {
    if packed.map(Packed::layout).or(gguf.packed_layout()).is_some_and(|layout| layout != kernels.layout()) {
        return Err(EngineError::Failed("its weights are packed for another kind of CPU".into()));
    }
    Ok(packed.map(Packed::file))
}
