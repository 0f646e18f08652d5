//! Jobs that grow a run's files, a mounted folder or the skills.

use std::fs;

use agentlib::vfs::{FolderMount, Mount};
use agentlib::*;
use tempfile::tempdir;

use super::runs::{Outcome, asking, calling, schema};
use super::{Cost, check};

const LINE: &str = "Some fifty bytes, as a note to oneself might have.\n";

/// One call writes them, and is then reverted.
pub(super) async fn of_one_call(files: usize) -> Outcome {
    let work = tool("work", "", schema(), move |_, context| async move {
        for index in 0..files {
            context.vfs().write(&format!("{}/{index}", index % 10), LINE).await?;
        }
        Ok("done")
    });
    let runner = Runner::start(calling(work, 1, [])).await?;
    Cost::of(async {
        check(&*runner.ask("Write").await?, "done")?;
        check(runner.revert(1).await?.kept_files.len(), 0)
    })
    .await
}

/// Each of so many requests adds a line to one of so many files.
pub(super) async fn of_many_calls(calls: usize, files: usize) -> Outcome {
    let work = tool("work", "", schema(), move |arguments, context| async move {
        let index: usize = arguments["script"].as_str().unwrap_or_default().parse()?;
        context.vfs().append(&(index % files).to_string(), LINE).await?;
        Ok("done")
    });
    asking(calling(work, 1, []), calls, "done").await
}

/// One call lists and reads them.
pub(super) async fn mounted(files: usize, labelled: bool) -> Outcome {
    let folder = tempdir()?;
    let mount = FolderMount::open(folder.path())?;
    for index in 0..files {
        fs::write(folder.path().join(index.to_string()), LINE)?;
        if labelled {
            mount.label_local_only(&format!("/{index}"))?;
        }
    }
    let work = tool("work", "", schema(), |_, context| async move {
        let mut bytes = 0;
        for name in context.vfs().list(".").await? {
            bytes += context.vfs().read(&name).await?.len();
        }
        Ok(bytes / LINE.len())
    });
    asking(calling(work, 1, []).mount("/workspace", FolderMount::open(folder.path())?), 1, &files.to_string()).await
}

/// They are read from a folder, and a run with them serves a request.
pub(super) async fn skills(count: usize) -> Outcome {
    let folder = tempdir()?;
    for index in 0..count {
        let skill = folder.path().join(format!("skill-{index}"));
        fs::create_dir(&skill)?;
        fs::write(skill.join("SKILL.md"), format!("---\nname: skill-{index}\ndescription: {LINE}---\n{LINE}"))?;
    }
    let config = calling(tool("work", "", schema(), |_, _| async { Ok("done") }), 1, []);
    Cost::of(async {
        let skills = Skills::from_folder(folder.path())?;
        check(skills.names().count(), count)?;
        check(&*Runner::start(config.skills(skills)).await?.ask("Work").await?, "done")
    })
    .await
}
