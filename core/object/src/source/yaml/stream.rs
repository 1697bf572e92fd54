//! Finds the documents of a YAML text.
//!
//! kubectl does not leave this to its parser. It first cuts the text at each line that starts with
//! `---`, and then parses one document from each piece.

use super::copies::Copies;
use super::cursor::{Cursor, Scope};
use super::dialect::Syntax;
use super::problem::Problem;
use super::writer::Writer;
use super::{Dialect, parser};
use crate::source::SourceDocument;
use crate::text::SourceError;

const OUTERMOST: Scope = Scope { indent: 0, is_in_brackets: false };

/// An iterator over the documents of a YAML text. It ends after its first error.
pub(crate) struct Documents<'a> {
    text: &'a str,
    syntax: Syntax,
    writer: Writer,
    /// The offset at which the next piece starts.
    next: usize,
    /// The rest of the current piece, if it may hold more documents.
    unfinished: Option<Cursor<'a>>,
}

impl<'a> Documents<'a> {
    pub(crate) fn new(text: &'a str, dialect: Dialect) -> Self {
        let writer = Writer::new(dialect, text.len());
        Self { text, syntax: dialect.syntax(), writer, next: 0, unfinished: None }
    }

    /// Reads on to the end of a document or of a piece. Returns `None` if there was no document.
    fn read_next(&mut self) -> Result<Option<SourceDocument>, SourceError> {
        match self.syntax {
            Syntax::Kubectl => self.read_as_kubectl()?,
            Syntax::Wide => self.read_wide()?,
        }
        self.writer.take_document()
    }

    fn read_as_kubectl(&mut self) -> Result<(), SourceError> {
        let start = self.next;
        let content = self.skip_separator(start)?;
        let mut cursor = self.cut_piece(content)?;
        cursor.skip_to_content(OUTERMOST)?;
        if cursor.is_at_directive() {
            return Err(Problem::Directive.at(cursor.at));
        }
        // A `---` is still here if a byte order mark, or a line break that is no line feed, hid it.
        let has_hidden_marker = cursor.is_at_marker() && cursor.peek() == Some(b'-');
        if has_hidden_marker {
            cursor.at += "---".len();
            cursor.is_in_indentation = false;
        }
        if content > start || !cursor.is_at_end_of_document() {
            parser::read(&mut cursor, &mut self.writer)?;
        }
        skip_end_of_document(&mut cursor)
    }

    /// Here a piece may hold several documents, and each may start on the line of its `---`.
    fn read_wide(&mut self) -> Result<(), SourceError> {
        let mut cursor = match self.unfinished.take() {
            Some(cursor) => cursor,
            None => self.cut_piece(self.next)?,
        };
        skip_to_document(&mut cursor)?;
        if cursor.is_at_directive() {
            cursor.skip_to_end_of_line();
        } else if cursor.is_at_marker() && cursor.peek() == Some(b'.') {
            cursor.at += "...".len();
            cursor.is_in_indentation = false;
        } else if cursor.peek().is_some() {
            if cursor.is_at_marker() {
                cursor.at += "---".len();
                cursor.is_in_indentation = false;
                skip_to_document(&mut cursor)?;
            }
            parser::read(&mut cursor, &mut self.writer)?;
            if !cursor.is_at_end_of_document() {
                return Err(Problem::AfterDocument.at(cursor.at));
            }
        }
        self.unfinished = cursor.peek().is_some().then_some(cursor);
        Ok(())
    }

    /// Takes the text up to the next separator, and returns a cursor at the offset `content` in it.
    fn cut_piece(&mut self, content: usize) -> Result<Cursor<'a>, SourceError> {
        self.next = self.separator_after(self.next);
        Cursor::new(&self.text[..self.next], content, self.syntax)
    }

    /// Returns the offset after the separator at `start`, or `start` if there is none.
    fn skip_separator(&self, start: usize) -> Result<usize, SourceError> {
        if !self.is_separator_at(start) {
            return Ok(start);
        }
        let after = start + "---".len();
        let line = self.text[after..].split_inclusive('\n').next().unwrap_or_default();
        let end = after + line.len();
        match line.trim_start() {
            "" => Ok(end),
            // In a file whose lines end with a carriage return alone, the comment ends there too.
            text if text.starts_with('#') => Ok(line.find('\r').map_or(end, |place| after + place)),
            text => Err(Problem::TextAfterSeparator.at(end - text.len())),
        }
    }

    /// The offset of the first separator on a later line than `start`, or the end of the text.
    fn separator_after(&self, start: usize) -> usize {
        memchr::memmem::find_iter(&self.text.as_bytes()[start..], b"\n---")
            .map(|line_break| start + line_break + 1)
            .find(|&line| self.is_separator_at(line))
            .unwrap_or(self.text.len())
    }

    fn is_separator_at(&self, line: usize) -> bool {
        self.text[line..].strip_prefix("---").is_some_and(|rest| {
            self.syntax == Syntax::Kubectl
                || rest.is_empty()
                || rest.starts_with([' ', '\t', '\r', '\n', '#'])
        })
    }
}

/// Why [`first`] has no document.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotRead {
    /// The text is not YAML, or JSON cannot hold it.
    Invalid,
    /// Reading it takes more copies than were allowed.
    TooManyCopies,
}

/// Reads the first document of a text, if it has one. Its anchors, aliases, merge keys and repeated
/// keys may together copy `most_copied` bytes of JSON. All other work grows with the text's length.
pub fn first(
    text: &str,
    dialect: Dialect,
    most_copied: usize,
) -> Result<Option<SourceDocument>, NotRead> {
    let mut documents = Documents::new(text, dialect);
    documents.writer.copies = Copies::at_most(most_copied);
    match documents.next().transpose() {
        Ok(document) => Ok(document),
        Err(_) if documents.writer.copies.is_overspent => Err(NotRead::TooManyCopies),
        Err(_) => Err(NotRead::Invalid),
    }
}

/// Fails on what kubectl takes after some separators, but not after the one that starts this chunk.
/// The first line of an input differs from later ones, because kubectl leaves it to its parser.
pub(crate) fn check_separator(chunk: &str, is_first: bool) -> Result<(), SourceError> {
    let Some(rest) = chunk.strip_prefix("---") else { return Ok(()) };
    if is_first && rest.starts_with('#') {
        return Err(Problem::TightComment.at("---".len()));
    }
    let mut offset = chunk.find('\n').map_or(chunk.len(), |line_break| line_break + 1);
    if is_first {
        let has_mark = chunk[offset..].starts_with('\u{FEFF}');
        return if has_mark { Err(Problem::ByteOrderMark.at(offset)) } else { Ok(()) };
    }
    for line in chunk[offset..].split_inclusive('\n') {
        match line.split_whitespace().next() {
            Some("...") if line.starts_with('.') => return Err(Problem::EndOfNothing.at(offset)),
            Some(word) if !word.starts_with('#') => break,
            _ => offset += line.len(),
        }
    }
    Ok(())
}

/// Steps over white space and comments, and over the byte order marks of files that were joined.
fn skip_to_document(cursor: &mut Cursor<'_>) -> Result<(), SourceError> {
    cursor.skip_to_content(OUTERMOST)?;
    while cursor.is_at_byte_order_mark() {
        cursor.at += '\u{FEFF}'.len_utf8();
        cursor.line = cursor.at;
        cursor.skip_to_content(OUTERMOST)?;
    }
    Ok(())
}

/// Steps over `...` and directives, and fails if anything else is left of the piece. kubectl would
/// drop that text in silence, which its author cannot have meant.
fn skip_end_of_document(cursor: &mut Cursor<'_>) -> Result<(), SourceError> {
    let mut hidden_separator = None;
    while cursor.peek().is_some() {
        let is_known = cursor.rest().starts_with(b"%YAML ") || cursor.rest().starts_with(b"%TAG ");
        if cursor.is_at_directive() && is_known {
            cursor.skip_to_end_of_line();
        } else if cursor.is_at_marker() {
            if cursor.peek() == Some(b'-') {
                hidden_separator = Some(cursor.at);
            }
            cursor.at += "...".len();
        } else if let Some(separator) = hidden_separator {
            return Err(Problem::HiddenSeparator.at(separator));
        } else {
            return Err(Problem::AfterDocument.at(cursor.at));
        }
        // As within brackets, indentation means nothing here, so tabs do no harm.
        cursor.skip_to_content(Scope { is_in_brackets: true, ..OUTERMOST })?;
    }
    Ok(())
}

impl Iterator for Documents<'_> {
    type Item = Result<SourceDocument, SourceError>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.next < self.text.len() || self.unfinished.is_some() {
            let read = self.read_next();
            if read.is_err() {
                self.next = self.text.len();
            }
            if let Some(read) = read.transpose() {
                return Some(read);
            }
        }
        None
    }
}
