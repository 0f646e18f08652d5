//! The tuned forward pass, and the kernels under it.
//!
//! [`Kernels`] is the safe face of the kernels: it exists only for an instruction set that the CPU
//! has, and checks each size before the pointers take over.

#![expect(unsafe_code)]
#![expect(unsafe_op_in_unsafe_fn, reason = "a kernel is one unsafe operation after another, under one stated contract")]
#![expect(clippy::needless_range_loop, reason = "tiles are indexed by constants, so that they stay in registers")]

mod ahead;
mod attention;
mod buffer;
mod ceiling;
mod floats;
mod formats;
#[cfg(target_arch = "aarch64")]
mod i8mm;
mod input;
mod pass;
mod quantized;
mod rowwise;
mod sets;
mod simd;
mod team;
#[cfg(test)]
mod tests;

use agentlib_core::decode::EngineError;
use agentlib_models::gguf::TensorType;
pub(super) use attention::{BLOCK, HEAD_STEP, MAX_HEAD};
use attention::{SPAN, Span};
pub use ceiling::Ceiling;
use half::f16;
use input::InputBlock;
pub(super) use pass::{CacheView, MAX_BATCH, Passes};
pub(super) use rowwise::Pairing;
use sets::{SETS, Set};
pub(super) use team::Team;

use agentlib_models::gguf::dequantize;

/// The rows of a matrix that are multiplied at once.
const PANEL: usize = 32;

/// The types of weights that the kernels take, in the order of [`Set::multiply`].
pub(super) const TYPES: [TensorType; 15] = [
    TensorType::F32,
    TensorType::F16,
    TensorType::BF16,
    TensorType::Q8_0,
    TensorType::Q4_0,
    TensorType::Q5_0,
    TensorType::Q4_K,
    TensorType::Q5_K,
    TensorType::Q6_K,
    TensorType::Q4_1,
    TensorType::Q5_1,
    TensorType::Q2_K,
    TensorType::Q3_K,
    TensorType::IQ4_NL,
    TensorType::IQ4_XS,
];

/// The kernels of an instruction set that this CPU has.
#[derive(Clone, Copy)]
pub(super) struct Kernels(&'static Set);

/// [`PANEL`] rows of weights, times one row of input for each row of `output`.
struct Product<'a> {
    weights: &'a [u8],
    width: usize,
    /// The input for weights that are floats.
    floats: &'a [f32],
    /// The input for quantized ones.
    blocks: &'a [InputBlock],
    output: &'a mut [[f32; PANEL]],
    /// What will be read next.
    ahead: &'a [u8],
}

impl Kernels {
    /// The fastest, unless `AGENTLIB_KERNELS` names others.
    pub(super) fn choose() -> Result<Self, EngineError> {
        let wanted = std::env::var("AGENTLIB_KERNELS").unwrap_or_default();
        Self::available().find(|kernels| wanted.is_empty() || wanted == kernels.name()).ok_or_else(|| {
            let names: Vec<_> = Self::available().map(Self::name).collect();
            EngineError::Failed(format!("AGENTLIB_KERNELS is {wanted:?}, and this CPU has {}", names.join(", ")))
        })
    }

    /// The fastest first.
    fn available() -> impl Iterator<Item = Self> {
        SETS.iter().filter(|set| (set.detected)()).map(Self)
    }

    pub(super) fn name(self) -> &'static str {
        self.0.name
    }

    fn multiply(self, kind: TensorType, product: Product<'_>) {
        let index = TYPES.iter().position(|known| known.id == kind.id).expect("loading refuses other types");
        let (values, kind) = (product.output.len() * product.width, TYPES[index]);
        let input = if kind.block_values == 1 { product.floats.len() } else { product.blocks.len() * 32 };
        assert!(values > 0 && input == values && kind.size_of(&[product.width, PANEL]) == Some(product.weights.len()));
        assert!(kind.block_values > 1 || product.weights.as_ptr().addr().is_multiple_of(kind.block_bytes));
        // SAFETY: The CPU has the set, the kernel is this type's, and the sizes were just checked.
        unsafe { self.0.multiply[index][usize::from(product.output.len() > 1)](product) }
    }

    fn attend(self, span: Span<'_>) {
        assert!(span.head <= MAX_HEAD && span.head.is_multiple_of(HEAD_STEP));
        assert!((1..=self.0.queries).contains(&span.visible.len()) && span.visible.is_sorted());
        assert!(
            span.blocks.len() * BLOCK <= SPAN && span.blocks.iter().all(|block| block.len() == 2 * BLOCK * span.head)
        );
        // SAFETY: The CPU has the set, and the sizes were just checked. It slices what is visible.
        unsafe { (self.0.attend)(span) }
    }

    fn quantize(self, values: &[f32], blocks: &mut [InputBlock]) {
        // SAFETY: The CPU has the set, which is all that this needs.
        unsafe { (self.0.quantize)(values, blocks) }
    }

    fn normalize(self, values: &mut [f32], weights: &[f32], epsilon: f32) {
        // SAFETY: As for `quantize`.
        unsafe { (self.0.normalize)(values, weights, epsilon) }
    }

    fn gate(self, gates: &mut [[f32; PANEL]], values: &[[f32; PANEL]]) {
        // SAFETY: As for `quantize`.
        unsafe { (self.0.gate)(gates, values) }
    }

    fn rotate(self, head: &mut [f32], turns: &[f32], pairing: Pairing) {
        // SAFETY: As for `quantize`.
        unsafe { (self.0.rotate)(head, turns, pairing) }
    }

    fn narrow(self, values: &[f32], halves: &mut [f16]) {
        // SAFETY: As for `quantize`.
        unsafe { (self.0.narrow)(values, halves) }
    }
}
