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
pub(crate) use fault::FaultSource;
pub(crate) use fault::Severity;
pub use fault::{Fault, FaultKind};
pub(crate) use mismatch::Mismatch;
pub use mode::Mode;
pub use read::Field;
pub(crate) use read::shown;
pub use report::Trace;
pub(crate) use report::{Findings, Report, Trail};
