//! Text as words and phrases of one language.

use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use super::lexicon::{Kind, Language};

/// Two words that begin with the same so many letters count as forms of one.
const STEM_LETTERS: usize = 5;
/// No unit or ending that is written onto a number is longer.
const SUFFIX_BYTES: usize = 4;
const ACCENTED: [(&str, char); 9] = [
    ("àáâãäå", 'a'),
    ("ç", 'c'),
    ("èéêë", 'e'),
    ("ìíîï", 'i'),
    ("ñ", 'n'),
    ("òóôõöø", 'o'),
    ("ùúûü", 'u'),
    ("ýÿ", 'y'),
    ("‐‑", '-'),
];

/// A word, a number, an address, or a phrase of the lexicon.
#[derive(Debug, Clone)]
pub struct Word {
    /// It is [folded](fold).
    pub text: String,
    /// Where it stands.
    pub bytes: Range<usize>,
    pub(super) terms: &'static [(Kind, i32)],
}

impl Word {
    pub(crate) fn is(&self, kind: Kind) -> bool {
        self.value(kind).is_some()
    }

    pub(super) fn value(&self, kind: Kind) -> Option<i32> {
        self.terms.iter().find(|(own, _)| *own == kind).map(|(_, value)| *value)
    }

    /// Whether it only holds a sentence together.
    pub fn is_grammar(&self) -> bool {
        self.terms.iter().any(|(kind, _)| kind.is_grammar())
    }

    /// Whether it names a kind of errand or of search, as "send" and "find" do.
    pub fn is_errand(&self) -> bool {
        [Kind::Errand, Kind::Lookup, Kind::Dictation, Kind::Anyway].into_iter().any(|kind| self.is(kind))
    }

    pub(super) fn is_address(&self) -> bool {
        self.text.contains('@') || self.text.bytes().filter(u8::is_ascii_digit).count() > 8
    }

    /// The same for most forms of a word. A number or an address is its own.
    pub fn stem(&self) -> &str {
        if !self.text.chars().all(char::is_alphabetic) {
            return &self.text;
        }
        let singular = self.text.strip_suffix('s').filter(|rest| rest.len() > 2).unwrap_or(&self.text);
        singular.char_indices().nth(STEM_LETTERS).map_or(singular, |(end, _)| &singular[..end])
    }
}

/// In lower case and without accents, however those are composed.
pub fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    for letter in text.chars().flat_map(char::to_lowercase).filter(|letter| !is_accent(*letter)) {
        match letter {
            _ if letter.is_ascii() => folded.push(letter),
            'ß' => folded.push_str("ss"),
            'œ' => folded.push_str("oe"),
            _ => folded.push(ACCENTED.iter().find(|(all, _)| all.contains(letter)).map_or(letter, |(_, plain)| *plain)),
        }
    }
    folded
}

fn is_accent(letter: char) -> bool {
    ('\u{300}'..='\u{36f}').contains(&letter)
}

/// The words of `text`, with no phrases and no meanings.
pub fn split(text: &str) -> Vec<Word> {
    let is_letter = |letter: char| letter.is_alphanumeric() || is_accent(letter);
    let (mut words, mut from) = (Vec::new(), 0);
    while let Some(start) = text[from..].find(char::is_alphanumeric).map(|skipped| from + skipped) {
        let mut letters = text[start..].char_indices().peekable();
        let mut before = ' ';
        from = loop {
            let Some((at, letter)) = letters.next() else { break text.len() };
            let next = letters.peek().map_or(' ', |(_, next)| *next);
            let joins = match letter {
                ',' | ':' => before.is_ascii_digit() && next.is_ascii_digit(),
                _ => ".-‑_@/+".contains(letter) && is_letter(next),
            };
            if !is_letter(letter) && !joins {
                break start + at;
            }
            before = letter;
        };
        for part in parts(&text[start..from]) {
            let bytes = start + part.start..start + part.end;
            words.push(Word { text: fold(&text[bytes.clone()]), bytes, terms: &[] });
        }
    }
    words
}

/// An address or a code stays whole. `twenty-five`, `a.m`, `25-minute` and `20h30` come apart.
fn parts(token: &str) -> Vec<Range<usize>> {
    let is_digit = |letter: char| letter.is_ascii_digit();
    let mut runs = Vec::<Range<usize>>::new();
    let numeric = token.find(char::is_alphabetic).unwrap_or(token.len());
    let (number, rest) = token.split_at(numeric);
    let suffix = rest.trim_end_matches(is_digit);
    if !token.contains(is_digit) && !token.contains(['@', '_']) && (!token.contains('.') || token.len() <= 3) {
        let mut start = 0;
        for (at, sign) in token.match_indices(['-', '‑', '/', '.', '+']).chain([(token.len(), "")]) {
            runs.push(start..at);
            start = at + sign.len();
        }
    } else if number.ends_with('-') && rest.chars().all(char::is_alphabetic) {
        runs.extend([0..numeric - 1, numeric..token.len()]);
    } else if number.ends_with(is_digit)
        && suffix.chars().all(char::is_alphabetic)
        && (suffix == "h" || suffix == rest && suffix.len() <= SUFFIX_BYTES)
    {
        runs.extend([0..numeric, numeric..numeric + suffix.len(), numeric + suffix.len()..token.len()]);
    } else {
        runs.push(0..token.len());
    }
    runs.retain(|run| !run.is_empty());
    runs
}

/// The language that has most of the words, unless none has any. English wins a tie.
pub(super) fn language_of(text: &str, words: &[Word]) -> Option<Language> {
    let votes = |language: Language| {
        let is_known = |word: &&Word| {
            !language.lexicon().get(&word.text).is_empty()
                || language == Language::German && super::numbers::compound(&word.text).is_some()
        };
        // A name has its accents in any language, and a single letter is a word of most.
        let is_marked = |word: &&Word| {
            let written = &text[word.bytes.clone()];
            (word.bytes.start == 0 || written.starts_with(char::is_lowercase))
                && written.contains(|letter| language.letters().contains(letter))
        };
        let known = words.iter().filter(is_known).map(|word| word.text.len().min(4));
        known.sum::<usize>() + 3 * words.iter().filter(is_marked).count()
    };
    let best =
        Language::ALL.into_iter().rev().map(|language| (votes(language), language)).max_by_key(|(votes, _)| *votes);
    best.filter(|(votes, _)| *votes > 0).map(|(_, language)| language)
}

/// Joins the longest phrases, and gives each word its meanings.
pub(super) fn in_language(text: &str, words: &[Word], language: Language) -> Vec<Word> {
    let (lexicon, mut joined, mut at) = (language.lexicon(), Vec::new(), 0);
    while let Some(first) = words.get(at) {
        let (mut phrase, mut best) = (first.text.clone(), Word { terms: lexicon.get(&first.text), ..first.clone() });
        at += 1;
        for (index, pair) in words.windows(2).enumerate().skip(at - 1) {
            phrase.push('_');
            if !lexicon.has_start(&phrase)
                || text[pair[0].bytes.end..pair[1].bytes.start].contains([',', '?', '!', ':'])
            {
                break;
            }
            phrase += &pair[1].text;
            if let terms @ [_, ..] = lexicon.get(&phrase) {
                (best, at) =
                    (Word { text: phrase.clone(), bytes: first.bytes.start..pair[1].bytes.end, terms }, index + 2);
            }
        }
        joined.push(best);
    }
    joined
}
