//! Lists and replaces the matches of a regex as Go does, for JMESPath and Rego.

use std::ops::Range;

use regex_automata::util::captures::Captures;

use super::Pattern;
use super::strings::append;
use crate::{Meter, Result};

/// What takes the place of each match.
#[derive(Clone, Copy)]
pub enum Replacement<'a> {
    /// This very text.
    Literal(&'a str),
    /// A text in which `$1`, `$name` and `${name}` stand for groups, and `$$` for a dollar sign.
    Template(&'a str),
}

/// Gives `visit` up to `most` matches of the regex `source` in `text`. Each is the span of the whole
/// match, followed by those of the groups if `with_groups`. A group that took no part is empty.
pub fn each_match(
    source: &str,
    text: &str,
    mut most: usize,
    with_groups: bool,
    meter: &Meter,
    mut visit: impl FnMut(&[Range<usize>]) -> Result<()>,
) -> Result<()> {
    let pattern = Pattern::computed(source, true, meter)?;
    let groups = if with_groups { pattern.group_count() } else { 0 };
    let mut find_groups = (groups > 0).then(|| pattern.group_searcher(text, meter)).transpose()?;
    let mut from = 0;
    let mut last_end = None;
    while most > 0
        && let Some(found) = pattern.find(text, from, meter)?
    {
        meter.add_effort(10 + groups)?;
        // An empty match right after another match does not count.
        if !found.is_empty() || last_end != Some(found.start) {
            let mut spans = vec![found.clone()];
            if let Some(find) = &mut find_groups {
                let captures = find(found.clone())?;
                spans.extend(captures.iter().skip(1).map(|span| span.map_or(0..0, Range::from)));
            }
            visit(&spans)?;
            most -= 1;
        }
        last_end = Some(found.end);
        from = match found.is_empty() {
            true if found.end == text.len() => break,
            true => text.ceil_char_boundary(found.end + 1),
            false => found.end,
        };
    }
    Ok(())
}

/// Replaces every match of the regex `source` in `text`.
pub fn replace_matches(
    source: &str,
    text: &str,
    replacement: Replacement<'_>,
    meter: &Meter,
) -> Result<String> {
    let (Replacement::Literal(written) | Replacement::Template(written)) = replacement;
    let names_groups = matches!(replacement, Replacement::Template(_)) && written.contains('$');
    let pattern = Pattern::computed(source, true, meter)?;
    let mut find_groups = names_groups.then(|| pattern.group_searcher(text, meter)).transpose()?;
    let mut result = String::new();
    let mut from = 0;
    let mut last_end = None;
    while let Some(found) = pattern.find(text, from, meter)? {
        meter.add_effort(10)?;
        append(&mut result, &text[last_end.unwrap_or(0)..found.start], meter)?;
        // An empty match right after another match does not count.
        if !found.is_empty() || last_end != Some(found.start) {
            match &mut find_groups {
                Some(find) => expand(&mut result, written, text, &find(found.clone())?, meter)?,
                None => append(&mut result, written, meter)?,
            }
        }
        last_end = Some(found.end);
        from = match found.is_empty() {
            true if found.end == text.len() => break,
            true => text.ceil_char_boundary(found.end + 1),
            false => found.end,
        };
    }
    append(&mut result, &text[last_end.unwrap_or(0)..], meter)?;
    Ok(result)
}

fn expand(
    result: &mut String,
    mut template: &str,
    text: &str,
    captures: &Captures,
    meter: &Meter,
) -> Result<()> {
    meter.add_effort(2 * template.len())?;
    while let Some((before, after)) = template.split_once('$') {
        append(result, before, meter)?;
        let Some((name, rest)) = group_name(after) else {
            append(result, "$", meter)?;
            template = after.strip_prefix('$').unwrap_or(after);
            continue;
        };
        let number = name.parse().ok().filter(|_| name == "0" || !name.starts_with('0'));
        let span = match number {
            Some(number) if number >= captures.group_len() => None,
            Some(number) => captures.get_group(number),
            None => captures.get_group_by_name(name),
        };
        append(result, span.and_then(|span| text.get(span.range())).unwrap_or_default(), meter)?;
        template = rest;
    }
    append(result, template, meter)
}

/// Splits the text after a `$` into the name of a group and the rest.
fn group_name(text: &str) -> Option<(&str, &str)> {
    let braced = text.strip_prefix('{');
    let inside = braced.unwrap_or(text);
    let end = inside.find(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let (name, rest) = inside.split_at(end.unwrap_or(inside.len()));
    let rest = if braced.is_some() { rest.strip_prefix('}')? } else { rest };
    (!name.is_empty()).then_some((name, rest))
}
