//! Rounding, ranges, bits, and conversions of numbers.

use num_bigint::{BigInt, Sign};

use super::Builtin;
use super::args::{Answer, Args, Halt, Step, defined, require, row, unsupported};
use super::ratio::{Ratio, charge_digits, integer_value};
use crate::Value;
use crate::value::{Kind, compare};

pub(super) const TABLE: &[Builtin] = &[
    row!("abs", 1, abs),
    // OPA looks at the sign after it has cut off the fraction, so -0.5 is rounded as 0.5 is.
    row!("ceil", 1, |args| rounded(args, |number| {
        let whole = number.truncated();
        if number.is_whole() || whole.sign() == Sign::Minus { whole } else { whole + 1 }
    })),
    row!("floor", 1, |args| rounded(args, |number| {
        let whole = number.truncated();
        if number.is_whole() || whole.sign() != Sign::Minus { whole } else { whole - 1 }
    })),
    row!("round", 1, |args| rounded(args, Ratio::nearest)),
    row!("format_int", 2, format_int),
    row!("to_number", 1, to_number),
    row!("numbers.range", 2, |args| range(args, 1.into())),
    row!("numbers.range_step", 3, |args| range(args, whole(args, 2)?)),
    row!("bits.and", 2, |args| integer_value(args, &(whole(args, 0)? & whole(args, 1)?))),
    row!("bits.or", 2, |args| integer_value(args, &(whole(args, 0)? | whole(args, 1)?))),
    row!("bits.xor", 2, |args| integer_value(args, &(whole(args, 0)? ^ whole(args, 1)?))),
    row!("bits.negate", 1, |args| integer_value(args, &!whole(args, 0)?)),
    row!("bits.lsh", 2, |args| {
        let number = whole(args, 0)?;
        let distance = distance(args)?;
        charge_digits(args, distance / 3 + number.bits() as usize / 3)?;
        integer_value(args, &(number << distance))
    }),
    row!("bits.rsh", 2, |args| integer_value(args, &(whole(args, 0)? >> distance(args)?))),
];

/// Applies one of the operators, which is given by its name.
pub(super) fn operate<'a>(args: &Args<'_, 'a>, name: &str, operands: [Value<'a>; 2]) -> Answer<'a> {
    let operator = defined(super::arithmetic::TABLE.iter().find(|row| row.name == name))?;
    args.meter.add_effort(2)?;
    defined((operator.function)(args.call, &operands)?)
}

fn abs<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let number = args.of_kind(0, Kind::Number)?;
    let is_negative = compare(number, &Value::Int(0), args.meter)?.is_lt();
    operate(args, if is_negative { "minus" } else { "plus" }, [Value::Int(0), number.clone()])
}

fn rounded<'a>(args: &Args<'_, 'a>, round: fn(&Ratio) -> BigInt) -> Answer<'a> {
    match &args.values[0] {
        Value::Int(number) => Ok(Value::Int(*number)),
        number => integer_value(args, &round(&Ratio::of(args, number)?.as_float())),
    }
}

/// An argument whose value is whole, however it is spelled.
pub(super) fn whole(args: &Args<'_, '_>, place: usize) -> Step<BigInt> {
    if let Value::Int(number) = args.values[place] {
        return Ok(number.into());
    }
    let number = Ratio::of(args, &args.values[place])?.as_float();
    require(number.is_whole())?;
    Ok(number.truncated())
}

fn distance(args: &Args<'_, '_>) -> Step<usize> {
    let distance = whole(args, 1)?;
    require(distance.sign() != Sign::Minus)?;
    usize::try_from(distance).map_err(|_| unsupported("a shift by more than 64 bits can count"))
}

fn format_int<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let radix = args.int(1)?;
    require(matches!(radix, 2 | 8 | 10 | 16))?;
    let number = match &args.values[0] {
        Value::Int(number) => BigInt::from(*number),
        number => Ratio::of(args, number)?.as_float().truncated(),
    };
    args.meter.add_effort(10)?;
    args.new_string(&number.to_str_radix(radix as u32))
}

/// Counts up or down, and includes both ends.
fn range<'a>(args: &Args<'_, 'a>, step: BigInt) -> Answer<'a> {
    let mut next = whole(args, 0)?;
    let last = whole(args, 1)?;
    require(step.sign() == Sign::Plus)?;
    let is_rising = next <= last;
    let step = if is_rising { step } else { -step };
    let mut numbers = Vec::new();
    while next == last || (next < last) == is_rising {
        args.meter.add_effort(1 + next.bits() as usize / 8)?;
        args.push(&mut numbers, integer_value(args, &next)?)?;
        next += &step;
    }
    args.new_array(numbers)
}

fn to_number<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    match &args.values[0] {
        Value::Null => Ok(Value::Int(0)),
        Value::Bool(truth) => Ok(Value::Int((*truth).into())),
        number @ (Value::Int(_) | Value::Decimal(_)) => Ok(number.clone()),
        _ => parse_number(args, args.worked_text(0, 4)?),
    }
}

/// Takes what Go reads as a finite float, and mends the spellings that JSON lacks.
fn parse_number<'a>(args: &Args<'_, 'a>, text: &str) -> Answer<'a> {
    if let Ok(number) = text.parse() {
        return Ok(Value::Int(number));
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase();
    if unsigned.starts_with("0x") && unsigned.contains('p') {
        return Err(unsupported("a hexadecimal fraction"));
    }
    let is_digit = |next: char| next.is_ascii_digit();
    for (at, _) in unsigned.match_indices('_') {
        require(unsigned[..at].ends_with(is_digit) && unsigned[at + 1..].starts_with(is_digit))?;
    }
    let unsigned = unsigned.replace('_', "");
    if unsigned.starts_with(['+', '-']) || !unsigned.parse().is_ok_and(f64::is_finite) {
        return Err(Halt::Undefined);
    }
    let (mantissa, exponent) = unsigned.split_at(unsigned.find('e').unwrap_or(unsigned.len()));
    let mantissa = mantissa.trim_start_matches('0').trim_end_matches('.');
    let sign = if text.starts_with('-') { "-" } else { "" };
    let zero = if mantissa.starts_with(is_digit) { "" } else { "0" };
    let exponent = if text.contains('E') { exponent.replace('e', "E") } else { exponent.into() };
    args.new_number(&[sign, zero, mantissa, &exponent].concat())
}
