//! What the user types in a chat, or pipes into one.

use std::io::{self, ErrorKind, IsTerminal};

use agentlib_core::vfs::text::without_mark;
use rustyline::DefaultEditor;
use rustyline::config::{Behavior, Config};
use rustyline::error::ReadlineError;

use crate::failure::Failure;

/// Reads lines, with editing and history on a terminal.
#[derive(Default)]
pub(crate) struct Lines(Option<DefaultEditor>);

pub(crate) enum Line {
    Text(String),
    Interrupted,
    End,
}

impl Lines {
    pub(crate) async fn read(&mut self, prompt: String) -> Result<Line, Failure> {
        // The terminal itself is used if there is one, so that standard output stays clean.
        let behavior = if io::stdin().is_terminal() { Behavior::PreferTerm } else { Behavior::Stdio };
        let prompt = if behavior == Behavior::PreferTerm { prompt } else { String::new() };
        let config = Config::builder().behavior(behavior).auto_add_history(true).build();
        let mut editor = self.0.take().map_or_else(|| DefaultEditor::with_config(config), Ok)?;
        let (line, editor) = tokio::task::spawn_blocking(move || (editor.readline(&prompt), editor)).await?;
        self.0 = Some(editor);
        match line {
            Ok(text) => Ok(Line::Text(without_mark(&text).trim().into())),
            Err(ReadlineError::Interrupted) => Ok(Line::Interrupted),
            Err(ReadlineError::Eof) => Ok(Line::End),
            Err(ReadlineError::Io(error)) if error.kind() == ErrorKind::InvalidData => {
                Err(Failure::usage("standard input: a line is not UTF-8 text; send it as UTF-8"))
            }
            Err(error) => Err(error.into()),
        }
    }
}
