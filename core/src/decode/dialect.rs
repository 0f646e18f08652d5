//! The ways in which models write calls and thinking.

/// Opens a call, in the generic dialect and Qwen's.
pub const CALL_OPEN: &str = "<tool_call>";
/// Closes it.
pub const CALL_CLOSE: &str = "</tool_call>";
/// Opens and closes a string in Gemma's calls, which have no escapes.
pub const GEMMA_QUOTE: &str = "<|\"|>";
/// Ends a value in an XML call, which has no escapes either.
pub const PARAMETER_CLOSE: &str = "\n</parameter>";

/// How a model writes calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// `<tool_call>{"name": "f", "arguments": {"a": "x"}}</tool_call>`, as Qwen2.5 and Qwen3 do.
    ToolCallJson,
    /// `<tool_call><function=f><parameter=a>x</parameter></function></tool_call>`, as Qwen3.5 does.
    Xml,
    /// `<|tool_call>call:f{a:<|"|>x<|"|>}<tool_call|>`, as Gemma 4 does.
    Gemma,
    /// `<|tool_call_start|>[f(a='x')]<|tool_call_end|>`, as LFM2.5 does.
    Python,
    /// `{"name": "f", "parameters": {"a": "x"}}` as the whole turn, as Llama 3.2 does.
    BareJson,
    /// Its template knows no tools, or not in a form that we parse. The prompt teaches it JSON in
    /// `<tool_call>` tags.
    Generic,
}

impl Dialect {
    /// Those that a template can have.
    pub const NATIVE: [Self; 5] = [Self::ToolCallJson, Self::Xml, Self::Gemma, Self::Python, Self::BareJson];

    /// What opens and closes a call. Both are empty for bare JSON.
    pub fn call_tags(self) -> [&'static str; 2] {
        match self {
            Self::ToolCallJson | Self::Xml | Self::Generic => [CALL_OPEN, CALL_CLOSE],
            Self::Gemma => ["<|tool_call>", "<tool_call|>"],
            Self::Python => ["<|tool_call_start|>", "<|tool_call_end|>"],
            Self::BareJson => ["", ""],
        }
    }

    /// What opens and closes a think block.
    pub fn think_tags(self) -> [&'static str; 2] {
        if self == Self::Gemma { ["<|channel>", "<channel|>"] } else { ["<think>", "</think>"] }
    }

    /// What follows the opening tag of a think block, and is no thought yet.
    pub fn think_label(self) -> &'static str {
        if self == Self::Gemma { "thought" } else { "" }
    }

    /// What ends a think block, with the white space that the family's template gives it.
    pub fn think_closing(self, just_opened: bool) -> &'static str {
        match self {
            Self::Gemma if just_opened => "<channel|>",
            Self::Gemma => "\n<channel|>",
            Self::Python => "</think>",
            _ => "\n</think>\n\n",
        }
    }

    /// All that the parser must see, even where it is a control token.
    pub fn markers(self) -> impl Iterator<Item = &'static str> {
        let quote = (self == Self::Gemma).then_some(GEMMA_QUOTE);
        self.call_tags().into_iter().chain(self.think_tags()).chain(quote).filter(|marker| !marker.is_empty())
    }

    /// Whether a turn has at most one call. A model that was not trained on tools would go on to
    /// make up the result, and Llama's template refuses a second call.
    pub fn ends_after_call(self) -> bool {
        matches!(self, Self::Generic | Self::BareJson)
    }
}
