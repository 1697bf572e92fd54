//! CEL, in the dialects of Kubernetes and of Kyverno. This is an inner crate of Doorward, with no stable API.
//!
//! The `cel` crate parses, but the evaluator is our own. The crate's evaluator needs the object
//! copied into its own values, and copies subtrees again in loops. It has no cost limit, no lazy
//! variables and no two-variable loops, and it differs from Kubernetes on `has`, optionals, regexes
//! and formatting. Fixing that would mean rewriting most kinds of node. Our evaluator reads the
//! review's JSON in place.

#![warn(unreachable_pub)]

mod access;
mod budget;
pub mod check;
mod compare;
mod compile;
mod cost;
mod dialect;
mod error;
mod eval;
mod explain;
mod export;
mod footprint;
mod library;
mod lookup;
mod loops;
mod meter;
mod node;
mod parse;
mod reach;
pub mod rule;
mod spell;
mod tokens;
mod typed;
mod value;

pub use budget::{Bill, Budget, Excess, RegexKey};
pub use compile::{CompileError, Environment, Expression};
pub use dialect::Dialect;
pub use error::{Error, Stop};
pub use eval::{Evaluator, Inputs};
pub use explain::{Secrecy, explain};
pub use library::{
    Pattern, Replacement, check_regex_syntax, each_match, has_format, replace_matches,
};
pub use lookup::{Found, NamedResource, ObjectSource, Reading, Wanted};
pub use meter::Meter;
pub use node::Input;
pub use parse::{Syntax, with_room_to_parse};
pub use typed::{matches, schema_duration};
pub use value::Value;

type Result<T> = std::result::Result<T, Error>;
