//! Decides which of Kyverno's default exclusions hold for a policy.
//!
//! A policy that names nothing but excluded resources or namespaces has an effect only where its
//! users have lifted that exclusion. Keeping the exclusion would turn the whole policy off.

use doorward_object::field::Field;
use doorward_object::kubernetes::metadata::NAME_LABEL;

use crate::cel_policy::read::Outline;
use crate::cel_policy::run::Exclusions;

/// `namespace` is that of a Namespaced policy.
pub(super) fn read(
    constraints: Field<'_>,
    namespace: Option<&str>,
    outline: &mut Outline,
) -> Exclusions {
    let is_for_excluded_namespaces = match namespace {
        Some(own) => Exclusions::has_namespace(own),
        None => selects_only_excluded(constraints.get("namespaceSelector")),
    };
    let rules = constraints.get("resourceRules").items();
    let (excluded, judged): (Vec<_>, Vec<_>) =
        rules.flat_map(|rule| rule.get("resources").items()).partition(|resource| {
            let name = resource.text();
            let (resource, subresource) = name.split_once('/').unwrap_or((&name, ""));
            Exclusions::has_resource(resource, subresource)
        });
    // Many policies list ReplicaSets among the other controllers, and lose nothing without them.
    let missed = excluded.iter().find(|resource| resource.text() != "replicasets");
    if let Some(resource) = missed.filter(|_| !judged.is_empty()) {
        outline.warn(
            *resource,
            format_args!(
                "Kyverno's default exclusions leave {} out; to judge them, give them a policy of their own",
                resource.text()
            ),
        );
    }
    Exclusions {
        kubelets: true,
        namespaces: !is_for_excluded_namespaces,
        resources: !judged.is_empty(),
    }
}

fn selects_only_excluded(selector: Field<'_>) -> bool {
    let is_excluded = |name: Field<'_>| Exclusions::has_namespace(&name.text());
    is_excluded(selector.get("matchLabels").key(NAME_LABEL))
        || selector.get("matchExpressions").items().any(|requirement| {
            requirement.get("key").text() == NAME_LABEL
                && requirement.get("operator").text() == "In"
                && requirement.get("values").items().all(is_excluded)
        })
}
