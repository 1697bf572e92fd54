//! Writes values as Rego's source text, which is how `sprintf` shows a collection.

use super::args::{Args, Output, Step};
use crate::value::{Kind, too_deep};
use crate::{MAX_VALUE_DEPTH, Value};

/// The depth of a collection's contents, unless that is too deep.
pub(super) fn deeper(depth: usize) -> Step<usize> {
    if depth < MAX_VALUE_DEPTH { Ok(depth + 1) } else { Err(too_deep().into()) }
}

pub(super) fn write_term<'a>(
    args: &Args<'_, 'a>,
    output: &mut Output<'_>,
    value: &Value<'a>,
    depth: usize,
) -> Step<()> {
    match value.kind() {
        Kind::Array | Kind::Set => {
            let items = args.items_of(value)?;
            let (open, close) = match value {
                Value::Set(_) if items.is_empty() => ("set(", ")"),
                Value::Set(_) => ("{", "}"),
                _ => ("[", "]"),
            };
            output.push(open)?;
            for (index, item) in items.iter().enumerate() {
                output.push(if index > 0 { ", " } else { "" })?;
                write_term(args, output, item, deeper(depth)?)?;
            }
            output.push(close)
        }
        Kind::Object => {
            output.push("{")?;
            for (index, (key, member)) in args.entries_of(value)?.iter().enumerate() {
                output.push(if index > 0 { ", " } else { "" })?;
                write_term(args, output, key, deeper(depth)?)?;
                output.push(": ")?;
                write_term(args, output, member, deeper(depth)?)?;
            }
            output.push("}")
        }
        _ => match value {
            Value::Null => output.push("null"),
            Value::Bool(truth) => write!(output, "{truth}"),
            Value::Int(number) => write!(output, "{number}"),
            Value::Decimal(text) => output.push(text),
            _ => write_quoted(output, value.as_str().unwrap_or_default(), '"', false),
        },
    }
}

/// Writes a literal of Go.
pub(super) fn write_quoted(
    output: &mut Output<'_>,
    text: &str,
    quote: char,
    is_ascii_only: bool,
) -> Step<()> {
    output.push_char(quote)?;
    for character in text.chars() {
        let code = u32::from(character);
        match character {
            _ if character == quote || character == '\\' => write!(output, "\\{character}"),
            ' '..='~' => output.push_char(character),
            '\x07'..='\r' => write!(output, "\\{}", char::from(b"abtnvfr"[code as usize - 7])),
            ..='\x7f' => write!(output, "\\x{code:02x}"),
            _ if !is_ascii_only && is_printable(character) => write!(output, "{character}"),
            ..='\u{ffff}' => write!(output, "\\u{code:04x}"),
            _ => write!(output, "\\U{code:08x}"),
        }?;
    }
    output.push_char(quote)
}

/// Rust escapes the same characters as Go, apart from a combining mark at the start of a text.
pub(super) fn is_printable(character: char) -> bool {
    match character {
        ..='\x7f' => !character.is_control(),
        _ => String::from_iter(['a', character]).escape_debug().nth(1) == Some(character),
    }
}
