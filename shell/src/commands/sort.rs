//! `sort`, which orders text by its bytes, as the C locale does.

use core::cmp::Ordering;
use core::hash::BuildHasher;
use core::ops::Range;

use memchr::{memchr, memchr_iter};

use super::flags::separator;
use super::{Args, Context, order};
use crate::memory::{Held, Lease};
use crate::prelude::*;
use crate::run::{Halt, Io, Result};
use crate::text::{decode, excerpt};

pub(super) const FLAGS: &str = "n|numeric-sort r|reverse u|unique f|ignore-case b|ignore-leading-blanks \
    d|dictionary-order g|general-numeric-sort h|human-numeric-sort V|version-sort s|stable c|check C \
    M|month-sort R|random-sort m|merge z|zero-terminated t|field-separator= k|key= o|output= \
    S|buffer-size= T|temporary-directory= parallel=";
const MODIFIERS: &str = "nrfbdghVM";

pub(super) async fn sort(context: &mut Context<'_>, args: Args) -> Result<()> {
    let (order, end) = (Order::new(&args)?, args.line_end());
    let mut text = Held::<Vec<u8>>::default();
    for path in args.inputs() {
        let input = context.text(path).map_err(Halt::into_trouble)?;
        while let Some(bytes) = input.read(context.world()).await? {
            text.extend(&bytes)?;
        }
        if text.last().is_some_and(|last| *last != end) {
            text.extend(&[end])?;
        }
    }
    let count = memchr_iter(end, &text).count();
    let _lease = Lease::of(count * size_of::<Line<'_>>())?;
    let lines = text.split(|byte| *byte == end).take(count);
    let mut lines: Vec<_> =
        lines.map(|text| Line { text, first_key: &text[order.keys[0].locate(text, order.separator)] }).collect();
    let size = |line: &Line<'_>| (line.text.len() + 16) * order.keys.len();

    if let Some((flag, _)) = args.last_of(&["c", "C"]) {
        for (index, pair) in lines.windows(2).enumerate() {
            context.meter().work(size(&pair[0]))?;
            if order.compare(&pair[0], &pair[1]) > if args.has("u") { Ordering::Less } else { Ordering::Equal } {
                let place = format!("{}:{}", args.inputs().next().unwrap_or_default(), index + 2);
                context.status = 1;
                return if flag == "C" {
                    Ok(())
                } else {
                    Err(Halt::failed(format!("{place}: disorder: {}", decode(pair[1].text))))
                };
            }
        }
        return Ok(());
    }
    context.meter().sort(&mut lines, size, |left, right| order.compare(left, right))?;
    if args.has("u") {
        lines.dedup_by(|later, earlier| order.compare(earlier, later).is_eq());
    }
    if args.has("R") {
        // Lines with the same key stay together.
        let hasher = foldhash::quality::FixedState::with_seed(context.world().random());
        context.meter().sort(&mut lines, size, |left, right| {
            hasher.hash_one(left.first_key).cmp(&hasher.hash_one(right.first_key))
        })?;
    }
    let output = args
        .value("o")
        .map(|path| context.shell.open_output(path, false, context.io))
        .transpose()
        .map_err(Halt::into_trouble)?;
    let io = Io { output: output.unwrap_or_else(|| context.io.output.clone()), ..context.io.clone() };
    let mut context = Context::new(context.shell, &io, context.name);
    for line in lines {
        context.print(line.text);
        context.out.push(end);
        context.drain().await?;
    }
    context.flush().await
}

#[derive(Clone, Copy)]
struct Line<'a> {
    text: &'a [u8],
    first_key: &'a [u8],
}

struct Order {
    keys: Vec<Key>,
    separator: Option<u8>,
    /// Whether lines with equal keys are compared whole, and if so whether in reverse.
    last_resort: Option<bool>,
}

#[derive(Default)]
struct Key {
    start: Place,
    end: Option<Place>,
    kind: Option<order::Compare>,
    reverse: bool,
    fold: bool,
    dictionary: bool,
}

#[derive(Default)]
struct Place {
    /// The fields before it.
    fields: usize,
    /// Counted from 1.
    character: Option<usize>,
    skips_blanks: bool,
}

impl Order {
    fn new(args: &Args) -> Result<Self> {
        let usual: String = args.flags.iter().map(|(flag, _)| *flag).filter(|flag| MODIFIERS.contains(flag)).collect();
        let key = |text: &str| {
            Key::parse(text, &usual).ok_or_else(|| {
                Halt::lacking(
                    2,
                    format!(
                        "invalid key {:?}; write -k2, -k2,2 or -k2,2nr, with only one of n, g, h, M and V",
                        excerpt(text)
                    ),
                )
            })
        };
        let keys = args.values("k").chain((!args.has("k")).then_some("1")).map(key).collect::<Result<_>>()?;
        let separator = args.value("t").map(separator).transpose().map_err(Halt::into_trouble)?;
        Ok(Self { keys, separator, last_resort: (!args.has("u") && !args.has("s")).then_some(args.has("r")) })
    }

    fn compare(&self, left: &Line<'_>, right: &Line<'_>) -> Ordering {
        let mut order = self.keys[0].compare(left.first_key, right.first_key);
        for key in &self.keys[1..] {
            let [left, right] = [left.text, right.text];
            order = order.then_with(|| {
                key.compare(&left[key.locate(left, self.separator)], &right[key.locate(right, self.separator)])
            });
        }
        match self.last_resort {
            Some(false) => order.then_with(|| left.text.cmp(right.text)),
            Some(true) => order.then_with(|| right.text.cmp(left.text)),
            None => order,
        }
    }
}

impl Key {
    /// A key with no modifier of its own takes the `usual` ones.
    fn parse(text: &str, usual: &str) -> Option<Self> {
        let own: String = text.matches(char::is_alphabetic).collect();
        let modifiers = if own.is_empty() { usual } else { &own };
        let place = |text: &str| {
            let numbers = text.trim_end_matches(|c| MODIFIERS.contains(c));
            let (field, character) = numbers.split_once('.').unwrap_or((numbers, "0"));
            Some(Place {
                fields: field.parse::<usize>().ok()?.checked_sub(1)?,
                character: Some(character.parse().ok()?).filter(|character| *character > 0),
                skips_blanks: if own.is_empty() { usual } else { text }.contains('b'),
            })
        };
        let kinds = [
            ('n', order::numeric as order::Compare),
            ('h', order::human),
            ('g', order::general),
            ('V', order::version),
            ('M', order::month),
        ];
        let mut kinds = kinds.into_iter().filter(|(letter, _)| modifiers.contains(*letter)).map(|(_, kind)| kind);
        let (start, end) = match text.split_once(',') {
            Some((start, end)) => (place(start)?, Some(place(end)?)),
            None => (place(text)?, None),
        };
        let [reverse, fold, dictionary] = ['r', 'f', 'd'].map(|letter| modifiers.contains(letter));
        Some(Self { start, end, kind: kinds.next(), reverse, fold, dictionary }).filter(|_| kinds.next().is_none())
    }

    fn locate(&self, line: &[u8], separator: Option<u8>) -> Range<usize> {
        let skip =
            |at: usize, blank: bool| at + line[at..].iter().take_while(|byte| b" \t".contains(byte) == blank).count();
        // Without a separator, a field starts with the blanks before it.
        let end_of_field = |at: usize| match separator {
            Some(separator) => memchr(separator, &line[at..]).map_or(line.len(), |length| at + length),
            None => skip(skip(at, true), false),
        };
        let next_field = |at, _| (end_of_field(at) + usize::from(separator.is_some())).min(line.len());
        let field = |place: &Place| (0..place.fields.min(line.len())).fold(0, next_field);
        let within = |place: &Place, length: usize| {
            (if place.skips_blanks { skip(field(place), true) } else { field(place) })
                .saturating_add(length)
                .min(line.len())
        };
        let start = within(&self.start, self.start.character.map_or(0, |character| character - 1));
        let end = self.end.as_ref().map_or(line.len(), |end| {
            end.character.map_or_else(|| end_of_field(field(end)), |length| within(end, length))
        });
        start..end.max(start)
    }

    fn compare(&self, left: &[u8], right: &[u8]) -> Ordering {
        let order = match self.kind {
            None if !self.fold && !self.dictionary => left.cmp(right),
            None => self.simplified(left).cmp(self.simplified(right)),
            Some(compare) if !self.fold && !self.dictionary => compare(left, right),
            Some(compare) => compare(&Vec::from_iter(self.simplified(left)), &Vec::from_iter(self.simplified(right))),
        };
        if self.reverse { order.reverse() } else { order }
    }

    fn simplified(&self, key: &[u8]) -> impl Iterator<Item = u8> {
        let kept = key.iter().filter(|byte| !self.dictionary || byte.is_ascii_alphanumeric() || b" \t".contains(byte));
        kept.map(|byte| if self.fold { byte.to_ascii_uppercase() } else { *byte })
    }
}
