//! Finds where a string, number, boolean or null ends in a JSON text.

use std::hint::cold_path;

use wide::u8x16;

use super::scan::Stop;
use super::{JsonKind, Problem};

const BLOCK: usize = u64::BITS as usize;

/// Returns the offset and the value of the next byte that is not white space.
#[inline(always)]
pub(super) fn peek(text: &[u8], mut at: usize) -> Result<(usize, u8), Stop> {
    loop {
        match text.get(at) {
            Some(&byte) if byte > b' ' => return Ok((at, byte)),
            _ => cold_path(),
        }
        match text.get(at) {
            Some(b' ' | b'\n' | b'\r' | b'\t') => at += 1,
            Some(&byte) => return Ok((at, byte)),
            None => return Err((at, Problem::CutShort)),
        }
    }
}

/// Returns the offset of `byte`, which must come next after any white space. Any other byte gives
/// the problem `or`.
#[inline(always)]
pub(super) fn expect(byte: u8, text: &[u8], at: usize, or: Problem) -> Result<usize, Stop> {
    if text.get(at) == Some(&byte) {
        return Ok(at);
    }
    cold_path();
    let (at, found) = peek(text, at)?;
    if found == byte { Ok(at) } else { Err((at, or)) }
}

/// Whether `text` is all digits or all white space.
pub(super) fn is_one_run(text: &[u8]) -> bool {
    text.iter().all(u8::is_ascii_digit) || text.iter().all(u8::is_ascii_whitespace)
}

/// Finds marks, which are quotes, backslashes and control characters, a block at a time. Most
/// strings are short, so one scan of a block serves several strings.
pub(super) struct Marks {
    block: usize,
    /// One bit for each byte of the block that starts at the offset `block`, set if the byte is a
    /// mark.
    bits: u64,
}

impl Default for Marks {
    /// The block starts beyond the end of any text, so the first search loads a real block.
    fn default() -> Self {
        Self { block: usize::MAX / 2, bits: 0 }
    }
}

impl Marks {
    /// Returns the offset of the first mark at or after `at`, or the text's end if there is none.
    #[inline(always)]
    pub(super) fn next(&mut self, text: &[u8], mut at: usize) -> usize {
        if let passed @ ..BLOCK = at.wrapping_sub(self.block) {
            if let ahead @ 1.. = self.bits >> passed {
                return at + ahead.trailing_zeros() as usize;
            }
            at = self.block + BLOCK;
        }
        while let Some(block) = text.get(at..).and_then(<[u8]>::first_chunk) {
            *self = Self { block: at, bits: marks_in(block) };
            if self.bits != 0 {
                return at + self.bits.trailing_zeros() as usize;
            }
            at += BLOCK;
        }
        while text.get(at).is_some_and(|&byte| !is_mark(byte)) {
            at += 1;
        }
        at
    }

    /// Returns the end of the string that contains `at`, and whether the string has escapes from
    /// `at` on.
    #[inline(always)]
    pub(super) fn string_end(&mut self, text: &[u8], at: usize) -> Result<(usize, bool), Stop> {
        let mut at = self.next(text, at);
        if text.get(at) == Some(&b'"') {
            return Ok((at + 1, false));
        }
        cold_path();
        loop {
            match text.get(at) {
                Some(b'"') => return Ok((at + 1, true)),
                Some(b'\\') => at += escape_length(&text[at..]).map_err(|problem| (at, problem))?,
                Some(_) => return Err((at, Problem::OpenString)),
                None => return Err((at, Problem::CutShort)),
            }
            at = self.next(text, at);
        }
    }
}

#[inline(always)]
fn marks_in(block: &[u8; BLOCK]) -> u64 {
    block.as_chunks().0.iter().rfold(0, |later, &chunk| later << 16 | marks_in_chunk(chunk))
}

#[inline(always)]
fn marks_in_chunk(chunk: [u8; 16]) -> u64 {
    let bytes = u8x16::from_array(chunk);
    // Flipping this bit swaps the quote with the space, which is next to the control characters. One
    // comparison then finds both quotes and control characters.
    let flipped = bytes ^ u8x16::splat(b'"' ^ b' ');
    let is_low = flipped.min(u8x16::splat(b' ')).simd_eq(flipped);
    u64::from((is_low | bytes.simd_eq(u8x16::splat(b'\\'))).to_bitmask())
}

/// Whether a text holds any mark. A start and an end that overlap cover a text of any length.
#[inline]
pub(super) fn has_marks(text: &[u8]) -> bool {
    let mut chunk = [b' '; 16];
    if let Some(&last) = text.last_chunk() {
        return text.as_chunks().0.iter().chain([&last]).any(|&chunk| marks_in_chunk(chunk) != 0);
    } else if let (Some(first), Some(last)) = (text.first_chunk::<8>(), text.last_chunk::<8>()) {
        chunk.copy_from_slice([*first, *last].as_flattened());
    } else if let (Some(first), Some(last)) = (text.first_chunk::<4>(), text.last_chunk::<4>()) {
        chunk[..8].copy_from_slice([*first, *last].as_flattened());
    } else {
        return text.iter().any(|&byte| is_mark(byte));
    }
    marks_in_chunk(chunk) != 0
}

/// Whether two names are equal. Most are so short that a call of `memcmp` would take longer than this.
#[inline(always)]
pub(crate) fn is_same_name(left: &[u8], right: &[u8]) -> bool {
    fn ends<const N: usize>(name: &[u8]) -> Option<(&[u8; N], &[u8; N])> {
        name.first_chunk().zip(name.last_chunk())
    }
    left.len() == right.len()
        && match left.len() {
            4..8 => ends::<4>(left) == ends(right),
            8..16 => ends::<8>(left) == ends(right),
            16..32 => ends::<16>(left) == ends(right),
            _ => left == right,
        }
}

#[inline(always)]
fn is_mark(byte: u8) -> bool {
    byte < b' ' || byte == b'"' || byte == b'\\'
}

/// The kind and the length of the number, boolean or null that begins `text`.
#[inline(always)]
pub(super) fn literal(text: &[u8], is_all: bool) -> Result<(JsonKind, usize), Problem> {
    match text {
        [b'-' | b'0'..=b'9', ..] => Ok((JsonKind::Number, number_length(text, is_all)?)),
        _ if text.starts_with(b"true") => Ok((JsonKind::Bool, 4)),
        _ if text.starts_with(b"false") => Ok((JsonKind::Bool, 5)),
        _ if text.starts_with(b"null") => Ok((JsonKind::Null, 4)),
        _ if ["true", "false", "null"].iter().any(|word| word.as_bytes().starts_with(text)) => {
            Err(Problem::CutShort)
        }
        _ => Err(Problem::NoValue),
    }
}

#[inline(always)]
fn escape_length(escape: &[u8]) -> Result<usize, Problem> {
    match *escape.get(1).ok_or(Problem::CutShort)? {
        b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => Ok(2),
        b'u' if !escape[2..].iter().take(4).all(u8::is_ascii_hexdigit) => Err(Problem::BadEscape),
        b'u' if escape.len() < 6 => Err(Problem::CutShort),
        b'u' => Ok(6),
        _ => Err(Problem::BadEscape),
    }
}

#[inline(always)]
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
