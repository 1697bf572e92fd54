//! Kubernetes' own policies and their bindings.

mod read;
mod stricter;

pub(crate) use read::{binding_reader, policy_reader};
