//! `matches`, `find` and `findAll`.

use std::sync::Arc;

use super::strings::limit;
use super::{Function, Pattern, global, method, takes};
use crate::Value::{self, Int};
use crate::cost::Cost;
use crate::footprint::{ALLOCATION, ITEM};
use crate::value::Text;
use crate::{Error, Meter, Result};

pub(super) const FUNCTIONS: &[Function] = &[
    method("matches", &["string, string -> bool"], Cost::Regex, matches).metering_itself(),
    // The API server has no special price for the global form of `matches`, so it costs one.
    global("matches", &["string, string -> bool"], Cost::One, matches).metering_itself(),
    method(
        "find",
        &["string, string -> string"],
        Cost::Regex,
        takes! { |meter|
            [Value::String(text), given] => {
                let found = with_pattern(given, true, meter, |pattern| pattern.find(text, 0, meter))?;
                text.part(&text[found.unwrap_or_default()])
            },
        },
    ),
    method(
        "findAll",
        &["string, string -> list<string>", "string, string, int -> list<string>"],
        Cost::Regex,
        takes! { |meter|
            [Value::String(text), given] => find_all(text, given, -1, meter)?,
            [Value::String(text), given, Int(most)] => find_all(text, given, *most, meter)?,
        },
    ),
];

pub(super) fn with_pattern<T>(
    given: &Value<'_>,
    finds: bool,
    meter: &Meter,
    search: impl FnOnce(&Arc<Pattern>) -> Result<T>,
) -> Result<T> {
    match given {
        Value::Pattern(pattern) => search(pattern),
        Value::String(source) => {
            meter.add_effort(4 + source.len() / 8)?;
            search(&Pattern::computed(source, finds, meter)?)
        }
        _ => Err(Error::Mismatch),
    }
}

fn matches<'a>(arguments: &[Value<'a>], meter: &Meter) -> Result<Value<'a>> {
    let [Value::String(text), given] = arguments else { return Err(Error::Mismatch) };
    with_pattern(given, false, meter, |pattern| pattern.is_match(text, meter)).map(Value::Bool)
}

fn find_all<'a>(
    text: &Text<'a>,
    given: &Value<'a>,
    most: i64,
    meter: &Meter,
) -> Result<Vec<Value<'a>>> {
    with_pattern(given, true, meter, |pattern| {
        let mut parts = Vec::new();
        let mut from = 0;
        let mut last_end = None;
        while parts.len() < limit(most)
            && let Some(found) = pattern.find(text, from, meter)?
        {
            // An empty match right after another match does not count.
            if !found.is_empty() || last_end != Some(found.start) {
                meter.ensure_room(found.end + parts.len() * (3 * ITEM + ALLOCATION))?;
                parts.push(text.part(&text[found.clone()]));
            }
            last_end = Some(found.end);
            from = match found.is_empty() {
                true if found.end == text.len() => break,
                true => text.ceil_char_boundary(found.end + 1),
                false => found.end,
            };
        }
        Ok(parts)
    })
}
