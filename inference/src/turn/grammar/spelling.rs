//! The ways to write a string's characters, as regular expressions. Many models write an accent as an escape, and
//! a grammar that knew only the letter would make them write some other.

use std::fmt::Write;

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look};

/// A class with more characters beyond ASCII allows all of them, since those of Unicode would exhaust the lexer.
const MAX_EXACT_CHARACTERS: usize = 64;
/// The lexer counts characters in its states, and gives up on higher counts beside other conditions.
pub(super) const MAX_COUNT: u32 = 256;
/// Any character from U+0080 on. Half a pair is none.
const WIDE_ESCAPE: &str = r"\\u(?i:00[89a-f][0-9a-f]|0[1-9a-f][0-9a-f]{2}|[1-9a-ce-f][0-9a-f]{3}|d[0-7][0-9a-f]{2}|d[89ab][0-9a-f]{2}(?-i:\\u)d[c-f][0-9a-f]{2})";
const ASCII_ESCAPE: &str = r"\\u00[0-7](?i:[0-9a-f])";
const PYTHON_WIDE_ESCAPE: &str = r"\\x(?i:[89a-f][0-9a-f])|\\U000(?i:[1-9a-f][0-9a-f]{4})";
const SHORT_ESCAPES: [(char, char); 5] = [('\n', 'n'), ('\r', 'r'), ('\t', 't'), ('\x08', 'b'), ('\x0c', 'f')];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Spelling {
    /// There are no escapes.
    Bare,
    Json,
    /// Within this quotation mark.
    Python(char),
}

impl Spelling {
    /// Any one character.
    pub(super) fn any(self) -> String {
        let any = self.class(&ClassUnicode::new([ClassUnicodeRange::new('\0', char::MAX)]));
        if self == Self::Bare { any } else { format!("(?:{any}|{ASCII_ESCAPE})") }
    }

    pub(super) fn text(self, text: &str) -> String {
        text.chars().map(|character| self.character(character)).collect()
    }

    /// Text in which `pattern` is found.
    pub(super) fn search(self, pattern: &Hir) -> String {
        match pattern.kind() {
            HirKind::Alternation(branches) => either(branches.iter().map(|branch| self.search(branch))),
            HirKind::Capture(group) => self.search(&group.sub),
            _ => {
                let (properties, rest) = (pattern.properties(), format!("{}*", self.any()));
                let before = if properties.look_set_prefix().contains(Look::Start) { "" } else { &rest };
                let after = if properties.look_set_suffix().contains(Look::End) { "" } else { &rest };
                format!("{before}{}{after}", self.regex(pattern))
            }
        }
    }

    fn regex(self, part: &Hir) -> String {
        match part.kind() {
            HirKind::Empty | HirKind::Look(_) => String::new(),
            HirKind::Literal(bytes) => self.text(&String::from_utf8_lossy(&bytes.0)),
            HirKind::Class(Class::Unicode(class)) => self.class(class),
            HirKind::Class(Class::Bytes(class)) => class.to_unicode_class().map_or(self.any(), |it| self.class(&it)),
            HirKind::Capture(group) => self.regex(&group.sub),
            HirKind::Concat(parts) => parts.iter().map(|part| self.regex(part)).collect(),
            HirKind::Alternation(branches) => either(branches.iter().map(|branch| self.regex(branch))),
            HirKind::Repetition(repeated) => {
                let most =
                    repeated.max.filter(|most| *most <= MAX_COUNT).map(|most| most.to_string()).unwrap_or_default();
                format!("(?:{}){{{},{most}}}", self.regex(&repeated.sub), repeated.min.min(MAX_COUNT))
            }
        }
    }

    fn class(self, class: &ClassUnicode) -> String {
        let characters = || class.iter().flat_map(|range| range.start()..=range.end());
        let is_wide = characters().filter(|character| !character.is_ascii()).nth(MAX_EXACT_CHARACTERS).is_some();
        let listed = characters().take_while(|character| character.is_ascii() || !is_wide);
        let (mut raw, mut escapes) = (String::new(), Vec::new());
        for character in listed {
            raw.extend(self.is_raw(character).then(|| raw_regex(character)));
            escapes.extend(self.escapes(character));
            escapes.extend((self == Self::Json && character == '/').then(|| r"\\\x{2F}".into()));
        }
        if is_wide {
            raw += r"\x{80}-\x{10FFFF}";
            escapes.extend((self != Self::Bare).then(|| WIDE_ESCAPE.into()));
            escapes.extend(matches!(self, Self::Python(_)).then(|| PYTHON_WIDE_ESCAPE.into()));
        }
        either((!raw.is_empty()).then(|| format!("[{raw}]")).into_iter().chain(escapes))
    }

    fn character(self, character: char) -> String {
        either(self.is_raw(character).then(|| raw_regex(character)).into_iter().chain(self.escapes(character)))
    }

    fn is_raw(self, character: char) -> bool {
        match self {
            Self::Bare => true,
            Self::Json => character >= ' ' && !['"', '\\'].contains(&character),
            Self::Python(quote) => ![quote, '\\'].contains(&character),
        }
    }

    /// What can be written as itself and is ASCII has none, so that the grammar can force it.
    fn escapes(self, character: char) -> Vec<String> {
        let (code, is_python) = (u32::from(character), matches!(self, Self::Python(_)));
        if self == Self::Bare {
            return Vec::new();
        } else if let Some((_, letter)) = SHORT_ESCAPES.iter().find(|(escaped, _)| *escaped == character) {
            return vec![format!(r"\\{letter}")];
        } else if character.is_ascii_graphic() || character == ' ' {
            let is_escaped = ['"', '\\'].contains(&character) || (is_python && character == '\'');
            return Vec::from_iter(is_escaped.then(|| format!(r"\\{}", raw_regex(character))));
        }
        let mut units = String::new();
        for unit in character.encode_utf16(&mut [0; 2]) {
            _ = write!(units, r"\\u(?i:{unit:04x})");
        }
        let own = match code {
            ..0x100 => Some(format!(r"\\x(?i:{code:02x})")),
            0x10000.. => Some(format!(r"\\U(?i:{code:08x})")),
            _ => None,
        };
        [units].into_iter().chain(own.filter(|_| is_python)).collect()
    }
}

/// A pattern as JSON Schema means it, unless it has look-around, a back-reference or a word boundary.
pub(super) fn regular(pattern: &str) -> Option<Hir> {
    let parsed = regex_syntax::parse(&llguidance::regex_to_lark(pattern, "dw")).ok()?;
    parsed.properties().look_set().iter().all(|look| matches!(look, Look::Start | Look::End)).then_some(parsed)
}

fn raw_regex(character: char) -> String {
    if character.is_ascii_alphanumeric() { character.into() } else { format!(r"\x{{{:X}}}", u32::from(character)) }
}

fn either(branches: impl Iterator<Item = String>) -> String {
    match &Vec::from_iter(branches)[..] {
        [] => r"[^\x{0}-\x{10FFFF}]".into(),
        all => format!("(?:{})", all.join("|")),
    }
}
