//! Turns documents into policies. This is an inner crate of Doorward, with no stable API.

#![warn(unreachable_pub)]

mod cel_policy;
mod harness;

pub use cel_policy::{
    Bound, Cluster, Depth, EnforcementPoint, Foreign, Linted, LoadError, Loaded, PolicyResult,
    PolicySet, SharedPolicies, is_policy, lint, policy_name,
};
pub use harness::{Harness, NotLoaded, is_match};
