//! The rules of a pod, or of a template, that come with a feature gate. Where a gate is off, the API
//! server drops its fields without looking at them.

use std::collections::HashMap;

use super::Check::{self, All, AtMost, AtMostBytes, Each, IfSet, Is, Object, Present, Req};
use super::Form::OneOf;
use super::addresses::strict;
use super::change::Change;
use super::container::all_containers;
use super::names::{ENV_NAME, LABEL, NO_BACKSTEP, SUBDOMAIN};
use super::{Gate, volume_certificates};
use crate::field::{FaultKind, Field};
use crate::text;

const FILE_KEY: Check = Object(&[
    ("key", Is(ENV_NAME)),
    ("path", All(&[Req, Is(NO_BACKSTEP)])),
    ("volumeName", Is(LABEL)),
]);

const EXIT_CODES: Check =
    All(&[Present, Object(&[("operator", Is(OneOf(&["In", "NotIn"]))), ("values", AtMost(255))])]);

pub(super) fn check(spec: Change<'_>) {
    strict::pod(spec);
    volume_certificates::check(spec);
    labels_by_mount_option(spec);
    if spec.has(Gate::ContainerRestartRules) {
        restart_rules(spec);
    }
    if spec.has(Gate::EnvFiles) {
        variables_from_files(spec.new);
    }
    if spec.has(Gate::HostnameOverride) {
        host_name(spec.new);
    }
}

fn labels_by_mount_option(spec: Change<'_>) {
    let policy = spec.get("securityContext").get("seLinuxChangePolicy");
    if policy.new.text() == "MountOption" && !spec.has(Gate::SeLinuxMount) && policy.old.is_none() {
        policy.new.fault(
            FaultKind::NotSupported,
            format_args!("must be Recursive before Kubernetes {}", Gate::SeLinuxMount.since()),
        );
    }
}

fn restart_rules(spec: Change<'_>) {
    let restarts_all = Gate::RestartAllContainersOnContainerExits;
    let actions: &[&str] =
        if spec.has(restarts_all) { &["Restart", "RestartAllContainers"] } else { &["Restart"] };
    for container in all_containers(spec.new) {
        let policy = container.get("restartPolicy");
        let rules = container.get("restartPolicyRules");
        IfSet(&Is(OneOf(&["Always", "OnFailure", "Never"]))).apply(policy);
        if rules.is_set() && !policy.is_set() {
            policy.fault(FaultKind::Required, "is required, since there are restartPolicyRules");
        }
        All(&[AtMost(20), Each(&Object(&[("exitCodes", EXIT_CODES)]))]).apply(rules);
        for rule in rules.items() {
            Is(OneOf(actions)).apply(rule.get("action"));
        }
    }
    for container in spec.new.get("initContainers").items() {
        if container.get("restartPolicy").text() == "Always" && !spec.has(restarts_all) {
            container.get("restartPolicyRules").forbid(format_args!(
                "may not be set on a sidecar before Kubernetes {}",
                restarts_all.since()
            ));
        }
    }
}

fn variables_from_files(spec: Field<'_>) {
    let volumes = spec.get("volumes").items();
    let volumes: HashMap<_, _> =
        volumes.map(|volume| (volume.get("name").text(), volume)).collect();
    for variable in all_containers(spec).flat_map(|container| container.get("env").items()) {
        let reference = variable.get("valueFrom").get("fileKeyRef");
        FILE_KEY.apply(reference);
        let name = reference.get("volumeName");
        if !LABEL.accepts(&name.text()) {
            continue;
        }
        match volumes.get(&name.text()) {
            Some(volume) if volume.get("emptyDir").is_set() => {}
            Some(_) => name.invalid("must name an emptyDir volume"),
            None => name.invalid(format_args!("there is no volume {}", text::quoted(&name.text()))),
        }
    }
}

fn host_name(spec: Field<'_>) {
    let name = spec.get("hostnameOverride");
    IfSet(&All(&[Is(SUBDOMAIN), AtMostBytes(64)])).apply(name);
    for rival in ["hostNetwork", "setHostnameAsFQDN"] {
        if spec.get(rival).is_true() {
            name.forbid(format_args!("may not be set, since {rival} is true"));
        }
    }
}
