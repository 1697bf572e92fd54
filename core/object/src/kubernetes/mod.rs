//! Kubernetes' own rules, for every policy to share.
//!
//! Most rules are tables of [`Check`] values. The rules for containers, volumes and tolerations also
//! judge fragments before defaulting, so there a field that the API server would fill in may be
//! absent. `objects` has the rules for whole objects, and `warnings` what the API server only warns of.

pub mod addresses;
mod change;
mod check;
mod claim;
pub mod container;
pub mod duration;
pub mod env;
mod gates;
pub mod layout;
pub mod metadata;
pub mod names;
pub mod objects;
mod pod;
mod pod_annotations;
mod pod_gates;
mod pod_os;
pub mod pod_security;
mod portion;
mod probe;
pub mod quantity;
pub mod resources;
mod scheduling;
mod security;
pub mod selector;
pub mod toleration;
pub mod volume;
mod volume_certificates;
mod volume_files;
pub mod warnings;

pub use check::{Check, Form, Unique};
pub use gates::Gate;
pub use quantity::Quantity;
pub use selector::{LabelSelector, Operator};
