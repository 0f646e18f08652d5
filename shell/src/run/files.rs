//! The Vfs from the working folder, with the messages that Unix commands give.

use agentlib_core::vfs::{Attributes, Bytes, Entry, NULL, Node, Stat, VfsError, normalize};
use futures_util::FutureExt;

use super::quirks::{Form, refuse_utf16};
use super::{Halt, Input, Output, Result, Shell};
use crate::memory::{Lease, Texts};
use crate::prelude::*;
use crate::text::excerpt;

/// A file up to this size is read whole, which lets a replay see it as it was.
const WHOLE_FILE_BYTES: u64 = 256 << 10;

impl Shell {
    pub(crate) fn absolute(&self, path: &str) -> Result<String> {
        self.meter().step()?;
        match path {
            "" => Err(failure(path, &VfsError::NotFound(String::new()))),
            _ if path.starts_with('/') => normalize(path).map_err(|error| failure(path, &error)),
            _ => normalize(&join(&self.folder, path)).map_err(|error| failure(path, &error)),
        }
    }

    pub(crate) fn stat(&self, path: &str) -> Result<Option<Stat>> {
        if self.descriptor(path).is_some() || ["/dev/stdin", "/dev/fd/0", "/dev/zero"].contains(&path) {
            return Ok(Some(Stat::File(0)));
        }
        let absolute = self.absolute(path)?;
        let stat = finish(path, self.host().files()?.stat(&absolute))?;
        Ok(stat.filter(|stat| *stat == Stat::Folder || !path.ends_with('/')))
    }

    /// What is at `path`, where an error counts as nothing.
    pub(crate) fn probe(&self, path: &str) -> Result<Option<Stat>> {
        self.stat(path).or_else(|halt| if matches!(halt, Halt::Failed(..)) { Ok(None) } else { Err(halt) })
    }

    pub(crate) fn existing(&self, path: &str) -> Result<Stat> {
        self.stat(path)?.ok_or_else(|| failure(path, &VfsError::NotFound(String::new())))
    }

    /// The target of the link at `path`, if there is one.
    pub(crate) fn link(&self, path: &str) -> Result<Option<String>> {
        finish(path, self.host().files()?.link(&self.absolute(path)?))
    }

    /// An error counts as no link.
    pub(crate) fn is_link(&self, path: &str) -> Result<bool> {
        match self.link(path) {
            Err(Halt::Failed(..)) => Ok(false),
            link => Ok(link?.is_some()),
        }
    }

    /// What is at `path` itself. A slash at its end asks for what a link leads to.
    pub(crate) fn item(&self, path: &str) -> Result<Option<Item>> {
        if !["/", "/."].iter().any(|end| path.ends_with(end)) && path != "." && self.link(path)?.is_some() {
            return Ok(Some(Item::Link));
        }
        Ok(self.stat(path)?.map(Item::Plain))
    }

    pub(crate) fn existing_item(&self, path: &str) -> Result<Item> {
        self.item(path)?.ok_or_else(|| failure(path, &VfsError::NotFound(String::new())))
    }

    /// The absolute `path` with its links followed, but for one at its end unless `to_the_end`.
    pub(crate) fn resolve(&self, path: &str, to_the_end: bool) -> Result<String> {
        finish(path, self.host().files()?.resolve(&self.absolute(path)?, to_the_end))
    }

    pub(crate) fn attributes(&self, path: &str) -> Result<Attributes> {
        finish(path, self.host().files()?.attributes(&self.absolute(path)?))
    }

    pub(crate) fn names_in(&self, path: &str) -> Result<Texts> {
        let names = finish(path, self.host().files()?.list(&self.absolute(path)?))?;
        self.meter().work(names.len() << 6)?;
        Ok(Texts::of(names)?)
    }

    pub(crate) fn open(&self, path: &str, standard: &Input) -> Result<Input> {
        if let Some(input) = self.descriptor(path).and_then(|open| open.input.clone()) {
            return Ok(input);
        }
        let stat = match path {
            "/dev/stdin" | "/dev/fd/0" => return Ok(standard.clone()),
            "/dev/zero" => return Ok(Input::zeros()),
            _ => refuse_device(path).and_then(|()| self.existing(path))?,
        };
        match stat {
            Stat::File(size) if size > WHOLE_FILE_BYTES => Ok(Input::file(self.absolute(path)?, size)),
            Stat::File(size) => {
                Input::bytes(finish(path, self.host().files()?.read(&self.absolute(path)?))?, Some(size))
            }
            Stat::Folder => Err(failure(path, &VfsError::IsFolder(String::new()))),
        }
    }

    /// Opens a file for writing, in a folder that must exist.
    pub(crate) fn create(&self, path: &str, append: bool) -> Result<Output> {
        let absolute = self.absolute(path)?;
        if absolute == NULL {
            return Ok(Output::Null);
        }
        refuse_device(path)?;
        self.check_parent(path)?;
        let vfs = self.host().files()?;
        let (absolute, mut written) = (Rc::<str>::from(absolute), self.world.written.borrow_mut());
        if path.ends_with('/') {
            return Err(failure(path, &VfsError::IsFolder(String::new())));
        }
        if append { finish(path, vfs.append(&absolute, [])) } else { finish(path, vfs.write(&absolute, [])) }?;
        if !append || !written.contains_key(&absolute) {
            let earlier = if append { finish(path, vfs.read(&absolute))? } else { Bytes::default() };
            self.meter().work(earlier.len())?;
            refuse_utf16(path, &earlier)?;
            written.insert(absolute.clone(), Form::of(&earlier));
        }
        self.world.note_change(absolute.clone());
        Ok(Output::File(absolute))
    }

    /// Replaces a file, or if that fails leaves it as it was.
    pub(crate) fn write_file(&self, path: &str, bytes: Bytes) -> Result<()> {
        if path.ends_with('/') {
            return Err(failure(path, &VfsError::NotFolder(String::new())));
        }
        self.meter().work(bytes.len())?;
        finish(path, self.host().files()?.write(&self.replaced(path)?, bytes))
    }

    /// Replaces a file with its edited text, after it has been copied under a `suffix` if there is one.
    pub(crate) fn edit_in_place(&self, path: &str, edited: Bytes, suffix: &str) -> Result<()> {
        if !suffix.is_empty() {
            let original = finish(path, self.host().files()?.read(&self.absolute(path)?))?;
            self.place(&format!("{path}{suffix}"), Entry::Node(Node::File(original), self.attributes(path)?))?;
        }
        self.write_file(path, edited)
    }

    /// Puts `entry` in the place of what is at `path`, which may be a link.
    pub(crate) fn place(&self, path: &str, entry: Entry) -> Result<()> {
        match entry.node() {
            Some(Node::Folder) => {}
            _ if path.ends_with('/') => return Err(failure(path, &VfsError::NotFolder(String::new()))),
            Some(Node::File(bytes)) => self.meter().work(bytes.len())?,
            None => {}
        }
        finish(path, self.host().files()?.place(&self.replaced(path)?, entry))
    }

    /// Creates a folder and those above it.
    pub(crate) fn create_folder(&self, path: &str) -> Result<()> {
        let absolute = self.absolute(path)?;
        let mut missing = &*absolute;
        while !missing.is_empty() && self.probe(missing)?.is_none() {
            self.world.note_change(missing.into());
            missing = missing.rsplit_once('/').unwrap_or_default().0;
        }
        finish(path, self.host().files()?.create_folder(&absolute))
    }

    pub(crate) fn remove(&self, path: &str) -> Result<()> {
        finish(path, self.host().files()?.remove(&self.replaced(path)?))
    }

    /// The absolute path of a file whose form is about to be lost.
    fn replaced(&self, path: &str) -> Result<String> {
        let absolute = self.absolute(path)?;
        self.world.written.borrow_mut().remove(&*absolute);
        self.world.note_change(absolute.as_str().into());
        Ok(absolute)
    }

    pub(crate) fn check_parent(&self, path: &str) -> Result<()> {
        match self.probe(&join(&self.absolute(path)?, ".."))? {
            Some(Stat::Folder) => Ok(()),
            Some(Stat::File(_)) => Err(failure(path, &VfsError::NotFolder(String::new()))),
            None => Err(failure(path, &VfsError::NotFound(String::new()))),
        }
    }
}

/// What a name stands for, with no link followed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Item {
    Plain(Stat),
    Link,
}

impl Item {
    pub(crate) const FOLDER: Self = Self::Plain(Stat::Folder);
}

/// A path and all that is under it, each folder before its content. It goes through no link.
pub(crate) struct Walk {
    /// A link at the top is followed all the same.
    follows_top: bool,
    /// The next is the last.
    waiting: Vec<(String, usize, Lease)>,
    /// The folder that was given last, and whose content is next.
    entered: Option<(String, usize)>,
}

impl Walk {
    pub(crate) fn new(top: &str, follows_top: bool) -> Self {
        Self { follows_top, waiting: vec![(top.into(), 0, Lease::default())], entered: None }
    }

    /// The next path, what is there, and its depth. After an error it goes on with the one after.
    pub(crate) fn next(&mut self, shell: &Shell) -> Result<Option<(String, Item, usize)>> {
        if let Some((folder, depth)) = self.entered.take() {
            for name in shell.names_in(&folder)?.iter().rev() {
                self.waiting.push((join(&folder, name), depth + 1, Lease::of(folder.len() + name.len() + 64)?));
            }
        }
        let Some((path, depth, _)) = self.waiting.pop() else { return Ok(None) };
        let follows = depth == 0 && self.follows_top;
        let item = if follows { Item::Plain(shell.existing(&path)?) } else { shell.existing_item(&path)? };
        self.entered = (item == Item::FOLDER).then(|| (path.clone(), depth));
        Ok(Some((path, item, depth)))
    }

    /// Leaves out the content of the folder that was given last.
    pub(crate) fn prune(&mut self) {
        self.entered = None;
    }
}

/// A script would take the failure to open one for an empty input, and go on.
fn refuse_device(path: &str) -> Result<()> {
    match ["/dev/random", "/dev/urandom", "/dev/tty", "/proc/"].iter().any(|device| path.starts_with(device)) {
        true => Err(Halt::lacking(
            1,
            format!("{} is not supported; for chance that need not be secret, use shuf", excerpt(path)),
        )),
        false => Ok(()),
    }
}

pub(crate) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() || folder.ends_with('/') { format!("{folder}{name}") } else { format!("{folder}/{name}") }
}

/// The outcome of an operation on the file that the script calls `path`.
pub(super) fn finish<T>(path: &str, operation: impl Future<Output = core::result::Result<T, VfsError>>) -> Result<T> {
    let outcome = operation.now_or_never().unwrap_or_else(|| Err(VfsError::Io(format!("{path}: it is in use"))));
    outcome.map_err(|error| failure(path, &error))
}

fn failure(path: &str, error: &VfsError) -> Halt {
    let cause = match error {
        VfsError::NotFound(_) if !path.is_ascii() => {
            "No such file or directory. An accent has two spellings, so try * in place of its letter"
        }
        VfsError::NotFound(_) => "No such file or directory",
        VfsError::IsFolder(_) => "Is a directory",
        VfsError::NotFolder(_) => "Not a directory",
        VfsError::NotEmpty(_) => "Directory not empty",
        other => return Halt::failed(other.to_string()),
    };
    Halt::failed(format!("{}: {cause}", excerpt(path)))
}
