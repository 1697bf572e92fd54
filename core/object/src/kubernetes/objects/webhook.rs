//! Webhook configurations, mutating and validating.

use std::collections::HashSet;

use crate::field::{FaultKind, Field};
use crate::kubernetes::Check::{
    self, All, AtMost, Each, ExactlyOne, IfSet, Int, Is, NotEmpty, Object, Req, UniqueBy, With,
};
use crate::kubernetes::Form::{Like, OneOf};
use crate::kubernetes::Unique;
use crate::kubernetes::names::{self, LETTER_LABEL, QUALIFIED_NAME, STATIC_SUFFIX};
use crate::kubernetes::probe::PORT_NUMBER;
use crate::kubernetes::selector::SELECTOR;

pub(super) const CONFIGURATION: Check =
    Object(&[("webhooks", All(&[Each(&WEBHOOK), UniqueBy("name")]))]);

const WEBHOOK: Check = Object(&[
    ("name", Is(Like("a DNS name of at least three parts", is_full_name))),
    ("admissionReviewVersions", All(&[NotEmpty, Each(&Is(LETTER_LABEL)), With(review_versions)])),
    ("clientConfig", WEBHOOK_CLIENT),
    ("failurePolicy", Is(OneOf(&["Fail", "Ignore"]))),
    ("matchConditions", All(&[AtMost(64), Each(&CONDITION), UniqueBy("name")])),
    ("matchPolicy", Is(OneOf(&["Equivalent", "Exact"]))),
    ("namespaceSelector", SELECTOR),
    ("objectSelector", SELECTOR),
    ("reinvocationPolicy", IfSet(&Is(OneOf(&["Never", "IfNeeded"])))),
    ("rules", Each(&RULE)),
    ("sideEffects", Is(OneOf(&["None", "NoneOnDryRun"]))),
    ("timeoutSeconds", Int(1, 30)),
]);

const CONDITION: Check = Object(&[
    ("name", Is(QUALIFIED_NAME)),
    ("expression", Is(Like("a CEL expression", |expression| !expression.trim().is_empty()))),
]);

/// The `clientConfig` of a webhook, for admission or for conversion.
pub const WEBHOOK_CLIENT: Check = ExactlyOne(&[("url", With(url)), ("service", SERVICE)]);

const SERVICE: Check = Object(&[
    ("name", Req),
    ("namespace", Req),
    ("port", PORT_NUMBER),
    ("path", Is(Like("an absolute path whose steps are DNS names", is_service_path))),
]);

const ANY_STANDS_ALONE: Check = With(|list| {
    if list.items().nth(1).is_some() && list.items().any(|item| item.text() == "*") {
        list.invalid("may have nothing else beside *");
    }
});

/// Admission policies have rules like those of webhooks.
pub const WILDCARDS_OF_RULE: Check = Object(&[
    ("apiGroups", ANY_STANDS_ALONE),
    ("apiVersions", ANY_STANDS_ALONE),
    ("operations", ANY_STANDS_ALONE),
    ("resources", With(resources_do_not_overlap)),
]);

const OPERATION: Check = Is(OneOf(&["*", "CREATE", "UPDATE", "DELETE", "CONNECT"]));

const RULE: Check = All(&[
    WILDCARDS_OF_RULE,
    Object(&[
        ("apiGroups", NotEmpty),
        ("apiVersions", All(&[NotEmpty, Each(&Req)])),
        ("operations", All(&[NotEmpty, Each(&OPERATION)])),
        ("resources", All(&[NotEmpty, Each(&Req)])),
        ("scope", Is(OneOf(&["*", "Cluster", "Namespaced"]))),
    ]),
]);

fn is_full_name(name: &str) -> bool {
    names::is_subdomain(name) && name.split('.').count() >= 3
}

fn is_service_path(path: &str) -> bool {
    let steps = path.strip_prefix('/').map(|rest| rest.strip_suffix('/').unwrap_or(rest));
    matches!(path, "" | "/") || steps.is_some_and(|steps| steps.split('/').all(names::is_subdomain))
}

fn review_versions(versions: Field<'_>) {
    let mut seen = Unique::default();
    for version in versions.items() {
        seen.check(version);
    }
    if !seen.contains("v1") && !seen.contains("v1beta1") {
        versions.invalid("must include v1 or v1beta1");
    }
}

/// The URL is not quoted, because it may hold a token.
fn url(url: Field<'_>) {
    let given = url.text();
    let rest = given.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("https"));
    let host = rest.and_then(|(_, rest)| rest.split(['/', '?', '#']).next()).unwrap_or_default();
    let has_extras = given.trim_end_matches(['?', '#']).contains(['?', '#']);
    if host.is_empty() || host.contains(['@', ' ']) || has_extras {
        url.invalid("must be an https:// URL without a user, a query or a fragment");
    }
}

fn resources_do_not_overlap(resources: Field<'_>) {
    let all = Vec::from_iter(resources.items().map(Field::text));
    let has = |name: &str| all.iter().any(|resource| resource == name);
    // The API server remembers only whether the last plain resource is `*`.
    let last_plain = all.iter().rfind(|resource| !resource.contains('/') && !resource.is_empty());
    if has("*/*") && all.len() > 1 || has("*") && last_plain.is_some_and(|resource| resource != "*")
    {
        return resources.invalid("has resources that its wildcard already covers");
    }
    let mut earlier = HashSet::new();
    for item in resources.items() {
        if let Some((resource, below)) = item.text().split_once('/')
            && [format!("{resource}/*"), format!("*/{below}")]
                .iter()
                .any(|wildcard| earlier.contains(wildcard))
        {
            item.fault(FaultKind::Duplicate, "is already covered by a wildcard");
        }
        earlier.insert(item.text().into_owned());
    }
}

/// This holds for admission policies and their bindings too.
pub(super) fn name_is_not_reserved(name: Field<'_>) {
    if name.text().ends_with(STATIC_SUFFIX) {
        name.invalid(format_args!("may not end in {STATIC_SUFFIX}, which is reserved"));
    }
}
