//! Finds the parser's objections to a text one after another, without reading it again from its start.
//!
//! The scanner stops at its first error. So the place of each error is overwritten in a scratch copy,
//! and a new scanner starts a little before it. Every change keeps the copy's length, so its offsets
//! are those of the original.

use std::ops::Range;

use granit_parser::{ErrorKind, ScalarStyle, Scanner, StrInput, TokenType};

use super::{Dialect, bytes_of, options};

/// Text is scanned again if there is no place to start in between, as in one long string. This bounds
/// the bytes of all scans together.
const MOST_BYTES_SCANNED: usize = 256 << 20;

pub(super) struct Rescan {
    /// The scratch copy. It has the structure of the original from `start` on, but not its values.
    pub(super) text: String,
    start: usize,
    bytes_scanned: usize,
}

/// The last place at which a new scanner would have the state of the running one.
#[derive(Default)]
struct Checkpoint {
    /// The start of a line with a key or an item of a block collection. What the scanner makes of the
    /// text after such a line depends on no earlier indentation.
    line: usize,
    /// The offset of the outermost flow collection that is open.
    flow_start: usize,
    /// The brackets of the flow collections that are open.
    open: String,
    /// Whether those have a plain scalar. After one, the scanner asks for less indentation.
    has_plain: bool,
    /// The offset after the last comma of an open flow collection, and a short text that leaves the
    /// scanner as that collection does up to there.
    comma: Option<(usize, String)>,
}

impl Rescan {
    pub(super) fn new(text: &str) -> Self {
        Self { text: text.to_owned(), start: 0, bytes_scanned: 0 }
    }

    /// The scanner's next error, with its offset. Overwrite its cause before calling this again.
    pub(super) fn next_objection(&mut self) -> Option<(ErrorKind, usize)> {
        if self.bytes_scanned > MOST_BYTES_SCANNED {
            return None;
        }
        let text = &self.text[self.start..];
        let mut checkpoint = Checkpoint::default();
        let mut scanner = Scanner::with_options(StrInput::new(text), options(Dialect::Kubectl));
        let mut is_item = false;
        let error = loop {
            let (span, token) = match scanner.next()? {
                Ok(token) => token.into_parts(),
                Err(error) => break error,
            };
            checkpoint.pass(&token, bytes_of(span), is_item, text);
            is_item = matches!(token, TokenType::BlockEntry { .. });
        };
        let offset = self.start + error.marker().byte_offset()?;
        self.bytes_scanned += scanner.mark().byte_offset()?;
        drop(scanner);
        self.move_to(checkpoint);
        Some((error.kind().clone(), offset))
    }

    /// Writes `stand_in` at the end of `range`, and fills the rest of the range with line breaks.
    pub(super) fn overwrite(&mut self, range: Range<usize>, stand_in: &str) {
        let padded = "\n".repeat(range.len() - stand_in.len()) + stand_in;
        self.text.replace_range(range, &padded);
    }

    fn move_to(&mut self, Checkpoint { line, flow_start, comma, .. }: Checkpoint) {
        let Some((end, brackets)) = comma else {
            self.start += line;
            return;
        };
        // Within a flow collection, the text that opens it takes the place of its finished entries.
        let opening = self.text[self.start + line..self.start + flow_start].to_owned() + &brackets;
        let end = self.start + end;
        self.start = self.text.floor_char_boundary(end - opening.len());
        self.overwrite(self.start..end, &opening);
    }
}

impl Checkpoint {
    /// Takes note of a token. With `is_item`, the token follows the dash of a list item.
    fn pass(&mut self, token: &TokenType<'_>, span: Range<usize>, is_item: bool, text: &str) {
        let offset = span.start;
        let is_key = matches!(token, TokenType::Key { .. });
        if self.open.is_empty() && (is_key || is_item) {
            let before = text[..offset].trim_end_matches([' ', '-']);
            let begins_line = before.is_empty() || before.ends_with(['\n', '\r']);
            if begins_line && (is_key || text[before.len()..offset].contains('-')) {
                self.line = before.len();
            }
        }
        // The scanner also makes up tokens for the mapping in `[a: b]`, and those have no text.
        let written = text[span].chars().next();
        match (token, written) {
            (TokenType::FlowSequenceStart { .. }, Some(bracket @ '['))
            | (TokenType::FlowMappingStart { .. }, Some(bracket @ '{')) => {
                if self.open.is_empty() {
                    self.flow_start = offset;
                    self.has_plain = false;
                }
                self.open.push(bracket);
            }
            (TokenType::FlowSequenceEnd { .. }, Some(']'))
            | (TokenType::FlowMappingEnd { .. }, Some('}')) => {
                self.open.pop();
                if self.open.is_empty() {
                    self.comma = None;
                }
            }
            (TokenType::FlowEntry { .. }, Some(',')) if !self.open.is_empty() => {
                let mut brackets = self.open.clone();
                if self.has_plain {
                    brackets.insert_str(1, "x,");
                }
                self.comma = Some((offset + 1, brackets));
            }
            (TokenType::Scalar { style: ScalarStyle::Plain { .. }, .. }, _) => {
                self.has_plain = true
            }
            _ => {}
        }
    }
}
