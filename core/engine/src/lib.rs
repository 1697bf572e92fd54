//! A review in, a response out. This is an inner crate of Doorward, with no stable API.
//!
//! It runs whatever implements [`policy::Policy`], and knows no policy language.

#![warn(unreachable_pub)]

mod engine;
pub mod gateway;
pub mod policy;
pub mod registration;
pub mod secret;
pub mod settings;
pub mod state;

pub use engine::{
    ALL_CEL, ApiServerHooks, Call, Chosen, DEFAULT_TIMEOUT, Decision, Enforcer, Engine,
    Explanation, Installed, Origin, Outcome, PING, Progress, Reporting, TraceId, UnknownPolicy,
    Verdict, WORKLOADS,
};
