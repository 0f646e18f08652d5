//! A question that a running tool puts to the user.

use alloc::string::String;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Question, ToolCall};
use crate::tool::Schema;

/// The question, and where its call is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Inquiry {
    /// What to ask.
    pub text: String,
    /// The values that are asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub form: Option<Schema>,
    /// The page that the user is asked to visit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// What the tool needs to go on in another process, without doing anything twice.
    pub state: Value,
}

impl Inquiry {
    pub(super) fn question(&self, call: ToolCall) -> Question {
        Question { call, text: self.text.clone(), needs_user: true, form: self.form.clone(), url: self.url.clone() }
    }
}

/// What the user says to an [`Inquiry`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Response {
    /// Yes, with the values of the form if there is one.
    Accepted(Map<String, Value>),
    /// No.
    Declined,
}
