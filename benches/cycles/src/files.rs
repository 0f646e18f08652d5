//! The model files that are priced.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use agentlib_models::Models;
use agentlib_models::gguf::{Gguf, TensorType};
use agentlib_models::packed::{Layout, Packed};
use agentlib_models::synthetic::{Mix, Synthetic};

use crate::Result;
use crate::cut::{Part, cut};
use crate::tools::{cache_folder, hash, made_by};

const GRANITE: &str = "granite-4.0-350m";
pub(crate) const DEFAULTS: [&str; 3] = ["granite", "q4_0", "q4_k_m"];

pub(crate) struct ModelFile {
    pub(crate) name: String,
    pub(crate) gguf: Gguf,
    /// Whether it is traced as it is, and not cut down.
    pub(crate) is_whole: bool,
    folder: tempfile::TempDir,
    parts: OnceLock<std::result::Result<Vec<Part>, String>>,
}

impl ModelFile {
    /// A path, or one of [`DEFAULTS`].
    pub(crate) fn named(name: &str, is_whole: bool) -> Result<Self> {
        let path = match name {
            "granite" => match Models::in_default_folder()?.path(GRANITE)? {
                Some(path) => path,
                None => made_by("x", &["models", "pull", GRANITE])?,
            },
            "q4_0" => kept("0.6b-q4_0", &Synthetic::qwen3_600m(), Mix::Q4_0)?,
            "q4_k_m" => kept("0.6b-q4_k_m", &Synthetic::qwen3_600m(), Mix::Q4KM)?,
            path => path.into(),
        };
        Self::open(&path, is_whole)
    }

    /// Models of a few megabytes, which are quick to trace whole and fit a core's caches. They have each packed size.
    pub(crate) fn small_ones() -> Result<Vec<Self>> {
        let (layers, width, hidden, heads, kv_heads, head, vocabulary) = (2, 512, 768, 8, 4, 64, 1024);
        let model = Synthetic { layers, width, hidden, heads, kv_heads, head, vocabulary, ..Synthetic::qwen3_600m() };
        let mixes = [
            ("q8_0", Mix::All(TensorType::Q8_0)),
            ("q4_0", Mix::Q4_0),
            ("q4_k_m", Mix::Q4KM),
            ("q5_k", Mix::All(TensorType::Q5_K)),
        ];
        mixes.into_iter().map(|(name, mix)| Self::open(&kept(&format!("small-{name}"), &model, mix)?, true)).collect()
    }

    fn open(path: &Path, is_whole: bool) -> Result<Self> {
        let name = path.file_stem().unwrap_or_default().display().to_string();
        Ok(Self { name, gguf: Gguf::open(path)?, is_whole, folder: tempfile::tempdir()?, parts: OnceLock::new() })
    }

    /// Packs one of the parts where our guest looks for it.
    pub(crate) fn pack(part: &Path, layout: Layout) -> Result {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let (_turn, gguf, path) = (ONE_AT_A_TIME.lock(), Gguf::open(part)?, part.with_added_extension(layout.name()));
        if Packed::is_useful(&gguf, layout) && !path.exists() {
            Packed::write(&gguf, &path, layout, &|_, _| Ok(()))?;
        }
        Ok(())
    }

    /// The files whose traces add up to this one's.
    pub(crate) fn parts(&self) -> Result<&[Part]> {
        let make = || -> Result<_> {
            let parts = if self.is_whole { None } else { cut(&self.gguf, self.folder.path())? };
            if parts.is_none() && !self.is_whole {
                eprintln!("{} cannot be cut into layers, so it is traced whole, which is slow", self.name);
            }
            // A link, so that nothing is packed beside the user's file.
            let whole = self.folder.path().join("whole.gguf");
            std::os::unix::fs::symlink(self.gguf.path().canonicalize()?, &whole)?;
            Ok(parts.unwrap_or_else(|| vec![(whole, 1.0)]))
        };
        Ok(self.parts.get_or_init(|| make().map_err(|error| error.to_string())).as_deref().map_err(String::clone)?)
    }
}

/// A model of random weights. The file is kept, since results are cached by its fingerprint.
fn kept(name: &str, model: &Synthetic, mix: Mix) -> Result<PathBuf> {
    let folder = cache_folder()?.join(format!("{:016x}", hash(format!("{model:?} {mix:?}"))));
    let path = folder.join(format!("{name}.gguf"));
    if !path.exists() {
        std::fs::create_dir_all(&folder)?;
        let partial = tempfile::NamedTempFile::new_in(&folder)?;
        model.write(mix, partial.path())?;
        partial.persist(&path)?;
    }
    Ok(path)
}
