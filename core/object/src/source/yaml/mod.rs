//! Converts YAML to JSON, and records where each value was written.
//!
//! It is built on the parser's events rather than on serde, because kubectl reads scalars, keys and
//! merges differently from every serde front end, and because findings need positions.

mod lenient;
mod merge;
mod rescan;
mod scalar;
pub(super) mod simple;
mod writer;

use std::ops::Range;

use granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, ScanError, Span, StrInput};

pub(crate) use lenient::as_kubectl_reads;
pub use scalar::is_text_when_plain;

use crate::source::SourceDocument;
use crate::text::SourceError;
use writer::Writer;

/// Which rules turn YAML into JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// YAML 1.2's core schema. A repeated key is an error.
    Standard,
    /// What kubectl does: `yes` is true, `0644` is 420, and the last of two keys wins.
    Kubectl,
}

/// An iterator over the documents of a YAML text. It ends after its first error.
pub(crate) struct Documents<'a> {
    parser: Parser<'a, StrInput<'a>>,
    writer: Writer,
    text_length: usize,
    failed: bool,
    /// What the parser objected to, if it was the parser that failed.
    objection: Option<ErrorKind>,
}

impl<'a> Documents<'a> {
    pub(crate) fn new(text: &'a str, dialect: Dialect) -> Self {
        Self {
            parser: Parser::new_from_str_with_options(text, options(dialect)),
            writer: Writer::new(dialect, text.len()),
            text_length: text.len(),
            failed: false,
            objection: None,
        }
    }

    fn next_document(&mut self) -> Result<Option<SourceDocument>, SourceError> {
        while let Some(event) = self.parser.next() {
            let (event, span) = event.map_err(|error| self.syntax_error(&error))?;
            let writer = &mut self.writer;
            let span = bytes_of(span);
            match event {
                Event::Scalar { value, style, anchor_id, tag, .. } => {
                    let is_plain = matches!(style, ScalarStyle::Plain { .. });
                    writer.scalar(&value, is_plain, tag.as_deref(), anchor_id, span)?;
                }
                Event::Alias { anchor_id, .. } => writer.alias(anchor_id, span.start)?,
                Event::SequenceStart { anchor_id, .. } => writer.open(false, anchor_id, span.start),
                Event::MappingStart { anchor_id, .. } => writer.open(true, anchor_id, span.start),
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => writer.close(span.end)?,
                _ => {}
            }
            if let Some(document) = writer.take_document()? {
                return Ok(Some(document));
            }
        }
        Ok(None)
    }

    fn syntax_error(&mut self, error: &ScanError) -> SourceError {
        self.objection = Some(error.kind().clone());
        SourceError::new(error.marker().byte_offset().unwrap_or(self.text_length), error.info())
    }
}

impl Iterator for Documents<'_> {
    type Item = Result<SourceDocument, SourceError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        let next = self.next_document();
        self.failed = next.is_err();
        next.transpose()
    }
}

/// Reads a text that may hold at most one document with content.
pub fn single(text: &str, dialect: Dialect) -> Result<Option<SourceDocument>, SourceError> {
    let mut only = None;
    for document in Documents::new(text, dialect) {
        let document = document?;
        if document.root().is_null() {
            continue;
        }
        if only.is_some() {
            let start = document.span_of(document.root()).start;
            return Err(SourceError::new(start, "expected one YAML document, found a second"));
        }
        only = Some(document);
    }
    Ok(only)
}

fn options(dialect: Dialect) -> Options {
    let mut options = Options::default();
    options.block_scalar_indent_at_least_one = dialect == Dialect::Kubectl;
    options
}

fn bytes_of(span: Span) -> Range<usize> {
    let start = span.start.byte_offset().unwrap_or_default();
    start..span.end.byte_offset().unwrap_or(start).max(start)
}
