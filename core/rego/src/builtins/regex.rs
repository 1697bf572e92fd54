//! The functions with Go's regexes. They share CEL's engine, its charges and its cache.

use std::ops::Range;
use std::sync::Arc;

use doorward_cel::{Budget, Pattern, Replacement, Stop};

use super::args::{Answer, Args, Halt, Output, Step, defined, require, row, succeeds, unsupported};
use super::{Builtin, Prepared};
use crate::Value;

pub(super) const TABLE: &[Builtin] = &[
    row!("re_match", 2, regex_match).prepared_by(prepare_match),
    row!("regex.match", 2, regex_match).prepared_by(prepare_match),
    row!("regex.is_valid", 1, |args| {
        succeeds(args.text(0).and_then(|regex| matches(args, regex, "")))
    }),
    row!("regex.find_n", 3, |args| {
        let text = args.text(1)?;
        let spans = find(args, limit(args)?, false)?.0;
        args.new_array(args.collect(spans.into_iter().map(|span| args.part(1, &text[span])))?)
    }),
    row!("regex.find_all_string_submatch_n", 3, find_groups),
    row!("regex.replace", 3, |args| {
        let text = args.text(0)?;
        let regex = args.text(1)?;
        let template = Replacement::Template(args.text(2)?);
        args.new_string(&search(args, regex, |meter| {
            doorward_cel::replace_matches(regex, text, template, meter)
        })?)
    }),
    row!("regex.split", 2, split),
    row!("regex.template_match", 4, template_match),
];

/// The memory that parsing takes for each byte of a regex, and for each Unicode class in it.
const MEMORY_PER_BYTE: usize = 512;
const MEMORY_PER_CLASS: usize = 32 << 10;

/// Compiles a constant regex once. One that is not valid is left to be undefined at run time.
fn prepare_match(constants: &[Option<&Value<'static>>], budget: &Budget) -> Option<Prepared> {
    let regex = constants.first().copied()??.as_str()?;
    Some(Box::new(Pattern::literal(regex, false, budget).ok()?))
}

/// Runs `work` with a meter of CEL's that has as much room left as the call's.
fn search<T>(
    args: &Args<'_, '_>,
    regex: &str,
    work: impl FnOnce(&doorward_cel::Meter<'_>) -> Result<T, doorward_cel::Error>,
) -> Step<T> {
    let account = args.call.account;
    let meter = doorward_cel::Meter::new(account, 0);
    meter.work.hold(account.allowance.memory().saturating_sub(args.meter.room_left()))?;
    meter.work.add_effort(6 + regex.len() / 8)?;
    match work(&meter) {
        Ok(_) if may_repeat_twice(regex) && !is_valid_in_go(args, regex)? => Err(Halt::Undefined),
        Ok(found) => Ok(found),
        Err(doorward_cel::Error::Stopped(Stop::Exhausted(what))) => Err(what.into()),
        Err(doorward_cel::Error::Stopped(_)) => Err(unsupported("such a large regex")),
        Err(_) if is_valid_in_go(args, regex)? => Err(unsupported("the syntax of this regex")),
        Err(_) => Err(Halt::Undefined),
    }
}

/// The engine takes a repetition of a repetition, such as `a++`, but Go does not.
fn may_repeat_twice(regex: &str) -> bool {
    let bytes = regex.as_bytes();
    let repeats = |at: usize| {
        matches!(bytes[at..], [b'*' | b'+' | b'?' | b'}', b'*' | b'+' | b'{', ..])
            || matches!(bytes[at..], [b'*' | b'+' | b'?' | b'}', b'?', b'?', ..])
    };
    (0..bytes.len()).any(repeats)
}

fn is_valid_in_go(args: &Args<'_, '_>, regex: &str) -> Step<bool> {
    let classes = regex.matches("\\p").count() + regex.matches("\\P").count();
    args.meter.ensure_room(regex.len() * MEMORY_PER_BYTE + classes * MEMORY_PER_CLASS)?;
    let budget = Budget::default();
    let verdict = doorward_cel::check_regex_syntax(regex, &budget);
    args.meter.add_effort(budget.effort() as usize)?;
    Ok(!matches!(verdict, Err(doorward_cel::Error::Failed(_))))
}

pub(super) fn matches(args: &Args<'_, '_>, regex: &str, text: &str) -> Step<bool> {
    search(args, regex, |meter| doorward_cel::matches(regex, text, meter))
}

fn regex_match<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let text = defined(args.values[1].as_str())?;
    let compiled = args.call.prepared.and_then(|prepared| prepared.downcast_ref::<Arc<Pattern>>());
    Ok(Value::Bool(match compiled {
        Some(pattern) => search(args, &pattern.source, |meter| pattern.is_match(text, meter))?,
        None => matches(args, args.text(0)?, text)?,
    }))
}

/// A negative count asks for all matches.
fn limit(args: &Args<'_, '_>) -> Step<usize> {
    Ok(usize::try_from(args.int(2)?).unwrap_or(usize::MAX))
}

/// The spans of the first argument's matches in the second, and how many belong to each match.
fn find(args: &Args<'_, '_>, most: usize, with_groups: bool) -> Step<(Vec<Range<usize>>, usize)> {
    let regex = args.text(0)?;
    let text = args.text(1)?;
    let mut spans = Vec::new();
    let mut per_match = 1;
    search(args, regex, |meter| {
        doorward_cel::each_match(regex, text, most, with_groups, meter, |found| {
            meter.hold(2 * size_of_val(found))?;
            spans.extend_from_slice(found);
            per_match = found.len();
            Ok(())
        })
    })?;
    args.meter.hold(2 * size_of_val(&*spans))?;
    Ok((spans, per_match))
}

fn find_groups<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let text = args.text(1)?;
    let (spans, per_match) = find(args, limit(args)?, true)?;
    let part = |span: &Range<usize>| args.part(1, text.get(span.clone()).unwrap_or_default());
    let groups = |spans: &[Range<usize>]| args.new_array(args.collect(spans.iter().map(part))?);
    args.new_array(args.collect(spans.chunks(per_match).map(groups))?)
}

/// An empty match at either end of the text adds no empty part.
fn split<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let text = args.text(1)?;
    let spans = find(args, usize::MAX, false)?.0;
    if text.is_empty() && !args.text(0)?.is_empty() {
        return args.new_array(vec!["".into()]);
    }
    let mut parts = Vec::new();
    let mut last = 0..0;
    for span in spans {
        if span.end > 0 {
            args.push(&mut parts, args.part(1, &text[last.end..span.start])?)?;
        }
        last = span;
    }
    if last.start < text.len() {
        args.push(&mut parts, args.part(1, &text[last.end..])?)?;
    }
    args.new_array(parts)
}

/// Writes a regex that matches only this character.
pub(super) fn write_literal(regex: &mut Output<'_>, character: char) -> Step<()> {
    regex.push(if character.is_ascii_punctuation() { "\\" } else { "" })?;
    regex.push_char(character)
}

/// The template is literal text, with regexes between the two delimiters.
fn template_match<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let ([open], [close]) = (args.text(2)?.as_bytes(), args.text(3)?.as_bytes()) else {
        return Err(Halt::Undefined);
    };
    let template = args.text(0)?;
    let mut regex = args.output();
    let mut depth = 0_usize;
    let mut start = 0;
    regex.push("^")?;
    for (at, character) in template.char_indices() {
        if character == char::from(*open) {
            start = if depth == 0 { at + 1 } else { start };
            depth += 1;
        } else if character == char::from(*close) {
            depth = defined(depth.checked_sub(1))?;
            if depth == 0 {
                let inner = &template[start..at];
                // Each regex has to be valid by itself.
                matches(args, inner, "")?;
                ["(", inner, ")"].into_iter().try_for_each(|part| regex.push(part))?;
            }
        } else if depth == 0 {
            write_literal(&mut regex, character)?;
        }
    }
    require(depth == 0)?;
    regex.push("$")?;
    Ok(matches(args, &regex.text, args.text(1)?)?.into())
}
