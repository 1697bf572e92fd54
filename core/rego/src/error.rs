//! Why a program is refused, and why an evaluation stops.

use std::fmt;
use std::ops::Range;

use doorward_object::work::Exhausted;

/// Why a program cannot be loaded.
#[derive(Clone, Debug)]
pub struct CompileError {
    /// The module at fault: 0 is the main module, and the libs follow.
    pub module: usize,
    /// The bytes of that module's text that are at fault.
    pub span: Range<usize>,
    /// What is wrong.
    pub problem: String,
    /// Whether OPA might accept the program.
    pub is_unsupported: bool,
}

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.problem)
    }
}

impl std::error::Error for CompileError {}

/// Why an evaluation has no result.
#[derive(Clone, Debug)]
pub enum Error {
    /// A conflict, a `msg` that is no string, or a limit on depth. It quotes no value.
    Failed(String),
    /// The time or the memory has run out.
    Exhausted(Exhausted),
    /// Only an inventory makes this. It passes through everything, `not` too.
    Interrupted,
}

impl From<Exhausted> for Error {
    fn from(what: Exhausted) -> Self {
        Self::Exhausted(what)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Failed(problem) => problem,
            Self::Exhausted(Exhausted::Effort) => "the evaluation takes too much work",
            Self::Exhausted(Exhausted::Memory) => "the evaluation takes too much memory",
            Self::Exhausted(Exhausted::Time) => "the evaluation ran out of time",
            Self::Interrupted => "the evaluation was interrupted",
        })
    }
}

impl std::error::Error for Error {}
