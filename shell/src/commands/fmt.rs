//! `fmt`, which breaks each paragraph where that costs least. The costs are those that give GNU's lines.

use core::iter::repeat_n;

use super::flags::number;
use super::{Args, Context};
use crate::memory::Held;
use crate::prelude::*;
use crate::run::{Halt, Result};
use crate::text::take_while;

const MAX_WIDTH: u16 = 2_500;

struct Word {
    text: Vec<u8>,
    /// The blanks after it.
    gap: usize,
    ends_sentence: bool,
}

pub(super) async fn fmt(context: &mut Context<'_>, args: Args) -> Result<()> {
    let width = number::<u16>(args.last_of(&["w", "#"]).map_or("75", |(_, width)| width))?;
    if width > MAX_WIDTH {
        return Err(Halt::failed(format!("a width is at most {MAX_WIDTH}")));
    }
    let (uniform, splits_only) = (args.has("u"), args.has("s"));
    for path in args.inputs() {
        let Some(mut lines) = context.open_lines(path).await? else { continue };
        let (mut words, mut margin) = (Held::<Vec<Word>>::default(), Vec::new());
        loop {
            let line = lines.next().await?;
            let mut rest = line.map_or(&[][..], |line| line.text);
            let indent = take_while(&mut rest, u8::is_ascii_whitespace);
            if rest.is_empty() || indent != margin || splits_only {
                print(&core::mem::take(&mut words), &margin, width.into(), context).await?;
                margin = indent.into();
            }
            if line.is_none() {
                break;
            }
            context.out.extend(rest.is_empty().then_some(b'\n'));
            while !rest.is_empty() {
                let text = take_while(&mut rest, |byte| !byte.is_ascii_whitespace());
                let gap = take_while(&mut rest, u8::is_ascii_whitespace).len();
                let ends_sentence = has_period(text) && (gap > 1 || rest.is_empty());
                let gap = if uniform || rest.is_empty() { 1 + usize::from(ends_sentence) } else { gap };
                words.lease.grow(text.len() + 3 * size_of::<Word>())?;
                words.value.push(Word { text: text.into(), gap, ends_sentence });
            }
        }
    }
    Ok(())
}

fn has_period(word: &[u8]) -> bool {
    word.iter().rfind(|byte| !b")]'\"".contains(byte)).is_some_and(|last| b".?!".contains(last))
}

async fn print(words: &[Word], margin: &[u8], width: i64, context: &mut Context<'_>) -> Result<()> {
    let indent = margin.iter().fold(0, |column, byte| if *byte == b'\t' { column / 8 * 8 + 8 } else { column + 1 });
    let (goal, count) = (width * 187 / 200, words.len());
    // For a line that starts at each word: the cost of the rest, where the next line starts, and its length.
    let mut best = vec![(0i64, count, 0i64); count + 1];
    for start in (0..count).rev() {
        let (mut length, mut found) = (indent + words[start].text.len() as i64, (i64::MAX, count, 0));
        for next in start + 1..=count {
            let (after, following, next_length) = best[next];
            let short = if next < count { 100 * (goal - length).pow(2) } else { 0 };
            let ragged = if following < count { 50 * (length - next_length).pow(2) } else { 0 };
            found = found.min((after.saturating_add(short + ragged), next, length));
            length += words.get(next).map_or(0, |word| (words[next - 1].gap + word.text.len()) as i64);
            context.meter().work(8)?;
            if length >= width {
                break;
            }
        }
        best[start] = (found.0.saturating_add(cost_of_break(words, start)), found.1, found.2);
    }
    let mut start = 0;
    while start < count {
        context.print(margin);
        let end = best[start].1;
        for (index, word) in words.iter().enumerate().take(end).skip(start) {
            context.print(&word.text);
            context.out.extend(if index + 1 < end { repeat_n(b' ', word.gap) } else { repeat_n(b'\n', 1) });
        }
        context.drain().await?;
        start = end;
    }
    context.drain().await
}

/// That of starting a line at this word.
fn cost_of_break(words: &[Word], at: usize) -> i64 {
    let (word, alone) = (&words[at], |word: &Word, weight: i64| weight.pow(2) / (word.text.len() as i64 + 2));
    let before = match &words[..at] {
        [.., last] if last.ends_sentence => -2_500,
        [.., last] if has_period(&last.text) => 360_000,
        [.., last] if last.text.last().is_some_and(u8::is_ascii_punctuation) => -1_600,
        [.., earlier, last] if earlier.ends_sentence => alone(last, 200),
        _ => 0,
    };
    let own = match word.text[0] {
        b'(' | b'[' | b'\'' | b'`' | b'"' => -1_600,
        _ if word.ends_sentence || at + 1 == words.len() => alone(word, 150),
        _ => 0,
    };
    4_900 + before + own
}
