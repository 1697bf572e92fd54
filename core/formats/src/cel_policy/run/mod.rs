//! Running a policy on a request, whichever format it was read from.

mod conditions;
mod exclusions;
mod explain;
mod lookups;
mod matching;
pub(super) mod mutate;
mod object_match;
mod params;
mod session;
pub(super) mod validate;

pub(super) use conditions::Exception;
pub(super) use exclusions::Exclusions;
pub(super) use matching::{Matching, NamedRule};
pub(super) use object_match::{ObjectMatch, Pattern};
pub(super) use params::{ParamKind, ParamRef};
