//! Lists, pipelines and simple commands.

use agentlib_core::vfs::text::{with_newlines, without_mark};

use super::cursor::{Parsed, Parser, ends_word};
use super::{AndOr, Assigned, Assignment, Command, Kind, List, Pipeline, Redirect, Word};
use crate::commands::refusal;
use crate::prelude::*;
use crate::text::name_length;

const MAX_SCRIPT_BYTES: usize = 256 << 10;
const MAX_STAGES: usize = 64;
const CLOSING_KEYWORDS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];

pub(crate) fn parse(script: &str) -> Parsed<List> {
    if script.len() > MAX_SCRIPT_BYTES || script.contains('\0') {
        return Err(Parser::new("").error("a script is at most 256 KiB long and holds no NUL; keep data in a file"));
    }
    Parser::new(&with_newlines(without_mark(script))).script()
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
        let (mut assignments, mut words, mut redirects) = (Vec::new(), Vec::<Word>::new(), Vec::new());
        if CLOSING_KEYWORDS.contains(&self.token()) || self.token() == "!" {
            return Err(self.expected("a command"));
        }
        let start = self.at;
        loop {
            self.skip_blanks();
            let declares = words.first().and_then(Word::bare).is_some_and(|name| ["export", "local"].contains(&name));
            if self.redirect(&mut redirects)? {
            } else if self.peek() == Some('(') {
                return Err(
                    self.error("unexpected `(`; quote it if it is text, and make an array with name=(a b) alone")
                );
            } else if self.peek().is_none_or(ends_word) {
                break;
            } else if words.is_empty() && self.starts_assignment()? {
                assignments.push(self.assignment()?);
            } else if declares && self.starts_assignment()? {
                words.push(Word { whole: true, ..self.word()? });
            } else {
                self.words_into(&mut words)?;
            }
        }
        if self.at == start {
            return Err(self.expected("a command"));
        }
        if let Some(refusal) = words.first().and_then(Word::bare).and_then(refusal) {
            return Err(self.error(refusal));
        }
        Ok(Command { kind: Kind::Simple { assignments, words }, redirects })
    }

    fn starts_assignment(&self) -> Parsed<bool> {
        let (name, rest) = self.rest().split_at(name_length(self.rest()));
        if !name.is_empty() && rest.starts_with('[') && (self.token().contains("]=") || self.token().contains("]+=")) {
            return Err(self.unsupported("assigning to an item", "write name=(a b) or name+=(c), or use jq"));
        }
        Ok(!name.is_empty() && (rest.starts_with('=') || rest.starts_with("+=")))
    }

    fn assignment(&mut self) -> Parsed<Assignment> {
        let name = self.take(name_length(self.rest())).into();
        let append = self.eat_any(&["+=", "="]) == Some("+=");
        if !self.eat("(") {
            return Ok(Assignment { name, append, value: Assigned::Text(self.word()?) });
        }
        let mut words = Vec::new();
        self.skip_lines()?;
        while self.peek().is_some_and(|c| !ends_word(c)) {
            if self.peek() == Some('[') && self.token().contains("]=") {
                return Err(self.unsupported("an array with keys", "keep them in JSON, and use jq"));
            }
            self.words_into(&mut words)?;
            self.skip_lines()?;
        }
        self.expect(")").map(|()| Assignment { name, append, value: Assigned::Array(words) })
    }
}
