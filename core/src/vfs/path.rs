use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::{VfsError, WORKSPACE};

const MAX_PATH_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 255;

/// The absolute form of `path`, with no `.`, `..` or doubled slash. `..` stops at the root.
pub fn normalize(path: &str) -> Result<String, VfsError> {
    if path.is_empty() || path.contains('\0') {
        return Err(VfsError::BadPath("a path cannot be empty or hold a NUL".into()));
    }
    if path.len() > MAX_PATH_BYTES || path.split('/').any(|name| name.len() > MAX_NAME_BYTES) {
        return Err(VfsError::BadPath(format!(
            "a path is at most {MAX_PATH_BYTES} bytes long, and a name {MAX_NAME_BYTES}"
        )));
    }
    let start = if path.starts_with('/') { "" } else { WORKSPACE };
    let mut names = Vec::new();
    for name in start.split('/').chain(path.split('/')) {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    Ok(format!("/{}", names.join("/")))
}

/// The folders above `path`, outermost first, without the root.
pub(super) fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').skip(1).map(|(end, _)| &path[..end])
}

/// What every path inside `folder` starts with.
pub(super) fn inside(folder: &str) -> String {
    format!("{}/", folder.trim_end_matches('/'))
}

/// The name of `path`, if it lies directly under `prefix`, which comes from [`inside`].
pub(super) fn child_name<'a>(path: &'a str, prefix: &str) -> Option<&'a str> {
    path.strip_prefix(prefix).filter(|name| !name.is_empty() && !name.contains('/'))
}
