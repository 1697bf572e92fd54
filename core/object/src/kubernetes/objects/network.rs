//! Ingresses, their classes, and NetworkPolicies.

use crate::field::{FaultKind, Field};
use crate::json::JsonKind;
use crate::kubernetes::Check::{
    self, All, AtMost, AtMostBytes, Each, ExactlyOne, IfSet, Is, NotEmpty, Object, Opt, Req, With,
};
use crate::kubernetes::Form::{self, Like, OneOf};
use crate::kubernetes::Gate;
use crate::kubernetes::addresses::{CIDR, Range, parse_ip};
use crate::kubernetes::change::Change;
use crate::kubernetes::container::PROTOCOL;
use crate::kubernetes::names::{
    self, DOMAIN_PATH, LABEL, LETTER_LABEL, PATH_SEGMENT, PORT_NAME, SUBDOMAIN,
};
use crate::kubernetes::probe::{PORT, PORT_NUMBER};
use crate::kubernetes::selector::SELECTOR;

pub(super) const INGRESS: Check = Object(&[(
    "spec",
    All(&[
        Object(&[
            ("defaultBackend", BACKEND),
            ("ingressClassName", IfSet(&Is(SUBDOMAIN))),
            ("rules", Each(&RULE)),
            ("tls", Each(&Object(&[("hosts", Each(&Is(HOST))), ("secretName", Opt(SUBDOMAIN))]))),
        ]),
        With(|spec| {
            if !spec.get("rules").is_set() && !spec.get("defaultBackend").is_set() {
                spec.fault(FaultKind::Required, "needs rules or a defaultBackend");
            }
        }),
    ]),
)]);

const HOST: Form = Like("a DNS name, which may begin with '*.'", is_host);

const RULE: Check = Object(&[
    (
        "host",
        Opt(Like("a DNS name, which may begin with '*.', and not an IP address", |host| {
            is_host(host) && parse_ip(host).is_none()
        })),
    ),
    ("http", Object(&[("paths", All(&[NotEmpty, Each(&PATH)]))])),
]);

const PATH: Check = All(&[
    Object(&[
        ("pathType", Is(OneOf(&["Exact", "Prefix", "ImplementationSpecific"]))),
        ("backend", BACKEND),
    ]),
    With(|entry| {
        let check = match &*entry.get("pathType").text() {
            "Exact" | "Prefix" => {
                Is(Like("an absolute path without '//', '.' or '..' steps or '%2f'", is_plain_path))
            }
            _ => Opt(Like("an absolute path", |path| path.starts_with('/'))),
        };
        check.apply(entry.get("path"));
    }),
]);

const BACKEND: Check = ExactlyOne(&[
    (
        "service",
        Object(&[
            ("name", Is(LABEL)),
            ("port", ExactlyOne(&[("name", Is(PORT_NAME)), ("number", PORT_NUMBER)])),
        ]),
    ),
    ("resource", REFERENCE),
]);

const SEGMENT: Check = All(&[Req, Opt(PATH_SEGMENT)]);
const REFERENCE: Check =
    Object(&[("apiGroup", IfSet(&Is(SUBDOMAIN))), ("kind", SEGMENT), ("name", SEGMENT)]);

pub(super) const INGRESS_CLASS: Check = Object(&[(
    "spec",
    Object(&[
        ("controller", All(&[Is(DOMAIN_PATH), AtMostBytes(250)])),
        (
            "parameters",
            All(&[
                REFERENCE,
                Object(&[("scope", Is(OneOf(&["Cluster", "Namespace"])))]),
                With(|parameters| match &*parameters.get("scope").text() {
                    "Namespace" => Is(LABEL).apply(parameters.get("namespace")),
                    _ => parameters.get("namespace").forbid("needs the scope to be Namespace"),
                }),
            ]),
        ),
    ]),
)]);

pub(super) const NETWORK_POLICY: Check = Object(&[(
    "spec",
    Object(&[
        ("podSelector", SELECTOR),
        ("policyTypes", All(&[AtMost(2), Each(&Is(OneOf(&["Ingress", "Egress"])))])),
        ("ingress", Each(&Object(&[PORTS, ("from", Each(&PEER))]))),
        ("egress", Each(&Object(&[PORTS, ("to", Each(&PEER))]))),
    ]),
)]);

const PORTS: (&str, Check) = (
    "ports",
    Each(&All(&[
        Object(&[
            ("protocol", Is(PROTOCOL)),
            ("port", IfSet(&PORT)),
            ("endPort", IfSet(&PORT_NUMBER)),
        ]),
        With(|range| {
            let start = range.get("port").json();
            let end = range.get("endPort");
            match start.filter(|port| port.kind() == JsonKind::Number) {
                Some(start) if end.is_set() && end.as_i64() < start.as_i64() => {
                    end.invalid("must be at least port")
                }
                Some(_) => {}
                None => end.forbid("needs a port that is a number"),
            }
        }),
    ])),
);

const PEER: Check = All(&[
    Object(&[
        ("podSelector", SELECTOR),
        ("namespaceSelector", SELECTOR),
        ("ipBlock", With(ip_block)),
    ]),
    With(|peer| {
        let has_selector =
            peer.get("podSelector").is_set() || peer.get("namespaceSelector").is_set();
        if has_selector {
            peer.get("ipBlock").forbid("may not be set beside a selector");
        } else if !peer.get("ipBlock").is_set() {
            peer.fault(
                FaultKind::Required,
                "needs a podSelector, a namespaceSelector or an ipBlock",
            );
        }
    }),
]);

fn is_host(host: &str) -> bool {
    host.len() <= 253 && names::is_subdomain(host.strip_prefix("*.").unwrap_or(host))
}

fn is_plain_path(path: &str) -> bool {
    path.starts_with('/')
        && !["//", "%2f", "%2F"].iter().any(|part| path.contains(part))
        && !path.split('/').any(|step| step == "." || step == "..")
}

fn ip_block(block: Field<'_>) {
    Object(&[("cidr", Is(CIDR)), ("except", Each(&Is(CIDR)))]).apply(block);
    let Some(whole) = Range::parse(&block.get("cidr").text()) else { return };
    for part in block.get("except").items() {
        if Range::parse(&part.text()).is_some_and(|part| !whole.strictly_contains(part)) {
            part.invalid("must be a smaller range within cidr");
        }
    }
}

/// The names of the Services to which an Ingress sends requests.
fn backend_names(ingress: Field<'_>) -> impl Iterator<Item = Field<'_>> {
    let spec = ingress.get("spec");
    let paths = spec.get("rules").items().flat_map(|rule| rule.get("http").get("paths").items());
    let backends = paths.map(|path| path.get("backend")).chain([spec.get("defaultBackend")]);
    backends.map(|backend| backend.get("service").get("name"))
}

/// Before the gate, only an Ingress that already has such a name may have one that begins with a
/// digit.
pub(super) fn service_names(ingress: Change<'_>) {
    fn needs_gate(name: &Field<'_>) -> bool {
        names::is_label(&name.text()) && !names::is_letter_label(&name.text())
    }
    let has_one =
        |old| Field::faults_of(old, |old| backend_names(old).any(|name| needs_gate(&name))).0;
    if !ingress.has(Gate::RelaxedServiceNameValidation) && !ingress.old.is_some_and(has_one) {
        for name in backend_names(ingress.new).filter(needs_gate) {
            Is(LETTER_LABEL).apply(name);
        }
    }
}

pub(super) fn class_is_given_once(ingress: Field<'_>) {
    let annotation = ingress.get("metadata").get("annotations").key("kubernetes.io/ingress.class");
    let field = ingress.get("spec").get("ingressClassName");
    if annotation.is_set() && field.is_set() && annotation.text() != field.text() {
        annotation.invalid("must equal spec.ingressClassName");
    }
}

pub(super) fn update_class(class: Change<'_>) {
    class.get("spec").get("controller").keep();
}
