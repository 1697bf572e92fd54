//! PersistentVolumes, their claims and their classes.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::field::{FaultKind, Field};
use crate::json::Json;
use crate::kubernetes::Check::{
    self, All, Each, IfSet, Is, NotEmpty, Object, Opt, Present, Req, UniqueBy, With,
};
use crate::kubernetes::Form::{Like, OneOf};
use crate::kubernetes::change::Change;
use crate::kubernetes::claim::{self, MODES, VOLUME_MODE};
use crate::kubernetes::names::{self, LABEL, NO_BACKSTEP, QUALIFIED_NAME, SUBDOMAIN};
use crate::kubernetes::scheduling::NODE_SELECTOR;
use crate::kubernetes::volume::{self, CSI_DRIVER};
use crate::kubernetes::{Quantity, Unique};
use crate::text;

pub(super) const CLAIM: Check = Object(&[("spec", With(claim::check_spec))]);

pub(super) const VOLUME: Check = Object(&[(
    "spec",
    All(&[
        Object(&[
            ("accessModes", All(&[NotEmpty, MODES])),
            ("nodeAffinity", Object(&[("required", All(&[Present, NODE_SELECTOR]))])),
            ("persistentVolumeReclaimPolicy", Is(OneOf(&["Retain", "Delete", "Recycle"]))),
            ("storageClassName", Opt(SUBDOMAIN)),
            ("volumeAttributesClassName", IfSet(&Is(SUBDOMAIN))),
            ("volumeMode", VOLUME_MODE),
        ]),
        With(capacity),
        With(source),
    ]),
)]);

/// The members of a PersistentVolume's `spec` that are not its source.
const NOT_SOURCES: [&str; 9] = [
    "accessModes",
    "capacity",
    "claimRef",
    "mountOptions",
    "nodeAffinity",
    "persistentVolumeReclaimPolicy",
    "storageClassName",
    "volumeAttributesClassName",
    "volumeMode",
];

/// The API server overlooks that a `flexVolume` beside one of these is a second source.
const MAY_HAVE_FLEX_VOLUME: [&str; 12] = [
    "awsElasticBlockStore",
    "cephfs",
    "cinder",
    "fc",
    "flocker",
    "gcePersistentDisk",
    "glusterfs",
    "hostPath",
    "iscsi",
    "nfs",
    "quobyte",
    "rbd",
];

const SECRET: Check = Object(&[("name", Is(SUBDOMAIN)), ("namespace", Is(LABEL))]);

const CSI: Check = Object(&[
    ("driver", Is(CSI_DRIVER)),
    ("volumeHandle", Req),
    ("controllerExpandSecretRef", SECRET),
    ("controllerPublishSecretRef", SECRET),
    ("nodeExpandSecretRef", SECRET),
    ("nodePublishSecretRef", SECRET),
]);

pub(super) const CLASS: Check = Object(&[
    (
        "provisioner",
        Is(Like("a name such as example.com/disk", |name| {
            names::is_qualified_name(&name.to_lowercase())
        })),
    ),
    ("parameters", With(parameters)),
    ("reclaimPolicy", Opt(OneOf(&["Delete", "Retain"]))),
    ("volumeBindingMode", Is(OneOf(&["Immediate", "WaitForFirstConsumer"]))),
    ("allowedTopologies", All(&[Each(&TOPOLOGY), With(topologies_differ)])),
]);

const TOPOLOGY: Check = Object(&[(
    "matchLabelExpressions",
    All(&[
        NotEmpty,
        UniqueBy("key"),
        Each(&Object(&[
            ("key", Is(QUALIFIED_NAME)),
            (
                "values",
                All(&[
                    NotEmpty,
                    With(|values| {
                        let mut seen = Unique::default();
                        for value in values.items() {
                            seen.check(value);
                        }
                    }),
                ]),
            ),
        ])),
    ]),
)]);

fn capacity(spec: Field<'_>) {
    claim::check_size(spec.get("capacity").key("storage"));
    for (_, other) in spec.get("capacity").entries().filter(|(name, _)| name != "storage") {
        other.fault(FaultKind::NotSupported, "is not supported; a volume has only storage");
    }
}

fn source(spec: Field<'_>) {
    let members = spec.json().into_iter().flat_map(Json::members);
    let mut sources = Vec::from_iter(
        members.map(|(name, _)| name).filter(|name| !NOT_SOURCES.contains(&&**name)),
    );
    if sources.iter().any(|name| MAY_HAVE_FLEX_VOLUME.contains(&&**name)) {
        sources.retain(|name| name != "flexVolume");
        volume::check_source("flexVolume", spec.get("flexVolume"));
    }
    let name = match sources.as_slice() {
        [] => return spec.fault(FaultKind::Required, "needs a source, such as csi, nfs or local"),
        [name] => &**name,
        _ => {
            return spec.fault(
                FaultKind::Forbidden,
                format_args!("may have only one of {}", text::one_of(&sources)),
            );
        }
    };
    let source = spec.named(name);
    match name {
        "csi" => CSI.apply(source),
        "local" => {
            All(&[Req, Is(NO_BACKSTEP)]).apply(source.get("path"));
            Present.apply(spec.get("nodeAffinity"));
        }
        _ => volume::check_source(name, source),
    }
    IfSet(&Is(LABEL)).apply(spec.get("glusterfs").get("endpointsNamespace"));
    if name != "csi" {
        spec.get("volumeAttributesClassName").forbid("needs a csi volume");
    }
    let policy = spec.get("persistentVolumeReclaimPolicy");
    let path = spec.get("hostPath").get("path").text();
    if policy.text() == "Recycle"
        && path.starts_with('/')
        && path.split('/').all(|step| matches!(step, "" | "."))
    {
        policy.forbid("may not be Recycle for the host's root folder");
    }
}

fn parameters(parameters: Field<'_>) {
    let sizes =
        Vec::from_iter(parameters.entries().map(|(key, value)| key.len() + value.text().len()));
    if sizes.len() > 512 || sizes.iter().sum::<usize>() > 256 << 10 {
        parameters.invalid("may have at most 512 entries, of 256 KiB together");
    }
    parameters.key("").forbid("a key may not be empty");
}

fn topologies_differ(terms: Field<'_>) {
    let mut seen = HashSet::new();
    for term in terms.items() {
        let requirements = term.get("matchLabelExpressions").items().map(|requirement| {
            (
                requirement.get("key").text(),
                BTreeSet::from_iter(requirement.get("values").items().map(Field::text)),
            )
        });
        if !seen.insert(BTreeMap::from_iter(requirements)) {
            term.fault(FaultKind::Duplicate, "is the same as an earlier term");
        }
    }
}

pub(super) fn update_claim(claim: Change<'_>) {
    let spec = claim.get("spec");
    let is_bound = claim.get("status").get("phase").old_text() == "Bound";
    // A claim can be given a volume or a class while it has none.
    let mut free = Vec::from_iter(
        ["volumeName", "storageClassName"].into_iter().filter(|name| spec.get(name).old.is_none()),
    );
    if is_bound {
        free.extend(["resources", "volumeAttributesClassName"]);
        spec.get("resources").keep_all_but(&["requests"]);
        let size = spec.get("resources").get("requests").get("storage");
        let provided = claim.get("status").get("capacity").get("storage").old_text();
        if let (Some(new), Some(provided)) = (size.new.as_quantity(), Quantity::parse(&provided))
            && Quantity::parse(&size.old_text()).is_some_and(|old| new.nanos < old.nanos)
            && new.nanos <= provided.nanos
        {
            size.new.forbid(format_args!(
                "cannot be lowered to the {} that the volume has, or below",
                provided.readable()
            ));
        }
    }
    spec.keep_all_but(&free);
}

pub(super) fn update_volume(volume: Change<'_>) {
    let spec = volume.get("spec");
    let mut free = Vec::from(NOT_SOURCES);
    free.retain(|&name| {
        name != "volumeMode" && (name != "nodeAffinity" || spec.get(name).old.is_none())
    });
    free.push("csi");
    spec.keep_all_but(&free);
    let can_be_added = ["controllerExpandSecretRef"]
        .into_iter()
        .filter(|name| spec.get("csi").get(name).old.is_none());
    spec.get("csi").keep_all_but(&Vec::from_iter(can_be_added));
}

pub(super) fn update_class(class: Change<'_>) {
    for name in ["parameters", "provisioner", "reclaimPolicy", "volumeBindingMode"] {
        class.get(name).keep();
    }
}
