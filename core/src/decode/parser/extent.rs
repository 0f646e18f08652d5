//! Finds the end of a call as it streams in, looking at each byte once.

use super::literal::is_in_word;
use super::xml::{FUNCTION_OPEN, PARAMETER_OPEN};
use crate::decode::{Dialect, GEMMA_QUOTE, PARAMETER_CLOSE};

#[derive(Debug, Default)]
pub(super) struct Extent {
    scanned: usize,
    /// How much has been seen of what every call of the dialect starts with.
    led: usize,
    /// In a string, and which quotation mark ends it where there is a choice.
    quote: Option<u8>,
    escaped: bool,
    depth: usize,
}

pub(super) enum Reach {
    Unfinished,
    /// It does not even start as a call does.
    NoCall,
    /// Its length, with the closing tag.
    Ends(usize),
}

impl Extent {
    /// `text` follows the opening tag, and has only grown since it was last given.
    pub(super) fn advance(&mut self, dialect: Dialect, text: &str) -> Reach {
        let lead = match dialect {
            Dialect::Xml => FUNCTION_OPEN,
            Dialect::Gemma => "call:",
            Dialect::Python => "[",
            Dialect::ToolCallJson | Dialect::BareJson | Dialect::Generic => "{",
        };
        while let Some(&byte) = text.as_bytes().get(self.scanned) {
            self.scanned += 1;
            match lead.as_bytes().get(self.led) {
                Some(&expected) if byte == expected => self.led += 1,
                Some(_) if self.led == 0 && byte.is_ascii_whitespace() => {}
                Some(_) => return Reach::NoCall,
                None if self.ends_at(dialect, &text.as_bytes()[..self.scanned], byte) => {
                    return Reach::Ends(self.scanned);
                }
                None => {}
            }
        }
        Reach::Unfinished
    }

    /// Takes `byte`, which is the last that has been `seen`.
    fn ends_at(&mut self, dialect: Dialect, seen: &[u8], byte: u8) -> bool {
        let after = |marker: &str| seen.ends_with(marker.as_bytes());
        let (escaped, python) = (core::mem::take(&mut self.escaped), dialect == Dialect::Python);
        self.quote = match (dialect, self.quote) {
            (Dialect::Xml, None) if after(PARAMETER_OPEN) => Some(0),
            (Dialect::Xml, Some(_)) if after(PARAMETER_CLOSE) => None,
            (Dialect::Gemma, quote) if after(GEMMA_QUOTE) => quote.xor(Some(0)),
            (Dialect::Xml | Dialect::Gemma, quote) => quote,
            (_, None) if byte == b'"' || (python && byte == b'\'') => Some(byte),
            // That was an apostrophe, and not the string's end.
            (_, None) if python && is_in_word(byte) && matches!(seen, [.., b'\'', _] | [.., b'\'', b' ', _]) => {
                Some(b'\'')
            }
            (_, Some(quote)) if escaped || byte != quote => {
                self.escaped = !escaped && byte == b'\\';
                Some(quote)
            }
            _ => None,
        };
        match (dialect, byte) {
            _ if self.quote.is_some() => {}
            (Dialect::BareJson, b'{') => self.depth += 1,
            (Dialect::BareJson, b'}') if self.depth == 0 => return true,
            (Dialect::BareJson, b'}') => self.depth -= 1,
            (Dialect::BareJson, _) => {}
            _ => return after(dialect.call_tags()[1]),
        }
        false
    }
}
