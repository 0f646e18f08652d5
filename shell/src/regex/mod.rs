//! Regular expressions. A search takes linear time where the pattern allows, and is held to the limits otherwise.

mod backtrack;
mod cache;
mod perl;
mod posix;
mod program;
mod set;
mod source;

use core::cell::OnceCell;
use core::ops::Range;

pub(crate) use cache::Regexes;
use memchr::memmem::Finder;
use program::{PLACES_PER_GROUP, Program};
use regex_automata::util::captures::Captures;
use regex_automata::{Anchored, Input, MatchKind, meta};
use regex_syntax::hir::{Hir, HirKind};
use set::Run;
pub(crate) use source::Problem;
use source::Source;

use crate::memory::Lease;
use crate::meter::Meter;
use crate::prelude::*;
use crate::{Stop, text};

pub(crate) const MAX_PATTERN_BYTES: usize = 64 << 10;
const MAX_COMPILED_BYTES: usize = 2 << 20;
/// A search cannot be interrupted, and at worst takes the text's length times the pattern's.
const MAX_SEARCH_WORK: usize = 1 << 27;
const TOO_LARGE: &str = "the regular expression is too large; use smaller counts in {}";
const NO_SUCH_GROUP: &str = "a back-reference has no group";

pub(crate) struct Regex {
    engine: Engine,
    /// How many places of the pattern can be in play at once.
    width: usize,
    /// That of each group, starting with the whole match.
    names: Vec<Option<String>>,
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
        /// For a pattern such as `[0-9]+`, whose many short matches a plain loop finds sooner.
        run: Option<Run>,
    },
    /// For back-references, look-around and the like.
    Backtracker {
        program: Program,
        /// Rules out most texts in linear time.
        sieve: meta::Regex,
        longest: bool,
    },
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Syntax {
    #[default]
    Basic,
    Extended,
    /// The extended one with escapes such as `\t`, in sets too.
    Awk,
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
    parts: Parts,
}

enum Parts {
    None,
    Captures(Captures),
    Places(Vec<usize>),
}

impl Groups {
    pub(crate) fn get(&self, index: usize) -> Option<Range<usize>> {
        match &self.parts {
            _ if index == 0 => Some(self.whole.clone()),
            Parts::None => None,
            Parts::Captures(captures) => Some(captures.get_group(index)?.range()),
            Parts::Places(places) => match places.get(index * PLACES_PER_GROUP..)? {
                &[start, end, ..] if end != backtrack::NOWHERE => Some(start..end),
                _ => None,
            },
        }
    }
}

impl Regex {
    fn new(patterns: &[&str], options: Options, meter: &Meter) -> Result<Result<Self, Problem>, Stop> {
        let regex = Self::compile(patterns, options);
        meter.pulse()?;
        Ok(match regex {
            Ok(regex) => Ok(Self { _lease: Lease::of(regex.size())?, ..regex }),
            problem => problem,
        })
    }

    fn compile(patterns: &[&str], options: Options) -> Result<Self, Problem> {
        let Options { syntax, ignore_case, whole_word, whole_line, .. } = options;
        if patterns.iter().map(|pattern| pattern.len() + 1).sum::<usize>() > MAX_PATTERN_BYTES {
            return Err("the patterns are over 64 KiB; use fewer at a time".into());
        }
        if let ([pattern], false) = (patterns, ignore_case || whole_word || whole_line)
            && (syntax == Syntax::Fixed || !pattern.contains(|c| "\\.[]*^$+?(){}|".contains(c)))
        {
            let engine = Engine::Literal(Box::new(Finder::new(&text::encode(pattern)).into_owned()));
            return Ok(Self { engine, width: 1, names: vec![None], _lease: Lease::default() });
        }
        let source = translate(patterns, options)?;
        let hir = parse(&source.text, options)?;
        let (width, engine) = if source.is_regular() {
            let first = build(&hir, MatchKind::LeftmostFirst).ok_or(TOO_LARGE)?;
            // Without a choice or a repeated group, the greedy match is the longest.
            let run = Run::of(&hir);
            let has_choices = syntax != Syntax::Perl && (source.text.contains('|') || source.names.len() > 1);
            (
                width(&hir),
                Engine::Automaton { first, longest: OnceCell::new(), choices: has_choices.then_some(hir), run },
            )
        } else {
            let (program, loose) = (Program::new(&hir, &source)?, program::loosened(&hir, &source));
            let sieve = build(&loose, MatchKind::LeftmostFirst).ok_or(TOO_LARGE)?;
            (width(&loose), Engine::Backtracker { program, sieve, longest: syntax != Syntax::Perl })
        };
        Ok(Self { engine, width: width.max(1), names: source.names, _lease: Lease::default() })
    }

    /// About the memory that it takes, with caches that have yet to grow.
    pub(crate) fn size(&self) -> usize {
        let of_automaton = |automaton: &meta::Regex| 2 * automaton.memory_usage() + (128 << 10);
        match &self.engine {
            Engine::Literal(finder) => size_of::<Finder<'_>>() + finder.needle().len(),
            Engine::Automaton { first, .. } => of_automaton(first),
            Engine::Backtracker { program, sieve, .. } => program.bytes + of_automaton(sieve),
        }
    }

    /// The name of each group, starting with the whole match.
    pub(crate) fn group_names(&self) -> Vec<Option<&str>> {
        self.names.iter().map(Option::as_deref).collect()
    }

    pub(crate) fn is_literal(&self) -> bool {
        matches!(self.engine, Engine::Literal(_))
    }

    /// Whether [`first_end`](Self::first_end) may give a place where there is no match.
    pub(crate) fn backtracks(&self) -> bool {
        matches!(self.engine, Engine::Backtracker { .. })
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
            Engine::Automaton { first, .. } | Engine::Backtracker { sieve: first, .. } => {
                first.search_half(&Input::new(text).range(start..).earliest(true)).map(|found| found.offset())
            }
        };
        meter.work((end.unwrap_or(text.len()) - start + 1) * self.width).map(|()| end)
    }

    pub(crate) fn is_match(&self, text: &[u8], meter: &Meter) -> Result<bool, Stop> {
        let may_match = self.first_end(text, 0, meter)?.is_some();
        Ok(match &self.engine {
            Engine::Backtracker { program, .. } if may_match => {
                backtrack::find(program, text, 0, false, meter)?.is_some()
            }
            _ => may_match,
        })
    }

    /// The first match from `start` on, and its groups if they are wanted.
    pub(crate) fn find(&self, text: &[u8], start: usize, groups: bool, meter: &Meter) -> Result<Option<Groups>, Stop> {
        let Some(rest) = text.get(start..) else { return Ok(None) };
        self.admit(rest.len())?;
        meter.work((rest.len() + 1) * self.width)?;
        let (first, longest) = match &self.engine {
            Engine::Automaton { run: Some(run), .. } => {
                return Ok(run.find(text, start).map(|whole| Groups { whole, parts: Parts::None }));
            }
            Engine::Automaton { first, longest, choices, .. } => {
                (first, longest.get_or_init(|| build(choices.as_ref()?, MatchKind::All)))
            }
            Engine::Literal(finder) => {
                let whole = finder.find(rest).map(|at| start + at..start + at + finder.needle().len());
                return Ok(whole.map(|whole| Groups { whole, parts: Parts::None }));
            }
            Engine::Backtracker { program, longest, .. } => {
                let Some(_) = self.first_end(text, start, meter)? else { return Ok(None) };
                let places = backtrack::find(program, text, start, *longest, meter)?;
                // In a look-around, `\K` can put the start anywhere.
                let whole = |places: &[usize]| places[0].clamp(start, places[1])..places[1];
                return Ok(places.map(|places| Groups { whole: whole(&places), parts: Parts::Places(places) }));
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
        Ok(Some(Groups { whole: found.start()..end, parts: captures.map_or(Parts::None, Parts::Captures) }))
    }

    /// The matches that do not overlap. An empty one does not count right after another.
    pub(crate) fn matches<'a>(
        &'a self,
        text: &'a [u8],
        groups: bool,
        meter: &'a Meter,
    ) -> impl Iterator<Item = Result<Groups, Stop>> {
        let (mut at, mut last_end) = (0, None);
        core::iter::from_fn(move || {
            loop {
                let found = match self.find(text, at, groups, meter).transpose()? {
                    Ok(found) => found,
                    stopped => return Some(stopped),
                };
                at = after(text, &found.whole);
                if last_end.replace(found.whole.end) != Some(found.whole.end) {
                    return Some(Ok(found));
                }
            }
        })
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

fn translate(patterns: &[&str], options: Options) -> Result<Source, Problem> {
    let (before, after) = match () {
        () if patterns.is_empty() => ("[a&&b]", ""),
        () if options.whole_line => ("^(?:", ")$"),
        () if options.whole_word => (r"\b{start-half}(?:", r")\b{end-half}"),
        () => ("", ""),
    };
    let mut source = Source::new();
    for (index, pattern) in patterns.iter().enumerate() {
        source.push(if index > 0 { "|" } else { "" });
        match options.syntax {
            Syntax::Fixed => pattern.chars().for_each(|c| source.literal(c)),
            Syntax::Perl => perl::translate(pattern, options.multi_line, &mut source)?,
            syntax => posix::translate(pattern, syntax, &mut source)?,
        }
    }
    source.text = [before, &source.text, after].concat();
    Ok(source)
}

fn parse(text: &str, Options { syntax, ignore_case, multi_line, .. }: Options) -> Result<Hir, Problem> {
    let mut parser = regex_syntax::ParserBuilder::new();
    parser.utf8(false).nest_limit(100).case_insensitive(ignore_case).multi_line(multi_line);
    parser.dot_matches_new_line(!multi_line && syntax != Syntax::Perl).build().parse(text).map_err(|error| {
        let cause = error.to_string();
        let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
        // A pattern that parses, and fails after that, names a Unicode property that is not built in.
        let kind = if matches!(error, regex_syntax::Error::Translate(_)) { Problem::Lacking } else { Problem::Invalid };
        kind(format!("invalid regular expression: {cause}"))
    })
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
