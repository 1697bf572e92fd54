//! Resource quantities.

use std::cmp::Ordering;
use std::sync::Arc;

use doorward_object::kubernetes::Quantity;
use doorward_object::kubernetes::quantity::Spelling;

use super::{Function, global, invalid, method, takes};
use crate::Error;
use crate::Value::{self, Double, Int, Quantity as Q, String};
use crate::cost::Cost;

pub(super) const FUNCTIONS: &[Function] = &[
    global(
        "isQuantity",
        &["string -> bool"],
        Cost::Tenths(1),
        takes!(|_| [String(text)] => Spelling::of(text).is_some()),
    ),
    global(
        "quantity",
        &["string -> Quantity"],
        Cost::Tenths(1),
        takes! { |meter|
            [String(text)] => {
                // A large exponent can turn a short text into a number of a thousand digits.
                meter.add_effort(if text.contains(['e', 'E']) { 200 } else { 20 })?;
                Amount::parse(text).ok_or_else(|| invalid(text, "a quantity"))?
            },
        },
    ),
    global(
        "sign",
        &["Quantity -> int"],
        Cost::One,
        takes!(|_| [Q(amount)] => Int(amount.compare(&Amount::whole(0)) as i64)),
    ),
    method(
        "isInteger",
        &["Quantity -> bool"],
        Cost::One,
        takes!(|_| [Q(amount)] => amount.integer().is_some()),
    ),
    method(
        "asInteger",
        &["Quantity -> int"],
        Cost::One,
        takes! { |_|
            [Q(amount)] => Int(amount.integer().ok_or_else(|| Error::new("the quantity is no integer"))?),
        },
    ),
    method(
        "asApproximateFloat",
        &["Quantity -> double"],
        Cost::One,
        takes! { |_|
            [Q(amount)] => Double(format!("{}e-9", amount.quantity.nanos).parse().unwrap_or(f64::NAN)),
        },
    ),
    method(
        "add",
        &["Quantity, Quantity -> Quantity", "Quantity, int -> Quantity"],
        Cost::One,
        takes! { |_|
            [Q(left), Q(right)] => left.plus(right, 1),
            [Q(left), Int(right)] => left.plus(&Amount::whole(*right), 1),
        },
    ),
    method(
        "sub",
        &["Quantity, Quantity -> Quantity", "Quantity, int -> Quantity"],
        Cost::One,
        takes! { |_|
            [Q(left), Q(right)] => left.plus(right, -1),
            [Q(left), Int(right)] => left.plus(&Amount::whole(*right), -1),
        },
    ),
    method(
        "isLessThan",
        &["Quantity, Quantity -> bool"],
        Cost::One,
        takes!(|_| [Q(left), Q(right)] => left.compare(right).is_lt()),
    ),
    method(
        "isGreaterThan",
        &["Quantity, Quantity -> bool"],
        Cost::One,
        takes!(|_| [Q(left), Q(right)] => left.compare(right).is_gt()),
    ),
    method(
        "compareTo",
        &["Quantity, Quantity -> int"],
        Cost::One,
        takes!(|_| [Q(left), Q(right)] => Int(left.compare(right) as i64)),
    ),
];

#[derive(Debug)]
pub struct Amount {
    pub quantity: Quantity,
    /// Whether the quantity was written as an integer. The API server goes by the spelling, so it
    /// does not count `1000m` or `1.5Gi` as integers.
    has_whole_spelling: bool,
}

impl Amount {
    fn parse(text: &str) -> Option<Self> {
        let spelling = Spelling::of(text)?;
        Some(Self {
            quantity: spelling.quantity(),
            has_whole_spelling: spelling.is_plainly_whole(),
        })
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>() + self.quantity.nanos.bits() as usize / 8
    }

    fn whole(units: i64) -> Self {
        Self { quantity: Quantity::whole(units), has_whole_spelling: true }
    }

    fn integer(&self) -> Option<i64> {
        self.has_whole_spelling.then(|| self.quantity.units().try_into().ok())?
    }

    fn compare(&self, other: &Self) -> Ordering {
        self.quantity.nanos.cmp(&other.quantity.nanos)
    }

    fn plus(&self, other: &Self, sign: i8) -> Self {
        let is_zero = |quantity: &Self| quantity.compare(&Self::whole(0)).is_eq();
        let has_whole_spelling = if is_zero(other) {
            self.has_whole_spelling
        } else {
            other.has_whole_spelling && (self.has_whole_spelling || is_zero(self))
        };
        let nanos = &self.quantity.nanos + &other.quantity.nanos * sign;
        Self { quantity: Quantity { nanos, notation: self.quantity.notation }, has_whole_spelling }
    }
}

impl From<Amount> for Value<'_> {
    fn from(amount: Amount) -> Self {
        Q(Arc::new(amount))
    }
}
