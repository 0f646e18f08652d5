//! The encoder's pass on generated models.

use agentlib_pass::{Encoder, Kernels};

use super::*;
use crate::support::{assert_has, error_of};

fn embed(gguf: &Gguf, threads: usize, texts: &[&[Token]]) -> Result<Vec<f32>, EngineError> {
    let mut vectors = Vec::new();
    Encoder::new(gguf, Kernels::choose()?, threads)?.embed(texts, &|| false, &mut vectors).map(|()| vectors)
}

#[test]
fn a_vector_has_unit_length_and_is_the_same_bits_beside_any_other_texts() {
    for architecture in ["bert", "mpnet"] {
        let path = written(&small(architecture), Mix::All(TensorType::Q8_0));
        let (gguf, mut random) = (Gguf::open(&path).unwrap(), fastrand::Rng::with_seed(1));
        let lengths = [512, 1, 257, 128].into_iter().chain([2; 70]).chain((0..60).map(|_| random.usize(1..70)));
        let texts: Vec<_> = lengths.zip(0..).map(|(length, seed)| random_tokens(seed, length)).collect();
        let texts: Vec<_> = texts.iter().map(Vec::as_slice).collect();
        let together = embed(&gguf, 3, &texts).unwrap();
        assert_eq!(together.len(), texts.len() * 256);
        for (text, vector) in texts.iter().zip(together.chunks(256)) {
            assert!(embed(&gguf, 1, &[text]).unwrap() == vector, "{architecture}, {} tokens", text.len());
            assert!((vector.iter().map(|value| value * value).sum::<f32>() - 1.0).abs() < 1e-5);
        }
    }
}

#[test]
fn the_first_token_sees_the_last() {
    let settings = vec![("pooling_type", Metadata::U32(2))];
    let (path, mut text) = (written(&Synthetic { settings, ..small("bert") }, FLOATS), random_tokens(2, 300));
    let (gguf, before) = (Gguf::open(&path).unwrap(), text.clone());
    text[299] += 1;
    assert!(embed(&gguf, 1, &[&text]).unwrap() != embed(&gguf, 1, &[&before]).unwrap());
}

#[test]
fn what_does_not_fit_is_refused_and_neither_kind_of_model_passes_for_the_other() {
    let paths = ["bert", "llama"].map(|architecture| written(&small(architecture), FLOATS));
    let [encoder, decoder] = paths.each_ref().map(|path| Gguf::open(path).unwrap());
    for (text, cause) in [(&[][..], "of 0 tokens"), (&[1; 513], "of 513 tokens"), (&[501], "no token 501")] {
        assert_has(error_of(embed(&encoder, 1, &[&[1], text])), cause);
    }
    assert_has(error_of(embed(&decoder, 1, &[&[1]])), "no encoder");
    assert_has(error_of(load(EngineKind::Candle, &paths[0])), "cannot hold a chat");
}
