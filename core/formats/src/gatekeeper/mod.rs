//! Gatekeeper's ConstraintTemplates that have CEL, and their constraints.

mod constraint;
mod join;
mod rules;
mod template;

pub use join::EnforcementPoint;
pub(crate) use join::{CONSTRAINT_READER, Joined, ONLY_REGO, TEMPLATE_READER, no_cel, no_template};
pub(crate) use rules::{Doubt, doubts};
pub(crate) use template::{Template, code_of, kind_of};
