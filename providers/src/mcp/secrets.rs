//! Servers quote the tokens that they get, and what they say is stored.

use std::collections::VecDeque;
use std::sync::Mutex;

use serde_json::Value;

use super::{Settings, lock};

const REMEMBERED_TOKENS: usize = 32;
/// Anything shorter is a placeholder, and would be found in innocent words.
const LEAST_SECRET_BYTES: usize = 6;
/// The same for results, where a false find would change the user's data.
const LEAST_TOKEN_BYTES: usize = 16;

#[derive(Default)]
pub(super) struct Secrets(Mutex<VecDeque<String>>);

impl Secrets {
    pub(super) fn remember(&self, token: &str) {
        let mut tokens = lock(&self.0);
        tokens.retain(|known| known != token);
        tokens.push_front(token.into());
        tokens.truncate(REMEMBERED_TOKENS);
    }

    /// For all that a server says, before the run stores it.
    pub(super) fn scrub(&self, message: &mut Value) {
        let tokens = lock(&self.0);
        let long: Vec<_> = tokens.iter().map(String::as_str).filter(|token| token.len() >= LEAST_TOKEN_BYTES).collect();
        let mut values = Vec::from_iter((!long.is_empty()).then_some(message));
        while let Some(value) = values.pop() {
            match value {
                Value::String(text) => *text = without(long.iter().copied(), std::mem::take(text)),
                Value::Array(items) => values.extend(items),
                Value::Object(fields) => {
                    values.extend(fields.iter_mut().filter(|(key, _)| *key != "nextCursor").map(|(_, field)| field))
                }
                _ => {}
            }
        }
    }

    pub(super) fn without_tokens(&self, text: String) -> String {
        without(lock(&self.0).iter().map(String::as_str), text)
    }

    /// For an error, which also loses the values of the headers and of the address's query.
    pub(super) fn redacted(&self, Settings { url, headers, .. }: &Settings, text: String) -> String {
        let tokens = lock(&self.0);
        let in_headers = headers.iter().filter_map(|(_, value)| value.split(' ').next_back());
        let in_query = url.query().into_iter().flat_map(|query| query.split('&'));
        let in_query = in_query.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
        let secrets = tokens.iter().map(String::as_str).chain(in_headers).chain(in_query).chain(url.password());
        without(secrets, text)
    }
}

fn without<'a>(secrets: impl Iterator<Item = &'a str>, text: String) -> String {
    let secrets = secrets.filter(|secret| secret.len() >= LEAST_SECRET_BYTES);
    secrets.fold(text, |text, secret| if text.contains(secret) { text.replace(secret, "[secret]") } else { text })
}
