//! Equality and order.

use std::cmp::Ordering;

use super::{Error, Meter, Result, Value};

/// Values of different types are unequal, but for numbers.
pub(super) fn equal<'a>(left: &Value<'a>, right: &Value<'a>, meter: &Meter) -> Result<bool> {
    use Value::{Cidr, Format, Ip, List, Map, Null, Optional, Quantity, Semver, String, Type, Url};
    // Two JSON values may nest deeper than the stack allows.
    if let Some((left, right)) = left.json().zip(right.json()) {
        meter.strain(left.raw().len().min(right.raw().len()) / 10)?;
        return Ok(left.same_as(right));
    }
    Ok(match (left, right) {
        (String(left), String(right)) => {
            meter.charge_bytes(left.len().min(right.len()))?;
            **left == **right
        }
        (Null, Null) | (Optional(None), Optional(None)) => true,
        (Optional(Some(left)), Optional(Some(right))) => equal(left, right, meter)?,
        (List(left), List(right)) => {
            let pairs = left.items().zip(right.items().map(Some));
            left.len(meter) == right.len(meter) && all_equal(pairs, meter)?
        }
        (Map(left), Map(right)) => {
            let pairs = left.entries().map(|(key, value)| (value, right.get(&key, meter)));
            left.len(meter) == right.len(meter) && all_equal(pairs, meter)?
        }
        (Type(left), Type(right)) => left == right,
        (Quantity(left), Quantity(right)) => left.quantity.nanos == right.quantity.nanos,
        (Url(left), Url(right)) => left == right,
        (Ip(left), Ip(right)) => left == right,
        (Cidr(left), Cidr(right)) => left == right,
        (Semver(left), Semver(right)) => left.cmp_precedence(right).is_eq(),
        (Format(left), Format(right)) => left.name == right.name,
        _ => partial_order(left, right) == Some(Ordering::Equal),
    })
}

fn all_equal<'a>(
    pairs: impl Iterator<Item = (Value<'a>, Option<Value<'a>>)>,
    meter: &Meter,
) -> Result<bool> {
    for (left, right) in pairs {
        meter.strain(1)?;
        if !right.map_or(Ok(false), |right| equal(&left, &right, meter))? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The place of the first item that equals `wanted`.
pub(super) fn position<'a>(
    items: impl Iterator<Item = Value<'a>>,
    wanted: &Value<'a>,
    meter: &Meter,
) -> Result<Option<usize>> {
    for (place, item) in items.enumerate() {
        meter.strain(1)?;
        if equal(&item, wanted, meter)? {
            return Ok(Some(place));
        }
    }
    Ok(None)
}

pub(super) fn order(left: &Value<'_>, right: &Value<'_>, meter: &Meter) -> Result<Ordering> {
    if let (Value::String(left), Value::String(right)) = (left, right) {
        meter.charge_bytes(left.len().min(right.len()))?;
    }
    partial_order(left, right).ok_or_else(|| match (as_double(left), as_double(right)) {
        (Some(_), Some(_)) => Error::new("NaN is neither less nor more than a number"),
        _ => Error::Mismatch,
    })
}

fn partial_order(left: &Value<'_>, right: &Value<'_>) -> Option<Ordering> {
    use Value::{Bool, Bytes, Duration, Int, String, Timestamp, Uint};
    Some(match (left, right) {
        (Int(left), Int(right)) | (Duration(left), Duration(right)) => left.cmp(right),
        (Int(_) | Uint(_), Int(_) | Uint(_)) => left.whole_number().cmp(&right.whole_number()),
        (String(left), String(right)) => (**left).cmp(right),
        (Bool(left), Bool(right)) => left.cmp(right),
        (Bytes(left), Bytes(right)) => left.cmp(right),
        (Timestamp(left), Timestamp(right)) => left.utc.cmp(&right.utc),
        _ => as_double(left)?.partial_cmp(&as_double(right)?)?,
    })
}

pub(super) fn as_double(value: &Value<'_>) -> Option<f64> {
    match *value {
        Value::Int(number) => Some(number as f64),
        Value::Uint(number) => Some(number as f64),
        Value::Double(number) => Some(number),
        _ => None,
    }
}
