//! The paths that a pattern matches.

use agentlib_core::vfs::Stat;

use super::{Halt, Item, Result, Shell, Walk, join};
use crate::memory::Texts;
use crate::pattern::Pattern;

impl Shell {
    /// In sorted order, unless `pattern` has no wildcard.
    pub(super) fn glob(&self, pattern: &str) -> Result<Option<Texts>> {
        let (mut paths, mut wild) = (Texts::of([if pattern.starts_with('/') { "/" } else { "" }])?, false);
        let mut components = pattern.split('/').filter(|component| !component.is_empty()).peekable();
        while let Some(component) = components.next() {
            if component == "**" && self.options.globstar {
                (paths, wild) = (self.all_below(&paths, components.peek().is_none())?, true);
                continue;
            }
            let (component, mut found) = (Pattern::new(component)?, Texts::default());
            let literal = component.literal();
            wild |= literal.is_none();
            for folder in paths.iter() {
                self.meter().work(folder.len() + 64)?;
                if let Some(name) = &literal {
                    found.push(join(folder, name))?;
                    continue;
                }
                let names = match self.names_in(if folder.is_empty() { "." } else { folder }) {
                    Err(Halt::Failed(..)) => continue,
                    names => names?,
                };
                for name in names
                    .iter()
                    .filter(|name| !name.starts_with('.') || component.starts_with_dot() || self.options.dotglob)
                {
                    if component.matches(name, self.meter())? {
                        found.push(join(folder, name))?;
                    }
                }
            }
            paths = found;
        }
        let mut matches = Texts::default();
        for path in paths.iter().filter(|path| wild && !path.is_empty()) {
            match (self.probe(path)?, pattern.ends_with('/')) {
                (Some(Stat::Folder), true) => matches.push(join(path, ""))?,
                (Some(_), false) => matches.push(path.clone())?,
                (None, false) if self.is_link(path)? => matches.push(path.clone())?,
                _ => {}
            }
        }
        matches.value.sort_unstable();
        Ok(wild.then_some(matches))
    }

    /// What `**` stands for in these `folders`: themselves, the folders below, and perhaps the files.
    fn all_below(&self, folders: &Texts, with_files: bool) -> Result<Texts> {
        let mut found = Texts::default();
        for folder in folders.iter() {
            let top = if folder.is_empty() { "./".into() } else { join(folder, "") };
            let mut walk = Walk::new(&top, true);
            loop {
                let (path, item, depth) = match walk.next(self) {
                    Err(Halt::Failed(..)) => continue,
                    Ok(None) => break,
                    Ok(Some(next)) => next,
                    Err(halt) => return Err(halt),
                };
                if depth > 0
                    && !self.options.dotglob
                    && path.rsplit('/').next().is_some_and(|name| name.starts_with('.'))
                {
                    walk.prune();
                } else if with_files || item == Item::FOLDER {
                    found.push(if folder.is_empty() { path[top.len()..].into() } else { path })?;
                }
            }
        }
        Ok(found)
    }
}
