//! Endpoints and EndpointSlices.

use crate::field::{FaultKind, Field};
use crate::kubernetes::Check::{self, All, AtMost, Each, IfSet, Is, NotEmpty, Object, Opt, With};
use crate::kubernetes::Form::{self, Like, OneOf};
use crate::kubernetes::addresses::{REACHABLE_IP, parse_ip, places, strict};
use crate::kubernetes::change::Change;
use crate::kubernetes::container::PROTOCOL;
use crate::kubernetes::names::{self, LABEL, LABEL_VALUE, QUALIFIED_NAME, SUBDOMAIN};
use crate::kubernetes::probe::PORT_NUMBER;
use crate::kubernetes::{Gate, Unique};

const NODE_NAME: (&str, Check) = ("nodeName", IfSet(&Is(SUBDOMAIN)));

const PORT: Check = Object(&[
    ("appProtocol", IfSet(&Is(QUALIFIED_NAME))),
    ("name", Opt(LABEL)),
    ("protocol", Is(PROTOCOL)),
]);

const ADDRESSES: Check =
    Each(&Object(&[("ip", Is(REACHABLE_IP)), ("hostname", Opt(LABEL)), NODE_NAME]));

const SUBSET: Check = All(&[
    Object(&[
        ("addresses", ADDRESSES),
        ("notReadyAddresses", ADDRESSES),
        ("ports", Each(&All(&[PORT, Object(&[("port", PORT_NUMBER)])]))),
    ]),
    With(subset_is_complete),
]);

/// Unlike the other kinds with ports, a slice may give a port any number.
pub(super) const SLICE: Check = Object(&[
    ("addressType", Is(OneOf(&["IPv4", "IPv6", "FQDN"]))),
    ("ports", All(&[AtMost(20_000), Each(&PORT), With(names_differ)])),
]);

const HINTS: Check = All(&[AtMost(8), With(names_differ)]);

const NODE_HINTS: Check = All(&[HINTS, Each(&Object(&[("name", Is(SUBDOMAIN))]))]);

const ENDPOINT: Check = Object(&[
    ("addresses", All(&[NotEmpty, AtMost(100)])),
    ("hints", Object(&[("forZones", All(&[HINTS, Each(&Object(&[("name", Is(LABEL_VALUE))]))]))])),
    ("hostname", IfSet(&Is(LABEL))),
    NODE_NAME,
]);

const IPV4: Form = Like("an IPv4 address, as addressType says", |given| {
    parse_ip(given).is_some_and(|address| address.is_ipv4())
});

const IPV6: Form =
    Like("an IPv6 address, as addressType says, in its shortest lower-case form", |given| {
        parse_ip(given).is_some_and(|address| address.is_ipv6() && address.to_string() == given)
    });

const FULL_NAME: Form = Like("a DNS name of at least two labels, as addressType says", |given| {
    names::is_full_domain(given.strip_suffix('.').unwrap_or(given))
});

/// An update that leaves the subsets as they are may keep what an older release took.
pub(super) fn check(endpoints: Change<'_>) {
    let subsets = endpoints.get("subsets");
    if subsets.is_changed() {
        Each(&SUBSET).apply(subsets.new);
        strict::endpoints(endpoints);
    }
}

fn subset_is_complete(subset: Field<'_>) {
    if !subset.get("addresses").is_set() && !subset.get("notReadyAddresses").is_set() {
        subset.fault(FaultKind::Required, "needs addresses or notReadyAddresses");
    }
    let ports = subset.get("ports");
    if ports.items().nth(1).is_some() {
        for name in ports.items().map(|port| port.get("name")).filter(|name| !name.is_set()) {
            name.fault(FaultKind::Required, "is required, since there are several ports");
        }
    }
}

/// Even the empty name may occur only once.
fn names_differ(list: Field<'_>) {
    let mut seen = Unique::default();
    for item in list.items() {
        seen.check(item.get("name"));
    }
}

/// An update that leaves the endpoints as they are may keep what an older release took.
pub(super) fn check_slice(slice: Change<'_>) {
    let endpoints = slice.get("endpoints");
    if !endpoints.is_changed() {
        return;
    }
    All(&[AtMost(1000), Each(&ENDPOINT)]).apply(endpoints.new);
    if slice.has(Gate::PreferSameTrafficDistribution) {
        for endpoint in endpoints.new.items() {
            NODE_HINTS.apply(endpoint.get("hints").get("forNodes"));
        }
    }
    strict::endpoint_slice(slice);
    let forms: &[Form] = match &*slice.new.get("addressType").text() {
        "IPv4" => &[IPV4, REACHABLE_IP],
        "IPv6" => &[IPV6, REACHABLE_IP],
        "FQDN" => &[FULL_NAME],
        _ => &[],
    };
    for address in places::of_endpoint_slice(slice.new) {
        let given = address.text();
        if let Some(broken) = forms.iter().find(|form| !form.accepts(&given)) {
            broken.check(address, &given);
        }
    }
}

pub(super) fn update_slice(slice: Change<'_>) {
    slice.get("addressType").keep();
}
