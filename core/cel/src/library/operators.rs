//! Arithmetic, comparison, `in` and `size`.

use super::{Function, global, method, overflow, takes};
use crate::Value::{self, Bool, Bytes, Double, Duration, Int, List, Map, String, Timestamp, Uint};
use crate::compare::{equal, order, position};
use crate::cost::{Cost, Known, characters};
use crate::footprint::ITEM;
use crate::{Error, Meter, Result, value};

const TEXT: &[Known] = &[Known::String, Known::Bytes];

const ORDERS: &[&str] = &[
    "Ordered, Ordered -> bool",
    "int, Number -> bool",
    "uint, Number -> bool",
    "double, Number -> bool",
];
const SUMS: &[&str] = &[
    "Number, Number -> Number",
    "string, string -> string",
    "bytes, bytes -> bytes",
    "list<A>, list<A> -> list<A>",
    "duration, duration -> duration",
    "duration, timestamp -> timestamp",
    "timestamp, duration -> timestamp",
];
const DIFFERENCES: &[&str] = &[
    "Number, Number -> Number",
    "duration, duration -> duration",
    "timestamp, duration -> timestamp",
    "timestamp, timestamp -> duration",
];
const SIZES: &[&str] = &["bytes -> int", "list<A> -> int", "map<A, B> -> int", "string -> int"];

pub(super) const FUNCTIONS: &[Function] = &[
    global(
        "_==_",
        &["A, A -> bool"],
        Cost::Smaller,
        takes!(|meter| [left, right] => equal(left, right, meter)?),
    )
    .metering_itself(),
    global(
        "_!=_",
        &["A, A -> bool"],
        Cost::Smaller,
        takes!(|meter| [left, right] => !equal(left, right, meter)?),
    )
    .metering_itself(),
    global(
        "_<_",
        ORDERS,
        Cost::If(TEXT, &Cost::Smaller),
        takes!(|meter| [left, right] => order(left, right, meter)?.is_lt()),
    )
    .metering_itself(),
    global(
        "_<=_",
        ORDERS,
        Cost::If(TEXT, &Cost::Smaller),
        takes!(|meter| [left, right] => order(left, right, meter)?.is_le()),
    )
    .metering_itself(),
    global(
        "_>_",
        ORDERS,
        Cost::If(TEXT, &Cost::Smaller),
        takes!(|meter| [left, right] => order(left, right, meter)?.is_gt()),
    )
    .metering_itself(),
    global(
        "_>=_",
        ORDERS,
        Cost::If(TEXT, &Cost::Smaller),
        takes!(|meter| [left, right] => order(left, right, meter)?.is_ge()),
    )
    .metering_itself(),
    global("!_", &["bool -> bool"], Cost::One, takes!(|_| [Bool(truth)] => !truth)),
    global("_+_", SUMS, Cost::If(TEXT, &Cost::Sum), add).metering_itself(),
    global("_-_", DIFFERENCES, Cost::One, subtract),
    global(
        "_*_",
        &["Number, Number -> Number"],
        Cost::One,
        takes! { |_|
            [Int(left), Int(right)] => Int(left.checked_mul(*right).ok_or_else(overflow)?),
            [Uint(left), Uint(right)] => Uint(left.checked_mul(*right).ok_or_else(overflow)?),
            [Double(left), Double(right)] => Double(left * right),
        },
    ),
    global(
        "_/_",
        &["Number, Number -> Number"],
        Cost::One,
        takes! { |_|
            [Int(left), Int(right)] => Int(left.checked_div(*right).ok_or_else(|| undivided(*right == 0))?),
            [Uint(left), Uint(right)] => Uint(left.checked_div(*right).ok_or_else(|| undivided(true))?),
            [Double(left), Double(right)] => Double(left / right),
        },
    ),
    global(
        "_%_",
        &["int, int -> int", "uint, uint -> uint"],
        Cost::One,
        takes! { |_|
            [Int(left), Int(right)] => Int(left.checked_rem(*right).ok_or_else(|| undivided(*right == 0))?),
            [Uint(left), Uint(right)] => Uint(left.checked_rem(*right).ok_or_else(|| undivided(true))?),
        },
    ),
    global(
        "-_",
        &["double -> double", "int -> int"],
        Cost::One,
        takes! { |_|
            [Int(number)] => Int(number.checked_neg().ok_or_else(overflow)?),
            [Double(number)] => Double(-number),
        },
    ),
    global(
        "@in",
        &["A, list<A> -> bool", "A, map<A, B> -> bool"],
        Cost::Membership,
        takes! { |meter|
            [item, List(list)] => position(list.items(meter), item, meter)?.is_some(),
            [key, Map(map)] => map.get(key, meter)?.is_some(),
        },
    )
    .metering_itself(),
    global("size", SIZES, Cost::One, size).metering_itself(),
    method("size", SIZES, Cost::One, size).metering_itself(),
];

pub(super) fn add<'a>(arguments: &[Value<'a>], meter: &Meter) -> Result<Value<'a>> {
    Ok(match arguments {
        [Int(left), Int(right)] => Int(left.checked_add(*right).ok_or_else(overflow)?),
        [Uint(left), Uint(right)] => Uint(left.checked_add(*right).ok_or_else(overflow)?),
        [Double(left), Double(right)] => Double(left + right),
        [Duration(left), Duration(right)] => {
            Duration(left.checked_add(*right).ok_or_else(overflow)?)
        }
        [Timestamp(time), Duration(span)] | [Duration(span), Timestamp(time)] => {
            Timestamp(time.plus((*span).into())?)
        }
        [String(left), String(right)] => {
            meter.ensure_room(2 * (left.len() + right.len()))?;
            [&**left, right].concat().into()
        }
        [Bytes(left), Bytes(right)] => {
            meter.ensure_room(2 * (left.len() + right.len()))?;
            Bytes([&**left, right].concat().into())
        }
        [List(value::List::Unordered(left)), List(right)] => {
            meter.ensure_room(2 * (left.len() + right.len(meter)?) * ITEM)?;
            let mut union = Vec::clone(left);
            for item in right.items(meter) {
                let item = item?;
                meter.add_effort(union.len())?;
                if position(union.iter().cloned().map(Ok), &item, meter)?.is_none() {
                    union.push(item);
                }
            }
            List(value::List::Unordered(union.into()))
        }
        [List(left), List(right)] => {
            let length = left.len(meter)? + right.len(meter)?;
            meter.ensure_room(length * ITEM)?;
            let mut items = Vec::with_capacity(length);
            for item in left.items(meter).chain(right.items(meter)) {
                items.push(item?);
            }
            items.into()
        }
        _ => return Err(Error::Mismatch),
    })
}

fn subtract<'a>(arguments: &[Value<'a>], _: &Meter) -> Result<Value<'a>> {
    Ok(match arguments {
        [Int(left), Int(right)] => Int(left.checked_sub(*right).ok_or_else(overflow)?),
        [Uint(left), Uint(right)] => Uint(left.checked_sub(*right).ok_or_else(overflow)?),
        [Double(left), Double(right)] => Double(left - right),
        [Duration(left), Duration(right)] => {
            Duration(left.checked_sub(*right).ok_or_else(overflow)?)
        }
        [Timestamp(time), Duration(span)] => Timestamp(time.plus(-i128::from(*span))?),
        [Timestamp(left), Timestamp(right)] => {
            let nanos = left.utc.duration_since(right.utc).as_nanos();
            Duration(nanos.try_into().map_err(|_| overflow())?)
        }
        _ => return Err(Error::Mismatch),
    })
}

fn undivided(by_zero: bool) -> Error {
    if by_zero { Error::new("division by zero") } else { overflow() }
}

fn size<'a>(arguments: &[Value<'a>], meter: &Meter) -> Result<Value<'a>> {
    Ok(Value::from(match arguments {
        [String(text)] => characters(text, meter)?,
        [Bytes(bytes)] => bytes.len(),
        [List(list)] => list.len(meter)?,
        [Map(map)] => map.len(meter)?,
        _ => return Err(Error::Mismatch),
    }))
}
