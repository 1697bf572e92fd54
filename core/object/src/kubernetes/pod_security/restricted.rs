//! What the restricted level asks beyond the baseline.

use super::Pod;
use crate::field::Field;
use crate::json::Json;

pub(super) const CHECKS: [fn(&Pod<'_>); 5] = [volumes, escalation, root, seccomp, capabilities];

const VOLUMES: [&str; 9] = [
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];

fn volumes(pod: &Pod<'_>) {
    for volume in pod.spec.get("volumes").items() {
        if VOLUMES.iter().any(|source| volume.get(source).is_set()) {
            continue;
        }
        let mut members = volume.json().into_iter().flat_map(Json::members);
        // A volume with no source is an `emptyDir`, even in a review that lacks the defaults.
        if let Some((source, _)) = members.find(|(name, value)| name != "name" && !value.is_null())
        {
            pod.refuse(volume.named(&source), "this kind of volume is not allowed");
        }
    }
}

fn escalation(pod: &Pod<'_>) {
    if pod.version < 8 || pod.is_spared_as_windows() {
        return;
    }
    for field in
        pod.of_containers("allowPrivilegeEscalation").filter(|field| field.as_bool() != Some(false))
    {
        pod.refuse(field, "allowPrivilegeEscalation must be false");
    }
}

fn root(pod: &Pod<'_>) {
    if pod.is_spared_by_user_namespace() {
        return;
    }
    let of_pod = pod.own("runAsNonRoot");
    let is_unset = |field: &Field<'_>| !field.is_set() && !of_pod.is_set();
    let unset = pod.of_containers("runAsNonRoot").filter(is_unset);
    for field in
        pod.everywhere("runAsNonRoot").filter(|field| field.as_bool() == Some(false)).chain(unset)
    {
        pod.refuse(field, "runAsNonRoot must be true");
    }
    if pod.version >= 23 {
        for field in pod.everywhere("runAsUser").filter(|field| field.as_i64() == Some(0)) {
            pod.refuse(field, "runAsUser must not be 0");
        }
    }
}

/// The baseline already refuses a profile that confines nothing.
fn seccomp(pod: &Pod<'_>) {
    if pod.version < 19 || pod.is_spared_as_windows() || pod.own("seccompProfile").is_set() {
        return;
    }
    for field in pod.of_containers("seccompProfile").filter(|field| !field.is_set()) {
        pod.refuse(field, "a seccompProfile of the type RuntimeDefault or Localhost is required");
    }
}

fn capabilities(pod: &Pod<'_>) {
    if pod.version < 22 || pod.is_spared_as_windows() {
        return;
    }
    for dropped in pod.of_containers("capabilities").map(|capabilities| capabilities.get("drop")) {
        if !dropped.items().any(|capability| capability.text() == "ALL") {
            pod.refuse(dropped, "capabilities.drop must include ALL");
        }
    }
}
