use std::cmp::Reverse;
use std::collections::BinaryHeap;

const GONE: usize = usize::MAX;

/// Starts from the characters of `word`, and joins the neighbours of the lowest rank until no two
/// have one. Of equal ranks the leftmost goes first. `rank` gets both as one text, and the left's length.
pub(super) fn merge<R: Ord>(word: &str, mut rank: impl FnMut(&str, usize) -> Option<R>) -> impl Iterator<Item = &str> {
    // For the part that starts at each byte, where its neighbours start.
    let (mut next, mut previous) = (vec![GONE; word.len() + 1], vec![GONE; word.len() + 1]);
    for (start, character) in word.char_indices() {
        (next[start], previous[start + character.len_utf8()]) = (start + character.len_utf8(), start);
    }
    let mut pair_at = |left: usize, next: &[usize]| {
        let right = *next.get(left)?;
        let end = Some(*next.get(right)?).filter(|end| *end != GONE)?;
        Some(Reverse((rank(&word[left..end], right - left)?, left, right, end)))
    };
    let mut pairs: BinaryHeap<_> = word.char_indices().filter_map(|(start, _)| pair_at(start, &next)).collect();
    while let Some(Reverse((_, left, right, end))) = pairs.pop() {
        if next[left] == right && next[right] == end {
            (next[left], next[right], previous[end]) = (end, GONE, left);
            pairs.extend([previous[left], left].into_iter().filter_map(|start| pair_at(start, &next)));
        }
    }
    let mut start = 0;
    std::iter::from_fn(move || {
        let end = Some(next[start]).filter(|end| *end != GONE)?;
        Some(&word[std::mem::replace(&mut start, end)..end])
    })
}
