//! What the measurements share.

use std::fmt;
use std::process::{Command, Stdio};
use std::time::Duration;

use agentlib::{BoxError, LocalModel};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Target;

/// The context of both sides.
pub(crate) const CONTEXT: usize = 4096;
/// What `--engine` calls the bare llama.cpp loop.
pub(crate) const BASELINE: &str = "baseline";

/// Named figures. One may be a row of further figures.
pub(crate) struct Report(Value);

impl Report {
    pub(crate) fn of(figures: impl Serialize) -> Result<Self, BoxError> {
        Ok(Self(serde_json::to_value(figures)?))
    }

    pub(crate) fn to_json(&self) -> String {
        self.0.to_string()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = |value: &Value| match value {
            Value::Number(number) if number.is_f64() => format!("{:.2}", number.as_f64().unwrap_or_default()),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        for (name, value) in self.0.as_object().into_iter().flatten() {
            let row = value
                .as_object()
                .map(|row| row.iter().map(|(name, value)| format!("{name} {:>8}   ", plain(value))).collect());
            writeln!(formatter, "{name:22}{}", row.unwrap_or_else(|| plain(value)).trim_end())?;
        }
        Ok(())
    }
}

impl Target {
    pub(crate) fn open(&self) -> Result<LocalModel, BoxError> {
        Ok(LocalModel::open(&self.model)?.engine(self.engine.parse()?).threads(self.threads).context(CONTEXT))
    }

    /// Runs one of our own commands in a new process, whose memory and caches are its own.
    pub(crate) fn in_new_process<T: DeserializeOwned>(&self, command: &[&str]) -> Result<T, BoxError> {
        let mut child = Command::new(std::env::current_exe()?);
        child
            .args(command)
            .args(["--json", "--engine", &self.engine, "--threads", &self.threads.to_string(), "--model"])
            .arg(&self.model);
        let output = child.stderr(Stdio::piped()).output()?;
        if !output.status.success() {
            let complaint = String::from_utf8_lossy(&output.stderr);
            return Err(format!(
                "`{}` ended with {}: {}",
                command[0],
                output.status,
                complaint.trim().trim_start_matches("error: ")
            )
            .into());
        }
        Ok(serde_json::from_slice(&output.stdout)?)
    }
}

/// A line of a file in `/proc/self` in MiB, where the system has that file.
pub(crate) fn memory_mib(file: &str, name: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/self/{file}")).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    Some(kib.trim().trim_end_matches(" kB").parse::<f64>().ok()? / 1024.0)
}

pub(crate) fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    let middle = |index: usize| values.get(index / 2).copied().unwrap_or(f64::NAN);
    f64::midpoint(middle(values.len().saturating_sub(1)), middle(values.len()))
}
