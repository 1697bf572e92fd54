//! Resource quantities such as `500m` and `1.5Gi`, exactly as the API server reads them.

mod readable;

use std::fmt;

use num_bigint::{BigInt, Sign};

use super::Form;
use crate::field::Field;
use crate::json::JsonKind;
use crate::text;

const EXPECTED: &str = "a quantity such as 100m, 2 or 1.5Gi";

/// A string that is a quantity.
pub const QUANTITY_TEXT: Form = Form::Like(EXPECTED, |given| Quantity::parse(given).is_some());

/// The API server rounds every quantity up to a multiple of 10^-9.
const NANO_DIGITS: i64 = 9;

/// The limit on a number's digits and on its exponent. It bounds the work, and is far beyond any
/// real amount.
const MAX_DIGITS: i64 = 1000;

const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// The kind of suffix with which a quantity was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Notation {
    Decimal,
    Binary,
    Exponent,
}

/// An amount of a resource, such as `500m` or `1Gi`.
#[derive(Clone, Debug)]
pub struct Quantity {
    /// The amount, in billionths.
    pub nanos: BigInt,
    /// How the amount was written.
    pub notation: Notation,
}

pub(crate) fn power_of_ten(exponent: i64) -> BigInt {
    let exponent = u32::try_from(exponent).unwrap_or(0);
    10u64.checked_pow(exponent).map_or_else(|| BigInt::from(10).pow(exponent), BigInt::from)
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
    let decimal = DECIMAL.iter().position(|known| *known == suffix);
    let binary = BINARY.iter().position(|known| *known == suffix);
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

/// The parts of a valid quantity's text.
pub struct Spelling<'a> {
    is_negative: bool,
    whole: &'a str,
    fraction: &'a str,
    notation: Notation,
    exponent: i64,
    binary_power: usize,
}

impl<'a> Spelling<'a> {
    /// Splits a text into its parts. Returns `None` if it is no quantity.
    pub fn of(text: &'a str) -> Option<Self> {
        let (whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let (notation, exponent, binary_power) = suffix_value(suffix)?;
        let digits = (whole.len() + fraction.len()) as i64;
        // The API server reads a suffix without digits as zero, except for `Pi`, `Ei` and exponents
        // below -9.
        let is_missing =
            text.is_empty() || digits == 0 && (binary_power > 4 || exponent < -NANO_DIGITS);
        let is_negative = text.starts_with('-');
        (!is_missing && digits <= MAX_DIGITS && exponent <= MAX_DIGITS).then_some(Self {
            is_negative,
            whole,
            fraction,
            notation,
            exponent,
            binary_power,
        })
    }

    /// Computes the amount.
    pub fn quantity(&self) -> Quantity {
        let nanos = self.small_nanos().map_or_else(|| self.any_nanos(), BigInt::from);
        Quantity { nanos: if self.is_negative { -nanos } else { nanos }, notation: self.notation }
    }

    /// The amount of a usual quantity, which needs neither rounding nor a large number.
    fn small_nanos(&self) -> Option<u128> {
        let mut digits = self.whole.bytes().chain(self.fraction.bytes());
        let number = digits.try_fold(0_i64, |number, digit| {
            number.checked_mul(10)?.checked_add((digit - b'0').into())
        })?;
        let number = number.checked_mul(1 << (10 * self.binary_power))?;
        let shift = u32::try_from(self.exponent + NANO_DIGITS - self.fraction.len() as i64).ok()?;
        u128::try_from(number).ok()?.checked_mul(10_u128.checked_pow(shift)?)
    }

    fn any_nanos(&self) -> BigInt {
        let digits = [self.whole, self.fraction].concat();
        let mut nanos = digits.parse::<BigInt>().unwrap_or_default() << (10 * self.binary_power);
        nanos = match self.exponent + NANO_DIGITS - self.fraction.len() as i64 {
            shift @ 0.. => nanos * power_of_ten(shift),
            shift => divide_up(&nanos, &power_of_ten((-shift).min(2 * MAX_DIGITS))),
        };
        if self.notation == Notation::Binary {
            nanos = nanos.min(i64::MAX * power_of_ten(NANO_DIGITS));
        }
        nanos
    }

    /// Whether the API server stores the quantity as an integer, which it decides by counting
    /// digits.
    pub fn is_plainly_whole(&self) -> bool {
        let whole = self.whole.trim_start_matches('0').len().max(1);
        let fraction = self.fraction.len();
        match self.notation {
            Notation::Binary => fraction == 0 && whole + 3 * self.binary_power <= 14,
            _ => whole + fraction <= 18 && self.exponent >= fraction as i64,
        }
    }

    /// The decimal places with which Kubernetes holds the amount, at most nine. `1.50` has two, and
    /// `1k` has minus three.
    pub fn decimal_places(&self) -> i64 {
        let digits = self.whole.trim_start_matches('0').len().max(1) + self.fraction.len();
        match self.notation {
            Notation::Binary if self.is_plainly_whole() => 0,
            Notation::Decimal | Notation::Exponent if digits <= 18 => {
                NANO_DIGITS.min(self.fraction.len() as i64 - self.exponent)
            }
            _ => NANO_DIGITS,
        }
    }
}

impl Quantity {
    /// Returns `None` if the text is no quantity.
    pub fn parse(text: &str) -> Option<Self> {
        Spelling::of(text).map(|spelling| spelling.quantity())
    }

    /// A whole number of units.
    pub fn whole(units: impl Into<BigInt>) -> Self {
        Self { nanos: units.into() * power_of_ten(NANO_DIGITS), notation: Notation::Decimal }
    }

    pub(crate) fn is_negative(&self) -> bool {
        self.nanos.sign() == Sign::Minus
    }

    /// Whether the amount is above zero.
    pub fn is_positive(&self) -> bool {
        self.nanos.sign() == Sign::Plus
    }

    /// The amount in thousandths, rounded away from zero.
    pub fn millis(&self) -> BigInt {
        divide_up(&self.nanos, &power_of_ten(NANO_DIGITS - 3))
    }

    /// Rounds to thousandths, as the API server does with a list of resources.
    pub fn rounded_to_millis(self) -> Self {
        Self { nanos: self.millis() * power_of_ten(NANO_DIGITS - 3), ..self }
    }

    /// The amount in whole units, rounded away from zero.
    pub fn units(&self) -> BigInt {
        divide_up(&self.nanos, &power_of_ten(NANO_DIGITS))
    }

    /// Whether the amount is whole once it is rounded to thousandths.
    pub(crate) fn is_whole(&self) -> bool {
        self.millis() % 1000u32 == BigInt::ZERO
    }
}

/// Formats the quantity as the API server does: as a whole number with the largest suffix that
/// allows one.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reduce = |mut amount: BigInt, base: u32, most: usize| {
            let mut steps = 0;
            while steps < most && &amount % base == BigInt::ZERO {
                (amount, steps) = (amount / base, steps + 1);
            }
            (amount, steps)
        };
        if self.nanos == BigInt::ZERO {
            return f.write_str("0");
        }
        let is_exact = &self.nanos % power_of_ten(NANO_DIGITS) == BigInt::ZERO;
        if self.notation == Notation::Binary && is_exact && self.units().bits() > 10 {
            let (amount, steps) = reduce(self.units(), 1024, BINARY.len());
            return write!(f, "{amount}{}", steps.checked_sub(1).map_or("", |at| BINARY[at]));
        }
        let (amount, steps) = reduce(self.nanos.clone(), 1000, DECIMAL.len() - 1);
        match 3 * steps as i64 - NANO_DIGITS {
            power if power != 0 && self.notation == Notation::Exponent => {
                write!(f, "{amount}e{power}")
            }
            _ => write!(f, "{amount}{}", DECIMAL[steps]),
        }
    }
}

#[doc(hidden)]
impl Field<'_> {
    /// The quantity, if it is set. It may be written as a number or a string.
    pub fn as_quantity(self) -> Option<Quantity> {
        let given = self.read("a quantity", |value| match value.kind() {
            JsonKind::Number => Some(value.raw().into()),
            _ => value.as_str(),
        })?;
        // The API server trims the text before it decodes escapes. Other white space is still
        // escaped at that point, so only spaces are trimmed.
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
    fn small_and_large_numbers_give_the_same_amounts() {
        for number in ["0", "7", "1.5", ".001", "8191.999", "9223372036854775807"] {
            for suffix in DECIMAL.iter().chain(&BINARY).chain(&["e11", "e30", "e-9"]) {
                let text = format!("{number}{suffix}");
                assert_eq!(nanos(&text), Spelling::of(&text).unwrap().any_nanos(), "{text}");
            }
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
