//! The model to use when none is named.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use agentlib_core::digest::digest;
use serde::{Deserialize, Serialize};

use crate::catalogue::{GRANITE, STARTER};
use crate::{CATALOGUE, CatalogueEntry, Models, ModelsError, Progress};

/// In the models folder. No hub's owner has a name that starts with a dot.
const SETBACKS: &str = ".setbacks";
/// How long the hub is not asked again after it has refused a model, and after any other failure.
const AFTER_A_REFUSAL: Duration = Duration::from_secs(7 * 24 * 3600);
const AFTER_A_FAILURE: Duration = Duration::from_secs(600);

/// What [`Models::choose`] has settled on.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Choice {
    /// The model.
    pub entry: &'static CatalogueEntry,
    /// Its file.
    pub path: PathBuf,
    /// The better models that could not be had, each with the reason.
    pub missed: Vec<(&'static CatalogueEntry, String)>,
}

/// A pull that has failed.
#[derive(Serialize, Deserialize)]
struct Setback {
    reason: String,
    is_refusal: bool,
    /// A smaller model may fare better.
    is_particular: bool,
}

impl Models {
    /// Fetches the best model for a device with `memory` bytes in all, or else the next best. The starter
    /// model, which was not trained on tools, is the last resort.
    ///
    /// A default that suits the device and is on it already is taken with no request. If none can be
    /// fetched, as on a metered network, any other model of the catalogue that is there will do. A refusal is
    /// remembered for a week, and any other failure for ten minutes. [`pull`](Self::pull) always asks.
    pub async fn choose(&self, memory: Option<u64>) -> Result<Choice, ModelsError> {
        let mut missed = Vec::new();
        if let Some((entry, _)) = self.first_installed(CatalogueEntry::suiting(memory))? {
            // Its packing may be unfinished.
            return Ok(Choice { entry, path: self.pull_entry(entry).await?, missed });
        }
        // The catalogue starts with the starter model, and ends with the largest.
        let others = CATALOGUE.iter().rev().filter(|entry| entry.fits(memory) || entry.name == STARTER.name);
        let at_hand = self.first_installed(others)?;
        let mut is_hub_down = false;
        for entry in CatalogueEntry::suiting(memory) {
            // The smallest gets its try all the same, since it is what stands between the user and a far weaker one.
            if is_hub_down && entry.name != GRANITE.name {
                continue;
            }
            let setback = match self.recall(entry).filter(|setback| setback.is_refusal || at_hand.is_some()) {
                Some(setback) => setback,
                None => match self.pull_entry(entry).await {
                    Ok(path) => return Ok(Choice { entry, path, missed }),
                    Err(ModelsError::Cancelled) => return Err(ModelsError::Cancelled),
                    Err(error) => match self.remember(entry, &error) {
                        setback if setback.is_particular || at_hand.is_some() || entry.name != GRANITE.name => setback,
                        _ => return Err(error),
                    },
                },
            };
            is_hub_down = !setback.is_particular;
            missed.push((entry, setback.reason));
        }
        let (entry, path) = match at_hand {
            Some(found) => found,
            None => (&STARTER, self.pull_entry(&STARTER).await?),
        };
        Ok(Choice { entry, path, missed })
    }

    fn first_installed(
        &self,
        mut entries: impl Iterator<Item = &'static CatalogueEntry>,
    ) -> Result<Option<(&'static CatalogueEntry, PathBuf)>, ModelsError> {
        entries.find_map(|entry| self.path(entry.name).map(|path| Some((entry, path?))).transpose()).transpose()
    }

    async fn pull_entry(&self, entry: &'static CatalogueEntry) -> Result<PathBuf, ModelsError> {
        let mut models = self.clone();
        if let Some(report) = self.reporter.clone() {
            models.reporter = Some(Arc::new(move |progress| report(Progress { chosen: Some(entry.name), ..progress })));
        }
        models.pull(entry.name).await
    }

    fn recall(&self, entry: &CatalogueEntry) -> Option<Setback> {
        let path = self.setback_path(entry)?;
        let setback: Setback = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
        let age = SystemTime::now().duration_since(path.metadata().ok()?.modified().ok()?).ok()?;
        (age < if setback.is_refusal { AFTER_A_REFUSAL } else { AFTER_A_FAILURE }).then_some(setback)
    }

    /// A file that cannot be written only costs another request.
    fn remember(&self, entry: &CatalogueEntry, error: &ModelsError) -> Setback {
        let is_refusal = matches!(error, ModelsError::Refused(_));
        let is_particular = is_refusal || matches!(error, ModelsError::NoSpace { .. });
        let setback = Setback { reason: error.to_string(), is_refusal, is_particular };
        // The network can change at any moment, and asking again costs nothing.
        if let Some(path) = self.setback_path(entry).filter(|_| !matches!(error, ModelsError::Metered(_))) {
            let folder = fs::create_dir_all(self.folder().join(SETBACKS));
            folder.and_then(|()| fs::write(path, serde_json::to_vec(&setback)?)).ok();
        }
        setback
    }

    /// Another hub, token or quantization may fare better. There is none while downloads are off.
    fn setback_path(&self, entry: &CatalogueEntry) -> Option<PathBuf> {
        let key = digest(format!("{} {}", self.hub_identity()?, self.quant.unwrap_or_default()));
        Some(self.folder().join(SETBACKS).join(format!("{}-{key}.json", entry.name)))
    }
}
