//! The commands that steer the shell itself.

use core::time::Duration;

use agentlib_core::vfs::Stat;

use super::flags::number;
use super::{Args, Context};
use crate::Stop;
use crate::memory::Texts;
use crate::prelude::*;
use crate::run::{Halt, Result};
use crate::text::excerpt;

pub(super) async fn succeed(_: &mut Context<'_>, _: Args) -> Result<()> {
    Ok(())
}

pub(super) async fn fail(context: &mut Context<'_>, _: Args) -> Result<()> {
    context.status = 1;
    Ok(())
}

/// `break` and `continue`.
pub(super) async fn leave_loop(context: &mut Context<'_>, args: Args) -> Result<()> {
    let levels: core::num::NonZeroU32 = number(args.operands.first().map_or("1", String::as_str))?;
    match levels.get().min(context.shell.loops) {
        0 => Err(Halt::Failed(0, "only meaningful in a loop".into())),
        levels if context.name.ends_with("break") => Err(Halt::Break(levels)),
        levels => Err(Halt::Continue(levels)),
    }
}

/// `exit` and `return`.
pub(super) async fn exit(context: &mut Context<'_>, args: Args) -> Result<()> {
    let status = match args.operands.first() {
        Some(status) => context.attempt(number::<i64>(status)).await?.map_or(2, |status| status as u8),
        None => context.shell.status,
    };
    match context.name.ends_with("exit") {
        true => Err(Halt::Exit(status)),
        false if context.shell.variables.in_function() => Err(Halt::Return(status)),
        false => Err(Halt::usage("only meaningful in a function; use exit")),
    }
}

pub(super) async fn shift(context: &mut Context<'_>, args: Args) -> Result<()> {
    let count = number(args.operands.first().map_or("1", String::as_str))?;
    match context.shell.shifted.checked_add(count).filter(|shifted| *shifted <= context.shell.arguments.len()) {
        Some(shifted) => context.shell.shifted = shifted,
        None => context.status = 1,
    }
    Ok(())
}

pub(super) async fn set(context: &mut Context<'_>, args: Args) -> Result<()> {
    let mut words = &args.operands[..];
    let unsupported =
        |what: &str| Halt::lacking(2, format!("{} is not supported; use -e, -u, -f, -x or -o pipefail", excerpt(what)));
    if words.is_empty() {
        return Err(Halt::lacking(2, "listing is not supported; use env"));
    }
    while let Some(word) = words.first().filter(|word| word.starts_with(['-', '+']) && *word != "--") {
        words = &words[1..];
        for letter in word.chars().skip(1) {
            let name = if letter == 'o' { words.split_off_first().map_or("-o alone", String::as_str) } else { "" };
            let options = &mut context.shell.options;
            *match (letter, name) {
                // It concerns only traps, and there are none.
                ('E', _) => continue,
                ('e', _) | (_, "errexit") => &mut options.errexit,
                ('u', _) | (_, "nounset") => &mut options.nounset,
                ('f', _) | (_, "noglob") => &mut options.noglob,
                ('x', _) | (_, "xtrace") => &mut options.xtrace,
                (_, "pipefail") => &mut options.pipefail,
                ('o', _) => return Err(unsupported(name)),
                _ => return Err(unsupported(&format!("-{letter}"))),
            } = word.starts_with('-');
        }
    }
    if let [first, rest @ ..] = words {
        context.shell.arguments = Rc::new(Texts::of(if first == "--" { rest } else { words })?);
        context.shell.shifted = 0;
    }
    Ok(())
}

pub(super) async fn shopt(context: &mut Context<'_>, args: Args) -> Result<()> {
    let unsupported =
        || Halt::lacking(2, "that is not supported; use -s or -u with nullglob, dotglob, globstar or nocasematch");
    let (flag, _) = args.last_of(&["s", "u"]).filter(|_| !args.operands.is_empty()).ok_or_else(unsupported)?;
    for name in &args.operands {
        let options = &mut context.shell.options;
        *match &**name {
            "nullglob" => &mut options.nullglob,
            "dotglob" => &mut options.dotglob,
            "globstar" => &mut options.globstar,
            "nocasematch" => &mut options.nocasematch,
            _ => return Err(unsupported()),
        } = flag == "s";
    }
    Ok(())
}

/// It counts as computing, so the limit of time holds.
pub(super) async fn sleep(context: &mut Context<'_>, args: Args) -> Result<()> {
    let mut seconds = 0.0;
    for word in args.required()? {
        let units = [('m', 60.0), ('h', 3600.0), ('d', 86400.0)];
        let unit = units.into_iter().find(|(letter, _)| word.ends_with(*letter)).map_or(1.0, |(_, unit)| unit);
        seconds += unit * number::<f64>(word.strip_suffix(['s', 'm', 'h', 'd']).unwrap_or(word))?;
    }
    let (host, limit) = (context.shell.host(), context.meter().limits.time);
    let end = host.pulse()?.saturating_add(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
    if end > limit {
        return Err(Stop::Limit(format!("it would sleep past its {limit:?}")).into());
    }
    while let Some(left) = end.checked_sub(host.pulse()?).filter(|left| !left.is_zero()) {
        context.meter().step()?;
        host.idle(left);
    }
    Ok(())
}

pub(super) async fn cd(context: &mut Context<'_>, args: Args) -> Result<()> {
    args.at_most(1)?;
    let (shell, typed) = (&mut *context.shell, args.operands.first().map(String::as_str));
    let variable = |name| shell.variables.get(name).ok_or_else(|| Halt::failed(format!("{name} not set")));
    let path = match typed {
        None => variable("HOME")?,
        Some("-") => variable("OLDPWD")?,
        Some("") => ".",
        Some(path) => path,
    };
    if shell.existing(path)? != Stat::Folder {
        return Err(Halt::failed(format!("{path}: Not a directory")));
    }
    let folder = shell.absolute(path)?;
    shell.variables.set("OLDPWD", &*shell.folder)?;
    shell.variables.set("PWD", &folder)?;
    shell.folder = folder.into();
    if typed == Some("-") { pwd(context, args).await } else { Ok(()) }
}

pub(super) async fn pwd(context: &mut Context<'_>, _: Args) -> Result<()> {
    context.print_line(&context.shell.folder.clone());
    Ok(())
}
