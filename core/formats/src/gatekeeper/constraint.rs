//! The parts of a constraint that do not depend on its template: its match and its actions.

use doorward_engine::policy::Scope;
use doorward_object::field::{FaultKind, Field, Mode};
use doorward_object::kubernetes::{Check, Form, LabelSelector};

use crate::cel_policy::read::parts::{self, word};
use crate::cel_policy::run::{ObjectMatch, Pattern};

pub(crate) const MAX_NAME_BYTES: usize = 63;

pub(super) const PATTERN: Form = Form::Like(
    "lower-case letters, digits, '-' and ':', with '*' only at the start or the end",
    |pattern| {
        let rest = pattern.strip_prefix('*').unwrap_or(pattern);
        let mut fixed = rest.strip_suffix('*').unwrap_or(rest).bytes();
        fixed.all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b':'))
    },
);

pub(super) fn check(root: Field<'_>) {
    Check::AtMostBytes(MAX_NAME_BYTES).apply(parts::metadata(root).get("name"));
    let spec = root.get("spec").allow_only(&[
        "match",
        "parameters",
        "enforcementAction",
        "scopedEnforcementActions",
    ]);
    matched(spec.get("match"));
    let source = spec.get("match").get("source");
    if source.json().is_some_and(|source| source.is_string("Generated")) {
        source.fault(FaultKind::Refused, "Doorward does not run ExpansionTemplates; match the workloads' own kinds, or set workload_warnings");
    }
    action(spec, &[]);
}

pub(crate) fn matched(field: Field<'_>) -> ObjectMatch {
    field.allow_only(&[
        "kinds",
        "scope",
        "namespaces",
        "excludedNamespaces",
        "labelSelector",
        "namespaceSelector",
        "name",
        "source",
    ]);
    word(field.get("source"), &["All", "Original", "Generated"], Some("All"));
    let pattern = |field: Field<'_>| {
        PATTERN.check(field, &field.text());
        Pattern(field.text().into_owned())
    };
    let kinds =
        field.get("kinds").set_items().map(|entry| entry.allow_only(&["apiGroups", "kinds"]));
    ObjectMatch {
        kinds: kinds
            .map(|entry| ["apiGroups", "kinds"].map(|list| parts::strings(entry.get(list))))
            .collect(),
        scope: match word(field.get("scope"), &["*", "Cluster", "Namespaced"], Some("*")) {
            "Cluster" => Scope::Cluster,
            "Namespaced" => Scope::Namespaced,
            _ => Scope::Any,
        },
        namespaces: field.get("namespaces").set_items().map(pattern).collect(),
        excluded_namespaces: field.get("excludedNamespaces").set_items().map(pattern).collect(),
        name: Some(field.get("name")).filter(|name| !name.text().is_empty()).map(pattern),
        labels: LabelSelector::read(field.get("labelSelector")),
        namespace_labels: LabelSelector::read(field.get("namespaceSelector")),
    }
}

/// The strictest action at these enforcement points, if there is any.
pub(super) fn action(spec: Field<'_>, wanted: &[&str]) -> Option<&'static str> {
    let action =
        word(spec.get("enforcementAction"), &["deny", "warn", "dryrun", "scoped"], Some("deny"));
    if action != "scoped" {
        return Some(action);
    }
    const POINTS: &[&str] = &[
        "validation.gatekeeper.sh",
        "gator.gatekeeper.sh",
        "audit.gatekeeper.sh",
        "vap.k8s.io",
        "*",
    ];
    Check::NotEmpty.apply(spec.get("scopedEnforcementActions"));
    let actions = spec.get("scopedEnforcementActions").set_items().filter_map(|entry| {
        let action = word(
            entry.allow_only(&["action", "enforcementPoints"]).get("action"),
            &["deny", "warn", "dryrun"],
            None,
        );
        Check::NotEmpty.apply(entry.get("enforcementPoints"));
        let points = entry.get("enforcementPoints").set_items();
        let points = Vec::from_iter(
            points.map(|point| word(point.allow_only(&["name"]).get("name"), POINTS, None)),
        );
        points.iter().any(|point| *point == "*" || wanted.contains(point)).then_some(action)
    });
    actions.min_by_key(|action| mode(action))
}

pub(super) fn mode(action: &str) -> Mode {
    match action {
        "warn" => Mode::Warn,
        "dryrun" => Mode::Audit,
        _ => Mode::Enforce,
    }
}
