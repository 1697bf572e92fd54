//! The parts of Kubernetes' policies and bindings that select requests and params.

use doorward_engine::policy::{Phase, Rule, Scope};
use doorward_object::field::Field;
use doorward_object::kubernetes::names::LABEL;
use doorward_object::kubernetes::{Check, LabelSelector};
use doorward_object::review::Operation;
use doorward_object::schema::{Kind, TypeName};

use super::parts::{self, word};
use crate::cel_policy::run::{Matching, NamedRule, ParamKind, ParamRef};

/// Reads `matchConstraints` or `matchResources`.
pub(crate) fn matching(field: Field<'_>, phase: Phase) -> Matching {
    field.allow_only(&[
        "resourceRules",
        "excludeResourceRules",
        "namespaceSelector",
        "objectSelector",
        "matchPolicy",
    ]);
    let is_exact =
        word(field.get("matchPolicy"), &["Equivalent", "Exact"], Some("Equivalent")) == "Exact";
    let rules = |name, phase| field.get(name).set_items().map(|item| rule(item, phase)).collect();
    Matching {
        namespace: None,
        rules: rules("resourceRules", phase),
        excluded: rules("excludeResourceRules", Phase::Validate),
        namespaces: LabelSelector::read(field.get("namespaceSelector")),
        objects: LabelSelector::read(field.get("objectSelector")),
        is_exact,
    }
}

fn rule(field: Field<'_>, phase: Phase) -> NamedRule {
    field.allow_only(&[
        "apiGroups",
        "apiVersions",
        "operations",
        "resources",
        "resourceNames",
        "scope",
    ]);
    let strings = |name| parts::strings(field.get(name));
    for name in ["apiGroups", "apiVersions", "operations", "resources"] {
        Check::NotEmpty.apply(field.get(name));
    }
    for name in ["apiVersions", "resources"] {
        Check::Each(&Check::Req).apply(field.get(name));
    }
    let is_possible =
        |operation: &Operation| phase == Phase::Validate || *operation != Operation::Delete;
    let mut operations = Vec::new();
    for item in field.get("operations").set_items() {
        let given = word(item, &["*", "CREATE", "UPDATE", "DELETE", "CONNECT"], None);
        let meant = Operation::ALL
            .into_iter()
            .filter(|operation| given == "*" || operation.as_str() == given);
        operations.extend(meant.filter(is_possible));
        if given == "DELETE" && phase == Phase::Mutate {
            item.invalid("a mutating policy cannot match DELETE");
        }
    }
    let scope = field.get("scope").if_set().map(|scope| {
        match word(scope, &["*", "Cluster", "Namespaced"], None) {
            "Cluster" => Scope::Cluster,
            "Namespaced" => Scope::Namespaced,
            _ => Scope::Any,
        }
    });
    let [api_groups, api_versions, resources] =
        ["apiGroups", "apiVersions", "resources"].map(strings);
    let rule = Rule { api_groups, api_versions, operations, resources, scope, guessed_kind: None };
    NamedRule { rule, names: strings("resourceNames") }
}

pub(crate) fn param_kind(field: Field<'_>) -> ParamKind {
    field.allow_only(&["apiVersion", "kind"]);
    Check::Object(&[("apiVersion", Check::Req), ("kind", Check::Req)]).apply(field);
    let api_version = field.get("apiVersion").text();
    let kind = field.get("kind").text();
    let of = TypeName::new(&api_version, &kind);
    ParamKind(Kind::built_in(of).unwrap_or_else(|| Kind::guess(of, true)))
}

pub(crate) fn param_ref(field: Field<'_>) -> ParamRef {
    field.allow_only(&["name", "selector", "namespace", "parameterNotFoundAction"]);
    let given = |name| Some(field.get(name).text().into_owned()).filter(|text| !text.is_empty());
    if given("name").is_some() == field.get("selector").is_set() {
        field.invalid("needs either a name or a selector");
    }
    Check::Opt(LABEL).apply(field.get("namespace"));
    ParamRef {
        name: given("name"),
        selector: LabelSelector::read(field.get("selector")),
        namespace: given("namespace"),
        is_optional: word(field.get("parameterNotFoundAction"), &["Deny", "Allow"], None)
            == "Allow",
    }
}
