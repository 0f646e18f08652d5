use std::path::Path;
use std::process::ExitCode;

/// The program's exit status.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    Finished,
    Failed,
    Usage,
    Paused,
    /// A script's own.
    Script(u8),
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(match status {
            Status::Finished => 0,
            Status::Failed => 1,
            Status::Usage => 2,
            Status::Paused => 3,
            Status::Script(status) => status,
        })
    }
}

/// What ends the program early. Any error converts to one.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) status: Status,
    pub(crate) message: String,
}

impl Failure {
    pub(crate) fn usage(message: impl ToString) -> Self {
        Self { status: Status::Usage, message: message.to_string() }
    }

    pub(crate) fn failed(message: impl ToString) -> Self {
        Self { status: Status::Failed, message: message.to_string() }
    }

    /// Names the file that an error is about.
    pub(crate) fn at<E: ToString>(path: &Path) -> impl Fn(E) -> Self {
        move |error| Self::failed(format!("{}: {}", path.display(), error.to_string()))
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::failed(error)
    }
}
