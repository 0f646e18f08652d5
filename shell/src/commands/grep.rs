use alloc::collections::VecDeque;

use agentlib_core::vfs::Stat;
use memchr::{memchr, memchr_iter, memrchr};

use super::names::last_name;
use super::{Args, Context};
use crate::memory::{Lease, Texts};
use crate::pattern::Pattern;
use crate::prelude::*;
use crate::regex::{self, Options, Regex, Syntax};
use crate::run::{Halt, Item, Lines, Result, Walk};
use crate::text::decode;

pub(super) const FLAGS: &str = "# E|extended-regexp F|fixed-strings G|basic-regexp P|perl-regexp e|regexp= f|file= \
    i|ignore-case v|invert-match w|word-regexp x|line-regexp c|count l|files-with-matches L|files-without-match \
    o|only-matching q|quiet|silent s|no-messages n|line-number b|byte-offset H|with-filename h|no-filename \
    r|R|recursive|dereference-recursive a|text I m|max-count= A|after-context= B|before-context= C|context= include= exclude= exclude-dir= \
    color|colour? z|null-data Z|null U|binary line-buffered label= d|directories= binary-files= no-ignore-case \
    group-separator= no-group-separator";

struct Search<'a> {
    args: &'a Args,
    regex: Rc<Regex>,
    /// One of `q`, `l`, `L` and `c`, which show no lines.
    summary: Option<&'static str>,
    most: usize,
    /// Lines before and after, if either was asked for.
    context: Option<(usize, usize)>,
    /// What ends a line.
    end: u8,
    found: bool,
    printed: bool,
}

/// Where a line is.
#[derive(Clone, Copy)]
struct Place<'a> {
    name: Option<&'a str>,
    number: usize,
    offset: usize,
}

pub(super) async fn grep(context: &mut Context<'_>, mut args: Args) -> Result<()> {
    spell_briefly(context.name, &mut args)?;
    let regex = compile(context, &mut args).await.map_err(Halt::into_trouble)?;
    let count = |flag| args.number::<usize>(flag).map_err(Halt::into_trouble);
    let around = count("C")?.or(count("#")?);
    let (before, after) = (count("B")?.or(around), count("A")?.or(around));
    let mut search = Search {
        summary: args.last_of(&["q"]).or(args.last_of(&["l", "L"])).or(args.last_of(&["c"])).map(|(flag, _)| flag),
        most: count("m")?.unwrap_or(usize::MAX),
        context: before.or(after).map(|_| (before.unwrap_or(0), after.unwrap_or(0))),
        end: if args.has("z") { 0 } else { b'\n' },
        args: &args,
        regex,
        found: false,
        printed: false,
    };
    let here = args.operands.is_empty() && args.has("r");
    for top in args.inputs().map(|top| if here { "." } else { top }) {
        let named =
            |depth| args.last_of(&["H", "h"]).map_or(args.operands.len() > 1 || depth > 0, |(flag, _)| flag == "H");
        let mut walk = Walk::new(top, true);
        if top == "-" || top == "/dev/stdin" {
            search.input(context, top, args.value("label").unwrap_or("(standard input)"), named(0)).await?;
        }
        while !(search.found && args.has("q")) && top != "-" && top != "/dev/stdin" {
            let outcome = match walk.next(context.shell) {
                Ok(None) => break,
                Ok(Some((_, Item::Link, _))) => continue,
                Ok(Some((path, Item::Plain(stat), depth))) => {
                    match (is_chosen(context, &args, &path, stat)? || path == ".", stat) {
                        (true, Stat::Folder) if args.has("r") => Ok(()),
                        (true, Stat::Folder) if args.value("d") == Some("skip") => break,
                        (true, _) => {
                            walk.prune();
                            search.input(context, &path, &path[if here { 2 } else { 0 }..], named(depth)).await
                        }
                        (false, _) => {
                            walk.prune();
                            continue;
                        }
                    }
                }
                Err(halt) => Err(halt),
            };
            match outcome {
                Err(Halt::Failed(..)) if args.has("s") => context.status = 2,
                outcome => drop(context.attempt(outcome.map_err(Halt::into_trouble)).await?),
            }
        }
        if search.found && args.has("q") {
            context.status = 0;
            return Ok(());
        }
    }
    context.status = context.status.max(u8::from(!search.found));
    Ok(())
}

/// Adds the short flags that the command's name and some long ones stand for.
fn spell_briefly(name: &str, args: &mut Args) -> Result<()> {
    for (flag, value) in &mut args.flags {
        *flag = match (*flag, value.as_str()) {
            ("d", "recurse") => "r",
            ("binary-files", "text") => "a",
            ("binary-files", "without-match") => "I",
            ("color", when) if !["", "auto", "never"].contains(&when) => {
                return Err(Halt::lacking(2, "there are no colours; leave --color out"));
            }
            (flag, _) => flag,
        };
    }
    let syntax = [("egrep", "E"), ("fgrep", "F")].into_iter().find(|(alias, _)| name.ends_with(alias));
    args.flags.splice(..0, syntax.map(|(_, flag)| (flag, String::new())));
    Ok(())
}

/// Takes the pattern out of `args`.
async fn compile(context: &Context<'_>, args: &mut Args) -> Result<Rc<Regex>> {
    let mut texts = Texts::of(args.values("e"))?;
    for path in args.values("f") {
        let input = context.text(path)?;
        let text = decode(&input.read_all(context.world()).await?);
        text.split_terminator('\n').try_for_each(|line| texts.push(line.into()))?;
    }
    if args.last_of(&["e", "f"]).is_none() {
        args.required().map_err(|_| Halt::usage("the pattern is missing"))?;
        texts.push(args.operands.remove(0))?;
    }
    let syntax = match args.last_of(&["E", "F", "G", "P"]) {
        Some(("E", _)) => Syntax::Extended,
        Some(("F", _)) => Syntax::Fixed,
        Some(("P", _)) => Syntax::Perl,
        _ => Syntax::Basic,
    };
    let options = Options {
        syntax,
        ignore_case: matches!(args.last_of(&["i", "no-ignore-case"]), Some(("i", _))),
        multi_line: !args.has("z"),
        whole_word: args.has("w"),
        whole_line: args.has("x"),
    };
    let patterns: Vec<_> = texts.iter().flat_map(|text| text.split('\n')).take(regex::MAX_PATTERN_BYTES + 1).collect();
    context.world().regex(&patterns, options)
}

/// The last of the patterns to match the name decides.
fn is_chosen(context: &Context<'_>, args: &Args, path: &str, stat: Stat) -> Result<bool> {
    let kinds = if stat == Stat::Folder { &["exclude-dir"][..] } else { &["include", "exclude"] };
    let rules = || args.flags.iter().filter(|(flag, _)| kinds.contains(flag));
    for (flag, pattern) in rules().rev() {
        if Pattern::new(pattern.trim_end_matches('/'))?.matches(last_name(path), context.meter())? {
            return Ok(*flag == "include");
        }
    }
    Ok(rules().next().is_none_or(|(flag, _)| *flag != "include"))
}

impl Search<'_> {
    async fn input(&mut self, context: &mut Context<'_>, path: &str, name: &str, named: bool) -> Result<()> {
        let lines = Lines::new(context.text(path)?, context.world()).ending_in(self.end);
        let count = self.lines(context, lines, name, named).await?;
        self.found |= count > 0;
        match self.summary {
            Some("c") if named => context.print_line(&format!("{name}{}{count}", self.after_name(':'))),
            Some("c") => context.print_line(&count.to_string()),
            Some(flag @ ("l" | "L")) if (count > 0) == (flag == "l") => {
                context.print_text(&format!("{name}{}", self.after_name('\n')))
            }
            _ => {}
        }
        context.drain().await
    }

    fn after_name(&self, usual: char) -> char {
        if self.args.has("Z") { '\0' } else { usual }
    }

    /// Shows the lines that are selected, and counts them.
    async fn lines(&mut self, context: &mut Context<'_>, mut lines: Lines, name: &str, named: bool) -> Result<usize> {
        let [invert, as_text, skips_binary, numbered] = ["v", "a", "I", "n"].map(|flag| self.args.has(flag));
        let plain = self.context.is_none() && !named && self.args.last_of(&["n", "b", "o"]).is_none();
        let most = if self.summary.is_some_and(|flag| flag != "c") { self.most.min(1) } else { self.most };
        let (before, after) = self.context.filter(|_| self.summary.is_none()).unwrap_or_default();
        let mut place = Place { name: named.then_some(name), number: 0, offset: 0 };
        let (mut count, mut owed, mut last_shown, mut binary) = (0, 0, None, false);
        let mut held = VecDeque::<(Place<'_>, Vec<u8>, Lease)>::new();
        while count < most || owed > 0 {
            let block = lines.peek().await?;
            binary |= !as_text && self.end != 0 && memchr(0, block).is_some();
            if block.is_empty() || (binary && skips_binary) {
                break;
            }
            let (mut at, mut next_match) = (0, self.next_match(block, 0, context)?);
            while at < block.len() && (count < most || owed > 0) {
                if !invert && owed == 0 && before == 0 && at < next_match {
                    place.number += if numbered || self.context.is_some() {
                        memchr_iter(self.end, &block[at..next_match]).count()
                    } else {
                        0
                    };
                    (place.offset, at) = (place.offset + next_match - at, next_match);
                    continue;
                }
                let line = &block[at..memchr(self.end, &block[at..]).map_or(block.len(), |length| at + length)];
                let (selected, end) =
                    ((at == next_match) != invert && count < most, (at + line.len() + 1).min(block.len()));
                if at == next_match {
                    next_match = self.next_match(block, end, context)?;
                }
                place.number += 1;
                count += usize::from(selected);
                if selected && self.summary.is_none() && binary {
                    return context
                        .complain(context.status, &format!("{name}: binary file matches; -a shows it"))
                        .await
                        .map(|()| count);
                } else if selected && self.summary.is_none() && plain {
                    context.print(line);
                    context.out.push(self.end);
                } else if (selected && self.summary.is_none()) || owed > 0 {
                    let adjoins = last_shown.replace(place.number) == Some(place.number - held.len() - 1);
                    if core::mem::replace(&mut self.printed, true) && self.context.is_some() && !adjoins {
                        match self.args.last_of(&["group-separator", "no-group-separator"]) {
                            Some(("no-group-separator", _)) => {}
                            separator => context.print_line(separator.map_or("--", |(_, text)| text)),
                        }
                    }
                    for (place, line, _) in held.drain(..) {
                        self.show(context, &line, place, false).await?;
                    }
                    self.show(context, line, place, selected).await?;
                    owed = if selected { after } else { owed - 1 };
                } else if before > 0 {
                    held.push_back((place, line.into(), Lease::of(line.len() + 80)?));
                    held.drain(..held.len().saturating_sub(before));
                }
                (place.offset, at) = (place.offset + end - at, end);
            }
            lines.skip(at);
            context.drain().await?;
        }
        Ok(count)
    }

    /// The start of the first line from `at` on that matches, or the end of the block.
    fn next_match(&self, block: &[u8], mut at: usize, context: &Context<'_>) -> Result<usize> {
        let text = block.strip_suffix(&[self.end]).unwrap_or(block);
        let end_of_line = |at: usize| memchr(self.end, &text[at..]).map_or(text.len(), |length| at + length);
        while at < block.len() {
            // `^` and `$` know nothing of a NUL.
            if self.end == 0 {
                if self.regex.is_match(&text[at..end_of_line(at)], context.meter())? {
                    return Ok(at);
                }
                at = end_of_line(at) + 1;
                continue;
            }
            let span = if self.regex.can_search(text.len() - at) { text } else { &text[..end_of_line(at)] };
            let Some(end) = self.regex.first_end(span, at, context.meter())? else {
                at = span.len() + 1;
                continue;
            };
            // A match may have begun on an earlier line.
            let start = memrchr(b'\n', &text[at..end]).map_or(at, |length| at + length + 1);
            if (start == at && !self.regex.backtracks())
                || self.regex.is_literal()
                || self.regex.is_match(&text[start..end_of_line(end)], context.meter())?
            {
                return Ok(start);
            }
            at = end_of_line(end) + 1;
        }
        Ok(block.len())
    }

    async fn show(&self, context: &mut Context<'_>, line: &[u8], place: Place<'_>, selected: bool) -> Result<()> {
        let (mut at, parts_only) = (0, self.args.has("o"));
        loop {
            let found = if parts_only {
                self.regex.find(line, at, false, context.meter())?.map(|found| found.whole)
            } else {
                Some(0..line.len())
            };
            let Some(part) = found else { return Ok(()) };
            if !parts_only || !part.is_empty() {
                let numbers = [("n", place.number), ("b", place.offset + part.start)]
                    .into_iter()
                    .filter(|(flag, _)| self.args.has(flag));
                let sign = if selected { ':' } else { '-' };
                let name = place.name.map(|name| format!("{name}{}", self.after_name(sign)));
                for label in name.into_iter().chain(numbers.map(|(_, number)| format!("{number}{sign}"))) {
                    context.print_text(&label);
                }
                context.print(&line[part.clone()]);
                context.out.push(self.end);
                context.drain().await?;
            }
            if !parts_only {
                return Ok(());
            }
            at = regex::after(line, &part);
        }
    }
}
