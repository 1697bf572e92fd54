//! Exact fractions, for the built-ins whose results may not fit in 64 bits.

use num_bigint::{BigInt, Sign};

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

    /// The nearest of OPA's floats. A tie goes to the even one.
    pub(super) fn as_float(&self) -> Self {
        let up = MANTISSA_BITS + 1 + self.denominator.bits();
        let scaled = self.numerator.magnitude() << up;
        let quotient = &scaled / self.denominator.magnitude();
        let Some(down) = quotient.bits().checked_sub(MANTISSA_BITS) else { return Self::whole(0) };
        let is_tie = quotient.trailing_zeros() == Some(down - 1)
            && &quotient * self.denominator.magnitude() == scaled;
        let rounds_up = quotient.bit(down - 1) && (!is_tie || quotient.bit(down));
        let mantissa = (quotient >> down) + u8::from(rounds_up);
        Self {
            numerator: BigInt::from_biguint(self.numerator.sign(), mantissa << down),
            denominator: BigInt::from(1) << up,
        }
    }
}
