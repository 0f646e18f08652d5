//! How the dialects spell keys and words, in Lark.

use agentlib_core::decode::Dialect;
use serde_json::json;

use super::spelling::{Spelling, regular};
use super::strings;

/// A place in a call, by how values and keys are written there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Syntax {
    /// Anywhere in Gemma's calls.
    Gemma,
    /// Python's keyword arguments.
    Keywords,
    /// Inside their lists and dictionaries.
    Python,
    /// XML's parameters, whose strings have no quotation marks.
    Parameters,
    /// Inside their arrays and objects, and in the dialects that are JSON.
    Json,
}

impl Syntax {
    pub(super) fn of_arguments(dialect: Dialect) -> Self {
        match dialect {
            Dialect::Gemma => Self::Gemma,
            Dialect::Python => Self::Keywords,
            Dialect::Xml => Self::Parameters,
            Dialect::ToolCallJson | Dialect::BareJson | Dialect::Generic => Self::Json,
        }
    }

    /// That of the contents of an array or an object which stands here.
    pub(super) fn inner(self) -> Self {
        match self {
            Self::Keywords => Self::Python,
            Self::Parameters => Self::Json,
            same => same,
        }
    }

    pub(super) fn comma(self) -> &'static str {
        match self {
            Self::Gemma => r#"",""#,
            Self::Parameters => r#""""#,
            Self::Keywords | Self::Python | Self::Json => r#"", ""#,
        }
    }

    /// What follows each value.
    pub(super) fn terminator(self) -> &'static str {
        if self == Self::Parameters { r#" "\n</parameter>\n""# } else { "" }
    }

    /// `true`, `false` or `null`. Templates differ in which they write as Python does.
    pub(super) fn word(self, word: Option<bool>) -> &'static str {
        match (self, word) {
            (Self::Json, None) => r#""null""#,
            (_, None) => r#"("null" | "None")"#,
            (Self::Json | Self::Gemma, Some(true)) => r#""true""#,
            (Self::Json | Self::Gemma, Some(false)) => r#""false""#,
            (_, Some(true)) => r#"("true" | "True")"#,
            (_, Some(false)) => r#"("false" | "False")"#,
        }
    }

    /// A key with what leads up to its value, if it can be written at all.
    pub(super) fn key(self, name: &str) -> Option<String> {
        let is_bare =
            |reserved: &str| !name.is_empty() && name.trim() == name && !name.contains(|it| reserved.contains(it));
        let written = match self.reserved() {
            Some(_) if self == Self::Parameters => (!name.contains('\n')).then(|| literal(name))?,
            Some(reserved) if is_bare(reserved) => literal(name),
            _ => strings::constant(name, self)?,
        };
        Some(self.around_key(&written))
    }

    /// Likewise for any key that has `pattern` and is none of `taken`.
    pub(super) fn free_key(self, pattern: Option<&str>, taken: &[&str]) -> String {
        let name = |spelling: Spelling| {
            let mut conditions = vec![match self.reserved() {
                Some(reserved) => format!(r"/[^\s{reserved}]([^\n{reserved}]*[^\s{reserved}])?/"),
                None => format!("/{}*/", spelling.any()),
            }];
            conditions.extend(pattern.and_then(regular).map(|pattern| format!("/(?:{})/", spelling.search(&pattern))));
            conditions.extend(taken.iter().map(|name| format!("~/(?:{})/", spelling.text(name))));
            format!("({})", conditions.join(" & "))
        };
        self.around_key(&if self.reserved().is_some() { name(Spelling::Bare) } else { strings::quoted(self, name) })
    }

    /// What a key without quotation marks cannot hold, where keys have none.
    fn reserved(self) -> Option<&'static str> {
        match self {
            Self::Gemma => Some(":{}<"),
            Self::Keywords => Some("=()'\"<"),
            Self::Parameters => Some("<>"),
            Self::Python | Self::Json => None,
        }
    }

    fn around_key(self, key: &str) -> String {
        match self {
            Self::Gemma => format!(r#"{key} ":""#),
            Self::Keywords => format!(r#"{key} "=""#),
            Self::Parameters => format!(r#""<parameter=" {key} ">\n""#),
            Self::Python | Self::Json => format!(r#"{key} ": ""#),
        }
    }
}

/// Exactly `text`.
pub(super) fn literal(text: &str) -> String {
    json!(text).to_string().replace('\x7f', r"\u007f")
}
