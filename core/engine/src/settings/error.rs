//! The error of a configuration that cannot be used.

use std::fmt::Display;

use doorward_object::source::FileError;
use doorward_object::text;

/// Why an engine cannot be built: the place, and the cause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(pub(super) String);

#[doc(hidden)]
impl From<FileError> for SetupError {
    fn from(error: FileError) -> Self {
        Self::new(error)
    }
}

#[doc(hidden)]
impl SetupError {
    /// Creates an error. Control characters in the message are escaped.
    pub fn new(problem: impl Display) -> Self {
        Self(text::printable(&problem.to_string()).into_owned())
    }
}
