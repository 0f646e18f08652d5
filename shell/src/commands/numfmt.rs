use super::{Args, Context};
use crate::prelude::*;
use crate::run::{Halt, Lines, Result};
use crate::text::{decode, excerpt};

pub(super) const FLAGS: &str = "to= from= suffix= field= d|delimiter= padding= format= header? grouping";
const UNITS: [&str; 7] = ["", "K", "M", "G", "T", "P", "E"];

pub(super) async fn numfmt(context: &mut Context<'_>, args: Args) -> Result<()> {
    for word in &args.operands {
        let line = convert_line(word, &args)?;
        context.print_line(&line);
        context.drain().await?;
    }
    let mut headers = args.value("header").map_or(0, |count| count.parse().unwrap_or(1u64));
    let mut lines = Lines::new(context.text("-")?, context.world());
    while args.operands.is_empty()
        && let Some(line) = lines.next().await?
    {
        let line = if headers > 0 { decode(&line) } else { convert_line(&decode(&line), &args)? };
        headers = headers.saturating_sub(1);
        context.print_line(&line);
        context.drain().await?;
    }
    Ok(())
}

fn convert_line(line: &str, args: &Args) -> Result<String> {
    let wanted = args.value("field").unwrap_or("1").parse::<usize>();
    let wanted = wanted.map_err(|_| Halt::lacking(2, "a list of fields is not supported; give one"))?;
    let (mut fields, mut rest) = (crate::memory::Texts::default(), Some(line));
    while let Some(text) = rest {
        // Without a delimiter, a field starts with the blanks before it, and keeps its width.
        let blanks = text.len() - text.trim_start().len();
        let end = match args.value("d").filter(|delimiter| !delimiter.is_empty()) {
            Some(delimiter) => text.find(delimiter).map(|end| (end, delimiter.len())),
            None => text[blanks..].find([' ', '\t']).map(|end| (blanks + end, 1)),
        };
        let field = end.map_or(text, |(end, _)| &text[..end]);
        rest = end.map(|(end, length)| &text[end + length..]);
        let width = if !args.has("d") && (blanks > 0 || wanted > 1) { field.len() } else { 0 };
        fields.push(if fields.len() + 1 == wanted { convert(field.trim(), width, args)? } else { field.into() })?;
    }
    Ok(fields.join(args.value("d").unwrap_or(" ")))
}

fn convert(text: &str, width: usize, args: &Args) -> Result<String> {
    let suffix = args.value("suffix").unwrap_or_default();
    let bare = text.strip_suffix(suffix).unwrap_or(text);
    let (digits, unit) = bare.split_at(bare.find(char::is_alphabetic).unwrap_or(bare.len()));
    let power = UNITS
        .iter()
        .position(|known| *known == unit.trim_end_matches('i'))
        .filter(|power| *power == 0 || args.has("from"));
    let (Ok(value), Some(power)) = (digits.parse::<f64>(), power) else {
        return Err(Halt::usage(format!("invalid number {:?}", excerpt(text))));
    };
    let base = |system| match system {
        None | Some("none") => Ok(f64::INFINITY),
        Some("iec" | "iec-i") => Ok(1024.0),
        Some("si" | "auto") => Ok(if unit.ends_with('i') && system == Some("auto") { 1024.0 } else { 1000.0 }),
        Some(_) => Err(Halt::failed("the units are si, iec or iec-i")),
    };
    let (mut value, to) = (value * libm::pow(base(args.value("from"))?, power as f64), base(args.value("to"))?);
    let (format, lacking) =
        (args.value("format").unwrap_or("%f"), || Halt::lacking(2, "--format takes %[-][WIDTH][.PLACES]f"));
    let (before, (layout, after)) =
        format.split_once('%').and_then(|(before, rest)| Some((before, rest.split_once('f')?))).ok_or_else(lacking)?;
    let (own_width, places) =
        layout.trim_start_matches('\'').split_once('.').unwrap_or((layout.trim_start_matches('\''), ""));
    let parse = |text: &str| {
        (!text.is_empty())
            .then(|| text.parse::<i8>().ok().filter(|_| text == "0" || !text.starts_with('0')).ok_or_else(lacking))
            .transpose()
    };
    let (padding, places) = (
        parse(own_width)?.or(args.number("padding")?),
        parse(places)?.map(|places| usize::from(places.unsigned_abs())),
    );

    let mut steps = 0;
    while value.abs() >= to && steps + 1 < UNITS.len() {
        (value, steps) = (value / to, steps + 1);
    }
    let typed = if power == 0 && to.is_infinite() {
        digits.split_once('.').map_or(0, |(_, places)| places.len().min(18))
    } else {
        0
    };
    let shown = |value: f64, steps| places.unwrap_or(if steps > 0 { usize::from(value.abs() < 10.0) } else { typed });
    // It rounds away from 0, but not for the error of a binary fraction.
    let unit = libm::pow(10.0, shown(value, steps) as f64);
    value = libm::copysign(libm::ceil(value.abs() * unit - 1e-9) / unit, value);
    if value.abs() >= to && steps + 1 < UNITS.len() {
        (value, steps) = (value / to, steps + 1);
    }
    let binary = if steps > 0 && args.value("to") == Some("iec-i") { "i" } else { "" };
    let text = format!("{value:.*}{}{binary}{suffix}", shown(value, steps), UNITS[steps]);
    let width = padding.map_or(width.min(u16::MAX.into()), |padding| padding.unsigned_abs().into());
    Ok(if padding.is_some_and(i8::is_negative) {
        format!("{before}{text:width$}{after}")
    } else {
        format!("{before}{text:>width$}{after}")
    })
}
