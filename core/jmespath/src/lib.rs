//! JMESPath as Kyverno has it. This is an inner crate of Doorward, with no stable API.
//!
//! The `jmespath` crate parses, but the evaluator is our own. The crate's evaluator needs the object
//! copied into its own values, has no limit on work or memory, and lacks the rule that sets Kyverno
//! apart: a key that a map lacks is an error, which only some operators read as null.

#![warn(unreachable_pub)]

mod build;
mod depth;
mod equality;
mod error;
mod eval;
mod expression;
mod functions;
mod image;
mod parse;
mod paths;
mod project;
mod read;
mod tree;
mod value;
mod wildcard;

pub use error::{Error, ParseError};
pub use expression::{Evaluation, Expression, Root, Scope};
pub use image::Image;
pub use parse::{MAX_BYTES, MAX_NESTING, MAX_TOKENS};
pub use value::{List, Map, Text, Value};
pub use wildcard::wildcard_matches;
