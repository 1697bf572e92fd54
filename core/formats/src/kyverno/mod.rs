//! Kyverno's policies in CEL, and their exceptions.

mod autogen;
mod exclusions;
mod read;

pub(crate) use read::{EXCEPTION_READER, GROUP, policy_reader};
