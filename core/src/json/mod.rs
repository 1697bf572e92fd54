//! JSON that is read in place.
//!
//! One pass checks a text's syntax and notes where each value lies. Reading then steps from note
//! to note, so nothing is copied, no tree is built, and no depth can overflow the stack.
//! `serde_json` cannot do this: its `Value` costs several times what serving a request does and
//! stops at depth 128, and its `RawValue` scans the text again for every level that is opened.

mod align;
mod convert;
mod draft;
mod lex;
mod scan;
mod string;
mod value;

use std::borrow::Cow;

pub(crate) use align::align;
pub(crate) use convert::MAX_TREE_DEPTH;
pub(crate) use draft::Draft;
pub use scan::SyntaxError;
pub(crate) use scan::{Problem, Scanner};
pub(crate) use string::write_string;
pub use value::{Json, JsonKind};

use scan::Token;

/// A JSON text with valid syntax, and the index of its values.
#[derive(Clone, Debug)]
pub struct Document<'a> {
    text: Cow<'a, str>,
    tokens: Vec<Token>,
    depth: usize,
}

impl<'a> Document<'a> {
    /// Reads a text that holds exactly one JSON value.
    pub fn parse(text: impl Into<Cow<'a, str>>) -> Result<Self, SyntaxError> {
        let text = text.into();
        let mut scanner = Scanner::new(text.len(), usize::MAX);
        scanner.scan_whole(text.as_bytes())?;
        Ok(scanner.into_document(text))
    }

    /// The outermost value.
    pub fn root(&self) -> Json<'_> {
        Json::at(self, 0)
    }

    /// Lists and objects nest at most this deep.
    pub(crate) fn depth(&self) -> usize {
        self.depth
    }
}
