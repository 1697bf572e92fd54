//! cel-go's extension `math`, and Kyverno's rounding to a number of places.

use std::cmp::Ordering;

use crate::Value::{self, Double, Int, List, Uint};
use crate::compare::{as_double, order};
use crate::cost::Cost;
use crate::library::{Function, global, overflow, takes};
use crate::{Error, Meter, Result};

const ROUNDING: &[&str] = &["double -> double"];
const TEST: &[&str] = &["double -> bool"];
const BITS: &[&str] = &["int, int -> int", "uint, uint -> uint"];
const SHIFT: &[&str] = &["int, int -> int", "uint, int -> uint"];
const EXTREME: &[&str] = &["Number -> Number", "list<A> -> dyn"];

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[Function] = &[
    global("math.least", EXTREME, Cost::Traversal, |it, meter| extreme(it, meter, Ordering::Less)).variadic(),
    global("math.greatest", EXTREME, Cost::Traversal, |it, meter| extreme(it, meter, Ordering::Greater)).variadic(),
    global("math.ceil", ROUNDING, Cost::One, takes!(|_| [Double(it)] => Double(it.ceil()))),
    global("math.floor", ROUNDING, Cost::One, takes!(|_| [Double(it)] => Double(it.floor()))),
    global("math.trunc", ROUNDING, Cost::One, takes!(|_| [Double(it)] => Double(it.trunc()))),
    global("math.round", &["double -> double", "double, int -> double"], Cost::One, takes! { |_|
        [Double(it)] => Double(it.round()),
        [Double(it), Int(places)] => {
            let scale = 10_f64.powf(*places as f64);
            Double((it * scale).round() / scale)
        },
    }),
    global("math.isInf", TEST, Cost::One, takes!(|_| [Double(it)] => it.is_infinite())),
    global("math.isNaN", TEST, Cost::One, takes!(|_| [Double(it)] => it.is_nan())),
    global("math.isFinite", TEST, Cost::One, takes!(|_| [Double(it)] => it.is_finite())),
    global("math.abs", &["Number -> Number"], Cost::One, takes! { |_|
        [Int(it)] => Int(it.checked_abs().ok_or_else(overflow)?),
        [Uint(it)] => Uint(*it),
        [Double(it)] => Double(it.abs()),
    }),
    global("math.sign", &["Number -> Number"], Cost::One, takes! { |_|
        [Int(it)] => Int(it.signum()),
        [Uint(it)] => Uint(1.min(*it)),
        [Double(it)] => Double(if *it == 0.0 { 0.0 } else { it.signum() }),
    }),
    global("math.sqrt", &["Number -> double"], Cost::One, takes! { |_|
        [number] => Double(as_double(number).ok_or(Error::Mismatch)?.sqrt()),
    }),
    global("math.bitAnd", BITS, Cost::One, takes!(|_| [Int(a), Int(b)] => Int(a & b), [Uint(a), Uint(b)] => Uint(a & b))),
    global("math.bitOr", BITS, Cost::One, takes!(|_| [Int(a), Int(b)] => Int(a | b), [Uint(a), Uint(b)] => Uint(a | b))),
    global("math.bitXor", BITS, Cost::One, takes!(|_| [Int(a), Int(b)] => Int(a ^ b), [Uint(a), Uint(b)] => Uint(a ^ b))),
    global("math.bitNot", &["int -> int", "uint -> uint"], Cost::One, takes!(|_| [Int(it)] => Int(!it), [Uint(it)] => Uint(!it))),
    global("math.bitShiftLeft", SHIFT, Cost::One, |it, _| shift(it, u64::checked_shl)),
    global("math.bitShiftRight", SHIFT, Cost::One, |it, _| shift(it, u64::checked_shr)),
];

fn extreme<'a>(arguments: &[Value<'a>], meter: &Meter, wanted: Ordering) -> Result<Value<'a>> {
    let list = match arguments {
        [number @ (Int(_) | Uint(_) | Double(_))] => return Ok(number.clone()),
        [List(list)] => list,
        _ => return Err(Error::Mismatch),
    };
    let mut best = None;
    for item in list.items(meter) {
        let item = item?;
        as_double(&item).ok_or_else(|| item.is_not("a number"))?;
        if best
            .as_ref()
            .map(|best| order(&item, best, meter))
            .transpose()?
            .is_none_or(|it| it == wanted)
        {
            best = Some(item);
        }
    }
    best.ok_or_else(|| Error::new("the list is empty"))
}

/// An int is shifted as its 64 bits, so a shift to the right does not keep the sign.
fn shift<'a>(arguments: &[Value<'a>], by: fn(u64, u32) -> Option<u64>) -> Result<Value<'a>> {
    let shifted = |bits, count: i64| match u64::try_from(count) {
        Ok(count) => Ok(by(bits, count.min(64) as u32).unwrap_or(0)),
        Err(_) => Err(Error::new("a shift cannot be negative")),
    };
    match *arguments {
        [Int(number), Int(count)] => Ok(Int(shifted(number.cast_unsigned(), count)?.cast_signed())),
        [Uint(number), Int(count)] => Ok(Uint(shifted(number, count)?)),
        _ => Err(Error::Mismatch),
    }
}
