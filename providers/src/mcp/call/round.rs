//! A call that the server has put aside, and that goes on with a further request.

use std::collections::VecDeque;

use agentlib_core::run::Response;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::form;
use crate::mcp::message::take;

/// Its JSON is a stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Round {
    /// The server's own, which it gets back as it is.
    state: Option<String>,
    /// The questions that are yet to be answered. One without a key is a page to visit, and no answer
    /// to it is sent.
    open: VecDeque<(Option<String>, Value)>,
    responses: Map<String, Value>,
}

impl Round {
    /// Nothing, if the server wants more than the user's answers.
    pub(super) fn of_input(state: Option<String>, requests: Vec<(String, Value)>) -> Option<Self> {
        let question = |(key, mut request): (String, Value)| {
            (request["method"] == "elicitation/create").then(|| (Some(key), take(&mut request, "params")))
        };
        Some(Self { state, open: requests.into_iter().map(question).collect::<Option<_>>()?, ..Self::default() })
    }

    /// This same round is sent again after the visits.
    pub(super) fn after_visits(self, pages: Vec<Value>) -> Self {
        Self { open: pages.into_iter().map(|page| (None, page)).collect(), ..self }
    }

    pub(super) fn is_first(&self) -> bool {
        self.state.is_none() && self.responses.is_empty()
    }

    pub(super) fn question(&self) -> Option<&Value> {
        self.open.front().map(|(_, asked)| asked)
    }

    /// Takes the answer to that question, and says whether the call can go on.
    pub(super) fn answer(&mut self, response: Response) -> bool {
        let Some((Some(key), asked)) = self.open.pop_front() else { return response != Response::Declined };
        self.responses.insert(key, form::result(&asked, response));
        true
    }

    pub(super) fn request(&self, mut request: Value) -> Value {
        if let Some(state) = &self.state {
            request["requestState"] = state.as_str().into();
        }
        if !self.responses.is_empty() {
            request["inputResponses"] = self.responses.clone().into();
        }
        request
    }
}
