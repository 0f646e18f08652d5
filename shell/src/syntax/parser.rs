//! Lists, pipelines and simple commands.

use agentlib_core::vfs::text::{with_newlines, without_mark};

use super::cursor::{Parsed, Parser};
use super::{AndOr, Command, Kind, List, Part, Pipeline, Redirect, Word};
use crate::commands::{is_shell, refusal};
use crate::prelude::*;

const MAX_SCRIPT_BYTES: usize = 256 << 10;
const MAX_STAGES: usize = 64;
const INNER_BRACE_BUDGET: usize = 20_000;
/// No script can spell this name.
pub(crate) const ITEM: &str = "{}";
const DECLARING: [&str; 5] = ["declare", "typeset", "local", "export", "readonly"];
const CLOSING_KEYWORDS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];

pub(crate) fn parse(script: &str) -> Parsed<List> {
    if script.len() > MAX_SCRIPT_BYTES || script.contains('\0') {
        return Err(Parser::new("").error("a script is at most 256 KiB long and holds no NUL; keep data in a file"));
    }
    Parser::new(&with_newlines(without_mark(script))).script()
}

/// The text of an `sh -c`, in which the `marker` stands for the variable [`ITEM`].
pub(crate) fn parse_inner(script: &str, marker: Option<&str>) -> Parsed<List> {
    let source = marker.map_or(script.into(), |marker| script.replace(marker, "\0"));
    let mut parser = Parser::new(&source);
    if source.contains('\0') && ["$'", "<<", "\\\0", "$\0"].iter().any(|sign| source.replace("<<<", "").contains(sign))
    {
        return Err(parser.unsupported("an item in this place", r#"write sh -c '… "$1" …' _ {}"#));
    }
    parser.brace_budget = INNER_BRACE_BUDGET;
    parser.script()
}

impl Parser<'_> {
    pub(super) fn script(&mut self) -> Parsed<List> {
        let list = self.list()?;
        if self.peek().is_some() {
            return Err(self.expected("a command"));
        }
        self.read_documents().map(|()| list)
    }

    /// Commands, up to whatever closes them.
    pub(super) fn list(&mut self) -> Parsed<List> {
        let mut list = Vec::new();
        loop {
            self.skip_lines()?;
            if self.peek().is_none_or(|c| c == ')') || self.ends_arm() || CLOSING_KEYWORDS.contains(&self.token()) {
                return Ok(list);
            }
            list.push(self.and_or()?);
            if self.peek() == Some('&') {
                return Err(self.unsupported("`&`", "use `;` to run commands in turn, or quote a `&` that is text"));
            }
            if self.ends_arm() || !(self.eat(";") || self.peek() == Some('\n')) {
                return Ok(list);
            }
        }
    }

    fn ends_arm(&self) -> bool {
        self.rest().starts_with(";;") || self.rest().starts_with(";&")
    }

    fn and_or(&mut self) -> Parsed<AndOr> {
        let mut pipelines = vec![(None, self.pipeline()?)];
        while let Some(operator) = self.eat_any(&["&&", "||"]) {
            self.skip_lines()?;
            pipelines.push((Some(operator == "&&"), self.pipeline()?));
        }
        Ok(pipelines)
    }

    fn pipeline(&mut self) -> Parsed<Pipeline> {
        let (mut negated, mut stages) = (false, Vec::with_capacity(1));
        while self.eat_keyword("!") {
            negated = !negated;
            self.skip_blanks();
        }
        loop {
            let mut stage = self.command()?;
            let pipe = if self.rest().starts_with("||") { None } else { self.eat_any(&["|&", "|"]) };
            stage.redirects.extend((pipe == Some("|&")).then_some(Redirect::ErrorToOutput));
            stages.push(stage);
            match pipe {
                None => return Ok(Pipeline { negated, stages }),
                Some(_) if stages.len() == MAX_STAGES => {
                    return Err(
                        self.error(format!("a pipeline has at most {MAX_STAGES} stages; save a step to a file"))
                    );
                }
                Some(_) => self.skip_lines()?,
            }
        }
    }

    pub(super) fn command(&mut self) -> Parsed<Command> {
        let Some(kind) = self.compound()? else { return self.simple() };
        let mut redirects = Vec::new();
        self.skip_blanks();
        while self.redirect(&mut redirects)? {
            self.skip_blanks();
        }
        Ok(Command { kind, redirects })
    }

    fn simple(&mut self) -> Parsed<Command> {
        let (mut assignments, mut words, mut arrays) = (Vec::new(), Vec::<Word>::new(), Vec::new());
        if CLOSING_KEYWORDS.contains(&self.token()) || self.token() == "!" {
            return Err(self.expected("a command"));
        }
        let (start, mut redirects) = (self.at, Vec::new());
        loop {
            self.skip_blanks();
            let declares = words.first().and_then(Word::bare).is_some_and(|name| DECLARING.contains(&name));
            if self.redirect(&mut redirects)? {
            } else if self.peek() == Some('(') {
                return Err(self.error("unexpected `(`; quote it if it is text, and make an array with name=(a b)"));
            } else if !self.at_word() {
                break;
            } else if words.is_empty() && self.starts_assignment() {
                assignments.push(self.assignment()?);
            } else if declares && self.starts_array() {
                let array = self.assignment()?;
                words.push(Word::new(vec![Part::Bare(array.name.clone())]));
                arrays.push(array);
            } else if declares && self.starts_assignment() {
                words.push(Word { whole: true, ..self.word()? });
            } else {
                self.words_into(&mut words)?;
            }
        }
        if self.at == start {
            return Err(self.expected("a command"));
        }
        let name = words.first().and_then(Word::bare);
        if name == Some("trap") && self.depth == 0 {
            return Ok(Command { kind: self.trap(&words[1..])?, redirects });
        }
        if let Some(refusal) = name.and_then(refusal) {
            return Err(self.error(refusal));
        }
        if words.first().is_some_and(|word| has_item(&word.parts)) {
            return Err(self.unsupported("an item as a command", "name the command"));
        }
        let kind = match name {
            Some("let") if assignments.is_empty() => Kind::Arithmetic(self.arithmetic_of(&words[1..])?),
            _ => Kind::Simple { assignments, words: with_scripts(words), arrays },
        };
        Ok(Command { kind, redirects })
    }

    /// No signal ever comes, so only `EXIT` has an effect.
    fn trap(&mut self, words: &[Word]) -> Parsed<Kind> {
        let texts: Vec<_> = words.iter().map(Word::literal).collect::<Option<_>>().unwrap_or_default();
        let is_known =
            |signal: &String| ["EXIT", "0", "INT", "TERM", "HUP"].contains(&signal.trim_start_matches("SIG"));
        match &texts[..] {
            [action, signals @ ..]
                if signals.iter().all(is_known) && signals.iter().any(|name| name == "EXIT" || name == "0") =>
            {
                Ok(Kind::AtExit(Rc::new(self.within(if action == "-" { "" } else { action }, |inner| inner.script())?)))
            }
            _ => Err(self.unsupported("this `trap`", "write trap 'commands' EXIT, with single quotes")),
        }
    }
}

/// Marks the plain text after each `sh -c`.
fn with_scripts(mut words: Vec<Word>) -> Vec<Word> {
    for at in 2..words.len() {
        if words[at - 1].bare() == Some("-c")
            && words[at - 2].bare().is_some_and(is_shell)
            && let Some(text) = words[at].literal()
        {
            words[at].parts = vec![Part::Script(text.into())];
        }
    }
    words
}

fn has_item(parts: &[Part]) -> bool {
    parts.iter().any(|part| match part {
        Part::Parameter(parameter) => parameter.name == ITEM,
        Part::DoubleQuoted(parts) => has_item(parts),
        _ => false,
    })
}
