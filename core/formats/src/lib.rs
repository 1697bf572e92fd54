//! Turns documents into policies. This is an inner crate of Doorward, with no stable API.
//!
//! [`load()`] takes the [`Unit`]s of a [`PolicySource`], and returns policies and [`Diagnostic`]s. It
//! hands each document to one of the formats in `kubernetes`, `kyverno`, `classic`, `gatekeeper` and
//! `mutators`, which implement the trait in `format`. `cel_policy` is the model into which they read
//! their CEL.

#![warn(unreachable_pub)]

mod cache;
mod cel_policy;
mod classic;
mod config_map;
mod deployed;
mod diagnostic;
mod document;
mod failure;
mod files;
mod format;
mod gatekeeper;
mod harness;
mod kubernetes;
mod kyverno;
mod ledger;
mod live;
mod load;
mod loader;
mod mutators;
mod namesakes;
mod shapes;
mod tool_tests;
mod unit;

pub use cache::Cache;
pub use classic::{RuleResult, TestValues};
pub use config_map::{
    Choice, FoundConfigMap, REPEATED_CONFIG_MAP, Standing, Versions, by_name, choose_versions,
    key_of,
};
pub use deployed::{Cause, DeployedPolicy, Deployment, LeftOut, LoadedDeployment, may_be_policy};
pub use diagnostic::{Blame, Diagnostic, Location, Severity, describe_first};
pub use document::{DocumentInfo, SourceText};
pub use failure::LoadFailure;
pub use files::PolicyFiles;
pub use format::{KindPattern, Role, is_for_loader, policy_name};
pub use harness::{Harness, NotLoaded, PolicyResult, RuleResults, is_match};
pub use kubernetes::refusals_by_api_server;
pub use live::{
    Found, LivePolicy, LoadedLive, ObjectChoice, ObjectId, ObjectVersions, PolicyObject, Reason,
    Unrun, choose_object_versions, followed_resources, format_of_group, version_to_read,
};
pub use load::{Cluster, LoadOptions, Loaded, LoadedPolicy, Purpose, at_name};
pub use loader::{Loader, load, load_with};
pub use namesakes::join_namesakes;
pub use tool_tests::{ToolTest, hidden_tool_tests, policy_files_at};
pub use unit::{PolicySource, Unit, UnitId, Units};
