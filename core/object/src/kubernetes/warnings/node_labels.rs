//! Warnings about selectors that use deprecated labels of nodes.

use crate::field::Field;

/// Each deprecated label, with what to use instead.
const DEPRECATED: [(&str, &str); 8] = [
    ("app.kubernetes.io/created-by", "another label"),
    ("beta.kubernetes.io/arch", "kubernetes.io/arch"),
    ("beta.kubernetes.io/instance-type", "node.kubernetes.io/instance-type"),
    ("beta.kubernetes.io/os", "kubernetes.io/os"),
    ("failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"),
    ("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"),
    ("node-role.kubernetes.io/master", "node-role.kubernetes.io/control-plane"),
    ("scheduler.alpha.kubernetes.io/preferAvoidPods", "taints and tolerations"),
];

fn check(field: Field<'_>, label: &str) {
    if let Some((label, successor)) = DEPRECATED.iter().find(|(known, _)| *known == label) {
        field.invalid(format_args!("the node label {label} is deprecated; use {successor}"));
    }
}

pub(super) fn in_value(field: Field<'_>) {
    check(field, &field.text());
}

pub(super) fn in_map(labels: Field<'_>) {
    for (label, field) in labels.entries() {
        check(field, &label);
    }
}

pub(super) fn in_requirements(requirements: Field<'_>) {
    for requirement in requirements.items() {
        in_value(requirement.get("key"));
    }
}

pub(super) fn in_terms(selector: Field<'_>) {
    for term in selector.get("nodeSelectorTerms").items() {
        in_requirements(term.get("matchExpressions"));
    }
}
