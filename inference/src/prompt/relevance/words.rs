//! Text as words.

use std::ops::Range;

/// Between letters or digits these do not end a word, as in an address, a time or a decimal.
const JOINERS: [char; 7] = ['.', ':', '-', '/', '@', '_', ','];
/// Scripts from here on put no space between words, so each character counts as one.
const FIRST_IDEOGRAPH: char = '\u{2e80}';

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    Plain,
    /// It has a capital, and does not begin a sentence.
    Name,
    Number,
    /// It has an `@` or a `/`.
    Address,
}

#[derive(Debug, Clone)]
pub(crate) struct Word {
    /// In lower case.
    pub(crate) text: String,
    pub(crate) range: Range<usize>,
    pub(crate) shape: Shape,
}

impl Word {
    /// What it says of the word beside it. One number says the same as any other.
    pub(super) fn as_neighbour(&self) -> &str {
        if self.shape == Shape::Number { "0" } else { &self.text }
    }
}

pub(crate) fn words(text: &str) -> impl Iterator<Item = Word> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let start = from + text[from..].find(char::is_alphanumeric)?;
        let opens_sentence = from == 0 || text[from..start].contains(['.', '?', '!', '\n']);
        from = start + length_of_word(&text[start..]);
        let written = &text[start..from];
        let shape = match written {
            _ if written.contains('@') => Shape::Address,
            _ if written.starts_with(|first: char| first.is_ascii_digit()) => Shape::Number,
            _ if written.contains('/') => Shape::Address,
            _ if written.starts_with(char::is_uppercase) && !opens_sentence && written != "I" => Shape::Name,
            _ => Shape::Plain,
        };
        Some(Word { text: written.to_lowercase(), range: start..from, shape })
    })
}

fn length_of_word(text: &str) -> usize {
    let is_spaced = |character: char| character.is_alphanumeric() && character < FIRST_IDEOGRAPH;
    let (mut characters, mut last) = (text.char_indices().peekable(), None::<char>);
    while let Some((at, character)) = characters.next() {
        let next = characters.peek().map_or(' ', |(_, next)| *next);
        let goes_on = match last {
            None => true,
            Some(last) if last >= FIRST_IDEOGRAPH => false,
            Some(last) if matches!(character, ',' | ':') => last.is_ascii_digit() && next.is_ascii_digit(),
            Some(last) if character == '-' && last.is_ascii_digit() => next.is_ascii_digit(),
            Some(_) => is_spaced(character) || JOINERS.contains(&character) && is_spaced(next),
        };
        if !goes_on {
            return at;
        }
        last = Some(character);
    }
    text.len()
}

/// `getWeather` and `get_weather` as `get weather`.
pub(crate) fn spelled_out(name: &str) -> String {
    let mut text = String::new();
    for (last, character) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        text.extend((last.is_lowercase() && character.is_uppercase()).then_some(' '));
        text.push(if character.is_alphanumeric() { character } else { ' ' });
    }
    text.to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_times_and_decimals_are_one_word() {
        let text = "Mail zoë@a.org, at 7:30: Åsa's 25-minute run cost 1,200.50. Then 東京";
        let found: Vec<_> = words(text).map(|word| &text[word.range]).collect();
        assert_eq!(found.join("|"), "Mail|zoë@a.org|at|7:30|Åsa|s|25|minute|run|cost|1,200.50|Then|東|京");
        let names: Vec<_> = words(text).filter(|word| word.shape == Shape::Name).map(|word| word.text).collect();
        assert_eq!(names, ["åsa"]);
        assert_eq!(spelled_out("maps.getETA_now"), "maps get eta now");
    }
}
