//! The `format` method of strings, as in `'%s'.format([...])`.

use std::fmt::Write;

use doorward_object::json::MAX_TREE_DEPTH;

use super::strings::{self, append};
use super::{Function, GROWTH, method, takes, to_text};
use crate::Value::{
    self, Bool, Bytes, Double, Duration, Int, List, Map, Null, Timestamp, Type, Uint,
};
use crate::cost::Cost;
use crate::footprint::ALLOCATION;
use crate::{Error, Meter, Result, value};

const MAX_PRECISION: usize = 1000;

pub(super) const FUNCTIONS: &[Function] = &[method(
    "format",
    &["string, list<dyn> -> string"],
    Cost::Tenths(1),
    takes! { |meter|
        [Value::String(template), List(arguments)] => format(template, arguments, meter)?,
    },
)];

fn format(mut template: &str, arguments: &value::List<'_>, meter: &Meter) -> Result<String> {
    let mut text = String::new();
    let mut arguments = arguments.items(meter);
    while let Some((before, rest)) = template.split_once('%') {
        text.push_str(before);
        if let Some(rest) = rest.strip_prefix('%') {
            text.push('%');
            template = rest;
            continue;
        }
        let (precision, rest) = precision(rest)?;
        let mut rest = rest.chars();
        let verb = rest.next().ok_or_else(unfinished)?;
        let argument =
            arguments.next().ok_or_else(|| Error::new("the format has too few arguments"))??;
        let mark = meter.mark();
        meter.add_effort(20 + precision + argument.flat_bytes() / 2)?;
        meter.ensure_room(3 * text.len() + GROWTH * argument.flat_bytes())?;
        let piece = clause(verb, precision, &argument, meter).map_err(|error| match error {
            Error::Mismatch => {
                Error::showing("%", verb, format_args!(" cannot format {}", argument.type_name()))
            }
            other => other,
        })?;
        append(&mut text, &piece, meter)?;
        meter.release(mark);
        template = rest.as_str();
    }
    Ok(text + template)
}

/// The verb of each clause of a template, such as `d` for `%d`.
pub(crate) fn clauses(mut template: &str) -> Result<Vec<char>> {
    let mut verbs = Vec::new();
    while let Some((_, rest)) = template.split_once('%') {
        if let Some(rest) = rest.strip_prefix('%') {
            template = rest;
            continue;
        }
        let mut rest = precision(rest)?.1.chars();
        verbs.push(rest.next().ok_or_else(unfinished)?);
        template = rest.as_str();
    }
    Ok(verbs)
}

fn unfinished() -> Error {
    Error::new("the format ends within a clause")
}

fn precision(clause: &str) -> Result<(usize, &str)> {
    let Some(rest) = clause.strip_prefix('.') else { return Ok((6, clause)) };
    let (digits, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    let precision = digits.parse().ok().filter(|&precision| precision <= MAX_PRECISION);
    Ok((precision.ok_or_else(|| Error::new("the format has a bad precision"))?, rest))
}

fn clause(verb: char, precision: usize, value: &Value<'_>, meter: &Meter) -> Result<String> {
    Ok(match (verb, value) {
        ('s', List(_) | Map(_) | Null | Type(_)) => member(value, 0, meter)?,
        ('s', Value::Ip(_) | Value::Cidr(_)) => return Err(Error::Mismatch),
        ('s', _) | ('d', Int(_) | Uint(_)) => to_text(value)?.into_owned(),
        ('b', Bool(truth)) => u8::from(*truth).to_string(),
        ('b' | 'o' | 'x', Int(_) | Uint(_)) => {
            let number = value.whole_number().unwrap_or_default();
            let sign = if number < 0 { "-" } else { "" };
            let size = number.unsigned_abs();
            match verb {
                'b' => format!("{sign}{size:b}"),
                'o' => format!("{sign}{size:o}"),
                _ => format!("{sign}{size:x}"),
            }
        }
        ('x', Value::String(text)) => hexadecimal(text.as_bytes()),
        ('x', Bytes(bytes)) => hexadecimal(bytes),
        ('X', _) => clause('x', precision, value, meter)?.to_uppercase(),
        ('f', Double(number)) => {
            unbounded(*number).map_or_else(|| grouped(&format!("{number:.precision$}")), Into::into)
        }
        // For `%e`, the API server uses the precision as a field width.
        ('e', Double(number)) => format!(
            "{:>precision$}",
            unbounded(*number).map_or_else(|| scientific(*number), Into::into)
        ),
        _ => return Err(Error::Mismatch),
    })
}

fn hexadecimal(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 0xF]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

fn unbounded(number: f64) -> Option<&'static str> {
    match number {
        f64::INFINITY => Some("∞"),
        f64::NEG_INFINITY => Some("-∞"),
        _ => number.is_nan().then_some("NaN"),
    }
}

/// Like `strings.quote`, but with every control character escaped.
fn quote(text: &str, meter: &Meter) -> Result<String> {
    meter.ensure_room(2 * GROWTH * text.len())?;
    let mut quoted = String::new();
    for character in strings::quote(text, meter)?.chars() {
        let _ = match u32::from(character) {
            code @ (0..0x20 | 0x7F) => write!(quoted, "\\x{code:02x}"),
            code @ 0x80..=0xA0 => write!(quoted, "\\u{code:04x}"),
            _ => quoted.write_char(character),
        };
    }
    Ok(quoted)
}

/// Inserts commas between the thousands.
fn grouped(number: &str) -> String {
    let mut text = String::new();
    let point = number.find('.').unwrap_or(number.len());
    for (place, character) in number.char_indices() {
        let follows_digit = text.ends_with(|c: char| c.is_ascii_digit());
        text.extend(
            (follows_digit && place < point && (point - place).is_multiple_of(3)).then_some(','),
        );
        text.push(character);
    }
    text
}

/// Formats a number for `%e`. The API server writes the exponent in superscript, and always gives
/// six decimals.
fn scientific(number: f64) -> String {
    let plain = format!("{number:.6e}");
    let (digits, power) = plain.split_once('e').unwrap_or((&plain, "0"));
    let (sign, power) = power.strip_prefix('-').map_or(("", power), |power| ("⁻", power));
    let raised = |digit: char| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit.to_digit(10)? as usize);
    let power: String = format!("{power:0>2}").chars().filter_map(raised).collect();
    format!("{digits}×10{sign}{power}")
}

/// Formats a value as it is shown inside a list or a map.
fn member(value: &Value<'_>, depth: usize, meter: &Meter) -> Result<String> {
    if depth > MAX_TREE_DEPTH {
        return Err(Error::new("the value is nested too deeply to format"));
    }
    let mark = meter.mark();
    let inner = |value: Value<'_>| member(&value, depth + 1, meter);
    let quoted = || quote(&to_text(value)?, meter);
    let text = match value {
        Null => "null".to_owned(),
        Type(name) => (*name).to_owned(),
        Double(number) if number.is_finite() => format!("{number:.6}"),
        Value::String(_) | Double(_) => quoted()?,
        Bytes(_) => format!("b{}", quoted()?),
        Timestamp(_) => format!("timestamp({})", quoted()?),
        Duration(_) => format!("duration({})", quoted()?),
        List(list) => {
            let items = list.items(meter).map(|item| inner(item?));
            format!("[{}]", items.collect::<Result<Vec<_>>>()?.join(", "))
        }
        Map(map) => {
            let entries = map.entries(meter).map(|entry| {
                let [key, value] = entry?;
                Ok([inner(key)?, inner(value)?])
            });
            let mut entries = entries.collect::<Result<Vec<_>>>()?;
            entries.sort();
            format!(
                "{{{}}}",
                Vec::from_iter(entries.iter().map(|entry| entry.join(":"))).join(", ")
            )
        }
        Bool(_) | Int(_) | Uint(_) => to_text(value)?.into_owned(),
        _ => return Err(Error::Mismatch),
    };
    // The container around this member copies the text up to three times.
    meter.release(mark);
    meter.hold(4 * text.len() + 3 * ALLOCATION)?;
    meter.add_effort(10 + text.len() / 8)?;
    Ok(text)
}
