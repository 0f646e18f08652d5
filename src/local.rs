use agentlib_inference::LocalModel;
use agentlib_inference::device::total_memory;
use agentlib_models::{Choice, Hub, Models};
use agentlib_providers::HttpTransport;

use crate::BoxError;

/// Opens the model that `spec` names, and first fetches it into the default folder if need be.
///
/// To choose the folder or to show progress, as an app on a phone must, use
/// [`Models`] and [`LocalModel::open`].
pub async fn local_model(spec: &str) -> Result<LocalModel, BoxError> {
    let models = Models::in_default_folder()?;
    let calibrations = models.folder().join(".calibration");
    let path = match models.path(spec)? {
        Some(path) => path,
        None => models.hub(Hub::from_env(HttpTransport::new()?)).pull(spec).await?,
    };
    Ok(LocalModel::open(path)?.named(spec).calibration_dir(calibrations))
}

/// Opens the best model that suits the device's memory and can be had, and says which that is.
///
/// It is [`Models::choose`] in the default folder.
pub async fn default_model() -> Result<(LocalModel, Choice), BoxError> {
    let models = Models::in_default_folder()?.hub(Hub::from_env(HttpTransport::new()?));
    let choice = models.choose(total_memory()).await?;
    Ok((local_model(choice.entry.name).await?, choice))
}
