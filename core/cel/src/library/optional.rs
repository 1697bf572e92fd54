//! Optionals. `or`, `orValue`, `optMap` and `optFlatMap` are lazy, so the evaluator implements
//! them.

use super::{Function, global, method, takes};
use crate::Value::{
    self, Bool, Bytes, Double, Duration, Int, List, Map, Null, Optional, String, Timestamp, Uint,
};
use crate::cost::Cost;
use crate::{Error, Meter, Result};

pub(super) const FUNCTIONS: &[Function] = &[
    global("optional.none", &["-> optional<A>"], Cost::One, takes!(|_| [] => Optional(None))),
    global(
        "optional.of",
        &["A -> optional<A>"],
        Cost::One,
        takes!(|_| [value] => Value::optional(Some(value.clone()))),
    )
    .metering_itself(),
    global(
        "optional.ofNonZeroValue",
        &["A -> optional<A>"],
        Cost::One,
        takes! { |meter|
            [value] => Value::optional((!is_zero(value, meter)?).then(|| value.clone())),
        },
    )
    .metering_itself(),
    method(
        "hasValue",
        &["optional<A> -> bool"],
        Cost::One,
        takes!(|_| [Optional(inner)] => inner.is_some()),
    ),
    method(
        "value",
        &["optional<A> -> A"],
        Cost::One,
        takes! { |_|
            [Optional(inner)] => inner.as_deref().cloned().ok_or_else(|| Error::new("the optional is empty"))?,
        },
    ),
    method(
        "first",
        &["list<A> -> optional<A>"],
        Cost::One,
        takes!(|meter| [List(list)] => Value::optional(list.get(0, meter)?)),
    ),
    method(
        "last",
        &["list<A> -> optional<A>"],
        Cost::One,
        takes! { |meter|
            [List(list)] => Value::optional(list.get(list.len(meter)?.saturating_sub(1), meter)?),
        },
    ),
    global("optional.unwrap", &["list<optional<A>> -> list<A>"], Cost::One, unwrap),
    method("unwrapOpt", &["list<optional<A>> -> list<A>"], Cost::One, unwrap),
];

fn is_zero(value: &Value<'_>, meter: &Meter) -> Result<bool> {
    Ok(match value {
        Null | Bool(false) | Int(0) | Uint(0) | Double(0.0) | Duration(0) => true,
        Timestamp(time) => time.is_zero(),
        String(text) => text.is_empty(),
        Bytes(bytes) => bytes.is_empty(),
        List(list) => list.len(meter)? == 0,
        Map(map) => map.len(meter)? == 0,
        _ => false,
    })
}

fn unwrap<'a>(arguments: &[Value<'a>], meter: &Meter) -> Result<Value<'a>> {
    let [List(list)] = arguments else { return Err(Error::Mismatch) };
    let mut values = Vec::new();
    for item in list.items(meter) {
        match item? {
            Optional(Some(inner)) => meter.work.push(&mut values, Value::clone(&inner))?,
            Optional(None) => {}
            other => return Err(other.is_not("an optional")),
        }
    }
    Ok(values.into())
}
