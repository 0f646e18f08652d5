//! A pattern as steps for the [backtracker](super::backtrack).

use alloc::collections::BTreeMap;

use memchr::memmem::Finder;
use regex_automata::util::look::Look;
use regex_syntax::hir::{Dot, Hir, HirKind, Repetition};

use super::set::Set;
use super::source::{Mark, Problem, Source};
use super::{MAX_COMPILED_BYTES, NO_SUCH_GROUP, TOO_LARGE};
use crate::prelude::*;

/// A group's places: where it starts, where it ends, and where it was last entered.
pub(super) const PLACES_PER_GROUP: usize = 3;

pub(super) struct Program {
    pub(super) steps: Vec<Step>,
    /// Those of the groups, and then one for each loop.
    pub(super) places: usize,
    pub(super) bytes: usize,
    /// A text that each match starts with or comes after, and how far past its start the match's is.
    pub(super) lead: Option<(Box<Finder<'static>>, usize)>,
}

pub(super) enum Step {
    Literal(Box<[u8]>),
    /// As many characters of the set as there are, within the bounds.
    Run {
        set: Set,
        least: usize,
        most: usize,
    },
    Look(Look),
    /// The second is tried if the first fails.
    Fork(usize, usize),
    Jump(usize),
    Note(usize),
    Close(usize),
    /// Leaves a loop whose turn has matched nothing.
    Progress {
        place: usize,
        exit: usize,
    },
    Reference {
        group: usize,
        ignore_case: bool,
    },
    /// Each of these three is followed by its own steps, through a `Done`.
    Ahead {
        negated: bool,
        next: usize,
    },
    Behind {
        negated: bool,
        least: usize,
        most: usize,
        next: usize,
    },
    Atomic {
        next: usize,
    },
    Call(usize),
    Done,
}

struct Compiler<'a> {
    source: &'a Source,
    program: Program,
    /// Each `Call`, with its group.
    calls: Vec<(usize, usize)>,
    groups: BTreeMap<usize, &'a Hir>,
}

impl Program {
    pub(super) fn new(hir: &Hir, source: &Source) -> Result<Self, Problem> {
        let program = Self { steps: Vec::new(), places: source.names.len() * PLACES_PER_GROUP, bytes: 0, lead: None };
        let mut compiler = Compiler { source, program, calls: Vec::new(), groups: BTreeMap::from([(0, hir)]) };
        compiler.apart(hir)?;
        let mut starts = BTreeMap::from([(0, 0)]);
        while let Some((call, group)) = compiler.calls.pop() {
            let start = *starts.entry(group).or_insert(compiler.here());
            if start == compiler.here() {
                compiler.apart(compiler.groups.get(&group).ok_or(NO_SUCH_GROUP)?)?;
            }
            compiler.program.steps[call] = Step::Call(start);
        }
        let mut program = compiler.program;
        let finder = |bytes: &[u8]| Box::new(Finder::new(bytes).into_owned());
        let notes = program.steps.iter().take_while(|step| matches!(step, Step::Note(_))).count();
        program.lead = match &program.steps[notes..] {
            [Step::Literal(bytes), ..] => Some((finder(bytes), 0)),
            [Step::Behind { negated: false, .. }, Step::Literal(bytes), Step::Done, ..] => {
                Some((finder(bytes), bytes.len()))
            }
            _ => None,
        };
        Ok(program)
    }
}

impl<'a> Compiler<'a> {
    fn apart(&mut self, hir: &'a Hir) -> Result<(), Problem> {
        self.compile(hir)?;
        self.add(Step::Done).map(drop)
    }

    fn compile(&mut self, hir: &'a Hir) -> Result<(), Problem> {
        let step = match hir.kind() {
            HirKind::Empty => return Ok(()),
            HirKind::Literal(literal) => Step::Literal(literal.0.clone()),
            HirKind::Class(class) => Step::Run { set: Set::new(class), least: 1, most: 1 },
            HirKind::Look(look) => Step::Look(Look::from_repr(look.as_repr()).ok_or("an anchor is unknown")?),
            HirKind::Concat(parts) => return parts.iter().try_for_each(|part| self.compile(part)),
            HirKind::Alternation(choices) => return self.alternation(choices),
            HirKind::Repetition(repeated) => return self.repetition(repeated),
            HirKind::Capture(group) => return self.marked(self.source.mark(group).ok_or(NO_SUCH_GROUP)?, &group.sub),
        };
        self.add(step).map(drop)
    }

    fn marked(&mut self, mark: Mark, inner: &'a Hir) -> Result<(), Problem> {
        let start = self.add(Step::Done)?;
        self.program.steps[start] = match mark {
            Mark::Group(group) => {
                self.groups.insert(group, inner);
                self.compile(inner)?;
                self.add(Step::Close(group))?;
                Step::Note(group * PLACES_PER_GROUP + 2)
            }
            Mark::Reference(group) if !(1..self.source.names.len()).contains(&group) => {
                return Err(NO_SUCH_GROUP.into());
            }
            Mark::Reference(group) => Step::Reference { group, ignore_case: matches!(inner.kind(), HirKind::Class(_)) },
            Mark::Call(group) => {
                self.calls.push((start, group));
                Step::Done
            }
            Mark::Keep => Step::Note(0),
            Mark::Atomic => self.apart(inner).map(|()| Step::Atomic { next: self.here() })?,
            Mark::Around { behind: false, negated } => {
                self.apart(inner).map(|()| Step::Ahead { negated, next: self.here() })?
            }
            Mark::Around { behind: true, negated } => {
                self.apart(inner)?;
                let loose = loosened(inner, self.source);
                let (least, most) = (loose.properties().minimum_len(), loose.properties().maximum_len());
                Step::Behind { negated, least: least.unwrap_or(0), most: most.unwrap_or(usize::MAX), next: self.here() }
            }
        };
        Ok(())
    }

    fn alternation(&mut self, choices: &'a [Hir]) -> Result<(), Problem> {
        let Some((last, others)) = choices.split_last() else { return Ok(()) };
        let mut exits = Vec::new();
        for choice in others {
            let fork = self.add(Step::Done)?;
            self.compile(choice)?;
            exits.push(self.add(Step::Done)?);
            self.program.steps[fork] = Step::Fork(fork + 1, self.here());
        }
        self.compile(last)?;
        exits.into_iter().for_each(|exit| self.program.steps[exit] = Step::Jump(self.here()));
        Ok(())
    }

    fn repetition(&mut self, Repetition { min, max, greedy, sub }: &'a Repetition) -> Result<(), Problem> {
        if let (HirKind::Class(class), true) = (sub.kind(), greedy) {
            let (least, most) = (*min as usize, max.map_or(usize::MAX, |max| max as usize));
            return self.add(Step::Run { set: Set::new(class), least, most }).map(drop);
        }
        (0..*min).try_for_each(|_| self.compile(sub))?;
        let mut forks = Vec::new();
        for _ in 0..max.map_or(1, |max| max - min) {
            let (fork, place) = (self.add(Step::Done)?, self.program.places);
            forks.push(fork);
            if max.is_some() {
                self.compile(sub)?;
                continue;
            }
            self.program.places += 1;
            self.add(Step::Note(place))?;
            self.compile(sub)?;
            self.add(Step::Progress { place, exit: self.here() + 2 })?;
            self.add(Step::Jump(fork))?;
        }
        let exit = self.here();
        for fork in forks {
            self.program.steps[fork] = if *greedy { Step::Fork(fork + 1, exit) } else { Step::Fork(exit, fork + 1) };
        }
        Ok(())
    }

    fn here(&self) -> usize {
        self.program.steps.len()
    }

    fn add(&mut self, step: Step) -> Result<usize, Problem> {
        self.program.bytes += size_of::<Step>()
            + match &step {
                Step::Literal(bytes) => bytes.len(),
                Step::Run { set, .. } => set.size(),
                _ => 0,
            };
        self.program.steps.push(step);
        if self.program.bytes > MAX_COMPILED_BYTES { Err(TOO_LARGE.into()) } else { Ok(self.here() - 1) }
    }
}

/// A regular pattern that matches wherever `hir` does, and perhaps elsewhere.
pub(super) fn loosened(hir: &Hir, source: &Source) -> Hir {
    let each = |parts: &[Hir]| parts.iter().map(|part| loosened(part, source)).collect();
    match hir.kind() {
        HirKind::Concat(parts) => Hir::concat(each(parts)),
        HirKind::Alternation(parts) => Hir::alternation(each(parts)),
        HirKind::Repetition(repeated) => Hir::repetition(repeated.with(loosened(&repeated.sub, source))),
        HirKind::Capture(group) => match source.mark(group) {
            Some(Mark::Around { .. } | Mark::Keep) => Hir::empty(),
            Some(Mark::Reference(_) | Mark::Call(_)) => {
                Hir::repetition(Repetition { min: 0, max: None, greedy: false, sub: Box::new(Hir::dot(Dot::AnyByte)) })
            }
            _ => loosened(&group.sub, source),
        },
        _ => hir.clone(),
    }
}
