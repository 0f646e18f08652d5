//! Which lines differ, by Myers's algorithm in linear space.

use core::ops::Range;

use crate::Stop;
use crate::meter::Meter;
use crate::prelude::*;

/// Past this many edits, a search settles for a good place to split, so the time stays near linear.
const PATIENCE: isize = 1 << 10;

/// The lines of each file that give way to those of the other.
pub(super) type Change = [Range<usize>; 2];

/// Each line is a number below `kinds`, the same for lines that count as equal.
pub(super) fn changes(files: [&[u32]; 2], kinds: usize, meter: &Meter) -> Result<Vec<Change>, Stop> {
    // A line that the other file lacks has changed, and would only slow the search.
    let mut seen = vec![[false; 2]; kinds];
    for (side, lines) in files.iter().enumerate() {
        lines.iter().for_each(|line| seen[*line as usize][side] = true);
    }
    let is_shared = |line: &u32| seen[*line as usize] == [true; 2];
    let shared = files.map(|lines| Vec::from_iter(lines.iter().copied().filter(is_shared)));
    let found = search([&shared[0], &shared[1]], meter)?;
    let [mut old, mut new] = [0, 1].map(|side| {
        let mut found = found[side].iter();
        Vec::from_iter(files[side].iter().map(|line| !is_shared(line) || found.next() == Some(&true)))
    });
    slide(files[0], &mut old, &new, meter)?;
    slide(files[1], &mut new, &old, meter)?;

    let (mut changes, mut at) = (Vec::new(), [0, 0]);
    while at[0] < old.len() || at[1] < new.len() {
        let change = [at[0]..run_end(&old, at[0]), at[1]..run_end(&new, at[1])];
        at = [change[0].end + 1, change[1].end + 1];
        changes.extend(Some(change).filter(|[old, new]| !old.is_empty() || !new.is_empty()));
    }
    Ok(changes)
}

fn run_end(changed: &[bool], start: usize) -> usize {
    start + changed.iter().skip(start).take_while(|changed| **changed).count()
}

/// For each line, whether it has changed.
fn search([old, new]: [&[u32]; 2], meter: &Meter) -> Result<[Vec<bool>; 2], Stop> {
    let mut changed = [vec![false; old.len()], vec![false; new.len()]];
    let (mut waiting, mut reach) = (vec![[0..old.len(), 0..new.len()]], [Vec::new(), Vec::new()]);
    while let Some([mut left, mut right]) = waiting.pop() {
        meter.work(left.len() + right.len() + 64)?;
        while !left.is_empty() && !right.is_empty() && old[left.start] == new[right.start] {
            (left.start, right.start) = (left.start + 1, right.start + 1);
        }
        while !left.is_empty() && !right.is_empty() && old[left.end - 1] == new[right.end - 1] {
            (left.end, right.end) = (left.end - 1, right.end - 1);
        }
        if left.is_empty() || right.is_empty() {
            changed[0][left].fill(true);
            changed[1][right].fill(true);
            continue;
        }
        let (x, y) = middle(&old[left.clone()], &new[right.clone()], &mut reach, meter)?;
        let (x, y) = (left.start + x, right.start + y);
        waiting.extend([[left.start..x, right.start..y], [x..left.end, y..right.end]]);
    }
    Ok(changed)
}

/// A point halfway along a shortest path of edits, which is sought from both ends. A diagonal is `x - y`.
fn middle(old: &[u32], new: &[u32], reach: &mut [Vec<isize>; 2], meter: &Meter) -> Result<(usize, usize), Stop> {
    let (width, height) = (old.len() as isize, new.len() as isize);
    let (last, centre) = (width - height, PATIENCE.min(width + height) + 1);
    for (reach, unreached) in reach.iter_mut().zip([-1, isize::MAX]) {
        reach.clear();
        reach.resize(2 * centre as usize + 1, unreached);
    }
    let [forward, backward] = reach;
    let (ahead, behind) = (|diagonal| (centre + diagonal) as usize, |diagonal| (centre + diagonal - last) as usize);
    let diagonals = |from: isize, edits: isize| {
        (0..=edits)
            .map(move |step| from + edits - 2 * step)
            .filter(move |diagonal| (-height..=width).contains(diagonal))
    };
    (forward[ahead(0)], backward[behind(last)]) = (0, width);
    let mut furthest = (0, 0);
    for edits in 1..centre {
        let mut work = 8 * edits;
        for diagonal in diagonals(0, edits) {
            let start = (forward[ahead(diagonal - 1)] + 1).max(forward[ahead(diagonal + 1)]);
            let (mut x, mut y) = (start, start - diagonal);
            while x < width && (0..height).contains(&y) && old[x as usize] == new[y as usize] {
                (x, y) = (x + 1, y + 1);
            }
            (forward[ahead(diagonal)], work) = (x, work + x - start);
            if last % 2 != 0 && (diagonal - last).abs() < edits && backward[behind(diagonal)] <= x {
                return Ok((x as usize, y as usize));
            }
            if x <= width && (0..=height).contains(&y) && x + y > furthest.0 + furthest.1 {
                furthest = (x, y);
            }
        }
        for diagonal in diagonals(last, edits) {
            let start = backward[behind(diagonal - 1)].min(backward[behind(diagonal + 1)] - 1);
            let (mut x, mut y) = (start, start - diagonal);
            while x > 0 && y > 0 && old.get(x as usize - 1) == new.get(y as usize - 1) {
                (x, y) = (x - 1, y - 1);
            }
            (backward[behind(diagonal)], work) = (x, work + start - x);
            if last % 2 == 0 && diagonal.abs() <= edits && x <= forward[ahead(diagonal)] {
                return Ok((x as usize, y as usize));
            }
        }
        meter.work(work as usize)?;
    }
    Ok((furthest.0 as usize, furthest.1 as usize))
}

/// Among equal lines, a run of changes can stand in several places. It joins the runs that it can
/// reach, and then takes the last place that faces a change in the `other` file, or else the very last.
fn slide(lines: &[u32], changed: &mut [bool], other: &[bool], meter: &Meter) -> Result<(), Stop> {
    // Whether the other file has a change after each number of unchanged lines.
    let faces: Vec<_> = other.split(|changed| !changed).map(|run| !run.is_empty()).collect();
    let (mut start, mut kept) = (0, 0);
    while start < lines.len() {
        let mut end = run_end(changed, start);
        if end == start {
            (start, kept) = (start + 1, kept + 1);
            continue;
        }
        let (mut length, mut facing) = (0, None);
        while length != end - start {
            length = end - start;
            while start > 0 && lines[start - 1] == lines[end - 1] {
                (start, end, kept) = (start - 1, end - 1, kept - 1);
                changed.swap(start, end);
                start -= changed[..start].iter().rev().take_while(|changed| **changed).count();
                meter.work(4)?;
            }
            facing = faces[kept].then_some(end);
            while end < lines.len() && lines[start] == lines[end] {
                changed.swap(start, end);
                (start, end, kept) = (start + 1, run_end(changed, end + 1), kept + 1);
                facing = faces[kept].then_some(end).or(facing);
                meter.work(4)?;
            }
        }
        while facing.is_some_and(|facing| facing < end) {
            (start, end, kept) = (start - 1, end - 1, kept - 1);
            changed.swap(start, end);
        }
        start = end;
    }
    Ok(())
}
