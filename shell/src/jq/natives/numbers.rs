use jaq_core::native::Fun;

use super::{Jq, number, simple};
use crate::jq::operators::Outcome;
use crate::jq::value::Value;
use crate::prelude::*;

pub(super) fn all() -> Vec<Fun<Jq>> {
    simple! {
        "infinite" => |_, _| f64::INFINITY.into(),
        "nan" => |_, _| f64::NAN.into(),
        "isnan" => |_, input| number(&input)?.is_nan().into(),
        "floor" => |_, input| whole(input, libm::floor)?,
        "ceil" => |_, input| whole(input, libm::ceil)?,
        "round" => |_, input| whole(input, libm::round)?,
        "trunc" => |_, input| whole(input, libm::trunc)?,
        "fabs" => |_, input| number(&input)?.abs().into(),
        "sqrt" => |_, input| libm::sqrt(number(&input)?).into(),
        "exp" => |_, input| libm::exp(number(&input)?).into(),
        "exp10" => |_, input| libm::exp10(number(&input)?).into(),
        "log" => |_, input| libm::log(number(&input)?).into(),
        "log2" => |_, input| libm::log2(number(&input)?).into(),
        "log10" => |_, input| libm::log10(number(&input)?).into(),
        "sin" => |_, input| libm::sin(number(&input)?).into(),
        "cos" => |_, input| libm::cos(number(&input)?).into(),
        "tan" => |_, input| libm::tan(number(&input)?).into(),
        "asin" => |_, input| libm::asin(number(&input)?).into(),
        "acos" => |_, input| libm::acos(number(&input)?).into(),
        "atan" => |_, input| libm::atan(number(&input)?).into(),
        "atan2" => |_, _, y, x| libm::atan2(number(&y)?, number(&x)?).into(),
        "pow" => |_, _, base, exponent| libm::pow(number(&base)?, number(&exponent)?).into(),
    }
}

fn whole(input: Value, round: fn(f64) -> f64) -> Outcome {
    if let Value::Int(_) = input { Ok(input) } else { Ok(round(number(&input)?).into()) }
}
