//! Arithmetic on numbers, quantities and durations.

use doorward_object::kubernetes::duration::{self, SECOND};
use doorward_object::kubernetes::quantity::{Quantity, Spelling};
use num_bigint::BigInt;

use super::{Answer, Call, Function, function, truncated, whole};
use crate::{Error, Value, build};

pub(super) const FUNCTIONS: &[Function] = &[
    function("add", 2, |call| binary(call, add)),
    function("divide", 2, |call| binary(call, divide)),
    function("modulo", 2, |call| binary(call, modulo)),
    function("multiply", 2, |call| binary(call, multiply)),
    function("round", 2, round),
    function("subtract", 2, |call| binary(call, |left, right| add(left, right.negated()))),
    function("sum", 1, sum),
];

const MISMATCH: &str = "it cannot combine these kinds of number, quantity or duration";
const BY_ZERO: &str = "it cannot divide by zero";
const NOT_WHOLE: &str = "it takes only whole amounts";

/// A quantity counts in units of ten to the minus this.
const NANO_PLACES: i64 = 9;

enum Operand {
    Number(f64),
    Amount(Amount),
    Duration(i64),
}

/// A quantity, with the decimal places to which Kyverno rounds when it divides it.
struct Amount {
    quantity: Quantity,
    places: i64,
}

type Computed = Result<Operand, &'static str>;

fn power_of_ten(exponent: i64) -> BigInt {
    BigInt::from(10).pow(exponent.try_into().unwrap_or(0))
}

impl Amount {
    fn parse(text: &str) -> Option<Self> {
        let spelling = Spelling::of(text)?;
        Some(Self { quantity: spelling.quantity(), places: spelling.decimal_places() })
    }

    /// Kyverno reads the text of the number, in which Go uses an exponent from a million up.
    fn of(number: f64) -> Result<Self, &'static str> {
        let is_plain = (1e-4..1e6).contains(&number.abs());
        let text = if is_plain { number.to_string() } else { format!("{number:e}") };
        Self::parse(&text).ok_or("the number is not finite")
    }

    /// Another amount in the same notation.
    fn with(self, nanos: BigInt) -> Operand {
        Operand::Amount(Self { quantity: Quantity { nanos, ..self.quantity }, ..self })
    }

    /// Multiplies the digits by a power of ten as Kubernetes does, to get the same rounding errors.
    fn approximate(&self) -> f64 {
        let float = |text: String| text.parse().unwrap_or(f64::NAN);
        let digits = &self.quantity.nanos / power_of_ten(NANO_PLACES - self.places);
        float(digits.to_string()) * float(format!("1e{}", -self.places))
    }
}

impl Operand {
    /// A text that is both, such as `5m`, is a quantity.
    fn read(value: &Value<'_>, call: &Call<'_, '_>) -> Result<Self, Error> {
        let operand = match value {
            Value::Number(number) => return Ok(Self::Number(*number)),
            Value::String(text) => {
                call.meter.add_effort(30 + 2 * text.len())?;
                call.meter.ensure_room(text.len())?;
                let amount = Amount::parse(text).map(Self::Amount);
                amount.or_else(|| duration::parse(text).map(Self::Duration))
            }
            _ => None,
        };
        if let Some(Self::Amount(amount)) = &operand {
            let digits = amount.quantity.nanos.bits() as usize / 3;
            call.meter.add_effort(2 * (digits + amount.places.unsigned_abs() as usize))?;
        }
        operand.ok_or_else(|| call.fails("it takes numbers, quantities and durations"))
    }

    fn negated(self) -> Self {
        match self {
            Self::Number(number) => Self::Number(-number),
            Self::Duration(nanos) => Self::Duration(nanos.wrapping_neg()),
            Self::Amount(amount) => {
                let nanos = -&amount.quantity.nanos;
                amount.with(nanos)
            }
        }
    }

    fn into_value<'a>(self, call: &Call<'_, 'a>) -> Answer<'a> {
        let (text, effort) = match self {
            Self::Number(number) => return Ok(Value::Number(number)),
            Self::Amount(amount) => (amount.quantity.to_string(), 60),
            Self::Duration(nanos) => (duration::format(nanos), 20),
        };
        call.meter.add_effort(effort + 2 * text.len())?;
        call.string(&text)
    }
}

fn compute<'a>(
    call: &Call<'_, 'a>,
    left: &Value<'_>,
    right: &Value<'_>,
    operation: fn(Operand, Operand) -> Computed,
) -> Answer<'a> {
    let result = operation(Operand::read(left, call)?, Operand::read(right, call)?);
    result.map_err(|problem| call.fails(problem))?.into_value(call)
}

fn binary<'a>(call: &Call<'_, 'a>, operation: fn(Operand, Operand) -> Computed) -> Answer<'a> {
    compute(call, &call.arguments[0], &call.arguments[1], operation)
}

/// Each subtotal is written and read again, which decides its notation.
fn sum<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    let mut items = call.list(0)?.items(call.meter);
    let mark = call.meter.mark();
    let mut total = items.next().ok_or_else(|| call.invalid(0, "an array with an item"))??;
    for item in items {
        total = compute(call, &total, &item?, add)?;
        build::release_all_but(&total, mark, call.meter);
    }
    Ok(total)
}

fn round<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    let number = call.number(0)?;
    let places = whole(call.number(1)?).filter(|places| *places >= 0);
    let places = places.ok_or_else(|| call.invalid(1, "a whole number that is not negative"))?;
    let shift = 10_f64.powi(places.min(400) as i32);
    Ok(Value::Number((number * shift).round() / shift))
}

fn seconds(nanos: i64) -> f64 {
    (nanos / SECOND) as f64 + (nanos % SECOND) as f64 / SECOND as f64
}

fn from_seconds(seconds: f64) -> Operand {
    Operand::Duration(truncated(seconds * SECOND as f64))
}

fn add(left: Operand, right: Operand) -> Computed {
    Ok(match (left, right) {
        (Operand::Number(left), Operand::Number(right)) => Operand::Number(left + right),
        (Operand::Duration(left), Operand::Duration(right)) => {
            Operand::Duration(left.wrapping_add(right))
        }
        // Zero takes the notation of the other amount.
        (Operand::Amount(left), Operand::Amount(right)) if left.quantity.nanos == BigInt::ZERO => {
            Operand::Amount(right)
        }
        (Operand::Amount(left), Operand::Amount(right)) => {
            let nanos = &left.quantity.nanos + right.quantity.nanos;
            left.with(nanos)
        }
        _ => return Err(MISMATCH),
    })
}

fn multiply(left: Operand, right: Operand) -> Computed {
    Ok(match (left, right) {
        (Operand::Number(left), Operand::Number(right)) => Operand::Number(left * right),
        (Operand::Duration(nanos), Operand::Number(factor))
        | (Operand::Number(factor), Operand::Duration(nanos)) => {
            from_seconds(seconds(nanos) * factor)
        }
        (Operand::Amount(amount), Operand::Number(factor))
        | (Operand::Number(factor), Operand::Amount(amount)) => {
            let product = &amount.quantity.nanos * Amount::of(factor)?.quantity.nanos;
            // What is below a billionth is rounded away from zero, as in any quantity.
            let unit = power_of_ten(NANO_PLACES);
            let magnitude = (product.magnitude() + unit.magnitude() - 1_u8) / unit.magnitude();
            amount.with(BigInt::from_biguint(product.sign(), magnitude))
        }
        _ => return Err(MISMATCH),
    })
}

fn divide(left: Operand, right: Operand) -> Computed {
    let ratio = |left: f64, right: f64| if right == 0.0 { Err(BY_ZERO) } else { Ok(left / right) };
    Ok(match (left, right) {
        (Operand::Number(left), Operand::Number(right)) => Operand::Number(ratio(left, right)?),
        (Operand::Duration(left), Operand::Duration(right)) => {
            Operand::Number(ratio(seconds(left), seconds(right))?)
        }
        (Operand::Duration(nanos), Operand::Number(divisor)) => {
            from_seconds(ratio(seconds(nanos), divisor)?)
        }
        (Operand::Amount(left), Operand::Amount(right)) => {
            Operand::Number(ratio(left.approximate(), right.approximate())?)
        }
        (Operand::Amount(amount), Operand::Number(divisor)) => {
            let divisor = Amount::of(divisor)?;
            let unit = power_of_ten(NANO_PLACES - amount.places.max(divisor.places));
            let dividend = &amount.quantity.nanos * power_of_ten(NANO_PLACES);
            let units = dividend.checked_div(&(divisor.quantity.nanos * &unit)).ok_or(BY_ZERO)?;
            amount.with(units * unit)
        }
        _ => return Err(MISMATCH),
    })
}

fn modulo(left: Operand, right: Operand) -> Computed {
    let rest =
        |left: i64, right: i64| (right != 0).then(|| left.wrapping_rem(right)).ok_or(BY_ZERO);
    let whole_rest =
        |left: f64, right: f64| rest(whole(left).ok_or(NOT_WHOLE)?, whole(right).ok_or(NOT_WHOLE)?);
    Ok(match (left, right) {
        (Operand::Number(left), Operand::Number(right)) => {
            Operand::Number(whole_rest(left, right)? as f64)
        }
        (Operand::Duration(left), Operand::Duration(right)) => {
            Operand::Duration(rest(left, right)?)
        }
        (Operand::Amount(left), Operand::Amount(right)) => {
            let units = whole_rest(left.approximate(), right.approximate())?;
            left.with(Quantity::whole(units).nanos)
        }
        _ => return Err(MISMATCH),
    })
}
