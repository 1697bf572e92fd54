//! APIServices.

use crate::field::{Cause, FaultKind, Field};
use crate::kubernetes::Check::{self, All, Int, Is, Object, Opt, Req, With};
use crate::kubernetes::names::{LETTER_LABEL, SUBDOMAIN};
use crate::kubernetes::probe::PORT_NUMBER;
use crate::text;

pub(super) const API_SERVICE: Check =
    All(&[Object(&[("spec", All(&[SPEC, With(members_agree)]))]), With(is_named_after_api)]);

const SPEC: Check = Object(&[
    ("group", Opt(SUBDOMAIN)),
    ("groupPriorityMinimum", Int(1, 20_000)),
    ("service", Object(&[("name", Req), ("namespace", Req), ("port", PORT_NUMBER)])),
    ("version", Is(LETTER_LABEL)),
    ("versionPriority", Int(1, 1000)),
]);

fn members_agree(spec: Field<'_>) {
    // The core group has no name, and only this version.
    if spec.get("version").text() != "v1" {
        Req.apply(spec.get("group"));
    }
    let bundle = spec.get("caBundle");
    let skips_verification = spec.get("insecureSkipTLSVerify");
    if !spec.get("service").is_set() {
        bundle.forbid("needs a service");
        skips_verification.forbid("needs a service");
    } else if bundle.is_set() {
        skips_verification.forbid("may not be true beside a caBundle");
    }
}

fn is_named_after_api(object: Field<'_>) {
    let spec = object.get("spec");
    let expected = format!("{}.{}", spec.get("version").text(), spec.get("group").text());
    for member in ["name", "generateName"] {
        let name = object.get("metadata").get(member);
        if name.is_set() && name.text() != expected {
            name.fault_with(
                FaultKind::Invalid,
                Cause::Text(expected.as_str().into()),
                format_args!(
                    "must be {}, which is spec.version, '.' and spec.group",
                    text::quoted(&expected)
                ),
            );
        }
    }
}
