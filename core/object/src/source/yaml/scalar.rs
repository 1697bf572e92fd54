//! What a YAML scalar means.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine as _, alphabet};

use super::dialect::{Dialect, Syntax, Values};
use super::properties::Tag;
use crate::json::write_string;

/// Go does not check the unused bits of the last character.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

/// A scalar whose quotes, escapes and line breaks are resolved, but not yet its type.
pub(super) struct Spelled<'a> {
    pub text: Cow<'a, str>,
    /// Whether it is neither in quotes nor a block of text.
    pub is_plain: bool,
    pub span: Range<usize>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Scalar<'a> {
    Null,
    Bool(bool),
    Integer(i128),
    /// It is finite.
    Float(f64),
    Text(Cow<'a, str>),
}

pub(super) fn resolve<'a>(
    text: &'a str,
    is_plain: bool,
    tag: Option<Tag>,
    dialect: Dialect,
) -> Result<Scalar<'a>, &'static str> {
    let is_wide = dialect.syntax() == Syntax::Wide;
    let tag = match tag {
        None if is_plain => return infer(text, dialect),
        None | Some(Tag::Merge | Tag::Text | Tag::Local) => return Ok(Scalar::Text(text.into())),
        Some(Tag::Timestamp) if is_wide => return Ok(Scalar::Text(text.into())),
        Some(Tag::Binary) => return binary(text, dialect.syntax()),
        Some(tag) => tag,
    };
    let scalar = infer(text, dialect)?;
    let fits = match &scalar {
        Scalar::Null => tag == Tag::Null,
        Scalar::Bool(_) => tag == Tag::Bool,
        Scalar::Integer(_) => matches!(tag, Tag::Int | Tag::Float),
        Scalar::Float(_) => tag == Tag::Float,
        Scalar::Text(text) => tag == Tag::Timestamp && starts_with_year(text),
    };
    if fits || is_wide {
        return Ok(scalar);
    }
    Err("the value is not of the type that its tag names")
}

impl Scalar<'_> {
    /// Appends the scalar as a JSON value.
    pub(super) fn write(&self, json: &mut String, values: Values) {
        // Writing to a string cannot fail.
        let _ = match (self, values) {
            (Self::Null, _) => json.write_str("null"),
            (Self::Bool(value), _) => write!(json, "{value}"),
            (Self::Integer(number), _) => write!(json, "{number}"),
            // `Debug` formatting keeps the `.0`, so that a float is never taken for an integer.
            (Self::Float(number), Values::Core) => write!(json, "{number:?}"),
            // kubectl writes whole floats as integers below 1e21, where Go switches to exponents.
            (Self::Float(number), _) if number.abs() < 1e21 => write!(json, "{number}"),
            (Self::Float(number), _) => write!(json, "{number:e}"),
            (Self::Text(text), _) => return write_string(json, text),
        };
    }
}

/// What a key means. With kubectl's values it is typed like a value, before it becomes a name.
pub(super) fn resolve_key(
    text: &str,
    is_plain: bool,
    tag: Option<Tag>,
    dialect: Dialect,
) -> Result<Scalar<'_>, &'static str> {
    if dialect.values() == Values::Core {
        let is_left_out = text.is_empty() && is_plain && tag.is_none();
        return Ok(Scalar::Text(if is_left_out { "~" } else { text }.into()));
    }
    match resolve(text, is_plain, tag, dialect) {
        Ok(scalar) if dialect.syntax() == Syntax::Wide => Ok(scalar),
        Ok(Scalar::Float(number)) => Ok(Scalar::Text(float_as_key(number).into())),
        Ok(Scalar::Integer(number)) if i64::try_from(number).is_err() => {
            Err("kubectl needs quotes around a key that is so large a number")
        }
        // Only infinity and NaN fail without a tag, and JSON has room for them in a name.
        Err(_) if tag.is_none() => Ok(Scalar::Text(text.replace('+', "").to_lowercase().into())),
        other => other,
    }
}

/// The name that kubectl makes of a key such as `1.50`. It has the digits of a 32-bit float, and
/// Go's notation for an exponent.
fn float_as_key(number: f64) -> String {
    let number = number as f32;
    let scientific = format!("{number:e}");
    let Some((digits, exponent)) = scientific.split_once('e') else {
        return if number < 0.0 { "-.inf" } else { ".inf" }.to_owned();
    };
    match exponent.parse::<i32>() {
        Ok(exponent) if !(-4..6).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        _ => number.to_string(),
    }
}

fn starts_with_year(text: &str) -> bool {
    text.split_once('-')
        .is_some_and(|(year, _)| year.len() == 4 && year.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Whether kubectl reads this as a string even without quotes.
pub fn is_text_when_plain(text: &str) -> bool {
    matches!(infer(text, Dialect::Kubectl), Ok(Scalar::Text(_)))
}

fn infer(text: &str, dialect: Dialect) -> Result<Scalar<'_>, &'static str> {
    // Most texts begin with a letter, and cannot be one of the words below.
    if let [first @ (b'a'..=b'z' | b'A'..=b'Z'), rest @ ..] = text.as_bytes() {
        let may_be_word = match first.to_ascii_lowercase() {
            b'n' => matches!(rest, [] | [b'o' | b'O'] | [b'u' | b'U', _, _]),
            b'y' | b'o' => rest.len() <= 2,
            b't' => matches!(rest, [b'r' | b'R', _, _]),
            b'f' => rest.len() == 4,
            _ => false,
        };
        if !may_be_word {
            return Ok(Scalar::Text(text.into()));
        }
    }
    let typed = match (text, dialect.values()) {
        ("" | "~" | "null" | "Null" | "NULL", _) => return Ok(Scalar::Null),
        ("true" | "True" | "TRUE", _)
        | ("y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON", Values::Kubectl) => {
            Some(Scalar::Bool(true))
        }
        ("false" | "False" | "FALSE", _)
        | ("n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF", Values::Kubectl) => {
            Some(Scalar::Bool(false))
        }
        (".nan" | ".NaN" | ".NAN", _) => return Err("JSON has no NaN; put the value in quotes"),
        _ if matches!(split_sign(text).1, ".inf" | ".Inf" | ".INF") => {
            return Err("JSON has no infinity; put the value in quotes");
        }
        _ if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => None,
        (_, Values::Core) => standard_number(text),
        (_, Values::Kubectl) => kubectl_number(text, dialect.syntax()),
    };
    Ok(typed.unwrap_or(Scalar::Text(text.into())))
}

fn binary(text: &str, syntax: Syntax) -> Result<Scalar<'_>, &'static str> {
    let bytes = BASE64.decode(match syntax {
        Syntax::Kubectl => text.replace(['\r', '\n'], ""),
        Syntax::Wide => text.split_whitespace().collect(),
    });
    let bytes = bytes.map_err(|_| "a !!binary value must be base64")?;
    if syntax == Syntax::Wide {
        return Ok(Scalar::Text(String::from_utf8_lossy(&bytes).into_owned().into()));
    }
    let mut decoded = String::new();
    for chunk in bytes.utf8_chunks() {
        decoded.push_str(chunk.valid());
        // Go replaces each invalid byte, where Rust would replace each sequence of them.
        decoded.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    Ok(Scalar::Text(decoded.into()))
}

fn split_sign(text: &str) -> (i128, &str) {
    match text.strip_prefix('-') {
        Some(rest) => (-1, rest),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    }
}

fn digits(text: &str, radix: u32) -> Option<i128> {
    if text.starts_with('+') {
        return None;
    }
    u64::from_str_radix(text, radix).ok().map(i128::from)
}

fn float(text: &str) -> Option<Scalar<'static>> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).map(Scalar::Float)
}

fn standard_number(text: &str) -> Option<Scalar<'static>> {
    let (sign, unsigned) = split_sign(text);
    let whole = match text.split_at_checked(2) {
        Some(("0x", rest)) => digits(rest, 16),
        Some(("0o", rest)) => digits(rest, 8),
        _ => digits(unsigned, 10).map(|number| sign * number),
    };
    whole.map(Scalar::Integer).or_else(|| float(text))
}

fn kubectl_number(written: &str, syntax: Syntax) -> Option<Scalar<'static>> {
    let has_quirks = syntax == Syntax::Kubectl;
    // Underscores may stand anywhere, but in a number that starts with a dot only between digits.
    let is_misplaced = |(place, _): (usize, &str)| {
        !written[..place].ends_with(|before: char| before.is_ascii_digit())
            || !written[place + 1..].starts_with(|after: char| after.is_ascii_digit())
    };
    if has_quirks && written.starts_with('.') && written.match_indices('_').any(is_misplaced) {
        return None;
    }
    let text = written.replace('_', "");
    // The sign of a binary number may also follow its prefix.
    if has_quirks
        && let Some(Ok(number)) = text.strip_prefix("0b").map(|rest| i64::from_str_radix(rest, 2))
    {
        return Some(Scalar::Integer(number.into()));
    }
    let (sign, unsigned) = split_sign(&text);
    let whole = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", rest)) => digits(rest, 16),
        Some(("0o" | "0O", rest)) => digits(rest, 8),
        Some(("0b" | "0B", rest)) => digits(rest, 2),
        _ if unsigned.starts_with('0') => digits(unsigned, 8),
        _ => digits(unsigned, 10),
    };
    // Only a number without a sign may use all 64 bits.
    let fits = |number: &i128| {
        !has_quirks || unsigned.len() == text.len() || i64::try_from(*number).is_ok()
    };
    whole.map(|number| sign * number).filter(fits).map(Scalar::Integer).or_else(|| float(&text))
}
