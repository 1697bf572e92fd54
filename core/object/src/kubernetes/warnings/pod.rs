//! Warnings about a pod, or about a template of one.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::{annotation, containers, if_set, network, node_labels, volumes};
use crate::field::Field;
use crate::kubernetes::addresses::places;
use crate::kubernetes::container::all_containers;
use crate::kubernetes::names::LABEL_VALUE;
use crate::kubernetes::pod_annotations::{APP_ARMOR, CONTAINER_SECCOMP, POD_SECCOMP};
use crate::kubernetes::scheduling::{PREFERRED, REQUIRED};
use crate::text;

/// Annotations that nothing reads any more, each with the field that has replaced it.
const DEAD_ANNOTATIONS: [(&str, &str); 3] = [
    ("scheduler.alpha.kubernetes.io/critical-pod", "priorityClassName"),
    ("security.alpha.kubernetes.io/sysctls", "securityContext.sysctls"),
    ("security.alpha.kubernetes.io/unsafe-sysctls", "securityContext.sysctls"),
];

pub(super) fn check(pod: Field<'_>) {
    let spec = pod.get("spec");
    for (key, successor) in DEAD_ANNOTATIONS {
        if_set(annotation(pod, key), format_args!("has no effect any more; use {successor}"));
    }
    seccomp_annotations(pod);
    placement(spec);
    containers::check(spec);
    containers::amounts(spec.get("overhead"));
    volumes::check(spec.get("volumes"));
    repeats(spec.get("hostAliases"), "ip");
    repeats(spec.get("imagePullSecrets"), "name");
    for name in spec.get("imagePullSecrets").items().map(|secret| secret.get("name")) {
        if name.text().is_empty() {
            name.invalid("is empty, so it names no Secret");
        }
    }
    places::of_pod(spec).for_each(network::address);
    let grace = spec.get("terminationGracePeriodSeconds");
    if grace.as_i64().is_some_and(|seconds| seconds < 0) {
        grace.invalid("is negative, and counts as 1");
    }
}

fn repeats(list: Field<'_>, member: &'static str) {
    let mut seen = HashSet::new();
    for field in list.items().map(|item| item.get(member)) {
        if let Some(earlier) = seen.replace(field.text()).filter(|earlier| !earlier.is_empty()) {
            field.invalid(format_args!("{} is already in the list", text::quoted(&earlier)));
        }
    }
}

/// The annotations that give a profile to a container whose `securityContext` has none in `member`.
fn profiles_by_annotation<'a>(
    pod: Field<'a>,
    prefix: &str,
    member: &'static str,
) -> Vec<Field<'a>> {
    let annotations = pod.get("metadata").get("annotations").entries();
    let by_container: HashMap<Cow<'_, str>, _> = annotations
        .filter_map(|(key, value)| Some((key.strip_prefix(prefix)?.to_owned().into(), value)))
        .collect();
    if by_container.is_empty() {
        return Vec::new();
    }
    all_containers(pod.get("spec"))
        .filter(|container| !container.get("securityContext").get(member).is_set())
        .filter_map(|container| by_container.get(&container.get("name").text()).copied())
        .collect()
}

fn seccomp_annotations(pod: Field<'_>) {
    let mut ignored = profiles_by_annotation(pod, CONTAINER_SECCOMP, "seccompProfile");
    if !pod.get("spec").get("securityContext").get("seccompProfile").is_set() {
        ignored.push(annotation(pod, POD_SECCOMP));
    }
    for field in ignored {
        if_set(field, "has no effect any more; use securityContext.seccompProfile");
    }
}

/// An annotation that only repeats the profile of the whole pod gets no warning.
pub(super) fn app_armor_annotations(pod: Field<'_>) {
    let profile = pod.get("spec").get("securityContext").get("appArmorProfile");
    let of_pod = match &*profile.get("type").text() {
        "Unconfined" => Some("unconfined".to_owned()),
        "RuntimeDefault" => Some("runtime/default".to_owned()),
        "Localhost" => Some(format!("localhost/{}", profile.get("localhostProfile").text())),
        _ => None,
    };
    for field in profiles_by_annotation(pod, APP_ARMOR, "appArmorProfile") {
        if of_pod.as_deref() != Some(&field.text()) {
            field.invalid("is deprecated; use securityContext.appArmorProfile");
        }
    }
}

fn placement(spec: Field<'_>) {
    let affinity = spec.get("affinity");
    node_labels::in_map(spec.get("nodeSelector"));
    node_labels::in_terms(affinity.get("nodeAffinity").get(REQUIRED));
    for preferred in affinity.get("nodeAffinity").get(PREFERRED).items() {
        let requirements = preferred.get("preference").get("matchExpressions");
        node_labels::in_requirements(requirements);
        for value in requirements.items().flat_map(|requirement| requirement.get("values").items())
        {
            LABEL_VALUE.check(value, &value.text());
        }
    }
    for constraint in spec.get("topologySpreadConstraints").items() {
        node_labels::in_value(constraint.get("topologyKey"));
        selects_pods(constraint);
    }
    for terms in [affinity.get("podAffinity"), affinity.get("podAntiAffinity")] {
        let preferred = terms.get(PREFERRED).items().map(|term| term.get("podAffinityTerm"));
        terms.get(REQUIRED).items().chain(preferred).for_each(selects_pods);
    }
}

fn selects_pods(term: Field<'_>) {
    let selector = term.get("labelSelector");
    if !selector.is_set() {
        selector.invalid("is not set, so no pod matches");
    }
}
