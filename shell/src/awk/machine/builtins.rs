//! Calls of the built-in functions.

use super::strings::write_in_case;
use super::{Machine, Pause, failure};
use crate::awk::code::{Builtin, Slot};
use crate::awk::number;
use crate::awk::value::Value;
use crate::run::Result;

/// gawk's functions of bits keep to those that a double holds.
const EXACT_BITS: u64 = (1 << f64::MANTISSA_DIGITS) - 1;

/// SplitMix64. Its numbers depend on the seed alone, so a replay gets the same.
pub(super) struct Random {
    seed: f64,
    state: u64,
}

impl Random {
    pub(super) fn new(seed: f64) -> Self {
        Self { seed, state: seed as i64 as u64 }
    }

    fn next(&mut self) -> f64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mix = |bits: u64, shift: u32, factor: u64| (bits ^ bits >> shift).wrapping_mul(factor);
        let bits = mix(mix(mix(self.state, 30, 0xbf58_476d_1ce4_e5b9), 27, 0x94d0_49bb_1331_11eb), 31, 1);
        (bits & EXACT_BITS) as f64 / (EXACT_BITS + 1) as f64
    }
}

impl Machine<'_, '_> {
    /// The parser has counted the `arguments`.
    pub(super) fn builtin(&mut self, builtin: Builtin, to: Slot, arguments: &[Slot]) -> Result<Option<Pause>> {
        let optional = |index: usize| arguments.get(index).copied();
        let four = || [0, 1, 2, 3].map(|index| arguments[index]);
        match builtin {
            Builtin::Substr => self.substr(to, arguments[0], arguments[1], optional(2)),
            Builtin::Sprintf => self.set_built(to, |machine, out| machine.format(arguments, out, |_| {}))?,
            Builtin::ToLower | Builtin::ToUpper => self.set_built(to, |machine, out| {
                write_in_case(&machine.text(arguments[0]), builtin == Builtin::ToUpper, out);
                Ok(())
            })?,
            Builtin::Gensub => self.gensub(to, four())?,
            Builtin::TypeOf => *self.slot_mut(to) = Value::text(type_of(self.charged(arguments[0]))),
            Builtin::Strftime => *self.slot_mut(to) = self.strftime(optional(0), optional(1), optional(2))?,
            Builtin::System => return Ok(Some(Pause::System(self.text(arguments[0]), to))),
            Builtin::Close => return Ok(Some(Pause::Close(self.text(arguments[0]), to))),
            Builtin::Fflush => {
                self.set_number(to, 0.0);
                return Ok(Some(Pause::Flush));
            }
            Builtin::Sub | Builtin::Gsub => {
                self.substitute(builtin == Builtin::Gsub, four()).map(|count| self.set_number(to, count))?
            }
            _ => self.numeric_builtin(builtin, arguments).map(|number| self.set_number(to, number))?,
        }
        Ok(None)
    }

    #[inline]
    fn numeric_builtin(&mut self, builtin: Builtin, arguments: &[Slot]) -> Result<f64> {
        let optional = |index: usize| arguments.get(index).copied();
        let number = |index: usize| self.number(arguments[index]);
        Ok(match builtin {
            Builtin::Length => self.length(arguments[0]) as f64,
            Builtin::Index => self.index(arguments[0], arguments[1]) as f64,
            Builtin::Match => self.find(arguments[0], arguments[1], optional(2))?,
            Builtin::Split | Builtin::PatSplit => self.split(builtin, arguments[0], arguments[1], &arguments[2..])?,
            Builtin::Int => libm::trunc(number(0)),
            Builtin::Sqrt => libm::sqrt(number(0)),
            Builtin::Exp => libm::exp(number(0)),
            Builtin::Log => libm::log(number(0)),
            Builtin::Sin => libm::sin(number(0)),
            Builtin::Cos => libm::cos(number(0)),
            Builtin::Atan2 => libm::atan2(number(0), number(1)),
            Builtin::Rand => self.random.next(),
            Builtin::Srand => {
                let seed = optional(0).map_or_else(|| self.systime(), |seed| libm::trunc(self.number(seed)));
                core::mem::replace(&mut self.random, Random::new(seed)).seed
            }
            Builtin::StrToNum => match self.charged(arguments[0]).bytes() {
                text @ [b'0', ..] => number::with_radix(text).0,
                _ => number(0),
            },
            Builtin::Asort | Builtin::Asorti => {
                self.sort(builtin == Builtin::Asorti, arguments[0], optional(1), optional(2))?
            }
            Builtin::IsArray => matches!(self.slot(arguments[0]), Value::Array(_)).into(),
            Builtin::Systime => self.systime(),
            Builtin::Mktime => self.mktime(arguments[0], optional(1))?.unwrap_or(-1.0),
            _ => self.bits(builtin, arguments)? as f64,
        })
    }

    fn bits(&self, builtin: Builtin, arguments: &[Slot]) -> Result<u64> {
        if arguments.iter().any(|slot| self.number(*slot) < 0.0) {
            return Err(failure("the functions of bits take no negative numbers"));
        }
        let bits = arguments.iter().map(|slot| self.number(*slot) as u64).reduce(|left, right| match builtin {
            Builtin::And => left & right,
            Builtin::Or => left | right,
            Builtin::Xor => left ^ right,
            Builtin::LShift => left.unbounded_shl(right.min(64) as u32),
            _ => left.unbounded_shr(right.min(64) as u32),
        });
        Ok(bits.map_or(0, |bits| if builtin == Builtin::Compl { !bits & EXACT_BITS } else { bits }))
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Unset => "untyped",
        Value::Number(_) => "number",
        Value::Array(_) => "array",
        _ if value.numeric().is_some() => "strnum",
        _ => "string",
    }
}
