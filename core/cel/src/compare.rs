//! Equality and order.

use std::cmp::Ordering;

use super::access::Part;
use super::value::List;
use super::{Error, Meter, Result, Value};

/// One unit of effort compares this many bytes.
const COMPARED_PER_UNIT: usize = 128;

/// CEL's equality. Values of different types are unequal, except that numbers compare by value.
#[inline]
pub(super) fn equal<'a>(left: &Value<'a>, right: &Value<'a>, meter: &Meter) -> Result<bool> {
    match (left, right) {
        (Value::String(left), Value::String(right)) => {
            if left.len() == right.len() {
                meter.add_effort(left.len() / COMPARED_PER_UNIT)?;
            }
            Ok(**left == **right)
        }
        (Value::Int(left), Value::Int(right)) => Ok(left == right),
        _ => {
            let mark = meter.mark();
            let is_equal = equal_throughout(left, right, meter);
            meter.release(mark);
            is_equal
        }
    }
}

/// Pairs of containers whose children are still to be compared. JSON may nest deeper than the stack
/// allows, so the comparison uses this list instead of recursion.
type Pending<'a> = Vec<[Value<'a>; 2]>;

fn equal_throughout<'a>(left: &Value<'a>, right: &Value<'a>, meter: &Meter) -> Result<bool> {
    let mut pending = Pending::new();
    let mut is_equal = equal_so_far(left, right, &mut pending, meter)?;
    while is_equal && let Some(pair) = pending.pop() {
        is_equal = equal_parts(&pair, &mut pending, meter)?;
    }
    Ok(is_equal)
}

/// Compares two values without descending into them. A pair of containers is pushed to `pending`,
/// to be compared later.
fn equal_so_far<'a>(
    left: &Value<'a>,
    right: &Value<'a>,
    pending: &mut Pending<'a>,
    meter: &Meter,
) -> Result<bool> {
    use Value::{Cidr, Format, Ip, List, Map, Null, Optional, Quantity, Semver, String, Type, Url};
    if let Some((left, right)) = left.json().zip(right.json())
        && left.raw().len() == right.raw().len()
    {
        meter.add_effort(left.raw().len() / COMPARED_PER_UNIT)?;
        if left.raw() == right.raw() {
            return Ok(true);
        }
    }
    Ok(match (left, right) {
        (String(_), String(_)) => equal(left, right, meter)?,
        (Null, Null) | (Optional(None), Optional(None)) => true,
        (Optional(Some(left)), Optional(Some(right))) => equal_so_far(left, right, pending, meter)?,
        (List(_), List(_)) | (Map(_), Map(_)) => {
            meter.add_effort(4)?;
            meter.work.push(pending, [left.clone(), right.clone()])?;
            true
        }
        (Type(left), Type(right)) => left == right,
        (Ip(left), Ip(right)) => left == right,
        (Cidr(left), Cidr(right)) => left == right,
        (Format(left), Format(right)) => left.name == right.name,
        _ => {
            meter.add_pass(left.flat_bytes().min(right.flat_bytes()))?;
            match (left, right) {
                (Quantity(left), Quantity(right)) => left.quantity.nanos == right.quantity.nanos,
                (Url(left), Url(right)) => left == right,
                (Semver(left), Semver(right)) => left.cmp_precedence(right).is_eq(),
                _ => partial_order(left, right) == Some(Ordering::Equal),
            }
        }
    })
}

fn equal_parts<'a>(
    pair: &[Value<'a>; 2],
    pending: &mut Pending<'a>,
    meter: &Meter,
) -> Result<bool> {
    let mark = meter.mark();
    let mut alike = |left: Part<'_, 'a>, right: Part<'_, 'a>| {
        let is_equal = equal_so_far(&left.value(meter)?, &right.value(meter)?, pending, meter);
        meter.release(mark);
        is_equal
    };
    match pair {
        [Value::List(List::Unordered(left)), Value::List(right)]
            if left.len() == right.len(meter)? =>
        {
            // This recurses, but only as deep as the lists of a schema are nested.
            for item in right.items(meter) {
                meter.add_effort(left.len())?;
                if position(left.iter().cloned().map(Ok), &item?, meter)?.is_none() {
                    return Ok(false);
                }
            }
        }
        [Value::List(left), Value::List(right)] if left.len(meter)? == right.len(meter)? => {
            for (left, right) in left.parts().zip(right.parts()) {
                if !alike(left, right)? {
                    return Ok(false);
                }
            }
        }
        [Value::Map(left), Value::Map(right)] if left.len(meter)? == right.len(meter)? => {
            for [key, left] in left.parts() {
                match right.get(&key.value(meter)?, meter)? {
                    Some(right) if alike(left, right)? => {}
                    _ => return Ok(false),
                }
            }
        }
        _ => return Ok(false),
    }
    Ok(true)
}

/// Returns the index of the first item that equals `wanted`.
pub(super) fn position<'a>(
    items: impl Iterator<Item = Result<Value<'a>>>,
    wanted: &Value<'a>,
    meter: &Meter,
) -> Result<Option<usize>> {
    let mark = meter.mark();
    for (place, item) in items.enumerate() {
        if equal(&item?, wanted, meter)? {
            return Ok(Some(place));
        }
        meter.release(mark);
    }
    Ok(None)
}

pub(super) fn order(left: &Value<'_>, right: &Value<'_>, meter: &Meter) -> Result<Ordering> {
    meter.add_effort(left.flat_bytes().min(right.flat_bytes()) / COMPARED_PER_UNIT)?;
    partial_order(left, right).ok_or_else(|| match (as_double(left), as_double(right)) {
        (Some(_), Some(_)) => Error::new("NaN is neither less nor more than a number"),
        _ => Error::Mismatch,
    })
}

pub(super) fn partial_order(left: &Value<'_>, right: &Value<'_>) -> Option<Ordering> {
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
