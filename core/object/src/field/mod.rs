//! Reading and editing an object, with a path for each fault.

mod diff;
mod edits;
mod fault;
mod mismatch;
mod mode;
mod patch;
mod read;
mod removed;
mod report;
mod typed;

pub use edits::Edits;
pub use fault::{Cause, Fault, FaultKind, FaultSource, Severity};
pub use mismatch::Mismatch;
pub use mode::Mode;
pub use read::{Field, shown};
pub use report::{Findings, Report, Trace, Trail};
