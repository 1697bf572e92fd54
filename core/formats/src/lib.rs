//! Turns documents into policies. This is an inner crate of Doorward, with no stable API.

#![warn(unreachable_pub)]

mod cel_policy;

pub use cel_policy::{
    Bound, Cluster, Depth, EnforcementPoint, Foreign, Linted, LoadError, Loaded, PolicySet,
    SharedPolicies, Tried, is_policy, lint, policy_name,
};
