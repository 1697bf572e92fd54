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
    global("math.least", EXTREME, Cost::Traversal, |arguments, meter| extreme(arguments, meter, Ordering::Less)).variadic(),
    global("math.greatest", EXTREME, Cost::Traversal, |arguments, meter| extreme(arguments, meter, Ordering::Greater)).variadic(),
    global("math.ceil", ROUNDING, Cost::One, takes!(|_| [Double(number)] => Double(number.ceil()))),
    global("math.floor", ROUNDING, Cost::One, takes!(|_| [Double(number)] => Double(number.floor()))),
    global("math.trunc", ROUNDING, Cost::One, takes!(|_| [Double(number)] => Double(number.trunc()))),
    global("math.round", &["double -> double", "double, int -> double"], Cost::One, takes! { |_|
        [Double(number)] => Double(number.round()),
        [Double(number), Int(places)] => {
            let scale = 10_f64.powf(*places as f64);
            Double((number * scale).round() / scale)
        },
    }),
    global("math.isInf", TEST, Cost::One, takes!(|_| [Double(number)] => number.is_infinite())),
    global("math.isNaN", TEST, Cost::One, takes!(|_| [Double(number)] => number.is_nan())),
    global("math.isFinite", TEST, Cost::One, takes!(|_| [Double(number)] => number.is_finite())),
    global("math.abs", &["Number -> Number"], Cost::One, takes! { |_|
        [Int(number)] => Int(number.checked_abs().ok_or_else(overflow)?),
        [Uint(number)] => Uint(*number),
        [Double(number)] => Double(number.abs()),
    }),
    global("math.sign", &["Number -> Number"], Cost::One, takes! { |_|
        [Int(number)] => Int(number.signum()),
        [Uint(number)] => Uint(1.min(*number)),
        [Double(number)] => Double(if *number == 0.0 { 0.0 } else { number.signum() }),
    }),
    global("math.sqrt", &["Number -> double"], Cost::One, takes! { |_|
        [number] => Double(as_double(number).ok_or(Error::Mismatch)?.sqrt()),
    }),
    global("math.bitAnd", BITS, Cost::One, takes!(|_| [Int(a), Int(b)] => Int(a & b), [Uint(a), Uint(b)] => Uint(a & b))),
    global("math.bitOr", BITS, Cost::One, takes!(|_| [Int(a), Int(b)] => Int(a | b), [Uint(a), Uint(b)] => Uint(a | b))),
    global("math.bitXor", BITS, Cost::One, takes!(|_| [Int(a), Int(b)] => Int(a ^ b), [Uint(a), Uint(b)] => Uint(a ^ b))),
    global("math.bitNot", &["int -> int", "uint -> uint"], Cost::One, takes!(|_| [Int(number)] => Int(!number), [Uint(number)] => Uint(!number))),
    global("math.bitShiftLeft", SHIFT, Cost::One, |arguments, _| shift(arguments, u64::checked_shl)),
    global("math.bitShiftRight", SHIFT, Cost::One, |arguments, _| shift(arguments, u64::checked_shr)),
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
            .is_none_or(|ordering| ordering == wanted)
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
