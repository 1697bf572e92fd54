//! ConfigMaps, Secrets and Namespaces. No message here quotes a key or a value of a Secret.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine as _};

use crate::field::{FaultKind, Field};
use crate::json::{Document, JsonKind};
use crate::kubernetes::Check::{self, Each, Is, Object, Req};
use crate::kubernetes::change::Change;
use crate::kubernetes::metadata::DOMAIN_FINALIZER;
use crate::kubernetes::names::DATA_KEY;

const MAX_BYTES: usize = 1 << 20;

pub(super) const NAMESPACE: Check =
    Object(&[("spec", Object(&[("finalizers", Each(&Is(DOMAIN_FINALIZER)))]))]);

pub(super) fn config_map(object: Field<'_>) {
    let mut bytes = 0;
    let mut keys = HashSet::new();
    for (key, value) in object.get("data").entries() {
        DATA_KEY.check(value, &key);
        bytes += value.text().len();
        keys.insert(key);
    }
    for (key, value) in object.get("binaryData").entries() {
        DATA_KEY.check(value, &key);
        bytes += decoded(value).len();
        if keys.contains(&key) {
            value.fault(FaultKind::Duplicate, "is also a key of data");
        }
    }
    check_size(object.get("data"), bytes);
}

pub(super) fn secret(object: Field<'_>) {
    let data = object.get("data");
    for (_, value) in data.entries().filter(|(key, _)| !DATA_KEY.accepts(key)) {
        value.invalid(format_args!("a key must be {}", DATA_KEY.expected()));
    }
    check_size(data, data.entries().map(|(_, value)| decoded(value).len()).sum());
    let kind = object.get("type").text();
    let require = |key: &'static str, is_given: bool| {
        if !is_given {
            data.key(key)
                .fault(FaultKind::Required, format_args!("is required, since the type is {kind}"));
        }
    };
    let has = |key: &'static str| data.key(key).json().is_some();
    let docker_settings = |key: &'static str| {
        require(key, has(key));
        let document = String::from_utf8(decoded(data.key(key)))
            .ok()
            .and_then(|text| Document::parse(text).ok());
        if has(key)
            && !document.is_some_and(|document| {
                matches!(document.root().kind(), JsonKind::Object | JsonKind::Null)
            })
        {
            data.key(key).invalid("must hold a JSON object");
        }
    };
    match kind.strip_prefix("kubernetes.io/") {
        Some("service-account-token") => {
            Req.apply(
                object.get("metadata").get("annotations").key("kubernetes.io/service-account.name"),
            );
        }
        Some("dockercfg") => docker_settings(".dockercfg"),
        Some("dockerconfigjson") => docker_settings(".dockerconfigjson"),
        Some("basic-auth") => require("password", has("username") || has("password")),
        Some("ssh-auth") => {
            require("ssh-privatekey", !data.key("ssh-privatekey").text().is_empty())
        }
        Some("tls") => {
            for key in ["tls.crt", "tls.key"] {
                require(key, has(key));
            }
        }
        _ => {}
    }
}

pub(crate) fn decoded(value: Field<'_>) -> Vec<u8> {
    BASE64_STANDARD.decode(&*value.text()).unwrap_or_default()
}

fn check_size(data: Field<'_>, bytes: usize) {
    if bytes > MAX_BYTES {
        data.invalid(format_args!("holds {bytes} bytes; at most {MAX_BYTES} may be"));
    }
}

pub(super) fn keep_if_immutable(object: Change<'_>) {
    if object.get("immutable").old.is_some_and(|old| old.as_bool() == Some(true)) {
        for name in ["immutable", "data", "binaryData"] {
            // The stored keys of a Secret are not named, so the whole map is reported.
            if object.get(name).is_changed() {
                object.new.get(name).fault(
                    FaultKind::Forbidden,
                    "cannot be changed, since the object is immutable",
                );
            }
        }
    }
}

pub(super) fn update_secret(secret: Change<'_>) {
    secret.get("type").keep();
    keep_if_immutable(secret);
}
