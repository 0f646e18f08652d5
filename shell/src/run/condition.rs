//! `[[ … ]]`, and the tests that it shares with `test`.

use core::cmp::Ordering;

use agentlib_core::vfs::{NULL, Stat};
use futures_util::future::LocalBoxFuture;

use super::{Halt, Io, Result, Shell};
use crate::memory::Texts;
use crate::prelude::*;
use crate::regex::{Options, Syntax};
use crate::syntax::Condition;
use crate::text::{decode, encode};

impl Shell {
    pub(super) fn holds<'a>(&'a mut self, condition: &'a Condition, io: &'a Io) -> LocalBoxFuture<'a, Result<bool>> {
        Box::pin(async move {
            match condition {
                Condition::Not(condition) => Ok(!self.holds(condition, io).await?),
                Condition::Several { all, conditions } => {
                    for condition in conditions {
                        if self.holds(condition, io).await? != *all {
                            return Ok(!all);
                        }
                    }
                    Ok(*all)
                }
                Condition::Unary(operator, word) => {
                    let operand = self.field(word, io).await?;
                    self.unary_test(operator, &operand.text)
                }
                Condition::Binary(left, operator @ ("=" | "==" | "!="), right) => {
                    let left = self.field(left, io).await?;
                    Ok(self.matches(&left.text, right, io).await? != (*operator == "!="))
                }
                Condition::Binary(left, operator, right) => {
                    let (left, right) = (self.field(left, io).await?, self.field(right, io).await?);
                    match *operator {
                        "=~" => self.match_groups(&encode(&left.text), &right.escaping(r"\.[*^$+?(){|")),
                        _ => self.binary_test(&left.text, operator, &right.text, Self::formula_or_number),
                    }
                }
            }
        })
    }

    pub(crate) fn unary_test(&mut self, operator: &str, operand: &str) -> Result<bool> {
        Ok(match operator {
            "-n" => !operand.is_empty(),
            "-z" => operand.is_empty(),
            "-v" => self.referred(operand)?.is_some(),
            "-t" => false,
            "-b" | "-c" | "-p" | "-S" | "-g" | "-k" | "-u" | "-G" | "-N" | "-O" | "-R" => {
                return Err(Halt::lacking(2, format!("{operator} is not supported; use -e, -f, -d, -s or -L")));
            }
            "-L" | "-h" => !operand.ends_with('/') && self.is_link(operand)?,
            _ => match (operator, self.probe(operand)?) {
                (_, None) => false,
                ("-f", Some(stat)) => stat != Stat::Folder && operand != NULL,
                ("-d", Some(stat)) => stat == Stat::Folder,
                ("-s", Some(stat)) => stat != Stat::File(0),
                ("-x", Some(stat)) => stat == Stat::Folder || self.absolute(operand)?.starts_with("/bin/"),
                (_, Some(_)) => true,
            },
        })
    }

    pub(crate) fn binary_test(
        &mut self,
        left: &str,
        operator: &str,
        right: &str,
        integer: impl Fn(&mut Self, &str) -> Result<i64>,
    ) -> Result<bool> {
        let order = match operator {
            "-nt" | "-ot" => {
                let time = |path| self.probe(path)?.map(|_| self.modified(path)).transpose();
                time(left)?.cmp(&time(right)?)
            }
            _ if operator.starts_with('-') => integer(self, left)?.cmp(&integer(self, right)?),
            _ => left.cmp(right),
        };
        let holds = match operator {
            "!=" | "-ne" => Ordering::is_ne,
            "<" | "-lt" | "-ot" => Ordering::is_lt,
            ">" | "-gt" | "-nt" => Ordering::is_gt,
            "-le" => Ordering::is_le,
            "-ge" => Ordering::is_ge,
            _ => Ordering::is_eq,
        };
        Ok(holds(order))
    }

    fn match_groups(&mut self, text: &[u8], pattern: &str) -> Result<bool> {
        let options = Options { syntax: Syntax::Extended, ignore_case: self.options.nocasematch, ..Options::default() };
        let regex = self.world.regex(&[pattern], options)?;
        let found = regex.find(text, 0, true, self.meter())?;
        let groups = found.iter().flat_map(|found| (0..regex.group_names().len()).map(|index| found.get(index)));
        self.variables
            .set_items("BASH_REMATCH", Texts::of(groups.map(|range| decode(&text[range.unwrap_or(0..0)])))?)?;
        Ok(found.is_some())
    }
}
