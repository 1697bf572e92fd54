//! The parts of reading a document that the formats have in common.

mod outline;
pub(crate) mod parts;
pub(crate) mod selection;
mod size;

pub(crate) use outline::{Outline, Written};
pub(crate) use size::bytes_per_binding;
