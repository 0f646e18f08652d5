//! Turns a syntax tree into instructions.

mod calls;
mod expressions;
mod statements;

use alloc::collections::BTreeMap;

use super::code::{Function, List, Op, Program, Slot, Source, Target};
use super::syntax::{Section, Tree};
use super::table::Table;
use super::value::Value;
use super::{INVALID, special};
use crate::prelude::*;
use crate::run::{Halt, Result};

struct Compiler<'a> {
    tree: &'a Tree<'a>,
    program: Program,
    /// Where each label is.
    labels: Vec<Target>,
    /// There is none in a function.
    section: Option<Section>,
    /// The passing results of the function that is being compiled.
    temporaries: Vec<Slot>,
    /// Where `break` and `continue` go.
    loop_exits: (Option<Target>, Option<Target>),
    patterns: BTreeMap<&'a str, Slot>,
    /// A slot that is never set.
    unset: Slot,
}

pub(super) fn compile(tree: &Tree<'_>) -> Result<Program> {
    let mut program = Program { slots: vec![Value::Unset; tree.names.len() + 1], ..Program::default() };
    for (name, slot) in &tree.globals {
        program.globals.insert((*name).into(), *slot);
        if tree.arrays.contains(slot) && *slot >= special::ARRAYS[0] {
            program.slots[*slot as usize] = Value::Array(Table::within(0)?);
        }
    }
    let mut compiler = Compiler {
        tree,
        program,
        labels: Vec::new(),
        section: None,
        temporaries: Vec::new(),
        loop_exits: (None, None),
        patterns: BTreeMap::new(),
        unset: tree.names.len() as Slot,
    };
    compiler.rules()?;
    compiler.section = None;
    for function in &tree.functions {
        let start = compiler.here();
        compiler.temporaries.clone_from(&function.parameters);
        function.body.iter().try_for_each(|body| compiler.statement(body))?;
        compiler.emit(Op::Return(compiler.unset));
        let slots = core::mem::take(&mut compiler.temporaries);
        let arrays = function.parameters.iter().copied().filter(|slot| tree.arrays.contains(slot)).collect();
        compiler.program.functions.push(Function { start, parameters: function.parameters.len(), slots, arrays });
    }
    let Compiler { mut program, labels, .. } = compiler;
    program.code.iter_mut().filter_map(Op::target).for_each(|target| *target = labels[*target as usize]);
    let has_file_rules =
        [Section::BeginFile, Section::EndFile].iter().any(|section| !tree.sections[*section as usize].is_empty());
    if has_file_rules && program.code.iter().any(|op| matches!(op, Op::Getline { source: Source::Main, .. })) {
        return Err(invalid("a plain getline is not supported beside BEGINFILE or ENDFILE; use FNR == 1"));
    }
    Ok(program)
}

fn invalid(problem: &str) -> Halt {
    Halt::lacking(INVALID, problem)
}

impl Compiler<'_> {
    fn rules(&mut self) -> Result<()> {
        let [open, read, file_end, end] = [(); 4].map(|()| self.label());
        self.section(Section::Begin)?;
        let reads = self.tree.sections[1..].iter().any(|rules| !rules.is_empty());
        if !reads {
            self.emit(Op::Jump(end));
        }
        self.place(open);
        self.emit(Op::OpenFile(end));
        self.section(Section::BeginFile)?;
        self.program.next = self.place(read);
        self.emit(Op::NextRecord(file_end));
        self.section(Section::Records)?;
        self.emit(Op::Jump(read));
        self.program.next_file = self.place(file_end);
        self.section(Section::EndFile)?;
        self.emit(Op::Jump(open));
        self.program.exit = self.place(end);
        self.emit(Op::Ending);
        self.section(Section::End)?;
        self.emit(Op::Finish);
        Ok(())
    }

    fn section(&mut self, section: Section) -> Result<()> {
        self.section = Some(section);
        self.tree.sections[section as usize].iter().try_for_each(|rule| self.statement(rule))
    }

    fn emit(&mut self, op: Op) {
        self.program.code.push(op);
    }

    fn here(&self) -> Target {
        self.program.code.len() as Target
    }

    fn label(&mut self) -> Target {
        self.labels.push(0);
        self.labels.len() as Target - 1
    }

    fn place(&mut self, label: Target) -> Target {
        self.labels[label as usize] = self.here();
        self.here()
    }

    fn constant(&mut self, value: Value) -> Slot {
        self.program.slots.push(value);
        self.program.slots.len() as Slot - 1
    }

    /// No two instructions share one, so each keeps its type and its buffer from one turn to the next.
    fn temporary(&mut self) -> Slot {
        let slot = self.constant(Value::Unset);
        self.temporaries.push(slot);
        slot
    }

    fn list(&mut self, slots: impl IntoIterator<Item = Slot>) -> List {
        let start = self.program.lists.len() as u32;
        self.program.lists.extend(slots);
        List { start, end: self.program.lists.len() as u32 }
    }
}
