//! Kyverno's functions on strings, which follow Go's.

use super::{Answer, Call, Function, function, truncated};
use crate::Value::{Bool, Number};
use crate::read::add_sorting;
use crate::{Image, build, wildcard_matches};

pub(super) const FUNCTIONS: &[Function] = &[
    function("compare", 2, |call| Ok(Number((call.text(0)?.cmp(call.text(1)?) as i8).into()))),
    function("equal_fold", 2, equal_fold),
    function("image_normalize", 1, image_normalize),
    function("path_canonicalize", 1, path_canonicalize),
    function("pattern_match", 2, |call| {
        Ok(Bool(wildcard_matches(call.text(0)?, &call.text_or_number(1)?, call.meter)?))
    }),
    function("replace", 4, |call| {
        replace(call, usize::try_from(truncated(call.number(3)?)).unwrap_or(usize::MAX))
    }),
    function("replace_all", 3, |call| replace(call, usize::MAX)),
    function("split", 2, split),
    function("to_boolean", 1, |call| match call.text(0)? {
        text if text.eq_ignore_ascii_case("true") => Ok(Bool(true)),
        text if text.eq_ignore_ascii_case("false") => Ok(Bool(false)),
        _ => Err(call.invalid(0, "'true' or 'false'")),
    }),
    function("to_lower", 1, |call| change_case(call, str::to_ascii_lowercase, lower)),
    function("to_upper", 1, |call| change_case(call, str::to_ascii_uppercase, upper)),
    function("trim", 2, trim),
    function("trim_prefix", 2, |call| {
        let text = call.text(0)?;
        Ok(text.part(text.strip_prefix(&**call.text(1)?).unwrap_or(text), call.meter)?)
    }),
    function("truncate", 2, |call| {
        let text = call.text(0)?;
        let end = text.char_indices().nth(call.number(1)? as usize);
        Ok(text.part(&text[..end.map_or(text.len(), |(end, _)| end)], call.meter)?)
    }),
];

/// Go maps each character to one character, so `ß` has no upper case.
fn upper(letter: char) -> char {
    let mut mapped = letter.to_uppercase();
    if mapped.len() == 1 { mapped.next().unwrap_or(letter) } else { letter }
}

fn lower(letter: char) -> char {
    letter.to_lowercase().next().unwrap_or(letter)
}

fn change_case<'a>(
    call: &Call<'_, 'a>,
    ascii: fn(&str) -> String,
    other: fn(char) -> char,
) -> Answer<'a> {
    let text = call.text(0)?;
    if text.is_ascii() {
        build::reserve(text.len(), call.meter)?;
        return call.string(&ascii(text));
    }
    build::reserve(2 * text.len(), call.meter)?;
    call.meter.add_effort(text.len())?;
    call.string(&String::from_iter(text.chars().map(other)))
}

fn equal_fold<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    let left = call.text(0)?;
    let right = call.text(1)?;
    if left.is_ascii() && right.is_ascii() {
        return Ok(Bool(left.eq_ignore_ascii_case(right)));
    }
    call.meter.add_effort(2 * (left.len() + right.len()))?;
    // The Turkish letters fold to no others.
    let fold = |letter| if matches!(letter, 'İ' | 'ı') { letter } else { lower(upper(letter)) };
    Ok(Bool(left.chars().map(fold).eq(right.chars().map(fold))))
}

fn image_normalize<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    let text = call.text(0)?;
    build::reserve(2 * text.len(), call.meter)?;
    call.meter.add_effort(25 + text.len() / 2)?;
    let image = Image::parse(text).ok_or_else(|| call.invalid(0, "a reference to an image"))?;
    call.string(&image.reference())
}

fn path_canonicalize<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    let path = call.text(0)?;
    build::reserve(path.len(), call.meter)?;
    call.meter.add_effort(path.len() / 2)?;
    let mut clean = String::with_capacity(path.len());
    let is_absolute = path.starts_with('/');
    clean.extend(is_absolute.then_some('/'));
    // The root, or the `..` at the start of a relative path, cannot be taken back.
    let mut fixed = clean.len();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." && (is_absolute || clean.len() > fixed) {
            clean.truncate(clean.rfind('/').unwrap_or(0).max(fixed));
            continue;
        }
        clean.extend((!clean.is_empty() && !clean.ends_with('/')).then_some('/'));
        clean.push_str(part);
        if part == ".." {
            fixed = clean.len();
        }
    }
    call.string(if clean.is_empty() && !path.is_empty() { "." } else { &clean })
}

fn replace<'a>(call: &Call<'_, 'a>, most: usize) -> Answer<'a> {
    let text = call.text(0)?;
    let old: &str = call.text(1)?;
    let new = call.text(2)?;
    let count = text.matches(old).take(most).count();
    call.meter.add_effort(4 + 2 * count + text.len() / 8)?;
    if count == 0 {
        return Ok(call.arguments[0].clone());
    }
    let bytes = (text.len() - count * old.len()).saturating_add(count.saturating_mul(new.len()));
    build::reserve(bytes, call.meter)?;
    call.string(&text.replacen(old, new, count))
}

fn split<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    let text = call.text(0)?;
    let separator: &str = call.text(1)?;
    // An empty separator gives the characters, without the empty parts at both ends.
    let parts = text.split(separator).filter(|part| !separator.is_empty() || !part.is_empty());
    Ok(build::list(parts.map(|part| text.part(part, call.meter)), call.meter)?)
}

fn trim<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    let text = call.text(0)?;
    let unwanted = call.text(1)?;
    call.meter.ensure_room(2 * size_of::<char>() * unwanted.len())?;
    add_sorting(unwanted.len(), 0, call.meter)?;
    let mut unwanted = Vec::from_iter(unwanted.chars());
    unwanted.sort_unstable();
    let trimmed = text.trim_matches(|letter| unwanted.binary_search(&letter).is_ok());
    call.meter.add_effort(2 + text.len() - trimmed.len())?;
    Ok(text.part(trimmed, call.meter)?)
}
