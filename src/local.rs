use agentlib_inference::LocalModel;
use agentlib_models::{Hub, Models};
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
