//! Simulates what kube-apiserver does with one write, without a cluster.
//!
//! `admit` takes these steps, in the API server's own order:
//!
//! | Step | Module |
//! |---|---|
//! | Merge the manifest into the stored object | `apply` |
//! | Decode the manifest, and report what does not fit its kind | `decode`, `strict`, `custom` |
//! | Fill in defaults | `defaults`, `custom` |
//! | Carry over what an update leaves out | `update` |
//! | Run the admission plugins that change an object | `plugins` |
//! | Call the mutating webhooks, and decode again after each mutation | `hooks`, `convert` |
//! | Prepare the object for storage | `lifecycle` |
//! | Validate it, and run the plugins that validate | `validate` |
//! | Warn of what is valid, but deprecated or likely a mistake | `warnings` |
//! | Call the validating webhooks | `hooks`, `convert` |
//!
//! `controllers` simulates what a workload's controller creates. `findings` and `undefault` turn the
//! result into what a user sees.

mod admit;
mod apply;
mod audit;
pub(crate) mod controllers;
mod convert;
mod custom;
mod decode;
mod defaults;
mod definition;
mod discretion;
mod error;
mod findings;
mod hooks;
mod lifecycle;
mod note;
mod plugins;
mod served;
mod stored;
mod strict;
mod undefault;
mod update;
mod validate;
mod warnings;
mod workloads;
mod write;

pub(crate) use admit::ApiServer;
pub use apply::{Applier, Way};
pub(crate) use apply::{Delivery, is_dropped_in_silence};
pub use audit::Audit;
pub(crate) use audit::Exposure;
pub(crate) use custom::Definition;
pub use custom::cluster;
pub(crate) use decode::{Decoded, Identity};
pub(crate) use defaults::Unknown;
pub use error::ManifestError;
pub use findings::{Admission, Finding, FindingSource, Level};
pub use note::Note;
pub(crate) use plugins::{PluginLookups, Unreadable, is_read_by_plugins};
pub(crate) use served::{Model, Served};
pub use stored::{add_initial_namespaces, as_stored};
pub use workloads::Workloads;
pub(crate) use write::{Intent, User, Write};
