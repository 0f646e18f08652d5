//! A `sed` script, and its parser.

use alloc::collections::BTreeMap;
use core::str::Chars;

use crate::memory::Lease;
use crate::prelude::*;
use crate::regex::{Options, Regex, Syntax};
use crate::run::{Halt, Result, World};
use crate::text::{control_character, encode, excerpt};

pub(super) struct Script {
    pub(super) commands: Vec<Command>,
    _lease: Lease,
}

pub(super) struct Command {
    pub(super) first: Option<Address>,
    pub(super) last: Option<Address>,
    pub(super) negated: bool,
    pub(super) action: Action,
}

/// An empty one stands for whichever has been tried last.
pub(super) type Pattern = Option<Rc<Regex>>;

pub(super) enum Address {
    Line(usize),
    Last,
    Matching(Pattern),
    /// `first~step`.
    Every(usize, usize),
    /// `+count`.
    Further(usize),
    /// `~step`.
    Multiple(usize),
}

pub(super) enum Action {
    /// A `{`, with the index of the command after its `}`.
    Block(usize),
    Label(String),
    /// `b`, `t` or `T`.
    Branch {
        letter: char,
        label: String,
        target: usize,
    },
    Substitute(Substitution),
    Translate(BTreeMap<char, char>),
    /// `a`, `i` or `c`.
    Text(char, Vec<u8>),
    /// `q` or `Q`.
    Quit {
        prints: bool,
        status: u8,
    },
    /// `r`, `R`, `w` or `W`.
    File(char, String),
    /// `l`, with the width of its lines.
    List(Option<usize>),
    Plain(char),
}

impl Action {
    pub(super) fn written_file(&self) -> Option<&str> {
        match self {
            Self::File('w' | 'W', path) => Some(path),
            Self::Substitute(substitution) => substitution.file.as_deref(),
            _ => None,
        }
    }
}

pub(super) struct Substitution {
    pub(super) regex: Pattern,
    pub(super) with: Vec<Piece>,
    /// The first match to replace, counted from 1.
    pub(super) from: usize,
    pub(super) all: bool,
    pub(super) prints: bool,
    /// That of the flag `w`.
    pub(super) file: Option<String>,
}

pub(super) enum Piece {
    Text(String),
    Group(usize),
    /// `U`, `L`, `E`, `u` or `l`.
    Case(char),
}

struct Parser<'a> {
    chars: Chars<'a>,
    extended: bool,
    world: &'a World,
}

pub(super) fn parse(text: &str, extended: bool, world: &World) -> Result<Script> {
    let lease = Lease::of(text.len().saturating_mul(size_of::<Command>()))?;
    let (mut parser, mut commands, mut blocks) =
        (Parser { chars: text.chars(), extended, world }, Vec::new(), Vec::new());
    loop {
        parser.take_while(|c| c.is_ascii_whitespace() || c == ';');
        if parser.eat('#') {
            parser.take_while(|c| c != '\n');
        } else if parser.eat('}') {
            let (start, end): (usize, _) =
                (blocks.pop().ok_or_else(|| Halt::failed("a `}` has no `{`"))?, commands.len());
            let block: &mut Command = &mut commands[start];
            block.action = Action::Block(end);
        } else if parser.peek().is_some() {
            let command = parser.command()?;
            blocks.extend(matches!(command.action, Action::Block(_)).then_some(commands.len()));
            commands.push(command);
        } else if blocks.is_empty() {
            return link(&mut commands).map(|()| Script { commands, _lease: lease });
        } else {
            return Err(Halt::failed("a `{` has no `}`"));
        }
    }
}

fn link(commands: &mut [Command]) -> Result<()> {
    let mut labels = BTreeMap::from([(String::new(), commands.len())]);
    for (index, command) in commands.iter().enumerate() {
        labels.extend(if let Action::Label(name) = &command.action { Some((name.clone(), index)) } else { None });
    }
    for command in commands {
        if let Action::Branch { label, target, .. } = &mut command.action {
            *target =
                *labels.get(label).ok_or_else(|| Halt::failed(format!("there is no label {:?}", excerpt(label))))?;
        }
    }
    Ok(())
}

impl<'a> Parser<'a> {
    fn command(&mut self) -> Result<Command> {
        let first = self.address()?;
        let last = match first.is_some() && self.eat(',') {
            true if self.eat('+') => self.number().map(Address::Further),
            true if self.eat('~') => self.number().map(Address::Multiple),
            true => Some(self.address()?.ok_or_else(|| Halt::failed("an address is missing after `,`"))?),
            false => None,
        };
        if matches!(first, Some(Address::Line(0))) && !matches!(last, Some(Address::Matching(_))) {
            return Err(Halt::failed("lines are counted from 1"));
        }
        let negated = self.take_while(|c| " !".contains(c)).contains('!');
        let action = match self.chars.next().ok_or_else(|| Halt::failed("a command is missing, such as p or d"))? {
            '{' => return Ok(Command { first, last, negated, action: Action::Block(0) }),
            ':' => Action::Label(self.label()),
            letter @ ('b' | 't' | 'T') => Action::Branch { letter, label: self.label(), target: 0 },
            's' => Action::Substitute(self.substitution()?),
            'y' => self.translation()?,
            letter @ ('a' | 'i' | 'c') => Action::Text(letter, self.text()?),
            letter @ ('q' | 'Q') => Action::Quit { prints: letter == 'q', status: self.number().unwrap_or(0) as u8 },
            letter @ ('r' | 'R' | 'w' | 'W') => Action::File(letter, self.path()?),
            'l' => Action::List(self.number()),
            letter if "pPdDnNgGhHxzF=".contains(letter) => Action::Plain(letter),
            other => {
                return Err(Halt::lacking(
                    1,
                    format!(
                        "the command `{other}` is not supported; use s y p P l d D a i c r R w W q Q n N g G h H x z F = b t or T"
                    ),
                ));
            }
        };
        self.take_while(|c| c == ' ');
        match self.peek() {
            None | Some(';' | '\n' | '}' | '#') => Ok(Command { first, last, negated, action }),
            Some(other) => Err(Halt::lacking(
                1,
                format!(
                    "unexpected `{other}` after a command; s takes the flags g, i, m, p, w and a number, and text with `/` needs s|a|b|"
                ),
            )),
        }
    }

    fn address(&mut self) -> Result<Option<Address>> {
        Ok(Some(match self.number() {
            Some(line) if self.eat('~') => Address::Every(line, self.number().unwrap_or(0)),
            Some(line) => Address::Line(line),
            None if self.eat('$') => Address::Last,
            None if self.eat('\\') || self.peek() == Some('/') => {
                let delimiter = self.delimiter()?;
                let (pattern, flags) = (self.delimited(delimiter, true)?, self.take_while(|c| "IM".contains(c)));
                Address::Matching(self.regex(&pattern, flags)?)
            }
            None => return Ok(None),
        }))
    }

    fn substitution(&mut self) -> Result<Substitution> {
        let delimiter = self.delimiter()?;
        let (pattern, text) = (self.delimited(delimiter, true)?, self.delimited(delimiter, false)?);
        let flags = self.take_while(|c| "gpiImM".contains(c) || c.is_ascii_digit());
        let (regex, mut with, mut chars) = (self.regex(&pattern, flags)?, Vec::new(), text.chars());
        let groups = regex.as_ref().map_or(usize::MAX, |regex| regex.group_names().len());
        while let Some(c) = chars.next() {
            let escaped = if c == '\\' { chars.next() } else { None };
            match (escaped.and_then(|c| c.to_digit(10)).map(|group| group as usize), escaped, with.last_mut()) {
                (Some(group), ..) if group < groups => with.push(Piece::Group(group)),
                (Some(group), ..) => {
                    return Err(Halt::failed(format!(r"there is no group \{group}; write \(…\), or (…) with -E")));
                }
                (_, None, _) if c == '&' => with.push(Piece::Group(0)),
                (_, Some(case @ ('U' | 'L' | 'E' | 'u' | 'l')), _) => with.push(Piece::Case(case)),
                (.., Some(Piece::Text(text))) => text.push(escaped.unwrap_or(c)),
                _ => with.push(Piece::Text(escaped.unwrap_or(c).into())),
            }
        }
        let number = flags.trim_matches(char::is_alphabetic);
        let from = if number.is_empty() { Some(1) } else { number.parse().ok().filter(|from| *from > 0) };
        let from = from.ok_or_else(|| Halt::failed("matches are counted from 1"))?;
        let file = if self.eat('w') { Some(self.path()?) } else { None };
        Ok(Substitution { regex, with, from, all: flags.contains('g'), prints: flags.contains('p'), file })
    }

    fn path(&mut self) -> Result<String> {
        match self.take_while(|c| c != '\n').trim_start() {
            "" => Err(Halt::failed("r, R, w and W need a file's name after them")),
            path => Ok(path.into()),
        }
    }

    fn translation(&mut self) -> Result<Action> {
        let delimiter = self.delimiter()?;
        let mut side = || Ok::<_, Halt>(self.delimited(delimiter, false)?.replace(r"\\", r"\"));
        let (from, to) = (side()?, side()?);
        match from.chars().count() == to.chars().count() {
            true => Ok(Action::Translate(from.chars().zip(to.chars()).collect())),
            false => Err(Halt::failed("the two sides of y differ in length")),
        }
    }

    fn text(&mut self) -> Result<Vec<u8>> {
        self.take_while(|c| c == ' ');
        // `$a\` adds only a missing newline.
        if self.eat('\\') && !self.eat('\n') && self.peek().is_none() {
            return Ok(Vec::new());
        }
        let mut text = String::new();
        while self.peek().is_some_and(|c| c != '\n') {
            let c = if self.eat('\\') { self.control().or_else(|| self.chars.next()) } else { self.chars.next() };
            text.extend(c);
        }
        if text.is_empty() {
            Err(Halt::failed("a, i and c need text after them"))
        } else {
            Ok(encode(&(text + "\n")).into())
        }
    }

    fn regex(&self, pattern: &str, flags: &str) -> Result<Pattern> {
        if pattern.is_empty() {
            return Ok(None);
        }
        let options = Options {
            syntax: if self.extended { Syntax::Extended } else { Syntax::Basic },
            ignore_case: flags.contains(['i', 'I']),
            multi_line: flags.contains(['m', 'M']),
            ..Options::default()
        };
        let regex = self.world.regexes.get(&[pattern], options, &self.world.meter)?;
        regex.map(Some).map_err(|problem| Halt::of_pattern(1, problem))
    }

    fn delimiter(&mut self) -> Result<char> {
        self.chars.next().filter(|c| !"\n\\".contains(*c)).ok_or_else(unterminated)
    }

    /// The text up to `delimiter`, with `\n` and its like replaced. In a regex, a set may hold it.
    fn delimited(&mut self, delimiter: char, is_regex: bool) -> Result<String> {
        let (mut text, mut set_start) = (String::new(), None);
        loop {
            match self.chars.next().ok_or_else(unterminated)? {
                c if c == delimiter && set_start.is_none() => return Ok(text),
                '\\' => match self.control() {
                    Some(c) if set_start.is_none() && if is_regex { r"\.[*^$" } else { r"\&" }.contains(c) => {
                        text.extend(['\\', c])
                    }
                    Some(c) => text.push(c),
                    None if set_start.is_some() => text.push('\\'),
                    None => match self.chars.next().ok_or_else(unterminated)? {
                        c if c == delimiter && c != '&' => text.push(c),
                        c => text.extend(['\\', c]),
                    },
                },
                '[' if set_start.is_some() && self.peek() == Some(':') => {
                    text.extend(["[", self.take_while(|c| c != ']'), if self.eat(']') { "]" } else { "" }])
                }
                c => {
                    text.push(c);
                    match c {
                        '[' if is_regex && set_start.is_none() => {
                            set_start = Some(text.len() + usize::from(self.peek() == Some('^')))
                        }
                        ']' if set_start.is_some_and(|start| text.len() > start + 1) => set_start = None,
                        _ => {}
                    }
                }
            }
        }
    }

    /// Takes what follows a backslash, if that stands for a character.
    fn control(&mut self) -> Option<char> {
        let rest = self.chars.as_str();
        let (byte, length) = match rest.as_bytes() {
            [b'x', ..] => (u8::from_str_radix(rest.get(1..3)?, 16).ok()?, 3),
            [b'o', ..] => (u8::from_str_radix(rest.get(1..4)?, 8).ok()?, 4),
            [b'd', b'0'..=b'9', ..] => (rest.get(1..4)?.parse().ok()?, 4),
            [letter, ..] if !br"b\".contains(letter) => (control_character(*letter)?, 1),
            _ => return None,
        };
        self.chars = rest[length..].chars();
        crate::text::decode(&[byte]).chars().next()
    }

    fn label(&mut self) -> String {
        self.take_while(|c| !";\n}".contains(c)).trim().into()
    }

    fn number(&mut self) -> Option<usize> {
        self.take_while(|c| c == ' ');
        Some(self.take_while(|c| c.is_ascii_digit()))
            .filter(|digits| !digits.is_empty())
            .map(|digits| digits.parse().unwrap_or(usize::MAX))
    }

    fn peek(&self) -> Option<char> {
        self.chars.clone().next()
    }

    fn eat(&mut self, c: char) -> bool {
        self.peek() == Some(c) && self.chars.next().is_some()
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.chars.as_str();
        let (taken, rest) = rest.split_at(rest.find(|c| !wanted(c)).unwrap_or(rest.len()));
        self.chars = rest.chars();
        taken
    }
}

fn unterminated() -> Halt {
    Halt::failed("a delimiter is missing; write s/old/new/ or /pattern/d")
}
