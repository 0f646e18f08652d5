//! `{a,b}` and `{1..9}`, which are expanded as the script is parsed.

use super::{Part, Word};
use crate::prelude::*;

/// The work, in characters copied, that all of a script's braces may take.
pub(super) const BUDGET: usize = 4_000_000;
const PER_WORD: usize = 8;
const TOO_MANY: &str = "the braces expand to too many words; use seq, or for ((…)), or quote them";

#[derive(Clone, Copy)]
enum Piece<'a> {
    Bare(char),
    Other(&'a Part),
}

type Pieces<'a> = Vec<Piece<'a>>;

pub(super) fn expand(word: Word, budget: &mut usize, words: &mut Vec<Word>) -> Result<(), &'static str> {
    if !word.parts.iter().any(|part| matches!(part, Part::Bare(text) if text.contains('{'))) {
        words.push(word);
        return Ok(());
    }
    let mut pieces = Vec::new();
    for part in &word.parts {
        match part {
            Part::Bare(text) => pieces.extend(text.chars().map(Piece::Bare)),
            other => pieces.push(Piece::Other(other)),
        }
    }
    let mut waiting = vec![pieces];
    while let Some(pieces) = waiting.pop() {
        let Some((start, end, choices)) = first_braces(&pieces, budget)? else {
            words.push(assemble(&pieces, budget)?);
            continue;
        };
        for choice in choices.iter().rev() {
            spend(budget, PER_WORD + start + choice.len() + pieces.len() - end)?;
            waiting.push([&pieces[..start], choice, &pieces[end..]].concat());
        }
    }
    Ok(())
}

/// Where braces start and end, and what they stand for.
type Braces<'a> = (usize, usize, Vec<Pieces<'a>>);

fn first_braces<'a>(pieces: &[Piece<'a>], budget: &mut usize) -> Result<Option<Braces<'a>>, &'static str> {
    for start in (0..pieces.len()).filter(|index| matches!(pieces[*index], Piece::Bare('{'))) {
        let (mut depth, mut choices) = (0, vec![Vec::new()]);
        for (index, piece) in pieces.iter().enumerate().skip(start + 1) {
            spend(budget, 1)?;
            match piece {
                Piece::Bare('}') if depth == 0 => {
                    let choices = if let [only] = &choices[..] { sequence(only, budget)? } else { Some(choices) };
                    let Some(choices) = choices else { break };
                    return Ok(Some((start, index + 1, choices)));
                }
                Piece::Bare(',') if depth == 0 => choices.push(Vec::new()),
                _ => {
                    depth +=
                        i32::from(matches!(piece, Piece::Bare('{'))) - i32::from(matches!(piece, Piece::Bare('}')));
                    choices.last_mut().into_iter().for_each(|choice| choice.push(*piece));
                }
            }
        }
    }
    Ok(None)
}

fn sequence<'a>(pieces: &[Piece<'a>], budget: &mut usize) -> Result<Option<Vec<Pieces<'a>>>, &'static str> {
    let text: Option<String> =
        pieces.iter().map(|piece| if let Piece::Bare(c) = piece { Some(c) } else { None }).collect();
    let (first, last, step) = match text.iter().flat_map(|text| text.split("..")).collect::<Vec<_>>()[..] {
        [first, last] => (first, last, Some(1)),
        [first, last, step] => (first, last, step.parse::<isize>().ok()),
        _ => return Ok(None),
    };
    let letter = |end: &str| end.parse::<char>().ok().filter(char::is_ascii_alphabetic).map(|c| i64::from(c as u8));
    let letters = letter(first).zip(letter(last));
    let (Some((from, to)), Some(step)) = (letters.or(first.parse().ok().zip(last.parse().ok())), step) else {
        return Ok(None);
    };
    let padded = [first, last].iter().any(|end| matches!(end.trim_start_matches('-').as_bytes(), [b'0', _, ..]));
    let width = if padded { first.len().max(last.len()) } else { 0 };
    let item = |distance: u64| {
        spend(budget, PER_WORD + width)?;
        let value = if from < to { from.wrapping_add_unsigned(distance) } else { from.wrapping_sub_unsigned(distance) };
        let text = if letters.is_some() { char::from(value as u8).into() } else { format!("{value:0width$}") };
        Ok(text.chars().map(Piece::Bare).collect())
    };
    if width > usize::from(u8::MAX) {
        return Err(TOO_MANY);
    }
    (0..=from.abs_diff(to)).step_by(step.unsigned_abs().max(1)).map(item).collect::<Result<_, _>>().map(Some)
}

fn assemble(pieces: &[Piece<'_>], budget: &mut usize) -> Result<Word, &'static str> {
    let mut parts = Vec::new();
    for piece in pieces {
        match (piece, parts.last_mut()) {
            (Piece::Bare(c), Some(Part::Bare(text))) => text.push(*c),
            (Piece::Bare(c), _) => parts.push(Part::Bare((*c).into())),
            (Piece::Other(part), _) => {
                spend(budget, if let Part::Quoted(text) = part { text.len() / PER_WORD } else { 0 })?;
                parts.push((*part).clone());
            }
        }
    }
    parts.shrink_to_fit();
    Ok(Word::new(parts))
}

fn spend(budget: &mut usize, work: usize) -> Result<(), &'static str> {
    *budget = budget.checked_sub(work).ok_or(TOO_MANY)?;
    Ok(())
}
