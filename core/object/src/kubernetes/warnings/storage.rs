//! Warnings about PersistentVolumes, their claims and their classes.

use super::{annotation, if_set, node_labels, whole_bytes};
use crate::field::Field;
use crate::kubernetes::Gate;
use crate::kubernetes::change::Change;

/// The plugins that a volume and a pod are both warned of, each with the release that removed it.
const REMOVED_PLUGINS: [(&str, &str); 6] = [
    ("cephfs", "1.31"),
    ("glusterfs", "1.26"),
    ("photonPersistentDisk", "1.16"),
    ("rbd", "1.31"),
    ("scaleIO", "1.22"),
    ("storageos", "1.25"),
];

/// Checks a volume of a pod, or the `spec` of a PersistentVolume.
pub(super) fn removed_plugins(source: Field<'_>) {
    for (plugin, release) in REMOVED_PLUGINS {
        removed_in(source.get(plugin), release);
    }
}

pub(super) fn removed_in(plugin: Field<'_>, release: &str) {
    if_set(plugin, format_args!("does not work since Kubernetes {release}; use a CSI driver"));
}

fn class_annotation(object: Field<'_>) {
    let class = annotation(object, "volume.beta.kubernetes.io/storage-class");
    if_set(class, "is deprecated; use spec.storageClassName");
}

pub(super) fn claim(claim: Field<'_>) {
    class_annotation(claim);
    claim_spec(claim.get("spec"));
}

pub(super) fn claim_spec(spec: Field<'_>) {
    for side in ["requests", "limits"] {
        whole_bytes(spec.get("resources").get(side).key("storage"));
    }
}

pub(super) fn volume(volume: Field<'_>) {
    let spec = volume.get("spec");
    class_annotation(volume);
    let options = annotation(volume, "volume.beta.kubernetes.io/mount-options");
    if_set(options, "is deprecated; use spec.mountOptions");
    let policy = spec.get("persistentVolumeReclaimPolicy");
    if policy.text() == "Recycle" {
        policy.invalid("Recycle is deprecated; let a StorageClass provide volumes");
    }
    node_labels::in_terms(spec.get("nodeAffinity").get("required"));
    removed_plugins(spec);
}

pub(super) fn class(class: Field<'_>) {
    for topology in class.get("allowedTopologies").items() {
        node_labels::in_requirements(topology.get("matchLabelExpressions"));
    }
}

pub(super) fn driver(write: Change<'_>) {
    let requests = write.get("spec").get("tokenRequests");
    if write.has(Gate::CsiServiceAccountTokenSecrets)
        && requests.is_changed()
        && !write.new.get("spec").get("serviceAccountTokenInSecrets").is_set()
    {
        if_set(
            requests.new,
            "may put tokens into logs, unless serviceAccountTokenInSecrets is true",
        );
    }
}

pub(super) fn capacity(capacity: Field<'_>) {
    let topology = capacity.get("nodeTopology");
    node_labels::in_map(topology.get("matchLabels"));
    node_labels::in_requirements(topology.get("matchExpressions"));
}
