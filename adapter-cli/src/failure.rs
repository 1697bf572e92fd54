//! The ways in which a command ends early.

use std::fmt::Display;
use std::io;

use doorward_core::SetupError;
use doorward_core::internal::FileError;

pub(crate) enum Failure {
    /// The reader of our output has what it wanted.
    ClosedPipe,
    Trouble(String),
}

impl Failure {
    pub fn trouble(problem: impl Display) -> Self {
        Self::Trouble(problem.to_string())
    }
}

/// For errors of writing. One of reading must name its file instead.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::trouble(format_args!("cannot write the output: {error}")),
        }
    }
}

impl From<SetupError> for Failure {
    fn from(error: SetupError) -> Self {
        Self::trouble(error)
    }
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        Self::trouble(error)
    }
}
