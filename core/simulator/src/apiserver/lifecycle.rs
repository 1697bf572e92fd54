//! The fields, other than defaults, that the API server sets on an incoming object.

use std::collections::HashSet;
use std::sync::LazyLock;

use doorward_object::kubernetes::metadata::NAME_LABEL;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::Served;
use super::defaults::{self, child, items, push, put};

/// A placeholder for the random suffix of a generated name.
pub(super) const GENERATED_SUFFIX: &str = "xxxxx";
pub(super) const UID: &str = "00000000-0000-4000-8000-000000000000";

/// The members of `metadata` that only the API server sets.
pub(super) const OWNED: [&str; 6] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
];

/// The labels that tie a Job's pods to it.
pub(super) const JOB_LABELS: [&str; 4] = [
    "controller-uid",
    "job-name",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
];

/// A generated name has at most 63 characters.
const MAX_PREFIX: usize = 63 - GENERATED_SUFFIX.len();

/// Removes from a new object what only the API server may set, and any repeated owner.
pub(super) fn begin(object: &mut Value) {
    if let Some(metadata) = child(object, "metadata").as_object_mut() {
        metadata.retain(|name, _| !OWNED.contains(&name.as_str()));
        if let Some(owners) = metadata.get_mut("ownerReferences").and_then(Value::as_array_mut) {
            let mut seen = HashSet::new();
            owners.retain(|owner| seen.insert(owner.clone()));
        }
    }
}

/// Does what the default admission plugins do to a new object, as far as that needs no cluster.
pub(super) fn admit(object: &mut Value, served: &Served) {
    let mut protect = |finalizer: &str| {
        let metadata = child(object, "metadata");
        if !items(metadata, "finalizers").any(|present| present == finalizer) {
            push(metadata, "finalizers", finalizer.into());
        }
    };
    if served.is("", "PersistentVolumeClaim") {
        protect("kubernetes.io/pvc-protection");
    } else if served.is("", "PersistentVolume") {
        protect("kubernetes.io/pv-protection");
    } else if served.is("", "Pod") {
        admit_pod(child(object, "spec"));
    }
}

fn admit_pod(spec: &mut Value) {
    put(spec, "serviceAccountName", || "default".into());
    put(spec, "serviceAccount", || "default".into());
    if spec.get("priorityClassName").is_none() {
        put(spec, "priority", || 0.into());
        put(spec, "preemptionPolicy", || "PreemptLowerPriority".into());
    }
    put(spec, "tolerations", || json!([]));
    let Some(tolerations) = spec.get_mut("tolerations").and_then(Value::as_array_mut) else {
        return;
    };
    for key in ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"] {
        let covers = |toleration: &Value| {
            toleration.get("key").is_none_or(|own| own == key)
                && toleration.get("effect").is_none_or(|effect| effect == "NoExecute")
        };
        if !tolerations.iter().any(covers) {
            tolerations.push(json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}));
        }
    }
}

/// The time of creation of the objects that stand for a cluster's state and give none. It is the same
/// for all, and before that of any manifest, so that no tick of the clock decides which is newer.
pub(super) static BEFORE_INPUT: LazyLock<Timestamp> =
    LazyLock::new(|| Timestamp::now() - SignedDuration::from_secs(1));

/// Brings a new object into the form in which validations receive it and it is stored.
pub(super) fn store(object: &mut Value, served: &Served, created: Timestamp) {
    let is_core = served.kind.resource.group().is_empty();
    let has_generation = object.get("spec").is_some() && !is_core || served.definition().is_some();
    let metadata = child(object, "metadata");
    if let Some(prefix) = metadata["generateName"].as_str() {
        let name =
            format!("{}{GENERATED_SUFFIX}", &prefix[..prefix.floor_char_boundary(MAX_PREFIX)]);
        put(metadata, "name", || name.into());
    }
    put(metadata, "name", || UID.into());
    put(metadata, "uid", || UID.into());
    put(metadata, "creationTimestamp", || format!("{created:.0}").into());
    if has_generation || served.is("", "Pod") || served.is("", "ReplicationController") {
        put(metadata, "generation", || 1.into());
    }
    let name = metadata["name"].clone();
    reset_status(object, served);
    if served.is("", "Pod") {
        put(child(object, "status"), "phase", || "Pending".into());
        select_by_label_keys(object);
    } else if served.is("", "Namespace") {
        put(child(child(object, "metadata"), "labels"), NAME_LABEL, || name);
        if !items(child(object, "spec"), "finalizers").any(|finalizer| finalizer == "kubernetes") {
            push(child(object, "spec"), "finalizers", "kubernetes".into());
        }
    } else if served.is("", "PersistentVolumeClaim") {
        settle_data_source(child(object, "spec"));
    } else if served.is("", "ServiceAccount") {
        for secret in items(object, "secrets").filter_map(Value::as_object_mut) {
            secret.retain(|member, _| member == "name");
        }
    } else if served.is("apps", "DaemonSet") {
        let annotations = child(child(object, "metadata"), "annotations");
        put(annotations, "deprecated.daemonset.template.generation", || "1".into());
    } else if served.is("batch", "Job") && object["spec"]["manualSelector"] != true {
        generate_selector(object, &name);
    }
}

fn generate_selector(job: &mut Value, name: &Value) {
    let spec = child(job, "spec");
    let selected = child(child(spec, "selector"), "matchLabels");
    put(selected, "batch.kubernetes.io/controller-uid", || UID.into());
    label_for_job(child(child(child(spec, "template"), "metadata"), "labels"), name);
}

/// A new object starts with an empty `status`, if its kind has a subresource for that.
fn reset_status(object: &mut Value, served: &Served) {
    let Some(members) = object.as_object_mut() else { return };
    if served.definition().is_some_and(|definition| definition.keeps_status_apart()) {
        members.shift_remove("status");
    } else if let Some(status) = members.get_mut("status").filter(|_| !served.is("", "Node"))
        && let Some(empty) = defaults::empty_member(served, "status")
    {
        *status = empty;
    }
}

pub(super) fn label_for_job(labels: &mut Value, name: &Value) {
    for key in JOB_LABELS {
        put(labels, key, || if key.ends_with("uid") { UID.into() } else { name.clone() });
    }
}

/// Turns `matchLabelKeys` and `mismatchLabelKeys` into requirements on the pod's own labels.
pub(super) fn select_by_label_keys(pod: &mut Value) {
    let labels = pod["metadata"]["labels"].clone();
    let narrow = |term: &mut Value| {
        for (list, operator) in [("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")] {
            for key in term[list].as_array().cloned().unwrap_or_default() {
                if let Some((value, selector)) =
                    key.as_str().and_then(|key| labels.get(key)).zip(term.get_mut("labelSelector"))
                {
                    push(
                        selector,
                        "matchExpressions",
                        json!({"key": key, "operator": operator, "values": [value]}),
                    );
                }
            }
        }
    };
    let spec = child(pod, "spec");
    items(spec, "topologySpreadConstraints").for_each(narrow);
    for name in ["podAffinity", "podAntiAffinity"] {
        let Some(affinity) = spec.get_mut("affinity").and_then(|affinity| affinity.get_mut(name))
        else {
            continue;
        };
        items(affinity, "requiredDuringSchedulingIgnoredDuringExecution").for_each(narrow);
        let preferred = items(affinity, "preferredDuringSchedulingIgnoredDuringExecution");
        preferred.filter_map(|term| term.get_mut("podAffinityTerm")).for_each(narrow);
    }
}

/// Makes a claim's `dataSource` and `dataSourceRef` agree. The older field takes only claims and
/// snapshots, and any other source in it is dropped.
pub(super) fn settle_data_source(spec: &mut Value) {
    let Some(members) = spec.as_object_mut() else { return };
    // A source in another namespace needs a feature gate that is off.
    if members.get("dataSourceRef").is_some_and(|reference| {
        reference["namespace"].as_str().is_some_and(|namespace| !namespace.is_empty())
    }) {
        members.shift_remove("dataSourceRef");
    }
    match (members.get("dataSource").cloned(), members.get("dataSourceRef").cloned()) {
        (Some(source), None) => {
            let named = (
                source["apiGroup"].as_str().unwrap_or_default(),
                source["kind"].as_str().unwrap_or_default(),
            );
            if matches!(
                named,
                ("", "PersistentVolumeClaim") | ("snapshot.storage.k8s.io", "VolumeSnapshot")
            ) {
                members.insert("dataSourceRef".to_owned(), source);
            } else {
                members.shift_remove("dataSource");
            }
        }
        (None, Some(mut reference)) => {
            if let Some(members) = reference.as_object_mut() {
                members.shift_remove("namespace");
            }
            members.insert("dataSource".to_owned(), reference);
        }
        _ => {}
    }
}
