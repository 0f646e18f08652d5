use core::time::Duration;

use agentlib_core::tool::ToolSpec;
use agentlib_core::vfs::Vfs;
use jiff::tz::TimeZone;
use serde_json::Value;

use crate::prelude::*;

/// All that a script can reach. Its methods may block.
pub trait Host {
    /// The files, once it is the script's turn at them. Their futures must then never wait.
    fn files(&self) -> Result<&Vfs, Stop>;

    /// The tools that are commands.
    fn tools(&self) -> &[ToolSpec];

    /// Calls a tool, and gives its output or its error.
    fn call(&self, name: &str, arguments: Value) -> Result<Result<String, String>, Stop>;

    /// Milliseconds since the Unix epoch.
    fn now_ms(&self) -> i64;

    /// The user's time zone.
    fn time_zone(&self) -> TimeZone;

    /// The zone of a name such as `Europe/Paris`, if the host knows it.
    fn named_time_zone(&self, _name: &str) -> Option<TimeZone> {
        None
    }

    /// Idles for up to this long, which counts as computing.
    fn idle(&self, _time: Duration) {}

    /// How long the script has computed, without its waits for this host. It is asked every few
    /// microseconds of work, so a host can hold the script here, or stop it.
    fn pulse(&self) -> Result<Duration, Stop>;

    /// More of the script's input, or nothing at its end.
    fn read(&self) -> Result<Vec<u8>, Stop>;

    /// Takes the script's output, and says whether anyone still reads it.
    fn write(&self, stream: Stream, bytes: &[u8]) -> Result<bool, Stop>;
}

/// One of a script's two outputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    /// Standard output.
    Output,
    /// Standard error.
    Error,
}

/// Why a whole script was ended. No script can catch this.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    /// It passed a limit, which this names.
    #[error("the script was stopped: {0}")]
    Limit(String),
    /// It was run again after a restart, and did not make the calls that it had made before.
    #[error("the script was stopped: it was interrupted by a restart, and has since gone another way")]
    Diverged,
    /// It has met a command or a flag that Sh lacks, and fails with this status. To go on would
    /// do what it was not written to, such as put an empty file in a full one's place.
    #[error("the script was stopped: {1}")]
    Lacking(u8, String),
    /// No one waits for it any more.
    #[error("the script was cancelled")]
    Cancelled,
}
