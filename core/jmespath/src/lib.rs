//! JMESPath as Kyverno has it. This is an inner crate of Doorward, with no stable API.

#![warn(unreachable_pub)]

mod value;

pub use value::{List, Map, Text, Value};
