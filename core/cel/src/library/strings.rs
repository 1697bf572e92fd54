//! String functions. Indexes count characters, not bytes.

use super::{Function, global, method, takes};
use crate::Value::{self, Int, List, String};
use crate::cost::Cost;
use crate::footprint::{ALLOCATION, ITEM};
use crate::value::{self, Text};
use crate::{Error, Meter, Result};

pub(super) const FUNCTIONS: &[Function] = &[
    method(
        "contains",
        &["string, string -> bool"],
        Cost::Product,
        takes! { |meter|
            [String(text), String(part)] => meter.add_pass(text.len()).map(|()| text.contains(&**part))?,
        },
    ).metering_itself(),
    method(
        "startsWith",
        &["string, string -> bool"],
        Cost::Tenths(1),
        takes! { |meter|
            [String(text), String(part)] => meter.add_pass(part.len()).map(|()| text.starts_with(&**part))?,
        },
    ).metering_itself(),
    method(
        "endsWith",
        &["string, string -> bool"],
        Cost::Tenths(1),
        takes! { |meter|
            [String(text), String(part)] => meter.add_pass(part.len()).map(|()| text.ends_with(&**part))?,
        },
    ).metering_itself(),
    method(
        "lowerAscii",
        &["string -> string"],
        Cost::Tenths(1),
        takes!(|_| [String(text)] => text.to_ascii_lowercase()),
    ),
    method(
        "upperAscii",
        &["string -> string"],
        Cost::Tenths(1),
        takes!(|_| [String(text)] => text.to_ascii_uppercase()),
    ),
    method("trim", &["string -> string"], Cost::Tenths(1), takes!(|_| [String(text)] => text.part(text.trim()))),
    method(
        "charAt",
        &["string, int -> string"],
        Cost::One,
        takes! { |_|
            [String(text), Int(place)] => {
                let rest = &text[offset(text, *place)?..];
                text.part(&rest[..rest.chars().next().map_or(0, char::len_utf8)])
            },
        },
    ),
    method(
        "substring",
        &["string, int -> string", "string, int, int -> string"],
        Cost::Tenths(1),
        takes! { |_|
            [String(text), Int(start)] => text.part(&text[offset(text, *start)?..]),
            [String(text), Int(start), Int(end)] => {
                let part = text.get(offset(text, *start)?..offset(text, *end)?);
                text.part(part.ok_or_else(|| Error::new("the substring ends before it begins"))?)
            },
        },
    ),
    method(
        "indexOf",
        &["string, string -> int", "string, string, int -> int"],
        Cost::Traversal,
        takes! { |_|
            [String(text), String(part)] => index_of(text, part, 0)?,
            [String(text), String(part), Int(from)] => index_of(text, part, *from)?,
        },
    ),
    method(
        "lastIndexOf",
        &["string, string -> int", "string, string, int -> int"],
        Cost::Traversal,
        takes! { |_|
            [String(text), String(part)] => place(text, text.rfind(&**part)),
            [String(text), String(part), Int(from)] => last_index_of(text, part, *from)?,
        },
    ),
    method(
        "replace",
        &["string, string, string -> string", "string, string, string, int -> string"],
        Cost::Tenths(2),
        takes! { |meter|
            [String(text), String(old), String(new)] => replace(text, old, new, -1, meter)?,
            [String(text), String(old), String(new), Int(most)] => replace(text, old, new, *most, meter)?,
        },
    ),
    method(
        "split",
        &["string, string -> list<string>", "string, string, int -> list<string>"],
        Cost::Tenths(2),
        takes! { |meter|
            [String(text), String(separator)] => split(text, separator, -1, meter)?,
            [String(text), String(separator), Int(most)] => split(text, separator, *most, meter)?,
        },
    ),
    method(
        "join",
        &["list<string> -> string", "list<string>, string -> string"],
        Cost::Result,
        takes! { |meter|
            [List(list)] => join(list, "", meter)?,
            [List(list), String(separator)] => join(list, separator, meter)?,
        },
    ),
    global("strings.quote", &["string -> string"], Cost::Tenths(1), takes!(|meter| [String(text)] => quote(text, meter)?)),
    global(
        "jsonpatch.escapeKey",
        &["string -> string"],
        Cost::Tenths(1),
        takes! { |_|
            [String(key)] => key.replace('~', "~0").replace('/', "~1"),
        },
    ),
];

fn out_of_range(place: i64) -> Error {
    Error::showing("the string has no index ", place, "")
}

/// Returns the byte offset of the character at index `place`. The index just after the last
/// character gives the text's length.
fn byte_of(text: &str, place: i64) -> Option<usize> {
    let starts = text.char_indices().map(|(start, _)| start);
    starts.chain([text.len()]).nth(place.try_into().ok()?)
}

fn offset(text: &str, place: i64) -> Result<usize> {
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

/// Converts a limit argument. A negative one means no limit.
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
    let count = text.matches(old).take(limit(most)).count();
    meter.add_effort(count)?;
    // The result doubles its capacity as it grows, and is then copied into a value.
    meter.ensure_room(
        count.saturating_mul(new.len()).saturating_add(text.len()).saturating_mul(3),
    )?;
    Ok(text.replacen(old, new, count))
}

fn split<'a>(text: &Text<'a>, separator: &str, most: i64, meter: &Meter) -> Result<Vec<Value<'a>>> {
    let count = text.matches(separator).take(limit(most)).count() + 1;
    let copies = match text {
        Text::Borrowed(_) => 0,
        Text::Shared(_) => text.len() + count * ALLOCATION,
    };
    meter.ensure_room(count * ITEM + copies)?;
    let mut parts = Vec::with_capacity(count);
    if !separator.is_empty() {
        parts.extend(text.splitn(limit(most), separator).map(|part| text.part(part)));
        return Ok(parts);
    }
    let characters = text.char_indices().take(limit(most)).enumerate();
    parts.extend(characters.map(|(number, (start, character))| {
        let is_last = number + 1 == limit(most);
        text.part(&text[start..if is_last { text.len() } else { start + character.len_utf8() }])
    }));
    Ok(parts)
}

fn join(list: &value::List<'_>, separator: &str, meter: &Meter) -> Result<std::string::String> {
    let mark = meter.mark();
    let mut joined = std::string::String::new();
    for (place, item) in list.items(meter).enumerate() {
        let item = item?;
        let String(text) = &item else { return Err(item.is_not("a string to join")) };
        append(&mut joined, if place > 0 { separator } else { "" }, meter)?;
        append(&mut joined, text, meter)?;
        meter.release(mark);
    }
    Ok(joined)
}

/// Appends `more` to a result.
pub(super) fn append(text: &mut std::string::String, more: &str, meter: &Meter) -> Result<()> {
    meter.add_effort(1)?;
    meter.add_pass(more.len())?;
    meter.work.reserve(text, more.len())?;
    text.push_str(more);
    Ok(())
}

pub(super) fn quote(text: &str, meter: &Meter) -> Result<std::string::String> {
    meter.add_effort(text.len() / 2)?;
    let mut quoted = std::string::String::from('"');
    for character in text.chars() {
        match character {
            '\x07'..='\r' => quoted.extend(['\\', b"abtnvfr"[character as usize - 7].into()]),
            '\\' | '"' => quoted.extend(['\\', character]),
            _ => quoted.push(character),
        }
    }
    Ok(quoted + "\"")
}
