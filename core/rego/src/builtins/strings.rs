//! The functions on strings. Positions count characters.

use super::Builtin;
use super::args::{Answer, Args, Step, defined, require, row};
use crate::Value;

pub(super) const TABLE: &[Builtin] = &[
    row!("concat", 2, concat),
    row!("contains", 2, |args| Ok(args.text(0)?.contains(args.text(1)?).into())),
    row!("startswith", 2, |args| {
        Ok(defined(args.values[0].as_str())?.starts_with(args.text(1)?).into())
    }),
    row!("endswith", 2, |args| {
        Ok(defined(args.values[0].as_str())?.ends_with(args.text(1)?).into())
    }),
    row!("indexof", 2, indexof),
    row!("indexof_n", 2, indexof_n),
    row!("lower", 1, |args| recased(args, lower)),
    row!("upper", 1, |args| recased(args, upper)),
    row!("replace", 3, replace),
    row!("split", 2, split),
    row!("substring", 3, substring),
    row!("trim", 2, |args| args.part(0, trim_right(args, trim_left(args, args.text(0)?)?)?)),
    row!("trim_left", 2, |args| args.part(0, trim_left(args, args.text(0)?)?)),
    row!("trim_right", 2, |args| args.part(0, trim_right(args, args.text(0)?)?)),
    row!("trim_prefix", 2, |args| {
        let text = args.text(0)?;
        args.part(0, text.strip_prefix(args.text(1)?).unwrap_or(text))
    }),
    row!("trim_suffix", 2, |args| {
        let text = args.text(0)?;
        args.part(0, text.strip_suffix(args.text(1)?).unwrap_or(text))
    }),
    row!("trim_space", 1, |args| args.part(0, args.text(0)?.trim())),
    row!("strings.any_prefix_match", 2, |args| any_pair(args, |text, end| text.starts_with(end))),
    row!("strings.any_suffix_match", 2, |args| any_pair(args, |text, end| text.ends_with(end))),
    row!("strings.count", 2, |args| {
        Ok(Value::Int(args.worked_text(0, 0)?.matches(args.text(1)?).count() as i64))
    }),
    row!("strings.replace_n", 2, replace_n),
    row!("strings.reverse", 1, |args| {
        args.new_string(&String::from_iter(args.worked_text(0, 3)?.chars().rev()))
    }),
];

fn concat<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let separator = args.text(0)?;
    let mut output = args.output();
    for (index, item) in args.items(1)?.iter().enumerate() {
        output.push(if index > 0 { separator } else { "" })?;
        output.push(defined(item.as_str())?)?;
    }
    output.finish()
}

fn indexof<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let text = args.text(0)?;
    let wanted = args.text(1)?;
    require(!wanted.is_empty())?;
    Ok(Value::Int(text.find(wanted).map_or(-1, |start| text[..start].chars().count() as i64)))
}

/// The occurrences may overlap.
fn indexof_n<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let text = args.text(0)?;
    let wanted = args.text(1)?;
    require(!wanted.is_empty())?;
    let mut found = Vec::new();
    for (index, (start, _)) in (0..).zip(text.char_indices()) {
        args.meter.add_effort(1 + wanted.len() / 256)?;
        if text[start..].starts_with(wanted) {
            args.push(&mut found, Value::Int(index))?;
        }
    }
    args.new_array(found)
}

fn recased<'a>(args: &Args<'_, 'a>, recase: fn(char) -> char) -> Answer<'a> {
    let text = args.text(0)?;
    args.meter.add_effort(if text.is_ascii() { text.len() / 4 } else { 2 * text.len() })?;
    args.meter.ensure_room(3 * text.len())?;
    args.new_string(&String::from_iter(text.chars().map(recase)))
}

/// Go maps each character to exactly one, whatever surrounds it.
fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

fn upper(character: char) -> char {
    let mut capitals = character.to_uppercase();
    if capitals.len() == 1 {
        return capitals.next().unwrap_or(character);
    }
    // Of the letters whose capital has several characters, only these Greek ones have a simple one.
    let distance = match character {
        'ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ' => 8,
        'ᾳ' | 'ῃ' | 'ῳ' => 9,
        _ => 0,
    };
    char::from_u32(u32::from(character) + distance).unwrap_or(character)
}

fn replace<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let text = args.text(0)?;
    let old = args.text(1)?;
    let new = args.text(2)?;
    let mut output = args.output();
    for (index, part) in text.split(old).enumerate() {
        output.push(if index > 0 { new } else { "" })?;
        output.push(part)?;
    }
    output.finish()
}

/// Makes one pass. At each place, the first key in sorted order that matches is replaced.
fn replace_n<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let entries = args.entries(0)?;
    let pairs = entries.iter().map(|(old, new)| Ok((args.text_of(old)?, args.text_of(new)?)));
    let pairs = args.collect(pairs)?;
    let effort = pairs.iter().map(|(old, _)| 1 + old.len() / 256).sum();
    let mut rest = args.text(1)?;
    let mut output = args.output();
    loop {
        args.meter.add_effort(effort)?;
        if let Some(("", new)) = pairs.first() {
            output.push(new)?;
        }
        let Some(next) = rest.chars().next() else { return output.finish() };
        let kept = &rest[..next.len_utf8()];
        let pair = pairs.iter().find(|(old, _)| !old.is_empty() && rest.starts_with(old));
        let (old, new) = pair.copied().unwrap_or((kept, kept));
        output.push(new)?;
        rest = &rest[old.len()..];
    }
}

fn split<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let separator = args.text(1)?;
    let parts = args.text(0)?.split(separator);
    let parts = parts.filter(|part| !separator.is_empty() || !part.is_empty());
    args.new_array(args.collect(parts.map(|part| args.part(0, part)))?)
}

/// A negative length takes the rest.
fn substring<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let offset =
        |text: &str, count| text.char_indices().nth(count).map_or(text.len(), |(start, _)| start);
    let text = args.text(0)?;
    let rest = &text[offset(text, defined(usize::try_from(args.int(1)?).ok())?)..];
    let length = usize::try_from(args.int(2)?).unwrap_or(usize::MAX);
    args.part(0, &rest[..offset(rest, length)])
}

fn trim_left<'t>(args: &Args<'_, '_>, text: &'t str) -> Step<&'t str> {
    Ok(&text[trimmed_bytes(args, text.chars())?..])
}

fn trim_right<'t>(args: &Args<'_, '_>, text: &'t str) -> Step<&'t str> {
    Ok(&text[..text.len() - trimmed_bytes(args, text.chars().rev())?])
}

fn trimmed_bytes(args: &Args<'_, '_>, characters: impl Iterator<Item = char>) -> Step<usize> {
    let unwanted = args.text(1)?;
    let mut bytes = 0;
    for character in characters.take_while(|character| unwanted.contains(*character)) {
        args.meter.add_effort(1 + unwanted.len() / 8)?;
        bytes += character.len_utf8();
    }
    Ok(bytes)
}

/// Each argument is a string, or an array or a set of strings.
fn any_pair<'a>(args: &Args<'_, 'a>, holds: fn(&str, &str) -> bool) -> Answer<'a> {
    let strings = |place: usize| match args.values[place].as_str() {
        Some(_) => Ok(args.values[place..=place].into()),
        None => args.items(place),
    };
    let texts = strings(0)?;
    let ends = strings(1)?;
    require(texts.iter().chain(ends.iter()).all(|item| item.as_str().is_some()))?;
    for text in texts.iter().filter_map(Value::as_str) {
        for end in ends.iter().filter_map(Value::as_str) {
            args.meter.add_effort(1 + end.len() / 256)?;
            if holds(text, end) {
                return Ok(true.into());
            }
        }
    }
    Ok(false.into())
}
