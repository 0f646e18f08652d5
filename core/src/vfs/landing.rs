//! Applies a call's committed edits to the mounts: all of them, or none.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::edit::Version;
use super::{Attributes, Edit, Entry, Mount, Root, VfsError};

/// Edits that could not all be applied, and have been taken back.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unwritten {
    /// The failure.
    pub cause: VfsError,
    /// The paths that are as they were.
    pub paths: Vec<String>,
}

impl Root {
    /// An edit that has landed already is skipped, so this can be repeated after a kill.
    ///
    /// An error means that the edits could be neither finished nor taken back. Some content may then
    /// be in them alone, so they must stay in the journal, to be tried again.
    pub fn write_through(&self, edits: &[Edit], local_only: bool) -> Result<Option<Unwritten>, VfsError> {
        let mounted = edits.iter().filter(|edit| edit.mounted).map(|edit| self.landing(edit, local_only));
        let landings = mounted.collect::<Result<Vec<_>, _>>()?;
        let Err(cause) = landings.iter().try_for_each(Landing::apply) else { return Ok(None) };
        let standing = take_back(edits, &landings).map_err(|error| {
            VfsError::Io(format!("{cause}, and the other changes could not be taken back ({error}); reopen the run"))
        })?;
        let paths = edits.iter().map(|edit| &edit.path).filter(|path| !standing.contains(path.as_str()));
        Ok(Some(Unwritten { cause, paths: paths.cloned().collect() }))
    }

    fn landing<'a>(&'a self, edit: &'a Edit, local_only: bool) -> Result<Landing<'a>, VfsError> {
        let unmounted = || VfsError::BadPath(format!("{}: a write is unfinished; mount its folder again", edit.path));
        let (mount, path) = self.mount_of(&edit.path).ok_or_else(unmounted)?;
        Ok(Landing { mount, path, edit, local_only })
    }
}

/// Returns the paths whose edits are left standing.
fn take_back<'a>(edits: &'a [Edit], landings: &[Landing<'a>]) -> Result<BTreeSet<&'a str>, VfsError> {
    let mut standing = last_holders(edits, landings)?;
    for landing @ Landing { edit, .. } in landings.iter().rev() {
        if !standing.contains(edit.path.as_str())
            && landing.progress()? == Progress::Touched
            && !(Landing { edit: &edit.reversed(), ..*landing }).apply_unless_foreign()?
        {
            standing.insert(&edit.path);
        }
    }
    recover_strays(edits, landings, &standing)?;
    Ok(standing)
}

/// Content that was on its way elsewhere, and has neither arrived nor gone back, is put beside where it was.
fn recover_strays(edits: &[Edit], landings: &[Landing<'_>], standing: &BTreeSet<&str>) -> Result<(), VfsError> {
    let (arrived, withdrawn): (Vec<_>, Vec<_>) = edits.iter().partition(|edit| standing.contains(edit.path.as_str()));
    let mut strays: BTreeSet<_> = withdrawn.iter().map(|edit| &edit.after).collect();
    for edit in arrived {
        strays.remove(&edit.after);
    }
    for landing @ Landing { edit, .. } in landings {
        if matches!(edit.before, Version::File(_))
            && strays.contains(&edit.before)
            && landing.progress()? != Progress::Untouched
        {
            strays.remove(&edit.before);
            landing.recover()?;
        }
    }
    Ok(())
}

/// What a file held cannot go back once someone else has written there, perhaps after a kill and on top of
/// our edit. These paths may be all that has it.
fn last_holders<'a>(edits: &'a [Edit], landings: &[Landing<'a>]) -> Result<BTreeSet<&'a str>, VfsError> {
    let (mut homeless, mut holders, mut touched) = (Vec::new(), BTreeSet::new(), BTreeMap::<_, Vec<_>>::new());
    for landing @ Landing { edit, .. } in landings {
        match (landing.progress()?, &edit.before) {
            (Progress::Foreign, Version::File(_)) => homeless.push(landing),
            (Progress::Touched, _) => touched.entry(&edit.after).or_default().push(landing),
            _ => {}
        }
    }
    if !homeless.is_empty() {
        let own = edits.iter().filter(|edit| !edit.mounted && !edit.is_scratch());
        let landed = touched.values().flatten().map(|landing| landing.edit);
        holders.extend(landed.chain(own).filter(|edit| edit.only_adds()).map(|edit| edit.path.as_str()));
    }
    while let Some(source) = homeless.pop() {
        for landing @ Landing { edit, .. } in touched.remove(&source.edit.before).unwrap_or_default() {
            holders.insert(&edit.path);
            homeless.extend(Some(landing).filter(|_| matches!(edit.before, Version::File(_))));
        }
    }
    Ok(holders)
}

#[derive(Clone, Copy)]
struct Landing<'a> {
    mount: &'a dyn Mount,
    /// Within the mount.
    path: &'a str,
    edit: &'a Edit,
    local_only: bool,
}

#[derive(PartialEq)]
enum Progress {
    Untouched,
    Touched,
    /// It is neither as the edit found it nor as the edit leaves it.
    Foreign,
}

impl Landing<'_> {
    fn apply(&self) -> Result<(), VfsError> {
        let Self { mount, path, edit, .. } = *self;
        let mut current = Root::entry_in(mount, path)?;
        let version = Version::of(current.as_ref());
        let Attributes { mode, modified_ns } = Entry::attributes(current.as_ref());
        let lacks_time = edit.only_touches() && modified_ns.is_some() && modified_ns != edit.becomes.modified_ns;
        if version == edit.after
            && !lacks_time
            && edit.becomes.mode.is_none_or(|wanted| mode.is_none_or(|mode| mode == wanted))
        {
            return Ok(());
        }
        if version != edit.before && version != edit.after && !edit.is_half_done(&version) {
            return Err(VfsError::Conflict(edit.path.clone()));
        }
        let next = if version == edit.after {
            edit.with_attributes(current.clone())
        } else {
            edit.applied_to(current.clone())
        };
        if self.local_only && next.is_some() {
            mount.label_local_only(path)?;
        }
        if edit.changes_kind() && version == edit.before {
            mount.put(path, current.take().as_ref(), None)?;
        }
        mount.put(path, current.as_ref(), next.as_ref())
    }

    /// Puts what the path held beside it.
    fn recover(&self) -> Result<(), VfsError> {
        let current = Root::entry_in(self.mount, self.path).unwrap_or_default();
        let reversed = self.edit.reversed();
        let old = reversed.applied_to(current.filter(|current| Version::of(Some(current)) == reversed.before));
        if Version::of(old.as_ref()) != reversed.after {
            return Ok(());
        }
        let beside = format!("{}.recovered", self.path);
        if self.local_only {
            self.mount.label_local_only(&beside)?;
        }
        match self.mount.put(&beside, None, old.as_ref()) {
            Err(VfsError::Conflict(_)) => Ok(()),
            recovered => recovered,
        }
    }

    fn apply_unless_foreign(&self) -> Result<bool, VfsError> {
        match self.apply() {
            Err(VfsError::Conflict(_) | VfsError::NotEmpty(_)) => Ok(false),
            applied => applied.map(|()| true),
        }
    }

    fn progress(&self) -> Result<Progress, VfsError> {
        let version = match Root::entry_in(self.mount, self.path) {
            Err(VfsError::TooLarge(_) | VfsError::BadPath(_)) => return Ok(Progress::Foreign),
            entry => Version::of(entry?.as_ref()),
        };
        Ok(match version {
            version if version == self.edit.before => Progress::Untouched,
            version if version == self.edit.after || self.edit.is_half_done(&version) => Progress::Touched,
            _ => Progress::Foreign,
        })
    }
}
