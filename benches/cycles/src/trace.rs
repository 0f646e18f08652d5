//! Runs a guest under qemu with `tracer.c`, and reads what that writes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Result;
use crate::cores::Emulated;
use crate::tools::output_of;

/// Instructions that always run together, in a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Block {
    pub(crate) address: u64,
    pub(crate) length: usize,
}

/// Blocks in the order in which they really ran.
#[derive(Debug)]
pub(crate) struct Window {
    pub(crate) blocks: Vec<Block>,
    /// So many of them only fill the pipeline. The next is the one that the window was recorded for.
    pub(crate) warm: usize,
}

impl Window {
    pub(crate) fn priced(&self) -> &[Block] {
        &self.blocks[self.warm..]
    }
}

/// What ran between a `start` and its `stop`.
#[derive(Debug, Default)]
pub(crate) struct Trace {
    pub(crate) counts: BTreeMap<Block, u64>,
    pub(crate) windows: Vec<Window>,
    /// Those of the distinct cache lines that it touched, if they were counted.
    pub(crate) bytes: u64,
}

pub(crate) struct Tracer {
    plugin: PathBuf,
    folder: tempfile::TempDir,
}

impl Tracer {
    pub(crate) fn build() -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let (source, plugin) = (folder.path().join("tracer.c"), folder.path().join("tracer.so"));
        std::fs::write(&source, include_str!("tracer.c"))?;
        // Each qemu accepts only some numbers, though what the plugin uses is the same under all.
        let version = output_of(Command::new("qemu-aarch64").arg("--version"))?;
        let major = version.split([' ', '.']).find_map(|word| word.parse::<u32>().ok());
        let interface = format!("-DPLUGIN_VERSION={}", if major < Some(9) { 1 } else { 2 });
        let flags = ["-O2", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", &interface];
        output_of(Command::new("cc").args(flags).arg(source).arg("-o").arg(&plugin))?;
        Ok(Self { plugin, folder })
    }

    /// A trace for each span that `guest` marks.
    pub(crate) fn run(&self, emulated: &Emulated, guest: &Command, counts_bytes: bool) -> Result<Vec<Trace>> {
        let output = tempfile::NamedTempFile::new_in(&self.folder)?;
        let option = |path: &Path| path.display().to_string().replace(',', ",,");
        let memory = if counts_bytes { "on" } else { "off" };
        let plugin = format!("{},output={},memory={memory}", option(&self.plugin), option(output.path()));
        let mut qemu = Command::new(format!("qemu-{}", emulated.architecture));
        qemu.args(["-cpu", emulated.cpu, "-plugin", &plugin]).arg(guest.get_program()).args(guest.get_args());
        output_of(qemu.envs(guest.get_envs().filter_map(|(name, value)| Some((name, value?)))))?;
        parse(&std::fs::read_to_string(output.path())?).ok_or_else(|| "the tracer's output is damaged".into())
    }
}

fn parse(text: &str) -> Option<Vec<Trace>> {
    let (mut blocks, mut traces, mut trace) = (Vec::new(), Vec::new(), Trace::default());
    // What follows the last span may be cut anywhere.
    let spans = text.lines().filter(|line| line.starts_with("end ")).count();
    let mut lines = text.lines();
    while traces.len() < spans {
        let (kind, numbers) = lines.next()?.split_once(' ')?;
        let numbers: Vec<u64> = numbers.split(' ').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let block = |number: &u64| blocks.get(*number as usize).copied();
        match (kind, &numbers[..]) {
            ("block", &[address, length]) => blocks.push(Block { address, length: length as usize }),
            ("count", [number, times]) => *trace.counts.entry(block(number)?).or_default() += times,
            ("window", [warm, order @ ..]) if order.len() as u64 > *warm => {
                trace
                    .windows
                    .push(Window { blocks: order.iter().map(block).collect::<Option<_>>()?, warm: *warm as usize });
            }
            ("end", &[bytes]) => traces.push(Trace { bytes, ..std::mem::take(&mut trace) }),
            _ => return None,
        }
    }
    Some(traces)
}
