//! Groups, conditionals, loops and functions.

use super::cursor::{Parsed, Parser};
use super::{Kind, List};
use crate::prelude::*;
use crate::text::is_name;

impl Parser<'_> {
    /// The compound command that starts here, if one does.
    pub(super) fn compound(&mut self) -> Parsed<Option<Kind>> {
        let token = self.token();
        let after = self.rest()[token.len()..].trim_start_matches([' ', '\t']);
        let defines = after.strip_prefix('(').is_some_and(|rest| rest.trim_start_matches(' ').starts_with(')'));
        let parse: fn(&mut Self) -> Parsed<Kind> = match token {
            "" if self.rest().starts_with("((") => Self::arithmetic_command,
            "" if self.peek() == Some('(') => Self::subshell,
            "{" => |parser| parser.body("{", "}").map(Kind::Group),
            "[[" => |parser| parser.condition().map(Kind::Condition),
            "if" => Self::conditional,
            "for" => Self::for_loop,
            "while" | "until" => Self::while_loop,
            "case" => Self::case,
            "function" => Self::function,
            _ if defines && is_function_name(token) => Self::function,
            _ => return Ok(None),
        };
        self.nested(parse).map(Some)
    }

    fn commands(&mut self) -> Parsed<List> {
        let list = self.list()?;
        if list.is_empty() { Err(self.expected("a command")) } else { Ok(list) }
    }

    fn body(&mut self, opening: &str, closing: &str) -> Parsed<List> {
        self.skip_lines()?;
        self.expect_keyword(opening)?;
        let list = self.commands()?;
        self.expect_keyword(closing).map(|()| list)
    }

    fn subshell(&mut self) -> Parsed<Kind> {
        self.expect("(")?;
        let list = self.commands()?;
        self.expect(")").map(|()| Kind::Subshell(list))
    }

    fn arithmetic_command(&mut self) -> Parsed<Kind> {
        self.expect("((")?;
        self.arithmetic_until("))", 0).map(Kind::Arithmetic)
    }

    fn conditional(&mut self) -> Parsed<Kind> {
        let mut branches = Vec::new();
        while self.eat_keyword(if branches.is_empty() { "if" } else { "elif" }) {
            let test = self.commands()?;
            self.expect_keyword("then")?;
            branches.push((test, self.commands()?));
        }
        let otherwise = if self.eat_keyword("else") { self.commands()? } else { Vec::new() };
        self.expect_keyword("fi").map(|()| Kind::If { branches, otherwise })
    }

    fn for_loop(&mut self) -> Parsed<Kind> {
        self.expect("for")?;
        self.skip_blanks();
        if self.eat("((") {
            let header =
                [self.arithmetic_until(";", 0)?, self.arithmetic_until(";", 1)?, self.arithmetic_until("))", 0)?];
            return Ok(Kind::Count { header: Box::new(header), body: self.loop_body()? });
        }
        if !is_name(self.token()) {
            return Err(self.expected("a variable's name"));
        }
        let name = self.take(self.token().len()).into();
        self.skip_lines()?;
        let mut words = self.eat_keyword("in").then(Vec::new);
        self.skip_blanks();
        while let Some(words) = words.as_mut().filter(|_| self.at_word()) {
            self.words_into(words)?;
            self.skip_blanks();
        }
        Ok(Kind::For { name, words, body: self.loop_body()? })
    }

    fn loop_body(&mut self) -> Parsed<List> {
        self.skip_blanks();
        self.eat(";");
        self.body("do", "done")
    }

    fn while_loop(&mut self) -> Parsed<Kind> {
        let until = self.eat_any(&["while", "until"]) == Some("until");
        Ok(Kind::While { until, test: self.commands()?, body: self.body("do", "done")? })
    }

    fn case(&mut self) -> Parsed<Kind> {
        self.expect("case")?;
        let (subject, mut arms) = (self.operand("a word")?, Vec::new());
        self.skip_lines()?;
        self.expect_keyword("in")?;
        self.skip_lines()?;
        while !self.eat_keyword("esac") {
            self.eat("(");
            let mut patterns = vec![self.operand("a pattern or `esac`")?];
            while self.eat("|") {
                patterns.push(self.operand("a pattern")?);
            }
            self.expect(")")?;
            arms.push((patterns, self.list()?));
            match self.eat_any(&[";;&", ";&", ";;"]) {
                Some(";;") => self.skip_lines()?,
                Some(end) => return Err(self.unsupported(&format!("`{end}`"), "end each arm with `;;`")),
                None if self.token() == "esac" => {}
                None => return Err(self.expected("`;;` or `esac`")),
            }
        }
        Ok(Kind::Case { subject, arms })
    }

    fn function(&mut self) -> Parsed<Kind> {
        self.eat_keyword("function");
        self.skip_blanks();
        if !is_function_name(self.token()) {
            return Err(self.expected("a function's name"));
        }
        let name = self.take(self.token().len()).into();
        self.skip_blanks();
        if self.eat("(") {
            self.skip_blanks();
            self.expect(")")?;
        }
        self.skip_lines()?;
        let body = self.command()?;
        match body.kind {
            Kind::Simple { .. } | Kind::Function { .. } => Err(self.error("write a function as name() { commands; }")),
            _ => Ok(Kind::Function { name, body: Rc::new(body) }),
        }
    }
}

fn is_function_name(token: &str) -> bool {
    !token.is_empty() && token.chars().all(|c| c.is_alphanumeric() || "_-.:".contains(c))
}
