//! Reads, edits and validates Kubernetes objects. This is an inner crate of Doorward, with no stable API.
//!
//! It knows nothing of policies. To learn it, read `json`, then `field`, and then the rest.

#![warn(unreachable_pub)]

pub mod field;
pub mod json;
pub mod kubernetes;
pub mod review;
pub mod schema;
pub mod source;
pub mod text;
pub mod work;
