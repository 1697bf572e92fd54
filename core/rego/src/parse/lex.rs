//! Splits a module into tokens.

use crate::load::{Load, Loaded, Span};

/// Longer symbols come before their prefixes.
const SYMBOLS: [&str; 25] = [
    ":=", "==", "!=", "<=", ">=", "=", "<", ">", "+", "-", "*", "/", "%", "&", "|", "(", ")", "[",
    "]", "{", "}", ",", ";", ":", ".",
];

/// A token and its share of the syntax tree take no more than this.
const BYTES_PER_TOKEN: usize = 320;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TokenKind {
    Word,
    Number,
    String,
    Symbol,
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'t> {
    pub(super) kind: TokenKind,
    /// The text as written, so a string has its quotes.
    pub(super) text: &'t str,
    pub(super) span: Span,
    /// Whether nothing stands between this token and the one before.
    pub(super) is_attached: bool,
    pub(super) starts_line: bool,
}

/// The last token is always an `End`.
pub(super) fn tokens<'t>(text: &'t str, load: &Load<'_>) -> Loaded<Vec<Token<'t>>> {
    load.hold(2 * text.len())?;
    let mut tokens = Vec::new();
    let mut rest = text.strip_prefix('\u{feff}').unwrap_or(text);
    loop {
        let after_gap = skip_gap(rest);
        let gap = &rest[..rest.len() - after_gap.len()];
        let start = text.len() - after_gap.len();
        let (kind, length) = measure(after_gap, start, load)?;
        load.hold(BYTES_PER_TOKEN)?;
        tokens.push(Token {
            kind,
            text: &after_gap[..length],
            span: Span { start, end: start + length },
            is_attached: gap.is_empty(),
            starts_line: gap.contains('\n'),
        });
        if kind == TokenKind::End {
            return Ok(tokens);
        }
        rest = &after_gap[length..];
    }
}

fn skip_gap(mut rest: &str) -> &str {
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\r', '\n']);
        if !rest.starts_with('#') {
            return rest;
        }
        rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
    }
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// The kind and the length of the token that `rest` starts with.
fn measure(rest: &str, start: usize, load: &Load<'_>) -> Loaded<(TokenKind, usize)> {
    let Some(first) = rest.chars().next() else { return Ok((TokenKind::End, 0)) };
    let span = Span { start, end: start + first.len_utf8() };
    let unclosed = || load.invalid(span, "this string is not closed");
    match rest.as_bytes() {
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let length = number_length(rest.as_bytes());
            Ok((TokenKind::Number, length.ok_or_else(|| load.invalid(span, "this is no number"))?))
        }
        [b'"', ..] => Ok((TokenKind::String, string_length(rest).ok_or_else(unclosed)?)),
        [b'`', ..] => Ok((TokenKind::String, rest[1..].find('`').ok_or_else(unclosed)? + 2)),
        [b'$', b'"' | b'`', ..] => {
            Err(load.unsupported(span, "template strings are not supported; use `sprintf`"))
        }
        [byte, ..] if is_in_word(*byte) => {
            Ok((TokenKind::Word, rest.bytes().take_while(|byte| is_in_word(*byte)).count()))
        }
        _ => match SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
            Some(symbol) => Ok((TokenKind::Symbol, symbol.len())),
            None => Err(load.invalid(span, format!("unexpected character {first:?}"))),
        },
    }
}

fn number_length(bytes: &[u8]) -> Option<usize> {
    let digits_end =
        |from: usize| from + bytes[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let mut end = digits_end(0);
    if end > 1 && bytes[0] == b'0' {
        return None;
    }
    if bytes.get(end) == Some(&b'.') {
        end = Some(digits_end(end + 1)).filter(|after| *after > end + 1)?;
    }
    if matches!(bytes.get(end), Some(b'e' | b'E')) {
        let digits = end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-')));
        end = digits_end(digits);
        if end == digits {
            return None;
        }
    }
    (!bytes.get(end).is_some_and(|byte| is_in_word(*byte))).then_some(end)
}

fn string_length(rest: &str) -> Option<usize> {
    let mut at = 1;
    loop {
        match rest.as_bytes().get(at)? {
            b'"' => return Some(at + 1),
            b'\n' => return None,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}
