//! Stands in for llama.cpp, whose own part of a file is here a count and so many tokens of a byte.

use std::path::Path;
use std::{fs, io};

use agentlib_core::decode::Token;

#[derive(Debug, PartialEq)]
pub(crate) struct Checkpoint {
    pub(crate) position: usize,
    pub(crate) state: Vec<u8>,
}

pub(crate) struct Context<'a>(pub(crate) &'a mut Vec<Token>);

impl Context<'_> {
    pub(crate) fn tokens(&self) -> &[Token] {
        self.0
    }

    pub(crate) fn write_state(&mut self, path: &Path) -> io::Result<()> {
        let tokens = self.0.iter().map(|token| *token as u8);
        fs::write(path, [self.0.len() as u8].into_iter().chain(tokens).collect::<Vec<_>>())
    }

    pub(crate) fn read_state(&mut self, path: &Path) -> io::Result<()> {
        let bytes = fs::read(path)?;
        let tokens = bytes.split_first().and_then(|(count, rest)| rest.get(..usize::from(*count)));
        *self.0 = tokens.ok_or(io::ErrorKind::InvalidData)?.iter().map(|token| Token::from(*token)).collect();
        Ok(())
    }
}
