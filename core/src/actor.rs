use serde::{Deserialize, Serialize};

/// Who must act on an error. Its message says how.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Actor {
    /// The app's code or configuration. The message is for its developer.
    App,
    /// The person who uses the app, as by answering a question, sending less or updating the app.
    User,
    /// The model declined or failed. Other words or another model may do.
    Model,
    /// A server: a cloud, a model hub or the app's backend. Try later, or see to the account.
    Provider,
    /// The device: its storage, memory or network.
    Device,
}
