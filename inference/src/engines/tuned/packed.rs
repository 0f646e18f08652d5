//! Finds a model's packed weights, also if they are made while it runs.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock, PoisonError};

use agentlib_core::decode::EngineError;
use agentlib_models::gguf::Gguf;
use agentlib_models::packed::{Layout, Packed};

use crate::engines::PackedPlaces;

pub(in crate::engines) struct PackedWeights {
    layout: Layout,
    folder: Option<PathBuf>,
    /// Each path, and the file that was there when it was last looked at.
    watched: Mutex<Vec<(PathBuf, Option<[i64; 3]>)>>,
    found: OnceLock<Packed>,
}

impl PackedWeights {
    pub(in crate::engines) fn new(gguf: &Gguf, places: &PackedPlaces, layout: Layout) -> Result<Self, EngineError> {
        // It has no other weights, and has come from a device of another kind.
        let is_needed = gguf.packed_layout().is_some_and(|own| own != layout);
        let is_wanted = is_needed || places.is_wanted && Packed::is_useful(gguf, layout);
        let folder = places.folder.clone();
        let watched = Packed::places(gguf, folder.as_deref()).filter(|_| is_wanted).map(|path| (path, None)).collect();
        let weights = Self { layout, folder, watched: Mutex::new(watched), found: OnceLock::new() };
        if is_needed && weights.get(gguf).is_none() {
            let made = match &weights.folder {
                Some(folder) => Packed::make(gguf, folder, layout, &|_, _| Ok(())),
                None => Packed::write(gguf, &Packed::beside(gguf.path()), layout, &|_, _| Ok(())),
            };
            made.map_err(|error| EngineError::Failed(format!("the model is packed for another CPU, and {error}")))?;
        }
        Ok(weights)
    }

    /// Cheap enough for each pass. Once they are changed or cut, there are none until the model is loaded again.
    pub(super) fn get(&self, gguf: &Gguf) -> Option<&Packed> {
        if self.found.get().is_none()
            && self.has_news()
            && let Some(packed) = Packed::find(gguf, self.folder.as_deref(), self.layout)
        {
            self.found.set(packed).ok();
        }
        self.found.get().filter(|packed| packed.file().verify().is_ok())
    }

    fn has_news(&self) -> bool {
        let mut has_news = false;
        for (path, seen) in &mut *self.watched.lock().unwrap_or_else(PoisonError::into_inner) {
            let now = path.metadata().ok().map(|file| [file.ino() as i64, file.ctime(), file.ctime_nsec()]);
            has_news |= std::mem::replace(seen, now) != now;
        }
        has_news
    }
}
