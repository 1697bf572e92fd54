//! Reads a scalar that has no quotes.

use std::borrow::Cow;

use super::cursor::{Cursor, Scope};
use super::dialect::Syntax;
use super::problem::Problem;
use super::scalar::Spelled;
use crate::text::SourceError;

/// Whether such a scalar can start at the cursor.
pub(super) fn starts(cursor: &Cursor<'_>, scope: Scope) -> bool {
    match cursor.peek() {
        Some(b'?' | b':') if scope.is_in_brackets && cursor.syntax == Syntax::Kubectl => false,
        Some(b':') => !ends_word(cursor, scope),
        Some(b'-' | b'?') => !cursor.is_space_at(cursor.at + 1),
        Some(b',' | b'[' | b']' | b'{' | b'}' | b'#' | b'&' | b'*' | b'!' | b'|' | b'>') => false,
        Some(b'\'' | b'"' | b'%' | b'@' | b'`') | None => false,
        Some(_) => true,
    }
}

/// Reads a key such as `name` or `example.com/tier` up to its colon. Nearly all keys are that simple.
pub(super) fn read_simple_key<'a>(cursor: &mut Cursor<'a>) -> Option<Spelled<'a>> {
    let rest = cursor.rest();
    let length = rest.iter().position(|&byte| !is_ordinary(byte))?;
    if !rest[0].is_ascii_alphabetic() || !matches!(rest[length..], [b':', b' ' | b'\n', ..]) {
        return None;
    }
    let span = cursor.at..cursor.at + length;
    cursor.at = span.end;
    cursor.is_in_indentation = false;
    Some(Spelled { text: cursor.text[span.clone()].into(), is_plain: true, span })
}

/// Whether a byte has no meaning of its own within a word.
fn is_ordinary(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'-'..=b'9')
}

/// Reads the scalar, and steps over the white space after it.
pub(super) fn read<'a>(cursor: &mut Cursor<'a>, scope: Scope) -> Result<Spelled<'a>, SourceError> {
    let start = cursor.at;
    let mut earlier_lines = String::new();
    let mut last_line = start..start;
    loop {
        let word = cursor.at;
        skip_word(cursor, scope);
        if cursor.at == word {
            break;
        }
        if cursor.line > last_line.end {
            earlier_lines.push_str(&cursor.text[last_line.clone()]);
            cursor.fold(last_line.end..word, &mut earlier_lines);
            last_line.start = word;
        }
        last_line.end = cursor.at;
        cursor.is_in_indentation = false;
        if !cursor.is_space_at(cursor.at) || !skip_to_next_word(cursor, scope)? {
            break;
        }
    }
    let span = start..last_line.end;
    let text = if earlier_lines.is_empty() {
        Cow::Borrowed(&cursor.text[last_line])
    } else {
        Cow::Owned(earlier_lines + &cursor.text[last_line])
    };
    Ok(Spelled { text, is_plain: true, span })
}

fn skip_word(cursor: &mut Cursor<'_>, scope: Scope) {
    loop {
        // Most characters need no closer look.
        cursor.skip_while(is_ordinary);
        if ends_word(cursor, scope) {
            return;
        }
        cursor.at = cursor.text.ceil_char_boundary(cursor.at + 1);
    }
}

fn ends_word(cursor: &Cursor<'_>, scope: Scope) -> bool {
    let is_kubectl = cursor.syntax == Syntax::Kubectl;
    match cursor.rest() {
        [b':', b',' | b'[' | b']' | b'{' | b'}', ..] => scope.is_in_brackets && !is_kubectl,
        [b':', ..] => cursor.is_space_at(cursor.at + 1),
        [b',' | b'[' | b']' | b'{' | b'}', ..] => scope.is_in_brackets,
        [b'?', ..] => scope.is_in_brackets && is_kubectl,
        _ => cursor.is_space_at(cursor.at),
    }
}

/// Steps over white space, and returns whether the scalar may go on after it.
fn skip_to_next_word(cursor: &mut Cursor<'_>, scope: Scope) -> Result<bool, SourceError> {
    cursor.skip_blanks();
    while cursor.skip_break() {
        cursor.skip_while(|byte| byte == b' ');
        if cursor.peek() == Some(b'\t') && cursor.column() < scope.indent {
            let is_wide = cursor.syntax == Syntax::Wide;
            let blanks = cursor.rest().iter().take_while(|byte| matches!(byte, b' ' | b'\t'));
            let is_empty_line = is_wide && cursor.is_space_at(cursor.at + blanks.count());
            if !scope.is_in_brackets && !is_empty_line {
                return Ok(false);
            }
            // Within brackets, kubectl objects to a tab only after a value that has no quotes.
            if !is_wide {
                return Err(Problem::Tab.at(cursor.at));
            }
        }
        cursor.skip_blanks();
    }
    let is_inside = scope.is_in_brackets || cursor.column() >= scope.indent;
    Ok(is_inside && cursor.peek() != Some(b'#') && !cursor.is_at_marker())
}
