//! The filters that are written in Rust.

mod collections;
mod control;
mod formats;
mod numbers;
mod patterns;
mod strings;
mod time;

use core::cell::{Cell, RefCell};

use jaq_core::box_iter::box_once;
use jaq_core::data::HasLut;
use jaq_core::native::Fun;
use jaq_core::{Cv, DataT, Error, Exn, Lut, ValX, ValXs};

use super::operators::Outcome;
use super::reader::Reader;
use super::value::{Array, Text, Value};
use crate::Stop;
use crate::meter::Meter;
use crate::prelude::*;
use crate::regex::Regexes;

pub(super) struct Jq;

/// What a running filter can reach.
pub(super) struct State<'a> {
    pub(super) meter: &'a Meter,
    pub(super) reader: RefCell<Reader>,
    /// Why the filter was halted, unless it asked for that itself.
    pub(super) stop: Cell<Option<Stop>>,
    /// For standard error.
    pub(super) messages: RefCell<Text>,
    pub(super) regexes: &'a Regexes,
}

#[derive(Clone, Copy)]
pub(super) struct Data<'a> {
    pub(super) lut: &'a Lut<Jq>,
    pub(super) state: &'a State<'a>,
}

impl DataT for Jq {
    type V<'a> = Value;
    type Data<'a> = Data<'a>;
}

impl<'a> HasLut<'a, Jq> for Data<'a> {
    fn lut(&self) -> &'a Lut<Jq> {
        self.lut
    }
}

type Thrown<'a, T = Value> = ValX<'a, T, Value>;

impl State<'_> {
    /// One operation on a large value can be slow, so the time is looked at each time.
    fn tick<'a>(&self) -> Thrown<'a, ()> {
        self.unless_stopped(self.meter.step().and_then(|()| self.meter.pulse()))
    }

    /// A halt is the one thing that `try` cannot catch.
    fn unless_stopped<'a, T>(&self, outcome: Result<T, Stop>) -> Thrown<'a, T> {
        outcome.map_err(|stop| {
            self.stop.set(self.stop.take().or(Some(stop)));
            Exn::halt(0)
        })
    }
}

pub(super) fn all() -> impl Iterator<Item = Fun<Jq>> {
    let groups = [control::all, collections::all, strings::all, numbers::all, patterns::all, formats::all, time::all];
    groups.into_iter().flat_map(|group| group())
}

/// Filters with one output, written as closures over the state, the input and the arguments.
macro_rules! simple {
    ($($name:literal => |$state:pat_param, $input:pat_param $(, $argument:ident)*| $body:expr,)*) => {
        vec![$({
            const ARITY: usize = <[&str]>::len(&[$(stringify!($argument)),*]);
            fn run<'a>($state: &super::State<'_>, $input: Value, [$($argument),*]: [Value; ARITY]) -> super::Thrown<'a> {
                Ok($body)
            }
            ($name, jaq_core::native::v(ARITY), jaq_core::Native::<Jq>::new(|call| super::call(call, run)))
        }),*]
    };
}
use simple;

fn call<'a, const N: usize>(
    (mut context, input): Cv<'a, Jq>,
    run: fn(&State<'_>, Value, [Value; N]) -> Thrown<'a>,
) -> ValXs<'a, Value> {
    let (mut arguments, state) = (core::array::from_fn(|_| context.pop_var()), context.data().state);
    arguments.reverse();
    box_once(state.tick().and_then(|()| run(state, input, arguments)))
}

fn wrong<T>(value: &Value, complaint: &str) -> Outcome<T> {
    Err(Error::str(format!("{} {complaint}", value.described())))
}

fn text(value: &Value) -> Outcome<&Text> {
    if let Value::Text(text) = value { Ok(text) } else { wrong(value, "is not a string") }
}

fn array(value: &Value) -> Outcome<&Array> {
    if let Value::Array(array) = value { Ok(array) } else { wrong(value, "is not an array") }
}

fn number(value: &Value) -> Outcome<f64> {
    value.as_number().map_or_else(|| wrong(value, "is not a number"), Ok)
}
