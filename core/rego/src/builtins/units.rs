//! Amounts with units. OPA's grammar is not that of Kubernetes: `1m` bytes are a million.

use num_bigint::BigInt;

use super::Builtin;
use super::args::{Answer, Args, Step, defined, require, row};
use super::ratio::{Ratio, integer_value};

pub(super) const TABLE: &[Builtin] =
    &[row!("units.parse", 1, parse), row!("units.parse_bytes", 1, parse_bytes)];

/// A fraction is written with this many places.
const PLACES: usize = 10;

/// Returns the amount and its unit. Quotes are ignored.
fn amount_and_unit(args: &Args<'_, '_>) -> Step<(Ratio, String)> {
    let text = args.worked_text(0, 4)?.replace('"', "");
    let is_numeric = |next: char| next.is_ascii_digit() || matches!(next, '.' | '+' | '-');
    let begins_unit = |&(at, next): &(usize, char)| match next {
        'e' | 'E' => !text[at + 1..].starts_with(|after| is_numeric(after) && after != '.'),
        _ => !is_numeric(next),
    };
    let end = text.char_indices().find(begins_unit).map_or(text.len(), |(at, _)| at);
    let (amount, unit) = text.split_at(end);
    let exponent = amount.split_once(['e', 'E']).unwrap_or_default().1;
    require(exponent.trim_start_matches(['+', '-']).len() <= 6)?;
    Ok((Ratio::parse(args, amount)?, unit.to_owned()))
}

/// The factor of a unit in lower case, such as `k` or `gi`.
fn factor(unit: &str) -> Step<Ratio> {
    let (letter, base) = match unit.as_bytes() {
        [] => return Ok(Ratio::whole(1)),
        [letter] => (letter, 1000_u64),
        [letter, b'i'] => (letter, 1024),
        _ => return defined(None),
    };
    let power = defined(b"kmgtpe".iter().position(|known| known == letter))?;
    Ok(Ratio::whole(base.pow(power as u32 + 1)))
}

fn parse_bytes<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let (amount, unit) = amount_and_unit(args)?;
    let unit = unit.to_lowercase();
    let factor = factor(unit.strip_suffix('b').filter(|rest| !rest.is_empty()).unwrap_or(&unit))?;
    args.meter.add_effort(100)?;
    integer_value(args, &amount.as_float().times(factor).as_float().truncated())
}

fn parse<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let (amount, unit) = amount_and_unit(args)?;
    let factor = match unit.as_str() {
        // OPA takes the 64-bit float that is nearest to a thousandth, so `1000m` is not whole.
        "m" => Ratio {
            numerator: (u64::pow(2, 60) / 1000 + 1).into(),
            denominator: u64::pow(2, 60).into(),
        },
        _ => factor(&unit.to_ascii_lowercase())?,
    };
    args.meter.add_effort(100)?;
    let total = amount.times(factor);
    if total.is_whole() {
        return integer_value(args, &total.truncated());
    }
    let sign = if total.is_negative() { "-" } else { "" };
    let scaled = total.times(Ratio::whole(BigInt::from(10).pow(PLACES as u32))).nearest();
    let digits = format!("{:01$}", scaled.magnitude(), PLACES + 1);
    let (whole, fraction) = digits.split_at(digits.len() - PLACES);
    args.new_number(&format!("{sign}{whole}.{fraction}"))
}
