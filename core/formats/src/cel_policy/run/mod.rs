//! Running a policy on a request, whichever format it was read from.

mod conditions;
mod exclusions;
mod explain;
mod lookups;
mod matching;
pub(crate) mod mutate;
mod object_match;
mod params;
mod session;
pub(crate) mod validate;

pub(crate) use conditions::{Exception, PolicyRef};
pub(crate) use exclusions::Exclusions;
pub(crate) use matching::{Matching, NamedRule, is_exempt};
pub(crate) use object_match::{ObjectMatch, Pattern};
pub(crate) use params::{ParamKind, ParamRef};
pub(crate) use session::Session;
