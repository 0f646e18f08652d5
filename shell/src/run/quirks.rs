//! Notes on text that a script would misread or mangle. Commands keep to the bytes, as GNU's do, so
//! without these a search would just find nothing.

use agentlib_core::vfs::text::BYTE_ORDER_MARK;
use memchr::{memchr, memmem, memrchr};

use super::{Halt, Result, World};
use crate::Stream;
use crate::prelude::*;
use crate::text::{encode, excerpt};

/// In UTF-8, the common combining accents start with this byte.
const ACCENT_LEAD: u8 = 0xcc;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quirk {
    Utf16,
    NotUtf8,
    Mark,
    WindowsEnds,
    OldMacEnds,
    Decomposed,
    SkippedLine,
    JoinedLines,
    MixedEnds,
    MixedEncodings,
}

impl Quirk {
    fn note(self) -> &'static str {
        match self {
            Self::Utf16 => "is UTF-16; it must be saved as UTF-8",
            Self::NotUtf8 => "is not UTF-8, so its accents will not match; it must be saved as UTF-8",
            Self::Mark => "has a byte-order mark, which is part of its first line; tail -c +4 removes it",
            Self::WindowsEnds => r"has Windows line ends; tr -d '\r' removes them",
            Self::OldMacEnds => r"has lines that end in \r alone; tr '\r' '\n' mends them",
            Self::Decomposed => "has accents apart from their letters, so a typed é will not match; search without it",
            Self::SkippedLine => {
                r#"had no newline after its last line, which the loop skipped; while read -r x || [ -n "$x" ] takes it"#
            }
            Self::JoinedLines => "had no newline at its end, so what was added is part of its last line",
            Self::MixedEnds => r"has Windows line ends, unlike what was added; sed -i 's/\r*$/\r/' FILE mends that",
            Self::MixedEncodings => "is not UTF-8, unlike the accents that were added",
        }
    }
}

impl World {
    /// Once for each script, and past its redirections, so that `2>/dev/null` does not hide it.
    pub(super) fn tell(&self, subject: &str, quirk: Quirk) -> Result<()> {
        let bit = 1 << quirk as u16;
        if self.told.replace(self.told.get() | bit) & bit != 0 {
            return Ok(());
        }
        self.print(Stream::Error, &encode(&format!("sh: note: {} {}\n", excerpt(subject), quirk.note())))
    }
}

/// Looks at the pieces of a text as a command reads them.
pub(super) struct Watch {
    subject: String,
    /// Those that the command copes with.
    harmless: &'static [Quirk],
    /// The last piece ended inside a character.
    cut_short: bool,
    /// It has had a NUL, so it is not a text that notes could help with.
    is_binary: bool,
}

impl Watch {
    pub(super) fn new(subject: &str, harmless: &'static [Quirk]) -> Self {
        Self { subject: subject.into(), harmless, cut_short: false, is_binary: false }
    }

    /// An empty piece is the end of the text.
    pub(super) fn look(&mut self, piece: &[u8], world: &World) -> Result<()> {
        if self.is_binary || (!self.cut_short && piece.is_ascii() && memchr(b'\r', piece).is_none()) {
            return Ok(());
        }
        let has = |part: &[u8]| memmem::find(piece, part).is_some();
        let (is_binary, is_utf8) = (has(b"\0"), self.continues_as_utf8(piece));
        self.is_binary = is_binary;
        let found = [
            (Quirk::Utf16, is_binary && (is_utf16(piece) || has(b"\r\0\n"))),
            (Quirk::NotUtf8, !is_binary && !is_utf8),
            (Quirk::Mark, !is_binary && has(BYTE_ORDER_MARK.as_bytes())),
            (Quirk::WindowsEnds, !is_binary && has(b"\r\n")),
            (Quirk::OldMacEnds, !is_binary && !has(b"\n") && piece.trim_ascii().contains(&b'\r')),
            (Quirk::Decomposed, !is_binary && is_utf8 && has(&[ACCENT_LEAD])),
        ];
        let mut found = found.into_iter().filter(|(quirk, found)| *found && !self.harmless.contains(quirk));
        found.try_for_each(|(quirk, _)| world.tell(&self.subject, quirk))
    }

    fn continues_as_utf8(&mut self, piece: &[u8]) -> bool {
        let continuing = piece.iter().take(3).take_while(|byte| **byte & 0xc0 == 0x80).count();
        let rest = str::from_utf8(&piece[continuing..]).map_err(|error| error.error_len());
        let was_cut_short = core::mem::replace(&mut self.cut_short, rest == Err(None));
        was_cut_short == (continuing > 0) && !matches!(rest, Err(Some(_)))
    }
}

/// The form of a file's earlier content, which what is appended should keep to.
#[derive(Clone, Copy, Default)]
pub(super) struct Form {
    open_line: bool,
    windows_ends: bool,
    not_utf8: bool,
}

impl Form {
    pub(super) fn of(content: &[u8]) -> Self {
        if memchr(0, content).is_some() {
            return Self::default();
        }
        Self {
            open_line: content.last().is_some_and(|last| *last != b'\n'),
            windows_ends: memrchr(b'\n', content).is_some_and(|end| content[..end].ends_with(b"\r")),
            not_utf8: str::from_utf8(content).is_err(),
        }
    }

    pub(super) fn add(&mut self, added: &[u8], path: &str, world: &World) -> Result<()> {
        let starts_line = added.starts_with(b"\n") || added.starts_with(b"\r\n");
        let has_bare_end = || memchr(b'\n', added).is_some_and(|end| !added[..end].ends_with(b"\r"));
        let found = [
            (Quirk::JoinedLines, core::mem::take(&mut self.open_line) && !starts_line),
            (Quirk::MixedEnds, self.windows_ends && has_bare_end()),
            (Quirk::MixedEncodings, self.not_utf8 && !added.is_ascii() && str::from_utf8(added).is_ok()),
        ];
        found.into_iter().filter(|(_, found)| *found).try_for_each(|(quirk, _)| world.tell(path, quirk))
    }
}

/// Any line that is added to such a file, or taken from it, garbles it.
pub(crate) fn refuse_utf16(path: &str, start: &[u8]) -> Result<()> {
    if is_utf16(start) { Err(Halt::failed(format!("{} {}", excerpt(path), Quirk::Utf16.note()))) } else { Ok(()) }
}

fn is_utf16(start: &[u8]) -> bool {
    start.starts_with(b"\xff\xfe") || start.starts_with(b"\xfe\xff")
}
