//! Exact fractions, for the built-ins whose results may not fit in 64 bits.

use num_bigint::{BigInt, BigUint, Sign};

use super::args::{Answer, Args, Step, defined, require, unsupported};
use crate::Value;

/// Arithmetic takes time with the square of the digits, and cannot be interrupted.
const MAX_DIGITS: usize = 2_000;

/// OPA computes with binary floats of this precision.
const MANTISSA_BITS: u64 = 64;

/// A fraction whose denominator is positive.
pub(super) struct Ratio {
    pub numerator: BigInt,
    pub denominator: BigInt,
}

/// Charges for a few operations on a number of this many decimal digits.
pub(super) fn charge_digits(args: &Args<'_, '_>, digits: usize) -> Step<()> {
    if digits > MAX_DIGITS {
        return Err(unsupported(&format!("a number of more than {MAX_DIGITS} digits")));
    }
    Ok(args.meter.add_effort(40 + 2 * digits)?)
}

pub(super) fn big_integer(args: &Args<'_, '_>, text: &str) -> Step<BigInt> {
    charge_digits(args, text.len())?;
    defined(text.parse().ok())
}

pub(super) fn integer_value<'a>(args: &Args<'_, 'a>, number: &BigInt) -> Answer<'a> {
    match i64::try_from(number) {
        Ok(small) => Ok(Value::Int(small)),
        Err(_) => args.new_number(&number.to_string()),
    }
}

impl Ratio {
    pub(super) fn whole(number: impl Into<BigInt>) -> Self {
        Self { numerator: number.into(), denominator: 1.into() }
    }

    pub(super) fn of(args: &Args<'_, '_>, number: &Value<'_>) -> Step<Self> {
        if let Value::Decimal(text) = number {
            return Self::parse(args, text);
        }
        charge_digits(args, 0)?;
        Ok(Self::whole(defined(number.as_int())?))
    }

    /// Reads a decimal number, which may have a sign and an exponent.
    pub(super) fn parse(args: &Args<'_, '_>, text: &str) -> Step<Self> {
        args.meter.add_pass(text.len())?;
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent: i64 = defined(exponent.parse().ok())?;
        let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        require(whole.len() + fraction.len() > 0)?;
        require(whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()))?;
        charge_digits(args, text.len().saturating_add(exponent.unsigned_abs() as usize))?;
        let size: BigInt = defined([whole, fraction].concat().parse().ok())?;
        let digits = if mantissa.starts_with('-') { -size } else { size };
        let shift = exponent - fraction.len() as i64;
        let scale = BigInt::from(10).pow(shift.unsigned_abs() as u32);
        Ok(match shift {
            ..0 => Self { numerator: digits, denominator: scale },
            _ => Self::whole(digits * scale),
        })
    }

    pub(super) fn times(self, other: Self) -> Self {
        Self {
            numerator: self.numerator * other.numerator,
            denominator: self.denominator * other.denominator,
        }
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            numerator: self.numerator * &other.denominator + other.numerator * &self.denominator,
            denominator: self.denominator * other.denominator,
        }
    }

    pub(super) fn inverse(self) -> Step<Self> {
        let (sign, size) = self.numerator.into_parts();
        require(sign != Sign::NoSign)?;
        let numerator = BigInt::from_biguint(sign, self.denominator.into_parts().1);
        Ok(Self { numerator, denominator: size.into() })
    }

    pub(super) fn is_negative(&self) -> bool {
        self.numerator.sign() == Sign::Minus
    }

    pub(super) fn is_whole(&self) -> bool {
        (&self.numerator % &self.denominator).sign() == Sign::NoSign
    }

    /// Rounds toward zero.
    pub(super) fn truncated(&self) -> BigInt {
        &self.numerator / &self.denominator
    }

    /// The nearest integer. A half goes away from zero.
    pub(super) fn nearest(&self) -> BigInt {
        let half = if self.is_negative() { -&self.denominator } else { self.denominator.clone() };
        (&self.numerator * 2 + half) / (&self.denominator * 2)
    }

    /// The nearest of OPA's floats.
    pub(super) fn as_float(&self) -> Self {
        let Some((mantissa, exponent)) = self.binary() else { return Self::whole(0) };
        let mantissa = BigInt::from_biguint(self.numerator.sign(), mantissa);
        match exponent {
            ..0 => Self { numerator: mantissa, denominator: BigInt::from(1) << -exponent },
            _ => Self::whole(mantissa << exponent),
        }
    }

    /// The mantissa and the exponent of the nearest float, unless it is zero. A tie goes to the even one.
    fn binary(&self) -> Option<(BigUint, i64)> {
        let up = MANTISSA_BITS + 1 + self.denominator.bits();
        let scaled = self.numerator.magnitude() << up;
        let quotient = &scaled / self.denominator.magnitude();
        let down = quotient.bits().checked_sub(MANTISSA_BITS)?;
        let is_tie = quotient.trailing_zeros() == Some(down - 1)
            && &quotient * self.denominator.magnitude() == scaled;
        let rounds_up = quotient.bit(down - 1) && (!is_tie || quotient.bit(down));
        let mantissa = (quotient >> down) + u8::from(rounds_up);
        let carry = mantissa.bits() - MANTISSA_BITS;
        Some((mantissa >> carry, (down + carry) as i64 - up as i64))
    }

    /// The nearest float, spelled with the fewest digits that stand for it.
    pub(super) fn to_value<'a>(&self, args: &Args<'_, 'a>, is_zero_negative: bool) -> Answer<'a> {
        let Some((mantissa, exponent)) = self.binary() else {
            return args.new_number(if is_zero_negative { "-0" } else { "0" });
        };
        charge_digits(args, exponent.unsigned_abs() as usize / 3)?;
        args.meter.add_effort(150 + 4 * exponent.unsigned_abs() as usize)?;
        let is_whole = mantissa.trailing_zeros().is_some_and(|zeros| zeros as i64 >= -exponent);
        let (digits, power) = shortest(&mantissa, exponent);
        let text = match is_whole {
            true => format!("{digits:0<0$}", power as usize + 1),
            false => general(&digits, power, 6),
        };
        args.new_number(&[if self.is_negative() { "-" } else { "" }, &text].concat())
    }
}

/// The fewest digits that lie nearer to `mantissa * 2^exponent` than to its neighbours, and the power
/// of ten of the first digit.
fn shortest(mantissa: &BigUint, exponent: i64) -> (String, i64) {
    // In units of half the last bit, the bounds are whole numbers.
    let places = (1 - exponent).max(0);
    let unit = BigUint::from(5_u8).pow(places as u32) << (exponent - 1).max(0);
    let exact = mantissa * 2_u8 * &unit;
    let is_near = |distance: &BigUint| *distance < unit || *distance == unit && !mantissa.bit(0);
    // The step starts below the unit, and grows while one of its multiples is near enough.
    let mut step = BigUint::from(10_u8).pow((unit.bits() - 1) as u32 * 3 / 10);
    let mut best = exact.clone();
    loop {
        let below = &exact % &step;
        let above = &step - &below;
        let goes_down = below < above || below == above && !(&exact / &step).bit(0);
        best = match goes_down {
            true if is_near(&below) => &exact - below,
            false if is_near(&above) => &exact + above,
            _ => break,
        };
        step *= 10_u8;
    }
    let digits = best.to_string();
    (digits.trim_end_matches('0').to_owned(), digits.len() as i64 - 1 - places)
}

/// Go's `%g`, which writes an exponent from the power `limit` on. The digits have no trailing zeros.
pub(super) fn general(digits: &str, power: i64, limit: usize) -> String {
    let point_after = |count: usize| match digits.split_at_checked(count) {
        Some((whole, fraction)) if !fraction.is_empty() => format!("{whole}.{fraction}"),
        _ => format!("{digits:0<count$}"),
    };
    match power {
        _ if power < -4 || power >= limit as i64 => format!("{}e{power:+03}", point_after(1)),
        ..0 => format!("0.{}{digits}", "0".repeat((-power - 1) as usize)),
        _ => point_after(power as usize + 1),
    }
}
