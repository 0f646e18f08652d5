//! The keys or the values of one layer, which leave the graph as `present` and come back as `past_key_values`.

use std::fmt::Debug;

use half::f16;
use ort::value::{DynValue, Outlet, PrimitiveTensorElementType, Tensor, TensorElementType};

use super::Failure;

/// Far above any model's, and it keeps sizes from overflowing.
const MAX_DIMENSION: i64 = 1 << 16;

pub(super) struct Past {
    pub(super) input: String,
    pub(super) output: String,
    heads: usize,
    head: usize,
    is_half: bool,
    /// Of the shape batch, heads, tokens, head. It is absent while there are no tokens.
    pub(super) value: Option<DynValue>,
}

impl Past {
    /// If `input` is a part of the cache.
    pub(super) fn of(input: &Outlet) -> Option<Result<Self, Failure>> {
        let (name, kind) = (input.name(), input.dtype());
        let output = format!("present.{}", name.strip_prefix("past_key_values.")?);
        Some(match (kind.tensor_shape().map(|shape| &shape[..]), kind.tensor_type()) {
            (
                Some(&[_, heads @ 1..MAX_DIMENSION, -1, head @ 1..MAX_DIMENSION]),
                Some(element @ (TensorElementType::Float32 | TensorElementType::Float16)),
            ) => Ok(Self {
                input: name.into(),
                output,
                heads: heads as usize,
                head: head as usize,
                is_half: element == TensorElementType::Float16,
                value: None,
            }),
            _ => Err(format!("{name} must be floats with fixed heads and any number of tokens, and is {kind}").into()),
        })
    }

    /// Takes out the first `tokens`. It copies only after a rewind.
    pub(super) fn take(&mut self, tokens: usize) -> Result<DynValue, Failure> {
        let whole = [1, self.heads, tokens, self.head].map(|size| size as i64);
        match self.value.take() {
            Some(value) if value.dtype().tensor_shape().is_some_and(|shape| shape[..] == whole) => Ok(value),
            value if self.is_half => self.cut::<f16>(value, tokens),
            value => self.cut::<f32>(value, tokens),
        }
    }

    fn cut<T>(&self, value: Option<DynValue>, tokens: usize) -> Result<DynValue, Failure>
    where
        T: PrimitiveTensorElementType + Clone + Debug + 'static,
    {
        let mut kept = Vec::<T>::new();
        if let Some(value) = value.filter(|_| tokens > 0) {
            let (_, all) = value.try_extract_tensor::<T>()?;
            for head in all.chunks_exact((all.len() / self.heads).max(1)) {
                kept.extend_from_slice(head.get(..tokens * self.head).ok_or("the graph drops tokens from its cache")?);
            }
        }
        Ok(Tensor::from_array(([1, self.heads, tokens, self.head], kept))?.into_dyn())
    }
}
