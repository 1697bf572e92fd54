//! Reading objects, through the interface that the other crates use.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod json;
mod typed;
mod work;
mod yaml;
