use alloc::string::String;
use alloc::vec::Vec;

use super::{Node, Stat};
use crate::BoxFuture;

/// Read-only files that are fetched over a network. Paths start with `/`, their own root, and an
/// error is a sentence for the model.
#[expect(missing_docs, reason = "the methods are those of `Files`")]
pub trait RemoteFiles: Send + Sync {
    fn stat<'a>(&'a self, path: &'a str) -> BoxFuture<'a, Result<Option<Stat>, String>>;
    fn read<'a>(&'a self, path: &'a str) -> BoxFuture<'a, Result<Option<Node>, String>>;
    fn list<'a>(&'a self, path: &'a str) -> BoxFuture<'a, Result<Vec<String>, String>>;
}
