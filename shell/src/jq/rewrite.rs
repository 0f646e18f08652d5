//! Rewrites a parsed filter so that it can be stopped, and means what it does in jq.
//!
//! jaq has no limits of its own. A tick, which halts the filter once a limit has been passed, goes
//! wherever work can multiply. No call stays a tail call, so recursion is bounded by the stack.

use alloc::collections::BTreeSet;

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Def, Pattern};
use jaq_core::ops::Math;
use jaq_core::path::{Opt, Part, Path};

use crate::prelude::*;

pub(super) type Term<'s> = jaq_core::load::parse::Term<&'s str>;

/// No filter can spell these names, so none can redefine them.
pub(super) const TICK: &str = "!tick";
pub(super) const PATH: &str = "!path";
pub(super) const UPDATE: &str = "!update";
const BOUND: &str = "$!";
/// Filters that take no argument and have one output.
const SINGLE: [&str; 12] = [
    "true",
    "false",
    "null",
    "not",
    "type",
    "length",
    "keys",
    "add",
    "tostring",
    "tonumber",
    "floor",
    "ascii_downcase",
];
/// Each copies its input, and no tick fits between them.
const MAX_SLICES: usize = 8;

#[derive(Default)]
pub(super) struct Rewriter<'s> {
    /// The filters that are called.
    pub(super) called: BTreeSet<&'s str>,
    /// It rewrites the prelude, or a filter that defines nothing, so each name has its usual meaning.
    pub(super) trusted: bool,
    pub(super) problem: Option<&'static str>,
}

/// A term, and whether it is sure to have exactly one output or error.
type Rewritten<'s> = (Term<'s>, bool);

impl<'s> Rewriter<'s> {
    pub(super) fn definition(&mut self, definition: Def<&'s str>) -> Def<&'s str> {
        let outer = core::mem::take(&mut self.called);
        let (body, _) = self.term(definition.body);
        // A definition that calls nothing can neither recurse nor double the work of another.
        let ticks = self.called.contains(definition.name) || (!self.trusted && !self.called.is_empty());
        self.called.extend(outer);
        Def { body: if ticks { after_tick(before_tick(body)) } else { body }, ..definition }
    }

    fn term(&mut self, term: Term<'s>) -> Rewritten<'s> {
        match term {
            Term::Id | Term::Num(_) | Term::Var(_) | Term::Arr(None) => (term, true),
            Term::Recurse | Term::Break(_) => (term, false),
            Term::Str(format, parts) => self.text(format, parts),
            Term::Arr(Some(items)) => (before_tick(Term::Arr(Some(self.boxed(*items)))), true),
            Term::Obj(entries) => {
                let mut single = true;
                let entries = entries.into_iter().map(|(key, value)| {
                    (self.operand(key, &mut single), value.map(|value| self.operand(value, &mut single)))
                });
                let object = Term::Obj(entries.collect());
                (if single { object } else { before_tick(object) }, single)
            }
            Term::Neg(inner) => {
                let (inner, single) = self.term(*inner);
                (Term::Neg(Box::new(inner)), single)
            }
            Term::BinOp(left, operator, right) => {
                let (left, right) = (self.term(*left), self.term(*right));
                self.binary(left, operator, right)
            }
            Term::Label(name, body) => (Term::Label(name, self.boxed(*body)), false),
            Term::Fold(name, source, pattern, arguments) => (self.fold(name, *source, pattern, arguments), false),
            Term::TryCatch(body, handler) => (
                Term::TryCatch(self.boxed(*body), handler.map(|handler| Box::new(after_tick(self.term(*handler).0)))),
                false,
            ),
            Term::IfThenElse(branches, otherwise) => {
                let (mut single, mut rewritten) = (true, Vec::new());
                for (test, then) in branches {
                    let ((test, test_single), (then, then_single)) = (self.term(test), self.term(then));
                    single &= test_single && then_single;
                    rewritten.push((if test_single { test } else { before_tick(test) }, then));
                }
                let otherwise = otherwise.map(|otherwise| self.term(*otherwise));
                single &= otherwise.as_ref().is_none_or(|(_, single)| *single);
                (Term::IfThenElse(rewritten, otherwise.map(|(otherwise, _)| Box::new(otherwise))), single)
            }
            Term::Def(definitions, body) => (
                Term::Def(
                    definitions.into_iter().map(|definition| self.definition(definition)).collect(),
                    self.boxed(*body),
                ),
                false,
            ),
            Term::Call(name, arguments) => {
                self.called.insert(name);
                let single = self.trusted && arguments.is_empty() && SINGLE.contains(&name);
                let arguments = arguments.into_iter().map(|argument| self.term(argument));
                (
                    Term::Call(
                        name,
                        arguments.map(|(term, single)| if single { term } else { after_tick(term) }).collect(),
                    ),
                    single,
                )
            }
            Term::Path(base, Path(parts)) => self.path(*base, parts),
        }
    }

    fn boxed(&mut self, term: Term<'s>) -> Box<Term<'s>> {
        Box::new(self.term(term).0)
    }

    /// A term whose outputs are combined with others. Where it has none, jaq would drop a halt.
    fn operand(&mut self, term: Term<'s>, all_single: &mut bool) -> Term<'s> {
        let (term, single) = self.term(term);
        *all_single &= single;
        if single { term } else { after_tick(before_tick(term)) }
    }

    fn binary(
        &mut self,
        (left, left_single): Rewritten<'s>,
        operator: BinaryOp<&'s str>,
        (right, right_single): Rewritten<'s>,
    ) -> Rewritten<'s> {
        let update = |left, change| {
            Term::Call(UPDATE, vec![Term::Arr(Some(Box::new(Term::Call(PATH, vec![before_tick(left)])))), change])
        };
        let single = left_single
            && right_single
            && !matches!(operator, BinaryOp::Comma | BinaryOp::Pipe(Some(Pattern::Arr(_) | Pattern::Obj(_))));
        let term = match operator {
            BinaryOp::Pipe(None | Some(Pattern::Var(_))) | BinaryOp::Or | BinaryOp::And if left_single => {
                join(left, operator, right)
            }
            BinaryOp::Pipe(pattern) => {
                join(left, BinaryOp::Pipe(pattern.map(|pattern| self.pattern(pattern))), after_tick(right))
            }
            BinaryOp::Comma | BinaryOp::Alt | BinaryOp::Or | BinaryOp::And => join(left, operator, after_tick(right)),
            BinaryOp::Cmp(_) if left_single && is_literal(&right) => join(left, operator, right),
            BinaryOp::Math(Math::Add | Math::Sub | Math::Div | Math::Rem)
                if left_single && matches!(right, Term::Num(_)) =>
            {
                join(left, operator, right)
            }
            BinaryOp::Math(_) | BinaryOp::Cmp(_) => before_tick(match (left_single, right_single) {
                (_, true) => join(left, operator, right),
                (true, false) => join(left, operator, after_tick(right)),
                // In jq the right side varies the slowest.
                (false, false) => bind(right, join(left, operator, Term::Var(BOUND))),
            }),
            BinaryOp::Update => update(left, right),
            BinaryOp::Assign => bind(right, update(left, Term::Var(BOUND))),
            BinaryOp::UpdateMath(operator) => {
                bind(right, update(left, join(Term::Id, BinaryOp::Math(operator), Term::Var(BOUND))))
            }
            BinaryOp::UpdateAlt => bind(right, update(left, join(Term::Id, BinaryOp::Alt, Term::Var(BOUND)))),
        };
        (term, single)
    }

    fn text(&mut self, format: Option<&'s str>, parts: Vec<StrPart<&'s str, Term<'s>>>) -> Rewritten<'s> {
        self.called.extend(format);
        let (mut pieces, mut literal) = (Vec::new(), Vec::new());
        for part in parts {
            let StrPart::Term(term) = part else {
                literal.push(part);
                continue;
            };
            let (term, single) = self.term(term);
            pieces.extend((!literal.is_empty()).then(|| (Term::Str(None, core::mem::take(&mut literal)), true)));
            pieces.push((before_tick(Term::Str(format, vec![StrPart::Term(term)])), single && format.is_none()));
        }
        pieces.extend((!literal.is_empty()).then_some((Term::Str(None, literal), true)));
        let joined = pieces.into_iter().reduce(|left, right| self.binary(left, BinaryOp::Math(Math::Add), right));
        joined.unwrap_or((Term::Str(None, Vec::new()), true))
    }

    /// Where an update has several outputs, jq goes on from the last, while jaq would follow each
    /// and keep all earlier states. So the state becomes the array of those outputs.
    fn fold(
        &mut self,
        name: &'s str,
        source: Term<'s>,
        pattern: Pattern<&'s str>,
        arguments: Vec<Term<'s>>,
    ) -> Term<'s> {
        let (source, pattern) = (Box::new(before_tick(self.term(source).0)), self.pattern(pattern));
        let mut arguments = arguments.into_iter().map(|argument| self.term(argument));
        let (Some((start, _)), Some((update, single))) = (arguments.next(), arguments.next()) else {
            return Term::Fold(name, source, pattern, Vec::new());
        };
        let mut others: Vec<_> = arguments.map(|(term, _)| term).collect();
        let all = |term| Term::Arr(Some(Box::new(term)));
        let part = |term, part| Term::Path(Box::new(term), Path(vec![(part, Opt::Essential)]));
        let last = || Part::Index(Term::Num("-1"));
        let first_two = match name {
            _ if single => [Term::Var(BOUND), update],
            "reduce" => [Term::Var(BOUND), part(all(update), last())],
            _ => {
                let extract = others.pop().unwrap_or_default();
                others.push(join(part(Term::Id, Part::Range(None, None)), BinaryOp::Pipe(None), after_tick(extract)));
                [all(Term::Var(BOUND)), all(join(part(Term::Id, last()), BinaryOp::Pipe(None), update))]
            }
        };
        bind(start, Term::Fold(name, source, pattern, first_two.into_iter().chain(others).collect()))
    }

    fn path(&mut self, base: Term<'s>, parts: Vec<(Part<Term<'s>>, Opt)>) -> Rewritten<'s> {
        let ((base, mut single), mut slices, mut computed) = (self.term(base), 0, false);
        let parts = parts.into_iter().map(|(part, opt)| {
            single &= matches!(opt, Opt::Essential) && !matches!(part, Part::Range(None, None));
            slices += usize::from(matches!(part, Part::Range(Some(_), _) | Part::Range(_, Some(_))));
            let mut index = |term| {
                computed |= !is_literal(&term);
                self.operand(term, &mut single)
            };
            match part {
                Part::Index(term) => (Part::Index(index(term)), opt),
                Part::Range(from, to) => (Part::Range(from.map(&mut index), to.map(index)), opt),
            }
        });
        let parts = parts.collect();
        if slices > MAX_SLICES {
            self.problem = Some("a path has at most 8 slices; put a | between them");
        }
        let path = Term::Path(Box::new(if computed || slices > 0 { before_tick(base) } else { base }), Path(parts));
        (path, single)
    }

    fn pattern(&mut self, pattern: Pattern<&'s str>) -> Pattern<&'s str> {
        match pattern {
            Pattern::Var(_) => pattern,
            Pattern::Arr(items) => Pattern::Arr(items.into_iter().map(|item| self.pattern(item)).collect()),
            Pattern::Obj(entries) => Pattern::Obj(
                entries.into_iter().map(|(key, item)| (self.operand(key, &mut false), self.pattern(item))).collect(),
            ),
        }
    }
}

fn is_literal(term: &Term<'_>) -> bool {
    matches!(term, Term::Num(_))
        || matches!(term, Term::Str(None, parts) if matches!(parts[..], [] | [StrPart::Str(_)]))
}

fn join<'s>(left: Term<'s>, operator: BinaryOp<&'s str>, right: Term<'s>) -> Term<'s> {
    Term::BinOp(Box::new(left), operator, Box::new(right))
}

fn bind<'s>(value: Term<'s>, body: Term<'s>) -> Term<'s> {
    join(value, BinaryOp::Pipe(Some(Pattern::Var(BOUND))), after_tick(body))
}

fn after_tick(term: Term<'_>) -> Term<'_> {
    join(Term::Call(TICK, Vec::new()), BinaryOp::Pipe(None), term)
}

fn before_tick(term: Term<'_>) -> Term<'_> {
    join(term, BinaryOp::Pipe(None), Term::Call(TICK, Vec::new()))
}
