//! Changes to a request that a server has turned down. Services that copy an API differ in what they take, and
//! say so only in their errors.

use std::collections::BTreeSet;

use agentlib_core::provider::ModelRequest;
use serde_json::Value;

use super::api::Api;
use super::offer::{Offer, Offered};
use super::{history, schema};

/// A request does without these if a model refuses them.
const OPTIONAL_FIELDS: [&str; 9] = [
    "temperature",
    "top_p",
    "tool_choice",
    "stream_options",
    "prompt_cache_key",
    "reasoning_effort",
    "seed",
    "random_seed",
    "cache_control",
];
/// Likewise, but a plain word may stand in any message, so these count only in quotes or as the named parameter.
const OPTIONAL_WORDS: [&str; 2] = ["include", "reasoning"];
const OTHER_NAMES: [(&str, &str); 3] =
    [("max_completion_tokens", "max_tokens"), ("max_tokens", "max_completion_tokens"), ("seed", "random_seed")];
const UNKNOWN: [&str; 8] =
    ["unsupported", "not supported", "unknown", "unrecognized", "extra", "not permitted", "not allowed", "unexpected"];
const ECHOES: [&str; 7] = [
    "bound to a different conversation",
    "signature",
    "encrypted content",
    "reasoning_content",
    "reasoning_details",
    "extra_content",
    "thinking",
];
const ANSWER_FIELDS: [&str; 8] = [
    "response_format",
    "text.format",
    "output_config",
    "json_schema",
    "response_schema",
    "response mime type",
    "output format",
    "structured output",
];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Concession {
    /// The address lacks its `/v1`.
    VersionInPath,
    Renamed(&'static str, &'static str),
    Without(&'static str),
    /// Claude before 4.6 thinks only within a budget.
    BudgetedThinking,
    /// DeepSeek and Kimi want reasoning in each turn, and Gemini a signature, though another model made it.
    FilledReasoning,
    FilledSignatures,
    /// The stored reasoning is not sent back.
    WithoutEchoes,
    /// The answer's schema goes into the instructions.
    DescribedAnswer,
    /// Each of these two names a tool.
    BareSchema(String),
    WithoutTool(String),
    /// And each of these a message.
    WithoutImages(String),
    WithoutText(String),
}

pub(super) type Concessions = BTreeSet<Concession>;

/// Why a server has turned a request down, in its words.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Complaint {
    pub(super) status: Option<u16>,
    /// The message and its codes, in lower case.
    pub(super) text: String,
    pub(super) parameter: String,
    /// It is about what the conversation holds, and not about the request's form.
    pub(super) is_about_content: bool,
}

impl Complaint {
    /// What may satisfy the server, the likeliest first.
    pub(super) fn remedies(&self, api: Api, request: &ModelRequest, offer: &Offer) -> Vec<Vec<Concession>> {
        let blames_image = self.status == Some(413) || self.says(&["image", "multimodal", "vision"]);
        let mut remedies = Vec::new();
        if !self.is_about_content {
            remedies.extend(self.of_fields(api).into_iter().map(|concession| vec![concession]));
            remedies.extend(self.of_tools(request, offer).into_iter().filter(|_| !blames_image));
        }
        if self.is_about_content || blames_image || self.is_bad_request() {
            remedies.extend(history::suspects(&request.messages, blames_image));
        }
        remedies
    }

    fn of_fields(&self, api: Api) -> Vec<Concession> {
        let (is_chat, is_unknown) = (api == Api::Chat, self.says(&UNKNOWN));
        let names = |word: &str| {
            self.parameter == word || ["'", "\"", "`"].iter().any(|it| self.says(&[&format!("{it}{word}{it}")]))
        };
        let blames = |field: &str| self.parameter == field || self.says(&[field]);
        let mut found: Vec<_> = [
            (matches!(self.status, Some(404 | 405)) && !self.says(&["model"]), Concession::VersionInPath),
            (self.says(&["adaptive"]), Concession::BudgetedThinking),
            (is_chat && !is_unknown && self.says(&["reasoning_content"]), Concession::FilledReasoning),
            (is_chat && !is_unknown && self.says(&["signature"]), Concession::FilledSignatures),
        ]
        .into_iter()
        .filter_map(|(applies, concession)| applies.then_some(concession))
        .collect();
        let renamed = OTHER_NAMES.into_iter().filter(|(field, _)| is_chat && is_unknown && blames(field));
        found.extend(renamed.map(|(field, other)| Concession::Renamed(field, other)));
        let optional = OPTIONAL_FIELDS.into_iter().filter(|field| blames(field));
        found.extend(optional.chain(OPTIONAL_WORDS.into_iter().filter(|word| names(word))).map(Concession::Without));
        found.extend((self.says(&ECHOES) || names("reasoning")).then_some(Concession::WithoutEchoes));
        found.extend(self.says(&["support thinking"]).then_some(Concession::Without("reasoning_effort")));
        found.extend(self.says(&ANSWER_FIELDS).then_some(Concession::DescribedAnswer));
        found
    }

    /// A tool is left out only if the server points at it, and takes no simpler schema either.
    fn of_tools(&self, request: &ModelRequest, offer: &Offer) -> Vec<Vec<Concession>> {
        if let Some(blamed) = self.blamed_tool(offer) {
            return vec![
                vec![Concession::BareSchema(blamed.tool.clone())],
                vec![Concession::WithoutTool(blamed.tool.clone())],
            ];
        }
        let odd = request.tools.iter().filter(|tool| schema::is_intricate(tool.schema.arguments()));
        let blames_schemas = self.says(&["schema", "parameters"]);
        let all = request.tools.iter().filter(|_| blames_schemas);
        let bare = |tool: &agentlib_core::tool::ToolSpec| Concession::BareSchema(tool.name.clone());
        if blames_schemas || self.is_bad_request() {
            vec![odd.map(bare).collect(), all.map(bare).collect()]
        } else {
            Vec::new()
        }
    }

    fn blamed_tool<'a>(&self, offer: &'a Offer) -> Option<&'a Offered> {
        let text = format!("{} {}", self.parameter, self.text);
        // Gemini has all its tools in the first of `tools`.
        let mut places = ["declarations[", "tools[", "tools."].into_iter().filter_map(|list| text.split_once(list));
        let index =
            places.find_map(|(_, rest)| rest.split(|it: char| !it.is_ascii_digit()).next()?.parse::<usize>().ok());
        let named =
            |tool: &&Offered| self.says(&["schema"]) && self.says(&[&format!("'{}'", tool.name.to_lowercase())]);
        offer.tools().iter().find(named).or_else(|| offer.tools().get(index?))
    }

    fn is_bad_request(&self) -> bool {
        matches!(self.status, None | Some(400 | 415 | 422))
    }

    fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.text.contains(phrase))
    }
}

/// Makes the concessions that are about a body's own fields.
pub(super) fn apply(concessions: &Concessions, body: &mut Value) {
    let Some(fields) = body.as_object_mut() else { return };
    for concession in concessions {
        match concession {
            Concession::Renamed(field, other) => {
                let value = fields.shift_remove(*field);
                fields.extend(value.map(|value| (other.to_string(), value)));
            }
            Concession::Without(field) => drop(fields.shift_remove(*field)),
            _ => {}
        }
    }
}
