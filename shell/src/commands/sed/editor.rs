//! Runs a `sed` script over lines.

use memchr::memchr;

use super::files::{self, Files};
use super::script::{Action, Address, Command, Pattern, Script};
use super::stream::Stream;
use super::substitute::substitute;
use crate::commands::Context;
use crate::memory::{self, Lease};
use crate::meter::Meter;
use crate::prelude::*;
use crate::regex::Regex;
use crate::run::{Halt, Result};
use crate::text::{control_character, decode, encode};

#[derive(Clone, Copy)]
pub(super) struct Options {
    pub(super) quiet: bool,
    /// What ends a line.
    pub(super) end: u8,
    /// That of the lines of `l`.
    pub(super) width: usize,
    pub(super) in_place: bool,
}

pub(super) struct Editor<'a> {
    commands: &'a [Command],
    options: Options,
    files: Files<'a>,
    /// One for each command.
    ranges: Vec<Range>,
    space: Vec<u8>,
    hold: Vec<u8>,
    lease: (Lease, usize),
    /// Each `a`, `r` and `R` whose text follows the line.
    appended: Vec<&'a Action>,
    replaced: bool,
    last_tried: Option<&'a Regex>,
    /// A last line without a newline has been written, so any more output needs one first.
    owes_newline: bool,
    quit: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Range {
    Unused,
    OpenSince(usize),
    Closed,
}

/// How the script ends for a line.
enum Ending {
    Print,
    Delete,
    /// It starts again without reading.
    Again,
}

impl<'a> Editor<'a> {
    pub(super) fn new(script: &'a Script, options: Options, files: Files<'a>) -> Self {
        let (commands, space, hold, lease) = (&script.commands[..], Vec::new(), Vec::new(), Default::default());
        Self {
            commands,
            options,
            files,
            ranges: Vec::new(),
            space,
            hold,
            lease,
            appended: Vec::new(),
            replaced: false,
            last_tried: None,
            owes_newline: false,
            quit: false,
        }
    }

    /// Says whether all of `paths` could be read.
    pub(super) async fn edit(&mut self, context: &mut Context<'_>, paths: &[&str]) -> Result<bool> {
        let mut stream = Stream::new(paths, self.options.end);
        stream.complete = !self.quit;
        let range = |command: &Command| {
            if let Some(Address::Line(0)) = command.first { Range::OpenSince(0) } else { Range::Unused }
        };
        self.ranges = self.commands.iter().map(range).collect();
        (self.space, self.owes_newline) = (Vec::new(), false);
        let mut again = false;
        while !self.quit && (again || stream.append_to(&mut self.space, context).await?) {
            let ending = self.cycle(context, &mut stream).await?;
            if matches!(ending, Ending::Print) && !self.options.quiet {
                self.print_space(context, usize::MAX, stream.has_newline);
            }
            self.print_appended(context).await?;
            again = matches!(ending, Ending::Again);
            if !again {
                self.space.clear();
                self.replaced = false;
            }
        }
        self.files.flush(context.world()).await.map(|()| stream.complete)
    }

    async fn cycle(&mut self, context: &mut Context<'_>, stream: &mut Stream<'_>) -> Result<Ending> {
        let mut next = 0;
        while let Some(command) = self.commands.get(next) {
            self.account(context.meter())?;
            next += 1;
            let selected = command.first.is_none() || self.selects(next - 1, context, stream).await?;
            match &command.action {
                Action::Block(end) if selected == command.negated => next = *end,
                _ if selected == command.negated => {}
                Action::Block(_) | Action::Label(_) => {}
                Action::Branch { letter, target, .. } => {
                    if *letter == 'b' || core::mem::take(&mut self.replaced) == (*letter == 't') {
                        next = *target;
                    }
                }
                Action::Substitute(substitution) => {
                    let regex = self.regex(&substitution.regex)?;
                    let Some(changed) = substitute(substitution, regex, &self.space, context.meter())? else {
                        continue;
                    };
                    (self.space, self.replaced) = (changed, true);
                    if substitution.prints {
                        self.print_space(context, usize::MAX, stream.has_newline);
                    }
                    if let Some(path) = &substitution.file {
                        Box::pin(self.write_space(context, path, None, stream.has_newline)).await?;
                    }
                }
                Action::Translate(pairs) => {
                    context.meter().work(self.space.len() << 3)?;
                    let translate = |c| pairs.get(&c).copied().unwrap_or(c);
                    self.space = encode(&decode(&self.space).chars().map(translate).collect::<String>()).into();
                }
                Action::Text('a', _) | Action::File('r' | 'R', _) => self.appended.push(&command.action),
                Action::File(letter, path) => {
                    let first_end = memchr(self.options.end, &self.space).filter(|_| *letter == 'W');
                    Box::pin(self.write_space(context, path, first_end, stream.has_newline)).await?
                }
                Action::List(width) => {
                    memory::fits(self.space.len() << 3)?;
                    context.meter().work(self.space.len() << 3)?;
                    self.print_line(context, &listed(&self.space, width.unwrap_or(self.options.width)))
                }
                Action::Text('i', text) => self.print_line(context, text),
                Action::Text(_, text) => {
                    if !matches!(self.ranges[next - 1], Range::OpenSince(_)) || command.negated {
                        self.print_line(context, text);
                    }
                    return Ok(Ending::Delete);
                }
                Action::Quit { prints, status } => {
                    (self.quit, context.status) = (true, context.status.max(*status));
                    if *prints {
                        stream.has_newline = true;
                        return Ok(Ending::Print);
                    }
                    self.appended.clear();
                    return Ok(Ending::Delete);
                }
                Action::Plain(letter) => {
                    if let Some(ending) = self.plain(*letter, context, stream).await? {
                        return Ok(ending);
                    }
                }
            }
            context.drain().await?;
        }
        Ok(Ending::Print)
    }

    async fn plain(
        &mut self,
        letter: char,
        context: &mut Context<'_>,
        stream: &mut Stream<'_>,
    ) -> Result<Option<Ending>> {
        let first_end = if "PD".contains(letter) { memchr(self.options.end, &self.space) } else { None };
        match (letter, first_end) {
            ('p' | 'P', _) => {
                self.print_space(context, first_end.unwrap_or(usize::MAX), stream.has_newline || first_end.is_some())
            }
            ('D', Some(end)) => {
                self.space.drain(..=end);
                context.meter().work(self.space.len())?;
                return Ok(Some(Ending::Again));
            }
            ('d' | 'D', _) => return Ok(Some(Ending::Delete)),
            ('n' | 'N', _) => {
                if stream.is_at_end(context).await? {
                    return Ok(Some(Ending::Print));
                }
                if letter == 'n' && !self.options.quiet {
                    self.print_space(context, usize::MAX, stream.has_newline);
                }
                if letter == 'n' {
                    self.space.clear()
                } else {
                    self.space.push(self.options.end)
                }
                self.print_appended(context).await?;
                stream.append_to(&mut self.space, context).await?;
            }
            ('g', _) => self.space.clone_from(&self.hold),
            ('h', _) => self.hold.clone_from(&self.space),
            ('G', _) => self.space.extend([self.options.end].iter().chain(&self.hold)),
            ('H', _) => self.hold.extend([self.options.end].iter().chain(&self.space)),
            ('x', _) => core::mem::swap(&mut self.space, &mut self.hold),
            ('z', _) => self.space.clear(),
            ('F', _) => self.print_line(context, &encode(&format!("{}\n", stream.path))),
            _ => self.print_line(context, format!("{}\n", stream.number).as_bytes()),
        }
        if "gGhH".contains(letter) {
            context.meter().work(if "gG".contains(letter) { self.hold.len() } else { self.space.len() })?;
        }
        Ok(None)
    }

    fn account(&mut self, meter: &Meter) -> Result<()> {
        let (size, (lease, leased)) =
            (self.space.len() + self.hold.len() + size_of_val(&self.appended[..]), &mut self.lease);
        if size > *leased {
            lease.grow(size - core::mem::replace(leased, size))?;
        }
        Ok(meter.step()?)
    }

    async fn selects(&mut self, index: usize, context: &mut Context<'_>, stream: &mut Stream<'_>) -> Result<bool> {
        let Command { first: Some(first), last, .. } = &self.commands[index] else { return Ok(true) };
        let (line, range) = (stream.number, self.ranges[index]);
        let Some(last) = last else { return self.matches(first, context, stream).await };
        // `n` and `N` can step over the line at which a range begins or ends.
        let (start, begins_here) = match (range, first) {
            (Range::OpenSince(start), _) => (start, false),
            _ if self.matches(first, context, stream).await? => (line, true),
            (Range::Unused, Address::Line(start)) if line > *start => (line, false),
            _ => return Ok(false),
        };
        let ends = match last {
            Address::Line(end) => line >= *end,
            Address::Further(count) => line - start >= *count,
            Address::Multiple(step) => line >= start.checked_next_multiple_of(*step).unwrap_or(start),
            Address::Matching(_) if start == line && range != Range::OpenSince(line) => false,
            last => self.matches(last, context, stream).await?,
        };
        self.ranges[index] = if ends { Range::Closed } else { Range::OpenSince(start) };
        Ok(begins_here || !matches!(last, Address::Line(end) if line > *end))
    }

    async fn matches(
        &mut self,
        address: &'a Address,
        context: &mut Context<'_>,
        stream: &mut Stream<'_>,
    ) -> Result<bool> {
        Ok(match *address {
            Address::Line(line) | Address::Every(line, 0) => stream.number == line,
            Address::Every(first, step) => stream.number.checked_sub(first).is_some_and(|passed| passed % step == 0),
            Address::Last => stream.is_at_end(context).await?,
            Address::Matching(ref pattern) => self.regex(pattern)?.is_match(&self.space, context.meter())?,
            Address::Further(_) | Address::Multiple(_) => false,
        })
    }

    fn regex(&mut self, pattern: &'a Pattern) -> Result<&'a Regex> {
        self.last_tried = pattern.as_deref().or(self.last_tried);
        self.last_tried.ok_or_else(|| Halt::failed("the regular expression is empty, and none has come before it"))
    }

    fn print(&mut self, context: &mut Context<'_>, text: &[u8]) {
        context.out.extend(core::mem::take(&mut self.owes_newline).then_some(self.options.end));
        context.print(text);
    }

    /// With `-z`, the newline at the end of `text` becomes a NUL.
    fn print_line(&mut self, context: &mut Context<'_>, text: &[u8]) {
        self.print(context, text.strip_suffix(b"\n").unwrap_or(text));
        context.out.extend((!text.is_empty()).then_some(self.options.end));
    }

    /// Writes the pattern space to a file, or only its first line if that has a `length`.
    async fn write_space(
        &mut self,
        context: &mut Context<'_>,
        path: &str,
        length: Option<usize>,
        newline: bool,
    ) -> Result<()> {
        let (newline, length) = (newline || length.is_some(), length.unwrap_or(self.space.len()));
        if path == "/dev/stdout" && !self.options.in_place {
            self.print_space(context, length, newline);
            return Ok(());
        }
        self.files.write(path, [&self.space[..length], &[self.options.end][..newline.into()]], context.world()).await
    }

    fn print_space(&mut self, context: &mut Context<'_>, length: usize, newline: bool) {
        self.print(context, b"");
        context.print(&self.space[..length.min(self.space.len())]);
        context.out.extend(newline.then_some(self.options.end));
        self.owes_newline = !newline;
    }

    async fn print_appended(&mut self, context: &mut Context<'_>) -> Result<()> {
        for action in core::mem::take(&mut self.appended) {
            self.print(context, b"");
            match action {
                Action::File('R', path) => {
                    let line = Box::pin(self.files.next_line(path, self.options.end, context)).await?;
                    context.print(&line);
                }
                Action::File(_, path) => {
                    Box::pin(self.files.flush(context.world())).await?;
                    let input = files::input(path, context)?;
                    Box::pin(context.copy(&input)).await?
                }
                Action::Text(_, text) => context.print(text),
                _ => {}
            }
            context.drain().await?;
        }
        context.drain().await
    }
}

/// What `l` prints.
fn listed(text: &[u8], width: usize) -> Vec<u8> {
    let (mut out, mut column) = (String::new(), 0);
    for byte in text {
        let shown = match b"abfnrtv\\".iter().find(|letter| control_character(**letter) == Some(*byte)) {
            Some(letter) => format!("\\{}", char::from(*letter)),
            None if matches!(byte, b' '..=b'~') => char::from(*byte).into(),
            None => format!("\\{byte:03o}"),
        };
        if width > 0 && column + shown.len() >= width {
            (out, column) = (out + "\\\n", 0);
        }
        (out, column) = (out + &shown, column + shown.len());
    }
    (out + "$\n").into()
}
