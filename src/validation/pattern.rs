//! A regular expression as JavaScript writes it.

use fancy_regex::Regex;
use jsonschema_regex::{RepeatedClass, Search, search_form, to_rust_regex};

#[derive(Clone)]
pub(super) enum Pattern {
    /// Such as `^\p{L}{1,255}$`, which is too large as an automaton.
    Counted(RepeatedClass),
    Compiled(Regex),
}

impl Pattern {
    pub(super) fn new(source: &str) -> Option<Self> {
        // Two forms that are common in JavaScript, and that the translation does not take.
        let mended = source.replace("[^]", r"[\s\S]").replace(r"\w-", r"\w\-");
        Self::exact(source).or_else(|| (mended != source).then(|| Self::exact(&mended))?)
    }

    fn exact(source: &str) -> Option<Self> {
        let translated = to_rust_regex(source).ok()?;
        let compiled = match search_form(source, &translated) {
            Some(Search::RepeatedClass(class)) => return Some(Self::Counted(class)),
            Some(Search::Collapsed(shorter)) => Regex::new(&shorter),
            None => Regex::new(&translated),
        };
        compiled.ok().map(Self::Compiled)
    }

    /// A search that backtracks a million times gives up, and counts as a miss.
    pub(super) fn matches(&self, text: &str) -> bool {
        match self {
            Self::Counted(class) => class.is_match(text),
            Self::Compiled(regex) => regex.is_match(text).unwrap_or(false),
        }
    }
}
