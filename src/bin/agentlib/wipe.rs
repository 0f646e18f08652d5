//! `wipe` and `memory`.

use agentlib::store::Store;
use agentlib::{SqliteStore, json};

use crate::args::{Global, MemoryCommand};
use crate::failure::Failure;
use crate::output::Output;
use crate::setup;

pub(crate) fn everything(global: &Global, yes: bool, output: &mut Output) -> Result<(), Failure> {
    let folder = setup::data_dir(global)?;
    if !yes {
        let what = format!("this erases all runs, memories, caches and sign-ins in {} for good", folder.display());
        return Err(Failure::usage(format!("{what}; give --yes to go ahead")));
    }
    SqliteStore::wipe_folder(&folder).map_err(Failure::at(&folder))?;
    Ok(output.item(json!({"wiped": folder.to_string_lossy()}), format!("Wiped {}.", folder.display()))?)
}

pub(crate) fn memory(global: &Global, command: MemoryCommand, output: &mut Output) -> Result<(), Failure> {
    let MemoryCommand::Erase { agent } = command;
    let store = setup::store(global)?;
    let erased = !store.memory(&agent)?.list("/")?.is_empty();
    store.forget(&agent)?;
    let text = match erased {
        true => format!("Erased the memory of {agent}."),
        false => format!("No agent named {agent} has a memory; `agentlib runs list --json` shows the agents' names."),
    };
    Ok(output.item(json!({"agent": agent, "erased": erased}), text)?)
}
