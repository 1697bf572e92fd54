//! How parsing and evaluation fail.

use std::fmt::{self, Display};

use doorward_object::text;
use doorward_object::work::Exhausted;

/// Why a text is no expression that Doorward can evaluate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    /// The byte of the text at which the problem lies.
    pub offset: usize,
    /// What is wrong. Of the text, it quotes only punctuation and the name of a function.
    pub problem: String,
    /// Whether it calls a function that Kyverno has and Doorward does not.
    pub is_unsupported: bool,
}

impl ParseError {
    pub(crate) fn new(offset: usize, problem: impl Display) -> Self {
        Self { offset, problem: problem.to_string(), is_unsupported: false }
    }
}

impl Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.problem)
    }
}

impl std::error::Error for ParseError {}

/// Why an evaluation has no value. No message quotes a value of the input, which may be a Secret's.
#[derive(Clone, Debug)]
pub enum Error {
    /// A map lacks this key, at a place where Kyverno does not read that as null.
    MissingKey(String),
    /// The expression is at fault, as when it gives a function a value of the wrong type.
    Failed(String),
    /// The meter has stopped the evaluation.
    Exhausted(Exhausted),
    /// A [`Scope`](crate::Scope) has stopped the evaluation, and holds the reason.
    Interrupted,
}

impl Error {
    pub(crate) fn failed(message: impl Display) -> Self {
        Self::Failed(message.to_string())
    }
}

impl From<Exhausted> for Error {
    fn from(what: Exhausted) -> Self {
        Self::Exhausted(what)
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MissingKey(key) => write!(f, "there is no key {}", text::quoted(key)),
            Self::Failed(message) => f.write_str(message),
            Self::Exhausted(Exhausted::Effort) => f.write_str("it takes too many steps"),
            Self::Exhausted(Exhausted::Memory) => f.write_str("it takes too much memory"),
            Self::Exhausted(Exhausted::Time) => f.write_str("it takes too long"),
            Self::Interrupted => f.write_str("an input is not available"),
        }
    }
}

impl std::error::Error for Error {}
