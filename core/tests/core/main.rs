//! The core, through the interfaces that policies and adapters use.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod agreement;
mod authoring;
mod builtin;
mod cel_policies;
mod definitions;
mod deployed;
mod engine;
mod groups;
mod layers;
mod offline;
mod patches;
mod properties;
#[path = "../../../tests/src/recorded.rs"]
#[allow(dead_code, reason = "only the end-to-end tests record")]
mod recorded;
mod replay;
mod retries;
mod settings;
mod support;
mod work;
