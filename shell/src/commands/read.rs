//! `read` and `mapfile`.

use super::environment::variable_name;
use super::{Args, Context};
use crate::memory::{Held, Lease, Texts};
use crate::prelude::*;
use crate::run::{Array, Halt, Input, Key, Lines, Result};
use crate::text::decode;

pub(super) async fn read(context: &mut Context<'_>, args: Args) -> Result<()> {
    let (end, raw) = (line_end(&args), args.has("r"));
    let mut line = Held::<Vec<u8>>::default();
    let (input, most) = (source(context, &args)?, args.number::<usize>("n")?);
    context.status = 1;
    if let Some(most) = most {
        context.status = u8::from(!read_characters(&input, most, end, &mut line, context).await?);
        if !raw && line.contains(&b'\\') {
            return Err(Halt::lacking(1, "a backslash with -n is not supported; add -r"));
        }
    }
    while most.is_none()
        && let Some(bytes) = input.read_through(end, context.world()).await?
    {
        let text = bytes.strip_suffix(&[end]);
        let escaped = text.filter(|text| !raw && text.iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1);
        match escaped {
            Some(text) if end == b'\n' => line.extend(&text[..text.len() - 1])?,
            Some(_) => line.extend(&bytes)?,
            None => {
                line.extend(text.unwrap_or(&bytes))?;
                context.status = u8::from(text.is_none());
                break;
            }
        }
    }

    context.shell.read_open_line = context.status == 1 && end == b'\n' && !line.is_empty();

    let (text, shell) = (decode(&line), &mut *context.shell);
    let separators = shell.variables.separators();
    let _lease = Lease::of(text.len() * size_of::<(char, Role)>())?;
    shell.meter().work(text.len().saturating_mul(separators.len()))?;
    let (mut chars, mut marked) = (text.chars().filter(|c| *c != '\0'), Vec::with_capacity(text.len()));
    while let Some(c) = chars.next() {
        marked.extend(match c {
            '\\' if !raw => chars.next().map(|c| (c, Role::Text)),
            _ if !separators.contains(c) => Some((c, Role::Text)),
            ' ' | '\t' | '\n' => Some((c, Role::Blank)),
            _ => Some((c, Role::Separator)),
        });
    }
    let mut rest = skip_blanks(&marked);
    if let Some(name) = args.value("a") {
        let fields = core::iter::from_fn(|| (!rest.is_empty()).then(|| take_field(&mut rest)));
        return shell.variables.set_items(variable_name(name)?, Texts::of(fields)?);
    }
    let mut set = |target: &str, value: String| {
        let (name, key) = shell.reference(target)?;
        shell.store(name, key.as_ref(), &value, false)
    };
    let Some((last, others)) = args.operands.split_last() else { return set("REPLY", text_of(&marked)) };
    for name in others {
        set(name, take_field(&mut rest))?;
    }
    // The last takes the rest of the line, or a lone field without its separator.
    let whole = &rest[..rest.iter().rposition(|(_, role)| *role != Role::Blank).map_or(0, |end| end + 1)];
    let field = take_field(&mut rest);
    set(last, if rest.is_empty() { field } else { text_of(whole) })
}

pub(super) async fn mapfile(context: &mut Context<'_>, args: Args) -> Result<()> {
    let (name, end) = (variable_name(args.operands.first().map_or("MAPFILE", String::as_str))?, line_end(&args));
    let (skipped, most) =
        (args.number("s")?.unwrap_or(0u64), args.number("n")?.filter(|most| *most > 0).unwrap_or(usize::MAX));
    let mut lines = Lines::new(source(context, &args)?, context.world()).ending_in(end);
    let (mut items, mut count, keeps_end) = (Texts::default(), 0, end != 0 && !args.has("t"));
    while items.len() < most
        && let Some(line) = lines.next().await?
    {
        count += 1;
        if count > skipped {
            let mut item = decode(line.split(|byte| *byte == 0).next().unwrap_or_default());
            item.extend((keeps_end && line.has_newline).then_some(char::from(end)));
            items.push(item)?;
        }
    }
    let variable = context.shell.variables.writable(name)?;
    if variable.array.is_associative() {
        return Err(Halt::failed(format!("{name}: not an indexed array")));
    }
    variable.is_array = true;
    let Some(first) = args.number::<u32>("O")? else {
        variable.array = Array::from(items);
        return Ok(());
    };
    for (index, item) in (i64::from(first)..).zip(items.iter()) {
        context.meter().step()?;
        context.shell.store(name, Some(&Key::Index(index)), item, false)?;
    }
    Ok(())
}

fn line_end(args: &Args) -> u8 {
    args.value("d").map_or(b'\n', |end| end.bytes().next().unwrap_or(0))
}

fn source(context: &Context<'_>, args: &Args) -> Result<Input> {
    let input = context.shell.numbered_input(args.number("u")?.unwrap_or(0), context.io)?;
    input.watch("-", &[], context.world()).map(|()| input)
}

/// Up to `most` characters or the `end`, and whether the input lasted so long.
async fn read_characters(
    input: &Input,
    most: usize,
    end: u8,
    line: &mut Held<Vec<u8>>,
    context: &Context<'_>,
) -> Result<bool> {
    for _ in 0..most {
        context.meter().work(64)?;
        let Some(mut bytes) = input.read_up_to(1, context.world()).await? else { return Ok(false) };
        if bytes == [end] {
            break;
        }
        let more = bytes[0].leading_ones().saturating_sub(1).min(3);
        bytes.extend(input.read_up_to(more as usize, context.world()).await?.unwrap_or_default());
        line.extend(&bytes)?;
    }
    Ok(true)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Text,
    Blank,
    Separator,
}

fn take_field(rest: &mut &[(char, Role)]) -> String {
    let (field, after) = rest.split_at(rest.iter().take_while(|(_, role)| *role == Role::Text).count());
    *rest = match skip_blanks(after) {
        [(_, Role::Separator), after @ ..] => skip_blanks(after),
        after => after,
    };
    text_of(field)
}

fn skip_blanks(marked: &[(char, Role)]) -> &[(char, Role)] {
    &marked[marked.iter().take_while(|(_, role)| *role == Role::Blank).count()..]
}

fn text_of(marked: &[(char, Role)]) -> String {
    marked.iter().map(|(c, _)| c).collect()
}
