//! Keeps a long result out of the model's context, and within its reach.

use agentlib_core::run::ToolResult;
use agentlib_core::vfs::{Stat, Vfs, VfsError};

const FOLDER: &str = "/tmp/output";
/// Older outputs make way beyond these.
const KEPT_BYTES: u64 = 16 << 20;
const KEPT_FILES: usize = 100;

/// Moves an output that is over `limit` bytes to a file, and leaves its start and the file's path.
pub(super) async fn spill(vfs: &Vfs, result: &mut ToolResult, limit: usize) {
    let output = &result.output;
    if output.len() <= limit {
        return;
    }
    let name = result.id.as_str().replace('/', "-");
    let (path, bytes, lines) = (format!("{FOLDER}/{name}.txt"), output.len(), output.lines().count());
    let saved = async {
        make_room(vfs, bytes as u64).await?;
        vfs.write(&path, output.as_str()).await
    };
    let rest = match saved.await {
        Ok(()) => format!("All of it is in {path}."),
        Err(error) => format!("The rest is lost: {error}."),
    };
    let start = &output[..output.floor_char_boundary(limit)];
    let start =
        start.rsplit_once('\n').map(|(lines, _)| lines).filter(|lines| lines.len() > limit / 2).unwrap_or(start);
    result.output = format!("{start}\n[This is the start of {bytes} bytes in {lines} lines. {rest}]");
}

async fn make_room(vfs: &Vfs, mut bytes: u64) -> Result<(), VfsError> {
    vfs.create_folder(FOLDER).await?;
    let mut names = vfs.list(FOLDER).await?;
    // A name starts with the number of its turn.
    names.sort_by_key(|name| name.split('.').next().and_then(|turn| turn.parse::<u64>().ok()));
    for (newer, name) in names.iter().rev().enumerate() {
        let path = format!("{FOLDER}/{name}");
        let Some(Stat::File(size)) = vfs.stat(&path).await? else { continue };
        bytes += size;
        if bytes > KEPT_BYTES || newer + 1 >= KEPT_FILES {
            vfs.remove(&path).await?;
        }
    }
    Ok(())
}
