//! cel-go's `regex.extract`, `regex.extractAll` and `regex.replace`.

use std::ops::Range;

use regex_automata::util::captures::Captures;

use crate::Value::{self, Int};
use crate::cost::Cost;
use crate::footprint::{ALLOCATION, ITEM};
use crate::library::regex::with_pattern;
use crate::library::strings::{append, limit};
use crate::library::{Function, Pattern, global, takes};
use crate::value::Text;
use crate::{Error, Meter, Result};

pub(super) const FUNCTIONS: &[Function] = &[
    global(
        "regex.extract",
        &["string, string -> optional<string>"],
        Cost::Regex,
        takes! { |meter|
            [Value::String(text), regex] => Value::optional(extract(text, regex, 1, meter)?.pop()),
        },
    ),
    global(
        "regex.extractAll",
        &["string, string -> list<string>"],
        Cost::Regex,
        takes!(|meter| [Value::String(text), regex] => extract(text, regex, usize::MAX, meter)?),
    ),
    global(
        "regex.replace",
        &["string, string, string -> string", "string, string, string, int -> string"],
        Cost::Regex,
        takes! { |meter|
            [Value::String(text), regex, Value::String(new)] => {
                replace(text, regex, new, usize::MAX, meter)?
            },
            [Value::String(text), regex, Value::String(new), Int(most)] => {
                replace(text, regex, new, limit(*most), meter)?
            },
        },
    ),
];

/// The groups of one match. Group 0 is the whole match.
struct Groups<'t> {
    text: &'t str,
    whole: Range<usize>,
    captures: Option<Captures>,
}

impl<'t> Groups<'t> {
    /// The text of a group, which is empty if the group has no part in the match.
    fn get(&self, group: usize) -> &'t str {
        let inner = || Some(self.captures.as_ref()?.get_group(group)?.range());
        let span = if group == 0 { Some(self.whole.clone()) } else { inner() };
        span.and_then(|span| self.text.get(span)).unwrap_or_default()
    }
}

/// Calls `visit` for each of the first `most` matches. Their groups are read only if `needs_groups`.
fn each_match(
    pattern: &Pattern,
    text: &str,
    most: usize,
    needs_groups: bool,
    meter: &Meter,
    mut visit: impl FnMut(&Range<usize>, &Groups<'_>) -> Result<()>,
) -> Result<()> {
    meter.releasing(|| {
        let reader = needs_groups.then(|| pattern.group_searcher(text, meter));
        let mut reader = reader.transpose()?;
        let mut count = 0;
        let mut from = 0;
        let mut last_end = None;
        while count < most
            && let Some(found) = pattern.find(text, from, meter)?
        {
            // An empty match right after another match does not count.
            if !found.is_empty() || last_end != Some(found.start) {
                let captures = reader.as_mut().map(|read| read(found.clone())).transpose()?;
                let groups = Groups { text, whole: found.clone(), captures };
                visit(&found, &groups)?;
                count += 1;
            }
            last_end = Some(found.end);
            from = match found.is_empty() {
                true if found.end == text.len() => break,
                true => text.ceil_char_boundary(found.end + 1),
                false => found.end,
            };
        }
        Ok(())
    })
}

/// Of each of the first `most` matches, the whole text, or else its group unless that is empty.
fn extract<'a>(
    text: &Text<'a>,
    regex: &Value<'_>,
    most: usize,
    meter: &Meter,
) -> Result<Vec<Value<'a>>> {
    with_pattern(regex, true, meter, |pattern| {
        let group = pattern.group_count();
        if group > 1 {
            let problem = " has more than one group; write the others as (?:...)";
            return Err(Error::quoting("the regex ", &pattern.source, problem));
        }
        let mut parts = Vec::new();
        each_match(pattern, text, most, group == 1, meter, |found, groups| {
            let part = groups.get(group);
            if group == 0 || !part.is_empty() {
                meter.ensure_room(found.end + parts.len() * (3 * ITEM + ALLOCATION))?;
                parts.push(text.part(part));
            }
            Ok(())
        })?;
        Ok(parts)
    })
}

fn replace(
    text: &str,
    regex: &Value<'_>,
    replacement: &str,
    most: usize,
    meter: &Meter,
) -> Result<String> {
    with_pattern(regex, true, meter, |pattern| {
        let group_count = pattern.group_count();
        let needs_groups = group_count > 0 && replacement.contains('\\');
        let mut result = String::new();
        let mut copied = 0;
        each_match(pattern, text, most, needs_groups, meter, |found, groups| {
            append(&mut result, &text[copied..found.start], meter)?;
            copied = found.end;
            expand(replacement, groups, group_count, &mut result, meter)
        })?;
        append(&mut result, &text[copied..], meter)?;
        Ok(result)
    })
}

/// Writes the replacement for one match. As in cel-go, a mistake in it shows only if there is one.
fn expand(
    replacement: &str,
    groups: &Groups<'_>,
    group_count: usize,
    result: &mut String,
    meter: &Meter,
) -> Result<()> {
    let mistake = |problem: &str| Error::quoting("the replacement ", replacement, problem);
    let mut rest = replacement;
    while let Some((plain, escaped)) = rest.split_once('\\') {
        let part = match escaped.bytes().next() {
            Some(b'\\') => "\\",
            Some(digit @ b'0'..=b'9') => {
                let group = usize::from(digit - b'0');
                if group > group_count {
                    return Err(mistake(" names a group that the regex does not have"));
                }
                groups.get(group)
            }
            _ => return Err(mistake(" has a backslash before neither a digit nor a backslash")),
        };
        append(result, plain, meter)?;
        append(result, part, meter)?;
        rest = &escaped[1..];
    }
    append(result, rest, meter)
}
