//! Conversions between types.

use std::borrow::Cow;

use super::{Function, global, invalid, overflow, takes};
use crate::Value::{
    self, Bool, Bytes, Cidr, Double, Duration, Int, Ip, String, Timestamp, Type, Uint,
};
use crate::cost::{Cost, Known};
use crate::{Error, Result};

pub(super) const FUNCTIONS: &[Function] = &[
    global("dyn", &["A -> dyn"], Cost::One, takes!(|_| [value] => value.clone())).metering_itself(),
    global("type", &["A -> type<A>"], Cost::One, takes!(|_| [value] => Type(value.type_name())))
        .metering_itself(),
    global(
        "int",
        &["Number -> int", "string -> int", "duration -> int", "timestamp -> int"],
        Cost::One,
        takes! { |_|
            [Int(number) | Duration(number)] => Int(*number),
            [Uint(number)] => Int((*number).try_into().map_err(|_| overflow())?),
            [Double(number)] => Int(within(*number, i64::MIN as f64, i64::MAX as f64)? as i64),
            [String(text)] => Int(text.parse().map_err(|_| invalid(text, "an int"))?),
            [Timestamp(time)] => Int(time.seconds()),
        },
    ),
    global(
        "uint",
        &["Number -> uint", "string -> uint"],
        Cost::One,
        takes! { |_|
            [Uint(number)] => Uint(*number),
            [Int(number)] => Uint((*number).try_into().map_err(|_| overflow())?),
            [Double(number)] => Uint(within(*number, -f64::MIN_POSITIVE, u64::MAX as f64)? as u64),
            [String(text)] => {
                let number = if text.starts_with('+') { None } else { text.parse().ok() };
                Uint(number.ok_or_else(|| invalid(text, "a uint"))?)
            },
        },
    ),
    global(
        "double",
        &["Number -> double", "string -> double"],
        Cost::One,
        takes! { |_|
            [Double(number)] => Double(*number),
            [Int(number)] => Double(*number as f64),
            [Uint(number)] => Double(*number as f64),
            [String(text)] => Double(double(text).ok_or_else(|| invalid(text, "a double"))?),
        },
    ),
    global(
        "bool",
        &["bool -> bool", "string -> bool"],
        Cost::One,
        takes! { |_|
            [Bool(truth)] => *truth,
            [String(text)] => match &**text {
                "1" | "t" | "T" | "true" | "True" | "TRUE" => true,
                "0" | "f" | "F" | "false" | "False" | "FALSE" => false,
                _ => Err(invalid(text, "a bool"))?,
            },
        },
    ),
    global(
        "bytes",
        &["bytes -> bytes", "string -> bytes"],
        Cost::If(&[Known::String], &Cost::Tenths(1)),
        takes! { |_|
            [bytes @ Bytes(_)] => bytes.clone(),
            [String(text)] => Bytes(text.as_bytes().into()),
        },
    ),
    global(
        "string",
        &["Ordered -> string", "IP -> string", "CIDR -> string"],
        Cost::If(&[Known::Bytes], &Cost::Tenths(1)),
        takes! { |_|
            [text @ String(_)] => text.clone(),
            [other] => to_text(other)?.into_owned(),
        },
    ),
];

fn within(number: f64, above: f64, below: f64) -> Result<f64> {
    if above < number && number < below { Ok(number) } else { Err(overflow()) }
}

/// Parses a double. Digits that overflow are refused instead of being read as infinity.
fn double(text: &str) -> Option<f64> {
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite() || !text.contains(|c: char| c.is_ascii_digit()))
}

/// Implements `string(value)`.
pub(crate) fn to_text<'v>(value: &'v Value<'_>) -> Result<Cow<'v, str>> {
    Ok(match value {
        String(text) => Cow::Borrowed(&**text),
        Bytes(bytes) => {
            str::from_utf8(bytes).map_err(|_| Error::new("the bytes are not UTF-8"))?.into()
        }
        Bool(truth) => truth.to_string().into(),
        Int(number) => number.to_string().into(),
        Uint(number) => number.to_string().into(),
        Double(number) => shortest(*number).into(),
        Duration(nanos) => format!(
            "{}s",
            std::time::Duration::from_nanos(nanos.unsigned_abs()).as_secs_f64()
                * nanos.signum() as f64
        )
        .into(),
        Timestamp(time) => time.to_string().into(),
        Ip(address) => address.to_string().into(),
        Cidr(cidr) => cidr.to_string().into(),
        _ => return Err(Error::Mismatch),
    })
}

/// Formats a double with the fewest digits that parse back to it. An exponent is used from 1e6 up
/// and below 1e-4.
fn shortest(number: f64) -> std::string::String {
    let scientific = format!("{number:e}");
    match scientific
        .split_once('e')
        .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
    {
        Some((_, -4..6)) => number.to_string(),
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None if number.is_nan() => "NaN".to_owned(),
        None => if number < 0.0 { "-Inf" } else { "+Inf" }.to_owned(),
    }
}
