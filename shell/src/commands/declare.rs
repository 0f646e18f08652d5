//! `declare`, and `local`, `readonly` and `export`, which are forms of it.

use super::{Args, Context};
use crate::prelude::*;
use crate::run::{Array, Halt, Key, Result, Variable};
use crate::text::excerpt;

pub(super) const FLAGS: &str = "+ a A i l u r x g p F";

pub(super) async fn declare(context: &mut Context<'_>, args: Args) -> Result<()> {
    let command = context.name.rsplit('/').next().unwrap_or_default();
    let in_function = context.shell.variables.in_function();
    if command == "local" && !in_function {
        return Err(Halt::failed("can only be used in a function"));
    }
    if args.operands.is_empty() && command == "export" {
        let variables = context.shell.variables.clone();
        for (name, value) in variables.exported() {
            context.print_line(&format!("declare -x {name}={}", quoted(value)));
            context.drain().await?;
        }
    } else if args.operands.first().is_none_or(|word| word.starts_with('+')) {
        return Err(Halt::lacking(2, "listing, and flags with +, are not supported; use declare -p NAME, or unset"));
    }
    let is_local = in_function && !args.has("g") && !["export", "readonly"].contains(&command);
    for word in &args.operands {
        let outcome = match () {
            () if args.has("F") && context.shell.functions.contains_key(word) => Ok(format!("{word}\n")),
            () if args.has("F") => {
                context.status = 1;
                continue;
            }
            () if args.has("p") && command != "export" => describe(word, context.shell.variables.find(word)),
            () => define(context, &args, word, command, is_local).map(|()| String::new()),
        };
        if let Some(text) = context.attempt(outcome).await? {
            context.print_text(&text);
            context.drain().await?;
        }
    }
    Ok(())
}

/// `word` is `NAME`, or `NAME=VALUE` or `NAME+=VALUE`.
fn define(context: &mut Context<'_>, args: &Args, word: &str, command: &str, is_local: bool) -> Result<()> {
    let shell = &mut *context.shell;
    let (target, value) = word.split_once('=').map_or((word, None), |(target, value)| (target, Some(value)));
    let (name, key) = shell.reference(target.strip_suffix('+').unwrap_or(target))?;
    if (value.is_some() || is_local) && shell.variables.check_writable(name).is_err() {
        return Err(Halt::failed(format!("{name}: readonly variable")));
    }
    if (args.has("a") || args.has("A")) && value.is_some_and(|value| value.starts_with('(')) {
        return Err(Halt::lacking(2, "an array in quotes is not supported; write name=(a b)"));
    }
    if is_local {
        shell.variables.declare(name, true)?;
    }
    let variable = shell.variables.variable(name)?;
    match (args.last_of(&["a", "A"]), variable.array.is_associative()) {
        (Some(("A", _)), false) if variable.is_array => {
            return Err(Halt::failed(format!("{name}: cannot convert indexed to associative array")));
        }
        (Some(("A", _)), false) => {
            let old = core::mem::replace(&mut variable.array, Array::associative());
            old.get(&Key::FIRST).map_or(Ok(()), |value| variable.array.set(&Key::FIRST, value, false))?;
        }
        (Some(("a", _)), true) => {
            return Err(Halt::failed(format!("{name}: cannot convert associative to indexed array")));
        }
        _ => {}
    }
    variable.is_array |= args.has("a") || args.has("A");
    variable.integer |= args.has("i");
    variable.exported = !args.has("n") && (variable.exported || args.has("x") || command == "export");
    variable.upper_case = args.last_of(&["l", "u"]).map(|(flag, _)| flag == "u").or(variable.upper_case);
    value.map_or(Ok(()), |value| shell.store(name, key.as_ref(), value, target.ends_with('+')))?;
    shell.variables.variable(name)?.readonly |= args.has("r") || command == "readonly";
    Ok(())
}

fn describe(name: &str, variable: Option<&Variable>) -> Result<String> {
    let Some(variable) = variable.filter(|variable| variable.is_array || !variable.array.items().is_empty()) else {
        return Err(Halt::failed(format!("{}: not found", excerpt(name))));
    };
    let Variable { array, is_array, exported, readonly, integer, upper_case } = variable;
    let (is_map, upper) = (array.is_associative(), *upper_case);
    let has = [*is_array && !is_map, is_map, *integer, *readonly, *exported, upper == Some(false), upper == Some(true)];
    let flags: String = "aAirxlu".chars().zip(has).filter(|(_, has)| *has).map(|(letter, _)| letter).collect();
    let (keys, values) = (array.keys()?, array.values()?);
    let items = keys.iter().zip(values.iter()).map(|(key, value)| {
        let is_plain = key.chars().all(|c| c.is_alphanumeric() || "_-.,/:+=%".contains(c));
        format!("[{}]={}", if is_plain { key.clone() } else { quoted(key) }, quoted(value))
    });
    let value = match is_array {
        true => {
            format!("({}{})", items.collect::<Vec<_>>().join(" "), if is_map && !keys.is_empty() { " " } else { "" })
        }
        false => quoted(&values[0]),
    };
    Ok(format!("declare -{flags:-<1} {name}={value}\n"))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", "\\\"$`".chars().fold(text.into(), |text: String, c| text.replace(c, &format!("\\{c}"))))
}
