//! Reviews read one after another from a byte stream.

use std::io::{self, Read};

use super::{MAX_REVIEW_BYTES, MAX_REVIEW_VALUES, Review, ReviewError};
use crate::json::{Problem, Scanner};
use crate::text::{Cursor, Position};

const CHUNK: usize = 128 << 10;

/// Why a stream cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum StreamError {
    /// Reading failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The next value cannot be read, so neither can the ones after it.
    #[error(transparent)]
    Review(#[from] ReviewError),
}

/// Splits a stream into JSON values as they arrive, however they are laid out in lines.
///
/// It holds only one value and one chunk of input in memory, and takes time linear in the input.
#[derive(Debug)]
pub struct ReviewStream<R> {
    input: R,
    buffer: Vec<u8>,
    /// The unconsumed input is `buffer[start..end]`, and begins at the position of `cursor`.
    start: usize,
    end: usize,
    cursor: Cursor,
    /// The length of the value last returned.
    returned: usize,
    is_at_end: bool,
}

impl<R: Read> ReviewStream<R> {
    /// Reads from `input`, which needs no buffer of its own.
    pub fn new(input: R) -> Self {
        let buffer = Vec::new();
        let cursor = Cursor::START;
        Self { input, buffer, start: 0, end: 0, cursor, returned: 0, is_at_end: false }
    }

    /// The position at which the last returned or refused value begins.
    pub fn position(&self) -> Position {
        self.cursor.position
    }

    /// Returns the next value, or `None` at the end of the input. It never reads further than it
    /// must.
    pub fn next_review(&mut self) -> Result<Option<Review<'_>>, StreamError> {
        let last_length = std::mem::take(&mut self.returned);
        self.advance(last_length);
        loop {
            self.advance(self.pending().iter().take_while(|b| b" \t\r\n".contains(b)).count());
            match (self.pending().is_empty(), self.is_at_end) {
                (false, _) => break,
                (true, true) => return Ok(None),
                (true, false) => self.read_more()?,
            }
        }
        let mut scanner = Scanner::new(last_length, MAX_REVIEW_VALUES);
        let scanned = loop {
            match scanner.scan(self.pending(), self.is_at_end) {
                Ok(length) if length > MAX_REVIEW_BYTES => Err(ReviewError::TooLarge)?,
                Err(error) if error.problem == Problem::CutShort && !self.is_at_end => {
                    if self.pending().len() > MAX_REVIEW_BYTES {
                        Err(ReviewError::TooLarge)?;
                    }
                    self.read_more()?;
                }
                scanned => break scanned,
            }
        };
        self.returned = scanned.unwrap_or(0);
        let text = self.pending();
        match scanned.and_then(|length| scanner.into_checked_document(&text[..length])) {
            Ok(document) => Ok(Some(Review(document))),
            Err(cause) => Err(ReviewError::from_syntax(cause, self.position(), text).into()),
        }
    }

    fn pending(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    fn advance(&mut self, length: usize) {
        self.cursor.advance(&self.buffer[self.start..][..length]);
        self.start += length;
    }

    fn read_more(&mut self) -> io::Result<()> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        self.buffer.resize(self.buffer.len().max(self.end + CHUNK), 0);
        match self.input.read(&mut self.buffer[self.end..]) {
            Ok(0) => self.is_at_end = true,
            Ok(length) => self.end += length,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
