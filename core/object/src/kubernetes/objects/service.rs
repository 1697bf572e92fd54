//! Services.

use std::collections::HashSet;

use crate::field::{FaultKind, Field};
use crate::kubernetes::Check::{
    self, All, AtMost, Each, IfSet, Int, Is, Object, Opt, UniqueBy, With,
};
use crate::kubernetes::Form::{Like, OneOf};
use crate::kubernetes::Unique;
use crate::kubernetes::addresses::strict::SOURCE_RANGES;
use crate::kubernetes::addresses::{CIDR, IP, REACHABLE_IP, parse_ip};
use crate::kubernetes::change::Change;
use crate::kubernetes::container::PROTOCOL;
use crate::kubernetes::metadata::LABELS;
use crate::kubernetes::names::{self, LABEL, QUALIFIED_NAME};
use crate::kubernetes::probe::{PORT, PORT_NUMBER};

const TRAFFIC_POLICY: Check = IfSet(&Is(OneOf(&["Cluster", "Local"])));

pub(super) const SERVICE: Check = All(&[
    Object(&[("spec", All(&[SPEC, With(fits_type), With(ports_differ), With(addresses_agree)]))]),
    With(annotated_ranges),
]);

const SPEC: Check = Object(&[
    ("clusterIPs", AtMost(2)),
    ("externalIPs", Each(&Is(REACHABLE_IP))),
    ("externalTrafficPolicy", TRAFFIC_POLICY),
    ("healthCheckNodePort", IfSet(&PORT_NUMBER)),
    ("internalTrafficPolicy", TRAFFIC_POLICY),
    ("ipFamilies", Each(&Is(OneOf(&["IPv4", "IPv6"])))),
    ("ipFamilyPolicy", IfSet(&Is(OneOf(&["SingleStack", "PreferDualStack", "RequireDualStack"])))),
    ("loadBalancerClass", IfSet(&Is(QUALIFIED_NAME))),
    ("loadBalancerSourceRanges", Each(&With(|range| CIDR.check(range, range.text().trim())))),
    ("ports", All(&[Each(&SERVICE_PORT), UniqueBy("name")])),
    ("selector", LABELS),
    ("sessionAffinity", Is(OneOf(&["ClientIP", "None"]))),
    (
        "sessionAffinityConfig",
        Object(&[("clientIP", Object(&[("timeoutSeconds", Int(1, 86400))]))]),
    ),
    (
        "trafficDistribution",
        IfSet(&Is(OneOf(&["PreferClose", "PreferSameZone", "PreferSameNode"]))),
    ),
    ("type", Is(OneOf(&["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"]))),
]);

const SERVICE_PORT: Check = Object(&[
    ("appProtocol", IfSet(&Is(QUALIFIED_NAME))),
    ("name", Opt(LABEL)),
    ("port", PORT_NUMBER),
    ("protocol", Is(PROTOCOL)),
    ("targetPort", PORT),
]);

fn is_headless(spec: Field<'_>) -> bool {
    spec.get("clusterIP").text() == "None"
}

fn fits_type(spec: Field<'_>) {
    let kind = spec.get("type").text();
    let only_for = |types: &[&str], field: Field<'_>| {
        if !types.contains(&&*kind) {
            field.forbid(format_args!("may be set only if the type is {}", types.join(" or ")));
        }
    };
    for name in ["allocateLoadBalancerNodePorts", "loadBalancerClass", "loadBalancerSourceRanges"] {
        only_for(&["LoadBalancer"], spec.get(name));
    }
    if kind != "LoadBalancer" || spec.get("externalTrafficPolicy").text() != "Local" {
        spec.get("healthCheckNodePort")
            .forbid("needs the type LoadBalancer and the externalTrafficPolicy Local");
    }
    if kind != "ClusterIP" || !spec.get("externalIPs").is_set() {
        only_for(&["NodePort", "LoadBalancer"], spec.get("externalTrafficPolicy"));
    }
    match &*kind {
        "ExternalName" => {
            for name in ["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"] {
                spec.get(name).forbid("may not be set, since the type is ExternalName");
            }
            let is_host = |host: &str| names::is_subdomain(host.strip_suffix('.').unwrap_or(host));
            return Is(Like("a DNS name", is_host)).apply(spec.get("externalName"));
        }
        "NodePort" | "LoadBalancer" if is_headless(spec) => {
            spec.get("clusterIP")
                .invalid(format_args!("may not be None, since the type is {kind}"));
        }
        "ClusterIP" => {
            for port in spec.get("ports").items() {
                only_for(&["NodePort", "LoadBalancer"], port.get("nodePort"));
            }
        }
        _ => {}
    }
    if !is_headless(spec) {
        Check::NotEmpty.apply(spec.get("ports"));
    }
}

fn ports_differ(spec: Field<'_>) {
    let ports = spec.get("ports");
    let mut seen = HashSet::new();
    let needs_names = ports.items().nth(1).is_some();
    for port in ports.items() {
        if needs_names && !port.get("name").is_set() {
            port.get("name")
                .fault(FaultKind::Required, "is required, since there are several ports");
        }
        for name in ["port", "nodePort"] {
            if let Some(number) = port.get(name).as_i64()
                && !seen.insert((name, number, port.get("protocol").text()))
            {
                port.get(name)
                    .fault(FaultKind::Duplicate, format_args!("{number} is already used"));
            }
        }
    }
}

fn addresses_agree(spec: Field<'_>) {
    let first = spec.get("clusterIP");
    let all = spec.get("clusterIPs");
    if !is_headless(spec) {
        Opt(IP).apply(first);
    }
    let mut families = Unique::default();
    for family in spec.get("ipFamilies").items() {
        families.check(family);
    }
    for (address, family) in
        [first].into_iter().chain(all.items().skip(1)).zip(spec.get("ipFamilies").items())
    {
        let own = parse_ip(&address.text()).map(|ip| if ip.is_ipv4() { "IPv4" } else { "IPv6" });
        if let Some(own) = own.filter(|&own| family.text() != own) {
            family.invalid(format_args!("must be {own}, as the Service's address is"));
        }
    }
    let policy = spec.get("ipFamilyPolicy");
    let is_single = match policy.as_str() {
        Some(given) => given == "SingleStack",
        None => !is_headless(spec) || spec.get("selector").is_set(),
    };
    if is_single && [spec.get("ipFamilies"), all].iter().any(|list| list.items().nth(1).is_some()) {
        policy.invalid("must be PreferDualStack or RequireDualStack, since there are two families");
    }
    let Some(listed) = all.items().next() else { return };
    if listed.text() != first.text() || !first.is_set() {
        return all.invalid("must begin with the value of clusterIP");
    }
    if let Some(second) = all.items().nth(1) {
        let is_v4 = |field: Field<'_>| parse_ip(&field.text()).map(|address| address.is_ipv4());
        if is_v4(listed).zip(is_v4(second)).is_none_or(|(first, second)| first == second) {
            second.invalid("must be an IP address of the other family");
        }
    }
}

fn annotated_ranges(service: Field<'_>) {
    let spec = service.get("spec");
    let ranges = service.get("metadata").get("annotations").key(SOURCE_RANGES);
    if spec.get("loadBalancerSourceRanges").is_set() {
        return;
    }
    if spec.get("type").text() != "LoadBalancer" {
        ranges.forbid("may be set only if the type is LoadBalancer");
    } else if !ranges.text().trim().is_empty() {
        for range in ranges.text().split(',') {
            CIDR.check(ranges, range.trim());
        }
    }
}

pub(super) fn update(service: Change<'_>) {
    let spec = service.get("spec");
    let types = [spec.new.get("type").text(), spec.get("type").old_text()];
    if !types.contains(&"ExternalName".into()) {
        let address = spec.get("clusterIP");
        // A stored Service always has an address, even where a file of state does not show it.
        if address.old.is_some() || is_headless(spec.new) {
            address.keep();
        }
    }
    if types == ["LoadBalancer"; 2] {
        spec.get("loadBalancerClass").keep();
        let port = spec.get("healthCheckNodePort");
        if port.old.is_some() && port.new.is_set() {
            port.keep();
        }
    }
}
