//! The rules for a whole pod, or for a template of one.

use std::collections::HashSet;

use super::Check::{
    self, All, AtMost, Each, ExactlyOne, IfSet, Is, NotEmpty, Object, Opt, Req, UniqueBy, With,
};
use super::Form::{Like, OneOf};
use super::addresses::IP;
use super::container::{self, all_containers};
use super::metadata::{ANNOTATIONS, LABELS};
use super::names::{self, LABEL, QUALIFIED_NAME, SUBDOMAIN};
use super::scheduling::{AFFINITY, SPREAD};
use super::toleration::TOLERATION;
use super::volume::{TEMPLATE_VOLUMES, VOLUME};
use super::{Unique, pod_annotations, pod_os, resources, security};
use crate::field::{FaultKind, Field};
use crate::schema::KubernetesVersion;
use crate::text;

pub(super) const PREEMPTION_POLICY: Check = IfSet(&Is(OneOf(&["PreemptLowerPriority", "Never"])));

const SPEC: Check = Object(&[
    ("activeDeadlineSeconds", IfSet(&Check::POSITIVE)),
    ("affinity", AFFINITY),
    ("containers", NotEmpty),
    ("dnsConfig", DNS_CONFIG),
    ("dnsPolicy", Is(OneOf(&["ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"]))),
    ("hostAliases", Each(&Object(&[("ip", Is(IP)), ("hostnames", Each(&Is(SUBDOMAIN)))]))),
    ("nodeName", Opt(SUBDOMAIN)),
    ("nodeSelector", LABELS),
    ("os", Object(&[("name", Is(OneOf(&["linux", "windows"])))])),
    ("overhead", With(resources::overhead)),
    ("preemptionPolicy", PREEMPTION_POLICY),
    ("priorityClassName", Opt(SUBDOMAIN)),
    ("readinessGates", Each(&Object(&[("conditionType", Is(QUALIFIED_NAME))]))),
    ("resourceClaims", All(&[Each(&RESOURCE_CLAIM), UniqueBy("name")])),
    ("restartPolicy", Is(OneOf(&["Always", "OnFailure", "Never"]))),
    ("runtimeClassName", IfSet(&Is(SUBDOMAIN))),
    ("schedulingGates", All(&[Each(&Object(&[("name", Is(QUALIFIED_NAME))])), UniqueBy("name")])),
    ("securityContext", security::POD_CONTEXT),
    ("serviceAccountName", Opt(SUBDOMAIN)),
    ("tolerations", Each(&TOLERATION)),
    ("topologySpreadConstraints", SPREAD),
]);

const RESOURCE_CLAIM: Check = All(&[
    Object(&[("name", Is(LABEL))]),
    ExactlyOne(&[
        ("resourceClaimName", Is(SUBDOMAIN)),
        ("resourceClaimTemplateName", Is(SUBDOMAIN)),
    ]),
]);

const DNS_CONFIG: Check = Object(&[
    ("nameservers", All(&[AtMost(3), Each(&Is(IP))])),
    (
        "searches",
        All(&[
            AtMost(32),
            Each(&Is(Like("a DNS name, in which '_' is allowed", is_search_domain))),
            With(|searches| {
                if searches.items().map(|search| search.text().len() + 1).sum::<usize>() > 2049 {
                    searches.invalid("must be at most 2048 characters together");
                }
            }),
        ]),
    ),
    ("options", Each(&Object(&[("name", Req)]))),
]);

fn is_search_domain(given: &str) -> bool {
    let is_part = |part: &str| {
        let part = part.strip_prefix('_').unwrap_or(part);
        names::is_subdomain(&part.replace('_', "-"))
    };
    let name = given.strip_suffix('.').unwrap_or(given);
    given == "." || name.len() <= 253 && name.split('.').all(is_part)
}

/// Checks a pod template. `claims` are a StatefulSet's claim templates, which become volumes.
pub(super) fn check_template(
    template: Field<'_>,
    claims: Option<Field<'_>>,
    version: KubernetesVersion,
) {
    Object(&[("labels", LABELS), ("annotations", ANNOTATIONS)]).apply(template.get("metadata"));
    check(template, claims, version);
}

/// Checks what a pod and a template have in common.
pub(super) fn check(pod: Field<'_>, claims: Option<Field<'_>>, version: KubernetesVersion) {
    let spec = pod.get("spec");
    SPEC.apply(spec);
    match claims {
        // A StatefulSet sets the host name itself, and its claims replace volumes of the same name.
        Some(claims) => {
            let names = HashSet::<_>::from_iter(
                claims.items().map(|claim| claim.get("metadata").get("name").text()),
            );
            let kept = spec
                .get("volumes")
                .set_items()
                .filter(|volume| !names.contains(&volume.get("name").text()));
            let mut seen = Unique::default();
            for volume in kept {
                VOLUME.apply(volume);
                seen.check_unless_empty(volume.get("name"));
            }
        }
        None => Object(&[
            ("hostname", Opt(LABEL)),
            ("subdomain", Opt(LABEL)),
            ("volumes", TEMPLATE_VOLUMES),
        ])
        .apply(spec),
    }
    pod_annotations::check(pod);
    container::check_containers(spec);
    references_resolve(spec, claims);
    restart_policies_agree(spec, version);
    namespaces_agree(spec);
    sleeps_fit(spec);
    resources::check_pod_level(spec);
    pod_os::check(spec);
    if spec.get("dnsPolicy").text() == "None" && !spec.get("dnsConfig").get("nameservers").is_set()
    {
        let nameservers = spec.get("dnsConfig").get("nameservers");
        nameservers.fault(FaultKind::Required, "is required, since dnsPolicy is None");
    }
}

fn references_resolve(spec: Field<'_>, claims: Option<Field<'_>>) {
    let name_of = |item: Field<'_>| item.get("name").text().into_owned();
    let claims =
        claims.into_iter().flat_map(Field::items).map(|claim| name_of(claim.get("metadata")));
    let volumes = HashSet::from_iter(spec.get("volumes").items().map(name_of).chain(claims));
    let resource_claims = HashSet::from_iter(spec.get("resourceClaims").items().map(name_of));
    let resolve = |users: Field<'_>, known: &HashSet<String>, thing: &str| {
        for name in users.items().map(|user| user.get("name")) {
            if !name.text().is_empty() && !known.contains(&*name.text()) {
                // A set has no order, and the nearest of two equally near names must not vary.
                let mut known = Vec::from_iter(known.iter().take(1000).map(String::as_str));
                known.sort_unstable();
                name.invalid(text::unknown(thing, &name.text(), known));
            }
        }
    };
    for container in all_containers(spec) {
        resolve(container.get("volumeMounts"), &volumes, "volume");
        resolve(container.get("volumeDevices"), &volumes, "volume");
        resolve(container.get("resources").get("claims"), &resource_claims, "resource claim");
    }
}

fn restart_policies_agree(spec: Field<'_>, version: KubernetesVersion) {
    if version < KubernetesVersion(34) {
        // Kubernetes 1.34 drops these restart policies instead of refusing them, unless a feature
        // gate is on.
        for container in spec.get("containers").items() {
            container
                .get("restartPolicy")
                .forbid("may be set only on an init container before Kubernetes 1.35");
        }
        for container in spec.get("initContainers").items() {
            IfSet(&Is(OneOf(&["Always"]))).apply(container.get("restartPolicy"));
        }
    }
    if spec.get("restartPolicy").text() == "Never" {
        for policy in
            all_containers(spec).flat_map(|container| container.get("resizePolicy").items())
        {
            if policy.get("restartPolicy").text() == "RestartContainer" {
                policy
                    .get("restartPolicy")
                    .invalid("must be NotRequired, since the pod's restartPolicy is Never");
            }
        }
    }
}

/// Checks the fields that say which of the host's namespaces the pod shares.
fn namespaces_agree(spec: Field<'_>) {
    if spec.get("hostPID").is_true() && spec.get("shareProcessNamespace").is_true() {
        spec.get("shareProcessNamespace").invalid("may not be true beside hostPID");
    }
    if spec.get("hostNetwork").is_true() {
        for port in
            spec.get("containers").items().flat_map(|container| container.get("ports").items())
        {
            let on_host = port.get("hostPort").as_i64();
            if on_host.is_some() && on_host != port.get("containerPort").as_i64() {
                port.get("hostPort").invalid("must equal containerPort, since hostNetwork is true");
            }
        }
    }
    for name in spec.get("securityContext").get("sysctls").items().map(|sysctl| sysctl.get("name"))
    {
        let dotted = name.text().replace('/', ".");
        let is_ipc = ["kernel.shm", "kernel.msg", "kernel.sem", "fs.mqueue."]
            .iter()
            .any(|prefix| dotted.starts_with(prefix));
        for (shared, is_affected) in
            [("hostNetwork", dotted.starts_with("net.")), ("hostIPC", is_ipc)]
        {
            if is_affected && spec.get(shared).is_true() {
                name.invalid(format_args!("may not be set, since {shared} is true"));
            }
        }
    }
    if spec.get("hostUsers").as_bool() == Some(false) {
        let devices = all_containers(spec).map(|container| container.get("volumeDevices"));
        for field in ["hostNetwork", "hostPID", "hostIPC"]
            .map(|name| spec.get(name))
            .into_iter()
            .chain(devices)
        {
            field.forbid("may not be set, since hostUsers is false");
        }
    } else {
        for mount in
            all_containers(spec).map(|container| container.get("securityContext").get("procMount"))
        {
            if mount.text() == "Unmasked" {
                mount.invalid("may be Unmasked only if hostUsers is false");
            }
        }
    }
}

fn sleeps_fit(spec: Field<'_>) {
    let Some(grace) = spec.get("terminationGracePeriodSeconds").as_i64() else { return };
    for lifecycle in
        all_containers(spec).filter_map(|container| container.get("lifecycle").if_set())
    {
        for seconds in
            ["postStart", "preStop"].map(|hook| lifecycle.get(hook).get("sleep").get("seconds"))
        {
            if seconds.as_i64().is_some_and(|seconds| seconds > grace) {
                seconds.invalid(format_args!(
                    "must be at most terminationGracePeriodSeconds, which is {grace}"
                ));
            }
        }
    }
}
