//! What is known of files: `stat`, `du`, and the formats of `find -printf`.

use agentlib_core::vfs::Stat;
use jiff::ZonedDateTime;

use super::flags::size as parse_size;
use super::ls::{rounded, size};
use super::names::{folder_of, last_name};
use super::{Args, Context};
use crate::calendar;
use crate::memory::{self, Lease};
use crate::pattern::Pattern;
use crate::prelude::*;
use crate::run::{Halt, Item, Result, Shell, Walk, join};
use crate::text::{Escapes, decode, encode, excerpt, unescape};

pub(super) const DU_FLAGS: &str = "s|summarize a|all c|total h|human-readable b|bytes k m B|block-size= apparent-size \
    d|max-depth= exclude= 0|null";
/// What disks usually give out at a time.
const BLOCK_BYTES: u64 = 4096;
const HALF_YEAR_SECONDS: i64 = 15_778_476;

pub(super) async fn stat(context: &mut Context<'_>, args: Args) -> Result<()> {
    for path in args.required()? {
        let shell = &*context.shell;
        let described = (if args.has("L") { shell.existing(path).map(Item::Plain) } else { shell.existing_item(path) })
            .and_then(|item| {
                let format = match args.last_of(&["c", "printf"]) {
                    Some(("c", format)) => format!("{format}\n"),
                    Some((_, format)) => unescaped(format),
                    None if item != Item::Link && shell.known_time(path)?.is_some() => {
                        "  File: %n\n  Size: %s\t%F\nAccess: (%04a/%A)\nModify: %y\n".into()
                    }
                    None => "  File: %n\n  Size: %s\t%F\n".into(),
                };
                Subject { shell, path, item }.fill(&format, Subject::for_stat)
            });
        if let Some(text) = context.attempt(described).await? {
            context.print_text(&text);
            context.drain().await?;
        }
    }
    Ok(())
}

pub(super) fn unescaped(format: &str) -> String {
    let mut bytes = Vec::new();
    unescape(&encode(format), Escapes::Format, &mut bytes);
    decode(&bytes)
}

pub(super) struct Subject<'a> {
    pub(super) shell: &'a Shell,
    pub(super) path: &'a str,
    pub(super) item: Item,
}

impl Subject<'_> {
    /// `convert` takes what follows a `%` and its width, and gives its text.
    pub(super) fn fill(
        &self,
        mut format: &str,
        convert: impl Fn(&Self, &mut &str) -> Result<String>,
    ) -> Result<String> {
        let mut text = String::new();
        while let Some((before, rest)) = format.split_once('%') {
            let (layout, rest) =
                rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && !"-.".contains(c)).unwrap_or(rest.len()));
            let (width, most) = layout.split_once('.').unwrap_or((layout, ""));
            format = rest;
            if !most.is_empty() && format.starts_with(['Y', 'Z']) {
                return Err(Halt::lacking(1, "a fraction of a second is not supported; use %y"));
            }
            let value: String = convert(self, &mut format)?.chars().take(most.parse().unwrap_or(usize::MAX)).collect();
            let padding = width.trim_start_matches('-').parse().unwrap_or(0usize).saturating_sub(encode(&value).len());
            memory::fits(padding.saturating_add(text.len() + value.len()))?;
            self.shell.meter().work(padding + value.len() + 64)?;
            let padding = if width.starts_with('0') { "0" } else { " " }.repeat(padding);
            text.extend(if width.starts_with('-') { [before, &value, &padding] } else { [before, &padding, &value] });
        }
        Ok(text + format)
    }

    fn for_stat(&self, format: &mut &str) -> Result<String> {
        Ok(match take_letter(format) {
            '%' => "%".into(),
            'n' => self.path.into(),
            'N' if self.item == Item::Link => format!("'{}' -> '{}'", self.path, self.target()?),
            'N' => format!("'{}'", self.path),
            's' => self.size()?.to_string(),
            'b' => (on_disk(self.item) / 512).to_string(),
            'B' => "512".into(),
            'F' => match self.item {
                Item::Plain(Stat::File(0)) => "regular empty file",
                Item::Plain(Stat::File(_)) => "regular file",
                Item::FOLDER => "directory",
                Item::Link => "symbolic link",
            }
            .into(),
            'a' => format!("{:o}", self.mode()?),
            'A' => self.permissions()?,
            'y' => self.time("%F %T.%N %z")?,
            'Y' => self.time("%s")?,
            other => return Err(unsupported(other, "%n %N %s %b %B %F %a %A %y or %Y")),
        })
    }

    /// The walk started at `top`.
    pub(super) fn for_find(&self, format: &mut &str, top: &str, depth: usize) -> Result<String> {
        Ok(match take_letter(format) {
            '%' => "%".into(),
            'p' => self.path.into(),
            'P' => self.path[top.len()..].trim_start_matches('/').into(),
            'H' => top.into(),
            'f' => last_name(self.path).into(),
            'h' => folder_of(self.path).into(),
            'l' => self.target()?,
            'd' => depth.to_string(),
            's' => self.size()?.to_string(),
            'k' => (on_disk(self.item) >> 10).to_string(),
            'y' => self.kind().to_string().replace('-', "f"),
            'm' => format!("{:o}", self.mode()?),
            'M' => self.permissions()?,
            't' => self.time("%a %b %e %T.%N0 %Y")?,
            'T' => match take_letter(format) {
                '+' => self.time("%F+%T.%N0")?,
                letter @ ('@' | 'S' | 'T' | 'X') => {
                    self.time(&format!("%{}.%N0", if letter == '@' { 's' } else { letter }))?
                }
                letter => self.time(&format!("%{letter}"))?,
            },
            other => {
                return Err(unsupported(other, "%p %P %f %h %H %l %d %s %k %y %m %M %t, or %T and a letter of date's"));
            }
        })
    }

    fn target(&self) -> Result<String> {
        Ok(self.shell.link(self.path)?.unwrap_or_default())
    }

    pub(super) fn size(&self) -> Result<u64> {
        Ok(if self.item == Item::Link { self.target()?.len() as u64 } else { size(self.item) })
    }

    fn kind(&self) -> char {
        super::ls::kind(self.item)
    }

    /// Where none is kept, it is the one that a new file or folder usually gets.
    fn mode(&self) -> Result<u32> {
        let usual = if self.item == Item::FOLDER { 0o755 } else { 0o644 };
        Ok(if self.item == Item::Link { 0o777 } else { self.shell.attributes(self.path)?.mode.unwrap_or(usual) })
    }

    pub(super) fn permissions(&self) -> Result<String> {
        let mode = self.mode()?;
        let bits =
            "rwxrwxrwx".chars().zip((0..9).rev()).map(|(letter, bit)| if mode >> bit & 1 == 1 { letter } else { '-' });
        Ok([self.kind()].into_iter().chain(bits).collect())
    }

    /// The three columns of `ls -l`, which gives the year of what is over half a year old.
    pub(super) fn listed_time(&self, now: &ZonedDateTime) -> Result<String> {
        let known = if self.shell.probe(self.path)?.is_some() { self.shell.known_time(self.path)? } else { None };
        let Some(time) = known else { return Ok("  ?  ?     ?".into()) };
        let is_recent = (-1..HALF_YEAR_SECONDS).contains(&(now.timestamp().as_second() - time.as_second()));
        let format = if is_recent { "%b %e %H:%M" } else { "%b %e  %Y" };
        calendar::format(format, &time.to_zoned_datetime(now.time_zone().clone())).map_err(Halt::failed)
    }

    fn time(&self, format: &str) -> Result<String> {
        let time = self.shell.modified(self.path)?.to_zoned_datetime(self.shell.zone()?);
        calendar::format(format, &time).map_err(|problem| Halt::lacking(1, problem))
    }
}

fn take_letter(format: &mut &str) -> char {
    let mut chars = format.chars();
    let letter = chars.next().unwrap_or('%');
    *format = chars.as_str();
    letter
}

fn unsupported(letter: char, instead: &str) -> Halt {
    Halt::lacking(1, format!("%{letter} is not supported; use {instead}"))
}

pub(super) fn on_disk(item: Item) -> u64 {
    size(item).next_multiple_of(BLOCK_BYTES)
}

pub(super) async fn du(context: &mut Context<'_>, args: Args) -> Result<()> {
    let measure = if args.has("b") || args.has("apparent-size") { size } else { on_disk };
    let (unit, suffix) = match args.last_of(&["h", "b", "k", "m", "B"]) {
        Some(("h", _)) => (0, ""),
        Some(("b", _)) => (1, ""),
        Some(("m", _)) => (1 << 20, ""),
        Some(("B", unit)) if unit.starts_with(char::is_alphabetic) => (parse_size(&format!("1{unit}"))?, unit),
        Some(("B", unit)) => {
            (Some(parse_size(unit)?).filter(|unit| *unit > 0).ok_or_else(|| Halt::failed("invalid -B 0"))?, "")
        }
        _ => (1 << 10, ""),
    };
    let end = if args.has("0") { '\0' } else { '\n' };
    let row = |bytes: u64, path: &str| match unit {
        0 => format!("{}\t{path}{end}", rounded(bytes)),
        _ => format!("{}{}\t{path}{end}", bytes.div_ceil(unit), excerpt(suffix)),
    };
    let deepest = if args.has("s") { 0 } else { args.number("d")?.unwrap_or(usize::MAX) };
    let excluded = args.values("exclude").map(Pattern::new).collect::<Result<Vec<_>, _>>()?;
    let (mut total, mut counted) = (0, Vec::<String>::new());
    for top in args.operands.iter().map(String::as_str).chain(args.operands.is_empty().then_some(".")) {
        // What is at each depth above the walk, with its size so far.
        let (mut walk, mut above) = (Walk::new(top, false), Vec::<(String, Item, u64, Lease)>::new());
        'walk: loop {
            let next = walk.next(context.shell);
            let Some(entry) = context.attempt(next).await? else { continue };
            while above.len() > entry.as_ref().map_or(0, |(.., depth)| *depth)
                && let Some((path, item, bytes, _)) = above.pop()
            {
                *above.last_mut().map_or(&mut total, |(_, _, sum, _)| sum) += bytes;
                if above.len() <= deepest && (above.is_empty() || item == Item::FOLDER || args.has("a")) {
                    context.print_text(&row(bytes, &path));
                    context.drain().await?;
                }
            }
            let Some((path, item, _)) = entry else { break };
            // What lies within an earlier operand is counted once.
            if !counted.is_empty() {
                let folder = join(&context.shell.absolute(&path)?, "");
                context.meter().work(counted.len() << 3)?;
                if counted.iter().any(|earlier| folder.starts_with(earlier)) {
                    walk.prune();
                    continue;
                }
            }
            for pattern in &excluded {
                if pattern.matches(last_name(&path), context.meter())? || pattern.matches(&path, context.meter())? {
                    walk.prune();
                    continue 'walk;
                }
            }
            let lease = Lease::of(path.len())?;
            above.push((path, item, measure(item), lease));
        }
        if context.shell.probe(top)?.is_some() {
            counted.push(join(&context.shell.absolute(top)?, ""));
        }
    }
    if args.has("c") {
        context.print_text(&row(total, "total"));
    }
    Ok(())
}
