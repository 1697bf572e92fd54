//! The strict validation of addresses and ranges. These rules come on top of the older ones, which
//! report a text that is no address at all.

use std::borrow::Cow;
use std::collections::HashSet;

use super::{Flaw, places};
use crate::field::Field;
use crate::json::Json;
use crate::kubernetes::Gate;
use crate::kubernetes::change::Change;

/// The older form of a Service's `loadBalancerSourceRanges`.
pub(crate) const SOURCE_RANGES: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";

fn refuse(field: Field<'_>, given: &str, flaw: Option<Flaw>) {
    if let Some(flaw) = flaw.filter(|flaw| !matches!(flaw, Flaw::NotCanonical(_))) {
        flaw.report(field, given);
    }
}

/// Checks each address that is not among the `stored` ones, which an update may keep.
fn addresses<'a>(fields: impl Iterator<Item = Field<'a>>, stored: &HashSet<Cow<'_, str>>) {
    for field in fields {
        let given = field.text();
        if !stored.contains(&*given) {
            refuse(field, &given, Flaw::of_address(&given));
        }
    }
}

/// Even a stored pod or template must meet the rules.
pub(crate) fn pod(spec: Change<'_>) {
    if spec.has(Gate::StrictIpCidrValidation) {
        addresses(places::of_pod(spec.new), &HashSet::new());
    }
}

pub(crate) fn endpoints(object: Change<'_>) {
    if object.has(Gate::StrictIpCidrValidation) {
        addresses(places::of_endpoints(object.new), &HashSet::new());
    }
}

pub(crate) fn endpoint_slice(slice: Change<'_>) {
    if slice.has(Gate::StrictIpCidrValidation) && slice.new.get("addressType").text() == "IPv4" {
        addresses(places::of_endpoint_slice(slice.new), &HashSet::new());
    }
}

pub(crate) fn service(service: Change<'_>) {
    if !service.has(Gate::StrictIpCidrValidation) {
        return;
    }
    let spec = service.get("spec");
    let mut stored = spec.get("clusterIPs").old_texts();
    stored.insert(spec.get("clusterIP").old_text());
    addresses(places::one_and_list(spec.new, "clusterIP", "clusterIPs"), &stored);
    let external = spec.get("externalIPs");
    addresses(external.new.items(), &external.old_texts());

    let ranges = spec.get("loadBalancerSourceRanges");
    let stored = ranges.old_texts();
    let stored = HashSet::<_>::from_iter(stored.iter().map(|range| range.trim()));
    for field in ranges.new.items() {
        let given = field.text();
        if !stored.contains(given.trim()) {
            refuse(field, given.trim(), Flaw::of_range(given.trim()));
        }
    }
    let annotations = service.get("metadata").get("annotations");
    let field = annotations.new.key(SOURCE_RANGES);
    if !ranges.new.is_set() && field.text() != annotations.get(SOURCE_RANGES).old_text() {
        for given in field.text().split(',').map(str::trim) {
            refuse(field, given, Flaw::of_range(given));
        }
    }
}

/// An update may use a stored range anywhere in the policy.
pub(crate) fn network_policy(policy: Change<'_>) {
    if !policy.has(Gate::StrictIpCidrValidation) {
        return;
    }
    let ranges_of = |old: Json<'_>| {
        let read = |root: Field<'_>| -> HashSet<String> {
            places::of_network_policy(root).map(|range| range.text().into_owned()).collect()
        };
        Field::faults_of(old, read).0
    };
    let stored = policy.old.map(ranges_of).unwrap_or_default();
    for field in places::of_network_policy(policy.new) {
        let given = field.text();
        if !stored.contains(&*given) {
            refuse(field, &given, Flaw::of_range(&given));
        }
    }
}
