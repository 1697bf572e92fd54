//! What a YAML scalar means.

use std::borrow::Cow;
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::Dialect;
use super::properties::Tag;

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
    /// A boolean or a number, in JSON's spelling.
    Literal(Cow<'a, str>),
    Text(Cow<'a, str>),
}

pub(super) fn resolve<'a>(
    text: &'a str,
    is_plain: bool,
    tag: Option<Tag>,
    dialect: Dialect,
) -> Result<Scalar<'a>, &'static str> {
    let typed = match tag {
        None => is_plain,
        Some(Tag::Binary) => return binary(text),
        Some(Tag::Int | Tag::Float | Tag::Bool | Tag::Null) => true,
        Some(Tag::Merge | Tag::Text | Tag::Local) => false,
    };
    if typed { infer(text, dialect) } else { Ok(Scalar::Text(text.into())) }
}

/// Whether kubectl reads this as a string even without quotes.
pub fn is_text_when_plain(text: &str) -> bool {
    matches!(infer(text, Dialect::Kubectl), Ok(Scalar::Text(_)))
}

fn infer(text: &str, dialect: Dialect) -> Result<Scalar<'_>, &'static str> {
    // Most texts are longer than any of the words below, and begin like no number.
    if text.len() > "false".len() && text.as_bytes()[0].is_ascii_alphabetic() {
        return Ok(Scalar::Text(text.into()));
    }
    let literal = match (text, dialect) {
        ("" | "~" | "null" | "Null" | "NULL", _) => return Ok(Scalar::Null),
        ("true" | "True" | "TRUE", _)
        | ("y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON", Dialect::Kubectl) => {
            Some("true".into())
        }
        ("false" | "False" | "FALSE", _)
        | ("n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF", Dialect::Kubectl) => {
            Some("false".into())
        }
        (".nan" | ".NaN" | ".NAN", _) => return Err("JSON has no NaN; put the value in quotes"),
        _ if matches!(split_sign(text).1, ".inf" | ".Inf" | ".INF") => {
            return Err("JSON has no infinity; put the value in quotes");
        }
        _ if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => None,
        (_, Dialect::Standard) => standard_number(text).map(Cow::Owned),
        (_, Dialect::Kubectl) => kubectl_number(&text.replace('_', "")).map(Cow::Owned),
    };
    Ok(literal.map_or_else(|| Scalar::Text(text.into()), Scalar::Literal))
}

fn binary(text: &str) -> Result<Scalar<'_>, &'static str> {
    let packed: String = text.split_whitespace().collect();
    let bytes = BASE64_STANDARD.decode(packed).map_err(|_| "a !!binary value must be base64")?;
    Ok(Scalar::Text(String::from_utf8_lossy(&bytes).into_owned().into()))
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

fn float(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

fn standard_number(text: &str) -> Option<String> {
    let (sign, unsigned) = split_sign(text);
    let whole = match text.split_at_checked(2) {
        Some(("0x", rest)) => digits(rest, 16),
        Some(("0o", rest)) => digits(rest, 8),
        _ => digits(unsigned, 10).map(|number| sign * number),
    };
    // `Debug` formatting keeps the `.0`, so that a float is never taken for an integer.
    whole.map(|number| number.to_string()).or_else(|| Some(format!("{:?}", float(text)?)))
}

fn kubectl_number(text: &str) -> Option<String> {
    let (sign, unsigned) = split_sign(text);
    let whole = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", rest)) => digits(rest, 16),
        Some(("0o" | "0O", rest)) => digits(rest, 8),
        Some(("0b" | "0B", rest)) => digits(rest, 2),
        _ if unsigned.starts_with('0') => digits(unsigned, 8),
        _ => digits(unsigned, 10),
    };
    if let Some(number) = whole {
        return Some((sign * number).to_string());
    }
    // kubectl writes whole floats as integers below 1e21, where Go switches to exponents.
    let number = float(text)?;
    Some(if number.abs() < 1e21 { number.to_string() } else { format!("{number:e}") })
}
