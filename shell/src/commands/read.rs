use super::environment::variable_name;
use super::{Args, Context};
use crate::memory::{Held, Lease, Texts};
use crate::prelude::*;
use crate::run::Result;
use crate::text::decode;

pub(super) async fn read(context: &mut Context<'_>, args: Args) -> Result<()> {
    let (end, raw) = (args.value("d").map_or(b'\n', |end| end.bytes().next().unwrap_or(0)), args.has("r"));
    let mut line = Held::<Vec<u8>>::default();
    context.io.input.watch("-", &[], context.world())?;
    context.status = 1;
    while let Some(bytes) = context.io.input.read_through(end, context.world()).await? {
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

    let (text, variables) = (decode(&line), &mut context.shell.variables);
    let separators = variables.separators();
    let _lease = Lease::of(text.len() * size_of::<(char, Role)>())?;
    context.shell.world.meter.work(text.len().saturating_mul(separators.len()))?;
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
        return Ok(variables.set_items(variable_name(name)?, Texts::of(fields)?)?);
    }
    let Some((last, others)) = args.operands.split_last() else { return Ok(variables.set("REPLY", text_of(&marked))?) };
    for name in others {
        variables.set(variable_name(name)?, take_field(&mut rest))?;
    }
    // The last takes the rest of the line, or a lone field without its separator.
    let whole = &rest[..rest.iter().rposition(|(_, role)| *role != Role::Blank).map_or(0, |end| end + 1)];
    let field = take_field(&mut rest);
    Ok(variables.set(variable_name(last)?, if rest.is_empty() { field } else { text_of(whole) })?)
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
