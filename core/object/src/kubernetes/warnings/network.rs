//! Warnings about addresses, and about the kinds that route traffic.

use super::{annotation, if_set};
use crate::field::Field;
use crate::kubernetes::addresses::{Flaw, places};
use crate::kubernetes::change::Change;
use crate::schema::KubernetesVersion;

fn report(field: Field<'_>, flaw: Option<Flaw>) {
    if let Some(flaw) = flaw {
        flaw.report(field, &field.text());
    }
}

pub(super) fn address(field: Field<'_>) {
    report(field, Flaw::of_address(&field.text()));
}

pub(super) fn range(field: Field<'_>) {
    report(field, Flaw::of_range(&field.text()));
}

pub(super) fn service(write: Change<'_>) {
    let spec = write.new.get("spec");
    let external = spec.get("externalIPs");
    let hints = annotation(write.new, "service.kubernetes.io/topology-aware-hints");
    if_set(hints, "is deprecated; use the annotation service.kubernetes.io/topology-mode");
    places::one_and_list(spec, "clusterIP", "clusterIPs").chain(external.items()).for_each(address);
    address(spec.get("loadBalancerIP"));
    spec.get("loadBalancerSourceRanges").items().for_each(range);
    if spec.get("type").text() == "ExternalName" {
        if_set(external, "has no effect, since the type is ExternalName");
    } else {
        if_set(spec.get("externalName"), "has no effect, since the type is not ExternalName");
        if spec.get("clusterIP").text() == "None" {
            headless(spec, write.version);
        } else if write.version >= KubernetesVersion(36) {
            if_set(external, "is deprecated, and some clusters do not implement it");
        }
    }
    let distribution = spec.get("trafficDistribution");
    if write.version >= KubernetesVersion(35) && distribution.text() == "PreferClose" {
        distribution.invalid("PreferClose is deprecated; use PreferSameZone, which means the same");
    }
}

fn headless(spec: Field<'_>, version: KubernetesVersion) {
    const IGNORED: &str = "has no effect, since the Service is headless";
    if version < KubernetesVersion(34) {
        return;
    }
    if_set(spec.get("externalIPs"), IGNORED);
    if_set(spec.get("loadBalancerIP"), IGNORED);
    if spec.get("sessionAffinity").text() == "ClientIP" {
        spec.get("sessionAffinity").invalid(IGNORED);
    }
}

pub(super) fn ingress(write: Change<'_>) {
    if write.old.is_none() && !write.new.get("spec").get("ingressClassName").is_set() {
        let class = annotation(write.new, "kubernetes.io/ingress.class");
        if_set(class, "is deprecated; use spec.ingressClassName");
    }
}

pub(super) fn policy(policy: Field<'_>) {
    places::of_network_policy(policy).for_each(range);
}

/// The addresses that Kubernetes' own controllers write get no warnings.
pub(super) fn endpoints(endpoints: Field<'_>) {
    let manager = endpoints.get("metadata").get("labels").key("endpoints.kubernetes.io/managed-by");
    if manager.text() != "endpoint-controller" {
        places::of_endpoints(endpoints).for_each(address);
    }
}

pub(super) fn endpoint_slice(write: Change<'_>) {
    let slice = write.new;
    if write.old.is_none() && slice.get("addressType").text() == "FQDN" {
        slice.get("addressType").invalid("FQDN is deprecated");
    }
    let manager = slice.get("metadata").get("labels").key("endpointslice.kubernetes.io/managed-by");
    if !matches!(
        &*manager.text(),
        "endpointslice-controller.k8s.io" | "endpointslicemirroring-controller.k8s.io"
    ) {
        places::of_endpoint_slice(slice).for_each(address);
    }
}
