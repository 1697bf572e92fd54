//! Volumes whose files come from the API: Secrets, ConfigMaps, the pod's own fields and tokens.

use super::Check::{self, All, AtMostOne, Each, IfSet, Int, Is, Object, Req, With};
use super::Unique;
use super::env::FILE_CONTENT;
use super::names::FILE_PATH;
use crate::field::Field;

pub(super) const CONFIG_MAP: Check = Object(&[("name", Req), DEFAULT_MODE, KEY_ITEMS]);
pub(super) const SECRET: Check = Object(&[("secretName", Req), DEFAULT_MODE, KEY_ITEMS]);
pub(super) const DOWNWARD_API: Check = Object(&[DEFAULT_MODE, DOWNWARD_ITEMS]);
pub(super) const PROJECTED: Check =
    Object(&[DEFAULT_MODE, ("sources", All(&[Each(&PROJECTION), With(paths_are_unique)]))]);

/// The members of a `podCertificate` that name its files.
pub(super) const CERTIFICATE_PATHS: [&str; 3] =
    ["credentialBundlePath", "keyPath", "certificateChainPath"];

const MODE: Check = Int(0, 0o777);
const DEFAULT_MODE: (&str, Check) = ("defaultMode", MODE);
const FILE: Check = Object(&[("path", Is(FILE_PATH)), ("mode", MODE)]);
const KEY_ITEMS: (&str, Check) = ("items", Each(&All(&[Object(&[("key", Req)]), FILE])));
const DOWNWARD_ITEMS: (&str, Check) = ("items", Each(&All(&[FILE, FILE_CONTENT])));

const PROJECTION: Check = AtMostOne(&[
    ("secret", Object(&[("name", Req), KEY_ITEMS])),
    ("configMap", Object(&[("name", Req), KEY_ITEMS])),
    ("downwardAPI", Object(&[DOWNWARD_ITEMS])),
    (
        "serviceAccountToken",
        Object(&[("path", Is(FILE_PATH)), ("expirationSeconds", IfSet(&Int(600, 1 << 32)))]),
    ),
    ("clusterTrustBundle", Check::ANY_OBJECT),
    ("podCertificate", Check::ANY_OBJECT),
]);

fn paths_are_unique(sources: Field<'_>) {
    let mut paths = Unique::default();
    let kinds = sources
        .items()
        .flat_map(|source| ["secret", "configMap", "downwardAPI"].map(|kind| source.get(kind)));
    for item in kinds.flat_map(|kind| kind.get("items").items()) {
        paths.check_unless_empty(item.get("path"));
    }
}
