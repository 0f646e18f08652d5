//! What is compared, as the steps that a guest takes.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Phase {
    /// 512 tokens, with the logits of the last.
    Prefill,
    /// One token after 128.
    Decode,
    /// Four tokens after 128, each with its logits.
    Batch4,
    /// What the 2,048th token costs more than the one of `decode`.
    Attention,
    /// The passes from a request to its tool call.
    Call,
}

/// The steps up to a `stop`. A pass before `start` lets llama.cpp use its graph again, as it does in a long answer.
pub(crate) type Span = &'static str;

const PREFILL: Span = "depth=0 start pass=512,1 stop";
const DECODE: Span = "depth=127 pass=1,1 start pass=1,1 stop";
const BATCH4: Span = "depth=124 pass=4,4 start pass=4,4 stop";
const DEEP_DECODE: Span = "depth=2046 pass=1,1 start pass=1,1 stop";
/// Granite's passes for a request of `benches/suites/phone-tools.json`: the message with the forced start of the call,
/// the rest of the tool's name with the forced text up to a value, a draft of two tokens, and two single steps.
const CALL: Span = "depth=669 start pass=18,1,31 pass=9,1,140 pass=3,3 pass=1,1 pass=1,1 stop";

impl Phase {
    pub(crate) const ALL: [Self; 5] = [Self::Prefill, Self::Decode, Self::Batch4, Self::Attention, Self::Call];

    pub(crate) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// The spans whose weighted sum it is.
    pub(crate) fn terms(self) -> &'static [(Span, f64)] {
        match self {
            Self::Prefill => &[(PREFILL, 1.0)],
            Self::Decode => &[(DECODE, 1.0)],
            Self::Batch4 => &[(BATCH4, 1.0)],
            Self::Attention => &[(DEEP_DECODE, 1.0), (DECODE, -1.0)],
            Self::Call => &[(CALL, 1.0)],
        }
    }

    /// Whether it is short enough to follow each of its loads and stores.
    pub(crate) fn counts_bytes(self) -> bool {
        matches!(self, Self::Decode | Self::Batch4 | Self::Attention)
    }
}

/// Each span that these phases need, once.
pub(crate) fn spans_of(phases: &[Phase]) -> Vec<Span> {
    let mut spans: Vec<_> = phases.iter().flat_map(|phase| phase.terms()).map(|(span, _)| *span).collect();
    spans.sort_unstable();
    spans.dedup();
    spans
}
