//! Parses an expression: `scan` prepares the text, the `jmespath` crate reads its grammar, and
//! `convert` turns the crate's tree into ours.

mod convert;
mod scan;

use jmespath::{ErrorReason, JmespathError};
pub use scan::{MAX_BYTES, MAX_NESTING, MAX_TOKENS};

use crate::ParseError;
use crate::build::ALLOCATION;
use crate::tree::{Chain, Operation};

/// A token gives at most one operation, which has at most two allocations of its own.
const BYTES_PER_TOKEN: usize = size_of::<Operation>() + 2 * ALLOCATION;

pub(crate) struct Parsed {
    pub chain: Chain,
    /// An upper bound on the bytes of the chain.
    pub bytes: usize,
    /// Whether its result can be nested more deeply than its input.
    pub may_deepen: bool,
}

pub(crate) fn parse(text: &str) -> Result<Parsed, ParseError> {
    let scanned = scan::scan(text)?;
    let tree = jmespath::parse(&scanned.text).map_err(|error| reworded(&error, text))?;
    let mut converter = convert::Converter::new(&scanned);
    let chain = converter.whole(&tree)?;
    let bytes = scanned.tokens * BYTES_PER_TOKEN + scanned.literal_bytes + text.len();
    Ok(Parsed { chain, bytes, may_deepen: converter.may_deepen })
}

/// The crate's messages name its own types, and quote text that an object may have supplied.
fn reworded(error: &JmespathError, text: &str) -> ParseError {
    let ErrorReason::Parse(message) = &error.reason else {
        return ParseError::new(error.offset, "this is no valid JMESPath");
    };
    let found = match text.as_bytes().get(error.offset) {
        _ if message.starts_with("Unable to parse quoted") => {
            return ParseError::new(error.offset, "a quoted name must be a JSON string");
        }
        None => "the expression ends too early".to_owned(),
        Some(b'\'' | b'`') => "unexpected literal".to_owned(),
        Some(b'-' | b'0'..=b'9') => "unexpected number (a literal is written as `1`)".to_owned(),
        Some(b'"' | b'_' | b'a'..=b'z' | b'A'..=b'Z') => "unexpected name".to_owned(),
        Some(&sign) => format!("unexpected '{}'", char::from(sign)),
    };
    match message.strip_prefix("Expected ").and_then(|rest| rest.split_once(" -- ")) {
        Some((wanted, _)) => ParseError::new(error.offset, format!("{found}; expected {wanted}")),
        None => ParseError::new(error.offset, found),
    }
}
