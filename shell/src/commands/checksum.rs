//! `sha256sum` and its kin.

use sha2::Digest;

use super::{Args, Context};
use crate::prelude::*;
use crate::run::{Halt, Lines, Result};
use crate::text::decode;

pub(super) const FLAGS: &str = "c|check b|binary t|text z|zero tag quiet status strict ignore-missing";

pub(super) async fn shasum(context: &mut Context<'_>, args: Args) -> Result<()> {
    match args.value("a") {
        None if args.has("c") => Err(Halt::lacking(1, "-c needs -a")),
        None | Some("1") => checksum::<sha1::Sha1>(context, args).await,
        Some("256") => checksum::<sha2::Sha256>(context, args).await,
        Some("512") => checksum::<sha2::Sha512>(context, args).await,
        Some(_) => Err(Halt::lacking(1, "-a takes 1, 256 or 512")),
    }
}

pub(super) async fn checksum<D: Digest>(context: &mut Context<'_>, args: Args) -> Result<()> {
    let kind = context.name.rsplit('/').next().unwrap_or_default().trim_end_matches("sum").to_uppercase();
    for path in args.inputs() {
        if args.has("c") {
            let outcome = check::<D>(context, &args, path, &kind).await;
            context.attempt(outcome).await?;
            continue;
        }
        let outcome = digest::<D>(context, path).await;
        let Some(sum) = context.attempt(outcome).await? else { continue };
        let name = if args.has("z") { path.into() } else { path.replace('\\', r"\\").replace('\n', r"\n") };
        context.print_text(if name == path { "" } else { r"\" });
        context.print_text(&match args.has("tag") {
            true => format!("{kind} ({name}) = {sum}"),
            false => format!("{sum} {}{name}", if args.has("b") { '*' } else { ' ' }),
        });
        context.out.push(args.line_end());
        context.drain().await?;
    }
    Ok(())
}

async fn digest<D: Digest>(context: &Context<'_>, path: &str) -> Result<String> {
    let (input, mut hasher) = (context.input(path)?, D::new());
    while let Some(bytes) = input.read(context.world()).await? {
        hasher.update(&bytes);
    }
    Ok(hex::encode(hasher.finalize()))
}

async fn check<D: Digest>(context: &mut Context<'_>, args: &Args, list: &str, kind: &str) -> Result<()> {
    let (mut lines, tells) = (Lines::new(context.input(list)?, context.world()), !args.has("status"));
    let (mut checked, mut failed, mut malformed) = (0, 0, 0);
    while let Some(line) = lines.next().await? {
        let line = decode(line.strip_suffix(b"\r").unwrap_or(&line));
        let line = agentlib_core::vfs::text::without_mark(&line).trim_start();
        let Some((sum, name)) = entry(line, kind, 2 * <D as Digest>::output_size()) else {
            malformed += usize::from(!line.is_empty() && !line.starts_with('#'));
            continue;
        };
        if args.has("ignore-missing") && context.shell.probe(&name)?.is_none() {
            continue;
        }
        let outcome = digest::<D>(context, &name).await;
        let verdict = match context.attempt(outcome).await? {
            Some(found) if found.eq_ignore_ascii_case(sum) => "OK",
            Some(_) => "FAILED",
            None => "FAILED open or read",
        };
        (checked, failed) = (checked + 1, failed + usize::from(verdict != "OK"));
        if tells && (verdict != "OK" || !args.has("quiet")) {
            context.print_line(&format!("{name}: {verdict}"));
            context.drain().await?;
        }
    }
    if checked == 0 {
        return Err(Halt::failed(format!("{list}: no file was verified")));
    }
    let status = context.status | u8::from(failed > 0 || (malformed > 0 && args.has("strict")));
    for (count, what) in [(malformed, "lines are improperly formatted"), (failed, "checksums did NOT match")] {
        if count > 0 && tells {
            context.complain(status, &format!("WARNING: {count} of the {what}")).await?;
        }
    }
    context.status = status;
    Ok(())
}

/// The sum and the name in a line of either form.
fn entry<'a>(line: &'a str, kind: &str, digits: usize) -> Option<(&'a str, String)> {
    let rest = line.strip_prefix('\\').unwrap_or(line);
    let (name, sum) = match rest.strip_prefix(kind).and_then(|rest| rest.strip_prefix(" (")) {
        Some(tagged) => tagged.rsplit_once(") = ")?,
        None => rest.split_once(' ').map(|(sum, name)| (name.strip_prefix([' ', '*']).unwrap_or(name), sum))?,
    };
    let unescaped = || name.split(r"\\").map(|part| part.replace(r"\n", "\n")).collect::<Vec<_>>().join(r"\");
    let is_sum = sum.len() == digits && sum.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_sum.then(|| (sum, if rest == line { name.into() } else { unescaped() }))
}
