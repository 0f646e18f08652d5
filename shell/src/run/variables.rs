use alloc::collections::BTreeMap;

use agentlib_core::vfs::WORKSPACE;

use crate::Stop;
use crate::memory::{Lease, Texts};
use crate::prelude::*;

pub(super) const DEFAULT_SEPARATORS: &str = " \t\n";
/// About what an entry costs beside its text.
const ENTRY_BYTES: usize = 128;

/// A shell's variables. Copies share them until one changes.
#[derive(Clone)]
pub(crate) struct Variables(Rc<Table>);

struct Table {
    /// The globals, and then the locals of each call. An empty entry hides those below it.
    scopes: Vec<Scope>,
    lease: Lease,
}

#[derive(Clone, Default)]
pub(crate) struct Scope {
    entries: BTreeMap<Rc<str>, Variable>,
    is_function: bool,
}

/// Every variable is an array, and `$name` is its first item.
#[derive(Clone, Default)]
struct Variable {
    items: Rc<Texts>,
    exported: bool,
}

impl Variables {
    pub(super) fn new() -> Result<Self, Stop> {
        let mut variables = Self(Rc::new(Table { scopes: vec![Scope::default()], lease: Lease::default() }));
        for (name, value) in [("HOME", WORKSPACE), ("PATH", "/bin"), ("PWD", WORKSPACE), ("TMPDIR", "/tmp")] {
            variables.set(name, value)?;
            variables.export(name, true)?;
        }
        variables.set("IFS", DEFAULT_SEPARATORS).map(|()| variables)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.items(name)?.first().map(String::as_str)
    }

    pub(crate) fn items(&self, name: &str) -> Option<&Rc<Texts>> {
        self.0.scopes.iter().rev().find_map(|scope| scope.entries.get(name)).map(|variable| &variable.items)
    }

    /// `$IFS`.
    pub(crate) fn separators(&self) -> &str {
        self.get("IFS").unwrap_or(DEFAULT_SEPARATORS)
    }

    pub(crate) fn exported(&self) -> BTreeMap<&str, &str> {
        let visible: BTreeMap<_, _> = self.0.scopes.iter().flat_map(|scope| &scope.entries).collect();
        let exported = visible.into_iter().filter(|(_, variable)| variable.exported);
        exported.filter_map(|(name, variable)| Some((&**name, variable.items.first()?.as_str()))).collect()
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Into<String>) -> Result<(), Stop> {
        self.change_first(name, &value.into(), false)
    }

    pub(crate) fn change_first(&mut self, name: &str, value: &str, append: bool) -> Result<(), Stop> {
        let items = self.items_mut(name)?;
        let Some(first) = items.value.first_mut() else { return items.push(value.into()) };
        if !append {
            items.lease.shrink(core::mem::take(first).len());
        }
        items.lease.grow(value.len()).map(|()| first.push_str(value))
    }

    pub(crate) fn set_items(&mut self, name: &str, items: Texts) -> Result<(), Stop> {
        self.variable(name).map(|variable| variable.items = Rc::new(items))
    }

    pub(crate) fn items_mut(&mut self, name: &str) -> Result<&mut Texts, Stop> {
        let items = &mut self.variable(name)?.items;
        if Rc::strong_count(items) > 1 {
            *items = Rc::new(Texts::of(items.iter())?);
        }
        Ok(Rc::get_mut(items).expect("it has just been unshared"))
    }

    pub(crate) fn export(&mut self, name: &str, exported: bool) -> Result<(), Stop> {
        self.variable(name).map(|variable| variable.exported = exported)
    }

    pub(crate) fn unset(&mut self, name: &str) -> Result<(), Stop> {
        self.variable(name).map(|variable| *variable = Variable::default())
    }

    /// Opens a scope for a function's locals, or for the assignments before a command.
    pub(crate) fn enter(&mut self, is_function: bool) -> Result<(), Stop> {
        self.table().map(|table| table.scopes.push(Scope { is_function, ..Scope::default() }))
    }

    pub(crate) fn leave(&mut self) -> Result<Scope, Stop> {
        let table = self.table()?;
        let scope = table.scopes.pop().unwrap_or_default();
        table.lease.shrink(scope.bytes());
        Ok(scope)
    }

    pub(super) fn reenter(&mut self, scope: Scope) -> Result<(), Stop> {
        let table = self.table()?;
        table.lease.grow(scope.bytes()).map(|()| table.scopes.push(scope))
    }

    pub(crate) fn in_function(&self) -> bool {
        self.0.scopes.iter().any(|scope| scope.is_function)
    }

    /// Makes `name` belong to the innermost scope, or to that of the innermost function.
    pub(crate) fn declare(&mut self, name: &str, in_function: bool) -> Result<(), Stop> {
        let scope = self.0.scopes.iter().rposition(|scope| scope.is_function || !in_function);
        self.entry(scope.unwrap_or(0), name).map(drop)
    }

    fn variable(&mut self, name: &str) -> Result<&mut Variable, Stop> {
        self.entry(self.0.scopes.iter().rposition(|scope| scope.entries.contains_key(name)).unwrap_or(0), name)
    }

    fn entry(&mut self, scope: usize, name: &str) -> Result<&mut Variable, Stop> {
        let table = self.table()?;
        let entries = &mut table.scopes[scope].entries;
        if !entries.contains_key(name) {
            table.lease.grow(ENTRY_BYTES + name.len())?;
            entries.insert(name.into(), Variable::default());
        }
        Ok(entries.get_mut(name).expect("it has just been added"))
    }

    fn table(&mut self) -> Result<&mut Table, Stop> {
        if Rc::strong_count(&self.0) > 1 {
            let lease = Lease::of(self.0.scopes.iter().map(Scope::bytes).sum())?;
            self.0 = Rc::new(Table { scopes: self.0.scopes.clone(), lease });
        }
        Ok(Rc::get_mut(&mut self.0).expect("it has just been unshared"))
    }
}

impl Scope {
    fn bytes(&self) -> usize {
        self.entries.keys().map(|name| ENTRY_BYTES + name.len()).sum()
    }
}
