//! Quantities in messages.

use std::fmt;

use num_bigint::BigInt;

use super::{
    BINARY, DECIMAL, NANO_DIGITS, Notation, Quantity, divide_up, power_of_ten, split_digits,
};

/// A quantity as a person would write it, for messages.
struct Readable<'a>(&'a Quantity);

impl Quantity {
    /// Shows `1.1Gi` as that, where the API server's own form is `1181116006400m`.
    pub fn readable(&self) -> impl fmt::Display {
        Readable(self)
    }
}

impl fmt::Display for Readable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let canonical = self.0.to_string();
        if split_digits(canonical.trim_start_matches('-')).0.len() <= 4 {
            return f.write_str(&canonical);
        }
        let sign = if self.0.is_negative() { "-" } else { "" };
        let nanos = BigInt::from(self.0.nanos.magnitude().clone());
        let binary = InUnit::largest(&nanos, 1024, &BINARY);
        let decimal = InUnit::largest(&nanos, 1000, &DECIMAL[4..]);
        let (own, other) = match self.0.notation {
            Notation::Binary => (binary, decimal),
            Notation::Decimal | Notation::Exponent => (decimal, binary),
        };
        match (own.is_exact, other.is_exact) {
            (true, _) => write!(f, "{sign}{own}"),
            (false, true) => write!(f, "{sign}{other}"),
            (false, false) => write!(f, "about {sign}{own}"),
        }
    }
}

/// An amount in some unit, with up to three decimals.
struct InUnit {
    thousandths: BigInt,
    suffix: &'static str,
    is_exact: bool,
}

impl InUnit {
    /// Chooses the largest unit that fits into the amount. `suffixes` name the powers of `base`.
    fn largest(nanos: &BigInt, base: u32, suffixes: &[&'static str]) -> Self {
        let mut unit = power_of_ten(NANO_DIGITS);
        let mut suffix = "";
        for larger in suffixes {
            if &unit * base <= *nanos {
                unit *= base;
                suffix = larger;
            }
        }
        let scaled = nanos * 1000u32;
        let is_exact = &scaled % &unit == BigInt::ZERO;
        Self { thousandths: divide_up(&scaled, &unit), suffix, is_exact }
    }
}

impl fmt::Display for InUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = format!("{}.{:03}", &self.thousandths / 1000u32, &self.thousandths % 1000u32);
        write!(f, "{}{}", number.trim_end_matches('0').trim_end_matches('.'), self.suffix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_numbers_get_a_larger_unit() {
        for (given, shown) in [
            ("1Gi", "1Gi"),
            ("0.5", "500m"),
            ("1.5Gi", "1536Mi"),
            ("1073741824", "1Gi"),
            ("1181116006400m", "1.1Gi"),
            ("-1.1Gi", "-1.1Gi"),
            ("12345m", "12.345"),
            ("10050M", "10.05G"),
            ("1173741824", "about 1.174G"),
        ] {
            assert_eq!(Quantity::parse(given).unwrap().readable().to_string(), shown);
        }
    }
}
