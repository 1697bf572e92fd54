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

use super::stricter;
use crate::cel_policy::read::parts::{self, word};
use crate::cel_policy::read::{Outline, Read, Reader, selection};
use crate::cel_policy::semantics::KUBERNETES;
use crate::cel_policy::{Binding, CelPolicy};

const MAX_CONDITIONS: usize = 64;

const DESCRIPTION: &str = "kubernetes.io/description";

const GROUP: &str = "admissionregistration.k8s.io";
const VERSIONS: &[&str] = &["v1", "v1beta1", "v1alpha1"];

pub(crate) const fn policy_reader(kind: &'static str, phase: Phase) -> Reader {
    let plain = Reader::new(GROUP, VERSIONS, kind, Read::Policy(policy));
    Reader {
        phase,
        format: &KUBERNETES,
        essence: |root| essence(root, true),
        stricter: stricter::POLICY,
        ..plain
    }
}

pub(crate) const fn binding_reader(kind: &'static str, phase: Phase) -> Reader {
    let plain = Reader::new(GROUP, VERSIONS, kind, Read::Binding(binding));
    Reader {
        phase,
        format: &KUBERNETES,
        essence: |root| essence(root, false),
        stricter: stricter::BINDING,
        ..plain
    }
}

fn description(root: Field<'_>) -> Field<'_> {
    root.get("metadata").get("annotations").key(DESCRIPTION)
}

/// Checks what policies and bindings have in common, and returns the object without the metadata
/// that has no effect.
fn essence(root: Field<'_>, has_description: bool) -> String {
    let metadata = parts::metadata(root);
    let raw = |field: Field<'_>| field.json().map_or("null", Json::raw).to_owned();
    let (name, spec) = (raw(metadata.get("name")), raw(root.get("spec")));
    let description = json!(if has_description { description(root).as_str() } else { None });
    let annotations = format!(r#"{{"{DESCRIPTION}":{description}}}"#);
    format!(r#"{{"metadata":{{"name":{name},"annotations":{annotations}}},"spec":{spec}}}"#)
}

fn policy(root: Field<'_>, phase: Phase, outline: &mut Outline) -> CelPolicy {
    const COMMON: [&str; 5] =
        ["matchConstraints", "paramKind", "failurePolicy", "matchConditions", "variables"];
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
    let (name, is_ignoring) =
        (root.get("metadata").get("name").text(), parts::ignores_errors(spec));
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
    for name in list.items().filter(|it| it.is_set()).map(|it| it.get(member)) {
        Check::Is(QUALIFIED_NAME).apply(name);
        seen.check(name);
    }
}

/// Reads a binding, and returns it with the name of its policy.
fn binding(root: Field<'_>, phase: Phase) -> (Binding, String) {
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
    (binding, spec.get("policyName").text().into_owned())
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
