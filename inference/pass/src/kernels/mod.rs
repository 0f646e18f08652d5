//! The kernels.
//!
//! [`Kernels`] is their safe face: it exists only for an instruction set that the CPU has, and checks each
//! size before the pointers take over.

pub(crate) mod ahead;
mod attention;
mod bytes;
mod delta;
mod floats;
mod formats;
mod hadamard;
#[cfg(target_arch = "aarch64")]
mod halves;
#[cfg(target_arch = "aarch64")]
mod i8mm;
mod input;
mod packed;
mod peak;
mod quantized;
mod rowwise;
mod sets;
#[cfg(test)]
mod tests;

use agentlib_core::decode::EngineError;
use agentlib_models::architectures::Pairing;
use agentlib_models::gguf::TensorType;
pub(crate) use agentlib_models::packed::PANEL;
use agentlib_models::packed::{GROUP, Layout};
pub use attention::BLOCK;
pub(crate) use attention::{HEAD_STEP, MAX_HEAD, MAX_QUERIES, Rows, SPAN, Span, Weights, merge};
pub(crate) use bytes::stored_width;
pub(crate) use delta::{Sweep, Update};
use half::f16;
pub(crate) use input::InputBlock;
pub(crate) use packed::PackedProduct;
pub(crate) use packed::input::{Input, Records};
pub(crate) use rowwise::Activation;
use sets::{SETS, Set};

/// The types of weights that the kernels take, in the order of [`Set::multiply`].
pub(crate) const TYPES: [TensorType; 15] = [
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
pub struct Kernels(&'static Set);

/// [`PANEL`] rows of weights, times one row of input for each row of `output`.
pub(crate) struct Product<'a> {
    pub(crate) weights: &'a [u8],
    pub(crate) width: usize,
    /// The input for weights that are floats.
    pub(crate) floats: &'a [f32],
    /// The input for quantized ones.
    pub(crate) blocks: &'a [InputBlock],
    pub(crate) output: &'a mut [[f32; PANEL]],
    /// What will be read next.
    pub(crate) ahead: &'a [u8],
}

impl Kernels {
    /// The fastest, unless `AGENTLIB_KERNELS` names others.
    pub fn choose() -> Result<Self, EngineError> {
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

    /// Such as `avx2`.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// That of the packed weights which they take.
    pub fn layout(self) -> Layout {
        self.0.packed.layout
    }

    /// Multiplies bytes in registers for so many rounds, and returns how many.
    pub(crate) fn peak(self, rounds: usize) -> usize {
        // SAFETY: The CPU has the set.
        unsafe { (self.0.peak)(rounds) }
    }

    pub(crate) fn multiply_packed(self, product: PackedProduct<'_>) {
        // SAFETY: The CPU has the set, and it checks the sizes.
        unsafe { self.0.packed.multiply(product) }
    }

    /// Makes a token's values the input of packed panels, in a batch of so many.
    ///
    /// # Safety
    ///
    /// `input` must be aligned for floats, have [`Records::bytes`], and no one else may use that token's part meanwhile.
    pub(crate) unsafe fn quantize_groups(
        self,
        values: &[f32],
        kind: Input,
        token: usize,
        batch: usize,
        input: *mut u8,
    ) {
        assert!(values.len().is_multiple_of(32) && token < batch);
        for (group, values) in values.chunks(GROUP).enumerate() {
            let (record, member) = Records::of(self.layout(), batch).place(token, group);
            (self.0.packed.quantize)(values, kind, input.add(record), member);
        }
    }

    /// The sum of each 32 values.
    pub(crate) fn sum_blocks(self, values: &[f32], sums: &mut [f32]) {
        // SAFETY: As for `quantize`.
        unsafe { (self.0.packed.sum_blocks)(values, sums) }
    }

    pub(crate) fn multiply(self, kind: TensorType, product: Product<'_>) {
        let index = TYPES.iter().position(|known| known.id == kind.id).expect("loading refuses other types");
        let (values, kind) = (product.output.len() * product.width, TYPES[index]);
        let input = if kind.block_values == 1 { product.floats.len() } else { product.blocks.len() * 32 };
        assert!(values > 0 && input == values && kind.size_of(&[product.width, PANEL]) == Some(product.weights.len()));
        assert!(kind.block_values > 1 || product.weights.as_ptr().addr().is_multiple_of(kind.block_bytes));
        // SAFETY: The CPU has the set, the kernel is this type's, and the sizes were just checked.
        unsafe { self.0.multiply[index][usize::from(product.output.len() > 1)](product) }
    }

    /// The most that [`attend`](Self::attend) takes at once.
    pub(crate) fn queries(self) -> usize {
        self.0.queries
    }

    pub(crate) fn attend(self, span: Span<'_>) {
        assert!(span.head <= MAX_HEAD && span.head.is_multiple_of(HEAD_STEP));
        assert!((1..=self.0.queries).contains(&span.visible.len()) && span.visible.is_sorted_by_key(|seen| seen.end));
        assert!(span.visible.iter().all(|seen| !seen.is_empty()));
        assert!(
            span.blocks.len() * BLOCK <= SPAN && span.blocks.iter().all(|block| block.len() == 2 * BLOCK * span.head)
        );
        // SAFETY: The CPU has the set, and the sizes were just checked. It slices what is visible.
        unsafe { (self.0.attend)(span) }
    }

    pub(crate) fn quantize(self, values: &[f32], blocks: &mut [InputBlock]) {
        // SAFETY: The CPU has the set, which is all that this needs.
        unsafe { (self.0.quantize)(values, blocks) }
    }

    pub(crate) fn normalize(self, values: &mut [f32], weights: &[f32], epsilon: f32) {
        // SAFETY: As for `quantize`.
        unsafe { (self.0.normalize)(values, weights, epsilon) }
    }

    /// The values are whole sixteens, as panels and heads are.
    pub(crate) fn activate(self, activation: Activation, values: &mut [f32]) {
        // SAFETY: As for `quantize`.
        unsafe { (self.0.activate)(activation, values) }
    }

    /// Gives the products with the key and with the query.
    pub(crate) fn sweep(self, sweep: Sweep<'_>) -> [[f32; PANEL]; 2] {
        assert!([sweep.last.key, sweep.key, sweep.query].iter().all(|values| values.len() == sweep.matrix.len()));
        // SAFETY: The CPU has the set, and the sizes were just checked.
        unsafe { (self.0.sweep)(sweep) }
    }

    pub(crate) fn rotate(self, head: &mut [f32], turns: &[f32], pairing: Pairing) {
        // SAFETY: As for `quantize`.
        unsafe { (self.0.rotate)(head, turns, pairing) }
    }

    /// Turns a head so that its values are of much the same size. Products of two such are what they were.
    pub(crate) fn spread(self, head: &mut [f32]) {
        assert!(head.len().is_multiple_of(HEAD_STEP));
        // SAFETY: The CPU has the set, and the size was just checked.
        unsafe { (self.0.spread)(head) }
    }

    /// Returns what the bytes must be multiplied by.
    pub(crate) fn shrink(self, head: &[f32], bytes: &mut [i8]) -> f16 {
        // SAFETY: As for `quantize`.
        unsafe { (self.0.shrink)(head, bytes) }
    }

    pub(crate) fn widen(self, stored: &[f16], halves: &mut [f16], ahead: &[f16]) {
        let head = halves.len() / (2 * BLOCK) / HEAD_STEP * HEAD_STEP;
        assert!(halves.len() == 2 * BLOCK * head && stored.len() == 2 * BLOCK * stored_width(head, true));
        // SAFETY: The CPU has the set, and the sizes were just checked.
        unsafe { (self.0.widen)(stored, halves, ahead) }
    }

    pub(crate) fn narrow(self, values: &[f32], halves: &mut [f16]) {
        // SAFETY: As for `quantize`.
        unsafe { (self.0.narrow)(values, halves) }
    }
}
