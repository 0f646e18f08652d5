//! Which type each tensor gets.

use super::Quant;
use super::weights::Weight;
use crate::architectures::tensors::*;
use crate::gguf::TensorType;

/// The types of one [`Quant`].
struct Recipe {
    plain: TensorType,
    /// The least for the output layer.
    output: TensorType,
    /// Where more bits go while the file has room, in the order of what they gained for each byte on Granite.
    upgrades: &'static [(Tensor, TensorType)],
    /// The file has room for this type in the output layer, and for the second in half of the values and down products.
    room: (TensorType, TensorType),
}

/// No larger than llama.cpp's file of this name.
const Q4_K_M: Recipe = Recipe {
    plain: TensorType::Q4_K,
    output: TensorType::Q4_K,
    upgrades: &[
        (VALUES, TensorType::Q5_K),
        (KEYS, TensorType::Q5_K),
        (DOWN, TensorType::Q5_K),
        (VALUES, TensorType::Q6_K),
        (UP, TensorType::Q5_K),
        (ATTENDED, TensorType::Q5_K),
        (GATE, TensorType::Q5_K),
        (KEYS, TensorType::Q6_K),
        (QUERIES, TensorType::Q5_K),
    ],
    room: (TensorType::Q6_K, TensorType::Q6_K),
};

const Q4_0: Recipe = Recipe {
    plain: TensorType::Q4_0,
    output: TensorType::Q6_K,
    upgrades: &[(VALUES, TensorType::Q8_0), (KEYS, TensorType::Q8_0), (DOWN, TensorType::Q5_0)],
    room: (TensorType::Q8_0, TensorType::Q4_0),
};

/// Gives each matrix that need not stay exact its type.
pub(super) fn choose(quant: Quant, weights: &mut [Weight]) {
    let all = |kind| Recipe { plain: kind, output: kind, upgrades: &[], room: (kind, kind) };
    let recipe = match quant {
        Quant::F16 => all(TensorType::F16),
        Quant::Q8_0 => all(TensorType::Q8_0),
        Quant::Q4KM => Q4_K_M,
        Quant::Q4_0 => Q4_0,
    };
    let output = if weights.iter().any(|weight| weight.is(&OUTPUT)) { OUTPUT } else { EMBEDDINGS };
    let mut matrices: Vec<_> = weights.iter_mut().filter(|weight| weight.kind != TensorType::F32).collect();
    let mut room = 0;
    for matrix in &mut matrices {
        let plain = size_as(recipe.plain, matrix);
        let (kind, allowed) = match matrix.is(&VALUES) || matrix.is(&DOWN) {
            true => (recipe.plain, plain.midpoint(size_as(recipe.room.1, matrix))),
            false if matrix.is(&output) => (recipe.output, size_as(recipe.room.0, matrix)),
            false => (recipe.plain, plain),
        };
        // From one column, such a matrix makes the vector that all later attention rests on.
        matrix.kind = fitting(if matrix.reads_massive { TensorType::Q8_0 } else { kind }, matrix);
        room += allowed;
    }
    let mut spare = room.saturating_sub(matrices.iter().map(|matrix| matrix.size()).sum());
    for (tensor, kind) in recipe.upgrades {
        for matrix in matrices.iter_mut().filter(|matrix| matrix.is(tensor)) {
            let cost = size_as(*kind, matrix).saturating_sub(matrix.size());
            if (1..=spare).contains(&cost) {
                (matrix.kind, spare) = (fitting(*kind, matrix), spare - cost);
            }
        }
    }
}

fn size_as(kind: TensorType, matrix: &Weight) -> u64 {
    fitting(kind, matrix).size_of(&matrix.shape).unwrap_or(0) as u64
}

/// `kind`, or what stands in for it where rows are not whole blocks.
fn fitting(kind: TensorType, matrix: &Weight) -> TensorType {
    let short = if [TensorType::Q4_K, TensorType::Q5_K].contains(&kind) { TensorType::Q5_0 } else { TensorType::Q8_0 };
    [kind, short].into_iter().find(|kind| matrix.shape[0].is_multiple_of(kind.block_values)).unwrap_or(TensorType::F16)
}
