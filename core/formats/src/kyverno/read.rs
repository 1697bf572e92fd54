//! Kyverno's ValidatingPolicy and MutatingPolicy, their Namespaced kinds, and PolicyException.

use doorward_cel::check::Role;
use doorward_cel::{Dialect, Environment};
use doorward_engine::policy::Phase;
use doorward_object::field::{FaultKind, Field, Mode};
use doorward_object::json::Json;
use doorward_object::kubernetes::Check;
use doorward_object::kubernetes::names::LABEL;
use doorward_object::review::Operation;
use doorward_object::text;
use jiff::Timestamp;
use serde_json::json;

use super::{autogen, exclusions, is_namespaced};
use crate::KindPattern;
use crate::cel_policy::examine::Compiled;
use crate::cel_policy::pending::PolicyReader;
use crate::cel_policy::read::parts::{self, word};
use crate::cel_policy::read::{Outline, selection};
use crate::cel_policy::run::{Exception, PolicyRef};
use crate::cel_policy::semantics::KYVERNO;
use crate::cel_policy::{Binding, CelPolicy};
use crate::format::name_of;

const TITLE: &str = "policies.kyverno.io/title";

pub(super) const POLICY_READER: PolicyReader = PolicyReader { reduce, read: policy };

impl Compiled for Exception {}

/// As with kubectl, an object that states no namespace is in `default`.
fn namespace(root: Json<'_>) -> String {
    root.find_str(&["metadata", "namespace"])
        .filter(|name| !name.is_empty())
        .unwrap_or("default".into())
        .into_owned()
}

pub(super) fn full_name(root: Json<'_>, pattern: &KindPattern) -> String {
    match pattern.role {
        crate::Role::Exception => format!("{}/{}", namespace(root), name_of(root)),
        _ if is_namespaced(pattern) => format!("{}.{}", namespace(root), name_of(root)),
        _ => name_of(root),
    }
}

/// Checks the top-level fields, and returns the object without the metadata that has no effect.
pub(super) fn reduce(root: Field<'_>, pattern: &KindPattern) -> String {
    let metadata = parts::metadata(root);
    Check::Opt(LABEL).apply(metadata.get("namespace"));
    let metadata = json!({
        "name": metadata.get("name").text(),
        "namespace": root.json().filter(|_| is_namespaced(pattern)).map(namespace),
        "annotations": {TITLE: metadata.get("annotations").key(TITLE).as_str()},
    });
    let spec = root.get("spec").json().map_or("null", Json::raw);
    format!(r#"{{"metadata":{metadata},"spec":{spec}}}"#)
}

fn policy(root: Field<'_>, pattern: &KindPattern, outline: &mut Outline) -> CelPolicy {
    let mut policy = without_copies(root, pattern, outline);
    let read = |copy: Field<'_>, outline: &mut Outline| without_copies(copy, pattern, outline);
    policy.generated = autogen::copies(&policy, root, outline, read);
    policy
}

fn without_copies(root: Field<'_>, pattern: &KindPattern, outline: &mut Outline) -> CelPolicy {
    const COMMON: [&str; 8] = [
        "matchConstraints",
        "matchConditions",
        "variables",
        "auditAnnotations",
        "failurePolicy",
        "evaluation",
        "autogen",
        "webhookConfiguration",
    ];
    let phase = pattern.phase();
    let is_namespaced = is_namespaced(pattern);
    let mutates = phase == Phase::Mutate;
    let own: &[_] = match phase {
        Phase::Mutate => {
            &["mutations", "reinvocationPolicy", "targetMatchConstraints", "targetMatchConditions"]
        }
        Phase::Validate => &["validations", "validationActions"],
    };
    let spec = root.get("spec").allow_only(&[&COMMON[..], own].concat());
    let is_admitting = is_admitting(spec, outline);

    // A mutating policy may name DELETE, where it has no object to change.
    let mut matching = selection::matching(spec.get("matchConstraints"), Phase::Validate);
    Check::NotEmpty.apply(spec.get("matchConstraints").get("resourceRules"));
    for named in matching.rules.iter_mut().filter(|_| mutates) {
        named.rule.operations.retain(|operation| *operation != Operation::Delete);
    }
    matching.rules.retain(|named| !named.rule.operations.is_empty());
    if is_namespaced && root.get("metadata").get("namespace").text().is_empty() {
        outline.warn(
            root.get("metadata"),
            "it has no namespace, so the policy judges only the namespace default",
        );
    }
    matching.namespace = root.json().filter(|_| is_namespaced).map(namespace);

    let bare = Environment {
        dialect: Dialect::Kyverno,
        is_namespaced,
        can_mutate: mutates,
        ..Environment::default()
    };
    let variables = parts::variables(spec.get("variables"), Vec::new(), bare, outline);
    let environment = Environment { variables: Some(&variables), ..bare };
    let for_conditions = if mutates { environment } else { bare };
    let is_ignoring = parts::ignores_errors(spec);
    let title = root.get("metadata").get("annotations").key(TITLE).as_str();
    let kind =
        if mutates { "A MutatingPolicy of Kyverno" } else { "A ValidatingPolicy of Kyverno" };
    CelPolicy {
        summary: text::one_line(&title.unwrap_or(kind.into())),
        idle: match (is_admitting, matching.rules.is_empty()) {
            (false, _) => Some("has evaluation.admission turned off"),
            (_, true) => Some("matches only DELETE"),
            _ => None,
        },
        exclusions: exclusions::read(
            spec.get("matchConstraints"),
            matching.namespace.as_deref(),
            outline,
        ),
        // A validation that breaks denies in Kyverno, whatever the `failurePolicy`.
        ignores_errors: is_ignoring && mutates,
        ignores_broken_conditions: is_ignoring,
        conditions: parts::named(
            spec.get("matchConditions"),
            Role::Condition,
            for_conditions,
            outline,
        ),
        validations: parts::validations(spec.get("validations"), environment, outline).into(),
        annotations: parts::named(
            spec.get("auditAnnotations"),
            Role::Annotation,
            environment,
            outline,
        ),
        mutations: parts::mutations(spec.get("mutations"), environment, outline),
        replaces_atomic: spec.get("evaluation").get("useServerSideApply").is_true(),
        variables,
        bindings: vec![Binding::implicit(mode(spec.get("validationActions")))],
        ..CelPolicy::new(
            root.json().map(|json| full_name(json, pattern)).unwrap_or_default(),
            &KYVERNO,
            phase,
            matching,
        )
    }
}

/// Reads `evaluation`, and refuses what only Kyverno's background controller could do.
fn is_admitting(spec: Field<'_>, outline: &mut Outline) -> bool {
    let evaluation = spec.get("evaluation").allow_only(&[
        "mode",
        "admission",
        "background",
        "mutateExisting",
        "useServerSideApply",
        "skipBackgroundRequests",
    ]);
    let is_enabled = |name| evaluation.get(name).allow_only(&["enabled"]).get("enabled").as_bool();
    let refuse = |field: Field<'_>, why: &str| {
        field.fault(FaultKind::Refused, format_args!("Doorward {why}"))
    };
    let is_admitting = is_enabled("admission") != Some(false);
    if !matches!(&*evaluation.get("mode").text(), "" | "Kubernetes") {
        refuse(
            evaluation.get("mode"),
            "runs only the mode Kubernetes; leave this policy to Kyverno",
        );
    }
    const STORED: &str = "does not patch stored objects; leave this policy to Kyverno";
    if spec.get("targetMatchConstraints").json().is_some_and(|targets| !targets.is_empty()) {
        refuse(spec.get("targetMatchConstraints"), STORED);
    }
    match (is_enabled("mutateExisting"), is_admitting) {
        (Some(true), false) => refuse(evaluation.get("mutateExisting"), STORED),
        (Some(true), true) => outline.warn(
            evaluation.get("mutateExisting"),
            "Doorward changes objects as they are written, and does not patch stored ones",
        ),
        _ => {}
    }
    is_admitting
}

fn mode(actions: Field<'_>) -> Mode {
    let modes =
        actions.set_items().map(|action| match word(action, &["Deny", "Warn", "Audit"], None) {
            "Warn" => Mode::Warn,
            "Audit" => Mode::Audit,
            _ => Mode::Enforce,
        });
    modes.min().unwrap_or(Mode::Enforce)
}

pub(super) fn exception(root: Field<'_>, name: String, outline: &mut Outline) -> Exception {
    let spec = root.get("spec").allow_only(&[
        "policyRefs",
        "matchConditions",
        "images",
        "allowedValues",
        "expiresAt",
        "reportResult",
        "properties",
        "evaluationMode",
    ]);
    Check::NotEmpty.apply(spec.get("policyRefs"));
    let references = spec.get("policyRefs").set_items().map(|reference| {
        reference.allow_only(&["kind", "name"]);
        let required = |member| {
            Check::Req.apply(reference.get(member));
            reference.get(member).text().into_owned()
        };
        PolicyRef { kind: required("kind"), name: required("name") }
    });
    let end = spec.get("expiresAt").as_str().and_then(|text| {
        text.parse::<Timestamp>()
            .map_err(|_| {
                spec.get("expiresAt").invalid("must be a time such as 2027-03-01T12:00:00Z")
            })
            .ok()
    });
    if end.is_some_and(|end| end <= Timestamp::now()) {
        outline.warn(spec.get("expiresAt"), "the exception has expired");
    }
    let environment = Environment { dialect: Dialect::Kyverno, ..Environment::default() };
    Exception {
        name,
        policies: references.collect(),
        conditions: parts::named(
            spec.get("matchConditions"),
            Role::Condition,
            environment,
            outline,
        ),
        images: parts::strings(spec.get("images")),
        values: parts::strings(spec.get("allowedValues")),
        end,
        counts_as_pass: word(spec.get("reportResult"), &["skip", "pass"], Some("skip")) == "pass",
    }
}
