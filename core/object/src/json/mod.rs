//! JSON that is read in place.
//!
//! One pass checks a text's syntax and builds an index of where each value lies. Reading then steps
//! through the index, so nothing is copied, no tree is built, and no depth can overflow the stack.
//! `serde_json` cannot do this: its `Value` costs several times as much as serving a request and
//! stops at depth 128, and its `RawValue` scans the text again for every level that is opened.

mod align;
mod convert;
mod draft;
mod lex;
pub(crate) mod path;
mod scan;
mod splice;
mod string;
mod value;

use std::borrow::Cow;

pub use align::align;
pub use convert::{MAX_TREE_DEPTH, write_tree};
pub use draft::Draft;
pub(crate) use lex::is_same_name;
pub use path::{FieldPath, Step};
pub use scan::SyntaxError;
pub(crate) use scan::{Problem, Scanner};
pub use splice::{Amended, Spliced};
pub use string::write_string;
pub use value::{Json, JsonKind};

use scan::Token;

/// The size limit of a patch. No API server would store the object that a larger patch produces.
/// The limit keeps a patch that copies parts of a small object many times from using up memory.
pub const MAX_PATCH_BYTES: usize = 8 << 20;

/// A JSON text with valid syntax, and the index of its values.
#[derive(Clone, Debug)]
pub struct Document<'a> {
    text: Cow<'a, str>,
    tokens: Vec<Token>,
}

impl<'a> Document<'a> {
    /// Reads a text that holds exactly one JSON value.
    pub fn parse(text: impl Into<Cow<'a, str>>) -> Result<Self, SyntaxError> {
        let text = text.into();
        let mut scanner = Scanner::new(text.len(), usize::MAX);
        scanner.scan_whole(text.as_bytes())?;
        Ok(scanner.into_document(text))
    }

    /// An upper bound on the bytes that the index of `text` takes.
    pub fn index_bytes(text: &str) -> usize {
        scan::most_tokens(text.as_bytes()) * size_of::<Token>()
    }

    /// The outermost value.
    pub fn root(&self) -> Json<'_> {
        Json::at(self, 0)
    }

    /// Notes that the member name at this ordinal was written more than once.
    pub(crate) fn mark_repeated(&mut self, ordinal: usize) {
        self.tokens[ordinal].was_repeated = true;
    }

    /// The bytes that the document's text and index take.
    pub fn memory_bytes(&self) -> usize {
        self.text.len() + size_of_val(self.tokens.as_slice())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn depth_counts_containers_and_not_their_siblings() {
        for (text, depth) in
            [("[]", 1), ("[[],[1],[2,3]]", 2), (r#"{"a":[[1]],"b":[{"c":{}}]}"#, 4)]
        {
            let document = Document::parse(text).unwrap();
            assert!(
                document.root().is_deeper_than(depth - 1) && !document.root().is_deeper_than(depth),
                "{text}"
            );
        }
    }

    #[test]
    fn the_depth_of_an_item_is_not_that_of_its_list() {
        let document = Document::parse("[[[[1]]], [1, 2, 3], [[[1]]]]").unwrap();
        let deep = Vec::from_iter(document.root().items().map(|item| item.is_deeper_than(2)));
        assert_eq!(deep, [true, false, true]);
    }

    #[test]
    fn a_run_that_goes_on_is_not_read_again() {
        for byte in ["1", " "] {
            let mut scanner = Scanner::new(0, usize::MAX);
            scanner.scan(format!("[{}", byte.repeat(3)).as_bytes(), false).unwrap_err();
            // If the scanner read from the start again, it would fail on the `?`.
            let stop = scanner.scan(format!("[?{}", byte.repeat(9)).as_bytes(), false).unwrap_err();
            assert_eq!(stop.problem, Problem::CutShort);
        }
    }

    #[test]
    fn a_text_in_parts_gets_the_index_of_the_whole() {
        let long = "a".repeat(150);
        let text = format!(
            r#"{{"{long}" : ["\u00e9{long}\"", {{   }}, 1234.567], "b\n": "{long}", "c": null}}"#
        );
        let whole = format!("{:?}", Document::parse(text.as_str()).unwrap());
        for step in [1, 7, 64, 100] {
            let mut scanner = Scanner::new(0, usize::MAX);
            for end in (0..text.len()).step_by(step) {
                let stop = scanner.scan(&text.as_bytes()[..end], false).unwrap_err();
                assert_eq!(stop.problem, Problem::CutShort);
            }
            assert_eq!(scanner.scan(text.as_bytes(), false), Ok(text.len()));
            assert_eq!(format!("{:?}", scanner.into_document(text.as_str().into())), whole);
        }
    }
}
