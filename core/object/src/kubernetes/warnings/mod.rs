//! What the API server warns of in an object that it takes.
//!
//! A warning is reported as a fault at its field, and the caller decides that it refuses nothing.

mod admission;
mod containers;
mod metadata;
mod network;
mod node_labels;
mod other_kinds;
mod pod;
mod storage;
mod volumes;
mod workloads;

pub use metadata::repeated_owners;

use super::change::Change;
use crate::field::Field;
use crate::json::Json;
use crate::schema::{KubernetesVersion, TypeName};

/// Reports the warnings about an object that has its defaults. `old` is the stored object, if this
/// is an update. `has_definition` says whether a CRD defines the kind.
pub fn find(
    of: TypeName<'_>,
    has_definition: bool,
    object: Field<'_>,
    old: Option<Json<'_>>,
    version: KubernetesVersion,
) {
    let write = Change { new: object, old, version };
    match (of.group, of.kind) {
        ("", "Endpoints") => network::endpoints(object),
        ("", "Node") => other_kinds::node(object),
        ("", "PersistentVolume") => storage::volume(object),
        ("", "PersistentVolumeClaim") => storage::claim(object),
        ("", "Pod") => workloads::pod(write),
        ("", "PodTemplate") => workloads::pod_template(write),
        ("", "ReplicationController") => workloads::replication_controller(write),
        ("", "ResourceQuota") => other_kinds::quota(write),
        ("", "Secret") => other_kinds::secret(object),
        ("", "Service") => network::service(write),
        ("", "ServiceAccount") => other_kinds::service_account(write),
        ("admissionregistration.k8s.io", _) => admission::check(write),
        ("apps", "DaemonSet") => workloads::daemon_set(write),
        ("apps", "Deployment") => workloads::deployment(write),
        ("apps", "ReplicaSet") => workloads::replica_set(write),
        ("apps", "StatefulSet") => workloads::stateful_set(write),
        ("batch", "CronJob") => workloads::cron_job(write),
        ("batch", "Job") => workloads::job(write),
        ("discovery.k8s.io", "EndpointSlice") => network::endpoint_slice(write),
        ("networking.k8s.io", "Ingress") => network::ingress(write),
        ("networking.k8s.io", "NetworkPolicy") => network::policy(object),
        ("node.k8s.io", "RuntimeClass") => {
            node_labels::in_map(object.get("scheduling").get("nodeSelector"))
        }
        ("storage.k8s.io", "CSIDriver") => storage::driver(write),
        ("storage.k8s.io", "CSIStorageCapacity") => storage::capacity(object),
        ("storage.k8s.io", "StorageClass") => storage::class(object),
        _ if has_definition => metadata::new_finalizers(write),
        _ => {}
    }
}

/// Warns of a field if it is set.
fn if_set(field: Field<'_>, warning: impl std::fmt::Display) {
    if field.is_set() {
        field.invalid(warning);
    }
}

fn annotation<'a>(object: Field<'a>, key: &'static str) -> Field<'a> {
    object.get("metadata").get("annotations").key(key)
}

/// Warns of an amount such as `256m`, which is a quarter of a byte.
fn whole_bytes(field: Field<'_>) {
    let Some(amount) = field.as_quantity().filter(|amount| !amount.is_whole()) else { return };
    let is_likely_typo = amount.units() <= 100.into() && amount.is_positive();
    let hint =
        if is_likely_typo { "; the suffix m means thousandths, and Mi mebibytes" } else { "" };
    field.invalid(format_args!("{} is not a whole number of bytes{hint}", amount.readable()));
}
