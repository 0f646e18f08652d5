//! The `s` command.

use super::script::{Piece, Substitution};
use crate::meter::Meter;
use crate::prelude::*;
use crate::regex::{Groups, Regex};
use crate::text::{change_case, decode, encode};
use crate::{Stop, memory};

/// `text` with the substitution made, unless nothing was replaced.
pub(super) fn substitute(
    substitution: &Substitution,
    regex: &Regex,
    text: &[u8],
    meter: &Meter,
) -> Result<Option<Vec<u8>>, Stop> {
    let Substitution { with, from, all, .. } = substitution;
    let needs_groups = with.iter().any(|piece| matches!(piece, Piece::Group(1..)));
    let (mut changed, mut copied, mut count) = (Vec::new(), 0, 0);
    for found in regex.matches(text, needs_groups, meter).take(if *all { usize::MAX } else { *from }) {
        let found = found?;
        count += 1;
        if count >= *from {
            changed.extend_from_slice(&text[copied..found.whole.start]);
            expand(with, text, &found, &mut changed)?;
            meter.work(with.len() << 4)?;
            copied = found.whole.end;
        }
    }
    Ok((count >= *from).then(|| {
        changed.extend_from_slice(&text[copied..]);
        changed
    }))
}

fn expand(with: &[Piece], text: &[u8], found: &Groups, out: &mut Vec<u8>) -> Result<(), Stop> {
    // Whether to raise or lower all letters, and the next one.
    let (mut lasting, mut once) = (None, None);
    for piece in with {
        let bytes = match piece {
            Piece::Text(text) => encode(text),
            Piece::Group(index) => text[found.get(*index).unwrap_or(0..0)].into(),
            Piece::Case(letter) => {
                let setting = if letter.is_lowercase() { &mut once } else { &mut lasting };
                *setting = (*letter != 'E').then_some(letter.eq_ignore_ascii_case(&'u'));
                continue;
            }
        };
        memory::fits(out.len() + bytes.len())?;
        if lasting.or(once).is_none() {
            out.extend_from_slice(&bytes);
        } else {
            let change = |c| once.take().or(lasting).map_or(c, |upper| change_case(c, upper));
            out.extend_from_slice(&encode(&decode(&bytes).chars().map(change).collect::<String>()));
        }
    }
    Ok(())
}
