//! The ways to name a model.

use std::path::{Path, PathBuf};

use crate::{CATALOGUE, CatalogueEntry, ModelsError, Quant};

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Spec {
    /// A GGUF file.
    File(PathBuf),
    /// A folder of safetensors.
    Folder(PathBuf),
    /// A repository, and perhaps one GGUF file in it.
    Hub { repository: String, file: Option<String> },
}

impl Spec {
    pub(crate) fn parse(spec: &str) -> Result<Self, ModelsError> {
        if let Some(entry) = CatalogueEntry::named(spec) {
            return Ok(Self::Hub { repository: entry.repository.into(), file: None });
        }
        if let Some(address) = spec.strip_prefix("hf:") {
            let shape = || ModelsError::BadSpec(format!("{spec:?} is not hf:OWNER/REPO or hf:OWNER/REPO/FILE.gguf"));
            return Self::on_hub(address.trim_end_matches('/')).ok_or_else(shape);
        }
        let path = Path::new(spec);
        if path.is_dir() {
            return Ok(Self::Folder(path.into()));
        }
        if path.exists() {
            return Ok(Self::File(path.into()));
        }
        let names: Vec<_> = CATALOGUE.iter().map(|entry| entry.name).collect();
        Err(ModelsError::BadSpec(format!(
            "no such model file or name: {spec:?}; give a GGUF file, a safetensors folder, hf:OWNER/REPO[/FILE] or one of {}",
            names.join(", ")
        )))
    }

    fn on_hub(address: &str) -> Option<Self> {
        let mut parts = address.splitn(3, '/');
        let (owner, name, file) = (parts.next()?, parts.next()?, parts.next());
        let plain = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let sound = stays_inside(address) && plain(owner) && plain(name) && file.is_none_or(is_gguf);
        sound.then(|| Self::Hub { repository: format!("{owner}/{name}"), file: file.map(String::from) })
    }
}

/// Whether a name from a hub or an index can be joined to a folder without leaving it.
pub(crate) fn stays_inside(path: &str) -> bool {
    path.split('/').all(|name| !name.is_empty() && !name.starts_with('.') && !name.contains(['\\', ':', '\0']))
}

pub(crate) fn is_gguf(name: &str) -> bool {
    name.to_ascii_lowercase().ends_with(".gguf")
}

/// The GGUF model among `names` that is at `quant`. With no `quant`, it is the one at Q8_0.
pub(crate) fn choose_gguf<'a>(names: impl Iterator<Item = &'a str>, quant: Option<Quant>) -> Option<&'a str> {
    let quant = quant.unwrap_or_default().to_string();
    let matches = |name: &&str| {
        let lower = name.to_ascii_lowercase();
        is_gguf(name)
            && !lower.contains("mmproj")
            && lower.split(['-', '.', '/']).any(|word| word.replace("fp", "f") == quant)
    };
    names.filter(matches).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hub_specs_cannot_leave_the_models_folder() {
        let file = Some("sub/m Q4.gguf".into());
        assert_eq!(Spec::parse("hf:a/b.c/sub/m Q4.gguf").unwrap(), Spec::Hub { repository: "a/b.c".into(), file });
        for bad in
            ["hf:", "hf:a", "hf:../b", "hf:a/..", "hf:a/b/../c.gguf", "hf:a/b?x", "hf:a/b//c.gguf", "hf:a/b/c.bin"]
        {
            assert!(matches!(Spec::parse(bad), Err(ModelsError::BadSpec(_))), "{bad}");
        }
    }

    #[test]
    fn a_quantization_is_matched_as_a_whole_word() {
        let names =
            ["m-BF16.gguf", "m-fp16.gguf", "m-Q4_0_4_4.gguf", "mmproj-Q8_0.gguf", "x.Q8_0.gguf", "a-q8_0.gguf.1.part"];
        assert_eq!(choose_gguf(names.into_iter(), None), Some("x.Q8_0.gguf"));
        assert_eq!(choose_gguf(names.into_iter(), Some(Quant::F16)), Some("m-fp16.gguf"));
        assert_eq!(choose_gguf(names.into_iter(), Some(Quant::Q4_0)), None);
    }
}
