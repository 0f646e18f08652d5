use agentlib_core::decode::Dialect;

/// How long a model may think in each turn. `true` is without limit, and `false` is not at all.
#[derive(Debug, Clone, Copy)]
pub struct Thinking {
    pub(crate) budget: usize,
}

impl From<bool> for Thinking {
    fn from(thinking: bool) -> Self {
        Self { budget: if thinking { usize::MAX } else { 0 } }
    }
}

/// What ends a think block, with the white space that the family's template gives it.
pub(crate) fn closing(dialect: Dialect, just_opened: bool) -> &'static str {
    match dialect {
        Dialect::Gemma if just_opened => "<channel|>",
        Dialect::Gemma => "\n<channel|>",
        Dialect::Python => "</think>",
        _ => "\n</think>\n\n",
    }
}
