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

use super::{autogen, exclusions};
use crate::cel_policy::read::parts::{self, word};
use crate::cel_policy::read::{Outline, Read, Reader, selection};
use crate::cel_policy::run::Exception;
use crate::cel_policy::semantics::KYVERNO;
use crate::cel_policy::{Binding, CelPolicy};

pub(crate) const GROUP: &str = "policies.kyverno.io";
const VERSIONS: &[&str] = &["v1", "v1beta1", "v1alpha1"];
const TITLE: &str = "policies.kyverno.io/title";

pub(crate) const fn policy_reader<const IS_NAMESPACED: bool>(
    kind: &'static str,
    phase: Phase,
) -> Reader {
    Reader {
        phase,
        format: &KYVERNO,
        name: |object| name(object.json, IS_NAMESPACED),
        essence: |root| essence(root, IS_NAMESPACED),
        ..Reader::new(
            GROUP,
            VERSIONS,
            kind,
            Read::Policy(|root, phase, outline| policy(root, phase, IS_NAMESPACED, outline)),
        )
    }
}

pub(crate) const EXCEPTION_READER: Reader = Reader {
    format: &KYVERNO,
    name: |object| format!("{}/{}", namespace(object.json), parts::name(object.json)),
    essence: |root| essence(root, true),
    ..Reader::new(GROUP, VERSIONS, "PolicyException", Read::Exception(exception))
};

/// As with kubectl, an object that states no namespace is in `default`.
fn namespace(root: Json<'_>) -> String {
    root.find_str(&["metadata", "namespace"])
        .filter(|it| !it.is_empty())
        .unwrap_or("default".into())
        .into_owned()
}

fn name(root: Json<'_>, is_namespaced: bool) -> String {
    match is_namespaced {
        true => format!("{}.{}", namespace(root), parts::name(root)),
        false => parts::name(root),
    }
}

fn essence(root: Field<'_>, is_namespaced: bool) -> String {
    let metadata = parts::metadata(root);
    Check::Opt(LABEL).apply(metadata.get("namespace"));
    let metadata = json!({
        "name": metadata.get("name").text(),
        "namespace": root.json().filter(|_| is_namespaced).map(namespace),
        "annotations": {TITLE: metadata.get("annotations").key(TITLE).as_str()},
    });
    let spec = root.get("spec").json().map_or("null", Json::raw);
    format!(r#"{{"format":"{GROUP}","metadata":{metadata},"spec":{spec}}}"#)
}

fn policy(root: Field<'_>, phase: Phase, is_namespaced: bool, outline: &mut Outline) -> CelPolicy {
    let mut policy = without_copies(root, phase, is_namespaced, outline);
    let read = |copy: Field<'_>, outline: &mut Outline| {
        without_copies(copy, phase, is_namespaced, outline)
    };
    policy.generated = autogen::copies(&policy, root, outline, read);
    policy
}

fn without_copies(
    root: Field<'_>,
    phase: Phase,
    is_namespaced: bool,
    outline: &mut Outline,
) -> CelPolicy {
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
        named.rule.operations.retain(|it| *it != Operation::Delete);
    }
    matching.rules.retain(|it| !it.rule.operations.is_empty());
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
        variables,
        bindings: vec![Binding::implicit(mode(spec.get("validationActions")))],
        ..CelPolicy::new(
            root.json().map(|it| name(it, is_namespaced)).unwrap_or_default(),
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
    if evaluation.get("useServerSideApply").is_true() {
        refuse(
            evaluation.get("useServerSideApply"),
            "does not replace atomic lists and maps in a merge; use a JSONPatch for them",
        );
    }
    const STORED: &str = "does not patch stored objects; leave this policy to Kyverno";
    if spec.get("targetMatchConstraints").json().is_some_and(|it| !it.is_empty()) {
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
    let modes = actions.set_items().map(|it| match word(it, &["Deny", "Warn", "Audit"], None) {
        "Warn" => Mode::Warn,
        "Audit" => Mode::Audit,
        _ => Mode::Enforce,
    });
    modes.min().unwrap_or(Mode::Enforce)
}

fn exception(root: Field<'_>, outline: &mut Outline) -> Exception {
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
    let references = spec.get("policyRefs").set_items().map(|it| {
        it.allow_only(&["kind", "name"]);
        ["kind", "name"].map(|member| {
            Check::Req.apply(it.get(member));
            it.get(member).text().into_owned()
        })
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
        name: root
            .json()
            .map(|it| format!("{}/{}", namespace(it), parts::name(it)))
            .unwrap_or_default(),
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
