//! Warnings about webhook configurations, admission policies and their bindings.

use crate::field::Field;
use crate::kubernetes::Gate;
use crate::kubernetes::change::Change;
use crate::kubernetes::names::STATIC_SUFFIX;
use crate::schema::KubernetesVersion;

/// The resources that are questions to the API server, by their group.
const REVIEWS: [(&str, &[&str]); 2] = [
    ("authentication.k8s.io", &["selfsubjectreviews", "tokenreviews"]),
    (
        "authorization.k8s.io",
        &[
            "localsubjectaccessreviews",
            "selfsubjectaccessreviews",
            "selfsubjectrulesreviews",
            "subjectaccessreviews",
        ],
    ),
];

pub(super) fn check(write: Change<'_>) {
    let name = write.new.get("metadata").get("name");
    if write.version >= KubernetesVersion(36) && name.text().ends_with(STATIC_SUFFIX) {
        name.invalid(format_args!("ends in {STATIC_SUFFIX}, which is reserved"));
    }
    if write.has(Gate::ExcludeAdmissionWebhookVirtualResources) {
        let webhooks = write.new.get("webhooks").items();
        webhooks.flat_map(|webhook| webhook.get("rules").items()).for_each(reviews_in_rule);
    }
}

fn reviews_in_rule(rule: Field<'_>) {
    let has = |list, entry| rule.get(list).items().any(|item| item.text() == entry);
    for (group, reviews) in REVIEWS {
        if !has("apiGroups", group) || has("resources", "*") {
            continue;
        }
        for resource in rule.get("resources").items() {
            if reviews.contains(&&*resource.text()) {
                resource.invalid("has no effect, since no webhook is called for this resource");
            }
        }
    }
}
