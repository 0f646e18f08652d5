//! The ways to name a model.

use std::path::{Path, PathBuf};

use crate::{CatalogueEntry, ModelsError};

/// How a slash is written in a revision, whose folder has one name.
pub(crate) const ESCAPED_SLASH: &str = "%2F";

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Spec {
    /// A GGUF file.
    File(PathBuf),
    /// A folder of safetensors.
    Folder(PathBuf),
    Hub(Remote),
}

/// A repository, and perhaps one GGUF file in it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Remote {
    pub(crate) repository: String,
    /// Without it, that is the catalogue's commit, or for any other repository the main branch.
    pub(crate) revision: Option<String>,
    pub(crate) file: Option<String>,
}

impl Spec {
    /// A name of the catalogue stands for the entry's own file, unless `any_file` is set.
    pub(crate) fn parse(spec: &str, any_file: bool) -> Result<Self, ModelsError> {
        let escaped = spec.replacen("@refs/pr/", &format!("@refs{ESCAPED_SLASH}pr{ESCAPED_SLASH}"), 1);
        let (name, revision) = split_revision(&escaped);
        if let Some(entry) = CatalogueEntry::named(name).filter(|_| revision.is_none() || !Path::new(spec).exists()) {
            let remote = Remote::new(entry.repository, revision, entry.file.filter(|_| !any_file));
            return remote.map(Self::Hub).ok_or_else(|| ModelsError::BadSpec(format!("{spec:?} is not NAME@REVISION")));
        }
        if let Some(address) = escaped.strip_prefix("hf:") {
            let shape = || {
                ModelsError::BadSpec(format!(
                    "{spec:?} is not hf:OWNER/REPO or hf:OWNER/REPO/FILE.gguf, with or without @REVISION"
                ))
            };
            return Remote::parse(address.trim_end_matches('/')).map(Self::Hub).ok_or_else(shape);
        }
        let path = Path::new(spec);
        if path.is_dir() {
            return Ok(Self::Folder(path.into()));
        }
        if path.exists() {
            return Ok(Self::File(path.into()));
        }
        let names: Vec<_> = CatalogueEntry::all().map(|entry| entry.name).collect();
        Err(ModelsError::BadSpec(format!(
            "no such model file or name: {spec:?}; give a GGUF file, a safetensors folder, hf:OWNER/REPO[/FILE] or one of {}",
            names.join(", ")
        )))
    }
}

impl Remote {
    /// The revision follows the repository or the file.
    fn parse(address: &str) -> Option<Self> {
        let (address, last) = match address.rsplit_once('@') {
            Some((start, revision)) if is_gguf(start) && !is_gguf(revision) => (start, Some(revision)),
            _ => (address, None),
        };
        let mut parts = address.splitn(3, '/');
        let (owner, (name, revision), file) = (parts.next()?, split_revision(parts.next()?), parts.next());
        let sound = is_plain(owner) && is_plain(name) && file.is_none_or(|file| stays_inside(file) && is_gguf(file));
        Self::new(&format!("{owner}/{name}"), revision.or(last), file).filter(|_| sound && revision.and(last).is_none())
    }

    fn new(repository: &str, revision: Option<&str>, file: Option<&str>) -> Option<Self> {
        let pinned = CatalogueEntry::of_repository(repository).map(CatalogueEntry::commit);
        let revision = revision.filter(|revision| pinned.is_none_or(|commit| !commit.eq_ignore_ascii_case(revision)));
        revision.is_none_or(|revision| revision.split(ESCAPED_SLASH).all(is_plain)).then(|| Self {
            repository: repository.into(),
            revision: revision.map(String::from),
            file: file.map(String::from),
        })
    }

    /// Within the models folder. A named revision lies apart, so that it never passes for the pinned one.
    pub(crate) fn folder(&self) -> String {
        self.revision.iter().fold(self.repository.clone(), |repository, revision| format!("{repository}@{revision}"))
    }
}

fn split_revision(name: &str) -> (&str, Option<&str>) {
    name.split_once('@').map_or((name, None), |(name, revision)| (name, Some(revision)))
}

fn is_plain(name: &str) -> bool {
    stays_inside(name) && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// Whether a name from a hub or an index can be joined to a folder without leaving it.
pub(crate) fn stays_inside(path: &str) -> bool {
    path.split('/').all(|name| !name.is_empty() && !name.starts_with('.') && !name.contains(['\\', ':', '\0']))
}

pub(crate) fn is_gguf(name: &str) -> bool {
    name.to_ascii_lowercase().ends_with(".gguf")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn remote(spec: &str) -> Remote {
        let Ok(Spec::Hub(remote)) = Spec::parse(spec, false) else { panic!("{spec}") };
        remote
    }

    #[test]
    fn a_revision_has_a_folder_of_its_own_unless_it_is_the_pinned_one() {
        for spec in ["hf:a/b@v1/m@2.gguf", "hf:a/b/m@2.gguf@v1"] {
            assert_eq!((remote(spec).folder(), remote(spec).file), ("a/b@v1".into(), Some("m@2.gguf".into())));
        }
        assert_eq!(remote("hf:a/b/m@2.gguf").folder(), "a/b");
        assert_eq!(remote("qwen3-4b@main").folder(), "Qwen/Qwen3-4B-GGUF@main");
        assert_eq!(remote("hf:a/b@refs/pr/7/m.gguf").folder(), "a/b@refs%2Fpr%2F7");
        let commit = CatalogueEntry::named("qwen3-4b").unwrap().commit();
        assert_eq!(remote(&format!("qwen3-4b@{}", commit.to_uppercase())), remote("qwen3-4b"));
    }

    #[test]
    fn hub_specs_cannot_leave_the_models_folder() {
        let file = Some("sub/m Q4.gguf".into());
        assert_eq!(remote("hf:a/b.c/sub/m Q4.gguf"), Remote { repository: "a/b.c".into(), revision: None, file });
        for bad in [
            "hf:",
            "hf:a",
            "hf:../b",
            "hf:a/..",
            "hf:a/b/../c.gguf",
            "hf:a/b?x",
            "hf:a/b//c.gguf",
            "hf:a/b/c.bin",
            "hf:a/b@",
            "hf:a/b@..",
            "hf:a/b@x/y",
            "hf:a/b@x%2F..",
            "hf:a/b@x/c.gguf@y",
            "qwen3-4b@../x",
        ] {
            assert!(matches!(Spec::parse(bad, false), Err(ModelsError::BadSpec(_))), "{bad}");
        }
    }
}
