//! Equality and order. The type of the key decides how the two sides are read.

use std::cmp::Ordering;

use doorward_jmespath::{Value, wildcard_matches};
use doorward_object::kubernetes::{Quantity, duration};
use doorward_object::work::{Exhausted, Meter};
use semver::Version;

pub(super) fn equals(
    key: &Value<'_>,
    value: &Value<'_>,
    meter: &Meter<'_>,
) -> Result<bool, Exhausted> {
    Ok(match (key, value) {
        (Value::Number(key), _) => number(value) == Some(*key),
        (Value::String(_), _) if let Some(ordering) = as_durations(key, value) => ordering.is_eq(),
        (Value::String(key), Value::String(value)) => match Quantity::parse(key) {
            Some(key) => Quantity::parse(value).is_some_and(|value| key.nanos == value.nanos),
            None => wildcard_matches(value, key, meter)?,
        },
        _ => key.equals(value, meter)?,
    })
}

pub(super) fn order(key: &Value<'_>, value: &Value<'_>) -> Option<Ordering> {
    let texts = key.as_str().zip(value.as_str());
    let as_quantities = || {
        texts.and_then(|(key, value)| {
            Some(Quantity::parse(key)?.nanos.cmp(&Quantity::parse(value)?.nanos))
        })
    };
    let as_numbers = || number(key)?.partial_cmp(&number(value)?);
    let as_versions = || {
        texts.and_then(|(key, value)| {
            Some(Version::parse(key).ok()?.cmp_precedence(&Version::parse(value).ok()?))
        })
    };
    let as_seconds = || as_durations(&Value::Number(number(key)?), value);
    as_durations(key, value)
        .or_else(as_quantities)
        .or_else(as_seconds)
        .or_else(as_numbers)
        .or_else(as_versions)
}

pub(super) fn order_of_durations(key: &Value<'_>, value: &Value<'_>) -> Option<Ordering> {
    Some(nanoseconds(key)?.cmp(&nanoseconds(value)?))
}

/// One side must be written as a duration. The other may be a number of seconds.
fn as_durations(key: &Value<'_>, value: &Value<'_>) -> Option<Ordering> {
    let texts = [key.as_str(), value.as_str()];
    if texts == [None; 2] || texts.contains(&Some("0")) {
        return None;
    }
    order_of_durations(key, value)
}

fn nanoseconds(value: &Value<'_>) -> Option<i64> {
    match value {
        Value::Number(seconds) => Some((*seconds as i64).saturating_mul(1_000_000_000)),
        _ => duration::parse(value.as_str()?),
    }
}

fn number(value: &Value<'_>) -> Option<f64> {
    if let Value::Number(number) = value { Some(*number) } else { value.as_str()?.parse().ok() }
}
