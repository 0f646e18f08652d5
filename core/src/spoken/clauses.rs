//! The clauses of a message, and what each does: it asks for something, forbids it, or only talks.

use alloc::vec::Vec;
use core::ops::Range;

use super::lexicon::{Kind, Language};
use super::{Meaning, Text, Word};

pub(super) const QUOTES: [char; 7] = ['"', '“', '”', '„', '«', '»', '`'];
/// An early "not" stands among so many first words.
const EARLY_WORDS: usize = 3;
/// A clause that begins with an article and has more words is a sentence, and no bare order.
const BARE_WORDS: usize = 7;

/// What a clause does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mood {
    /// It asks for something to be done. So does whatever shows no other mood.
    Request,
    /// It asks for something to be found or shown.
    Lookup,
    /// It asks for a fact.
    Question,
    /// It asks how or why.
    Musing,
    /// It tells or supposes something, or is small talk.
    Remark,
    /// It says what not to do.
    Prohibition,
}

/// A part of a message, up to a stop, a comma or a word such as "and".
#[derive(Debug, Clone)]
pub struct Clause {
    /// Its words by number.
    pub words: Range<usize>,
    /// What it does.
    pub mood: Mood,
}

impl Text {
    /// It has none if it has only words such as "okay".
    pub fn clauses(&self) -> Vec<Clause> {
        let (mut clauses, mut start, mut is_quoted) = (Vec::<Clause>::new(), 0, self.is_quoting(0));
        for at in 1..=self.words.len() {
            let gap = self.gap(at);
            let was_quoted = is_quoted;
            is_quoted ^= self.is_quoting(at);
            // "Dr. Lee" and "3. Juni" go on.
            let is_short = self.words[at - 1].text.len() <= 3
                && (self.has_digits(at - 1) || self.written(at - 1..at).starts_with(char::is_uppercase));
            let has_stop = gap.contains(['?', '!', ';', '\n', '—']) || gap.contains('.') && !is_short;
            let is_inside = self.mentions.iter().any(|it| !it.is_weak && it.words.start < at && at < it.words.end);
            let parts =
                (has_stop || gap.contains(',') && !self.is(at, Kind::Content) || self.is(at, Kind::And)) && !is_inside;
            if at < self.words.len() && (!parts || was_quoted && is_quoted) {
                continue;
            }
            let earlier = clauses.last().map(|clause| clause.mood);
            let is_supposed = clauses.last().is_some_and(|last| {
                self.is(last.words.start, Kind::If)
                    && self.words[last.words.clone()].iter().any(|it| it.is(Kind::Subject))
            });
            if let Some(mood) = self.mood(start..at, earlier) {
                let is_told = mood == Mood::Lookup && (start..at).any(|at| self.is(at, Kind::Tell));
                let mood = if is_told { Mood::Question } else { mood };
                let mood = if is_supposed && (mood == Mood::Question || self.words[start].text == "i_would") {
                    Mood::Musing
                } else {
                    mood
                };
                clauses.push(Clause { words: start..at, mood });
            }
            start = at;
        }
        for at in 1..clauses.len() {
            let verb = clauses[at - 1].words.clone().find(|at| !self.words[*at].is_grammar());
            // "Get me a taxi and put it on my card" looks nothing up.
            let fetches = |at: usize| {
                self.is(at, Kind::Fetch) && (self.is(at + 1, Kind::Article) || self.is(at + 1, Kind::Owner))
            };
            let is_used =
                clauses[at].mood == Mood::Request && clauses[at].words.clone().any(|at| self.is(at, Kind::Back));
            if is_used && clauses[at - 1].mood == Mood::Request && verb.is_some_and(fetches) {
                clauses[at - 1].mood = Mood::Lookup;
            }
        }
        clauses
    }

    /// Whether it asks for one thing, and that is to turn something off.
    pub fn turns_off(&self) -> bool {
        let requests: Vec<_> = self.clauses().into_iter().filter(|clause| clause.mood == Mood::Request).collect();
        let is_off = |clause: &Clause| clause.words.clone().any(|at| self.is(at, Kind::Off));
        requests.iter().any(is_off)
            && !requests.iter().any(|clause| {
                self.is(clause.words.start, Kind::And)
                    || !is_off(clause) && clause.words.clone().any(|at| self.words[at].text == "on")
            })
    }

    /// Whether an answer may need the day or the time.
    pub fn needs_clock(&self) -> bool {
        let asks = self.clauses().iter().any(|it| {
            matches!(it.mood, Mood::Question | Mood::Lookup | Mood::Musing)
                && it.words.clone().any(|at| self.is(at, Kind::Clock))
        });
        asks || self.language.is_none() && !self.source.is_ascii()
            || self.mentions.iter().any(|it| it.is_weak && it.meaning == Meaning::SomeDay)
    }

    pub(super) fn is_quoting(&self, at: usize) -> bool {
        self.gap(at).matches(QUOTES).count() % 2 == 1
    }

    fn mood(&self, words: Range<usize>, earlier: Option<Mood>) -> Option<Mood> {
        let first = words.clone().find(|at| !self.is(*at, Kind::Lead))?;
        let opens_content =
            |at: &usize| self.is(*at, Kind::Content) || self.gap(*at).contains(':') || self.gap(*at).contains(QUOTES);
        let head = &self.words[first..(first + 1..words.end).find(opens_content).unwrap_or(words.end)];
        let place = |kind: Kind| head.iter().position(|word| word.is(kind));
        let starts = |kind: Kind| head[0].is(kind);
        let is_asked = self.gap(words.end).contains('?') || self.gap(first).contains('¿');
        if self.gap(first).contains(QUOTES) {
            return Some(earlier.unwrap_or(Mood::Request));
        }
        // After "Tell Ann I am not coming", the "not" is Ann's to hear.
        let reported = head
            .iter()
            .skip(2)
            .position(|word| word.is(Kind::Subject) && word.text.len() <= 3 && word.text != "es" && word.text != "it");
        let own = &head[..reported.map_or(head.len(), |at| at + 2)];
        let looks = own
            .iter()
            .find(|word| !word.is_grammar() || word.is(Kind::Lookup))
            .is_some_and(|word| word.is(Kind::Lookup));
        let wishes = own.iter().any(|word| word.is(Kind::Wish))
            || self.words[words.end - 1].is(Kind::Wish) && head.len() < words.end - first && !starts(Kind::Subject);
        let asks = starts(Kind::Ask) && (is_asked || !starts(Kind::Content))
            || is_asked && place(Kind::Ask).is_some() && !wishes;
        Some(match () {
            () if words.len() == 1 && starts(Kind::Not) => Mood::Remark,
            () if forbids(own) && !asks && !starts(Kind::Lookup) => {
                if self.tells(head) && !wishes {
                    Mood::Remark
                } else {
                    Mood::Prohibition
                }
            }
            () if starts(Kind::Wish) && place(Kind::How).is_none() => {
                if looks {
                    Mood::Lookup
                } else {
                    Mood::Request
                }
            }
            () if place(Kind::How).is_some_and(|at| at == 0 || asks || is_asked || looks || wishes) => Mood::Musing,
            () if starts(Kind::If) || starts(Kind::Social) && !wishes => Mood::Remark,
            () if asks => Mood::Question,
            () if looks && !starts(Kind::Subject) && !starts(Kind::Owner) => Mood::Lookup,
            () if wishes || starts(Kind::You) && is_asked => Mood::Request,
            () if starts(Kind::AskFirst) && (is_asked || !starts(Kind::Article)) => Mood::Question,
            () if self.tells(head) => {
                if is_asked {
                    Mood::Question
                } else {
                    Mood::Remark
                }
            }
            // "Don't ring at six and at seven" forbids both.
            () if self.is(words.start, Kind::Joiner) => {
                earlier.filter(|mood| *mood != Mood::Lookup).unwrap_or(Mood::Request)
            }
            () => Mood::Request,
        })
    }

    /// Whether these words begin as a statement does.
    fn tells(&self, head: &[Word]) -> bool {
        let is_english = self.language == Some(Language::English);
        let is_past =
            |word: &Word| is_english && word.text.len() > 5 && word.text.ends_with("ed") && !word.text.ends_with("eed");
        let is_verb = |word: &Word| word.is(Kind::Copula) || word.is(Kind::Past) || is_past(word);
        [Kind::Subject, Kind::You, Kind::Owner, Kind::Past].iter().any(|kind| head[0].is(*kind))
            || is_past(&head[0])
            || head.get(1).is_some_and(|word| word.is(Kind::Copula))
            || head[0].is(Kind::Article) && (head.len() > BARE_WORDS || head.iter().any(is_verb))
    }
}

fn forbids(words: &[Word]) -> bool {
    let is_negation = |(at, word): &(usize, &Word)| {
        word.is(Kind::NotAnywhere)
            || word.is(Kind::Not) && *at < EARLY_WORDS && words[..*at].iter().all(Word::is_grammar)
    };
    words.iter().enumerate().any(|word| is_negation(&word)) && !words.iter().any(|word| word.is(Kind::Anyway))
}
