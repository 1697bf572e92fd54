//! The `metadata` of any object.

use std::borrow::Cow;

use super::Check::{self, All, Each, Is, Object, Opt, Req, With};
use super::Form::{self, Like};
use super::names::{self, ANNOTATION_KEY, LABEL, LABEL_VALUE, QUALIFIED_NAME};
use crate::field::Field;
use crate::json::Json;

/// The API server keeps a Namespace's name in this label.
pub const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// The limit on the keys and values of all annotations of an object together.
pub const MAX_ANNOTATION_BYTES: usize = 256 << 10;

/// A map of labels.
pub const LABELS: Check = With(labels);
/// A map of annotations.
pub const ANNOTATIONS: Check = With(annotations);

pub(super) const DOMAIN_FINALIZER: Form =
    Like("a name with a domain, such as example.com/cleanup", |name| {
        let is_standard = matches!(name, "kubernetes" | "orphan" | "foregroundDeletion");
        is_standard || name.contains('/') && names::is_qualified_name(name)
    });

const OWNER: Check = All(&[
    Object(&[
        (
            "apiVersion",
            Is(Like("a version, or a group and a version", |given| {
                let version = given.split_once('/').map_or(given, |(_, version)| version);
                !version.is_empty() && !version.contains('/')
            })),
        ),
        ("kind", Req),
        ("name", Req),
        ("uid", Req),
    ]),
    With(|owner| {
        if owner.get("apiVersion").text() == "v1" && owner.get("kind").text() == "Event" {
            owner.get("kind").invalid("an Event cannot own an object");
        }
    }),
]);

/// Which finalizers a kind takes. Only the older kinds insist on a domain.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Finalizers {
    Any,
    NeedDomain,
}

/// Checks the metadata of an object whose name must have the form `name`.
pub(crate) fn check(metadata: Field<'_>, name: Form, finalizers: Finalizers) {
    let prefix = metadata.get("generateName");
    let own = metadata.get("name");
    let is_bad_prefix = match &*prefix.text() {
        "" => false,
        // The prefixes `.` and `..` are valid path segments only once they have a suffix.
        "." | ".." => !name.accepts("..a"),
        given => !name.accepts(&names::as_prefix(given)),
    };
    if is_bad_prefix {
        name.check(prefix, &prefix.text());
    }
    // A name that was generated from a bad prefix would only repeat that fault.
    if !is_bad_prefix || !own.text().starts_with(&*prefix.text()) {
        Is(name).apply(own);
    }
    check_all_but_name(metadata, finalizers);
}

/// Checks an object's metadata. The rule for its name depends on its kind.
pub fn check_all_but_name(metadata: Field<'_>, finalizers: Finalizers) {
    Object(&[
        ("namespace", Opt(LABEL)),
        ("labels", LABELS),
        ("annotations", ANNOTATIONS),
        ("ownerReferences", All(&[Each(&OWNER), With(one_controller)])),
    ])
    .apply(metadata);
    let given = metadata.get("finalizers");
    let form = match finalizers {
        Finalizers::Any => QUALIFIED_NAME,
        Finalizers::NeedDomain => DOMAIN_FINALIZER,
    };
    for finalizer in given.items() {
        Is(form).apply(finalizer);
    }
    if ["orphan", "foregroundDeletion"]
        .iter()
        .all(|name| given.items().any(|finalizer| finalizer.text() == *name))
    {
        given.invalid("may have only one of orphan or foregroundDeletion");
    }
}

fn one_controller(owners: Field<'_>) {
    let mut controllers = owners.items().filter(|owner| owner.get("controller").is_true());
    let Some(first) = controllers.next().and_then(Field::json) else { return };
    // The API server drops an entry that repeats an earlier one exactly.
    for other in
        controllers.filter(|controller| controller.json().is_some_and(|json| !json.same_as(first)))
    {
        other.get("controller").invalid("may be true for only one owner");
    }
}

/// The value of one of an object's labels.
pub fn label<'a>(object: Json<'a>, key: &str) -> Option<Cow<'a, str>> {
    object.find_str(&["metadata", "labels", key])
}

fn labels(labels: Field<'_>) {
    for (key, value) in labels.entries() {
        QUALIFIED_NAME.check(value, &key);
        LABEL_VALUE.check(value, &value.text());
    }
}

fn annotations(annotations: Field<'_>) {
    let mut bytes = 0;
    for (key, value) in annotations.entries() {
        ANNOTATION_KEY.check(value, &key);
        bytes += key.len() + value.text().len();
    }
    if bytes > MAX_ANNOTATION_BYTES {
        annotations
            .invalid(format_args!("hold {bytes} bytes; at most {MAX_ANNOTATION_BYTES} may be"));
    }
}
