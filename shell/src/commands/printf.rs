//! `echo` and `printf`.

use core::iter::Peekable;
use core::slice::Iter;

use super::{Args, Context};
use crate::conversion::Conversion;
use crate::memory;
use crate::prelude::*;
use crate::run::{Halt, Result};
use crate::syntax::parse_integer;
use crate::text::{Escapes, decode, encode, excerpt, unescape, unescape_one};

pub(super) async fn echo(context: &mut Context<'_>, args: Args) -> Result<()> {
    let is_flag =
        |word: &&String| word.len() > 1 && word.starts_with('-') && word[1..].chars().all(|c| "neE".contains(c));
    let (flags, words) = args.operands.split_at(args.operands.iter().take_while(is_flag).count());
    let letters = || flags.iter().flat_map(|flag| flag.chars());
    let escapes = letters().rfind(|c| "eE".contains(*c)) == Some('e');
    for (index, word) in words.iter().enumerate() {
        context.out.extend((index > 0).then_some(b' '));
        if !escapes {
            context.print_text(word);
        } else if unescape(&encode(word), Escapes::Echo, &mut context.out) {
            return Ok(());
        }
    }
    context.out.extend(letters().all(|c| c != 'n').then_some(b'\n'));
    Ok(())
}

pub(super) async fn printf(context: &mut Context<'_>, args: Args) -> Result<()> {
    let (format, values) = args.operands.split_first().ok_or_else(|| Halt::usage("the format is missing"))?;
    let (format, mut values) = (encode(format), Values { words: values.iter().peekable(), problem: None });
    let mut goes_on = true;
    while goes_on {
        let (mut rest, before) = (&format[..], values.words.len());
        context.meter().work(format.len() + 64)?;
        while let Some(&byte) = rest.split_off_first().filter(|_| goes_on) {
            match byte {
                b'\\' => unescape_one(&mut rest, Escapes::Format, &mut context.out),
                b'%' => goes_on = convert(&mut rest, &mut values, &mut context.out)?,
                _ => context.out.push(byte),
            }
        }
        goes_on &= values.words.len() < before && values.words.peek().is_some();
        if !args.has("v") {
            context.drain().await?;
        }
    }
    if let Some(name) = args.value("v") {
        let (name, key) = context.shell.reference(name)?;
        context.shell.store(name, key.as_ref(), &decode(&core::mem::take(&mut context.out)), false)?;
    }
    values.problem.map_or(Ok(()), |word| Err(Halt::failed(format!("{:?} is not a valid number", excerpt(word)))))
}

struct Values<'a> {
    words: Peekable<Iter<'a, String>>,
    /// The first that should have been a number.
    problem: Option<&'a str>,
}

impl<'a> Values<'a> {
    fn text(&mut self) -> &'a str {
        self.words.next().map_or("", String::as_str)
    }

    /// As in C, a word that is only partly a number gives that part.
    fn number<T: From<u32>>(&mut self, parse: impl Fn(&str) -> Option<T>) -> T {
        let word = self.text();
        match word.strip_prefix(['\'', '"']) {
            Some(quoted) => quoted.chars().next().map_or(0, u32::from).into(),
            None if word.is_empty() => 0.into(),
            None => parse(word).unwrap_or_else(|| {
                self.problem.get_or_insert(word);
                (1..word.len().min(40)).rev().find_map(|end| parse(word.get(..end)?)).unwrap_or(0.into())
            }),
        }
    }

    fn integer(&mut self) -> i64 {
        self.number(|word| parse_integer(word).ok().filter(|_| !word.contains('#')))
    }
}

/// Prints the conversion that follows a `%`, and says whether to go on.
fn convert(format: &mut &[u8], values: &mut Values<'_>, out: &mut Vec<u8>) -> Result<bool> {
    let (conversion, mut goes_on) = (Conversion::parse(format, || values.integer()), true);
    conversion.admit(out.len())?;
    let mut text = |bytes: &[u8], most: Option<usize>| {
        let bytes = &bytes[..most.unwrap_or(usize::MAX).min(bytes.len())];
        memory::fits(out.len() + bytes.len()).map(|()| conversion.text(bytes, bytes.len(), out))
    };
    match conversion.letter {
        b'%' => out.push(b'%'),
        b's' => text(&encode(values.text()), conversion.precision)?,
        b'c' => text(&[encode(values.text()).first().copied().unwrap_or(0)], None)?,
        b'b' => {
            let mut bytes = Vec::new();
            goes_on = !unescape(&encode(values.text()), Escapes::Argument, &mut bytes);
            text(&bytes, conversion.precision)?
        }
        b'd' | b'i' | b'u' | b'o' | b'x' | b'X' => conversion.integer(values.integer(), out),
        b'f' | b'F' | b'e' | b'E' | b'g' | b'G' => {
            conversion.real(values.number(|word| word.trim_start().parse().ok()), out)
        }
        letter => {
            let letter = if letter == 0 { '?' } else { char::from(letter) };
            let advice = "use %s %b %c %d %u %o %x %f %e %g or %%";
            return Err(Halt::lacking(1, format!("%{letter} is not supported; {advice}")));
        }
    }
    Ok(goes_on)
}
