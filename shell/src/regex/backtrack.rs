//! Matches what no automaton can. It may take exponential time, so it counts its work as the script's steps.

use regex_automata::util::look::LookMatcher;

use super::program::{PLACES_PER_GROUP, Program, Step};
use crate::Stop;
use crate::memory::Tally;
use crate::meter::Meter;
use crate::prelude::*;
use crate::text::{change_case, char_length, first_char};

/// The place of a group that has not matched.
pub(super) const NOWHERE: usize = usize::MAX;
/// So many of a pattern's steps, or characters that are looked at, are one of the script's.
const WORK_PER_STEP: usize = 256;

/// The places of the first match from `start` on. It is the `longest` there, or else the one that Perl prefers.
pub(super) fn find(
    program: &Program,
    text: &[u8],
    mut start: usize,
    longest: bool,
    meter: &Meter,
) -> Result<Option<Vec<usize>>, Stop> {
    let places = vec![NOWHERE; program.places];
    let mut search = Search { program, text, meter, places, trail: Vec::new(), tally: Tally::default(), work: 0 };
    while start <= text.len() {
        if let Some((finder, offset)) = &program.lead {
            let from = start.saturating_sub(*offset);
            let Some(at) = finder.find(&text[from..]) else { break };
            (start, search.work) = (from + at + offset, search.work + (at + finder.needle().len()) / 16);
        }
        search.places[0] = start;
        let (mut best, mut end) = (None::<Vec<usize>>, search.run(0, start, 0, None)?);
        while let Some(found) = end {
            search.places[1] = found;
            if !longest || found == text.len() {
                return Ok(Some(search.places));
            }
            if best.as_ref().is_none_or(|best| found > best[1]) {
                search.work += search.places.len();
                best = Some(search.places.clone());
            }
            end = search.back(0).map_or(Ok(None), |(step, at)| search.run(step, at, 0, None))?;
        }
        if best.is_some() {
            return Ok(best);
        }
        start += char_length(&text[start..]);
    }
    Ok(None)
}

struct Search<'a> {
    program: &'a Program,
    text: &'a [u8],
    meter: &'a Meter,
    places: Vec<usize>,
    trail: Vec<Crumb>,
    tally: Tally,
    work: usize,
}

/// What is done on the way back from a failure.
enum Crumb {
    Try {
        step: usize,
        at: usize,
    },
    /// A run that ends `at` can give characters back, down to `least`.
    Shorten {
        step: usize,
        least: usize,
        at: usize,
        of_bytes: bool,
    },
    Restore {
        place: usize,
        old: usize,
    },
}

impl Search<'_> {
    /// Where the steps from `step` on end, which must be `goal` if there is one. The trail below `base` is another's.
    fn run(&mut self, mut step: usize, mut at: usize, base: usize, goal: Option<usize>) -> Result<Option<usize>, Stop> {
        loop {
            self.work += 1;
            if self.work >= WORK_PER_STEP {
                self.meter.step()?;
                self.meter.work(core::mem::take(&mut self.work))?;
                self.tally.cover(size_of_val(&self.trail[..]))?;
            }
            let (program, rest) = (self.program, &self.text[at..]);
            step += 1;
            let reached = match program.steps[step - 1] {
                Step::Done if goal.is_none_or(|goal| goal == at) => return Ok(Some(at)),
                Step::Done => None,
                Step::Literal(ref bytes) => {
                    (rest.first() == bytes.first() && rest.starts_with(bytes)).then_some(at + bytes.len())
                }
                Step::Run { ref set, least, most } => {
                    let (mut count, mut end, mut shortest) = (0, at, at);
                    while count < most
                        && let Some(length) = set.take(&self.text[end..])
                    {
                        (count, end) = (count + 1, end + length);
                        shortest = if count == least { end } else { shortest };
                    }
                    self.work += count;
                    if count > least {
                        self.trail.push(Crumb::Shorten { step, least: shortest, at: end, of_bytes: set.of_bytes });
                    }
                    (count >= least).then_some(end)
                }
                Step::Look(look) => LookMatcher::new().matches(look, self.text, at).then_some(at),
                Step::Fork(first, second) => {
                    self.trail.push(Crumb::Try { step: second, at });
                    step = first;
                    continue;
                }
                Step::Jump(target) => {
                    step = target;
                    continue;
                }
                Step::Note(place) => {
                    self.note(place, at);
                    continue;
                }
                Step::Close(group) => {
                    let first = group * PLACES_PER_GROUP;
                    self.note(first, self.places[first + 2]);
                    self.note(first + 1, at);
                    continue;
                }
                Step::Progress { place, exit } => {
                    step = if self.places[place] == at { exit } else { step };
                    continue;
                }
                Step::Reference { group, ignore_case } => {
                    let first = group * PLACES_PER_GROUP;
                    let earlier = self.text.get(self.places[first]..self.places[first + 1]);
                    self.work += earlier.map_or(0, |earlier| earlier.len() >> if ignore_case { 0 } else { 4 });
                    earlier.and_then(|earlier| repeats(earlier, rest, ignore_case)).map(|length| at + length)
                }
                Step::Ahead { negated, next } => {
                    let found = self.once(core::mem::replace(&mut step, next), at, None)?;
                    (found.is_some() != negated).then_some(at)
                }
                Step::Behind { negated, least, most, next } => {
                    let (inner, mut found) = (core::mem::replace(&mut step, next), false);
                    for length in least..=most.min(at) {
                        found = self.once(inner, at - length, Some(at))?.is_some();
                        if found {
                            break;
                        }
                    }
                    (found != negated).then_some(at)
                }
                Step::Atomic { next } => self.once(core::mem::replace(&mut step, next), at, None)?,
                Step::Call(start) => {
                    // This also checks the stack.
                    self.meter.step()?;
                    let base = self.trail.len();
                    let end = self.once(start, at, None)?;
                    // Only the groups' old places are left on the trail, and this puts them back.
                    self.back(base);
                    end
                }
            };
            let Some(next) = reached.map(|at| (step, at)).or_else(|| self.back(base)) else { return Ok(None) };
            (step, at) = next;
        }
    }

    /// Runs steps whose choices are not taken up again. Their groups are kept.
    fn once(&mut self, step: usize, at: usize, goal: Option<usize>) -> Result<Option<usize>, Stop> {
        let base = self.trail.len();
        let end = self.run(step, at, base, goal)?;
        self.work += self.trail.len() - base;
        self.trail.extract_if(base.., |crumb| !matches!(crumb, Crumb::Restore { .. })).for_each(drop);
        Ok(end)
    }

    /// The step and the place of the last choice that is left.
    fn back(&mut self, base: usize) -> Option<(usize, usize)> {
        while self.trail.len() > base {
            match self.trail.pop()? {
                Crumb::Restore { place, old } => self.places[place] = old,
                Crumb::Try { step, at } => return Some((step, at)),
                Crumb::Shorten { step, least, at, of_bytes } => {
                    let at = (least..at).rfind(|at| of_bytes || self.text[*at] & 0xc0 != 0x80).unwrap_or(least);
                    self.trail.extend((at > least).then_some(Crumb::Shorten { step, least, at, of_bytes }));
                    return Some((step, at));
                }
            }
        }
        None
    }

    fn note(&mut self, place: usize, at: usize) {
        self.trail.push(Crumb::Restore { place, old: core::mem::replace(&mut self.places[place], at) });
    }
}

/// The length of `earlier` at the start of `text`, if it is there.
fn repeats(mut earlier: &[u8], text: &[u8], ignore_case: bool) -> Option<usize> {
    if text.starts_with(earlier) || !ignore_case {
        return text.starts_with(earlier).then_some(earlier.len());
    }
    let mut length = 0;
    while !earlier.is_empty() {
        let (wanted, found) = (first_char(earlier)?, first_char(&text[length..])?);
        if change_case(wanted, false) != change_case(found, false) {
            return None;
        }
        (earlier, length) = (&earlier[wanted.len_utf8()..], length + found.len_utf8());
    }
    Some(length)
}
