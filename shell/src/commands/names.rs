//! The commands that take paths and commands' names apart, or look them up.

use super::table::BUILTINS;
use super::{Args, Context, Found, find, run};
use crate::memory::Texts;
use crate::prelude::*;
use crate::run::Result;
use crate::text::excerpt;

pub(super) async fn basename(context: &mut Context<'_>, args: Args) -> Result<()> {
    let (paths, suffix) = match args.required()? {
        paths if args.has("a") || args.has("s") => (paths, args.value("s")),
        paths => args.at_most(2).map(|()| (&paths[..1], paths.get(1).map(String::as_str)))?,
    };
    for name in paths.iter().map(|path| last_name(path)) {
        context.print_text(
            suffix.and_then(|suffix| name.strip_suffix(suffix)).filter(|stem| !stem.is_empty()).unwrap_or(name),
        );
        context.out.push(args.line_end());
    }
    Ok(())
}

pub(super) fn last_name(path: &str) -> &str {
    path.split('/').rfind(|name| !name.is_empty()).unwrap_or(if path.is_empty() { "" } else { "/" })
}

pub(super) async fn dirname(context: &mut Context<'_>, args: Args) -> Result<()> {
    for path in args.required()? {
        context.print_text(folder_of(path));
        context.out.push(args.line_end());
    }
    Ok(())
}

pub(super) fn folder_of(path: &str) -> &str {
    match path.trim_end_matches('/').rsplit_once('/').map_or("", |(folder, _)| folder.trim_end_matches('/')) {
        "" if path.starts_with('/') => "/",
        "" => ".",
        folder => folder,
    }
}

/// `realpath`, and `readlink`, which is the same with a flag.
pub(super) async fn realpath(context: &mut Context<'_>, args: Args) -> Result<()> {
    let reads_link = context.name.ends_with("readlink") && args.last_of(&["f", "e", "m"]).is_none();
    for path in args.required()? {
        let shell = &*context.shell;
        let real = |path: &str| {
            match args.last_of(&["e", "m"]) {
                Some(("e", _)) => drop(shell.existing(path)?),
                Some(_) => {}
                None => shell.check_parent(path)?,
            }
            if args.has("s") { shell.absolute(path) } else { shell.resolve(path, true) }
        };
        let found = match args.value("relative-to") {
            _ if reads_link => shell.link(path),
            Some(base) => real(path).and_then(|path| Ok(Some(relative(&path, &real(base)?)))),
            None => real(path).map(Some),
        };
        match context.attempt(found).await?.flatten() {
            Some(found) => {
                context.print_text(&found);
                context.out.extend((!args.has("n")).then_some(args.line_end()));
                context.drain().await?;
            }
            None => context.status = 1,
        }
    }
    Ok(())
}

fn relative(path: &str, base: &str) -> String {
    let [path, base] = [path, base].map(|path| Vec::from_iter(path.split('/').filter(|name| !name.is_empty())));
    let shared = path.iter().zip(&base).take_while(|(one, other)| one == other).count();
    let names = [&vec![".."; base.len() - shared], &path[shared..]].concat();
    if names.is_empty() { ".".into() } else { names.join("/") }
}

pub(super) async fn kind(context: &mut Context<'_>, args: Args) -> Result<()> {
    for name in &args.operands {
        let (kind, description) = match find(name, context.shell.host().tools()) {
            _ if context.shell.functions.contains_key(name) => ("function", "a function".into()),
            Some(Found::Builtin(builtin)) if builtin.in_shell => ("builtin", "a shell builtin".into()),
            Some(_) => ("file", format!("/bin/{}", last_name(name))),
            None => {
                context.complain(1, &format!("{}: not found", excerpt(name))).await?;
                continue;
            }
        };
        context.print_line(&if args.has("t") { kind.into() } else { format!("{name} is {description}") });
    }
    Ok(())
}

pub(super) async fn which(context: &mut Context<'_>, args: Args) -> Result<()> {
    for name in args.required()? {
        match find(name, context.shell.host().tools()) {
            Some(_) => context.print_line(&format!("/bin/{}", last_name(name))),
            None => context.status = 1,
        }
    }
    Ok(())
}

pub(super) async fn command(context: &mut Context<'_>, args: Args) -> Result<()> {
    let Some(name) = args.operands.first() else { return Ok(()) };
    let in_shell = matches!(find(name, &[]), Some(Found::Builtin(builtin)) if builtin.in_shell);
    match args.has("v") {
        true if in_shell || context.shell.functions.contains_key(name) => context.print_line(name),
        true => which(context, args).await?,
        false => context.status = run(context.shell, Texts::of(&args.operands)?, context.io).await?,
    }
    Ok(())
}

pub(super) async fn help(context: &mut Context<'_>, args: Args) -> Result<()> {
    let world = context.world().clone();
    let tools = world.meter.host.tools();
    for name in &args.operands {
        match super::help(name, tools) {
            Some(help) => context.write(help.into()).await?,
            None => context.complain(1, &format!("there is no command {}", excerpt(name))).await?,
        }
    }
    if args.operands.is_empty() {
        let mut names: Vec<_> = BUILTINS.iter().map(|builtin| builtin.name).collect();
        names.sort_unstable();
        context.print_line(&format!("Commands: {}", names.join(" ")));
        for tool in tools.iter().filter(|tool| tool.name != crate::TOOL_NAME) {
            context.print_line(&format!(
                "{}: {}",
                tool.name,
                excerpt(tool.description.lines().next().unwrap_or_default())
            ));
        }
        context.print_line("`help NAME` shows a command's flags.");
    }
    Ok(())
}
