//! Compares values of any depth, without recursion.

use doorward_object::work::{Exhausted, Meter};

use crate::Value;

/// Two lists or two maps whose contents are yet to be compared.
type Pair<'l, 'r> = (Value<'l>, Value<'r>);

impl Value<'_> {
    /// Whether two values are the same JSON. The order of a map's entries does not count.
    pub fn equals(&self, other: &Value<'_>, meter: &Meter<'_>) -> Result<bool, Exhausted> {
        if let Some((left, right)) = self.in_place().zip(other.in_place())
            && same_text(left.raw(), right.raw(), meter)?
        {
            return Ok(true);
        }
        let mut pending = Vec::new();
        let mut is_equal = may_equal(self, other, &mut pending, meter)?;
        while is_equal && let Some(pair) = pending.pop() {
            let mark = meter.mark();
            let outcome = contents_may_equal(&pair, &mut pending, meter);
            meter.release(mark);
            is_equal = outcome?;
        }
        Ok(is_equal)
    }
}

fn same_text(left: &str, right: &str, meter: &Meter<'_>) -> Result<bool, Exhausted> {
    if left.len() != right.len() {
        return Ok(false);
    }
    meter.add_effort(left.len() / 64)?;
    Ok(left == right)
}

/// Compares scalars, and leaves lists and maps in `pending`.
fn may_equal<'l, 'r>(
    left: &Value<'l>,
    right: &Value<'r>,
    pending: &mut Vec<Pair<'l, 'r>>,
    meter: &Meter<'_>,
) -> Result<bool, Exhausted> {
    meter.add_effort(1)?;
    Ok(match (left, right) {
        (Value::Null, Value::Null) => true,
        (Value::Bool(left), Value::Bool(right)) => left == right,
        (Value::Number(left), Value::Number(right)) => left == right,
        (Value::String(left), Value::String(right)) => same_text(left, right, meter)?,
        (Value::List(_), Value::List(_)) | (Value::Map(_), Value::Map(_)) => {
            meter.add_effort(3)?;
            meter.push(pending, (left.clone(), right.clone()))?;
            true
        }
        _ => false,
    })
}

fn contents_may_equal<'l, 'r>(
    pair: &Pair<'l, 'r>,
    pending: &mut Vec<Pair<'l, 'r>>,
    meter: &Meter<'_>,
) -> Result<bool, Exhausted> {
    match pair {
        (Value::List(left), Value::List(right)) if left.count(meter)? == right.count(meter)? => {
            for (left, right) in left.items(meter).zip(right.items(meter)) {
                if !may_equal(&left?, &right?, pending, meter)? {
                    return Ok(false);
                }
            }
            Ok(true)
        }
        (Value::Map(left), Value::Map(right)) => {
            let left = left.sorted(meter)?;
            let right = right.sorted(meter)?;
            for ((left_key, left), (right_key, right)) in left.iter().zip(&right) {
                if **left_key != **right_key || !may_equal(left, right, pending, meter)? {
                    return Ok(false);
                }
            }
            Ok(left.len() == right.len())
        }
        _ => Ok(false),
    }
}
