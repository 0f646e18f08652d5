mod expression;

use agentlib_core::vfs::Stat;
use expression::Test;
use futures_util::future::LocalBoxFuture;

use super::names::last_name;
use super::stat::Subject;
use super::{Args, Context, launch, ls};
use crate::prelude::*;
use crate::regex::Syntax;
use crate::run::{Halt, Item, Result, Walk};
use crate::text::encode;

const MAX_WORDS: usize = 1_000;

#[derive(Default)]
struct Search {
    min_depth: usize,
    max_depth: Option<usize>,
    has_action: bool,
    /// A folder comes after its content, so that it can be deleted.
    content_first: bool,
    prunes: bool,
    quits: bool,
    syntax: Option<Syntax>,
    /// After `-daystart`, ages count from the end of today.
    counts_whole_days: bool,
    /// Where the walk started, and how deep it is.
    top: String,
    depth: usize,
}

pub(super) async fn find(context: &mut Context<'_>, args: Args) -> Result<()> {
    let words: Vec<_> = args.operands.iter().map(String::as_str).collect();
    let (tops, mut words) =
        words.split_at(words.iter().take_while(|word| !word.starts_with('-') && !["!", "("].contains(word)).count());
    if words.len() > MAX_WORDS {
        return Err(Halt::lacking(1, format!("an expression has at most {MAX_WORDS} words")));
    }
    let mut search = Search::default();
    let mut test =
        if words.is_empty() { Test::Always(true) } else { search.several(&mut words, false, context.shell)? };
    if !words.is_empty() {
        return Err(Halt::failed("a `)` has no `(`"));
    }
    if !search.has_action {
        test = Test::Several { all: true, tests: vec![test, Test::Print(b'\n')] };
    }
    for top in tops.iter().chain(tops.is_empty().then_some(&".")) {
        search.top = (*top).into();
        let (mut walk, mut above) = (Walk::new(top, false), Vec::<(String, Item, usize)>::new());
        while !search.quits {
            let next = walk.next(context.shell);
            let Some(entry) = context.attempt(next).await? else { continue };
            let depth = entry.as_ref().map(|(.., depth)| *depth);
            while let Some((path, item, depth)) = above.pop_if(|(.., above)| Some(*above) >= depth) {
                search.visit(&mut test, &path, item, depth, context).await?;
            }
            match entry {
                None => break,
                Some(entry) if search.content_first => above.push(entry),
                Some((path, item, depth)) => search.visit(&mut test, &path, item, depth, context).await?,
            }
            if core::mem::take(&mut search.prunes) && !search.content_first || depth == search.max_depth {
                walk.prune();
            }
        }
    }
    let mut tests = vec![test];
    while let Some(test) = tests.pop() {
        match test {
            Test::Not(inner) => tests.push(*inner),
            Test::Several { tests: inner, .. } => tests.extend(inner.into_iter().rev()),
            Test::Exec { words, gathered: Some(paths) } if !paths.is_empty() => {
                let succeeded = execute(context, &words, None, &paths).await?;
                context.status = context.status.max(u8::from(!succeeded));
            }
            _ => {}
        }
    }
    Ok(())
}

async fn execute(
    context: &mut Context<'_>,
    command: &[String],
    item: Option<(&str, &str)>,
    more: &[String],
) -> Result<bool> {
    context.flush().await?;
    let io = crate::run::Io { piped: false, ..context.io.clone() };
    Ok(launch(context.shell, command, item, more, &io).await? == 0)
}

impl Search {
    async fn visit(
        &mut self,
        test: &mut Test,
        path: &str,
        item: Item,
        depth: usize,
        context: &mut Context<'_>,
    ) -> Result<()> {
        if depth >= self.min_depth && !self.quits {
            self.depth = depth;
            self.apply(test, path, item, context).await?;
        }
        context.drain().await
    }

    fn apply<'a>(
        &'a mut self,
        test: &'a mut Test,
        path: &'a str,
        item: Item,
        context: &'a mut Context<'_>,
    ) -> LocalBoxFuture<'a, Result<bool>> {
        Box::pin(async move {
            context.meter().work(64)?;
            match test {
                _ if self.quits => {}
                Test::Always(holds) => return Ok(*holds),
                Test::Not(test) => return Ok(!self.apply(test, path, item, context).await?),
                Test::Several { all, tests } => {
                    for test in tests {
                        if self.apply(test, path, item, context).await? != *all {
                            return Ok(!*all);
                        }
                    }
                    return Ok(*all);
                }
                Test::Name { pattern, whole_path, any_case } => {
                    let name = if *whole_path { path } else { last_name(path) };
                    return Ok(
                        pattern.matches(&if *any_case { name.to_lowercase() } else { name.into() }, context.meter())?
                    );
                }
                Test::Regex(regex) => return Ok(regex.is_match(&encode(path), context.meter())?),
                Test::Type(wanted) => return Ok(wanted.contains(ls::kind(item))),
                Test::Changed(times) => return Ok(times.contains(&context.shell.modified(path)?.as_nanosecond())),
                Test::Format(format) => {
                    let subject = Subject { shell: context.shell, path, item };
                    let text =
                        subject.fill(format, |subject, format| subject.for_find(format, &self.top, self.depth))?;
                    context.print_text(&text);
                }
                Test::Empty => {
                    return Ok(item == Item::Plain(Stat::File(0))
                        || (item == Item::FOLDER && context.shell.names_in(path)?.is_empty()));
                }
                Test::Size { order, count, unit } => return Ok(ls::size(item).div_ceil(*unit).cmp(count) == *order),
                Test::Print(end) => {
                    context.print_text(path);
                    context.out.push(*end);
                }
                Test::Prune => self.prunes = true,
                Test::Quit => self.quits = true,
                Test::Delete if path == "." => {}
                Test::Delete => return Ok(context.attempt(context.shell.remove(path)).await?.is_some()),
                Test::Exec { gathered: Some(paths), .. } => paths.push(path.into())?,
                Test::Exec { words, gathered: None } => {
                    return execute(context, words, Some(("{}", path)), &[]).await;
                }
            }
            Ok(true)
        })
    }
}
