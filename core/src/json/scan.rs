//! The one pass over a JSON text. It can stop where the input ends and go on when more arrives.

use std::borrow::Cow;

use super::{Document, JsonKind};

/// One value or member name, in the order of the text.
#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub start: u32,
    pub end: u32,
    /// The first token after this value. While a container is open, its parent instead.
    pub next: u32,
    pub kind: JsonKind,
    pub has_escapes: bool,
}

/// Why a text is not JSON. It never quotes the text, which may hold secrets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct SyntaxError {
    pub(crate) offset: usize,
    pub(crate) problem: Problem,
}

impl SyntaxError {
    /// The byte at which reading stopped.
    pub fn offset(&self) -> usize {
        self.offset
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Problem {
    #[error("the text ends before the JSON value does")]
    CutShort,
    #[error("expected {0}")]
    Expected(&'static str),
    #[error("the text is not UTF-8")]
    NotUtf8,
    #[error("the text holds too many values")]
    TooLarge,
}

/// What may come next.
#[derive(Clone, Copy, Debug)]
enum Step {
    Value,
    FirstItem,
    FirstName,
    Name,
    RestOfName,
    Colon,
    RestOfString,
    AfterValue,
}

const NO_PARENT: u32 = u32::MAX;

#[derive(Debug)]
pub(crate) struct Scanner {
    tokens: Vec<Token>,
    token_limit: usize,
    at: usize,
    step: Step,
    /// The innermost open container.
    open: u32,
    depth: usize,
    deepest: usize,
}

impl Scanner {
    pub fn new(expected_bytes: usize, token_limit: usize) -> Self {
        Self {
            tokens: Vec::with_capacity((expected_bytes / 8).min(4096)),
            token_limit,
            at: 0,
            step: Step::Value,
            open: NO_PARENT,
            depth: 0,
            deepest: 0,
        }
    }

    /// Scans a text that must hold one value and nothing more.
    pub fn scan_whole(&mut self, text: &[u8]) -> Result<(), SyntaxError> {
        self.scan(text, true)?;
        match self.peek(text) {
            Ok(_) => Err(self.error(Problem::Expected("nothing after the JSON value"))),
            Err(_) => Ok(()),
        }
    }

    /// Scans to the end of the first value and returns that offset.
    ///
    /// After [`Problem::CutShort`] it can be called again with the same text made longer.
    pub fn scan(&mut self, text: &[u8], is_all: bool) -> Result<usize, SyntaxError> {
        if u32::try_from(text.len()).is_err() {
            return Err(self.error(Problem::TooLarge));
        }
        self.run(text, is_all).map_err(|problem| match problem {
            Problem::CutShort => SyntaxError { offset: text.len(), problem },
            _ => self.error(problem),
        })
    }

    /// Joins the index to the text that was scanned.
    pub fn into_document(self, text: Cow<'_, str>) -> Document<'_> {
        Document { text, tokens: self.tokens, depth: self.deepest }
    }

    /// Like [`Self::into_document`], for bytes not yet known to be UTF-8.
    pub fn into_checked_document(self, text: &[u8]) -> Result<Document<'_>, SyntaxError> {
        match str::from_utf8(text) {
            Ok(text) => Ok(self.into_document(Cow::Borrowed(text))),
            Err(error) => {
                Err(SyntaxError { offset: error.valid_up_to(), problem: Problem::NotUtf8 })
            }
        }
    }

    fn error(&self, problem: Problem) -> SyntaxError {
        SyntaxError { offset: self.at, problem }
    }

    fn run(&mut self, text: &[u8], is_all: bool) -> Result<usize, Problem> {
        loop {
            let step = self.step;
            match step {
                Step::Value => self.value(text, is_all)?,
                Step::FirstItem if self.peek(text)? == b']' => self.close(),
                Step::FirstItem => self.value(text, is_all)?,
                Step::FirstName if self.peek(text)? == b'}' => self.close(),
                Step::FirstName | Step::Name => self.name(text)?,
                Step::RestOfName => self.rest_of_string(text, Step::Colon)?,
                Step::Colon => self.colon(text)?,
                Step::RestOfString => self.rest_of_string(text, Step::AfterValue)?,
                Step::AfterValue if self.open == NO_PARENT => return Ok(self.at),
                Step::AfterValue => self.after_value(text)?,
            }
        }
    }

    /// The next byte that is not white space.
    #[inline(always)]
    fn peek(&mut self, text: &[u8]) -> Result<u8, Problem> {
        loop {
            match *text.get(self.at).ok_or(Problem::CutShort)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Ok(byte),
            }
        }
    }

    /// Notes a token of `length` bytes and steps over them.
    #[inline(always)]
    fn push(&mut self, kind: JsonKind, length: usize, then: Step) -> Result<(), Problem> {
        if self.tokens.len() >= self.token_limit {
            return Err(Problem::TooLarge);
        }
        let (start, next) = (self.at as u32, self.tokens.len() as u32 + 1);
        self.at += length;
        self.tokens.push(Token { start, end: self.at as u32, next, kind, has_escapes: false });
        self.step = then;
        Ok(())
    }

    #[inline(always)]
    fn value(&mut self, text: &[u8], is_all: bool) -> Result<(), Problem> {
        match self.peek(text)? {
            b'"' => {
                self.push(JsonKind::String, 1, Step::RestOfString)?;
                self.rest_of_string(text, Step::AfterValue)
            }
            b'{' => self.begin(JsonKind::Object, Step::FirstName),
            b'[' => self.begin(JsonKind::List, Step::FirstItem),
            b't' => self.word(text, b"true", JsonKind::Bool),
            b'f' => self.word(text, b"false", JsonKind::Bool),
            b'n' => self.word(text, b"null", JsonKind::Null),
            b'-' | b'0'..=b'9' => {
                let length = number_length(&text[self.at..], is_all)?;
                self.push(JsonKind::Number, length, Step::AfterValue)
            }
            _ => Err(Problem::Expected("a JSON value")),
        }
    }

    #[inline(always)]
    fn name(&mut self, text: &[u8]) -> Result<(), Problem> {
        if self.peek(text)? != b'"' {
            return Err(Problem::Expected("a member name in double quotes"));
        }
        self.push(JsonKind::String, 1, Step::RestOfName)?;
        self.rest_of_string(text, Step::Colon)?;
        self.colon(text)
    }

    #[inline(always)]
    fn colon(&mut self, text: &[u8]) -> Result<(), Problem> {
        if self.peek(text)? != b':' {
            return Err(Problem::Expected("':' after the member name"));
        }
        self.at += 1;
        self.step = Step::Value;
        Ok(())
    }

    #[inline(always)]
    fn after_value(&mut self, text: &[u8]) -> Result<(), Problem> {
        let in_object = self.tokens[self.open as usize].kind == JsonKind::Object;
        match (self.peek(text)?, in_object) {
            (b',', _) => {
                self.at += 1;
                self.step = if in_object { Step::Name } else { Step::Value };
            }
            (b'}', true) | (b']', false) => self.close(),
            (_, true) => return Err(Problem::Expected("',' or '}'")),
            (_, false) => return Err(Problem::Expected("',' or ']'")),
        }
        Ok(())
    }

    #[inline(always)]
    fn begin(&mut self, kind: JsonKind, then: Step) -> Result<(), Problem> {
        let index = self.tokens.len();
        self.push(kind, 1, then)?;
        self.tokens[index].next = std::mem::replace(&mut self.open, index as u32);
        self.depth += 1;
        self.deepest = self.deepest.max(self.depth);
        Ok(())
    }

    #[inline(always)]
    fn close(&mut self) {
        self.at += 1;
        let next = self.tokens.len() as u32;
        let container = &mut self.tokens[self.open as usize];
        container.end = self.at as u32;
        self.open = std::mem::replace(&mut container.next, next);
        self.depth -= 1;
        self.step = Step::AfterValue;
    }

    fn word(&mut self, text: &[u8], word: &[u8], kind: JsonKind) -> Result<(), Problem> {
        let rest = &text[self.at..];
        if rest.starts_with(word) {
            self.push(kind, word.len(), Step::AfterValue)
        } else if word.starts_with(rest) {
            Err(Problem::CutShort)
        } else {
            Err(Problem::Expected("a JSON value"))
        }
    }

    /// Finishes the string that the last token began.
    #[inline(always)]
    fn rest_of_string(&mut self, text: &[u8], then: Step) -> Result<(), Problem> {
        let index = self.tokens.len() - 1;
        loop {
            self.at = end_of_plain_run(text, self.at);
            match *text.get(self.at).ok_or(Problem::CutShort)? {
                b'"' => break,
                b'\\' => {
                    self.at += escape_length(&text[self.at..])?;
                    self.tokens[index].has_escapes = true;
                }
                _ => return Err(Problem::Expected("a closing quote, or an escape such as \\n")),
            }
        }
        self.at += 1;
        self.tokens[index].end = self.at as u32;
        self.step = then;
        Ok(())
    }
}

/// The offset of the first quote, backslash or control character from `at` on, or the text's end.
///
/// Tests eight bytes at once: `(x - ONES * n) & !x` sets the top bit of the first byte below `n`.
#[inline(always)]
fn end_of_plain_run(text: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let below = |word: u64, bound: u8| word.wrapping_sub(ONES * u64::from(bound)) & !word;
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    while let Some(chunk) = text.get(at..).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(*chunk);
        let found = (below(word, b' ') | equal(word, b'"') | equal(word, b'\\')) & (ONES << 7);
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    at + text[at..]
        .iter()
        .take_while(|&&byte| byte >= b' ' && byte != b'"' && byte != b'\\')
        .count()
}

fn escape_length(escape: &[u8]) -> Result<usize, Problem> {
    match *escape.get(1).ok_or(Problem::CutShort)? {
        b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => Ok(2),
        b'u' if !escape[2..].iter().take(4).all(u8::is_ascii_hexdigit) => {
            Err(Problem::Expected("four hexadecimal digits after \\u"))
        }
        b'u' if escape.len() < 6 => Err(Problem::CutShort),
        b'u' => Ok(6),
        _ => Err(Problem::Expected("an escape such as \\n or \\\\")),
    }
}

fn number_length(text: &[u8], is_all: bool) -> Result<usize, Problem> {
    let after_digits =
        |from: usize| match text[from..].iter().take_while(|byte| byte.is_ascii_digit()).count() {
            0 if from == text.len() => Err(Problem::CutShort),
            0 => Err(Problem::Expected("a number")),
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
