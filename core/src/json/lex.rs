//! Where one string, number or word of a JSON text ends.

use wide::u8x16;

use super::scan::Stop;
use super::{JsonKind, Problem};

/// How far a string was scanned when the text ended.
#[derive(Clone, Copy, Debug)]
pub(super) struct CutString {
    start: usize,
    at: usize,
    has_escapes: bool,
}

/// The next byte that is not white space, behind its offset.
#[inline(always)]
pub(super) fn peek(text: &[u8], at: usize) -> Result<(usize, u8), Stop> {
    match text.get(at) {
        Some(&byte) if byte > b' ' => Ok((at, byte)),
        _ => skip_space(text, at).ok_or((at, Problem::CutShort)),
    }
}

/// An API server sends none.
#[cold]
fn skip_space(text: &[u8], at: usize) -> Option<(usize, u8)> {
    (at..)
        .zip(text[at..].iter().copied())
        .find(|(_, byte)| !matches!(byte, b' ' | b'\n' | b'\r' | b'\t'))
}

/// A bit for each quote, backslash and control character.
#[inline(always)]
fn marks(chunk: [u8; 16]) -> u32 {
    let bytes = u8x16::from_array(chunk);
    // Flipping this bit swaps the quote with the space, so that it follows the control characters.
    let flipped = bytes ^ u8x16::splat(b'"' ^ b' ');
    let is_low = flipped.min(u8x16::splat(b' ')).simd_eq(flipped);
    (is_low | bytes.simd_eq(u8x16::splat(b'\\'))).to_bitmask()
}

/// The end of a string of under 32 bytes with no escape, which most are. It takes no loop.
#[inline(always)]
pub(super) fn short_string_end(text: &[u8], start: usize) -> Option<usize> {
    let window: &[u8; 32] = text.get(start + 1..start + 33)?.first_chunk()?;
    let length = (marks(*window.first_chunk()?) | marks(*window.last_chunk()?) << 16)
        .trailing_zeros() as usize;
    (window.get(length) == Some(&b'"')).then_some(start + length + 2)
}

/// The end of any string, and whether it has escapes.
#[inline(never)]
pub(super) fn string_end(
    text: &[u8],
    start: usize,
    cut: &mut Option<CutString>,
) -> Result<(usize, bool), Stop> {
    let resumed = cut.filter(|cut| cut.start == start);
    let (mut at, mut has_escapes) =
        resumed.map_or((start + 1, false), |cut| (cut.at, cut.has_escapes));
    let problem = loop {
        at = end_of_plain_run(text, at);
        match text.get(at) {
            Some(b'"') => return Ok((at + 1, has_escapes)),
            Some(b'\\') => match escape_length(&text[at..]) {
                Ok(length) => (at, has_escapes) = (at + length, true),
                Err(problem) => break problem,
            },
            Some(_) => break Problem::OpenString,
            None => break Problem::CutShort,
        }
    };
    *cut = Some(CutString { start, at, has_escapes });
    Err((at, problem))
}

/// The offset of the first quote, backslash or control character from `at` on, or the text's end.
#[inline(always)]
pub(super) fn end_of_plain_run(text: &[u8], mut at: usize) -> usize {
    while let Some(&chunk) = text.get(at..).and_then(<[u8]>::first_chunk) {
        if let found @ 1.. = marks(chunk) {
            return at + found.trailing_zeros() as usize;
        }
        at += 16;
    }
    at + text[at..]
        .iter()
        .take_while(|&&byte| byte >= b' ' && byte != b'"' && byte != b'\\')
        .count()
}

/// The kind and the length of the number, boolean or null that begins `text`.
pub(super) fn literal(text: &[u8], is_all: bool) -> Result<(JsonKind, usize), Problem> {
    let (word, kind): (&[u8], _) = match text.first() {
        Some(b'-' | b'0'..=b'9') => return Ok((JsonKind::Number, number_length(text, is_all)?)),
        Some(b't') => (b"true", JsonKind::Bool),
        Some(b'f') => (b"false", JsonKind::Bool),
        _ => (b"null", JsonKind::Null),
    };
    match word.iter().zip(text).all(|(expected, given)| expected == given) {
        true if text.len() >= word.len() => Ok((kind, word.len())),
        true => Err(Problem::CutShort),
        false => Err(Problem::NoValue),
    }
}

fn escape_length(escape: &[u8]) -> Result<usize, Problem> {
    match *escape.get(1).ok_or(Problem::CutShort)? {
        b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => Ok(2),
        b'u' if !escape[2..].iter().take(4).all(u8::is_ascii_hexdigit) => Err(Problem::BadEscape),
        b'u' if escape.len() < 6 => Err(Problem::CutShort),
        b'u' => Ok(6),
        _ => Err(Problem::BadEscape),
    }
}

fn number_length(text: &[u8], is_all: bool) -> Result<usize, Problem> {
    let after_digits =
        |from: usize| match text[from..].iter().take_while(|byte| byte.is_ascii_digit()).count() {
            0 if from == text.len() => Err(Problem::CutShort),
            0 => Err(Problem::BadNumber),
            count => Ok(from + count),
        };
    let mut at = usize::from(text[0] == b'-');
    at = if text.get(at) == Some(&b'0') { at + 1 } else { after_digits(at)? };
    if text.get(at) == Some(&b'.') {
        at = after_digits(at + 1)?;
    }
    if matches!(text.get(at), Some(b'e' | b'E')) {
        at = after_digits(at + 1 + usize::from(matches!(text.get(at + 1), Some(b'+' | b'-'))))?;
    }
    // More digits may follow in input that has not arrived yet.
    if at == text.len() && !is_all { Err(Problem::CutShort) } else { Ok(at) }
}
