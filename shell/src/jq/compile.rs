//! From a filter's text to a program.

use alloc::collections::BTreeSet;

use jaq_core::compile::Undefined;
use jaq_core::load::lex::Token;
use jaq_core::load::parse::Def;
use jaq_core::load::{Arena, File, Lexer, Loader, Parser};
use jaq_core::{Compiler, Filter};

use super::natives::{self, Jq};
use super::rewrite::{Rewriter, Term};
use crate::prelude::*;
use crate::text::excerpt;

/// One definition a line, each using only natives and other lines. Only those in use are compiled.
const PRELUDE: &str = include_str!("prelude.jq");
const MAIN: &str = "_main";
/// jaq parses and compiles by recursion, which these keep within the stack.
const MAX_BRACKETS: usize = 500;
const MAX_TOKENS: usize = 4_000;

pub(super) struct Program {
    pub(super) filter: Filter<Jq>,
    pub(super) reads_inputs: bool,
}

/// `variables` are the names of the global ones, each with its `$`.
pub(super) fn compile(text: &str, variables: &[String]) -> Result<Program, String> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).count();
    if text.matches(['(', '[', '{']).count() > MAX_BRACKETS
        || words + text.matches(|c: char| c.is_ascii_punctuation()).count() > MAX_TOKENS
    {
        return Err(format!(
            "a filter has at most {MAX_BRACKETS} brackets and {MAX_TOKENS} words and signs; pass data with --argjson"
        ));
    }
    let mut rewriter = Rewriter { trusted: !text.contains("def"), ..Rewriter::default() };
    let main = rewriter.definition(Def { name: MAIN, args: Vec::new(), body: parse(text)? });
    rewriter.problem.map_or(Ok(()), Err)?;
    let mut definitions = Vec::new();
    let called = rewriter.called.clone();
    include(&called, &mut BTreeSet::new(), &mut definitions, &mut rewriter.called);
    definitions.push(main);

    let arena = Arena::default();
    let modules =
        Loader::new(definitions).load(&arena, File { code: MAIN, path: () }).map_err(|_| "it cannot be loaded")?;
    let compiler = Compiler::default().with_funs(natives::all()).with_global_vars(variables.iter().map(String::as_str));
    let filter =
        compiler.compile(modules).map_err(|errors| match errors.iter().flat_map(|(_, errors)| errors).next() {
            Some((name, Undefined::Filter(arity))) => {
                format!("{name}/{arity} is not defined; a field is written .{name}")
            }
            Some((name, _)) => format!("{name} is not defined; pass a shell variable with --arg NAME \"$NAME\""),
            None => "it cannot be compiled".into(),
        })?;
    Ok(Program { filter, reads_inputs: rewriter.called.contains("inputs") })
}

fn parse(text: &str) -> Result<Term<'_>, String> {
    let expected = |what: &str, found: &str| match found {
        "" => format!("syntax error: expected {what} at the end of the filter"),
        _ => format!("syntax error: expected {what} at `{}`", excerpt(found)),
    };
    let tokens = Lexer::new(text)
        .lex()
        .map_err(|errors| errors.first().map(|(what, found)| expected(what.as_str(), found)).unwrap_or_default())?;
    if tokens.is_empty() {
        return Ok(Term::Id);
    }
    let parsed = Parser::new(&tokens).parse(|parser| parser.term());
    parsed.map_err(|errors| {
        errors.first().map(|(what, found)| expected(what.as_str(), Token::opt_as_str(*found, text))).unwrap_or_default()
    })
}

/// Adds the prelude's definitions of `names`, each after those that it calls.
fn include<'s>(
    names: &BTreeSet<&'s str>,
    seen: &mut BTreeSet<&'s str>,
    definitions: &mut Vec<Def<&'s str>>,
    called: &mut BTreeSet<&'s str>,
) {
    for name in names {
        if !seen.insert(name) {
            continue;
        }
        let defines = |line: &&str| line[4..].strip_prefix(name).is_some_and(|rest| rest.starts_with(['(', ':']));
        let mut rewriter = Rewriter { trusted: true, ..Rewriter::default() };
        let parsed = PRELUDE
            .lines()
            .filter(defines)
            .flat_map(|line| jaq_core::load::parse(line, |parser| parser.defs()))
            .flatten();
        let own: Vec<_> = parsed.map(|definition| rewriter.definition(definition)).collect();
        include(&rewriter.called, seen, definitions, called);
        called.extend(rewriter.called);
        definitions.extend(own);
    }
}
