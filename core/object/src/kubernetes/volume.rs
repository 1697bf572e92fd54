//! A pod's volumes, with every source.

use super::Check::{
    self, All, AtMostOne, Bool, Each, IfSet, Int, Is, Object, Opt, Present, Req, Text, UniqueBy,
    With,
};
use super::Form::{self, Like, OneOf};
use super::check::Members;
use super::container::PULL_POLICY;
use super::names::{self, LABEL, NO_BACKSTEP, RELATIVE_PATH, SUBDOMAIN};
use super::{claim, volume_files};
use crate::field::{FaultKind, Field};

/// A pod's `volumes`.
pub const VOLUMES: Check = All(&[TEMPLATE_VOLUMES, IMAGE_REFERENCES]);

/// The `volumes` of a template, which may leave it to a webhook to name the image of a volume.
pub(super) const TEMPLATE_VOLUMES: Check = All(&[Each(&VOLUME), UniqueBy("name")]);

pub(super) const IMAGE_REFERENCES: Check = With(|volumes| {
    for volume in volumes.items() {
        Object(&[("reference", Req)]).apply(volume.get("image"));
    }
});

pub(super) const VOLUME: Check =
    All(&[Object(&[("name", Is(LABEL))]), SOURCE, With(iscsi_name_fits)]);

/// A volume's source. A volume without one is an `emptyDir`.
const SOURCE: Check = AtMostOne(SOURCES);

const SOURCES: Members = &[
    ("awsElasticBlockStore", Object(&[("volumeID", Req), ("partition", BYTE)])),
    ("azureDisk", AZURE_DISK),
    ("azureFile", Object(&[("secretName", Req), ("shareName", Req)])),
    ("cephfs", Object(&[("monitors", Check::SOME_STRINGS)])),
    ("cinder", Object(&[("volumeID", Req), SECRET_REF])),
    ("configMap", volume_files::CONFIG_MAP),
    (
        "csi",
        Object(&[
            ("driver", Is(CSI_DRIVER)),
            ("nodePublishSecretRef", Object(&[("name", Is(SUBDOMAIN))])),
        ]),
    ),
    ("downwardAPI", volume_files::DOWNWARD_API),
    ("emptyDir", Object(&[("sizeLimit", With(not_negative))])),
    ("ephemeral", Object(&[("volumeClaimTemplate", claim::TEMPLATE)])),
    (
        "fc",
        All(&[Object(&[("targetWWNs", Each(&Text)), ("wwids", Each(&Text))]), With(fibre_channel)]),
    ),
    ("flexVolume", Object(&[("driver", Req), ("options", With(flex_options))])),
    ("flocker", With(flocker)),
    ("gcePersistentDisk", Object(&[("pdName", Req), ("partition", BYTE)])),
    ("gitRepo", Object(&[("repository", Req), ("directory", Is(RELATIVE_PATH))])),
    ("glusterfs", Object(&[("endpoints", Req), ("path", Req)])),
    ("hostPath", Object(&[("path", All(&[Req, Is(NO_BACKSTEP)])), ("type", Opt(HOST_PATH_TYPE))])),
    ("image", Object(&[("pullPolicy", Opt(PULL_POLICY))])),
    ("iscsi", ISCSI),
    (
        "nfs",
        Object(&[
            ("server", Req),
            ("path", Is(Like("an absolute path", |path| path.starts_with('/')))),
        ]),
    ),
    ("persistentVolumeClaim", Object(&[("claimName", Req)])),
    ("photonPersistentDisk", Object(&[("pdID", Req)])),
    ("portworxVolume", Object(&[("volumeID", Req)])),
    ("projected", volume_files::PROJECTED),
    ("quobyte", Object(&[("volume", Req), ("tenant", Is(TENANT)), ("registry", Is(REGISTRY))])),
    ("rbd", Object(&[("monitors", Check::SOME_STRINGS), ("image", Req)])),
    ("scaleIO", Object(&[("gateway", Req), ("system", Req), ("volumeName", Req)])),
    ("secret", volume_files::SECRET),
    (
        "storageos",
        Object(&[("volumeName", Is(LABEL)), ("volumeNamespace", Opt(LABEL)), SECRET_REF]),
    ),
    ("vsphereVolume", Object(&[("volumePath", Req)])),
];

/// Checks a source of a PersistentVolume that pods have too.
pub(super) fn check_source(name: &str, source: Field<'_>) {
    for (_, check) in SOURCES.iter().filter(|(known, _)| *known == name) {
        check.apply(source);
    }
}

const BYTE: Check = Int(0, 255);
const SECRET_REF: (&str, Check) = ("secretRef", Object(&[("name", Req)]));

const AZURE_DISK: Check = All(&[
    Object(&[
        ("diskName", Req),
        ("cachingMode", IfSet(&Is(OneOf(&["None", "ReadOnly", "ReadWrite"])))),
        ("kind", IfSet(&Is(OneOf(&["Shared", "Dedicated", "Managed"])))),
    ]),
    With(|disk| {
        let form = match &*disk.get("kind").text() {
            "Managed" => {
                Like("a path below /subscriptions/", |uri| uri.starts_with("/subscriptions/"))
            }
            _ => Like("an https:// URL, since the kind is not Managed", |uri| {
                uri.starts_with("https://")
            }),
        };
        Is(form).apply(disk.get("diskURI"));
    }),
]);

const ISCSI: Check = All(&[
    Object(&[
        ("targetPortal", Req),
        ("iqn", Is(ISCSI_NAME)),
        ("initiatorName", IfSet(&Is(ISCSI_NAME))),
        ("lun", BYTE),
        ("chapAuthDiscovery", Bool),
        ("chapAuthSession", Bool),
        ("secretRef", Check::ANY_OBJECT),
    ]),
    With(|iscsi| {
        if iscsi.get("chapAuthDiscovery").is_true() || iscsi.get("chapAuthSession").is_true() {
            Present.apply(iscsi.get("secretRef"));
        }
    }),
]);

pub(super) const CSI_DRIVER: Form =
    Like("a DNS name, in either case, of up to 63 characters", |name| {
        name.len() <= 63 && names::is_subdomain(&name.to_lowercase())
    });
const HOST_PATH_TYPE: Form = OneOf(&[
    "DirectoryOrCreate",
    "Directory",
    "FileOrCreate",
    "File",
    "Socket",
    "CharDevice",
    "BlockDevice",
]);
const TENANT: Form = Like("at most 64 characters", |tenant| tenant.len() <= 64);
const REGISTRY: Form =
    Like("host:port pairs with commas between them", |all| all.split(',').all(is_host_and_port));
const ISCSI_NAME: Form = Like("an iSCSI name in the iqn, eui or naa form", |name| {
    let is_fixed = |rest: &str, length| {
        let digits = rest.char_indices().nth(1).map_or("", |(at, _)| &rest[at..]);
        !rest.starts_with('\n')
            && digits.len() == length
            && digits.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    match name.split_at_checked(3) {
        Some(("iqn", _)) => ends_in_iqn(name),
        Some(("eui", rest)) => is_fixed(rest, 16),
        Some(("naa", rest)) => is_fixed(rest, 32),
        _ => false,
    }
});

/// Whether the name ends in `iqn.YYYY-MM.domain:anything`, with no white space and none of `,;*&$|`
/// in that part.
fn ends_in_iqn(name: &str) -> bool {
    let tail = name
        .rsplit([',', ';', '*', '&', '$', '|', ' ', '\t', '\n', '\x0C', '\r'])
        .next()
        .unwrap_or(name);
    let is_domain = |c: char| c.is_ascii_alphanumeric() || c == '.' || c == '-';
    let is_dated = |rest: &str| {
        let fits =
            |(given, model): (u8, u8)| given == model || model == b'0' && given.is_ascii_digit();
        rest.len() > "0000-00.".len() && rest.bytes().zip(*b"0000-00.").all(fits)
    };
    // Something must follow the colon, so the last character is left out.
    let before_last = tail.char_indices().next_back().map_or("", |(at, _)| &tail[..at]);
    before_last.split_inclusive(':').filter_map(|part| part.strip_suffix(':')).any(|part| {
        let run = part.rsplit(|c| !is_domain(c)).next().unwrap_or(part);
        run.match_indices("iqn.").any(|(at, _)| is_dated(&run[at + "iqn.".len()..]))
    })
}

fn is_host_and_port(pair: &str) -> bool {
    let Some((host, port)) = pair.rsplit_once(':') else { return false };
    let is_host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(inside) => !inside.contains(['[', ']']),
        None => !host.contains(['[', ']', ':']),
    };
    is_host && !port.contains(['[', ']'])
}

fn not_negative(size: Field<'_>) {
    if size.as_quantity().is_some_and(|size| size.is_negative()) {
        size.invalid("must not be negative");
    }
}

fn iscsi_name_fits(volume: Field<'_>) {
    let name = volume.get("name");
    let iscsi = volume.get("iscsi");
    if iscsi.get("initiatorName").is_set()
        && name.text().len() + iscsi.get("targetPortal").text().len() > 63
    {
        name.invalid("must be at most 63 characters together with iscsi.targetPortal, since iscsi.initiatorName is set");
    }
}

fn fibre_channel(source: Field<'_>) {
    let targets = source.get("targetWWNs");
    let lun = source.get("lun");
    let has_targets = targets.items().next().is_some();
    match (has_targets, source.get("wwids").items().next().is_some()) {
        (false, false) => targets.fault(FaultKind::Required, "is required, unless wwids is given"),
        (true, true) => targets.invalid("may not be given beside wwids"),
        _ => {}
    }
    if has_targets { All(&[Present, BYTE]) } else { Int(i32::MIN.into(), Check::INT32_MAX) }
        .apply(lun);
}

fn flex_options(options: Field<'_>) {
    for (key, value) in options.entries() {
        let domain = format!(".{}", key.split('/').next().unwrap_or_default().to_lowercase());
        if domain.ends_with(".kubernetes.io") || domain.ends_with(".k8s.io") {
            value.invalid("is in a domain that is reserved for Kubernetes");
        }
        Text.apply(value);
    }
}

fn flocker(source: Field<'_>) {
    let name = source.get("datasetName");
    Is(Like("a name without '/'", |name| !name.contains('/'))).apply(name);
    match (name.text().is_empty(), source.get("datasetUUID").text().is_empty()) {
        (true, true) => {
            source.fault(FaultKind::Required, "needs one of datasetName or datasetUUID")
        }
        (false, false) => source.invalid("may have only one of datasetName or datasetUUID"),
        _ => {}
    }
}
