//! CEL, in the dialects of Kubernetes and of Kyverno.
//!
//! The `cel` crate parses, but the evaluator is our own. The crate's evaluator needs the object
//! copied into its own values, and copies subtrees again in loops. It has no cost limit, no lazy
//! variables and no two-variable loops, and it differs from Kubernetes on `has`, optionals, regexes
//! and formatting. Fixing that would mean rewriting most kinds of node. Our evaluator reads the
//! review's JSON in place.

mod access;
mod budget;
pub(crate) mod check;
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
mod spell;
mod tokens;
mod typed;
mod value;

pub(crate) use budget::{Bill, Budget, Excess, RegexKey};
pub(crate) use compile::{CompileError, Environment, Expression};
pub(crate) use dialect::Dialect;
pub(crate) use error::{Error, Stop};
pub(crate) use eval::{Evaluator, Inputs};
pub(crate) use explain::{Secrecy, explain};
pub(crate) use library::{Pattern, has_format};
pub(crate) use lookup::{Found, ObjectSource, Reading, Wanted};
pub(crate) use meter::Meter;
pub(crate) use node::Input;
pub(crate) use parse::{Syntax, with_room_to_parse};
pub(crate) use typed::{matches, schema_duration};
pub(crate) use value::Value;

type Result<T> = std::result::Result<T, Error>;
