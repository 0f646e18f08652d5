//! MPNet: BERT, whose scores of attention also get a learned bias by the distance between two tokens.

use super::*;

pub static TABLE: Table = Table {
    name: "mpnet",
    outer: &[EMBEDDINGS, POSITIONS, DISTANCE_BIASES, bert::FIRST_NORM, bert::FIRST_NORM_BIAS],
    source: Some(Source {
        classes: &["MPNetModel", "MPNetForMaskedLM", "mpnet"],
        settings: converted,
        root: "mpnet.",
        layers: "encoder.layer.",
        tower: None,
        origins: &[ORIGINS, bert::COMMON_ORIGINS],
        ignored: &["embeddings.position_ids", "pooler.dense.", "lm_head."],
    }),
    published: base,
    ..bert::TABLE
};

/// The rows of [`POSITIONS`] before that of the first token.
pub const UNUSED_POSITIONS: usize = 2;
/// Half are for the keys up to the query's own, and half for the later ones.
const BUCKETS: usize = 32;

pub const POSITIONS: Tensor =
    Tensor { shape: |model, _| Some(vec![model.width, UNUSED_POSITIONS + model.context]), ..bert::POSITIONS };
/// A row for each [`bucket`], with a value for each head. All layers share it.
pub const DISTANCE_BIASES: Tensor =
    Tensor::new("attn_rel_b.weight", |_, layer| Some(vec![layer.attention()?.heads, BUCKETS])).exact();

const ORIGINS: &[Origin] = &[
    Origin::new("encoder.relative_attention_bias.weight", DISTANCE_BIASES),
    Origin::new("attention.attn.q.weight", QUERIES),
    Origin::new("attention.attn.q.bias", QUERY_BIAS),
    Origin::new("attention.attn.k.weight", KEYS),
    Origin::new("attention.attn.k.bias", KEY_BIAS),
    Origin::new("attention.attn.v.weight", VALUES),
    Origin::new("attention.attn.v.bias", VALUE_BIAS),
    Origin::new("attention.attn.o.weight", ATTENDED),
    Origin::new("attention.attn.o.bias", ATTENDED_BIAS),
    Origin::new("attention.LayerNorm.weight", bert::ATTENDED_NORM),
    Origin::new("attention.LayerNorm.bias", bert::ATTENDED_NORM_BIAS),
];

/// For a key that comes `offset` tokens after the query. From a distance of 8 on, each doubling has two buckets.
pub fn bucket(offset: isize) -> usize {
    let distance = offset.unsigned_abs();
    let step = if distance < 8 { distance } else { 2 + distance.saturating_pow(2).ilog2() as usize };
    step.min(BUCKETS / 2 - 1) + if offset > 0 { BUCKETS / 2 } else { 0 }
}

fn converted(config: &Config) -> Result<Entries, String> {
    bert::settings_of(config, UNUSED_POSITIONS as u32, 1)
}

fn base() -> (Sizes, Entries) {
    (Sizes { layers: 12, width: 768, hidden: 3072, heads: 12, kv_heads: 12, head: 64, vocabulary: 30_527 }, Vec::new())
}

#[cfg(test)]
mod tests {
    use super::bucket;

    #[test]
    fn buckets_end_where_those_of_transformers_do() {
        let firsts: Vec<_> = (1..600).filter(|distance| bucket(-distance) != bucket(1 - distance)).collect();
        assert_eq!(firsts, [1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 23, 32, 46, 64, 91]);
        assert_eq!([0, 1, -600, 600, isize::MIN].map(bucket), [0, 17, 15, 31, 15]);
    }
}
