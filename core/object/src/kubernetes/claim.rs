//! The spec of a PersistentVolumeClaim, and the claim template of an ephemeral volume.

use super::Check::{self, All, Each, IfSet, Is, NotEmpty, Object, Opt, Present, Req, With};
use super::Form::OneOf;
use super::metadata::{ANNOTATIONS, LABELS};
use super::names::{LABEL, SUBDOMAIN};
use super::selector::SELECTOR;
use crate::field::Field;

pub(super) const TEMPLATE: Check = All(&[
    Present,
    Object(&[
        (
            "metadata",
            All(&[
                Object(&[("labels", LABELS), ("annotations", ANNOTATIONS)]),
                With(no_other_metadata),
            ]),
        ),
        ("spec", SPEC),
    ]),
    With(|template| required_members(template.get("spec"))),
]);

const ACCESS_MODES: &[&str] =
    &["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod"];

pub(super) const MODES: Check =
    All(&[Each(&Is(OneOf(ACCESS_MODES))), With(single_pod_mode_stands_alone)]);
pub(super) const VOLUME_MODE: Check = IfSet(&Is(OneOf(&["Block", "Filesystem"])));

const SPEC: Check = All(&[
    Object(&[
        ("accessModes", MODES),
        ("storageClassName", Opt(SUBDOMAIN)),
        ("volumeAttributesClassName", Opt(SUBDOMAIN)),
        ("volumeMode", VOLUME_MODE),
        ("selector", SELECTOR),
        ("dataSource", DATA_SOURCE),
        ("dataSourceRef", All(&[DATA_SOURCE, Object(&[("namespace", Opt(LABEL))])])),
    ]),
    With(data_sources_agree),
]);

const DATA_SOURCE: Check = All(&[
    Object(&[("name", Req), ("kind", Req), ("apiGroup", Opt(SUBDOMAIN))]),
    With(|source| {
        let kind = source.get("kind");
        if source.get("apiGroup").text().is_empty()
            && !["", "PersistentVolumeClaim"].contains(&&*kind.text())
        {
            kind.invalid("must be PersistentVolumeClaim, since apiGroup is empty");
        }
    }),
]);

const OTHER_METADATA: [&str; 13] = [
    "name",
    "generateName",
    "namespace",
    "selfLink",
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "ownerReferences",
    "finalizers",
    "managedFields",
];

fn no_other_metadata(metadata: Field<'_>) {
    for field in OTHER_METADATA.map(|name| metadata.get(name)) {
        if field.json().is_some_and(|value| !matches!(value.raw(), "\"\"" | "0")) {
            field.forbid("may not be set; a claim template has only labels and annotations");
        }
    }
}

/// Checks `accessModes` and the storage request, which are required even if the template has no
/// `spec`.
fn required_members(spec: Field<'_>) {
    NotEmpty.apply(spec.get("accessModes"));
    check_size(spec.get("resources").get("requests").key("storage"));
}

pub(super) fn check_spec(spec: Field<'_>) {
    SPEC.apply(spec);
    required_members(spec);
}

pub(super) fn check_size(storage: Field<'_>) {
    Present.apply(storage);
    if storage.as_quantity().is_some_and(|size| !size.is_positive()) {
        storage.invalid("must be greater than 0");
    }
}

fn single_pod_mode_stands_alone(modes: Field<'_>) {
    let is_single_pod = |mode: Field<'_>| mode.text() == "ReadWriteOncePod";
    if modes.items().any(is_single_pod) && !modes.items().all(is_single_pod) {
        modes.forbid("may not have ReadWriteOncePod beside another mode");
    }
}

fn data_sources_agree(spec: Field<'_>) {
    let source = spec.get("dataSource");
    let reference = spec.get("dataSourceRef");
    if !source.is_set() || !reference.is_set() {
        return;
    }
    if !reference.get("namespace").text().is_empty() {
        source.invalid("may not be set, since dataSourceRef has a namespace");
    } else if ["apiGroup", "kind", "name"]
        .iter()
        .any(|member| source.get(member).text() != reference.get(member).text())
    {
        source.invalid("must have the apiGroup, kind and name of dataSourceRef");
    }
}
