//! Roles and their bindings.

use crate::field::Field;
use crate::kubernetes::Check::{self, All, Each, Is, NotEmpty, Object, Opt, Req};
use crate::kubernetes::Form::OneOf;
use crate::kubernetes::change::Change;
use crate::kubernetes::names::{PATH_SEGMENT, SUBDOMAIN};
use crate::kubernetes::selector::SELECTOR;

const API_GROUP: (&str, Check) = ("apiGroup", Is(OneOf(&["rbac.authorization.k8s.io"])));

fn is_namespaced(object: Field<'_>) -> bool {
    !object.get("kind").text().starts_with("Cluster")
}

/// RBAC holds a prefix to the rule of a whole name, which other kinds do not.
pub(super) const NEW: Check =
    Object(&[("metadata", Object(&[("generateName", Opt(PATH_SEGMENT))]))]);

pub(super) fn role(role: Field<'_>) {
    Object(&[("clusterRoleSelectors", All(&[NotEmpty, Each(&SELECTOR)]))])
        .apply(role.get("aggregationRule"));
    for rule in role.get("rules").items() {
        NotEmpty.apply(rule.get("verbs"));
        let urls = rule.get("nonResourceURLs");
        if !urls.is_set() {
            Object(&[("apiGroups", NotEmpty), ("resources", NotEmpty)]).apply(rule);
        } else if is_namespaced(role) {
            urls.forbid("may be set only in a ClusterRole");
        } else if ["apiGroups", "resources", "resourceNames"]
            .iter()
            .any(|name| rule.get(name).is_set())
        {
            urls.forbid("may not be set in a rule on resources");
        }
    }
}

pub(super) fn binding(binding: Field<'_>) {
    let role = binding.get("roleRef");
    Object(&[API_GROUP, ("name", All(&[Req, Opt(PATH_SEGMENT)]))]).apply(role);
    let kinds: &[&str] =
        if is_namespaced(binding) { &["Role", "ClusterRole"] } else { &["ClusterRole"] };
    Is(OneOf(kinds)).apply(role.get("kind"));
    for subject in binding.get("subjects").items() {
        Object(&[("kind", Is(OneOf(&["ServiceAccount", "User", "Group"]))), ("name", Req)])
            .apply(subject);
        match &*subject.get("kind").text() {
            "ServiceAccount" => {
                Opt(SUBDOMAIN).apply(subject.get("name"));
                subject.get("apiGroup").forbid("must be empty for a ServiceAccount");
                if !is_namespaced(binding) {
                    Req.apply(subject.get("namespace"));
                }
            }
            "User" | "Group" => Object(&[API_GROUP]).apply(subject),
            _ => {}
        }
    }
}

pub(super) fn update(binding: Change<'_>) {
    binding.get("roleRef").keep();
}
