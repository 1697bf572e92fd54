//! The annotations of a pod that Kubernetes itself reads.

use super::Form::{self, Like};
use super::container::all_containers;
use super::names::RELATIVE_PATH;
use crate::field::Field;
use crate::field::{Cause, FaultKind};
use crate::text;

pub(super) const APP_ARMOR: &str = "container.apparmor.security.beta.kubernetes.io/";
pub(super) const POD_SECCOMP: &str = "seccomp.security.alpha.kubernetes.io/pod";
pub(super) const CONTAINER_SECCOMP: &str = "container.seccomp.security.alpha.kubernetes.io/";

const APP_ARMOR_PROFILE: Form =
    Like("runtime/default, unconfined or localhost/<name>", |profile| {
        matches!(profile, "" | "runtime/default" | "unconfined")
            || profile.starts_with("localhost/")
    });

const SECCOMP_PROFILE: Form = Like("runtime/default, unconfined or localhost/<path>", |profile| {
    matches!(profile, "runtime/default" | "docker/default" | "unconfined")
        || profile.strip_prefix("localhost/").is_some_and(|path| RELATIVE_PATH.accepts(path))
});

const DELETION_COST: Form = Like("a 32-bit integer, without '+' or leading zeros", |cost| {
    cost == "0" || !cost.starts_with(['+', '0']) && cost.parse::<i32>().is_ok()
});

pub(super) fn check(pod: Field<'_>) {
    let spec = pod.get("spec");
    let container =
        |name: &str| all_containers(spec).find(|container| container.get("name").text() == name);
    for (key, value) in pod.get("metadata").get("annotations").entries() {
        if let Some(name) = key.strip_prefix(APP_ARMOR) {
            APP_ARMOR_PROFILE.check(value, &value.text());
            match container(name) {
                Some(container) => {
                    agrees(value, container.get("securityContext").get("appArmorProfile"))
                }
                None => value.fault_with(
                    FaultKind::Invalid,
                    Cause::Text(name.into()),
                    format_args!("there is no container {}", text::quoted(name)),
                ),
            }
        } else if let Some(name) = key.strip_prefix(CONTAINER_SECCOMP) {
            SECCOMP_PROFILE.check(value, &value.text());
            if let Some(container) = container(name) {
                agrees(value, container.get("securityContext").get("seccompProfile"));
            }
        } else if key == POD_SECCOMP {
            SECCOMP_PROFILE.check(value, &value.text());
            agrees(value, spec.get("securityContext").get("seccompProfile"));
        } else if key == "controller.kubernetes.io/pod-deletion-cost" {
            DELETION_COST.check(value, &value.text());
        } else if key == "kubernetes.io/config.mirror" && !spec.get("nodeName").is_set() {
            value.invalid("needs spec.nodeName");
        }
    }
}

/// Reports a profile that differs from the annotation that it replaces.
fn agrees(annotation: Field<'_>, profile: Field<'_>) {
    let given = annotation.text();
    let is_same = match &*profile.get("type").text() {
        "Unconfined" => given == "unconfined",
        "RuntimeDefault" => given == "runtime/default" || given == "docker/default",
        "Localhost" => {
            given.strip_prefix("localhost/") == Some(&profile.get("localhostProfile").text())
        }
        _ => true,
    };
    if !is_same {
        profile.get("type").forbid("names another profile than the pod's annotation does");
    }
}
