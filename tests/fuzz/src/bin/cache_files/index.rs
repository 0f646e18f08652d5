//! The llama engine's files, under a checksum that holds: what loads is in order, and is written
//! again as it was.

use std::{fs, io};

use crate::context::{Checkpoint, Context};
use crate::file::{self, Index};

pub(crate) fn check(bytes: &[u8]) {
    let (path, mut tokens) = (crate::fresh("llama.kv"), Vec::new());
    let context = &mut Context(&mut tokens);
    fs::write(&path, bytes).unwrap();
    load(&path, context).ok();
    fs::write(&path, [bytes, &crc32fast::hash(bytes).to_le_bytes()[..]].concat()).unwrap();
    let Ok(checkpoints) = load(&path, context) else { return };
    assert!(checkpoints.is_sorted_by(|one, next| one.position < next.position));
    assert!(checkpoints.iter().all(|each| each.position <= context.tokens().len()));

    file::write(&path, context, &checkpoints).unwrap();
    assert_eq!(load(&path, context).unwrap(), checkpoints);
}

fn load(path: &str, context: &mut Context<'_>) -> io::Result<Vec<Checkpoint>> {
    let index = Index::read(path)?;
    if !file::is_sound(path)? {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let checkpoints = index.load(path, context)?;
    assert_eq!((&index.tokens[..], index.positions.len()), (context.tokens(), checkpoints.len()));
    Ok(checkpoints)
}
