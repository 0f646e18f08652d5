//! Redirections and here-documents.

use core::cell::OnceCell;

use super::cursor::{Parsed, Parser};
use super::word::Quoting;
use super::{Part, Redirect, Word};
use crate::prelude::*;

pub(super) struct HereDocument {
    end: String,
    expands: bool,
    strips_tabs: bool,
    text: Rc<OnceCell<Word>>,
}

impl Parser<'_> {
    /// Adds the redirection that starts here, and says whether one does.
    pub(super) fn redirect(&mut self, redirects: &mut Vec<Redirect>) -> Parsed<bool> {
        let start = self.at;
        let number = self.take_while(|c| c.is_ascii_digit());
        let both = if number.is_empty() { self.eat_any(&["&>>", "&>"]) } else { None };
        let operators = ["<<<", "<<-", "<<", "<&", "<>", "<", ">>", ">&", ">|", ">"];
        let Some(operator) = both.or_else(|| if self.at_word() { None } else { self.eat_any(&operators) }) else {
            self.at = start;
            return Ok(false);
        };
        self.skip_blanks();
        let is_spare = |number: &str| matches!(number.as_bytes(), [b'3'..=b'9']);
        let (streams, append) = ([number != "2", number == "2" || both.is_some()], operator.ends_with(">>"));
        let redirect = match (number, operator) {
            ("" | "0", "<") => Redirect::Read(0, self.operand("a file")?),
            (_, "<") if is_spare(number) => Redirect::Read(number.parse().unwrap_or(0), self.operand("a file")?),
            ("" | "0", "<&") if is_spare(self.token()) => Redirect::InputFrom(self.take(1).parse().unwrap_or(0)),
            ("" | "0", "<<<") => {
                let mut word = self.operand("a word")?;
                word.parts.push(Part::Quoted("\n".into()));
                Redirect::Text(Rc::new(word.into()))
            }
            ("" | "0", "<<" | "<<-") => self.here_document(operator == "<<-")?,
            ("" | "1" | "2", ">" | ">>" | ">|" | "&>" | "&>>") => {
                Redirect::Write { streams, append, path: self.operand("a file")? }
            }
            ("2", ">&") if self.eat_keyword("1") => Redirect::ErrorToOutput,
            ("" | "1", ">&") if self.eat_keyword("2") => Redirect::OutputToError,
            ("", ">&") if !self.token().starts_with(|c: char| c.is_ascii_digit() || "-$\"".contains(c)) => {
                Redirect::Write { streams: [true; 2], append, path: self.operand("a file")? }
            }
            _ => {
                let what = format!("this use of `{number}{operator}`");
                return Err(self.unsupported(&what, "use <, >, >>, 2>, &>, 2>&1, >&2, <<, <<<, 3< or <&3"));
            }
        };
        redirects.push(redirect);
        Ok(true)
    }

    fn here_document(&mut self, strips_tabs: bool) -> Parsed<Redirect> {
        let start = self.at;
        self.operand("a word to end the text")?;
        let typed = self.since(start).trim_end();
        // A comment may follow.
        let typed =
            if typed.starts_with(['\'', '"']) { typed.split(" #").next() } else { typed.split([' ', '\t']).next() };
        let end = typed.unwrap_or_default().replace(['\'', '"', '\\'], "");
        let text = Rc::new(OnceCell::new());
        self.documents.push(HereDocument { expands: typed == Some(&end), end, strips_tabs, text: text.clone() });
        Ok(Redirect::Text(text))
    }

    /// Reads the texts that start on this line. The end of the script ends one too.
    pub(super) fn read_documents(&mut self) -> Parsed<()> {
        for HereDocument { end, expands, strips_tabs, text } in core::mem::take(&mut self.documents) {
            let mut lines = String::new();
            while self.peek().is_some() {
                let line = self.take_while(|c| c != '\n');
                self.eat("\n");
                let line = if strips_tabs { line.trim_start_matches('\t') } else { line };
                if line == end {
                    break;
                }
                lines.extend([line, "\n"]);
            }
            let part = match expands {
                true => {
                    Part::DoubleQuoted(self.within(&lines, |inner| inner.parts(Quoting::Document, |_| false))?.into())
                }
                false => Part::Quoted(lines),
            };
            text.get_or_init(|| Word::new(vec![part]));
        }
        Ok(())
    }
}
