//! Generators, paths, and what reaches beyond the filter.

use core::iter;

use jaq_core::box_iter::box_once;
use jaq_core::native::{Fun, v};
use jaq_core::{Bind, Cv, Error, Exn, Native, ValT, ValXs};

use super::{Jq, State, Thrown, array, number, simple};
use crate::jq::paths::{delete, edit};
use crate::jq::rewrite::{PATH, TICK, UPDATE};
use crate::jq::value::{MAX_DEPTH, Value};
use crate::memory::Lease;
use crate::prelude::*;

/// About what a suspended generator holds.
const GENERATOR_BYTES: usize = 2 << 10;

pub(super) fn all() -> Vec<Fun<Jq>> {
    let mut all = simple! {
        "true" => |_, _| true.into(),
        "false" => |_, _| false.into(),
        "null" => |_, _| Value::Null,
        "setpath" => |_, input, path, new| edit(input, array(&path)?, &mut |_| Ok(new.clone()))?,
        "delpaths" => |state, input, paths| {
            let paths = array(&paths)?.iter().map(|path| Ok(&array(path)?[..])).collect::<Thrown<'_, Vec<_>>>()?;
            delete(input, &paths, &|| state.tick())?
        },
        "stderr" => |state, input| {
            let message = input.clone().into_string();
            state.messages.borrow_mut().push(super::text(&message)?);
            input
        },
        "_halt" => |_, _, status| Err(Exn::halt(number(&status)? as i32))?,
    };
    let filter = || Box::from([Bind::Fun(())]);
    let tick = Native::<Jq>::new(|(context, input)| box_once(context.data().state.tick().map(|()| input)));
    let error = Native::<Jq>::new(|(_, input)| box_once(Err(Error::new(input).into())));
    let get =
        Native::<Jq>::new(|(mut context, input)| box_once(get_path(input, &context.pop_var(), context.data().state)));
    let recurse = Native::<Jq>::new(|(mut context, input)| {
        let (step, context) = context.pop_fun();
        depth_first(input, context.data().state, move |value| step.run((context.clone(), value)))
    });
    all.extend([
        (TICK, v(0), tick.with_paths(|(context, input)| box_once(context.data().state.tick().map(|()| input)))),
        ("empty", v(0), Native::new(|_| Box::new(iter::empty())).with_paths(|_| Box::new(iter::empty()))),
        ("error", v(0), error.with_paths(|(_, (input, _))| box_once(Err(Error::new(input).into())))),
        (
            "getpath",
            v(1),
            get.with_paths(|(mut context, (input, before))| {
                let path = context.pop_var();
                let whole =
                    array(&path).iter().flat_map(|keys| keys.iter()).fold(before, |whole, key| whole.cons(key.clone()));
                box_once(get_path(input, &path, context.data().state).map(|value| (value, whole)))
            }),
        ),
        (
            "recurse",
            filter(),
            recurse.with_paths(|(mut context, input)| {
                let (step, context) = context.pop_fun();
                depth_first(input, context.data().state, move |(value, path)| {
                    // A path grows with each step, and nothing else counts that.
                    match path.iter().nth(MAX_DEPTH) {
                        Some(_) => box_once(Err(Error::str("the path is too long").into())),
                        None => step.paths((context.clone(), (value, path.clone()))),
                    }
                })
            }),
        ),
        ("range", v(3), Native::new(|call| range(call))),
        (
            "inputs",
            v(0),
            Native::new(|(context, _)| {
                let state = context.data().state;
                Box::new(iter::from_fn(|| {
                    state.tick().and_then(|()| Ok(state.reader.borrow_mut().next().map_err(Error::str)?)).transpose()
                }))
            }),
        ),
        (UPDATE, Box::from([Bind::Var(()), Bind::Fun(())]), Native::new(|call| box_once(update(call)))),
    ]);
    all.extend(jaq_core::funs().filter(|(name, ..)| ["path", "first", "limit", "skip"].contains(name)));
    all.extend(
        jaq_core::funs().filter(|(name, ..)| *name == "path").map(|(_, arguments, native)| (PATH, arguments, native)),
    );
    all
}

fn get_path<'a>(input: Value, path: &Value, state: &State<'_>) -> Thrown<'a> {
    if array(path)?.len() > MAX_DEPTH {
        return Err(Error::str("the path is too long").into());
    }
    array(path)?.iter().try_fold(input, |value, key| state.tick().and_then(|()| Ok(value.index(key)?)))
}

/// Each path gets the first output of the change, and is deleted if there is none.
fn update<'a>((mut context, mut value): Cv<'a, Jq>) -> Thrown<'a> {
    let ((change, inner), paths, state) = (context.pop_fun(), context.pop_var(), context.data().state);
    let mut emptied = Vec::new();
    for path in array(&paths)?.iter() {
        let path = &array(path)?[..];
        state.tick()?;
        value = edit(value, path, &mut |old| {
            let new = change.run((inner.clone(), old)).next().transpose()?;
            emptied.extend(new.is_none().then_some(path));
            Ok(new.unwrap_or_default())
        })?;
    }
    delete(value, &emptied, &|| state.tick())
}

fn range((mut context, _): Cv<'_, Jq>) -> ValXs<'_, Value> {
    let (step, end, start, state) = (context.pop_var(), context.pop_var(), context.pop_var(), context.data().state);
    if let Err(error) = [&start, &end, &step].into_iter().try_for_each(|bound| number(bound).map(drop)) {
        return box_once(Err(error.into()));
    }
    let direction = Value::Int(0).cmp(&step);
    let values = iter::successors(Some(start), move |value| (value.clone() + step.clone()).ok());
    Box::new(
        values
            .take_while(move |value| direction.is_ne() && value.cmp(&end) == direction)
            .map(|value| state.tick().map(|()| value)),
    )
}

/// `start`, and all that `step` leads to from it. A chain of any length takes no memory.
fn depth_first<'a, T: Clone + 'a>(
    start: T,
    state: &'a State<'a>,
    step: impl Fn(T) -> ValXs<'a, T, Value> + 'a,
) -> ValXs<'a, T, Value> {
    let (mut generators, mut last) = (vec![(box_once(Ok(start)), Lease::default())], None);
    Box::new(iter::from_fn(move || {
        if let Some(last) = last.take() {
            match state.tick().and_then(|()| state.unless_stopped(Lease::of(GENERATOR_BYTES))) {
                Ok(lease) => generators.push((step(last), lease)),
                Err(halt) => return Some(Err(halt)),
            }
        }
        loop {
            let (generator, _) = generators.last_mut()?;
            let next = generator.next();
            if next.is_none() || generator.size_hint().1 == Some(0) {
                generators.pop();
            }
            if let Some(next) = next {
                last = next.as_ref().ok().cloned();
                return Some(next);
            }
        }
    }))
}
