//! Resource quantities such as `500m` and `1.5Gi`, exactly as the API server reads them.

use num_bigint::{BigInt, Sign};

use super::Form;
use crate::json::JsonKind;
use crate::policy::Field;
use crate::text;

const EXPECTED: &str = "a quantity such as 100m, 2 or 1.5Gi";

pub(crate) const QUANTITY_TEXT: Form =
    Form::Like(EXPECTED, |given| Quantity::parse(given).is_some());

/// The API server rounds every quantity up to a multiple of 10^-9.
const NANO_DIGITS: i64 = 9;

/// Bounds the work on a number's digits and exponent, far past any real amount.
const MAX_DIGITS: i64 = 1000;

/// The kind of suffix with which a quantity was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Notation {
    Decimal,
    Binary,
    Exponent,
}

#[derive(Clone, Debug)]
pub(crate) struct Quantity {
    pub nanos: BigInt,
    pub notation: Notation,
}

pub(crate) fn power_of_ten(exponent: i64) -> BigInt {
    BigInt::from(10).pow(u32::try_from(exponent).unwrap_or(0))
}

/// `amount / unit`, rounded away from zero.
fn divide_up(amount: &BigInt, unit: &BigInt) -> BigInt {
    BigInt::from_biguint(
        amount.sign(),
        (amount.magnitude() + unit.magnitude() - 1u8) / unit.magnitude(),
    )
}

/// The notation, the power of ten and the power of 1024 of a suffix.
fn suffix_value(suffix: &str) -> Option<(Notation, i64, usize)> {
    let decimal =
        ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|it| *it == suffix);
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|it| *it == suffix);
    match (decimal, binary) {
        (Some(place), _) => Some((Notation::Decimal, 3 * place as i64 - NANO_DIGITS, 0)),
        (_, Some(place)) => Some((Notation::Binary, 0, place + 1)),
        _ => Some((
            Notation::Exponent,
            suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into(),
            0,
        )),
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

impl Quantity {
    pub fn parse(text: &str) -> Option<Self> {
        let (whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let (notation, exponent, binary_power) = suffix_value(suffix)?;
        let digits = [whole, fraction].concat();
        // The API server takes a bare suffix for zero, but for the two largest binary ones.
        let is_missing =
            text.is_empty() || digits.is_empty() && (binary_power > 4 || exponent < -NANO_DIGITS);
        if is_missing || digits.len() as i64 > MAX_DIGITS || exponent > MAX_DIGITS {
            return None;
        }
        let mut nanos = digits.parse::<BigInt>().unwrap_or_default() << (10 * binary_power);
        nanos = match exponent + NANO_DIGITS - fraction.len() as i64 {
            shift @ 0.. => nanos * power_of_ten(shift),
            shift => divide_up(&nanos, &power_of_ten((-shift).min(2 * MAX_DIGITS))),
        };
        if notation == Notation::Binary {
            nanos = nanos.min(i64::MAX * power_of_ten(NANO_DIGITS));
        }
        Some(Self { nanos: if text.starts_with('-') { -nanos } else { nanos }, notation })
    }

    pub fn whole(units: impl Into<BigInt>) -> Self {
        Self { nanos: units.into() * power_of_ten(NANO_DIGITS), notation: Notation::Decimal }
    }

    pub fn is_negative(&self) -> bool {
        self.nanos.sign() == Sign::Minus
    }

    pub fn is_positive(&self) -> bool {
        self.nanos.sign() == Sign::Plus
    }

    /// In thousandths, rounded away from zero.
    pub fn millis(&self) -> BigInt {
        divide_up(&self.nanos, &power_of_ten(NANO_DIGITS - 3))
    }

    /// In whole units, rounded away from zero.
    pub fn units(&self) -> BigInt {
        divide_up(&self.nanos, &power_of_ten(NANO_DIGITS))
    }

    /// Whether it is whole once rounded to thousandths.
    pub fn is_whole(&self) -> bool {
        self.millis() % 1000u32 == BigInt::ZERO
    }
}

impl Field<'_> {
    /// The quantity, if it is set. It may be written as a number or a string.
    pub(crate) fn as_quantity(self) -> Option<Quantity> {
        let given = self.read("a quantity", |value| match value.kind() {
            JsonKind::Number => Some(value.raw().into()),
            _ => value.as_str(),
        })?;
        // The API server trims the text before it resolves escapes, so only spaces go.
        let quantity = Quantity::parse(given.trim_matches(' '));
        if quantity.is_none() {
            self.invalid(format_args!("{} must be {EXPECTED}", text::quoted(&given)));
        }
        quantity
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nanos(text: &str) -> BigInt {
        Quantity::parse(text).unwrap_or_else(|| panic!("{text}")).nanos
    }

    #[test]
    fn spellings_of_one_amount_are_equal() {
        for (left, right) in [
            ("1Gi", "1024Mi"),
            ("+.5", "500m"),
            ("5.", "5"),
            ("1E3", "1k"),
            ("1E", "1e18"),
            ("-0", "0"),
            ("0.1n", "1n"),
            ("-1e-2000000000", "-1n"),
            ("9Ei", "9223372036854775807"),
        ] {
            assert_eq!(nanos(left), nanos(right), "{left}");
        }
    }

    #[test]
    fn amounts_that_floats_confuse_differ() {
        assert!(nanos("9007199254740993") > nanos("9007199254740992"));
        assert!(nanos("1e40") < nanos("10000000000000000000000000000000000000001"));
    }

    #[test]
    fn other_text_is_no_quantity() {
        for text in ["", "10K", "1.2.3Gi", "1e", "1e1.5", "1 Gi", "1mi", "--1", "1e999999999", "Ei"]
        {
            assert!(Quantity::parse(text).is_none(), "{text}");
        }
    }
}
