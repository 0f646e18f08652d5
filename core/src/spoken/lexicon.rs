//! The words of grammar, of numbers and of the calendar, in each language.
//!
//! A line of a lexicon is `KIND: WORDS`, `KIND VALUE: WORDS`, or `KIND FIRST+STEP: WORDS` for values that count up.
//! Words are folded, `/` parts those of one value, and `_` joins a phrase.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ops::Bound;

use serde::Deserialize;
use spin::Once;

/// A language whose dates, numbers and sentences are read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are names")]
pub enum Language {
    English,
    German,
    Spanish,
    French,
}

/// What a word or a phrase can be.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    // These name nothing by themselves.
    Filler,
    /// It may stand before a clause, as "okay" does.
    Lead,
    Wish,
    /// It forbids, near the start of a clause.
    Not,
    NotAnywhere,
    If,
    Ask,
    /// It asks, as the first word.
    AskFirst,
    Subject,
    You,
    Owner,
    Article,
    /// The indefinite article.
    One,
    Copula,
    And,
    /// What follows it is reported, as after "that".
    Content,
    /// It refers to something earlier.
    Back,
    /// It asks for the last thing once more.
    Same,
    Joiner,
    At,
    In,
    // These may.
    Social,
    Lookup,
    /// It asks for a lookup if the thing is then used, as in "get the code and send it".
    Fetch,
    /// It asks for words, as "tell me" does.
    Tell,
    /// It names a kind of errand, and nothing that it is about: "send", "reminder".
    Errand,
    /// It hands over a text, and is no part of that: "remind".
    Dictation,
    /// It passes words on to the one who is named next, and does not say how: "tell".
    Relay,
    /// It does so too, and says how: "email".
    Channel,
    /// It does so after the name, as in "let Ann know".
    Aware,
    /// It turns something off.
    Off,
    /// It asks for the day or the time.
    Clock,
    /// It turns a prohibition into a request, as in "don't forget".
    Anyway,
    How,
    Past,
    All,
    /// It says that a search has found nothing.
    Nothing,
    Number,
    Scale,
    Ordinal,
    /// What makes an ordinal of digits.
    Nth,
    Point,
    Minus,
    /// Before and after a number that is a difference.
    By,
    More,
    Most,
    Least,
    Money,
    Cents,
    Quarters,
    /// Of so many seconds.
    Unit,
    Month,
    Weekday,
    /// So many days from today.
    Day,
    NextWeek,
    Last,
    /// It speaks of a time, and names no day.
    Vague,
    Oclock,
    Hour,
    /// 1 is after noon. The one follows an hour, and the other may stand anywhere.
    Meridiem,
    Daypart,
    After,
    Before,
    Ago,
    AgoFirst,
    Now,
}

impl Kind {
    pub(super) fn is_grammar(self) -> bool {
        self <= Self::In
    }
}

pub(super) struct Lexicon(BTreeMap<&'static str, Vec<(Kind, i32)>>);

impl Language {
    pub(super) const ALL: [Self; 4] = [Self::English, Self::German, Self::Spanish, Self::French];

    pub(super) fn lexicon(self) -> &'static Lexicon {
        static LEXICONS: [Once<Lexicon>; 4] = [const { Once::new() }; 4];
        LEXICONS[self as usize].call_once(|| Lexicon::parse(self.source()))
    }

    fn source(self) -> &'static str {
        match self {
            Self::English => include_str!("lexicons/en.txt"),
            Self::German => include_str!("lexicons/de.txt"),
            Self::Spanish => include_str!("lexicons/es.txt"),
            Self::French => include_str!("lexicons/fr.txt"),
        }
    }

    /// The letters and signs that give it away among these four.
    pub(super) fn letters(self) -> &'static str {
        ["", "äöüß", "ñ¿¡áíóú", "àâçèêëîôùûœ"][self as usize]
    }
}

impl Lexicon {
    fn parse(source: &'static str) -> Self {
        let mut entries = BTreeMap::<_, Vec<_>>::new();
        for (kind, first, step, words) in source.lines().filter_map(line) {
            for (value, spellings) in (0..).map(|place| first + place * step).zip(words.split_whitespace()) {
                spellings.split('/').for_each(|word| entries.entry(word).or_default().push((kind, value)));
            }
        }
        Self(entries)
    }

    pub(super) fn get(&self, phrase: &str) -> &[(Kind, i32)] {
        self.0.get(phrase).map_or(&[], Vec::as_slice)
    }

    pub(super) fn has_start(&self, start: &str) -> bool {
        let mut later = self.0.range::<str, _>((Bound::Included(start), Bound::Unbounded));
        later.next().is_some_and(|(phrase, _)| phrase.starts_with(start))
    }
}

fn line(line: &str) -> Option<(Kind, i32, i32, &str)> {
    let (head, words) = line.split_once(':')?;
    let (kind, values) = head.split_once(' ').unwrap_or((head, "0"));
    let (first, step) = values.split_once('+').unwrap_or((values, "0"));
    Some((serde_json::from_value(kind.into()).ok()?, first.parse().ok()?, step.parse().ok()?, words))
}

#[test]
fn every_line_is_read_and_folded() {
    for text in Language::ALL.iter().flat_map(|language| language.source().lines()) {
        assert!(line(text).is_some() && super::fold(text) == text, "{text}");
    }
}
