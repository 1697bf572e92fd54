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

/// The paths of the `items` of a volume, or of one source of a projected volume.
pub(super) fn item_paths(source: Field<'_>) -> impl Iterator<Item = Field<'_>> {
    let lists = ["secret", "configMap", "downwardAPI"].map(|kind| source.get(kind).get("items"));
    lists.into_iter().flat_map(Field::items).map(|item| item.get("path"))
}

fn paths_are_unique(sources: Field<'_>) {
    let mut paths = Unique::default();
    for path in sources.items().flat_map(item_paths) {
        paths.check_unless_empty(path);
    }
}
