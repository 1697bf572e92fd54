//! A ConstraintTemplate: its code, and the schema of its constraints' parameters.

use std::borrow::Cow;
use std::sync::Arc;

use doorward_cel::check::Role;
use doorward_cel::{Budget, Environment, Expression, Pattern, Syntax};
use doorward_engine::policy::Phase;
use doorward_object::field::{Fault, FaultKind, Field};
use doorward_object::json::Json;
use doorward_object::kubernetes::Check;
use doorward_object::work::Usage;
use doorward_rego::Program;
use serde_json::{Value, json};

use super::rego;
use crate::cel_policy::CelPolicy;
use crate::cel_policy::examine::Compiled;
use crate::cel_policy::read::Outline;
use crate::cel_policy::read::parts::{self, word};
use crate::cel_policy::run::Matching;
use crate::cel_policy::semantics::GATEKEEPER;
use crate::{Cluster, ledger};

const ENGINE: &str = "K8sNativeValidation";

/// The variables that every template has.
const GIVEN: [(&str, &str); 2] = [
    ("anyObject", "object != null ? object : oldObject"),
    ("params", "has(params.spec.parameters) ? params.spec.parameters : null"),
];

/// Declaring a constraint goes through the expressions of its template.
const EFFORT_PER_EXPRESSION: usize = 10;
const EFFORT_PER_VALUE: usize = 40;

/// A compiled template, which all of its constraints share.
pub(crate) struct Template {
    pub(super) code: Code,
    pub(super) effort_per_constraint: u64,
    /// The patterns of the parameters' schema, which checks find compiled while they are held here.
    _patterns: Vec<Arc<Pattern>>,
}

pub(super) enum Code {
    /// A policy that matches nothing.
    Cel(Box<CelPolicy>),
    Rego(Arc<Program>),
}

pub(crate) fn kind_of(template: Json<'_>) -> Cow<'_, str> {
    template.find_str(&["spec", "crd", "spec", "names", "kind"]).unwrap_or_default()
}

fn target(template: Json<'_>) -> Option<Json<'_>> {
    template.find(&["spec", "targets"])?.items().next()
}

/// The source of the template's CEL, if it has any.
pub(crate) fn code_of(template: Json<'_>) -> Option<Json<'_>> {
    let mut entries = target(template)?.get("code")?.items();
    entries.find(|entry| entry.find_str(&["engine"]).as_deref() == Some(ENGINE))?.get("source")
}

/// The operations that the template names. It is empty if the template takes any.
pub(super) fn operations(template: Json<'_>) -> Vec<Cow<'_, str>> {
    let listed = target(template)
        .and_then(|target| target.get("operations"))
        .into_iter()
        .flat_map(Json::items);
    let listed = Vec::from_iter(listed.filter_map(Json::as_str));
    if listed.iter().any(|operation| operation == "*") { Vec::new() } else { listed }
}

/// Checks and compiles a template. Returns `None` only after it has reported a fault.
pub(super) fn read(root: Field<'_>, outline: &mut Outline) -> Option<Template> {
    let name = parts::metadata(root).get("name");
    let spec = root.get("spec").allow_only(&["crd", "targets"]);
    let defined =
        spec.get("crd").allow_only(&["spec"]).get("spec").allow_only(&["names", "validation"]);
    defined.get("validation").allow_only(&["openAPIV3Schema", "legacySchema"]);
    let kind = defined.get("names").get("kind");
    Check::Req.apply(kind);
    if kind.is_set() && name.text() != kind.text().to_lowercase() {
        name.invalid(format_args!(
            "must be {}, the template's kind in lower case",
            kind.text().to_lowercase()
        ));
    }
    let [target] = Vec::from_iter(spec.get("targets").set_items())[..] else {
        spec.get("targets").invalid("must have exactly one entry");
        return None;
    };
    target.allow_only(&["target", "code", "rego", "libs", "operations"]);
    word(target.get("target"), &["admission.k8s.gatekeeper.sh"], None);
    for operation in target.get("operations").set_items() {
        word(operation, &["*", "CREATE", "UPDATE", "DELETE", "CONNECT"], None);
    }
    let is_cel = |entry: &Field<'_>| {
        word(entry.allow_only(&["engine", "source"]).get("engine"), &["Rego", ENGINE], None)
            == ENGINE
    };
    // Gatekeeper runs only the CEL of a template that has both.
    let (code, expressions) = match Vec::from_iter(target.get("code").set_items().filter(is_cel))
        .first()
    {
        Some(entry) => {
            let code = compile(entry.get("source"), outline);
            let expressions = code.conditions.len() + code.variables.len() + code.validations.len();
            (Code::Cel(Box::new(code)), expressions)
        }
        None => (Code::Rego(Arc::new(rego::compile(target, outline)?)), 1),
    };
    let effort_per_constraint = (EFFORT_PER_EXPRESSION * expressions) as u64;
    let mut template = Template { code, effort_per_constraint, _patterns: Vec::new() };
    let schema = defined.get("validation").get("openAPIV3Schema");
    if let Some(json) = schema.json() {
        template.prepare_schema(json, &outline.budget);
        outline.has_room_after(|| schema.path());
    }
    Some(template)
}

impl Compiled for Option<Template> {
    fn policy(&self) -> Option<&CelPolicy> {
        match &self.as_ref()?.code {
            Code::Cel(policy) => Some(policy),
            Code::Rego(_) => None,
        }
    }
}

impl Template {
    /// What a constraint has taken whose parameters have these faults.
    pub(super) fn usage_of_refusal(&self, faults: &[Fault]) -> Usage {
        Usage {
            effort: self.effort_per_constraint,
            memory: faults.iter().map(ledger::bytes_of).sum(),
        }
    }

    /// Compiles the patterns of the parameters' schema, and counts what the schema takes for each
    /// constraint. Mistakes in the schema show when a constraint is checked against it.
    fn prepare_schema(&mut self, schema: Json<'_>, budget: &Budget) {
        self.effort_per_constraint += effort_of_checking(schema);
        for part in schema.inner_tokens().chain([schema]) {
            if let Some(pattern) = part.find_str(&["pattern"]) {
                self._patterns.extend(Pattern::literal(&pattern, false, budget));
            }
            let rules = part.get("x-kubernetes-validations").into_iter().flat_map(Json::items);
            for rule in rules.filter_map(|rule| rule.find_str(&["rule"])) {
                let before = budget.effort();
                let environment = Environment { is_schema_rule: true, ..Environment::default() };
                let _ = Syntax::parse(&rule, budget)
                    .map(|syntax| Expression::of(&syntax, environment, budget));
                self.effort_per_constraint += budget.effort() - before;
            }
        }
    }
}

/// The effort that a schema or a value adds to a check of the one against the other.
pub(super) fn effort_of_checking(json: Json<'_>) -> u64 {
    (json.raw().len() + EFFORT_PER_VALUE * json.inner_tokens().len()) as u64
}

fn compile(source: Field<'_>, outline: &mut Outline) -> CelPolicy {
    source.allow_only(&[
        "validations",
        "variables",
        "matchCondition",
        "matchConditions",
        "failurePolicy",
        "generateVAP",
    ]);
    source.get("matchConditions").forbid(
        "Gatekeeper drops this field without a word; the one that it reads is matchCondition",
    );
    Check::NotEmpty.apply(source.get("validations"));
    for name in source.get("variables").items().map(|variable| variable.get("name")) {
        if GIVEN.iter().any(|(given, _)| *given == name.text())
            || name.text().starts_with("gatekeeper_internal_")
        {
            name.invalid("Gatekeeper reserves this name");
        }
    }
    let given = GIVEN.map(|(name, expression)| outline.compile_given(name, expression));
    let with_params = Environment { has_params: true, ..Environment::default() };
    let variables = parts::variables(source.get("variables"), given.into(), with_params, outline);
    let environment = Environment { variables: Some(&variables), ..Environment::default() };
    let mut validations = parts::validations(source.get("validations"), environment, outline);
    for validation in &mut validations {
        validation.kind = FaultKind::Refused;
    }
    let is_ignoring = parts::ignores_errors(source);
    CelPolicy {
        ignores_errors: is_ignoring,
        ignores_broken_conditions: is_ignoring,
        conditions: parts::named(
            source.get("matchCondition"),
            Role::Condition,
            environment,
            outline,
        ),
        validations: validations.into(),
        variables,
        ..CelPolicy::new(String::new(), &GATEKEEPER, Phase::Validate, Matching::default())
    }
}

/// Checks a constraint's parameters as the API server would, and returns them with their defaults.
pub(super) fn parameters(
    template: Json<'_>,
    constraint: Json<'_>,
    cluster: Cluster<'_>,
) -> Result<Value, Vec<Fault>> {
    let says = |name| {
        template.find(&["spec", "crd", "spec", "validation", name]).filter(|value| !value.is_null())
    };
    let is_old =
        template.find_str(&["apiVersion"]).is_some_and(|api_version| !api_version.ends_with("/v1"));
    let mut schema =
        says("openAPIV3Schema").and_then(Json::to_tree).unwrap_or(json!({"type": "object"}));
    if says("legacySchema").and_then(Json::as_bool).unwrap_or(is_old) {
        keep_unknown_fields(&mut schema);
    }
    let holding = |name: &str, schema| json!({"type": "object", "properties": {name: schema}});
    let mut object = json!({"spec": {}});
    if let Some(given) =
        constraint.find(&["spec", "parameters"]).filter(|parameters| !parameters.is_null())
    {
        let too_deep =
            || vec![Fault::new(FaultKind::Invalid, ["spec", "parameters"], "is nested too deeply")];
        object["spec"]["parameters"] = given.to_tree().ok_or_else(too_deep)?;
    }
    let faults = (cluster.conform)(&holding("spec", holding("parameters", schema)), &mut object);
    if faults.is_empty() { Ok(object["spec"]["parameters"].take()) } else { Err(faults) }
}

fn keep_unknown_fields(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    for (keyword, inner) in schema.iter_mut() {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(all)) => all.values_mut().for_each(keep_unknown_fields),
            ("items" | "additionalProperties", inner) => keep_unknown_fields(inner),
            _ => {}
        }
    }
    schema.insert("x-kubernetes-preserve-unknown-fields".to_owned(), true.into());
}
