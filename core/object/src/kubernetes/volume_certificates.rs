//! The sources of a projected volume that hold certificates.

use super::Check::{self, All, ExactlyOne, IfSet, Int, Is, Object, Opt, With};
use super::Form::{self, Like, OneOf};
use super::change::Change;
use super::names::{self, FILE_PATH};
use super::selector::SELECTOR;
use super::volume_files::{CERTIFICATE_PATHS, item_paths};
use super::{Gate, Unique};
use crate::field::{FaultKind, Field};

const DAY: i64 = 24 * 3600;

const SIGNER: Form = Like("a domain and a name, such as example.com/signer", |given| {
    given.split_once('/').is_some_and(|(domain, name)| {
        names::is_full_domain(domain)
            && name.split('.').all(names::is_subdomain)
            && given.len() <= 571
    })
});

/// The name of a signer's bundle begins with that of the signer, with ':' in place of '/'.
const BUNDLE_NAME: Form = Like("a DNS name, which may follow a signer's name and ':'", |given| {
    names::is_subdomain(given.rsplit_once(':').map_or(given, |(_, own)| own))
});

const BUNDLE: Check = All(&[
    ExactlyOne(&[("name", Is(BUNDLE_NAME)), ("signerName", Is(SIGNER))]),
    Object(&[("labelSelector", SELECTOR), ("path", Is(FILE_PATH))]),
    With(|bundle| {
        if bundle.get("name").is_set() {
            bundle.get("labelSelector").forbid("may not be set beside a name");
        }
    }),
]);

const KEY_TYPE: Form =
    OneOf(&["RSA3072", "RSA4096", "ECDSAP256", "ECDSAP384", "ECDSAP521", "ED25519"]);

const CERTIFICATE: Check =
    All(&[Object(&[("keyType", Is(KEY_TYPE)), ("signerName", Is(SIGNER))]), With(certificate)]);

fn certificate(certificate: Field<'_>) {
    let lifetime = certificate.get("maxExpirationSeconds");
    let signer = certificate.get("signerName").text();
    let domain = signer.split('/').next().unwrap_or_default();
    if domain == "kubernetes.io" || domain.ends_with(".kubernetes.io") {
        IfSet(&Int(3600, DAY)).apply(lifetime);
    } else {
        IfSet(&Int(3600, 91 * DAY)).apply(lifetime);
    }
    let paths = CERTIFICATE_PATHS.map(|member| certificate.get(member));
    if !paths.iter().any(|path| path.is_set()) {
        certificate
            .fault(FaultKind::Required, format_args!("needs {}", CERTIFICATE_PATHS.join(" or ")));
    }
    for path in paths {
        Opt(FILE_PATH).apply(path);
    }
}

pub(super) fn check(spec: Change<'_>) {
    let has_bundles = spec.has(Gate::ClusterTrustBundleProjection);
    let has_certificates = spec.has(Gate::PodCertificateRequest);
    if !has_bundles && !has_certificates {
        return;
    }
    for volume in spec.new.get("volumes").items() {
        let mut paths = Unique::default();
        for source in volume.get("projected").get("sources").items() {
            for path in item_paths(source) {
                paths.check_unless_empty(path);
            }
            if has_bundles {
                BUNDLE.apply(source.get("clusterTrustBundle"));
                paths.check_unless_empty(source.get("clusterTrustBundle").get("path"));
            }
            if has_certificates {
                CERTIFICATE.apply(source.get("podCertificate"));
                for member in CERTIFICATE_PATHS {
                    paths.check_unless_empty(source.get("podCertificate").get(member));
                }
            }
        }
    }
}
