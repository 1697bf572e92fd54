//! Environment variables, and the references to a pod's own fields, which downward API volumes also
//! use.

use super::Check::{self, All, ExactlyOne, Is, Object, Opt, Req, Text, With};
use super::Form::{self, Like, OneOf};
use super::Quantity;
use super::names::{self, ANNOTATION_KEY, DATA_KEY, ENV_NAME, QUALIFIED_NAME, SUBDOMAIN};
use super::quantity::Notation;
use crate::field::Field;

/// An item of a container's `env`.
pub const VARIABLE: Check = All(&[
    Object(&[
        ("name", Is(ENV_NAME)),
        ("value", Text),
        (
            "valueFrom",
            ExactlyOne(&[
                ("fieldRef", Object(&[API_VERSION, ("fieldPath", Is(ENV_FIELD))])),
                ("resourceFieldRef", All(&[Object(&[("containerName", Text)]), RESOURCE_REF])),
                ("configMapKeyRef", KEY_REF),
                ("secretKeyRef", KEY_REF),
                ("fileKeyRef", Check::ANY_OBJECT),
            ]),
        ),
    ]),
    With(|variable| {
        if variable.get("valueFrom").is_set() && !variable.get("value").text().is_empty() {
            variable.get("valueFrom").invalid("may not be set beside a value");
        }
    }),
]);

pub(super) const SOURCE: Check = All(&[
    Object(&[("prefix", Opt(ENV_NAME))]),
    ExactlyOne(&[("configMapRef", SOURCE_REF), ("secretRef", SOURCE_REF)]),
]);

/// Where a file of a downward API volume gets its content.
pub(super) const FILE_CONTENT: Check = ExactlyOne(&[
    ("fieldRef", Object(&[API_VERSION, ("fieldPath", Is(VOLUME_FIELD))])),
    ("resourceFieldRef", All(&[Object(&[("containerName", Req)]), RESOURCE_REF])),
]);

const API_VERSION: (&str, Check) = ("apiVersion", Opt(OneOf(&["v1"])));
const KEY_REF: Check = Object(&[("name", Is(SUBDOMAIN)), ("key", Is(DATA_KEY))]);
const SOURCE_REF: Check = Object(&[(
    "name",
    Is(Like("a DNS name", |name| names::is_subdomain(&names::as_prefix(name)))),
)]);
const RESOURCE_REF: Check = All(&[Object(&[("resource", Is(RESOURCE))]), With(divisor)]);

const ENV_FIELD: Form = Like(
    "metadata.name, .namespace, .uid, .labels['key'] or .annotations['key'], spec.nodeName or \
     .serviceAccountName, or status.hostIP, .hostIPs, .podIP or .podIPs",
    |path| {
        is_metadata_field(path)
            || matches!(
                path.strip_prefix("spec."),
                Some("nodeName" | "host" | "serviceAccountName")
            )
            || matches!(
                path.strip_prefix("status."),
                Some("hostIP" | "hostIPs" | "podIP" | "podIPs")
            )
    },
);

const VOLUME_FIELD: Form = Like(
    "metadata.name, .namespace, .uid, .labels or .annotations, the last two optionally with ['key']",
    |path| is_metadata_field(path) || matches!(path, "metadata.labels" | "metadata.annotations"),
);

const RESOURCE: Form = Like(
    "limits. or requests., then cpu, memory, ephemeral-storage or hugepages-<size>",
    |given| resource_of(given).is_some(),
);

fn is_metadata_field(path: &str) -> bool {
    match path.strip_suffix("']").and_then(|path| path.split_once("['")) {
        Some(("metadata.labels", key)) => QUALIFIED_NAME.accepts(key),
        Some(("metadata.annotations", key)) => ANNOTATION_KEY.accepts(key),
        _ => matches!(path, "metadata.name" | "metadata.namespace" | "metadata.uid"),
    }
}

fn resource_of(reference: &str) -> Option<&str> {
    let name = reference.strip_prefix("limits.").or_else(|| reference.strip_prefix("requests."))?;
    (matches!(name, "cpu" | "memory" | "ephemeral-storage") || name.starts_with("hugepages-"))
        .then_some(name)
}

fn divisor(reference: Field<'_>) {
    let field = reference.get("divisor");
    let Some(divisor) =
        field.as_quantity().filter(|divisor| divisor.is_positive() || divisor.is_negative())
    else {
        return;
    };
    let equals = |other: Quantity| divisor.nanos == other.nanos;
    let is_power_of = |base: u64| (0..=6).any(|power| equals(Quantity::whole(base.pow(power))));
    let (is_unit, units) = match (resource_of(&reference.get("resource").text()), divisor.notation)
    {
        (None, _) => return,
        (Some("cpu"), _) => {
            (equals(Quantity::whole(1)) || divisor.nanos == 1_000_000.into(), "1m or 1")
        }
        (_, notation) => (
            is_power_of(if notation == Notation::Binary { 1024 } else { 1000 }),
            "1, one of 1k to 1E, or one of 1Ki to 1Ei",
        ),
    };
    // The API server compares canonical spellings, which keep an exponent. So it refuses `1e3`
    // although it accepts `1k`.
    if !is_unit || divisor.notation == Notation::Exponent {
        field.invalid(format_args!("must be {units}"));
    }
}
