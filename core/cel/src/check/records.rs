//! The structures that expressions see, and that no table of kinds describes.

use super::signature::read_type;
use super::types::Type;

/// A structure. The types of its fields are written as in a signature; see `signature.rs`.
pub struct Record {
    /// The name by which messages refer to the type.
    pub name: &'static str,
    fields: &'static [(&'static str, &'static str)],
}

impl Record {
    /// The record type of this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        RECORDS.iter().find(|record| record.name == name)
    }

    pub(super) fn member(&self, name: &str) -> Option<Type<'static>> {
        self.fields.iter().find(|(own, _)| *own == name).map(|(_, written)| read_type(written))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &'static str> {
        self.fields.iter().map(|(name, _)| *name)
    }
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

const fn record(name: &'static str, fields: &'static [(&'static str, &'static str)]) -> Record {
    Record { name, fields }
}

#[rustfmt::skip]
static RECORDS: &[Record] = &[
    record("JSONPatch", &[("op", "string"), ("path", "string"), ("from", "string"), ("value", "dyn")]),

    // This is the type of `request`. The API server's checker does not know its `uid`.
    record("AdmissionRequest", &[
        ("kind", "GroupVersionKind"), ("resource", "GroupVersionResource"), ("subResource", "string"),
        ("requestKind", "GroupVersionKind"), ("requestResource", "GroupVersionResource"),
        ("requestSubResource", "string"), ("name", "string"), ("namespace", "string"),
        ("operation", "string"), ("userInfo", "UserInfo"), ("dryRun", "bool"), ("options", "dyn"),
    ]),
    record("GroupVersionKind", &[("group", "string"), ("version", "string"), ("kind", "string")]),
    record("GroupVersionResource", &[("group", "string"), ("version", "string"), ("resource", "string")]),
    record("UserInfo", &[
        ("username", "string"), ("uid", "string"), ("groups", "list<string>"),
        ("extra", "map<string, list<string>>"),
    ]),

    // `namespaceObject` as the API server's checker has it, down to the spelling of `UID`.
    record("Namespace", &[("metadata", "NamespaceMetadata"), ("spec", "NamespaceSpec"), ("status", "NamespaceStatus")]),
    record("NamespaceMetadata", &[
        ("name", "string"), ("generateName", "string"), ("namespace", "string"), ("UID", "string"),
        ("labels", "map<string, string>"), ("annotations", "map<string, string>"),
        ("creationTimestamp", "timestamp"), ("deletionTimestamp", "timestamp"),
        ("deletionGracePeriodSeconds", "int"), ("generation", "int"), ("resourceVersion", "string"),
        ("finalizers", "list<string>"),
    ]),
    record("NamespaceSpec", &[("finalizers", "list<string>")]),
    record("NamespaceStatus", &[("conditions", "list<NamespaceCondition>"), ("phase", "string")]),
    record("NamespaceCondition", &[
        ("type", "string"), ("status", "string"), ("reason", "string"), ("message", "string"),
        ("lastTransitionTime", "timestamp"),
    ]),

    // These records exist only in Kyverno's dialect.
    record("Exceptions", &[("allowedImages", "list<string>"), ("allowedValues", "list<string>")]),
    record("ServiceAccount", &[("Namespace", "string"), ("Name", "string")]),

    // These records are the objects of requests for subresources.
    record("Scale", &[
        ("apiVersion", "string"), ("kind", "string"), ("metadata", "ObjectMeta"), ("spec", "ScaleSpec"),
        ("status", "ScaleStatus"),
    ]),
    record("ScaleSpec", &[("replicas", "int")]),
    record("ScaleStatus", &[("replicas", "int"), ("selector", "string")]),
    record("PodExecOptions", &[
        ("apiVersion", "string"), ("kind", "string"), ("container", "string"), ("command", "list<string>"),
        ("stdin", "bool"), ("stdout", "bool"), ("stderr", "bool"), ("tty", "bool"),
    ]),
    record("PodAttachOptions", &[
        ("apiVersion", "string"), ("kind", "string"), ("container", "string"),
        ("stdin", "bool"), ("stdout", "bool"), ("stderr", "bool"), ("tty", "bool"),
    ]),
    record("PodPortForwardOptions", &[("apiVersion", "string"), ("kind", "string"), ("ports", "list<int>")]),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_has_a_type_that_exists() {
        for record in RECORDS {
            for name in record.names() {
                assert!(!record.member(name).unwrap().has_fault(), "{}.{name}", record.name);
            }
        }
    }
}
