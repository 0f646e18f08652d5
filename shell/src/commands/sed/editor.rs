//! Runs a `sed` script over lines.

use super::script::{Action, Address, Command, Script};
use super::substitute::substitute;
use crate::commands::Context;
use crate::memory::Lease;
use crate::meter::Meter;
use crate::prelude::*;
use crate::run::{Lines, Result};
use crate::text::{decode, encode};

pub(super) struct Editor<'a> {
    commands: &'a [Command],
    quiet: bool,
    /// One for each command.
    ranges: Vec<Range>,
    space: Vec<u8>,
    hold: Vec<u8>,
    lease: (Lease, usize),
    /// The texts of `a`, which follow the line.
    appended: Vec<&'a [u8]>,
    replaced: bool,
    /// A last line without a newline has been written, so any more output needs one first.
    owes_newline: bool,
    quit: bool,
}

/// Files that are read as one.
struct Stream<'a> {
    paths: &'a [&'a str],
    lines: Option<Lines>,
    number: usize,
    has_newline: bool,
    complete: bool,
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
    pub(super) fn new(script: &'a Script, quiet: bool) -> Self {
        let (commands, space, hold, lease) = (&script.commands[..], Vec::new(), Vec::new(), Default::default());
        Self {
            commands,
            quiet,
            ranges: Vec::new(),
            space,
            hold,
            lease,
            appended: Vec::new(),
            replaced: false,
            owes_newline: false,
            quit: false,
        }
    }

    /// Says whether all of `paths` could be read.
    pub(super) async fn edit(&mut self, context: &mut Context<'_>, paths: &[&str]) -> Result<bool> {
        let mut stream = Stream { paths, lines: None, number: 0, has_newline: true, complete: !self.quit };
        let range = |command: &Command| {
            if let Some(Address::Line(0)) = command.first { Range::OpenSince(0) } else { Range::Unused }
        };
        self.ranges = self.commands.iter().map(range).collect();
        (self.space, self.owes_newline) = (Vec::new(), false);
        let mut again = false;
        while !self.quit && (again || stream.append_to(&mut self.space, context).await?) {
            let ending = self.cycle(context, &mut stream).await?;
            if matches!(ending, Ending::Print) && !self.quiet {
                self.print_space(context, usize::MAX, stream.has_newline);
            }
            self.print_appended(context).await?;
            again = matches!(ending, Ending::Again);
            if !again {
                self.space.clear();
                self.replaced = false;
            }
        }
        Ok(stream.complete)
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
                    let Some(changed) = substitute(substitution, &self.space, context.meter())? else { continue };
                    (self.space, self.replaced) = (changed, true);
                    if substitution.prints {
                        self.print_space(context, usize::MAX, stream.has_newline);
                    }
                }
                Action::Translate(pairs) => {
                    context.meter().work(self.space.len() << 3)?;
                    let translate = |c| pairs.get(&c).copied().unwrap_or(c);
                    self.space = encode(&decode(&self.space).chars().map(translate).collect::<String>()).into();
                }
                Action::Text('a', text) => self.appended.push(text),
                Action::Text('i', text) => self.print(context, text),
                Action::Text(_, text) => {
                    if !matches!(self.ranges[next - 1], Range::OpenSince(_)) || command.negated {
                        self.print(context, text);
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
        let first_end = if "PD".contains(letter) { memchr::memchr(b'\n', &self.space) } else { None };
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
                if letter == 'n' && !self.quiet {
                    self.print_space(context, usize::MAX, stream.has_newline);
                }
                if letter == 'n' {
                    self.space.clear()
                } else {
                    self.space.push(b'\n')
                }
                self.print_appended(context).await?;
                stream.append_to(&mut self.space, context).await?;
            }
            ('g', _) => self.space.clone_from(&self.hold),
            ('h', _) => self.hold.clone_from(&self.space),
            ('G', _) => self.space.extend(b"\n".iter().chain(&self.hold)),
            ('H', _) => self.hold.extend(b"\n".iter().chain(&self.space)),
            ('x', _) => core::mem::swap(&mut self.space, &mut self.hold),
            ('z', _) => self.space.clear(),
            _ => self.print(context, format!("{}\n", stream.number).as_bytes()),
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
            Address::Matching(_) if start == line && range != Range::OpenSince(line) => false,
            last => self.matches(last, context, stream).await?,
        };
        self.ranges[index] = if ends { Range::Closed } else { Range::OpenSince(start) };
        Ok(begins_here || !matches!(last, Address::Line(end) if line > *end))
    }

    async fn matches(&self, address: &Address, context: &mut Context<'_>, stream: &mut Stream<'_>) -> Result<bool> {
        Ok(match *address {
            Address::Line(line) | Address::Every(line, 0) => stream.number == line,
            Address::Every(first, step) => stream.number.checked_sub(first).is_some_and(|passed| passed % step == 0),
            Address::Last => stream.is_at_end(context).await?,
            Address::Matching(ref regex) => regex.is_match(&self.space, context.meter())?,
            Address::Further(_) => false,
        })
    }

    fn print(&mut self, context: &mut Context<'_>, text: &[u8]) {
        context.out.extend(core::mem::take(&mut self.owes_newline).then_some(b'\n'));
        context.print(text);
    }

    fn print_space(&mut self, context: &mut Context<'_>, length: usize, newline: bool) {
        self.print(context, b"");
        context.print(&self.space[..length.min(self.space.len())]);
        context.out.extend(newline.then_some(b'\n'));
        self.owes_newline = !newline;
    }

    async fn print_appended(&mut self, context: &mut Context<'_>) -> Result<()> {
        for text in core::mem::take(&mut self.appended) {
            self.print(context, text);
            context.drain().await?;
        }
        context.drain().await
    }
}

impl Stream<'_> {
    async fn is_at_end(&mut self, context: &mut Context<'_>) -> Result<bool> {
        loop {
            if let Some(lines) = &mut self.lines
                && !lines.peek().await?.is_empty()
            {
                return Ok(false);
            }
            let Some(path) = self.paths.split_off_first() else { return Ok(true) };
            self.lines = Box::pin(context.open_lines(path)).await?;
            if self.lines.is_none() {
                (self.complete, context.status) = (false, 2);
            }
        }
    }

    /// Says whether there was another line.
    async fn append_to(&mut self, space: &mut Vec<u8>, context: &mut Context<'_>) -> Result<bool> {
        let (false, Some(lines)) = (self.is_at_end(context).await?, &mut self.lines) else { return Ok(false) };
        let Some(line) = lines.next().await? else { return Ok(false) };
        space.extend_from_slice(&line);
        (self.number, self.has_newline) = (self.number + 1, line.has_newline);
        Ok(true)
    }
}
