//! Reads a scalar in single or double quotes.

use std::borrow::Cow;

use super::cursor::Cursor;
use super::dialect::Syntax;
use super::problem::Problem;
use super::scalar::Spelled;
use crate::text::SourceError;

/// Reads the scalar that starts at the cursor with `quote`.
pub(super) fn read<'a>(cursor: &mut Cursor<'a>, quote: u8) -> Result<Spelled<'a>, SourceError> {
    let start = cursor.at;
    cursor.at += 1;
    // This holds the string up to the offset `copied`. It stays empty if nothing needs to be changed.
    let mut out = String::new();
    let mut copied = cursor.at;
    loop {
        cursor.skip_while(|byte| matches!(byte, b' '..=b'~') && byte != quote && byte != b'\\');
        let pending = &cursor.text[copied..cursor.at];
        match (quote, cursor.rest()) {
            (_, []) => return Err(Problem::UnclosedQuote.at(start)),
            (b'\'', [b'\'', b'\'', ..]) => {
                out.extend([pending, "'"]);
                cursor.at += 2;
            }
            (b'\'', [b'\'', ..]) | (b'"', [b'"', ..]) => {
                cursor.at += 1;
                cursor.is_in_indentation = false;
                let text = if out.is_empty() { pending.into() } else { Cow::Owned(out + pending) };
                return Ok(Spelled { text, is_plain: false, span: start..cursor.at });
            }
            (b'"', [b'\\', ..]) if cursor.break_at(cursor.at + 1).is_some() => {
                out.push_str(pending);
                cursor.at += 1;
                let gap = cursor.at;
                skip_breaks(cursor, start)?;
                out.extend(cursor.breaks_in(gap..cursor.at).skip(1));
            }
            (b'"', [b'\\', _, ..]) => {
                out.push_str(pending);
                out.push(escape(cursor)?);
            }
            _ if cursor.break_at(cursor.at).is_some() => {
                out.push_str(pending.trim_end_matches([' ', '\t']));
                let gap = cursor.at;
                skip_breaks(cursor, start)?;
                cursor.fold(gap..cursor.at, &mut out);
            }
            _ => {
                cursor.at = cursor.text.ceil_char_boundary(cursor.at + 1);
                continue;
            }
        }
        copied = cursor.at;
    }
}

/// Steps to the next line with text, within the scalar that began at the offset `start`.
fn skip_breaks(cursor: &mut Cursor<'_>, start: usize) -> Result<(), SourceError> {
    while cursor.skip_break() {
        cursor.skip_blanks();
    }
    if cursor.is_at_marker() { Err(Problem::UnclosedQuote.at(start)) } else { Ok(()) }
}

/// Reads the escape at the cursor.
fn escape(cursor: &mut Cursor<'_>) -> Result<char, SourceError> {
    let character = match cursor.rest().get(1) {
        Some(b'x') => return coded(cursor, 2),
        Some(b'u') => return coded(cursor, 4),
        Some(b'U') => return coded(cursor, 8),
        Some(&itself @ (b'\\' | b'"' | b'\'' | b' ' | b'\t')) => char::from(itself),
        Some(b'/') if cursor.syntax == Syntax::Wide => '/',
        Some(b'n') => '\n',
        Some(b'r') => '\r',
        Some(b't') => '\t',
        Some(b'0') => '\0',
        Some(b'a') => '\u{7}',
        Some(b'b') => '\u{8}',
        Some(b'v') => '\u{B}',
        Some(b'f') => '\u{C}',
        Some(b'e') => '\u{1B}',
        Some(b'N') => '\u{85}',
        Some(b'_') => '\u{A0}',
        Some(b'L') => '\u{2028}',
        Some(b'P') => '\u{2029}',
        _ => return Err(Problem::UnknownEscape.at(cursor.at)),
    };
    cursor.at += 2;
    Ok(character)
}

/// Reads an escape that gives a character's code in this many digits.
fn coded(cursor: &mut Cursor<'_>, digits: usize) -> Result<char, SourceError> {
    let start = cursor.at;
    let mut code = take_code(cursor, digits);
    // JSON writes a character beyond 16 bits as two escapes, which kubectl refuses in YAML.
    if let Some(high @ 0xD800..0xDC00) = code
        && cursor.syntax == Syntax::Wide
        && cursor.rest().starts_with(b"\\u")
        && let Some(low @ 0xDC00..0xE000) = take_code(cursor, 4)
    {
        code = Some(0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00));
    }
    code.and_then(char::from_u32).ok_or_else(|| Problem::BadCharacterCode.at(start))
}

/// Steps over a backslash, a letter and the digits, and returns their number.
fn take_code(cursor: &mut Cursor<'_>, digits: usize) -> Option<u32> {
    let mut code = 0;
    for &digit in cursor.rest().get(2..2 + digits)? {
        code = code * 16 + char::from(digit).to_digit(16)?;
    }
    cursor.at += 2 + digits;
    Some(code)
}
