use core::cell::RefCell;

use super::{Options, Problem, Regex};
use crate::Stop;
use crate::meter::Meter;
use crate::prelude::*;

const KEPT: usize = 8;

/// A script's last regular expressions. In a loop, compiling one costs far more than using it.
#[derive(Default)]
pub(crate) struct Regexes(RefCell<Vec<Entry>>);

struct Entry {
    patterns: Vec<String>,
    options: Options,
    regex: Rc<Regex>,
}

impl Regexes {
    /// One that matches any of `patterns`. The inner error says what is wrong with them.
    pub(crate) fn get(
        &self,
        patterns: &[&str],
        options: Options,
        meter: &Meter,
    ) -> Result<Result<Rc<Regex>, Problem>, Stop> {
        let mut entries = self.0.borrow_mut();
        if let Some(entry) = entries.iter().find(|entry| entry.options == options && entry.patterns == patterns) {
            return Ok(Ok(entry.regex.clone()));
        }
        entries.truncate(KEPT - 1);
        Ok(Regex::new(patterns, options, meter)?.map(Rc::new).inspect(|regex| {
            entries.insert(
                0,
                Entry { patterns: patterns.iter().copied().map(String::from).collect(), options, regex: regex.clone() },
            );
        }))
    }
}
