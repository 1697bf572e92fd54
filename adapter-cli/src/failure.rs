//! The ways in which a command ends early.

use std::fmt::Display;
use std::io;
use std::process::ExitCode;

use doorward_core::program::TROUBLE;
use doorward_engine::settings::SetupError;
use doorward_object::source::FileError;

/// The exit code for a denial or a failed test.
const DENIED: u8 = 1;

pub(crate) enum Failure {
    /// The program that reads our output, such as `head`, has closed the pipe.
    ClosedPipe,
    Trouble(String),
}

impl Failure {
    pub fn trouble(problem: impl Display) -> Self {
        Self::Trouble(problem.to_string())
    }

    /// Chooses the exit code of a command that has finished its work. A closed pipe is ignored
    /// here, so that the exit code still reports errors and denials.
    pub fn or_code(
        written: io::Result<()>,
        is_troubled: bool,
        is_denied: bool,
    ) -> Result<ExitCode, Self> {
        match written.map_err(Self::from) {
            Err(failure @ Self::Trouble(_)) => Err(failure),
            _ if is_troubled => Ok(TROUBLE.into()),
            _ if is_denied => Ok(DENIED.into()),
            _ => Ok(ExitCode::SUCCESS),
        }
    }
}

/// Only for errors in writing the output. A read error must name its file, so use `FileError`.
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
