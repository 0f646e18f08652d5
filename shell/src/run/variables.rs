use alloc::collections::BTreeMap;

use agentlib_core::vfs::WORKSPACE;

use super::{Array, Halt, Key, Result};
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

#[derive(Clone, Default)]
pub(crate) struct Variable {
    pub(crate) array: Array,
    pub(crate) is_array: bool,
    pub(crate) exported: bool,
    pub(crate) readonly: bool,
    /// What is assigned to it is worked out.
    pub(crate) integer: bool,
    /// What is assigned to it is put in upper case, or in lower.
    pub(crate) upper_case: Option<bool>,
}

impl Variables {
    pub(super) fn new() -> Result<Self, Stop> {
        let mut variables = Self(Rc::new(Table { scopes: vec![Scope::default()], lease: Lease::default() }));
        for (name, value) in [("HOME", WORKSPACE), ("PATH", "/bin"), ("PWD", WORKSPACE), ("TMPDIR", "/tmp")] {
            *variables.variable(name)? =
                Variable { array: Texts::of([value])?.into(), exported: true, ..Variable::default() };
        }
        variables.variable("IFS")?.array = Texts::of([DEFAULT_SEPARATORS])?.into();
        Ok(variables)
    }

    /// Those that a new shell would start with.
    pub(super) fn inherited(&self) -> Result<Self> {
        let mut variables = Self::new()?;
        for (name, value) in self.exported() {
            variables.set(name, value)?;
            variables.export(name, true)?;
        }
        Ok(variables)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.item(name, &Key::FIRST)
    }

    pub(crate) fn item(&self, name: &str, key: &Key) -> Option<&str> {
        self.find(name)?.array.get(key)
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Variable> {
        self.0.scopes.iter().rev().find_map(|scope| scope.entries.get(name))
    }

    pub(crate) fn is_associative(&self, name: &str) -> bool {
        self.find(name).is_some_and(|variable| variable.array.is_associative())
    }

    /// `$IFS`.
    pub(crate) fn separators(&self) -> &str {
        self.get("IFS").unwrap_or(DEFAULT_SEPARATORS)
    }

    pub(crate) fn exported(&self) -> BTreeMap<&str, &str> {
        let visible: BTreeMap<_, _> = self.0.scopes.iter().flat_map(|scope| &scope.entries).collect();
        let exported = visible.into_iter().filter(|(_, variable)| variable.exported && !variable.is_array);
        exported.filter_map(|(name, variable)| Some((&**name, variable.array.get(&Key::FIRST)?))).collect()
    }

    pub(crate) fn set(&mut self, name: &str, value: impl AsRef<str>) -> Result<()> {
        self.writable(name)?.array.set(&Key::FIRST, value.as_ref(), false)
    }

    pub(crate) fn set_items(&mut self, name: &str, items: Texts) -> Result<()> {
        self.writable(name).map(|variable| (variable.array, variable.is_array) = (items.into(), true))
    }

    pub(crate) fn writable(&mut self, name: &str) -> Result<&mut Variable> {
        Some(self.variable(name)?).filter(|variable| !variable.readonly).ok_or_else(|| read_only(name))
    }

    pub(crate) fn check_writable(&self, name: &str) -> Result<()> {
        if self.find(name).is_some_and(|variable| variable.readonly) { Err(read_only(name)) } else { Ok(()) }
    }

    pub(crate) fn export(&mut self, name: &str, exported: bool) -> Result<(), Stop> {
        self.variable(name).map(|variable| variable.exported = exported)
    }

    pub(crate) fn unset(&mut self, name: &str) -> Result<()> {
        self.writable(name).map(|variable| *variable = Variable::default())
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

    /// It is made if need be, and can be changed even if it is read-only.
    pub(crate) fn variable(&mut self, name: &str) -> Result<&mut Variable, Stop> {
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

fn read_only(name: &str) -> Halt {
    Halt::Abort(format!("{name}: readonly variable"))
}
