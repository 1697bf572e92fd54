//! The functions of the JMESPath standard, except for `sum`, which Kyverno replaces.

use super::{Answer, Call, Function, Keyed, function};
use crate::Value::{self, Bool, Number};
use crate::build::{self, NewList, NewMap};

pub(super) const FUNCTIONS: &[Function] = &[
    function("abs", 1, |call| Ok(Number(call.number(0)?.abs()))),
    function("avg", 1, average),
    function("ceil", 1, |call| Ok(Number(call.number(0)?.ceil()))),
    function("contains", 2, contains),
    function("ends_with", 2, |call| Ok(Bool(call.text(0)?.ends_with(&**call.text(1)?)))),
    function("floor", 1, |call| Ok(Number(call.number(0)?.floor()))),
    function("join", 2, join),
    function("keys", 1, |call| {
        let entries = call.map(0)?.entries(call.meter);
        build::list(entries.map(|entry| Ok(Value::String(entry?.0))), call.meter)
    }),
    function("length", 1, length),
    function("max", 1, |call| Keyed::Max.order(call.name, call.list(0)?, &Ok, call.meter)),
    function("merge", 1, merge).or_more(),
    function("min", 1, |call| Keyed::Min.order(call.name, call.list(0)?, &Ok, call.meter)),
    function("not_null", 1, |call| {
        Ok(call.arguments.iter().find(|value| !value.is_null()).cloned().unwrap_or_default())
    })
    .or_more(),
    function("reverse", 1, reverse),
    function("sort", 1, |call| Keyed::Sort.order(call.name, call.list(0)?, &Ok, call.meter)),
    function("starts_with", 2, |call| Ok(Bool(call.text(0)?.starts_with(&**call.text(1)?)))),
    function("to_array", 1, |call| match &call.arguments[0] {
        list @ Value::List(_) => Ok(list.clone()),
        other => build::list([Ok(other.clone())], call.meter),
    }),
    function("to_number", 1, to_number),
    function("to_string", 1, to_string),
    function("type", 1, |call| Ok(call.arguments[0].type_name().into())),
    function("values", 1, |call| {
        build::list(call.map(0)?.entries(call.meter).map(|entry| Ok(entry?.1)), call.meter)
    }),
];

fn average<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    let list = call.list(0)?;
    let mut sum = 0.0;
    for item in list.items(call.meter) {
        let Number(number) = item? else { return Err(call.invalid(0, "an array of numbers")) };
        sum += number;
    }
    Ok(Number(sum / list.count(call.meter)? as f64))
}

fn contains<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    match call.arguments {
        [Value::String(_), Value::String(_)] => Ok(Bool(call.text(0)?.contains(&**call.text(1)?))),
        [Value::String(_), _] => Ok(Bool(false)),
        [Value::List(list), wanted] => {
            for item in list.items(call.meter) {
                if item?.equals(wanted, call.meter)? {
                    return Ok(Bool(true));
                }
            }
            Ok(Bool(false))
        }
        _ => Err(call.mismatch(0, "an array or a string")),
    }
}

fn join<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    let separator = call.text(0)?;
    let mut joined = String::new();
    for (place, item) in call.list(1)?.items(call.meter).enumerate() {
        let Value::String(text) = item? else { return Err(call.invalid(1, "an array of strings")) };
        let separator = if place == 0 { "" } else { separator };
        let bytes = separator.len() + text.len();
        call.meter.add_effort(1 + bytes / 16)?;
        call.meter.reserve(&mut joined, bytes)?;
        joined.extend([separator, &text]);
    }
    call.string(&joined)
}

fn length<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    let length = match &call.arguments[0] {
        Value::String(_) => call.text(0)?.chars().count(),
        Value::List(list) => list.count(call.meter)?,
        Value::Map(map) => map.count(call.meter)?,
        _ => return Err(call.mismatch(0, "a string, an array or an object")),
    };
    Ok(Number(length as f64))
}

fn merge<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    let mut merged = NewMap::default();
    for place in 0..call.arguments.len() {
        for entry in call.map(place)?.entries(call.meter) {
            let (key, value) = entry?;
            merged.insert(&key, value, call.meter)?;
        }
    }
    Ok(merged.finish(call.meter)?)
}

fn reverse<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    match &call.arguments[0] {
        Value::String(text) => {
            build::reserve(text.len(), call.meter)?;
            call.meter.add_pass(text.len())?;
            call.string(&String::from_iter(text.chars().rev()))
        }
        Value::List(list) => {
            let mut reversed = NewList::default();
            for item in list.items(call.meter) {
                reversed.push(item?, call.meter)?;
            }
            reversed.reverse();
            Ok(reversed.finish(call.meter)?)
        }
        _ => Err(call.mismatch(0, "an array or a string")),
    }
}

fn to_number<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    Ok(match &call.arguments[0] {
        Number(number) => Number(*number),
        Value::String(text) => {
            call.meter.add_effort(4 + text.len() / 2)?;
            call.meter.ensure_room(2 * text.len())?;
            parse_number(text).map_or(Value::Null, Number)
        }
        _ => Value::Null,
    })
}

/// Reads a float as Go does, which allows `Inf`, `NaN`, `1_000` and `0x1p4`.
fn parse_number(text: &str) -> Option<f64> {
    let text = text.to_ascii_lowercase();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    if text == "nan" || matches!(unsigned, "inf" | "infinity") {
        return text.parse().ok();
    }
    let is_hex = unsigned.starts_with("0x");
    let is_digit = |letter: char| letter.is_digit(if is_hex { 16 } else { 10 });
    let separates_digits = |(at, _)| {
        let before = &unsigned[..at];
        (before == "0x" || before.ends_with(is_digit)) && unsigned[at + 1..].starts_with(is_digit)
    };
    if !unsigned.match_indices('_').all(separates_digits) || unsigned.starts_with(['+', '-']) {
        return None;
    }
    let plain = unsigned.replace('_', "");
    let number = if is_hex { parse_hex(&plain[2..])? } else { plain.parse().ok()? };
    number.is_finite().then_some(if text.starts_with('-') { -number } else { number })
}

fn parse_hex(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once('p')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mut number = None;
    for digit in whole.chars().chain(fraction.chars()) {
        number = Some(16.0 * number.unwrap_or(0.0) + f64::from(digit.to_digit(16)?));
    }
    let exponent = f64::from(exponent.parse::<i32>().ok()?) - 4.0 * fraction.len() as f64;
    Some(number? * exponent.exp2())
}

/// Writes what Go writes, since the text may be hashed or compared.
fn to_string<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    /// Go escapes the characters that HTML or JavaScript would take for their own.
    const SPECIAL: [char; 5] = ['<', '>', '&', '\u{2028}', '\u{2029}'];
    let mut json = String::new();
    match &call.arguments[0] {
        text @ Value::String(_) => return Ok(text.clone()),
        Number(number) if !number.is_finite() => return Err(call.invalid(0, "finite")),
        other => other.write(&mut json, call.meter)?,
    }
    call.meter.hold(json.capacity())?;
    call.meter.add_effort(json.len() / 4)?;
    let specials = json.matches(SPECIAL).count();
    if specials == 0 {
        return call.string(&json);
    }
    let bytes = json.len() + 5 * specials;
    build::reserve(bytes, call.meter)?;
    call.meter.add_effort(4 * specials + json.len() / 4)?;
    let mut escaped = String::with_capacity(bytes);
    for letter in json.chars() {
        match SPECIAL.contains(&letter) {
            true => escaped.push_str(&format!("\\u{:04x}", u32::from(letter))),
            false => escaped.push(letter),
        }
    }
    call.string(&escaped)
}
