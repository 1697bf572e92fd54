//! Kubernetes' own policies and bindings, checked as the API server checks them, and compiled.

use doorward_cel::Environment;
use doorward_cel::check::Role;
use doorward_engine::policy::Phase;
use doorward_object::field::{Field, Mode};
use doorward_object::json::Json;
use doorward_object::kubernetes::names::{QUALIFIED_NAME, SUBDOMAIN};
use doorward_object::kubernetes::{Check, Unique};
use doorward_object::text::one_line;
use serde_json::json;

use crate::KindPattern;
use crate::cel_policy::examine::Compiled;
use crate::cel_policy::pending::PolicyReader;
use crate::cel_policy::read::parts::{self, word};
use crate::cel_policy::read::{Outline, selection};
use crate::cel_policy::semantics::KUBERNETES;
use crate::cel_policy::{Binding, CelPolicy};

const MAX_CONDITIONS: usize = 64;

const DESCRIPTION: &str = "kubernetes.io/description";

pub(super) const POLICY_READER: PolicyReader = PolicyReader { reduce, read: policy };

/// A binding, with the name of its policy.
pub(super) struct NamedBinding {
    pub binding: Binding,
    pub policy: String,
}

impl Compiled for NamedBinding {}

fn description(root: Field<'_>) -> Field<'_> {
    root.get("metadata").get("annotations").key(DESCRIPTION)
}

/// Checks what policies and bindings have in common, and returns the object without the metadata
/// that has no effect.
pub(super) fn reduce(root: Field<'_>, pattern: &KindPattern) -> String {
    let has_description = matches!(pattern.role, crate::Role::Policy(_));
    let metadata = parts::metadata(root);
    let raw = |field: Field<'_>| field.json().map_or("null", Json::raw).to_owned();
    let name = raw(metadata.get("name"));
    let spec = raw(root.get("spec"));
    let description = json!(if has_description { description(root).as_str() } else { None });
    let annotations = format!(r#"{{"{DESCRIPTION}":{description}}}"#);
    format!(r#"{{"metadata":{{"name":{name},"annotations":{annotations}}},"spec":{spec}}}"#)
}

pub(super) fn policy(root: Field<'_>, pattern: &KindPattern, outline: &mut Outline) -> CelPolicy {
    const COMMON: [&str; 5] =
        ["matchConstraints", "paramKind", "failurePolicy", "matchConditions", "variables"];
    let phase = pattern.phase();
    let mutates = phase == Phase::Mutate;
    let own = if mutates {
        ["mutations", "reinvocationPolicy"]
    } else {
        ["validations", "auditAnnotations"]
    };
    let spec = root.get("spec").allow_only(&[&COMMON[..], &own].concat());
    let param_kind = spec.get("paramKind").if_set().map(selection::param_kind);
    let for_conditions = Environment {
        has_params: param_kind.is_some(),
        can_mutate: mutates,
        ..Environment::default()
    };
    let variables = parts::variables(spec.get("variables"), Vec::new(), for_conditions, outline);
    let environment = Environment { variables: Some(&variables), ..for_conditions };
    let constraints = spec.get("matchConstraints");
    let matching = selection::matching(constraints, phase);
    Check::NotEmpty.apply(constraints.get("resourceRules"));
    if spec.get("matchConditions").items().count() > MAX_CONDITIONS {
        spec.get("matchConditions")
            .invalid(format_args!("may have at most {MAX_CONDITIONS} entries"));
    }
    check_names(spec.get("matchConditions"), "name");
    let conditions =
        parts::named(spec.get("matchConditions"), Role::Condition, for_conditions, outline);
    let validations = parts::validations(spec.get("validations"), environment, outline);
    check_names(spec.get("auditAnnotations"), "key");
    let annotations =
        parts::named(spec.get("auditAnnotations"), Role::Annotation, environment, outline);
    let mutations = parts::mutations(spec.get("mutations"), environment, outline);
    if annotations.is_empty() {
        Check::NotEmpty.apply(spec.get(own[0]));
    }
    let kind = if mutates { "A MutatingAdmissionPolicy" } else { "A ValidatingAdmissionPolicy" };
    let name = root.get("metadata").get("name").text();
    let is_ignoring = parts::ignores_errors(spec);
    CelPolicy {
        summary: one_line(&description(root).as_str().unwrap_or(kind.into())),
        param_kind,
        ignores_broken_conditions: is_ignoring,
        ignores_errors: is_ignoring,
        is_reinvoked: mutates
            && word(spec.get("reinvocationPolicy"), &["Never", "IfNeeded"], None) == "IfNeeded",
        conditions,
        variables,
        validations: validations.into(),
        annotations,
        mutations,
        ..CelPolicy::new(name.into_owned(), &KUBERNETES, phase, matching)
    }
}

fn check_names(list: Field<'_>, member: &'static str) {
    let mut seen = Unique::default();
    for name in list.items().filter(|item| item.is_set()).map(|item| item.get(member)) {
        Check::Is(QUALIFIED_NAME).apply(name);
        seen.check(name);
    }
}

pub(super) fn binding(root: Field<'_>, phase: Phase) -> NamedBinding {
    let fields = ["policyName", "paramRef", "matchResources", "validationActions"];
    let validates = phase == Phase::Validate;
    let spec = root.get("spec").allow_only(&fields[..if validates { 4 } else { 3 }]);
    Check::Is(SUBDOMAIN).apply(spec.get("policyName"));
    let binding = Binding {
        name: root.get("metadata").get("name").text().into_owned(),
        matching: selection::matching(spec.get("matchResources"), phase),
        param_ref: spec.get("paramRef").if_set().map(selection::param_ref),
        ..Binding::implicit(if validates {
            mode(spec.get("validationActions"))
        } else {
            Mode::Enforce
        })
    };
    NamedBinding { binding, policy: spec.get("policyName").text().into_owned() }
}

fn mode(actions: Field<'_>) -> Mode {
    Check::NotEmpty.apply(actions);
    let mut seen = Unique::default();
    for action in actions.set_items() {
        word(action, &["Deny", "Warn", "Audit"], None);
        seen.check(action);
    }
    match (seen.contains("Deny"), seen.contains("Warn")) {
        (true, true) => actions.invalid("may not have both Deny and Warn"),
        (false, true) => return Mode::Warn,
        (false, false) => return Mode::Audit,
        (true, false) => {}
    }
    Mode::Enforce
}
