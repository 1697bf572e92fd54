//! AdmissionReviews on the wire, in `v1` and `v1beta1`.

mod request;
mod stream;
mod workload;

pub use request::{Operation, Request};
pub use stream::{ReviewStream, StreamError};
pub use workload::Workload;

use crate::json::{Document, Problem, Scanner, SyntaxError};
use crate::text::Position;

/// The size of the largest review that is read. Clients may send 3 MiB, the API server escapes some
/// characters as six bytes, and an UPDATE holds two objects.
pub const MAX_REVIEW_BYTES: usize = 32 << 20;

/// Bounds the index of a review at 64 MiB. Two objects of 3 MiB hold fewer values than this.
const MAX_REVIEW_VALUES: usize = 4 << 20;

/// The nesting depth of the deepest object that an API server stores.
pub const MAX_OBJECT_DEPTH: usize = 10_000;

/// The version of a review. The answer is given in the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum ReviewVersion {
    V1,
    V1Beta1,
}

impl ReviewVersion {
    const ALL: [Self; 2] = [Self::V1, Self::V1Beta1];

    /// The `apiVersion` of such a review.
    pub fn api_version(self) -> &'static str {
        match self {
            Self::V1 => "admission.k8s.io/v1",
            Self::V1Beta1 => "admission.k8s.io/v1beta1",
        }
    }
}

/// Why some input gets no AdmissionReview in answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReviewError {
    /// The input holds nothing but white space.
    #[error("the input is empty; expected an AdmissionReview in JSON")]
    Empty,
    /// The input is not JSON, or is cut short.
    #[error("not JSON at line {line}, column {column}: {cause}")]
    #[non_exhaustive]
    NotJson {
        /// The line, from 1.
        line: usize,
        /// The column, from 1.
        column: usize,
        /// What is wrong there.
        cause: String,
    },
    /// The input is JSON, but not a review that can be answered.
    #[error("not an AdmissionReview: {0}")]
    NotAReview(String),
    /// The review is larger than any that an API server sends.
    #[error(
        "the review is over the limit of {} MiB ({MAX_REVIEW_BYTES} bytes) or {MAX_REVIEW_VALUES} values",
        MAX_REVIEW_BYTES >> 20
    )]
    TooLarge,
    /// The process could not get the memory to read the review.
    #[error("there is not enough memory to read the review")]
    NoMemory,
}

impl ReviewError {
    /// Converts a syntax error in `text`, which begins at the position `start` of the input.
    fn from_syntax(cause: SyntaxError, start: Position, text: &[u8]) -> Self {
        match cause.problem {
            Problem::TooLarge => Self::TooLarge,
            Problem::NoMemory => Self::NoMemory,
            _ => {
                let Position { line, column } = start.after(&text[..cause.offset]);
                Self::NotJson { line, column, cause: cause.to_string() }
            }
        }
    }
}

/// A well-formed JSON text of permitted size, which may be an AdmissionReview.
#[derive(Debug)]
pub struct Review<'a>(pub Document<'a>);

impl<'a> Review<'a> {
    /// Reads one request body.
    pub fn parse(body: &'a [u8]) -> Result<Self, ReviewError> {
        if body.len() > MAX_REVIEW_BYTES {
            return Err(ReviewError::TooLarge);
        }
        let body = body.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(body);
        if body.trim_ascii_start().is_empty() {
            return Err(ReviewError::Empty);
        }
        let mut scanner = Scanner::new(body.len(), MAX_REVIEW_VALUES);
        let document = scanner.scan_whole(body).and_then(|()| scanner.into_checked_document(body));
        document.map(Self).map_err(|cause| ReviewError::from_syntax(cause, Position::START, body))
    }
}
