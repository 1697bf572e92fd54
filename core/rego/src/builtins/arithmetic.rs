//! The operators on numbers.

use super::operators::filter_set;
use super::{Builtin, Call, Outcome};
use crate::Value;

pub(super) const TABLE: &[Builtin] = &[
    Builtin::new("plus", 2, |call, args| apply(call, args, i64::checked_add, |a, b| a + b)),
    Builtin::new("minus", 2, minus),
    Builtin::new("mul", 2, |call, args| apply(call, args, i64::checked_mul, |a, b| a * b)),
    Builtin::new("div", 2, |call, args| apply(call, args, exact_quotient, |a, b| a / b)),
    Builtin::new("rem", 2, |call, args| apply(call, args, i64::checked_rem, |_, _| f64::NAN)),
];

fn minus<'a>(call: &Call<'_>, args: &[Value<'a>]) -> Outcome<'a> {
    match args[0] {
        Value::Set(_) => filter_set(call, args, false),
        _ => apply(call, args, i64::checked_sub, |a, b| a - b),
    }
}

fn exact_quotient(dividend: i64, divisor: i64) -> Option<i64> {
    (dividend.checked_rem(divisor)? == 0).then(|| dividend / divisor)
}

fn apply<'a>(
    call: &Call<'_>,
    args: &[Value<'a>],
    on_integers: fn(i64, i64) -> Option<i64>,
    on_floats: fn(f64, f64) -> f64,
) -> Outcome<'a> {
    if let [Value::Int(left), Value::Int(right)] = args
        && let Some(result) = on_integers(*left, *right)
    {
        return Ok(Some(Value::Int(result)));
    }
    let float = |number: &Value<'_>| match number {
        Value::Int(whole) => Some(*whole as f64),
        Value::Decimal(text) => text.parse().ok(),
        _ => None,
    };
    let (Some(left), Some(right)) = (float(&args[0]), float(&args[1])) else { return Ok(None) };
    let result = on_floats(left, right);
    result.is_finite().then(|| Value::new_number(&result.to_string(), call.meter)).transpose()
}
