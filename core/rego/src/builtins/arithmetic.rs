//! The operators on numbers. Beyond small integers, OPA computes with binary floats of 64 bits, and
//! writes the result with the fewest digits that identify it.

use num_bigint::{BigInt, Sign};

use super::Builtin;
use super::args::{Answer, Args, Step, defined, require, row};

use super::operators::filter_set;
use super::ratio::{Ratio, charge_digits, integer_value};
use crate::Value;

pub(super) const TABLE: &[Builtin] = &[
    row!("plus", 2, |args| apply(args, i64::checked_add, sum)),
    row!("minus", 2, minus),
    row!("mul", 2, |args| apply(args, i64::checked_mul, |left, right| Ok(left.times(right)))),
    row!("div", 2, |args| apply(args, exact_quotient, quotient)),
    row!("rem", 2, remainder),
];

/// This many decimal digits tell any two of OPA's floats apart.
const MOST_DIGITS: i64 = 21;

fn sum(left: Ratio, right: Ratio) -> Step<Ratio> {
    Ok(Ratio {
        numerator: left.numerator * &right.denominator + right.numerator * &left.denominator,
        denominator: left.denominator * right.denominator,
    })
}

fn minus<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    if let Value::Set(_) = args.values[0] {
        return defined(filter_set(args.call, args.values, false)?);
    }
    apply(args, i64::checked_sub, |left, right| sum(left, right.times(Ratio::whole(-1))))
}

fn exact_quotient(dividend: i64, divisor: i64) -> Option<i64> {
    (dividend.checked_rem(divisor)? == 0).then(|| dividend / divisor)
}

fn quotient(dividend: Ratio, divisor: Ratio) -> Step<Ratio> {
    require(divisor.numerator.sign() != Sign::NoSign)?;
    let numerator = if divisor.is_negative() { -divisor.denominator } else { divisor.denominator };
    Ok(dividend
        .times(Ratio { numerator, denominator: divisor.numerator.magnitude().clone().into() }))
}

fn remainder<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    if let [Value::Int(dividend), Value::Int(divisor)] = args.values
        && let Some(rest) = dividend.checked_rem(*divisor)
    {
        return Ok(Value::Int(rest));
    }
    let whole = |place: usize| {
        let float = Ratio::of(args, &args.values[place])?.as_float();
        require(float.is_whole()).map(|()| float.truncated())
    };
    let divisor = whole(1)?;
    require(divisor.sign() != Sign::NoSign)?;
    integer_value(args, &(whole(0)? % divisor))
}

#[inline]
fn apply<'a>(
    args: &Args<'_, 'a>,
    on_integers: fn(i64, i64) -> Option<i64>,
    on_fractions: fn(Ratio, Ratio) -> Step<Ratio>,
) -> Answer<'a> {
    if let [Value::Int(left), Value::Int(right)] = args.values
        && let Some(result) = on_integers(*left, *right)
    {
        return Ok(Value::Int(result));
    }
    let left = Ratio::of(args, &args.values[0])?.as_float();
    let right = Ratio::of(args, &args.values[1])?.as_float();
    spell(args, &on_fractions(left, right)?.as_float())
}

fn power_of_ten(exponent: i64) -> Ratio {
    let power = BigInt::from(10).pow(exponent.unsigned_abs() as u32);
    if exponent < 0 {
        Ratio { numerator: 1.into(), denominator: power }
    } else {
        Ratio::whole(power)
    }
}

/// Writes a float with the fewest digits that are read as the same float.
fn spell<'a>(args: &Args<'_, 'a>, float: &Ratio) -> Answer<'a> {
    if float.is_whole()
        && let Ok(small) = i64::try_from(float.truncated())
    {
        return Ok(Value::Int(small));
    }
    let bits = float.numerator.bits() as i64 - float.denominator.bits() as i64;
    // This is the number of digits before the point, or one or two more.
    let size = (bits as f64 * std::f64::consts::LOG10_2) as i64 + 1;
    let mut digits = BigInt::from(0);
    let mut exponent = size;
    while exponent > size - MOST_DIGITS - 2 {
        charge_digits(args, size.unsigned_abs() as usize + 30)?;
        exponent -= 1;
        let copy =
            Ratio { numerator: float.numerator.clone(), denominator: float.denominator.clone() };
        digits = copy.times(power_of_ten(-exponent)).nearest();
        let read = Ratio::whole(digits.clone()).times(power_of_ten(exponent)).as_float();
        if read.numerator * &float.denominator == &float.numerator * read.denominator {
            break;
        }
    }
    let sign = if float.is_negative() { "-" } else { "" };
    args.new_number(&[sign, &lay_out(&digits.magnitude().to_string(), exponent)].concat())
}

/// Writes `digits * 10^exponent` in full if it is whole, and else as Go's `%g` does.
fn lay_out(digits: &str, exponent: i64) -> String {
    let point = digits.len() as i64 + exponent;
    let digits = digits.trim_end_matches('0');
    if point >= digits.len() as i64 {
        return format!("{digits}{}", "0".repeat(point as usize - digits.len()));
    }
    match point {
        -3..=0 => format!("0.{}{digits}", "0".repeat(point.unsigned_abs() as usize)),
        1..=6 => format!("{}.{}", &digits[..point as usize], &digits[point as usize..]),
        _ => {
            let (first, rest) = digits.split_at(digits.len().min(1));
            format!("{first}{}{rest}e{:+03}", if rest.is_empty() { "" } else { "." }, point - 1)
        }
    }
}
