//! Puts calls together from their pieces, which servers number, name and repeat in many ways.

use std::collections::HashSet;

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::cloud::reply::{json_text, sole_object, solid};

/// Servers pass on whatever name a model has used.
const ARGUMENTS: [&str; 4] = ["arguments", "parameters", "args", "input"];

#[derive(Default)]
pub(super) struct Calls {
    all: Vec<Call>,
    offered: HashSet<String>,
}

#[derive(Default)]
pub(super) struct Call {
    index: Option<u64>,
    pub(super) id: String,
    pub(super) name: String,
    /// The pieces of its arguments, one after another.
    text: String,
    /// Where the last piece starts, if that repeats all that came before it, as each does with some servers.
    restated: Option<usize>,
    /// Nothing but its name tells it from the call before, and some servers end a call with its name.
    tentative: bool,
    /// Gemini's signature.
    pub(super) extra_content: Value,
}

impl Calls {
    pub(super) fn new(offered: HashSet<String>) -> Self {
        Self { all: Vec::new(), offered }
    }

    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    pub(super) fn take(&mut self, piece: &Value) {
        let function = piece.get("function").unwrap_or(piece);
        let (index, id, name) = (piece["index"].as_u64(), solid(&piece["id"]), solid(&function["name"]));
        let by_id = |call: &Call| id == Some(&call.id) && (index.is_none() || call.index == index);
        let by_index = |call: &Call| index.is_none() || call.index == index;
        let unfinished = |call: &Call| name.is_none() && id.is_none() && !call.is_whole();
        let known = self.all.iter().rposition(by_id).or_else(|| self.all.iter().rposition(by_index));
        let place = known.or_else(|| self.all.last().filter(|last| unfinished(last)).map(|_| self.all.len() - 1));
        let begins = place.map_or(Some(false), |place| self.begins_another(&self.all[place], id, name));
        self.all.extend(begins.map(|tentative| Call { index, tentative, ..Call::default() }));
        let place = place.filter(|_| begins.is_none()).unwrap_or(self.all.len() - 1);

        let call = &mut self.all[place];
        if call.id.is_empty() {
            call.id = id.unwrap_or_default().into();
        }
        call.name += name.filter(|name| *name != call.name).unwrap_or_default();
        let arguments = ARGUMENTS.iter().map(|key| &function[key]).find(|arguments| !arguments.is_null());
        call.extend(&arguments.map(json_text).unwrap_or_default());
        if !piece["extra_content"].is_null() {
            call.extra_content = piece["extra_content"].clone();
        }
    }

    /// Whether a piece in the place of `call` is of a further call, and if so whether only tentatively.
    fn begins_another(&self, call: &Call, id: Option<&str>, name: Option<&str>) -> Option<bool> {
        let name = name.filter(|_| !call.name.is_empty())?;
        let has_other_id = id.is_some_and(|id| !call.id.is_empty() && id != call.id);
        if name == call.name {
            return call.is_whole().then_some(!has_other_id);
        }
        let is_rest_of_name = call.text.is_empty() && !has_other_id && !self.offered.contains(&call.name);
        (!is_rest_of_name).then_some(false)
    }

    pub(super) fn finish(&mut self) -> Vec<Call> {
        let mut calls = std::mem::take(&mut self.all);
        // Some servers fill in every field of every event.
        calls.retain(|call| !call.name.is_empty() || !call.text.is_empty());
        calls.iter_mut().for_each(Call::tidy);
        calls.dedup_by(|call, before| {
            let is_same = call.tentative && (call.text.is_empty() || call.text == before.text || before.text == "{}");
            if is_same && !call.text.is_empty() {
                before.text = std::mem::take(&mut call.text);
            }
            is_same
        });
        calls
    }
}

impl Call {
    pub(super) fn arguments(&self) -> &str {
        &self.text
    }

    pub(super) fn is_whole(&self) -> bool {
        self.text.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(&self.text).is_ok()
    }

    fn extend(&mut self, piece: &str) {
        if !piece.is_empty() {
            let so_far = &self.text[self.restated.unwrap_or(0)..];
            self.restated = (!so_far.is_empty() && piece.starts_with(so_far)).then_some(self.text.len());
            self.text += piece;
        }
    }

    /// Leaves the one object that the pieces can mean. If there is none, the text stays and the call does not run.
    fn tidy(&mut self) {
        if let Some(arguments) = sole_object(&self.text).or_else(|| sole_object(&self.text[self.restated?..])) {
            self.text = arguments.to_string();
        }
    }
}
