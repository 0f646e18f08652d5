//! A file's text, as editors save it.

use alloc::string::String;

/// What Windows puts at the start of a UTF-8 file.
pub const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Whoever made the file must save it again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("line {line} is not UTF-8 text; save the file as UTF-8, not as ANSI or the UTF-16 of PowerShell's `>`")]
pub struct NotUtf8 {
    line: usize,
}

/// The text of a UTF-8 file, without its byte-order mark. No other encoding is guessed at.
pub fn from_bytes(bytes: &[u8]) -> Result<&str, NotUtf8> {
    str::from_utf8(bytes).map(without_mark).map_err(|error| {
        let earlier = bytes[..error.valid_up_to()].iter().filter(|byte| **byte == b'\n').count();
        NotUtf8 { line: earlier + 1 }
    })
}

/// For text that someone else has decoded.
pub fn without_mark(text: &str) -> &str {
    text.trim_start_matches(BYTE_ORDER_MARK)
}

/// With `\n` for each `\r\n`. It is for text that is never written back.
pub fn with_newlines(text: &str) -> String {
    text.replace("\r\n", "\n")
}
