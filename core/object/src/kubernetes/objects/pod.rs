//! The rules for a Pod that a template need not meet.

use std::collections::HashSet;

use crate::field::Field;
use crate::json::Json;
use crate::kubernetes::change::Change;
use crate::kubernetes::names::SUBDOMAIN;
use crate::kubernetes::{Gate, container, pod, volume};
use crate::schema::KubernetesVersion;

const FIXED: &str = "cannot be changed in an existing pod";

pub(super) fn check(pod: Field<'_>, version: KubernetesVersion) {
    pod::check(pod, None, version);
    let spec = pod.get("spec");
    let name = pod.get("metadata").get("name").text();
    container::check_images(spec);
    if Gate::ImageVolume.is_on(version) {
        volume::IMAGE_REFERENCES.apply(spec.get("volumes"));
    }
    let mut own_claims = HashSet::new();
    for volume in spec.get("volumes").items().filter(|volume| volume.get("ephemeral").is_set()) {
        let claim = format!("{name}-{}", volume.get("name").text());
        if SUBDOMAIN.accepts(&name) && claim.len() > 253 {
            volume.get("name").invalid("makes the name of its claim longer than 253 characters");
        }
        own_claims.insert(claim);
    }
    for claim in spec
        .get("volumes")
        .items()
        .map(|volume| volume.get("persistentVolumeClaim").get("claimName"))
    {
        if own_claims.contains(&*claim.text()) {
            claim.invalid("names the claim of one of the pod's ephemeral volumes");
        }
    }
}

pub(super) fn check_new(pod: Field<'_>) {
    let spec = pod.get("spec");
    spec.get("ephemeralContainers").forbid("can only be added to an existing pod");
    if spec.get("schedulingGates").is_set() {
        spec.get("nodeName").forbid("may not be set while the pod has schedulingGates");
    }
}

pub(super) fn update(pod: Change<'_>) {
    let spec = pod.get("spec");
    let mut free = vec![
        "containers",
        "initContainers",
        "activeDeadlineSeconds",
        "tolerations",
        "schedulingGates",
    ];
    if spec.get("schedulingGates").old.is_some() {
        free.extend(["nodeSelector", "affinity"]);
        only_narrows_placement(spec);
    }
    // A stored pod has these two fields from its PriorityClass, even where a file of state does not
    // show them.
    free.extend(
        ["priority", "preemptionPolicy"].iter().filter(|name| spec.get(name).old.is_none()),
    );
    // The API server puts back the resources of the whole pod, if an update leaves them out.
    if pod.has(Gate::PodLevelResourcesFixDefaulting) && !spec.new.get("resources").is_set() {
        free.push("resources");
    }
    spec.forbid_changes(&free, FIXED);
    for containers in [spec.get("containers"), spec.get("initContainers")] {
        if containers.has_same_length() {
            for container in containers.items() {
                container.forbid_changes(&["image"], FIXED);
            }
        } else {
            containers.forbid_changes(&[], FIXED);
        }
    }
    let deadline = spec.get("activeDeadlineSeconds");
    if let Some(old) = deadline.old.and_then(Json::as_i64)
        && deadline.new.as_i64().is_none_or(|new| new > old)
    {
        deadline.new.invalid(format_args!("can only be lowered from {old} in an existing pod"));
    }
    only_adds_tolerations(spec.get("tolerations"));
    let gates = spec.get("schedulingGates");
    let had = HashSet::<_>::from_iter(old_items(gates).filter_map(|gate| gate.find_str(&["name"])));
    for gate in gates.new.items().filter(|gate| !had.contains(&gate.get("name").text())) {
        gate.forbid("cannot be added to an existing pod");
    }
}

fn old_items(list: Change<'_>) -> impl Iterator<Item = Json<'_>> {
    list.old.into_iter().flat_map(Json::items)
}

fn only_adds_tolerations(tolerations: Change<'_>) {
    let identity = |toleration: Json<'_>| {
        ["key", "operator", "value", "effect"]
            .map(|name| toleration.find_str(&[name]).map(String::from))
    };
    let kept =
        HashSet::<_>::from_iter(tolerations.new.items().filter_map(Field::json).map(identity));
    if old_items(tolerations).any(|old| !kept.contains(&identity(old))) {
        tolerations.new.invalid("can only be added to in an existing pod");
    }
}

/// A pod that waits at a scheduling gate may still be given fewer nodes to choose from.
fn only_narrows_placement(spec: Change<'_>) {
    const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
    let selector = spec.get("nodeSelector");
    for (key, old) in selector.old.into_iter().flat_map(Json::members) {
        Change { new: selector.new.key(key.into_owned()), old: Some(old), ..selector }
            .forbid_changes(&[], FIXED);
    }
    let affinity = spec.get("affinity");
    for name in ["podAffinity", "podAntiAffinity"] {
        affinity.get(name).forbid_changes(&[], FIXED);
    }
    let terms = affinity.get("nodeAffinity").get(REQUIRED).get("nodeSelectorTerms");
    if terms.old.is_some() && !terms.has_same_length() {
        return terms.new.invalid("must keep its number of terms in an existing pod");
    }
    for requirements in
        terms.items().flat_map(|term| [term.get("matchExpressions"), term.get("matchFields")])
    {
        let count = old_items(requirements).count();
        if requirements.new.items().count() < count {
            requirements.new.invalid("can only be added to in an existing pod");
        }
        for kept in requirements.items().take(count) {
            kept.forbid_changes(&[], FIXED);
        }
    }
}
