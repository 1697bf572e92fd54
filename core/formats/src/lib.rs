//! Turns documents into policies. This is an inner crate of Doorward, with no stable API.

#![warn(unreachable_pub)]

mod cache;
mod cel_policy;
mod gatekeeper;
mod harness;
mod kubernetes;
mod kyverno;
mod tool_tests;

pub use cache::{Bound, SharedPolicies};
pub use cel_policy::{
    Cluster, Depth, Foreign, Linted, LoadError, Loaded, PolicyResult, PolicySet, is_policy, lint,
    policy_name,
};
pub use gatekeeper::EnforcementPoint;
pub use harness::{Harness, NotLoaded, is_match};
pub use tool_tests::{ToolTest, hidden_tool_tests, policy_files_at};
