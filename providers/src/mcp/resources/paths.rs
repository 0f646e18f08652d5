//! Where each resource lies among the files: `notes://work/plan.md` is `/notes/work/plan.md`.

use std::collections::BTreeMap;

use agentlib_core::digest::digest;
use percent_encoding::percent_decode_str;

use crate::mcp::start_of;

/// With the mount's own path and a hash, these stay within those of the Vfs.
const MAX_NAME_BYTES: usize = 200;
const MAX_PATH_BYTES: usize = 900;
const HASH_BYTES: usize = 8;

/// Gives each of the `uris` a path of its own.
pub(super) fn place<'a>(uris: impl Iterator<Item = &'a str>) -> BTreeMap<String, &'a str> {
    let mut wanted = BTreeMap::<String, Vec<&str>>::new();
    uris.for_each(|uri| wanted.entry(path_of(uri)).or_default().push(uri));
    let mut placed = BTreeMap::new();
    for (path, uris) in &wanted {
        // A resource with others below it is a file in their folder.
        let is_folder = below(&wanted, path).next().is_some();
        let path = if is_folder { format!("{path}/index") } else { path.clone() };
        let is_taken = is_folder && (wanted.contains_key(&path) || below(&wanted, &path).next().is_some());
        for uri in uris {
            // None keeps the plain name, which would otherwise pass from one to another.
            placed.insert(if uris.len() > 1 || is_taken { marked(&path, uri) } else { path.clone() }, *uri);
        }
    }
    placed
}

/// The paths below `folder`, from there on.
pub(super) fn below<'a, T>(paths: &'a BTreeMap<String, T>, folder: &str) -> impl Iterator<Item = &'a str> + use<'a, T> {
    let start = format!("{}/", folder.trim_end_matches('/'));
    paths.range(start.clone()..).map_while(move |(path, _)| path.strip_prefix(&start))
}

fn path_of(uri: &str) -> String {
    let (scheme, rest) = uri.split_once(':').unwrap_or(("", uri));
    let names = [scheme].into_iter().chain(rest.split('/')).filter(|name| !name.is_empty());
    let path: String = names.flat_map(|name| ["/".into(), name_of(name)]).collect();
    if (1..=MAX_PATH_BYTES).contains(&path.len()) {
        path
    } else {
        marked(&format!("/{}", start_of(path.trim_start_matches('/'), MAX_PATH_BYTES)), uri)
    }
}

fn name_of(segment: &str) -> String {
    let name = percent_decode_str(segment).decode_utf8().unwrap_or(segment.into());
    match name.replace(|letter: char| letter == '/' || letter.is_control(), "_") {
        name if name == "." || name == ".." => name.replace('.', "_"),
        name if name.len() > MAX_NAME_BYTES => marked(start_of(&name, MAX_NAME_BYTES), segment),
        name => name,
    }
}

fn marked(path: &str, whole: &str) -> String {
    format!("{path}~{}", &digest(whole)[..HASH_BYTES])
}
