//! The single pass that checks and indexes a JSON text. It can stop where the input ends, and
//! resume when more arrives.

use std::borrow::Cow;
use std::ops::Range;

use super::lex::{Marks, expect, is_one_run, literal, peek};
use super::{Document, JsonKind};

/// One value or member name, in the order of the text.
#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub start: u32,
    pub end: u32,
    /// The index of the first token after this value. While a container is still open, this holds
    /// the index of its parent instead.
    pub next: u32,
    pub kind: JsonKind,
    pub has_escapes: bool,
    /// Whether this is a member name that stood twice in the YAML from which the JSON was made.
    pub was_repeated: bool,
}

/// Why a text is not JSON. The error never quotes the text, which may hold secrets.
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
    #[error("there is not enough memory to read the text")]
    NoMemory,
}

/// The number of tokens in an object member: its name and its value.
const MEMBER: usize = 2;

/// Up to this length of text, the size of the index is guessed. The tokens of a longer text are
/// counted first, because an index is held twice while it is reallocated.
const GUESSED_BYTES: usize = 32 << 10;

/// The index sizes to avoid for a review. The allocator keeps a freed block of up to 32 MiB for
/// reuse. A larger block goes back to the system, and its unused part costs nothing. So an index
/// that would fall in this range is given the range's upper end instead.
const KEPT_TOKENS: Range<usize> = (4 << 20) / size_of::<Token>()..(33 << 20) / size_of::<Token>();

const NO_PARENT: u32 = u32::MAX;

/// A problem, and the offset at which it was found.
pub(super) type Stop = (usize, Problem);

/// Where the scan resumes once more text has arrived.
#[derive(Clone, Copy, Debug, Default)]
struct Checkpoint {
    at: usize,
    is_after_value: bool,
}

/// How far the scan had read when the text ended. With this, a long string, number or run of white
/// space that arrives in parts is reread from its start only once, when its end has arrived.
#[derive(Clone, Copy, Debug)]
enum Cut {
    InString(usize),
    Elsewhere(usize),
}

#[derive(Debug)]
pub(crate) struct Scanner {
    tokens: Vec<Token>,
    token_limit: usize,
    /// The innermost open container.
    open: u32,
    checkpoint: Checkpoint,
    cut: Option<Cut>,
}

pub(super) fn most_tokens(text: &[u8]) -> usize {
    // Every token but the first follows one of these bytes.
    let before = b",:[{".map(|byte| memchr::memchr_iter(byte, text).count());
    before.iter().sum::<usize>() + MEMBER
}

impl Scanner {
    pub(crate) fn new(expected_bytes: usize, token_limit: usize) -> Self {
        Self {
            tokens: Vec::with_capacity(expected_bytes.min(GUESSED_BYTES) / 8),
            token_limit,
            open: NO_PARENT,
            checkpoint: Checkpoint::default(),
            cut: None,
        }
    }

    /// Scans a text that must hold one value and nothing more.
    pub(crate) fn scan_whole(&mut self, text: &[u8]) -> Result<(), SyntaxError> {
        if text.len() > GUESSED_BYTES {
            let needed = most_tokens(text);
            let is_kept = self.token_limit < usize::MAX && KEPT_TOKENS.contains(&needed);
            // A limit on address space may leave no room for the unused part.
            if !is_kept || self.make_room(KEPT_TOKENS.end).is_err() {
                self.make_room(needed).map_err(|problem| SyntaxError { offset: 0, problem })?;
            }
        }
        match peek(text, self.scan(text, true)?) {
            Ok((offset, _)) => Err(SyntaxError { offset, problem: Problem::Trailing }),
            Err(_) => Ok(()),
        }
    }

    /// Scans to the end of the first value and returns that offset.
    ///
    /// After [`Problem::CutShort`], call it again with the same text plus the newly arrived bytes.
    pub(crate) fn scan(&mut self, text: &[u8], is_all: bool) -> Result<usize, SyntaxError> {
        if u32::try_from(text.len()).is_err() {
            return Err(SyntaxError { offset: 0, problem: Problem::TooLarge });
        }
        self.run(text, is_all).map_err(|(offset, problem)| match problem {
            Problem::CutShort => SyntaxError { offset: text.len(), problem },
            _ => SyntaxError { offset, problem },
        })
    }

    /// Joins the index to the text that was scanned.
    pub(crate) fn into_document(self, text: Cow<'_, str>) -> Document<'_> {
        Document { text, tokens: self.tokens }
    }

    /// Like [`Self::into_document`], for bytes not yet known to be UTF-8.
    pub(crate) fn into_checked_document(self, text: &[u8]) -> Result<Document<'_>, SyntaxError> {
        match simdutf8::compat::from_utf8(text) {
            Ok(text) => Ok(self.into_document(Cow::Borrowed(text))),
            Err(error) => {
                Err(SyntaxError { offset: error.valid_up_to(), problem: Problem::NotUtf8 })
            }
        }
    }

    #[inline(never)]
    fn run(&mut self, text: &[u8], is_all: bool) -> Result<usize, Stop> {
        match self.cut.take() {
            Some(Cut::InString(at)) => {
                let ended = Marks::default().string_end(text, at);
                ended.inspect_err(|&(reached, _)| self.cut = Some(Cut::InString(reached)))?;
            }
            Some(Cut::Elsewhere(end)) if !is_all && is_one_run(&text[end.saturating_sub(1)..]) => {
                self.cut = Some(Cut::Elsewhere(text.len()));
                return Err((text.len(), Problem::CutShort));
            }
            _ => {}
        }
        let mut checkpoint = self.checkpoint;
        let ended = self.values(text, is_all, &mut checkpoint);
        self.checkpoint = checkpoint;
        if ended.is_err() {
            self.cut.get_or_insert(Cut::Elsewhere(text.len()));
            // Drop a member name whose value was not reached. It is scanned again with its value.
            self.tokens.pop_if(|last| last.start as usize >= checkpoint.at);
        }
        ended
    }

    /// The main loop. Each iteration reads any closing brackets and the comma after a value, and
    /// then one item or member.
    #[inline(always)]
    fn values(&mut self, text: &[u8], is_all: bool, last: &mut Checkpoint) -> Result<usize, Stop> {
        let Checkpoint { mut at, mut is_after_value } = *last;
        let mut closer = self.closer();
        let mut marks = Marks::default();
        let mut room = self.room();
        loop {
            while is_after_value {
                if self.open == NO_PARENT {
                    return Ok(at);
                }
                let byte;
                (at, byte) =
                    peek(text, at).inspect_err(|_| *last = Checkpoint { at, is_after_value })?;
                if byte == b',' {
                    is_after_value = false;
                } else if byte == closer {
                    closer = self.close(at + 1);
                } else if closer == b'}' {
                    return Err((at, Problem::OpenObject));
                } else {
                    return Err((at, Problem::OpenList));
                }
                at += 1;
            }
            *last = Checkpoint { at, is_after_value };
            if self.tokens.len() + MEMBER > room {
                room = self.make_room(MEMBER).map_err(|problem| (at, problem))?;
            }
            if closer == b'}' {
                at = expect(b'"', text, at, Problem::NoName)?;
                at = expect(b':', text, self.string(text, at, &mut marks)?, Problem::NoColon)? + 1;
            }
            let byte;
            (at, byte) = peek(text, at)?;
            is_after_value = true;
            match byte {
                b'"' => at = self.string(text, at, &mut marks)?,
                b'{' | b'[' => {
                    let (kind, end) = if byte == b'{' {
                        (JsonKind::Object, b'}')
                    } else {
                        (JsonKind::List, b']')
                    };
                    let (inside, first) = peek(text, at + 1)?;
                    if first == end {
                        at = self.push(kind, at, inside + 1, false);
                    } else {
                        self.begin(kind, at);
                        (at, closer, is_after_value) = (inside, end, false);
                    }
                }
                _ => {
                    let (kind, length) =
                        literal(&text[at..], is_all).map_err(|problem| (at, problem))?;
                    at = self.push(kind, at, at + length, false);
                }
            }
        }
    }

    fn room(&self) -> usize {
        self.tokens.capacity().min(self.token_limit)
    }

    #[cold]
    fn make_room(&mut self, more: usize) -> Result<usize, Problem> {
        let allowed = self.token_limit - self.tokens.len();
        if allowed < MEMBER {
            return Err(Problem::TooLarge);
        }
        self.tokens.try_reserve(more.min(allowed)).map_err(|_| Problem::NoMemory)?;
        Ok(self.room())
    }

    #[inline(always)]
    fn string(&mut self, text: &[u8], start: usize, marks: &mut Marks) -> Result<usize, Stop> {
        let ended = marks.string_end(text, start + 1);
        let (end, has_escapes) =
            ended.inspect_err(|&(at, _)| self.cut = Some(Cut::InString(at)))?;
        Ok(self.push(JsonKind::String, start, end, has_escapes))
    }

    #[inline(always)]
    fn push(&mut self, kind: JsonKind, start: usize, end: usize, has_escapes: bool) -> usize {
        let next = self.tokens.len() as u32 + 1;
        self.tokens.push(Token {
            start: start as u32,
            end: end as u32,
            next,
            kind,
            has_escapes,
            was_repeated: false,
        });
        end
    }

    #[inline(always)]
    fn begin(&mut self, kind: JsonKind, at: usize) {
        let next = std::mem::replace(&mut self.open, self.tokens.len() as u32);
        self.tokens.push(Token {
            start: at as u32,
            end: 0,
            next,
            kind,
            has_escapes: false,
            was_repeated: false,
        });
    }

    /// Closes the innermost open container, and returns the byte that will close its parent.
    #[inline(always)]
    fn close(&mut self, end: usize) -> u8 {
        let next = self.tokens.len() as u32;
        let container = &mut self.tokens[self.open as usize];
        container.end = end as u32;
        self.open = std::mem::replace(&mut container.next, next);
        self.closer()
    }

    #[inline(always)]
    fn closer(&self) -> u8 {
        let in_object =
            self.tokens.get(self.open as usize).is_some_and(|token| token.kind == JsonKind::Object);
        if in_object { b'}' } else { b']' }
    }
}
