//! Rego as Gatekeeper runs it. This is an inner crate of Doorward, with no stable API.
//!
//! The parser and the evaluator are our own. The `regorus` crate allows some objects that OPA denies,
//! needs the review copied into its own values, and has no bound on its memory.

#![warn(unreachable_pub)]

mod builtins;
mod code;
mod compile;
mod error;
mod eval;
mod load;
mod parse;
mod program;
mod template;
mod value;

pub use compile::{InputPath, InventoryRead};
pub use error::{CompileError, Error};
pub use eval::{Inventory, MAX_CALL_DEPTH, Wanted};
pub use parse::{MAX_NESTING, Version};
pub use program::Program;
pub use template::Violation;
pub use value::{MAX_VALUE_DEPTH, Value};

type Result<T, E = Error> = std::result::Result<T, E>;
