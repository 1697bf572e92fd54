//! The one order of all values, which is also their equality.

use std::cmp::Ordering;

use doorward_object::work::Meter;

use super::{Kind, MAX_VALUE_DEPTH, Value, too_deep};
use crate::Result;

/// Whether two values are equal. `1` equals `1.0`.
#[inline]
pub(crate) fn equal(left: &Value<'_>, right: &Value<'_>, meter: &Meter<'_>) -> Result<bool> {
    if let (Some(left), Some(right)) = (left.as_str(), right.as_str())
        && left.len() != right.len()
    {
        return Ok(false);
    }
    Ok(compare(left, right, meter)?.is_eq())
}

/// Orders values by type, and then by content.
#[inline]
pub(crate) fn compare(left: &Value<'_>, right: &Value<'_>, meter: &Meter<'_>) -> Result<Ordering> {
    compare_at(left, right, 0, meter)
}

fn compare_at(
    left: &Value<'_>,
    right: &Value<'_>,
    depth: usize,
    meter: &Meter<'_>,
) -> Result<Ordering> {
    if let (Some(left), Some(right)) = (left.as_str(), right.as_str()) {
        meter.add_effort(1 + left.len().min(right.len()) / 256)?;
        return Ok(left.cmp(right));
    }
    meter.add_effort(1)?;
    match (left, right) {
        (Value::Int(left), Value::Int(right)) => Ok(left.cmp(right)),
        (Value::Bool(left), Value::Bool(right)) => Ok(left.cmp(right)),
        (Value::Null, Value::Null) => Ok(Ordering::Equal),
        _ if left.kind() != right.kind() => Ok(left.kind().cmp(&right.kind())),
        _ if left.kind() == Kind::Number => compare_numbers(left, right, meter),
        _ => {
            let mark = meter.mark();
            let order = compare_collections(left, right, depth + 1, meter);
            meter.release(mark);
            order
        }
    }
}

fn compare_collections(
    left: &Value<'_>,
    right: &Value<'_>,
    depth: usize,
    meter: &Meter<'_>,
) -> Result<Ordering> {
    if let (Value::Json(left), Value::Json(right)) = (left, right)
        && left.raw().len() == right.raw().len()
    {
        meter.add_effort(left.raw().len() / 256)?;
        if left.raw() == right.raw() {
            return Ok(Ordering::Equal);
        }
    }
    if depth > MAX_VALUE_DEPTH {
        return Err(too_deep());
    }
    if let (Some(left), Some(right)) = (left.items(meter)?, right.items(meter)?) {
        for (left, right) in left.iter().zip(right.iter()) {
            let order = compare_at(left, right, depth, meter)?;
            if order.is_ne() {
                return Ok(order);
            }
        }
        return Ok(left.len().cmp(&right.len()));
    }
    let left = left.entries(meter)?.unwrap_or_default();
    let right = right.entries(meter)?.unwrap_or_default();
    for (left, right) in left.iter().zip(right.iter()) {
        let mut order = compare_at(&left.0, &right.0, depth, meter)?;
        if order.is_eq() {
            order = compare_at(&left.1, &right.1, depth, meter)?;
        }
        if order.is_ne() {
            return Ok(order);
        }
    }
    Ok(left.len().cmp(&right.len()))
}

/// A number as `sign * 0.digits * 10^exponent`, with no zero at either end of the digits.
struct Scientific {
    sign: i8,
    exponent: i64,
    digits: String,
}

impl Scientific {
    fn of(number: &Value<'_>, meter: &Meter<'_>) -> Result<Self> {
        let spelled;
        let text = if let Value::Decimal(text) = number {
            &**text
        } else {
            spelled = number.as_int().unwrap_or_default().to_string();
            &spelled
        };
        meter.add_effort(5 + text.len() / 8)?;
        meter.ensure_room(4 * text.len())?;
        let (mantissa, power) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let beyond = if power.starts_with('-') { i64::MIN } else { i64::MAX };
        let power = power.parse().unwrap_or(beyond);
        let unsigned = mantissa.trim_start_matches('-');
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let digits = [whole, fraction].concat();
        let digits = digits.trim_start_matches('0');
        if digits.is_empty() {
            return Ok(Self { sign: 0, exponent: 0, digits: String::new() });
        }
        Ok(Self {
            sign: if mantissa.starts_with('-') { -1 } else { 1 },
            exponent: (digits.len() as i64 - fraction.len() as i64).saturating_add(power),
            digits: digits.trim_end_matches('0').to_owned(),
        })
    }
}

fn compare_numbers(left: &Value<'_>, right: &Value<'_>, meter: &Meter<'_>) -> Result<Ordering> {
    let left = Scientific::of(left, meter)?;
    let right = Scientific::of(right, meter)?;
    let size = (left.exponent, &left.digits).cmp(&(right.exponent, &right.digits));
    Ok(left.sign.cmp(&right.sign).then(if left.sign < 0 { size.reverse() } else { size }))
}

/// A stable merge sort. The standard one cannot stop when a comparison fails.
pub(crate) fn sort_by<T: Clone>(
    items: &mut [T],
    meter: &Meter<'_>,
    order: impl Fn(&T, &T) -> Result<Ordering> + Copy,
) -> Result<()> {
    if items.len() <= 6 {
        for next in 1..items.len() {
            let mut at = next;
            while at > 0 && order(&items[at - 1], &items[at])?.is_gt() {
                items.swap(at - 1, at);
                at -= 1;
            }
        }
        return Ok(());
    }
    let middle = items.len() / 2;
    sort_by(&mut items[..middle], meter, order)?;
    sort_by(&mut items[middle..], meter, order)?;
    if order(&items[middle - 1], &items[middle])?.is_le() {
        return Ok(());
    }
    meter.ensure_room(middle * size_of::<T>())?;
    let mut right = middle;
    let mut target = 0;
    for left in Vec::from(&items[..middle]) {
        while right < items.len() && order(&left, &items[right])?.is_gt() {
            items.swap(target, right);
            right += 1;
            target += 1;
        }
        items[target] = left;
        target += 1;
    }
    Ok(())
}
