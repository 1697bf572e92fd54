//! Strings. Places count characters, not bytes.

use super::{Function, global, method, takes};
use crate::cel::Value::{self, Int, List, String};
use crate::cel::value::{self, Text};
use crate::cel::{Error, Meter, Result};

pub(super) const FUNCTIONS: &[Function] = &[
    method(
        "contains",
        2..=2,
        takes! { |meter|
            [String(text), String(part)] => read(text, meter)?.contains(&**part),
        },
    ),
    method(
        "startsWith",
        2..=2,
        takes! { |meter|
            [String(text), String(part)] => text.starts_with(read(part, meter)?),
        },
    ),
    method(
        "endsWith",
        2..=2,
        takes! { |meter|
            [String(text), String(part)] => text.ends_with(read(part, meter)?),
        },
    ),
    method(
        "lowerAscii",
        1..=1,
        takes!(|meter| [String(text)] => read(text, meter)?.to_ascii_lowercase()),
    ),
    method(
        "upperAscii",
        1..=1,
        takes!(|meter| [String(text)] => read(text, meter)?.to_ascii_uppercase()),
    ),
    method("trim", 1..=1, takes!(|meter| [String(text)] => text.part(read(text, meter)?.trim()))),
    method(
        "charAt",
        2..=2,
        takes! { |meter|
            [String(text), Int(place)] => {
                let rest = &text[offset(text, *place, meter)?..];
                text.part(&rest[..rest.chars().next().map_or(0, char::len_utf8)])
            },
        },
    ),
    method(
        "substring",
        2..=3,
        takes! { |meter|
            [String(text), Int(start)] => text.part(&text[offset(text, *start, meter)?..]),
            [String(text), Int(start), Int(end)] => {
                let part = text.get(offset(text, *start, meter)?..offset(text, *end, meter)?);
                text.part(part.ok_or_else(|| Error::new("the substring ends before it begins"))?)
            },
        },
    ),
    method(
        "indexOf",
        2..=3,
        takes! { |meter|
            [String(text), String(part)] => index_of(read(text, meter)?, part, 0)?,
            [String(text), String(part), Int(from)] => index_of(read(text, meter)?, part, *from)?,
        },
    ),
    method(
        "lastIndexOf",
        2..=3,
        takes! { |meter|
            [String(text), String(part)] => place(text, read(text, meter)?.rfind(&**part)),
            [String(text), String(part), Int(from)] => last_index_of(read(text, meter)?, part, *from)?,
        },
    ),
    method(
        "replace",
        3..=4,
        takes! { |meter|
            [String(text), String(old), String(new)] => replace(text, old, new, -1, meter)?,
            [String(text), String(old), String(new), Int(most)] => replace(text, old, new, *most, meter)?,
        },
    ),
    method(
        "split",
        2..=3,
        takes! { |meter|
            [String(text), String(separator)] => split(text, separator, -1, meter)?,
            [String(text), String(separator), Int(most)] => split(text, separator, *most, meter)?,
        },
    ),
    method(
        "join",
        1..=2,
        takes! { |meter|
            [List(list)] => join(list, "", meter)?,
            [List(list), String(separator)] => join(list, separator, meter)?,
        },
    ),
    global("strings.quote", 1..=1, takes!(|meter| [String(text)] => quote(read(text, meter)?))),
    global(
        "jsonpatch.escapeKey",
        1..=1,
        takes! { |meter|
            [String(key)] => read(key, meter)?.replace('~', "~0").replace('/', "~1"),
        },
    ),
];

/// Pays for one pass over the text.
pub(super) fn read<'t>(text: &'t str, meter: &Meter) -> Result<&'t str> {
    meter.charge_bytes(text.len()).map(|()| text)
}

fn out_of_range(place: i64) -> Error {
    Error::new(format_args!("the string has no index {place}"))
}

/// The byte at which a character begins, or the text's length for the place after the last.
fn byte_of(text: &str, place: i64) -> Option<usize> {
    let starts = text.char_indices().map(|(start, _)| start);
    starts.chain([text.len()]).nth(place.try_into().ok()?)
}

fn offset(text: &str, place: i64, meter: &Meter) -> Result<usize> {
    meter.strain(text.len() / 10)?;
    byte_of(text, place).ok_or_else(|| out_of_range(place))
}

fn place(text: &str, byte: Option<usize>) -> Value<'static> {
    byte.map_or(Int(-1), |byte| text[..byte].chars().count().into())
}

fn index_of(text: &str, part: &str, from: i64) -> Result<Value<'static>> {
    match byte_of(text, from) {
        _ if part.is_empty() => Ok(Int(from)),
        None if from < 0 => Err(out_of_range(from)),
        start => Ok(place(text, start.and_then(|start| Some(start + text[start..].find(part)?)))),
    }
}

fn last_index_of(text: &str, part: &str, from: i64) -> Result<Value<'static>> {
    match byte_of(text, from).filter(|&last| last < text.len()) {
        _ if part.is_empty() => Ok(Int(from)),
        None if from < 0 => Err(out_of_range(from)),
        None => Ok(Int(-1)),
        Some(last) => {
            Ok(place(text, text[..text.floor_char_boundary(last + part.len())].rfind(part)))
        }
    }
}

/// A negative limit is none.
pub(super) fn limit(most: i64) -> usize {
    most.try_into().unwrap_or(usize::MAX)
}

fn replace(
    text: &str,
    old: &str,
    new: &str,
    most: i64,
    meter: &Meter,
) -> Result<std::string::String> {
    let count = read(text, meter)?.matches(old).take(limit(most)).count();
    meter.charge_bytes(text.len() + count.saturating_mul(new.len()))?;
    Ok(text.replacen(old, new, count))
}

fn split<'a>(text: &Text<'a>, separator: &str, most: i64, meter: &Meter) -> Result<Vec<Value<'a>>> {
    // A part takes more memory than its bytes, so the parts are paid for before they are made.
    let count = read(text, meter)?.matches(separator).take(limit(most)).count();
    meter.charge(count / 2)?;
    if !separator.is_empty() {
        return Ok(text.splitn(limit(most), separator).map(|part| text.part(part)).collect());
    }
    let characters = text.char_indices().take(limit(most)).enumerate();
    let parts = characters.map(|(number, (start, character))| {
        let is_last = number + 1 == limit(most);
        text.part(&text[start..if is_last { text.len() } else { start + character.len_utf8() }])
    });
    Ok(parts.collect())
}

fn join(list: &value::List<'_>, separator: &str, meter: &Meter) -> Result<std::string::String> {
    let mut joined = std::string::String::new();
    for (place, item) in list.items().enumerate() {
        let String(text) = &item else { return Err(item.is_not("a string to join")) };
        meter.charge(1 + (text.len() + separator.len()) / 10)?;
        joined.extend([if place > 0 { separator } else { "" }, text]);
    }
    Ok(joined)
}

pub(super) fn quote(text: &str) -> std::string::String {
    let mut quoted = std::string::String::from('"');
    for character in text.chars() {
        match "\x07\x08\x0C\n\r\t\x0B\\\"".find(character) {
            Some(place) => quoted.extend(["\\", &r#"abfnrtv\""#[place..=place]]),
            None => quoted.push(character),
        }
    }
    quoted + "\""
}
