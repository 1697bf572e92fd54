//! Globs, which are matched by turning them into regexes.

use std::str::Chars;

use super::Builtin;
use super::args::{Answer, Args, Output, Step, defined, require, row, unsupported};
use super::regex::{matches, write_literal};
use crate::Value;

pub(super) const TABLE: &[Builtin] = &[
    row!("glob.match", 3, glob_match),
    row!("glob.quote_meta", 1, |args| {
        let mut quoted = args.output();
        for character in args.text(0)?.chars() {
            quoted.push(if SPECIAL.contains(&character) { "\\" } else { "" })?;
            quoted.push_char(character)?;
        }
        quoted.finish()
    }),
];

const SPECIAL: [char; 7] = ['*', '?', '\\', '[', ']', '{', '}'];

/// The regex engine would call deeper alternatives invalid.
const MAX_NESTING: usize = 32;

fn glob_match<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let glob = args.text(0)?;
    let text = args.text(2)?;
    let single = single_character(args)?;
    // OPA lets the two ends of such a glob overlap in the text.
    let wildcard = if single == "." && !glob.contains("**") { "*" } else { "**" };
    if let Some((start, end)) = glob.split_once(wildcard)
        && !start.contains(SPECIAL)
        && !end.contains(SPECIAL)
    {
        return Ok((text.starts_with(start) && text.ends_with(end)).into());
    }
    if let Some(answer) = match_wildcards(args, glob, text)? {
        return Ok(answer.into());
    }
    // To OPA, a glob of one character reads the empty text as a character that is not valid.
    let is_one_character =
        glob == "?" || glob.starts_with('[') && glob.find(']') == Some(glob.len() - 1);
    let text = if text.is_empty() && is_one_character { "\u{fffd}" } else { text };
    Ok(matches(args, &translate(args, glob, &single)?, text)?.into())
}

/// For a glob of only `?` and `*`, OPA counts the characters, and looks for all delimiters in a row
/// instead of for each. Returns `None` for any other glob, and if that makes no difference.
fn match_wildcards(args: &Args<'_, '_>, glob: &str, text: &str) -> Step<Option<bool>> {
    let is_run = glob.len() > 1 && glob.chars().all(|character| matches!(character, '?' | '*'));
    if !is_run || glob.contains("**") || matches!(args.values[1], Value::Null) {
        return Ok(None);
    }
    let delimiters = args.array(1)?;
    if delimiters.len() < 2 {
        return Ok(None);
    }
    let mut row = args.output();
    for delimiter in delimiters.iter() {
        row.push(args.text_of(delimiter)?)?;
    }
    let least = glob.matches('?').count();
    let length = text.chars().count();
    let fits = length == least || length > least && glob.contains('*');
    Ok(Some(fits && !text.contains(&row.text)))
}

/// The regex for a character that is no delimiter. No delimiters stand for a dot, and null for none.
fn single_character(args: &Args<'_, '_>) -> Step<String> {
    if let Value::Null = args.values[1] {
        return Ok(".".to_owned());
    }
    let delimiters = args.array(1)?;
    let mut class = args.output();
    class.push(if delimiters.is_empty() { "[^." } else { "[^" })?;
    for delimiter in delimiters.iter() {
        write_literal(&mut class, defined(args.text_of(delimiter)?.parse().ok())?)?;
    }
    class.push("]")?;
    Ok(class.text)
}

fn translate(args: &Args<'_, '_>, glob: &str, single: &str) -> Step<String> {
    let mut regex = args.output();
    let mut rest = glob.chars();
    let mut depth = 0;
    regex.push("(?s)^")?;
    while let Some(character) = rest.next() {
        match character {
            '*' if rest.as_str().starts_with('*') => {
                rest.next();
                regex.push(".*")?;
            }
            '*' => write!(regex, "{single}*")?,
            '?' => regex.push(single)?,
            '[' => translate_class(&mut regex, &mut rest)?,
            '{' if depth == MAX_NESTING => return Err(unsupported("such a deeply nested glob")),
            '{' => {
                depth += 1;
                regex.push("(?:")?;
            }
            ',' if depth > 0 => regex.push("|")?,
            '}' if depth > 0 => {
                depth -= 1;
                regex.push(")")?;
            }
            '\\' => rest.next().map_or(Ok(()), |escaped| write_literal(&mut regex, escaped))?,
            _ => write_literal(&mut regex, character)?,
        }
    }
    regex.repeat(")", depth)?;
    regex.push("$")?;
    Ok(regex.text)
}

/// A class is either one range or a list of characters.
fn translate_class(regex: &mut Output<'_>, rest: &mut Chars<'_>) -> Step<()> {
    regex.push("[")?;
    if rest.as_str().starts_with('!') {
        rest.next();
        regex.push("^")?;
    }
    let mut next = defined(rest.next())?;
    require(next != ']')?;
    if rest.as_str().starts_with('-') {
        let last = defined(rest.nth(1))?;
        require(next <= last && rest.next() == Some(']'))?;
        write_literal(regex, next)?;
        regex.push("-")?;
        write_literal(regex, last)?;
        return regex.push("]");
    }
    while next != ']' {
        write_literal(regex, if next == '\\' { defined(rest.next())? } else { next })?;
        next = defined(rest.next())?;
    }
    regex.push("]")
}
