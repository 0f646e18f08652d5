//! Regular expressions, with a bound on the work of each search.

mod cache;
mod posix;

use core::cell::OnceCell;
use core::ops::Range;

pub(crate) use cache::Regexes;
use memchr::memmem::Finder;
use regex_automata::util::captures::Captures;
use regex_automata::{Anchored, Input, MatchKind, meta};
use regex_syntax::hir::{Hir, HirKind};

use crate::memory::Lease;
use crate::meter::Meter;
use crate::prelude::*;
use crate::{Stop, text};

pub(crate) const MAX_PATTERN_BYTES: usize = 64 << 10;
const MAX_COMPILED_BYTES: usize = 2 << 20;
/// A search cannot be interrupted, and at worst takes the text's length times the pattern's.
const MAX_SEARCH_WORK: usize = 1 << 27;

pub(crate) struct Regex {
    engine: Engine,
    /// How many places of the pattern can be in play at once.
    width: usize,
    _lease: Lease,
}

enum Engine {
    Literal(Box<Finder<'static>>),
    Automaton {
        first: meta::Regex,
        /// Of alternatives that match at one place, POSIX takes the longest and not the first.
        longest: OnceCell<Option<meta::Regex>>,
        /// To build that from when it is first needed, unless the pattern has no choices.
        choices: Option<Hir>,
    },
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Syntax {
    #[default]
    Basic,
    Extended,
    Fixed,
    Perl,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Options {
    pub(crate) syntax: Syntax,
    pub(crate) ignore_case: bool,
    /// `^` and `$` match at each line.
    pub(crate) multi_line: bool,
    pub(crate) whole_word: bool,
    pub(crate) whole_line: bool,
}

/// The places of a match and of its groups.
pub(crate) struct Groups {
    pub(crate) whole: Range<usize>,
    captures: Option<Captures>,
}

impl Groups {
    pub(crate) fn get(&self, index: usize) -> Option<Range<usize>> {
        if index == 0 { Some(self.whole.clone()) } else { Some(self.captures.as_ref()?.get_group(index)?.range()) }
    }
}

impl Regex {
    fn new(patterns: &[&str], options: Options, meter: &Meter) -> Result<Result<Self, String>, Stop> {
        let regex = Self::compile(patterns, options);
        meter.pulse()?;
        let (engine, width) = match regex {
            Ok(compiled) => compiled,
            Err(problem) => return Ok(Err(problem)),
        };
        let size = match &engine {
            Engine::Literal(finder) => finder.needle().len(),
            // Its caches grow too.
            Engine::Automaton { first, .. } => 2 * first.memory_usage() + (128 << 10),
        };
        Ok(Ok(Self { engine, width, _lease: Lease::of(size)? }))
    }

    fn compile(patterns: &[&str], options: Options) -> Result<(Engine, usize), String> {
        let Options { syntax, ignore_case, multi_line, whole_word, whole_line } = options;
        if patterns.iter().map(|pattern| pattern.len() + 1).sum::<usize>() > MAX_PATTERN_BYTES {
            return Err("the patterns are over 64 KiB; use fewer at a time".into());
        }
        if let ([pattern], false) = (patterns, ignore_case || whole_word || whole_line)
            && (syntax == Syntax::Fixed || !pattern.contains(|c| "\\.[]*^$+?(){}|".contains(c)))
        {
            return Ok((Engine::Literal(Box::new(Finder::new(&text::encode(pattern)).into_owned())), 1));
        }
        let translate = |pattern: &&str| match syntax {
            Syntax::Fixed => Ok(pattern.chars().map(posix::literal).collect()),
            Syntax::Perl => Ok((*pattern).into()),
            Syntax::Basic | Syntax::Extended => posix::translate(pattern, syntax == Syntax::Extended),
        };
        let source = patterns.iter().map(translate).collect::<Result<Vec<String>, _>>()?.join("|");
        let source = match () {
            () if patterns.is_empty() => "[a&&b]".into(),
            () if whole_line => format!("^(?:{source})$"),
            () if whole_word => format!(r"\b{{start-half}}(?:{source})\b{{end-half}}"),
            () => source,
        };
        let mut parser = regex_syntax::ParserBuilder::new();
        parser.utf8(false).nest_limit(100).case_insensitive(ignore_case).multi_line(multi_line);
        let hir = parser.dot_matches_new_line(!multi_line && syntax != Syntax::Perl).build().parse(&source);
        let hir = hir.map_err(|error| {
            let cause = error.to_string();
            let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
            let advice =
                if source.contains("(?") || source.contains(r"\K") { r"; try sed -nE 's/.*(PART).*/\1/p'" } else { "" };
            format!("invalid regular expression: {cause}{advice}")
        })?;
        let first = build(&hir, MatchKind::LeftmostFirst)
            .ok_or("the regular expression is too large; use smaller counts in {}")?;
        // Without a choice or a repeated group, the greedy match is the longest.
        let has_choices =
            syntax != Syntax::Perl && (source.contains('|') || hir.properties().explicit_captures_len() > 0);
        let width = width(&hir).max(1);
        Ok((Engine::Automaton { first, longest: OnceCell::new(), choices: has_choices.then_some(hir) }, width))
    }

    /// The name of each group, starting with the whole match.
    pub(crate) fn group_names(&self) -> Vec<Option<&str>> {
        match &self.engine {
            Engine::Literal(_) => vec![None],
            Engine::Automaton { first, .. } => first.group_info().all_names().map(|(_, _, name)| name).collect(),
        }
    }

    pub(crate) fn is_literal(&self) -> bool {
        matches!(self.engine, Engine::Literal(_))
    }

    /// Whether a text of this length can be searched.
    pub(crate) fn can_search(&self, length: usize) -> bool {
        length.saturating_mul(self.width) <= MAX_SEARCH_WORK
    }

    /// Where some match ends, in a search from `start` on. No match ends on an earlier line.
    pub(crate) fn first_end(&self, text: &[u8], start: usize, meter: &Meter) -> Result<Option<usize>, Stop> {
        self.admit(text.len() - start)?;
        let end = match &self.engine {
            Engine::Literal(finder) => finder.find(&text[start..]).map(|at| start + at + finder.needle().len()),
            Engine::Automaton { first, .. } => {
                first.search_half(&Input::new(text).range(start..).earliest(true)).map(|found| found.offset())
            }
        };
        meter.work((end.unwrap_or(text.len()) - start + 1) * self.width).map(|()| end)
    }

    pub(crate) fn is_match(&self, text: &[u8], meter: &Meter) -> Result<bool, Stop> {
        Ok(self.first_end(text, 0, meter)?.is_some())
    }

    /// The first match from `start` on, and its groups if they are wanted.
    pub(crate) fn find(&self, text: &[u8], start: usize, groups: bool, meter: &Meter) -> Result<Option<Groups>, Stop> {
        let Some(rest) = text.get(start..) else { return Ok(None) };
        self.admit(rest.len())?;
        meter.work((rest.len() + 1) * self.width)?;
        let (first, longest) = match &self.engine {
            Engine::Automaton { first, longest, choices } => {
                (first, longest.get_or_init(|| build(choices.as_ref()?, MatchKind::All)))
            }
            Engine::Literal(finder) => {
                let whole = finder.find(rest).map(|at| start + at..start + at + finder.needle().len());
                return Ok(whole.map(|whole| Groups { whole, captures: None }));
            }
        };
        let Some(found) = first.search(&Input::new(text).range(start..)) else { return Ok(None) };
        let here = Input::new(text).range(found.start()..).anchored(Anchored::Yes);
        let longer = longest.as_ref().and_then(|longest| Some((longest, longest.search_half(&here)?.offset())));
        let (regex, end) = longer.filter(|(_, end)| *end > found.end()).unwrap_or((first, found.end()));
        let captures = groups.then(|| {
            let mut captures = regex.create_captures();
            regex.search_captures(&here.range(found.start()..end), &mut captures);
            captures
        });
        Ok(Some(Groups { whole: found.start()..end, captures }))
    }

    fn admit(&self, length: usize) -> Result<(), Stop> {
        match self.can_search(length) {
            true => Ok(()),
            false => {
                Err(Stop::Limit(format!("a text of {length} bytes is too long for so large a regular expression")))
            }
        }
    }
}

/// Where to search after `found`: past an empty match, by one character.
pub(crate) fn after(text: &[u8], found: &Range<usize>) -> usize {
    let continuation = text.iter().skip(found.end + 1).take(3).take_while(|byte| **byte & 0xc0 == 0x80);
    if found.is_empty() { found.end + 1 + continuation.count() } else { found.end }
}

fn build(hir: &Hir, kind: MatchKind) -> Option<meta::Regex> {
    let config = meta::Config::new().match_kind(kind).utf8_empty(false).nfa_size_limit(Some(MAX_COMPILED_BYTES));
    // A full DFA, which another crate's features may offer, takes longer to build than most searches.
    meta::Builder::new().configure(config.dfa(false).hybrid_cache_capacity(512 << 10)).build_from_hir(hir).ok()
}

fn width(hir: &Hir) -> usize {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => 0,
        HirKind::Class(_) => 1,
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Capture(group) => width(&group.sub).saturating_add(1),
        HirKind::Repetition(repeated) => {
            width(&repeated.sub).saturating_mul(repeated.max.unwrap_or(repeated.min).max(1) as usize)
        }
        HirKind::Concat(parts) | HirKind::Alternation(parts) => parts.iter().map(width).fold(0, usize::saturating_add),
    }
}
