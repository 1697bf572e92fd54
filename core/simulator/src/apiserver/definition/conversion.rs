//! How a CRD converts objects between its versions.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use doorward_object::field::{FaultKind, Field};
use doorward_object::json::Json;
use doorward_object::kubernetes::Check::{self, Is};
use doorward_object::kubernetes::Form::OneOf;
use doorward_object::kubernetes::Unique;
use doorward_object::kubernetes::names::LETTER_LABEL;
use doorward_object::kubernetes::objects::WEBHOOK_CLIENT;

use super::stored::is_established;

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
    WEBHOOK_CLIENT.apply(client);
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
