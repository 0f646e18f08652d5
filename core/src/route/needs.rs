use alloc::string::ToString;

use crate::provider::ModelRequest;
use crate::run::{Message, Part, Role};

/// About right for English and for JSON. A provider has the last word on what fits.
const BYTES_PER_TOKEN: usize = 4;
const TOKENS_PER_MESSAGE: usize = 5;

/// What a turn asks of a provider.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct Needs {
    /// The agent has tools.
    pub tools: bool,
    /// The user's last message has a picture.
    pub images: bool,
    /// The answer must match a schema.
    pub structured_output: bool,
    /// The run's data must stay on the device.
    pub local_only: bool,
    /// About how many tokens the instructions, the tools and the current request take.
    pub context_tokens: u32,
    /// How many of those are the tools'.
    pub tool_tokens: u32,
    /// How many tokens the turn is expected to produce.
    pub answer_tokens: f32,
}

impl Needs {
    /// Its cost does not grow with the conversation before the user's last message.
    #[doc(hidden)]
    pub fn of(request: &ModelRequest, local_only: bool, answer_tokens: f32) -> Self {
        let exchange = exchange(&request.messages);
        let tools = request.tools.iter();
        let tools =
            tools.map(|tool| tool.name.len() + tool.description.len() + tool.schema.arguments().to_string().len());
        let tools = tools.sum::<usize>();
        let start = (request.instructions.len() + tools) / BYTES_PER_TOKEN;
        Self {
            tools: !request.tools.is_empty(),
            images: exchange.iter().any(|message| message.images().next().is_some()),
            structured_output: request.output_schema.is_some(),
            local_only,
            context_tokens: tokens_of(exchange).saturating_add(start.try_into().unwrap_or(u32::MAX)),
            tool_tokens: (tools / BYTES_PER_TOKEN).try_into().unwrap_or(u32::MAX),
            answer_tokens: answer_tokens.min(request.max_tokens.map_or(f32::MAX, |most| most as f32)),
        }
    }
}

/// About how many tokens the text, calls and results of `messages` take.
pub fn tokens_of(messages: &[Message]) -> u32 {
    let bytes = |part: &Part| match part {
        Part::Text(text) => text.len(),
        Part::Call(call) => call.name.len() + call.arguments.to_string().len(),
        Part::Result(result) => result.output.len(),
        _ => 0,
    };
    let bytes: usize = messages.iter().flat_map(Message::parts).map(bytes).sum();
    (bytes / BYTES_PER_TOKEN + messages.len() * TOKENS_PER_MESSAGE).try_into().unwrap_or(u32::MAX)
}

/// The user's last message, and all that has followed it.
pub(super) fn exchange(messages: &[Message]) -> &[Message] {
    &messages[messages.iter().rposition(|message| message.role() == Role::User).unwrap_or(0)..]
}
