use std::path::PathBuf;

use agentlib_inference::LocalModel;
use agentlib_inference::device::total_memory;
use agentlib_models::{Choice, Hub, Models, ModelsError};
use agentlib_providers::HttpTransport;

/// Opens the model that `spec` names, and first fetches it into the default folder if need be.
///
/// It downloads nothing on a metered network. To allow that, to choose the folder or to show progress,
/// as an app on a phone must, use [`Models`] and [`LocalModel::open`].
pub async fn local_model(spec: &str) -> Result<LocalModel, ModelsError> {
    let models = Models::in_default_folder()?;
    let calibrations = models.folder().join(".calibration");
    Ok(LocalModel::open(file_of(spec, models).await?)?.named(spec).calibration_dir(calibrations))
}

/// Opens the embedder that `spec` names, such as [`DEFAULT_EMBEDDER`](crate::models::DEFAULT_EMBEDDER).
/// It is fetched as [`local_model`] fetches a model.
#[cfg(feature = "tuned")]
pub async fn local_embedder(spec: &str) -> Result<crate::Embedder, ModelsError> {
    crate::Embedder::open(file_of(spec, Models::in_default_folder()?).await?)
}

/// Opens the best model that suits the device's memory and can be had, and says which that is.
///
/// It is [`Models::choose`] in the default folder, so it downloads nothing on a metered network.
pub async fn default_model() -> Result<(LocalModel, Choice), ModelsError> {
    let models = Models::in_default_folder()?.hub(hub()?);
    let choice = models.choose(total_memory()).await?;
    Ok((local_model(choice.entry.name).await?, choice))
}

async fn file_of(spec: &str, models: Models) -> Result<PathBuf, ModelsError> {
    match models.path(spec)? {
        Some(path) => Ok(path),
        None => models.hub(hub()?).pull(spec).await,
    }
}

fn hub() -> Result<Hub, ModelsError> {
    HttpTransport::new().map(Hub::from_env).map_err(|error| ModelsError::Network(error.to_string()))
}
