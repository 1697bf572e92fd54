//! How a CRD converts objects between its versions.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use doorward_object::field::{FaultKind, Field};
use doorward_object::json::Json;
use doorward_object::kubernetes::Check::{
    self, ExactlyOne, IfSet, Int, Is, Object, Opt, Req, With,
};
use doorward_object::kubernetes::Form::{Like, OneOf};
use doorward_object::kubernetes::Unique;
use doorward_object::kubernetes::names::{LETTER_LABEL, is_subdomain};

use super::stored::is_established;

const CLIENT: Check = ExactlyOne(&[("url", With(check_url)), ("service", SERVICE)]);

const SERVICE: Check = Object(&[
    ("name", Req),
    ("namespace", Req),
    ("port", IfSet(&Int(1, 65_535))),
    ("path", Opt(Like("an absolute path whose steps are DNS names", is_service_path))),
]);

const KNOWN_REVIEW_VERSIONS: [&str; 2] = ["v1", "v1beta1"];

pub(super) fn check(spec: Field<'_>, old: Option<Json<'_>>) {
    let Some(conversion) = spec.get("conversion").if_set() else { return };
    let strategy = conversion.get("strategy");
    Is(OneOf(&["None", "Webhook"])).apply(strategy);
    let webhook = conversion.get("webhook");
    let client = webhook.get("clientConfig");
    let review_versions = webhook.get("conversionReviewVersions");
    if strategy.text() != "Webhook" {
        if client.is_set() || review_versions.items().next().is_some() {
            webhook.fault(FaultKind::Forbidden, "needs the strategy Webhook");
        }
        return;
    }
    if spec.get("preserveUnknownFields").is_true() {
        strategy.invalid("must be None while preserveUnknownFields is true");
    }
    if !webhook.is_set() {
        return webhook.fault(FaultKind::Required, "is required for the strategy Webhook");
    }
    Check::Present.apply(client);
    CLIENT.apply(client);
    let old_webhook = old.and_then(|old| old.find(&["spec", "conversion", "webhook"]));
    check_review_versions(review_versions, old_webhook);
    // A new CRD may hold a placeholder, which something like cert-manager replaces later.
    let old_bundle = old_webhook.and_then(|webhook| webhook.find(&["clientConfig", "caBundle"]));
    if old.is_some_and(is_established)
        && !old_bundle.is_some_and(lacks_certificate)
        && client.get("caBundle").json().is_some_and(lacks_certificate)
    {
        client.get("caBundle").invalid("must hold a PEM certificate once the CRD is established");
    }
}

fn check_review_versions(versions: Field<'_>, old_webhook: Option<Json<'_>>) {
    let lacks_known = |list: Json<'_>| {
        let is_known =
            |item: Json<'_>| KNOWN_REVIEW_VERSIONS.iter().any(|known| item.is_string(known));
        !list.is_empty() && !list.items().any(is_known)
    };
    Check::NotEmpty.apply(versions);
    let mut seen = Unique::default();
    for version in versions.items() {
        Is(LETTER_LABEL).apply(version);
        seen.check(version);
    }
    let stored = old_webhook.and_then(|webhook| webhook.get("conversionReviewVersions"));
    if versions.json().is_some_and(lacks_known) && !stored.is_some_and(lacks_known) {
        versions.invalid("must include v1 or v1beta1");
    }
}

fn lacks_certificate(bundle: Json<'_>) -> bool {
    let encoded = bundle.as_str().unwrap_or_default().replace(['\r', '\n'], "");
    BASE64_STANDARD.decode(encoded).is_ok_and(|bytes| {
        !bytes.is_empty()
            && !String::from_utf8_lossy(&bytes).contains("-----BEGIN CERTIFICATE-----")
    })
}

/// The URL is not quoted, because it may hold a token.
fn check_url(url: Field<'_>) {
    let given = url.text();
    let rest = given.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("https"));
    let host = rest.and_then(|(_, rest)| rest.split(['/', '?', '#']).next()).unwrap_or_default();
    let has_extras = given.trim_end_matches(['?', '#']).contains(['?', '#']);
    if host.is_empty() || host.contains(['@', ' ']) || has_extras {
        url.invalid("must be an https:// URL without a user, a query or a fragment");
    }
}

fn is_service_path(path: &str) -> bool {
    let steps = path.strip_prefix('/').map(|rest| rest.strip_suffix('/').unwrap_or(rest));
    path == "/" || steps.is_some_and(|steps| steps.split('/').all(is_subdomain))
}
