//! What kube-apiserver does to a write. This is an inner crate of Doorward, with no stable API.
//!
//! `apiserver` takes one write through the API server's steps. `offline` runs a series of manifests
//! against a pretend cluster, in which each manifest sees the earlier ones.

#![warn(unreachable_pub)]

mod apiserver;
mod offline;

pub use apiserver::{
    Admission, Applier, Audit, Finding, FindingSource, Level, ManifestError, Note, Way, Workloads,
    add_initial_namespaces, as_stored, cluster,
};
pub use offline::{
    Catalog, DefaultNamespace, Handling, Judged, LintInput, LintOptions, Linted, Linter, Pass,
    Renewal, Scenario, Simulator, definition_from,
};
