//! The programs that the model runs, and where it keeps what it can use again.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Result;

/// A file of the checkout that started this program. Checkouts can share a build, so that may not be where it was built.
pub(crate) fn in_repository(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("AGENTLIB_CHECKOUT").unwrap_or_default()).join(path)
}

pub(crate) fn cache_folder() -> Result<PathBuf> {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let caches = set("XDG_CACHE_HOME").or_else(|| Some(set("HOME")?.join(".cache"))).ok_or("HOME is not set")?;
    let folder = caches.join("agentlib/cycles");
    std::fs::create_dir_all(&folder).map_err(|error| format!("{}: {error}", folder.display()))?;
    Ok(folder)
}

pub(crate) fn llvm(program: &str) -> Result<Command> {
    let folder = std::env::var_os("AGENTLIB_LLVM").ok_or("AGENTLIB_LLVM is not set; run this as `./x bench arm`")?;
    Ok(Command::new(Path::new(&folder).join(program)))
}

/// What a command prints. If it fails, the error has the end of its complaints.
pub(crate) fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().map_err(|error| format!("cannot run {program}: {error}"))?;
    if !output.status.success() {
        let complaints = String::from_utf8_lossy(&output.stderr);
        let lines: Vec<_> = complaints.lines().collect();
        let last = lines[lines.len().saturating_sub(8)..].join("\n");
        return Err(format!("{program} failed with {}\n{last}", output.status).trim_end().into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Runs a script of the repository that makes a file and prints its path.
pub(crate) fn made_by(script: &str, arguments: &[&str]) -> Result<PathBuf> {
    let printed = output_of(Command::new(in_repository(script)).args(arguments).stderr(Stdio::inherit()))?;
    Ok(printed.trim_end().into())
}

pub(crate) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
