//! The one pass over a JSON text. It can stop where the input ends and go on when more arrives.

use std::borrow::Cow;

use super::lex::{CutString, literal, peek, short_string_end, string_end};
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
    #[error("expected a JSON value")]
    NoValue,
    #[error("expected nothing after the JSON value")]
    Trailing,
    #[error("expected a member name in double quotes")]
    NoName,
    #[error("expected ':' after the member name")]
    NoColon,
    #[error("expected ',' or '}}'")]
    OpenObject,
    #[error("expected ',' or ']'")]
    OpenList,
    #[error("expected a closing quote, or an escape such as \\n")]
    OpenString,
    #[error("expected an escape such as \\n, \\\\ or \\u and four hexadecimal digits")]
    BadEscape,
    #[error("expected a number")]
    BadNumber,
    #[error("the text is not UTF-8")]
    NotUtf8,
    #[error("the text holds too many values")]
    TooLarge,
}

const HUGE_BYTES: usize = 1 << 20;
const NO_PARENT: u32 = u32::MAX;

/// A problem, and the offset at which it shows.
pub(super) type Stop = (usize, Problem);

/// Where to go on once more text has come.
#[derive(Clone, Copy, Debug, Default)]
struct Checkpoint {
    at: usize,
    is_after_value: bool,
    tokens: usize,
}

#[derive(Debug)]
pub(crate) struct Scanner {
    tokens: Vec<Token>,
    token_limit: usize,
    /// The innermost open container.
    open: u32,
    depth: usize,
    deepest: usize,
    checkpoint: Checkpoint,
    /// So that a long string that arrives in parts is scanned once.
    cut_string: Option<CutString>,
}

impl Scanner {
    pub fn new(expected_bytes: usize, token_limit: usize) -> Self {
        // Growing a large index would hold it twice, and allocators keep middling blocks for the
        // thread that freed them. One huge block goes back whole, and its unused part costs nothing.
        let is_huge = expected_bytes > HUGE_BYTES && token_limit < usize::MAX;
        let room = if is_huge { token_limit } else { (expected_bytes / 8).min(4096) };
        let tokens = Vec::with_capacity(room);
        Self {
            tokens,
            token_limit,
            open: NO_PARENT,
            depth: 0,
            deepest: 0,
            checkpoint: Checkpoint::default(),
            cut_string: None,
        }
    }

    /// Scans a text that must hold one value and nothing more.
    pub fn scan_whole(&mut self, text: &[u8]) -> Result<(), SyntaxError> {
        match peek(text, self.scan(text, true)?) {
            Ok((offset, _)) => Err(SyntaxError { offset, problem: Problem::Trailing }),
            Err(_) => Ok(()),
        }
    }

    /// Scans to the end of the first value and returns that offset.
    ///
    /// After [`Problem::CutShort`] it can be called again with the same text made longer.
    pub fn scan(&mut self, text: &[u8], is_all: bool) -> Result<usize, SyntaxError> {
        if u32::try_from(text.len()).is_err() {
            return Err(SyntaxError { offset: 0, problem: Problem::TooLarge });
        }
        self.run(text, is_all).map_err(|(offset, problem)| match problem {
            Problem::CutShort => SyntaxError { offset: text.len(), problem },
            _ => SyntaxError { offset, problem },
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

    /// Each turn reads what follows a value up to a comma, and then one item or member.
    #[inline(never)]
    fn run(&mut self, text: &[u8], is_all: bool) -> Result<usize, Stop> {
        let Checkpoint { mut at, mut is_after_value, tokens } = self.checkpoint;
        self.tokens.truncate(tokens);
        let mut closer = self.closer();
        loop {
            while is_after_value {
                if self.open == NO_PARENT {
                    return Ok(at);
                }
                let byte;
                (at, byte) = peek(text, at).inspect_err(|_| self.mark(at, true))?;
                if byte == b',' {
                    is_after_value = false;
                } else if byte == closer {
                    closer = self.close(at + 1);
                } else {
                    return Err((
                        at,
                        if closer == b'}' { Problem::OpenObject } else { Problem::OpenList },
                    ));
                }
                at += 1;
            }
            if self.tokens.len() + 2 > self.token_limit {
                return Err((at, Problem::TooLarge));
            }
            self.mark(at, false);
            let mut byte;
            (at, byte) = peek(text, at)?;
            if closer == b'}' {
                (at, byte) = peek(text, self.name(text, at, byte)?)?;
            }
            is_after_value = true;
            match byte {
                b'"' => at = self.string(text, at)?,
                b'{' | b'[' => {
                    let (inside, first) = peek(text, at + 1)?;
                    closer = self.begin(at, byte);
                    (at, is_after_value) = (inside, first == closer);
                }
                _ => {
                    let (kind, length) = literal(&text[at..], is_all).map_err(|it| (at, it))?;
                    at = self.push(kind, at, at + length, false);
                }
            }
        }
    }

    #[inline(always)]
    fn mark(&mut self, at: usize, is_after_value: bool) {
        self.checkpoint = Checkpoint { at, is_after_value, tokens: self.tokens.len() };
    }

    /// Returns the offset behind the colon.
    #[inline(always)]
    fn name(&mut self, text: &[u8], at: usize, first: u8) -> Result<usize, Stop> {
        if first != b'"' {
            return Err((at, Problem::NoName));
        }
        match peek(text, self.string(text, at)?)? {
            (colon, b':') => Ok(colon + 1),
            (other, _) => Err((other, Problem::NoColon)),
        }
    }

    #[inline(always)]
    fn string(&mut self, text: &[u8], at: usize) -> Result<usize, Stop> {
        let (end, has_escapes) = match short_string_end(text, at) {
            Some(end) => (end, false),
            None => string_end(text, at, &mut self.cut_string)?,
        };
        Ok(self.push(JsonKind::String, at, end, has_escapes))
    }

    #[inline(always)]
    fn push(&mut self, kind: JsonKind, start: usize, end: usize, has_escapes: bool) -> usize {
        let next = self.tokens.len() as u32 + 1;
        self.tokens.push(Token { start: start as u32, end: end as u32, next, kind, has_escapes });
        end
    }

    /// Returns the byte that will end the container.
    #[inline(always)]
    fn begin(&mut self, at: usize, opener: u8) -> u8 {
        let (kind, closer) =
            if opener == b'{' { (JsonKind::Object, b'}') } else { (JsonKind::List, b']') };
        let next = std::mem::replace(&mut self.open, self.tokens.len() as u32);
        self.tokens.push(Token { start: at as u32, end: 0, next, kind, has_escapes: false });
        self.depth += 1;
        self.deepest = self.deepest.max(self.depth);
        closer
    }

    /// Returns the byte that will end its parent.
    #[inline(always)]
    fn close(&mut self, end: usize) -> u8 {
        let next = self.tokens.len() as u32;
        let container = &mut self.tokens[self.open as usize];
        container.end = end as u32;
        self.open = std::mem::replace(&mut container.next, next);
        self.depth -= 1;
        self.closer()
    }

    #[inline(always)]
    fn closer(&self) -> u8 {
        let in_object =
            self.tokens.get(self.open as usize).is_some_and(|it| it.kind == JsonKind::Object);
        if in_object { b'}' } else { b']' }
    }
}
