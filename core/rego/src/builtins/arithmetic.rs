//! The operators on numbers. Beyond the integers of 64 bits, they round as OPA's floats do.

use num_bigint::Sign;

use super::args::{Answer, Args, Step, require, row, run};
use super::numbers::whole;
use super::operators::filter_set;
use super::ratio::{Ratio, integer_value};
use super::{Builtin, Call, Outcome};
use crate::Value;

pub(super) const TABLE: &[Builtin] = &[
    row!("plus", 2, |args| add(args, false)),
    Builtin::new("minus", 2, minus),
    row!("mul", 2, |args| match exactly(args, i64::checked_mul) {
        Some(product) => Ok(product),
        None => scaled(args, float(args, 1)?),
    }),
    row!("div", 2, |args| match exactly(args, exact_quotient) {
        Some(quotient) => Ok(quotient),
        None => scaled(args, float(args, 1)?.inverse()?),
    }),
    row!("rem", 2, remainder),
];

fn minus<'a>(call: &Call<'_>, values: &[Value<'a>]) -> Outcome<'a> {
    match values[0] {
        Value::Set(_) => filter_set(call, values, false),
        _ => run(call, values, |args| add(args, true)),
    }
}

fn exactly<'a>(args: &Args<'_, 'a>, operate: fn(i64, i64) -> Option<i64>) -> Option<Value<'a>> {
    operate(args.values[0].as_int()?, args.values[1].as_int()?).map(Value::Int)
}

/// Zero divided by a negative number is `-0`, which is no integer.
fn exact_quotient(dividend: i64, divisor: i64) -> Option<i64> {
    (dividend.checked_rem(divisor)? == 0 && (dividend != 0 || divisor > 0))
        .then(|| dividend / divisor)
}

fn float(args: &Args<'_, '_>, place: usize) -> Step<Ratio> {
    Ok(Ratio::of(args, &args.values[place])?.as_float())
}

/// Unlike a comparison with zero, this also tells `-0` from `0`.
fn has_minus(args: &Args<'_, '_>, place: usize) -> bool {
    match &args.values[place] {
        Value::Decimal(text) => text.starts_with('-'),
        number => number.as_int().is_some_and(i64::is_negative),
    }
}

fn add<'a>(args: &Args<'_, 'a>, subtracts: bool) -> Answer<'a> {
    if let Some(sum) = exactly(args, if subtracts { i64::checked_sub } else { i64::checked_add }) {
        return Ok(sum);
    }
    let addend = float(args, 1)?.times(Ratio::whole(if subtracts { -1 } else { 1 }));
    let is_zero_negative = has_minus(args, 0) && has_minus(args, 1) != subtracts;
    float(args, 0)?.plus(addend).to_value(args, is_zero_negative)
}

fn scaled<'a>(args: &Args<'_, 'a>, factor: Ratio) -> Answer<'a> {
    float(args, 0)?.times(factor).to_value(args, has_minus(args, 0) != has_minus(args, 1))
}

fn remainder<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    if let Some(remainder) = exactly(args, i64::checked_rem) {
        return Ok(remainder);
    }
    let divisor = whole(args, 1)?;
    require(divisor.sign() != Sign::NoSign)?;
    integer_value(args, &(whole(args, 0)? % divisor))
}
