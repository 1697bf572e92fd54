//! Converts YAML to JSON, and records where each value was written.
//!
//! The reader is our own, because kubectl's parser follows neither YAML 1.1 nor 1.2 to the letter, and
//! a manifest must mean here what it means there. `stream` finds the documents, `parser` reads the
//! structure of each, and `writer` turns its values into JSON.

mod block_text;
mod copies;
mod cursor;
mod dialect;
mod merge;
mod parser;
mod plain;
mod problem;
mod properties;
mod quoted;
mod scalar;
mod stream;
mod writer;

pub use dialect::Dialect;
pub use scalar::is_text_when_plain;
pub(crate) use stream::{Documents, check_separator};
pub use stream::{NotRead, first};

use crate::source::SourceDocument;
use crate::text::SourceError;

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
